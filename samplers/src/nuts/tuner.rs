//! The warm-up of NUTS: its metric and its step size.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kernel::{Limits, NutsKernel};
use super::shortcut::{MOST_DIMENSIONS, Shortcut, propose};
use crate::adapt::{Adaptation, SplitT, StepTuner, Window, window_ends};
use crate::error::Result;
use crate::kernel::{Kernel, Transition, Tuner, Warmup, decode, encode};
use crate::mechanism::Mechanism;
use crate::random::Stream;
use crate::target::Target;

/// Until the metric is known, long trajectories cost more than they tell. The depth limit starts
/// here, and reaches the user's half-way through warm-up.
const FIRST_DEPTH_LIMIT: u32 = 4;
/// The share of warm-up after which steps may split.
const SPLITS_FROM: f64 = 0.3;
/// Pairs of `Adaptation::linearity` and the target acceptance rate, which is interpolated linearly between them.
const GAUSSIAN: (f64, f64) = (0.9, 0.75);
const CURVED: (f64, f64) = (0.4, 0.85);
/// Each retry after divergences multiplies `1 - target acceptance` by this.
const REJECTIONS_PER_RETRY: f64 = 0.2;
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
    retries: u32,
    ramps_depth: bool,
    given_acceptance: Option<f64>,
    linearity: f64,
    steps: StepTuner,
    needs_search: bool,
    window: Window,
    /// The iteration at which the last window begins, if shortcuts are wanted.
    trials_from: Option<usize>,
    proposal: Option<Arc<SplitT>>,
    /// The leapfrog steps of that window.
    leapfrogs: u64,
}

impl Progress {
    /// Restarts step size adaptation. The target acceptance is lowest for a Gaussian, which gains most from long steps.
    /// Where the curvature varies, shorter ones mix faster.
    fn restart_steps(&mut self, step_size: f64) {
        let share = ((self.linearity - CURVED.0) / (GAUSSIAN.0 - CURVED.0)).clamp(0.0, 1.0);
        let acceptance = self.given_acceptance.unwrap_or(CURVED.1 + share * (GAUSSIAN.1 - CURVED.1));
        self.steps =
            StepTuner::new(step_size, 1.0 - (1.0 - acceptance) * REJECTIONS_PER_RETRY.powi(self.retries as i32));
    }
}

impl NutsTuner {
    pub fn new(
        kernel: NutsKernel,
        mut window: Window,
        warmup: Warmup,
        given_acceptance: Option<f64>,
        has_shortcuts: bool,
    ) -> Self {
        window.proposals = (has_shortcuts && kernel.proposed.len() <= MOST_DIMENSIONS).then_some((0.0, 0));
        let (Warmup { iterations, retries, mechanisms }, steps) = (warmup, StepTuner::new(kernel.step_size, CURVED.1));
        let progress = Progress {
            iteration: 0,
            iterations,
            retries,
            ramps_depth: mechanisms.has(Mechanism::DepthRamp),
            given_acceptance,
            linearity: GAUSSIAN.0,
            steps,
            needs_search: true,
            window,
            trials_from: window_ends(iterations).into_iter().rev().nth(1).filter(|_| has_shortcuts),
            proposal: None,
            leapfrogs: 0,
        };
        Self { kernel, progress }
    }

    fn limits(&self) -> Limits {
        let (Limits { depth, halvings }, Progress { iteration, iterations, .. }) = (self.kernel.limits, &self.progress);
        let share = *iteration as f64 / *iterations as f64;
        let ramp = FIRST_DEPTH_LIMIT + (1.2 * share * f64::from(depth)) as u32;
        let depth = if self.progress.ramps_depth { ramp.min(depth) } else { depth };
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
            progress.restart_steps(kernel.step_size);
        }
        kernel.step_size = progress.steps.step();
        let transition = kernel.transition(limits, target, rng)?;
        progress.steps.update(transition.acceptance);
        kernel.step_size = progress.steps.settled();
        progress.window.step = kernel.step_size;
        if progress.trials_from.is_some_and(|first| progress.iteration >= first) {
            progress.leapfrogs += transition.trajectory.map_or(0, |it| u64::from(it.leapfrogs));
            if let (Some(proposal), Some((sum, count))) = (&progress.proposal, &mut progress.window.proposals) {
                let scratch = [&mut kernel.proposed[..], kernel.scratch.values_mut()];
                (*sum, *count) = (*sum + propose(proposal, scratch, target, rng)?.1.exp().min(1.0), *count + 1);
            }
        }
        progress.iteration += 1;
        let (position, log_density, gradient) = target.draw_with_gradient()?;
        progress.window.push(position, gradient, log_density);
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

    fn adapt(&mut self, adaptation: &Adaptation) {
        let progress = &mut self.progress;
        if let Some(metric) = &adaptation.metric {
            self.kernel.metric = metric.clone();
            progress.linearity = adaptation.linearity;
            progress.restart_steps(self.kernel.step_size);
            progress.needs_search = 2 * progress.iteration < progress.iterations;
        }
        if let Some(step) = adaptation.step {
            self.kernel.step_size = step;
            let leaves =
                progress.trials_from.map(|first| progress.leapfrogs as f64 / (progress.iterations - first) as f64);
            self.kernel.shortcut = leaves.and_then(|leaves| Shortcut::choose(adaptation, leaves));
        }
        progress.proposal.clone_from(&adaptation.proposal);
    }

    fn finish<'a>(self: Box<Self>) -> Box<dyn Kernel + 'a> {
        Box::new(self.kernel)
    }
}
