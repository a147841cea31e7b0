//! Exact posteriors, predictives and evidence for conjugate models.
//!
//! Each model starts from its prior and takes data with `observe`, in one batch or many. It is also
//! a [`LogDensity`](crate::LogDensity), written as prior plus likelihood with no use of the closed
//! form, so that any back end can be checked against it.
//!
//! ```
//! use priorwise::{conjugate::GammaPoisson, distributions::Gamma};
//! let model = GammaPoisson::new(Gamma::new(1.0, 1.0)?).observe(&[3.0, 5.0, 4.0])?;
//! assert_eq!(model.posterior().mean(), 13.0 / 4.0);
//! assert!(model.predictive().cdf(10.0) > 0.99);
//! # Ok::<(), priorwise::Error>(())
//! ```

mod beta;
mod dirichlet;
mod gamma;
mod marginal;
mod model;
mod multivariate;
mod normal;
mod regression;
mod root;

pub use beta::{BetaBernoulli, BetaBinomial, BetaGeometric};
pub use dirichlet::{DirichletCategorical, DirichletMultinomial};
pub use gamma::{GammaExponential, GammaPoisson};
pub use marginal::Marginal;
pub use model::Conjugate;
pub use multivariate::{MultivariateNormalMean, MultivariateNormalMeanCovariance, NormalInverseWishart};
pub use normal::{NormalInverseGamma, NormalMean, NormalMeanVariance, NormalVariance};
pub use regression::{LinearRegression, MultivariateNormalInverseGamma};

use crate::error::{Error, Result};

/// Checks that two named parts of the data have as many rows.
fn check_rows((first, rows): (&str, usize), (second, others): (&str, usize)) -> Result<()> {
    if rows == others {
        Ok(())
    } else {
        Err(Error::invalid(format!("{first} have {rows} rows, but {second} have {others}")))
    }
}

/// Checks that a named part of the data has one column for each element that the prior has.
fn check_columns(what: &str, columns: usize, expected: usize) -> Result<()> {
    if columns == expected {
        return Ok(());
    }
    Err(Error::invalid(format!("{what} have {columns} columns, but the prior calls for {expected}")))
}

/// Checks that a named sum, which is 0 for fewer than `least` observations, fits their `count`.
fn check_summary(what: &str, sum: f64, count: u64, least: u64) -> Result<()> {
    if sum == 0.0 || count >= least {
        Ok(())
    } else {
        Err(Error::invalid(format!("{what} must be 0 for a count of {count}")))
    }
}
