//! One thread's evaluation of a chart.

use priorwise_samplers::density::chart::ChartView;
use priorwise_samplers::random::fill_normal;
use priorwise_samplers::simd::dot;
use priorwise_samplers::{Evaluator, Point, Stream, Weights};

use super::chart::LatentChart;
use crate::compiler::routine::Runner;
use crate::math::LN_SQRT_2PI;
use crate::math::sparse::Factor;

const MOST_ROUNDING: f64 = 1e-3;
/// The relative error of the pivots beyond which whitening no longer moves smoothly with the hyperparameters.
const ROUGH: f64 = 1e-6;

pub(super) struct View<'a> {
    chart: &'a LatentChart,
    /// The standard coordinates, and then the programs' other inputs.
    pub x: Vec<f64>,
    /// By the standard coordinates: of the density, and through the monomials.
    pub gradient: Vec<f64>,
    through_monomials: Vec<f64>,
    pub monomials: Vec<f64>,
    /// Empty unless they depend on held values.
    coefficients: Vec<f64>,
    pub factor: Factor<'a>,
    /// Half the log determinant and the last pivot, if `factor` is that of the hyperparameters in `x`.
    eliminated: Option<(f64, f64)>,
    /// By position in the factor.
    pub z: Vec<f64>,
    pub u: Vec<f64>,
    pub by_z: Vec<f64>,
    /// For the monomials, their derivatives and the density.
    runners: [Runner<'a>; 3],
}

impl<'a> View<'a> {
    pub fn new(chart: &'a LatentChart) -> Self {
        let (analysis, vector) = (&*chart.analysis, vec![0.0; chart.pattern.vector_len()]);
        let mut x = vec![0.0; analysis.inputs.by_monomial.end];
        x[analysis.gains.inputs.clone()].copy_from_slice(&chart.gains);
        x.extend(&chart.approximation);
        Self {
            chart,
            x,
            gradient: vec![0.0; analysis.space.dimension()],
            through_monomials: vec![0.0; analysis.gains.inputs.end],
            monomials: vec![0.0; analysis.inputs.by_monomial.len()],
            coefficients: Vec::new(),
            factor: Factor::new(&chart.pattern),
            eliminated: None,
            z: vector.clone(),
            u: vector.clone(),
            by_z: vector,
            runners: [&analysis.monomials, &chart.by_monomials, &chart.density].map(|it| it.runner(&analysis.source)),
        }
    }

    /// Takes the standard coordinates, with the values that are held.
    pub fn condition(&mut self, standard: &[f64]) {
        self.x[..standard.len()].copy_from_slice(standard);
        if self.chart.assembly.holds_any() {
            self.chart.assembly.condition(standard, &mut self.coefficients);
        }
        self.eliminated = None;
    }

    /// Takes other values of the matrix than the chart's. Nothing is held.
    pub fn set_values(&mut self, values: &[f64]) {
        self.chart.assembly.write_base(values, &mut self.coefficients);
        self.eliminated = None;
    }

    /// Sets inputs of the monomials, each given with its index in `x`.
    pub fn set_inputs(&mut self, values: impl Iterator<Item = (usize, f64)>) {
        for (input, value) in values {
            if std::mem::replace(&mut self.x[input], value) != value {
                self.eliminated = None;
            }
        }
    }

    pub fn set_hyperparameters(&mut self, values: impl Iterator<Item = f64>) {
        self.set_inputs(self.chart.hyperparameters.iter().map(|it| it.1).zip(values));
    }

    /// The derivative of the last evaluation by such an input.
    pub fn slope(&self, input: usize) -> f64 {
        *self.gradient.get(input).unwrap_or(&self.through_monomials[input])
    }

    fn place(&mut self, position: &[f64]) {
        self.set_hyperparameters(self.chart.hyperparameters.iter().map(|it| position[it.0]));
        self.chart.whitened.iter().for_each(|&(index, at)| self.z[at as usize] = position[index as usize]);
    }

    /// Returns the log Jacobian of the map from `z` to the latent values, and the last pivot.
    pub fn eliminate(&mut self) -> (f64, f64) {
        let Self { chart, x, monomials, coefficients, factor, runners, .. } = self;
        let (half_log_determinant, last) = *self.eliminated.get_or_insert_with(|| {
            runners[0].evaluate(x, monomials);
            let coefficients = if coefficients.is_empty() { &chart.assembly.base } else { &*coefficients };
            chart.assembly.assemble(coefficients, monomials, factor.clear());
            factor.eliminate()
        });
        (monomials[monomials.len() - 1] - half_log_determinant, last)
    }

