//! What a formula learns from its table, by which new rows get the same design. It is part of a saved fit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::aliases::Alias;
use crate::error::{Error, Result};
use crate::model::Spline;

/// Expressions are known by their spelling.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub columns: BTreeMap<String, Column>,
    /// The columns that `.` stands for.
    pub other_columns: Vec<String>,
    /// The levels of an outcome that has them.
    pub categories: Vec<String>,
    pub levels: BTreeMap<String, Vec<String>>,
    /// Centres, scales and the recurrences of polynomials.
    pub numbers: BTreeMap<String, Vec<f64>>,
    pub splines: BTreeMap<String, Spline>,
    /// For the mean, and each other parameter that has a formula.
    pub aliases: BTreeMap<String, Vec<Alias>>,
    /// Set until the first design is made.
    #[serde(skip)]
    pub is_learning: bool,
    /// Whether the model that is being made will use priors.
    #[serde(skip)]
    pub has_priors: bool,
}

/// A column of the table, as the fit saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Column {
    pub is_text: bool,
    pub is_logical: bool,
    /// Its distinct values, if they are labels, or if it is used as a factor.
    pub levels: Vec<String>,
    pub mean: f64,
    pub sd: f64,
    pub range: [f64; 2],
    pub is_binary: bool,
}

/// What is `known` of `key`, which is learnt first if need be.
pub(super) fn recall<T: Clone>(
    (known, is_learning): (&mut BTreeMap<String, T>, bool),
    key: &str,
    learn: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match known.get(key) {
        Some(value) => Ok(value.clone()),
        None if is_learning => learn().inspect(|value| _ = known.insert(key.to_owned(), value.clone())),
        None => Err(Error::invalid(format!("the fit has no record of `{key}`; its file was changed"))),
    }
}

/// The mean, and the sample sd. Values are scaled first, so that no square overflows.
pub(super) fn mean_and_sd(values: &[f64]) -> [f64; 2] {
    let (count, origin) = (values.len() as f64, values.first().copied().unwrap_or(0.0));
    let mean = origin + values.iter().map(|value| (value - origin) / count).sum::<f64>();
    let unit = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max((value - mean).abs()));
    let squares: f64 = values.iter().map(|value| ((value - mean) / unit).powi(2)).sum();
    [mean, unit * (squares / (count - 1.0).max(1.0)).sqrt()]
}
