//! A run on disk: every draw in a file, and a checkpoint from which to go on.
//!
//! A checkpoint gives the length and checksum of each file. Files are synced before it and cut back
//! only after it, so whatever a crash leaves begins with what the checkpoint describes. The draws in
//! memory are read back from the files, which keeps the checkpoint as small as the chains' state.

use std::path::Path;
use std::time::{Duration, Instant};

use priorwise_samplers::Chain;
use priorwise_samplers::chain::for_each_chain;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::random::in_parallel;
use priorwise_samplers::warmup::{Findings, Schedule};
use rayon::prelude::*;

use super::checkpoint::{ChainRecord, Checkpoint, Engine, Identity, Record, describe, mismatch};
use super::folder::Folder;
use super::held::most_draws;
use super::settings::Settings;
use super::sink::{RowFormat, Sink};
use super::state::RunState;
use crate::draws::{Extent, GrowingFile, Heading, Layout, RowWriter};
use crate::error::Result;

/// The values that a chain gathers before it writes them.
const PIECE_VALUES: usize = 1 << 15;
/// By default the run goes on for this many times as long as its last checkpoint took, within bounds.
const WORK_PER_CHECKPOINT: u32 = 200;
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const MOST_INTERVAL: Duration = Duration::from_secs(600);

pub(super) struct Store<'a> {
    sweep: &'a Sweep<'a>,
    settings: &'a Settings,
    folder: Folder,
    identity: Identity,
    layout: Layout,
    fillers: Vec<&'static str>,
    writer: RowWriter,
    files: Vec<GrowingFile>,
    last_saved: Instant,
    interval: Duration,
}

/// What a checkpoint is taken of.
pub(super) struct Snapshot<'s, 'a> {
    pub chains: &'s mut [Chain<'a>],
    pub schedules: &'s [Schedule],
    pub findings: Vec<Findings>,
    pub state: &'s RunState,
}

/// Where an earlier process left off.
pub(super) struct Resumed {
    pub checkpoint: Checkpoint,
    pub sinks: Vec<Sink>,
}

impl<'a> Store<'a> {
    /// Whether the rows that a stored run has written have the statistics of trajectories.
    pub fn has_trajectories(folder: &Folder, settings: &Settings, saved: &Checkpoint) -> Result<Option<bool>> {
        let extent = saved.record.chains.first().map(|chain| chain.file).unwrap_or_default();
        let names = GrowingFile::new(&folder.path, settings.first_chain, extent).names()?;
        Ok(names
            .filter(|_| saved.engine.is_none() || saved.record.state.inherited > 0)
            .map(|names| names.iter().any(|name| name == "energy__")))
    }

    /// Checks that the folder is free or holds this very run. It changes no file.
    pub fn open(
        sweep: &'a Sweep<'a>,
        settings: &'a Settings,
        layout: &Layout,
        folder: Folder,
        saved: Option<Checkpoint>,
    ) -> Result<(Self, Option<Resumed>)> {
        let extent = |index: usize| {
            saved.as_ref().and_then(|it| it.record.chains.get(index)).map(|it| it.file).unwrap_or_default()
        };
        let file = |index| GrowingFile::new(&folder.path, settings.first_chain + index, extent(index));
        let fillers = file(0).fillers(layout)?;
        let store = Self {
            sweep,
            settings,
            identity: Identity::new(sweep, settings)?,
            layout: layout.clone(),
            writer: RowWriter::with_fillers(layout, &fillers)?,
            fillers,
            files: (0..settings.chains).map(file).collect(),
            folder,
            last_saved: Instant::now(),
            interval: Duration::ZERO,
        };
        let resumed = match saved {
            Some(saved) => Some(store.resume(saved)?),
            None => store.check_free().map(|()| None)?,
        };
        Ok((store, resumed))
    }

    fn check_free(&self) -> Result<()> {
        if let Some(sibling) = self.folder.sibling()? {
            Checkpoint::read(&sibling, self.sweep, self.settings, true)?;
        }
        if !self.settings.is_part {
            GrowingFile::check_none_in(&self.folder.path)?;
        }
        self.files.iter().try_for_each(GrowingFile::check_absent)
    }