    /// Writes the latent values at `z` into `x`.
    pub fn solve(&mut self) {
        let Self { chart, x, monomials, u, .. } = self;
        self.factor.solve(&self.z, 1.0, u);
        chart.members.iter().for_each(|&(coordinate, at)| x[coordinate as usize] = u[at as usize]);
        for (&coordinate, row) in chart.replaced.0.iter().zip(chart.replaced.1.rows()) {
            x[coordinate as usize] =
                row.iter().map(|it| it.value * monomials[it.monomial as usize] * u[it.column as usize]).sum();
        }
    }

    /// The inverse of [`solve`](Self::solve).
    pub fn whiten(&mut self) {
        let (chart, analysis) = (self.chart, &self.chart.analysis);
        self.eliminate();
        // An overflow may have left NaN in the lanes that pad the batches.
        self.u.fill(0.0);
        if chart.replaced.0.is_empty() {
            chart.members.iter().for_each(|&(coordinate, at)| self.u[at as usize] = self.x[coordinate as usize]);
        } else {
            let mut values = analysis.column_coordinates().map(|coordinate| self.x[coordinate]).collect();
            analysis.replacements.apply(&mut values, &self.monomials);
            values.iter().zip(&chart.pattern.positions).for_each(|(&value, &at)| self.u[at as usize] = value);
        }
        self.factor.whiten(&mut self.u, &mut self.z);
    }

    /// The log density at the hyperparameters in `x` and at `z`. The gradient is left in `gradient` and `by_z`.
    pub fn evaluate(&mut self, with_gradient: bool) -> f64 {
        let (chart, (log_jacobian, last)) = (self.chart, self.eliminate());
        // The precision is singular to working accuracy. A sampler that meets this reports divergences.
        if !log_jacobian.is_finite() || !self.factor.is_resolved() {
            return f64::NEG_INFINITY;
        }
        let (read, mut log_density) = (&chart.members[..chart.read], log_jacobian);
        if chart.is_marginal {
            let own = &self.z[chart.pattern.dense.end - read.len()..chart.pattern.dense.end];
            let integrated = chart.pattern.positions.len() - 1 - read.len();
            log_density += LN_SQRT_2PI * integrated as f64 - 0.5 * (last + dot(own, own));
            self.factor.solve_dense(&self.z, 1.0, &mut self.u);
            read.iter().for_each(|&(coordinate, at)| self.x[coordinate as usize] = self.u[at as usize]);
        } else {
            self.solve();
        }
        let rest = self.density();
        log_density += rest;
        // Far from the posterior, a marginal is a small difference of large terms, and rounding would make peaks of it.
        let allowed = MOST_ROUNDING + 1e-9 * log_density.abs() - f64::EPSILON * rest.abs();
        if chart.is_marginal && self.factor.rounding(&self.z, &self.u, allowed) > allowed {
            return f64::NEG_INFINITY;
        }
        if !log_density.is_finite() {
            let is_outside = chart.analysis.guards.runner(&chart.analysis.source).value(&self.x) != 0.0;
            // Far from the posterior, a predictor overflows.
            return if is_outside || self.u.iter().any(|u| u.is_nan() || u.abs() > 700.0) {
                f64::NEG_INFINITY
            } else {
                log_density
            };
        }
        if with_gradient {
            self.pull_back();
        }
        log_density
    }

    /// The chart's program at `x`, with its gradient left in `gradient`.
    pub fn density(&mut self) -> f64 {
        self.runners[2].gradient(&self.x, &mut self.gradient)
    }

    /// Carries `gradient` from the latent values to `by_z`, and to the monomials that replaced values read.
    pub fn pull_back_to_z(&mut self) {
        let Self { chart, x, gradient, monomials, factor, u, by_z, .. } = self;
        let by_monomial = &mut x[chart.analysis.inputs.by_monomial.clone()];
        by_monomial.fill(0.0);
        by_monomial[monomials.len() - 1] = 1.0;
        by_z[if chart.is_marginal { chart.pattern.dense.start } else { 0 }..].fill(0.0);
        chart.members[..chart.read]
            .iter()
            .for_each(|&(coordinate, at)| by_z[at as usize] = gradient[coordinate as usize]);
        if chart.is_marginal {
            factor.solve_dense_forward(by_z);
        } else {
            for (&coordinate, row) in chart.replaced.0.iter().zip(chart.replaced.1.rows()) {
                for entry in row {
                    let (slope, at, monomial) =
                        (entry.value * gradient[coordinate as usize], entry.column as usize, entry.monomial as usize);
                    by_z[at] += slope * monomials[monomial];
                    by_monomial[monomial] += slope * u[at];
                }
            }
            factor.solve_forward(by_z);
        }
    }

