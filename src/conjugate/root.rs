//! Sums of outer products, kept as a triangular square root so that nothing is ever squared.

use nalgebra::DMatrix;

use crate::distributions::multivariate::factor::{check_finite, check_symmetric};
use crate::error::{Error, Result};

/// How negative an eigenvalue of a scaled sum of products may be through rounding.
const ROUNDING: f64 = 1e-8;

/// The lower triangular `L` for which `L L'` is the sum of `v v'` over all vectors added.
#[derive(Clone)]
pub(super) struct Root(pub(super) DMatrix<f64>);

impl Root {
    pub(super) fn zeros(size: usize) -> Self {
        Self(DMatrix::zeros(size, size))
    }

    /// Adds `v v'` by Givens rotations, which use up `v`.
    pub(super) fn add(&mut self, vector: &mut [f64]) {
        for (index, column) in self.0.as_mut_slice().chunks_mut(vector.len()).enumerate() {
            if vector[index] != 0.0 {
                // `hypot` would take most of the time, and is needed only where a square leaves the range.
                let square = column[index] * column[index] + vector[index] * vector[index];
                let length = if square.is_normal() { square.sqrt() } else { column[index].hypot(vector[index]) };
                let (cos, sin) = (column[index] / length, vector[index] / length);
                for (kept, new) in column[index..].iter_mut().zip(&mut vector[index..]) {
                    (*kept, *new) = (cos * *kept + sin * *new, cos * *new - sin * *kept);
                }
            }
        }
    }

    /// Adds `M M'`.
    pub(super) fn add_columns(&mut self, mut matrix: DMatrix<f64>) {
        matrix.as_mut_slice().chunks_mut(self.0.nrows()).for_each(|column| self.add(column));
    }

    /// Adds a user's sum of products, which may be singular, and is called `what` in messages.
    pub(super) fn add_products(&mut self, products: &DMatrix<f64>, what: &str) -> Result<()> {
        check_symmetric(products, what)?;
        let size = self.0.nrows();
        super::check_columns(what, products.ncols(), size)?;
        let scales = products.diagonal().map(|square| if square > 0.0 { square.sqrt() } else { 1.0 });
        let scaled = DMatrix::from_fn(size, size, |row, column| products[(row, column)] / scales[row] / scales[column]);
        let is_plausible = products.diagonal().min() >= 0.0 && scaled.amax() <= 1.0 + ROUNDING;
        let Some(eigen) =
            is_plausible.then(|| scaled.symmetric_eigen()).filter(|eigen| eigen.eigenvalues.min() >= -ROUNDING)
        else {
            return Err(Error::invalid(format!("{what} must be positive semidefinite")));
        };
        self.add_columns(DMatrix::from_fn(size, size, |row, column| {
            scales[row] * eigen.eigenvectors[(row, column)] * eigen.eigenvalues[column].max(0.0).sqrt()
        }));
        Ok(())
    }

    /// An error if the sums have overflowed.
    pub(super) fn check(&self) -> Result<()> {
        check_finite(&self.0.map(|element| element * element), "the data's sums of squares")
    }
}

/// `v' L L' v`, for a lower triangular `L`.
pub(super) fn quadratic_form(lower: &DMatrix<f64>, vector: impl Fn(usize) -> f64) -> f64 {
    let projections = lower.as_slice().chunks(lower.nrows()).enumerate().map(|(index, column)| {
        column.iter().enumerate().skip(index).map(|(row, element)| element * vector(row)).sum::<f64>()
    });
    projections.map(|projection| projection * projection).sum()
}
