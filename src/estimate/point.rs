//! A maximum, with its standard errors.

use std::fmt;
use std::path::Path;

use nalgebra::DMatrix;
use priorwise_samplers::error::check_fits;
use priorwise_samplers::optimize::{Maximiser, Maximum, OptimumStatus, central_step};
use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::{Evaluator, InferenceError, LogDensity, Point, Space, Support, Weights};

use super::prediction::{Score, matched_plug_in};
use crate::draws::{Draws, Layout};
use crate::error::Result;
use crate::text::{TextTable, significant};

/// The result of [`Mle`](super::Mle) or [`Map`](super::Map). It borrows the model, for profiles.
#[derive(Clone)]
pub struct Estimate<'a> {
    pub(super) model: &'a dyn LogDensity,
    pub(super) space: Space,
    pub(super) search: Maximiser,
    pub(super) mode: Maximum,
    method: &'static str,
    seed: u64,
    /// Every parameter, then the recorded quantities.
    pub(super) layout: Layout,
    values: Vec<f64>,
    /// Times its transpose, the covariance of `values`.
    root: Option<DMatrix<f64>>,
    log_likelihood: f64,
    free_parameters: usize,
}

impl<'a> Estimate<'a> {
    pub(super) fn new(
        model: &'a dyn LogDensity,
        space: Space,
        search: Maximiser,
        mode: Maximum,
        method: &'static str,
        seed: u64,
    ) -> Result<Self> {
        let evaluator = &mut *evaluator_of(model, &space);
        let values = values_at(&space, evaluator, &mut mode.point.clone());
        let root =
            mode.covariance_root.as_ref().map(|root| delta_method(&space, evaluator, &mode, root)).transpose()?;
        let log_likelihood = evaluator.log_density(&mode.point.unconstrained, Weights::LIKELIHOOD);
        let free_parameters = space.dimension() - mode.kinks;
        let layout = Layout::of_all(&space);
        Ok(Self { model, space, search, mode, method, seed, layout, values, root, log_likelihood, free_parameters })
    }

    /// What kind of point this is.
    pub fn status(&self) -> &OptimumStatus {
        &self.mode.status
    }

    /// Whether this is a maximum inside the support.
    pub fn is_converged(&self) -> bool {
        self.mode.status == OptimumStatus::Converged
    }

    /// Every parameter in natural coordinates, as the model and a run's starts take them.
    pub fn point(&self) -> &[f64] {
        &self.mode.point.natural
    }

    /// The estimate of a scalar such as `mu`, or of an element such as `beta[2]`.
    pub fn value(&self, label: &str) -> Result<f64> {
        Ok(self.values[self.layout.column(label)?])
    }

    /// The estimate of each element of a parameter or recorded quantity.
    pub fn values(&self, name: &str) -> Result<&[f64]> {
        Ok(&self.values[self.layout.columns(name)?])
    }

    /// The standard error of a scalar or an element, from the curvature. It is an error if the
    /// curvature says nothing of it, as on a bound or at a lasso's zero.
    pub fn standard_error(&self, label: &str) -> Result<f64> {
        self.standard_error_of(self.layout.column(label)?)
    }

    /// The [`standard_error`](Self::standard_error) of each element of a variable.
    pub fn standard_errors(&self, name: &str) -> Result<Vec<f64>> {
        self.layout.columns(name)?.map(|column| self.standard_error_of(column)).collect()
    }

    fn standard_error_of(&self, column: usize) -> Result<f64> {
        let error = self.root()?.row(column).norm();
        if error > 0.0 && error.is_finite() {
            return Ok(error);
        }
        let label = self.layout.label(column);
        let message = format!("`{label}` has no standard error: it is fixed, or on a bound or a kink; try its profile");
        Err(InferenceError::Unsupported(message).into())
    }

    /// The covariance of [`point`](Self::point), given any parameters on a bound or a kink.
    pub fn covariance(&self) -> Result<DMatrix<f64>> {
        let root = self.root()?.rows(0, self.space.len());
        check_fits((root.nrows() as f64).powi(2), || "the covariance".into())?;
        Ok(root * root.transpose())
    }

    fn root(&self) -> Result<&DMatrix<f64>> {
        self.root.as_ref().ok_or_else(|| InferenceError::Unsupported(self.lack_of_curvature()).into())
    }

    fn lack_of_curvature(&self) -> String {
        let (free, limit) = (self.free_parameters, self.search.curvature_limit);
        let reason = match self.status() {
            OptimumStatus::Converged if free > limit => {
                format!("{free} dimensions are over the `curvature_limit` of {limit}")
            }
            OptimumStatus::Converged => "the curvature at the maximum is zero or undefined".into(),
            status => status.to_string(),
        };
        format!("there are no standard errors: {reason}")
    }

