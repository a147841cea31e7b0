//! Limited-memory BFGS (Nocedal, 1980), from the diagonal start of Gilbert and Lemaréchal (1989),
//! which copes with coordinates on very different scales.

use std::collections::VecDeque;

use super::line_search::{self, Trial};
use super::probe::{negligible, reach};
use super::{Objective, add_scaled, dot, largest, rounding};
use crate::error::{InferenceError, Result};

/// If the line search fails and the predicted increase is below this, the gradient is only noise.
pub(super) const NOISE_FLOOR: f64 = 1e-8;
/// The steps in a row that may leave the value unchanged.
const MOST_IDLE_STEPS: usize = 12;

/// When [`Lbfgs::maximise`] stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    /// The tolerance on the predicted increase `g' H g / 2`, where `H` is the inverse Hessian estimate. It depends
    /// neither on the scales of the coordinates nor on a constant added to the function.
    pub tolerance: f64,
    /// The further steps that must also meet the tolerance, since an early `H` underestimates the increase.
    pub confirmations: usize,
    /// The most steps to take.
    pub iterations: usize,
}

impl Default for Goal {
    fn default() -> Self {
        Self { tolerance: 1e-12, confirmations: 2, iterations: 10_000 }
    }
}

/// Why [`Lbfgs::maximise`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The goal was met, or the gradient is down to its noise.
    Converged,
    /// The iterations ran out.
    IterationLimit,
    /// The line search fails although the gradient is not small, as at a kink or the edge of the support.
    Stalled,
}

/// An L-BFGS pair: `step` is `s = x_new - x_old`, `fall` is `y = g_old - g_new`, and `curvature` is `s'y`.
#[derive(Clone, Debug)]
pub(crate) struct CurvaturePair {
    pub step: Vec<f64>,
    pub fall: Vec<f64>,
    pub curvature: f64,
}

/// An L-BFGS ascent in progress.
///
/// ```
/// # use priorwise_samplers::optimize::{Goal, Lbfgs, Stop};
/// let mut hill = |x: &[f64], gradient: &mut [f64]| {
///     gradient[0] = 3.0 - x[0];
///     -0.5 * (x[0] - 3.0).powi(2)
/// };
/// let mut ascent = Lbfgs::new(&mut hill, vec![0.0])?;
/// assert_eq!(ascent.maximise(&mut hill, Goal::default()), Stop::Converged);
/// assert!((ascent.position()[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), priorwise_samplers::InferenceError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lbfgs {
    pub(crate) position: Vec<f64>,
    pub(super) value: f64,
    pub(super) gradient: Vec<f64>,
    pub(super) direction: Vec<f64>,
    pub(super) trial: Vec<f64>,
    pub(super) trial_gradient: Vec<f64>,
    /// The diagonal `H_0` from which the inverse Hessian estimate starts.
    pub(crate) diagonal: Vec<f64>,
    /// Oldest first.
    pub(crate) secants: VecDeque<CurvaturePair>,
    shares: Vec<f64>,
    /// Whether `diagonal` has the right size, so that a step of 1 makes sense.
    is_scaled: bool,
    iterations: usize,
}

impl Lbfgs {
    /// An ascent from `start`, where the value and the gradient must be finite.
    pub fn new(objective: &mut dyn Objective, start: Vec<f64>) -> Result<Self> {
        let mut ascent = Self::unevaluated(start);
        ascent.retarget(objective)?;
        Ok(ascent)
    }

    /// An ascent that needs [`retarget`](Self::retarget) before anything else.
    pub(crate) fn unevaluated(start: Vec<f64>) -> Self {
        let zeros = vec![0.0; start.len()];
        Self {
            value: f64::NAN,
            gradient: zeros.clone(),
            direction: zeros.clone(),
            trial: zeros.clone(),
            trial_gradient: zeros,
            diagonal: vec![1.0; start.len()],
            secants: VecDeque::new(),
            // A small problem can afford a long history.
            shares: vec![0.0; (4 * start.len()).min(8000 / start.len().max(1)).max(12)],
            is_scaled: false,
            iterations: 0,
            position: start,
        }
    }

