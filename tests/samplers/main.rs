//! Transforms, kernels and the runner, on targets whose answers are known.

mod check;
mod funnels;
mod gibbs;
mod metropolis;
mod nuts;
mod runner;
mod targets;
mod transforms;
