//! Linear-response sds (Giordano, Broderick and Jordan, JMLR 19, 2018).
//!
//! `Var f = d E[f] / dt` at `t = 0`, when the log density is tilted by `t f`. Mean-field means are good even where
//! mean-field sds are far too small, so `Var f = J' H^-1 J`, where `J` is the gradient of `E[f]` and `H` is minus the
//! Hessian of the ELBO, both in the variational parameters.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Gaussian;
use super::design::Design;
use super::pool::Pool;
use super::sample::{STATISTICS, width, write_values};
use crate::adapt::eigen;
use crate::error::{Result, check_fits};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::optimize::add_scaled;
use crate::random::Stream;

const PAIRS: usize = 32;
/// The step of the differences, in sds. Its sign follows the draw's, so its bias cancels in a pair.
const STEP: f64 = 3e-4;
/// A curvature below this is measured again, along its own stretched direction.
const LEAST_TRUSTED: f64 = 1e-3;
const MOST_REMEASUREMENTS: usize = 3;

/// The sd of each stored value, unless the ELBO is not concave at `gaussian`.
pub(super) fn sds(pool: &Pool, gaussian: &Gaussian, rng: &mut Stream) -> Result<Option<Vec<f64>>> {
    let (size, values) = (pool.space.dimension(), width(pool.space) - STATISTICS.len());
    check_fits((8 * size + 4 * PAIRS) as f64 * (2 * size + values) as f64, || "the linear response".into())?;
    let design = Design::new(size, PAIRS, rng);
    let mut draws = Observed { pool, means: gaussian.means(), sds: gaussian.sds(), design, bases: Vec::new() };
    let still = vec![0.0; size];
    let base = |draw| {
        let mut seen = Vec::new();
        pool.with(|evaluator| draws.observe(evaluator, &mut Point::zeros(pool.space), draw, &still, &mut seen));
        seen
    };
    draws.bases = (0..2 * PAIRS).into_par_iter().with_min_len(16).map(base).collect();
    pool.count(2 * PAIRS);

    let mut directions = DMatrix::identity(size, size);
    let [mut by_mean, mut cross, by_sd, mut sd_by_sd] = draws.differentiate(&directions);
    // At the optimum the curvature in each standardised mean is 1 (Stein's lemma). With a kink in the density,
    // differences either miss its part of that curvature, or straddle it and far overstate it.
    let mut missed = DVector::zeros(size);
    for axis in 0..size {
        let at = (axis, axis);
        if by_mean[at] > 3.0 {
            (by_mean[at], cross[at], sd_by_sd[at]) = (1.0, 0.0, 1.0);
        } else if by_mean[at] < 0.8 {
            missed[axis] = 1.0 - by_mean[at];
        }
        sd_by_sd[at] += 1.0;
    }
    let among_means = |directions: &DMatrix<f64>, by_mean: &DMatrix<f64>| {
        (directions.transpose() * (by_mean.rows(0, size) + DMatrix::from_diagonal(&missed) * directions))
            .symmetric_part()
    };
    for _ in 0..MOST_REMEASUREMENTS {
        let Some(mut eigen) = eigen(among_means(&directions, &by_mean)) else { return Ok(None) };
        if eigen.eigenvalues.iter().all(|curvature| curvature.abs() >= LEAST_TRUSTED) {
            break;
        }
        for (mut direction, curvature) in eigen.eigenvectors.column_iter_mut().zip(eigen.eigenvalues.iter()) {
            direction /= curvature.abs().max(1e-6).sqrt();
        }
        directions *= eigen.eigenvectors;
        [by_mean, cross, _, _] = draws.differentiate(&directions);
    }

    // Only the lower triangle is read.
    let mut curvature = DMatrix::zeros(2 * size, 2 * size);
    curvature.view_range_mut(..size, ..size).copy_from(&among_means(&directions, &by_mean));
    curvature.view_range_mut(size.., ..size).copy_from(&cross.rows(0, size));
    curvature.view_range_mut(size.., size..).copy_from(&sd_by_sd.rows(0, size).symmetric_part());
    let mut slopes =
        DMatrix::from_fn(2 * size, values, |row, value| [&by_mean, &by_sd][row / size][(size + value, row % size)]);
    let Some(factor) = curvature.cholesky() else { return Ok(None) };
    factor.l_dirty().solve_lower_triangular_mut(&mut slopes);
    Ok(Some(slopes.column_iter().map(|column| column.norm()).collect()))
}

/// Fixed draws from the approximation, and what was seen at each.
struct Observed<'a, 'm> {
    pool: &'a Pool<'m>,
    means: &'a [f64],
    sds: Vec<f64>,
    design: Design,
    bases: Vec<Vec<f64>>,
}

impl Observed<'_, '_> {
    /// Writes minus the gradient in units of the sds, then the stored values, one step along
    /// `direction` from a draw.
    fn observe(
        &self,
        evaluator: &mut dyn Evaluator,
        point: &mut Point,
        draw: usize,
        direction: &[f64],
        seen: &mut Vec<f64>,
    ) {
        let (noise, sign) = (self.design.draw(draw / 2), sign_of(draw));
        for (index, position) in point.unconstrained.iter_mut().enumerate() {
            *position = self.means[index] + sign * self.sds[index] * (noise[index] + STEP * direction[index]);
        }
        seen.resize(noise.len(), 0.0);
        let is_finite = evaluator.gradient(&point.unconstrained, Weights::POSTERIOR, seen).is_finite();
        seen.iter_mut().zip(&self.sds).for_each(|(slope, sd)| *slope *= if is_finite { -sd } else { f64::NAN });
        evaluator.constrain(&point.unconstrained, &mut point.natural);
        write_values(self.pool.space, evaluator, point, seen);
    }

    /// Averages of the derivatives of what is seen, with a column for each direction: plain, times
    /// the noise of the row, times the noise of the column, and times both. A factor of noise turns
    /// a derivative by a mean into one by an sd.
    fn differentiate(&self, directions: &DMatrix<f64>) -> [DMatrix<f64>; 4] {
        let (size, rows, weight) = (self.sds.len(), self.bases[0].len(), 1.0 / (STEP * self.bases.len() as f64));
        let along = |evaluator: &mut dyn Evaluator, column: usize, direction: &[f64]| {
            let (mut point, mut seen) = (Point::zeros(self.pool.space), Vec::new());
            let mut sums = [(); 4].map(|()| vec![0.0; rows]);
            for (draw, base) in self.bases.iter().enumerate() {
                self.observe(evaluator, &mut point, draw, direction, &mut seen);
                add_scaled(&mut seen, -1.0, base);
                let (noise, sign) = (self.design.draw(draw / 2), sign_of(draw));
                add_scaled(&mut sums[0], sign * weight, &seen);
                add_scaled(&mut sums[2], noise[column] * weight, &seen);
                seen.truncate(size);
                seen.iter_mut().zip(noise).for_each(|(change, noise)| *change *= noise);
                add_scaled(&mut sums[1], weight, &seen);
                add_scaled(&mut sums[3], sign * noise[column] * weight, &seen);
            }
            sums
        };
        let each = directions.as_slice().par_chunks(size).enumerate();
        let columns: Vec<_> =
            each.map(|(column, direction)| self.pool.with(|evaluator| along(evaluator, column, direction))).collect();
        self.pool.count(self.bases.len() * size);
        std::array::from_fn(|kind| DMatrix::from_fn(rows, size, |row, column| columns[column][kind][row]))
    }
}

fn sign_of(draw: usize) -> f64 {
    if draw.is_multiple_of(2) { 1.0 } else { -1.0 }
}
