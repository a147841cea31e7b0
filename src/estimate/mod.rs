//! Point estimates, evidence and model comparison.

mod divergence;
mod moments;

pub use divergence::{KlDivergence, KlEstimate, MonteCarloKl, kl_divergence};
pub use moments::{FromMoments, Matched, MomentMatching, ScoreMatching};
