//! A model with its effects integrated out: exactly if they are Gaussian, and otherwise by Laplace's method.

use std::sync::{Arc, OnceLock};

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::simd::dot;
use priorwise_samplers::{Block, Evaluator, InferenceError, LogDensity, Point, Space, Support, Weights};

use super::analysis::{Analysis, Request};
use super::blocks::Designer;
use super::chart::LatentChart;
use super::degree::Degrees;
use super::laplace::{Laplace, Programs};
use super::learn::signs;
use super::matrix::Matrix;
use super::view::View;
use crate::compiler::Expr;
use crate::compiler::expr::trace;
use crate::compiler::routine::{Routine, Runner, Source};
use crate::error::{Error, Result};
use crate::math::LN_SQRT_2PI;
use crate::model::Model;
use crate::model::law::Kind;
use crate::model::statement::{Role, Statement};

/// The most nanoseconds of one factor.
const MOST_COST: f64 = 1e10;
/// The rounding error that an exact integral may have: absolute, and relative to its value.
const ROUNDING: (f64, f64) = (1e-10, 1e-13);
/// The most by which the log density of whitened effects may differ from a standard normal one.
const MOST_MISFIT: f64 = 1e-4;

/// A model of the parameters that are left by [`Model::marginal`]. Its likelihood is the marginal one.
pub struct MarginalModel<'a> {
    model: &'a Model,
    space: Space,
    /// The parameters of `model` that are left.
    others: Vec<usize>,
    chart: LatentChart,
    /// Serves an exact integral where `chart` would lose digits.
    whitened: OnceLock<Option<LatentChart>>,
    matrix: Matrix,
    /// Absent if the integral is exact.
    laplace: Option<Programs>,
    source: Source,
    /// The log prior and the log Jacobian, and the recorded quantities that read no effect.
    terms: [Routine; 2],
    recorded: Routine,
    is_linear: bool,
}

