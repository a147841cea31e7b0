//! What a predictor does to the expected outcome: on average over rows, and with the others held at typical values.

use std::fmt::Display;
use std::iter::repeat_n;

use super::frame::Needs;
use super::prediction::{Output, renamed};
use super::{Prediction, RegressionFit};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::model::Labels;
use crate::table::Table;

/// The step of a slope's central difference, in sds of the column.
const STEP: f64 = 1e-4;
const GRID: usize = 100;

/// The expected outcome along one predictor, from [`Prediction::conditional_effect`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConditionalEffect {
    /// The predictor.
    pub column: String,
    /// Where the outcome is given. It is empty for a factor, whose levels label the draws.
    pub grid: Vec<f64>,
    /// One variable, with a row for each value or level, and with categories a column for each.
    pub draws: Draws,
}

impl RegressionFit {
    /// [`Prediction::average_effect`] on the rows that were fitted.
    pub fn average_effect(&self, column: &str) -> Result<Draws> {
        self.fitted().average_effect(column)
    }

    /// [`Prediction::contrast`] on the rows that were fitted.
    pub fn contrast(&self, column: &str, from: impl Display, to: impl Display) -> Result<Draws> {
        self.fitted().contrast(column, from, to)
    }

    /// [`Prediction::conditional_effect`] with no settings.
    pub fn conditional_effect(&self, column: &str) -> Result<ConditionalEffect> {
        self.fitted().conditional_effect(column)
    }

    /// The columns that the formula's terms read, without those of groups.
    pub fn predictors(&self) -> Vec<&str> {
        let names = Needs::of(self.formula.predictors(false)).0.into_keys();
        names.filter(|name| self.record.memory.columns.contains_key(*name)).collect()
    }

    /// The values of a column that is taken as labels, or that is 0 or 1.
    fn levels_of(&self, name: &str) -> Result<Option<Vec<String>>> {
        let column = self.column_of(name)?;
        Ok(match () {
            () if self.is_factor(name) => Some(column.levels.clone()),
            () if column.is_logical => Some(vec!["FALSE".into(), "TRUE".into()]),
            () => column.is_binary.then(|| vec!["0".into(), "1".into()]),
        })
    }
}

impl Prediction<'_> {
    /// Draws of `effect[to - from]`: the change in the [average](Self::average) outcome if every row's value of the
    /// column went from one to the other.
    pub fn contrast(&self, column: &str, from: impl Display, to: impl Display) -> Result<Draws> {
        self.contrasts(column, &[from.to_string(), to.to_string()])
    }

    /// For a factor, the [`contrast`](Self::contrast) of each level with the first. For numbers, draws of
    /// `effect[column]`: the slope of the expected outcome, averaged over the rows.
    pub fn average_effect(&self, column: &str) -> Result<Draws> {
        if let Some(levels) = self.fit.levels_of(column)? {
            return self.contrasts(column, &levels);
        }
        let no_slope = || {
            Error::invalid(format!(
                "the outcome has no slope in `{column}` at some rows; ask for a contrast of two values"
            ))
        };
        let (table, step) = (self.table()?, STEP * self.fit.column_of(column)?.sd);
        if step == 0.0 || self.fit.formula.steps_with(column) {
            return Err(no_slope());
        }
        let values = table.optional(column)?;
        let shifted = |step: f64| {
            let moved = values.iter().map(|value| value.unwrap_or(f64::NAN) + step);
            self.of_table(&self.set(&table, column, moved)?, Output::Average)
        };
        // A row may be at the edge of a function's domain, as 0 is for a root.
        let [below, above] =
            [-step, step].map(|step| shifted(step).map_err(|_| self.average().err().unwrap_or_else(no_slope)));
        self.differences(&below?, &[above?], 2.0 * step, Labels::new([column]))
    }

    fn contrasts(&self, column: &str, values: &[String]) -> Result<Draws> {
        let averages =
            values.iter().map(|value| self.clone().at(column, value).average()).collect::<Result<Vec<_>>>()?;
        let labels = Labels::new(values.iter().skip(1).map(|value| format!("{value} - {}", values[0])));
        self.differences(&averages[0], &averages[1..], 1.0, labels)
    }

    fn differences(&self, base: &Draws, others: &[Draws], unit: f64, labels: Labels) -> Result<Draws> {
        let width = base.layout().width();
        let chain = |chain: usize| {
            let each = base.chains()[chain].iter().enumerate();
            each.flat_map(|(at, base)| others.iter().map(move |other| (other.chains()[chain][at] - base) / unit))
                .collect()
        };
        let categories = (width > 1).then(|| Labels::new(self.fit.categories()));
        renamed((0..base.chain_count()).map(chain).collect(), "effect", [labels].into_iter().chain(categories))
    }

    /// The expected outcome over the range or the levels that the column had in the fit. Other numbers are at their
    /// means, and other factors at their first levels, unless [`at`](Self::at) says otherwise. Groups have no effects,
    /// and there is one trial.
    pub fn conditional_effect(&self, column: &str) -> Result<ConditionalEffect> {
        let (fit, mut table, mut grid) = (self.fit, Table::default(), Vec::new());
        let (levels, [least, greatest]) = (fit.levels_of(column)?, fit.column_of(column)?.range);
        if !fit.predictors().contains(&column) {
            return Err(Error::invalid(format!(
                "`{column}` has no effect on the population, only on groups or on the outcome's side"
            )));
        }
        let values = levels.unwrap_or_else(|| {
            grid.extend((0..GRID).map(|step| least + (greatest - least) * (step as f64 / (GRID - 1) as f64)));
            grid.iter().map(f64::to_string).collect()
        });
        for name in fit.predictors() {
            let own = fit.column_of(name)?;
            let typical = fit
                .levels_of(name)?
                .and_then(|levels| levels.into_iter().next())
                .unwrap_or_else(|| own.mean.to_string());
            table = self.set(&table, name, repeat_n(typical, values.len()))?;
        }
        for (name, value) in &self.settings {
            table = self.set(&table, name, repeat_n(value, values.len()))?;
        }
        let table = self.set(&table, column, values.iter())?;
        let draws = fit.predict(&table).without_groups().of_table(&table, Output::Rate)?;
        let rows = if grid.is_empty() { Labels::new(&values) } else { Labels::new(1..=GRID) };
        let axes =
            [rows.named(column)].into_iter().chain(fit.family.has_categories().then(|| Labels::new(fit.categories())));
        Ok(ConditionalEffect {
            column: column.into(),
            grid,
            draws: renamed(draws.into_chains(), &fit.record.outcome, axes)?,
        })
    }
}
