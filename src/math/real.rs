//! The number type of formulas that are written once and then evaluated, differentiated or traced.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Binary, Ternary, Unary};

/// An `f64`, a number that carries derivatives, or an expression in a model.
///
/// A formula cannot look at a value, since a traced one has none yet. It branches with
/// [`select`](Self::select).
pub trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// Applies a primitive of one argument.
    fn unary(self, function: Unary) -> Self;

    /// Applies a primitive with `self` as its first argument.
    fn binary(self, function: Binary, second: Self) -> Self;

    /// Applies a primitive with `self` as its first argument.
    fn ternary(self, function: Ternary, second: Self, third: Self) -> Self;

    /// `self * self`.
    fn square(self) -> Self {
        self * self
    }

    /// `e^self`.
    fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// `e^self - 1`.
    fn exp_m1(self) -> Self {
        self.unary(Unary::ExpM1)
    }

    /// The natural logarithm.
    fn ln(self) -> Self {
        self.unary(Unary::Ln)
    }

    /// `ln(1 + self)`.
    fn ln_1p(self) -> Self {
        self.unary(Unary::Ln1p)
    }

    /// The square root.
    fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// The absolute value.
    fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// `1 / (1 + e^-self)`, the inverse of the logit.
    fn logistic(self) -> Self {
        self.unary(Unary::Logistic)
    }

    /// `ln(1 + e^self)`.
    fn softplus(self) -> Self {
        self.unary(Unary::Softplus)
    }

    /// The log of the gamma function.
    fn lgamma(self) -> Self {
        self.unary(Unary::LnGamma)
    }

    /// `self * other`, but 0 where `self` is 0 even if `other` is infinite.
    fn weigh(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Weigh, other.into())
    }

    /// `self` to the power `exponent`.
    fn pow(self, exponent: impl Into<Self>) -> Self {
        self.binary(Binary::Power, exponent.into())
    }

    /// 1 where `self < other`, and otherwise 0.
    fn less(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Less, other.into())
    }

    /// `ln(e^self + e^other)`.
    fn ln_add_exp(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::LnAddExp, other.into())
    }

    /// `then` where `self` is not 0, and otherwise `otherwise`.
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        self.ternary(Ternary::Select, then.into(), otherwise.into())
    }
}

impl Real for f64 {
    #[inline]
    fn unary(self, function: Unary) -> Self {
        function.value(self)
    }

    #[inline]
    fn binary(self, function: Binary, second: Self) -> Self {
        function.value(self, second)
    }

    #[inline]
    fn ternary(self, function: Ternary, second: Self, third: Self) -> Self {
        function.value(self, second, third)
    }
}
