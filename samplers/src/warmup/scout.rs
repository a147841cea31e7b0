//! The search for modes where peaks cannot be compared: among integers, or beside a funnel.
//!
//! A short pilot chain (a scout) runs from each candidate point (a lead). A region that could hold mass then gets one
//! of the main chains, so that the convergence checks see it. If it was only a slow way into a known region, that chain
//! goes there too.

use rand::SeedableRng;
use rayon::prelude::*;

use super::climb::climb;
use super::findings::{Findings, ModeSummary};
use super::region::Region;
use super::search::{Outcome, Search, prior_of};
use super::{Context, Goal, Schedule};
use crate::chain::{Chain, for_each_chain, in_each_chain};
use crate::error::{Result, catch_panic};
use crate::evaluator::Weights;
use crate::gibbs::FEW_STATES;
use crate::kernel::Warmup;
use crate::mechanism::Mechanism;
use crate::optimize::multistart::SAME_HEIGHT;
use crate::random::Stream;
use crate::start::dispersed_start;

/// The most peaks, and the most unfinished ascents, that are scouted.
pub(super) const MOST_LEADS: usize = 4;
/// The scouts from dispersed starts: at first, and in all while they find new regions.
const DISPERSED: (usize, usize) = (8, 64);
/// The most draws from the prior that are scouted, that are tried, and that may have zero density.
const FROM_PRIOR: (usize, usize, usize) = (8, 128, 16);
/// A scout makes this many transitions to settle, and as many again to describe its region.
const TRANSITIONS: usize = 20;

/// `None` if it was interrupted.
pub(super) fn resolve(search: &mut Search<'_, '_>, warmup: Warmup, disperses: bool) -> Result<Option<Outcome>> {
    let (whole, count) = (search.chains[0].sweep.whole(), search.chains.len());
    search.peaks.dedup_by(|a, b| (a.height - b.height).abs() < SAME_HEIGHT);
    let floor = search.regions.iter().map(Region::floor).fold(f64::INFINITY, f64::min);
    let peaks = search
        .peaks
        .iter()
        .filter(|peak| peak.height >= floor && peak.is_separate)
        .map(|peak| &peak.position)
        .take(MOST_LEADS);
    let mut leads: Vec<_> = peaks.chain(search.rising.iter().take(MOST_LEADS)).cloned().map(Some).collect();
    leads.extend(integer_leads(search).into_iter().map(Some));
    leads.extend((0..DISPERSED.0 * usize::from(disperses)).map(|_| None));

    let (mut regions, mut scouted) = (search.regions.to_vec(), 0);
    let best =
        |regions: &[Region]| regions.iter().max_by(|a, b| a.level().total_cmp(&b.level())).cloned().unwrap_or_default();
    while !leads.is_empty() && !(search.context.is_interrupted)() {
        let before = best(&regions);
        for found in send_scouts(search, &leads, warmup)? {
            if found.matters(&best(&regions), whole) && regions.iter().all(|known| !found.overlaps(known, whole)) {
                regions.push(found);
            }
        }
        scouted += leads.len();
        let has_improved = disperses && !before.matters(&best(&regions), whole);
        leads = vec![None; if has_improved { scouted.min(DISPERSED.1.saturating_sub(scouted)) } else { 0 }];
    }
    if (search.context.is_interrupted)() {
        return Ok(None);
    }

    let (best, mut outcome) = (best(&regions), Outcome::default());
    let mut distinct: Vec<&Region> = Vec::new();
    for region in &regions {
        distinct.extend(distinct.iter().all(|known| !region.overlaps(known, whole)).then_some(region));
    }
    if distinct.len() == 1 {
        return Ok(Some(outcome));
    }
    distinct.sort_by(|a, b| b.log_mass(whole).total_cmp(&a.log_mass(whole)));
    let mass = |region: &Region| (region.log_mass(whole) - distinct[0].log_mass(whole)).exp();
    let total: f64 = distinct.iter().map(|region| mass(region)).sum();
    let peak = |it: &&Region| ModeSummary::at(&mut search.chains[0], it.centre(), it.level(), mass(it) / total, None);
    let peaks: Vec<ModeSummary> = distinct.iter().map(peak).collect();
    outcome.findings = Findings::of(&peaks, None, search.chains[0].sweep.space());
    let (own, new) = regions.split_at(count);
    if !search.may_move {
        outcome.findings.judge_given_starts(own.iter().all(|region| !region.matters(&best, whole)));
        return Ok(Some(outcome));
    }

    // A chain is moved to a new region if its own is negligible, or is shared with an earlier chain.
    let mut vacancies = new.iter().filter(|region| region.matters(&best, whole));
    for (index, chain) in search.chains.iter_mut().enumerate().rev() {
        let is_spare = own[..index].iter().any(|earlier| earlier.overlaps(&own[index], whole));
        let is_lost = !own[index].matters(&best, whole);
        let home = if is_lost || is_spare { vacancies.next() } else { None };
        if let Some(home) = home.or(is_lost.then_some(&best)) {
            chain.relocate(&home.point, Weights::POSTERIOR);
            outcome.has_moved_chains = true;
        }
    }
    if distinct.iter().filter(|region| region.matters(&best, whole)).count() == 1 {
        outcome.findings.note_one_matters(false);
    }
    Ok(Some(outcome))
}

