//! Cross-validation by refitting: K-fold, leave-one-group-out, and exact terms where PSIS fails.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;

use nalgebra::DMatrix;
use priorwise_samplers::LogDensity;
use priorwise_samplers::random::{first_stream, seed_or_fresh, streams};
use priorwise_samplers::smc::log_mean_exp;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::score::Doubts;
use super::{Loo, Score, Terms, pointwise};
use crate::diagnostics::mcse_mean;
use crate::draws::Layout;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::model::statement::Observed;
use crate::run::Sampling;

const DEFAULT_FOLDS: usize = 10;
/// A term with a larger Monte Carlo error rests on fewer than 16 draws.
const LARGEST_ERROR: f64 = 0.25;
pub(super) const REFIT_DOUBT: &str = "its refit did not converge, or few of its draws come near it. Make more draws.";

/// Scores a built model on rows that it was fitted without. Each refit is a [`Sampling`] run.
///
/// A group with no rows left keeps its parameters, which then follow their prior, as a new group's would.
///
/// ```
/// use priorwise::estimate::CrossValidation;
/// use priorwise::model::*;
/// let model = Model::build(|m| {
///     m.observe("y", Poisson::new(m.param("rate", Gamma::new(2.0, 0.5))), [3, 0, 4, 1, 7, 2]);
/// })?;
/// let by_row = CrossValidation::new(&model).folds(3).seed(1).run()?;
/// let by_group = CrossValidation::new(&model).groups(&[0, 0, 0, 1, 1, 1]).seed(1).run()?;
/// assert_eq!((by_row.pointwise().len(), by_group.by_fold().pointwise().len()), (6, 2));
/// # Ok::<(), priorwise::Error>(())
/// ```
#[must_use = "nothing is fitted until `run` or `refit` is called"]
pub struct CrossValidation<'a> {
    model: &'a Model,
    folds: Option<usize>,
    groups: Option<&'a [usize]>,
    seed: Option<u64>,
    settings: Box<dyn Fn(Sampling) -> Sampling + 'a>,
}

/// The log predictive density of what was left out.
#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    pub value: f64,
    pub mcse: f64,
    pub is_reliable: bool,
}

impl Term {
    fn of(log_likelihoods: &DMatrix<f64>, is_converged: bool) -> Self {
        let value = log_mean_exp(log_likelihoods.iter().copied());
        let ratios = log_likelihoods.map(|term| (term - value).exp());
        let mcse = mcse_mean(&ratios).unwrap_or(if ratios.min() == ratios.max() { 0.0 } else { f64::INFINITY });
        Self { value, mcse, is_reliable: is_converged && value.is_finite() && mcse <= LARGEST_ERROR }
    }

    /// `units` is the group of each observation, if whole groups were left out.
    fn score(terms: &[Self], model: Option<&dyn LogDensity>, units: Option<&[usize]>) -> Score {
        let doubtful = (0..terms.len()).filter(|&at| !terms[at].is_reliable).collect();
        let mut firsts = HashMap::new();
        let units =
            units.map(|units| units.iter().zip(0..).map(|(unit, at)| *firsts.entry(unit).or_insert(at)).collect());
        Score { units, ..Score::doubting(terms.iter().map(|term| term.value).collect(), Doubts::new(doubtful, model)) }
    }
}

impl<'a> CrossValidation<'a> {
    /// Ten folds of random rows.
    pub fn new(model: &'a Model) -> Self {
        Self { model, folds: None, groups: None, seed: None, settings: Box::new(|sampling| sampling) }
    }

    /// The number of refits. With one for each observation, this is exact leave-one-out.
    pub fn folds(self, folds: usize) -> Self {
        Self { folds: Some(folds), ..self }
    }

    /// Leaves out whole groups: one at a time, unless [`folds`](Self::folds) is given. This is the group of each
    /// row of the data, missing ones included, and so of every observation in a row of a matrix.
    pub fn groups(self, groups: &'a [usize]) -> Self {
        Self { groups: Some(groups), ..self }
    }

    /// Fixes the folds and the refits.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Changes the settings of each refit: `.sampling(|run| run.draws(500))`.
    pub fn sampling(self, settings: impl Fn(Sampling) -> Sampling + 'a) -> Self {
        Self { settings: Box::new(settings), ..self }
    }

    /// Refits without each fold in turn.
    pub fn run(&self) -> Result<KFold> {
        let (seed, units) = (seed_or_fresh(self.seed), self.units()?);
        let mut distinct = units.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let count =
            self.folds.unwrap_or(if self.groups.is_some() { distinct.len() } else { DEFAULT_FOLDS.min(units.len()) });
        if !(2..=distinct.len()).contains(&count) {
            let (len, what) = (distinct.len(), if self.groups.is_some() { "groups" } else { "observations" });
            return Err(Error::invalid(format!(
                "{len} {what} cannot make {count} folds; there must be 2 or more, and none empty"
            )));
        }
        let mut fold_of: Vec<usize> = (0..distinct.len()).map(|unit| unit % count).collect();
        if count < distinct.len() {
            fold_of.shuffle(&mut first_stream(!seed));
        }
        let folds: Vec<usize> =
            units.iter().map(|unit| fold_of[distinct.partition_point(|other| other < unit)]).collect();
        let (mut terms, mut joint) = (vec![Term::default(); folds.len()], Vec::new());
        for (fold, mut rng) in streams(seed).enumerate().take(count) {
            let (own, together) = self.left_out(&Vec::from_iter(folds.iter().map(|&own| own == fold)), rng.random())?;
            own.into_iter().for_each(|(at, term)| terms[at] = term);
            joint.push(together);
        }
        let mcse = terms.iter().map(|term| term.mcse).collect();
        let groups = (distinct.len() < units.len()).then_some(&units[..]);
        let mut by_fold = Term::score(&joint, None, None);
        // Its terms are in the order of the folds, so their numbers matter too.
        by_fold.units = Some(folds.clone());
        Ok(KFold { score: Term::score(&terms, Some(self.model), groups), by_fold, mcse, folds, seed })
    }

