//! The table of estimates and diagnostics.

use std::collections::HashMap;
use std::fmt;
use std::ops::Index;

use super::advice::Note;
use super::chains::{Chains, Workspace};
use super::columns::map_columns;
use super::undefined::{Diagnostic, Undefined, require_probability};
use crate::draws::{Draws, LOG_DENSITY, Layout, Role};
use crate::error::{Error, Result};
use crate::text::{TextTable, listing, number_cell};

/// The most rows of a variable that are printed in full, and the rows that are printed of a longer one.
const ABRIDGED: (usize, usize) = (40, 10);
/// A computed value with `sd <= ROUNDING * |mean|` is a constant plus rounding.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The estimates and diagnostics of one scalar or element.
///
/// An estimate is NaN only where `mcse_mean` is undefined too, and gives the reason.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SummaryRow {
    /// The printed name, such as `z[3]`.
    pub name: String,
    /// The posterior mean.
    pub mean: f64,
    /// The posterior standard deviation.
    pub sd: f64,
    /// The Monte Carlo standard error of the mean.
    pub mcse_mean: Diagnostic,
    /// The posterior quantiles at [`Summary::probabilities`].
    pub quantiles: Vec<f64>,
    /// The rank-normalised split R-hat.
    pub rhat: Diagnostic,
    /// The bulk effective sample size.
    pub ess_bulk: Diagnostic,
    /// The tail effective sample size.
    pub ess_tail: Diagnostic,
}

impl SummaryRow {
    fn new(name: String, values: &[f64], chain_len: usize, probabilities: &[f64], workspace: &mut Workspace) -> Self {
        let mut sample = Chains::new(values, chain_len, workspace);
        let mut find = |function: &dyn Fn(&mut Chains) -> Diagnostic| function(sample.as_mut().map_err(|why| *why)?);
        let mean = find(&|sample| Ok(sample.finite()?.mean()))
            .unwrap_or_else(|_| values.iter().sum::<f64>() / values.len() as f64);
        let sd = find(&|sample| sample.finite()?.sd()).unwrap_or(f64::NAN);
        let mcse_mean = find(&|sample| sample.finite()?.mcse_mean());
        let ess_tail = find(&|sample| sample.finite()?.ess_tail());
        let quantile = |&probability: &f64| find(&|sample| Ok(sample.quantile(probability))).unwrap_or(f64::NAN);
        let quantiles = probabilities.iter().map(quantile).collect();
        let (rhat, ess_bulk) = sample.map_or_else(|why| (Err(why), Err(why)), |mut sample| sample.rhat_and_bulk_ess());
        Self { name, mean, sd, mcse_mean, quantiles, rhat, ess_bulk, ess_tail }
    }

    /// Each diagnostic with its heading.
    pub fn diagnostics(&self) -> [(&'static str, Diagnostic); 4] {
        [("mcse_mean", self.mcse_mean), ("rhat", self.rhat), ("ess_bulk", self.ess_bulk), ("ess_tail", self.ess_tail)]
    }

    /// The row as text, under [`Summary::headings`].
    pub fn cells(&self) -> Vec<String> {
        // A mean far from 0 needs more digits, or the quantiles would all print alike.
        let extra = if self.sd > 0.0 { (self.mean.abs() / self.sd).log10().clamp(0.0, 13.0) as usize } else { 0 };
        let fixed = |value: Diagnostic, decimals| value.map_or("-".into(), |value| format!("{value:.decimals$}"));
        let mut cells = vec![self.name.clone(), number_cell(self.mean, 4 + extra), number_cell(self.sd, 3)];
        cells.push(number_cell(self.mcse_mean.unwrap_or(f64::NAN), 2));
        cells.extend(self.quantiles.iter().map(|&quantile| number_cell(quantile, 3 + extra)));
        cells.extend([fixed(self.rhat, 3), fixed(self.ess_bulk, 0), fixed(self.ess_tail, 0)]);
        cells
    }
}

/// A row with its column of the draws.
type Placed<'a> = (usize, &'a SummaryRow);

