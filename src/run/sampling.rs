//! The builder by which users set up a run and start it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::mechanism::Mechanisms;
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::{Gibbs, LogDensity, Mechanism, MetricForm, Nuts, Space};

use super::checkpoint::Checkpoint;
use super::driver::Driver;
use super::fit::{Ending, Fit};
use super::folder::Folder;
use super::settings::Settings;
use super::sink::RowFormat;
use super::stopping::default_budget;
use super::store::Store;
use crate::diagnostics::Criteria;
use crate::error::{Error, Result};

const DEFAULT_CHAINS: usize = 4;

/// A run of Markov chains on a model.
///
/// With no length given, it goes on until the draws meet the [`Criteria`], and is an
/// [`Error::NotConverged`] if its budget runs out first. Chains run on the current rayon pool.
///
/// ```
/// use priorwise::{Closures, Metropolis, Sampling, Space, Support};
///
/// let space = Space::new().scalar("p", Support::Unit);
/// let coin = Closures::new(space, |_| 0.0, |x| 7.0 * x[0].ln() + 3.0 * (-x[0]).ln_1p());
/// let fit = Sampling::new(&coin).with(Metropolis::default()).seed(1).run()?;
/// assert!((fit.mean("p")? - 8.0 / 12.0).abs() < 0.03);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is sampled until `run` is called"]
pub struct Sampling<'a> {
    model: &'a dyn LogDensity,
    plan: Option<Gibbs<'a>>,
    chains: Option<usize>,
    warmup: Option<usize>,
    draws: Option<usize>,
    thin: usize,
    seed: Option<u64>,
    starts: Vec<Vec<f64>>,
    named_start: Vec<(String, Vec<f64>)>,
    mechanisms: Mechanisms,
    pools_warmup: bool,
    criteria: Criteria,
    budget: Option<u64>,
    cancel: Option<&'a AtomicBool>,
    time_limit: Option<Duration>,
    shows_progress: bool,
    keep: Option<Vec<String>>,
    directory: Option<PathBuf>,
    checkpoint_interval: Option<Duration>,
    only_chain: Option<usize>,
}

impl<'a> Sampling<'a> {
    /// Four chains from dispersed starts: NUTS if every parameter is continuous, and otherwise Gibbs.
    pub fn new(model: &'a dyn LogDensity) -> Self {
        Self {
            model,
            plan: None,
            chains: None,
            warmup: None,
            draws: None,
            thin: 1,
            seed: None,
            starts: Vec::new(),
            named_start: Vec::new(),
            mechanisms: Mechanisms::default(),
            pools_warmup: true,
            criteria: Criteria::default(),
            budget: None,
            cancel: None,
            time_limit: None,
            shows_progress: true,
            keep: None,
            directory: None,
            checkpoint_interval: None,
            only_chain: None,
        }
    }

    /// The back end: [`Nuts`], [`Metropolis`](crate::Metropolis), a [`Gibbs`] plan, or any other
    /// [`Sampler`](priorwise_samplers::Sampler).
    pub fn with(self, sampler: impl Into<Gibbs<'a>>) -> Self {
        Self { plan: Some(sampler.into()), ..self }
    }

    /// The number of chains. The default is 4, or the number of [`starts`](Self::starts).
    pub fn chains(self, chains: usize) -> Self {
        Self { chains: Some(chains), ..self }
    }

    /// The transitions of each chain that tune the sampler and are not kept. By default the sampler
    /// chooses.
    pub fn warmup(self, iterations: usize) -> Self {
        Self { warmup: Some(iterations), ..self }
    }

    /// Keeps exactly this many draws of each chain. The run then succeeds whether or not it has
    /// converged, so read its [`verdict`](Fit::verdict).
    pub fn draws(self, draws: usize) -> Self {
        Self { draws: Some(draws), ..self }
    }

    /// Keeps one draw in every `thin` transitions. A run of no fixed length doubles this as it goes,
    /// but never in the files of its [`directory`](Self::directory).
    pub fn thin(self, thin: usize) -> Self {
        Self { thin, ..self }
    }

