//! Numbers, lists and tables as plain text.

use std::fmt::{self, Display};
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// `value` with this many significant digits, or more if it has more before the decimal point.
pub(crate) fn significant(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.to_string();
    }
    let exponent = value.abs().log10().floor() as isize;
    match exponent < -4 || exponent >= digits.max(7) as isize {
        true => format!("{value:.*e}", digits.saturating_sub(1)),
        false => format!("{value:.*}", (digits as isize - 1 - exponent).max(0) as usize),
    }
}

/// [`significant`] for a cell of a table, with `-` for NaN.
pub(crate) fn number_cell(value: f64, digits: usize) -> String {
    if value.is_nan() { "-".into() } else { significant(value, digits) }
}

/// The first `most` items, and how many more there are: `a, b, c and 7 more`.
pub(crate) fn listing(mut items: impl ExactSizeIterator<Item = impl Display>, most: usize) -> String {
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match (shown.split_last(), items.len()) {
        (Some((last, others @ [_, ..])), 0) => format!("{} and {last}", others.join(", ")),
        (_, 0) => shown.concat(),
        (_, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The end of a message about an unknown `name`: the nearest of the `known` ones, or else a list of them.
pub(crate) fn suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let start = |text: &str| String::from_iter(text.chars().take(100)).to_lowercase();
    let known: Vec<String> = known.into_iter().map(|it| it.as_ref().replace(char::is_control, " ")).collect();
    let likeness = |other: &&String| strsim::jaro_winkler(&start(name), &start(other));
    match known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(&nearest) > 0.7 => format!("; did you mean `{nearest:.100}`?"),
        Some(_) => format!("; there are {}", listing(known.iter().map(|it| format!("`{it:.40}`")), 20)),
        None => String::new(),
    }
}

/// Two indented lines: that of `source` in which `span` begins, and carets under the span.
pub(crate) fn excerpt(source: &str, span: Range<usize>) -> String {
    const CONTEXT: usize = 100;
    let shown = |it: char| if it.is_control() { ' ' } else { it };
    let mut before: Vec<char> = source[..span.start].chars().rev().take_while(|&it| it != '\n').take(CONTEXT).collect();
    before.reverse();
    let ahead = |text: &str| String::from_iter(text.chars().take_while(|&it| it != '\n').take(CONTEXT).map(shown));
    let (before, rest) = (String::from_iter(before.into_iter().map(shown)), ahead(&source[span.start..]));
    format!("  {before}{rest}\n  {}{}", " ".repeat(before.width()), "^".repeat(ahead(&source[span]).width().max(1)))
}

/// A table whose first column is aligned on the left, and the others on the right.
pub(crate) struct TextTable {
    rows: Vec<Vec<String>>,
}

impl TextTable {
    /// Cells longer than this do not widen their column.
    const WIDEST: usize = 60;

    pub(crate) fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { rows: vec![headings.into_iter().map(Into::into).collect()] }
    }

    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

/// No line break follows the last row.
impl Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows[0].len()];
        for (column, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            if let Some(width) = widths.get_mut(column) {
                *width = cell.chars().count().min(Self::WIDEST).max(*width);
            }
        }
        for (index, row) in self.rows.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "\n" })?;
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                if column == 0 { write!(f, "{cell:<width$}")? } else { write!(f, "  {cell:>width$}")? }
            }
        }
        Ok(())
    }
}
