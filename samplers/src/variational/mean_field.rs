//! Mean-field variational inference: independent Gaussians in unconstrained space.

use rayon::prelude::*;

use super::coverage::OtherOptimum;
use super::design::Design;
use super::gaussian::standard_entropy;
use super::growth::{Family, check_proper, check_ridges, grow, shrink_until_finite};
use super::pool::{PartialSums, Pool};
use super::search::OtherModes;
use super::{Fitted, Gaussian, Settings, response, sample};
use crate::density::LogDensity;
use crate::error::Result;
use crate::evaluator::Weights;
use crate::optimize::{Goal, Lbfgs, Objective, Stop, largest};
use crate::random::{Stream, first_stream, search_stream};
use crate::space::Space;

/// The pairs of draws on which the restarts run.
const FIRST_PAIRS: usize = 4;
const FIRST_SD: f64 = 0.1;
/// The most peaks from the search for modes that get a restart.
const MOST_PEAKS: usize = 3;
/// Restarts need only show which basin is best.
const SCOUTING: Goal = Goal { tolerance: 1e-2, confirmations: 2, iterations: 200 };
/// A tight tolerance on the first draws, where steps are cheapest, lets the means converge along a narrow ridge.
const RIDGE_TOLERANCE: f64 = 1e-11;

/// Fits independent Gaussians to the unconstrained coordinates.
pub fn mean_field(model: &dyn LogDensity, space: &Space, settings: &Settings, seed: u64) -> Result<Fitted> {
    settings.validate(space)?;
    space.require_continuous("Gaussian mean-field")?;
    let (pool, mut rng) = (Pool::new(model, space), first_stream(seed));
    let BestRestart { mut family, mut history, restart_elbos, rivals, others } =
        scout(&pool, settings, seed, &mut rng)?;
    let status = grow(&mut family, &pool, 4 * FIRST_PAIRS, settings, &mut rng, &mut history)?;
    let gaussian = family.gaussian();
    let fitted =
        sample::fitted(&pool, gaussian.clone(), (status, history), |_| rivals, &others, settings.draws, &mut rng)?;
    let linear_response_sds = match space.dimension() <= settings.linear_response_limit {
        true => response::sds(&pool, &gaussian, &mut rng)?,
        false => None,
    };
    Ok(Fitted { restart_elbos, linear_response_sds, gradients: pool.gradients(), ..fitted })
}

/// The best of the restarts, fitted to the first draws.
pub(super) struct BestRestart<'a, 'm> {
    pub family: Diagonal<'a, 'm>,
    pub history: Vec<f64>,
    pub restart_elbos: Vec<f64>,
    pub rivals: Vec<OtherOptimum>,
    pub others: OtherModes,
}

pub(super) fn scout<'a, 'm>(
    pool: &'a Pool<'m>,
    settings: &Settings,
    seed: u64,
    rng: &mut Stream,
) -> Result<BestRestart<'a, 'm>> {
    let design = Design::new(pool.space.dimension(), FIRST_PAIRS, rng);
    let restart = |mut parameters: Vec<f64>, sds: &[f64]| {
        parameters.extend(sds.iter().map(|sd| sd.ln()));
        let elbo = Elbo { pool, design: design.clone(), sums: PartialSums::default(), sds: Vec::new() };
        let mut family = Diagonal { elbo, ascent: Lbfgs::unevaluated(parameters) };
        shrink_until_finite(&mut family)?;
        family.balance();
        let mut history = Vec::new();
        family.climb(Goal { iterations: SCOUTING.iterations.min(settings.iterations), ..SCOUTING }, &mut history);
        Ok((family, history))
    };
    let (starts, first_sds) = (settings.starts(seed), vec![FIRST_SD; pool.space.dimension()]);
    let mut scouts = starts.run(pool.model, pool.space, &|evaluator, start| {
        pool.give(evaluator);
        restart(start.unconstrained, &first_sds)
    })?;
    let by_elbo = |a: &(Diagonal, _), b: &(Diagonal, _)| b.0.ascent.value().total_cmp(&a.0.ascent.value());
    scouts.sort_by(by_elbo);

    let best = scouts[0].0.gaussian();
    let others = OtherModes::beyond(pool, &[(&best, scouts[0].0.ascent.value())], &mut search_stream(seed))?;
    let peaks = others.peaks.iter().take(MOST_PEAKS).map(|(peak, _)| (peak.means().to_vec(), peak.sds()));
    let further: Vec<_> = peaks.chain(others.leads.iter().map(|lead| (lead.clone(), best.sds()))).collect();
    scouts.par_extend(further.into_par_iter().filter_map(|(means, sds)| restart(means, &sds).ok()));
    scouts[usize::from(starts.is_pinned())..].sort_by(by_elbo);
    let mut restart_elbos: Vec<f64> = scouts.iter().map(|scout| scout.0.ascent.value()).collect();
    restart_elbos.sort_by(|a, b| b.total_cmp(a));
    let (mut family, mut history) = scouts.swap_remove(0);
    let rival = |(other, _): &(Diagonal, _)| OtherOptimum {
        position: other.gaussian().means().to_vec(),
        log_odds: other.ascent.value() - family.ascent.value(),
    };
    let rivals = scouts.iter().map(rival).collect();
    history.pop();
    family.climb(Goal { tolerance: RIDGE_TOLERANCE, confirmations: 2, iterations: settings.iterations }, &mut history);
    let gaussian = family.gaussian();
    check_proper(&gaussian, pool)?;
    check_ridges(pool, gaussian.means(), &gaussian.scales(), &mut rng.clone())?;
    Ok(BestRestart { family, history, restart_elbos, rivals, others })
}

