//! Predictions from a fit, for its own rows or for new ones.

use std::fmt;
use std::io::{self, Write};
use std::iter::repeat_n;

use priorwise_samplers::Dimensions;
use priorwise_samplers::error::catch_panic;
use rayon::prelude::*;

use super::RegressionFit;
use super::evaluate::Evaluator;
use super::fit::Training;
use super::frame::{Frame, Needs};
use super::memory::{Column, Memory};
use super::model::{Designs, Names, Writer};
use super::response::{Additions, Scale};
use crate::diagnostics::{Summary, mean, quantile, sd};
use crate::draws::{Draws, Layout, Role};
use crate::error::{Error, Result};
use crate::model::{Builder, Labels, Model, Simulation};
use crate::table::{Table, quoted};
use crate::text::suggestion;

/// The values of the rows that are summarised at a time.
const BLOCK: usize = 1 << 22;

/// What is asked of each draw.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Expected,
    Predictive,
    /// The mean of the expected values over the rows.
    Average,
    /// The expected values, of one trial where there are trials.
    Rate,
}

/// Rows to predict, from [`RegressionFit::predict`] or [`RegressionFit::fitted`].
///
/// A level of a grouping factor that the fit lacks is a new group, whose effects are drawn from their population. Rows
/// with a missing predictor are left out, and the others are labelled by their numbers, counted from 1.
#[derive(Clone)]
#[must_use]
pub struct Prediction<'a> {
    pub(super) fit: &'a RegressionFit,
    table: Option<Table>,
    /// Columns that have one value in every row.
    pub(super) settings: Vec<(String, String)>,
    with_groups: bool,
    seed: u64,
}

impl RegressionFit {
    /// Predictions for the rows of a table, which needs no outcome.
    pub fn predict(&self, table: &Table) -> Prediction<'_> {
        Prediction { table: Some(table.clone()), ..self.fitted() }
    }

    /// Predictions for the rows that were fitted.
    pub fn fitted(&self) -> Prediction<'_> {
        Prediction { fit: self, table: None, settings: Vec::new(), with_groups: true, seed: self.seed() }
    }

    /// Whether a term, and not just a grouping factor, takes the column as labels.
    pub(super) fn is_factor(&self, name: &str) -> bool {
        let Needs(terms) = Needs::of(self.formula.predictors(true).into_iter().filter(|it| !it.1));
        terms
            .get(name)
            .is_some_and(|need| need.as_label || self.record.memory.columns.get(name).is_some_and(|it| it.is_text))
    }

    pub(super) fn column_of(&self, name: &str) -> Result<&Column> {
        let (Needs(used), columns) = (Needs::of(self.formula.predictors(true)), &self.record.memory.columns);
        let is_given = Needs::of(self.formula.additions.iter().map(|node| (node, false))).0.contains_key(name);
        columns.get(name).filter(|_| is_given || used.contains_key(name)).ok_or_else(|| {
            Error::invalid(format!("`{name:.80}` is no predictor of the fit{}", suggestion(name, used.keys())))
        })
    }
}

