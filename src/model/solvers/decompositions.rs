//! Solves, determinants and eigenvectors, with the derivatives of Giles (2008), "An extended collection of matrix
//! derivative results".

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatMut, MatRef, Side};
use priorwise_samplers::Shape;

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

fn order_of(shape: Shape) -> Result<usize, String> {
    match shape {
        Shape::Matrix(rows @ 1.., columns) if rows == columns => Ok(rows),
        other => Err(format!("expected a square matrix, not a {other}")),
    }
}

fn view(cells: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(cells, rows, cells.len() / rows)
}

fn square(cells: &[f64]) -> MatRef<'_, f64> {
    view(cells, cells.len().isqrt())
}

/// Unless `cells` is empty.
fn store(cells: &mut [f64], matrix: MatRef<'_, f64>) {
    if !cells.is_empty() {
        MatMut::from_column_major_slice_mut(cells, matrix.nrows(), matrix.ncols()).copy_from(matrix);
    }
}

struct Solution;

impl Primitive for Solution {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        match (order_of(arguments[0])?, arguments[1]) {
            (order, right @ (Shape::Vector(rows) | Shape::Matrix(rows, _))) if rows == order => Ok(right),
            (_, right) => Err(format!("a {} cannot be solved for a {right}", arguments[0])),
        }
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let matrix = square(&arguments[0]);
        store(output, matrix.partial_piv_lu().solve(view(&arguments[1], matrix.nrows())).as_ref());
        output.iter().all(|it| it.is_finite()).then_some(()).ok_or_else(|| "the matrix is singular".into())
    }

    fn pull_back(&self, arguments: Arguments<'_>, x: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let (matrix, [of_matrix, of_right]) = (square(&arguments[0]), gradients.split());
        let pulled = matrix.partial_piv_lu().solve_transpose(view(by, matrix.nrows()));
        store(of_right, pulled.as_ref());
        store(of_matrix, (-pulled * view(x, matrix.nrows()).transpose()).as_ref());
    }
}

struct Determinant;

impl Primitive for Determinant {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        order_of(arguments[0]).map(|_| Shape::Scalar)
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let factors = square(&arguments[0]).partial_piv_lu();
        output[0] = factors.U().diagonal().column_vector().iter().map(|it| it.abs().ln()).sum();
        Ok(())
    }

    fn pull_back(&self, arguments: Arguments<'_>, _: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let [gradient] = gradients.split();
        store(gradient, (square(&arguments[0]).partial_piv_lu().inverse() * by[0]).transpose());
    }
}

/// The values, and then the vectors.
struct Eigen;

impl Primitive for Eigen {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        order_of(arguments[0]).map(|order| Shape::Vector(order * (order + 1)))
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let matrix = Some(square(&arguments[0])).filter(|it| it.is_all_finite());
        let eigen = matrix.and_then(|it| (it + it.transpose()).self_adjoint_eigen(Side::Lower).ok());
        let eigen = eigen.ok_or("the matrix has no eigenvalues")?;
        let (values, vectors) = output.split_at_mut(eigen.U().nrows());
        store(values, (eigen.S().column_vector() * 0.5).as_mat());
        store(vectors, eigen.U());
        vectors.chunks_mut(values.len()).filter(|it| it[0] < 0.0).flatten().for_each(|it| *it = -*it);
        Ok(())
    }

    fn pull_back(&self, arguments: Arguments<'_>, both: &[f64], by: &[f64], gradients: Gradients<'_>, _: &mut [f64]) {
        let (order, [gradient]) = (arguments[0].len().isqrt(), gradients.split());
        let vectors = square(&both[order..]);
        let turns = vectors.transpose() * square(&by[order..]);
        let inner = Mat::from_fn(order, order, |row, column| match turns[(row, column)] - turns[(column, row)] {
            _ if row == column => by[row],
            0.0 => 0.0,
            turn => 0.5 * turn / (both[column] - both[row]),
        });
        store(gradient, (vectors * inner * vectors.transpose()).as_ref());
    }
}
