//! Particles that travel from the prior to the posterior along `prior * likelihood^t`.
//!
//! With resampling this is tempered sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006), and
//! without it annealed importance sampling (Neal, 2001). The particles live on islands that never
//! exchange any, so that the islands' spread measures the error. They share only the temperatures
//! and the tuning of their kernels, whose bias falls with the number of all particles.

mod island;
mod moves;
mod proposals;
mod weights;

use island::Island;
use moves::Moves;
use nalgebra::DVector;
use proposals::Proposals;
use rayon::prelude::*;
pub use weights::log_mean_exp;

use crate::chain::{Chain, for_each_chain};
use crate::density::LogDensity;
use crate::error::{InferenceError, Result, check_fits};
use crate::gibbs::{Gibbs, Sweep};
use crate::kernel::Warmup;
use crate::metropolis::Metropolis;
use crate::nuts::Nuts;
use crate::random::{Stream, in_parallel, streams};
use crate::space::Block;
use crate::target::Counts;
use crate::warmup::{Goal, Schedule};

const MOST_ISLANDS: usize = 10_000;
const FEWEST_ISLANDS: usize = 4;
const FEWEST_PARTICLES: usize = 2;
const MOST_STAGES: usize = 10_000;
/// A temperature whose target is the prior, restricted to where the likelihood is positive.
const COLDEST: f64 = 1e-300;
/// The rounds of moves at `COLDEST` that spread out prior draws which were rounded at a bound.
const SPREADING_ROUNDS: usize = 3;
/// Up to this dimension a random walk is cheaper than gradients by differences.
const WALKED_DIMENSION: usize = 6;
/// Up to this dimension a random walk is cheaper even than compiled gradients.
const WALKED_IF_COMPILED: usize = 2;

/// How particles get from one temperature to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// SMC: they are reweighted, resampled, and moved until nearly uncorrelated with their parents.
    Resampled,
    /// AIS: they are never resampled, and the temperature rises before every transition. A stage takes this many times
    /// the transitions that decorrelate a particle.
    Annealed(usize),
}

/// The settings of a tempering run from the prior to the posterior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tempering {
    /// The number of islands.
    pub islands: usize,
    /// The number of particles on each.
    pub particles: usize,
    /// The target conditional ESS, as a share of the particles, that sets the next temperature.
    pub retained: f64,
    /// The transitions that decorrelate a particle from its past. By default pilot runs measure them at each stage.
    pub transitions: Option<usize>,
    /// How a stage is crossed.
    pub passage: Scheme,
    /// Whether independent proposals take the place of the kernels, at those stages where they do as well.
    pub may_propose: bool,
}

/// The particles at temperature 1.
pub struct Population<'a> {
    chains: Vec<Chain<'a>>,
    islands: Vec<Island>,
    temperatures: Vec<f64>,
    slowest: Option<f64>,
    variance_by_stage: f64,
    doubt: Option<String>,
}

/// The moves that suit a model: joint ones for its continuous parameters, and Gibbs for the rest.
pub fn default_moves<'a>(model: &dyn LogDensity) -> Gibbs<'a> {
    let space = model.space();
    // Asking compiles the gradient, so it comes last.
    let is_compiled = || model.evaluator().and_then(|evaluator| evaluator.gradient_cost()).is_some();
    let walks = |dimension| dimension <= WALKED_IF_COMPILED || (dimension <= WALKED_DIMENSION && !is_compiled());
    let is_continuous = |&index: &usize| !space.parameters()[index].support.is_discrete();
    match Block::of(&space, (0..space.parameters().len()).filter(is_continuous)) {
        block if block.dimension() == 0 => Gibbs::default(),
        block if walks(block.dimension()) => Gibbs::default().update(block, Metropolis::default()),
        block => Gibbs::default().update(block, Nuts::default()),
    }
}

impl Tempering {
    /// Tempers from the prior to the posterior with the kernels of `sweep`, on the current rayon pool.
    pub fn run<'a>(&self, sweep: &'a Sweep<'a>, seed: u64) -> Result<Population<'a>> {
        self.validate(sweep)?;
        // Pooling makes up for a shorter warm-up of each chain.
        let warmup =
            Warmup { iterations: sweep.warmup().div_ceil(FEWEST_ISLANDS), retries: 0, mechanisms: sweep.mechanisms() };
        let streams: Vec<Stream> = streams(seed).take(self.islands).collect();
        let settled = in_parallel(streams.into_par_iter(), |rng| Island::settle(sweep, self.particles, warmup, rng))?;
        let (islands, chains) = settled.into_iter().unzip();
        let mut population = Population {
            chains,
            islands,
            temperatures: vec![0.0],
            slowest: None,
            variance_by_stage: 0.0,
            doubt: sweep.doubt(),
        };
        if population.islands.iter().any(|island| island.has_clamped_draws) {
            (0..SPREADING_ROUNDS).try_for_each(|_| self.cross(&mut population, sweep, warmup, [0.0, COLDEST]))?;
        }
        let mut temperature = 0.0;
        while temperature < 1.0 {
            let next = weights::next_temperature(&population.islands, temperature, self.retained);
            if population.temperatures.len() > MOST_STAGES {
                return Err(InferenceError::Numerical(format!(
                    "after {MOST_STAGES} stages the temperature is only {temperature:e}; the likelihood is unbounded, \
                     or the prior is far too wide"
                )));
            }
            let before = population.log_evidences();
            self.cross(&mut population, sweep, warmup, [temperature, next])?;
            let gains = population.log_evidences() - before;
            population.variance_by_stage += gains.variance() / (gains.len() - 1) as f64;
            population.temperatures.push(next);
            temperature = next;
        }
        for_each_chain(&mut population.chains[..1], Chain::verify)?;
        if !population.has_digits()? {
            let doubt = "Particles are where huge terms of the log density cancel, and only their rounding is left. \
                         Bound the parameters, or narrow the prior.";
            population.doubt = Some(doubt.into());
        }
        Ok(population)
    }

