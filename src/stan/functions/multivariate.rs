//! Distributions of categories, vectors and matrices.

use nalgebra::DMatrix;
use priorwise_samplers::Stream;

use super::algebra::cholesky;
use super::families::{Family, Form};
use super::reductions::log_sum_exp;
use super::{Formula, Function, exactly, one};
use crate::distributions;
use crate::error::Result;
use crate::math::{Binary, Real};
use crate::model::joint::log_determinant;
use crate::model::{self, Expr};
use crate::stan::selection::{Pick, position};
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::tape::{Op, Static, Tape};
use crate::stan::value::{Element, Number, Value, count, data};

/// Stan's tolerance for constraints that are equalities.
const TOLERANCE: f64 = 1e-8;

pub(in crate::stan) fn require_close(tape: &mut Tape, [a, b]: [Number; 2], rule: &str) -> Outcome<()> {
    if a == b {
        return Ok(());
    }
    let gap = tape.subtract(a, b);
    let gap = tape.abs(gap);
    tape.require([gap, TOLERANCE.into()], |gap, _| format!("{rule}, but is off by {gap:e}"))
}

pub(in crate::stan) fn require_simplex(tape: &mut Tape, cells: &[Number]) -> Outcome<()> {
    if tape.simplices.contains_key(cells) {
        return Ok(());
    }
    for &cell in cells {
        tape.require([0.0.into(), cell], |_, cell| format!("a simplex holds {cell}, which is not a probability"))?;
    }
    let sum = tape.sum(cells);
    tape.simplices.extend((sum.node().is_some() && tape.path.is_none()).then(|| (cells.into(), ())));
    require_close(tape, [sum, 1.0.into()], "a simplex must sum to 1")
}

/// The vectors of each argument, which is one or an array. One alone serves all.
fn vectors<const N: usize>(arguments: [&Value; N]) -> Outcome<Vec<[Vec<Number>; N]>> {
    if arguments.iter().any(|it| it.element().rank() != 1 || it.kind().rank > 1) {
        return Err(Fault::signature());
    }
    let count = arguments.iter().find(|it| it.kind().rank == 1).map_or(1, |it| it.extents()[0]);
    let fits = |it: &&Value| {
        it.extents().last() == arguments[0].extents().last() && (it.kind().rank == 0 || it.extents()[0] == count)
    };
    if !arguments.iter().all(fits) {
        fail!("{} does not match {}", arguments[0].describe(), arguments[N - 1].describe());
    }
    let each = arguments.map(|it| Vec::from_iter(it.elements()));
    Ok((0..count).map(|at| each.each_ref().map(|own| own[at % own.len()].clone())).collect())
}

/// The sum of a term for each category that is observed.
fn of_categories(
    tape: &mut Tape,
    y: &Value,
    count: usize,
    mut term: impl FnMut(&mut Tape, usize, usize) -> Number,
) -> Outcome<Value> {
    if y.element() != Element::Int {
        return Err(Fault::signature());
    }
    let each =
        y.cells().iter().enumerate().map(|(row, &y)| Ok(term(tape, row, position(Value::Int(y).whole()?, count)?)));
    each.collect::<Outcome<Vec<_>>>().map(|terms| Value::Real(tape.sum(&terms)))
}

fn categorical(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let [y, p] = exactly(arguments)?;
    require_simplex(tape, p.sequence()?)?;
    of_categories(tape, y, p.len(), |tape, _, category| tape.ln(p.cells()[category]))
}

fn categorical_logit(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let [y, logits] = exactly(arguments)?;
    let total = log_sum_exp(tape, logits.sequence()?);
    of_categories(tape, y, logits.len(), |tape, _, category| tape.subtract(logits.cells()[category], total))
}

fn categorical_logit_glm(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let [y, x, intercepts, coefficients] = exactly(arguments)?;
    let products = tape.call("*", [x, coefficients])?;
    let [rows, columns] = products.grid()?;
    if intercepts.sequence()?.len() != columns || ![1, y.len()].contains(&rows) {
        fail!("the sizes of the arguments do not match");
    }
    of_categories(tape, y, columns, |tape, row, category| {
        let logit = |column: usize| tape.add(intercepts.cells()[column], products.cells()[row % rows + rows * column]);
        let logits = Vec::from_iter((0..columns).map(logit));
        let total = log_sum_exp(tape, &logits);
        tape.subtract(logits[category], total)
    })
}

/// From the predictor and the cutpoints below and above.
fn logistic_mass<T: Real>(x: &[T]) -> T {
    distributions::multivariate::categorical::ordered_logistic_log_mass(x[0], x[1], x[2])
}

