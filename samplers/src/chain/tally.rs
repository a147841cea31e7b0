//! Counts of divergences and other outcomes, over every transition of a chain and not only the kept ones.

use serde::{Deserialize, Serialize};

use crate::kernel::{Termination, Trajectory};

/// A trajectory is heavily split if its splits cost this many times its whole steps.
const HEAVY: u32 = 3;

/// Counts of Hamiltonian trajectories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// All of them.
    pub trajectories: u64,
    /// Those that diverged.
    pub divergent: u64,
    /// Those that reached the limit on tree depth.
    pub at_max_depth: u64,
    /// Those that ended at a split step which failed the reversibility check.
    pub irreversible: u64,
    /// Those in which some step was split.
    pub split: u64,
    /// Those that spent over three quarters of their leapfrog steps on splits.
    pub heavily_split: u64,
}

impl Tally {
    #[inline]
    pub(super) fn add(&mut self, trajectory: &Trajectory) {
        let Trajectory { leapfrogs, splits, split_leapfrogs, termination, .. } = *trajectory;
        self.trajectories += u64::from(leapfrogs > 0);
        self.divergent += u64::from(termination == Termination::Divergence);
        self.at_max_depth += u64::from(termination == Termination::MaxDepth);
        self.irreversible += u64::from(termination == Termination::Irreversible);
        self.split += u64::from(splits > 0);
        self.heavily_split += u64::from(split_leapfrogs / HEAVY > leapfrogs - split_leapfrogs);
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(chains: I) -> Self {
        chains.fold(Self::default(), |total, chain| Self {
            trajectories: total.trajectories + chain.trajectories,
            divergent: total.divergent + chain.divergent,
            at_max_depth: total.at_max_depth + chain.at_max_depth,
            irreversible: total.irreversible + chain.irreversible,
            split: total.split + chain.split,
            heavily_split: total.heavily_split + chain.heavily_split,
        })
    }
}
