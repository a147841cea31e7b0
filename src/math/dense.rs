//! Dense products, Cholesky factors and triangular solves on flat slices. Small ones allocate nothing, and
//! large factors do most of their work in nalgebra's matrix product.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use nalgebra::{DMatrixView, DMatrixViewMut, Dyn};
use priorwise_samplers::simd::{LANES, add_scaled_in, dot_in, first_lanes, load, splat, store, vectorised};

/// From about this order on, a matrix and its factor leave the second-level cache, and blocked algorithms are faster.
const BLOCKED: usize = 256;
/// The columns that a blocked algorithm takes at a time.
const PANEL: usize = 48;

/// Some columns of a matrix, each with a factor.
#[derive(Clone, Copy)]
pub(crate) struct Combination<'a> {
    pub(crate) columns: &'a [f64],
    /// The distance between columns.
    pub(crate) stride: usize,
    pub(crate) factors: &'a [f64],
    /// The distance between factors.
    pub(crate) factor_stride: usize,
    pub(crate) count: usize,
}

impl Combination<'_> {
    /// Writes the sum of the scaled columns, keeping the partial sums in registers.
    #[inline(always)]
    pub(crate) fn write<S: Simd>(self, simd: S, result: &mut [f64]) {
        let len = result.len();
        if len < LANES {
            for (row, x) in result.iter_mut().enumerate() {
                *x = (0..self.count)
                    .map(|k| self.columns[k * self.stride + row] * self.factors[k * self.factor_stride])
                    .sum();
            }
            return;
        }
        let mut start = 0;
        while start < len {
            match (len - start).div_ceil(LANES) {
                1 => self.write_blocks::<S, 1>(simd, len - LANES, LANES, result),
                2 => self.write_blocks::<S, 2>(simd, start, len - start, result),
                3 => self.write_blocks::<S, 3>(simd, start, len - start, result),
                _ => self.write_blocks::<S, 4>(simd, start, (len - start).min(4 * LANES), result),
            }
            start += 4 * LANES;
        }
    }

    /// Writes `len` rows from `start`. The last block reaches back over the one before it.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn write_blocks<S: Simd, const BLOCKS: usize>(self, simd: S, start: usize, len: usize, result: &mut [f64]) {
        let offset = |block: usize| if block + 1 < BLOCKS { block * LANES } else { len - LANES };
        let mut sums = [splat(simd, 0.0); BLOCKS];
        for k in 0..self.count {
            let column = &self.columns[k * self.stride + start..][..len];
            let factor = splat(simd, self.factors[k * self.factor_stride]);
            for (block, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, column, offset(block)).mul_add(factor, *sum);
            }
        }
        for (block, sum) in sums.into_iter().enumerate() {
            store(sum, result, start + offset(block));
        }
    }
}

pub(crate) fn multiply(
    level: Level,
    left: &[f64],
    rows: usize,
    is_transposed: bool,
    right: &[f64],
    result: &mut [f64],
) {
    let count = left.len() / rows;
    vectorised!(level, simd => {
        if is_transposed {
            for (result, right) in result.chunks_mut(count).zip(right.chunks(rows)) {
                for (x, column) in result.iter_mut().zip(left.chunks(rows)) {
                    *x = dot_in(simd, column, right);
                }
            }
            return;
        }
        for (result, factors) in result.chunks_mut(rows).zip(right.chunks(count)) {
            Combination { columns: left, stride: rows, factors, factor_stride: 1, count }.write(simd, result);
        }
    });
}

/// Where to start in a column, so as to cover the rows from `first` on in whole blocks if there is
/// room. The extra rows lie above the diagonal, and are overwritten.
fn block_start(first: usize, order: usize) -> usize {
    order.saturating_sub((order - first).next_multiple_of(LANES))
}