    /// Sets the number of steps remembered.
    pub(crate) fn memory(mut self, steps: usize) -> Self {
        self.shares.resize(steps.max(1), 0.0);
        self
    }

    /// Declares that the curvature is about 1 in every direction.
    pub(crate) fn whitened(mut self) -> Self {
        self.is_scaled = true;
        self
    }

    /// The best point so far.
    pub fn position(&self) -> &[f64] {
        &self.position
    }

    /// The value there.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The gradient there.
    pub fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    /// The steps taken.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Measures the diagonal afresh along each axis. The secants can leave a coordinate with so small
    /// a scale that the ascent takes a ridge for the top.
    pub(crate) fn rescale(&mut self, objective: &mut dyn Objective) {
        self.trial.copy_from_slice(&self.position);
        for (index, variance) in self.diagonal.iter_mut().enumerate() {
            let mut rise = |distance: f64| {
                self.trial[index] = self.position[index] + distance;
                objective.value(&self.trial) - self.value
            };
            *variance = reach(&mut rise, variance.sqrt(), negligible(self.value)).reach.powi(2);
            self.trial[index] = self.position[index];
        }
    }

    /// The maximum of the present quadratic model.
    pub(crate) fn quadratic_peak(&self) -> Vec<f64> {
        let mut peak = self.gradient.clone();
        two_loops(&self.secants, &self.diagonal, &mut vec![0.0; self.secants.len()], &mut peak);
        add_scaled(&mut peak, 1.0, &self.position);
        peak
    }

    /// Switches to a similar objective, and keeps the inverse Hessian estimate.
    pub(crate) fn retarget(&mut self, objective: &mut dyn Objective) -> Result<()> {
        if !self.is_scaled {
            objective.preconditioner(&self.position, &mut self.diagonal);
        }
        self.value = objective.gradient(&self.position, &mut self.gradient);
        let fault = match self.gradient.iter().position(|slope| !slope.is_finite()) {
            _ if !self.value.is_finite() => format!("the function to maximise is {} at the start", self.value),
            Some(index) => format!("element {} of the gradient is {} at the start", index + 1, self.gradient[index]),
            None => return Ok(()),
        };
        Err(InferenceError::BadStart(fault))
    }

    /// Climbs until the goal is met or no progress is possible.
    pub fn maximise(&mut self, objective: &mut dyn Objective, goal: Goal) -> Stop {
        self.maximise_watched(objective, goal, &mut |_| {})
    }

    /// [`maximise`](Self::maximise), calling `watch` after every step.
    pub(crate) fn maximise_watched(
        &mut self,
        objective: &mut dyn Objective,
        goal: Goal,
        watch: &mut dyn FnMut(&Self),
    ) -> Stop {
        let last = self.iterations.saturating_add(goal.iterations);
        let (mut agreeing, mut idle) = (0, 0);
        loop {
            self.direction.copy_from_slice(&self.gradient);
            self.apply_inverse_curvature();
            let slope = dot(&self.direction, &self.gradient);
            let tolerance = goal.tolerance.max(rounding(self.value));
            let noise = tolerance.max(NOISE_FLOOR).max(100.0 * rounding(self.value));
            agreeing = if self.is_scaled && (0.5 * slope).abs() <= tolerance { agreeing + 1 } else { 0 };
            if agreeing > goal.confirmations || self.gradient.iter().all(|&slope| slope == 0.0) {
                return Stop::Converged;
            }
            if idle >= MOST_IDLE_STEPS {
                return if 0.5 * slope <= noise { Stop::Converged } else { Stop::Stalled };
            }
            if self.iterations >= last {
                return Stop::IterationLimit;
            }
            let before = self.value;
            match self.step(objective, slope) {
                Ok(()) => watch(self),
                Err(promised) if agreeing > 0 || promised <= noise => return Stop::Converged,
                Err(_) if self.secants.is_empty() => return Stop::Stalled,
                Err(_) => {
                    self.secants.clear();
                    self.is_scaled = false;
                }
            }
            idle = if self.value - before > rounding(before) { 0 } else { idle + 1 };
        }
    }

