//! Point estimates, evidence and model comparison.

mod divergence;
mod maximum;
mod moments;
mod point;
mod profile;

pub use divergence::{KlDivergence, KlEstimate, MonteCarloKl, kl_divergence};
pub use maximum::{Map, Mle};
pub use moments::{FromMoments, Matched, MomentMatching, ScoreMatching};
pub use point::Estimate;
pub use priorwise_samplers::optimize::OptimumStatus;
