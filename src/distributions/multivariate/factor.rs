//! A positive definite matrix, held as its Cholesky factor.

use nalgebra::{DMatrix, DVector};
use priorwise_samplers::Support;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::distributions::Domain;
use crate::error::{Error, Result};

/// How far a matrix may be from symmetric, relative to its diagonal.
const SYMMETRY_TOLERANCE: f64 = 1e-8;

/// The lower factor `L` of `L L'`, with its inverse, so that densities need no buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    lower: DMatrix<f64>,
    inverse_transposed: DMatrix<f64>,
    log_determinant: f64,
}

impl Factor {
    /// Factorises a user's matrix, which is called `what` in messages.
    pub(crate) fn of(matrix: &DMatrix<f64>, what: &str) -> Result<Self> {
        check_symmetric(matrix, what)?;
        let lower = cholesky(matrix).ok_or_else(|| Error::invalid(format!("{what} must be positive definite")))?;
        Self::from_lower(lower, what)
    }

    pub(crate) fn from_lower(lower: DMatrix<f64>, what: &str) -> Result<Self> {
        if lower.is_empty() || !is_factor(&lower, lower.nrows(), Support::CholeskyCovariance) {
            return Err(Error::invalid(format!(
                "{what} must be square, finite and lower triangular, with a positive diagonal"
            )));
        }
        Ok(Self::unchecked(lower))
    }

    pub(crate) fn unchecked(lower: DMatrix<f64>) -> Self {
        let mut inverse = DMatrix::identity(lower.nrows(), lower.nrows());
        lower.solve_lower_triangular_unchecked_mut(&mut inverse);
        Self { log_determinant: log_determinant(&lower), inverse_transposed: inverse.transpose(), lower }
    }

    /// The factor of a positive multiple of the matrix.
    pub(crate) fn times(&self, multiple: f64) -> Self {
        Self::unchecked(&self.lower * multiple.sqrt())
    }

    pub(crate) fn size(&self) -> usize {
        self.lower.nrows()
    }

    pub(crate) fn lower(&self) -> &DMatrix<f64> {
        &self.lower
    }

    /// The inverse of `L'`, whose columns whiten a vector.
    pub(crate) fn inverse_transposed(&self) -> &DMatrix<f64> {
        &self.inverse_transposed
    }

    pub(crate) fn matrix(&self) -> DMatrix<f64> {
        outer_square(&self.lower)
    }

    pub(crate) fn inverse(&self) -> DMatrix<f64> {
        outer_square(&self.inverse_transposed)
    }

    /// The log determinant of `L L'`.
    pub(crate) fn log_determinant(&self) -> f64 {
        self.log_determinant
    }

    /// The square root of a diagonal element of `L L'`.
    pub(crate) fn scale(&self, index: usize) -> f64 {
        self.lower.row(index).norm()
    }

    /// Whether `x` is a finite vector of this size.
    pub(crate) fn accepts(&self, x: &[f64]) -> bool {
        x.len() == self.size() && x.iter().all(|x| x.is_finite())
    }

    /// Checks a vector, called `what`, that goes with this matrix.
    pub(crate) fn check_vector(&self, vector: &[f64], what: &str) -> Result<()> {
        let (len, size) = (vector.len(), self.size());
        if len != size {
            return Err(Error::invalid(format!("{what} has {len} elements, but the matrix is {size} x {size}")));
        }
        Domain::Real.check_all(vector, what)
    }

    /// The squared Mahalanobis distance from `centre` to `x`.
    pub(crate) fn distance(&self, x: &[f64], centre: &[f64]) -> f64 {
        let whitened = self.inverse_transposed.as_slice().chunks(self.size()).enumerate().map(|(index, weights)| {
            weights[..=index].iter().zip(x.iter().zip(centre)).map(|(weight, (x, centre))| weight * (x - centre)).sum()
        });
        whitened.map(|z: f64| z * z).sum()
    }

