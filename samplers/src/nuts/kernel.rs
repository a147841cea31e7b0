//! One NUTS transition at a fixed metric and step size.

use std::sync::Arc;

use fearless_simd::{Level, Simd};
use rand::RngExt;

use super::integrator::Integrator;
use super::orbit::{Buffers, Hamiltonian};
use super::shortcut::{NUTS_ONE_IN, Shortcut, independent};
use super::tree::{build_tree, follow};
use crate::adapt::Metric;
use crate::error::Result;
use crate::kernel::{Kernel, Trajectory, Transition, decode, encode};
use crate::random::Stream;
use crate::simd::padded::Padded;
use crate::simd::vectorised;
use crate::target::Target;

/// How much work one transition may do.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub depth: u32,
    pub halvings: u32,
}

pub(super) struct NutsKernel {
    pub metric: Arc<Metric>,
    pub step_size: f64,
    pub limits: Limits,
    pub shortcut: Option<Shortcut>,
    buffers: Buffers,
    pub scratch: Padded,
    pub proposed: Vec<f64>,
    level: Level,
}

impl NutsKernel {
    pub fn new(scale: &[f64], step_size: f64, limits: Limits) -> Self {
        let (metric, buffers) = (Arc::new(Metric::diagonal(scale)), Buffers::new(scale.len(), limits.depth));
        let (scratch, proposed) = (Padded::zeros(scale.len()), scale.to_vec());
        Self { metric, step_size, limits, shortcut: None, buffers, scratch, proposed, level: Level::new() }
    }

    /// A move along one trajectory within `limits`, which are no wider than the kernel's own.
    pub fn transition(&mut self, limits: Limits, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        self.integrate(limits, None, target, rng)
    }

    /// The same, or static HMC if the `steps` are given.
    fn integrate(
        &mut self,
        limits: Limits,
        steps: Option<u32>,
        target: &mut Target<'_>,
        rng: &mut Stream,
    ) -> Result<Transition> {
        let transition = vectorised!(self.level, simd => self.propose(simd, limits, steps, target, rng))?;
        let draw = &self.buffers.draw;
        target.move_with_gradient(draw.position.values(), draw.log_density, draw.gradient.values());
        Ok(transition)
    }

    #[inline(always)]
    fn propose<S: Simd>(
        &mut self,
        simd: S,
        limits: Limits,
        steps: Option<u32>,
        target: &mut Target<'_>,
        rng: &mut Stream,
    ) -> Result<Transition> {
        let (metric, scratch) = (&*self.metric, &mut self.scratch);
        let integrator =
            Integrator { simd, target, metric, scratch, most_halvings: limits.halvings, leapfrogs: 0, splits: 0 };
        let mut orbit = Hamiltonian::start(integrator, &mut self.buffers, self.step_size, rng)?;
        let chance = |probability| rng.random::<f64>() < probability;
        let tree = match steps {
            Some(steps) => follow(&mut orbit, steps, chance),
            None => build_tree(&mut orbit, limits.depth, chance),
        };
        let trajectory = Trajectory {
            step_size: self.step_size,
            depth: tree.depth,
            leapfrogs: orbit.integrator.leapfrogs,
            splits: orbit.integrator.splits,
            split_leapfrogs: orbit.integrator.leapfrogs - tree.leaves,
            termination: tree.termination,
            energy: self.buffers.draw.energy,
        };
        Ok(Transition { acceptance: tree.acceptance_sum / f64::from(tree.leaves), trajectory: Some(trajectory) })
    }
}

impl Kernel for NutsKernel {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        match self.shortcut.as_ref().filter(|_| !rng.random_ratio(1, NUTS_ONE_IN)) {
            Some(Shortcut::Independent(proposal, count)) => {
                independent((proposal, *count), [&mut self.proposed, self.scratch.values_mut()], target, rng)
            }
            Some(&Shortcut::Static(least, most)) => {
                let steps = rng.random_range(least..=most).round().max(1.0) as u32;
                self.integrate(self.limits, Some(steps), target, rng)
            }
            None => self.transition(self.limits, target, rng),
        }
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(&(&self.metric, self.step_size, &self.shortcut))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        (self.metric, self.step_size, self.shortcut) = decode(saved)?;
        Ok(())
    }
}
