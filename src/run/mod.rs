//! Parallel chains, and when to stop them.
//!
//! Chains advance in rounds, and never wait for one another within a round. Between rounds the
//! runner pools warm-up, tests convergence and reports progress. Rounds are cut wherever a decision
//! falls due, and their length changes nothing else, so one seed gives the same draws at any speed
//! and on any number of threads.

mod driver;
mod fit;
mod pace;
mod progress;
mod rounding;
mod sampling;
mod sink;
mod stopping;

pub use fit::{Ending, Fit};
pub use sampling::Sampling;
pub(crate) use sampling::default_plan;
