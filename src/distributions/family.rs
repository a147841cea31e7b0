//! The formulas of a univariate family, shared by its numeric form and by the model builder.

use rand::Rng;

use crate::math::Real;

/// The values that a family's parameter may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// Any finite number.
    Real,
    /// Finite and above 0.
    Positive,
    /// Finite and at least 0.
    NonNegative,
    /// From 0 to 1, both included.
    Probability,
    /// 0, 1, 2 and so on.
    Count,
}

impl Domain {
    /// Whether `value` is allowed.
    pub fn contains(self, value: f64) -> bool {
        value.is_finite()
            && match self {
                Self::Real => true,
                Self::Positive => value > 0.0,
                Self::NonNegative => value >= 0.0,
                Self::Probability => (0.0..=1.0).contains(&value),
                Self::Count => value >= 0.0 && value.fract() == 0.0,
            }
    }
}

/// A univariate family with `N` parameters. Implement it to use a distribution of your own in a
/// built model.
///
/// The formulas may assume that the parameters lie in their domains and `x` within the bounds.
#[allow(unused_variables)]
pub trait Family<const N: usize> {
    /// The family's name in messages.
    const NAME: &'static str;
    /// The name and domain of each parameter.
    const PARAMETERS: [(&'static str, Domain); N];
    /// Whether the values are integers.
    const IS_DISCRETE: bool = false;

    /// The least and the greatest value, where there is one.
    fn bounds<T: Real>(parameters: [T; N]) -> (Option<T>, Option<T>) {
        (None, None)
    }

    /// The normalised log density, or log mass.
    fn log_density<T: Real>(x: T, parameters: [T; N]) -> T;

    /// `ln P(X <= x)`, which truncation and censoring need.
    fn log_cdf<T: Real>(x: T, parameters: [T; N]) -> Option<T> {
        None
    }

    /// `ln P(X > x)`, which truncation and censoring need.
    fn log_survival<T: Real>(x: T, parameters: [T; N]) -> Option<T> {
        None
    }

    /// One random value.
    fn draw<R: Rng + ?Sized>(parameters: [f64; N], rng: &mut R) -> f64;
}
