//! Stan's distributions, and those of single numbers as the library's families.

use priorwise_samplers::Stream;

use super::{Builtin, Function, exactly, multivariate, one, zip};
use crate::distributions::families as formulas;
use crate::distributions::{self, Domain, Univariate};
use crate::error::Result;
use crate::model::{self, Distribution, Expr};
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::tape::{MOST_ARGUMENTS, Op, Static, Tape};
use crate::stan::value::{Element, Number, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::stan) enum Part {
    Density,
    Cdf,
    LogCdf,
    LogSurvival,
    Draw,
}

/// A family of the library's.
pub(in crate::stan) struct Law {
    parameters: &'static [(&'static str, Domain)],
    is_discrete: bool,
    pub distribution: fn(&[Expr]) -> Distribution,
    /// From the value and then the parameters.
    numeric: fn(Part, &[f64], Option<&mut Stream>) -> Result<f64>,
}

impl Law {
    pub fn is_uniform(&self) -> bool {
        let is_own = |family: &Family| matches!(&family.form, Form::Single(law, _) if std::ptr::eq(law, self));
        SINGLES.iter().any(|family| family.name == "uniform" && is_own(family))
    }

    /// The parameters are `arguments[1..]`. There is no draw if they are invalid, or if an int would overflow 32 bits.
    pub fn draw(&self, arguments: &[f64], rng: &mut Stream) -> Option<f64> {
        (self.numeric)(Part::Draw, arguments, Some(rng)).ok().filter(|&it| !self.is_discrete || it <= i32::MAX.into())
    }

    /// From the value and then the parameters.
    pub fn expression(&self, part: Part, arguments: &[Expr]) -> Expr {
        let (distribution, value) = ((self.distribution)(&arguments[1..]), arguments[0]);
        match part {
            Part::LogCdf => distribution.log_cdf(value),
            Part::LogSurvival => distribution.log_survival(value),
            _ => distribution.log_density(value),
        }
    }
}

fn numeric<F: distributions::Family<N>, const N: usize>(
    part: Part,
    x: &[f64],
    rng: Option<&mut Stream>,
) -> Result<f64> {
    let law = Univariate::<F, N>::from_parameters(std::array::from_fn(|at| x[at + 1]))?;
    Ok(match (part, rng) {
        (Part::Draw, Some(rng)) => law.draw(rng),
        (Part::LogCdf, _) => law.log_cdf(x[0]),
        (Part::LogSurvival, _) => law.log_survival(x[0]),
        _ => law.log_density(x[0]),
    })
}

/// From Stan's parameters to those of the law.
type Conversion = fn(&mut Tape, &[Value]) -> Outcome<Vec<Value>>;

pub(super) enum Form {
    Single(Law, Option<Conversion>),
    /// The log density, and the draw if there is one.
    Joint(Function, Option<Function>),
}

pub(in crate::stan) struct Family {
    pub(super) name: &'static str,
    pub(super) is_discrete: bool,
    pub(super) form: Form,
}

macro_rules! single {
    ($name:literal, $law:ident, $family:ident[$($at:literal)+] $(, $conversion:expr)?) => {{
        const N: usize = [$($at),+].len();
        let is_discrete = <formulas::$family as distributions::Family<N>>::IS_DISCRETE;
        let law = Law {
            is_discrete,
            parameters: &<formulas::$family as distributions::Family<N>>::PARAMETERS,
            distribution: |x| model::$law::new($(x[$at]),+),
            numeric: numeric::<formulas::$family, N>,
        };
        let conversions: &[Conversion] = &[$($conversion)?];
        Family { name: $name, is_discrete, form: Form::Single(law, conversions.first().copied()) }
    }};
}

fn as_vector(x: &Value) -> Outcome<Value> {
    if x.is_scalar() { Ok(x.clone().promoted()) } else { Ok(Value::list(Element::Vector, x.sequence()?.into())) }
}

/// The predictors, the intercept and the coefficients become one linear predictor.
fn linear(tape: &mut Tape, arguments: &[Value]) -> Outcome<Vec<Value>> {
    let [x, intercept, coefficients, rest @ ..] = arguments else { return Err(Fault::signature()) };
    let product = tape.call("*", [x, coefficients])?;
    Ok([&[tape.call("+", [intercept, &product])?], rest].concat())
}

fn both(tape: &mut Tape, arguments: &[Value], function: fn(&mut Tape, Number, Number) -> Number) -> Outcome<Value> {
    let [a, b] = exactly(arguments)?;
    zip(&[as_vector(a)?, as_vector(b)?], |x| function(tape, x[0], x[1]))
}

fn half(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    tape.call("*", [&Value::real(0.5), arguments.first().ok_or_else(Fault::signature)?])
}

