//! What every planned update has in common: how it becomes a kernel of a chain.

use priorwise_samplers::error::Result;
use priorwise_samplers::kernel::{Stage, Tuner, Warmup, decode, encode};
use priorwise_samplers::{InferenceError, Kernel, Sampler, Stream, Target, Transition, Weights};
use serde::{Deserialize, Serialize};

/// An update that the planner has found, with the programs that all chains share.
pub(super) trait Rule: Send + Sync {
    fn describe(&self) -> String;

    /// The update for one chain.
    fn start(&self) -> Result<Box<dyn Move + '_>>;
}

/// One chain's update, with its buffers.
pub(super) trait Move: Send {
    /// Updates its own block of the unconstrained vector `x`. `weight` multiplies the log likelihood, for tempering.
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()>;

    /// Whether it has rejected NaN or plus infinity since it was last asked.
    fn met_invalid(&mut self) -> bool {
        false
    }

    /// What warm-up adjusts, if anything.
    fn tuning(&mut self) -> Option<&mut Tuning> {
        None
    }

    /// What warm-up adjusts, for a checkpoint.
    fn tuned(&self) -> Option<&Tuning> {
        None
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tuning {
    /// The sweeps of warm-up so far, or `None` once it is over.
    pub sweeps: Option<f64>,
    /// A scale for each element, and then whatever else the update learns.
    pub learnt: Vec<f64>,
}

impl<F: FnMut(&mut [f64], f64, &mut Stream) -> Result<()> + Send> Move for F {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        self(x, weight, rng)
    }
}

pub(super) struct Planned(pub Box<dyn Rule>);

impl Sampler for Planned {
    fn start(&self, _: &mut Target<'_>, _: Warmup) -> Result<Stage<'_>> {
        let kernel = Box::new(Moving(self.0.start()?));
        Ok(if kernel.0.tuned().is_some() { Stage::Tuning(kernel) } else { Stage::Fixed(kernel) })
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

struct Moving<'a>(Box<dyn Move + 'a>);

impl Kernel for Moving<'_> {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        let (block, weights) = (target.block(), target.weights());
        if weights != Weights::tempered(weights.likelihood) {
            let message = format!("the planned update of `{block}` can weigh only the likelihood; use `Slice` for it");
            return Err(InferenceError::Unsupported(message));
        }
        target.edit(|point| {
            self.0.apply(&mut point.unconstrained, weights.likelihood, rng)?;
            block.constrain(&point.unconstrained, &mut point.natural);
            block.nudge_inside(&mut point.natural);
            Ok::<_, InferenceError>(())
        })?;
        if self.0.met_invalid() {
            target.count_invalid();
        }
        Ok(Transition::EXACT)
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(&self.0.tuned())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        match (self.0.tuning(), decode::<Option<Tuning>>(saved)?) {
            (Some(own), Some(saved)) if own.learnt.len() == saved.learnt.len() => *own = saved,
            (None, None) => {}
            _ => return Err(InferenceError::SavedState("it is of another plan".into())),
        }
        Ok(())
    }
}

impl Tuner for Moving<'_> {
    fn finish<'a>(mut self: Box<Self>) -> Box<dyn Kernel + 'a>
    where
        Self: 'a,
    {
        if let Some(tuning) = self.0.tuning() {
            tuning.sweeps = None;
        }
        self
    }
}
