//! The loop of rounds.

use std::sync::OnceLock;

use priorwise_samplers::adapt::window_ends;
use priorwise_samplers::chain::Counts;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::kernel::Warmup;
use priorwise_samplers::random::{in_parallel, streams};
use priorwise_samplers::{Chain, Weights};
use rayon::prelude::*;

use super::chains::in_each_chain;
use super::course::{Course, most_held};
use super::fit::{Ending, Fit};
use super::pace::Pace;
use super::pages::reserve;
use super::progress::Progress;
use super::settings::Settings;
use super::sink::{RowFormat, Sink};
use super::stopping::{Effort, FIRST_TEST, Next, decide, most_draws};
use super::store::{Resumed, Store};
use crate::draws::Draws;
use crate::error::{Error, Result};

pub(super) struct Driver<'a> {
    sweep: &'a Sweep<'a>,
    settings: &'a Settings,
    format: RowFormat,
    chains: Vec<Chain<'a>>,
    sinks: Vec<Sink>,
    store: Option<Store<'a>>,
    /// The draws of each chain beyond which a streamed run of fixed length thins those in memory.
    most_held: Option<usize>,
    course: Course,
    pace: Pace,
}

impl<'a> Driver<'a> {
    pub fn new(
        sweep: &'a Sweep<'a>,
        settings: &'a Settings,
        format: RowFormat,
        store: Option<Store<'a>>,
        resumed: Option<Resumed>,
    ) -> Result<Self> {
        let most_held =
            (store.is_some() && settings.draws.is_some()).then(|| most_held(settings, format.layout.width()));
        format
            .check_fits(settings.chains, settings.draws.unwrap_or(FIRST_TEST).min(most_held.unwrap_or(usize::MAX)))?;
        let fresh = || Course::new(settings, Warmup { iterations: settings.warmup, caution: 0 });
        let course = resumed.as_ref().map_or_else(fresh, |resumed| resumed.course);
        let streams: Vec<_> = streams(settings.seed).skip(settings.first_chain).take(settings.chains).collect();
        let chains = in_each_chain(settings, streams.into_par_iter().enumerate(), |(index, rng)| {
            let mut chain = Chain::new(sweep, settings.start(index), Weights::POSTERIOR, course.warmup, rng)?;
            resumed.as_ref().map_or(Ok(()), |resumed| chain.restore(&resumed.chains[index])).map(|()| chain)
        })?;
        let sinks = chains.iter().map(|_| Sink::default()).collect();
        let pace = Pace::new(store.as_ref().and(settings.checkpoint_interval));
        let mut driver = Self { sweep, settings, format, chains, sinks, store, most_held, course, pace };
        match resumed {
            Some(resumed) => driver.sinks = resumed.sinks,
            None if course.warmup.iterations == 0 => driver.end_warmup()?,
            None => {}
        }
        // No file is touched before a checkpoint claims it.
        driver.on_disk(|store, chains, course| store.save(chains, course).and_then(|()| store.align(course)))?;
        Ok(driver)
    }

    pub fn run(mut self, interruption: &dyn Fn() -> Option<Ending>, shows_progress: bool) -> Result<Fit> {
        let mut progress = Progress::new(shows_progress);
        loop {
            let Course { warmup, warmed, sampled, goal, .. } = self.course;
            if sampled >= goal {
                match self.reach_goal()? {
                    Some(fit) => return Ok(fit),
                    None => continue,
                }
            }
            if let Some(ending) = interruption() {
                self.on_disk(Store::save)?;
                return self.take_fit(ending);
            }
            if self.store.as_ref().is_some_and(Store::is_due) {
                self.on_disk(Store::save)?;
            }
            if warmed < warmup.iterations {
                progress.show("warm-up", warmed, warmup.iterations);
                self.warmup_round()?;
            } else {
                progress.show("sampling", sampled, goal);
                self.sampling_round()?;
            }
        }
    }

