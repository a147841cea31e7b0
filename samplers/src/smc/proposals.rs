//! Independence Metropolis-Hastings from a t that is fitted to the particles (Chopin, 2002).
//!
//! Where it fits, a particle forgets its past in two or three evaluations of the likelihood, with no gradient and no
//! pilot run.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::island::Island;
use super::moves::TARGET_AUTOCORRELATION;
use crate::adapt::SplitT;
use crate::chain::Chain;
use crate::error::Result;
use crate::evaluator::Weights;
use crate::random::in_parallel;

/// The proposals of all islands by which the rate of acceptance is judged.
const TRIALS: usize = 256;
/// More would cost as much as the model's own kernels.
const MOST_PROPOSALS: i32 = 6;
/// The least chance of any particle to move at a proposal. One in a small mode of its own has next to none.
const LEAST_ACCEPTANCE: f64 = 0.05;

pub(super) struct Proposals {
    /// For the even and the odd islands. Each is fitted to the others, so that no particle shapes its own move.
    halves: [SplitT; 2],
    /// Those that a particle needs.
    pub count: usize,
}

impl Proposals {
    /// Fitted at the temperature `centre`, if they suit every particle at `to`.
    pub fn fit(chains: &mut [Chain<'_>], islands: &mut [Island], [from, centre, to]: [f64; 3]) -> Result<Option<Self>> {
        let (dimension, mut draws) = (chains[0].sweep.space().dimension(), [Vec::new(), Vec::new()]);
        for (index, (chain, island)) in chains.iter_mut().zip(&*islands).enumerate() {
            draws[1 - index % 2].extend(island.reweighted(centre - from, chain.rng()).flatten());
        }
        let fitted = draws.map(|draws| SplitT::fit(DMatrix::from_vec(dimension, draws.len() / dimension, draws)));
        let [Some(even), Some(odd)] = fitted else { return Ok(None) };
        let (halves, trials) = ([even, odd], TRIALS.div_ceil(islands.len()));
        let ratios = in_parallel(chains.par_iter_mut().zip(islands).enumerate(), |(index, (chain, island))| {
            Result::Ok(island.log_ratios(chain, &halves[index % 2], trials, [from, to]))
        })?;
        let mut chances = Vec::new();
        for half in 0..2 {
            let own = || ratios.iter().skip(half).step_by(2);
            let proposed = Vec::from_iter(own().flat_map(|it| &it[1]));
            let chance = |held: f64| {
                proposed.iter().map(|&new| (new - held).min(0.0).exp()).sum::<f64>() / proposed.len() as f64
            };
            let held = Vec::from_iter(own().flat_map(|it| &it[0]).copied());
            if chance(held.iter().copied().fold(f64::NEG_INFINITY, f64::max)) < LEAST_ACCEPTANCE {
                return Ok(None);
            }
            chances.extend(held.iter().step_by(held.len() / TRIALS + 1).map(|&held| chance(held)));
        }
        let staying =
            |count: i32| chances.iter().map(|chance| (1.0 - chance).powi(count)).sum::<f64>() / chances.len() as f64;
        let count = (1..=MOST_PROPOSALS).find(|&count| staying(count) <= TARGET_AUTOCORRELATION);
        Ok(count.map(|count| Self { halves, count: count as usize }))
    }

    pub fn of_island(&self, index: usize) -> &SplitT {
        &self.halves[index % 2]
    }
}

/// The log of the prior over the proposal's density, or minus infinity.
pub(super) fn log_prior_ratio(chain: &mut Chain<'_>, proposal: &SplitT, position: &[f64], scratch: &mut [f64]) -> f64 {
    let ratio = chain.evaluator.log_density(position, Weights::tempered(0.0)) - proposal.log_density(position, scratch);
    if ratio.is_finite() { ratio } else { f64::NEG_INFINITY }
}
