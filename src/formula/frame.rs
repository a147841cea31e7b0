//! The columns of a table that a formula reads, on the rows that have them all.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::memory::{Column, Memory, mean_and_sd, recall};
use super::syntax::{Kind, Node};
use crate::error::{Error, Result};
use crate::table::{self, Groups, Table, as_number, is_missing, quoted};
use crate::text::{listing, suggestion};

/// The functions that take a column's values as labels.
pub(super) const FACTORS: [&str; 4] = ["factor", "as.factor", "ordered", "relevel"];
/// Names that stand for no column, unless the table has one of that name.
pub(super) const CONSTANTS: [(&str, f64); 5] =
    [("TRUE", 1.0), ("FALSE", 0.0), ("T", 1.0), ("F", 0.0), ("pi", std::f64::consts::PI)];

/// How a formula uses a column.
pub(super) struct Need<'a> {
    node: &'a Node,
    as_value: bool,
    pub as_label: bool,
    /// Whether a row is dropped if it lacks it.
    is_required: bool,
}

#[derive(Default)]
pub(super) struct Needs<'a>(pub BTreeMap<&'a str, Need<'a>>);

impl<'a> Needs<'a> {
    /// From expressions, each with whether it is taken as labels.
    pub fn of(nodes: impl IntoIterator<Item = (&'a Node, bool)>) -> Self {
        let mut needs = Self::default();
        nodes.into_iter().for_each(|(node, as_label)| needs.add(node, as_label, true));
        needs
    }

    fn add(&mut self, node: &'a Node, as_label: bool, is_required: bool) {
        match &node.kind {
            Kind::Name(name) => {
                let need = self.0.entry(name).or_insert(Need { node, as_value: false, as_label, is_required });
                need.as_value |= !as_label;
                need.as_label |= as_label;
                need.is_required |= is_required;
            }
            Kind::Call(function, arguments) => {
                for (place, (_, argument)) in arguments.iter().enumerate() {
                    // Only rows that are censored to an interval have its upper end.
                    let is_required = is_required && (function != "cens" || place == 0);
                    self.add(argument, place == 0 && FACTORS.contains(&function.as_str()), is_required);
                }
            }
            Kind::Brackets(inner) | Kind::Unary(_, inner) => self.add(inner, false, is_required),
            Kind::Chain(first, rest) => {
                rest.iter().map(|it| &it.1).chain([&**first]).for_each(|it| self.add(it, false, is_required));
            }
            Kind::Number(_) | Kind::Text(_) => {}
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Frame {
    /// The position of each row in the user's table.
    pub rows: Vec<usize>,
    pub numbers: BTreeMap<String, Vec<f64>>,
    pub labels: BTreeMap<String, Groups>,
    /// What was dropped, as a sentence.
    pub note: Option<String>,
    /// The user's table, for the lines in errors.
    table: Table,
}

impl Frame {
    /// Rows of weight 0 are left out too.
    pub fn read(table: &Table, Needs(mut needs): Needs<'_>, weightless: &[usize], memory: &mut Memory) -> Result<Self> {
        let is_column = |name: &str| match memory.is_learning {
            true => table.names().iter().any(|known| known == name),
            false => memory.columns.contains_key(name),
        };
        needs.retain(|name, _| is_column(name) || CONSTANTS.iter().all(|constant| constant.0 != *name));
        if let Some((name, need)) = needs.iter().find(|(name, _)| !table.has(name)) {
            let known = table.names().iter().filter(|known| !known.is_empty());
            return Err(need.node.error(format!("the table has no column `{name}`{}", suggestion(name, known))));
        }
        let (mut is_complete, mut gaps) = (vec![true; table.len()], Vec::new());
        for (name, _) in needs.iter().filter(|(_, need)| need.is_required) {
            let lacking = table.texts(name)?.into_iter().zip(&mut is_complete).filter(|(cell, _)| is_missing(cell));
            let count = lacking.map(|(_, is_complete)| *is_complete = false).count();
            gaps.extend((count > 0).then(|| format!("{count} in `{name}`")));
        }
        let dropped = is_complete.iter().filter(|&&is_complete| !is_complete).count();
        weightless.iter().for_each(|&row| is_complete[row] = false);
        let (rows, gaps) = (Vec::from_iter((0..table.len()).filter(|&row| is_complete[row])), listing(gaps.iter(), 20));
        if rows.is_empty() {
            let cause = if dropped == 0 {
                "the table has no rows, or none with any weight"
            } else {
                "every row has a missing value: "
            };
            return Err(Error::invalid(format!("{cause}{gaps}")));
        }

        let note =
            (dropped > 0).then(|| format!("Dropped {dropped} of {} rows for missing values: {gaps}.", table.len()));
        let (kept, mut frame) = (table.rows(&rows), Self { rows, note, table: table.clone(), ..Self::default() });
        needs.iter().try_for_each(|(name, need)| frame.add(&kept, name, need, memory))?;
        Ok(frame)
    }

    fn add(&mut self, table: &Table, name: &str, need: &Need<'_>, memory: &mut Memory) -> Result<()> {
        let mut column = recall((&mut memory.columns, memory.is_learning), name, || {
            let kind = table.kind(name)?;
            if kind == table::Kind::Mixed && need.as_value {
                let advice =
                    "; write numbers without units or separators, and NA for a missing one. For categories, write";
                table.stray_text(name, &format!("{advice} `factor({})`", need.node))?;
            }
            let is_logical = kind == table::Kind::Logical;
            Ok(Column { is_text: kind != table::Kind::Numbers && !is_logical, is_logical, ..Column::default() })
        })?;
        if need.as_value && !column.is_text {
            let values = Vec::from_iter(table.optional(name)?.into_iter().map(|value| value.unwrap_or(f64::NAN)));
            let finite = Vec::from_iter(values.iter().copied().filter(|value| value.is_finite()));
            if let Some(row) = values.iter().position(|value| value.abs() > 1e150 && need.is_required) {
                return Err(
                    self.error(row, format!("`{name}` is {:e}, but must be finite and under 1e150", values[row]))
                );
            }
            [column.mean, column.sd] = mean_and_sd(&finite);
            column.range = [f64::min, f64::max].map(|pick| finite.iter().copied().reduce(pick).unwrap_or_default());
            column.is_binary = finite.iter().all(|value| [0.0, 1.0].contains(value));
            self.numbers.insert(name.into(), values);
        }
        if need.as_label || column.is_text {
            let groups = self.respelt(name, table.groups(name)?, &column)?;
            column.levels.clone_from(&groups.names);
            self.labels.insert(name.into(), groups);
        }
        if memory.is_learning {
            memory.columns.insert(name.into(), column);
        }
        Ok(())
    }

    /// Spells numbers as R does once it has read them, so that pandas's `2.0` is the level `2`.
    fn respelt(&self, name: &str, groups: Groups, column: &Column) -> Result<Groups> {
        let names = Vec::from_iter(groups.names.iter().map(|label| column.spelling(label)));
        let mut firsts = HashMap::new();
        for (level, spelling) in names.iter().enumerate() {
            if let Some(other) = firsts.insert(spelling, level) {
                let [own, other] = [level, other].map(|level| quoted(&groups.names[level]));
                let row = groups.indices.iter().position(|&index| index == level).unwrap_or_default();
                let cause =
                    format!("in column `{name}`, {own} and {other} are one number; spell them alike, or rename one");
                return Err(self.error(row, cause));
            }
        }
        Ok(if names == groups.names { groups } else { labelled(name, &names, &groups.indices) })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// An error at the line of this row.
    pub fn error(&self, row: usize, cause: String) -> Error {
        self.table.error_in_row(self.rows[row], cause)
    }

    /// Some of its rows.
    pub fn part(&self, range: Range<usize>) -> Self {
        let numbers = self.numbers.iter().map(|(name, values)| (name.clone(), values[range.clone()].to_vec()));
        let labels =
            self.labels.iter().map(|(name, it)| (name.clone(), labelled(name, &it.names, &it.indices[range.clone()])));
        let (rows, table) = (self.rows[range.clone()].to_vec(), self.table.clone());
        Self { rows, numbers: numbers.collect(), labels: labels.collect(), note: None, table }
    }
}

impl Column {
    /// The level that this text stands for.
    pub fn spelling(&self, label: &str) -> String {
        match (self.is_text, self.is_logical) {
            (true, _) => label.to_owned(),
            (_, true) => label.to_uppercase(),
            _ => as_number(label).unwrap_or_else(|| label.to_owned()),
        }
    }
}

/// The groups of rows that have these `codes` among the `levels`.
pub(super) fn labelled(name: &str, levels: &[String], codes: &[usize]) -> Groups {
    Groups::named(name, &Vec::from_iter(codes.iter().map(|&code| levels[code].as_str())))
}
