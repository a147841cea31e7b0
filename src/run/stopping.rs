//! What a run of no fixed length does after each test of convergence.

use priorwise_samplers::Mechanism;
use priorwise_samplers::mechanism::Mechanisms;

use super::Fit;
use super::settings::Settings;
use super::state::RunState;
use crate::diagnostics::Problem;

/// The draws of each chain before the first test. Fewer would let a chain pass that has not yet met
/// the difficult part of its posterior.
pub(super) const FIRST_TEST: usize = 1000;

/// How often divergences lead to a new warm-up with smaller steps.
const MOST_RETRIES: u32 = 3;
/// Each test comes at least this much later than the last, so that luck gets few chances to pass.
const LEAST_GROWTH: f64 = 1.5;
const MOST_GROWTH: f64 = 4.0;
/// An R-hat above this, after this many warm-ups' worth of sampling, suggests that warm-up ended
/// before the chains arrived. More draws would only dilute the early ones.
const UNSETTLED_RHAT: f64 = 1.1;
const WARMUPS_BEFORE_RESTART: usize = 8;
/// With `STALL = (n, f)`, an R-hat above `UNSETTLED_RHAT` has stalled if `n` times as many transitions have not brought
/// `R-hat - 1` below `f` times its best.
const STALL: (usize, f64) = (16, 0.75);

pub(super) fn default_budget(blocks: usize, warmup: usize) -> u64 {
    (warmup as u64).saturating_mul(20).saturating_add(20_000_000 + 200_000 * blocks as u64)
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Finish,
    /// Sample until each chain has made this many transitions since warm-up.
    Extend(usize),
    /// Drop the draws, and warm up again from where the chains stand.
    Restart {
        warmup: usize,
        retries: u32,
    },
    GiveUp,
}

/// Also notes the run's best R-hat in `state`.
pub(super) fn decide(fit: &Fit, settings: &Settings, mechanisms: Mechanisms, state: &mut RunState) -> Next {
    let (verdict, RunState { warmup, retries, sampled: transitions, .. }) = (fit.verdict(), *state);
    if verdict.is_converged() || state.has_converged {
        return Next::Finish;
    }
    let has = |test: fn(&Problem) -> bool| verdict.problems().iter().any(test);
    let is_lasting = has(|problem| matches!(problem, Problem::NotFinite(_) | Problem::Other(_)));
    // A kernel that never evaluates the model still uses up the budget.
    let spent_sampling = fit
        .evaluations()
        .saturating_sub(state.evaluations_before_sampling)
        .max(transitions as u64 * settings.chains as u64);
    let left = settings.budget.saturating_sub(fit.evaluations().max(spent_sampling));
    let rhat = verdict.worst_rhat().unwrap_or(f64::MAX).min(f64::MAX);
    if state.best_rhat.is_none_or(|(best, _)| rhat - 1.0 < STALL.1 * (best - 1.0)) {
        state.best_rhat = Some((rhat, transitions));
    }
    let has_stalled = rhat > UNSETTLED_RHAT && state.best_rhat.is_some_and(|(_, then)| transitions / STALL.0 >= then);
    if is_lasting || left == 0 || has_stalled {
        return Next::GiveUp;
    }
    let affordable_growth = 1.0 + left as f64 / spent_sampling as f64;
    // Chains that seem to be in separate modes get one more chance to cross.
    if has(|problem| matches!(problem, Problem::SeparateModes(_) | Problem::LabelSwitching(_))) {
        let last = MOST_GROWTH as usize * FIRST_TEST * settings.thin;
        return if transitions < last {
            Next::Extend(last.min((transitions as f64 * affordable_growth) as usize + 1))
        } else {
            Next::GiveUp
        };
    }
    if has(|problem| matches!(problem, Problem::Divergences { .. })) {
        let can_retry = retries < MOST_RETRIES && warmup > 0 && mechanisms.has(Mechanism::Retries);
        return if can_retry { Next::Restart { warmup, retries: retries + 1 } } else { Next::GiveUp };
    }
    let may_lengthen = settings.may_lengthen_warmup && mechanisms.has(Mechanism::LongerWarmup);
    let longer = Next::Restart { warmup: if may_lengthen { warmup.max(transitions) } else { warmup }, retries };
    if has(|problem| matches!(problem, Problem::StillApproaching(_))) {
        return if state.inherited > 0 { Next::GiveUp } else { longer };
    }
    let is_unsettled = rhat > UNSETTLED_RHAT && transitions / WARMUPS_BEFORE_RESTART >= warmup;
    if is_unsettled && may_lengthen && affordable_growth > 2.0 * MOST_GROWTH {
        return longer;
    }
    let missed_ess = verdict.problems().iter().find_map(|problem| match problem {
        Problem::LowEss { limit, .. } => Some(*limit),
        _ => None,
    });
    let needed_growth = verdict.least_ess().map_or(MOST_GROWTH, |ess| 1.3 * missed_ess.unwrap_or(0.0) / ess);
    let growth = needed_growth.clamp(LEAST_GROWTH, MOST_GROWTH).min(affordable_growth);
    Next::Extend((transitions as f64 * growth) as usize + 1)
}
