//! An island: an independent population of particles, which one chain moves in turn.

use super::moves::Moves;
use super::proposals::log_prior_ratio;
use super::weights::log_mean_exp;
use super::{COLDEST, Scheme};
use crate::adapt::SplitT;
use crate::chain::Chain;
use crate::error::{InferenceError, Result};
use crate::evaluator::{Point, Weights};
use crate::gibbs::Sweep;
use crate::kernel::Warmup;
use crate::metropolis::accepts;
use crate::psis::resample_systematically;
use crate::random::Stream;
use crate::space::Block;
use crate::start::{admit_prior_draw, require_prior};
use crate::target::Counts;

pub(super) struct Island {
    dimension: usize,
    /// Unconstrained, end to end.
    positions: Vec<f64>,
    pub log_likelihoods: Vec<f64>,
    /// Minus infinity wherever the likelihood is zero.
    pub log_weights: Vec<f64>,
    /// The evaluations that the island's chain does not count.
    pub counts: Counts,
    /// The log of the part of the evidence that lies where the model cannot be evaluated.
    pub log_lost: f64,
    /// Whether some prior draws were rounded to the last `f64` inside a bound, although the target goes on beyond it.
    pub has_clamped_draws: bool,
    scratch: [Vec<f64>; 2],
}

impl Island {
    /// Draws the particles from the prior, and starts a chain on one of them.
    pub fn settle<'a>(
        sweep: &'a Sweep<'a>,
        particles: usize,
        warmup: Warmup,
        mut rng: Stream,
    ) -> Result<(Self, Chain<'a>)> {
        let mut prior = require_prior(sweep.model(), "tempering")?;
        let (whole, mut point) = (Block::whole(sweep.space()), Point::zeros(sweep.space()));
        let (mut evaluator, mut start) = (sweep.evaluator(), None);
        let (mut positions, mut log_likelihoods, mut counts) = (Vec::new(), Vec::new(), Counts::default());
        let (mut lost, mut has_clamped_draws, mut probe) = (vec![f64::NEG_INFINITY; particles], false, Vec::new());
        for lost in &mut lost {
            point.natural.fill(f64::NAN);
            prior.draw(&mut rng, &mut point.natural)?;
            admit_prior_draw(&whole, &mut point.natural)?;
            evaluator.unconstrain(&point.natural, &mut point.unconstrained);
            let [log_prior, log_likelihood] = [Weights::tempered(0.0), Weights::LIKELIHOOD]
                .map(|weights| evaluator.log_density(&point.unconstrained, weights));
            let is_valid = log_prior.is_finite() && log_likelihood < f64::INFINITY;
            counts.evaluations += 2;
            counts.invalid += u64::from(!is_valid);
            // A draw that was rounded at a bound is dropped if the kernels' density ends there, and is otherwise spread
            // out by moves, so that particles and kernels have one target.
            let is_rounded = is_valid && is_at_limit(&whole, &point.natural, &mut probe);
            let is_lost = is_rounded && evaluator.stops_at_rounding();
            has_clamped_draws |= is_rounded && !is_lost;
            *lost = if is_lost { log_likelihood } else { *lost };
            let is_valid = is_valid && !is_lost;
            if is_valid && start.as_ref().is_none_or(|(best, _)| log_likelihood > *best) {
                start = Some((log_likelihood, point.natural.clone()));
            }
            positions.extend_from_slice(&point.unconstrained);
            log_likelihoods.push(if is_valid { log_likelihood } else { f64::NEG_INFINITY });
        }
        let Some((_, start)) = start.filter(|(best, _)| best.is_finite()) else {
            return Err(InferenceError::BadStart(format!(
                "none of an island's {particles} draws from the prior has a finite density; \
                 use more particles, a prior nearer to the data, or bridge sampling"
            )));
        };
        // The chain starts tempered, so that no kernel assumes that its target is the posterior.
        let chain = Chain::new(sweep, Some(&start), Weights::tempered(COLDEST), warmup, rng)?;
        let log_weights = log_likelihoods.iter().map(|&term| if term.is_finite() { 0.0 } else { term }).collect();
        let (dimension, log_lost, scratch) = (whole.dimension(), log_mean_exp(lost.into_iter()), Default::default());
        Ok((
            Self { dimension, positions, log_likelihoods, log_weights, counts, log_lost, has_clamped_draws, scratch },
            chain,
        ))
    }

    pub fn positions(&self) -> impl Iterator<Item = &[f64]> {
        self.positions.chunks(self.dimension)
    }

    /// Starts the chain's pilot run at a particle drawn by its weight at the next temperature.
    pub fn send_scout(&self, chain: &mut Chain<'_>, from: f64, to: f64) {
        let scout = self.parents(to - from, 1, chain.rng()).1[0];
        chain.relocate(self.position(scout), Weights::tempered(to));
    }

    pub fn resample_and_move(&mut self, chain: &mut Chain<'_>, moves: &Moves, from: f64, to: f64) -> Result<()> {
        self.resample(to - from, chain.rng());
        for (position, term) in self.positions.chunks_mut(self.dimension).zip(&mut self.log_likelihoods) {
            chain.relocate(position, Weights::tempered(to));
            moves.jump(chain, to, &mut self.scratch, &mut self.counts);
            (0..moves.transitions).try_for_each(|_| chain.step().map(drop))?;
            *term = log_likelihood(chain, &mut self.counts)?;
            position.copy_from_slice(&chain.point().unconstrained);
        }
        Ok(())
    }

    /// Takes each particle across the stage, raising the temperature before every transition.
    pub fn anneal(&mut self, chain: &mut Chain<'_>, moves: &Moves, steps: usize, from: f64, to: f64) -> Result<()> {
        let steps = steps.saturating_mul(moves.transitions);
        let rise = (to - from) / steps as f64;
        // All particles take a step together, since a kernel may rebuild its tables for a new temperature.
        for step in 1..=steps {
            let temperature = from + rise * step as f64;
            let particles = self.positions.chunks_mut(self.dimension).zip(&mut self.log_likelihoods);
            for ((position, term), log_weight) in particles.zip(&mut self.log_weights) {
                if log_weight.is_finite() {
                    *log_weight += rise * *term;
                    chain.relocate(position, Weights::tempered(temperature));
                    if step % moves.transitions == 0 {
                        moves.jump(chain, temperature, &mut self.scratch, &mut self.counts);
                    }
                    chain.step()?;
                    *term = log_likelihood(chain, &mut self.counts)?;
                    position.copy_from_slice(&chain.point().unconstrained);
                }
            }
        }
        Ok(())
    }

    /// As many particles as there are, drawn by their weights after a rise in temperature.
    pub fn reweighted(&self, rise: f64, rng: &mut Stream) -> impl Iterator<Item = &[f64]> {
        self.parents(rise, self.log_weights.len(), rng).1.into_iter().map(|parent| self.position(parent))
    }

    /// The log of the target at `to` over the proposal: at reweighted particles, and at so many proposals.
    pub fn log_ratios(
        &mut self,
        chain: &mut Chain<'_>,
        proposal: &SplitT,
        trials: usize,
        [from, to]: [f64; 2],
    ) -> [Vec<f64>; 2] {
        self.scratch.iter_mut().for_each(|it| it.resize(self.dimension, 0.0));
        let parents = self.parents(to - from, self.log_weights.len(), chain.rng()).1;
        let held = parents
            .into_iter()
            .map(|parent| self.held_ratio(chain, proposal, parent) + to * self.log_likelihoods[parent])
            .collect();
        [held, (0..trials).map(|_| self.propose(chain, proposal)).map(|[ratio, term]| ratio + to * term).collect()]
    }

    /// The [`log_prior_ratio`] where a particle stands.
    fn held_ratio(&mut self, chain: &mut Chain<'_>, proposal: &SplitT, particle: usize) -> f64 {
        log_prior_ratio(
            chain,
            proposal,
            &self.positions[particle * self.dimension..][..self.dimension],
            &mut self.scratch[1],
        )
    }

    /// Draws into the first scratch. Returns its [`log_prior_ratio`] and its log likelihood.
    fn propose(&mut self, chain: &mut Chain<'_>, proposal: &SplitT) -> [f64; 2] {
        let [position, scratch] = &mut self.scratch;
        proposal.draw(position, chain.rng());
        let ratio = log_prior_ratio(chain, proposal, position, scratch);
        let term = if ratio.is_finite() { chain.evaluator.log_density(position, Weights::LIKELIHOOD) } else { ratio };
        let is_invalid = term.is_nan() || term == f64::INFINITY;
        (self.counts.evaluations, self.counts.invalid) =
            (self.counts.evaluations + 1, self.counts.invalid + u64::from(is_invalid));
        [ratio, if is_invalid { f64::NEG_INFINITY } else { term }]
    }

    /// Crosses a stage by `count` proposals for each particle, or that many for each step of annealing.
    pub fn cross_by(
        &mut self,
        chain: &mut Chain<'_>,
        (proposal, count): (&SplitT, usize),
        passage: Scheme,
        [from, to]: [f64; 2],
    ) {
        let (steps, rise) = match passage {
            Scheme::Annealed(steps) => (steps.saturating_mul(count), to - from),
            Scheme::Resampled => {
                self.resample(to - from, chain.rng());
                (count, 0.0)
            }
        };
        for particle in 0..self.log_weights.len() {
            let mut held = [self.held_ratio(chain, proposal, particle), self.log_likelihoods[particle]];
            for left in (0..if held[1].is_finite() { steps } else { 0 }).rev() {
                self.log_weights[particle] += rise / steps as f64 * held[1];
                let (new, temperature) = (self.propose(chain, proposal), to - rise * (left as f64 / steps as f64));
                if accepts(new[0] - held[0] + temperature * (new[1] - held[1]), chain.rng()) {
                    self.positions[particle * self.dimension..][..self.dimension].copy_from_slice(&self.scratch[0]);
                    held = new;
                }
            }
            self.log_likelihoods[particle] = held[1];
        }
    }

    /// Replaces the particles by copies that are drawn by their weights after a rise in temperature.
    fn resample(&mut self, rise: f64, rng: &mut Stream) {
        let (log_mean, parents) = self.parents(rise, self.log_weights.len(), rng);
        let mut positions = Vec::with_capacity(self.positions.len());
        parents.iter().for_each(|&parent| positions.extend_from_slice(self.position(parent)));
        self.positions = positions;
        self.log_likelihoods = parents.iter().map(|&parent| self.log_likelihoods[parent]).collect();
        self.log_weights.fill(log_mean);
    }

    fn position(&self, particle: usize) -> &[f64] {
        &self.positions[particle * self.dimension..][..self.dimension]
    }

    /// The log of the mean weight after a rise in temperature, and `count` particles chosen by it.
    fn parents(&self, rise: f64, count: usize, rng: &mut Stream) -> (f64, Vec<usize>) {
        let raised = self.log_weights.iter().zip(&self.log_likelihoods).map(|(weight, term)| weight + rise * term);
        let log_mean = log_mean_exp(raised.clone());
        let log_total = log_mean + (self.log_weights.len() as f64).ln();
        let log_shares: Vec<f64> = raised.map(|log_weight| log_weight - log_total).collect();
        (log_mean, resample_systematically(&log_shares, count, rng))
    }
}

/// The log likelihood where the chain stands.
pub(super) fn log_likelihood(chain: &mut Chain<'_>, counts: &mut Counts) -> Result<f64> {
    counts.evaluations += 1;
    match chain.term(Weights::LIKELIHOOD) {
        term if term.is_finite() => Ok(term),
        term => Err(InferenceError::InvalidModel(format!(
            "the log likelihood is {term} at {}, where the moves have led",
            crate::error::preview(&chain.point().natural)
        ))),
    }
}

/// Whether a value is the last that `f64` holds before its bound, as after an underflow.
fn is_at_limit(whole: &Block, natural: &[f64], probe: &mut Vec<f64>) -> bool {
    [f64::next_down, f64::next_up].into_iter().any(|next| {
        probe.clear();
        probe.extend(natural.iter().copied().map(next));
        whole.nudge_inside(probe);
        probe.iter().zip(natural).any(|(moved, x)| moved == x || moved.is_infinite())
    })
}
