//! Bayesian inference behind one trait.
//!
//! Build a [`model::Model`] or implement [`LogDensity`], and hand it to a back end.
//!
//! ```
//! use priorwise::Sampling;
//! use priorwise::model::*;
//!
//! let model = Model::build(|m| {
//!     let rate = m.param("rate", Gamma::new(2.0, 0.5));
//!     m.observe("counts", Poisson::new(rate), [3, 0, 4, 1, 7]);
//! })?;
//! let fit = Sampling::new(&model).seed(1).run()?;
//! println!("{fit}");
//! # Ok::<(), priorwise::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Fit a regression from a formula | `Regression`, with the feature `formula` |
//! | Run a Stan program | `stan::Program`, with the feature `stan` |
//! | Sample | [`Sampling`], with [`Nuts`], [`Metropolis`] or [`Gibbs`] |
//! | Approximate | [`MeanField`], [`FullRank`], [`LaplaceMethod`], [`Pathfinder`] |
//! | Predict | [`model::Simulation`] |
//! | Estimate and compare | [`Mle`], [`Map`], and the rest of [`estimate`] |
//! | Get exact answers | [`conjugate`], [`graphical`] |
//! | Read data, and keep or judge draws | [`table`], [`draws`], [`diagnostics`] |
//! | Write and test a sampler | [`samplers`], [`verify`] |
//!
//! The manual is in the package's `docs` folder.

// The lower layers have a few helpers that only formulas call.
#![cfg_attr(not(feature = "formula"), allow(dead_code))]

pub mod approximate;
mod compiler;
pub mod conjugate;
pub mod diagnostics;
pub mod distributions;
pub mod draws;
mod error;
pub mod estimate;
#[cfg(feature = "formula")]
pub mod formula;
pub mod graphical;
#[cfg(doctest)]
mod manual;
pub mod math;
pub mod model;
pub mod report;
pub mod run;
#[cfg(feature = "stan")]
pub mod stan;
mod structure;
pub mod table;
mod text;
pub mod verify;

pub use approximate::{Approximation, FullRank, LaplaceMethod, MeanField, Pathfinder};
pub use error::{Error, Result};
pub use estimate::{Estimate, Map, Mle};
#[cfg(feature = "formula")]
pub use formula::{Regression, RegressionFit};
pub use nalgebra;
pub use priorwise_samplers as samplers;
pub use priorwise_samplers::{
    Block, Closures, Conditional, Dimensions, Enumerate, Gibbs, InferenceError, Labels, LogDensity, Mechanism,
    MetricForm, Metropolis, Nuts, Proposal, Reporting, Scan, Shape, Slice, Space, Stream, Support, check_model,
};
pub use rand;
pub use run::{Fit, Sampling};
