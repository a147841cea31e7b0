//! Exponentials, logarithms and sines, lane by lane.
//!
//! They are within a few units in the last place for every argument, subnormal numbers
//! included, and give what the standard library gives at zeros, infinities and NaN. Their
//! polynomials are Chebyshev fits on the reduced ranges.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;
use priorwise_samplers::simd::{Lanes, splat};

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

/// Horner's rule on the even and the odd terms at once, which halves the latency.
#[inline(always)]
pub(super) fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f64; N]) -> Lanes<S> {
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
pub(crate) fn exp_neg_abs<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    exp_below_overflow(-x.abs())
}

#[cfg_attr(not(unoptimised), inline(always))]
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

#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (simd, is_finite) = (x.simd, x.simd_lt(f64::INFINITY));
    let is_usual = (x.simd_ge(f64::MIN_POSITIVE) & is_finite).all_true();
    let (mut scaled, mut bias) = (x, splat(simd, WHOLE + 1023.0));
    if !is_usual {
        let is_subnormal = x.simd_lt(f64::MIN_POSITIVE);
        (scaled, bias) = (is_subnormal.select(x * WHOLE, x), is_subnormal.select(bias + 52.0, bias));
    }
    let bits = scaled.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = Lanes::from_bits((bits >> 52u32) | WHOLE.to_bits()) - bias;
    let f = Lanes::from_bits((bits & ((1u64 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    let correction = s.mul_add(square.mul_sub(polynomial(square, LN_SERIES), f), exponent * LN_2_PARTS[1]);
    let log = exponent.mul_add(LN_2_PARTS[0], f + correction);
    if is_usual {
        return log;
    }
    let unusual =
        x.simd_eq(0.0).select(splat(simd, f64::NEG_INFINITY), x.simd_lt(0.0).select(splat(simd, f64::NAN), x));
    (x.simd_gt(0.0) & is_finite).select(log, unusual)
}

#[inline(always)]
pub(crate) fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    let rounding = (x - (sum - 1.0)) / sum;
    ln(sum) + rounding.abs().simd_lt(2.0).select(rounding, splat(x.simd, 0.0))
}

/// `pi / 2` in three parts, of which the first two times any whole number below 2^20 are exact (Cody and Waite).
const HALF_PI_PARTS: [f64; 3] = [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];

/// The Taylor series of `(sin(r) / r - 1) / r^2` in `r^2`, which suffices for `|r| <= pi / 2`.
const SIN_SERIES: [f64; 11] = {
    let (mut series, mut term, mut k) = ([0.0; 11], 1.0, 0);
    while k < 11 {
        term /= -(((2 * k + 2) * (2 * k + 3)) as f64);
        series[k] = term;
        k += 1;
    }
    series
};

/// The sine, or with `IS_COSINE` the cosine.
#[inline(always)]
pub(crate) fn sine<S: Simd, const IS_COSINE: bool>(x: Lanes<S>) -> Lanes<S> {
    if x.abs().simd_gt(1e6).any_true() {
        return Lanes::load_array(x.simd, x.to_array().map(if IS_COSINE { f64::cos } else { f64::sin }));
    }
    // `x = r + (2 k - 1) pi / 2` for the cosine and `r + k pi` for the sine, and either is `(-1)^k sin r`.
    let (shift, round) = (0.5 * f64::from(IS_COSINE), 1.5 * WHOLE);
    let k = (x * FRAC_1_PI + shift + round) - round;
    let quarters = (k - shift) * -2.0;
    let r =
        quarters.mul_add(HALF_PI_PARTS[2], quarters.mul_add(HALF_PI_PARTS[1], quarters.mul_add(HALF_PI_PARTS[0], x)));
    let sine = (r * r * r).mul_add(polynomial(r * r, SIN_SERIES), r);
    ((k * 0.5 + round) - round).simd_eq(k * 0.5).select(sine, -sine)
}
