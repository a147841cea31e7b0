//! Runs on disk, runs in parts, and long likelihoods.

mod fixtures;
mod processes;
mod refusals;
mod resuming;
mod splitting;
mod streaming;
mod support;