impl Model {
    /// The model with the named parameters integrated out, so that [`Mle`](crate::Mle) gives the marginal maximum
    /// likelihood of lme4 and glmmTMB. Their priors become part of the likelihood. The integral is exact if the
    /// log density is quadratic in them, and is otherwise by Laplace's method.
    ///
    /// ```
    /// use priorwise::model::*;
    /// let model = Model::build(|m| {
    ///     let mean = m.param("mean", Normal::new(0.0, 10.0));
    ///     let effects = m.params("effects", 3, Normal::new(mean, m.param("sd", HalfNormal::new(5.0))));
    ///     m.observe("y", Normal::new(effects, 1.0), [-2.0, 1.0, 4.0]);
    /// })?;
    /// let marginal = model.marginal(["effects"])?;
    /// let estimate = priorwise::Mle::default().fit(&marginal)?;
    /// assert!((estimate.value("sd")? - 5.0_f64.sqrt()).abs() < 1e-5);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn marginal(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<MarginalModel<'_>> {
        let effects =
            names.into_iter().map(|name| self.space.index_of(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        catch_panic(|| MarginalModel::new(self, &effects))
    }
}

/// Whether it is a generalised linear mixed model: every argument of a distribution is affine in the real parameters,
/// and the others act only as scales.
fn is_linear(model: &Model) -> bool {
    let mut arguments = Vec::new();
    for statement in &model.statements {
        let is_mixed = |kind: &Kind| matches!(kind, Kind::Mixture | Kind::HiddenMarkov);
        let Some(law) = statement.law.as_ref().filter(|law| !law.contains(is_mixed)) else { return false };
        arguments.extend(law.nodes());
    }
    let inputs = model.space.parameters().iter().zip(&model.unconstrained.replacements);
    let real = inputs.filter(|(parameter, _)| parameter.support == Support::Real).map(|(_, input)| input.0);
    Degrees::find(&model.source.graph, &arguments, real.collect()).are_linear(&model.source.graph, &arguments)
}

/// One chart of all the effects, with its matrix set if they are Gaussian.
fn chart(analysis: Arc<Analysis>, matrix: &mut Matrix, others: &[usize], integrates: bool) -> Option<LatentChart> {
    let designer = Designer { analysis: &analysis, matrix, integrates };
    let mut design = designer.design(&(0..analysis.latent.len()).collect(), MOST_COST)?;
    design.hyperparameters = others.to_vec();
    let mut chart = LatentChart::new(analysis, matrix, design, true);
    if chart.analysis.latent.iter().all(|it| !it.is_curved) {
        chart.assembly.set(&matrix.approximate(&[], &[]));
    }
    Some(chart)
}

impl<'a> MarginalModel<'a> {
    fn new(model: &'a Model, effects: &[usize]) -> Result<Self> {
        let refuse = |reason: &str| {
            Error::from(InferenceError::Unsupported(format!("the effects cannot be integrated out: {reason}")))
        };
        let (parameters, inputs) = (model.space.parameters(), &model.unconstrained.coordinates);
        model.space.require_continuous("a marginal model")?;
        if effects.is_empty() || effects.iter().any(|&index| parameters[index].shape.is_empty()) {
            return Err(refuse("none was named, or one is empty"));
        }
        if !model.unconstrained.has_standard_transforms()
            || effects.iter().any(|&index| !parameters[index].support.is_elementwise())
        {
            return Err(refuse("some bounds depend on other values"));
        }
        let reads_effects = |node| {
            let read = model.source.graph.inputs_of(&[node]);
            effects.iter().any(|&index| read.contains(&model.unconstrained.replacements[index].0))
        };
        let counts = |statement: &Statement| match statement.role {
            Role::Parameter(index) if effects.contains(&index) => true,
            role => !role.is_prior() || reads_effects(statement.log_density),
        };
        let found = Analysis::new(model, &Request { candidates: effects, counts: &counts, insists: true });
        let (analysis, mut matrix) = found.ok_or_else(|| refuse("their precision matrix is far from sparse"))?;
        let others: Vec<usize> = (0..parameters.len()).filter(|index| !effects.contains(index)).collect();
        if effects.iter().any(|&index| analysis.latent.iter().all(|it| it.parameter != index)) {
            return Err(refuse("one is the scale of another"));
        }
        let is_exact = analysis.latent.iter().all(|it| !it.is_curved);
        let chart = chart(Arc::new(analysis), &mut matrix, &others, is_exact)
            .ok_or_else(|| refuse("the factor of their precision matrix is too large; sample the model"))?;

        let mut space = Space::new();
        for parameter in others.iter().map(|&index| &parameters[index]) {
            space =
                space.with(&parameter.name, parameter.dimensions(), parameter.support).reporting(parameter.reporting);
        }
        let natural = model.space.recorded().iter().zip(model.natural.recorded.outputs());
        let kept: Vec<_> = natural.filter(|(_, node)| !reads_effects(**node)).collect();
        space = kept.iter().fold(space, |space, (recorded, _)| space.recording(&recorded.name, recorded.dimensions()));
        let (traced, (terms, recorded)) = trace(model.source.graph.clone(), || {
            let prior: Expr = model.statements.iter().filter(|it| !counts(it)).map(Statement::total).sum();
            let log_jacobian: Expr = others.iter().map(|&index| Expr::from_id(inputs[index].1)).sum();
            let moving: Vec<_> = others
                .iter()
                .filter(|&&index| !parameters[index].unconstrained.is_empty())
                .map(|&index| inputs[index].0)
                .collect();
            let terms = [model.unconstrained.of(&[prior.id()])[0], log_jacobian.id()]
                .map(|term| Routine::gradient(term, moving.clone()));
            (terms, Routine::new(model.unconstrained.of(&kept.iter().map(|it| *it.1).collect::<Vec<_>>())))
        });
        let (source, laplace) = (
            Source { graph: traced, options: model.source.options },
            (!is_exact).then(|| Programs::new(&chart.analysis)),
        );
        let (whitened, is_linear) = (OnceLock::new(), is_linear(model));
        let marginal =
            Self { model, space, others, chart, whitened, matrix, laplace, source, terms, recorded, is_linear };
        let mut view = marginal.view();
        let is_sound = match &mut view.laplace {
            Some(laplace) => laplace.has_true_curvature(&mut view.view),
            None => true,
        };
        drop(view);
        is_sound.then_some(marginal).ok_or_else(|| {
            refuse("Laplace's method needs each term to be smooth, and to read them through one linear predictor")
        })
    }

    fn view(&self) -> MarginalView<'_> {
        MarginalView {
            marginal: self,
            whole: Block::whole(&self.space),
            view: View::new(&self.chart),
            whitened: None,
            laplace: self.laplace.as_ref().map(|programs| Laplace::new(&self.chart, self.matrix.clone(), programs)),
            terms: self.terms.each_ref().map(|term| term.runner(&self.source)),
            slopes: vec![0.0; self.model.space.dimension()],
        }
    }

    fn whitened(&self) -> Option<&LatentChart> {
        self.whitened
            .get_or_init(|| chart(self.chart.analysis.clone(), &mut self.matrix.clone(), &self.others, false))
            .as_ref()
    }

    fn weighted(&self, x: &[f64], weights: Weights) -> f64 {
        let (mut view, mut position) = (self.view(), vec![0.0; self.space.dimension()]);
        view.unconstrain(x, &mut position);
        view.log_density(&position, weights)
    }

    /// Every parameter of the whole model in natural coordinates, with the effects at their conditional mode given
    /// `point`, such as an [`Estimate::point`](crate::Estimate::point).
    pub fn complete(&self, point: &[f64]) -> Result<Vec<f64>> {
        let (mut view, mut position) = (self.view(), vec![0.0; self.space.dimension()]);
        if point.len() != self.space.len() || view.whole.first_outside(point).is_some() {
            return Err(Error::invalid(format!(
                "the point must have {} values, each inside its support",
                self.space.len()
            )));
        }
        view.unconstrain(point, &mut position);
        if !view.log_density(&position, Weights::LIKELIHOOD).is_finite() {
            return Err(Error::invalid("the effects have no mode at this point"));
        }
        let mut natural = vec![0.0; self.model.space.len()];
        view.view.solve();
        self.model.whole.constrain(&view.view.x, &mut natural);
        Ok(natural)
    }
}

