//! The quadratic that stands for each predictor's log density.
//!
//! Its slope and curvature are averages over the predictor's approximate posterior, which is the fixed
//! point of Gaussian variational inference (Opper and Archambeau, 2009). The hyperparameters meanwhile
//! climb the same bound. No seed enters, so every run of a model has the same charts.

use priorwise_samplers::Stream;
use priorwise_samplers::optimize::{Goal, Lbfgs};
use priorwise_samplers::simd::dot;
use rand::{RngExt, SeedableRng};

use super::analysis::Analysis;
use super::chart::LatentChart;
use super::matrix::Matrix;
use super::view::View;
use crate::compiler::routine::Routine;

const MOST_ROUNDS: usize = 16;
const MOST_NEWTON_STEPS: usize = 12;
const MOST_HALVINGS: usize = 30;
/// A predictor's variance starts here, and grows by at most this factor in a step, so that none overflows.
const VARIANCE: (f64, f64) = (0.05, 4.0);
/// A round that gains less log density for each hyperparameter is the last.
const SETTLED: f64 = 0.1;

/// The derivatives of the statements that are not quadratic, by each predictor.
pub(super) struct Slopes<'a> {
    analysis: &'a Analysis,
    routine: &'a Routine,
    /// The standard coordinates, and the other inputs.
    pub x: Vec<f64>,
}

impl<'a> Slopes<'a> {
    pub fn routine(analysis: &Analysis) -> Routine {
        Routine::derivatives(analysis.shifted.0, vec![analysis.shifted.1])
    }

    pub fn new(analysis: &'a Analysis, routine: &'a Routine, start: &[f64]) -> Self {
        let mut x = start.to_vec();
        x.resize(analysis.inputs.shifts.end, 0.0);
        Self { analysis, routine, x }
    }

    /// The curvature and the slope of each predictor's quadratic. They are averages by Gauss-Hermite's rule of three
    /// points, over a Gaussian whose sd is that of the `steps` over the root of 3.
    pub fn approximate(&mut self, steps: &[f64], of_curvature: fn(f64) -> f64) -> [Vec<f64>; 2] {
        let Analysis { source, inputs, predictors, .. } = self.analysis;
        if steps.is_empty() {
            return Default::default();
        }
        let [ahead, behind, centre] = [1.0, -1.0, 0.0].map(|sign| {
            self.x[inputs.shifts.clone()].iter_mut().zip(steps).for_each(|(shift, step)| *shift = sign * step);
            self.routine.compute(source, &self.x)
        });
        let one = |(row, predictor): (usize, f64)| {
            let curvature = of_curvature((behind[row] - ahead[row]) / (2.0 * steps[row]));
            let slope = (ahead[row] + behind[row] + 4.0 * centre[row]) / 6.0 + curvature * predictor;
            // A step may cross a wall.
            if slope.is_finite() { (curvature, slope) } else { (0.0, 0.0) }
        };
        let (curvatures, slopes) = predictors.compute(source, &self.x).into_iter().enumerate().map(one).unzip();
        [curvatures, slopes]
    }
}

/// The variance of each predictor under the view's quadratic.
pub(super) fn variances(chart: &LatentChart, view: &mut View<'_>, matrix: &Matrix) -> Vec<f64> {
    let zeros = vec![0.0; view.z.len()];
    let by_slot = view.factor.pull_back([&zeros; 3], false, 0.0);
    matrix.variances(&chart.assembly.by_value(&view.monomials, by_slot))
}

/// Moves `z` towards 0, where the quadratic has its peak, as far as the true density allows: to no more than
/// `slack` below where it was. Returns the square of the full step, which is Newton's decrement.
pub(super) fn newton_step(view: &mut View<'_>, slack: f64) -> Option<f64> {
    view.whiten();
    let start = view.z.clone();
    let (decrement, before) = (dot(&start, &start), view.evaluate(false));
    decrement.is_finite().then_some(())?;
    let shares = (0..MOST_HALVINGS).map(|halvings| 1.0 - 0.5_f64.powi(halvings as i32));
    shares.chain([1.0]).find(|share| {
        view.z.iter_mut().zip(&start).for_each(|(z, start)| *z = share * start);
        view.evaluate(false) >= before - slack.min(decrement) - 1e-12 * before.abs()
    })?;
    view.solve();
    Some(decrement)
}

