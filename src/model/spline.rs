//! A penalised natural cubic spline, in the form of a mixed model (Wood, Generalized Additive Models, 2017, 5.3 and
//! 5.8).

use nalgebra::{DMatrix, DVector};
use priorwise_samplers::error::check_fits;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const KNOTS: std::ops::RangeInclusive<usize> = 3..=500;

/// A basis for smooth curves, which goes on as a straight line beyond the data.
///
/// Independent normal coefficients of one sd penalise the integral of the squared second derivative. At the data, the
/// basis is orthogonal to a constant and to `x`, so give those coefficients of their own. That sd is then the root mean
/// square of the curve's distance from its line.
///
/// ```
/// use priorwise::model::*;
/// let x: Vec<f64> = (0..50).map(f64::from).collect();
/// let basis = Spline::new(&x, 10)?.basis(&x);
/// let model = Model::build(|m| {
///     let wiggles = m.params("wiggles", basis.ncols(), Normal::new(0.0, m.param("sd", HalfNormal::new(1.0))));
///     m.record("curve", m.param("slope", Normal::new(0.0, 0.1)) * &x + Expr::from(&basis).matmul(wiggles));
/// })?;
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spline {
    knots: Vec<f64>,
    /// For each column of the basis, its weights on the functions of [`Self::elements`].
    columns: Vec<Vec<f64>>,
}

impl Spline {
    /// With this many knots at quantiles of the distinct values of `x`, or one at each if they are fewer. The basis has
    /// two columns fewer than that.
    pub fn new(x: &[f64], knots: usize) -> Result<Self> {
        let mut distinct = x.to_vec();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        if !KNOTS.contains(&knots) {
            return Err(Error::invalid(format!(
                "a spline has {} to {} knots, not {knots}",
                KNOTS.start(),
                KNOTS.end()
            )));
        } else if distinct.len() < *KNOTS.start() || !x.iter().all(|x| x.is_finite()) {
            return Err(Error::invalid("a spline needs finite values, of which at least 3 differ"));
        }
        let count = knots.min(distinct.len());
        check_fits(3.0 * x.len() as f64 * count as f64, || format!("a spline of {count} knots at {} values", x.len()))?;
        let knots = (0..count).map(|knot| distinct[knot * (distinct.len() - 1) / (count - 1)]).collect();
        let mut spline = Self { knots, columns: Vec::new() };
        let weights = spline.weights(&spline.elements(x)).filter(|weights| weights.iter().all(|it| it.is_finite()));
        let weights =
            weights.ok_or_else(|| Error::invalid("the values are too uneven for a spline; take their logs"))?;
        spline.columns = weights.column_iter().map(|column| column.iter().copied().collect()).collect();
        Ok(spline)
    }

    /// The knots, from the least value to the greatest.
    pub fn knots(&self) -> &[f64] {
        &self.knots
    }

    /// A row for each of `x`.
    pub fn basis(&self, x: &[f64]) -> DMatrix<f64> {
        let weight = |row, column: usize| self.columns[column].get(row).copied().unwrap_or(f64::NAN);
        self.elements(x) * DMatrix::from_fn(self.knots.len(), self.columns.len(), weight)
    }

    /// On the scale on which the knots run from 0 to 1.
    fn scaled(&self, x: f64) -> f64 {
        (x - self.knots[0]) / (self.knots[self.knots.len() - 1] - self.knots[0])
    }

    /// The columns 1 and `t`, and for each inner knot the function whose second derivative is a hat on it.
    fn elements(&self, x: &[f64]) -> DMatrix<f64> {
        DMatrix::from_fn(x.len(), self.knots.len(), |row, column| {
            let t = self.scaled(x[row]);
            if column < 2 {
                return [1.0, t][column];
            }
            let [a, b, c] = [2, 1, 0].map(|back| self.scaled(self.knots[column - back]));
            let cube = |knot: f64| (t - knot).max(0.0).powi(3) / 6.0;
            if t > c {
                0.5 * (c - a) * (t - (a + b + c) / 3.0)
            } else {
                (cube(a) - cube(b)) / (b - a) - cube(b) / (c - b)
            }
        })
    }

    fn weights(&self, elements: &DMatrix<f64>) -> Option<DMatrix<f64>> {
        let (count, inner) = (self.knots.len(), self.knots.len() - 2);
        let gap = |knot: usize| self.scaled(self.knots[knot + 1]) - self.scaled(self.knots[knot]);
        // The inner products of the hats.
        let penalty = DMatrix::from_fn(inner, inner, |i, j| match i.abs_diff(j) {
            0 => (gap(i) + gap(i + 1)) / 3.0,
            1 => gap(i.max(j)) / 6.0,
            _ => 0.0,
        });
        let mut weights = DMatrix::identity(inner, inner);
        penalty.cholesky()?.l().tr_solve_lower_triangular_mut(&mut weights);
        let (mut weights, line) = (weights.insert_rows(0, 2, 0.0), elements.columns(0, 2).into_owned());
        let fitted = line.tr_mul(&line).cholesky()?.solve(&line.tr_mul(&(elements * &weights)));
        weights.rows_mut(0, 2).copy_from(&-fitted);
        // A rotation leaves the prior as it is, and makes the columns orthogonal. The smoothest comes first.
        let basis = elements * &weights;
        let eigen = basis.tr_mul(&basis).try_symmetric_eigen(f64::EPSILON, 100 * count)?;
        let mut order: Vec<usize> = (0..inner).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let size = (eigen.eigenvalues.sum() / elements.nrows() as f64).sqrt();
        let column = |&index: &usize| -> DVector<f64> {
            let column = &weights * eigen.eigenvectors.column(index);
            &column * (column[0].signum() / size)
        };
        Some(DMatrix::from_columns(&order.iter().map(column).collect::<Vec<_>>()))
    }
}