    fn pull_back(&mut self) {
        self.pull_back_to_z();
        let Self { chart, x, gradient, through_monomials, coefficients, factor, z, u, by_z, .. } = self;
        let by_monomial = &mut x[chart.analysis.inputs.by_monomial.clone()];
        let by_slot = factor.pull_back([z, u, by_z], !chart.is_marginal, f64::from(chart.is_marginal));
        chart.assembly.pull_back(
            if coefficients.is_empty() { &chart.assembly.base } else { coefficients },
            by_slot,
            by_monomial,
        );
        self.runners[1].gradient(x, through_monomials);
        chart.hyperparameters.iter().for_each(|&(_, coordinate)| gradient[coordinate] += through_monomials[coordinate]);
    }
}

impl Evaluator for View<'_> {
    fn log_density(&mut self, position: &[f64], _: Weights) -> f64 {
        self.place(position);
        self.evaluate(false)
    }

    fn gradient(&mut self, position: &[f64], _: Weights, gradient: &mut [f64]) -> f64 {
        self.place(position);
        let (chart, log_density) = (self.chart, self.evaluate(true));
        chart.hyperparameters.iter().for_each(|&(index, coordinate)| gradient[index] = self.gradient[coordinate]);
        let prior = f64::from(chart.is_marginal);
        for &(index, at) in &chart.whitened {
            gradient[index as usize] = self.by_z[at as usize] - prior * position[index as usize];
        }
        log_density
    }

    fn constrain(&mut self, position: &[f64], natural: &mut [f64]) -> f64 {
        self.chart.whole.constrain(position, natural)
    }

    fn unconstrain(&mut self, natural: &[f64], position: &mut [f64]) {
        self.chart.whole.unconstrain(natural, position);
    }

    fn record(&mut self, _: &Point, _: &mut [f64]) {}

    fn gradient_cost(&self) -> Option<f64> {
        let chart = self.chart;
        Some(chart.density.program(&chart.analysis.source).cost() + 3.0 * (chart.pattern.cost + chart.assembly.cost()))
    }

    fn has_standard_transforms(&self) -> bool {
        true
    }

    fn stops_at_rounding(&self) -> bool {
        false
    }

    fn has_digits(&mut self, position: &[f64]) -> bool {
        let analysis = &self.chart.analysis;
        let mut standard = vec![0.0; analysis.space.dimension()];
        self.leave(position, None, &mut standard);
        analysis.source.graph.has_digits(analysis.total, &standard)
    }

    fn is_rough(&self) -> bool {
        self.factor.pivot_rounding() > ROUGH
    }
}

impl ChartView for View<'_> {
    fn enter(&mut self, standard: &[f64], position: &mut [f64]) {
        let chart = self.chart;
        self.condition(standard);
        if chart.is_marginal {
            self.eliminate();
            chart.members[..chart.read]
                .iter()
                .for_each(|&(coordinate, at)| self.u[at as usize] = standard[coordinate as usize]);
            self.factor.whiten_dense(&mut self.u, &mut self.z);
            self.z[chart.pattern.dense.start..chart.pattern.dense.end - chart.read].fill(0.0);
        } else {
            self.whiten();
        }
        chart.hyperparameters.iter().for_each(|&(index, coordinate)| position[index] = standard[coordinate]);
        chart.whitened.iter().for_each(|&(index, at)| position[index as usize] = self.z[at as usize]);
    }

    fn leave(&mut self, position: &[f64], rng: Option<&mut Stream>, standard: &mut [f64]) -> f64 {
        self.place(position);
        let (chart, mut change) = (self.chart, -self.eliminate().0);
        if chart.is_marginal {
            let (z, count) =
                (&mut self.z[..chart.pattern.dense.end - chart.read], chart.pattern.positions.len() - 1 - chart.read);
            match rng {
                Some(rng) => chart.pattern.columns(z.len()).for_each(|own| fill_normal(&mut z[own], rng)),
                None => z.fill(0.0),
            }
            change -= 0.5 * dot(z, z) + LN_SQRT_2PI * count as f64;
        }
        self.solve();
        if chart.is_marginal {
            self.z[chart.pattern.dense.start..chart.pattern.dense.end - chart.read].fill(0.0);
        }
        standard.copy_from_slice(&self.x[..standard.len()]);
        change
    }
}
