//! Adaptive steps along a differential equation and its forward sensitivities.
//!
//! They are by Dormand and Prince's pair of orders 5 and 4 until the equation proves stiff, and then by extrapolation
//! of the linearly implicit Euler method (Hairer and Wanner, Solving Ordinary Differential Equations II, IV.2 and
//! IV.9). That keeps its order with any matrix for the Jacobian, so that of the states serves the sensitivities too.

use fearless_simd::Level;
use nalgebra::{DMatrix, DVector};
use priorwise_samplers::simd::vectorised;

use super::switches::Side;
use crate::compiler::graph::{Dual, System};

const MOST_STEPS: usize = 100_000;
/// An equation is stiff once so many more steps than not have been this long, in units of its fastest time scale.
const STIFF: (u32, f64) = (30, 1.5);
/// The order of the extrapolation.
const ORDER: usize = 6;
/// A state that has fallen to this share of its peak is spent: following it further would never let the steps grow.
const SPENT: f64 = 1e-30;
/// Under this share of its peak, a state's relative error may grow, by at most the inverse. A decay then takes a
/// quarter of the steps, and keeps three digits.
const FADED: f64 = 1e-3;
/// A state that rises from 0 as a high power has the same relative error in a first step of any length. So while it
/// rises, it counts as at least this share of the greatest state.
const NASCENT: f64 = 1e-20;
/// The relative rounding of a step, after extrapolation has magnified it.
const ROUNDING: f64 = 100.0 * f64::EPSILON;

const TIMES: [f64; 6] = [0.2, 0.3, 0.8, 8.0 / 9.0, 1.0, 1.0];
const WEIGHTS: [&[f64]; 6] = [
    &[0.2],
    &[3.0 / 40.0, 9.0 / 40.0],
    &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
    &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
    &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
const ERRORS: [f64; 7] =
    [71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339_200.0, 22.0 / 525.0, -1.0 / 40.0];

/// A step's error may be `relative` times the state's size plus `floor`.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    pub relative: f64,
    pub floor: f64,
}

/// One solution. The system's unknowns are the states, the time and an event's value, and its first part is the rates.
pub(super) struct Stepper<'a> {
    system: &'a System,
    slots: Vec<Dual>,
    pub states: Vec<Dual>,
    time: f64,
    tolerance: Tolerance,
    /// The next step, or 0 before the first.
    step: f64,
    steps: usize,
    stiffness: u32,
    /// The rates at each stage. If `has_rates`, the first are those of `states`.
    rates: Vec<Dual>,
    has_rates: bool,
    /// A step's result, its error, and the states of its last stage but one.
    next: Vec<Dual>,
    errors: Vec<Dual>,
    before: Vec<Dual>,
    peaks: Vec<f64>,
    /// One over what each of the last errors was relative to.
    weights: Vec<Dual>,
}

#[inline(always)]
fn constant(value: f64) -> Dual {
    std::array::from_fn(
        #[inline(always)]
        |k| if k == 0 { value } else { 0.0 },
    )
}

/// `start` plus `step` times the weighted sum of every `stride`th rate.
#[inline(always)]
fn combined(start: Dual, step: f64, weights: &[f64], rates: &[Dual], stride: usize) -> Dual {
    let mut total = start;
    for (stage, weight) in weights.iter().enumerate() {
        let (rate, factor) = (&rates[stage * stride], step * weight);
        for k in 0..total.len() {
            total[k] += factor * rate[k];
        }
    }
    total
}

impl<'a> Stepper<'a> {
    pub fn new(system: &'a System, slots: Vec<Dual>, states: Vec<Dual>, time: f64, tolerance: Tolerance) -> Self {
        let (count, zeros) = (states.len(), vec![Dual::default(); states.len()]);
        let (rates, before, peaks) = (zeros.repeat(ERRORS.len()), zeros.clone(), vec![0.0; count]);
        let (next, errors) = (zeros.clone(), zeros);
        Self {
            system,
            slots,
            states,
            time,
            tolerance,
            step: 0.0,
            steps: 0,
            stiffness: 0,
            rates,
            has_rates: false,
            next,
            errors,
            before,
            peaks,
            weights: vec![Dual::default(); count],
        }
    }

    fn place(&mut self, time: f64) {
        let count = self.states.len();
        self.slots[..count].copy_from_slice(&self.states);
        self.slots[count][0] = time;
    }

    /// Replaces the states by this part of the system.
    pub fn jump(&mut self, part: usize, value: f64) {
        self.place(self.time);
        self.slots[self.states.len() + 1][0] = value;
        self.system.evaluate(part, &mut self.slots, &mut self.states);
        self.has_rates = false;
    }

