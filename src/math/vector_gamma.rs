//! The logs of the gamma and beta functions and their slopes, lane by lane.
//!
//! Small arguments step up by the recurrence into the range of Stirling's series. Near a zero of a
//! function its error is absolute, and about 1e-14.

use fearless_simd::prelude::*;
use priorwise_samplers::simd::{LANES, Lanes, splat};

use super::special::BERNOULLI;
use super::vector::{ln, ln_1p, polynomial};
use crate::math::{Binary, LN_SQRT_2PI, Unary};

/// Stirling's series is right to rounding from here up.
const STIRLING_FROM: usize = 10;

/// The coefficients of Stirling's series for the log of the gamma function, or for its derivative.
const fn stirling(is_log: bool) -> [f64; 7] {
    let (mut coefficients, mut term) = (BERNOULLI, 0);
    while term < BERNOULLI.len() {
        let order = 2.0 * (term + 1) as f64;
        coefficients[term] /= if is_log { order * (order - 1.0) } else { order };
        term += 1;
    }
    coefficients
}

/// An argument shifted into the range of Stirling's series by `Gamma(x + n) = x (x + 1) ... (x + n - 1) Gamma(x)`.
struct Raised<S: Simd> {
    value: Lanes<S>,
    /// `x (x + 1) ... (x + n - 1)`.
    product: Lanes<S>,
    /// `1 / x + ... + 1 / (x + n - 1)`.
    reciprocals: Lanes<S>,
}

impl<S: Simd> Raised<S> {
    /// Raises `x` in the lanes where `least` is too low.
    #[inline(always)]
    fn new(x: Lanes<S>, least: Lanes<S>) -> Self {
        let (zero, one) = (splat(x.simd, 0.0), splat(x.simd, 1.0));
        let (mut product, mut slope) = (x, one);
        for step in 1..STIRLING_FROM {
            slope = slope.mul_add(x + step as f64, product);
            product *= x + step as f64;
        }
        let is_low = least.simd_lt(STIRLING_FROM as f64);
        let value = is_low.select(x + STIRLING_FROM as f64, x);
        Self { value, product: is_low.select(product, one), reciprocals: is_low.select(slope / product, zero) }
    }

    /// `ln_gamma(value)` less its leading terms, `(value - 1/2) ln(value) - value + ln(2 pi) / 2`.
    #[inline(always)]
    fn remainder(&self) -> Lanes<S> {
        let inverse = self.value.recip();
        polynomial(inverse * inverse, const { stirling(true) }) * inverse
    }

    /// `ln(value) - digamma(value)`.
    #[inline(always)]
    fn shortfall(&self) -> Lanes<S> {
        let inverse = self.value.recip();
        polynomial(inverse * inverse, const { stirling(false) }).mul_add(inverse, 0.5) * inverse
    }
}

/// Takes the lanes with an argument that is negative, extreme or NaN from the scalar function.
#[inline(always)]
fn patched<S: Simd>(values: Lanes<S>, [a, b]: [Lanes<S>; 2], function: fn(f64, f64) -> f64) -> Lanes<S> {
    let is_usual = a.simd_gt(1e-25) & a.simd_lt(1e25) & b.simd_gt(1e-25) & b.simd_lt(1e25);
    if is_usual.all_true() {
        return values;
    }
    is_usual.select(values, Lanes::load_array(a.simd, each_lane(function, a.to_array(), b.to_array())))
}

#[cold]
fn each_lane(function: fn(f64, f64) -> f64, a: [f64; LANES], b: [f64; LANES]) -> [f64; LANES] {
    std::array::from_fn(|lane| function(a[lane], b[lane]))
}

#[inline(always)]
fn usual_ln_gamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let z = Raised::new(x, x);
    (z.value - 0.5).mul_sub(ln(z.value), z.value) + (z.remainder() + LN_SQRT_2PI) - ln(z.product)
}

#[inline(always)]
pub(crate) fn ln_gamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    patched(usual_ln_gamma(x), [x; 2], |x, _| Unary::LnGamma.value(x))
}

#[inline(always)]
pub(crate) fn digamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let z = Raised::new(x, x);
    patched(ln(z.value) - z.shortfall() - z.reciprocals, [x; 2], |x, _| Unary::Digamma.value(x))
}

/// The terms of the greater argument and of the sum are subtracted in closed form, as they nearly cancel.
#[inline(always)]
pub(crate) fn ln_beta<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    let (lesser, greater) = (a.min(b), a.max(b));
    let (z, sum) = (Raised::new(greater, greater), Raised::new(a + b, greater));
    let leading = lesser - (z.value - 0.5).mul_add(ln_1p(lesser / z.value), lesser * ln(sum.value));
    let value = usual_ln_gamma(lesser) + leading + (z.remainder() - sum.remainder()) + ln(sum.product / z.product);
    patched(value, [a, b], |a, b| Binary::LnBeta.value(a, b))
}

/// The derivative of [`ln_beta`] by `a`, which is `digamma(a) - digamma(a + b)`.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn ln_beta_slope<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    let (z, sum) = (Raised::new(a, a), Raised::new(a + b, a));
    let slope = (sum.shortfall() - z.shortfall()) + (sum.reciprocals - z.reciprocals) - ln_1p(b / z.value);
    patched(slope, [a, b], |a, b| Binary::LnBeta.derivatives(a, b, Binary::LnBeta.value(a, b))[0])
}