/// A random sign for each latent value. One antithetic pair of those has the right variance.
pub(super) fn signs(chart: &LatentChart) -> Vec<f64> {
    let (mut noise, mut rng) = (vec![0.0; chart.pattern.vector_len()], Stream::seed_from_u64(1));
    chart
        .pattern
        .columns(chart.pattern.dense.end)
        .flatten()
        .for_each(|at| noise[at] = if rng.random() { 1.0 } else { -1.0 });
    noise
}

/// Maximises over these inputs of the view the mean density at `z` plus and minus `noise`. Returns the gain.
pub(super) fn maximise(view: &mut View<'_>, inputs: &[usize], z: &[f64], noise: &[f64], tolerance: f64) -> f64 {
    let start: Vec<f64> = inputs.iter().map(|&input| view.x[input]).collect();
    let place = |view: &mut View<'_>, values: &[f64], sign: f64| {
        view.set_inputs(inputs.iter().copied().zip(values.iter().copied()));
        view.z.iter_mut().zip(z.iter().zip(noise)).for_each(|(own, (z, noise))| *own = z + sign * noise);
    };
    let mut objective = |values: &[f64], gradient: &mut [f64]| {
        gradient.fill(0.0);
        let half = |sign: f64| {
            place(view, values, sign);
            let log_density = view.evaluate(true);
            gradient.iter_mut().zip(inputs).for_each(|(slope, &input)| *slope += 0.5 * view.slope(input));
            0.5 * log_density
        };
        [1.0, -1.0].map(half).iter().sum()
    };
    let first = Lbfgs::new(&mut objective, start.clone());
    let ascend = |mut ascent: Lbfgs| {
        let before = ascent.value();
        ascent.maximise(&mut objective, Goal { tolerance, confirmations: 1, iterations: 20 });
        (ascent.position().to_vec(), ascent.value() - before)
    };
    let (end, gain) = first.map_or((start, 0.0), ascend);
    place(view, &end, 0.0);
    view.eliminate();
    view.solve();
    gain
}

/// Gives the charts their quadratics, from the standard coordinates `start`. Returns a point near the posterior's
/// centre.
pub(super) fn learn(charts: &mut [LatentChart], matrix: &mut Matrix, start: &[f64]) -> Option<Vec<f64>> {
    let (analysis, dimension) = (charts[0].analysis.clone(), start.len());
    let routine = Slopes::routine(&analysis);
    let (mut slopes, mut rng) = (Slopes::new(&analysis, &routine, start), Stream::seed_from_u64(0));
    let mut spreads = vec![VARIANCE.0; analysis.inputs.shifts.len()];
    let mut last = None;
    for round in 0..MOST_ROUNDS {
        let mut is_settled = round > 0;
        for chart in charts.iter_mut() {
            let len = chart.pattern.positions.len() as f64;
            for step in 1..=MOST_NEWTON_STEPS {
                // Random signs keep the curvature between two predictors from passing for their own.
                let steps: Vec<f64> =
                    spreads.iter().map(|it| (3.0 * it).sqrt() * if rng.random() { 1.0 } else { -1.0 }).collect();
                // Where the log density is convex, its curvature still gives a scale.
                let [curvatures, linear] = slopes.approximate(&steps, f64::abs);
                let values = matrix.approximate(&curvatures, &linear);
                chart.set(&values, &curvatures, &linear);
                last = Some((values, curvatures, linear));
                let mut view = View::new(chart);
                view.condition(&slopes.x[..dimension]);
                let is_near =
                    newton_step(&mut view, len)? < 0.05 * len || spreads.is_empty() || step == MOST_NEWTON_STEPS;
                if is_near {
                    let (own, z): (Vec<_>, _) = (chart.hyperparameters.iter().map(|it| it.1).collect(), view.z.clone());
                    is_settled &=
                        maximise(&mut view, &own, &z, &signs(chart), 0.05) < SETTLED * own.len().max(1) as f64;
                }
                for (spread, variance) in spreads.iter_mut().zip(variances(chart, &mut view, matrix)) {
                    *spread = variance.min(VARIANCE.1 * *spread).max(1e-12 * *spread);
                }
                slopes.x[..dimension].copy_from_slice(&view.x[..dimension]);
                if is_near {
                    break;
                }
                is_settled = false;
            }
        }
        if is_settled || spreads.is_empty() && round > 0 {
            break;
        }
    }
    let (values, curvatures, linear) = last?;
    charts.iter_mut().for_each(|chart| chart.set(&values, &curvatures, &linear));
    if let [chart @ LatentChart { is_marginal: false, .. }] = charts {
        chart.gains = analysis.gains.learn(chart, &slopes.x[..dimension]);
    }
    Some(slopes.x[..dimension].to_vec())
}
