//! The error that a step may have. Sensitivities are to relative changes, so they have the units of their state.

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};
use priorwise_samplers::simd::{Lanes, splat};

use crate::compiler::graph::Dual;

/// A state that has fallen to this share of its peak is spent: following it further would never let the steps grow.
const SPENT: f64 = 1e-30;
/// Under this share of its peak, a state's relative error may grow, by at most the inverse. A decay then takes longer
/// steps, and keeps three digits.
const FADED: f64 = 1e-3;
/// A state that rises from 0 as a high power has the same relative error in a first step of any length. So while it
/// rises, it counts as at least this share of the greatest state.
const NASCENT: f64 = 1e-20;
/// A state counts as at least this share of what it was before the step, so that it can cross 0.
const EARLIER: f64 = 0.1;
/// The relative rounding of a step, after extrapolation has magnified it.
const ROUNDING: f64 = 100.0 * f64::EPSILON;
/// The share of a step's change that may be put down to the rounding of the time. More would let a step pass a pole.
const MOST_BLUR: f64 = 1e-3;

/// A step's error may be `relative` times the state's size plus `floor`.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    pub relative: f64,
    pub floor: f64,
}

/// The end of a step that is not yet accepted.
pub(super) struct Trial {
    pub states: Vec<Dual>,
    pub errors: Vec<Dual>,
}

pub(super) struct Control {
    pub tolerance: Tolerance,
    peaks: Vec<f64>,
    /// The error that each state may have, whatever its size after the step.
    least: Vec<f64>,
}

impl Control {
    pub fn new(tolerance: Tolerance, states: usize) -> Self {
        Self { tolerance, peaks: vec![0.0; states], least: vec![0.0; states] }
    }

    pub fn restart(&mut self) {
        self.peaks.fill(0.0);
    }

    /// For a step from `states` to about `next`.
    #[inline(always)]
    pub fn prepare(&mut self, states: &[Dual], next: &[Dual]) {
        let mut greatest = 0.0_f64;
        for ((peak, old), new) in self.peaks.iter_mut().zip(states).zip(next) {
            *peak = peak.max(old[0].abs());
            greatest = greatest.max(*peak).max(new[0].abs());
        }
        for ((least, &peak), old) in self.least.iter_mut().zip(&self.peaks).zip(states) {
            let size = old[0].abs();
            let negligible = if size >= peak { NASCENT * greatest } else { SPENT * peak };
            let size = EARLIER * size + (FADED * peak).min(size / FADED) + negligible + self.tolerance.floor;
            *least = (self.tolerance.relative * size).max(f64::MIN_POSITIVE);
        }
    }

    #[inline(always)]
    pub fn allowed<S: Simd>(&self, simd: S, state: usize, next: &Dual) -> Lanes<S> {
        let size = Lanes::load_array_ref(simd, next).abs().max(splat(simd, next[0]).abs());
        size.mul_add(self.tolerance.relative, self.least[state])
    }

    /// Sets to 0 a state that was not negative, and is so now by less than its error, since the rates may take its
    /// root.
    #[inline(always)]
    pub fn keep_signs(&self, states: &[Dual], next: &mut [Dual]) {
        for ((old, new), least) in states.iter().zip(next).zip(&self.least) {
            if new[0] < 0.0 && old[0] >= 0.0 && new[0] >= -least {
                new.iter_mut().filter(|it| it.abs() <= *least).for_each(|it| *it = 0.0);
            }
        }
    }

    /// After a step that cannot be shortened: a spent state that fell, and lost its digits even so, has reached 0, as
    /// one does whose rate is its own root. `peaks` keeps those from before the first such step, which may leap at a
    /// pole.
    pub fn settle(&self, peaks: &mut Option<Vec<f64>>, states: &[Dual], trial: &mut Trial) {
        let peaks = peaks.get_or_insert_with(|| self.peaks.clone());
        for (state, new) in trial.states.iter_mut().enumerate() {
            let (size, error) = (states[state][0].abs(), trial.errors[state][0].abs());
            if size < ROUNDING * peaks[state] && new[0].abs() <= size && error > MOST_BLUR * size {
                *new = Dual::default();
            }
        }
    }

    /// The worst error of a trial, in units of what is allowed.
    #[inline(always)]
    pub fn error<S: Simd>(&self, simd: S, trial: &Trial) -> f64 {
        let (mut worst, mut total) = (splat(simd, 0.0), splat(simd, 0.0));
        for (state, (next, error)) in trial.states.iter().zip(&trial.errors).enumerate() {
            let error = Lanes::load_array_ref(simd, error);
            worst = worst.max(error.abs() / self.allowed(simd, state, next));
            total += error + Lanes::load_array_ref(simd, next);
        }
        if total.reduce_sum().is_finite() { worst.reduce_max().min(f64::MAX) } else { f64::INFINITY }
    }

    /// One over the size of each state, in units of the greatest.
    pub fn scales(&self, states: &[Dual]) -> Vec<f64> {
        let sizes = states.iter().zip(&self.peaks).map(|(state, peak)| state[0].abs() + SPENT * peak);
        let greatest = sizes.clone().fold(f64::MIN_POSITIVE, f64::max);
        sizes.map(|size| (greatest / size).min(SPENT.powi(-2))).collect()
    }

    /// Whether some state is so much smaller than the others that their rounding could be most of its error.
    pub fn feels_rounding(&self, states: &[Dual]) -> bool {
        let greatest = states.iter().fold(0.0_f64, |most, state| most.max(state[0].abs()));
        states.iter().any(|state| state[0].abs() * self.tolerance.relative < ROUNDING * greatest)
    }

    /// Also allows each state its change in the rounding of the time, which is so many steps long. That decides only
    /// where a state rises from 0 or falls to it at a time far from 0.
    pub fn allow_time(&mut self, states: &[Dual], next: &[Dual], time_in_steps: f64) {
        for ((least, old), new) in self.least.iter_mut().zip(states).zip(next) {
            let change = old.iter().zip(new).fold(0.0, |most, (old, new)| (new - old).abs().max(most));
            *least += (ROUNDING * time_in_steps).min(MOST_BLUR) * change;
        }
    }

    /// Also allows each state the error that it gets from the rounding of the others, since no step can do better.
    pub fn allow_rounding(&mut self, states: &[Dual], jacobian: &DMatrix<f64>, step: f64) {
        let sizes = Vec::from_iter(states.iter().map(|state| state.iter().fold(0.0, |most, it| it.abs().max(most))));
        let slopes = jacobian.abs() * step;
        let errors = &slopes * DVector::from(sizes) * ROUNDING;
        for (state, least) in self.least.iter_mut().enumerate() {
            *least += errors[state] / (1.0 + slopes[(state, state)]);
        }
    }
}
