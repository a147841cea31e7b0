//! The loop of rounds.

use std::sync::OnceLock;

use priorwise_samplers::Chain;
use priorwise_samplers::chain::{for_each_chain, in_each_chain};
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::kernel::Warmup;
use priorwise_samplers::propriety::{check_tails, find_ridge};
use priorwise_samplers::random::in_parallel;
use priorwise_samplers::target::Counts;
use priorwise_samplers::warmup::{Context, Findings, Goal, Schedule};
use rayon::prelude::*;

use super::fit::{Ending, Fit, RunDiagnostics};
use super::held::{FEWEST_DRAWS, most_draws};
use super::launch::{launch, schedules};
use super::pace::Pace;
use super::pages::reserve;
use super::progress::Progress;
use super::settings::Settings;
use super::sink::{RowFormat, Sink};
use super::state::RunState;
use super::stopping::{FIRST_TEST, Next, decide};
use super::store::{Resumed, Snapshot, Store};
use crate::diagnostics::Problem;
use crate::draws::Draws;
use crate::draws::origin::{points, spaced};
use crate::error::{Error, Result};
use crate::model::Model;

/// The draws at which the error of a solver is measured.
const CHECKED_DRAWS: usize = 32;

pub(super) struct Driver<'a> {
    sweep: &'a Sweep<'a>,
    settings: &'a Settings,
    format: RowFormat,
    chains: Vec<Chain<'a>>,
    /// The warm-up of each group of chains.
    schedules: Vec<Schedule>,
    /// What the last finished warm-up found of the modes.
    findings: Vec<Findings>,
    sinks: Vec<Sink>,
    store: Option<Store<'a>>,
    /// The draws of each chain beyond which a streamed run of fixed length thins those in memory.
    most_held: Option<usize>,
    state: RunState,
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
            (store.is_some() && settings.draws.is_some()).then(|| most_draws(settings, format.layout.width()));
        let fresh = RunState::new(settings, format.layout.width());
        format.check_fits(settings.chains, (fresh.goal / fresh.thin).min(most_held.unwrap_or(usize::MAX)))?;
        let (saved, sinks) = resumed.map(|resumed| (resumed.checkpoint, resumed.sinks)).unzip();
        let mut state = saved.as_ref().map_or(fresh, |saved| saved.record.state);
        if saved.as_ref().is_some_and(|saved| saved.engine.is_none()) {
            state.inherited = state.sampled;
        }
        let (chains, schedules) = launch(sweep, settings, warmup_of(sweep, &state), saved.as_ref())?;
        let sinks = sinks.unwrap_or_else(|| chains.iter().map(|_| Sink::default()).collect());
        let findings = saved.map(|saved| saved.record.findings).unwrap_or_default();
        let pace = Pace::new(store.as_ref().and(settings.checkpoint_interval));
        let mut driver =
            Self { sweep, settings, format, chains, schedules, findings, sinks, store, most_held, state, pace };
        // The checkpoint is written first, so that no draws file exists without one.
        driver.on_disk(|store, snapshot| store.save(snapshot).and_then(|()| store.align(&state)))?;
        Ok(driver)
    }

    pub fn run(mut self, interruption: &(dyn Fn() -> Option<Ending> + Sync), shows_progress: bool) -> Result<Fit> {
        let mut progress = Progress::new(shows_progress);
        loop {
            let RunState { warmup, sampled, goal, .. } = self.state;
            if sampled >= goal {
                match self.reach_goal()? {
                    Some(fit) => return Ok(fit),
                    None => continue,
                }
            }
            if let Some(ending) = interruption() {
                return self.break_off(ending);
            }
            if self.store.as_ref().is_some_and(Store::is_due) {
                self.on_disk(Store::save)?;
            }
            if let Some(schedule) = self.schedules.iter().find(|schedule| !schedule.is_finished()) {
                progress.show("warm-up", schedule.transitions(), warmup);
                self.warmup_round(&|| interruption().is_some())?;
            } else {
                progress.show("sampling", sampled, goal);
                self.sampling_round()?;
            }
        }
    }

    /// Does nothing for a run in memory.
    fn on_disk(&mut self, work: impl FnOnce(&mut Store<'a>, Snapshot<'_, 'a>) -> Result<()>) -> Result<()> {
        let Self { store: Some(store), chains, schedules, findings, state, .. } = self else { return Ok(()) };
        work(store, Snapshot { chains, schedules, findings: findings.clone(), state })
    }

    fn warmup_round(&mut self, is_interrupted: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        let Self { settings, chains, schedules, pace, .. } = self;
        let (context, group) =
            (Context { kept: settings.keep.as_deref(), is_interrupted }, chains.len() / schedules.len());
        pace.round(usize::MAX, |allowed| {
            let groups = chains.par_chunks_mut(group).zip(&mut *schedules);
            let made = in_parallel(groups, |(chains, schedule)| schedule.advance(chains, allowed, context));
            made.map(|made| made.into_iter().max().unwrap_or(0))
        })?;
        if schedules.iter().all(Schedule::is_finished) {
            for_each_chain(chains, check_tails)?;
            self.findings = schedules.iter().map(|schedule| schedule.findings().clone()).collect();
            self.state.evaluations_before_sampling = self.counts().evaluations;
        }
        Ok(())
    }

    fn sampling_round(&mut self) -> Result<()> {
        let Self { chains, sinks, store, most_held, format, state, pace, .. } = self;
        let RunState { sampled, goal, thin, .. } = *state;
        let overflow = most_held.map(|most| (most + 1).saturating_mul(thin));
        state.sampled += pace.round(overflow.unwrap_or(goal).min(goal) - sampled, |transitions| {
            if let Some(store) = store {
                return store.sample(format, chains, sinks, state, transitions).map(|()| transitions);
            }
            let sample = |chain: &mut Chain, sink: &mut Sink| {
                reserve(&mut sink.rows, goal / thin * format.layout.width());
                sink.fill(format, chain, sampled..sampled + transitions, thin)
            };
            Ok(in_each_chain(chains, sinks.par_iter_mut(), sample).map(|_| transitions)?)
        })?;
        if overflow == Some(state.sampled) {
            self.halve();
        }
        Ok(())
    }

    /// Ends the run before its goal. One of no fixed length has then failed, unless it would have passed a test.
    fn break_off(&mut self, ending: Ending) -> Result<Fit> {
        self.on_disk(Store::save)?;
        let mut fit = self.take_fit(ending)?;
        if self.settings.draws.is_some() {
            return Ok(fit);
        }
        if self.state.sampled < FIRST_TEST * self.settings.thin {
            fit.add_problem(Problem::Other(format!(
                "The run ended before its first test, at {FIRST_TEST} draws a chain."
            )));
        }
        if fit.verdict().is_converged() { Ok(fit) } else { Err(Error::NotConverged(Box::new(fit))) }
    }

    /// Ends the run, or sets it a new goal.
    fn reach_goal(&mut self) -> Result<Option<Fit>> {
        for_each_chain(&mut self.chains, check_tails)?;
        for_each_chain(&mut self.chains[..1], Chain::verify)?;
        if self.settings.draws.is_some() {
            self.on_disk(Store::finish)?;
            return self.take_fit(Ending::Length).map(Some);
        }
        let mut fit = self.take_fit(Ending::Converged)?;
        if !fit.verdict().is_converged()
            && let Some(ridge) = self.ridge()?
        {
            fit.add_problem(ridge);
        }
        match decide(&fit, self.settings, self.sweep.mechanisms(), &mut self.state) {
            Next::Finish => {
                self.state.has_converged = true;
                self.on_disk(Store::finish)?;
                return Ok(Some(fit));
            }
            Next::GiveUp => {
                self.on_disk(Store::finish)?;
                return Err(Error::NotConverged(Box::new(Fit { ending: Ending::GaveUp, ..fit })));
            }
            Next::Restart { warmup, retries } => {
                let RunState { sampled, inherited, best_rhat, .. } = self.state;
                let kept =
                    if inherited > 0 { self.state } else { RunState::new(self.settings, self.format.layout.width()) };
                self.state = RunState { warmup, retries, best_rhat, ..kept };
                let warmup = warmup_of(self.sweep, &self.state);
                for_each_chain(&mut self.chains, |chain| chain.begin_warmup(warmup))?;
                self.schedules = schedules(self.settings, warmup, Goal::Continue);
                if inherited > 0 { self.extend(fit, 2 * sampled)? } else { self.on_disk(Store::clear)? }
            }
            Next::Extend(goal) => self.extend(fit, goal)?,
        }
        Ok(None)
    }

    /// Looks for a ridge between the first chain and the second, or its own past.
    fn ridge(&mut self) -> Result<Option<Problem>> {
        let other =
            self.chains.get(1).map(Chain::position).or_else(|| self.schedules[0].late_position().map(<[f64]>::to_vec));
        let Some(other) = other else { return Ok(None) };
        let ridge = for_each_chain(&mut self.chains[..1], |chain| Ok(find_ridge(chain, &other)))?.pop().flatten();
        // The error begins with "the", and a problem is a whole sentence.
        Ok(ridge.map(|cause| Problem::Other(format!("{}.", cause.to_string().replacen('t', "T", 1)))))
    }

    /// Moves the fit's draws back into the sinks, and thins them until those up to `goal` fit in the memory allowed.
    fn extend(&mut self, fit: Fit, goal: usize) -> Result<()> {
        self.sinks = fit.draws.into_chains().into_iter().map(|rows| Sink { rows }).collect();
        let (chains, most) = (self.settings.chains, most_draws(self.settings, self.format.layout.width()));
        while goal / self.state.thin > most || self.format.check_fits(chains, goal / self.state.thin).is_err() {
            self.halve();
        }

        self.state.goal = goal.next_multiple_of(self.state.thin).max(FEWEST_DRAWS * self.state.thin);
        self.on_disk(|store, snapshot| store.promise(snapshot.state))
    }

    fn halve(&mut self) {
        self.sinks.iter_mut().for_each(|sink| sink.halve(self.format.layout.width()));
        self.state.thin *= 2;
    }

    fn counts(&self) -> Counts {
        self.chains.iter().map(Chain::counts).sum()
    }

    /// Empties the sinks into a fit.
    fn take_fit(&mut self, ending: Ending) -> Result<Fit> {
        let metadata = self.settings.metadata(self.sweep, self.state.warmup, self.state.thin);
        let diagnostics = self.diagnostics();
        let rows = self.sinks.iter_mut().map(|sink| std::mem::take(&mut sink.rows)).collect();
        let draws = Draws::new(self.format.layout.clone(), rows)?.with_metadata(metadata);
        let (seed, criteria) = (self.settings.seed, self.settings.criteria);
        let mut fit = Fit { draws, ending, seed, diagnostics, criteria, verdict: OnceLock::new() };
        if let Some(doubt) = self.numerical_doubt(&fit).filter(|_| !fit.is_empty()) {
            fit.add_problem(Problem::Other(doubt));
        }
        let failure = self.recording_failure(&fit);
        fit.diagnostics.notes.extend(failure);
        Ok(fit)
    }

    fn diagnostics(&self) -> RunDiagnostics {
        let lasting = self.sweep.doubt().into_iter().chain(self.findings.iter().find_map(|it| it.problem.clone()));
        let mut groups = self.schedules.iter().zip(self.chains.chunks(self.chains.len() / self.schedules.len()));
        let rare = groups.find_map(|(schedule, chains)| schedule.findings().rare_jumps(chains));
        RunDiagnostics {
            counts: self.counts(),
            tally: self.chains.iter().map(Chain::tally).sum(),
            stops_at_rounding: self.chains.iter().any(Chain::stops_at_rounding),
            raises_ess_for_funnels: self.sweep.mechanisms().has(priorwise_samplers::Mechanism::FunnelEss),
            problems: lasting.map(Problem::Other).chain(rare.map(Problem::RareJumps)).collect(),
            notes: self.notes(),
            modes: self.findings.iter().map(|it| it.listing.clone()).find(|listing| !listing.is_empty()),
            // Where the structure is used, the other form would be sampled in the same way.
            centred: self
                .sweep
                .model()
                .compiled()
                .map(|model| if self.sweep.is_charted() { Vec::new() } else { model.centred_effects() }),
        }
    }

    /// What the verdict says of how the run went.
    fn notes(&self) -> Vec<String> {
        let thinned = self.store.as_ref().filter(|_| self.state.thin > self.settings.thin).map(|store| {
            format!(
                "This fit holds, and is judged on, an evenly thinned copy of the draws in {}.",
                store.path().display()
            )
        });
        let chosen = self.settings.keep.as_ref().map(|_| "Only the variables that were kept are judged.".to_owned());
        let RunState { retries, inherited, sampled, .. } = self.state;
        let retried = (retries > 0)
            .then(|| format!("After divergences, the run started again with smaller steps (attempt {}).", retries + 1));
        let continued = (inherited > 0 && sampled > inherited).then(|| {
            let count = inherited / self.settings.thin;
            format!(
                "Another version of priorwise made the first {count} draws of each chain. This one warmed up again \
                 before it went on."
            )
        });
        let of_modes = self.findings.iter().find_map(|findings| findings.note.clone());
        [self.sweep.structure(), thinned, chosen, retried, continued, of_modes].into_iter().flatten().collect()
    }

    /// Where the chains stand, and some of the draws if those hold every parameter.
    fn some_points(&mut self, draws: &Draws) -> Vec<Vec<f64>> {
        let stored = spaced(draws, CHECKED_DRAWS).and_then(|draws| points(self.sweep.space(), &draws)).ok();
        let stored = stored.iter().flat_map(Draws::rows).map(<[f64]>::to_vec);
        self.chains.iter_mut().map(Chain::natural).chain(stored).collect()
    }

    fn numerical_doubt(&mut self, draws: &Draws) -> Option<String> {
        let model = Model::downcast(self.sweep.model())?;
        model.rounding_doubt(&self.chains[0].natural()).or_else(|| model.numerical_doubt(|| self.some_points(draws)))
    }

    /// A primitive that fails leaves NaN in the last recorded quantity, if that follows from it.
    fn recording_failure(&mut self, draws: &Draws) -> Option<String> {
        let model = Model::downcast(self.sweep.model()).filter(|_| self.sweep.space().recorded_len() > 0)?;
        let count = draws.rows().filter(|row| row.last().is_some_and(|value| value.is_nan())).count();
        let reason = (count > 0).then(|| model.recording_failure(&self.some_points(draws)))??;
        Some(format!("Recorded quantities are NaN at {count} of {} draws. One cause is {reason}", draws.len()))
    }
}

fn warmup_of(sweep: &Sweep<'_>, state: &RunState) -> Warmup {
    Warmup { iterations: state.warmup, retries: state.retries, mechanisms: sweep.mechanisms() }
}
