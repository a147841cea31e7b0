//! A summary as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use priorwise::diagnostics::{Summary, SummaryRow};
use priorwise::draws::Draws;
use serde::Serialize;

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
}

pub fn write(out: &mut dyn Write, draws: &Draws, summary: &Summary) -> io::Result<()> {
    let headings: Vec<String> = summary.quantile_headings().collect();
    let document = Document {
        chains: draws.chain_count(),
        draws_per_chain: draws.chain_len(),
        rows_left_out: draws.metadata().rows_left_out,
        variables: summary.rows().iter().map(|row| Variable::new(row, &headings)).collect(),
    };
    Ok(serde_json::to_writer(out, &document)?)
}
