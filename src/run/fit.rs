//! The result of a run.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use priorwise_samplers::chain::Tally;
use priorwise_samplers::target::Counts;

use crate::diagnostics::{Criteria, Problem, Verdict, coarse_grid, mass_beyond_rounding};
use crate::draws::Draws;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// It met its criteria.
    Converged,
    /// It made the number of draws that was asked for.
    Length,
    /// It was cancelled.
    Cancelled,
    /// Its time limit passed.
    OutOfTime,
    /// Its budget ran out, or it met a problem that more draws cannot mend.
    GaveUp,
}

/// Draws with the verdict on them. It dereferences to its [`Draws`], and prints as their summary
/// followed by the verdict.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(super) draws: Draws,
    pub(super) ending: Ending,
    pub(super) seed: u64,
    pub(super) diagnostics: RunDiagnostics,
    pub(super) criteria: Criteria,
    /// Worked out on first use, since judging a long run can take longer than making it.
    pub(super) verdict: OnceLock<Verdict>,
}

/// What the run knows beyond its draws.
#[derive(Clone, Debug)]
pub(super) struct RunDiagnostics {
    pub counts: Counts,
    pub tally: Tally,
    pub stops_at_rounding: bool,
    pub raises_ess_for_funnels: bool,
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
    /// The modes that were found, if there are several.
    pub modes: Option<String>,
    /// The centred effects, if the model is known.
    pub centred: Option<Vec<String>>,
}

impl Fit {
    /// The draws.
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The draws, without a copy.
    pub fn into_draws(self) -> Draws {
        self.draws
    }

    /// Whether the draws meet the run's criteria, and what to try if they do not.
    pub fn verdict(&self) -> &Verdict {
        if let Some(known) = self.verdict.get() {
            return known;
        }
        // Judging uses rayon, and must not hold a lock that a stolen task could wait for.
        let verdict = self.judge();
        self.verdict.get_or_init(|| verdict)
    }

    /// Why the run ended.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// The seed, with which the run can be repeated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How often all chains evaluated the model, warm-up included.
    pub fn evaluations(&self) -> u64 {
        self.diagnostics.counts.evaluations
    }

    /// How many evaluations gave NaN or plus infinity, and were rejected.
    pub fn invalid_evaluations(&self) -> u64 {
        self.diagnostics.counts.invalid
    }

    /// How the Hamiltonian trajectories went since warm-up, thinned ones included.
    pub fn trajectories(&self) -> Tally {
        self.diagnostics.tally
    }

    pub(super) fn add_problem(&mut self, problem: Problem) {
        if let Some(verdict) = self.verdict.get_mut() {
            verdict.push(problem.clone());
        }
        self.diagnostics.problems.push(problem);
    }

    fn judge(&self) -> Verdict {
        let RunDiagnostics { counts: Counts { evaluations, invalid }, mut tally, .. } = self.diagnostics;
        let RunDiagnostics { stops_at_rounding, problems, notes, modes, centred, .. } = &self.diagnostics;
        if !self.diagnostics.raises_ess_for_funnels {
            tally.heavily_split = 0;
        }
        let mut verdict = Verdict::of_run(&self.draws, &self.criteria, Some(tally), centred.clone());
        let rounding = stops_at_rounding.then(|| mass_beyond_rounding(&self.draws)).flatten();
        let rounding = rounding.or_else(|| coarse_grid(&self.draws));
        problems.iter().cloned().chain(rounding.map(Problem::Other)).for_each(|problem| verdict.push(problem));
        if invalid > 0 {
            verdict.add_note(format!(
                "The model gave NaN or plus infinity in {invalid} of {evaluations} evaluations, warm-up included. \
                 Those points were rejected."
            ));
        }
        notes.iter().for_each(|note| verdict.add_note(note));
        if let Some(modes) =
            modes.as_ref().filter(|&modes| !verdict.is_converged() && !verdict.to_string().contains(modes))
        {
            verdict.add_note(modes);
        }
        match self.ending {
            Ending::Cancelled => verdict.add_note("The run was cancelled."),
            Ending::OutOfTime => verdict.add_note("The run stopped at its time limit."),
            _ => {}
        }
        verdict
    }
}

impl Deref for Fit {
    type Target = Draws;

    fn deref(&self) -> &Draws {
        &self.draws
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draws.fmt(f)?;
        write!(f, "\n{}", self.verdict())
    }
}
