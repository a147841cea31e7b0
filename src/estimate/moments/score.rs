//! Score matching (Hyvärinen, 2005), which fits a density without its normalising constant.

use std::f64::consts::GOLDEN_RATIO;

use nalgebra::DMatrix;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::optimize::OptimumStatus;
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::{Space, Support};

use super::{Matched, Search};
use crate::distributions::multivariate::factor::check_finite;
use crate::error::{Error, Result};
use crate::math::centred_sums;
use crate::run::sum_over_rows;

/// The step of the five-point differences, in units of the data's spread. It balances rounding
/// against truncation, and leaves room for features narrower than the spread.
const STEP: f64 = 5e-3;
/// The step shrinks until halving it changes the loss by less than this share.
const AGREEMENT: f64 = 1e-2;
const LEAST_STEP: f64 = STEP / 300.0;
/// In far more rows than this, the searches from random starts use this many. One search on all rows follows.
const SEARCHED_ROWS: usize = 10_000;
const METHOD: &str = "score matching";

/// Fits a smooth density that is known only up to a factor, which may depend on the parameters.
///
/// It minimises the squared distance between the gradients of the model's and the data's log
/// densities. Unlike the paper, it first maps the data to unconstrained coordinates and divides
/// each by its spread, so bounded data is handled and units do not matter. Derivatives in the data
/// are differences: a pass costs `4 d + 1` calls for each row of `d` numbers.
///
/// ```
/// use priorwise::{Space, Support, estimate::ScoreMatching, nalgebra::DMatrix};
/// let data = DMatrix::from_column_slice(3, 1, &[1.0, 2.0, 6.0]);
/// let space = Space::new().scalar("mean", Support::Real).scalar("precision", Support::Positive);
/// let matched = ScoreMatching::default().seed(1).fit(&space, &data, |theta, x| {
///     -0.5 * theta[1] * (x[0] - theta[0]).powi(2)
/// })?;
/// assert!((matched.get("mean")?[0] - 3.0).abs() < 1e-4);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ScoreMatching {
    search: Search,
    support: Support,
}

impl Default for ScoreMatching {
    fn default() -> Self {
        Self { search: Search::default(), support: Support::Real }
    }
}

impl ScoreMatching {
    super::search_setters!();

    /// Sets where each row of data lives. The default is [`Support::Real`], and the estimates are
    /// wrong if the density in fact stops at a bound.
    pub fn support(self, support: Support) -> Self {
        Self { support, ..self }
    }

    /// `data` has one observation in each row. `log_density(parameters, row)` may leave out any
    /// term that does not involve the row.
    pub fn fit(
        &self,
        space: &Space,
        data: &DMatrix<f64>,
        log_density: impl Fn(&[f64], &[f64]) -> f64 + Sync,
    ) -> Result<Matched> {
        let points = self.unconstrained(data)?;
        let columns = points.row_iter().enumerate().map(|(index, it)| Column::of(it.iter().copied().collect(), index));
        let columns = columns.collect::<Result<Vec<Column>>>()?;
        let mean_loss = |points: &DMatrix<f64>, steps: &[f64], parameters: &[f64]| {
            let total = sum_over_rows(points.ncols(), |rows| {
                let mut row = vec![0.0; data.ncols()];
                let points = &points.as_slice()[rows.start * steps.len()..rows.end * steps.len()];
                loss(points, steps, |point| match self.support {
                    Support::Real => log_density(parameters, point),
                    support => support.constrain(point, &mut row) + log_density(parameters, &row),
                })
            });
            total / points.ncols() as f64
        };
        let mut search = Search { seed: Some(seed_or_fresh(self.search.seed)), ..self.search.clone() };

        let sample = some_columns(&points);

        // From far away, differences across a narrow sample are all rounding error. So a search with no
        // start first fits the sample stretched about its median, and follows it as it shrinks.
        let farthest = columns.iter().map(|column| column.median.abs() / column.spread).fold(0.0, f64::max);
        let stages = if search.mode.start.is_some() { 0 } else { farthest.log10() as i32 - 1 };
        for stretch in (1..=stages).rev().map(|stage| 10_f64.powi(stage)) {
            let wider: Vec<Column> = columns.iter().map(|column| column.stretched(stretch)).collect();
            let stretched = sample.as_ref().unwrap_or(&points).map_with_location(|index, _, x| {
                wider[index].median + (x - wider[index].median) * (wider[index].spread / columns[index].spread)
            });
            let steps: Vec<f64> = wider.iter().map(|column| column.step(STEP)).collect();
            let found = search.minimise(METHOD, space, &|at| mean_loss(&stretched, &steps, at) / (STEP * STEP));
            search.mode.start = found.ok().filter(|it| it.status == OptimumStatus::Converged).map(|it| it.values);
        }

        let loss_of = |points: &DMatrix<f64>, share: f64, parameters: &[f64]| {
            let steps: Vec<f64> = columns.iter().map(|column| column.step(share)).collect();
            mean_loss(points, &steps, parameters) / (share * share)
        };
        let found = sample.and_then(|sample| search.minimise(METHOD, space, &|at| loss_of(&sample, STEP, at)).ok());
        if let Some(found) = found.filter(|it| it.status == OptimumStatus::Converged) {
            (search.mode.start, search.mode.restarts) = (Some(found.values), 1);
        }
        let loss_by = |share: f64, parameters: &[f64]| loss_of(&points, share, parameters);
        let mut share = STEP;
        loop {
            let matched = search.minimise(METHOD, space, &|parameters| loss_by(share, parameters))?;
            let finer = catch_panic(|| Ok::<_, Error>(loss_by(0.5 * share, &matched.values)))?;
            let is_resolved = (finer - matched.loss).abs() <= AGREEMENT * finer.abs();
            share *= 0.25;
            if is_resolved || share < LEAST_STEP && matched.status != OptimumStatus::Converged {
                return Ok(matched);
            }
            if share < LEAST_STEP {
                return Err(Error::invalid(
                    "score matching needs a smooth density, but the loss keeps changing with the step of its \
                     differences; look for a kink, or centre the data",
                ));
            }
        }
    }

