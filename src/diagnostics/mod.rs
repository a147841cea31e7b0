//! Convergence diagnostics, as pure functions of draws.
//!
//! [`Verdict`] and [`Summary`] cover all the variables of a run. The functions take the draws of one
//! number as a matrix with a column for each chain, as [`Draws::element`](crate::draws::Draws::element)
//! returns them, and follow R's `posterior` package. The classical tests of one chain take a slice,
//! and follow R's `coda`.
//!
//! ```
//! use priorwise::diagnostics::{Undefined, rhat};
//! use priorwise::nalgebra::DMatrix;
//!
//! let apart = DMatrix::from_fn(100, 4, |draw, chain| 10.0 * chain as f64 + (draw as f64).sin());
//! assert!(rhat(&apart)? > 2.0);
//! assert_eq!(rhat(&DMatrix::zeros(100, 4)), Err(Undefined::Constant));
//! # Ok::<(), Undefined>(())
//! ```

mod advice;
mod approach;
mod autocovariance;
mod causes;
mod chains;
mod columns;
mod draws;
mod duplicates;
mod estimates;
mod gelman;
mod judge;
mod mixing;
mod order;
mod rounding;
mod run_length;
mod series;
mod spectrum;
mod stationarity;
mod summary;
mod undefined;
mod verdict;

pub use advice::{Note, Problem};
pub use duplicates::duplicate_chains;
pub use estimates::{highest_density_interval, mcse_mean, mcse_quantile, mcse_sd, mean, quantile, sd};
pub use gelman::{GelmanRubin, MultivariateGelmanRubin, gelman_rubin, gelman_rubin_multivariate};
pub use mixing::{
    autocorrelation, autocorrelation_time, ebfmi, ess_bulk, ess_mean, ess_quantile, ess_sd, ess_tail, ess_unsplit,
    rhat, rhat_classic, rhat_nested, rhat_split,
};
pub(crate) use rounding::{coarse_grid, mass_beyond_rounding};
pub use run_length::{RunLength, raftery_lewis};
pub use spectrum::{ess_spectral, spectral_density_at_zero};
pub use stationarity::{HeidelbergerWelch, StationaryPart, geweke, geweke_between, heidelberger_welch};
pub use summary::{Summary, SummaryRow};
pub use undefined::{Diagnostic, Undefined};
pub use verdict::{Criteria, Verdict};
