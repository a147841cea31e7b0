//! Probability distributions: densities, derivatives, CDFs, quantiles and draws.

mod family;

pub use family::{Domain, Family};