/// Points with other values of integers that no chain has moved, or that move only locally.
///
/// Dispersed starts seldom suit such a value: an indicator needs its coefficient in the spike, and a parent needs
/// all its children to agree. A draw from the prior has that by construction.
fn integer_leads(search: &mut Search<'_, '_>) -> Vec<Vec<f64>> {
    let Search { chains, regions, rng, .. } = search;
    let (whole, own) = (chains[0].sweep.whole(), &regions[0].point);
    let integers = || whole.supports().enumerate().filter(|(_, support)| support.is_discrete());
    let is_constant = |&k: &usize| regions.iter().all(|it| it.variance(k) == 0.0 && it.point[k] == own[k]);
    let mut constant: Vec<usize> = integers().map(|(k, _)| k).filter(is_constant).collect();
    // An integer that is not enumerated moves only locally.
    let is_local = integers().any(|(_, support)| support.bounds().1 - support.bounds().0 >= FEW_STATES);
    let has_density = |chain: &mut Chain<'_>, position: &[f64]| {
        let value = catch_panic(|| Result::<f64>::Ok(chain.evaluator.log_density(position, Weights::POSTERIOR)));
        value.is_ok_and(f64::is_finite)
    };
    // Integers that zeros tie together may be able to move as one.
    let shifted = [-1.0, 1.0].map(|shift| {
        let mut position = own.clone();
        constant.iter().for_each(|&k| position[k] += shift);
        position
    });
    let mut leads: Vec<_> =
        shifted.into_iter().filter(|it| constant.len() > 1 && has_density(&mut chains[0], it)).collect();
    let mut failures = 0;
    for _ in 0..FROM_PRIOR.1 {
        let (mut draw, is_wanted) = (own.clone(), is_local || !constant.is_empty());
        if !is_wanted
            || leads.len() == FROM_PRIOR.0
            || failures == FROM_PRIOR.2
            || !prior_of(&mut chains[0])(rng, &mut draw)
        {
            break;
        }
        if is_local || constant.iter().any(|&k| draw[k] != own[k]) {
            if has_density(&mut chains[0], &draw) {
                constant.retain(|&k| draw[k] == own[k]);
                leads.push(draw);
            } else {
                failures += 1;
            }
        }
    }
    leads
}

/// The regions that scouts reach from `leads`, where `None` is a dispersed start. The main chains run the scouts, since
/// their programs are already compiled, and are then restored.
fn send_scouts(search: &mut Search<'_, '_>, leads: &[Option<Vec<f64>>], warmup: Warmup) -> Result<Vec<Region>> {
    let saved = for_each_chain(search.chains, |chain| chain.save())?;
    let (tasks, count): (Vec<_>, _) =
        (leads.iter().map(|lead| (lead, Stream::from_rng(&mut search.rng))).collect(), saved.len());
    let limits = (search.chain_cost as u64, search.context);
    let found = in_each_chain(search.chains, saved.par_iter().enumerate(), |chain, (index, saved)| {
        let invalid = chain.counts().invalid;
        // A scout that fails has found nothing.
        let scout = |(lead, rng): &(&Option<Vec<f64>>, Stream)| {
            catch_panic(|| scout(chain, lead.as_deref(), rng.clone(), warmup, limits)).ok()
        };
        let found: Vec<Region> = tasks.iter().skip(index).step_by(count).filter_map(scout).collect();
        let evaluations = chain.counts().evaluations;
        chain.relocate(&search.regions[index].point, Weights::POSTERIOR);
        chain.begin_warmup(warmup)?;
        chain.restore(saved)?;
        chain.set_counts(crate::target::Counts { evaluations, invalid });
        Ok(found)
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Runs one scout. After `most` evaluations it makes no more transitions, and its remaining draws repeat its position.
fn scout(
    chain: &mut Chain<'_>,
    lead: Option<&[f64]>,
    mut rng: Stream,
    warmup: Warmup,
    (most, context): (u64, Context<'_>),
) -> Result<Region> {
    let (sweep, mut warmup) = (chain.sweep, Warmup { iterations: TRANSITIONS, ..warmup });
    // A block has no funnel to enter. Far from its posterior, one trajectory of split steps can outlast the whole run.
    if !sweep.charts().is_empty() {
        warmup.mechanisms = warmup.mechanisms.without(Mechanism::StepSplitting);
    }
    let start = match lead {
        Some(lead) => lead.to_vec(),
        None => {
            dispersed_start(
                sweep.inner_model(),
                sweep.inner_space(),
                &mut *chain.evaluator,
                Weights::POSTERIOR,
                &mut rng,
            )?
            .unconstrained
        }
    };
    *chain.rng() = rng;
    chain.relocate(&start, Weights::POSTERIOR);
    chain.begin_warmup(warmup)?;
    // From far away, NUTS in a block takes thousands of steps to arrive.
    if !sweep.charts().is_empty() && warmup.mechanisms.has(Mechanism::Climb) {
        climb(chain, warmup)?;
    }
    let (mut schedule, mut region, most) =
        (Schedule::new(warmup, Goal::Tune), Region::default(), most + chain.counts().evaluations);
    let may_go_on = |chain: &Chain<'_>| chain.counts().evaluations < most && !(context.is_interrupted)();
    while !schedule.is_finished() && may_go_on(chain) {
        schedule.advance(std::slice::from_mut(chain), 1, context)?;
    }
    for _ in 0..TRANSITIONS {
        if may_go_on(chain) {
            chain.step()?;
        }
        region.add(chain)?;
    }
    Ok(region)
}
