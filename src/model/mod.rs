//! The model builder: write a model once, and get its gradients, conditionals and predictions.
//!
//! ```
//! use priorwise::model::*;
//! let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
//! let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
//! let model = Model::build(|m| {
//!     let mu = m.param("mu", Normal::new(0.0, 5.0));
//!     let tau = m.param("tau", HalfCauchy::new(5.0));
//!     let z = m.params("z", 8, Normal::new(0.0, 1.0));
//!     let theta = m.record("theta", mu + tau * z);
//!     m.observe("y", Normal::new(theta, &sigma), &y);
//! })?;
//! # Ok::<(), priorwise::Error>(())
//! ```
//!
//! The distributions here take expressions. Those of the same names in
//! [`distributions`](crate::distributions) take numbers, and share their formulas.

mod audit;
mod blocks;
mod builder;
mod built;
mod checked;
mod covariance;
pub(crate) mod law;
pub(crate) mod matching;
mod neighbours;
mod observation;
mod observing;
mod predict;
mod quantity;
#[cfg(test)]
mod random_models;
pub(crate) mod reduced;
pub(crate) mod simulate;
mod solvers;
mod span;
mod spline;
mod state_space;
pub(crate) mod statement;
#[cfg(feature = "stan")]
mod target;
pub(crate) mod terms;
mod transform;
mod view;

pub use builder::Builder;
pub use built::Model;
pub use covariance::Covariance;
pub use law::*;
pub use neighbours::Neighbours;
pub use observation::{Observation, Observations};
pub use predict::Simulation;
pub use priorwise_samplers::{Labels, Reporting};

pub use solvers::Ode;
pub use spline::Spline;
pub use state_space::StateSpace;

pub use crate::compiler::graph::{Arguments, Gradients, Operation, Primitive};
pub use crate::compiler::{Expr, Subgraph};
pub use crate::math::Real;