    pub fn advance(&mut self, level: Level, end: f64) -> Result<(), String> {
        let can_switch = self.system.comparisons(0).next().is_some();
        let resolution = (1e-3 * self.tolerance.relative).max(1e-13) * (end - self.time);
        let mut has_overshot = false;
        while self.time < end {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                return Err(format!(
                    "the differential equation took {MOST_STEPS} steps to reach the time {}",
                    self.time
                ));
            }
            if self.step == 0.0 {
                self.step = 0.01 * (end - self.time);
            }
            // No step is short enough for a jump in the rates of states that are still 0, so the shortest is taken on
            // trust.
            let shortest = (8.0 * f64::EPSILON * self.time.abs()).max(f64::EPSILON.powi(2) * (end - self.time));
            let (is_last, is_stiff) = (1.0001 * self.step.max(shortest) >= end - self.time, self.stiffness >= STIFF.0);
            let step = if is_last { end - self.time } else { self.step.max(shortest) };
            let mut error = vectorised!(level, _simd => {
                if is_stiff { self.extrapolate(step) } else { self.explicit(step) }
                self.error(|_| 0.0)
            });
            if error > 1.0
                && let Some(rounding) = self.rounding(step)
            {
                error = self.error(|state| rounding[state]);
            }
            if step <= shortest && error == f64::INFINITY {
                return Err(format!(
                    "the solution of the differential equation is not finite after the time {}",
                    self.time
                ));
            }
            let proposed = step * (0.9 * error.powf(if is_stiff { -1.0 / ORDER as f64 } else { -0.2 })).clamp(0.2, 5.0);
            if error > 1.0 && step > shortest {
                self.step = proposed;
                continue;
            }
            let (time, mut has_switched) = (if is_last { end } else { self.time + step }, false);
            if can_switch {
                let [before, after] = [(&self.states, self.time), (&self.next, time)]
                    .map(|(states, time)| Side::new(self.system, &self.slots, states, time));
                if let Some((comparison, share)) = before.switch(&after) {
                    // Steps stop just short of a switch, until one that is too short to matter can cross it.
                    if step > 2.0 * resolution.max(shortest) {
                        self.step =
                            (step * (0.999 * share).min(if has_overshot { 0.5 } else { 0.999 })).max(resolution);
                        has_overshot = true;
                        continue;
                    }
                    before.carry(self.system, comparison, &after, &mut self.next);
                    has_switched = true;
                }
            }
            if !is_stiff {
                self.watch_stiffness(step);
            }
            (self.has_rates, has_overshot) = (self.has_rates && !has_switched, false);
            (self.time, self.step) = (time, if is_last { proposed.max(self.step) } else { proposed });
            std::mem::swap(&mut self.states, &mut self.next);
            self.peaks.iter_mut().zip(&self.states).for_each(|(peak, state)| *peak = peak.max(state[0].abs()));
        }
        Ok(())
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn explicit(&mut self, step: f64) {
        let count = self.states.len();
        if !std::mem::replace(&mut self.has_rates, true) {
            self.place(self.time);
            self.system.evaluate(0, &mut self.slots, &mut self.rates);
        }
        for (stage, weights) in WEIGHTS.iter().enumerate() {
            for state in 0..count {
                self.before[state] = self.slots[state];
                self.slots[state] = combined(self.states[state], step, weights, &self.rates[state..], count);
            }
            self.slots[count] = constant(self.time + TIMES[stage] * step);
            self.system.evaluate(0, &mut self.slots, &mut self.rates[(stage + 1) * count..]);
        }
        self.next.copy_from_slice(&self.slots[..count]);
        for state in 0..count {
            self.errors[state] = combined(Dual::default(), step, &ERRORS, &self.rates[state..], count);
        }
    }

    /// The last two stages are at one time, so the change in the rates over that in the states is about the largest
    /// eigenvalue.
    /// The last stage is also the next step's first.
    fn watch_stiffness(&mut self, step: f64) {
        let (count, mut changes) = (self.states.len(), [0.0_f64; 2]);
        for (state, weights) in self.weights.iter().enumerate() {
            let ends = [
                [&self.rates[6 * count + state], &self.rates[5 * count + state]],
                [&self.next[state], &self.before[state]],
            ];
            for (change, [to, from]) in changes.iter_mut().zip(ends) {
                let weighted: Dual = std::array::from_fn(|k| (to[k] - from[k]).abs() * weights[k]);
                *change += weighted.iter().sum::<f64>();
            }
        }
        self.stiffness = if step * changes[0] > STIFF.1 * changes[1] {
            self.stiffness + 1
        } else {
            self.stiffness.saturating_sub(1)
        };
        self.rates.copy_within(6 * count.., 0);
    }