    /// A line search along `direction`. The error is the predicted increase that it failed to find.
    fn step(&mut self, objective: &mut dyn Objective, slope: f64) -> Result<(), f64> {
        if slope.is_nan() || slope <= 0.0 {
            return Err(f64::INFINITY);
        }
        let length = || largest(self.direction.iter().zip(&self.diagonal).map(|(step, scale)| step / scale.sqrt()));
        let first_step = if self.is_scaled { 1.0 } else { 1.0 / length() };
        let accepted = line_search::search(Trial { step: 0.0, value: self.value, slope }, first_step, |step| {
            self.trial.copy_from_slice(&self.position);
            add_scaled(&mut self.trial, step, &self.direction);
            let value = objective.gradient(&self.trial, &mut self.trial_gradient);
            Trial { step, value, slope: dot(&self.trial_gradient, &self.direction) }
        })?;
        self.accept(objective, accepted.value);
        Ok(())
    }

    /// Multiplies `direction` by the inverse curvature.
    pub(super) fn apply_inverse_curvature(&mut self) {
        two_loops(&self.secants, &self.diagonal, &mut self.shares, &mut self.direction);
    }

    /// Moves to `trial`, and updates the inverse Hessian estimate if `s'y > 0`.
    pub(super) fn accept(&mut self, objective: &dyn Objective, value: f64) {
        std::mem::swap(&mut self.position, &mut self.trial);
        std::mem::swap(&mut self.gradient, &mut self.trial_gradient);
        self.value = value;
        self.iterations += 1;
        let (step, fall) = (&mut self.trial, &mut self.trial_gradient);
        step.iter_mut().zip(&self.position).for_each(|(old, new)| *old = new - *old);
        add_scaled(fall, -1.0, &self.gradient);
        let curvature = dot(step, fall);
        if !(curvature > 0.0 && curvature.is_normal()) {
            return;
        }
        let is_given = objective.preconditioner(&self.position, &mut self.diagonal);
        let fall_size: f64 = fall.iter().zip(&self.diagonal).map(|(fall, scale)| fall * scale * fall).sum();
        let step_size: f64 = step.iter().zip(&self.diagonal).map(|(step, scale)| step / scale * step).sum();
        for ((scale, step), fall) in self.diagonal.iter_mut().zip(&*step).zip(&*fall) {
            let kept = fall_size / *scale;
            let share = step / *scale * step / step_size;
            let updated = curvature / if is_given { kept } else { kept * (1.0 - share).max(0.0) + fall * fall };
            if updated.is_normal() {
                *scale = updated;
            }
        }
        let recycled = (self.secants.len() >= self.shares.len()).then(|| self.secants.pop_front()).flatten();
        let mut secant =
            recycled.unwrap_or_else(|| CurvaturePair { step: step.clone(), fall: fall.clone(), curvature });
        std::mem::swap(&mut secant.step, step);
        std::mem::swap(&mut secant.fall, fall);
        self.secants.push_back(CurvaturePair { curvature, ..secant });
        self.is_scaled = true;
    }
}

/// The two-loop recursion: `direction = H direction`, where `H` is the inverse Hessian estimate.
fn two_loops(secants: &VecDeque<CurvaturePair>, diagonal: &[f64], shares: &mut [f64], direction: &mut [f64]) {
    for (secant, share) in secants.iter().zip(&mut *shares).rev() {
        *share = dot(&secant.step, direction) / secant.curvature;
        add_scaled(direction, -*share, &secant.fall);
    }
    direction.iter_mut().zip(diagonal).for_each(|(element, scale)| *element *= scale);
    for (secant, share) in secants.iter().zip(&*shares) {
        let excess = dot(&secant.fall, direction) / secant.curvature;
        add_scaled(direction, share - excess, &secant.step);
    }
}
