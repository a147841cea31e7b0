//! Elementwise functions, and the scalar machine that runs a list of them.

use crate::math::{Binary, Ternary, Unary, chain};

/// A function of up to four numbers `a`, `b`, `c` and `d`. Tracing makes the first eight kinds and
/// [`Max`](Self::Max); the passes make the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub(crate) enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Unary(Unary),
    Binary(Binary),
    Ternary(Ternary),
    /// The greater of two. It only shifts exponentials, so it has no derivative.
    Max,
    /// `a`.
    Copy,
    /// The chain rule: `a * b`, but 0 where either is 0, whatever the other is.
    Chain,
    /// `a` if it is finite, and otherwise `b`.
    FiniteOr,
    /// `a * b + c`.
    MultiplyAdd,
    /// `a * b - c`.
    MultiplySubtract,
    /// `c - a * b`.
    SubtractProduct,
    /// `a - b`, but 0 for equal infinities.
    SubtractNoNan,
    /// `e^-|a|`, which the logistic function and softplus have in common.
    ExpNegAbs,
    /// The logistic function of `a`, given `b = e^-|a|`.
    LogisticFromExp,
    /// The logistic function of `-a`, given `b = e^-|a|`.
    ComplementFromExp,
    /// The derivative at `a`, where the value is `b`.
    UnarySlope(Unary),
    /// One partial derivative at `a` and `b`, where the value is `c`.
    BinarySlope(Binary, u8),
    /// One partial derivative at `a`, `b` and `c`, where the value is `d`.
    TernarySlope(Ternary, u8),
}

impl Function {
    pub(crate) const EXP: Self = Self::Unary(Unary::Exp);
    pub(crate) const LN: Self = Self::Unary(Unary::Ln);
    pub(crate) const LN_1P: Self = Self::Unary(Unary::Ln1p);
    pub(crate) const SQRT: Self = Self::Unary(Unary::Sqrt);
    pub(crate) const ABS: Self = Self::Unary(Unary::Abs);
    pub(crate) const LOGISTIC: Self = Self::Unary(Unary::Logistic);
    pub(crate) const SOFTPLUS: Self = Self::Unary(Unary::Softplus);
    pub(crate) const MULTIPLY_NO_NAN: Self = Self::Binary(Binary::MultiplyNoNan);
    pub(crate) const POWER: Self = Self::Binary(Binary::Power);
    pub(crate) const LESS: Self = Self::Binary(Binary::Less);
    pub(crate) const LN_ADD_EXP: Self = Self::Binary(Binary::LnAddExp);
    pub(crate) const SELECT: Self = Self::Ternary(Ternary::Select);

    /// The function of the arguments that `arg` gives by position.
    #[inline(always)]
    pub(crate) fn value(self, arg: impl Fn(usize) -> f64) -> f64 {
        let a = arg(0);
        match self {
            Self::Add => a + arg(1),
            Self::Subtract => a - arg(1),
            Self::Multiply => a * arg(1),
            Self::Divide => a / arg(1),
            Self::Negate => -a,
            Self::Max => a.max(arg(1)),
            Self::Copy => a,
            Self::FiniteOr if a.is_finite() => a,
            Self::FiniteOr => arg(1),
            Self::Chain => chain(a, arg(1)),
            Self::MultiplyAdd => a * arg(1) + arg(2),
            Self::MultiplySubtract => a * arg(1) - arg(2),
            Self::SubtractProduct => arg(2) - a * arg(1),
            Self::SubtractNoNan if a == arg(1) => 0.0,
            Self::SubtractNoNan => a - arg(1),
            Self::ExpNegAbs => (-a.abs()).exp(),
            Self::LogisticFromExp => (if a < 0.0 { arg(1) } else { 1.0 }) / (1.0 + arg(1)),
            Self::ComplementFromExp => (if a > 0.0 { arg(1) } else { 1.0 }) / (1.0 + arg(1)),
            Self::EXP => a.exp(),
            Self::LN => a.ln(),
            // The C library's `ln` is much the faster, and the quotient undoes the rounding of the sum.
            Self::LN_1P if a > -0.5 && a < 1e15 => (1.0 + a).ln() + (a - ((1.0 + a) - 1.0)) / (1.0 + a),
            Self::SQRT => a.sqrt(),
            Self::MULTIPLY_NO_NAN => Binary::MultiplyNoNan.value(a, arg(1)),
            Self::LESS => Binary::Less.value(a, arg(1)),
            Self::SELECT => Ternary::Select.value(a, arg(1), arg(2)),
            Self::Unary(function) => out_of_line([a], |[a]| function.value(a)),
            Self::Binary(function) => out_of_line([a, arg(1)], |[a, b]| function.value(a, b)),
            Self::Ternary(function) => out_of_line([a, arg(1), arg(2)], |[a, b, c]| function.value(a, b, c)),
            Self::UnarySlope(function) => {
                out_of_line([a, arg(1)], |all @ [a, b]| flat_at_infinity(all, function.derivative(a, b)))
            }
            Self::BinarySlope(function, by) => out_of_line([a, arg(1), arg(2)], |all @ [a, b, c]| {
                flat_at_infinity(all, function.derivatives(a, b, c)[usize::from(by)])
            }),
            Self::TernarySlope(function, by) => out_of_line([a, arg(1), arg(2), arg(3)], |all @ [a, b, c, d]| {
                flat_at_infinity(all, function.derivatives(a, b, c, d)[usize::from(by)])
            }),
        }
    }

