//! Sparse matrices by column, and products of two that are taken many times with one pattern.

use std::ops::Range;

/// A matrix in compressed sparse columns. A column's rows may come in any order, and repeated ones add up.
#[derive(Clone)]
pub(crate) struct Compressed {
    starts: Vec<u32>,
    rows: Vec<u32>,
    pub values: Vec<f64>,
}

impl Compressed {
    /// With no columns.
    pub fn new() -> Self {
        Self { starts: vec![0], rows: Vec::new(), values: Vec::new() }
    }

    pub fn begin_column(&mut self) {
        self.starts.push(self.rows.len() as u32);
    }

    /// Adds an entry to the last column.
    #[inline]
    pub fn push(&mut self, row: u32, value: f64) {
        let last = self.columns();
        self.starts[last] += 1;
        self.rows.push(row);
        self.values.push(value);
    }

    pub fn columns(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a column lies among the values.
    #[inline]
    pub fn range(&self, column: usize) -> Range<usize> {
        self.starts[column] as usize..self.starts[column + 1] as usize
    }

    #[inline]
    pub fn rows(&self, column: usize) -> impl Iterator<Item = usize> {
        self.rows[self.range(column)].iter().map(|&row| row as usize)
    }

    #[inline]
    pub fn entries(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        self.rows(column).zip(self.values[self.range(column)].iter().copied())
    }

    /// Of this matrix, which has `height` rows.
    pub fn transpose(&self, height: usize) -> Self {
        // A row's slot first counts its entries, then holds where the next one goes, and ends as its end.
        let mut starts = vec![0; height + 2];
        self.rows.iter().for_each(|&row| starts[row as usize + 2] += 1);
        (2..height + 2).for_each(|row| starts[row] += starts[row - 1]);
        let (mut rows, mut values) = (vec![0; self.rows.len()], vec![0.0; self.rows.len()]);
        for column in 0..self.columns() {
            for (row, value) in self.entries(column) {
                let place = starts[row + 1] as usize;
                (rows[place], values[place]) = (column as u32, value);
                starts[row + 1] += 1;
            }
        }
        starts.pop();
        Self { starts, rows, values }
    }

    /// Zeros where `self right` has entries, if this matrix has `height` rows.
    pub fn product_pattern(&self, height: usize, right: &Self) -> Self {
        let (mut pattern, mut last_seen) = (Self::new(), vec![usize::MAX; height]);
        for column in 0..right.columns() {
            pattern.begin_column();
            for row in right.rows(column).flat_map(|inner| self.rows(inner)) {
                if std::mem::replace(&mut last_seen[row], column) != column {
                    pattern.push(row as u32, 0.0);
                }
            }
        }
        pattern
    }

    /// Writes `self right` into its pattern, a column at a time (Gustavson, 1978).
    pub fn multiply(&self, height: usize, right: &Self, product: &mut Self) {
        let mut sums = vec![0.0; height];
        for column in 0..right.columns() {
            for (inner, factor) in right.entries(column) {
                self.entries(inner).for_each(|(row, value)| sums[row] += value * factor);
            }
            for place in product.range(column) {
                product.values[place] = std::mem::take(&mut sums[product.rows[place] as usize]);
            }
        }
    }
}
