//! Discrete graphical models, with exact and approximate inference.

mod hmm;

pub use hmm::{Trellis, TrellisGradient};
