//! Exponentials, logarithms and the gamma function, lane by lane.
//!
//! The first three are within two units in the last place for every argument, subnormal numbers
//! included, and give what the standard library gives at zeros, infinities and NaN. Their
//! polynomials are Chebyshev fits on the reduced ranges.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;

use super::{Lanes, splat};
use crate::math::{LN_SQRT_2PI, Unary};

/// `ln 2` in two parts, of which the first times any exponent is exact.
const LN_2_PARTS: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// `2^52`. Adding it leaves a small whole number in the low bits.
const WHOLE: f64 = 4_503_599_627_370_496.0;

/// `(e^r - 1 - r) / r^2` for `|r| <= ln(2) / 2`, from the constant term up.
const EXP_SERIES: [f64; 10] = [
    0.500_000_000_000_000_1,
    0.166_666_666_666_666_69,
    0.041_666_666_666_623_824,
    0.008_333_333_333_330_039,
    0.001_388_888_891_736_708_1,
    1.984_126_986_317_155_7e-4,
    2.480_152_105_786_820_4e-5,
    2.755_726_827_690_569_6e-6,
    2.762_020_159_103_154_7e-7,
    2.510_047_250_569_499_6e-8,
];

/// `(2 atanh(s) / s - 2) / s^2` as a polynomial in `s^2`, for `|s| <= 3 - sqrt(8)`.
const LN_SERIES: [f64; 7] = [
    0.666_666_666_666_667,
    0.399_999_999_998_995_05,
    0.285_714_286_259_754_87,
    0.222_222_111_347_950_8,
    0.181_828_891_252_617_23,
    0.153_317_216_005_560_42,
    0.146_164_496_850_434_06,
];

/// The Bernoulli numbers `B_2` to `B_14`, for Stirling's series.
const BERNOULLI: [f64; 7] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];

/// Stirling's series is right to rounding from here up.
const STIRLING_FROM: usize = 10;

/// Horner's rule on the even and the odd terms at once, which halves the latency.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f64; N]) -> Lanes<S> {
    let square = x * x;
    let (mut upper, mut lower) = (splat(x.simd, coefficients[N - 1]), splat(x.simd, coefficients[N - 2]));
    let mut power = N - 2;
    while power >= 2 {
        upper = upper.mul_add(square, coefficients[power - 1]);
        lower = lower.mul_add(square, coefficients[power - 2]);
        power -= 2;
    }
    if power == 0 { upper.mul_add(x, lower) } else { lower.mul_add(x, upper.mul_add(square, coefficients[0])) }
}

#[inline(always)]
pub(crate) fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp_below_overflow(x.simd_gt(710.0).select(splat(x.simd, 710.0), x))
}

/// `e^-|x|`.
#[inline(always)]
pub(crate) fn tail<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp_below_overflow(-x.abs())
}

#[inline(always)]
fn exp_below_overflow<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    const SHIFT: f64 = WHOLE + 2046.0;
    let x = x.simd_lt(-746.0).select(splat(x.simd, -746.0), x);
    let shifted = x.mul_add(LOG2_E, SHIFT);
    let exponent = shifted - SHIFT;
    let r = exponent.mul_add(-LN_2_PARTS[1], exponent.mul_add(-LN_2_PARTS[0], x));
    let near_one = polynomial(r, EXP_SERIES).mul_add(r * r, r) + 1.0;
    // The power of two comes in halves, so that results may overflow or be subnormal.
    let half = (shifted.to_bits() >> 1u32) << 52u32;
    near_one * Lanes::from_bits(half) * Lanes::from_bits((shifted.to_bits() << 52u32) - half)
}

#[inline(always)]
pub(crate) fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let simd = x.simd;
    let is_subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let bits = is_subnormal.select(x * WHOLE, x).to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let bias = is_subnormal.select(splat(simd, WHOLE + 1075.0), splat(simd, WHOLE + 1023.0));
    let exponent = Lanes::from_bits((bits >> 52u32) | WHOLE.to_bits()) - bias;
    let f = Lanes::from_bits((bits & ((1u64 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let correction = s.mul_add(square.mul_sub(polynomial(square, LN_SERIES), f), exponent * LN_2_PARTS[1]);
    let log = exponent.mul_add(LN_2_PARTS[0], f + correction);
    let unusual =
        x.simd_eq(0.0).select(splat(simd, f64::NEG_INFINITY), x.simd_lt(0.0).select(splat(simd, f64::NAN), x));
    (x.simd_gt(0.0) & x.simd_lt(f64::INFINITY)).select(log, unusual)
}

#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    let rounding = (x - (sum - 1.0)) / sum;
    ln(sum) + rounding.abs().simd_lt(2.0).select(rounding, splat(x.simd, 0.0))
}

/// `x` moved up into the range of Stirling's series, with the product of the values passed on the
/// way and that product's derivative.
#[inline(always)]
fn raised<S: Simd>(x: Lanes<S>) -> [Lanes<S>; 3] {
    let (mut product, mut slope) = (x, splat(x.simd, 1.0));
    for step in 1..STIRLING_FROM {
        slope = slope.mul_add(x + step as f64, product);
        product *= x + step as f64;
    }
    let is_low = x.simd_lt(STIRLING_FROM as f64);
    [
        is_low.select(x + STIRLING_FROM as f64, x),
        is_low.select(product, splat(x.simd, 1.0)),
        is_low.select(slope, splat(x.simd, 0.0)),
    ]
}

/// Replaces the lanes whose argument is not positive and finite by the scalar function.
#[inline(always)]
fn patched<S: Simd>(function: Unary, x: Lanes<S>, values: Lanes<S>) -> Lanes<S> {
    let is_usual = x.simd_gt(1e-300) & x.simd_lt(1e300);
    if is_usual.all_true() {
        return values;
    }
    is_usual.select(values, Lanes::load_array(x.simd, each_lane(function, x.to_array())))
}

#[cold]
fn each_lane(function: Unary, x: [f64; 8]) -> [f64; 8] {
    x.map(|x| function.value(x))
}

/// Near the zeros at 1 and 2 the error is absolute, and below 1e-14.
#[inline(always)]
pub(crate) fn ln_gamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let [z, product, _] = raised(x);
    let inverse = splat(x.simd, 1.0) / z;
    let series = polynomial(inverse * inverse, const { stirling(true) });
    let value = (z - 0.5).mul_sub(ln(z), z) + series.mul_add(inverse, LN_SQRT_2PI) - ln(product);
    patched(Unary::LnGamma, x, value)
}

#[inline(always)]
pub(crate) fn digamma<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let [z, product, slope] = raised(x);
    let inverse = splat(x.simd, 1.0) / z;
    let series = polynomial(inverse * inverse, const { stirling(false) });
    patched(Unary::Digamma, x, ln(z) - series.mul_add(inverse, 0.5) * inverse - slope / product)
}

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
