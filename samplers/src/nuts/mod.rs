//! The No-U-Turn sampler (Hoffman and Gelman, 2014), with multinomial selection and a learnt metric.

mod integrator;
mod kernel;
mod orbit;
mod shortcut;
mod tree;
mod tuner;

use kernel::{Limits, NutsKernel};
pub(crate) use shortcut::NearGaussian;
use tuner::NutsTuner;

use crate::adapt::{MetricForm, Window};
use crate::error::{InferenceError, Result, check_fits};
use crate::kernel::{Sampler, Stage, Warmup};
use crate::mechanism::Mechanism;
use crate::target::Target;

const DEEPEST_TREE: u32 = 20;
const TEXTBOOK_ACCEPTANCE: f64 = 0.8;
/// A step whose energy error is still too large in 128 parts is a divergence.
const MOST_HALVINGS: u32 = 7;

/// The No-U-Turn sampler: the default for continuous models. It needs no tuning.
///
/// Warm-up learns the metric from draws and gradients, and the step size by Robbins-Monro rather
/// than the paper's dual averaging. A step that meets sharp curvature is split, so that
/// funnels are sampled rather than missed. A model without a gradient gets central differences.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nuts {
    target_acceptance: Option<f64>,
    depth_limit: u32,
    step_size: Option<f64>,
    metric: MetricForm,
}

impl Default for Nuts {
    fn default() -> Self {
        Self { target_acceptance: None, depth_limit: 10, step_size: None, metric: MetricForm::Automatic }
    }
}

impl Nuts {
    /// The acceptance rate that the step size is tuned to. Higher means smaller steps and fewer
    /// divergences. By default warm-up chooses, from 0.75 for a Gaussian to 0.85 for a posterior far
    /// from one.
    pub fn target_acceptance(self, target_acceptance: f64) -> Self {
        Self { target_acceptance: Some(target_acceptance), ..self }
    }

    /// The most doublings of a trajectory, up to 20. The default is 10.
    pub fn max_depth(self, depth_limit: u32) -> Self {
        Self { depth_limit, ..self }
    }

    /// The step size that warm-up starts from. With no warm-up it is used as it is, at a unit metric.
    pub fn step_size(self, step_size: f64) -> Self {
        Self { step_size: Some(step_size), ..self }
    }

    /// The form of the metric. By default warm-up chooses.
    pub fn metric(self, metric: MetricForm) -> Self {
        Self { metric, ..self }
    }

    fn validate(&self, target: &Target<'_>, warmup: Warmup) -> Result<()> {
        let invalid = |message: String| Err(InferenceError::InvalidInput(message));
        if let Some(part) = target.block().first_discrete() {
            return Err(InferenceError::Unsupported(format!(
                "NUTS needs continuous parameters, but `{}` is an integer; use Gibbs, with NUTS for the other blocks",
                part.name
            )));
        }
        if let Some(rate) = self.target_acceptance.filter(|&rate| !(rate > 0.0 && rate < 1.0)) {
            return invalid(format!("the target acceptance is {rate}, but must lie between 0 and 1"));
        }
        if !(1..=DEEPEST_TREE).contains(&self.depth_limit) {
            return invalid(format!("the maximum depth is {}, but must be from 1 to {DEEPEST_TREE}", self.depth_limit));
        }
        match self.step_size {
            Some(step) if !(step > 0.0 && step.is_finite()) => {
                return invalid(format!("the step size is {step}, but must be positive and finite"));
            }
            None if warmup.iterations == 0 => return invalid("with no warm-up, NUTS needs a `step_size`".into()),
            _ => {}
        }
        let dimension = target.block().dimension();
        // Estimating a dense metric takes about eight matrices.
        let dense_numbers = if self.metric == MetricForm::Dense { 8.0 * (dimension as f64).powi(2) } else { 0.0 };
        check_fits(dense_numbers, || format!("a dense metric on {dimension} dimensions"))
    }

    fn stage(&self, target: &mut Target<'_>, warmup: Warmup, has_shortcuts: bool) -> Result<Stage<'static>> {
        self.validate(target, warmup)?;
        let has = |mechanism| warmup.mechanisms.has(mechanism);
        let (dimension, step_size) = (target.block().dimension(), self.step_size.unwrap_or(0.5));
        let limits =
            Limits { depth: self.depth_limit, halvings: if has(Mechanism::StepSplitting) { MOST_HALVINGS } else { 0 } };
        if warmup.iterations == 0 {
            return Ok(Stage::Fixed(Box::new(NutsKernel::new(&vec![1.0; dimension], step_size, limits))));
        }
        // A steep coordinate is probably a narrow one, so the first inverse mass is `1 / max(1, |gradient|)`.
        let initial =
            |slope: &f64| if has(Mechanism::InitialScale) { slope.abs().max(1.0).sqrt().recip() } else { 1.0 };
        let scale: Vec<f64> = target.gradient()?.1.iter().map(initial).collect();
        let kernel = NutsKernel::new(&scale, step_size, limits);
        let window = Window::new(dimension, self.metric, target.gradient_cost(), warmup.mechanisms);
        let acceptance = self.target_acceptance.or((!has(Mechanism::AdaptiveTarget)).then_some(TEXTBOOK_ACCEPTANCE));
        Ok(Stage::Tuning(Box::new(NutsTuner::new(kernel, window, warmup, acceptance, has_shortcuts))))
    }
}

impl Sampler for Nuts {
    fn start(&self, target: &mut Target<'_>, warmup: Warmup) -> Result<Stage<'_>> {
        self.stage(target, warmup, false)
    }

    fn describe(&self) -> String {
        if *self == Self::default() { "NUTS".into() } else { format!("{self:?}") }
    }

    fn warmup(&self, dimension: usize) -> usize {
        match self.metric {
            _ if dimension <= 16 => 200,
            MetricForm::Dense => 300.max(2 * dimension),
            _ => 300,
        }
    }

    fn depth_limit(&self) -> Option<u32> {
        Some(self.depth_limit)
    }
}
