//! What a run of no fixed length does after each test of convergence.

use priorwise_samplers::kernel::Warmup;

use super::settings::Settings;
use crate::diagnostics::{Problem, Verdict};

/// The draws of each chain before the first test. Fewer would let a chain pass that has not yet met
/// the difficult part of its posterior.
pub(super) const FIRST_TEST: usize = 1000;
/// How often divergences lead to a new warm-up with smaller steps.
const MOST_CAUTION: u32 = 3;
/// Each test comes at least this much later than the last, so that luck gets few chances to pass.
const LEAST_GROWTH: f64 = 1.5;
const MOST_GROWTH: f64 = 4.0;
/// An R-hat above this, after this many warm-ups' worth of sampling, suggests that warm-up ended
/// before the chains arrived. More draws would only dilute the early ones.
const UNSETTLED_RHAT: f64 = 1.1;
const WARMUPS_BEFORE_RESTART: usize = 8;

pub(super) fn default_budget(blocks: usize, warmup: usize) -> u64 {
    (warmup as u64).saturating_mul(20).saturating_add(20_000_000 + 200_000 * blocks as u64)
}

/// The most draws of each chain that are held before they are thinned.
pub(super) fn most_draws(settings: &Settings) -> usize {
    (4 * FIRST_TEST).max((10.0 * settings.criteria.min_ess / settings.chains as f64) as usize)
}

/// How far the current attempt has come.
pub(super) struct Effort {
    pub warmup: Warmup,
    /// Transitions of each chain since warm-up.
    pub transitions: usize,
    /// Evaluations in those transitions.
    pub sampling_evaluations: u64,
    /// Evaluations in the whole run.
    pub evaluations: u64,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Finish,
    /// Sample until each chain has made this many transitions since warm-up.
    Extend(usize),
    /// Drop the draws, and warm up again from where the chains stand.
    Restart(Warmup),
    GiveUp,
}

pub(super) fn decide(verdict: &Verdict, settings: &Settings, effort: &Effort) -> Next {
    let Effort { warmup, transitions, .. } = *effort;
    if verdict.is_converged() {
        return Next::Finish;
    }
    let has = |test: fn(&Problem) -> bool| verdict.problems().iter().any(test);
    let is_lasting = has(|problem| matches!(problem, Problem::NotFinite(_) | Problem::Other(_)));
    // A kernel that never evaluates the model still uses up the budget.
    let spent_sampling = effort.sampling_evaluations.max(transitions as u64 * settings.chains as u64);
    let left = settings.budget.saturating_sub(effort.evaluations.max(spent_sampling));
    if is_lasting || left == 0 {
        return Next::GiveUp;
    }
    if has(|problem| matches!(problem, Problem::Divergences { .. })) {
        let can_retry = warmup.caution < MOST_CAUTION && warmup.iterations > 0;
        return if can_retry { Next::Restart(Warmup { caution: warmup.caution + 1, ..warmup }) } else { Next::GiveUp };
    }
    let longer = if settings.may_lengthen_warmup { warmup.iterations.max(transitions) } else { warmup.iterations };
    if has(|problem| matches!(problem, Problem::StillApproaching(_))) {
        return Next::Restart(Warmup { iterations: longer, ..warmup });
    }
    let affordable_growth = 1.0 + left as f64 / spent_sampling as f64;
    let is_unsettled = verdict.worst_rhat().is_none_or(|rhat| rhat > UNSETTLED_RHAT)
        && transitions / WARMUPS_BEFORE_RESTART >= warmup.iterations;
    if is_unsettled && settings.may_lengthen_warmup && affordable_growth > 2.0 * MOST_GROWTH {
        return Next::Restart(Warmup { iterations: longer, ..warmup });
    }
    let missed_ess = verdict.problems().iter().find_map(|problem| match problem {
        Problem::LowEss { limit, .. } => Some(*limit),
        _ => None,
    });
    let needed_growth = verdict.least_ess().map_or(MOST_GROWTH, |ess| 1.3 * missed_ess.unwrap_or(0.0) / ess);
    let growth = needed_growth.clamp(LEAST_GROWTH, MOST_GROWTH).min(affordable_growth);
    Next::Extend((transitions as f64 * growth) as usize + 1)
}
