//! A chart in which every integer parameter is summed out, and is drawn back exactly for each kept draw.

use std::sync::Arc;

use priorwise_samplers::density::chart::{Chart, ChartView};
use priorwise_samplers::{Block, Evaluator, LogDensity, Point, Space, Stream, Weights};
use rand::SeedableRng;

use super::labels::{Dependence, Drawer, Labels};
use crate::model::Model;
use crate::text::listing;

/// The most parameters that are summed out, since each takes a pass over the graph.
const MOST_PARAMETERS: usize = 8;
/// About the sweeps that Gibbs takes for one effective draw where it alternates between classes and what they share. A
/// gradient with the classes summed out may cost as much as so many with them held.
const SWEEPS: f64 = 16.0;

struct Summed {
    /// In the order in which they were summed out, each in the coordinates of the model that was left by then.
    labels: Vec<Labels>,
    rest: Model,
    /// The chart of the Gaussian effects of `rest`.
    latent: Option<Arc<dyn Chart>>,
    block: Block,
}

/// See [`Compiled::summed_out`](priorwise_samplers::density::Compiled::summed_out).
pub(super) fn chart(model: &Model) -> Option<Arc<dyn Chart>> {
    let is_discrete = Vec::from_iter(model.space.parameters().iter().map(|it| it.support.is_discrete()));
    let mut integers = Vec::from_iter((0..is_discrete.len()).filter(|&index| is_discrete[index]));
    let is_mixed = model.whole.supports().any(|support| !support.is_discrete());
    (is_mixed && integers.len() <= MOST_PARAMETERS && model.unconstrained.has_standard_transforms()).then_some(())?;
    let (mut labels, mut rest) = (Vec::new(), None);
    while !integers.is_empty() {
        // A sum ties together the elements that it reads, so the longest parameter goes first.
        let parameters = rest.as_ref().unwrap_or(model).space.parameters();
        let mut order = Vec::from_iter(0..integers.len());
        order.sort_by_key(|&at| parameters[integers[at]].shape.len());
        let found = |at: usize| Some((at, Labels::summed_out(rest.as_ref().unwrap_or(model), integers[at])?));
        let (at, (own, reduced)) = order.into_iter().rev().find_map(found)?;
        integers.remove(at);
        integers[at..].iter_mut().for_each(|index| *index -= 1);
        labels.push(own);
        rest = Some(reduced);
    }
    let rest = rest?;
    let cost = |model: &Model| model.view().gradient_cost();
    // A sweep of exact draws costs about one gradient, and a draw by NUTS about as many as Gibbs needs sweeps.
    let pays = labels.iter().any(|it| matches!(it.dependence, Dependence::Chain(_)))
        || !model.is_conjugate() && cost(&rest)? <= SWEEPS * cost(model)?;
    pays.then_some(())?;
    let structure = super::latent::plan(&rest, None).unwrap_or_default();
    // Crossed factors keep their blocks, which a sweep has too.
    (structure.charts.len() <= 1).then_some(())?;
    Some(Arc::new(Summed { labels, latent: structure.whole().cloned(), rest, block: model.whole.clone() }))
}

impl Summed {
    fn inner(&self) -> &dyn LogDensity {
        self.latent.as_ref().map_or(&self.rest, |chart| &**chart)
    }
}

impl LogDensity for Summed {
    fn space(&self) -> Space {
        self.inner().space()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.inner().log_prior(x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.inner().log_likelihood(x)
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        self.inner().evaluator()
    }
}

impl Chart for Summed {
    fn view(&self) -> Box<dyn ChartView + '_> {
        Box::new(View {
            chart: self,
            latent: self.latent.as_ref().map(|chart| chart.view()),
            plain: Box::new(self.rest.view()),
            drawers: self.labels.iter().map(Labels::drawer).collect(),
        })
    }

    fn block(&self) -> &Block {
        &self.block
    }

    fn describe(&self) -> String {
        let names = listing(self.labels.iter().rev().map(|it| &it.parameter.name), MOST_PARAMETERS);
        let latent = self.latent.as_ref().map(|chart| format!(", and {}", chart.describe())).unwrap_or_default();
        format!("with {names} summed out{latent}")
    }
}

struct View<'a> {
    chart: &'a Summed,
    latent: Option<Box<dyn ChartView + 'a>>,
    plain: Box<dyn Evaluator + 'a>,
    drawers: Vec<Drawer<'a>>,
}

impl<'a> View<'a> {
    fn inner(&mut self) -> &mut (dyn Evaluator + 'a) {
        self.latent.as_mut().map_or(&mut *self.plain, |view| &mut **view)
    }

    fn shared(&self) -> &dyn Evaluator {
        self.latent.as_ref().map_or(&*self.plain, |view| &**view)
    }
}

impl ChartView for View<'_> {
    fn enter(&mut self, standard: &[f64], position: &mut [f64]) {
        let mut rest = standard.to_vec();
        self.chart.labels.iter().for_each(|labels| _ = rest.drain(labels.parameter.unconstrained.clone()));
        match &mut self.latent {
            Some(view) => view.enter(&rest, position),
            None => position.copy_from_slice(&rest),
        }
    }

    fn leave(&mut self, position: &[f64], mut rng: Option<&mut Stream>, standard: &mut [f64]) -> f64 {
        let (mut len, mut change) = (self.chart.rest.space.dimension(), 0.0);
        match &mut self.latent {
            Some(view) => change = view.leave(position, rng.as_deref_mut(), &mut standard[..len]),
            None => standard[..len].copy_from_slice(position),
        }
        let fixed = &mut Stream::seed_from_u64(0);
        let rng = rng.unwrap_or(fixed);
        for (labels, draw) in self.chart.labels.iter().zip(&mut self.drawers).rev() {
            let own = labels.parameter.unconstrained.clone();
            standard.copy_within(own.start..len, own.end);
            standard[own.clone()].fill(labels.parameter.support.bounds().0);
            len += own.len();
            // No class is possible only where the chart's density is 0.
            change += draw(&mut standard[..len], rng).unwrap_or(f64::NAN);
        }
        change
    }
}

impl Evaluator for View<'_> {
    fn log_density(&mut self, position: &[f64], weights: Weights) -> f64 {
        self.inner().log_density(position, weights)
    }

    fn gradient(&mut self, position: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        self.inner().gradient(position, weights, gradient)
    }

    fn constrain(&mut self, position: &[f64], natural: &mut [f64]) -> f64 {
        self.inner().constrain(position, natural)
    }

    fn unconstrain(&mut self, natural: &[f64], position: &mut [f64]) {
        self.inner().unconstrain(natural, position);
    }

    fn record(&mut self, _: &Point, _: &mut [f64]) {}

    fn gradient_cost(&self) -> Option<f64> {
        self.shared().gradient_cost()
    }

    fn has_standard_transforms(&self) -> bool {
        true
    }

    fn stops_at_rounding(&self) -> bool {
        false
    }

    fn is_rough(&self) -> bool {
        self.shared().is_rough()
    }

    fn has_digits(&mut self, position: &[f64]) -> bool {
        self.inner().has_digits(position)
    }
}
