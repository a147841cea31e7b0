//! Adaptive steps along a differential equation and its forward sensitivities.
//!
//! They are Taylor steps until an implicit one proves so much longer that it is cheaper, and wherever the rates have no
//! series.

use fearless_simd::Level;
use nalgebra::DMatrix;
use priorwise_samplers::simd::vectorised;

use super::control::{Control, Tolerance, Trial};
use super::extrapolation::{ORDER, extrapolate};
use super::recurrences::Recurrences;
use super::switches::{Crossing, Switches};
use super::taylor::Taylor;
use crate::compiler::graph::{Dual, System};

/// The steps of one solution, and those that each of its rows adds.
const MOST_STEPS: (usize, usize) = (20_000, 100);
/// No step is short enough for rates that jump while their states are still 0, so the shortest is taken on trust, this
/// often between two rows.
const MOST_TRUSTED: usize = 30;
/// The Taylor steps that one implicit step costs, without its factors.
const IMPLICIT_COST: usize = 12;
/// An implicit step is first tried once Taylor steps have cost this many times as much, and then at each doubling.
const PATIENCE: usize = 3;
const MOST_GROWTH: f64 = 5.0;

/// The system's unknowns are the states, the time and an event's value, and its first part is the rates.
pub(super) struct Stepper<'a> {
    system: &'a System,
    level: Level,
    pub slots: Vec<Dual>,
    pub states: Vec<Dual>,
    time: f64,
    control: Control,
    trial: Trial,
    taylor: Option<Taylor<'a>>,
    switches: Option<Switches>,
    /// The Jacobian of the rates at `states`, once it has been needed.
    jacobian: Option<DMatrix<f64>>,
    /// The next step, or 0 if nothing is known.
    step: f64,
    steps: usize,
    most_steps: usize,
    /// The number of shortened Taylor steps at which an implicit one is next tried.
    next_try: usize,
    is_stiff: bool,
}

impl<'a> Stepper<'a> {
    pub fn new(system: &'a System, recurrences: Option<&'a Recurrences>, tolerance: Tolerance, level: Level) -> Self {
        let zeros = vec![Dual::default(); system.part(0).outputs.len()];
        Self {
            system,
            level,
            slots: vec![Dual::default(); system.slot_count()],
            time: 0.0,
            control: Control::new(tolerance, zeros.len()),
            trial: Trial { states: zeros.clone(), errors: zeros.clone() },
            states: zeros,
            taylor: recurrences.map(Taylor::new),
            switches: Switches::of(system),
            jacobian: None,
            step: 0.0,
            steps: 0,
            most_steps: 0,
            next_try: 0,
            is_stiff: false,
        }
    }

    /// Begins a solution from what has been written to `slots` and `states`.
    pub fn start(&mut self, time: f64) {
        (self.time, self.steps, self.most_steps) = (time, 0, MOST_STEPS.0);
        self.control.restart();
        self.taylor.iter_mut().for_each(|taylor| taylor.restart(&self.slots));
        self.forget();
    }

    /// After the states or the rates have jumped.
    fn forget(&mut self) {
        (self.step, self.jacobian, self.is_stiff) = (0.0, None, self.taylor.is_none());
        self.next_try = PATIENCE * self.implicit_cost();
        self.taylor.iter_mut().for_each(|taylor| (taylor.evaluated_at, taylor.shortened) = (None, 0));
        self.switches.iter_mut().for_each(Switches::forget);
    }

    /// The cost of one implicit step, in Taylor steps.
    fn implicit_cost(&self) -> usize {
        IMPLICIT_COST + self.taylor.as_ref().map_or(0, |taylor| self.states.len().pow(3) / (20 * taylor.cost()))
    }

    fn place(&mut self) {
        let count = self.states.len();
        self.slots[..count].copy_from_slice(&self.states);
        self.slots[count][0] = self.time;
    }

    /// Replaces the states by this part of the system.
    pub fn jump(&mut self, part: usize, value: f64) {
        self.place();
        self.slots[self.states.len() + 1][0] = value;
        self.system.evaluate(part, &mut self.slots, &mut self.states);
        self.forget();
    }

    /// The states at the time that was last advanced to.
    pub fn states_at(&mut self, time: f64) -> &[Dual] {
        let Some(taylor) = self.taylor.as_ref().filter(|_| time < self.time) else { return &self.states };
        vectorised!(self.level, simd => taylor.interpolate(simd, time, &mut self.trial.states));
        self.control.keep_signs(&self.states, &mut self.trial.states);
        &self.trial.states
    }

