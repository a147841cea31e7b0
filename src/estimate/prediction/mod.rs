//! How well a model predicts: new data, data left out, and the data itself.

mod check;
mod comparison;
mod density;
mod score;

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::hooks::Pointwise;
use priorwise_samplers::{InferenceError, LogDensity, Space};

pub use check::{PredictiveCheck, Replications, replicate};
pub use comparison::{ModelComparison, Standing, compare};
pub use density::{plug_in_density, predictive_density};
pub use score::{Loo, Score, Waic};

use crate::draws::{Draws, Layout, Role};
use crate::error::Result;

/// The name that other tools give the pointwise log likelihood.
const LOG_LIKELIHOOD: &str = "log_lik";

/// The log likelihood of each of the model's observations at each draw, as the vector `log_lik`.
/// The model must have [`pointwise`](LogDensity::pointwise).
pub fn pointwise_log_likelihood(model: &dyn LogDensity, draws: &Draws) -> Result<Draws> {
    let (space, observations) =
        catch_panic(|| Ok::<_, InferenceError>((space_of(model)?, pointwise(model)?.observations())))?;
    let layout = Layout::new([(LOG_LIKELIHOOD.into(), vec![observations], Role::Recorded)])?;
    draws.derive(&space, layout, 0, &|| {
        let mut pointwise = pointwise(model)?;
        Ok(Box::new(move |x, _, terms| {
            pointwise.log_likelihoods(x, terms);
            Ok(check_terms(terms)?)
        }))
    })
}

fn space_of(model: &dyn LogDensity) -> Result<Space, InferenceError> {
    let space = model.space();
    space.validate().map(|()| space)
}

fn pointwise(model: &dyn LogDensity) -> Result<Box<dyn Pointwise + '_>, InferenceError> {
    model.pointwise().filter(|pointwise| pointwise.observations() > 0).ok_or_else(|| {
        InferenceError::Unsupported(
            "prediction needs the likelihood of each observation, and this model's `pointwise()` gives none; \
             implement `LogDensity::pointwise`, or observe the data row by row"
                .into(),
        )
    })
}

fn check_terms(terms: &[f64]) -> Result<(), InferenceError> {
    match terms.iter().position(|&term| term.is_nan() || term == f64::INFINITY) {
        Some(at) => {
            Err(InferenceError::InvalidModel(format!("the log likelihood of observation {} is {}", at + 1, terms[at])))
        }
        None => Ok(()),
    }
}
