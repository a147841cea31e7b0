//! A model as algorithms see it: a density on unconstrained space.

use serde::{Deserialize, Serialize};

use crate::space::{Block, Space};

/// How much each term of the log density counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// The factor on the log prior.
    pub prior: f64,
    /// The factor on the log likelihood.
    pub likelihood: f64,
    /// The factor on the log Jacobian of the transform.
    pub jacobian: f64,
}

impl Weights {
    /// The posterior of the unconstrained coordinates, which samplers target.
    pub const POSTERIOR: Self = Self::tempered(1.0);
    /// The posterior of the natural coordinates, which MAP maximises.
    pub const NATURAL_POSTERIOR: Self = Self { prior: 1.0, likelihood: 1.0, jacobian: 0.0 };
    /// The likelihood alone.
    pub const LIKELIHOOD: Self = Self { prior: 0.0, likelihood: 1.0, jacobian: 0.0 };
    /// The prior of the natural coordinates.
    pub const NATURAL_PRIOR: Self = Self { prior: 1.0, likelihood: 0.0, jacobian: 0.0 };

    /// The path from the prior, at 0, to the posterior, at 1.
    pub const fn tempered(likelihood: f64) -> Self {
        Self { prior: 1.0, likelihood, jacobian: 1.0 }
    }
}

/// One value of all parameters, in both coordinate systems.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// The constrained values, as the model takes them.
    pub natural: Vec<f64>,
    /// The unconstrained coordinates, in which algorithms move.
    pub unconstrained: Vec<f64>,
}

impl Point {
    /// Zeros of the right lengths, to be filled in.
    pub fn zeros(space: &Space) -> Self {
        Self { natural: vec![0.0; space.len()], unconstrained: vec![0.0; space.dimension()] }
    }
}

/// One thread's view of a model in unconstrained space. It owns its buffers and does not allocate.
///
/// A term with weight 0 is left out even where it is infinite. Integer coordinates keep their
/// values, and their gradient is 0.
pub trait Evaluator: Send {
    /// The weighted log density.
    fn log_density(&mut self, unconstrained: &[f64], weights: Weights) -> f64;

    /// The weighted log density, with its gradient written to `gradient`.
    fn gradient(&mut self, unconstrained: &[f64], weights: Weights, gradient: &mut [f64]) -> f64;

    /// Writes the natural values, and returns the log Jacobian determinant.
    fn constrain(&mut self, unconstrained: &[f64], natural: &mut [f64]) -> f64;

    /// The inverse of [`constrain`](Self::constrain). Values outside the support give coordinates
    /// that are not finite.
    fn unconstrain(&mut self, natural: &[f64], unconstrained: &mut [f64]);

    /// Writes the recorded quantities.
    fn record(&mut self, point: &Point, recorded: &mut [f64]);

    /// The posterior log density, up to terms that do not involve `block`. `log_jacobian` is that
    /// of the block's own transform, which the caller has just applied.
    #[allow(unused_variables)]
    fn block_log_density(&mut self, block: &Block, point: &Point, log_jacobian: f64) -> f64 {
        self.log_density(&point.unconstrained, Weights::POSTERIOR)
    }

    /// [`block_log_density`](Self::block_log_density), with its gradient written to the block's
    /// entries of the whole vector `gradient`. `point` is left as it was found.
    #[allow(unused_variables)]
    fn block_gradient(&mut self, block: &Block, point: &mut Point, log_jacobian: f64, gradient: &mut [f64]) -> f64 {
        self.gradient(&point.unconstrained, Weights::POSTERIOR, gradient)
    }

    /// Roughly the nanoseconds that a gradient takes, counted from its operations and never timed.
    /// Warm-up weighs the cost of a richer metric against it.
    fn gradient_cost(&self) -> Option<f64>;

    /// Whether each parameter is transformed by its declared [`Support`](crate::Support) alone.
    /// If not, as when a bound depends on another parameter, a Gibbs sweep of several blocks uses
    /// the standard transforms, so that the other blocks stay fixed in natural coordinates.
    fn has_standard_transforms(&self) -> bool;

    /// Whether a point has zero density once its natural value rounds onto a bound, as when `exp(u)` underflows to 0.
    /// False for an evaluator that works from logarithms.
    fn stops_at_rounding(&self) -> bool;

    /// Whether rounding made the density rough at the last point evaluated. The climb and the search for modes
    /// keep away from such points, since their peaks are false and a sampler could not leave them.
    fn is_rough(&self) -> bool {
        false
    }

    /// False if terms so large cancel at this point that nothing is left of the log density. It may take as long as
    /// many gradients, so the search for modes asks only at the end of an ascent.
    fn has_digits(&mut self, _unconstrained: &[f64]) -> bool {
        true
    }
}
