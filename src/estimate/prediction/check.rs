//! Posterior predictive checks (Gelman, Meng and Stern, 1996): does the model's data look like the real?

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::DMatrix;
use priorwise_samplers::error::{catch_panic, check_available};
use priorwise_samplers::hooks::Replicator;
use priorwise_samplers::random::{in_parallel, seed_or_fresh, streams};
use priorwise_samplers::{InferenceError, LogDensity, Stream};
use rayon::prelude::*;

use super::space_of;
use crate::diagnostics::quantile;
use crate::draws::origin::{points, require_posterior};
use crate::draws::{Draws, Layout, Metadata, Role};
use crate::error::{Error, Result};
use crate::math::centred_sums;
use crate::model::Model;
use crate::model::simulate::Replicas;
use crate::text::{TextTable, significant};

/// A statistic with less of the replications than this on one side is pointed out.
const SURPRISING: f64 = 0.01;
/// The numbers that are kept, and those that are made again at one time: 256 MiB and 32 MiB.
const MOST_KEPT: usize = 1 << 25;
const BLOCK: usize = 1 << 22;
/// Where replications cannot be made again, there is room for this many however long they are.
const FEWEST_CHECKED: usize = 200;
/// Up to this many variables are each printed on their own.
const MOST_PRINTED: usize = 10;

/// The data as observed, beside one replication of it for each posterior draw. It prints as checks of
/// the mean, the sd, the least value and the greatest.
///
/// Censored values are not known, so each replication is compared with the data as completed at the same draw, by
/// values from within their intervals (Gelman and others, 2005, Biometrics 61).
#[derive(Clone, Debug, PartialEq)]
pub struct Replications {
    observed: Vec<f64>,
    /// Where the censored values lie.
    censored: Vec<usize>,
    /// The names and the places of the variables, if there are several.
    variables: Vec<(String, Range<usize>)>,
    kept: Draws,
    /// Where not all are kept, what makes them again.
    source: Option<Source>,
}

#[derive(Clone)]
struct Source {
    model: Arc<dyn LogDensity + Send>,
    points: Draws,
    seed: u64,
}

// A model can be neither shown nor compared. The kept replications speak for it.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.points.fmt(f)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.points == other.points
    }
}

/// Simulates the model's data at each draw. The model must have a [`replicator`](LogDensity::replicator),
/// and draws of another model, or of other data, are an error. With no seed, the metadata of the
/// [`draws`](Replications::draws) holds the one that was used.
pub fn replicate(model: &dyn LogDensity, draws: &Draws, seed: impl Into<Option<u64>>) -> Result<Replications> {
    let seed = seed_or_fresh(seed.into());
    catch_panic(|| {
        let (space, (hook, censored)) = (space_of(model)?, replicator(model)?);
        let observed = hook.observed().to_vec();
        let completed = (!censored.is_empty()).then_some(("y_censored", censored.len()));
        let columns = [("y_rep", observed.len())].into_iter().chain(completed);
        let layout = Layout::new(columns.map(|(name, len)| (name.into(), vec![len], Role::Recorded)))?;
        let len = layout.width();
        require_posterior(model, draws)?;
        let (points, room) = (points(&space, draws)?, (MOST_KEPT / len.max(1)).max(1));
        let owned = (room < draws.len()).then(|| hook.owned_model()).flatten();
        let thin = draws.len().div_ceil(if owned.is_some() { room } else { room.max(FEWEST_CHECKED) });
        let count = draws.len().div_ceil(thin);
        check_available(count as f64 * len as f64, || format!("{count} replications of {len} values"))?;
        let chain_len = if thin == 1 { draws.chain_len() } else { count };
        let mut chains: Vec<Vec<f64>> = (0..count / chain_len).map(|_| vec![0.0; chain_len * len]).collect();
        let rows = chains.iter_mut().flat_map(|chain| chain.chunks_mut(len.max(1)));
        simulate(model, tasks(&points, seed).step_by(thin).zip(rows).collect())?;
        let kept =
            Draws::new(layout, chains)?.with_metadata(Metadata { seed: Some(seed), thin, ..Metadata::default() });
        let source = owned.map(|model| Source { model, points, seed });
        Ok(Replications { observed, censored, variables: variables(model), kept, source })
    })
}

/// A draw's natural vector, and its own stream, with which its replication comes out the same each time.
type Task<'a> = (&'a [f64], Stream);