/// In the lower tails, which keep their digits. Beyond 1e6, a cutpoint is as good as infinite, and has a gradient.
fn probit_mass<T: Real>(x: &[T]) -> T {
    let [low, high] = [x[1], x[2]].map(|cut| cut.max(-1e6).min(1e6) - x[0]);
    let is_low = (low + high).less(0.0);
    is_low.select(high, -low).normal_log_cdf().ln_sub_exp(is_low.select(low, -high).normal_log_cdf())
}

static LOGISTIC: Formula = Formula { arity: 3, numeric: logistic_mass::<f64>, traced: logistic_mass::<Expr> };
static PROBIT: Formula = Formula { arity: 3, numeric: probit_mass::<f64>, traced: probit_mass::<Expr> };

fn ordered(tape: &mut Tape, arguments: &[Value], mass: &'static Formula) -> Outcome<Value> {
    let [y, predictor, cuts] = exactly(arguments)?;
    let cuts = cuts.sequence()?;
    if predictor.len() != y.len() && !predictor.is_scalar() {
        fail!("the sizes {} and {} of the arguments do not match", y.len(), predictor.len());
    }
    for pair in cuts.windows(2) {
        tape.require([pair[0], pair[1]], |a, b| format!("the cutpoints {a} and {b} must rise"))?;
    }
    of_categories(tape, y, cuts.len() + 1, |tape, row, category| {
        let lower = category.checked_sub(1).map_or(f64::NEG_INFINITY.into(), |at| cuts[at]);
        let upper = cuts.get(category).copied().unwrap_or(f64::INFINITY.into());
        tape.apply(Op::Formula(Static(mass)), &[predictor.spread(row), lower, upper])
    })
}

/// `Σ ln Γ(a) - ln Γ(Σ a + extra)`.
fn ln_beta(tape: &mut Tape, each: &[Number], extra: f64) -> Number {
    let (total, logs) = (tape.sum(each), Vec::from_iter(each.iter().map(|&it| tape.lgamma(it))));
    let (total, logs) = (tape.add(total, extra), tape.sum(&logs));
    let total = tape.lgamma(total);
    tape.subtract(logs, total)
}

/// `Σ (a - 1) ln x`, less [`ln_beta`].
fn powers(tape: &mut Tape, x: &[Number], a: &[Number], extra: f64) -> Outcome<Number> {
    require_simplex(tape, x)?;
    let normaliser = ln_beta(tape, a, extra);
    let mut terms = vec![tape.negate(normaliser)];
    for (&x, &a) in x.iter().zip(a) {
        tape.require([f64::MIN_POSITIVE.into(), a], |_, _| {
            "a concentration must be above 0, and a count at least 0".into()
        })?;
        let (power, ln) = (tape.subtract(a, 1.0), tape.ln(x));
        terms.push(tape.binary(Binary::MultiplyNoNan, power, ln));
    }
    Ok(tape.sum(&terms))
}

fn dirichlet(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let each = vectors(exactly::<2>(arguments)?.each_ref())?.into_iter().map(|[x, a]| powers(tape, &x, &a, 0.0));
    each.collect::<Outcome<Vec<_>>>().map(|terms| Value::Real(tape.sum(&terms)))
}

fn multinomial(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let [counts, p] = exactly(arguments)?;
    if counts.sequence()?.len() != p.sequence()?.len() {
        fail!("the sizes {} and {} of the arguments do not match", counts.len(), p.len());
    }
    let a = tape.call("+", [counts, &Value::int(1)])?;
    powers(tape, p.cells(), a.cells(), 1.0 - p.len() as f64).map(Value::Real)
}

/// `law` gives the density of each row of offsets from the mean, from those, the factor and `more`.
fn elliptical(
    tape: &mut Tape,
    [y, mean, factor]: [&Value; 3],
    more: &[Value],
    law: fn(&[Expr]) -> Expr,
) -> Outcome<Value> {
    let (pairs, order) = (vectors([y, mean])?, factor.order()?);
    if y.extents().last() != Some(&order) {
        fail!("{} does not match {}", y.describe(), factor.describe());
    }
    let gaps =
        Value::matrix(pairs.len(), order, |row, column| tape.subtract(pairs[row][0][column], pairs[row][1][column]))?;
    let terms = tape.whole(&[&[gaps, factor.clone()], more].concat(), pairs.len() * order.min(1), law)?;
    Ok(Value::Real(tape.sum(&terms)))
}

