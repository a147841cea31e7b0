//! Runs on disk, runs in parts, and long likelihoods.

mod fixtures;
#[path = "../../examples/gibbs/models.rs"]
mod planned;
mod processes;
mod refusals;
mod resuming;
mod splitting;
mod streaming;
mod support;
