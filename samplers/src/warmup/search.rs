//! The search for modes that no chain has found, and what is then done with the chains.

use std::sync::Arc;

use nalgebra::DVector;
use rayon::prelude::*;

use super::findings::{Findings, ModeSummary, Relation};
use super::region::Region;
use super::{Context, Goal, Schedule, scout};
use crate::adapt::{Metric, wide_gap};
use crate::chain::{Chain, in_each_chain, total_evaluations};
use crate::error::Result;
use crate::evaluator::Weights;
use crate::modes::{ModeJump, weights};
use crate::optimize::multistart::{
    Basin, Budget, End, Found, MOST_STEPS, Mode, Peak, Whitened, negligible_log_mass, random_start,
};
use crate::random::Stream;

/// A warm-up that describes its regions by fewer draws cannot tell a new mode from its own.
const FEWEST_DRAWS: usize = 10;
/// The starts of a search that finds nothing new, as far as it can afford them.
const STARTS: std::ops::RangeInclusive<usize> = 24..=1024;
/// The evaluations of a search that finds nothing new, and of one widened after finding other peaks, as multiples of
/// those of a run of 1,000 draws.
const BUDGETS: (f64, f64) = (0.03, 4.0);
/// Starts from boxes are poorer than draws from the prior, so a hand-written model gets this many times the budget.
const HAND_WRITTEN_FACTOR: f64 = 5.0;
/// A widened search can always afford this many evaluations.
const LEAST_WIDE_BUDGET: f64 = 3e5;
const UNSEEN_PEAKS: f64 = 0.1;
/// The most modes that chains jump between.
const MOST_MODES: usize = 32;
/// Up to this many elements with mixture priors are searched too. More would have too many peaks.
const MOST_JUMPING: usize = 4;

#[derive(Default)]
pub(super) struct Outcome {
    pub findings: Findings,
    pub jump: Option<ModeJump>,
    pub has_moved_chains: bool,
    /// Whether every chain was far below the mode that holds the mass.
    pub were_far_below: bool,
}

pub(super) struct Search<'s, 'a> {
    pub chains: &'s mut [Chain<'a>],
    pub regions: &'s [Region],
    pub context: Context<'s>,
    pub may_move: bool,
    /// The evaluations of one chain in a warm-up and 1,000 draws.
    pub chain_cost: f64,
    /// A stream separate from the chains', so that a search which finds nothing changes no draw.
    pub rng: Stream,
    /// The sd of each coordinate, or 0 for one that ascents leave alone.
    scales: Vec<f64>,
    metric: Arc<Metric>,
    pub peaks: Vec<Peak>,
    /// See [`End::Rising`].
    pub rising: Vec<Vec<f64>>,
}