    /// Makes the run repeatable. Without one, the fit reports the seed that was used.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Starts every chain at these natural values, in the order of the space.
    pub fn start(self, values: impl Into<Vec<f64>>) -> Self {
        self.starts(vec![values.into()])
    }

    /// Starts each chain at its own natural values.
    pub fn starts(self, starts: Vec<Vec<f64>>) -> Self {
        Self { starts, ..self }
    }

    /// Starts the named parameter at these values, or all its elements at one. Parameters that are not
    /// named start at random.
    pub fn start_at(mut self, name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        self.named_start.push((name.into(), values.into()));
        self
    }

    /// Turns off one departure from the textbook.
    pub fn without(self, mechanism: Mechanism) -> Self {
        Self { mechanisms: self.mechanisms.without(mechanism), ..self }
    }

    /// Multinomial NUTS with no [`Mechanism`]: each chain tunes a diagonal metric from its own draws, for
    /// 1,000 transitions.
    pub fn textbook(self) -> Self {
        let plain = Self { mechanisms: Mechanisms::NONE, ..self };
        plain.with(Nuts::default().metric(MetricForm::Diagonal)).pool_warmup(false).warmup(1000)
    }

    /// Whether the chains share what they learn in warm-up, as they do by default. If not, a chain
    /// of fixed length does not depend on the others.
    pub fn pool_warmup(self, pools_warmup: bool) -> Self {
        Self { pools_warmup, ..self }
    }

    /// What counts as converged.
    pub fn criteria(self, criteria: Criteria) -> Self {
        Self { criteria, ..self }
    }

    /// The evaluations of the model, over all chains, after which a run of no fixed length gives up.
    /// It always completes its warm-up and 1,000 draws a chain.
    ///
    /// The default is 20 million, plus 200,000 for each block of a Gibbs sweep, plus 20 for each
    /// transition of one chain's warm-up.
    pub fn budget(self, evaluations: u64) -> Self {
        Self { budget: Some(evaluations), ..self }
    }

