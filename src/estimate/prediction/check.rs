//! Posterior predictive checks (Gelman, Meng and Stern, 1996): does the model's data look like the real?

use std::fmt;

use nalgebra::DMatrix;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::hooks::Replicator;
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::{InferenceError, LogDensity};

use super::space_of;
use crate::diagnostics::{mean, quantile, sd};
use crate::draws::{Draws, Layout, Metadata, Role};
use crate::error::{Error, Result};
use crate::report::{TextTable, significant};

/// A statistic with less of the replications than this on one side is pointed out.
const SURPRISING: f64 = 0.01;

type Statistic = fn(&[f64]) -> f64;

/// The data as observed, beside one replication of it for each posterior draw. It prints as checks of
/// the mean, the sd, the least value and the greatest.
#[derive(Clone, Debug, PartialEq)]
pub struct Replications {
    observed: Vec<f64>,
    draws: Draws,
}

/// Simulates the model's data at each draw. The model must have a [`replicator`](LogDensity::replicator).
/// With no seed, the metadata of the [`draws`](Replications::draws) holds the one that was used.
pub fn replicate(model: &dyn LogDensity, draws: &Draws, seed: impl Into<Option<u64>>) -> Result<Replications> {
    let seed = seed_or_fresh(seed.into());
    let (space, observed) = catch_panic(|| Ok::<_, Error>((space_of(model)?, replicator(model)?.observed().to_vec())))?;
    let layout = Layout::new([("y_rep".into(), vec![observed.len()], Role::Recorded)])?;
    // The complement keeps these streams apart from those of a run with the same seed.
    let replicated = draws.derive(&space, layout, !seed, &|| {
        let mut replicator = replicator(model)?;
        Ok(Box::new(move |x, rng, data| Ok(replicator.replicate(x, rng, data)?)))
    })?;
    Ok(Replications { observed, draws: replicated.with_metadata(Metadata { seed: Some(seed), ..Metadata::default() }) })
}

fn replicator(model: &dyn LogDensity) -> Result<Box<dyn Replicator + '_>, InferenceError> {
    model.replicator().ok_or_else(|| {
        InferenceError::Unsupported(
            "a predictive check needs draws of the data, and this model's `replicator()` gives none; \
             implement `LogDensity::replicator`, or observe the data through a distribution"
                .into(),
        )
    })
}

impl Replications {
    /// The data as observed, end to end.
    pub fn observed(&self) -> &[f64] {
        &self.observed
    }

    /// The replications, as the vector `y_rep`.
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// Compares a statistic of the data with the same of each replication.
    pub fn check(&self, statistic: impl Fn(&[f64]) -> f64) -> Result<PredictiveCheck> {
        let (observed, replicated) = (statistic(&self.observed), self.draws.rows().map(&statistic).collect::<Vec<_>>());
        match [observed].iter().chain(&replicated).position(|value| value.is_nan()) {
            Some(0) => Err(Error::invalid("the statistic is NaN on the observed data")),
            Some(number) => Err(Error::invalid(format!("the statistic is NaN on replication {number}"))),
            None => Ok(PredictiveCheck { observed, replicated }),
        }
    }
}

/// One statistic, of the data and of its replications.
#[derive(Clone, Debug, PartialEq)]
pub struct PredictiveCheck {
    observed: f64,
    replicated: Vec<f64>,
}

impl PredictiveCheck {
    /// Its value on the data.
    pub fn observed(&self) -> f64 {
        self.observed
    }

    /// Its value on each replication.
    pub fn replicated(&self) -> &[f64] {
        &self.replicated
    }

    /// The share of replications above the data, with ties counted as half. Near 0 or 1, the model
    /// fails to give this feature of the data.
    pub fn p_value(&self) -> f64 {
        let above = |&value: &f64| if value == self.observed { 0.5 } else { f64::from(value > self.observed) };
        self.replicated.iter().map(above).sum::<f64>() / self.replicated.len() as f64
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
            table.push([name.into(), significant(check.observed, 4)].into_iter().chain(quantiles).chain(ending));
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
        let statistics: [(&str, Statistic); 4] = [
            ("mean", |data| mean(&as_chain(data)).unwrap_or(f64::NAN)),
            ("sd", |data| sd(&as_chain(data)).unwrap_or(f64::NAN)),
            ("least", |data| data.iter().copied().fold(f64::INFINITY, f64::min)),
            ("greatest", |data| data.iter().copied().fold(f64::NEG_INFINITY, f64::max)),
        ];
        let checks = statistics.map(|(name, statistic)| (name, self.check(statistic).ok()));
        PredictiveCheck::table(checks.iter().filter_map(|(name, check)| Some((*name, check.as_ref()?)))).fmt(f)
    }
}
