//! The table of an approximation. Its draws are independent, so it has no R-hat or ESS.

use std::fmt;
use std::ops::Index;

use priorwise_samplers::variational::STATISTICS;
use rayon::prelude::*;

use super::{Approximation, Method};
use crate::diagnostics::{mean, quantile, sd};
use crate::draws::Layout;
use crate::error::{Error, Result};
use crate::text::{TextTable, number_cell};

const PROBABILITIES: [f64; 3] = [0.05, 0.5, 0.95];

/// The estimates for one scalar or element. Those that its draws do not define are NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ApproximateRow {
    /// Its printed name.
    pub label: String,
    /// The mean of the draws.
    pub mean: f64,
    /// The sd of the draws. Mean-field's is too small where parameters are correlated.
    pub sd: f64,
    /// Gaussian mean-field's corrected sd, which is exact for a Gaussian posterior.
    pub linear_response_sd: Option<f64>,
    /// The 5%, 50% and 95% quantiles of the draws.
    pub quantiles: [f64; 3],
}

/// The table of an [`Approximation`]. `summary["mu"]` is a row, and panics on an unknown name.
#[derive(Clone, Debug, PartialEq)]
pub struct ApproximateSummary {
    layout: Layout,
    rows: Vec<ApproximateRow>,
    footnotes: Vec<String>,
}

impl ApproximateSummary {
    pub(super) fn of(approximation: &Approximation) -> Self {
        let (draws, responses) = (approximation.draws(), approximation.fitted.linear_response_sds.as_ref());
        let layout = draws.layout().clone();
        let row = |column: usize| {
            let values = draws.column(column);
            ApproximateRow {
                label: layout.label(column),
                mean: mean(&values).unwrap_or(f64::NAN),
                sd: sd(&values).unwrap_or(f64::NAN),
                linear_response_sd: responses.map(|sds| sds[column - STATISTICS.len()]).filter(|sd| sd.is_finite()),
                quantiles: PROBABILITIES.map(|probability| quantile(&values, probability).unwrap_or(f64::NAN)),
            }
        };
        let rows = (STATISTICS.len()..layout.width()).into_par_iter().map(row).collect();
        Self { layout, rows, footnotes: footnotes(approximation) }
    }

    /// All the rows, in order.
    pub fn rows(&self) -> &[ApproximateRow] {
        &self.rows
    }

    /// The row of a scalar such as `mu`, or of an element such as `z[3]`.
    pub fn get(&self, label: &str) -> Result<&ApproximateRow> {
        let index = self.layout.column(label)?.checked_sub(STATISTICS.len());
        index
            .map(|index| &self.rows[index])
            .ok_or_else(|| Error::invalid(format!("`{label}` has no row in the summary")))
    }
}

fn footnotes(approximation: &Approximation) -> Vec<String> {
    let (method, status) = (approximation.method(), approximation.status());
    let mut notes =
        vec![format!("{method}, {status}. ELBO {:.2}, seed {}.", approximation.elbo(), approximation.seed())];
    notes.extend(approximation.structure.iter().map(|structure| format!("Fitted {structure}.")));
    notes.push(match (approximation.doubt(), approximation.pareto_k()) {
        (Some(doubt), _) => format!("Not reliable: {doubt}. Check it against a sampler."),
        (None, k) if k.is_finite() && approximation.psis().is_reliable() => {
            format!("Pareto k is {k:.2}: close enough for importance resampling to correct it.")
        }
        _ => "The importance weights have no tail to speak of: close enough for resampling to correct it.".into(),
    });
    match (method, &approximation.fitted.linear_response_sds) {
        (Method::MeanField, Some(_)) => notes.push("sd_lr corrects sd for correlation, by linear response.".into()),
        (Method::MeanField | Method::CoordinateAscent, _) => {
            notes.push("Mean-field sds are too small where parameters are correlated.".into());
        }
        _ => {}
    }
    notes
}

impl Index<&str> for ApproximateSummary {
    type Output = ApproximateRow;

    fn index(&self, label: &str) -> &ApproximateRow {
        self.get(label).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl fmt::Display for ApproximateSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_response = self.rows.iter().any(|row| row.linear_response_sd.is_some());
        let response = has_response.then_some("sd_lr");
        let mut table = TextTable::new(["", "mean", "sd"].into_iter().chain(response).chain(["q5", "q50", "q95"]));
        for row in &self.rows {
            let response = has_response.then(|| row.linear_response_sd.unwrap_or(f64::NAN));
            let numbers = [row.mean, row.sd].into_iter().chain(response).chain(row.quantiles);
            let cells = numbers.map(|number| number_cell(number, 4));
            table.push(std::iter::once(row.label.clone()).chain(cells));
        }
        write!(f, "{table}\n{}", self.footnotes.join("\n"))
    }
}
