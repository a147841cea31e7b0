//! Dense products, Cholesky factors and triangular solves on flat slices, without allocation.

use fearless_simd::Level;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(total: &mut [f64], factor: f64, term: &[f64]) {
    total.iter_mut().zip(term).for_each(|(total, term)| *total += factor * term);
}

pub(super) fn multiply(_: Level, left: &[f64], rows: usize, is_transposed: bool, right: &[f64], result: &mut [f64]) {
    let columns = left.len() / rows;
    let (inner, outer) = if is_transposed { (rows, columns) } else { (columns, rows) };
    for (result, right) in result.chunks_mut(outer).zip(right.chunks(inner)) {
        if is_transposed {
            result.iter_mut().zip(left.chunks(rows)).for_each(|(x, column)| *x = dot(column, right));
        } else {
            result.fill(0.0);
            left.chunks(rows).zip(right).for_each(|(column, &factor)| add_scaled(result, factor, column));
        }
    }
}

/// Left-looking, a column at a time. A matrix that is not positive definite gives NaN.
pub(super) fn cholesky(_: Level, matrix: &[f64], order: usize, factor: &mut [f64]) {
    factor.copy_from_slice(matrix);
    for j in 0..order {
        let (done, rest) = factor.split_at_mut(j * order);
        let (above, column) = rest[..order].split_at_mut(j);
        above.fill(0.0);
        done.chunks(order).for_each(|earlier| add_scaled(column, -earlier[j], &earlier[j..]));
        let root = if column[0] > 0.0 { column[0].sqrt() } else { f64::NAN };
        column.iter_mut().for_each(|x| *x /= root);
    }
}

/// The steps of [`cholesky`] in reverse.
pub(super) fn cholesky_pull_back(_: Level, factor: &[f64], by_factor: &[f64], order: usize, gradient: &mut [f64]) {
    gradient.copy_from_slice(by_factor);
    for j in (0..order).rev() {
        let (pending, rest) = gradient.split_at_mut(j * order);
        let (above, slopes) = rest[..order].split_at_mut(j);
        let column = &factor[j * order + j..(j + 1) * order];
        above.fill(0.0);
        slopes[1..].iter_mut().for_each(|slope| *slope /= column[0]);
        slopes[0] = (slopes[0] - dot(&slopes[1..], &column[1..])) / (2.0 * column[0]);
        for (earlier_slopes, earlier) in pending.chunks_mut(order).zip(factor.chunks(order)) {
            add_scaled(&mut earlier_slopes[j..], -earlier[j], slopes);
            earlier_slopes[j] -= dot(slopes, &earlier[j..]);
        }
    }
}

pub(super) fn solve(_: Level, lower: &[f64], order: usize, is_transposed: bool, right: &[f64], result: &mut [f64]) {
    result.copy_from_slice(right);
    for x in result.chunks_mut(order) {
        for step in 0..order {
            let j = if is_transposed { order - 1 - step } else { step };
            let (pivot, below) = (lower[j * order + j], &lower[j * order + j + 1..(j + 1) * order]);
            if is_transposed {
                x[j] = (x[j] - dot(below, &x[j + 1..])) / pivot;
            } else {
                x[j] /= pivot;
                let solved = x[j];
                add_scaled(&mut x[j + 1..], -solved, below);
            }
        }
    }
}
