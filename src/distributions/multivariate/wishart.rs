//! The Wishart and inverse Wishart distributions of covariance matrices.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use nalgebra::DMatrix;
use priorwise_samplers::Support;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::factor::{Factor, cholesky, is_factor, log_determinant, outer_square, whitened_squares};
use super::outside;
use crate::distributions::Family;
use crate::distributions::families::GammaFamily;
use crate::error::{Error, Result};
use crate::math::{LN_PI, Real};

/// A positive definite matrix with mean `dof * scale`.
///
/// Densities are with respect to the lower triangle, of the matrix or of its factor.
#[derive(Clone, Debug, PartialEq)]
pub struct Wishart {
    dof: f64,
    scale: Factor,
}

/// A positive definite matrix whose inverse is Wishart with the inverse of `scale`.
///
/// Densities are with respect to the lower triangle, of the matrix or of its factor.
#[derive(Clone, Debug, PartialEq)]
pub struct InverseWishart {
    dof: f64,
    scale: Factor,
}

/// The log of `2^(dof size / 2)` times the multivariate gamma function at `dof / 2`.
pub(crate) fn log_constant<T: Real>(size: usize, dof: T) -> T {
    let start = dof * (0.5 * size as f64 * LN_2) + 0.25 * (size * size.saturating_sub(1)) as f64 * LN_PI;
    (0..size).fold(start, |sum, row| sum + ((dof - row as f64) * 0.5).lgamma())
}

/// The Wishart log density, from the log determinants of `x` and the scale, and `trace(scale^-1 x)`.
pub(crate) fn log_density<T: Real>(size: usize, dof: T, log_det_x: T, log_det_scale: T, trace: T) -> T {
    ((dof - (size + 1) as f64) * log_det_x - dof * log_det_scale - trace) * 0.5 - log_constant(size, dof)
}

/// The inverse Wishart log density, from the same log determinants and `trace(x^-1 scale)`.
pub(crate) fn inverse_log_density<T: Real>(size: usize, dof: T, log_det_x: T, log_det_scale: T, trace: T) -> T {
    log_density(size, dof, -log_det_x, -log_det_scale, trace) - log_det_x * (size + 1) as f64
}

/// The power of each diagonal element of a covariance factor in the Jacobian of `L L'`, which also
/// has a factor of 2 for each.
pub(crate) fn jacobian_powers(size: usize) -> impl Iterator<Item = f64> {
    (1..=size).rev().map(|power| power as f64)
}

/// Bartlett's lower triangular matrix, with chi-squared squares of `dof(row)` on its diagonal.
fn bartlett<R: Rng + ?Sized>(size: usize, dof: impl Fn(usize) -> f64, rng: &mut R) -> DMatrix<f64> {
    DMatrix::from_fn(size, size, |row, column| bartlett_element(row, column, dof(row), rng))
}

pub(crate) fn bartlett_element<R: Rng + ?Sized>(row: usize, column: usize, dof: f64, rng: &mut R) -> f64 {
    match row.cmp(&column) {
        Ordering::Less => 0.0,
        Ordering::Equal => (0.5 * GammaFamily::draw_log([0.5 * dof, 0.5], rng)).exp().max(f64::MIN_POSITIVE),
        Ordering::Greater => rng.sample(StandardNormal),
    }
}

