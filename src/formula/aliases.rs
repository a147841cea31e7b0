//! Columns that are linear combinations of earlier ones, of which the data say nothing.

use std::collections::BTreeMap;

use priorwise_samplers::simd::dot;
use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::matrix::Matrix;
use super::memory::mean_and_sd;
use crate::error::Result;
use crate::text::listing;

/// A column is aliased if its residual is under this share of its spread.
const RESIDUAL: f64 = 1e-6;
/// A spread under this share of the mean is rounding.
const ROUNDING: f64 = 1e-14;

/// In the rows of the fit, `name = constant + Σ weight × column`, to within `tolerance`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Alias {
    pub name: String,
    constant: f64,
    weights: Vec<(String, f64)>,
    tolerance: f64,
}

/// By a Cholesky factor of the columns' correlations, in their order. With fewer rows than columns, some would be
/// aliased by chance, so only constant ones count.
///
/// Also gives each other column its sd over that of its residual given the rest: the root of its variance inflation
/// factor.
pub(super) fn find(matrix: &Matrix, has_intercept: bool) -> (Vec<Alias>, BTreeMap<String, f64>) {
    let (count, is_centred) = (matrix.names.len(), has_intercept || !matrix.cells.is_empty());
    let centre = |column| {
        if is_centred && !matrix.cells.contains(&column) { mean_and_sd(&matrix.column(column))[0] } else { 0.0 }
    };
    let (centres, mut centred) = (Vec::from_iter((0..count).map(centre)), matrix.clone());
    let left = centred.centre(&centres);
    // For each column that is kept: its position, its norm and its row of the factor.
    let (mut kept, mut aliases) = (Vec::<(usize, f64, Vec<f64>)>::new(), Vec::new());
    for column in matrix.cells.clone().chain((0..count).filter(|column| !matrix.cells.contains(column))) {
        let mut values = Vec::from_iter(centred.column(column).iter().map(|value| value - left[column]));
        let ([mean, sd], rows) = (mean_and_sd(&values), values.len() as f64);
        let (norm, mut row) = ((sd * (rows - 1.0).sqrt()).hypot(mean * rows.sqrt()), Vec::new());
        if norm > ROUNDING * centres[column].abs() * rows.sqrt() {
            if matrix.rows() < count + usize::from(has_intercept) {
                continue;
            }
            values.iter_mut().for_each(|value| *value /= norm);
            let (products, sum) = (centred.products(&values), values.iter().sum::<f64>());
            for (place, (other, norm, theirs)) in kept.iter().enumerate() {
                row.push(
                    ((products[*other] - left[*other] * sum) / norm - dot(&row, &theirs[..place])) / theirs[place],
                );
            }
            let residual = 1.0 - dot(&row, &row);
            if residual > RESIDUAL * RESIDUAL {
                row.push(residual.sqrt());
                kept.push((column, norm, row));
                continue;
            }
        }
        let (mut constant, mut weights) = (centres[column], Vec::new());
        while let Some(last) = row.pop() {
            let (other, size, theirs) = &kept[row.len()];
            let share = last / theirs[row.len()];
            row.iter_mut().zip(theirs).for_each(|(entry, theirs)| *entry -= share * theirs);
            if share.abs() > RESIDUAL {
                constant -= share * norm / size * centres[*other];
                weights.insert(0, (matrix.names[*other].clone(), share * norm / size));
            }
        }
        let tolerance = 100.0 * (RESIDUAL * norm + ROUNDING * centres[column].abs());
        aliases.push(Alias { name: matrix.names[column].clone(), constant, weights, tolerance });
    }
    // The norm of a column of the factor's inverse.
    let inflation = |first: usize| {
        let mut solved = Vec::new();
        for (place, (.., row)) in kept.iter().enumerate().skip(first) {
            solved.push((f64::from(place == first) - dot(&row[first..place], &solved)) / row[place]);
        }
        (matrix.names[kept[first].0].clone(), dot(&solved, &solved).sqrt())
    };
    (aliases, (0..kept.len()).map(inflation).collect())
}

impl Alias {
    fn relation(&self) -> String {
        match &self.weights[..] {
            [] => format!("is {} in every row", self.constant),
            others => format!("is aliased with {}", listing(others.iter().map(|it| format!("`{}`", it.0)), 5)),
        }
    }

    pub fn note(&self) -> String {
        format!("Left out the column `{}`, which {}.", self.name, self.relation())
    }

    /// Refuses new rows in which the column differs, since its effect is not known.
    pub fn check(&self, matrix: &Matrix, frame: &Frame) -> Result<()> {
        let mut gaps = vec![self.constant; matrix.rows()];
        for (name, weight) in self.weights.iter().map(|it| (&it.0, it.1)).chain([(&self.name, -1.0)]) {
            let column = matrix.names.iter().position(|known| known == name).map(|column| matrix.column(column));
            gaps.iter_mut().zip(column.unwrap_or_default()).for_each(|(gap, value)| *gap += weight * value);
        }
        let Some(row) = gaps.iter().position(|gap| gap.abs() > self.tolerance) else { return Ok(()) };
        let (name, relation) = (&self.name, self.relation());
        Err(frame
            .error(row, format!("the prediction needs the effect of `{name}`, which {relation} in the fit's data")))
    }
}
