//! Maximisation: L-BFGS for any smooth function, and a search for a model's mode that says what
//! kind of point it found.

mod frame;
mod kinks;
mod lbfgs;
mod line_search;
mod mode;
pub(crate) mod multistart;
mod probe;
mod refinement;
mod ridge;
mod starts;
mod status;

#[doc(hidden)]
pub use frame::central_step;
pub(crate) use frame::inverse_root;
pub use lbfgs::{Goal, Lbfgs, Stop};
pub use mode::{Maximiser, Maximum};
pub(crate) use ridge::endless_ridge;
pub(crate) use starts::{Starts, check_restarts};
pub use status::OptimumStatus;

use crate::density::LogDensity;
use crate::evaluator::{Evaluator, Point, Weights};

/// A function to maximise. A value that is not finite marks a point to stay away from.
pub trait Objective {
    /// The value, with the gradient written to `gradient`.
    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64;

    /// The value alone.
    fn value(&mut self, position: &[f64]) -> f64 {
        self.gradient(position, &mut vec![0.0; position.len()])
    }

    /// Whether the gradient is analytic. If not, differences are best taken afresh in
    /// well-scaled directions.
    fn has_exact_gradient(&self) -> bool {
        true
    }

    /// Writes the reciprocal of the curvature along each axis, if that is known up to a factor.
    #[allow(unused_variables)]
    fn preconditioner(&self, position: &[f64], diagonal: &mut [f64]) -> bool {
        false
    }
}

impl<F: FnMut(&[f64], &mut [f64]) -> f64> Objective for F {
    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self(position, gradient)
    }
}

/// A model's weighted log density in unconstrained space.
pub(crate) struct Target<'a> {
    pub evaluator: Box<dyn Evaluator + 'a>,
    weights: Weights,
    is_exact: bool,
}

impl<'a> Target<'a> {
    /// `inside` is any point with a finite density.
    pub fn new(model: &dyn LogDensity, evaluator: Box<dyn Evaluator + 'a>, weights: Weights, inside: &Point) -> Self {
        let is_joint = weights.prior == 1.0 && weights.likelihood == 1.0;
        let is_exact = model.evaluator().is_some()
            || is_joint && model.gradient(&inside.natural, &mut vec![0.0; inside.natural.len()]).is_some();
        Self { evaluator, weights, is_exact }
    }
}

impl Objective for Target<'_> {
    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluator.gradient(position, self.weights, gradient)
    }

    fn value(&mut self, position: &[f64]) -> f64 {
        self.evaluator.log_density(position, self.weights)
    }

    fn has_exact_gradient(&self) -> bool {
        self.is_exact
    }
}

pub(crate) use crate::simd::{add_scaled, dot};

/// The largest absolute value.
pub(crate) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |largest, value| largest.max(value.abs()))
}

/// The least change in a function at `value` that rounding does not explain.
pub(crate) fn rounding(value: f64) -> f64 {
    8.0 * f64::EPSILON * value.abs()
}
