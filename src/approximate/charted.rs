//! Approximations that are fitted with the Gaussian effects whitened or integrated out (in a `Chart`), and reported in
//! the model's own variables.

use priorwise_samplers::density::chart::{Chart, ChartView};
use priorwise_samplers::error::Result;
use priorwise_samplers::random::streams;
use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::start::given_start;
use priorwise_samplers::variational::{Fitted, STATISTICS};
use priorwise_samplers::{Evaluator, LogDensity, Point, Reporting, Space, Stream, Weights};
use rayon::prelude::*;

use crate::draws::Layout;

/// The draws that one task expands.
const BATCH: usize = 128;

/// A chart that records the values of a row of the model's draws, with any integrated effects at their mean.
pub(super) struct Charted<'a> {
    pub chart: &'a dyn Chart,
    pub model: &'a dyn LogDensity,
    pub space: &'a Space,
}

struct View<'a> {
    inner: Box<dyn ChartView + 'a>,
    outer: Box<dyn Evaluator + 'a>,
    space: &'a Space,
    point: Point,
}

impl View<'_> {
    /// Writes the values of a row. Returns the model's log density less the chart's.
    fn expand(&mut self, position: &[f64], rng: Option<&mut Stream>, mut values: &mut [f64]) -> f64 {
        let change = self.inner.leave(position, rng, &mut self.point.unconstrained);
        self.outer.constrain(&self.point.unconstrained, &mut self.point.natural);
        for parameter in self.space.parameters().iter().filter(|it| it.reporting != Reporting::Dropped) {
            let own = values.split_off_mut(..parameter.natural.len()).unwrap_or_default();
            own.copy_from_slice(&self.point.natural[parameter.natural.clone()]);
        }
        self.outer.record(&self.point, values);
        change
    }
}

impl Charted<'_> {
    fn view(&self) -> View<'_> {
        let Self { chart, model, space } = *self;
        View { inner: chart.view(), outer: evaluator_of(model, space), space, point: Point::zeros(space) }
    }

    /// Maps a start from the model's natural coordinates to the chart's.
    pub fn enter(&self, start: &[f64]) -> Result<Vec<f64>> {
        let (mut view, mut point) = (self.view(), Point::zeros(&self.chart.space()));
        let given = given_start(self.model, self.space, &mut *view.outer, Weights::POSTERIOR, start)?;
        view.inner.enter(&given.unconstrained, &mut point.unconstrained);
        view.inner.constrain(&point.unconstrained, &mut point.natural);
        Ok(point.natural)
    }

    /// Turns a fit of this model into one of the original. Integrated effects are drawn exactly, so no weight changes.
    pub fn leave(&self, mut fitted: Fitted, seed: u64) -> Fitted {
        let (inner, width) = (self.chart.space(), Layout::of(self.space, &STATISTICS).width());
        let (first, old_width) = (STATISTICS.len(), width + inner.len());
        let (old, mut rows) = (&fitted.sample.rows, vec![0.0; fitted.sample.rows.len() / old_width * width]);
        let mut rngs = streams(!seed);
        let batches: Vec<_> =
            rows.chunks_mut(BATCH * width).zip(old.chunks(BATCH * old_width)).zip(&mut rngs).collect();
        batches.into_par_iter().for_each(|((rows, old), mut rng)| {
            let (mut view, mut position) = (self.view(), vec![0.0; inner.dimension()]);
            for (row, old) in rows.chunks_mut(width).zip(old.chunks(old_width)) {
                view.inner.unconstrain(&old[first..][..inner.len()], &mut position);
                let change = view.expand(&position, Some(&mut rng), &mut row[first..]);
                row[..first].iter_mut().zip(old).for_each(|(log_density, old)| *log_density = old + change);
            }
        });
        // The variance is that of the conditional mean, plus the mean of the conditional variance.
        if let Some(sds) = &mut fitted.linear_response_sds {
            sds.drain(..inner.len());
            for (sd, column) in sds.iter_mut().zip(first..) {
                let pairs = rows.chunks(width).zip(old.chunks(old_width));
                let squares: f64 = pairs.map(|(row, old)| (row[column] - old[column + inner.len()]).powi(2)).sum();
                *sd = (sd.powi(2) + squares / (rows.len() / width) as f64).sqrt();
            }
        }
        let (mut view, mut position, mut values) =
            (self.view(), vec![0.0; inner.dimension()], vec![0.0; width - first]);
        for (start, mut rng) in fitted.sample.starts.iter_mut().zip(rngs) {
            view.inner.unconstrain(start, &mut position);
            view.expand(&position, Some(&mut rng), &mut values);
            start.clone_from(&view.point.natural);
        }
        fitted.sample.rows = rows;
        Fitted { gaussian: None, ..fitted }
    }
}

impl LogDensity for Charted<'_> {
    fn space(&self) -> Space {
        self.chart.space().recording("values_of_the_model", Layout::of(self.space, &[]).width())
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.chart.log_prior(x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.chart.log_likelihood(x)
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        Some(Box::new(self.view()))
    }
}

impl Evaluator for View<'_> {
    fn log_density(&mut self, position: &[f64], weights: Weights) -> f64 {
        self.inner.log_density(position, weights)
    }

    fn gradient(&mut self, position: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        self.inner.gradient(position, weights, gradient)
    }

    fn constrain(&mut self, position: &[f64], natural: &mut [f64]) -> f64 {
        self.inner.constrain(position, natural)
    }

    fn unconstrain(&mut self, natural: &[f64], position: &mut [f64]) {
        self.inner.unconstrain(natural, position);
    }

    fn record(&mut self, point: &Point, recorded: &mut [f64]) {
        self.expand(&point.unconstrained, None, recorded);
    }

    fn gradient_cost(&self) -> Option<f64> {
        self.inner.gradient_cost()
    }

    fn has_standard_transforms(&self) -> bool {
        self.inner.has_standard_transforms()
    }

    fn stops_at_rounding(&self) -> bool {
        self.inner.stops_at_rounding()
    }

    fn is_rough(&self) -> bool {
        self.inner.is_rough()
    }

    fn has_digits(&mut self, position: &[f64]) -> bool {
        self.inner.has_digits(position)
    }
}