fn normal(tape: &mut Tape, y: &Value, mean: &Value, factor: &Value) -> Outcome<Value> {
    let law =
        |x: &[Expr]| model::MultivariateNormal::from_cholesky(vec![0.0; x[1].shape().rows()], x[1]).log_density(x[0]);
    elliptical(tape, [y, mean, factor], &[], law)
}

fn normal_by_precision(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let ([y, mean, _], factor) = (exactly(arguments)?, cholesky(tape, &exactly::<3>(arguments)?[2])?);
    elliptical(tape, [y, mean, &factor], &[], |x| {
        let distances = x[0].matmul(x[1]).square().row_sums();
        distributions::multivariate::normal::log_density(x[1].shape().rows(), distances, -log_determinant(x[1]))
    })
}

fn student(tape: &mut Tape, [y, dof, mean, factor]: [&Value; 4]) -> Outcome<Value> {
    tape.require([f64::MIN_POSITIVE.into(), dof.number()?], |_, it| format!("the degrees of freedom are {it}"))?;
    elliptical(tape, [y, mean, factor], std::slice::from_ref(dof), |x| {
        let distances = x[1].solve_lower(x[0].transpose()).square().column_sums();
        distributions::multivariate::student_t::log_density(x[1].shape().rows(), x[2], distances, log_determinant(x[1]))
    })
}

/// The density of a square matrix, which is the first argument.
fn of_matrix(tape: &mut Tape, arguments: &[Value], law: fn(usize, &[Expr]) -> model::Distribution) -> Outcome<Value> {
    let order = arguments[0].order()?;
    let terms = tape.whole(arguments, order.min(1), move |x| law(order, &x[1..]).log_density(x[0]))?;
    Ok(Value::Real(tape.sum(&terms)))
}

/// `draw` takes the values of the arguments.
fn drawn<T, const N: usize>(
    tape: &mut Tape,
    arguments: &[Value],
    draw: impl FnOnce([Vec<f64>; N], &mut Stream) -> Result<T>,
) -> Outcome<T> {
    let values = exactly::<N>(arguments)?.each_ref().map(|it| data(it.cells()).unwrap_or_default());
    draw(values, tape.rng.as_mut().ok_or_else(Fault::signature)?).map_err(Fault::rejection)
}

fn matrix(drawn: DMatrix<f64>) -> Value {
    Value::new(Element::Matrix, &[drawn.nrows(), drawn.ncols()], drawn.iter().map(|&it| it.into()).collect())
}

fn lkj_draw(
    tape: &mut Tape,
    x: &[Value],
    draw: fn(&distributions::Lkj, &mut Stream) -> DMatrix<f64>,
) -> Outcome<Value> {
    let (order, _) = exactly(x).and_then(|[order, eta]| Ok((order.size()?, eta.number()?)))?;
    count(&[order, order])?;
    drawn(tape, &x[1..], |[eta], rng| Ok(matrix(draw(&distributions::Lkj::new(order, eta[0])?, rng))))
}

type Wishart = fn(f64, &DMatrix<f64>, &mut Stream) -> Result<DMatrix<f64>>;

fn wishart_draw(tape: &mut Tape, x: &[Value], draw: Wishart) -> Outcome<Value> {
    let (_, order) = exactly(x).and_then(|[dof, scale]| Ok((dof.number()?, scale.order()?)))?;
    drawn(tape, x, |[dof, scale], rng| draw(dof[0], &DMatrix::from_vec(order, order, scale), rng).map(matrix))
}

fn list(element: Element, values: Vec<f64>) -> Value {
    Value::list(element, values.into_iter().map(Number::from).collect())
}

fn category<const N: usize>(
    tape: &mut Tape,
    arguments: &[Value],
    law: fn([Vec<f64>; N]) -> Result<distributions::Categorical>,
) -> Outcome<Value> {
    drawn(tape, arguments, |x, rng| Ok(Value::of_size(law(x)?.draw(rng) + 1)))
}

fn normal_draw(tape: &mut Tape, mean: &Value, factor: &Value) -> Outcome<Value> {
    let order = factor.order()?;
    if mean.kind().rank == 1 {
        let each = (1..=mean.extents()[0]).map(|at| normal_draw(tape, &mean.picked([Pick::One(at as i64)])?, factor));
        return super::array_of(&each.collect::<Outcome<Vec<_>>>()?);
    }
    drawn(tape, &[mean.clone(), factor.clone()], |[mean, factor], rng| {
        let law = distributions::MultivariateNormal::from_cholesky(&mean, &DMatrix::from_vec(order, order, factor))?;
        Ok(list(Element::Vector, law.draw(rng)))
    })
}