    /// `loo`, with the term of each doubtful observation taken from a refit without it.
    pub fn refit(&self, loo: &Loo) -> Result<Loo> {
        let (count, scored) = (pointwise(self.model)?.observations(), loo.pointwise().len());
        if count != scored {
            return Err(Error::invalid(format!("the score is of {scored} observations, but the model has {count}")));
        }
        let mut exact = Vec::new();
        for (&at, mut rng) in loo.doubtful().iter().zip(streams(seed_or_fresh(self.seed))) {
            exact.extend(self.left_out(&Vec::from_iter((0..count).map(|other| other == at)), rng.random())?.0);
        }
        Ok(loo.with_exact(&exact, self.model))
    }

    /// For each observation, the number of its group or else its own.
    fn units(&self) -> Result<Vec<usize>> {
        let count = pointwise(self.model)?.observations();
        let Some(groups) = self.groups else { return Ok((0..count).collect()) };
        // A row of a matrix or an array holds several observations, and its index runs fastest.
        let rows = |observed: &Observed| {
            observed.outcome.map_or(observed.events, |place| self.model.draft.outcomes[place].events.shape().rows())
        };
        match self.model.checked().find(|observed| ![observed.events, rows(observed)].contains(&groups.len())) {
            None => Ok(self.model.checked().flat_map(Observed::rows).map(|at| groups[at % groups.len()]).collect()),
            Some(_) if groups.len() == count => Ok(groups.to_vec()),
            Some(other) => Err(Error::invalid(format!(
                "there are groups for {} rows, but `{}` has {}",
                groups.len(),
                other.name,
                rows(other)
            ))),
        }
    }

    /// The term of each marked observation, and that of all together, from a fit to the others.
    fn left_out(&self, is_left_out: &[bool], seed: u64) -> Result<(Vec<(usize, Term)>, Term)> {
        let rest = self.model.without(is_left_out)?;
        // One refit that gives up makes its own terms doubtful, and leaves those of the others.
        let fit = match (self.settings)(Sampling::new(&rest).seed(seed)).run() {
            Err(Error::NotConverged(fit)) if !fit.is_empty() => *fit,
            result => result?,
        };
        let is_converged = fit.verdict().is_converged();
        let own = |at: usize, terms: &DMatrix<f64>| Ok(is_left_out[at].then(|| (at, Term::of(terms, is_converged))));
        let dependent = self.model.given_the_rest(is_left_out);
        let each =
            Terms::new(dependent.as_ref().unwrap_or(self.model), &fit)?.map(own)?.into_iter().flatten().collect();
        let (model, kept) = (self.model, dependent.is_some().then_some(&rest));
        let sums = fit.derive(&self.model.space, Layout::scalars(&["sum"])?, 0, &|| {
            let (mut hook, mut terms) = (pointwise(model)?, vec![0.0; is_left_out.len()]);
            Ok(Box::new(move |x, _, sum| {
                sum[0] = kept.map_or_else(
                    || {
                        hook.log_likelihoods(x, &mut terms);
                        terms.iter().zip(is_left_out).filter(|it| *it.1).map(|it| it.0).sum()
                    },
                    |kept| model.log_likelihood(x) - kept.log_likelihood(x),
                );
                Ok(())
            }))
        })?;
        Ok((each, Term::of(&sums.column(0), is_converged)))
    }
}

/// The result of a [`CrossValidation`]. It dereferences to its [`Score`], in which each observation is
/// predicted on its own. One is doubtful if its refit did not converge, or its Monte Carlo error is over 0.25.
#[derive(Clone, Debug, PartialEq)]
pub struct KFold {
    score: Score,
    by_fold: Score,
    mcse: Vec<f64>,
    folds: Vec<usize>,
    seed: u64,
}

impl KFold {
    /// The joint density of each fold, such as that of all the rows of a new group.
    pub fn by_fold(&self) -> &Score {
        &self.by_fold
    }

    /// The Monte Carlo standard error of each observation's term.
    pub fn mcse(&self) -> &[f64] {
        &self.mcse
    }

    /// The fold of each observation, counted from 0.
    pub fn folds(&self) -> &[usize] {
        &self.folds
    }

    /// The seed, with which another model gets the same folds.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl Deref for KFold {
    type Target = Score;

    fn deref(&self) -> &Score {
        &self.score
    }
}

impl fmt::Display for KFold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-fold cross-validation: {}", self.by_fold.pointwise().len(), self.score)?;
        self.score.doubtful.write(f, REFIT_DOUBT)
    }
}
