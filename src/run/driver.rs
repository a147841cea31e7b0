//! The loop of rounds.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use priorwise_samplers::adapt::window_ends;
use priorwise_samplers::chain::Counts;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::kernel::Warmup;
use priorwise_samplers::random::{in_parallel, streams};
use priorwise_samplers::{Chain, InferenceError, Weights};
use rayon::prelude::*;

use super::fit::{Ending, Fit};
use super::pace::Pace;
use super::progress::Progress;
use super::sampling::Settings;
use super::sink::{RowFormat, Sink};
use super::stopping::{Effort, FIRST_TEST, Next, decide, most_draws};
use crate::draws::{Draws, Metadata};
use crate::error::{Error, Result};

/// How far every chain has come.
#[derive(Clone, Copy, Debug)]
struct Course {
    warmup: Warmup,
    warmed: usize,
    /// Transitions since warm-up.
    sampled: usize,
    /// The value of `sampled` at which the run next ends or is tested.
    goal: usize,
    thin: usize,
    evaluations_before_sampling: u64,
}

pub(super) struct Driver<'a> {
    sweep: &'a Sweep<'a>,
    settings: &'a Settings,
    format: RowFormat,
    chains: Vec<Chain<'a>>,
    sinks: Vec<Sink>,
    course: Course,
    pace: Pace,
}

impl<'a> Driver<'a> {
    pub fn new(sweep: &'a Sweep<'a>, settings: &'a Settings) -> Result<Self> {
        let format = RowFormat::of(sweep);
        format.check_fits(settings.chains, settings.draws.unwrap_or(FIRST_TEST))?;
        let warmup = Warmup { iterations: settings.warmup, caution: 0 };
        let streams: Vec<_> = streams(settings.seed).take(settings.chains).collect();
        let chains = in_each_chain(streams.into_par_iter().enumerate(), |(index, rng)| {
            let start = settings.starts.get(index).or(settings.starts.first());
            Chain::new(sweep, start.map(Vec::as_slice), Weights::POSTERIOR, warmup, rng)
        })?;
        let sinks = chains.iter().map(|_| Sink::default()).collect();
        let mut driver =
            Self { sweep, settings, format, chains, sinks, course: Course::new(settings, warmup), pace: Pace::new() };
        if warmup.iterations == 0 {
            driver.end_warmup()?;
        }
        Ok(driver)
    }

