//! Moves of a hierarchical scale together with the effects that it governs.
//!
//! A trajectory can change the scale of `n` centred effects by only about `1 / sqrt(n)` of itself.
//! In non-centred coordinates the scale is free to jump, so a Metropolis move there follows each
//! trajectory. This is the interweaving of Yu and Meng (2011).

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::chain::Target;
use crate::error::Result;
use crate::metropolis::accepts;
use crate::random::Stream;

/// The range of the log of a jump's sd. It is drawn afresh each time, because the neck of a funnel
/// wants long jumps and the mouth short ones.
const LOG_JUMP: std::ops::Range<f64> = -1.5..1.0;
const FEWEST_TRIES: usize = 2;

pub(super) struct Rescaler {
    scales: Vec<usize>,
    proposed: Vec<f64>,
    gradient: Vec<f64>,
}

impl Rescaler {
    pub fn new(target: &Target<'_>) -> Self {
        let scales = target.hierarchical_scales();
        let buffer = vec![0.0; if scales.is_empty() { 0 } else { target.position().len() }];
        Self { scales, proposed: buffer.clone(), gradient: buffer }
    }

    pub fn try_each(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<()> {
        for &scale in self.scales.iter().cycle().take(self.scales.len().max(FEWEST_TRIES)) {
            let current = target.log_density()?;
            self.proposed.copy_from_slice(target.position());
            self.proposed[scale] += rng.random_range(LOG_JUMP).exp() * rng.sample::<f64, _>(StandardNormal);
            let log_jacobian = target.carry_effects(scale, &mut self.proposed);
            // The next trajectory needs the gradient anyway.
            let log_density = target.evaluate_gradient(&self.proposed, &mut self.gradient);
            if self.gradient.iter().all(|slope| slope.is_finite()) && accepts(log_density - current + log_jacobian, rng)
            {
                target.move_with_gradient(&self.proposed, log_density, &self.gradient);
            }
        }
        Ok(())
    }
}
