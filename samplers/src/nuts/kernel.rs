//! One NUTS transition at a fixed metric and step size.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use rand::RngExt;

use super::orbit::{Frames, Hamiltonian};
use super::tree::grow;
use crate::adapt::Metric;
use crate::chain::Target;
use crate::error::Result;
use crate::kernel::{Kernel, Trajectory, Transition, decode, encode};
use crate::random::Stream;

pub(super) struct NutsKernel {
    pub metric: Arc<Metric>,
    pub step_size: f64,
    pub depth_limit: u32,
    frames: Frames,
    level: Level,
}

impl NutsKernel {
    pub fn new(scale: &[f64], step_size: f64, depth_limit: u32) -> Self {
        let (metric, frames) = (Arc::new(Metric::diagonal(scale)), Frames::new(scale.len(), depth_limit));
        Self { metric, step_size, depth_limit, frames, level: Level::new() }
    }

    /// A transition of at most `depth_limit` doublings.
    pub fn transition(&mut self, depth_limit: u32, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        let transition = dispatch!(self.level, simd => self.propose(simd, depth_limit, target, rng))?;
        let draw = &self.frames.draw;
        target.move_with_gradient(draw.position.values(), draw.log_density, draw.gradient.values());
        Ok(transition)
    }

    /// The log density and the gradient at the latest draw.
    pub fn draw(&self) -> (f64, &[f64]) {
        (self.frames.draw.log_density, self.frames.draw.gradient.values())
    }

    #[inline(always)]
    fn propose<S: Simd>(
        &mut self,
        simd: S,
        depth_limit: u32,
        target: &mut Target<'_>,
        rng: &mut Stream,
    ) -> Result<Transition> {
        let mut orbit = Hamiltonian::start(simd, &mut self.frames, target, &self.metric, self.step_size, rng)?;
        let growth = grow(&mut orbit, depth_limit, |probability| rng.random::<f64>() < probability);
        let trajectory = Trajectory {
            step_size: self.step_size,
            depth: growth.depth,
            leapfrogs: growth.leapfrogs,
            diverged: growth.diverged,
            energy: self.frames.draw.energy,
        };
        Ok(Transition { acceptance: growth.acceptance_sum / f64::from(growth.leapfrogs), trajectory: Some(trajectory) })
    }
}

impl Kernel for NutsKernel {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        self.transition(self.depth_limit, target, rng)
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(&(&self.metric, self.step_size))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        (self.metric, self.step_size) = decode(saved)?;
        Ok(())
    }
}
