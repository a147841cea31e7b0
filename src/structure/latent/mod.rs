//! Latent Gaussian structure: a few hyperparameters, and many effects that are nearly Gaussian given those.
//!
//! `analysis` writes the log density as a quadratic in the effects, with an approximation for each term that is
//! not one. `blocks` chooses what to factor, and each `chart` then samples with its effects whitened or
//! integrated out.

mod affine;
mod analysis;
mod assembly;
mod blocks;
mod chart;
mod degree;
mod form;
mod gains;
mod laplace;
mod learn;
mod levels;
mod marginal;
mod matrix;
mod states;
mod terms;
mod view;

use std::sync::Arc;

use priorwise_samplers::density::chart::{Chart, ChartView, Structure};
use priorwise_samplers::kernel::Update;
use priorwise_samplers::random::first_stream;
use priorwise_samplers::start::dispersed_start;
use priorwise_samplers::{Block, Evaluator, Weights};

use self::analysis::{Analysis, Request, may_be_latent};
use self::blocks::{Designer, governed};
use self::chart::{LatentChart, Treatment};
use self::levels::Levels;
pub use self::marginal::MarginalModel;
use self::matrix::Matrix;
use self::view::View;
use super::colouring::Colouring;
use super::slice::Slices;
use super::update::Planned;
use crate::model::Model;
use crate::model::law::Kind;
use crate::model::terms::analyse;

/// In a Gibbs sweep, longer hyperparameters keep their own updates.
const LONGEST_HYPERPARAMETER: usize = 16;
/// The Gibbs planner draws independent effects jointly with up to this many others.
const FEW: usize = 32;
/// The most rounding error of a marginal density near the centre, which leaves room for it to grow in the tails.
const PRECISION: f64 = 1e-6;

/// See [`Compiled::structure`](priorwise_samplers::density::Compiled::structure).
pub(super) fn plan(model: &Model, left_out: Option<&[usize]>) -> Option<Structure> {
    let parameters = model.space.parameters();
    let is_free = |index: &usize| {
        !parameters[*index].support.is_discrete() && left_out.is_none_or(|it| it.binary_search(index).is_ok())
    };
    // A mixture prior has jumps of its own, which need the standard coordinates.
    let has_mixture = model.priors().any(|(_, law)| law.contains(|kind| matches!(kind, Kind::Mixture)));
    (model.unconstrained.has_standard_transforms() && !has_mixture).then_some(())?;
    let candidates: Vec<usize> = model
        .priors()
        .filter(|&(index, law)| may_be_latent(&parameters[index], law))
        .map(|(index, _)| index)
        .filter(is_free)
        .collect();
    let (analysis, mut matrix) =
        Analysis::new(model, &Request { candidates: &candidates, counts: &|_| true, insists: false })?;
    let is_moved = |index: &usize| match left_out {
        None => analysis.latent.binary_search_by_key(index, |it| it.parameter).is_err(),
        Some(_) => analysis.neighbours.contains(index) && parameters[*index].shape.len() <= LONGEST_HYPERPARAMETER,
    };
    let hyperparameters: Vec<usize> = (0..parameters.len()).filter(is_free).filter(is_moved).collect();
    (left_out.is_none() || !suits_the_planner(&analysis, &matrix)).then_some(())?;
    let (is_complete, analysis) =
        (hyperparameters.len() + analysis.latent.len() == parameters.len(), Arc::new(analysis));

    let mut start = vec![0.0; model.space.dimension()];
    if model.whole.first_discrete().is_some() || !model.as_written(&start).is_finite() {
        start = dispersed_start(model, &model.space, &mut model.view(), Weights::POSTERIOR, &mut first_stream(0))
            .ok()?
            .unconstrained;
    }
    [true, false].into_iter().find_map(|may_integrate| {
        let designer = Designer::new(&analysis, &matrix, may_integrate);
        (designer.integrates == may_integrate).then_some(())?;
        let designs = designer.designs(&hyperparameters)?;
        let is_carried = |&index: &usize| designs.iter().any(|design| design.treatments[index] == Treatment::Carried);
        let carried = (0..analysis.latent.len()).filter(is_carried).map(|index| analysis.latent[index].parameter);
        let updates = carried.map(|index| elementwise(model, index)).collect::<Option<_>>()?;
        let chart = |design| LatentChart::new(analysis.clone(), &matrix, design, is_complete);
        let mut charts: Vec<LatentChart> = designs.into_iter().map(chart).collect();
        let centre = learn::learn(&mut charts, &mut matrix, &start)?;
        charts.iter().all(|chart| agrees(model, chart, &centre)).then_some(())?;
        Some(Structure { charts: charts.into_iter().map(|chart| Arc::new(chart) as Arc<dyn Chart>).collect(), updates })
    })
}

/// Whether the planner's own normal draws serve better: of one independent parameter with a few others, or of
/// coefficients with the integers that switch them.
fn suits_the_planner(analysis: &Analysis, matrix: &Matrix) -> bool {
    let Some(largest) = analysis.latent.iter().map(|it| it.columns.clone()).max_by_key(|it| it.len()) else {
        return true;
    };
    let is_own = |column: u32| largest.contains(&(column as usize));
    let is_independent = !matrix.keys.iter().any(|key| key.row != key.column && is_own(key.row) && is_own(key.column));
    let len = analysis.latent.iter().map(|it| it.columns.len()).sum::<usize>()
        - if is_independent { largest.len() } else { 0 };
    let is_switch = |(index, latent): (usize, usize)| {
        let parameter = &analysis.space.parameters()[index];
        parameter.support.is_discrete() && analysis.latent[latent].columns.len() == parameter.shape.len()
    };
    len <= FEW && analysis.latent.iter().all(|it| !it.is_curved)
        || governed(analysis, matrix).into_iter().any(is_switch)
}

/// The update of a large factor given all else, if its levels can be updated side by side.
fn elementwise(model: &Model, index: usize) -> Option<Update<'static>> {
    let slices = analyse(model, |density| Slices {
        parameter: density.parameter(index).clone(),
        passes: Colouring::of(density, index),
    });
    slices
        .passes
        .is_vectorised()
        .then(|| Update::new(Block::of(&model.space, [index]), Planned(Box::new(Levels(slices)))))
}

/// Whether the chart's density is the model's, at a draw near `centre`.
fn agrees(model: &Model, chart: &LatentChart, centre: &[f64]) -> bool {
    let (mut view, mut position, mut draw) = (View::new(chart), vec![0.0; chart.space.dimension()], centre.to_vec());
    view.enter(centre, &mut position);
    let claimed =
        view.log_density(&position, Weights::POSTERIOR) + view.leave(&position, Some(&mut first_stream(0)), &mut draw);
    let has_digits = !chart.is_marginal || view.factor.rounding(&view.z, &view.u, PRECISION) < PRECISION;
    has_digits
        && claimed.is_finite()
        && (claimed - model.as_written(&draw)).abs() <= 10.0 * PRECISION + 1e-10 * claimed.abs()
}
