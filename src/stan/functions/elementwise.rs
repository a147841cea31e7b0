//! Operators, and functions of each element.

use std::f64::consts::{E, LN_2, LN_10, PI, SQRT_2};

use super::{Builtin, Function, algebra, exactly, one};
use crate::distributions::Normal;
use crate::math::{Real, Unary};
use crate::model::Expr;
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::tape::{Op, Tape};
use crate::stan::value::{Element, Number, Value};

pub(in crate::stan) struct Formula {
    pub arity: usize,
    pub numeric: fn(&[f64]) -> f64,
    pub traced: fn(&[Expr]) -> Expr,
}

macro_rules! formula {
    (|$($argument:ident),+| $body:expr) => {{
        fn of<T: Real>(all: &[T]) -> T {
            let [$($argument),+] = std::array::from_fn(|at| all[at]);
            $body
        }
        &Formula { arity: [$(stringify!($argument)),+].len(), numeric: of::<f64>, traced: of::<Expr> }
    }};
}

/// A function that gives an int.
macro_rules! test {
    (|$($argument:ident),+| $body:expr) => {
        |tape, arguments| {
            let formula = Builtin::Formula(const { formula!(|$($argument),+| $body) });
            Ok(Value::Int(formula.call(tape, arguments)?.number()?))
        }
    };
}

/// `sqrt(a² + b²)`, without their overflow.
fn hypot<T: Real>(a: T, b: T) -> T {
    let is_less = a.abs().less(b.abs());
    let (greater, lesser) = (is_less.select(b, a).abs(), is_less.select(a, b));
    greater * (greater.select(lesser / greater, lesser).square() + 1.0).sqrt()
}

/// `ln(x + sqrt(x² + 1))`, which as written would cancel near and below 0.
fn asinh<T: Real>(x: T) -> T {
    let sign = x.less(0.0) * -2.0 + 1.0;
    let size = sign * x;
    sign * (size + size * (size / (hypot(size, T::from(1.0)) + 1.0))).ln_1p()
}

/// It divides by the greater of the two, so that the gradient is finite on both axes.
fn atan2<T: Real>(y: T, x: T) -> T {
    let half_turn = y.less(0.0).select(-PI, PI);
    let shallow = x.select((y / x).atan(), y) + x.less(0.0) * half_turn;
    x.abs().less(y.abs()).select(half_turn * 0.5 - (x / y).atan(), shallow)
}

/// A comparison with a NaN is false.
fn holds<T: Real>(comparison: T) -> T {
    comparison.unary(Unary::IsNan).select(0.0, comparison)
}

fn equal<T: Real>(a: T, b: T) -> T {
    holds(-a.less(b) - b.less(a) + 1.0)
}

/// `result`, or else the one of the two that is a number.
fn ignoring_nan<T: Real>(a: T, b: T, result: T) -> T {
    a.unary(Unary::IsNan).select(b, b.unary(Unary::IsNan).select(a, result))
}

