//! The number of transitions at one temperature, and jumps between the modes found there. Both come from a pilot run (a
//! scout) of each island's chain.

use rand::RngExt;
use rayon::prelude::*;

use super::island::log_likelihood;
use crate::chain::{Chain, total_evaluations};
use crate::error::Result;
use crate::evaluator::Weights;
use crate::metropolis::accepts;
use crate::random::in_parallel;
use crate::space::{Block, Space};
use crate::target::Counts;

/// The autocorrelation that the transitions of one stage aim for.
pub(super) const TARGET_AUTOCORRELATION: f64 = 0.1;
/// The least length of a pilot run, in spans. A span is the lag at which the autocorrelation is measured.
const SCOUTED_SPANS: usize = 8;
const FEWEST_TRANSITIONS: usize = 2;
const MOST_TRANSITIONS: usize = 256;
/// Pilot runs are in different modes if a coordinate's variance between them is this many times that within.
const SEPARATION: f64 = 2.0;
const JUMPS: usize = 10;
/// The target is rugged if, in this share of the spans, the log density at the midpoint is `VALLEY_DEPTH` below both
/// ends. Mixing between modes would then take very long, and is not needed, since the weights move mass between them.
const RUGGED: f64 = 0.02;
const VALLEY_DEPTH: f64 = 0.5;
/// The evaluations that a particle then gets at each temperature.
const RUGGED_WORK: f64 = 50.0;

pub(super) struct Moves {
    pub transitions: usize,
    /// Whether even the most transitions leave particles correlated with their past.
    pub is_too_slow: bool,
    /// The modes that particles jump between, from [`centres`].
    centres: Vec<Vec<f64>>,
}

/// The moments of a pilot run, for each coordinate and then the log likelihood.
struct PilotRun {
    means: Vec<f64>,
    variances: Vec<f64>,
    /// Half the mean squared change over one span, which is `variance * (1 - autocorrelation)`.
    changes: Vec<f64>,
    /// The spans whose midpoint is well below both ends.
    valleys: f64,
}

