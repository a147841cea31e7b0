//! Adaptive steps along a differential equation and its forward sensitivities.
//!
//! They are by Dormand and Prince's pair of orders 5 and 4 until the equation proves stiff, and then by extrapolation of the
//! linearly implicit Euler method (Hairer and Wanner, Solving Ordinary Differential Equations II, IV.2 and IV.9). That keeps
//! its order with any matrix for the Jacobian, so that of the states serves the sensitivities too.

use fearless_simd::Level;
use nalgebra::DMatrix;
use priorwise_samplers::simd::vectorised;

use crate::compiler::graph::{Dual, System};

const MOST_STEPS: usize = 100_000;
/// An equation is stiff once so many more steps than not have been this long, in units of its fastest time scale.
const STIFF: (u32, f64) = (30, 1.5);
/// The order of the extrapolation.
const ORDER: usize = 6;
/// Errors are relative down to these shares of the greatest size that the state, and that any state, has had.
const FLOORS: (f64, f64) = (1e-3, 1e-9);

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

/// One solution. The system's unknowns are the states, the time and an event's value, and its first part is the rates.
pub(super) struct Stepper<'a> {
    system: &'a System,
    slots: Vec<Dual>,
    pub states: Vec<Dual>,
    time: f64,
    tolerance: f64,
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
    before: Vec<f64>,
    peaks: Vec<f64>,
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
    pub fn new(system: &'a System, slots: Vec<Dual>, states: Vec<Dual>, time: f64, tolerance: f64) -> Self {
        let (count, zeros) = (states.len(), vec![Dual::default(); states.len()]);
        let (rates, before, peaks) = (zeros.repeat(ERRORS.len()), vec![0.0; count], vec![0.0; count]);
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
            // No step is short enough for a jump in the rates of states that are still 0, so the shortest is taken on trust.
            let shortest = (8.0 * f64::EPSILON * self.time.abs()).max(f64::EPSILON.powi(2) * (end - self.time));
            let (is_last, is_stiff) = (1.01 * self.step.max(shortest) >= end - self.time, self.stiffness >= STIFF.0);
            let step = if is_last { end - self.time } else { self.step.max(shortest) };
            let error = vectorised!(level, _simd => {
                if is_stiff { self.extrapolate(step) } else { self.explicit(step) }
                self.error()
            });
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
            if !is_stiff {
                self.watch_stiffness(step);
            }
            (self.time, self.step) =
                if is_last { (end, proposed.max(self.step)) } else { (self.time + step, proposed) };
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
                self.before[state] = self.slots[state][0];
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

    /// The last two stages are at one time, so the change in the rates over that in the states is about the largest eigenvalue.
    /// The last stage is also the next step's first.
    fn watch_stiffness(&mut self, step: f64) {
        let (count, mut changes) = (self.states.len(), [0.0_f64; 2]);
        for state in 0..count {
            changes[0] = changes[0].max((self.rates[6 * count + state][0] - self.rates[5 * count + state][0]).abs());
            changes[1] = changes[1].max((self.next[state][0] - self.before[state]).abs());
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
        self.place(self.time);
        let jacobian = self
            .system
            .jacobian(0, &self.slots, &Vec::from_iter(0..count))
            .map(|it| if it.is_finite() { it } else { 0.0 });
        // The table holds changes from `states`, which keeps their digits.
        let (mut table, mut change) = (Vec::<DMatrix<f64>>::new(), DMatrix::zeros(count, width));
        for parts in 1..=ORDER {
            let (part, mut total) = (step / parts as f64, DMatrix::<f64>::zeros(count, width));
            let factor = (DMatrix::identity(count, count) - &jacobian * part).lu();
            for done in 1..=parts {
                for state in 0..count {
                    self.slots[state] = std::array::from_fn(|k| self.states[state][k] + total[(state, k)]);
                }
                self.slots[count][0] = self.time + done as f64 * part;
                self.system.evaluate(0, &mut self.slots, &mut self.rates);
                change.iter_mut().enumerate().for_each(|(at, it)| *it = part * self.rates[at % count][at / count]);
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

    /// The worst error of the step in units of the tolerance. Sensitivities are to relative changes, so have their state's units.
    #[inline(always)]
    fn error(&self) -> f64 {
        let greatest =
            self.peaks.iter().zip(&self.next).fold(0.0_f64, |most, (peak, next)| most.max(*peak).max(next[0].abs()));
        let (mut worst, mut sums) = (Dual::default(), Dual::default());
        for ((old, new), (errors, peak)) in self.states.iter().zip(&self.next).zip(self.errors.iter().zip(&self.peaks))
        {
            let size = old[0].abs().max(new[0].abs()) + FLOORS.0 * peak + FLOORS.1 * greatest + f64::MIN_POSITIVE;
            for k in 0..new.len() {
                let own = if k == 0 { 0.0 } else { old[k].abs().max(new[k].abs()) };
                worst[k] = worst[k].max(errors[k].abs() / (size + own));
                sums[k] += errors[k] + new[k];
            }
        }
        let (worst, sum) = (worst.into_iter().fold(0.0, f64::max), sums.iter().sum::<f64>());
        if sum.is_finite() { (worst / self.tolerance).min(f64::MAX) } else { f64::INFINITY }
    }
}
