//! The LKJ distribution of correlation matrices (Lewandowski, Kurowicka and Joe, 2009).

use nalgebra::DMatrix;
use priorwise_samplers::Support;
use priorwise_samplers::error::check_fits;
use rand::Rng;

use super::factor::{cholesky, is_factor, log_determinant, outer_square};
use super::outside;
use crate::distributions::Domain;
use crate::distributions::families::BetaFamily;
use crate::error::{Error, Result};
use crate::math::Real;

/// A correlation matrix with density proportional to `det^(eta - 1)`, uniform at `eta = 1`.
///
/// Densities are with respect to the elements below the diagonal, of the matrix or of its factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lkj {
    size: usize,
    eta: f64,
}

/// The log density of the matrix, from its log determinant.
pub(crate) fn log_density<T: Real>(size: usize, eta: T, log_determinant: T) -> T {
    let level = |pairs: usize| (eta + 0.5 * (pairs - 1) as f64).ln_beta(0.5) * pairs as f64;
    (eta - 1.0) * log_determinant - (1..size).map(level).fold(T::from(0.0), |sum, term| sum + term)
}

/// The power of each diagonal element of a correlation factor in the Jacobian of `L L'`.
pub(crate) fn jacobian_powers(size: usize) -> impl Iterator<Item = f64> {
    (0..size).rev().map(|power| power as f64)
}

impl Lkj {
    /// Over matrices of `size` rows and columns.
    pub fn new(size: usize, eta: f64) -> Result<Self> {
        if size == 0 {
            return Err(Error::invalid("`size` of Lkj must be at least 1"));
        }
        check_fits((size as f64).powi(2), || format!("a {size} x {size} correlation matrix"))?;
        Domain::Positive.check(eta, "`eta` of Lkj")?;
        Ok(Self { size, eta })
    }

    fn factorise(&self, matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
        cholesky(matrix).filter(|factor| is_factor(factor, self.size, Support::CholeskyCorrelation))
    }

    /// The log density: minus infinity unless `matrix` is a correlation matrix of this size.
    pub fn log_density(&self, matrix: &DMatrix<f64>) -> f64 {
        let inside = |factor| log_density(self.size, self.eta, log_determinant(&factor));
        self.factorise(matrix).map_or_else(|| outside(matrix.as_slice()), inside)
    }

    /// The log density of the lower Cholesky factor, as `Support::CholeskyCorrelation` needs it.
    pub fn log_density_cholesky(&self, factor: &DMatrix<f64>) -> f64 {
        if !is_factor(factor, self.size, Support::CholeskyCorrelation) {
            return outside(factor.as_slice());
        }
        let jacobian = jacobian_powers(self.size).enumerate().map(|(row, power)| power * factor[(row, row)].ln());
        log_density(self.size, self.eta, log_determinant(factor)) + jacobian.sum::<f64>()
    }

    /// The symmetric `G` with `d log_density = trace(G dX)`, or `None` outside the support.
    pub fn derivative(&self, matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
        self.factorise(matrix)?;
        Some(matrix.clone().cholesky()?.inverse() * (self.eta - 1.0))
    }

    /// One random correlation matrix.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> DMatrix<f64> {
        let mut matrix = outer_square(&self.draw_cholesky(rng));
        matrix.fill_diagonal(1.0);
        matrix
    }

    /// The lower Cholesky factor of one random matrix, from the partial correlations of a C-vine.
    pub fn draw_cholesky<R: Rng + ?Sized>(&self, rng: &mut R) -> DMatrix<f64> {
        let shapes =
            (0..self.size).flat_map(|row| 0..row).map(|column| self.eta + 0.5 * (self.size - 2 - column) as f64);
        let inverse_tanhs: Vec<f64> = shapes.map(|shape| 0.5 * BetaFamily::draw_logit([shape; 2], rng)).collect();
        let mut factor = DMatrix::zeros(self.size, self.size);
        Support::CholeskyCorrelation.constrain(&inverse_tanhs, factor.as_mut_slice());
        factor
    }
}

super::rand_distribution!(Lkj => DMatrix<f64>);
