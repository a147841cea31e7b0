//! One Markov chain: a sweep of kernels over a state. The caller owns the loop and the draws.

mod original;
mod tally;

use original::Original;
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use tally::Tally;

use crate::adapt::Window;
use crate::error::{InferenceError, Result, catch_panic, preview};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::gibbs::{Scan, Sweep};
use crate::kernel::{Kernel, Stage, Trajectory, Transition, Tuner, Warmup, decode, encode};
use crate::modes::ModeJump;
use crate::random::Stream;
use crate::start::{dispersed_start, given_start};
use crate::target::{Counts, State, Target};

/// A chain in progress, with its own evaluator, kernels and random stream.
// Chains sit side by side and are written by different threads, so each gets its own cache lines.
#[repr(align(128))]
pub struct Chain<'a> {
    pub(crate) sweep: &'a Sweep<'a>,
    pub(crate) evaluator: Box<dyn Evaluator + 'a>,
    original: Option<Original<'a>>,
    stages: Vec<Stage<'a>>,
    pub(crate) jump: Option<ModeJump>,
    pub(crate) state: State,
    /// The update whose block the state's caches belong to.
    entered: usize,
    rng: Stream,
    tally: Tally,
    /// The chain's number in error messages.
    number: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    state: State,
    entered: usize,
    rng: Stream,
    tally: Tally,
    is_tuning: bool,
    kernels: Vec<Vec<u8>>,
    jump: Option<ModeJump>,
}

/// Does `work` for each chain in parallel. The error, or panic, of the first chain that has one is
/// returned under that chain's number.
pub fn in_each_chain<'a, T: Send, R: Send>(
    chains: &mut [Chain<'a>],
    items: impl IndexedParallelIterator<Item = T>,
    work: impl Fn(&mut Chain<'a>, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let run = |(chain, item): (&mut Chain<'a>, T)| {
        catch_panic(|| work(chain, item)).map_err(|cause| cause.in_chain(chain.number))
    };
    chains.par_iter_mut().zip(items).with_max_len(1).map(run).collect::<Vec<_>>().into_iter().collect()
}