impl Prediction<'_> {
    /// For new groups and simulated outcomes. The default is the fit's.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes every group's effects as 0, so that the table needs no columns of groups.
    pub fn without_groups(self) -> Self {
        Self { with_groups: false, ..self }
    }

    /// Gives a column this value in every row.
    pub fn at(mut self, column: impl Into<String>, value: impl fmt::Display) -> Self {
        self.settings.push((column.into(), value.to_string()));
        self
    }

    /// Draws of the outcome's mean in each row. With categories, those are a row of probabilities.
    pub fn expected(&self) -> Result<Draws> {
        self.of_table(&self.table()?, Output::Expected)
    }

    /// Draws of new outcomes, without censoring.
    pub fn predictive(&self) -> Result<Draws> {
        self.of_table(&self.table()?, Output::Predictive)
    }

    /// Draws of the mean of [`expected`](Self::expected) over the rows. The fit's own rows count by their weights.
    pub fn average(&self) -> Result<Draws> {
        self.of_table(&self.table()?, Output::Average)
    }

    /// The rows, with the settings applied.
    pub(super) fn table(&self) -> Result<Table> {
        let table = self.table.as_ref().map_or_else(|| self.fit.training().map(|it| &it.table), Ok)?;
        self.settings
            .iter()
            .try_fold(table.clone(), |table, (name, value)| self.set(&table, name, repeat_n(value, table.len())))
    }

    /// Numbers get an exponent, which no table's notation can take for a thousands separator.
    pub(super) fn set(&self, table: &Table, name: &str, values: impl Iterator<Item = impl ToString>) -> Result<Table> {
        let column @ Column { is_text, is_logical, levels, .. } = self.fit.column_of(name)?;
        let is_factor = self.fit.is_factor(name);
        let spelt = |text: String| match text.parse::<f64>() {
            _ if is_factor && !levels.contains(&column.spelling(&text)) => {
                Err(Error::invalid(format!("{} is no level of `{name}`{}", quoted(&text), suggestion(&text, levels))))
            }
            Ok(number) if !is_text && (text.contains('.') || levels.is_empty()) => Ok(format!("{number:e}")),
            Err(_) if levels.is_empty() && !is_logical => {
                Err(Error::invalid(format!("`{name}` takes numbers, not {}", quoted(&text))))
            }
            _ => Ok(text),
        };
        table.with(name, values.map(|value| spelt(value.to_string())).collect::<Result<Vec<_>>>()?)
    }

    fn frame(&self, table: &Table, output: Output, memory: &mut Memory) -> Result<Frame> {
        let Additions { trials, errors, .. } = Additions::of(&self.fit.formula)?;
        let given =
            [trials.filter(|_| output != Output::Rate), errors.map(|it| it.0).filter(|_| output == Output::Predictive)];
        let given = given.into_iter().flatten().map(|node| (node, false));
        Frame::read(
            table,
            Needs::of(self.fit.formula.predictors(self.with_groups).into_iter().chain(given)),
            &[],
            memory,
        )
    }

    pub(super) fn of_table(&self, table: &Table, output: Output) -> Result<Draws> {
        let mut memory = self.fit.record.memory.clone();
        self.simulate(&self.frame(table, output, &mut memory)?, output, &mut memory)
    }

    /// What the fit knows of the rows, if they are its own.
    fn training(&self) -> Option<&Training> {
        self.fit.training.as_ref().filter(|_| self.table.is_none())
    }

    /// The position of a row in the user's table.
    fn position(&self, row: usize) -> usize {
        self.training().map_or(row, |training| training.rows[row])
    }

    /// A model whose `y` is the output, with bare parameters for the fit's draws to fill.
    fn model(&self, frame: &Frame, output: Output, memory: &mut Memory) -> Result<Model> {
        let RegressionFit { formula, family, .. } = self.fit;
        let (additions, evaluator) = (Additions::of(formula)?, &mut Evaluator { frame, memory });
        let trials = if output == Output::Rate { None } else { additions.trials(evaluator)? };
        let errors = if output == Output::Predictive { additions.errors(evaluator)? } else { None };
        let (designs, m) =
            (Designs::of(formula, *family, self.with_groups, evaluator)?.with(trials, errors), Builder::new());
        let (mut writer, scale) = (
            Writer { m: &m, priors: None, is_centred: true, names: Names::default() },
            Scale { levels: Vec::new(), spread: 1.0 },
        );
        let parameters = writer.parameters(&designs, *family, self.fit.categories(), &scale)?;
        match output {
            Output::Predictive => m.predict("y", family.distribution(&parameters)),
            Output::Average => {
                let weights = self
                    .training()
                    .and_then(|training| training.weights.clone())
                    .unwrap_or_else(|| vec![1.0; frame.len()]);
                let (total, means) = (weights.iter().sum::<f64>(), family.mean(&parameters));
                m.record(
                    "y",
                    if family.has_categories() { means.transpose().matmul(weights) } else { means.dot(weights) }
                        / total,
                );
            }
            Output::Expected | Output::Rate => _ = m.record("y", family.mean(&parameters)),
        }
        m.build()
    }

    fn simulate(&self, frame: &Frame, output: Output, memory: &mut Memory) -> Result<Draws> {
        let RegressionFit { family, record, .. } = self.fit;
        let model = catch_panic(|| self.model(frame, output, memory))?;
        let draws = Simulation::new(&model).seed(self.seed).predictive(self.fit)?;
        let rows =
            (output != Output::Average).then(|| Labels::new(frame.rows.iter().map(|&row| self.position(row) + 1)));
        let categories =
            (family.has_categories() && output != Output::Predictive).then(|| Labels::new(self.fit.categories()));
        renamed(draws.into_chains(), &record.outcome, rows.into_iter().chain(categories))
    }

    /// Writes a line of CSV for each row of the table: its number, the mean, sd and quantiles of its expected outcome,
    /// and those of a new outcome. With categories, it has the mean probability of each. A row with a missing predictor
    /// has `NA`.
    ///
    /// Returns a sentence on such rows, if there are any.
    pub fn write_csv(&self, out: impl Write) -> Result<Option<String>> {
        let (table, mut memory, categories) = (self.table()?, self.fit.record.memory.clone(), self.fit.categories());
        let has_categories = self.fit.family.has_categories();
        let outputs = if has_categories { &[Output::Expected][..] } else { &[Output::Expected, Output::Predictive] };
        let frame = self.frame(&table, outputs[outputs.len() - 1], &mut memory)?;
        let mut headings =
            Vec::from_iter(categories.iter().filter(|_| has_categories).map(|category| format!("p[{category}]")));
        for prefix in ["", "predictive_"].into_iter().filter(|_| !has_categories) {
            headings.extend(["mean", "sd", "q5", "q50", "q95"].map(|heading| format!("{prefix}{heading}")));
        }
        // Nothing is written until every row is known to be sound.
        let (mut lines, step) =
            (vec![Vec::new(); table.len()], (BLOCK / self.fit.len().max(1) / categories.len().max(1)).max(1));
        for (start, &output) in
            (0..frame.len()).step_by(step).flat_map(|start| outputs.iter().map(move |it| (start, it)))
        {
            let part = frame.part(start..frame.len().min(start + step));
            let draws = self.simulate(&part, output, &mut memory)?;
            let cells = |row: usize| -> Vec<f64> {
                if has_categories {
                    return (0..categories.len()).map(|it| draws.column(row + it * part.len()).mean()).collect();
                }
                let values = draws.column(row);
                let all = [mean(&values), sd(&values)]
                    .into_iter()
                    .chain(Summary::PROBABILITIES.map(|it| quantile(&values, it)));
                all.map(|value| value.unwrap_or(f64::NAN)).collect()
            };
            let all: Vec<_> = (0..part.len()).into_par_iter().map(cells).collect();
            part.rows.iter().zip(all).for_each(|(&row, cells)| lines[row].extend(cells));
        }
        self.write_lines(out, &headings, &lines).map_err(Error::io("the predictions"))?;
        Ok(frame.note)
    }

    /// Each line after the number of its row, with `NA` for a cell that is absent or NaN.
    fn write_lines(&self, out: impl Write, headings: &[String], lines: &[Vec<f64>]) -> io::Result<()> {
        // csv's own conversion would hide the kind of an I/O error.
        let as_io = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        };
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(["row".to_owned()].iter().chain(headings)).map_err(as_io)?;
        for (row, line) in lines.iter().enumerate() {
            let cell =
                |column: usize| line.get(column).filter(|it| !it.is_nan()).map_or("NA".into(), |it| format!("{it:?}"));
            let cells = [(self.position(row) + 1).to_string()].into_iter().chain((0..headings.len()).map(cell));
            writer.write_record(cells).map_err(as_io)?;
        }
        writer.flush()
    }
}

/// Chains as one variable with these axes.
pub(super) fn renamed(chains: Vec<Vec<f64>>, name: &str, axes: impl Iterator<Item = Labels>) -> Result<Draws> {
    Draws::new(Layout::labelled([(name.to_owned(), axes.map(Dimensions::from).collect(), Role::Recorded)])?, chains)
}

impl fmt::Debug for Prediction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a prediction by {}", self.fit.formula())
    }
}
