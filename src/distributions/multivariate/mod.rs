//! Distributions of categories, vectors and matrices.
//!
//! Each log density is a function of a few sums, generic over `Real`, that built models share.

pub(crate) mod categorical;
pub(crate) mod dirichlet;
pub(crate) mod factor;
pub(crate) mod lkj;
pub(crate) mod multinomial;
pub(crate) mod normal;
pub(crate) mod student_t;
pub(crate) mod wishart;

/// The log density outside a support: minus infinity, or NaN if the value holds one.
pub(crate) fn outside(values: &[f64]) -> f64 {
    if values.iter().any(|x| x.is_nan()) { f64::NAN } else { f64::NEG_INFINITY }
}

/// Implements rand's `Distribution` through `draw`.
macro_rules! rand_distribution {
    ($type:ty => $value:ty) => {
        impl rand::distr::Distribution<$value> for $type {
            fn sample<R: rand::Rng + ?Sized>(&self, rng: &mut R) -> $value {
                self.draw(rng)
            }
        }
    };
}

use rand_distribution;
