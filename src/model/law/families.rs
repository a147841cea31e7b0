//! The univariate families, all through one type-erased set of formulas.

use std::any::TypeId;
use std::array;

use priorwise_samplers::Stream;

use super::{Argument, Distribution, Interval, Kind};
use crate::distributions::{Family, Univariate, families};
use crate::error::Result;
use crate::model::Expr;

/// A [`Family`] without its type. Each slice holds its parameters.
#[derive(Clone, Copy)]
pub(crate) struct Formulas {
    pub name: &'static str,
    pub is_discrete: bool,
    family: TypeId,
    pub(super) bounds: fn(&[Expr]) -> Interval,
    pub(super) log_density: fn(Expr, &[Expr]) -> Expr,
    pub(super) log_cdf: fn(Expr, &[Expr]) -> Option<Expr>,
    pub(super) log_survival: fn(Expr, &[Expr]) -> Option<Expr>,
    pub(super) objection: fn(&[f64]) -> Option<&'static str>,
    pub(super) numeric_log_density: fn(f64, &[f64]) -> f64,
    /// One value between the two bounds.
    pub(super) draw: fn(Parameters<'_>, [f64; 2], &mut Stream) -> Result<f64>,
    /// The mean and the variance between the two bounds.
    pub(super) moments: fn(Parameters<'_>, [f64; 2]) -> Result<[f64; 2]>,
}

/// Gives each parameter by its position, so that a draw needs no allocation.
type Parameters<'a> = &'a dyn Fn(usize) -> f64;

impl Formulas {
    fn of<F: Family<N> + 'static, const N: usize>() -> Self {
        fn all<T: Copy, const N: usize>(parameters: &[T]) -> [T; N] {
            array::from_fn(|index| parameters[index])
        }
        Self {
            name: F::NAME,
            is_discrete: F::IS_DISCRETE,
            family: TypeId::of::<F>(),
            bounds: |parameters| {
                let (lower, upper) = F::bounds(all(parameters));
                Interval { lower, upper }
            },
            log_density: |x, parameters| F::log_density(x, all(parameters)),
            log_cdf: |x, parameters| F::log_cdf(x, all(parameters)),
            log_survival: |x, parameters| F::log_survival(x, all(parameters)),
            objection: |parameters| F::objection(all(parameters)),
            numeric_log_density: |x, parameters| F::log_density(x, all(parameters)),
            draw: |parameters, [lower, upper], rng| {
                let whole = Univariate::<F, N>::from_parameters(array::from_fn(parameters))?;
                let is_whole = lower == f64::NEG_INFINITY && upper == f64::INFINITY;
                Ok(if is_whole { whole.draw(rng) } else { whole.truncated(lower, upper)?.draw(rng) })
            },
            moments: |parameters, [lower, upper]| {
                let whole = Univariate::<F, N>::from_parameters(array::from_fn(parameters))?;
                let is_whole = lower == f64::NEG_INFINITY && upper == f64::INFINITY;
                Ok(if is_whole {
                    F::moments(whole.parameters()).into()
                } else {
                    whole.truncated(lower, upper)?.moments()
                })
            },
        }
    }

    /// Whether these are the formulas of `F`.
    pub fn is<F: 'static>(&self) -> bool {
        self.family == TypeId::of::<F>()
    }
}

impl Distribution {
    /// A member of any [`Family`], such as one of your own, with its parameters in order.
    ///
    /// ```
    /// use priorwise::distributions::families::GumbelFamily;
    /// use priorwise::model::{Distribution, Model};
    /// let model = Model::build(|m| {
    ///     m.param("x", Distribution::of(GumbelFamily, [0.0.into(), 1.0.into()]));
    /// })?;
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn of<F: Family<N> + 'static, const N: usize>(_family: F, parameters: [Expr; N]) -> Self {
        let arguments = F::PARAMETERS.into_iter().zip(parameters);
        let arguments = arguments.map(|((name, domain), value)| Argument::each(name, value, domain));
        Self::simple(Kind::Family(Formulas::of::<F, N>()), arguments.collect())
    }
}

macro_rules! families {
    ($($name:ident($($parameter:ident),+) = $family:ident;)+) => {$(
        #[doc = concat!(
            "[`distributions::", stringify!($name), "`](crate::distributions::", stringify!($name), ") within a model."
        )]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        #[expect(clippy::new_ret_no_self, reason = "one type for all families lets them mix")]
        impl $name {
            /// Each parameter is one number, or has one for each element of the value.
            pub fn new($($parameter: impl Into<Expr>),+) -> Distribution {
                Distribution::of(families::$family, [$($parameter.into()),+])
            }
        }
    )+};
}

families! {
    Bernoulli(p) = BernoulliFamily;
    BernoulliLogit(logit) = BernoulliLogitFamily;
    Beta(alpha, beta) = BetaFamily;
    BetaBinomial(trials, alpha, beta) = BetaBinomialFamily;
    BetaGeometric(alpha, beta) = BetaGeometricFamily;
    Binomial(trials, p) = BinomialFamily;
    BinomialLogit(trials, logit) = BinomialLogitFamily;
    Cauchy(location, scale) = CauchyFamily;
    ExGaussian(mean, sd, rate) = ExGaussianFamily;
    Exponential(rate) = ExponentialFamily;
    Frechet(shape, scale) = FrechetFamily;
    Gamma(shape, rate) = GammaFamily;
    Geometric(p) = GeometricFamily;
    Gumbel(location, scale) = GumbelFamily;
    HalfCauchy(scale) = HalfCauchyFamily;
    HalfNormal(scale) = HalfNormalFamily;
    HalfStudentT(dof, scale) = HalfStudentTFamily;
    InverseGamma(shape, scale) = InverseGammaFamily;
    Laplace(location, scale) = LaplaceFamily;
    LogNormal(log_mean, log_sd) = LogNormalFamily;
    Logistic(location, scale) = LogisticFamily;
    Lomax(shape, scale) = LomaxFamily;
    NegativeBinomial(mean, dispersion) = NegativeBinomialFamily;
    NegativeBinomialLog(log_mean, dispersion) = NegativeBinomialLogFamily;
    Normal(mean, sd) = NormalFamily;
    Pareto(minimum, shape) = ParetoFamily;
    Poisson(rate) = PoissonFamily;
    PoissonLog(log_rate) = PoissonLogFamily;
    SkewNormal(location, scale, shape) = SkewNormalFamily;
    StudentT(dof, location, scale) = StudentTFamily;
    Uniform(lower, upper) = UniformFamily;
    Weibull(shape, scale) = WeibullFamily;
}
