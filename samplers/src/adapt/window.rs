//! One chain's recent warm-up draws, and the pooling of several chains'.

use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::estimate::{History, estimate};
use super::{Metric, MetricForm, SplitT};
use crate::mechanism::{Mechanism, Mechanisms};

/// The most numbers of each kind that a window holds, so that memory stays linear in the dimension.
const CAPACITY: usize = 1 << 22;
const FEWEST_DRAWS: usize = 4;

/// The later half of a chain's warm-up so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    dimension: usize,
    form: MetricForm,
    mechanisms: Mechanisms,
    /// Nanoseconds for one evaluation of the model.
    evaluation_cost: f64,
    seen: usize,
    positions: Vec<f64>,
    /// Empty for a kernel without gradients.
    gradients: Vec<f64>,
    log_densities: Vec<f64>,
    /// The step size that the chain would keep.
    pub(crate) step: f64,
    /// The last metric that pooling gave.
    pub(crate) metric: Option<Arc<Metric>>,
    /// For a kernel that wants an independence proposal: the sum of the acceptance probabilities of its trials, and
    /// their count.
    pub(crate) proposals: Option<(f64, usize)>,
}

/// The new metric or step size for one chain's kernel, at the end of a window.
#[derive(Clone, Debug, Default)]
pub struct Adaptation {
    pub(crate) metric: Option<Arc<Metric>>,
    /// Set with a metric: the least `corr(x, -gradient)` along its axes. It is 1 for a Gaussian.
    pub(crate) linearity: f64,
    /// The step size to keep, once warm-up is over.
    pub(crate) step: Option<f64>,
    pub(crate) proposal: Option<Arc<SplitT>>,
    /// The mean acceptance probability of the trials of such proposals, once warm-up is over.
    pub(crate) proposal_acceptance: Option<f64>,
}

impl Window {
    pub(crate) fn new(
        dimension: usize,
        form: MetricForm,
        evaluation_cost: Option<f64>,
        mechanisms: Mechanisms,
    ) -> Self {
        Self {
            dimension,
            form,
            mechanisms,
            metric: None,
            evaluation_cost: evaluation_cost.unwrap_or(200.0 + 20.0 * dimension as f64),
            seen: 0,
            positions: Vec::new(),
            gradients: Vec::new(),
            log_densities: Vec::new(),
            step: 1.0,
            proposals: None,
        }
    }

    /// Adds a draw. Once a draw comes without a gradient, no later one may have one.
    pub(crate) fn push(&mut self, position: &[f64], gradient: &[f64], log_density: f64) {
        let most = (CAPACITY / self.dimension).max(4 * FEWEST_DRAWS);
        if self.len() >= most {
            self.keep_last(most * 3 / 4);
        }
        self.seen += 1;
        self.positions.extend_from_slice(position);
        match gradient.is_empty() || !self.mechanisms.has(Mechanism::GradientMetric) {
            true => self.gradients.clear(),
            false => self.gradients.extend_from_slice(gradient),
        }
        self.log_densities.push(log_density);
    }

    fn len(&self) -> usize {
        self.log_densities.len()
    }

    fn keep_last(&mut self, draws: usize) {
        let dropped = self.len().saturating_sub(draws);
        self.log_densities.drain(..dropped);
        self.positions.drain(..dropped * self.dimension);
        self.gradients.drain(..self.gradients.len().min(dropped * self.dimension));
    }

    fn lowest_log_density(&self) -> f64 {
        self.log_densities.iter().copied().fold(f64::INFINITY, f64::min)
    }

    fn sample(&self) -> History<'_> {
        History { positions: &self.positions, gradients: &self.gradients }
    }
}

/// The difference in log density between two points that cannot both be typical of one mode.
pub(crate) fn wide_gap(dimension: usize) -> f64 {
    30.0 + 2.0 * dimension as f64
}

/// An adaptation for each window. Chains whose log densities are within `wide_gap` of the best share one. A chain still
/// far below adapts alone, since its huge gradients would swamp the others'.
pub(crate) fn pool_windows(windows: &mut [&mut Window], is_last: bool) -> Vec<Adaptation> {
    for window in windows.iter_mut() {
        window.keep_last(window.seen.div_ceil(2).max(FEWEST_DRAWS));
    }
    let Some(dimension) = windows.first().map(|window| window.dimension) else { return Vec::new() };
    let best = windows.iter().map(|window| window.lowest_log_density()).fold(f64::NEG_INFINITY, f64::max);
    let has_arrived = |window: &Window| window.lowest_log_density() >= best - wide_gap(dimension);
    let arrived: Vec<&Window> = windows.iter().map(|window| &**window).filter(|window| has_arrived(window)).collect();
    let shared = adaptation(&arrived, is_last);
    let adapt = |window: &mut &mut Window| {
        let own = if has_arrived(window) { shared.clone() } else { adaptation(&[window], is_last) };
        window.metric = own.metric.clone().or(window.metric.take());
        own
    };
    windows.iter_mut().map(adapt).collect()
}

fn adaptation(windows: &[&Window], is_last: bool) -> Adaptation {
    let proposal = windows.first().filter(|first| first.proposals.is_some()).and_then(|first| {
        let positions: Vec<f64> = windows.iter().flat_map(|window| &window.positions).copied().collect();
        SplitT::fit(DMatrix::from_vec(first.dimension, positions.len() / first.dimension, positions)).map(Arc::new)
    });
    let with_proposal = Adaptation { proposal, ..Adaptation::default() };
    if is_last {
        let trials = windows.iter().filter_map(|window| window.proposals).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        let proposal_acceptance = trials.filter(|it| it.1 > 0).map(|(sum, count)| sum / count as f64);
        let mean_log_step = windows.iter().map(|window| window.step.ln()).sum::<f64>() / windows.len() as f64;
        return Adaptation { step: Some(mean_log_step.exp()), proposal_acceptance, ..with_proposal };
    }
    let samples: Vec<History> =
        windows.iter().filter(|window| window.len() >= FEWEST_DRAWS).map(|window| window.sample()).collect();
    let found = windows.first().and_then(|first| {
        estimate(
            &samples,
            first.dimension,
            first.form,
            first.evaluation_cost,
            first.mechanisms.has(Mechanism::Widening),
        )
    });
    match found {
        Some((metric, linearity)) => Adaptation { metric: Some(Arc::new(metric)), linearity, ..with_proposal },
        None => with_proposal,
    }
}
