//! The formulas of each univariate family, as implementations of [`Family`](super::Family).

/// Declares a family's marker type, and the name and constructor of its numeric form.
macro_rules! family {
    ($(#[$doc:meta])* $name:ident($($parameter:ident: $type:ty),+) = $family:ident<$count:literal>) => {
        #[doc = concat!("The formulas of [`", stringify!($name), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $family;

        $(#[$doc])*
        pub type $name = crate::distributions::Univariate<$family, $count>;

        impl $name {
            /// The distribution with these parameters, or an error that names the one at fault.
            #[inline]
            pub fn new($($parameter: $type),+) -> crate::error::Result<Self> {
                Self::from_parameters([$($parameter as f64),+])
            }
        }
    };
}

/// Above this count or shape `n`, terms as large as `n ln n` leave a log density with errors over 1e-9.
const HUGE: f64 = 1e6;

pub(super) mod bernoulli;
pub(super) mod bernoulli_logit;
pub(super) mod beta;
pub(super) mod beta_binomial;
pub(super) mod beta_geometric;
pub(super) mod binomial;
pub(super) mod binomial_logit;
pub(super) mod cauchy;
pub(super) mod ex_gaussian;
pub(super) mod exponential;
pub(super) mod frechet;
pub(super) mod gamma;
pub(super) mod geometric;
pub(super) mod gumbel;
pub(super) mod half_cauchy;
pub(super) mod half_normal;
pub(super) mod half_student_t;
pub(super) mod inverse_gamma;
pub(super) mod laplace;
pub(super) mod log_normal;
pub(super) mod logistic;
pub(super) mod lomax;
pub(super) mod negative_binomial;
pub(super) mod negative_binomial_log;
pub(super) mod normal;
pub(super) mod pareto;
pub(super) mod poisson;
pub(super) mod poisson_log;
pub(super) mod skew_normal;
pub(super) mod student_t;
pub(super) mod uniform;
pub(super) mod weibull;

pub use bernoulli::BernoulliFamily;
pub use bernoulli_logit::BernoulliLogitFamily;
pub use beta::BetaFamily;
pub use beta_binomial::BetaBinomialFamily;
pub use beta_geometric::BetaGeometricFamily;
pub use binomial::BinomialFamily;
pub use binomial_logit::BinomialLogitFamily;
pub use cauchy::CauchyFamily;
pub use ex_gaussian::ExGaussianFamily;
pub use exponential::ExponentialFamily;
pub use frechet::FrechetFamily;
pub use gamma::GammaFamily;
pub use geometric::GeometricFamily;
pub use gumbel::GumbelFamily;
pub use half_cauchy::HalfCauchyFamily;
pub use half_normal::HalfNormalFamily;
pub use half_student_t::HalfStudentTFamily;
pub use inverse_gamma::InverseGammaFamily;
pub use laplace::LaplaceFamily;
pub use log_normal::LogNormalFamily;
pub use logistic::LogisticFamily;
pub use lomax::LomaxFamily;
pub use negative_binomial::NegativeBinomialFamily;
pub use negative_binomial_log::NegativeBinomialLogFamily;
pub use normal::NormalFamily;
pub use pareto::ParetoFamily;
pub use poisson::PoissonFamily;
pub use poisson_log::PoissonLogFamily;
pub use skew_normal::SkewNormalFamily;
pub use student_t::StudentTFamily;
pub use uniform::UniformFamily;
pub use weibull::WeibullFamily;