/// The ELBO on fixed draws, as a function of the means followed by the log sds.
struct Elbo<'a, 'm> {
    pool: &'a Pool<'m>,
    design: Design,
    sums: PartialSums,
    sds: Vec<f64>,
}

impl Objective for Elbo<'_, '_> {
    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let dimension = parameters.len() / 2;
        let (means, log_sds) = parameters.split_at(dimension);
        self.sds.clear();
        self.sds.extend(log_sds.iter().map(|log_sd| log_sd.exp()));
        let (design, sds) = (&self.design, &self.sds[..dimension]);
        let (pairs, width) = (design.pairs(), 1 + 2 * dimension);
        let averages = self.sums.average(self.pool, pairs, width, 4 * dimension, &|evaluator, pairs, sums, scratch| {
            let [total, by_mean, by_sd] = split(sums, [1, dimension, dimension]);
            let [above, below, slope_above, slope_below] = split(scratch, [dimension; 4]);
            for pair in pairs {
                let noise = &design.draw(pair)[..dimension];
                for index in 0..dimension {
                    let offset = sds[index] * noise[index];
                    (above[index], below[index]) = (means[index] + offset, means[index] - offset);
                }
                total[0] += evaluator.gradient(above, Weights::POSTERIOR, slope_above)
                    + evaluator.gradient(below, Weights::POSTERIOR, slope_below);
                if !total[0].is_finite() {
                    return;
                }
                for index in 0..dimension {
                    by_mean[index] += slope_above[index] + slope_below[index];
                    by_sd[index] += (slope_above[index] - slope_below[index]) * noise[index];
                }
            }
        });
        gradient.copy_from_slice(&averages[1..]);
        gradient[dimension..].iter_mut().zip(sds).for_each(|(slope, sd)| *slope = *slope * sd + 1.0);
        averages[0] + log_sds.iter().sum::<f64>() + standard_entropy(dimension)
    }

    /// The inverse Fisher information, so that steps start from the natural gradient.
    fn preconditioner(&self, parameters: &[f64], diagonal: &mut [f64]) -> bool {
        let (by_mean, by_log_sd) = diagonal.split_at_mut(parameters.len() / 2);
        let log_sds = &parameters[by_mean.len()..];
        by_mean.iter_mut().zip(log_sds).for_each(|(variance, log_sd)| *variance = (2.0 * log_sd).exp());
        by_log_sd.fill(0.5);
        true
    }
}

/// The first pieces of `buffer`, with these lengths.
#[inline]
pub(super) fn split<const N: usize>(mut buffer: &mut [f64], lengths: [usize; N]) -> [&mut [f64]; N] {
    lengths.map(|length| {
        let piece;
        (piece, buffer) = std::mem::take(&mut buffer).split_at_mut(length);
        piece
    })
}

/// The mean-field family.
pub(super) struct Diagonal<'a, 'm> {
    elbo: Elbo<'a, 'm>,
    ascent: Lbfgs,
}

impl Diagonal<'_, '_> {
    fn dimension(&self) -> usize {
        self.elbo.pool.space.dimension()
    }

    /// Brings each sd to the order of magnitude of `1 / sqrt(curvature)`. L-BFGS would take many steps over this, since
    /// the ELBO is exponential in the log sds.
    fn balance(&mut self) {
        let dimension = self.dimension();
        for _ in 0..20 {
            let mut moved = self.ascent.clone();
            let slopes = &self.ascent.gradient()[dimension..];
            let changes = slopes.iter().map(|slope| (-0.5 * (1.0 - slope).abs().ln()).clamp(-10.0, 2.0));
            if largest(changes.clone()) < 1.0 {
                return;
            }
            moved.position[dimension..].iter_mut().zip(changes).for_each(|(log_sd, change)| *log_sd += change);
            if moved.retarget(&mut self.elbo).is_err() || moved.value() <= self.ascent.value() {
                return;
            }
            self.ascent = moved;
        }
    }
}

impl Family for Diagonal<'_, '_> {
    fn redraw(&mut self, design: Design) {
        self.elbo.design = design;
    }

    fn discrepancy(&mut self) -> Option<f64> {
        self.ascent.retarget(&mut self.elbo).ok()?;
        let (by_mean, by_log_sd) = self.ascent.gradient().split_at(self.dimension());
        let by_mean = by_mean.iter().zip(&self.elbo.sds).map(|(slope, sd)| slope * sd);
        Some(largest(by_mean.chain(by_log_sd.iter().map(|slope| 0.5 * slope))))
    }

    fn shrink(&mut self) {
        let dimension = self.dimension();
        self.ascent.position[dimension..].iter_mut().for_each(|log_sd| *log_sd -= std::f64::consts::LN_2);
    }

    fn climb(&mut self, goal: Goal, history: &mut Vec<f64>) -> Stop {
        history.push(self.ascent.value());
        self.ascent.maximise_watched(&mut self.elbo, goal, &mut |ascent| history.push(ascent.value()))
    }

    fn gaussian(&self) -> Gaussian {
        let (means, log_sds) = self.ascent.position().split_at(self.dimension());
        Gaussian::diagonal(means.to_vec(), log_sds.iter().map(|log_sd| log_sd.exp()).collect())
    }
}