/// A [`SummaryRow`] for `lp__` and for each element of each variable. It prints as a table, and
/// `summary["z[3]"]` is one row.
///
/// The table abridges long variables and leaves out constants, such as the diagonal of a correlation matrix.
/// With `{:#}`, or if the variables were named, it has every row.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    rows: Vec<SummaryRow>,
    layout: Layout,
    /// The column of each row, and the row of each column.
    columns: Vec<usize>,
    places: HashMap<usize, usize>,
    is_abridged: bool,
    probabilities: Vec<f64>,
    rows_left_out: Option<usize>,
}

impl Summary {
    /// The probabilities of the quantiles in [`Draws::summary`].
    pub const PROBABILITIES: [f64; 3] = [0.05, 0.5, 0.95];

    /// The summary with quantiles at these probabilities.
    pub fn of(draws: &Draws, probabilities: &[f64]) -> Result<Self> {
        Self::checked(draws, &usual_columns(draws), probabilities)
    }

    /// The summary of the named variables or elements alone, which may be the sampler's statistics.
    pub fn of_named(draws: &Draws, names: &[impl AsRef<str>], probabilities: &[f64]) -> Result<Self> {
        let ranges = draws.layout().ranges(names.iter().map(AsRef::as_ref))?;
        let summary = Self::checked(draws, &ranges.into_iter().flatten().collect::<Vec<_>>(), probabilities)?;
        Ok(Self { is_abridged: false, ..summary })
    }

    pub(super) fn standard(draws: &Draws) -> Self {
        Self::new(draws, &usual_columns(draws), &Self::PROBABILITIES)
    }

    fn checked(draws: &Draws, columns: &[usize], probabilities: &[f64]) -> Result<Self> {
        for &probability in probabilities {
            require_probability(probability).map_err(|rule| Error::invalid(format!("{rule}, not {probability}")))?;
        }
        Ok(Self::new(draws, columns, probabilities))
    }

    fn new(draws: &Draws, columns: &[usize], probabilities: &[f64]) -> Self {
        let rows = map_columns(draws, columns, |column, values, workspace| {
            SummaryRow::new(draws.layout().label(column), values, draws.chain_len(), probabilities, workspace)
        });
        Self {
            rows,
            layout: draws.layout().clone(),
            columns: columns.to_vec(),
            places: columns.iter().copied().zip(0..).collect(),
            is_abridged: true,
            probabilities: probabilities.to_vec(),
            rows_left_out: draws.metadata().rows_left_out,
        }
    }

    /// The rows of each variable with their columns, and apart from them the constants of arrays that otherwise
    /// vary. A parameter that is free to move and does not is no constant.
    pub(crate) fn without_constants(&self) -> (Vec<Vec<Placed<'_>>>, Vec<&SummaryRow>) {
        let (rows, mut constants) = (Vec::from_iter(self.columns.iter().copied().zip(&self.rows)), Vec::new());
        let is_still = |row: &SummaryRow| row.sd <= ROUNDING * row.mean.abs();
        let variables = rows.chunk_by(|a, b| self.layout.locate(a.0).0.columns.contains(&b.0)).map(|rows| {
            let (variable, moves) = (self.layout.locate(rows[0].0).0, rows.iter().any(|(_, row)| !is_still(row)));
            let (still, others): (Vec<_>, _) = rows.iter().copied().partition(|&(column, row)| match variable.role {
                Role::Parameter { .. } => variable.fixes(column - variable.columns.start),
                _ => moves && is_still(row),
            });
            constants.extend(still.into_iter().map(|(_, row)| row));
            others
        });
        (variables.collect(), constants)
    }

    /// All the rows, in order.
    pub fn rows(&self) -> &[SummaryRow] {
        &self.rows
    }

    /// The row of a scalar such as `mu`, or of an element such as `z[3]`.
    pub fn get(&self, label: &str) -> Result<&SummaryRow> {
        let place = self.layout.column(label).ok().and_then(|column| self.places.get(&column));
        place.map(|&place| &self.rows[place]).ok_or_else(|| {
            let known = listing(self.rows.iter().map(|row| &row.name), 20);
            Error::invalid(format!("the summary has no row `{label}`; it has {known}"))
        })
    }

