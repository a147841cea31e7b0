//! Parallel chains, and when to stop them.
//!
//! Chains advance in rounds, and never wait for one another within a round. Between rounds the
//! runner pools warm-up, tests convergence, saves checkpoints and reports progress. Rounds are cut
//! wherever a decision falls due, and their length changes nothing else, so one seed gives the same
//! draws at any speed and on any number of threads.

mod checkpoint;
mod driver;
mod fit;
mod folder;
mod held;
mod launch;
#[cfg(feature = "mpi")]
pub mod mpi;
mod pace;
mod pages;
mod progress;
mod sampling;
mod settings;
mod sink;
mod split;
mod state;
mod stopping;
mod store;

pub use fit::{Ending, Fit};
pub use sampling::Sampling;
pub use split::{gradient_over_rows, sum_over_rows};
