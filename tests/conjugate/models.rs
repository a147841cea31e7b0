//! One small instance of each conjugate model.

use priorwise::conjugate::*;
use priorwise::distributions::{Beta, Dirichlet, Gamma, InverseGamma, MultivariateNormal, Normal};
use priorwise::nalgebra::DMatrix;
use priorwise::{LogDensity, Result};

pub const VALUES: [f64; 12] = [4.8, 5.6, 5.1, 3.4, 6.2, 4.1, 5.9, 4.4, 7.0, 5.2, 3.9, 4.7];
pub const COUNTS: [f64; 6] = [3.0, 0.0, 4.0, 1.0, 7.0, 2.0];
pub const OUTCOMES: [f64; 6] = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];
pub const CATEGORIES: [usize; 7] = [0, 2, 2, 1, 2, 0, 2];

/// An intercept and a trend, whose coefficients are strongly correlated.
pub fn predictors() -> DMatrix<f64> {
    DMatrix::from_fn(12, 2, |row, column| if column == 0 { 1.0 } else { row as f64 })
}

pub fn vectors() -> DMatrix<f64> {
    DMatrix::from_fn(12, 2, |row, column| VALUES[row] + column as f64 * (VALUES[11 - row] - 6.0))
}

pub fn matrix() -> DMatrix<f64> {
    DMatrix::from_column_slice(2, 2, &[2.0, 1.2, 1.2, 1.5])
}

pub fn bernoulli() -> Result<BetaBernoulli> {
    Ok(BetaBernoulli::new(Beta::new(0.5, 1.5)?))
}

pub fn binomial() -> Result<BetaBinomial> {
    Ok(BetaBinomial::new(Beta::new(2.0, 3.0)?))
}

pub fn geometric() -> Result<BetaGeometric> {
    Ok(BetaGeometric::new(Beta::new(2.0, 1.0)?))
}

pub fn poisson() -> Result<GammaPoisson> {
    Ok(GammaPoisson::new(Gamma::new(2.0, 0.5)?))
}

pub fn exponential() -> Result<GammaExponential> {
    Ok(GammaExponential::new(Gamma::new(1.5, 4.0)?))
}

pub fn categorical() -> Result<DirichletCategorical> {
    Ok(DirichletCategorical::new(Dirichlet::new(&[1.0, 0.5, 2.0])?))
}

pub fn multinomial() -> Result<DirichletMultinomial> {
    Ok(DirichletMultinomial::new(Dirichlet::new(&[1.0, 0.5, 2.0])?))
}

pub fn mean() -> Result<NormalMean> {
    NormalMean::new(Normal::new(3.0, 1.5)?, 1.2)
}

pub fn variance() -> Result<NormalVariance> {
    NormalVariance::new(InverseGamma::new(3.0, 2.0)?, 4.5)
}

pub fn mean_variance() -> Result<NormalMeanVariance> {
    Ok(NormalMeanVariance::new(NormalInverseGamma::new(3.0, 0.5, 3.0, 2.0)?))
}

pub fn vector_mean() -> Result<MultivariateNormalMean> {
    MultivariateNormalMean::new(
        MultivariateNormal::new(&[4.0, 3.0], &(matrix().try_inverse().unwrap() * 2.0))?,
        &matrix(),
    )
}

pub fn vector_mean_covariance() -> Result<MultivariateNormalMeanCovariance> {
    Ok(MultivariateNormalMeanCovariance::new(NormalInverseWishart::new(&[4.0, 3.0], 0.5, 7.0, &(matrix() * 3.0))?))
}

pub fn regression() -> Result<LinearRegression> {
    Ok(LinearRegression::new(MultivariateNormalInverseGamma::new(&[4.0, 0.1], &matrix(), 3.0, 2.0)?))
}

/// A model with data, and its exact answers.
pub struct Case {
    pub name: &'static str,
    pub model: Box<dyn LogDensity>,
    pub marginals: Vec<Marginal>,
    pub log_evidence: f64,
}

pub fn all() -> Result<Vec<Case>> {
    macro_rules! cases {
        ($($name:ident $(.observe $data:tt)+),+) => {
            vec![$({
                let model = $name()?$(.observe $data?)+;
                let (marginals, log_evidence) = (model.marginals(), model.log_evidence());
                Case { name: stringify!($name), marginals, log_evidence, model: Box::new(model) }
            }),+]
        };
    }
    Ok(cases![
        bernoulli.observe(&OUTCOMES),
        binomial.observe(&COUNTS, &[9.0; 6]),
        geometric.observe(&COUNTS),
        poisson.observe(&COUNTS),
        exponential.observe(&VALUES),
        categorical.observe(&CATEGORIES),
        multinomial.observe(&COUNTS[..3]).observe(&COUNTS[3..]),
        mean.observe(&VALUES),
        variance.observe(&VALUES),
        mean_variance.observe(&VALUES),
        vector_mean.observe(&vectors()),
        vector_mean_covariance.observe(&vectors()),
        regression.observe(&predictors(), &VALUES)
    ])
}