    /// The number of arguments.
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Negate | Self::Copy | Self::ExpNegAbs | Self::Unary(_) => 1,
            Self::Add
            | Self::Subtract
            | Self::Multiply
            | Self::Divide
            | Self::Max
            | Self::Chain
            | Self::FiniteOr
            | Self::SubtractNoNan
            | Self::LogisticFromExp
            | Self::ComplementFromExp
            | Self::Binary(_)
            | Self::UnarySlope(_) => 2,
            Self::MultiplyAdd
            | Self::MultiplySubtract
            | Self::SubtractProduct
            | Self::Ternary(_)
            | Self::BinarySlope(..) => 3,
            Self::TernarySlope(..) => 4,
        }
    }
}

/// Keeps a special function out of line, so that the callers' loops stay small.
#[inline(never)]
fn out_of_line<const N: usize>(args: [f64; N], function: impl FnOnce([f64; N]) -> f64) -> f64 {
    function(args)
}

/// A function that has a finite limit at an infinite argument is flat there. The value comes last.
fn flat_at_infinity<const N: usize>(args: [f64; N], slope: f64) -> f64 {
    if slope.is_nan() && args[N - 1].is_finite() && args.iter().any(|x| x.is_infinite()) { 0.0 } else { slope }
}

/// The terms of an [`Op::SumOf`](super::Op::SumOf).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Summand {
    Product,
    ProductNoNan,
    Ln,
    Ln1p,
    Max,
}

impl Summand {
    pub(crate) const ALL: [Self; 5] = [Self::Product, Self::ProductNoNan, Self::Ln, Self::Ln1p, Self::Max];

    pub(crate) fn function(self) -> Function {
        match self {
            Self::Product => Function::Multiply,
            Self::ProductNoNan => Function::MULTIPLY_NO_NAN,
            Self::Ln => Function::LN,
            Self::Ln1p => Function::LN_1P,
            Self::Max => Function::Max,
        }
    }
}

/// One instruction of the scalar machine: slots in, one slot out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) function: Function,
    arity: u8,
    args: [u32; 4],
    pub(crate) target: u32,
}

impl Step {
    pub(crate) fn new(function: Function, slots: impl IntoIterator<Item = usize>, target: usize) -> Self {
        let mut step = Self { function, arity: 0, args: [0; 4], target: target as u32 };
        for slot in slots {
            step.args[usize::from(step.arity)] = slot as u32;
            step.arity += 1;
        }
        step
    }

    /// The slots of the arguments.
    pub(crate) fn slots(&self) -> impl Iterator<Item = usize> {
        self.args[..usize::from(self.arity)].iter().map(|&slot| slot as usize)
    }

    pub(crate) fn run(steps: &[Self], slots: &mut [f64]) {
        for step in steps {
            slots[step.target as usize] = step.function.value(
                #[inline(always)]
                |position| slots[step.args[position] as usize],
            );
        }
    }
}
