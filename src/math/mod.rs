//! Special functions, linear algebra on flat slices, and the number trait that formulas are written over.

mod beta_order;
pub(crate) mod dense;
mod dual;
mod function;
mod incomplete;
pub(crate) mod kalman;
mod real;
pub(crate) mod recurrence;
pub(crate) mod sparse;
mod special;
pub(crate) mod trellis;
pub(crate) mod vector;
pub(crate) mod vector_gamma;

pub(crate) use beta_order::log_beta_order;
pub use dual::Dual;
#[doc(hidden)]
pub use function::{Binary, Ternary, Unary};
pub(crate) use incomplete::{beta_log_kernel, gamma_log_kernel};
pub use real::Real;

/// `ln(2 pi) / 2`, the constant of the normal density.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;
/// `ln(pi)`.
pub const LN_PI: f64 = 1.144_729_885_849_400_2;

/// A product in the chain rule: `a * b`, but 0 where either is 0, whatever the other is.
#[inline(always)]
pub(crate) fn chain(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// The number of values, their mean, and their sum of squared distances from it. Sums are taken
/// from the first value, so that data such as 1e8 plus noise keeps its digits.
pub(crate) fn centred_sums(values: &[f64]) -> (f64, f64, f64) {
    let (count, origin) = (values.len() as f64, values.first().copied().unwrap_or(0.0));
    let offset = values.iter().map(|value| value - origin).sum::<f64>() / count.max(1.0);
    (count, origin + offset, values.iter().map(|value| (value - origin - offset).square()).sum())
}

/// The logarithm of a product of probabilities, with few calls of `ln`.
pub(crate) struct LogProduct {
    log: f64,
    rest: f64,
}

impl Default for LogProduct {
    fn default() -> Self {
        Self { log: 0.0, rest: 1.0 }
    }
}

impl LogProduct {
    #[inline]
    pub fn times(&mut self, probability: f64) {
        self.rest *= probability;
        if self.rest < 1e-100 {
            *self = Self { log: self.ln(), rest: 1.0 };
        }
    }

    pub fn ln(&self) -> f64 {
        self.log + self.rest.ln()
    }
}
