//! Transforms of Cholesky factors. Unconstrained coordinates run along the rows of the triangle.
//!
//! A correlation factor is built from canonical partial correlations `tanh(u)` (Lewandowski,
//! Kurowicka and Joe, 2009); a covariance factor has the log of its diagonal as coordinates.

use std::f64::consts::LN_2;

/// `ln(sech u)`, which is half the log of `1 - tanh(u)^2`.
fn ln_sech(u: f64) -> f64 {
    LN_2 - u.abs() - (-2.0 * u.abs()).exp().ln_1p()
}

/// Where the coordinates of a row of a correlation factor begin.
fn row_start(row: usize) -> usize {
    row * row.saturating_sub(1) / 2
}

pub(super) fn constrain_correlation(unconstrained: &[f64], factor: &mut [f64]) -> f64 {
    let size = factor.len().isqrt();
    let mut log_jacobian = 0.0;
    factor.fill(0.0);
    for row in 0..size {
        let mut log_length_left = 0.0_f64;
        for (column, &u) in unconstrained[row_start(row)..][..row].iter().enumerate() {
            let log_shrink = ln_sech(u);
            factor[row + column * size] = u.tanh() * log_length_left.exp();
            log_jacobian += 2.0 * log_shrink + log_length_left;
            log_length_left += log_shrink;
        }
        factor[row + row * size] = log_length_left.exp();
    }
    log_jacobian
}

pub(super) fn unconstrain_correlation(factor: &[f64], unconstrained: &mut [f64]) {
    let size = factor.len().isqrt();
    for row in 1..size {
        let mut later_length = factor[row + row * size];
        for column in (0..row).rev() {
            let element = factor[row + column * size];
            unconstrained[row_start(row) + column] = (element / later_length).asinh();
            later_length = later_length.hypot(element);
        }
    }
}

pub(super) fn pull_back_correlation(
    unconstrained: &[f64],
    factor: &[f64],
    factor_gradient: &[f64],
    jacobian_weight: f64,
    gradient: &mut [f64],
) {
    let size = factor.len().isqrt();
    for row in 1..size {
        let diagonal = row + row * size;
        let mut later_length = factor[diagonal];
        let mut later = factor_gradient[diagonal] * factor[diagonal];
        for column in (0..row).rev() {
            let (element, coordinate) = (row + column * size, row_start(row) + column);
            let u = unconstrained[coordinate];
            let sech_powers = jacobian_weight * (row - column + 1) as f64;
            gradient[coordinate] =
                factor_gradient[element] * later_length / u.cosh() - u.tanh() * (later + sech_powers);
            later += factor_gradient[element] * factor[element];
            later_length = later_length.hypot(factor[element]);
        }
    }
}

/// The offset of each element of the lower triangle, and whether it is on the diagonal.
fn triangle(elements: usize) -> impl Iterator<Item = (usize, bool)> {
    let size = elements.isqrt();
    (0..size).flat_map(move |row| (0..=row).map(move |column| (row + column * size, row == column)))
}

pub(super) fn constrain_covariance(unconstrained: &[f64], factor: &mut [f64]) -> f64 {
    let mut log_jacobian = 0.0;
    factor.fill(0.0);
    for ((element, on_diagonal), &u) in triangle(factor.len()).zip(unconstrained) {
        factor[element] = if on_diagonal { u.exp() } else { u };
        log_jacobian += if on_diagonal { u } else { 0.0 };
    }
    log_jacobian
}

pub(super) fn unconstrain_covariance(factor: &[f64], unconstrained: &mut [f64]) {
    for ((element, on_diagonal), u) in triangle(factor.len()).zip(unconstrained) {
        *u = if on_diagonal { factor[element].ln() } else { factor[element] };
    }
}

pub(super) fn pull_back_covariance(
    factor: &[f64],
    factor_gradient: &[f64],
    jacobian_weight: f64,
    gradient: &mut [f64],
) {
    for ((element, on_diagonal), slope) in triangle(factor.len()).zip(gradient) {
        let by_element = factor_gradient[element];
        *slope = if on_diagonal { by_element * factor[element] + jacobian_weight } else { by_element };
    }
}
