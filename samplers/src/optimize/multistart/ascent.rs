//! One ascent of the search for modes: from a start, until it enters a known basin or ends on a peak.

use fearless_simd::Level;

use super::Basin;
use crate::adapt::{Metric, wide_gap};
use crate::error::{Result, catch_panic};
use crate::evaluator::{Evaluator, Weights};
use crate::optimize::{Goal, Lbfgs, Objective, Stop, dot};
use crate::simd::padded::Padded;
use crate::simd::vectorised;

/// A peak whose curvature is this many times that of a known basin is not part of it.
const SHARPEST: f64 = 400.0;

/// The largest squared norm of the whitened gradient at a stationary point.
const FLAT: f64 = 1e-2;
/// The steps between tests for a valley: a dip in the density on the line from the ascent to a basin's centre.
const VALLEY_TESTS: usize = 16;

#[derive(Clone)]
pub(crate) struct Peak {
    pub position: Vec<f64>,
    pub height: f64,
    /// Whether a valley lay between the way up and every basin. If not, it may be a basin's own peak.
    pub is_separate: bool,
    /// Whether the gradient vanishes there, as it does not at a kink or a wall.
    pub is_stationary: bool,
    /// A point beyond a valley, on the way up, that may hold mass.
    pub lead: Option<Vec<f64>>,
}

pub(crate) enum End {
    /// It entered a known basin.
    Known,
    /// It ended on a peak.
    Peak(Peak),
    /// It was still rising beyond a valley, as in the neck of another funnel. This is a point on its way
    /// that may hold mass.
    Rising(Vec<f64>),
    /// It reached no typical density.
    Lost,
}

/// The log density in the coordinates `y` of `x = origin + metric y`, where the posterior is near a standard normal.
pub(crate) struct Whitened<'a, 'model> {
    evaluator: &'a mut (dyn Evaluator + 'model),
    weights: Weights,
    metric: &'a Metric,
    /// The coordinates that the metric leaves alone.
    held: &'a [bool],
    origin: Padded,
    position: Padded,
    scratch: [Padded; 3],
    level: Level,
    pub evaluations: u64,
}

impl Objective for Whitened<'_, '_> {
    fn gradient(&mut self, whitened: &[f64], gradient: &mut [f64]) -> f64 {
        self.place(whitened);
        self.evaluations += 1;
        let [own, result, scratch] = &mut self.scratch;
        let value = self.evaluator.gradient(self.position.values(), self.weights, own.values_mut());
        vectorised!(self.level, simd => self.metric.whiten_gradient(simd, own, result, scratch));
        gradient.copy_from_slice(result.values());
        if value < f64::INFINITY && !self.evaluator.is_rough() { value } else { f64::NEG_INFINITY }
    }
}

