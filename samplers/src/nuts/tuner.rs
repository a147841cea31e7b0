//! The warm-up of NUTS: its metric and its step size.

use serde::{Deserialize, Serialize};

use super::kernel::{Limits, NutsKernel};
use crate::adapt::{Lesson, StepTuner, Window};
use crate::chain::Target;
use crate::error::Result;
use crate::kernel::{Kernel, Transition, Tuner, decode, encode};
use crate::random::Stream;

/// Until the metric is known, long trajectories cost more than they teach. The depth limit starts
/// here, and reaches the user's half-way through warm-up.
const FIRST_DEPTH_LIMIT: u32 = 4;
/// The share of warm-up after which steps may split.
const SPLITS_FROM: f64 = 0.3;
/// A search for a step size changes it at most this often, by a factor of 4 or 2.
const MOST_SEARCH_STEPS: usize = 100;

pub(super) struct NutsTuner {
    kernel: NutsKernel,
    progress: Progress,
}

#[derive(Serialize, Deserialize)]
struct Progress {
    iteration: usize,
    iterations: usize,
    target_acceptance: f64,
    steps: StepTuner,
    needs_search: bool,
    window: Window,
}

impl NutsTuner {
    pub fn new(kernel: NutsKernel, window: Window, iterations: usize, target_acceptance: f64) -> Self {
        let steps = StepTuner::new(kernel.step_size, target_acceptance);
        Self {
            kernel,
            progress: Progress { iteration: 0, iterations, target_acceptance, steps, needs_search: true, window },
        }
    }

    fn limits(&self) -> Limits {
        let (Limits { depth, halvings }, Progress { iteration, iterations, .. }) = (self.kernel.limits, &self.progress);
        let share = *iteration as f64 / *iterations as f64;
        let depth = (FIRST_DEPTH_LIMIT + (1.2 * share * f64::from(depth)) as u32).min(depth);
        // On the way to the posterior, energy errors are large and do no harm.
        Limits { depth, halvings: if share < SPLITS_FROM { 0 } else { halvings } }
    }
}

/// Finds the order of magnitude of the step size, from transitions of one leapfrog step.
fn search_step_size(kernel: &mut NutsKernel, target: &mut Target<'_>, rng: &mut Stream) -> Result<()> {
    let mut is_accepted = |kernel: &mut NutsKernel| {
        Ok(kernel.transition(Limits { depth: 1, halvings: 0 }, target, rng)?.acceptance > 0.7)
    };
    let should_grow = is_accepted(kernel)?;
    for _ in 0..MOST_SEARCH_STEPS {
        kernel.step_size *= if should_grow { 2.0 } else { 0.25 };
        if is_accepted(kernel)? != should_grow {
            break;
        }
    }
    if should_grow {
        kernel.step_size /= 2.0;
    }
    Ok(())
}

impl Kernel for NutsTuner {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        let limits = self.limits();
        let (kernel, progress) = (&mut self.kernel, &mut self.progress);
        if std::mem::take(&mut progress.needs_search) {
            search_step_size(kernel, target, rng)?;
            progress.steps = StepTuner::new(kernel.step_size, progress.target_acceptance);
        }
        kernel.step_size = progress.steps.step();
        let transition = kernel.transition(limits, target, rng)?;
        progress.steps.update(transition.acceptance);
        kernel.step_size = progress.steps.settled();
        progress.window.step = kernel.step_size;
        progress.iteration += 1;
        let (log_density, gradient) = kernel.draw();
        progress.window.push(target.position(), gradient, log_density);
        Ok(transition)
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(&(self.kernel.save()?, &self.progress))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let kernel: Vec<u8>;
        (kernel, self.progress) = decode(saved)?;
        self.kernel.restore(&kernel)
    }
}

impl Tuner for NutsTuner {
    fn window(&mut self) -> Option<&mut Window> {
        Some(&mut self.progress.window)
    }

    fn learn(&mut self, lesson: &Lesson) {
        let progress = &mut self.progress;
        if let Some(metric) = &lesson.metric {
            self.kernel.metric = metric.clone();
            progress.steps = StepTuner::new(self.kernel.step_size, progress.target_acceptance);
            progress.needs_search = 2 * progress.iteration < progress.iterations;
        }
        if let Some(step) = lesson.step {
            self.kernel.step_size = step;
        }
    }

    fn finish<'a>(self: Box<Self>) -> Box<dyn Kernel + 'a> {
        Box::new(self.kernel)
    }
}
