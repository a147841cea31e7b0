//! Charts: reparameterisations of a model in which its Gaussian effects are whitened (non-centred) or integrated out,
//! or in which its latent classes are summed out.

use std::sync::Arc;

use super::LogDensity;
use crate::evaluator::Evaluator;
use crate::kernel::Update;
use crate::random::Stream;
use crate::space::Block;

/// The posterior of some parameters of a model, given the others, as a model of its own. Its parameters keep
/// their names, but effects stand for their whitened values, and those that are integrated out are absent.
pub trait Chart: LogDensity + Send {
    /// One thread's map between the two coordinate systems.
    fn view(&self) -> Box<dyn ChartView + '_>;

    /// The parameters of the original model that it moves. If these are all of them, its log density drops no constant
    /// term.
    fn block(&self) -> &Block;

    /// What it does, such as `with r integrated out`.
    fn describe(&self) -> String;
}

/// Evaluates a [`Chart`]. `standard` coordinates are the unconstrained ones of the original model.
pub trait ChartView: Evaluator {
    /// Conditions on the parameters that the chart holds fixed, and writes the position of the others.
    fn enter(&mut self, standard: &[f64], position: &mut [f64]);

    /// The inverse of `enter`. Effects that were integrated out are drawn from their conditional, or set to its mean if
    /// `rng` is `None`, when classes get one fixed draw. Returns the original log density less the chart's.
    fn leave(&mut self, position: &[f64], rng: Option<&mut Stream>, standard: &mut [f64]) -> f64;
}

/// How a sweep can use a model's Gaussian structure.
#[derive(Default)]
pub struct Structure {
    /// Each is sampled by NUTS in turn.
    pub charts: Vec<Arc<dyn Chart>>,
    /// Updates that run after the charts.
    pub updates: Vec<Update<'static>>,
}

impl Structure {
    /// The one chart in which the whole model can be sampled, if there is one.
    pub fn whole(&self) -> Option<&Arc<dyn Chart>> {
        let is_alone = self.charts.len() == 1 && self.updates.is_empty();
        self.charts.first().filter(|chart| is_alone && chart.block().is_whole() && chart.space().dimension() > 0)
    }
}
