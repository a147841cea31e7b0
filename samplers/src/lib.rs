//! The [`LogDensity`] trait and the algorithms that need nothing else.
//!
//! This crate is a layer of `priorwise`, which re-exports it. Depend on that one.

mod density;
pub mod error;
pub mod evaluator;
pub mod gibbs;
pub mod hooks;
pub mod optimize;
pub mod psis;
pub mod random;
pub mod space;
mod standard;
pub mod start;
pub mod variational;

pub use density::{Closures, LogDensity};
pub use error::InferenceError;
pub use evaluator::{Evaluator, Point, Weights};
pub use gibbs::Gibbs;
pub use random::Stream;
pub use space::{Block, Reporting, Shape, Space, Support};
pub use standard::StandardEvaluator;
