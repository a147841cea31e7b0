//! The multivariate normal distribution.

use nalgebra::DMatrix;
use rand::Rng;

use super::factor::Factor;
use super::outside;
use crate::distributions::Normal;
use crate::error::Result;
use crate::math::{LN_SQRT_2PI, Real};

/// A normal vector, by its mean and covariance.
///
/// ```
/// use priorwise::{distributions::MultivariateNormal, nalgebra::DMatrix};
/// let normal = MultivariateNormal::new(&[0.0; 400], &DMatrix::identity(400, 400))?;
/// assert!((normal.log_density(&[0.0; 400]) + 367.5754).abs() < 1e-4);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MultivariateNormal {
    mean: Vec<f64>,
    factor: Factor,
}

/// The log density, from the squared Mahalanobis distance and the covariance's log determinant.
pub(crate) fn log_density<T: Real>(size: usize, distance: T, log_determinant: T) -> T {
    (distance + log_determinant) * -0.5 - size as f64 * LN_SQRT_2PI
}

impl MultivariateNormal {
    /// From a symmetric, positive definite covariance.
    pub fn new(mean: &[f64], covariance: &DMatrix<f64>) -> Result<Self> {
        Self::from_factor(mean, Factor::of(covariance, "the covariance")?)
    }

    /// From the lower Cholesky factor of the covariance.
    pub fn from_cholesky(mean: &[f64], factor: &DMatrix<f64>) -> Result<Self> {
        Self::from_factor(mean, Factor::from_lower(factor.clone(), "the Cholesky factor")?)
    }

    fn from_factor(mean: &[f64], factor: Factor) -> Result<Self> {
        factor.check_vector(mean, "the mean")?;
        Ok(Self::unchecked(mean, factor))
    }

    pub(crate) fn unchecked(mean: &[f64], factor: Factor) -> Self {
        Self { mean: mean.to_vec(), factor }
    }

    pub(crate) fn factor(&self) -> &Factor {
        &self.factor
    }

    /// The mean.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The covariance.
    pub fn covariance(&self) -> DMatrix<f64> {
        self.factor.matrix()
    }

    /// The distribution of each element.
    pub fn marginals(&self) -> Vec<Normal> {
        self.mean.iter().enumerate().map(|(index, &mean)| Normal::unchecked([mean, self.factor.scale(index)])).collect()
    }

    /// The log density: minus infinity unless `x` is a finite vector of this size.
    pub fn log_density(&self, x: &[f64]) -> f64 {
        if !self.factor.accepts(x) {
            return outside(x);
        }
        log_density(x.len(), self.factor.distance(x, &self.mean), self.factor.log_determinant())
    }

    /// The gradient of the log density, or `None` unless `x` is a finite vector of this size.
    pub fn derivative(&self, x: &[f64]) -> Option<Vec<f64>> {
        self.factor.accepts(x).then(|| self.factor.pull(&self.mean, x).data.into())
    }

    /// One random vector.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> Vec<f64> {
        self.factor.draw(&self.mean, 1.0, rng)
    }
}

super::rand_distribution!(MultivariateNormal => Vec<f64>);
