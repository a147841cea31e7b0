//! Linear-response sds (Giordano, Broderick and Jordan, JMLR 19, 2018).
//!
//! A posterior variance is the rate at which a mean moves when the log density is tilted. The
//! mean-field means respond well even where the mean-field sds are far too small, and their
//! response follows from the Hessian of the ELBO.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Gaussian;
use super::design::Design;
use super::pool::Pool;
use super::sample::{STATISTICS, width, write_values};
use crate::error::{Result, check_fits};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::optimize::add_scaled;
use crate::random::Stream;

const PAIRS: usize = 32;
/// The step of the differences, in sds. Its sign follows the draw's, so its bias cancels in a pair.
const STEP: f64 = 3e-4;

/// The sd of each stored value, unless the ELBO is not concave at `gaussian`.
pub(super) fn sds(pool: &Pool, gaussian: &Gaussian, rng: &mut Stream) -> Result<Option<Vec<f64>>> {
    let (size, values) = (pool.space.dimension(), width(pool.space) - STATISTICS.len());
    check_fits((8 * size + 4 * PAIRS) as f64 * (2 * size + values) as f64, || "the linear response".into())?;
    let (design, sds) = (Design::new(size, PAIRS, rng), gaussian.sds());
    // The gradient in units of the sds, then the stored values, at one draw moved along one axis.
    let observe =
        |evaluator: &mut dyn Evaluator, point: &mut Point, draw: usize, moved: Option<usize>, seen: &mut Vec<f64>| {
            let (noise, sign) = (design.draw(draw / 2), sign_of(draw));
            for (index, position) in point.unconstrained.iter_mut().enumerate() {
                let step = if moved == Some(index) { STEP } else { 0.0 };
                *position = gaussian.means()[index] + sign * sds[index] * (noise[index] + step);
            }
            seen.resize(size, 0.0);
            let is_finite = evaluator.gradient(&point.unconstrained, Weights::POSTERIOR, seen).is_finite();
            seen.iter_mut().zip(&sds).for_each(|(slope, sd)| *slope *= if is_finite { -sd } else { f64::NAN });
            evaluator.constrain(&point.unconstrained, &mut point.natural);
            write_values(pool.space, evaluator, point, seen);
        };
    let mut bases = vec![Vec::new(); 2 * PAIRS];
    bases.par_iter_mut().enumerate().with_min_len(16).for_each(|(draw, base)| {
        pool.with(|evaluator| observe(evaluator, &mut Point::zeros(pool.space), draw, None, base));
    });
    // The derivatives by one mean and by one sd; and by that sd, of the gradient in the sds.
    let differentiate = |evaluator: &mut dyn Evaluator, axis: usize| {
        let (mut point, mut seen) = (Point::zeros(pool.space), Vec::new());
        let (mut by_mean, mut by_sd, mut sd_by_sd) =
            (vec![0.0; size + values], vec![0.0; size + values], vec![0.0; size]);
        for (draw, base) in bases.iter().enumerate() {
            observe(evaluator, &mut point, draw, Some(axis), &mut seen);
            add_scaled(&mut seen, -1.0, base);
            let (noise, sign, weight) = (design.draw(draw / 2), sign_of(draw), 1.0 / (STEP * bases.len() as f64));
            add_scaled(&mut by_mean, sign * weight, &seen);
            add_scaled(&mut by_sd, noise[axis] * weight, &seen);
            for ((sum, change), other) in sd_by_sd.iter_mut().zip(&seen).zip(noise) {
                *sum += sign * weight * noise[axis] * other * change;
            }
        }
        // At the optimum the curvature in a mean is 1 (Stein's lemma). Differences miss the share
        // that lies in a kink, or else land on it and make far too much of it.
        if by_mean[axis] > 3.0 {
            (by_sd[axis], sd_by_sd[axis]) = (0.0, 1.0);
        }
        if !(0.8..=3.0).contains(&by_mean[axis]) && by_mean[axis].is_finite() {
            by_mean[axis] = 1.0;
        }
        sd_by_sd[axis] += 1.0;
        [by_mean, by_sd, sd_by_sd]
    };
    let columns: Vec<_> =
        (0..size).into_par_iter().map(|axis| pool.with(|evaluator| differentiate(evaluator, axis))).collect();
    pool.count(bases.len() * (size + 1));

    let curvature =
        DMatrix::from_fn(2 * size, 2 * size, |row, column| match (row.checked_sub(size), column.checked_sub(size)) {
            (None, None) => columns[column][0][row],
            (None, Some(sd)) => columns[sd][1][row],
            (Some(sd), None) => columns[sd][1][column],
            (Some(row), Some(column)) => columns[column][2][row],
        });
    let mut slopes = DMatrix::from_fn(2 * size, values, |row, value| columns[row % size][row / size][size + value]);
    let Some(factor) = curvature.symmetric_part().cholesky() else { return Ok(None) };
    factor.l_dirty().solve_lower_triangular_mut(&mut slopes);
    Ok(Some(slopes.column_iter().map(|column| column.norm()).collect()))
}

fn sign_of(draw: usize) -> f64 {
    if draw.is_multiple_of(2) { 1.0 } else { -1.0 }
}
