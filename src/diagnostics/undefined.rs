//! The reasons why a diagnostic can have no value.

use crate::error::Error;

/// A diagnostic's value, or the reason why it has none.
pub type Diagnostic<T = f64> = Result<T, Undefined>;

/// Why a diagnostic has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Undefined {
    /// The chains are too short.
    #[error("each chain needs at least {needed} draws")]
    TooFewDraws {
        /// The least length that will do.
        needed: usize,
    },
    /// There are too few chains, or groups of chains, to compare.
    #[error("at least two chains, or groups of chains, are needed")]
    TooFewChains,
    /// All the draws are equal.
    #[error("all the draws are equal")]
    Constant,
    /// So many draws are equal that the statistic does not vary, as when a quantile is the largest draw.
    #[error("too many of the draws are equal")]
    Ties,
    /// A draw is NaN or infinite.
    #[error("some draws are NaN or infinite")]
    NotFinite,
    /// One variable is a linear function of the others.
    #[error("the variables are linearly dependent, or one of them does not move")]
    Collinear,
    /// An argument breaks this rule.
    #[error("{0}")]
    BadArgument(&'static str),
}

impl From<Undefined> for Error {
    fn from(reason: Undefined) -> Self {
        Self::invalid(format!("the diagnostic is undefined: {reason}"))
    }
}

pub(super) fn require(holds: bool, reason: Undefined) -> Diagnostic<()> {
    if holds { Ok(()) } else { Err(reason) }
}

pub(super) fn require_draws(found: usize, needed: usize) -> Diagnostic<()> {
    require(found >= needed, Undefined::TooFewDraws { needed })
}

pub(super) fn require_probability(probability: f64) -> Diagnostic<()> {
    require((0.0..=1.0).contains(&probability), Undefined::BadArgument("a probability must lie between 0 and 1"))
}