/// `panel - left right`, in the rows from `first` on. Columns of `panel` and `left` are `order` apart.
fn subtract_product(panel: &mut [f64], order: usize, first: usize, left: &[f64], right: DMatrixView<'_, f64, Dyn>) {
    let (rows, (inner, width)) = (order - first, right.shape());
    let left = DMatrixView::from_slice_with_strides(&left[first..], rows, inner, 1, order);
    let mut panel = DMatrixViewMut::from_slice_with_strides_mut(&mut panel[first..], rows, width, 1, order);
    panel.gemm(-1.0, &left, &right, 1.0);
}

/// Left-looking (Golub and Van Loan, section 4.2). A matrix that is not positive definite gives NaN.
pub(crate) fn cholesky(level: Level, matrix: &[f64], order: usize, factor: &mut [f64]) {
    if order < BLOCKED {
        return factor_panel(level, matrix, order, 0, factor);
    }
    let mut given = Vec::new();
    for (first, panel) in (0..order).step_by(PANEL).zip(matrix.chunks(PANEL * order)) {
        let (done, rest) = factor.split_at_mut(first * order);
        panel.clone_into(&mut given);
        if first > 0 {
            let beside = DMatrixView::from_slice_with_strides(&done[first..], first, panel.len() / order, order, 1);
            subtract_product(&mut given, order, first, done, beside);
        }
        factor_panel(level, &given, order, first, &mut rest[..panel.len()]);
    }
}

/// The factor's columns from `first` on, from those of the matrix less the products of all earlier columns.
fn factor_panel(level: Level, given: &[f64], order: usize, first: usize, factor: &mut [f64]) {
    vectorised!(level, simd => {
        for (count, given) in given.chunks_exact(order).enumerate() {
            let (j, (done, rest)) = (first + count, factor.split_at_mut(count * order));
            let (column, start) = (&mut rest[..order], block_start(j, order));
            let (columns, factors) = (done.get(start..).unwrap_or_default(), done.get(j..).unwrap_or_default());
            Combination { columns, stride: order, factors, factor_stride: order, count }
                .write(simd, &mut column[start..]);
            let pivot = given[j] - column[j];
            let root = if pivot > 0.0 { pivot.sqrt() } else { f64::NAN };
            finish_column(simd, column, given, j, root / pivot);
        }
    });
}

/// Sets a column to `(given - column) * scale` from row `first` on, and to 0 above.
#[inline(always)]
fn finish_column<S: Simd>(simd: S, column: &mut [f64], given: &[f64], first: usize, scale: f64) {
    let mut end = column.len();
    if end < LANES {
        for (row, (x, given)) in column.iter_mut().zip(given).enumerate() {
            *x = if row < first { 0.0 } else { (given - *x) * scale };
        }
        return;
    }
    // The top block may overlap the next one, so it is read before and written after the others.
    let top = load(simd, column, 0);
    loop {
        let start = end.saturating_sub(LANES);
        let sums = if start == 0 { top } else { load(simd, column, start) };
        let values = (load(simd, given, start) - sums) * scale;
        store(first_lanes(simd, first.saturating_sub(start)).select(splat(simd, 0.0), values), column, start);
        if start == 0 {
            return;
        }
        end = start;
    }
}

/// The gradient of the lower triangle that [`cholesky`] read, from that of its factor.
///
/// These are its steps in reverse (Murray, arXiv 1602.07527). The finished corner of the gradient is kept symmetric,
/// with its diagonal doubled, which makes each step one product of that corner and columns of the factor.
pub(crate) fn cholesky_pull_back(level: Level, factor: &[f64], by_factor: &[f64], order: usize, gradient: &mut [f64]) {
    if order < BLOCKED {
        pull_back_panel(level, factor, by_factor, order, 0, gradient);
    } else {
        let mut given = Vec::new();
        for (first, panel) in (0..order).step_by(PANEL).zip(by_factor.chunks(PANEL * order)).rev() {
            let (own, end) = (&factor[first * order..][..panel.len()], first + panel.len() / order);
            panel.clone_into(&mut given);
            if end < order {
                let below = DMatrixView::from_slice_with_strides(&own[end..], order - end, end - first, 1, order);
                subtract_product(&mut given, order, end, &gradient[end * order..], below);
            }
            pull_back_panel(level, factor, &given, order, first, gradient);
        }
    }
    for (j, slopes) in gradient.chunks_exact_mut(order).enumerate() {
        slopes[..j].fill(0.0);
        slopes[j] *= 0.5;
    }
}

