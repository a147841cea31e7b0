//! The multivariate Student-t distribution.

use nalgebra::DMatrix;
use rand::Rng;

use super::factor::Factor;
use super::outside;
use crate::distributions::families::GammaFamily;
use crate::distributions::{Domain, Family, StudentT};
use crate::error::Result;
use crate::math::{LN_PI, Real};

/// A Student-t vector. With `dof` above 2, its covariance is `scale * dof / (dof - 2)`.
#[derive(Clone, Debug, PartialEq)]
pub struct MultivariateStudentT {
    dof: f64,
    location: Vec<f64>,
    factor: Factor,
}

/// The log density, from the squared Mahalanobis distance and the scale's log determinant.
pub(crate) fn log_density<T: Real>(size: usize, dof: T, distance: T, log_determinant: T) -> T {
    let half_size = 0.5 * size as f64;
    let constant = (dof * 0.5).ln_beta(half_size) + (dof.ln() + LN_PI) * half_size - half_size.lgamma();
    -(dof * 0.5 + half_size) * (distance / dof).ln_1p() - (log_determinant * 0.5 + constant)
}

impl MultivariateStudentT {
    /// From a symmetric, positive definite scale matrix.
    pub fn new(dof: f64, location: &[f64], scale: &DMatrix<f64>) -> Result<Self> {
        Domain::Positive.check(dof, "`dof` of MultivariateStudentT")?;
        let factor = Factor::of(scale, "the scale")?;
        factor.check_vector(location, "the location")?;
        Ok(Self::unchecked(dof, location, factor))
    }

    pub(crate) fn unchecked(dof: f64, location: &[f64], factor: Factor) -> Self {
        Self { dof, location: location.to_vec(), factor }
    }

    /// The degrees of freedom.
    pub fn dof(&self) -> f64 {
        self.dof
    }

    /// The centre, which is the mean if `dof` is above 1.
    pub fn location(&self) -> &[f64] {
        &self.location
    }

    /// The scale matrix.
    pub fn scale(&self) -> DMatrix<f64> {
        self.factor.matrix()
    }

    /// The distribution of each element.
    pub fn marginals(&self) -> Vec<StudentT> {
        let marginal = |index| StudentT::unchecked([self.dof, self.location[index], self.factor.scale(index)]);
        (0..self.location.len()).map(marginal).collect()
    }

    /// The log density: minus infinity unless `x` is a finite vector of this size.
    pub fn log_density(&self, x: &[f64]) -> f64 {
        if !self.factor.accepts(x) {
            return outside(x);
        }
        log_density(x.len(), self.dof, self.factor.distance(x, &self.location), self.factor.log_determinant())
    }

    /// The gradient of the log density, or `None` unless `x` is a finite vector of this size.
    pub fn derivative(&self, x: &[f64]) -> Option<Vec<f64>> {
        self.factor.accepts(x).then(|| {
            let weight = (self.dof + x.len() as f64) / (self.dof + self.factor.distance(x, &self.location));
            (self.factor.pull(&self.location, x) * weight).data.into()
        })
    }

    /// One random vector.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> Vec<f64> {
        let log_precision = GammaFamily::draw_log([0.5 * self.dof; 2], rng);
        self.factor.draw(&self.location, (-0.5 * log_precision).exp(), rng)
    }
}

super::rand_distribution!(MultivariateStudentT => Vec<f64>);
