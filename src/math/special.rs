//! Special functions that need care at large arguments.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::{Dual, LN_SQRT_2PI, Real};

/// From here on, the asymptotic series of the gamma function are exact to rounding.
pub(super) const STIRLING_FROM: f64 = 12.0;
/// The Bernoulli numbers B2, B4, ..., B14.
pub(super) const BERNOULLI: [f64; 7] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0];
/// Below this, the normal CDF comes from its asymptotic series, well before `erfc` underflows.
const NORMAL_SERIES_BELOW: f64 = -20.0;

/// The polynomial with these coefficients, from the constant term up.
pub(super) fn polynomial<T: Real>(x: T, coefficients: impl DoubleEndedIterator<Item = f64>) -> T {
    coefficients.rfold(T::from(0.0), |sum, coefficient| sum * x + coefficient)
}

/// What Stirling's formula leaves out of `ln Gamma(x)`, for `x >= STIRLING_FROM`.
pub(super) fn stirling_error<T: Real>(x: T) -> T {
    let inverse = T::from(1.0) / x;
    let coefficients = BERNOULLI.iter().enumerate().map(|(k, number)| number / ((2 * k + 1) * (2 * k + 2)) as f64);
    polynomial(inverse.square(), coefficients) * inverse
}

/// `ln Gamma(a) + ln Gamma(b) - ln Gamma(a + b)`, with the large terms cancelled analytically to keep its digits.
pub(super) fn ln_beta<const N: usize>(a: Dual<N>, b: Dual<N>) -> Dual<N> {
    let (small, large) = if a.value < b.value { (a, b) } else { (b, a) };
    let total = a + b;
    if small.value < 0.0 {
        return f64::NAN.into();
    }
    if large.value < STIRLING_FROM {
        return small.lgamma() + large.lgamma() - total.lgamma();
    }
    let shared = stirling_error(large) - stirling_error(total) - (large - 0.5) * (small / large).ln_1p();
    if small.value < STIRLING_FROM {
        shared + small.lgamma() + small - small * total.ln()
    } else {
        shared + stirling_error(small) + LN_SQRT_2PI - small.ln() * 0.5 + small * (small / total).ln()
    }
}

pub(super) fn trigamma(mut x: f64) -> f64 {
    if x < 0.0 {
        return (PI / (PI * x.fract()).sin()).powi(2) - trigamma(1.0 - x);
    }
    let mut shifted = 0.0;
    while x < STIRLING_FROM {
        shifted += 1.0 / (x * x);
        x += 1.0;
    }
    shifted + (1.0 + (0.5 + polynomial(1.0 / (x * x), BERNOULLI.into_iter()) / x) / x) / x
}

/// `-x Phi(x) / phi(x)` far in the lower tail.
fn normal_tail_series(x: f64) -> f64 {
    (1..=10).rfold(1.0, |sum, k| 1.0 - f64::from(2 * k - 1) * sum / (x * x))
}

pub(super) fn normal_log_cdf(x: f64) -> f64 {
    if x < NORMAL_SERIES_BELOW {
        return -0.5 * x * x - LN_SQRT_2PI - (-x / normal_tail_series(x)).ln();
    }
    let tail = 0.5 * libm::erfc(x.abs() * FRAC_1_SQRT_2);
    if x < 0.0 { tail.ln() } else { (-tail).ln_1p() }
}

pub(super) fn normal_log_cdf_slope(x: f64, log_cdf: f64) -> f64 {
    if x < NORMAL_SERIES_BELOW { -x / normal_tail_series(x) } else { (-0.5 * x * x - LN_SQRT_2PI - log_cdf).exp() }
}
