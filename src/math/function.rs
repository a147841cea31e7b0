//! The primitive functions of formulas, each with its value and its derivatives.
//!
//! A NaN argument gives a NaN value, except where a variant says that it ignores the argument.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

use super::{Dual, incomplete, special};

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unary {
    /// `e^x`.
    Exp,
    /// `e^x - 1`.
    ExpM1,
    /// The natural logarithm.
    Ln,
    /// `ln(1 + x)`.
    Ln1p,
    /// The square root.
    Sqrt,
    /// The absolute value.
    Abs,
    /// `1 / (1 + e^-x)`.
    Logistic,
    /// `ln(1 + e^x)`.
    Softplus,
    /// The log of the gamma function.
    LnGamma,
    /// The derivative of the log of the gamma function.
    Digamma,
    /// `ln(1 - e^x)`, for `x <= 0`.
    Ln1mExp,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent.
    Tanh,
    /// The error function.
    Erf,
    /// `1 - erf(x)`.
    Erfc,
    /// The log of the standard normal CDF.
    NormalLogCdf,
    /// 1 for a NaN, and otherwise 0.
    IsNan,
}

impl Unary {
    /// The function at `x`.
    #[inline]
    pub fn value(self, x: f64) -> f64 {
        match self {
            Self::Exp => x.exp(),
            Self::ExpM1 => x.exp_m1(),
            Self::Ln => x.ln(),
            Self::Ln1p => x.ln_1p(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Logistic => x.min(0.0).exp() / (1.0 + (-x.abs()).exp()),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::LnGamma => libm::lgamma(x),
            Self::Digamma => statrs::function::gamma::digamma(x),
            Self::Ln1mExp if x > -LN_2 => (-x.exp_m1()).ln(),
            Self::Ln1mExp => (-x.exp()).ln_1p(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::NormalLogCdf => special::normal_log_cdf(x),
            Self::IsNan => f64::from(x.is_nan()),
        }
    }

    /// The derivative at `x`, where the function is `value`.
    #[inline]
    pub fn derivative(self, x: f64, value: f64) -> f64 {
        match self {
            Self::Exp => value,
            Self::ExpM1 => x.exp(),
            Self::Ln => 1.0 / x,
            Self::Ln1p => 1.0 / (1.0 + x),
            Self::Sqrt => 0.5 / value,
            Self::Abs if x == 0.0 => 0.0,
            Self::Abs => x.signum(),
            Self::Logistic => value * Self::Logistic.value(-x),
            Self::Softplus => Self::Logistic.value(x),
            Self::LnGamma => Self::Digamma.value(x),
            Self::Digamma => special::trigamma(x),
            Self::Ln1mExp => -1.0 / (-x).exp_m1(),
            Self::Sin => x.cos(),
            Self::Cos => -x.sin(),
            Self::Tan => 1.0 + value * value,
            Self::Asin => 1.0 / ((1.0 - x) * (1.0 + x)).sqrt(),
            Self::Acos => -Self::Asin.derivative(x, value),
            Self::Atan => 1.0 / (1.0 + x * x),
            Self::Sinh => x.cosh(),
            Self::Cosh => x.sinh(),
            Self::Tanh => x.cosh().powi(-2),
            Self::Erf => FRAC_2_SQRT_PI * (-x * x).exp(),
            Self::Erfc => -Self::Erf.derivative(x, value),
            Self::NormalLogCdf => special::normal_log_cdf_slope(x, value),
            Self::IsNan => 0.0,
        }
    }
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a * b`, but 0 where `a` is 0 whatever `b` is, as in a count times a log probability.
    MultiplyNoNan,
    /// `a^b`, which is 1 where `a` is 1 or `b` is 0, whatever the other is.
    Power,
    /// 1 where `a < b`, and otherwise 0.
    Less,
    /// `ln(e^a + e^b)`.
    LnAddExp,
    /// The lesser of the two.
    Min,
    /// The greater of the two.
    Max,
    /// The log of the beta function, for positive arguments of any size.
    LnBeta,
    /// `ln P(X <= a)` for a gamma variable with shape `b` and rate 1.
    GammaLogCdf,
    /// `ln P(X > a)` for a gamma variable with shape `b` and rate 1.
    GammaLogSurvival,
    /// `ln P(X <= a)` for a standard Student-t variable with `b` degrees of freedom.
    StudentLogCdf,
}

impl Binary {
    /// The function at `a` and `b`.
    #[inline]
    pub fn value(self, a: f64, b: f64) -> f64 {
        match self {
            Self::MultiplyNoNan if a == 0.0 => 0.0,
            Self::MultiplyNoNan => a * b,
            Self::Power => a.powf(b),
            Self::Less | Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Less => f64::from(a < b),
            Self::LnAddExp if a == b => a + LN_2,
            Self::LnAddExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::LnBeta => special::ln_beta::<0>(a.into(), b.into()).value,
            Self::GammaLogCdf => incomplete::gamma::<0>(a.into(), b.into()).lower().value,
            Self::GammaLogSurvival => incomplete::gamma::<0>(a.into(), b.into()).upper().value,
            Self::StudentLogCdf => incomplete::student_log_cdf::<0>(a.into(), b.into()).value,
        }
    }

    /// The partial derivatives at `a` and `b`, where the function is `value`.
    #[inline]
    pub fn derivatives(self, a: f64, b: f64, value: f64) -> [f64; 2] {
        let partials = |function: fn(Dual<2>, Dual<2>) -> Dual<2>| {
            let [a, b] = Dual::variables([a, b]);
            function(a, b).partials
        };
        match self {
            Self::MultiplyNoNan => [b, a],
            Self::Power => [Self::MultiplyNoNan.value(b, a.powf(b - 1.0)), Self::MultiplyNoNan.value(value, a.ln())],
            Self::Less => [0.0; 2],
            Self::LnAddExp if a == b => [0.5; 2],
            Self::LnAddExp => [Unary::Logistic.value(a - b), Unary::Logistic.value(b - a)],
            Self::Min | Self::Max => [f64::from(value == a), f64::from(value != a)],
            Self::LnBeta => partials(special::ln_beta),
            Self::GammaLogCdf => partials(|x, shape| incomplete::gamma(x, shape).lower()),
            Self::GammaLogSurvival => partials(|x, shape| incomplete::gamma(x, shape).upper()),
            Self::StudentLogCdf => partials(incomplete::student_log_cdf),
        }
    }
}

/// A function of three numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ternary {
    /// `b` where `a` is not 0, and otherwise `c`. The branch not taken may be infinite or NaN: it
    /// reaches neither the value nor the derivatives.
    Select,
    /// `ln P(logit X <= a)` for a beta variable with shapes `b` and `c`. The logit keeps both ends
    /// of the interval precise. For the upper tail, negate `a` and swap the shapes.
    BetaLogCdf,
}

impl Ternary {
    /// The function at `a`, `b` and `c`.
    #[inline]
    pub fn value(self, a: f64, b: f64, c: f64) -> f64 {
        match self {
            Self::Select if a.is_nan() => a,
            Self::Select if a != 0.0 => b,
            Self::Select => c,
            Self::BetaLogCdf => incomplete::beta::<0>(a.into(), b.into(), c.into()).lower().value,
        }
    }

    /// The partial derivatives at `a`, `b` and `c`, where the function is `value`.
    #[inline]
    pub fn derivatives(self, a: f64, b: f64, c: f64, _value: f64) -> [f64; 3] {
        match self {
            Self::Select => [0.0, f64::from(a != 0.0), f64::from(a == 0.0)],
            Self::BetaLogCdf => {
                let [logit, alpha, beta] = Dual::variables([a, b, c]);
                incomplete::beta(logit, alpha, beta).lower().partials
            }
        }
    }
}
