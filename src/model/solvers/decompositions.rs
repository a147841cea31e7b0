//! Solves, determinants and eigenvectors, with the derivatives of Giles (2008), "An extended collection of matrix
//! derivative results".

use nalgebra::DMatrix;
use priorwise_samplers::Shape;
use priorwise_samplers::adapt::eigen;

use super::order_of;
use crate::compiler::Expr;
use crate::compiler::graph::{Arguments, Gradients, Primitive};

impl Expr {
    /// `A⁻¹ right` for any square matrix. [`solve_lower`](Self::solve_lower) is faster where there is a factor.
    pub fn solve_general(self, right: impl Into<Self>) -> Self {
        Self::apply(Solution, [self, right.into()])
    }

    /// The log of the size of a square matrix's determinant.
    pub fn log_abs_determinant(self) -> Self {
        Self::apply(Determinant, [self])
    }

    /// The eigenvalues of a symmetric matrix, in rising order, and its eigenvectors as columns. The first element of
    /// each is not negative. They have no gradient where two eigenvalues are equal.
    pub fn symmetric_eigen(self) -> (Self, Self) {
        let (both, order) = (Self::apply(Eigen, [self]), self.shape().rows());
        (both.slice(..order), both.slice(order..).reshape((order, order)))
    }
}

fn matrix(cells: &[f64], rows: usize) -> DMatrix<f64> {
    DMatrix::from_column_slice(rows, cells.len() / rows, cells)
}

fn square(cells: &[f64]) -> DMatrix<f64> {
    matrix(cells, cells.len().isqrt())
}

/// `left⁻¹ right`, which is NaN if `left` is singular.
fn solved(left: DMatrix<f64>, mut right: DMatrix<f64>) -> DMatrix<f64> {
    if !left.lu().solve_mut(&mut right) {
        right.fill(f64::NAN);
    }
    right
}

/// Unless `cells` is empty.
fn store(cells: &mut [f64], matrix: &DMatrix<f64>) {
    cells.iter_mut().zip(matrix.as_slice()).for_each(|(cell, value)| *cell = *value);
}

struct Solution;

impl Primitive for Solution {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        match (order_of(arguments[0], "a solve")?, arguments[1]) {
            (order, right @ (Shape::Vector(rows) | Shape::Matrix(rows, _))) if rows == order => Ok(right),
            (_, right) => Err(format!("a {} cannot be solved for a {right}", arguments[0])),
        }
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        store(output, &solved(square(&arguments[0]), matrix(&arguments[1], arguments[0].len().isqrt())));
        output.iter().all(|it| it.is_finite()).then_some(()).ok_or_else(|| "the matrix is singular".into())
    }

    fn pull_back(&self, arguments: Arguments<'_>, x: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let (order, [of_matrix, of_right]) = (arguments[0].len().isqrt(), gradients.split());
        let pulled = solved(square(&arguments[0]).transpose(), matrix(by, order));
        store(of_right, &pulled);
        store(of_matrix, &(-pulled * matrix(x, order).transpose()));
    }
}

struct Determinant;

impl Primitive for Determinant {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        order_of(arguments[0], "a determinant").map(|_| Shape::Scalar)
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        output[0] = square(&arguments[0]).lu().u().diagonal().iter().map(|it| it.abs().ln()).sum();
        Ok(())
    }

    fn pull_back(&self, arguments: Arguments<'_>, _: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let (order, [gradient]) = (arguments[0].len().isqrt(), gradients.split());
        store(gradient, &solved(square(&arguments[0]).transpose(), DMatrix::identity(order, order) * by[0]));
    }
}

/// The values, and then the vectors.
struct Eigen;

impl Primitive for Eigen {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        order_of(arguments[0], "an eigendecomposition").map(|order| Shape::Vector(order * (order + 1)))
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let given = square(&arguments[0]);
        let found = eigen((&given + given.transpose()) * 0.5).ok_or("the matrix has no eigenvalues")?;
        let (mut ranks, (values, vectors)) = (Vec::from_iter(0..given.nrows()), output.split_at_mut(given.nrows()));
        ranks.sort_by(|&a, &b| found.eigenvalues[a].total_cmp(&found.eigenvalues[b]));
        for ((value, vector), rank) in values.iter_mut().zip(vectors.chunks_mut(given.nrows())).zip(ranks) {
            let column = found.eigenvectors.column(rank);
            let sign = if column[0] < 0.0 { -1.0 } else { 1.0 };
            vector.iter_mut().zip(&column).for_each(|(element, found)| *element = sign * found);
            *value = found.eigenvalues[rank];
        }
        Ok(())
    }

    fn pull_back(&self, arguments: Arguments<'_>, both: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let (order, [gradient]) = (arguments[0].len().isqrt(), gradients.split());
        let vectors = square(&both[order..]);
        let turns = vectors.transpose() * square(&by[order..]);
        let inner = DMatrix::from_fn(order, order, |row, column| match turns[(row, column)] - turns[(column, row)] {
            _ if row == column => by[row],
            0.0 => 0.0,
            turn => 0.5 * turn / (both[column] - both[row]),
        });
        store(gradient, &(&vectors * inner * vectors.transpose()));
    }
}
