//! The directions in which rescaled warm-up draws differ most from a standard normal.

use nalgebra::{DMatrix, SymmetricEigen};

use super::estimate::Centred;

/// Added to covariances, relative to their mean eigenvalue, so that they can be inverted.
const RIDGE: f64 = 1e-10;
const POWER_ITERATIONS: usize = 2;

/// `rank` orthonormal columns: the axes of the metric within the subspace that needs it most.
pub(super) fn directions(draws: &Centred, rank: usize) -> Option<DMatrix<f64>> {
    if rank == draws.positions.nrows() {
        return axes(draws);
    }
    let basis = leading_subspace(draws, rank);
    Some(&basis * axes(&draws.project(&basis))?)
}

/// Subspace iteration on `C_x - C_g`, the covariance of the draws less that of the gradients. That is the gradient of
/// the Fisher divergence at the diagonal metric, and its two terms share their sampling noise, which cancels.
fn leading_subspace(draws: &Centred, rank: usize) -> DMatrix<f64> {
    let spacing = draws.positions.ncols() / rank;
    let picked: Vec<usize> = (0..rank).map(|index| index * spacing).collect();
    let mut basis = draws.positions.select_columns(&picked);
    if let Some(gradients) = &draws.gradients {
        basis += gradients.select_columns(&picked);
    }
    for _ in 0..POWER_ITERATIONS {
        let across = basis.transpose();
        let apply = |columns: &DMatrix<f64>| columns * (&across * columns).transpose();
        let mut image = apply(&draws.positions);
        if let Some(gradients) = &draws.gradients {
            image -= apply(gradients);
        }
        basis = image.qr().q();
    }
    basis
}

/// The eigenvectors of the `S` that solves `S C_g S = C_x`, or of `C_x` itself.
fn axes(Centred { positions, gradients }: &Centred) -> Option<DMatrix<f64>> {
    let mut metric = scatter(positions);
    if let Some(gradients) = gradients {
        // With C_g = L L', S = L^-T (L' C_x L)^(1/2) L^-1.
        let factor = scatter(gradients).cholesky()?.unpack();
        let inner = eigen(factor.transpose() * metric * &factor)?;
        let roots = DMatrix::from_diagonal(&inner.eigenvalues.map(|value| value.max(0.0).powf(0.25)));
        let half = factor.tr_solve_lower_triangular(&(inner.eigenvectors * roots))?;
        metric = &half * half.transpose();
    }
    Some(eigen(metric)?.eigenvectors)
}

fn scatter(columns: &DMatrix<f64>) -> DMatrix<f64> {
    let (size, product) = (columns.nrows(), columns * columns.transpose());
    let mean_eigenvalue = product.trace() / size as f64;
    product / mean_eigenvalue + DMatrix::identity(size, size) * RIDGE
}

/// The eigenvalues and vectors of a symmetric matrix, if it is finite.
pub fn eigen(matrix: DMatrix<f64>) -> Option<SymmetricEigen<f64, nalgebra::Dyn>> {
    let (is_finite, sweeps) = (matrix.iter().all(|value| value.is_finite()), 100 * matrix.nrows());
    is_finite.then(|| matrix.try_symmetric_eigen(f64::EPSILON, sweeps))?
}
