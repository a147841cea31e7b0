//! Hidden Markov models.

mod trellis;

pub use trellis::{Trellis, TrellisGradient};