    /// The log likelihood at the estimate.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// What was maximised: the log likelihood, plus the log prior for MAP.
    pub fn maximum(&self) -> f64 {
        self.mode.value
    }

    /// The length of the gradient, in unconstrained coordinates.
    pub fn gradient_norm(&self) -> f64 {
        self.mode.gradient_norm
    }

    /// The steps taken from the best start.
    pub fn iterations(&self) -> usize {
        self.mode.iterations
    }

    /// About what each restart reached, best first. Wide gaps point to several local maxima.
    pub fn restart_maxima(&self) -> &[f64] {
        &self.mode.restart_values
    }

    /// The dimension of the parameters, less any that a Laplace prior holds at its centre.
    pub fn free_parameters(&self) -> usize {
        self.free_parameters
    }

    /// Akaike's criterion: twice the free parameters, less twice the log likelihood.
    pub fn aic(&self) -> f64 {
        2.0 * (self.free_parameters as f64 - self.log_likelihood)
    }

    /// Schwarz's criterion, for this many observations.
    pub fn bic(&self, observations: usize) -> f64 {
        self.free_parameters as f64 * (observations.max(1) as f64).ln() - 2.0 * self.log_likelihood
    }

    /// The seed that reproduces the result.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Writes the estimate as one draw in the tidy layout.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.as_draw()?.write_csv(path)
    }

    /// The log density of each observation of `new_data` at this estimate. Parameters are matched by name and
    /// label, as in [`predictive_density`](super::predictive_density), but a new group is an error.
    pub fn plug_in_density(&self, new_data: &dyn LogDensity) -> Result<Score> {
        matched_plug_in(new_data, &self.as_draw()?)
    }

    fn as_draw(&self) -> Result<Draws> {
        Draws::new(self.layout.clone(), vec![self.values.clone()])
    }
}

/// The natural values of `point`, which are brought up to date, and the recorded quantities.
fn values_at(space: &Space, evaluator: &mut dyn Evaluator, point: &mut Point) -> Vec<f64> {
    evaluator.constrain(&point.unconstrained, &mut point.natural);
    let mut values = point.natural.clone();
    values.resize(space.len() + space.recorded_len(), 0.0);
    evaluator.record(point, &mut values[space.len()..]);
    values
}

/// Carries a root of the unconstrained covariance over to the natural and recorded values.
fn delta_method(
    space: &Space,
    evaluator: &mut dyn Evaluator,
    mode: &Maximum,
    root: &DMatrix<f64>,
) -> Result<DMatrix<f64>> {
    let (len, centre, step) = (space.len() + space.recorded_len(), &mode.point, central_step(mode.grain));
    check_fits(len as f64 * root.ncols() as f64, || "the standard errors".into())?;
    let mut carried = DMatrix::zeros(len, root.ncols());
    for (direction, mut column) in root.column_iter().zip(carried.column_iter_mut()) {
        let [ahead, behind] = [step, -step].map(|step| {
            let mut point = centre.clone();
            point.unconstrained.iter_mut().zip(direction).for_each(|(position, offset)| *position += step * offset);
            values_at(space, evaluator, &mut point)
        });
        for (slope, (ahead, behind)) in column.iter_mut().zip(ahead.iter().zip(behind)) {
            *slope = (ahead - behind) / (2.0 * step);
        }
    }
    // Differences would lose the error of a large, well determined value in its rounding.
    for parameter in space.parameters().iter().filter(|parameter| parameter.support == Support::Real) {
        let (natural, unconstrained) = (&parameter.natural, &parameter.unconstrained);
        if centre.natural[natural.clone()] == centre.unconstrained[unconstrained.clone()] {
            carried.rows_range_mut(natural.clone()).copy_from(&root.rows_range(unconstrained.clone()));
        }
    }
    Ok(carried)
}

impl fmt::Display for Estimate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["", "estimate", "standard error"]);
        for (column, label) in self.layout.labels().enumerate() {
            let error = self.standard_error_of(column).map_or("-".into(), |error| significant(error, 4));
            table.push([label, significant(self.values[column], 6), error]);
        }
        writeln!(f, "{table}\n{}: {}.", self.method, self.status())?;
        if self.is_converged() && self.root.is_none() {
            writeln!(f, "Note: {}.", self.lack_of_curvature())?;
        }
        let (log_likelihood, aic, norm) = (self.log_likelihood, self.aic(), self.gradient_norm());
        write!(f, "Log likelihood {log_likelihood:.3}, AIC {aic:.2}, gradient norm {norm:.1e}, seed {}.", self.seed)
    }
}

impl fmt::Debug for Estimate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Estimate");
        fields.field("point", &self.point()).field("status", self.status()).field("maximum", &self.maximum());
        fields.finish_non_exhaustive()
    }
}