    /// Steps to the time `row`. A Taylor step has a series to read that from, so it may go on as far as `horizon`.
    pub fn advance(&mut self, row: f64, horizon: f64) -> Result<(), String> {
        let (resolution, mut trusted) = ((1e-3 * self.control.tolerance.relative).max(1e-13) * (row - self.time), 0);
        let mut peaks = None;
        self.most_steps += MOST_STEPS.1;
        while self.time < row {
            self.steps += 1;
            if self.steps > self.most_steps {
                let (steps, time) = (self.most_steps, self.time);
                return Err(format!("the differential equation took {steps} steps to reach the time {time}"));
            }
            let lefts @ [left, _] = [row, horizon].map(|end| end - self.time);
            let shortest = (8.0 * f64::EPSILON * self.time.abs()).max(f64::EPSILON.powi(2) * left);
            let wanted = if self.step == 0.0 { left } else { self.step.max(shortest) };
            let (step, error, is_explicit) = self.attempt(shortest, wanted, lefts);
            let end = [row, horizon].into_iter().find(|end| end - self.time == step);
            let (time, is_accurate) = (end.unwrap_or(self.time + step), error <= 1.0);
            // A series keeps to the branches at its start, so a switch explains its error.
            let may_stand = error < f64::INFINITY && (is_explicit || is_accurate || step <= shortest);
            let crossing = self.switches.as_mut().filter(|_| may_stand).map_or(Crossing::None, |switches| {
                let (from, to) = ((&self.states[..], self.time), (&mut self.trial.states[..], time));
                switches.cross(self.system, &self.slots, from, to, resolution.max(shortest))
            });
            let proposed = match crossing {
                Crossing::Ahead(step) => step.max(resolution),
                _ if is_explicit && is_accurate => step * if step < wanted { 1.5 } else { MOST_GROWTH },
                _ => step * (0.9 * error.powf(-1.0 / ORDER as f64)).clamp(0.2, MOST_GROWTH),
            };
            let is_accepted = match crossing {
                Crossing::None => is_accurate || step <= shortest,
                Crossing::Ahead(_) => false,
                Crossing::Made => true,
            };
            trusted += usize::from(step <= shortest && step < left && crossing == Crossing::None);
            if trusted > MOST_TRUSTED || is_accepted && error == f64::INFINITY {
                let time = self.time;
                return Err(format!("the solution of the differential equation is not finite after the time {time}"));
            } else if !is_accepted {
                self.taylor.iter_mut().for_each(|taylor| taylor.evaluated_at = None);
                self.step = proposed;
                continue;
            } else if !is_accurate && crossing == Crossing::None {
                self.control.settle(&mut peaks, &self.states, &mut self.trial);
                self.taylor.iter_mut().for_each(|taylor| taylor.evaluated_at = None);
            }
            std::mem::swap(&mut self.states, &mut self.trial.states);
            (self.time, self.jacobian) = (time, None);
            self.step = if end.is_some() { proposed.max(self.step) } else { proposed };
            self.switches.iter_mut().for_each(Switches::accept);
            if crossing == Crossing::Made {
                self.forget();
            }
        }
        Ok(())
    }

    /// Writes a trial. Returns its length, its error, and whether it is a Taylor step.
    fn attempt(&mut self, shortest: f64, wanted: f64, lefts @ [left, _]: [f64; 2]) -> (f64, f64, bool) {
        let [to_row, longest] = lefts.map(|left| if 1.0001 * wanted >= left { left } else { wanted });
        if self.taylor.as_ref().is_some_and(|taylor| taylor.shortened == self.next_try) {
            let step = wanted * self.implicit_cost() as f64;
            self.next_try += if step < left { self.next_try } else { 1 };
            if step < left {
                let error = self.implicit(step);
                self.is_stiff = error <= 1.0;
                if self.is_stiff {
                    return (step, error, false);
                }
            }
        }
        let Self { level, states, time, control, trial, taylor, .. } = self;
        let explicit = taylor.as_mut().filter(|_| !self.is_stiff).and_then(|taylor| {
            vectorised!(*level, simd => {
                let step = taylor.step(simd, (states, *time), [shortest, longest], control, trial)?;
                Some((step, control.error(simd, trial)))
            })
        });
        let Some((step, error)) = explicit else { return (to_row, self.implicit(to_row), false) };
        (step, self.less_rounding(error, step), true)
    }

    /// Writes a trial, and returns its error.
    fn implicit(&mut self, step: f64) -> f64 {
        let (jacobian, scales) = (self.take_jacobian(), self.control.scales(&self.states));
        let Self { system, slots, states, time, control, trial, .. } = self;
        extrapolate((system, slots), (states, *time), (&jacobian, &scales), step, trial);
        control.prepare(states, &trial.states);
        control.keep_signs(states, &mut trial.states);
        self.jacobian = Some(jacobian);
        self.less_rounding(self.error(), step)
    }

    fn error(&self) -> f64 {
        vectorised!(self.level, simd => self.control.error(simd, &self.trial))
    }

    fn take_jacobian(&mut self) -> DMatrix<f64> {
        self.jacobian.take().unwrap_or_else(|| {
            self.place();
            let jacobian = self.system.jacobian(0, &self.slots, &Vec::from_iter(0..self.states.len()));
            jacobian.map(|it| if it.is_finite() { it } else { 0.0 })
        })
    }

    /// The trial's `error`, with rounding allowed for if that could decide.
    fn less_rounding(&mut self, error: f64, step: f64) -> f64 {
        if error <= 1.0 || error == f64::INFINITY {
            return error;
        }
        self.control.allow_time(&self.states, &self.trial.states, self.time.abs() / step);
        if self.control.feels_rounding(&self.states) {
            let jacobian = self.take_jacobian();
            self.control.allow_rounding(&self.states, &jacobian, step);
            self.jacobian = Some(jacobian);
        }
        self.error()
    }
}