pub(super) fn formula(name: &str) -> Option<&'static Formula> {
    Some(match name {
        "exp" => const { formula!(|x| x.exp()) },
        "exp2" => const { formula!(|x| (x * LN_2).exp()) },
        "expm1" => const { formula!(|x| x.exp_m1()) },
        "log" => const { formula!(|x| x.ln()) },
        "log1p" => const { formula!(|x| x.ln_1p()) },
        "log1m" => const { formula!(|x| (-x).ln_1p()) },
        "log1p_exp" => const { formula!(|x| x.softplus()) },
        "log1m_exp" => const { formula!(|x| x.ln_1m_exp()) },
        "sqrt" => const { formula!(|x| x.sqrt()) },
        "fabs" => const { formula!(|x| x.abs()) },
        "square" => const { formula!(|x| x.square()) },
        "inv" => const { formula!(|x| T::from(1.0) / x) },
        "inv_sqrt" => const { formula!(|x| T::from(1.0) / x.sqrt()) },
        "inv_square" => const { formula!(|x| T::from(1.0) / x.square()) },
        "logit" => const { formula!(|x| x.logit()) },
        "inv_logit" => const { formula!(|x| x.logistic()) },
        "log_inv_logit" => const { formula!(|x| x.ln_logistic()) },
        "log1m_inv_logit" => const { formula!(|x| -x.softplus()) },
        "inv_cloglog" => const { formula!(|x| -(-x.exp()).exp_m1()) },
        "lgamma" => const { formula!(|x| x.lgamma()) },
        "tgamma" => {
            const { formula!(|x| x.less(0.0).select((x * PI).sin().less(0.0) * -2.0 + 1.0, 1.0) * x.lgamma().exp()) }
        }
        "digamma" => const { formula!(|x| x.digamma()) },
        "sin" => const { formula!(|x| x.sin()) },
        "cos" => const { formula!(|x| x.cos()) },
        "tan" => const { formula!(|x| x.tan()) },
        "asin" => const { formula!(|x| x.asin()) },
        "acos" => const { formula!(|x| x.acos()) },
        "atan" => const { formula!(|x| x.atan()) },
        "sinh" => const { formula!(|x| x.sinh()) },
        "cosh" => const { formula!(|x| x.cosh()) },
        "tanh" => const { formula!(|x| x.tanh()) },
        "asinh" => const { formula!(|x| asinh(x)) },
        "acosh" => const { formula!(|x| (x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()).ln_1p()) },
        "cbrt" => const { formula!(|x| (x.less(0.0) * -2.0 + 1.0) * x.abs().pow(1.0 / 3.0)) },
        "log_falling_factorial" => const { formula!(|x, n| (x + 1.0).lgamma() - (x - n + 1.0).lgamma()) },
        "log_rising_factorial" => const { formula!(|x, n| (x + n).lgamma() - x.lgamma()) },
        "gamma_p" => const { formula!(|shape, x| x.gamma_log_cdf(shape).exp()) },
        "gamma_q" => const { formula!(|shape, x| x.gamma_log_survival(shape).exp()) },
        "inc_beta" => const { formula!(|a, b, x| x.logit().beta_log_cdf(a, b).exp()) },
        "atanh" => const { formula!(|x| (x.ln_1p() - (-x).ln_1p()) * 0.5) },
        "erf" => const { formula!(|x| x.erf()) },
        "erfc" => const { formula!(|x| x.erfc()) },
        "Phi" => const { formula!(|x| (x / -SQRT_2).erfc() * 0.5) },
        "Phi_approx" => const { formula!(|x| (x * (x.square() * 0.07056 + 1.5976)).logistic()) },
        "step" => const { formula!(|x| -x.less(0.0) + 1.0) },
        "pow" | ".^" => const { formula!(|a, b| a.pow(b)) },
        "fmin" => const { formula!(|a, b| ignoring_nan(a, b, a.min(b))) },
        "fmax" => const { formula!(|a, b| ignoring_nan(a, b, a.max(b))) },
        "fdim" => const { formula!(|a, b| (a - b).max(0.0)) },
        "atan2" => const { formula!(|y, x| atan2(y, x)) },
        "hypot" => const { formula!(|a, b| hypot(a, b)) },
        "lbeta" => const { formula!(|a, b| a.ln_beta(b)) },
        "lchoose" => const { formula!(|a, b| a.ln_choose(b)) },
        "lmultiply" => const { formula!(|a, b| a.mul_no_nan(b.ln())) },
        "log_diff_exp" => const { formula!(|a, b| a.ln_sub_exp(b)) },
        "log_inv_logit_diff" => const { formula!(|a, b| a.ln_logistic() + (b - a).ln_1m_exp() - b.softplus()) },
        "fma" => const { formula!(|a, b, c| a * b + c) },
        _ => return None,
    })
}

/// A function of the cells at each position, where a scalar stands for all.
#[inline]
pub(in crate::stan) fn zip(arguments: &[Value], mut each: impl FnMut(&[Number]) -> Number) -> Outcome<Value> {
    let mut cells = [0.0.into(); 3];
    let mut cell = |at: usize| {
        cells.iter_mut().zip(arguments).for_each(|(cell, argument)| *cell = argument.spread(at));
        each(&cells[..arguments.len()])
    };
    let Some(first) = arguments.iter().find(|it| !it.is_scalar()) else { return Ok(Value::Real(cell(0))) };
    let differs =
        |it: &&Value| (it.extents(), it.element().promoted()) != (first.extents(), first.element().promoted());
    if let Some(other) = arguments.iter().filter(|it| !it.is_scalar()).find(differs) {
        fail!("{} does not match {}", first.describe(), other.describe());
    }
    Ok(first.with_cells((0..first.len()).map(cell).collect()))
}

/// As integers if the arguments all are.
pub(super) fn typed(result: Value, arguments: &[Value]) -> Outcome<Value> {
    if arguments.iter().any(|it| it.element() != Element::Int) {
        return Ok(result);
    }
    match result.cells().iter().filter_map(|cell| cell.datum()).find(|&it| f64::from(it as i32) != it) {
        Some(value) => fail!("{value} is too large for an int"),
        None => Ok(result.of_element(Element::Int)),
    }
}

fn arithmetic(tape: &mut Tape, op: Op, arguments: &[Value]) -> Outcome<Value> {
    let result = zip(arguments, |cells| tape.apply(op, cells))?;
    // An int has no negative zero.
    typed(result, arguments).map(|it| {
        if let Value::Int(zero) = it
            && zero == (-0.0).into()
        {
            Value::int(0)
        } else {
            it
        }
    })
}

fn integers(arguments: &[Value], operation: fn(i64, i64) -> Option<i64>) -> Outcome<Value> {
    let [a, b] = exactly(arguments)?;
    let result = operation(a.whole()?, b.whole()?).ok_or_else(|| Fault::rejection("an int is divided by 0"))?;
    typed(Value::real(result as f64), arguments)
}