/// `None` if it was interrupted, in which case the chains are as they were.
pub(super) fn search(schedule: &Schedule, chains: &mut [Chain<'_>], context: Context<'_>) -> Result<Option<Outcome>> {
    let regions = &schedule.regions;
    if regions.first().is_none_or(|region| region.draws < FEWEST_DRAWS) {
        return Ok(Some(Outcome::default()));
    }
    let counts: Vec<_> = chains.iter().map(Chain::counts).collect();
    let run = schedule.cost * (chains.len() * (schedule.warmup.iterations + 1000)) as f64;
    let mut search = Search::new(chains, regions, context, schedule.goal != Goal::Stay, run);
    let has_integers = search.chains[0].sweep.whole().first_discrete().is_some();
    // Exact conditionals have no modes of their own to find, and the joint density of blocked effects has no peak.
    let is_blocked = !search.chains[0].sweep.charts().is_empty();
    let ascends = !is_blocked && (!has_integers || search.chains[0].tuners().any(|tuner| tuner.is_some()));
    let is_settled = !ascends || search.ascend_widely(run)?;
    // Ascents hold the integers fixed and can miss modes, so pilot chains follow unless several modes were found.
    let modes = ascends.then(|| search.modes()).transpose()?.flatten().filter(|it| !has_integers || it.all.len() > 1);
    let outcome = match modes {
        Some(modes) if !(context.is_interrupted)() => Some(search.resolve(modes, is_settled)),
        _ => scout::resolve(&mut search, schedule.warmup, has_integers || is_blocked)?,
    };
    if outcome.is_none() {
        chains.iter_mut().zip(counts).for_each(|(chain, counts)| chain.set_counts(counts));
    }
    Ok(outcome)
}

/// The modes that have been found, with the one that each chain is in, unless that is far too low to matter.
struct Modes {
    all: Vec<Mode>,
    of_chain: Vec<Option<usize>>,
}

impl<'s, 'a> Search<'s, 'a> {
    /// `run` is the evaluations of all chains in a warm-up and 1,000 draws.
    fn new(chains: &'s mut [Chain<'a>], regions: &'s [Region], context: Context<'s>, may_move: bool, run: f64) -> Self {
        let sweep = chains[0].sweep;
        let pooled =
            |k: usize| (regions.iter().map(|region| region.variance(k)).sum::<f64>() / regions.len() as f64).sqrt();
        let supports = sweep.whole().supports().enumerate();
        let mut scales: Vec<f64> =
            supports.map(|(k, support)| if support.is_discrete() { 0.0 } else { pooled(k) }).collect();
        let held = Some(sweep.jumping_coordinates()).filter(|jumping| jumping.len() > MOST_JUMPING).unwrap_or_default();
        held.iter().for_each(|&k| scales[k] = 0.0);
        let learnt = chains[0].whole_window().and_then(|window| window.metric.clone()).filter(|_| held.is_empty());
        let metric = learnt.unwrap_or_else(|| Arc::new(Metric::diagonal(&scales)));
        let mut rng = chains[0].rng().clone();
        rng.long_jump();
        let chain_cost = run / chains.len() as f64;
        Self {
            chains,
            regions,
            context,
            may_move,
            chain_cost,
            rng,
            scales,
            metric,
            peaks: Vec::new(),
            rising: Vec::new(),
        }
    }

    /// Returns whether the search ended because little can be left, and not for want of a budget.
    fn ascend_widely(&mut self, run: f64) -> Result<bool> {
        if self.scales.iter().all(|&scale| scale == 0.0) {
            return Ok(true);
        }
        let factor = if self.chains[0].sweep.model().compiled().is_some() { 1.0 } else { HAND_WRITTEN_FACTOR };
        let budget = Budget {
            starts: STARTS,
            evaluations: BUDGETS.0 * run * factor,
            widened: (BUDGETS.1 * run).max(LEAST_WIDE_BUDGET),
            unseen_peaks: UNSEEN_PEAKS,
        };
        let basins: Vec<Basin> = self.regions.iter().map(Region::basin).collect();

        let found = Found::search(&basins, &budget, |count| {
            if (self.context.is_interrupted)() {
                return Ok((Vec::new(), 0));
            }
            let starts = self.draw_starts(count);
            let before = total_evaluations(self.chains);
            let ends = self.ascend_from(&starts, &self.metric.clone(), &basins, MOST_STEPS)?;
            Ok((ends, total_evaluations(self.chains) - before))
        })?;
        (self.peaks, self.rising) = (found.peaks, found.rising);
        Ok(!found.is_unsettled)
    }

    fn draw_starts(&mut self, count: usize) -> Vec<Vec<f64>> {
        let Self { chains, regions, rng, scales, .. } = self;
        let (whole, mut draw_prior) = (chains[0].sweep.whole(), prior_of(&mut chains[0]));
        let start = |index: usize| {
            random_start(index, &regions[index / 4 % regions.len()].point, scales, whole, rng, &mut draw_prior)
        };
        let starts: Vec<_> = (0..count).map(start).collect();
        drop(draw_prior);
        starts.into_iter().map(|start| self.holding(start)).collect()
    }

    /// `position` with the first chain's values of the coordinates that ascents leave alone.
    fn holding(&self, mut position: Vec<f64>) -> Vec<f64> {
        let held =
            position.iter_mut().zip(&self.regions[0].point).zip(&self.scales).filter(|(_, scale)| **scale == 0.0);
        held.for_each(|((x, own), _)| *x = *own);
        position
    }

    fn ascend_from(
        &mut self,
        starts: &[Vec<f64>],
        metric: &Metric,
        known: &[Basin],
        most_steps: usize,
    ) -> Result<Vec<End>> {
        let floor = self.regions.iter().map(Region::floor).fold(f64::NEG_INFINITY, f64::max);
        let (is_interrupted, count) = (self.context.is_interrupted, self.chains.len());
        let shares: Vec<_> =
            (0..count).map(|k| &starts[k * starts.len() / count..(k + 1) * starts.len() / count]).collect();
        let held: Vec<bool> = self.scales.iter().map(|&scale| scale == 0.0).collect();
        let ends = in_each_chain(self.chains, shares.into_par_iter(), |chain, starts| {
            let mut whitened = Whitened::new(&mut *chain.evaluator, Weights::POSTERIOR, metric, &held);
            let ascend = |start: &Vec<f64>| match is_interrupted() {
                true => End::Lost,
                false => whitened.ascend(start, known, floor, most_steps),
            };
            let ends: Vec<End> = starts.iter().map(ascend).collect();
            chain.state.counts.evaluations += whitened.evaluations;
            Ok(ends)
        })?;
        Ok(ends.into_iter().flatten().collect())
    }

    /// Laplace's approximation of each peak that could matter. `None` if some mode has none.
    fn modes(&mut self) -> Result<Option<Modes>> {
        let whole = self.chains[0].sweep.whole();
        let are_together = self.regions.iter().all(|region| region.overlaps(&self.regions[0], whole));
        let least = self.regions.iter().map(Region::floor).fold(f64::INFINITY, f64::min) - wide_gap(whole.dimension());
        if are_together && self.rising.is_empty() && self.peaks.iter().all(|peak| peak.height < least) {
            return Ok(Some(Modes { all: Vec::new(), of_chain: Vec::new() }));
        }
        // Peaks given the held coordinates say nothing of chains that disagree on those.
        if (0..self.scales.len())
            .any(|k| self.scales[k] == 0.0 && self.regions.iter().any(|it| !it.overlaps_at(&self.regions[0], k, true)))
        {
            return Ok(None);
        }
        let mut starts = Vec::new();
        for region in self.regions {
            // Steps that suit the other chains could carry this one's ascent out of its own mode.
            let own: Vec<f64> =
                self.scales.iter().enumerate().map(|(k, scale)| scale.min(region.variance(k).sqrt())).collect();
            starts.push((
                self.holding(region.point.clone()),
                if are_together { self.metric.clone() } else { Arc::new(Metric::diagonal(&own)) },
            ));
        }
        // An ascent that ran out of steps may only have been slow.
        starts.extend(self.rising.iter().take(scout::MOST_LEADS).map(|start| (start.clone(), self.metric.clone())));
        let mut peaks = Vec::new();
        for (start, metric) in starts {
            let Some(End::Peak(peak)) = self.ascend_from(&[start], &metric, &[], 5 * MOST_STEPS)?.pop() else {
                return Ok(None);
            };
            peaks.push(peak);
        }
        let best = peaks.iter().chain(&self.peaks).map(|peak| peak.height).fold(f64::NEG_INFINITY, f64::max);
        let least = best - wide_gap(whole.dimension());
        let (mut all, mut owners) = (Vec::<Mode>::new(), Vec::new());
        for (index, Peak { position, height, .. }) in peaks.iter().chain(&self.peaks).enumerate() {
            let known = all.iter().position(|mode| mode.holds(position));
            owners.push(Some(known.unwrap_or(all.len())));
            if known.is_none() && (index < self.chains.len() || *height >= least && all.len() < 4 * MOST_MODES) {
                let Chain { evaluator, state, .. } = &mut self.chains[0];
                match Mode::at(&mut **evaluator, position, *height, &self.scales, &mut state.counts.evaluations) {
                    Some(mode) => all.push(mode),
                    // A saddle or a plateau matters only if it is as high as the chains are.
                    None if index >= self.chains.len() && self.regions.iter().any(|it| it.floor() > *height) => {}
                    None if *height < least => owners[index] = None,
                    None => return Ok(None),
                }
            }
        }
        owners.truncate(self.chains.len());
        Ok((!all.is_empty()).then_some(Modes { all, of_chain: owners }))
    }

    /// Puts the chains in the modes that matter, or says why that cannot be done.
    fn resolve(&mut self, Modes { all, of_chain }: Modes, is_settled: bool) -> Outcome {
        let mut outcome = Outcome::default();
        if all.len() < 2 && !of_chain.contains(&None) {
            outcome.findings.note_lower_peaks(all.is_empty() && !self.peaks.is_empty());
            return outcome;
        }
        let shares = weights(all.iter());
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        let peak = |&index: &usize| {
            ModeSummary::at(
                &mut self.chains[0],
                all[index].centre.as_slice(),
                all[index].height,
                shares[index],
                self.context.kept,
            )
        };
        let peaks: Vec<ModeSummary> = order.iter().map(peak).collect();
        let of_starts = order.iter().position(|&index| !self.may_move && of_chain[0] == Some(index));
        outcome.findings = Findings::of(&peaks, of_starts, self.chains[0].sweep.space());
        let least = negligible_log_mass(all[order[0]].log_mass(), self.scales.len());
        order.retain(|&index| all[index].log_mass() >= least);
        let relations: Vec<Relation> = peaks[1..order.len()].iter().map(|peak| peak.relation(&peaks[0])).collect();
        // A chain may be far below the peak that its ascent reached.
        let is_below =
            |chain: usize, mode: usize| self.regions[chain].level() < all[mode].height - wide_gap(self.scales.len());
        let is_lost = |chain: usize| of_chain[chain].is_none_or(|mode| !order.contains(&mode) || is_below(chain, mode));

        outcome.were_far_below = (0..self.chains.len()).all(|chain| is_below(chain, order[0]));
        let mut homes = vec![order[0]];
        if !is_settled {
            outcome.findings.fail_unsettled();
        } else if !self.may_move {
            let is_missed = |rank: usize| !of_chain.contains(&Some(order[rank])) && peaks[rank].weight >= 0.01;
            let has_copy = |rank: usize| {
                (0..order.len()).any(|it| {
                    of_chain.contains(&Some(order[it])) && peaks[it].relation(&peaks[rank]) != Relation::Unrelated
                })
            };
            outcome.findings.judge_given_starts((0..order.len()).any(|rank| is_missed(rank) && !has_copy(rank)));
            return outcome;
        } else if relations.iter().all(|&relation| relation == Relation::Equivalent) {
            outcome.findings.note_one_matters(order.len() > 1);
        } else if relations.contains(&Relation::Relabelled) {
            outcome.findings.fail_labels();
        } else if peaks.iter().skip(MOST_MODES).map(|peak| peak.weight).sum::<f64>() > 0.01 {
            outcome.findings.fail_too_many();
        } else {
            homes = order.iter().copied().take(MOST_MODES).collect();
            outcome.findings.note_jumps(peaks[..homes.len()].iter().map(|peak| peak.weight).collect());
            outcome.jump = Some(ModeJump::new(homes.iter().map(|&index| all[index].clone()).collect()));
            // The kernels are tuned to the modes that chains will spend their time in.
            homes.retain(|&index| shares[index] >= 0.01 * shares[order[0]]);
        }
        let is_unvisited = homes.iter().take(self.chains.len()).any(|&home| !of_chain.contains(&Some(home)));
        for (index, chain) in self.chains.iter_mut().enumerate().filter(|_| self.may_move) {
            if is_lost(index) || outcome.jump.is_some() && is_unvisited {
                let mode = &all[homes[index % homes.len()]];
                let start = near(mode, &self.scales, &mut *chain.evaluator, &mut self.rng);
                chain.relocate(&start, Weights::POSTERIOR);
                outcome.has_moved_chains = true;
            }
        }
        outcome
    }
}

