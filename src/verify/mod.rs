//! Tests of whether a sampler is right.

mod calibration;
mod distribution;
mod exact;
mod experiment;
mod joint;
mod verification;

pub use calibration::Calibration;
pub use distribution::against_distribution;
pub use exact::{Agreement, Comparison, Statistic, against_exact};
pub use experiment::Experiment;
pub use joint::Geweke;
pub use verification::{Check, Feature, Verification};
