//! What a model's graph shows, and the updates that follow from it.

mod ascent;
mod back_ends;
mod change_point;
mod colouring;
mod covariance;
mod dependence;
mod family;
mod feasible;
mod formula;
mod gaussian;
mod hierarchy;
mod labels;
mod latent;
mod mixture;
mod moments;
mod paths;
mod planner;
mod quadratic;
mod slice;
mod summed;
mod table;
mod update;

pub use latent::MarginalModel;