    /// `trace((L L')^-1 root root')`.
    pub(crate) fn trace_against(&self, root: &DMatrix<f64>) -> f64 {
        self.inverse_transposed.tr_mul(root).norm_squared()
    }

    /// Half the gradient of [`distance`](Self::distance) in `x`.
    pub(crate) fn pull(&self, x: &[f64], centre: &[f64]) -> DVector<f64> {
        let offset = DVector::from_column_slice(x) - DVector::from_column_slice(centre);
        &self.inverse_transposed * self.inverse_transposed.tr_mul(&offset)
    }

    /// `centre + stretch L z` for a standard normal `z`.
    pub(crate) fn draw<R: Rng + ?Sized>(&self, centre: &[f64], stretch: f64, rng: &mut R) -> Vec<f64> {
        draw_normal(&self.lower, centre, stretch, rng)
    }
}

/// `centre + stretch root z` for a standard normal `z`.
pub(crate) fn draw_normal<R: Rng + ?Sized>(root: &DMatrix<f64>, centre: &[f64], stretch: f64, rng: &mut R) -> Vec<f64> {
    let noise = root * DVector::from_fn(root.ncols(), |_, _| rng.sample::<f64, _>(StandardNormal));
    centre.iter().zip(&noise).map(|(centre, noise)| centre + stretch * noise).collect()
}

/// The sum of the squares of `L^-1 columns`.
pub(crate) fn whitened_squares(lower: &DMatrix<f64>, mut columns: DMatrix<f64>) -> f64 {
    lower.solve_lower_triangular_unchecked_mut(&mut columns);
    // Past the range of `f64`, the solve can subtract infinities.
    let squares = columns.norm_squared();
    if squares.is_nan() { f64::INFINITY } else { squares }
}

/// `root root'`.
pub(crate) fn outer_square(root: &DMatrix<f64>) -> DMatrix<f64> {
    root * root.transpose()
}

/// The log determinant of `L L'`.
pub(crate) fn log_determinant(lower: &DMatrix<f64>) -> f64 {
    2.0 * (0..lower.nrows()).map(|index| lower[(index, index)].ln()).sum::<f64>()
}

/// Whether `lower` has this size and lies in this Cholesky support.
pub(crate) fn is_factor(lower: &DMatrix<f64>, size: usize, support: Support) -> bool {
    lower.shape() == (size, size) && support.contains(lower.as_slice())
}

/// The lower factor, if the matrix is symmetric and positive definite.
pub(crate) fn cholesky(matrix: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    check_symmetric(matrix, "").ok()?;
    matrix.clone().cholesky().map(|factor| factor.unpack())
}

pub(crate) fn check_symmetric(matrix: &DMatrix<f64>, what: &str) -> Result<()> {
    let (rows, columns) = matrix.shape();
    if rows != columns || rows == 0 {
        return Err(Error::invalid(format!("{what} must be square and not empty, but is {rows} x {columns}")));
    }
    check_finite(matrix, what)?;
    let scale = |index: usize| matrix[(index, index)].abs().sqrt();
    let differs =
        |&(i, j): &(usize, usize)| (matrix[(i, j)] - matrix[(j, i)]).abs() > SYMMETRY_TOLERANCE * scale(i) * scale(j);
    match (0..rows).flat_map(|row| (0..row).map(move |column| (row, column))).find(differs) {
        Some((row, column)) => {
            Err(Error::invalid(format!("{what} is not symmetric at row {}, column {}", row + 1, column + 1)))
        }
        None => Ok(()),
    }
}

pub(crate) fn check_finite(matrix: &DMatrix<f64>, what: &str) -> Result<()> {
    matrix.iter().enumerate().try_for_each(|(index, &value)| {
        let (row, column) = (index % matrix.nrows() + 1, index / matrix.nrows() + 1);
        Domain::Real.check(value, format_args!("row {row}, column {column} of {what}"))
    })
}