    /// Ends the run soon after `flag` is set, with the draws made so far. A run of no fixed length that
    /// has not converged by then is an [`Error::NotConverged`], which holds them.
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { cancel: Some(flag), ..self }
    }

    /// Ends the run soon after this call has lasted so long, as [`cancel_on`](Self::cancel_on) does.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Stores only these parameters and recorded quantities, beside the sampler's statistics. The
    /// others are not tested for convergence.
    pub fn keep(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut names: Vec<String> = names.into_iter().map(Into::into).collect();
        names.sort_unstable();
        names.dedup();
        Self { keep: Some(names), ..self }
    }

    /// Writes the draws to `chain_1.csv` and so on in this folder as they are made, with checkpoints.
    /// The same call goes on from the last checkpoint, and one with more [`draws`](Self::draws)
    /// extends the run. A call that differs otherwise is refused.
    ///
    /// The files have every draw. Past 32 MiB the fit holds an evenly thinned copy, so memory does
    /// not grow with the length of the run.
    pub fn directory(self, path: impl Into<PathBuf>) -> Self {
        Self { directory: Some(path.into()), ..self }
    }

    /// The time between the checkpoints of a run with a [`directory`](Self::directory). By default it
    /// is 200 times what the last one took, from a second to ten minutes.
    pub fn checkpoint_every(self, interval: Duration) -> Self {
        Self { checkpoint_interval: Some(interval), ..self }
    }

    /// Runs this chain alone, counted from 0, as one task of a job array. It is the chain that the
    /// whole run would have without [`pool_warmup`](Self::pool_warmup), and needs a seed and a fixed
    /// length. The tasks can share a [`directory`](Self::directory).
    pub fn only_chain(self, index: usize) -> Self {
        Self { only_chain: Some(index), ..self }
    }

    /// Whether a run of over half a second shows a bar. It does by default, if standard error is a
    /// terminal.
    pub fn progress(self, shows_progress: bool) -> Self {
        Self { shows_progress, ..self }
    }

    /// Runs the chains.
    pub fn run(&self) -> Result<Fit> {
        self.run_part(self.only_chain.map(|index| index..index.saturating_add(1)))
    }

    pub(super) fn chain_count(&self) -> usize {
        self.chains.unwrap_or(if self.starts.len() > 1 { self.starts.len() } else { DEFAULT_CHAINS })
    }

    /// Runs these chains, or all.
    pub(super) fn run_part(&self, part: Option<Range<usize>>) -> Result<Fit> {
        let began = Instant::now();
        let sweep = catch_panic(|| Sweep::new(self.plan.as_ref(), self.model, self.mechanisms))?;
        let mut settings = self.settings(&sweep, part)?;
        let format_with = |has_trajectories| RowFormat::of(sweep.space(), has_trajectories, self.keep.as_deref());
        let mut format = format_with(sweep.depth_limit().is_some())?;
        let claim = |path: &PathBuf| Folder::claim(path, settings.is_part.then_some(settings.first_chain));
        let (folder, mut saved) = (self.directory.as_ref().map(claim).transpose()?, None);
        if let Some(folder) = &folder
            && folder.has_checkpoint()?
        {
            let checkpoint = Checkpoint::read(&folder.checkpoint, &sweep, &settings, self.seed.is_some())?;
            settings.seed = checkpoint.record.seed;
            // The files keep their columns, though another version may choose another sampler.
            if let Some(has_trajectories) = Store::has_trajectories(folder, &settings, &checkpoint)? {
                format = format_with(has_trajectories)?;
            }
            saved = Some(checkpoint);
        }
        let interruption = || match self.cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            true => Some(Ending::Cancelled),
            false => self.time_limit.is_some_and(|limit| began.elapsed() >= limit).then_some(Ending::OutOfTime),
        };
        // On a worker of the pool, each round starts without waking a thread.
        rayon::scope(|_| {
            let open = |folder| Store::open(&sweep, &settings, &format.layout, folder, saved);
            let (store, resumed) = folder.map(open).transpose()?.unzip();
            Driver::new(&sweep, &settings, format, store, resumed.flatten())?.run(&interruption, self.shows_progress)
        })
    }

    fn settings(&self, sweep: &Sweep<'_>, part: Option<Range<usize>>) -> Result<Settings> {
        let (warmup, is_part) = (self.warmup.unwrap_or_else(|| sweep.warmup()), part.is_some());
        if is_part && (self.seed.is_none() || self.draws.is_none()) {
            return Err(Error::invalid("chains in separate processes need a `seed` and a fixed number of `draws`"));
        }
        let own = part.unwrap_or(0..self.chain_count());
        let settings = Settings {
            chains: own.len(),
            first_chain: own.start,
            is_part,
            all_chains: self.chain_count(),
            stated_chains: (!is_part || self.chains.is_some() || self.starts.len() > 1).then(|| self.chain_count()),
            warmup,
            may_lengthen_warmup: self.warmup.is_none(),
            draws: self.draws,
            thin: self.thin,
            seed: seed_or_fresh(self.seed),
            starts: self.starts.clone(),
            named_start: self.named_values(sweep.space())?,
            pools_warmup: self.pools_warmup && !is_part,
            criteria: self.criteria,
            budget: self.budget.unwrap_or_else(|| default_budget(sweep.blocks(), warmup)),
            keep: self.keep.clone(),
            checkpoint_interval: self.checkpoint_interval,
        };
        settings.validate().map(|()| settings)
    }

    /// What [`start_at`](Self::start_at) gave for each natural value. Empty if it was not called.
    fn named_values(&self, space: &Space) -> Result<Vec<Option<f64>>> {
        let mut all = vec![None; if self.named_start.is_empty() { 0 } else { space.len() }];
        for (name, values) in &self.named_start {
            let own = &mut all[space.parameter(name)?.natural.clone()];
            if values.len() != 1 && values.len() != own.len() {
                return Err(Error::invalid(format!(
                    "the start of `{name}` has {} values, but it needs {}",
                    values.len(),
                    own.len()
                )));
            }
            own.iter_mut().zip(values.iter().cycle()).for_each(|(own, &value)| *own = Some(value));
        }
        Ok(all)
    }
}
