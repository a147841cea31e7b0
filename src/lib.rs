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

pub use error::{Error, Result};
pub use priorwise_samplers as samplers;
pub use priorwise_samplers::{Block, Closures, Gibbs, InferenceError, LogDensity, Reporting, Shape, Space, Support};
pub use {nalgebra, rand};