    /// The data in unconstrained coordinates, one observation in each column.
    fn unconstrained(&self, data: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        if data.is_empty() {
            return Err(Error::invalid("score matching needs data, but there is none"));
        }
        let layout = Space::new().vector("data", data.ncols(), self.support);
        layout.validate()?;
        if self.support.is_discrete() {
            return Err(Error::invalid("score matching needs continuous data, not integers"));
        }
        check_finite(data, "the data")?;
        let (rows, mut points) = (data.transpose(), DMatrix::zeros(layout.dimension(), data.nrows()));
        let pairs = rows.as_slice().chunks(layout.len()).zip(points.as_mut_slice().chunks_mut(layout.dimension()));
        for ((row, point), number) in pairs.zip(1usize..) {
            if !self.support.contains(row) {
                return Err(Error::invalid(format!("row {number} of the data lies outside {:?}", self.support)));
            }
            self.support.unconstrain(row, point);
        }
        Ok(points)
    }
}

/// If there are many, a sample that is spread evenly, by the golden ratio so as to follow no period.
fn some_columns(points: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let place = |count: usize| ((count as f64 * GOLDEN_RATIO).fract() * points.ncols() as f64) as usize;
    (points.ncols() > 4 * SEARCHED_ROWS).then(|| points.select_columns(&Vec::from_iter((0..SEARCHED_ROWS).map(place))))
}

/// Where one coordinate of the data lies.
struct Column {
    median: f64,
    /// The interquartile range, which heavy tails do not inflate.
    spread: f64,
}

impl Column {
    fn of(mut values: Vec<f64>, coordinate: usize) -> Result<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let (count, _, squares) = centred_sums(&values);
        let range = values[values.len() * 3 / 4] - values[values.len() / 4];
        let spread = if range > 0.0 { range } else { (squares / count).sqrt() };
        if !spread.is_normal() {
            return Err(Error::invalid(format!("column {} of the data must vary, by a finite amount", coordinate + 1)));
        }
        Ok(Self { median: values[values.len() / 2], spread })
    }

    /// The column up to `factor` times as wide, as long as it stays well clear of 0.
    fn stretched(&self, factor: f64) -> Self {
        Self { spread: (factor * self.spread).min(0.1 * self.median.abs()).max(self.spread), ..*self }
    }

    /// This share of the spread, rounded so that adding it to a value is exact.
    fn step(&self, share: f64) -> f64 {
        let size = 2.0 * self.median.abs();
        (size + share * self.spread) - size
    }
}

/// The sum over observations of `|gradient|^2 + 2 laplacian`, in units of the steps.
fn loss(points: &[f64], steps: &[f64], mut log_density: impl FnMut(&[f64]) -> f64) -> f64 {
    let (mut moved, mut total) = (vec![0.0; steps.len()], 0.0);
    for point in points.chunks(steps.len()) {
        moved.copy_from_slice(point);
        let centre = log_density(point);
        for (index, step) in steps.iter().enumerate() {
            let [far_left, left, right, far_right] = [-2.0, -1.0, 1.0, 2.0].map(|multiple| {
                moved[index] = point[index] + multiple * step;
                log_density(&moved) - centre
            });
            moved[index] = point[index];
            let slope = (8.0 * (right - left) - (far_right - far_left)) / 12.0;
            let curvature = (16.0 * (right + left) - (far_right + far_left)) / 12.0;
            total += slope * slope + 2.0 * curvature;
        }
    }
    total
}