/// [`in_each_chain`] without an item for each chain.
pub fn for_each_chain<'a, R: Send>(
    chains: &mut [Chain<'a>],
    work: impl Fn(&mut Chain<'a>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    in_each_chain(chains, (0..chains.len()).into_par_iter(), |chain, _| work(chain))
}

/// How often these chains together have evaluated the model.
pub(crate) fn total_evaluations(chains: &[Chain<'_>]) -> u64 {
    chains.iter().map(|chain| chain.counts().evaluations).sum()
}

impl<'a> Chain<'a> {
    /// A chain at the natural values `start`, or else at a dispersed point.
    pub fn new(
        sweep: &'a Sweep<'a>,
        start: Option<&[f64]>,
        weights: Weights,
        warmup: Warmup,
        mut rng: Stream,
    ) -> Result<Self> {
        let (model, space, mut evaluator) = (sweep.model(), sweep.space(), sweep.evaluator());
        let mut original = sweep.home().map(|chart| Original::new(chart, model, space));
        let point = match (start, &mut original) {
            (Some(natural), None) => given_start(model, space, &mut *evaluator, weights, natural)?,
            (Some(natural), Some(original)) => {
                let given = given_start(model, space, &mut *original.evaluator, weights, natural)?;
                let mut point = Point::zeros(sweep.inner_space());
                original.view.enter(&given.unconstrained, &mut point.unconstrained);
                evaluator.constrain(&point.unconstrained, &mut point.natural);
                point
            }
            (None, _) => dispersed_start(sweep.inner_model(), sweep.inner_space(), &mut *evaluator, weights, &mut rng)?,
        };
        let (state, tally) = (State::new(point, weights), Tally::default());
        let mut chain = Self {
            sweep,
            evaluator,
            original,
            stages: Vec::new(),
            jump: None,
            state,
            entered: 0,
            rng,
            tally,
            number: None,
        };
        chain.state.enter(sweep.block(0));
        chain.begin_warmup(warmup)?;
        Ok(chain)
    }

    /// The same chain, with this number in its errors.
    pub fn numbered(self, number: usize) -> Self {
        Self { number: Some(number), ..self }
    }

    /// Takes fresh kernels, to be tuned from where the chain stands.
    pub fn begin_warmup(&mut self, warmup: Warmup) -> Result<()> {
        self.stages.clear();
        self.jump = None;
        for (index, update) in self.sweep.updates().iter().enumerate() {
            self.enter(index);
            let stage = update.sampler.start(&mut self.target(), warmup).map_err(|error| self.explain(error))?;
            self.stages.push(stage);
        }
        Ok(())
    }

    /// The tuner of each update, where it has one.
    pub(crate) fn tuners(&mut self) -> impl Iterator<Item = Option<&mut Box<dyn Tuner + 'a>>> {
        self.stages.iter_mut().map(Stage::tuner)
    }

    /// The window of a tuner that moves every parameter.
    pub(crate) fn whole_window(&mut self) -> Option<&mut Window> {
        let is_whole = self.sweep.block(0).is_whole() && self.sweep.whole().first_discrete().is_none();
        let is_charted = !self.sweep.charts().is_empty();
        self.tuners().next().flatten().filter(|_| is_whole && !is_charted)?.window()
    }

    /// Drops the tuners, and keeps their kernels.
    pub fn end_warmup(&mut self) {
        self.stages = std::mem::take(&mut self.stages).into_iter().map(Stage::finished).collect();
        self.tally = Tally::default();
    }

    /// One sweep. With several blocks, it reports their mean acceptance and their combined trajectory statistics.
    #[inline]
    pub fn step(&mut self) -> Result<Transition> {
        let transition = if self.stages.len() == 1 && self.jump.is_none() { self.update(0) } else { self.sweep_once() };
        let transition = transition.map_err(|error| self.explain(error))?;
        transition.trajectory.inspect(|trajectory| self.tally.add(trajectory));
        if let Some(original) = &mut self.original {
            (original.seed, original.change) = (self.rng.random(), None);
        }
        Ok(transition)
    }

    fn sweep_once(&mut self) -> Result<Transition> {
        let (blocks, mut sum) = (self.sweep.blocks(), Transition::default());
        for turn in 0..self.stages.len() {
            let is_random = turn < blocks && self.sweep.scan() == Scan::Random;
            let index = if is_random { self.rng.random_range(0..blocks) } else { turn };
            self.enter(index);
            let transition = self.update(index)?;
            // The model's own moves come last, and are left out of the statistics.
            if turn < blocks {
                sum.acceptance += transition.acceptance / blocks as f64;
                sum.trajectory = sum.trajectory.into_iter().chain(transition.trajectory).reduce(join);
            }
        }
        if self.jump.is_some() {
            self.enter(self.stages.len());
            let Self { sweep, evaluator, jump, state, rng, .. } = self;
            let mut target =
                Target { space: sweep.inner_space(), block: sweep.whole(), evaluator: &mut **evaluator, state };
            jump.as_mut().map(|jump| jump.step(&mut target, rng)).transpose()?;
        }
        Ok(sum)
    }

    /// Adds the statement and the row to a fault of arithmetic, if the model can find them.
    #[cold]
    fn explain(&mut self, error: InferenceError) -> InferenceError {
        let (InferenceError::Numerical(message), Some(model)) = (&error, self.sweep.model().compiled()) else {
            return error;
        };
        model
            .locate_fault(&self.point().natural)
            .map_or(error.clone(), |fault| InferenceError::Numerical(format!("{fault}, so {message}")))
    }

    /// Where the chain stands.
    #[inline]
    pub fn point(&mut self) -> &Point {
        if self.original.is_none() {
            self.target().point();
        }
        let Some(original) = &mut self.original else { return &self.state.point };
        original.update(self.state.position());
        &original.point
    }

    /// A copy of its natural values, which leaves every cache that decides a draw as it is.
    pub fn natural(&mut self) -> Vec<f64> {
        if self.original.is_some() { self.point().natural.clone() } else { self.constrain(&self.position()).natural }
    }

    /// A copy of the coordinates that the chain moves in, which leaves every cache as it is.
    pub fn position(&self) -> Vec<f64> {
        self.state.whole_position(self.sweep.block(self.entered))
    }

    /// The point at this position. Effects that are integrated out are at their mean.
    pub(crate) fn constrain(&mut self, position: &[f64]) -> Point {
        let mut point = Point::zeros(self.sweep.space());
        match &mut self.original {
            Some(original) => _ = original.view.leave(position, None, &mut point.unconstrained),
            None => point.unconstrained.copy_from_slice(position),
        }
        self.original_evaluator().constrain(&point.unconstrained, &mut point.natural);
        point
    }

    /// Writes the position of these natural values, once they have been moved off their bounds.
    pub(crate) fn unconstrain(&mut self, natural: &mut [f64], position: &mut [f64]) {
        self.sweep.space().parameters().iter().for_each(|it| it.support.nudge_inside(&mut natural[it.natural.clone()]));
        let mut standard = vec![0.0; self.sweep.space().dimension()];
        self.original_evaluator().unconstrain(natural, &mut standard);
        match &mut self.original {
            Some(original) => original.view.enter(&standard, position),
            None => position.copy_from_slice(&standard),
        }
    }

    /// The evaluator of the model's own coordinates.
    pub(crate) fn original_evaluator(&mut self) -> &mut (dyn Evaluator + 'a) {
        self.original.as_mut().map_or(&mut *self.evaluator, |original| &mut *original.evaluator)
    }

    /// The weighted log density of the whole point, in unconstrained space.
    #[inline]
    pub fn log_density(&mut self) -> Result<f64> {
        let change = self.original.as_mut().map_or(0.0, |original| original.update(self.state.position()));
        Ok(self.inner_log_density()? + change)
    }

    /// The weighted log density in the coordinates of [`position`](Self::position).
    #[inline]
    pub(crate) fn inner_log_density(&mut self) -> Result<f64> {
        if self.sweep.block(self.entered).is_whole() {
            return self.target().log_density();
        }
        let log_density = self.term(self.state.weights);
        if log_density.is_finite() {
            return Ok(log_density);
        }
        Err(InferenceError::InvalidModel(format!(
            "the log density is {log_density} at {}, where the sweep has led; \
             a conditional or a block density disagrees with the joint density",
            preview(&self.state.point.natural)
        )))
    }

    /// The log density of the whole point under other weights, such as the likelihood alone.
    pub fn term(&mut self, weights: Weights) -> f64 {
        self.target().point();
        self.evaluator.log_density(&self.state.point.unconstrained, weights)
    }

    /// Writes the model's recorded quantities.
    pub fn record(&mut self, recorded: &mut [f64]) {
        self.point();
        match &mut self.original {
            Some(Original { evaluator, point, .. }) => evaluator.record(point, recorded),
            None => self.evaluator.record(&self.state.point, recorded),
        }
    }

    /// Compares a built model's programs with the model as written, where the chain stands.
    pub fn verify(&mut self) -> Result<()> {
        match self.sweep.model().compiled().filter(|_| self.sweep.is_charted()) {
            Some(model) => {
                self.log_density().and_then(|claimed| model.verify(&self.point().unconstrained, Some(claimed)))
            }
            None => crate::density::verify(self.sweep.model(), &self.natural()),
        }
    }

    /// Puts the chain at these unconstrained coordinates and weights, as tempering does.
    pub fn relocate(&mut self, unconstrained: &[f64], weights: Weights) {
        let state = &mut self.state;
        state.point.unconstrained.copy_from_slice(unconstrained);
        self.evaluator.constrain(unconstrained, &mut state.point.natural);
        state.weights = weights;
        self.original.iter_mut().for_each(|original| original.change = None);
        state.enter(self.sweep.block(self.entered));
    }

    /// The chain's random stream.
    pub fn rng(&mut self) -> &mut Stream {
        &mut self.rng
    }

    /// How often the chain has called its model.
    pub fn counts(&self) -> Counts {
        self.state.counts
    }

    /// Takes over the counts of the chain that this one continues.
    pub fn set_counts(&mut self, counts: Counts) {
        self.state.counts = counts;
    }

    /// Counts of divergences and other outcomes of trajectories since warm-up.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// See [`Evaluator::stops_at_rounding`].
    pub fn stops_at_rounding(&self) -> bool {
        self.evaluator.stops_at_rounding()
    }

    /// Everything that decides the chain's future.
    pub fn save(&self) -> Result<Vec<u8>> {
        let kernels = self.stages.iter().map(Stage::save);
        encode(&Saved {
            state: self.state.clone(),
            entered: self.entered,
            rng: self.rng.clone(),
            tally: self.tally,
            is_tuning: self.stages.iter().any(|stage| matches!(stage, Stage::Tuning(_))),
            kernels: kernels.collect::<Result<_>>()?,
            jump: self.jump.clone(),
        })
    }

    /// Turns a new chain of the same sweep and warm-up into the one that was saved.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let saved: Saved = decode(saved)?;
        if saved.kernels.len() != self.stages.len()
            || saved.entered > self.stages.len()
            || !self.state.fits(&saved.state)
        {
            return Err(InferenceError::SavedState("it is of another model or sweep".into()));
        }
        if !saved.is_tuning {
            self.end_warmup();
        }
        for (stage, kernel) in self.stages.iter_mut().zip(&saved.kernels) {
            stage.kernel().restore(kernel)?;
        }
        self.original.iter_mut().for_each(|original| original.change = None);
        Saved { state: self.state, entered: self.entered, rng: self.rng, tally: self.tally, jump: self.jump, .. } =
            saved;
        Ok(())
    }

    #[inline]
    fn target(&mut self) -> Target<'_> {
        let block = self.sweep.block(self.entered);
        Target { space: self.sweep.inner_space(), block, evaluator: &mut *self.evaluator, state: &mut self.state }
    }

    fn enter(&mut self, update: usize) {
        let (old, new) = (self.sweep.block(self.entered), self.sweep.block(update));
        // Updates of every parameter share their caches.
        if update != self.entered && !(old.is_whole() && new.is_whole()) {
            self.target().point();
            self.state.enter(new);
        }
        self.entered = update;
    }

    #[inline]
    fn update(&mut self, index: usize) -> Result<Transition> {
        let Self { sweep, evaluator, stages, state, rng, .. } = self;
        let mut target =
            Target { space: sweep.inner_space(), block: sweep.block(index), evaluator: &mut **evaluator, state };
        stages[index].kernel().step(&mut target, rng)
    }
}

/// The worst of two blocks' trajectories, with their work added up. The energy is the first's.
fn join(first: Trajectory, second: Trajectory) -> Trajectory {
    Trajectory {
        step_size: first.step_size.min(second.step_size),
        depth: first.depth.max(second.depth),
        leapfrogs: first.leapfrogs.saturating_add(second.leapfrogs),
        splits: first.splits.saturating_add(second.splits),
        split_leapfrogs: first.split_leapfrogs.saturating_add(second.split_leapfrogs),
        termination: first.termination.max(second.termination),
        energy: first.energy,
    }
}
