//! Several starts for an optimiser, which run in parallel.

use rayon::prelude::*;

use crate::density::LogDensity;
use crate::error::{InferenceError, Result, check_fits};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::random::streams;
use crate::space::Space;
use crate::standard::evaluator_of;
use crate::start::{dispersed_start, given_start};

/// The most restarts or paths that any method takes.
const MOST_RESTARTS: usize = 100_000;

/// The work done from one start, with an evaluator of its own.
type Ascend<'a, 'm, T> = dyn Fn(Box<dyn Evaluator + 'm>, Point) -> Result<T> + Sync + 'a;

/// Several starting points for an optimiser: perhaps the user's, and then dispersed ones.
pub(crate) struct Starts<'a> {
    pub count: usize,
    pub first: Option<&'a [f64]>,
    pub weights: Weights,
    pub seed: u64,
}

impl Starts<'_> {
    /// Whether the user's start is the only one, which asks for the mode that it leads to.
    pub fn is_pinned(&self) -> bool {
        self.count == 1 && self.first.is_some()
    }

    /// Runs `work` from each start in parallel, and returns the results of those that succeed,
    /// of which there is at least one. Start `k` takes stream `k + 1`.
    pub fn run<'m, T: Send>(
        &self,
        model: &'m dyn LogDensity,
        space: &Space,
        work: &Ascend<'_, 'm, T>,
    ) -> Result<Vec<T>> {
        check_restarts(self.count, space)?;
        let rngs: Vec<_> = streams(self.seed).skip(1).take(self.count).collect();
        let run_one = |(index, mut rng)| {
            let mut evaluator = evaluator_of(model, space);
            let start = match self.first.filter(|_| index == 0) {
                Some(natural) => given_start(model, space, &mut *evaluator, self.weights, natural)?,
                None => dispersed_start(model, space, &mut *evaluator, self.weights, &mut rng)?,
            };
            work(evaluator, start)
        };
        let results: Vec<Result<T>> = rngs.into_par_iter().enumerate().map(run_one).collect();
        match &results[0] {
            Err(error) if self.first.is_some() || results.iter().all(Result::is_err) => Err(error.clone()),
            _ => Ok(results.into_iter().flatten().collect()),
        }
    }
}

/// Refuses a number of restarts that is zero or absurd.
pub(crate) fn check_restarts(count: usize, space: &Space) -> Result<()> {
    if !(1..=MOST_RESTARTS).contains(&count) {
        let message = format!("the number of restarts or paths is {count}, but must be from 1 to {MOST_RESTARTS}");
        return Err(InferenceError::InvalidInput(message));
    }
    check_fits(40.0 * count as f64 * space.len() as f64, || format!("{count} restarts"))
}
