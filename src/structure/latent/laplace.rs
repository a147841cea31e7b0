//! Laplace's approximation of the integral over the effects, and its gradient (Kristensen and others, 2016).
//!
//! At the mode `u` of the log density `f`, it is `f - ln det(P) / 2` plus a constant. The curvature `W` of each
//! predictor is in `P`, and moves with the hyperparameters, both directly and through `u`. With the predictors'
//! variances `v`, that part of the gradient is the total derivative of `H = -Σ v W / 2`.

use priorwise_samplers::Stream;
use priorwise_samplers::random::fill_normal;
use priorwise_samplers::simd::dot;
use rand::{RngExt, SeedableRng};

use super::analysis::Analysis;
use super::chart::LatentChart;
use super::learn::{Slopes, newton_step, variances};
use super::matrix::Matrix;
use super::view::View;
use crate::compiler::routine::{Routine, Runner};
use crate::math::LN_SQRT_2PI;

const MOST_STEPS: usize = 200;
/// The square of the distance from the mode, in sds, that counts as none.
const AT_MODE: f64 = 1e-16;
/// The chord method goes so much nearer, since the log determinant has an error of the first order in the distance.
const CHORD_MARGIN: f64 = 1e-6;
/// The steps of differences: of slopes for `W`, and in sds for `H` and for the move of the mode.
const STEPS: [f64; 3] = [1e-4, 1e-3, 1e-4];

/// The gradients of the statements that are not quadratic: by their predictors, and by all coordinates.
pub(super) struct Programs([Routine; 2]);

impl Programs {
    pub fn new(analysis: &Analysis) -> Self {
        let inputs = analysis.coordinates.iter().copied().filter(|&input| analysis.source.graph.size(input) > 0);
        Self([Slopes::routine(analysis), Routine::gradient(analysis.shifted.0, inputs.collect())])
    }
}

/// One thread's search for the mode, which starts from the last one.
pub(super) struct Laplace<'a> {
    chart: &'a LatentChart,
    matrix: Matrix,
    slopes: Slopes<'a>,
    shifted: Runner<'a>,
    steps: Vec<f64>,
    /// Whether the view holds the quadratic of the last mode.
    has_quadratic: bool,
}

impl<'a> Laplace<'a> {
    pub fn new(chart: &'a LatentChart, matrix: Matrix, Programs([slopes, shifted]): &'a Programs) -> Self {
        let (analysis, steps) = (&*chart.analysis, vec![STEPS[0]; chart.analysis.inputs.shifts.len()]);
        Self {
            chart,
            matrix,
            slopes: Slopes::new(analysis, slopes, &[]),
            shifted: shifted.runner(&analysis.source),
            steps,
            has_quadratic: false,
        }
    }

    /// Takes the quadratic at the view's point.
    fn linearise(&mut self, view: &mut View<'_>, of_curvature: fn(f64) -> f64) {
        let dimension = self.chart.analysis.space.dimension();
        self.slopes.x[..dimension].copy_from_slice(&view.x[..dimension]);
        let [curvatures, slopes] = self.slopes.approximate(&self.steps, of_curvature);
        view.set_values(&self.matrix.approximate(&curvatures, &slopes));
        // The next step suits the predictors' units: within their curvature's reach, and well above their rounding.
        let mean = |values: &[f64]| values.iter().map(|it| it.abs()).sum::<f64>() / values.len() as f64;
        let predictors = self.chart.analysis.predictors.compute(&self.chart.analysis.source, &self.slopes.x);
        self.steps.fill((STEPS[0] / mean(&curvatures).sqrt().clamp(1.0, 1e100)).max(1e-10 * mean(&predictors)));
    }

    /// The chord method: Newton's steps with the last mode's quadratic, which need no new sparse product. The first
    /// goes to that quadratic's peak. Leaves the view at the best point, and returns the square of its distance from
    /// the mode.
    fn approach(&self, view: &mut View<'_>) -> f64 {
        let (len, mut last) = (self.chart.pattern.dense.end, f64::INFINITY);
        view.whiten();
        let (mut best, mut height) = (view.z.clone(), view.density());
        let start = view.x.clone();
        view.z.fill(0.0);
        while last > AT_MODE * CHORD_MARGIN {
            view.solve();
            let value = view.density();
            view.pull_back_to_z();
            let distance = dot(&view.by_z[..len], &view.by_z[..len]);
            if !(distance < 0.25 * last && value >= height - 1e-6) {
                break;
            }
            best.copy_from_slice(&view.z);
            (last, height) = (distance, value);
            view.z.iter_mut().zip(&view.by_z[..len]).for_each(|(z, slope)| *z += slope);
        }
        if last.is_finite() {
            view.z = best;
            view.solve();
        } else {
            view.x = start;
        }
        last
    }

    /// Newton's method. Leaves the view at the mode, with the true curvature.
    fn find_mode(&mut self, view: &mut View<'_>) -> Option<()> {
        let mut last = if std::mem::take(&mut self.has_quadratic) { self.approach(view) } else { f64::INFINITY };
        for _ in 0..MOST_STEPS {
            // Far from the mode, the density need not be concave.
            self.linearise(view, if last < 1e-2 { std::convert::identity } else { f64::abs });
            let decrement = newton_step(view, 1e-6)?;
            // Rounding may stop the steps from shrinking.
            if last < 1e-2 && (decrement < AT_MODE || decrement < 1e-9 && decrement > 0.25 * last) {
                self.has_quadratic = true;
                return Some(());
            }
            // No share of the step was taken, so the next would be the same.
            (decrement != last).then_some(())?;
            last = decrement;
        }
        None
    }