fn tasks(points: &Draws, seed: u64) -> impl Iterator<Item = Task<'_>> {
    // The complement keeps these streams apart from those of a run with the same seed.
    points.rows().zip(streams(!seed))
}

/// Writes each task's replication to the row beside it.
fn simulate(model: &dyn LogDensity, mut work: Vec<(Task, &mut [f64])>) -> Result<()> {
    let share = work.len().div_ceil(rayon::current_num_threads()).max(1);
    in_parallel(work.par_chunks_mut(share), |work| {
        let (mut replicator, _) = replicator(model)?;
        work.iter_mut().try_for_each(|((x, rng), row)| replicator.replicate(x, rng, row).map_err(Error::from))
    })?;
    Ok(())
}

/// The names and places of a built model's observed variables, if it has a few and none is a single number.
fn variables(model: &dyn LogDensity) -> Vec<(String, Range<usize>)> {
    let Some(model) = Model::downcast(model) else { return Vec::new() };
    let places = model.checked_outcomes().unwrap_or_default().into_iter().scan(0, |end, (_, outcome)| {
        let start = std::mem::replace(end, *end + model.source.graph.size(outcome.observed));
        Some((outcome.name.clone(), start..*end))
    });
    let all: Vec<_> = places.collect();
    if (2..=MOST_PRINTED).contains(&all.len()) && all.iter().all(|(_, own)| own.len() > 1) { all } else { Vec::new() }
}

/// The replicator of the variables that are checked, with the places of their censored values.
fn replicator(model: &dyn LogDensity) -> Result<(Box<dyn Replicator + '_>, Vec<usize>)> {
    if let Some(model) = Model::downcast(model).filter(|model| model.checked().next().is_some()) {
        let replicas = Replicas::of(model, model.checked_outcomes()?.into_iter().map(|(place, _)| place));
        let censored = replicas.censored.clone();
        return Ok((Box::new(replicas), censored));
    }
    let hook = model.replicator().ok_or_else(|| {
        InferenceError::Unsupported(
            "a predictive check needs draws of the data, and this model's `replicator()` gives none; \
             implement `LogDensity::replicator`, or observe the data through a distribution"
                .into(),
        )
    });
    Ok((hook?, Vec::new()))
}

impl Replications {
    /// The data as observed, end to end, with a limit in place of each censored value.
    pub fn observed(&self) -> &[f64] {
        &self.observed
    }

    /// The data with the censored values of this row of [`draws`](Self::draws), if there are any.
    pub(crate) fn completed(&self, row: &[f64]) -> Option<Vec<f64>> {
        let mut data = self.censored.first().map(|_| self.observed.clone())?;
        self.censored.iter().zip(&row[self.observed.len()..]).for_each(|(&at, &value)| data[at] = value);
        Some(data)
    }

    /// The replications, as the vector `y_rep`, and any censored values as `y_censored`. Past 256 MiB, this is one
    /// chain of evenly spaced ones, and `thin` in its metadata is their spacing.
    pub fn draws(&self) -> &Draws {
        &self.kept
    }

    /// Compares a statistic of the data with the same of each replication.
    pub fn check(&self, statistic: impl Fn(&[f64]) -> f64) -> Result<PredictiveCheck> {
        let [observed, replicated] = self.statistics(statistic)?;
        PredictiveCheck::new(observed, replicated)
    }

    /// The statistic of the data, once or else as completed at each draw, and that of each replication.
    fn statistics<T>(&self, statistic: impl Fn(&[f64]) -> T) -> Result<[Vec<T>; 2]> {
        let (mut observed, mut replicated) = (Vec::new(), Vec::new());
        observed.extend(self.censored.is_empty().then(|| statistic(&self.observed)));
        self.for_each(|row| {
            observed.extend(self.completed(row).map(|data| statistic(&data)));
            replicated.push(statistic(&row[..self.observed.len()]));
        })?;
        Ok([observed, replicated])
    }

    /// Shows `visit` each replication in order, making them again a block at a time if need be.
    fn for_each(&self, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let Some(Source { model, points, seed }) = &self.source else {
            self.kept.rows().for_each(visit);
            return Ok(());
        };
        let len = self.kept.layout().width();
        let count = (BLOCK / len).max(2 * rayon::current_num_threads());
        check_available(count as f64 * len as f64, || format!("{count} replications of {len} values"))?;
        let mut block = vec![0.0; count * len];
        for tasks in tasks(points, *seed).collect::<Vec<_>>().chunks(count) {
            simulate(&**model, tasks.iter().cloned().zip(block.chunks_mut(len)).collect())?;
            block.chunks(len).take(tasks.len()).for_each(&mut visit);
        }
        Ok(())
    }
}

