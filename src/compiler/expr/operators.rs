//! Arithmetic and the elementwise functions of an [`Expr`].

use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use nalgebra::{DMatrix, DVector};

use super::Expr;
use crate::compiler::graph::Function;
use crate::math::{Binary, Real, Ternary, Unary};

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
        /// The derivative of the log of the gamma function.
        digamma();
        /// `ln(1 - e^self)`, for `self <= 0`.
        ln_1m_exp();
        /// The sine.
        sin();
        /// The cosine.
        cos();
        /// The tangent.
        tan();
        /// The inverse sine.
        asin();
        /// The inverse cosine.
        acos();
        /// The inverse tangent.
        atan();
        /// The hyperbolic sine.
        sinh();
        /// The hyperbolic cosine.
        cosh();
        /// The hyperbolic tangent.
        tanh();
        /// The error function.
        erf();
        /// `1 - erf(self)`.
        erfc();
        /// The log of the standard normal CDF.
        normal_log_cdf();
        /// `ln(self / (1 - self))`.
        logit();
        /// The log of the logistic function.
        ln_logistic();
        /// `self * other`, but 0 where `self` is 0 even if `other` is infinite.
        mul_no_nan(other);
        #[doc(hidden)]
        weigh(other);
        /// `self` to the power `exponent`.
        pow(exponent);
        /// 1 where `self < other`, and otherwise 0.
        less(other);
        /// `ln(e^self + e^other)`.
        ln_add_exp(other);
        /// The lesser of the two.
        min(other);
        /// The greater of the two.
        max(other);
        /// The log of the beta function, for positive arguments of any size.
        ln_beta(other);
        /// The log of the regularised lower incomplete gamma function at `self`.
        gamma_log_cdf(shape);
        /// The log of the regularised upper incomplete gamma function at `self`.
        gamma_log_survival(shape);
        /// The log CDF of a standard Student-t variable with `dof` degrees of freedom.
        student_log_cdf(dof);
        /// `ln(e^self - e^other)`, for `other <= self`.
        ln_sub_exp(other);
        /// The log of the binomial coefficient, `self` choose `chosen`.
        ln_choose(chosen);
        /// The log of the regularised incomplete beta function, at the point whose logit is `self`.
        beta_log_cdf(alpha, beta);
        /// `then` where `self` is not 0, and otherwise `otherwise`. The branch not taken may be
        /// infinite or NaN: it reaches neither the value nor the gradient.
        select(then, otherwise);
    }

    /// `1 / self`.
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// 1 where `self > other`, and otherwise 0.
    pub fn greater(self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }
}
