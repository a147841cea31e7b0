//! How far a run has come.

use priorwise_samplers::kernel::Warmup;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::stopping::FIRST_TEST;

/// The values that a streamed run of fixed length holds in memory: 32 MiB.
const HELD_VALUES: usize = 1 << 22;

/// The same for every chain. Checkpoints store this.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Course {
    pub warmup: Warmup,
    pub warmed: usize,
    /// Transitions since warm-up.
    pub sampled: usize,
    /// The value of `sampled` at which the run next ends or is tested.
    pub goal: usize,
    /// The thinning of the draws in memory. That of the files never changes.
    pub thin: usize,
    pub evaluations_before_sampling: u64,
    /// Once a run has passed, no later version's verdict may make it drop its files and start again.
    pub has_converged: bool,
}

impl Course {
    pub fn new(settings: &Settings, warmup: Warmup) -> Self {
        let (goal, thin) = (settings.draws.unwrap_or(FIRST_TEST) * settings.thin, settings.thin);
        Self { warmup, warmed: 0, sampled: 0, goal, thin, evaluations_before_sampling: 0, has_converged: false }
    }
}

/// The most draws of each chain that a streamed run of fixed length holds, given the width of a row.
pub(super) fn most_held(settings: &Settings, width: usize) -> usize {
    (HELD_VALUES / settings.all_chains / width).max(FIRST_TEST)
}