/// One statistic, of the data and of its replications.
#[derive(Clone, Debug, PartialEq)]
pub struct PredictiveCheck {
    /// One value, or with censored data one for each replication.
    observed: Vec<f64>,
    replicated: Vec<f64>,
}

impl PredictiveCheck {
    fn new(observed: Vec<f64>, replicated: Vec<f64>) -> Result<Self> {
        match replicated.iter().position(|value| value.is_nan()) {
            _ if observed.iter().any(|value| value.is_nan()) => {
                Err(Error::invalid("the statistic is NaN on the observed data"))
            }
            Some(at) => Err(Error::invalid(format!("the statistic is NaN on replication {}", at + 1))),
            None => Ok(Self { observed, replicated }),
        }
    }

    /// Its value on the data, or its median over the completions of censored data.
    pub fn observed(&self) -> f64 {
        quantile(&as_chain(&self.observed), 0.5).unwrap_or(self.observed[0])
    }

    /// Its value on each replication.
    pub fn replicated(&self) -> &[f64] {
        &self.replicated
    }

    /// The share of replications above the data, with ties counted as half. Near 0 or 1, the model
    /// fails to give this feature of the data.
    pub fn p_value(&self) -> f64 {
        let above = |(value, observed): (&f64, &f64)| if value == observed { 0.5 } else { f64::from(value > observed) };
        self.replicated.iter().zip(self.observed.iter().cycle()).map(above).sum::<f64>() / self.replicated.len() as f64
    }

    /// Whether the [`p_value`](Self::p_value) is within 0.01 of 0 or 1.
    pub fn is_surprising(&self) -> bool {
        !(SURPRISING..=1.0 - SURPRISING).contains(&self.p_value())
    }

    fn table<'a>(checks: impl IntoIterator<Item = (&'a str, &'a Self)>) -> TextTable {
        let mut table = TextTable::new(["", "observed", "5%", "50%", "95%", "p", "surprising"]);
        for (name, check) in checks {
            let replicated = as_chain(&check.replicated);
            let quantiles =
                [0.05, 0.5, 0.95].map(|p| quantile(&replicated, p).map_or("-".into(), |x| significant(x, 4)));
            let ending = [format!("{:.3}", check.p_value()), if check.is_surprising() { "yes" } else { "no" }.into()];
            table.push([name.into(), significant(check.observed(), 4)].into_iter().chain(quantiles).chain(ending));
        }
        table
    }
}

fn as_chain(values: &[f64]) -> DMatrix<f64> {
    DMatrix::from_column_slice(values.len(), 1, values)
}

impl fmt::Display for PredictiveCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Self::table([("statistic", self)]).fmt(f)
    }
}

impl fmt::Display for Replications {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statistics = |data: &[f64]| {
            let (count, mean, squares) = centred_sums(data);
            let (least, greatest) =
                data.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), &x| (a.min(x), b.max(x)));
            [mean, (squares / (count - 1.0)).sqrt(), least, greatest]
        };
        let whole = [(String::new(), 0..self.observed.len())];
        let variables = if self.variables.is_empty() { &whole[..] } else { &self.variables };
        let of_each =
            |data: &[f64]| Vec::from_iter(variables.iter().flat_map(|(_, own)| statistics(&data[own.clone()])));
        let found = match self.statistics(of_each) {
            Ok(found) => found,
            Err(error) => return write!(f, "No checks: {error}"),
        };
        let names =
            variables.iter().flat_map(|(name, _)| ["mean", "sd", "least", "greatest"].map(|it| format!("{name} {it}")));
        let check = |(at, name): (usize, String)| {
            let [observed, replicated] = found.each_ref().map(|found| found.iter().map(|all| all[at]).collect());
            Some((name, PredictiveCheck::new(observed, replicated).ok()?))
        };
        let checks: Vec<_> = names.enumerate().filter_map(check).collect();
        PredictiveCheck::table(checks.iter().map(|(name, check)| (name.trim_start(), check))).fmt(f)
    }
}
