//! Convergence diagnostics, as pure functions of draws.
//!
//! [`Verdict`] and [`Summary`] cover all the variables of a run. The functions take the draws of one
//! number as a matrix with a column for each chain, as [`Draws::element`](crate::draws::Draws::element)
//! returns them, and follow R's `posterior` package.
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
mod autocovariance;
mod columns;
mod duplicates;
mod estimates;
mod judge;
mod mixing;
mod order;
mod sample;
mod series;
mod summary;
mod undefined;
mod verdict;

pub use advice::{Note, Problem};
pub use duplicates::duplicate_chains;
pub use estimates::{highest_density_interval, mcse_mean, mcse_quantile, mcse_sd, mean, quantile, sd};
pub use mixing::{
    autocorrelation, autocorrelation_time, ebfmi, ess_bulk, ess_mean, ess_quantile, ess_sd, ess_tail, ess_unsplit,
    rhat, rhat_classic, rhat_nested, rhat_split,
};
pub use summary::{Summary, SummaryRow};
pub use undefined::{Diagnostic, Undefined};
pub use verdict::{Criteria, Verdict};
