//! Bayesian inference behind one trait.

pub mod approximate;
pub mod conjugate;
pub mod diagnostics;
pub mod distributions;
pub mod draws;
mod error;
pub mod estimate;
pub mod graphical;
pub mod math;
pub mod model;
pub mod report;
pub mod run;
pub mod table;
pub mod verify;

pub use approximate::{Approximation, FullRank, LaplaceMethod, MeanField, Pathfinder};
pub use error::{Error, Result};
pub use estimate::{Estimate, Map, Mle};
pub use priorwise_samplers as samplers;
pub use priorwise_samplers::{
    Block, Closures, Conditional, Enumerate, Gibbs, InferenceError, LogDensity, MetricForm, Metropolis, Nuts, Proposal,
    Reporting, Scan, Shape, Slice, Space, Stream, Support, check_model,
};
pub use run::{Fit, Sampling};
pub use {nalgebra, rand};
