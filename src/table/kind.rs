//! Whether a column holds numbers or labels. One mistyped number must not turn a measurement into a factor.

use std::collections::HashSet;

use super::{Notation, Table, is_missing, quoted};
use crate::error::Result;

/// More distinct labels than this that begin like numbers, such as `12 kg`, are probably measurements.
const MOST_BANDS: usize = 12;

/// What a column holds, apart from missing values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Numbers alone.
    Numbers,
    /// `TRUE` and `FALSE`, in any letter case.
    Logical,
    /// Labels.
    Text,
    /// Mostly numbers, or what looks like them, and some other text.
    Mixed,
}

/// Whether a label is a range of numbers, such as `3+`, `<5` or `18-29`.
fn is_band(label: &str) -> bool {
    let is_mark = |it: char| "+<>=≤≥-–".contains(it);
    label.contains(|it: char| it.is_ascii_digit())
        && label.contains(is_mark)
        && !label.ends_with('-')
        && label.chars().all(|it| it.is_ascii_digit() || is_mark(it) || it == ' ' || it == '.')
}

fn begins_like_a_number(label: &&&str) -> bool {
    label.trim_start_matches(|it: char| !it.is_alphanumeric()).starts_with(|it: char| it.is_ascii_digit())
}

impl Table {
    /// What the column holds.
    pub fn kind(&self, name: &str) -> Result<Kind> {
        let cells = self.texts(name)?.into_iter().filter(|cell| !is_missing(cell));
        let (mut notation, count) = (Notation::default(), cells.clone().count());
        let is_logical = |cell: &str| ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word));
        if count > 0 && cells.clone().all(is_logical) {
            return Ok(Kind::Logical);
        }
        let words: Vec<&str> = cells.clone().filter(|cell| notation.parse(cell, || 0).is_none()).collect();
        if words.is_empty() {
            return Ok(Kind::Numbers);
        }
        let labels: HashSet<&str> = cells.collect();
        let has_strays = 2 * words.len() <= count && !words.iter().all(|word| is_band(word));
        let is_measured =
            labels.len() > MOST_BANDS && 2 * labels.iter().filter(begins_like_a_number).count() > labels.len();
        Ok(if has_strays || is_measured { Kind::Mixed } else { Kind::Text })
    }

    /// The error for a [`Kind::Mixed`] column, at its first cell that is not a number.
    pub(crate) fn stray_text(&self, name: &str, advice: &str) -> Result<()> {
        match self.column(name)?.find(|(_, cell)| Notation::default().parse(cell, || 0).is_none()) {
            Some((line, cell)) => Err(self.error(line, name, format!("{} is not a number{advice}", quoted(cell)))),
            None => Ok(()),
        }
    }
}