impl Moves {
    /// Repeats the pilot runs with a growing span, until the autocorrelation at that lag is small. Variances are taken
    /// within a chain, so modes that the kernel cannot leave do not count against it.
    pub fn measure(chains: &mut [Chain<'_>], space: &Space, given: Option<usize>) -> Result<Self> {
        let (mut span, scouts) = (given.unwrap_or(FEWEST_TRANSITIONS), chains.len() as f64);
        // The largest of many estimated correlations is this far out by chance.
        let chance = (2.0 * (space.dimension() as f64 + 1.0).ln()).sqrt();
        let spans =
            SCOUTED_SPANS.max((chance * chance / (TARGET_AUTOCORRELATION * TARGET_AUTOCORRELATION * scouts)) as usize);
        let is_discrete: Vec<bool> = Block::whole(space).supports().map(|each| each.is_discrete()).collect();
        loop {
            let before = total_evaluations(chains);
            let walks = in_parallel(chains.par_iter_mut(), |chain| PilotRun::take(chain, span, spans))?;
            let cost = (total_evaluations(chains) - before) as f64 / (scouts * (span * spans) as f64);
            let is_rugged = walks.iter().map(|walk| walk.valleys).sum::<f64>() > RUGGED * scouts * spans as f64;
            let most = if is_rugged {
                ((RUGGED_WORK / cost) as usize).clamp(FEWEST_TRANSITIONS, MOST_TRANSITIONS)
            } else {
                MOST_TRANSITIONS
            };
            let correlation = |at: usize| match average(&walks, |walk| walk.variances[at]) {
                0.0 => f64::from(is_discrete.get(at) == Some(&false)),
                variance => 1.0 - average(&walks, |walk| walk.changes[at]) / variance,
            };
            let worst = (0..=space.dimension()).map(correlation).fold(0.0, f64::max);
            if worst > 2.0 * TARGET_AUTOCORRELATION && given.is_none() && span < most {
                let growth = (TARGET_AUTOCORRELATION.ln() / worst.min(0.99).ln()).min(4.0);
                span = ((growth * span as f64).ceil() as usize).min(most);
                continue;
            }
            return Ok(Self {
                transitions: given.unwrap_or(span.min(most)),
                is_too_slow: worst > 0.5 && !is_rugged,
                centres: centres(&walks, &is_discrete),
            });
        }
    }

    /// Metropolis moves by the difference of two pilot runs' means. That proposal is symmetric, as in differential
    /// evolution (ter Braak, 2006), and carries a particle to the corresponding point of another mode.
    pub fn jump(&self, chain: &mut Chain<'_>, temperature: f64, scratch: &mut [Vec<f64>; 2], counts: &mut Counts) {
        if self.centres.is_empty() {
            return;
        }
        let (weights, [position, proposed]) = (Weights::tempered(temperature), scratch);
        let mut current = chain.term(weights);
        counts.evaluations += 1 + JUMPS as u64;
        position.clone_from(&chain.point().unconstrained);
        for _ in 0..JUMPS {
            let [to, from] = [(); 2].map(|()| &self.centres[chain.rng().random_range(0..self.centres.len())]);
            proposed.clear();
            proposed.extend(position.iter().zip(to).zip(from).map(|((u, to), from)| u + (to - from)));
            chain.relocate(proposed, weights);
            let log_density = chain.term(weights);
            if log_density < f64::INFINITY && accepts(log_density - current, chain.rng()) {
                std::mem::swap(position, proposed);
                current = log_density;
            }
        }
        chain.relocate(position, weights);
    }
}

fn average(walks: &[PilotRun], term: impl Fn(&PilotRun) -> f64) -> f64 {
    walks.iter().map(term).sum::<f64>() / walks.len() as f64
}

/// The mean of each pilot run, with 0 for integers. Empty if they all share a mode.
fn centres(walks: &[PilotRun], is_discrete: &[bool]) -> Vec<Vec<f64>> {
    let is_apart = |at: usize| {
        let mean = average(walks, |walk| walk.means[at]);
        let between = average(walks, |walk| (walk.means[at] - mean).powi(2));
        !is_discrete[at] && between > SEPARATION * average(walks, |walk| walk.variances[at])
    };
    let centre = |walk: &PilotRun| -> Vec<f64> {
        walk.means.iter().zip(is_discrete).map(|(&mean, &fixed)| if fixed { 0.0 } else { mean }).collect()
    };
    if (0..is_discrete.len()).any(is_apart) { walks.iter().map(centre).collect() } else { Vec::new() }
}

impl PilotRun {
    fn take(chain: &mut Chain<'_>, span: usize, spans: usize) -> Result<Self> {
        let look = |chain: &mut Chain<'_>| -> Result<Vec<f64>> {
            let term = log_likelihood(chain, &mut Counts::default())?;
            Ok(chain.point().unconstrained.iter().copied().chain([term]).collect())
        };
        let mut last = look(chain)?;
        let mut walk = Self {
            means: last.clone(),
            variances: vec![0.0; last.len()],
            changes: vec![0.0; last.len()],
            valleys: 0.0,
        };
        let (weights, mut level) = (chain.state.weights, chain.term(chain.state.weights));
        let is_continuous = chain.sweep.whole().first_discrete().is_none();
        for seen in 2..=spans + 1 {
            (0..span).try_for_each(|_| chain.step().map(drop))?;
            let next = look(chain)?;
            if is_continuous {
                let middle: Vec<f64> =
                    last.iter().zip(&next).map(|(a, b)| 0.5 * (a + b)).take(last.len() - 1).collect();
                let lower = std::mem::replace(&mut level, chain.term(weights)).min(level);
                walk.valleys += f64::from(chain.evaluator.log_density(&middle, weights) < lower - VALLEY_DEPTH);
            }
            for (at, (&value, previous)) in next.iter().zip(last).enumerate() {
                let distance = value - walk.means[at];
                walk.means[at] += distance / seen as f64;
                walk.variances[at] += distance * (value - walk.means[at]) / spans as f64;
                walk.changes[at] += 0.5 * (value - previous).powi(2) / spans as f64;
            }
            last = next;
        }
        Ok(walk)
    }
}
