//! The normal distribution with a sparse precision matrix.

use std::sync::Arc;

use priorwise_samplers::random::fill_normal;
use priorwise_samplers::{Shape, Stream, Support};

use super::{Event, Extent, Joint, Rank, Rule};
use crate::compiler::Expr;
use crate::compiler::graph::{Arguments, Gradients, Primitive};
use crate::distributions::Domain;
use crate::distributions::multivariate::normal;
use crate::error::{Error, Result};
use crate::math::sparse::SparsePrecision;
use crate::model::law::Distribution;

const INDEFINITE: &str = "the precision of SparseNormal is not positive definite";

/// A normal vector whose precision matrix has few entries: a Gaussian Markov random field.
#[derive(Clone, Copy, Debug)]
pub struct SparseNormal;

impl SparseNormal {
    /// `values` has one number for each of the `entries`, which are a row and a column counted from 0. Give one
    /// triangle, since each entry also stands for its mirror image. Entries in one place add up. `mean` is one number,
    /// or a vector.
    pub fn new(mean: impl Into<Expr>, entries: &[[usize; 2]], values: impl Into<Expr>) -> Distribution {
        let (values, len) = (values.into(), entries.iter().flatten().max().map_or(0, |last| last.saturating_add(1)));
        let refuse = Distribution::refused;
        if values.len() != entries.len() {
            return refuse(
                values.fault().unwrap_or_else(|| {
                    format!("SparseNormal has {} values for {} entries", values.len(), entries.len())
                }),
            );
        } else if len == 0 || len > entries.iter().filter(|[row, column]| row == column).count() {
            return refuse("SparseNormal needs an entry in each place of its diagonal".into());
        }
        let Some(precision) = SparsePrecision::new(len, entries).map(Arc::new) else {
            return refuse("the factor of the precision of SparseNormal would be too large".into());
        };
        let [rows, columns] = [0, 1].map(|side| entries.iter().map(|entry| entry[side]).collect());
        Distribution::joint(
            Field { len, precision, rows, columns },
            [mean.into().broadcast(len), values.bare().reshape(entries.len())],
        )
    }
}

struct Field {
    len: usize,
    precision: Arc<SparsePrecision>,
    rows: Vec<usize>,
    columns: Vec<usize>,
}

impl Joint for Field {
    fn name(&self) -> &'static str {
        "SparseNormal"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        &[("mean", Extent::List, Rule::Within(Domain::Real)), ("values", Extent::List, Rule::Within(Domain::Real))]
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Real
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        Some(self.len.into())
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        let (offset, values) = (x - arguments[0], arguments[1]);
        let counts = Vec::from_iter(
            self.rows.iter().zip(&self.columns).map(|(row, column)| if row == column { 1.0 } else { 2.0 }),
        );
        let distance = (values * counts * offset.gather(&self.rows) * offset.gather(&self.columns)).sum();
        normal::log_density(self.len, distance, -Expr::apply(LogDeterminant(self.precision.clone()), [values]))
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        fill_normal(value, rng);
        self.precision.factor(event.matrix(1).as_slice()).ok_or_else(|| Error::invalid(INDEFINITE))?.colour(value);
        value.iter_mut().zip(&event.matrix(0)).for_each(|(value, mean)| *value += mean);
        Ok(())
    }

    fn mean(&self, event: Event<'_>, mean: &mut [f64]) -> Result<()> {
        mean.copy_from_slice(event.matrix(0).as_slice());
        Ok(())
    }
}

struct LogDeterminant(Arc<SparsePrecision>);

impl Primitive for LogDeterminant {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn scratch_len(&self) -> usize {
        self.0.entry_count()
    }

    /// The gradient is taken here too, while the factor is at hand.
    fn forward(&self, values: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String> {
        let mut factored = self.0.factor(&values[0]).ok_or(INDEFINITE)?;
        output[0] = factored.log_determinant;
        scratch.copy_from_slice(&factored.slopes());
        Ok(())
    }

    fn pull_back(&self, _: Arguments<'_>, _: &[f64], by: &[f64], mut gradients: Gradients<'_>, scratch: &mut [f64]) {
        gradients.get(0).unwrap_or_default().iter_mut().zip(scratch).for_each(|(own, slope)| *own = by[0] * *slope);
    }
}
