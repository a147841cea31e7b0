//! Arithmetic and the elementwise functions of an [`Expr`].

use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use nalgebra::{DMatrix, DVector};

use super::Expr;
use crate::math::{Binary, Real, Ternary, Unary};
use crate::model::graph::Function;

macro_rules! operator {
    ($trait:ident::$method:ident, $assign_trait:ident::$assign:ident, $function:ident) => {
        impl<T: Into<Expr>> $trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::map(Function::$function, [self, other.into()])
            }
        }

        impl<T: Into<Expr>> $assign_trait<T> for Expr {
            fn $assign(&mut self, other: T) {
                *self = $trait::$method(*self, other);
            }
        }

        operator!($trait::$method for f64, &f64, &[f64], &Vec<f64>, &DVector<f64>, &DMatrix<f64>);
        operator!($trait::$method for <N> [f64; N], <N> &[f64; N]);
    };
    ($trait:ident::$method:ident for $(<$len:ident> $data:ty),*) => {$(
        impl<const $len: usize> $trait<Expr> for $data {
            type Output = Expr;

            fn $method(self, other: Expr) -> Expr {
                Expr::from(self).$method(other)
            }
        }
    )*};
    ($trait:ident::$method:ident for $($data:ty),*) => {$(
        impl $trait<Expr> for $data {
            type Output = Expr;

            fn $method(self, other: Expr) -> Expr {
                Expr::from(self).$method(other)
            }
        }
    )*};
}

operator!(Add::add, AddAssign::add_assign, Add);
operator!(Sub::sub, SubAssign::sub_assign, Subtract);
operator!(Mul::mul, MulAssign::mul_assign, Multiply);
operator!(Div::div, DivAssign::div_assign, Divide);

impl Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::map(Function::Negate, [self])
    }
}

impl Sum for Expr {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(Add::add).unwrap_or(0.0.into())
    }
}

impl Product for Expr {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.reduce(Mul::mul).unwrap_or(1.0.into())
    }
}

impl Real for Expr {
    fn unary(self, function: Unary) -> Self {
        Self::map(Function::Unary(function), [self])
    }

    fn binary(self, function: Binary, second: Self) -> Self {
        Self::map(Function::Binary(function), [self, second])
    }

    fn ternary(self, function: Ternary, second: Self, third: Self) -> Self {
        Self::map(Function::Ternary(function), [self, second, third])
    }
}

/// Repeats methods of [`Real`], so that a model needs no trait in scope.
macro_rules! inherit {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),*);)*) => {$(
        $(#[$doc])*
        pub fn $name(self $(, $arg: impl Into<Self>)*) -> Self {
            Real::$name(self $(, $arg)*)
        }
    )*};
}

impl Expr {
    inherit! {
        /// `self * self`.
        square();
        /// `e^self`.
        exp();
        /// `e^self - 1`.
        exp_m1();
        /// The natural logarithm.
        ln();
        /// `ln(1 + self)`.
        ln_1p();
        /// The square root.
        sqrt();
        /// The absolute value.
        abs();
        /// `1 / (1 + e^-self)`, the inverse of the logit.
        logistic();
        /// `ln(1 + e^self)`.
        softplus();
        /// The log of the gamma function.
        lgamma();
        /// `self * other`, but 0 where `self` is 0 even if `other` is infinite.
        weigh(other);
        /// `self` to the power `exponent`.
        pow(exponent);
        /// 1 where `self < other`, and otherwise 0.
        less(other);
        /// `ln(e^self + e^other)`.
        ln_add_exp(other);
        /// `then` where `self` is not 0, and otherwise `otherwise`. The branch not taken may be
        /// infinite or NaN: it reaches neither the value nor the gradient.
        select(then, otherwise);
    }

    /// `1 / self`.
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `ln(self / (1 - self))`, the inverse of [`logistic`](Self::logistic).
    pub fn logit(self) -> Self {
        self.ln() - (-self).ln_1p()
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        let sign = self.less(0.0).select(-1.0, 1.0);
        let decay = (self * sign * -2.0).exp_m1();
        -sign * decay / (decay + 2.0)
    }

    /// 1 where `self > other`, and otherwise 0.
    pub fn greater(self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }

    /// The lesser of the two, element by element.
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        other.less(self).select(other, self)
    }

    /// The greater of the two, element by element.
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.less(other).select(other, self)
    }
}
