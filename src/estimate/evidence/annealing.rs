//! The evidence by annealed importance sampling (Neal, 2001).

use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::smc::{Scheme, Tempering};
use priorwise_samplers::{Gibbs, LogDensity};

use super::{Evidence, RETAINED, plan_moves};
use crate::error::Result;

/// The particles are shared among this many parallel tasks, which also tune the kernels.
const TASKS: usize = 16;

/// Annealed importance sampling: few particles, many temperatures and no resampling. It is the usual
/// way to a partition function. The model must have a [`prior`](LogDensity::prior).
///
/// The path is cut into the stages that [`Smc`](super::Smc) would take, and each of those into small steps.
///
/// ```
/// use priorwise::{conjugate::NormalMean, distributions::Normal, estimate::Annealing};
/// let model = NormalMean::new(Normal::new(0.0, 1.0)?, 1.0)?.observe(&[0.0])?;
/// assert!((Annealing::default().seed(1).fit(&model)?.log_evidence() + 1.2655).abs() < 0.03);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone)]
pub struct Annealing<'a> {
    particles: usize,
    steps: usize,
    plan: Option<Gibbs<'a>>,
    seed: Option<u64>,
}

impl Default for Annealing<'_> {
    fn default() -> Self {
        Self { particles: 512, steps: 16, plan: None, seed: None }
    }
}

impl<'a> Annealing<'a> {
    /// The number of particles, which is rounded up to a multiple of 16. The default is 512.
    pub fn particles(self, particles: usize) -> Self {
        Self { particles, ..self }
    }

    /// How often a particle forgets its past within one stage. The variance of the log weights is
    /// about the number of stages over this. The default is 16.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// The sampler that moves the particles. The default is that of [`Smc::with`](super::Smc::with).
    pub fn with(self, sampler: impl Into<Gibbs<'a>>) -> Self {
        Self { plan: Some(sampler.into()), ..self }
    }

    /// Makes the estimate repeatable.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Estimates the evidence.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<Evidence> {
        const METHOD: &str = "annealed importance sampling";
        let (sweep, seed) = (plan_moves(model, self.plan.as_ref(), METHOD)?, seed_or_fresh(self.seed));
        let (particles, passage) = (self.particles.div_ceil(TASKS), Scheme::Annealed(self.steps));
        let tempering = Tempering {
            islands: TASKS,
            particles,
            retained: RETAINED,
            transitions: None,
            passage,
            may_propose: self.plan.is_none(),
        };
        let population = tempering.run(&sweep, seed)?;
        let log_weights: Vec<f64> = population.log_weights().flatten().copied().collect();
        Ok(Evidence::of_tempering(METHOD, &log_weights, &population, seed))
    }
}