/// The methods that the two distributions derive alike from their own formulas.
macro_rules! shared_methods {
    ($type:ident) => {
        impl $type {
            /// From `dof` above `size - 1`, and a symmetric, positive definite scale.
            pub fn new(dof: f64, scale: &DMatrix<f64>) -> Result<Self> {
                Self::from_factor(dof, Factor::of(scale, "the scale")?)
            }

            pub(crate) fn from_factor(dof: f64, scale: Factor) -> Result<Self> {
                let (name, least) = (stringify!($type), scale.size() - 1);
                if !dof.is_finite() || dof <= least as f64 {
                    return Err(Error::invalid(format!("`dof` of {name} must be finite and above {least}, but is {dof:?}")));
                }
                Ok(Self { dof, scale })
            }

            /// The degrees of freedom.
            pub fn dof(&self) -> f64 {
                self.dof
            }

            /// The scale matrix.
            pub fn scale(&self) -> DMatrix<f64> {
                self.scale.matrix()
            }

            pub(crate) fn scale_factor(&self) -> &Factor {
                &self.scale
            }

            fn factorise(&self, matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
                cholesky(matrix).filter(|factor| factor.nrows() == self.scale.size())
            }

            /// The log density: minus infinity unless `matrix` is positive definite and of this size.
            pub fn log_density(&self, matrix: &DMatrix<f64>) -> f64 {
                self.factorise(matrix).map_or_else(|| outside(matrix.as_slice()), |factor| self.at_factor(&factor))
            }

            /// The log density of the lower Cholesky factor, as `Support::CholeskyCovariance` needs it.
            pub fn log_density_cholesky(&self, factor: &DMatrix<f64>) -> f64 {
                if !is_factor(factor, self.scale.size(), Support::CholeskyCovariance) {
                    return outside(factor.as_slice());
                }
                let powers = jacobian_powers(factor.nrows()).enumerate();
                self.at_factor(factor) + powers.map(|(row, power)| LN_2 + power * factor[(row, row)].ln()).sum::<f64>()
            }

            /// The symmetric `G` with `d log_density = trace(G dX)`, or `None` outside the support.
            pub fn derivative(&self, matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
                Some(self.slope(Factor::from_lower(self.factorise(matrix)?, "").ok()?.inverse()))
            }

            /// One random matrix.
            pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> DMatrix<f64> {
                outer_square(&self.draw_cholesky(rng))
            }
        }

        super::rand_distribution!($type => DMatrix<f64>);
    };
}

shared_methods!(Wishart);
shared_methods!(InverseWishart);

impl Wishart {
    fn at_factor(&self, factor: &DMatrix<f64>) -> f64 {
        let trace = self.scale.trace_against(factor);
        log_density(factor.nrows(), self.dof, log_determinant(factor), self.scale.log_determinant(), trace)
    }

    fn slope(&self, inverse: DMatrix<f64>) -> DMatrix<f64> {
        (inverse * (self.dof - (self.scale.size() + 1) as f64) - self.scale.inverse()) * 0.5
    }

    /// The mean.
    pub fn mean(&self) -> DMatrix<f64> {
        self.scale() * self.dof
    }

    /// The lower Cholesky factor of one random matrix.
    pub fn draw_cholesky<R: Rng + ?Sized>(&self, rng: &mut R) -> DMatrix<f64> {
        self.scale.lower() * bartlett(self.scale.size(), |row| self.dof - row as f64, rng)
    }
}

impl InverseWishart {
    fn at_factor(&self, factor: &DMatrix<f64>) -> f64 {
        let trace = whitened_squares(factor, self.scale.lower().clone());
        inverse_log_density(factor.nrows(), self.dof, log_determinant(factor), self.scale.log_determinant(), trace)
    }

    fn slope(&self, inverse: DMatrix<f64>) -> DMatrix<f64> {
        (outer_square(&(&inverse * self.scale.lower())) - inverse * (self.dof + (self.scale.size() + 1) as f64)) * 0.5
    }

    /// The mean, which exists if `dof` is above `size + 1`.
    pub fn mean(&self) -> Option<DMatrix<f64>> {
        let divisor = self.dof - (self.scale.size() + 1) as f64;
        (divisor > 0.0).then(|| self.scale() / divisor)
    }

    /// The lower Cholesky factor of one random matrix.
    pub fn draw_cholesky<R: Rng + ?Sized>(&self, rng: &mut R) -> DMatrix<f64> {
        // With the degrees of freedom in rising order, `B' B` is Wishart, so its inverse has the
        // lower factor `B^-1` and nothing needs factorising.
        let size = self.scale.size();
        let root = bartlett(size, |row| self.dof - (size - 1 - row) as f64, rng);
        root.tr_solve_lower_triangular_unchecked(&self.scale.lower().transpose()).transpose()
    }
}
