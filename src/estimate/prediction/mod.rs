//! How well a model predicts: new data, data left out, and the data itself.

mod check;
mod comparison;
mod density;
mod fit;
mod refit;
mod score;
mod states;
mod terms;

pub use check::{PredictiveCheck, Replications, replicate};
pub use comparison::{ModelComparison, Standing, compare};
pub(super) use density::matched_plug_in;
pub use density::{plug_in_density, predictive_density};
pub use fit::{LooPit, r_squared};
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::hooks::Pointwise;
use priorwise_samplers::{InferenceError, LogDensity, Space};
pub use refit::{CrossValidation, KFold};
pub use score::{Loo, Score, Waic};
use terms::Terms;

use crate::draws::Draws;
use crate::error::Result;
use crate::model::Model;
use crate::model::matching::require_labels;
use crate::model::simulate::LogLikelihoods;

/// The log likelihood of each of the model's observations at each draw, as the vector `log_lik`.
/// The model must have [`pointwise`](LogDensity::pointwise), and the draws may be of any fit.
pub fn pointwise_log_likelihood(model: &dyn LogDensity, draws: &Draws) -> Result<Draws> {
    with_matched(model, draws, log_likelihood_of)
}

/// The same, from draws that are known to be of this model.
pub(crate) fn log_likelihood_of(model: &dyn LogDensity, draws: &Draws) -> Result<Draws> {
    let terms = Terms::new(model, draws)?;
    terms.block(0..terms.observations())
}

/// `work` on a model that may be of other rows, once it is matched to the draws. New groups take the draws' own seed.
fn with_matched<T>(
    model: &dyn LogDensity,
    draws: &Draws,
    work: impl FnOnce(&dyn LogDensity, &Draws) -> Result<T>,
) -> Result<T> {
    catch_panic(|| match Model::downcast(model) {
        Some(model) => {
            let matched = model.matched(draws, draws.metadata().seed.unwrap_or_default())?;
            work(&*matched.model, &matched.draws)
        }
        None => require_labels(model, draws).and_then(|()| work(model, draws)),
    })
}

fn space_of(model: &dyn LogDensity) -> Result<Space, InferenceError> {
    let space = model.space();
    space.validate().map(|()| space)
}

/// The pointwise log likelihood of the observations that are scored.
fn pointwise(model: &dyn LogDensity) -> Result<Box<dyn Pointwise + '_>, InferenceError> {
    let checked = Model::downcast(model).map(|model| Box::new(LogLikelihoods::checked(model)) as _);
    checked.or_else(|| model.pointwise()).filter(|pointwise| pointwise.observations() > 0).ok_or_else(|| {
        InferenceError::Unsupported(
            "prediction needs the likelihood of each observation, and this model's `pointwise()` gives none; \
             implement `LogDensity::pointwise`, or observe the data row by row"
                .into(),
        )
    })
}

/// `first` is the number, from 0, of the first term's observation.
fn check_terms(terms: &[f64], first: usize) -> Result<(), InferenceError> {
    match terms.iter().position(|&term| term.is_nan() || term == f64::INFINITY) {
        Some(at) => Err(InferenceError::InvalidModel(format!(
            "the log likelihood of observation {} is {}",
            first + at + 1,
            terms[at]
        ))),
        None => Ok(()),
    }
}
