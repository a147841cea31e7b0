//! The chains of a run as it begins: fresh, as they were saved, or from another version's record.

use priorwise_samplers::error::{Result, catch_panic};
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::kernel::Warmup;
use priorwise_samplers::random::{in_parallel, streams};
use priorwise_samplers::start::partial_start;
use priorwise_samplers::warmup::{Goal, Schedule};
use priorwise_samplers::{Block, Chain, Stream, Weights};
use rayon::prelude::*;

use super::checkpoint::Checkpoint;
use super::settings::Settings;

/// The chains, and the warm-up of each group of them.
pub(super) fn launch<'a>(
    sweep: &'a Sweep<'a>,
    settings: &Settings,
    warmup: Warmup,
    saved: Option<&Checkpoint>,
) -> Result<(Vec<Chain<'a>>, Vec<Schedule>)> {
    let streams: Vec<_> = streams(settings.seed).skip(settings.first_chain).take(settings.chains).collect();
    let fresh = |index: usize, mut rng: Stream| {
        let given = settings.start(index);
        let start = match given.iter().copied().collect::<Option<Vec<f64>>>() {
            Some(whole) => (!whole.is_empty() || !settings.starts.is_empty()).then_some(whole),
            None => Some(partial_start(sweep.model(), sweep.space(), &given, &mut rng)?.natural),
        };
        Chain::new(sweep, start.as_deref(), Weights::POSTERIOR, warmup, rng)
    };
    let begin = |index: usize, rng: Stream| match saved {
        None => fresh(index, rng),
        Some(Checkpoint { engine: Some(engine), .. }) => {
            let mut chain = fresh(index, rng)?;
            chain.restore(&engine.chains[index]).map(|()| chain)
        }
        Some(Checkpoint { record, engine: None }) => {
            let (record, mut position) = (&record.chains[index], record.chains[index].position.clone());
            Block::whole(sweep.space()).nudge_inside(&mut position);
            // A value that has rounded onto a bound can have zero density.
            let at_position = Chain::new(sweep, Some(&position), Weights::POSTERIOR, warmup, record.stream.clone());
            let mut chain = at_position.or_else(|_| fresh(index, record.stream.clone()))?;
            chain.set_counts(record.counts);
            Ok(chain)
        }
    };
    let chains = in_parallel(streams.into_par_iter().enumerate(), |(index, rng)| {
        let number = settings.first_chain + index + 1;
        catch_panic(|| begin(index, rng))
            .map(|chain| chain.numbered(number))
            .map_err(|cause| cause.in_chain(Some(number)))
    })?;
    let schedules = match saved {
        Some(Checkpoint { engine: Some(engine), .. }) => engine.schedules.clone(),
        Some(Checkpoint { record, .. }) if record.state.sampled > 0 => schedules(settings, warmup, Goal::Continue),
        _ => schedules(settings, warmup, Goal::Explore),
    };
    Ok((chains, schedules))
}

/// One for each group of chains that pool their warm-up. `goal` applies to generated starts.
pub(super) fn schedules(settings: &Settings, warmup: Warmup, goal: Goal) -> Vec<Schedule> {
    let goal = if settings.start(0).is_empty() { goal } else { Goal::Stay };
    vec![Schedule::new(warmup, goal); if settings.pools_warmup { 1 } else { settings.chains }]
}