    fn cross(&self, all: &mut Population<'_>, sweep: &Sweep<'_>, warmup: Warmup, [from, to]: [f64; 2]) -> Result<()> {
        let Population { chains, islands, slowest, .. } = all;
        let may_propose = self.may_propose && self.transitions.is_none() && sweep.whole().first_discrete().is_none();
        let centre = if self.passage == Scheme::Resampled { to } else { from.midpoint(to) };
        if may_propose
            && to > COLDEST
            && let Some(proposals) = Proposals::fit(chains, islands, [from, centre, to])?
        {
            let crossed = in_parallel(chains.par_iter_mut().zip(islands).enumerate(), |(index, (chain, island))| {
                island.cross_by(chain, (proposals.of_island(index), proposals.count), self.passage, [from, to]);
                Result::Ok(())
            });
            return crossed.map(drop);
        }
        in_parallel(chains.par_iter_mut().zip(&*islands), |(chain, island)| {
            island.send_scout(chain, from, to);
            chain.begin_warmup(warmup)
        })?;
        Schedule::run(chains, warmup, Goal::Tune)?;
        let moves = Moves::measure(chains, sweep.space(), self.transitions)?;
        if moves.is_too_slow {
            *slowest = Some(to);
        }
        let travellers = chains.par_iter_mut().zip(islands);
        in_parallel(travellers, |(chain, island)| match self.passage {
            Scheme::Resampled => island.resample_and_move(chain, &moves, from, to),
            Scheme::Annealed(steps) => island.anneal(chain, &moves, steps, from, to),
        })
        .map(drop)
    }

    fn validate(&self, sweep: &Sweep<'_>) -> Result<()> {
        let Self { islands, particles, retained, .. } = *self;
        let invalid = |message: String| Err(InferenceError::InvalidInput(message));
        if !(FEWEST_ISLANDS..=MOST_ISLANDS).contains(&islands) {
            return invalid(format!("there are {islands} islands, but must be {FEWEST_ISLANDS} to {MOST_ISLANDS}"));
        }
        if particles < FEWEST_PARTICLES {
            return invalid(format!("each of the {islands} islands needs {FEWEST_PARTICLES} particles or more"));
        }
        if !(0.1..=0.999).contains(&retained) {
            return invalid(format!("the retained share is {retained}, but must be from 0.1 to 0.999"));
        }
        if self.transitions == Some(0) || self.passage == Scheme::Annealed(0) {
            return invalid("`transitions` and `steps` must each be at least 1".into());
        }
        let (space, count) = (sweep.space(), islands as f64 * particles as f64);
        let width = 2.0 * space.dimension() as f64 + space.len() as f64 + space.recorded_len() as f64 + 6.0;
        check_fits(count * width, || format!("{count} particles of {} values", space.len()))
    }
}

impl<'a> Population<'a> {
    /// For each island, the log weight of each particle. The mean weight estimates the evidence.
    /// After resampling, those of one island are equal.
    pub fn log_weights(&self) -> impl Iterator<Item = &[f64]> {
        self.islands.iter().map(|island| island.log_weights.as_slice())
    }

    /// Asked at the particle of the highest likelihood, since a plateau of rounding matters only if it is high.
    fn has_digits(&mut self) -> Result<bool> {
        let particles = self.islands.iter().flat_map(|island| island.log_likelihoods.iter().zip(island.positions()));
        let Some((_, highest)) = particles.max_by(|a, b| a.0.total_cmp(b.0)) else { return Ok(true) };
        Ok(for_each_chain(&mut self.chains[..1], |chain| Ok(chain.evaluator.has_digits(highest)))?[0])
    }

    fn log_evidences(&self) -> DVector<f64> {
        DVector::from_vec(self.log_weights().map(|own| log_mean_exp(own.iter().copied())).collect())
    }

    /// The variance of the log evidence if the errors of the stages are independent. That is the least that it can be
    /// expected to be, and is far steadier than the spread of a few islands.
    pub fn variance_by_stage(&self) -> f64 {
        self.variance_by_stage
    }

    /// The log of the evidence that the weights leave out, because it lies at values of the prior
    /// that round onto a bound. The likelihood there is taken as that at the last value inside.
    pub fn log_lost(&self) -> f64 {
        log_mean_exp(self.islands.iter().map(|island| island.log_lost))
    }

    /// The temperatures, from 0 to 1.
    pub fn temperatures(&self) -> &[f64] {
        &self.temperatures
    }

    /// The last temperature at which the moves were too slow to decorrelate a particle from its past.
    pub fn stuck_at(&self) -> Option<f64> {
        self.slowest
    }

    /// Why the particles may be wrong, though their weights do not show it.
    pub fn doubt(&self) -> Option<String> {
        self.doubt.clone()
    }

    /// How often the model was evaluated.
    pub fn counts(&self) -> Counts {
        self.chains.iter().map(Chain::counts).chain(self.islands.iter().map(|island| island.counts)).sum()
    }

    /// Places a chain on each particle in turn, for `write` to add to the rows of its island.
    /// Particles of one parent are neighbours.
    pub fn rows(
        &mut self,
        write: impl Fn(&mut Chain<'a>, &mut Vec<f64>) -> Result<()> + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        in_parallel(self.chains.par_iter_mut().zip(&self.islands), |(chain, island)| {
            let mut rows = Vec::new();
            for position in island.positions() {
                chain.relocate(position, crate::evaluator::Weights::POSTERIOR);
                write(chain, &mut rows)?;
            }
            Ok(rows)
        })
    }
}
