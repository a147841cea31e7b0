//! Probability distributions: densities, derivatives, CDFs, quantiles and draws.
//!
//! Every univariate distribution is a [`Univariate`], and has its methods.

pub mod families;
mod family;
mod invert;
mod local_exponential;
pub(crate) mod multivariate;
mod truncated;
mod univariate;

pub use families::bernoulli::Bernoulli;
pub use families::bernoulli_logit::BernoulliLogit;
pub use families::beta::Beta;
pub use families::beta_binomial::BetaBinomial;
pub use families::beta_geometric::BetaGeometric;
pub use families::binomial::Binomial;
pub use families::binomial_logit::BinomialLogit;
pub use families::cauchy::Cauchy;
pub use families::ex_gaussian::ExGaussian;
pub use families::exponential::Exponential;
pub use families::frechet::Frechet;
pub use families::gamma::Gamma;
pub use families::geometric::Geometric;
pub use families::gumbel::Gumbel;
pub use families::half_cauchy::HalfCauchy;
pub use families::half_normal::HalfNormal;
pub use families::half_student_t::HalfStudentT;
pub use families::inverse_gamma::InverseGamma;
pub use families::laplace::Laplace;
pub use families::log_normal::LogNormal;
pub use families::logistic::Logistic;
pub use families::lomax::Lomax;
pub use families::negative_binomial::NegativeBinomial;
pub use families::negative_binomial_log::NegativeBinomialLog;
pub use families::normal::Normal;
pub use families::pareto::Pareto;
pub use families::poisson::Poisson;
pub use families::poisson_log::PoissonLog;
pub use families::skew_normal::SkewNormal;
pub use families::student_t::StudentT;
pub use families::uniform::Uniform;
pub use families::weibull::Weibull;
pub use family::{Domain, Family};
pub use multivariate::categorical::Categorical;
pub use multivariate::dirichlet::Dirichlet;
pub use multivariate::lkj::Lkj;
pub use multivariate::multinomial::{DirichletMultinomial, Multinomial};
pub use multivariate::normal::MultivariateNormal;
pub use multivariate::student_t::MultivariateStudentT;
pub use multivariate::wishart::{InverseWishart, Wishart};
pub use truncated::Truncated;
pub use univariate::Univariate;
