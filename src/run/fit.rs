//! The result of a run.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use priorwise_samplers::chain::Counts;

use super::rounding::mass_beyond_rounding;
use crate::diagnostics::{Criteria, Verdict};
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
    pub(super) counts: Counts,
    /// How often divergences led to a new warm-up with smaller steps.
    pub(super) retries: u32,
    pub(super) stops_at_rounding: bool,
    /// The sampler's own reason to distrust the draws.
    pub(super) doubt: Option<String>,
    /// What the verdict should say of how the draws were stored.
    pub(super) notes: Vec<String>,
    pub(super) criteria: Criteria,
    /// Worked out on first use, since judging a long run can take longer than making it.
    pub(super) verdict: OnceLock<Verdict>,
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
        self.counts.evaluations
    }

    /// How many evaluations gave NaN or plus infinity, and were rejected.
    pub fn invalid_evaluations(&self) -> u64 {
        self.counts.invalid
    }

    fn judge(&self) -> Verdict {
        let mut verdict = Verdict::of(&self.draws, &self.criteria);
        let rounding = self.stops_at_rounding.then(|| mass_beyond_rounding(&self.draws)).flatten();
        for problem in self.doubt.iter().chain(&rounding) {
            verdict.add_problem(problem);
        }
        let Counts { evaluations, invalid, rescues } = self.counts;
        if invalid > 0 {
            verdict.add_note(format!(
                "The model gave NaN or plus infinity in {invalid} of {evaluations} evaluations, warm-up included. \
                 Those points were rejected."
            ));
        }
        if rescues > 0 {
            verdict.add_note("In warm-up, a chain was moved out of a region of negligible mass, such as a minor mode.");
        }
        if self.retries > 0 {
            verdict.add_note(format!(
                "After divergences, the run started again with smaller steps (attempt {}).",
                self.retries + 1
            ));
        }
        self.notes.iter().for_each(|note| verdict.add_note(note));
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
        write!(f, "{}\n{}", self.summary().to_string().trim_end(), self.verdict())
    }
}