    /// Does nothing for a run in memory.
    fn on_disk(&mut self, work: impl FnOnce(&mut Store<'a>, &mut [Chain<'a>], &Course) -> Result<()>) -> Result<()> {
        self.store.as_mut().map_or(Ok(()), |store| work(store, &mut self.chains, &self.course))
    }

    fn warmup_round(&mut self) -> Result<()> {
        let Self { settings, chains, course, pace, .. } = self;
        let length = course.warmup.iterations;
        let window_end = window_ends(length).into_iter().find(|&end| end > course.warmed).unwrap_or(length);
        course.warmed += pace.round(window_end - course.warmed, |transitions| {
            in_each_chain(settings, chains.par_iter_mut(), |chain| {
                (0..transitions).try_for_each(|_| chain.step().map(drop))
            })
            .map(drop)
        })?;
        if course.warmed < window_end {
            return Ok(());
        }
        let is_last = window_end == length;
        in_each_chain(settings, chains.par_iter_mut(), |chain| chain.check_bounded())?;
        let pooled = if settings.pools_warmup { chains.len() } else { 1 };
        in_parallel(chains.par_chunks_mut(pooled), |group| Chain::pool(group, window_end, length))?;
        if is_last { self.end_warmup() } else { Ok(()) }
    }

    fn end_warmup(&mut self) -> Result<()> {
        in_each_chain(self.settings, self.chains.par_iter_mut(), |chain| {
            chain.end_warmup();
            chain.check_proper()
        })?;
        self.course.evaluations_before_sampling = self.counts().evaluations;
        Ok(())
    }

    fn sampling_round(&mut self) -> Result<()> {
        let Self { settings, chains, sinks, store, most_held, format, course, pace, .. } = self;
        let Course { sampled, goal, thin, .. } = *course;
        let overflow = most_held.map(|most| (most + 1).saturating_mul(thin));
        course.sampled += pace.round(overflow.unwrap_or(goal).min(goal) - sampled, |transitions| {
            if let Some(store) = store {
                return store.sample(format, chains, sinks, course, transitions);
            }
            let sample = |(chain, sink): (&mut Chain, &mut Sink)| {
                reserve(&mut sink.rows, goal / thin * format.layout.width());
                sink.fill(format, chain, sampled..sampled + transitions, thin)
            };
            in_each_chain(settings, chains.par_iter_mut().zip(sinks), sample).map(drop)
        })?;
        if overflow == Some(course.sampled) {
            self.halve();
        }
        Ok(())
    }

    /// Ends the run, or sets it a new goal.
    fn reach_goal(&mut self) -> Result<Option<Fit>> {
        in_each_chain(self.settings, self.chains.par_iter_mut(), Chain::check_proper)?;
        if self.settings.draws.is_some() {
            self.on_disk(Store::finish)?;
            return self.take_fit(Ending::Length).map(Some);
        }
        let fit = self.take_fit(Ending::Converged)?;
        let effort = Effort {
            warmup: self.course.warmup,
            transitions: self.course.sampled,
            sampling_evaluations: fit.evaluations() - self.course.evaluations_before_sampling,
            evaluations: fit.evaluations(),
        };
        let next = if self.course.has_converged { Next::Finish } else { decide(fit.verdict(), self.settings, &effort) };
        match next {
            Next::Finish => {
                self.course.has_converged = true;
                self.on_disk(Store::finish)?;
                return Ok(Some(fit));
            }
            Next::GiveUp => {
                self.on_disk(Store::finish)?;
                return Err(Error::NotConverged(Box::new(Fit { ending: Ending::GaveUp, ..fit })));
            }
            Next::Restart(warmup) => {
                in_each_chain(self.settings, self.chains.par_iter_mut(), |chain| chain.begin_warmup(warmup))?;
                self.course = Course::new(self.settings, warmup);
                if warmup.iterations == 0 {
                    self.end_warmup()?;
                }
                self.on_disk(Store::clear)?;
            }
            Next::Extend(goal) => {
                self.sinks = fit.draws.into_chains().into_iter().map(|rows| Sink { rows }).collect();
                self.extend_to(goal);
                self.on_disk(|store, _, course| store.promise(course))?;
            }
        }
        Ok(None)
    }

    /// Thins the draws until those up to `goal` fit in the memory allowed.
    fn extend_to(&mut self, goal: usize) {
        let Settings { chains, .. } = *self.settings;
        while goal / self.course.thin > most_draws(self.settings)
            || self.format.check_fits(chains, goal / self.course.thin).is_err()
        {
            self.halve();
        }
        self.course.goal = goal.next_multiple_of(self.course.thin);
    }

    fn halve(&mut self) {
        self.sinks.iter_mut().for_each(|sink| sink.halve(self.format.layout.width()));
        self.course.thin *= 2;
    }

    fn counts(&self) -> Counts {
        self.chains.iter().map(Chain::counts).sum()
    }

    /// Empties the sinks into a fit.
    fn take_fit(&mut self, ending: Ending) -> Result<Fit> {
        let metadata = self.settings.metadata(self.sweep, self.course.warmup, self.course.thin);
        let thinned = self.store.as_ref().filter(|_| self.course.thin > self.settings.thin).map(|store| {
            format!(
                "This fit holds, and is judged on, an evenly thinned copy of the draws in {}.",
                store.path().display()
            )
        });
        let chosen = self.settings.keep.as_ref().map(|_| "Only the variables that were kept are judged.".to_owned());
        let rows = self.sinks.iter_mut().map(|sink| std::mem::take(&mut sink.rows)).collect();
        Ok(Fit {
            draws: Draws::new(self.format.layout.clone(), rows)?.with_metadata(metadata),
            ending,
            seed: self.settings.seed,
            counts: self.counts(),
            retries: self.course.warmup.caution,
            stops_at_rounding: self.chains.iter().any(Chain::stops_at_rounding),
            doubt: self.sweep.doubt(),
            notes: thinned.into_iter().chain(chosen).collect(),
            criteria: self.settings.criteria,
            verdict: OnceLock::new(),
        })
    }
}
