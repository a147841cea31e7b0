//! The settings of a run.

use std::sync::atomic::AtomicBool;

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::{Gibbs, LogDensity, Nuts};

use super::driver::Driver;
use super::fit::Fit;
use super::stopping::default_budget;
use crate::diagnostics::Criteria;
use crate::error::{Error, Result};

const DEFAULT_CHAINS: usize = 4;
const MOST_CHAINS: usize = 100_000;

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
    pools_warmup: bool,
    criteria: Criteria,
    budget: Option<u64>,
    cancel: Option<&'a AtomicBool>,
    shows_progress: bool,
}

/// Everything beside the model and the sweep that decides the draws, with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub chains: usize,
    pub warmup: usize,
    /// Whether a run that is far from convergence may warm up again for longer.
    pub may_lengthen_warmup: bool,
    pub draws: Option<usize>,
    pub thin: usize,
    pub seed: u64,
    /// None, one for all chains, or one for each.
    pub starts: Vec<Vec<f64>>,
    pub pools_warmup: bool,
    pub criteria: Criteria,
    pub budget: u64,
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
            pools_warmup: true,
            criteria: Criteria::default(),
            budget: None,
            cancel: None,
            shows_progress: true,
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

    /// Keeps one draw in every `thin` transitions. A run of no fixed length doubles this as it goes.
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

    /// Ends the run soon after `flag` is set, with the draws made so far.
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { cancel: Some(flag), ..self }
    }

    /// Whether a run of over half a second shows a bar. It does by default, if standard error is a
    /// terminal.
    pub fn progress(self, shows_progress: bool) -> Self {
        Self { shows_progress, ..self }
    }

    /// Runs the chains.
    pub fn run(&self) -> Result<Fit> {
        let sweep = catch_panic(|| self.plan.clone().unwrap_or_else(|| default_plan(self.model)).plan(self.model))?;
        let warmup = self.warmup.unwrap_or_else(|| sweep.warmup());
        let settings = Settings {
            chains: self.chains.unwrap_or(if self.starts.len() > 1 { self.starts.len() } else { DEFAULT_CHAINS }),
            warmup,
            may_lengthen_warmup: self.warmup.is_none(),
            draws: self.draws,
            thin: self.thin,
            seed: seed_or_fresh(self.seed),
            starts: self.starts.clone(),
            pools_warmup: self.pools_warmup,
            criteria: self.criteria,
            budget: self.budget.unwrap_or_else(|| default_budget(sweep.blocks(), warmup)),
        };
        settings.validate()?;
        // On a worker of the pool, each round starts without waking a thread.
        rayon::scope(|_| Driver::new(&sweep, &settings)?.run(self.cancel, self.shows_progress))
    }
}

pub(crate) fn default_plan<'a>(model: &dyn LogDensity) -> Gibbs<'a> {
    let has_integers = model.space().parameters().iter().any(|parameter| parameter.support.is_discrete());
    if has_integers { Gibbs::default() } else { Nuts::default().into() }
}

impl Settings {
    fn validate(&self) -> Result<()> {
        let Self { chains, thin, starts, .. } = self;
        if !(1..=MOST_CHAINS).contains(chains) {
            return Err(Error::invalid(format!("{chains} chains were asked for, but a run has 1 to {MOST_CHAINS}")));
        }
        if *thin == 0 || self.draws == Some(0) {
            return Err(Error::invalid("`draws` and `thin` must each be at least 1"));
        }
        if self.draws.unwrap_or(1 << 20).checked_mul(*thin).is_none() {
            return Err(Error::invalid(format!("thinning by {thin} asks for more transitions than can be counted")));
        }
        if starts.len() > 1 && starts.len() != *chains {
            return Err(Error::invalid(format!("{} starts were given for {chains} chains", starts.len())));
        }
        self.criteria.validate()
    }
}
