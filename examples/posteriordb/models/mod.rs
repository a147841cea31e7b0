//! Twelve posteriors from posteriordb (Magnusson, Bürkner and Vehtari) and eight of other kinds, as
//! built models.

mod data;
mod further;
mod twelve;

use std::error::Error;

pub use data::Data;
use priorwise::model::Model;

/// A result with any error.
pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// A posterior's name, `DATA-MODEL`, and the function that builds it.
pub type Posterior = (&'static str, fn(&Data) -> Result<Model>);

/// The posteriors of posteriordb, which have reference answers.
pub const REFERENCED: [Posterior; 12] = [
    ("eight_schools-eight_schools_noncentered", twelve::eight_schools),
    ("kidiq-kidscore_interaction", twelve::kidiq),
    ("diamonds-diamonds", twelve::diamonds),
    ("arK-arK", twelve::autoregression),
    ("garch-garch11", twelve::garch),
    ("low_dim_gauss_mix-low_dim_gauss_mix", twelve::gaussian_mixture),
    ("hmm_example-hmm_example", twelve::hidden_markov),
    ("gp_pois_regr-gp_pois_regr", twelve::poisson_process_regression),
    ("wells_data-wells_dae_inter_model", twelve::wells),
    ("radon_all-radon_variable_intercept_slope_noncentered", twelve::radon),
    ("irt_2pl-irt_2pl", twelve::item_response),
    ("GLMM_Poisson_data-GLMM_Poisson_model", twelve::poisson_mixed),
];

/// The posteriors of `benches/peers/MODELS.md`.
pub const FURTHER: [Posterior; 8] = [
    ("ratings-ordinal", further::ordinal),
    ("counts-negative_binomial", further::negative_binomial),
    ("growth-correlated_effects", further::correlated_effects),
    ("sparse-horseshoe", further::horseshoe),
    ("returns-stochastic_volatility", further::stochastic_volatility),
    ("lifetimes-censored_weibull", further::censored_weibull),
    ("curve-gaussian_process", further::gaussian_process),
    ("documents-topic_model", further::topic_model),
];

/// The function that builds the named posterior.
pub fn named(name: &str) -> Result<fn(&Data) -> Result<Model>> {
    let all = || REFERENCED.into_iter().chain(FURTHER);
    let known = || all().map(|(name, _)| name).collect::<Vec<_>>().join("\n  ");
    let (_, build) = all()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| format!("no posterior is named `{name}`; there are:\n  {}", known()))?;
    Ok(build)
}
