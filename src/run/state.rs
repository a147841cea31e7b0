//! How far a run has come.

use serde::{Deserialize, Serialize};

use super::held::most_draws;
use super::settings::Settings;
use super::stopping::FIRST_TEST;

/// The progress of a run, which all its chains share. It is part of a checkpoint's record.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RunState {
    /// The length of this attempt's warm-up.
    pub warmup: usize,
    /// How often divergences have led to a new attempt.
    pub retries: u32,
    /// Transitions since warm-up.
    pub sampled: usize,
    /// The value of `sampled` at which the run next ends or is tested.
    pub goal: usize,
    /// The thinning of the draws in memory. That of the files never changes.
    pub thin: usize,
    pub evaluations_before_sampling: u64,
    /// Once a run has passed, no later version's verdict may make it go on.
    pub has_converged: bool,
    /// The transitions that an earlier version made. Their draws are never dropped.
    pub inherited: usize,
    /// The least that the worst R-hat has been, and the transitions that it took.
    pub best_rhat: Option<(f64, usize)>,
}

impl RunState {
    /// For rows of this width.
    pub fn new(settings: &Settings, width: usize) -> Self {
        let (goal, thin) = (settings.draws.unwrap_or(FIRST_TEST) * settings.thin, settings.thin);
        let is_wide = settings.draws.is_none() && most_draws(settings, width) < FIRST_TEST;
        Self { warmup: settings.warmup, goal, thin: if is_wide { 2 * thin } else { thin }, ..Self::default() }
    }
}
