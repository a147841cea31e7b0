//! The primitive functions of formulas, each with its value and its derivatives.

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
            Self::LnGamma => statrs::function::gamma::digamma(x),
        }
    }
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a * b`, but 0 where `a` is 0 even if `b` is infinite, as in a count times a log probability.
    Weigh,
    /// `a^b`.
    Power,
    /// 1 where `a < b`, and otherwise 0.
    Less,
    /// `ln(e^a + e^b)`.
    LnAddExp,
}

impl Binary {
    /// The function at `a` and `b`.
    #[inline]
    pub fn value(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Weigh if a == 0.0 => 0.0,
            Self::Weigh => a * b,
            Self::Power => a.powf(b),
            Self::Less => f64::from(a < b),
            Self::LnAddExp if a == b => a + std::f64::consts::LN_2,
            Self::LnAddExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
        }
    }

    /// The partial derivatives at `a` and `b`, where the function is `value`.
    #[inline]
    pub fn derivatives(self, a: f64, b: f64, value: f64) -> [f64; 2] {
        match self {
            Self::Weigh => [b, a],
            Self::Power => [Self::Weigh.value(b, a.powf(b - 1.0)), Self::Weigh.value(value, a.ln())],
            Self::Less => [0.0; 2],
            Self::LnAddExp if a == b => [0.5; 2],
            Self::LnAddExp => [(a - value).exp(), (b - value).exp()],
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
}

impl Ternary {
    /// The function at `a`, `b` and `c`.
    #[inline]
    pub fn value(self, a: f64, b: f64, c: f64) -> f64 {
        match self {
            Self::Select if a != 0.0 => b,
            Self::Select => c,
        }
    }

    /// The partial derivatives at `a`, `b` and `c`, where the function is `value`.
    #[inline]
    pub fn derivatives(self, a: f64, _b: f64, _c: f64, _value: f64) -> [f64; 3] {
        match self {
            Self::Select => [0.0, f64::from(a != 0.0), f64::from(a == 0.0)],
        }
    }
}