    #[inline(never)]
    fn extrapolate(&mut self, step: f64) {
        let (count, width) = (self.states.len(), Dual::default().len());
        let jacobian = self.jacobian();
        // Rows are in units of their states, or a pivot would pass a large state's rounding to a small one.
        let greatest = self.peaks.iter().fold(f64::MIN_POSITIVE, |most, peak| most.max(*peak));
        let scale =
            |state: usize| (greatest / (self.states[state][0].abs() + SPENT * self.peaks[state])).min(SPENT.powi(-2));
        let scales = Vec::from_iter((0..count).map(scale));
        // The table holds changes from `states`, which keeps their digits.
        let (mut table, mut change) = (Vec::<DMatrix<f64>>::new(), DMatrix::zeros(count, width));
        for parts in 1..=ORDER {
            let (part, mut total) = (step / parts as f64, DMatrix::<f64>::zeros(count, width));
            let factor =
                jacobian.map_with_location(|row, column, it| scales[row] * (f64::from(row == column) - part * it)).lu();
            for done in 1..=parts {
                for state in 0..count {
                    self.slots[state] = std::array::from_fn(|k| self.states[state][k] + total[(state, k)]);
                }
                self.slots[count][0] = self.time + done as f64 * part;
                self.system.evaluate(0, &mut self.slots, &mut self.rates);
                change
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, it)| *it = part * scales[at % count] * self.rates[at % count][at / count]);
                if !factor.solve_mut(&mut change) {
                    change.fill(f64::NAN);
                }
                total += &change;
            }
            // Aitken and Neville's rule, which leaves the highest order first.
            table.push(total);
            for row in (0..parts - 1).rev() {
                table[row] =
                    &table[row + 1] + (&table[row + 1] - &table[row]) / (parts as f64 / (row + 1) as f64 - 1.0);
            }
        }
        for state in 0..count {
            self.next[state] = std::array::from_fn(|k| self.states[state][k] + table[0][(state, k)]);
            self.errors[state] = std::array::from_fn(|k| table[0][(state, k)] - table[1][(state, k)]);
        }
    }

    fn jacobian(&mut self) -> DMatrix<f64> {
        self.place(self.time);
        let jacobian = self.system.jacobian(0, &self.slots, &Vec::from_iter(0..self.states.len()));
        jacobian.map(|it| if it.is_finite() { it } else { 0.0 })
    }

    /// The error that each state gets in a step from the rounding of the others, over the tolerance. No step can do
    /// better, but that only matters to a state that is far smaller than they are.
    fn rounding(&mut self, step: f64) -> Option<Vec<f64>> {
        let greatest = self.states.iter().fold(0.0_f64, |most, state| most.max(state[0].abs()));
        self.states.iter().any(|state| state[0].abs() * self.tolerance.relative < ROUNDING * greatest).then(|| {
            let sizes =
                Vec::from_iter(self.states.iter().map(|state| state.iter().fold(0.0, |most, it| it.abs().max(most))));
            let slopes = self.jacobian().abs() * step;
            let errors = &slopes * DVector::from(sizes) * ROUNDING;
            errors
                .iter()
                .zip(&slopes.diagonal())
                .map(|(error, own)| error / (1.0 + own) / self.tolerance.relative)
                .collect()
        })
    }

    /// The worst error of the step in units of the tolerance. Sensitivities are to relative changes, so have their
    /// state's units.
    #[inline(always)]
    fn error(&mut self, floor: impl Fn(usize) -> f64) -> f64 {
        let greatest =
            self.peaks.iter().zip(&self.next).fold(0.0_f64, |most, (peak, next)| most.max(*peak).max(next[0].abs()));
        let (mut worst, mut sums) = (Dual::default(), Dual::default());
        for (state, (old, new)) in self.states.iter().zip(&self.next).enumerate() {
            let (errors, peak) = (&self.errors[state], self.peaks[state]);
            let least = if new[0].abs() >= peak { NASCENT * greatest } else { SPENT * peak };
            let size = old[0].abs().max(new[0].abs());
            let size = size
                + (FADED * peak).min(size / FADED)
                + least
                + floor(state)
                + self.tolerance.floor
                + f64::MIN_POSITIVE;
            for k in 0..new.len() {
                let own = if k == 0 { 0.0 } else { old[k].abs().max(new[k].abs()) };
                self.weights[state][k] = (size + own).recip();
                worst[k] = worst[k].max(errors[k].abs() * self.weights[state][k]);
                sums[k] += errors[k] + new[k];
            }
        }
        let (worst, sum) = (worst.into_iter().fold(0.0, f64::max), sums.iter().sum::<f64>());
        if sum.is_finite() { (worst / self.tolerance.relative).min(f64::MAX) } else { f64::INFINITY }
    }
}
