//! Cheaper transitions that replace most of those of NUTS in a `Chart`, where the posterior is nearly Gaussian.
//!
//! In few dimensions they are independence Metropolis-Hastings (Tierney, 1994), which needs no gradient. Otherwise they
//! are static HMC, for a random time (Neal, 2011), which wastes no half of a tree.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::ChiSquared;
use serde::{Deserialize, Serialize};

use super::Nuts;
use crate::adapt::{Adaptation, SplitT};
use crate::error::Result;
use crate::kernel::{Sampler, Stage, Trajectory, Transition, Warmup};
use crate::metropolis::accepts;
use crate::random::Stream;
use crate::target::Target;

/// Beyond this many dimensions, too few independent proposals are accepted.
pub(super) const MOST_DIMENSIONS: usize = 12;
/// A transition makes enough proposals to leave the chain where it was with at most this probability.
const STAYING: f64 = 0.15;
/// More proposals than this would cost as much as a trajectory.
const MOST_PROPOSALS: f64 = 4.0;
/// Trees with more leaves than this, on average, show a posterior that needs NUTS.
const MOST_LEAVES: f64 = 20.0;
/// The range of a static trajectory's time. On a standard normal, π / 2 gives an independent draw. Longer ones make up
/// for rejections in means, but at π a draw keeps its distance from the centre.
const TIMES: (f64, f64) = (1.5, 2.75);
/// One transition in so many is still by NUTS, which can leave a tail where a shortcut would stick.
pub(super) const NUTS_ONE_IN: u32 = 8;

/// The sampler of a chart: NUTS with a short warm-up, and the shortcuts that warm-up finds to pay.
pub(crate) struct NearGaussian;

impl Sampler for NearGaussian {
    fn start(&self, target: &mut Target<'_>, warmup: Warmup) -> Result<Stage<'_>> {
        // After divergences, the posterior is known not to be nearly Gaussian.
        Nuts::default().stage(target, warmup, warmup.retries == 0)
    }

    fn describe(&self) -> String {
        Nuts::default().describe()
    }

    fn warmup(&self, dimension: usize) -> usize {
        if dimension <= 16 { 120 } else { 150 }
    }

    fn depth_limit(&self) -> Option<u32> {
        Nuts::default().depth_limit()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Shortcut {
    /// So many proposals in each transition.
    Independent(Arc<SplitT>, usize),
    /// A number of leapfrog steps that is uniform in this range, and rounded.
    Static(f64, f64),
}

impl Shortcut {
    /// From the end of warm-up, with the mean leaves of a tree in its last window.
    pub fn choose(adaptation: &Adaptation, leaves: f64) -> Option<Self> {
        let needed = adaptation.proposal_acceptance.map_or(f64::NAN, |rate| STAYING.ln() / (-rate).ln_1p());
        match adaptation.proposal.clone().filter(|_| needed <= MOST_PROPOSALS) {
            Some(proposal) => Some(Self::Independent(proposal, needed.ceil().max(1.0) as usize)),
            None => adaptation
                .step
                .filter(|_| leaves <= MOST_LEAVES)
                .map(|step| Self::Static(TIMES.0 / step, TIMES.1 / step)),
        }
    }
}

/// Draws into `position`. Returns the log density there, and the log of the Metropolis-Hastings ratio.
pub(super) fn propose(
    proposal: &SplitT,
    [position, scratch]: [&mut [f64]; 2],
    target: &mut Target<'_>,
    rng: &mut Stream,
) -> Result<(f64, f64)> {
    let current = target.log_density()? - proposal.log_density(target.position(), scratch);
    proposal.draw(position, rng);
    let log_density = target.evaluate(position);
    Ok((log_density, log_density - proposal.log_density(position, scratch) - current))
}

/// Accepts or rejects `count` proposals in turn.
pub(super) fn independent(
    (proposal, count): (&SplitT, usize),
    [position, scratch]: [&mut [f64]; 2],
    target: &mut Target<'_>,
    rng: &mut Stream,
) -> Result<Transition> {
    let mut acceptance = 0.0;
    for _ in 0..count {
        let (log_density, log_ratio) = propose(proposal, [position, scratch], target, rng)?;
        acceptance += log_ratio.exp().min(1.0) / count as f64;
        if accepts(log_ratio, rng) {
            target.move_to(position, log_density);
        }
    }
    // It reports a trajectory of no steps, whose energy has a fresh momentum.
    let kinetic = 0.5 * rng.sample(ChiSquared::new(position.len() as f64).expect("a block has a dimension"));
    let trajectory = Trajectory { energy: kinetic - target.log_density()?, ..Trajectory::default() };
    Ok(Transition { acceptance, trajectory: Some(trajectory) })
}