static SINGLES: [Family; 38] = [
    single!("normal", Normal, NormalFamily[0 1]),
    single!("std_normal", Normal, NormalFamily[0 1], |_, x| exactly(x).map(|[]| [0.0, 1.0].map(Value::real).into())),
    single!("normal_id_glm", Normal, NormalFamily[0 1], linear),
    single!("student_t", StudentT, StudentTFamily[0 1 2]),
    single!("cauchy", Cauchy, CauchyFamily[0 1]),
    single!("double_exponential", Laplace, LaplaceFamily[0 1]),
    single!("logistic", Logistic, LogisticFamily[0 1]),
    single!("gumbel", Gumbel, GumbelFamily[0 1]),
    single!("lognormal", LogNormal, LogNormalFamily[0 1]),
    single!("exponential", Exponential, ExponentialFamily[0]),
    single!("gamma", Gamma, GammaFamily[0 1]),
    single!("inv_gamma", InverseGamma, InverseGammaFamily[0 1]),
    single!("chi_square", Gamma, GammaFamily[0 1], |tape, x| Ok(vec![half(tape, exactly::<1>(x)?)?, Value::real(0.5)])),
    single!("inv_chi_square", InverseGamma, InverseGammaFamily[0 1], |tape, x| {
        Ok(vec![half(tape, exactly::<1>(x)?)?, Value::real(0.5)])
    }),
    single!("scaled_inv_chi_square", InverseGamma, InverseGammaFamily[0 1], |tape, x| {
        // A negative scale stays negative, and so is rejected.
        let scale = both(tape, x, |tape, dof, scale| {
            let size = tape.abs(scale);
            [dof, size, 0.5.into()].into_iter().fold(scale, |product, it| tape.multiply(product, it))
        });
        Ok(vec![half(tape, x)?, scale?])
    }),
    single!("weibull", Weibull, WeibullFamily[0 1]),
    single!("rayleigh", Weibull, WeibullFamily[0 1], |tape, x| {
        Ok(vec![Value::real(2.0), tape.call("*", [one(x)?, &Value::real(std::f64::consts::SQRT_2)])?])
    }),
    single!("frechet", Frechet, FrechetFamily[0 1]),
    single!("exp_mod_normal", ExGaussian, ExGaussianFamily[0 1 2]),
    single!("skew_normal", SkewNormal, SkewNormalFamily[0 1 2]),
    single!("pareto", Pareto, ParetoFamily[0 1]),
    single!("beta", Beta, BetaFamily[0 1]),
    single!("beta_proportion", Beta, BetaFamily[0 1], |tape, x| {
        let alpha = both(tape, x, |tape, mean, size| tape.multiply(mean, size))?;
        let beta = both(tape, &[x[1].clone(), alpha.clone()], |tape, size, alpha| tape.subtract(size, alpha))?;
        Ok(vec![alpha, beta])
    }),
    single!("uniform", Uniform, UniformFamily[0 1]),
    single!("bernoulli", Bernoulli, BernoulliFamily[0]),
    single!("bernoulli_logit", BernoulliLogit, BernoulliLogitFamily[0]),
    single!("bernoulli_logit_glm", BernoulliLogit, BernoulliLogitFamily[0], linear),
    single!("binomial", Binomial, BinomialFamily[0 1]),
    single!("binomial_logit", BinomialLogit, BinomialLogitFamily[0 1]),
    single!("binomial_logit_glm", BinomialLogit, BinomialLogitFamily[0 1], |tape, x| {
        linear(tape, &exactly::<4>(x)?[1..]).map(|logits| [&x[..1], &logits].concat())
    }),
    single!("beta_binomial", BetaBinomial, BetaBinomialFamily[0 1 2]),
    single!("poisson", Poisson, PoissonFamily[0]),
    single!("poisson_log", PoissonLog, PoissonLogFamily[0]),
    single!("poisson_log_glm", PoissonLog, PoissonLogFamily[0], linear),
    single!("neg_binomial", NegativeBinomial, NegativeBinomialFamily[0 1], |tape, x| {
        Ok(vec![both(tape, x, |tape, shape, rate| tape.divide(shape, rate))?, x[0].clone()])
    }),
    single!("neg_binomial_2", NegativeBinomial, NegativeBinomialFamily[0 1]),
    single!("neg_binomial_2_log", NegativeBinomialLog, NegativeBinomialLogFamily[0 1]),
    single!("neg_binomial_2_log_glm", NegativeBinomialLog, NegativeBinomialLogFamily[0 1], linear),
];

pub(super) fn named(name: &str) -> Option<Builtin> {
    let (stem, suffix) = name.rsplit_once('_')?;
    let family = SINGLES.iter().chain(&multivariate::JOINTS).find(|family| family.name == stem)?;
    let part = match (suffix, &family.form) {
        ("lpdf" | "lpmf", _) => Part::Density,
        ("rng", Form::Single(..) | Form::Joint(_, Some(_))) => Part::Draw,
        ("cdf", Form::Single(..)) => Part::Cdf,
        ("lcdf", Form::Single(..)) => Part::LogCdf,
        ("lccdf", Form::Single(..)) => Part::LogSurvival,
        _ => return None,
    };
    Some(Builtin::Family(family, part))
}