impl<'a, 'model> Whitened<'a, 'model> {
    pub fn new(
        evaluator: &'a mut (dyn Evaluator + 'model),
        weights: Weights,
        metric: &'a Metric,
        held: &'a [bool],
    ) -> Self {
        let zeros = || Padded::zeros(held.len());
        Self {
            evaluator,
            weights,
            metric,
            held,
            origin: zeros(),
            position: zeros(),
            scratch: [zeros(), zeros(), zeros()],
            level: Level::new(),
            evaluations: 0,
        }
    }

    fn place(&mut self, whitened: &[f64]) -> &[f64] {
        self.scratch[0].values_mut().copy_from_slice(whitened);
        let Self { metric, origin, scratch, position, .. } = self;
        vectorised!(self.level, simd => metric.advance(simd, origin, 1.0, &scratch[0], position));
        self.position.values()
    }

    /// Ascends from `start`. A density of `floor` counts as typical.
    pub fn ascend(&mut self, start: &[f64], basins: &[Basin], floor: f64, most_steps: usize) -> End {
        // A hand-written model may panic far from its posterior.
        match catch_panic(|| Result::<End>::Ok(self.run(start, basins, floor, most_steps))).unwrap_or(End::Lost) {
            End::Peak(Peak { position, .. }) | End::Rising(position) if !self.evaluator.has_digits(&position) => {
                End::Lost
            }
            end => end,
        }
    }

    fn run(&mut self, start: &[f64], basins: &[Basin], floor: f64, most_steps: usize) -> End {
        self.origin.values_mut().copy_from_slice(start);
        let Ok(ascent) = Lbfgs::new(self, vec![0.0; start.len()]) else { return End::Lost };
        let (mut ascent, mut lead, mut is_connected, mut next_test) = (ascent.memory(8).whitened(), None, false, 0);
        for step in 0..most_steps {
            if basins.iter().any(|basin| self.is_within(basin, &ascent)) {
                return End::Known;
            }
            if ascent.value() >= floor && !is_connected && step >= next_test {
                let position = self.place(ascent.position()).to_vec();
                is_connected = basins.iter().any(|basin| self.is_connected(&position, basin, basin.floor));
                if lead.is_none() && (basins.is_empty() || self.log_mass(&ascent) >= floor) {
                    lead = Some(position);
                }
                next_test = step + VALLEY_TESTS;
            }
            let before = ascent.value();
            let stop = ascent.maximise(self, Goal { tolerance: 0.0, confirmations: 0, iterations: 1 });
            if stop == Stop::IterationLimit && ascent.value() - before > 1e-9 {
                continue;
            }
            if basins.iter().any(|basin| self.is_within(basin, &ascent)) {
                return End::Known;
            }
            return self.end(&ascent, basins, floor, is_connected, lead);
        }
        if is_connected { End::Known } else { lead.map_or(End::Lost, End::Rising) }
    }

    /// The end of an ascent that has stopped outside the basins.
    fn end(
        &mut self,
        ascent: &Lbfgs,
        basins: &[Basin],
        floor: f64,
        was_connected: bool,
        lead: Option<Vec<f64>>,
    ) -> End {
        // An ascent also stops at a kink, and at a wall of overflow far below the posterior.
        let (height, is_stationary) = (ascent.value(), dot(ascent.gradient(), ascent.gradient()) < FLAT);
        if !is_stationary && height < floor - wide_gap(self.held.len()) {
            return End::Lost;
        }
        let position = self.place(ascent.position()).to_vec();
        // A kink on the slope of a known mode, as in a lasso, is no further peak.
        let is_connected = was_connected
            || !is_stationary
                && basins.iter().any(|basin| self.is_connected(&position, basin, height.min(basin.floor)));
        let lead = match is_connected {
            true => None,
            false => lead.or_else(|| (height >= floor && self.log_mass(ascent) >= floor).then(|| position.clone())),
        };
        End::Peak(Peak { position, height, is_separate: !is_connected, is_stationary, lead })
    }

    /// The log mass around the ascent, on the scale of a basin's mean log density: `ln p - sum of (1 + ln h_k) / 2`,
    /// with each whitened curvature `h_k` from one difference of gradients. A hierarchical model has narrow funnels of
    /// high density that hold next to no mass.
    fn log_mass(&mut self, ascent: &Lbfgs) -> f64 {
        const STEP: f64 = 1e-3;
        let step = |k: usize| if (k as f64).powi(2).sin() < 0.0 { -STEP } else { STEP };
        let moved: Vec<f64> = ascent.position().iter().enumerate().map(|(k, y)| y + step(k)).collect();
        let mut gradient = vec![0.0; moved.len()];
        if !(self.gradient(&moved, &mut gradient) + gradient.iter().sum::<f64>()).is_finite() {
            return f64::NEG_INFINITY;
        }
        let changes = gradient.iter().zip(ascent.gradient()).zip(self.held).filter(|(_, is_held)| !**is_held);
        ascent.value()
            - changes.map(|((new, old), _)| 0.5 + 0.5 * ((new - old).abs() / STEP).max(0.1).ln()).sum::<f64>()
    }

    /// Whether the log density is at least `level` at three points on the line from `position` to the basin's centre.
    fn is_connected(&mut self, position: &[f64], basin: &Basin, level: f64) -> bool {
        [0.5, 0.25, 0.75].into_iter().all(|share| self.log_density_between(position, basin, share) >= level)
    }

    fn log_density_between(&mut self, position: &[f64], basin: &Basin, share: f64) -> f64 {
        let ends = position.iter().zip(&basin.centre).zip(self.held);
        self.position
            .values_mut()
            .iter_mut()
            .zip(ends)
            .for_each(|(x, ((from, to), &is_held))| *x = if is_held { *from } else { from + share * (to - from) });
        self.evaluations += 1;
        self.evaluator.gradient(self.position.values(), self.weights, self.scratch[0].values_mut())
    }

    /// Whether the ascent stands in the basin, with no valley between it and the centre.
    fn is_within(&mut self, basin: &Basin, ascent: &Lbfgs) -> bool {
        let is_gentle = || dot(ascent.gradient(), ascent.gradient()) <= 50.0 + 4.0 * ascent.gradient().len() as f64;
        let is_broad =
            || ascent.secants.back().is_none_or(|last| last.curvature <= SHARPEST * dot(&last.step, &last.step));
        if !(basin.stops.contains(&ascent.value())
            && is_gentle()
            && is_broad()
            && basin.spans(self.place(ascent.position())))
        {
            return false;
        }
        let position = self.position.values().to_vec();
        self.log_density_between(&position, basin, 0.5) >= basin.floor
    }
}
