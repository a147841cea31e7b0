//! A summary, or a fit, as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use priorwise::RegressionFit;
use priorwise::diagnostics::{Summary, SummaryRow};
use priorwise::draws::{Draws, LOG_DENSITY};
use priorwise::formula::Method;
use serde::Serialize;

use crate::sample;

#[derive(Serialize)]
struct Document<'a> {
    chains: usize,
    draws_per_chain: usize,
    rows_left_out: Option<usize>,
    variables: Vec<Variable<'a>>,
}

/// serde_json writes null for a number that is not finite.
#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    mean: f64,
    sd: f64,
    #[serde(flatten)]
    quantiles: BTreeMap<&'a str, f64>,
    #[serde(flatten)]
    diagnostics: BTreeMap<&'static str, Option<f64>>,
    /// The reason for each diagnostic that is null.
    undefined: BTreeMap<&'static str, String>,
}

impl<'a> Variable<'a> {
    fn new(row: &'a SummaryRow, headings: &'a [String]) -> Self {
        let reasons = row.diagnostics().into_iter().filter_map(|(name, value)| match value {
            Ok(value) => value.is_infinite().then(|| (name, "it is infinite".to_owned())),
            Err(reason) => Some((name, reason.to_string())),
        });
        Self {
            name: &row.name,
            mean: row.mean,
            sd: row.sd,
            quantiles: headings.iter().map(String::as_str).zip(row.quantiles.iter().copied()).collect(),
            diagnostics: row.diagnostics().into_iter().map(|(name, value)| (name, value.ok())).collect(),
            undefined: reasons.collect(),
        }
    }

    fn drop_diagnostics(&mut self) {
        self.diagnostics.values_mut().for_each(|value| *value = None);
        self.undefined = self.diagnostics.keys().map(|&name| (name, "the fit has no chains".into())).collect();
    }
}

impl<'a> Document<'a> {
    fn new(draws: &Draws, summary: &'a Summary, headings: &'a [String]) -> Self {
        Self {
            chains: draws.chain_count(),
            draws_per_chain: draws.chain_len(),
            rows_left_out: draws.metadata().rows_left_out,
            variables: summary.rows().iter().map(|row| Variable::new(row, headings)).collect(),
        }
    }
}

pub fn write(out: &mut dyn Write, draws: &Draws, summary: &Summary) -> io::Result<()> {
    let headings: Vec<String> = summary.quantile_headings().collect();
    Ok(serde_json::to_writer(out, &Document::new(draws, summary, &headings))?)
}

#[derive(Serialize)]
struct Fitted<'a> {
    converged: bool,
    seconds: f64,
    formula: &'a str,
    family: &'a str,
    method: Method,
    seed: u64,
    notes: &'a [String],
    priors: &'a [String],
    verdict: String,
    log_likelihood: Option<f64>,
    #[serde(flatten)]
    summary: Document<'a>,
}

/// The summary of all the variables of a fit, with `lp__` if it was sampled.
pub fn summary_of(fit: &RegressionFit) -> priorwise::Result<Summary> {
    let log_density = (fit.method() == Method::Sampling).then(|| LOG_DENSITY.to_owned());
    Summary::of_named(fit, &Vec::from_iter(log_density.into_iter().chain(fit.names(true))), &Summary::PROBABILITIES)
}

pub fn write_fit(out: &mut dyn Write, fit: &RegressionFit, summary: &Summary, seconds: f64) -> io::Result<()> {
    let (headings, method) = (Vec::from_iter(summary.quantile_headings()), fit.method());
    let mut summary = Document::new(fit, summary, &headings);
    if method != Method::Sampling {
        let mut coefficients = fit.coefficients().into_iter();
        for variable in &mut summary.variables {
            variable.drop_diagnostics();
            if method == Method::MaximumLikelihood {
                variable.quantiles.values_mut().chain([&mut variable.sd]).for_each(|value| *value = f64::NAN);
            }
            if let Some(own) = coefficients.next() {
                (variable.mean, variable.sd) = (own.estimate, own.sd.unwrap_or(f64::NAN));
            }
        }
    }
    let (converged, verdict, log_likelihood, seed) =
        (fit.is_converged(), fit.verdict(), fit.log_likelihood(), fit.seed());
    let (formula, family, notes, priors) = (fit.formula(), fit.family(), fit.notes(), fit.priors());
    let document =
        Fitted { converged, seconds, formula, family, method, seed, notes, priors, verdict, log_likelihood, summary };
    Ok(serde_json::to_writer(out, &document)?)
}

/// How the fit of a Stan program ended.
#[derive(Serialize)]
pub struct Ending {
    pub converged: bool,
    pub seconds: f64,
    pub method: sample::Method,
    pub seed: u64,
    pub verdict: String,
}

#[derive(Serialize)]
struct Sampled<'a> {
    #[serde(flatten)]
    ending: &'a Ending,
    #[serde(flatten)]
    summary: Document<'a>,
}

pub fn write_sampled(out: &mut dyn Write, ending: &Ending, draws: &Draws, summary: &Summary) -> io::Result<()> {
    let headings = Vec::from_iter(summary.quantile_headings());
    let mut summary = Document::new(draws, summary, &headings);
    if ending.method != sample::Method::Sampling {
        summary.variables.iter_mut().for_each(Variable::drop_diagnostics);
    }
    Ok(serde_json::to_writer(out, &Sampled { ending, summary })?)
}