/// Writes a draw from the prior in the chain's unconstrained coordinates, and says whether there was one.
pub(super) fn prior_of(chain: &mut Chain<'_>) -> impl FnMut(&mut Stream, &mut [f64]) -> bool {
    let (mut prior, mut natural) = (chain.sweep.model().prior(), vec![0.0; chain.sweep.space().len()]);
    move |rng, position| {
        let is_drawn = prior.as_mut().is_some_and(|prior| prior.draw(rng, &mut natural).is_ok());
        if is_drawn {
            chain.unconstrain(&mut natural, position);
        }
        is_drawn
    }
}

/// A draw from the approximation if it has a fair density, and otherwise the peak.
fn near(mode: &Mode, scales: &[f64], evaluator: &mut dyn crate::evaluator::Evaluator, rng: &mut Stream) -> Vec<f64> {
    let mut draw = DVector::zeros(mode.centre.len());
    crate::random::fill_normal(draw.as_mut_slice(), rng);
    draw.iter_mut().zip(scales).for_each(|(z, &scale)| *z *= f64::from(scale > 0.0));
    mode.factor.solve_upper_triangular_mut(&mut draw);
    draw += &mode.centre;
    let is_fair = evaluator.log_density(draw.as_slice(), Weights::POSTERIOR) > mode.height - wide_gap(draw.len());
    if is_fair { draw.as_slice() } else { mode.centre.as_slice() }.to_vec()
}
