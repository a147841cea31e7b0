//! Approximations to a posterior: mean-field, full-rank, coordinate ascent, Laplace and Pathfinder.
//!
//! Each function takes a model with its validated space, and returns raw rows of draws.

mod closed_form;
mod coverage;
mod design;
mod full_rank;
mod gaussian;
mod growth;
mod mean_field;
mod pathfinder;
mod pool;
mod recentre;
mod response;
mod sample;
mod search;

use std::fmt;

pub use closed_form::coordinate_ascent;
pub use coverage::Missed;
pub use full_rank::{full_rank, laplace};
pub use gaussian::Gaussian;
pub use mean_field::mean_field;
pub use pathfinder::pathfinder;
pub use sample::{Rows, STATISTICS};
pub use search::has_unvisited_mode;

use crate::error::{InferenceError, Result, check_available};
use crate::evaluator::Weights;
use crate::optimize::{Starts, check_restarts};
use crate::psis::Psis;
use crate::space::Space;

/// From this `ESS / draws` on, the importance weights count as equal.
const EVEN: f64 = 0.98;

/// What all the approximations are told.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The number of draws to return.
    pub draws: usize,
    /// The number of starts, which run in parallel.
    pub restarts: usize,
    /// The most steps or sweeps of one optimisation.
    pub iterations: usize,
    /// The Monte Carlo error allowed in a variational mean or sd, as a share of that sd.
    pub tolerance: f64,
    /// The first start, in natural coordinates.
    pub start: Option<Vec<f64>>,
    /// The dimension up to which mean-field also gives linear-response sds.
    pub linear_response_limit: usize,
    /// Whether the model is a chart. Its mode means nothing to the user, so Laplace's method and Pathfinder then move
    /// their Gaussians to the mean.
    #[doc(hidden)]
    pub is_chart: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            draws: 1000,
            restarts: 4,
            iterations: 10_000,
            tolerance: 0.02,
            start: None,
            linear_response_limit: 100,
            is_chart: false,
        }
    }
}

impl Settings {
    fn validate(&self, space: &Space) -> Result<()> {
        let invalid = |message: String| Err(InferenceError::InvalidInput(message));
        if self.draws == 0 || self.iterations == 0 {
            return invalid("`draws` and `iterations` must each be at least 1".into());
        }
        if !(self.tolerance > 0.0 && self.tolerance < 1.0) {
            return invalid(format!("the tolerance is {}, but must be between 0 and 1", self.tolerance));
        }
        check_restarts(self.restarts, space)?;
        check_available(2.0 * self.draws as f64 * sample::width(space) as f64, || format!("{} draws", self.draws))
    }

    fn starts(&self, seed: u64) -> Starts<'_> {
        Starts { count: self.restarts, first: self.start.as_deref(), weights: Weights::POSTERIOR, seed }
    }
}

/// Why the fitting of an approximation stopped. Whether the approximation is close to the
/// posterior is another matter, which Pareto k judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApproximationStatus {
    /// The optimum was found, to the tolerance.
    Converged,
    /// The optimum still moved by more than the tolerance at the largest set of draws.
    DrawLimit,
    /// The iterations ran out.
    IterationLimit,
    /// The density is zero or undefined in a region that the approximation would cover.
    Obstructed,
}

impl fmt::Display for ApproximationStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::DrawLimit => "not converged: the optimum still moves at the largest set of draws",
            Self::IterationLimit => "not converged: the iterations ran out",
            Self::Obstructed => "not converged: the density is not finite near the optimum; declare tighter supports",
        })
    }
}

/// A fitted approximation.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// Its draws.
    pub sample: Rows,
    /// The smoothed importance ratios of its draws, before any resampling.
    pub psis: Psis,
    /// Mass that its draws never reach, if any was found. Pareto k is then infinite.
    pub missed: Option<Missed>,
    /// Why the fitting stopped.
    pub status: ApproximationStatus,
    /// The ELBO after each step. The last is the final estimate.
    pub elbo_history: Vec<f64>,
    /// The ELBO that each restart or path reached, best first.
    pub restart_elbos: Vec<f64>,
    /// The approximation in unconstrained space, if it is one Gaussian.
    pub gaussian: Option<Gaussian>,
    /// The linear-response sd of each value in a row, after the [`STATISTICS`].
    pub linear_response_sds: Option<Vec<f64>>,
    /// The number of gradients that went into estimates of the ELBO.
    pub gradients: usize,
}

impl Fitted {
    fn new(sample: Rows, psis: Psis, status: ApproximationStatus, elbo_history: Vec<f64>) -> Self {
        let restart_elbos = elbo_history.last().copied().into_iter().collect();
        Self {
            sample,
            psis,
            missed: None,
            status,
            elbo_history,
            restart_elbos,
            gaussian: None,
            linear_response_sds: None,
            gradients: 0,
        }
    }

    fn miss(&mut self, missed: Missed) {
        self.missed = Some(missed);
        self.psis.overrule();
    }

    /// `ESS / draws` of the importance weights.
    fn relative_ess(&self) -> f64 {
        self.psis.ess() / self.psis.log_weights().len() as f64
    }

    /// Whether resampling by the weights gives the posterior. Pareto k ignores the size of the tail
    /// that it describes, so it says nothing against weights that are all but equal.
    pub fn has_usable_weights(&self) -> bool {
        self.psis.is_reliable() || self.psis.pareto_k().is_finite() && self.relative_ess() >= EVEN
    }
}