const fn joint(name: &'static str, is_discrete: bool, density: Function, draw: Option<Function>) -> Family {
    Family { name, is_discrete, form: Form::Joint(density, draw) }
}

pub(super) static JOINTS: [Family; 18] = [
    joint(
        "categorical",
        true,
        categorical,
        Some(|tape, x| category(tape, x, |[p]| distributions::Categorical::new(&p))),
    ),
    joint(
        "categorical_logit",
        true,
        categorical_logit,
        Some(|tape, x| category(tape, x, |[logits]| distributions::Categorical::from_logits(&logits))),
    ),
    joint("categorical_logit_glm", true, categorical_logit_glm, None),
    joint(
        "ordered_logistic",
        true,
        |tape, x| ordered(tape, x, &LOGISTIC),
        Some(|tape, x| {
            exactly::<2>(x)?[0].number()?;
            category(tape, x, |[predictor, cuts]| distributions::Categorical::ordered_logistic(predictor[0], &cuts))
        }),
    ),
    joint(
        "ordered_logistic_glm",
        true,
        |tape, arguments| {
            let [y, x, coefficients, cuts] = exactly(arguments)?;
            let predictor = tape.call("*", [x, coefficients])?;
            ordered(tape, &[y.clone(), predictor, cuts.clone()], &LOGISTIC)
        },
        None,
    ),
    joint(
        "multinomial",
        true,
        multinomial,
        Some(|tape, x| {
            let trials = exactly::<2>(x)?[1].size()? as u64;
            drawn(tape, &x[..1], |[p], rng| {
                Ok(list(Element::Int, distributions::Multinomial::new(trials, &p)?.draw(rng)))
            })
        }),
    ),
    joint(
        "multinomial_logit",
        true,
        |tape, x| tape.call("softmax", [&exactly::<2>(x)?[1]]).and_then(|p| multinomial(tape, &[x[0].clone(), p])),
        None,
    ),
    joint(
        "dirichlet",
        false,
        dirichlet,
        Some(|tape, x| {
            one(x)?.sequence()?;
            drawn(tape, x, |[a], rng| Ok(list(Element::Vector, distributions::Dirichlet::new(&a)?.draw(rng))))
        }),
    ),
    joint(
        "multi_normal",
        false,
        |tape, x| cholesky(tape, &exactly::<3>(x)?[2]).and_then(|factor| normal(tape, &x[0], &x[1], &factor)),
        Some(|tape, x| cholesky(tape, &exactly::<2>(x)?[1]).and_then(|factor| normal_draw(tape, &x[0], &factor))),
    ),
    joint(
        "multi_normal_cholesky",
        false,
        |tape, x| exactly(x).and_then(|[y, mean, factor]| normal(tape, y, mean, factor)),
        Some(|tape, x| exactly(x).and_then(|[mean, factor]| normal_draw(tape, mean, factor))),
    ),
    joint(
        "lkj_corr",
        false,
        |tape, x| of_matrix(tape, exactly::<2>(x)?, |order, x| model::Lkj::new(order, x[0])),
        Some(|tape, x| lkj_draw(tape, x, distributions::Lkj::draw)),
    ),
    joint(
        "lkj_corr_cholesky",
        false,
        |tape, x| of_matrix(tape, exactly::<2>(x)?, |order, x| model::LkjCholesky::new(order, x[0])),
        Some(|tape, x| lkj_draw(tape, x, distributions::Lkj::draw_cholesky)),
    ),
    joint(
        "wishart",
        false,
        |tape, x| of_matrix(tape, exactly::<3>(x)?, |_, x| model::Wishart::new(x[0], x[1])),
        Some(|tape, x| wishart_draw(tape, x, |dof, scale, rng| Ok(distributions::Wishart::new(dof, scale)?.draw(rng)))),
    ),
    joint(
        "inv_wishart",
        false,
        |tape, x| of_matrix(tape, exactly::<3>(x)?, |_, x| model::InverseWishart::new(x[0], x[1])),
        Some(|tape, x| {
            wishart_draw(tape, x, |dof, scale, rng| Ok(distributions::InverseWishart::new(dof, scale)?.draw(rng)))
        }),
    ),
    joint("ordered_probit", true, |tape, x| ordered(tape, x, &PROBIT), None),
    joint("multi_normal_prec", false, normal_by_precision, None),
    joint(
        "multi_student_t",
        false,
        |tape, x| cholesky(tape, &exactly::<4>(x)?[3]).and_then(|factor| student(tape, [&x[0], &x[1], &x[2], &factor])),
        None,
    ),
    joint("multi_student_t_cholesky", false, |tape, x| student(tape, exactly(x)?.each_ref()), None),
];