pub(super) fn operator(name: &str) -> Option<Function> {
    Some(match name {
        "+" => |tape, arguments| arithmetic(tape, Op::Add, arguments),
        "-" => |tape, arguments| arithmetic(tape, Op::Subtract, arguments),
        ".*" => |tape, arguments| arithmetic(tape, Op::Multiply, arguments),
        "*" => |tape, arguments| match exactly(arguments)? {
            [a, b] if a.is_scalar() || b.is_scalar() => arithmetic(tape, Op::Multiply, arguments),
            [a, b] => algebra::product(tape, a, b),
        },
        "./" => |tape, arguments| match exactly(arguments)? {
            [Value::Int(_), Value::Int(_)] => integers(arguments, i64::checked_div),
            _ => zip(arguments, |cells| tape.apply(Op::Divide, cells)),
        },
        "/" => |tape, arguments| match exactly(arguments)? {
            [Value::Int(_), Value::Int(_)] => integers(arguments, i64::checked_div),
            [_, b] if b.is_scalar() => zip(arguments, |cells| tape.apply(Op::Divide, cells)),
            [a, b] => algebra::divide(tape, a, b),
        },
        "%/%" => |_, arguments| integers(arguments, i64::checked_div),
        "%" => |_, arguments| integers(arguments, i64::checked_rem),
        "^" => |tape, arguments| exactly(arguments).and_then(|[a, b]| tape.call("pow", [a, b])),
        "minus" => |tape, arguments| arithmetic(tape, Op::Negate, exactly::<1>(arguments)?),
        "plus" => |_, arguments| exactly(arguments).map(|[x]| x.clone()),
        "!" => |tape, arguments| Ok(Value::Int(tape.select(one(arguments)?.number()?, 0.0, 1.0))),
        "<" => test!(|a, b| holds(a.less(b))),
        ">" => test!(|a, b| holds(b.less(a))),
        "<=" => test!(|a, b| holds(-b.less(a) + 1.0)),
        ">=" => test!(|a, b| holds(-a.less(b) + 1.0)),
        "==" => test!(|a, b| equal(a, b)),
        "!=" => test!(|a, b| -equal(a, b) + 1.0),
        _ => return None,
    })
}

/// A function that has no gradient.
fn of_data(arguments: &[Value], function: impl Fn(f64) -> f64) -> Outcome<Value> {
    let [x] = exactly(arguments)?;
    Ok(x.with_cells(
        x.cells().iter().map(|it| Ok(function(it.known("in this function")?).into())).collect::<Outcome<_>>()?,
    ))
}

fn constant(arguments: &[Value], value: f64) -> Outcome<Value> {
    exactly(arguments).map(|[]| Value::real(value))
}

/// Without an argument, the log of the base.
fn logarithm(tape: &mut Tape, arguments: &[Value], ln_base: f64) -> Outcome<Value> {
    let [x] = arguments else { return constant(arguments, ln_base) };
    let ln = tape.call("log", [x])?;
    tape.call("/", [&ln, &Value::real(ln_base)])
}

pub(super) fn named(name: &str) -> Option<Function> {
    Some(match name {
        "pi" => |_, none| constant(none, PI),
        "e" => |_, none| constant(none, E),
        "sqrt2" => |_, none| constant(none, SQRT_2),
        "not_a_number" => |_, none| constant(none, f64::NAN),
        "positive_infinity" => |_, none| constant(none, f64::INFINITY),
        "negative_infinity" => |_, none| constant(none, f64::NEG_INFINITY),
        "machine_precision" => |_, none| constant(none, f64::EPSILON),
        "log2" => |tape, x| logarithm(tape, x, LN_2),
        "log10" => |tape, x| logarithm(tape, x, LN_10),
        "abs" => |tape, x| typed(zip(exactly::<1>(x)?, |cells| tape.abs(cells[0]))?, x),
        "choose" => |_, x| {
            let factor = |n: i64| move |product: i64, k: i64| Some(product.checked_mul(n - k)? / (k + 1));
            let count = |n: i64, k: i64| if k > n { Some(0) } else { (0..k.min(n - k)).try_fold(1, factor(n)) };
            let [n, k] = exactly(x).and_then(|[n, k]| Ok([n.size()? as i64, k.size()? as i64]))?;
            typed(Value::real(count(n, k).unwrap_or(i64::MAX) as f64), x)
        },
        "int_step" => |tape, x| tape.call(">", [one(x)?, &Value::int(0)]),
        "floor" => |_, x| of_data(x, f64::floor),
        "ceil" => |_, x| of_data(x, f64::ceil),
        "round" => |_, x| of_data(x, f64::round),
        "trunc" => |_, x| of_data(x, f64::trunc),
        "to_int" => |_, x| typed(of_data(x, f64::trunc)?, &[]),
        "is_nan" => test!(|x| x.unary(Unary::IsNan)),
        "is_inf" => test!(|x| equal(x.abs(), f64::INFINITY.into())),
        "inv_Phi" => {
            |_, x| Normal::new(0.0, 1.0).map_err(Fault::rejection).and_then(|it| of_data(x, |p| it.quantile(p)))
        }
        "fmod" => |_, x| {
            exactly(x)
                .and_then(|[_, b]| b.number()?.known("in this function"))
                .and_then(|b| of_data(&x[..1], |a| a % b))
        },
        _ => return None,
    })
}