impl LogDensity for MarginalModel<'_> {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.weighted(x, Weights::NATURAL_PRIOR)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.weighted(x, Weights::LIKELIHOOD)
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        let (mut view, mut point) = (self.view(), Point::zeros(&self.space));
        view.unconstrain(x, &mut point.unconstrained);
        view.record(&point, recorded);
    }

    fn is_linear(&self) -> bool {
        self.is_linear
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        Some(Box::new(self.view()))
    }
}

struct MarginalView<'a> {
    marginal: &'a MarginalModel<'a>,
    whole: Block,
    view: View<'a>,
    whitened: Option<View<'a>>,
    laplace: Option<Laplace<'a>>,
    terms: [Runner<'a>; 2],
    slopes: Vec<f64>,
}

/// Whether rounding has spared an exact integral, just evaluated with its gradient. It is a difference of large terms
/// where a centred scale is near zero, or where large coefficients cancel.
fn has_digits(chart: &LatentChart, view: &mut View<'_>, value: f64) -> bool {
    let terms = view.monomials.iter().zip(&view.x[chart.analysis.inputs.by_monomial.clone()]);
    let of_assembly = f64::EPSILON * terms.map(|(monomial, slope)| (monomial * slope).abs()).sum::<f64>();
    let allowed = ROUNDING.0 + ROUNDING.1 * value.abs() - of_assembly;
    value.is_finite() && view.factor.rounding(&view.z, &view.u, allowed) <= allowed
}

/// An exact integral from the density at the mode, which has no such difference but costs passes over the rows.
/// It is minus infinity where even the factor is lost, so that `z` is not standard normal.
fn integral_from_mode(chart: &LatentChart, view: &mut View<'_>, with_gradient: bool) -> f64 {
    let len = (chart.pattern.positions.len() - 1) as f64;
    view.z = signs(chart);
    let away = view.evaluate(false) + 0.5 * dot(&view.z, &view.z);
    view.z.fill(0.0);
    let peak = view.evaluate(with_gradient);
    if (away - peak).abs() < MOST_MISFIT + 1e-12 * peak.abs() { peak + LN_SQRT_2PI * len } else { f64::NEG_INFINITY }
}

impl MarginalView<'_> {
    fn evaluate(&mut self, position: &[f64], weights: Weights, mut gradient: Option<&mut [f64]>) -> f64 {
        let Self { marginal, view, whitened, laplace, terms, slopes, .. } = self;
        view.set_hyperparameters(position.iter().copied());
        let (mut total, with_gradient) = (0.0, gradient.is_some());
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let mut add = |weight: f64, value: f64, slopes: &[f64]| {
            let own = marginal.chart.hyperparameters.iter().map(|it| slopes[it.1]);
            gradient
                .iter_mut()
                .flat_map(|it| it.iter_mut())
                .zip(own)
                .for_each(|(total, slope)| *total += weight * slope);
            total += weight * value;
        };
        for (term, weight) in terms.iter_mut().zip([weights.prior, weights.jacobian]).filter(|it| it.1 != 0.0) {
            add(weight, term.gradient(&view.x, slopes), slopes);
        }
        if weights.likelihood != 0.0 {
            let mut value = match laplace {
                Some(laplace) => laplace.evaluate(view, with_gradient),
                None => view.evaluate(true),
            };
            let is_spoilt = laplace.is_none() && !has_digits(&marginal.chart, view, value);
            let mut slopes = &view.gradient;
            if is_spoilt && let Some(chart) = marginal.whitened() {
                let view = whitened.get_or_insert_with(|| View::new(chart));
                view.set_hyperparameters(position.iter().copied());
                value = integral_from_mode(chart, view, with_gradient);
                slopes = &view.gradient;
            }
            add(weights.likelihood, value, slopes);
        }
        total
    }
}

impl Evaluator for MarginalView<'_> {
    fn log_density(&mut self, position: &[f64], weights: Weights) -> f64 {
        self.evaluate(position, weights, None)
    }

    fn gradient(&mut self, position: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        self.evaluate(position, weights, Some(gradient))
    }

    fn constrain(&mut self, position: &[f64], natural: &mut [f64]) -> f64 {
        self.whole.constrain(position, natural)
    }

    fn unconstrain(&mut self, natural: &[f64], position: &mut [f64]) {
        self.whole.unconstrain(natural, position);
    }

    fn record(&mut self, point: &Point, recorded: &mut [f64]) {
        self.view.set_hyperparameters(point.unconstrained.iter().copied());
        self.marginal.recorded.runner(&self.marginal.source).evaluate(&self.view.x, recorded);
    }

    fn gradient_cost(&self) -> Option<f64> {
        self.view.gradient_cost()
    }

    fn has_standard_transforms(&self) -> bool {
        true
    }

    fn stops_at_rounding(&self) -> bool {
        false
    }
}
