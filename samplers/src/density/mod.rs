//! The trait that every back end takes.

pub mod chart;
pub mod hooks;

use std::sync::Arc;

use crate::density::chart::{Chart, Structure};
use crate::density::hooks::{CoordinateAscent, L1Term, Pointwise, Prior, Replicator};
use crate::error::Result;
use crate::evaluator::Evaluator;
use crate::kernel::{Sampler, Update};
use crate::mechanism::Mechanisms;
use crate::random::Stream;
use crate::space::{Block, Space};

/// A prior and a likelihood over a [`Space`].
///
/// `x` holds every parameter in natural coordinates, in the order of the space, and always lies
/// inside the declared supports. The library owns transforms and Jacobians. Return minus infinity
/// where the density is zero. NaN and plus infinity are faults: a run rejects such points, counts
/// them and reports the count.
///
/// The first three methods make a model. The others are optional: some are fast paths, and some
/// are what a particular method needs.
///
/// ```
/// # use priorwise_samplers::{LogDensity, Space, Support};
/// struct Coin { heads: f64, tails: f64 }
///
/// impl LogDensity for Coin {
///     fn space(&self) -> Space { Space::new().scalar("p", Support::Unit) }
///     fn log_prior(&self, _: &[f64]) -> f64 { 0.0 }
///     fn log_likelihood(&self, x: &[f64]) -> f64 {
///         self.heads * x[0].ln() + self.tails * (-x[0]).ln_1p()
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait LogDensity: Sync {
    /// The parameters, with their shapes and supports.
    fn space(&self) -> Space;

    /// The log prior density.
    fn log_prior(&self, x: &[f64]) -> f64;

    /// The log likelihood. It is not called where the prior is zero.
    fn log_likelihood(&self, x: &[f64]) -> f64;

    /// Prior plus likelihood.
    #[inline]
    fn log_density(&self, x: &[f64]) -> f64 {
        let prior = self.log_prior(x);
        if prior == f64::NEG_INFINITY { prior } else { prior + self.log_likelihood(x) }
    }

    /// Adds the gradient of prior plus likelihood to `gradient`, which arrives as zeros, and
    /// returns the log density. With `None`, the library takes central differences.
    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        None
    }

    /// The terms of the log density that involve `block`. Terms that do not may be left out, which
    /// is what makes a Gibbs sweep cheap.
    fn block_log_density(&self, block: &Block, x: &[f64]) -> f64 {
        self.log_density(x)
    }

    /// Writes the quantities declared with [`Space::recording`], end to end.
    fn record(&self, x: &[f64], recorded: &mut [f64]) {}

    /// The model's own view of itself in unconstrained space. Each chain takes one, so it can own
    /// buffers.
    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        None
    }

    /// Writes a random starting point of positive density, for a model whose zeros make one hard to
    /// hit by chance. Starts should be spread wider than the posterior.
    fn start(&self, rng: &mut Stream, x: &mut [f64]) -> Option<Result<()>> {
        None
    }

    /// Gibbs updates for the parameters at these positions of the space, which are those that the
    /// user's own plan leaves out.
    fn gibbs_plan(&self, parameters: &[usize]) -> Vec<Update<'_>> {
        Vec::new()
    }

    /// Closed-form mean-field updates.
    fn coordinate_ascent(&self) -> Option<Box<dyn CoordinateAscent + '_>> {
        None
    }

    /// Draws from the prior. Giving this also promises that [`log_prior`](Self::log_prior) is
    /// normalised, which evidence estimates rely on.
    fn prior(&self) -> Option<Box<dyn Prior + '_>> {
        None
    }

    /// The log likelihood of each observation, for cross-validation.
    fn pointwise(&self) -> Option<Box<dyn Pointwise + '_>> {
        None
    }

    /// Draws of new data, for predictive checks.
    fn replicator(&self) -> Option<Box<dyn Replicator + '_>> {
        None
    }

    /// The Laplace terms within [`log_prior`](Self::log_prior), so that MAP can land on their kinks
    /// exactly.
    fn l1_terms(&self) -> Vec<L1Term> {
        Vec::new()
    }

    /// Whether restarts are search enough for a maximum, as in a generalised linear mixed model.
    #[doc(hidden)]
    fn is_linear(&self) -> bool {
        false
    }

    /// What a built model knows from its graph. A wrapper that leaves the density alone should pass it on.
    #[doc(hidden)]
    fn compiled(&self) -> Option<&dyn Compiled> {
        None
    }
}

/// What a model can tell the back ends if it holds its own graph. No method has a default, so a
/// wrapper cannot forget one.
pub trait Compiled: Sync {
    /// The built model, unless this is a wrapper with a density of its own.
    fn built(&self) -> Option<&dyn std::any::Any>;

    /// Compares every program that has been compiled with the model as written, at these unconstrained coordinates.
    /// `claimed` is a log density computed through a chart, which is checked too.
    fn verify(&self, unconstrained: &[f64], claimed: Option<f64>) -> Result<()>;

    /// Charts for a run that names no sampler, or else for the parameters that a Gibbs plan has `left_out`.
    fn structure(&self, left_out: Option<&[usize]>) -> Structure;

    /// The whole model with its integers summed out, if that can be done and should beat a Gibbs sweep.
    fn summed_out(&self) -> Option<Arc<dyn Chart>>;

    /// Names the statement and the row whose log density, or else whose gradient, is not finite at `x`.
    fn locate_fault(&self, x: &[f64]) -> Option<String>;

    /// The sweep for a run that names no sampler. Empty if the usual one will do.
    fn default_plan(&self, mechanisms: Mechanisms) -> Vec<Update<'_>>;

    /// A move of hierarchical scales with their effects, for the block of all parameters.
    fn interweaving(&self) -> Option<Box<dyn Sampler + '_>>;

    /// Jumps between the components of each mixture prior.
    fn mixture_jumps(&self) -> Vec<Update<'_>>;

    /// The effects whose prior scale is another parameter.
    fn centred_effects(&self) -> Vec<String>;
}

/// Compares a built model's programs with the model as written, at the natural values `x`.
pub fn verify(model: &dyn LogDensity, x: &[f64]) -> Result<()> {
    let (Some(compiled), Some(mut evaluator)) = (model.compiled(), model.evaluator()) else { return Ok(()) };
    let mut unconstrained = vec![0.0; model.space().dimension()];
    evaluator.unconstrain(x, &mut unconstrained);
    compiled.verify(&unconstrained, None)
}

/// A model made of two closures.
///
/// ```
/// # use priorwise_samplers::{Closures, LogDensity, Space, Support};
/// let model = Closures::new(
///     Space::new().scalar("mu", Support::Real),
///     |x| -0.5 * x[0] * x[0],
///     |x| -0.5 * (1.0 - x[0]).powi(2),
/// );
/// assert_eq!(model.log_density(&[1.0]), -0.5);
/// ```
#[derive(Clone)]
pub struct Closures<P, L> {
    space: Space,
    log_prior: P,
    log_likelihood: L,
}

impl<P: Fn(&[f64]) -> f64 + Sync, L: Fn(&[f64]) -> f64 + Sync> Closures<P, L> {
    /// The model with this log prior and this log likelihood.
    pub fn new(space: Space, log_prior: P, log_likelihood: L) -> Self {
        Self { space, log_prior, log_likelihood }
    }
}

impl<P: Fn(&[f64]) -> f64 + Sync, L: Fn(&[f64]) -> f64 + Sync> LogDensity for Closures<P, L> {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        (self.log_prior)(x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        (self.log_likelihood)(x)
    }
}