/// Stan rejects such parameters even if their density would be only one part of a mixture.
fn require_within(tape: &mut Tape, (name, domain): (&str, Domain), cells: &[Number]) -> Outcome<()> {
    for &cell in cells.iter().filter(|cell| domain != Domain::Real && cell.node().is_some()) {
        tape.require([0.0.into(), cell], |_, _| name.into())?;
        if domain == Domain::Probability {
            tape.require([cell, 1.0.into()], |_, _| name.into())?;
        }
    }
    Ok(())
}

impl Family {
    /// One number for each element, or one for all if the arguments are scalars.
    fn each(&'static self, tape: &mut Tape, part: Part, value: &Value, parameters: &[Value]) -> Outcome<Value> {
        let Form::Single(law, conversion) = &self.form else { fail!("`{}` has no CDF", self.name) };
        let converted = conversion.map(|convert| convert(tape, parameters)).transpose()?;
        let parameters = converted.as_deref().unwrap_or(parameters);
        if parameters.len() != law.parameters.len() || self.is_discrete && value.element() != Element::Int {
            return Err(Fault::signature());
        }
        let (arguments, mut len) = (|| std::iter::once(value).chain(parameters), None);
        for argument in arguments().filter(|it| !it.is_scalar()) {
            let (len, own) = (*len.get_or_insert(argument.len()), argument.sequence()?.len());
            if len != own {
                fail!("the sizes {len} and {own} of the arguments do not match");
            }
        }
        for (&parameter, given) in law.parameters.iter().zip(parameters).filter(|_| len != Some(0)) {
            require_within(tape, parameter, given.cells())?;
        }
        let mut element = |at: usize| {
            let mut cells = [Number::from(0.0); MOST_ARGUMENTS];
            cells.iter_mut().zip(arguments()).for_each(|(cell, argument)| *cell = argument.spread(at));
            if cells.iter().any(|cell| cell.node().is_some()) {
                return Ok(tape.record(Op::Law(Static(law), part), &cells[..=parameters.len()]));
            }
            let values = cells.map(|cell| cell.datum().unwrap_or_default());
            (law.numeric)(part, &values, tape.rng.as_mut()).map(Number::from).map_err(Fault::rejection)
        };
        match len {
            None => element(0).map(Value::Real),
            Some(len) => Ok(Value::list(Element::Real, (0..len).map(element).collect::<Outcome<_>>()?)),
        }
    }

    pub(super) fn call(&'static self, tape: &mut Tape, part: Part, arguments: &[Value]) -> Outcome<Value> {
        match (part, &self.form) {
            (Part::Draw, _) if !tape.may_draw() => fail!("only transformed data and generated quantities can draw"),
            (Part::Draw, Form::Joint(_, Some(function))) | (Part::Density, Form::Joint(function, _)) => {
                function(tape, arguments)
            }
            (Part::Draw, _) => match self.each(tape, part, &Value::Int(tape.seed.unwrap_or(0.0.into())), arguments)? {
                draws if self.is_discrete => {
                    super::elementwise::typed(draws, &[]).map_err(|it| Fault::rejection(it.into_text()))
                }
                draws => Ok(draws),
            },
            (Part::Cdf, _) => self.call(tape, Part::LogCdf, arguments).and_then(|ln| tape.call("exp", [&ln])),
            _ => {
                let (value, parameters) = arguments.split_first().ok_or_else(Fault::signature)?;
                self.each(tape, part, value, parameters).map(|terms| Value::Real(tape.sum(terms.cells())))
            }
        }
    }

    /// What truncation adds to the log density of the first argument, which must lie within the bounds.
    pub fn truncation(
        &'static self,
        tape: &mut Tape,
        arguments: &[Value],
        [lower, upper]: [Option<Value>; 2],
    ) -> Outcome<Number> {
        let (value, parameters) = (&arguments[0], &arguments[1..]);
        for &cell in value.cells() {
            let complain = |low, high| format!("a value is outside its truncation: {low} is above {high}");
            lower.iter().try_for_each(|lower| tape.require([lower.number()?, cell], complain))?;
            upper.iter().try_for_each(|upper| tape.require([cell, upper.number()?], complain))?;
        }
        let lower = lower
            .map(|it| if self.is_discrete { tape.call("-", [&it, &Value::int(1)]) } else { Ok(it) })
            .transpose()?;
        let mut tail = |part: Part, bound: &Value| self.each(tape, part, bound, parameters);
        let kept = match (lower, upper) {
            (None, None) => Value::real(0.0),
            (Some(lower), None) => tail(Part::LogSurvival, &lower)?,
            (None, Some(upper)) => tail(Part::LogCdf, &upper)?,
            (Some(lower), Some(upper)) => {
                let ends = [tail(Part::LogCdf, &upper)?, tail(Part::LogCdf, &lower)?];
                tape.call("log_diff_exp", ends.each_ref())?
            }
        };
        let total = tape.sum(kept.cells());
        Ok(tape.multiply(total, -(if kept.is_scalar() { value.len() as f64 } else { 1.0 })))
    }
}
