//! What is known exactly of one element of a posterior.

use std::fmt;
use std::sync::Arc;

use crate::distributions::{Family, Univariate};

type Curve = Arc<dyn Fn(f64) -> f64 + Send + Sync>;

/// The exact distribution of one named element, or at least its mean and sd.
#[derive(Clone)]
pub struct Marginal {
    name: String,
    mean: f64,
    sd: f64,
    cdf_and_quantile: Option<(Curve, Curve)>,
}

impl Marginal {
    /// The element printed as `name`, such as `mu` or `z[3]`, has this distribution.
    pub fn new<F: Family<N> + 'static, const N: usize>(name: impl Into<String>, exact: Univariate<F, N>) -> Self {
        Self {
            cdf_and_quantile: Some((Arc::new(move |x| exact.cdf(x)), Arc::new(move |p| exact.quantile(p)))),
            ..Self::from_moments(name, exact.mean(), exact.sd())
        }
    }

    /// The element has this mean and standard deviation, and no more is known.
    pub fn from_moments(name: impl Into<String>, mean: f64, sd: f64) -> Self {
        Self { name: name.into(), mean, sd, cdf_and_quantile: None }
    }

    /// The element's printed name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The mean, which is not finite where it does not exist.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard deviation, which is not finite where it does not exist.
    pub fn sd(&self) -> f64 {
        self.sd
    }

    /// `P(X <= x)`, if the distribution is known.
    pub fn cdf(&self, x: f64) -> Option<f64> {
        self.cdf_and_quantile.as_ref().map(|(cdf, _)| cdf(x))
    }

    /// The quantile at `p`, if the distribution is known.
    pub fn quantile(&self, p: f64) -> Option<f64> {
        self.cdf_and_quantile.as_ref().map(|(_, quantile)| quantile(p))
    }
}

impl fmt::Debug for Marginal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with mean {:?} and sd {:?}", self.name, self.mean, self.sd)
    }
}

/// Gives the distributions the labels of a space's elements, in order.
pub(super) fn labelled<F: Family<N> + 'static, const N: usize>(
    labels: impl Iterator<Item = String>,
    distributions: impl IntoIterator<Item = Univariate<F, N>>,
) -> Vec<Marginal> {
    labels.zip(distributions).map(|(label, exact)| Marginal::new(label, exact)).collect()
}
