//! Tests of whether a sampler is right.

mod exact;

pub use exact::{Agreement, Comparison, Statistic, against_exact};