/// The gradient's columns from `first` on, from those of the factor's gradient less the share of the corner beyond.
fn pull_back_panel(level: Level, factor: &[f64], given: &[f64], order: usize, first: usize, gradient: &mut [f64]) {
    let end = first + given.len() / order;
    vectorised!(level, simd => {
        for (j, given) in (first..end).zip(given.chunks_exact(order)).rev() {
            let (slopes, corner) = gradient[j * order..].split_at_mut(order);
            let column = &factor[j * order..][..order];
            let (start, below, scale) = (block_start(j + 1, order), &column[j + 1..], column[j].recip());
            let columns = corner.get(start..).unwrap_or_default();
            Combination { columns, stride: order, factors: below, factor_stride: 1, count: end - j - 1 }
                .write(simd, &mut slopes[start..]);
            if end < order {
                for (sum, later) in slopes[j + 1..end].iter_mut().zip(corner.chunks_exact(order)) {
                    *sum += dot_in(simd, &later[end..], &column[end..]);
                }
            }
            finish_column(simd, slopes, given, j + 1, scale);
            slopes[j] = (given[j] - dot_in(simd, &slopes[j + 1..], below)) * scale;
            corner.chunks_exact_mut(order).zip(&slopes[j + 1..]).for_each(|(later, slope)| later[j] = *slope);
        }
    });
}

pub(crate) fn solve(level: Level, lower: &[f64], order: usize, is_transposed: bool, right: &[f64], result: &mut [f64]) {
    result.copy_from_slice(right);
    vectorised!(level, simd => {
        for step in 0..order {
            let j = if is_transposed { order - 1 - step } else { step };
            let (pivot, below) = (lower[j * order + j], &lower[j * order + j + 1..(j + 1) * order]);
            for x in result.chunks_exact_mut(order) {
                if is_transposed {
                    x[j] = (x[j] - dot_in(simd, below, &x[j + 1..])) / pivot;
                } else {
                    x[j] /= pivot;
                    let solved = x[j];
                    add_scaled_in(simd, &mut x[j + 1..], -solved, below);
                }
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;
    use rand::RngExt;

    use super::*;

    /// The gradient is `L⁻ᵀ S L⁻¹`, where `S` is symmetric and has the lower triangle of `L' by_factor`.
    #[test]
    fn factors_and_their_gradients_match_the_closed_forms_across_panels() {
        let mut rng = priorwise_samplers::random::streams(1).next().unwrap();
        for order in [3, BLOCKED - 1, BLOCKED, 6 * PANEL, 6 * PANEL + 1, 6 * PANEL + 7] {
            let [root, by_factor] = [(); 2].map(|()| DMatrix::from_fn(order, order, |_, _| rng.random::<f64>() - 0.5));
            let matrix = &root * root.transpose() + DMatrix::identity(order, order);
            let [mut factor, mut gradient] = [(); 2].map(|()| DMatrix::repeat(order, order, f64::NAN));
            cholesky(Level::new(), matrix.as_slice(), order, factor.as_mut_slice());
            let lower = matrix.cholesky().unwrap().unpack();
            assert!((&factor - &lower).norm() < 1e-10, "{order}");

            cholesky_pull_back(Level::new(), factor.as_slice(), by_factor.as_slice(), order, gradient.as_mut_slice());
            let mut known = lower.transpose() * by_factor.lower_triangle();
            known.fill_upper_triangle_with_lower_triangle();
            for _ in 0..2 {
                known = lower.tr_solve_lower_triangular(&known).unwrap().transpose();
            }
            known.set_diagonal(&(known.diagonal() / 2.0));
            assert!((gradient - known.lower_triangle()).norm() < 1e-9, "{order}");
        }
    }
}