    fn resume(&self, mut checkpoint: Checkpoint) -> Result<Resumed> {
        let (settings, path, saved) = (self.settings, &self.folder.checkpoint, &mut checkpoint.record);
        let (state, chains) = (&mut saved.state, saved.chains.len());
        let (made, criteria) = (state.sampled / settings.thin, settings.criteria.to_string());
        let objection = match (settings.draws, &saved.criteria) {
            _ if chains != settings.chains => {
                Some(format!("the chains: it has {chains}, and this call {}", settings.chains))
            }
            (Some(draws), _) if draws * settings.thin < state.sampled => {
                Some(format!("the length: it has made {made} draws a chain, and this call ends at {draws}"))
            }
            (None, None) => Some("the length: it has a fixed one, and this call gives no `draws`".into()),
            (None, Some(then)) if *then != criteria => {
                Some(format!("the criteria: it has {then}, and this call {criteria}"))
            }
            _ => None,
        };
        if let Some(how) = objection {
            return Err(mismatch(path, how));
        }
        if let Some(draws) = settings.draws {
            let step = made / (most_draws(settings, self.layout.width()) + 1) + 1;
            (state.goal, state.thin) = (draws * settings.thin, step.next_power_of_two() * settings.thin);
        }
        let read =
            |file: &GrowingFile| file.read_back(&self.writer, state.thin / settings.thin).map(|rows| Sink { rows });
        let sinks = in_parallel(self.files.par_iter(), read)?;
        Ok(Resumed { checkpoint, sinks })
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// Cuts the files back to the last checkpoint, and writes the planned length in their headers.
    pub fn align(&self, state: &RunState) -> Result<()> {
        self.files.iter().try_for_each(GrowingFile::cut_back)?;
        self.promise(state)
    }

    pub fn promise(&self, state: &RunState) -> Result<()> {
        let heading = self.heading(state);
        self.files.iter().try_for_each(|file| file.promise(&heading))
    }

    /// Advances the chains, writes their draws, and adds them to the sinks, thinned by `state.thin`.
    pub fn sample(
        &mut self,
        format: &RowFormat,
        chains: &mut [Chain<'_>],
        sinks: &mut [Sink],
        state: &RunState,
        transitions: usize,
    ) -> Result<()> {
        let (heading, thin, width) = (self.heading(state), self.settings.thin, self.layout.width());
        let (end, piece) = (state.sampled + transitions, PIECE_VALUES.div_ceil(width).saturating_mul(thin));
        let each = chains.par_iter_mut().zip(sinks).zip(&mut self.files).enumerate();
        in_parallel(each, |(index, ((chain, held), file))| -> Result<()> {
            let mut fresh = Sink::default();
            for from in (state.sampled..end).step_by(piece) {
                fresh.rows.clear();
                catch_panic(|| fresh.fill(format, chain, from..end.min(from.saturating_add(piece)), thin))
                    .map_err(|cause| cause.in_chain(Some(self.settings.first_chain + index + 1)))?;
                file.append(&heading, &self.writer, &fresh.rows)?;
                let step = state.thin / thin;
                let rows = fresh.rows.chunks_exact(width).skip(step - 1 - from / thin % step).step_by(step);
                rows.for_each(|row| held.rows.extend_from_slice(row));
            }
            Ok(())
        })
        .map(drop)
    }

    pub fn is_due(&self) -> bool {
        self.last_saved.elapsed() >= self.interval
    }

    /// Takes a checkpoint.
    pub fn save(&mut self, Snapshot { chains, schedules, findings, state }: Snapshot<'_, '_>) -> Result<()> {
        let (settings, began) = (self.settings, Instant::now());
        in_parallel(self.files.par_iter(), GrowingFile::sync)?;
        let record = |(chain, file): (&mut Chain<'_>, &GrowingFile)| {
            let natural = chain.natural();
            let position = natural.into_iter().map(|x| x.clamp(f64::MIN, f64::MAX)).collect();
            ChainRecord { position, stream: chain.rng().clone(), counts: chain.counts(), file: file.extent }
        };
        let records: Vec<_> = chains.iter_mut().zip(&self.files).map(record).collect();
        let identity = self.identity.with_probe(self.sweep, &records[0].position)?;
        let criteria = settings.draws.is_none().then(|| settings.criteria.to_string());
        let (sampler, saved) = (describe(self.sweep), for_each_chain(chains, |chain| chain.save())?);
        self.folder.write(&Checkpoint {
            record: Record { seed: settings.seed, identity, criteria, state: *state, chains: records, findings },
            engine: Some(Engine { sampler, chains: saved, schedules: schedules.to_vec() }),
        })?;
        let affordable = (began.elapsed() * WORK_PER_CHECKPOINT).clamp(LEAST_INTERVAL, MOST_INTERVAL);
        (self.last_saved, self.interval) = (Instant::now(), settings.checkpoint_interval.unwrap_or(affordable));
        Ok(())
    }

    /// Drops the draws, for a run that warms up again.
    pub fn clear(&mut self, snapshot: Snapshot<'_, '_>) -> Result<()> {
        let state = snapshot.state;
        self.files.iter_mut().for_each(|file| file.extent = Extent::default());
        self.save(snapshot)?;
        self.align(state)
    }

    /// Takes the last checkpoint, and closes the files.
    pub fn finish(&mut self, snapshot: Snapshot<'_, '_>) -> Result<()> {
        let heading = self.heading(snapshot.state);
        self.save(snapshot)?;
        self.files.iter().try_for_each(|file| file.finish(&heading))
    }

    fn heading(&self, state: &RunState) -> Heading {
        let Settings { thin, stated_chains: chains, .. } = *self.settings;
        let metadata = self.settings.metadata(self.sweep, state.warmup, thin);
        let (layout, fillers) = (self.layout.clone(), self.fillers.clone());
        Heading { layout, metadata, draws: state.goal / thin, chains, fillers, run_id: None }
    }
}