    pub fn run(mut self, cancel: Option<&AtomicBool>, shows_progress: bool) -> Result<Fit> {
        let mut progress = Progress::new(shows_progress);
        loop {
            let Course { warmup, warmed, sampled, goal, .. } = self.course;
            if cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                return self.take_fit(Ending::Cancelled);
            } else if warmed < warmup.iterations {
                progress.show("warm-up", warmed, warmup.iterations);
                self.warmup_round()?;
            } else if sampled < goal {
                progress.show("sampling", sampled, goal);
                self.sampling_round()?;
            } else if let Some(fit) = self.reach_goal()? {
                return Ok(fit);
            }
        }
    }

    fn warmup_round(&mut self) -> Result<()> {
        let Self { chains, course, pace, .. } = self;
        let length = course.warmup.iterations;
        let window_end = window_ends(length).into_iter().find(|&end| end > course.warmed).unwrap_or(length);
        course.warmed += pace.round(window_end - course.warmed, |transitions| {
            in_each_chain(chains.par_iter_mut(), |chain| (0..transitions).try_for_each(|_| chain.step().map(drop)))
                .map(drop)
        })?;
        if course.warmed < window_end {
            return Ok(());
        }
        let is_last = window_end == length;
        for (index, chain) in chains.iter_mut().enumerate() {
            chain.check_bounded().map_err(|cause| in_chain(index, cause))?;
        }
        let pooled = if self.settings.pools_warmup { chains.len() } else { 1 };
        in_parallel(chains.par_chunks_mut(pooled), |group| Chain::pool(group, window_end, length))?;
        if is_last { self.end_warmup() } else { Ok(()) }
    }

    fn end_warmup(&mut self) -> Result<()> {
        in_each_chain(self.chains.par_iter_mut(), |chain| {
            chain.end_warmup();
            chain.check_proper()
        })?;
        self.course.evaluations_before_sampling = self.counts().evaluations;
        Ok(())
    }

    fn sampling_round(&mut self) -> Result<()> {
        let Self { chains, sinks, format, course, pace, .. } = self;
        let Course { sampled, goal, thin, .. } = *course;
        course.sampled += pace.round(goal - sampled, |transitions| {
            let sample = |(chain, sink): (&mut Chain, &mut Sink)| {
                // On the stack, the sink shares no cache line with another chain's.
                let mut own = std::mem::take(sink);
                own.rows.reserve_exact((goal / thin * format.layout.width()).saturating_sub(own.rows.len()));
                let mut until_kept = thin - sampled % thin;
                for _ in 0..transitions {
                    let transition = chain.step()?;
                    until_kept -= 1;
                    if until_kept == 0 {
                        own.push(format, chain, &transition)?;
                        until_kept = thin;
                    }
                }
                *sink = own;
                Ok(())
            };
            in_each_chain(chains.par_iter_mut().zip(sinks), sample).map(drop)
        })?;
        Ok(())
    }

    /// Ends the run, or sets it a new goal.
    fn reach_goal(&mut self) -> Result<Option<Fit>> {
        in_each_chain(self.chains.par_iter_mut(), Chain::check_proper)?;
        if self.settings.draws.is_some() {
            return self.take_fit(Ending::Length).map(Some);
        }
        let fit = self.take_fit(Ending::Converged)?;
        let effort = Effort {
            warmup: self.course.warmup,
            transitions: self.course.sampled,
            sampling_evaluations: fit.evaluations() - self.course.evaluations_before_sampling,
            evaluations: fit.evaluations(),
        };
        match decide(fit.verdict(), self.settings, &effort) {
            Next::Finish => return Ok(Some(fit)),
            Next::GiveUp => return Err(Error::NotConverged(Box::new(Fit { ending: Ending::GaveUp, ..fit }))),
            Next::Restart(warmup) => {
                in_each_chain(self.chains.par_iter_mut(), |chain| chain.begin_warmup(warmup))?;
                self.course = Course::new(self.settings, warmup);
                if warmup.iterations == 0 {
                    self.end_warmup()?;
                }
            }
            Next::Extend(goal) => {
                self.sinks = fit.draws.into_chains().into_iter().map(|rows| Sink { rows }).collect();
                self.extend_to(goal);
            }
        }
        Ok(None)
    }

    /// Thins the draws until those up to `goal` fit in the memory allowed.
    fn extend_to(&mut self, goal: usize) {
        let (format, settings) = (&self.format, self.settings);
        let is_too_many = |draws| draws > most_draws(settings) || format.check_fits(settings.chains, draws).is_err();
        while is_too_many(goal / self.course.thin) {
            self.sinks.iter_mut().for_each(|sink| sink.halve(format.layout.width()));
            self.course.thin *= 2;
        }
        self.course.goal = goal.next_multiple_of(self.course.thin);
    }

    fn counts(&self) -> Counts {
        self.chains.iter().map(Chain::counts).sum()
    }

    /// Empties the sinks into a fit.
    fn take_fit(&mut self, ending: Ending) -> Result<Fit> {
        let metadata = Metadata {
            seed: Some(self.settings.seed),
            sampler: Some(self.sweep.name()),
            warmup: self.course.warmup.iterations,
            thin: self.course.thin,
            max_tree_depth: self.sweep.depth_limit().map(|limit| limit as usize),
            ..Metadata::default()
        };
        let rows = self.sinks.iter_mut().map(|sink| std::mem::take(&mut sink.rows)).collect();
        Ok(Fit {
            draws: Draws::new(self.format.layout.clone(), rows)?.with_metadata(metadata),
            ending,
            seed: self.settings.seed,
            counts: self.counts(),
            retries: self.course.warmup.caution,
            stops_at_rounding: self.chains.iter().any(Chain::stops_at_rounding),
            doubt: self.sweep.doubt(),
            criteria: self.settings.criteria,
            verdict: OnceLock::new(),
        })
    }
}

impl Course {
    fn new(settings: &Settings, warmup: Warmup) -> Self {
        let goal = settings.draws.unwrap_or(FIRST_TEST) * settings.thin;
        Self { warmup, warmed: 0, sampled: 0, goal, thin: settings.thin, evaluations_before_sampling: 0 }
    }
}

/// Does `work` for each chain in parallel. The error, or panic, of the first chain that has one is
/// returned under that chain's number.
fn in_each_chain<T: Send, R: Send>(
    chains: impl IndexedParallelIterator<Item = T>,
    work: impl Fn(T) -> Result<R, InferenceError> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<_> = chains.with_max_len(1).map(|chain| catch_panic(|| work(chain))).collect();
    results.into_iter().enumerate().map(|(index, result)| result.map_err(|cause| in_chain(index, cause))).collect()
}

fn in_chain(index: usize, cause: InferenceError) -> Error {
    InferenceError::InChain { chain: index + 1, cause: Box::new(cause) }.into()
}