    /// The probabilities of the quantiles.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The headings of the quantiles, such as `q5` and `q97.5`.
    pub fn quantile_headings(&self) -> impl Iterator<Item = String> + '_ {
        self.probabilities.iter().map(|probability| format!("q{}", (probability * 1e12).round() / 1e10))
    }

    /// The headings of the table.
    pub fn headings(&self) -> Vec<String> {
        let [before, after] = [&["variable", "mean", "sd", "mcse_mean"][..], &["rhat", "ess_bulk", "ess_tail"]]
            .map(|headings| headings.iter().map(|heading| heading.to_string()));
        before.chain(self.quantile_headings()).chain(after).collect()
    }

    /// Sentences that explain each gap in the table, and say if the run was unfinished.
    pub fn footnotes(&self) -> Vec<String> {
        self.footnotes_of(self.rows.iter(), &[])
    }

    /// The footnotes of a table that shows `rows` and leaves out `constants`.
    pub(crate) fn footnotes_of<'a>(
        &self,
        rows: impl Iterator<Item = &'a SummaryRow>,
        constants: &[&SummaryRow],
    ) -> Vec<String> {
        let mut gaps: Vec<(Undefined, Vec<&str>)> = Vec::new();
        for row in rows {
            for reason in row.diagnostics().into_iter().filter_map(|(_, value)| value.err()) {
                match gaps.iter_mut().find(|(known, _)| *known == reason) {
                    Some((_, names)) if names.last() == Some(&row.name.as_str()) => {}
                    Some((_, names)) => names.push(&row.name),
                    None => gaps.push((reason, vec![&row.name])),
                }
            }
        }
        let explained =
            gaps.iter().map(|(why, names)| format!("Undefined (-) for {}: {why}.", listing(names.iter(), 5)));
        let left_out = format!("Constant, and left out: {}.", listing(constants.iter().map(|row| &row.name), 5));
        explained
            .chain((!constants.is_empty()).then_some(left_out))
            .chain(self.rows_left_out.map(|rows| Note::Unfinished(rows).to_string()))
            .collect()
    }
}

fn usual_columns(draws: &Draws) -> Vec<usize> {
    let variables = draws.layout().variables().iter();
    let shown = variables.filter(|variable| variable.role != Role::Statistic || variable.name == LOG_DENSITY);
    shown.flat_map(|variable| variable.columns.clone()).collect()
}

/// [`Summary::get`], with a panic in place of the error.
impl Index<&str> for Summary {
    type Output = SummaryRow;

    fn index(&self, label: &str) -> &SummaryRow {
        self.get(label).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(self.headings());
        let footnotes = if f.alternate() || !self.is_abridged {
            self.rows.iter().for_each(|row| table.push(row.cells()));
            self.footnotes()
        } else {
            self.push_abridged(&mut table)
        };
        write!(f, "{table}")?;
        footnotes.iter().try_for_each(|footnote| write!(f, "\n{footnote}"))
    }
}

impl Summary {
    /// Fills the table without constants or the later rows of long variables, and returns its footnotes.
    fn push_abridged(&self, table: &mut TextTable) -> Vec<String> {
        let (variables, constants) = self.without_constants();
        for rows in &variables {
            let (shown, rest) = rows.split_at(if rows.len() > ABRIDGED.0 { ABRIDGED.1 } else { rows.len() });
            shown.iter().for_each(|(_, row)| table.push(row.cells()));
            if !rest.is_empty() {
                table.push(worst_cells(rest));
            }
        }
        let mut footnotes = self.footnotes_of(variables.iter().flatten().map(|&(_, row)| row), &constants);
        if variables.iter().any(|rows| rows.len() > ABRIDGED.0) {
            footnotes.push(
                "A row of `... more` has the worst diagnostics among those. Name a variable to see all of it.".into(),
            );
        }
        footnotes
    }
}

/// One row of the table in place of many.
fn worst_cells(rows: &[Placed]) -> Vec<String> {
    let worst = |of: fn(&SummaryRow) -> Diagnostic, pick: fn(f64, f64) -> f64| {
        rows.iter().filter_map(|(_, row)| of(row).ok()).reduce(pick).ok_or(Undefined::Constant)
    };
    let (ess_bulk, ess_tail) = (worst(|row| row.ess_bulk, f64::min), worst(|row| row.ess_tail, f64::min));
    let (name, rhat) = (format!("... {} more", rows.len()), worst(|row| row.rhat, f64::max));
    let mut cells = SummaryRow { name, rhat, ess_bulk, ess_tail, ..rows[0].1.clone() }.cells();
    let estimates = 1..cells.len() - 3;
    cells[estimates].fill(String::new());
    cells
}