    pub fn evaluate(&mut self, view: &mut View<'_>, with_gradient: bool) -> f64 {
        let chart = self.chart;
        let restart =
            |view: &mut View<'_>| chart.analysis.column_coordinates().for_each(|coordinate| view.x[coordinate] = 0.0);
        let mut attempt = |_| {
            self.find_mode(view).or_else(|| {
                restart(view);
                self.steps.fill(STEPS[0]);
                None
            })
        };
        if (0..2).find_map(&mut attempt).is_none() {
            return f64::NEG_INFINITY;
        }
        view.z.fill(0.0);
        let value = view.evaluate(with_gradient) + LN_SQRT_2PI * (self.chart.pattern.positions.len() - 1) as f64;
        if with_gradient && value.is_finite() {
            self.add_change_of_curvature(view);
        }
        value
    }

    fn add_change_of_curvature(&mut self, view: &mut View<'_>) {
        let (chart, inputs, dimension) = (self.chart, &mut self.slopes.x, view.gradient.len());
        let (mut total, mut part) = (view.gradient.clone(), vec![0.0; dimension]);
        let sds: Vec<f64> =
            variances(chart, view, &self.matrix).into_iter().map(|variance| variance.max(0.0).sqrt()).collect();
        inputs[..dimension].copy_from_slice(&view.x[..dimension]);
        view.gradient.fill(0.0);
        for (sign, weight) in [(1.0, 0.5), (-1.0, 0.5), (0.0, -1.0)] {
            inputs[chart.analysis.inputs.shifts.clone()]
                .iter_mut()
                .zip(&sds)
                .for_each(|(shift, sd)| *shift = sign * STEPS[1] * sd);
            self.shifted.gradient(inputs, &mut part);
            view.gradient.iter_mut().zip(&part).for_each(|(sum, part)| *sum += weight * part / STEPS[1].powi(2));
        }
        chart.hyperparameters.iter().for_each(|it| total[it.1] += view.gradient[it.1]);
        // The mode moves by P⁻¹ times the cross derivative of f, so H gains the change of f's gradient along P⁻¹ H'.
        view.pull_back_to_z();
        let direction = view.by_z.clone();
        let step = STEPS[2] / dot(&direction, &direction).sqrt().max(1e-100);
        for sign in [1.0, -1.0, 0.0] {
            view.z.iter_mut().zip(&direction).for_each(|(z, direction)| *z = sign * step * direction);
            view.solve();
            if sign != 0.0 {
                view.density();
                chart.hyperparameters.iter().for_each(|it| total[it.1] += sign * view.gradient[it.1] / (2.0 * step));
            }
        }
        view.gradient = total;
    }

    /// Whether `P` is the Hessian, as it is not if a term reads two predictors or has a kink.
    pub fn has_true_curvature(&mut self, view: &mut View<'_>) -> bool {
        // At zero, a hyperparameter might switch a coupling off. Further out, large covariates overflow.
        let (sizes, mut rng) = ([1.0, 1e-3, 1e-6, 1e-9], Stream::seed_from_u64(0));
        sizes.repeat(2).into_iter().all(|size| self.are_predictors_apart(size, &mut rng))
            && sizes.into_iter().any(|size| self.is_whitened(view, size, &mut rng))
    }

    /// Whether the curvatures stay the same when some steps change sign, at a random point of this size. Predictors
    /// that move with the effects alike may share a term, since they take one step together.
    fn are_predictors_apart(&mut self, size: f64, rng: &mut Stream) -> bool {
        let Analysis { space, predictors, source, .. } = &*self.chart.analysis;
        self.slopes.x[..space.dimension()].fill_with(|| size * rng.random_range(0.05..0.2));
        let mut moved = self.slopes.x.clone();
        self.chart.analysis.column_coordinates().for_each(|coordinate| moved[coordinate] += rng.random::<f64>());
        let changes = predictors.compute(source, &moved).into_iter().zip(predictors.compute(source, &self.slopes.x));
        let signed: Vec<f64> =
            changes.map(|(after, before)| STEPS[0].copysign((1e3 * (after - before)).sin())).collect();
        let [same, mixed] = [&self.steps, &signed].map(|steps| self.slopes.approximate(steps, std::convert::identity));
        same[0].iter().zip(&mixed[0]).all(|(same, mixed)| (same - mixed).abs() <= 1e-6 * same.abs())
    }

    /// Whether the gradient by `z` is `-z` near the mode, for random hyperparameters of this size.
    fn is_whitened(&mut self, view: &mut View<'_>, size: f64, rng: &mut Stream) -> bool {
        view.x[..self.chart.analysis.space.dimension()].fill(0.0);
        self.has_quadratic = false;
        self.steps.fill(STEPS[0]);
        view.set_hyperparameters(std::iter::repeat_with(|| size * rng.random_range(0.05..0.2)));
        if self.find_mode(view).is_none() {
            return false;
        }
        let (pattern, mut direction) = (&self.chart.pattern, vec![0.0; view.z.len()]);
        pattern.columns(pattern.dense.end).for_each(|own| fill_normal(&mut direction[own], rng));
        let [ahead, behind] = [STEPS[2], -STEPS[2]].map(|step| {
            view.z.iter_mut().zip(&direction).for_each(|(z, direction)| *z = step * direction);
            view.evaluate(true);
            view.by_z.clone()
        });
        (0..pattern.dense.end).all(|at| ((behind[at] - ahead[at]) / (2.0 * STEPS[2]) - direction[at]).abs() < 1e-3)
    }
}
