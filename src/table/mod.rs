//! Columns of data from a CSV file, and Stan's JSON data.
//!
//! The reader, which files of draws share, takes commas, semicolons, tabs or spaces, decimal points
//! or commas, a title above the header, and blank rows. What is ambiguous is an error with its line.

mod groups;
mod guess;
mod header;
mod kind;
mod number;
mod source;
mod stan_data;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

#[cfg(feature = "formula")]
pub(crate) use groups::as_number;
use groups::plain;
pub use groups::{GroupIndices, Groups};
pub(crate) use groups::{levels_of, respelt, sort_if_numeric};
pub(crate) use header::Header;
pub use kind::Kind;
use nalgebra::DMatrix;
pub(crate) use number::{Notation, is_missing};
pub(crate) use source::{Block, Records, Source, file_error, quoted};
pub use stan_data::StanData;

use crate::error::{Error, Result};
use crate::text::listing;

/// The most text in one table: 2 GiB.
const MOST_BYTES: usize = 1 << 31;
const IN_MEMORY: &str = "the table";

/// A table of data, whose columns are taken by name.
///
/// ```
/// use priorwise::table::Table;
///
/// let table = Table::parse("site;yield\nsouth;1,5\nnorth;NA\nsouth;2,25\n")?;
/// assert_eq!(table.optional("yield")?, [Some(1.5), None, Some(2.25)]);
/// assert_eq!(table.groups("site")?.indices, [1, 0, 1]);
/// assert_eq!(table.without_missing(&["yield"])?.numbers("yield")?, [1.5, 2.25]);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table {
    cells: Arc<Cells>,
    /// The rows of `cells` that this table holds.
    rows: Vec<usize>,
    /// The line of the first empty row among them that could as well be a row of missing values.
    empty_row: Option<u64>,
}

struct Cells {
    path: Arc<Path>,
    header: Header,
    /// The trimmed cells end to end, row after row, and where each one starts and ends.
    text: String,
    bounds: Vec<u32>,
    lines: Vec<u64>,
    notation: Notation,
}

impl Default for Cells {
    fn default() -> Self {
        let (path, header) = (Path::new(IN_MEMORY).into(), Header::of(Vec::new()));
        Self { path, header, text: String::new(), bounds: vec![0], lines: Vec::new(), notation: Notation::default() }
    }
}

/// An error completes a sentence that begins with the value.
fn whole_number<T: TryFrom<i64>>(value: f64) -> Result<T, String> {
    let is_exact = value.fract() == 0.0 && value.abs() < (1u64 << 53) as f64;
    let whole = T::try_from(value as i64).ok().filter(|_| is_exact);
    whole.ok_or_else(|| format!("is not a whole number below 2^53 that fits {}", std::any::type_name::<T>()))
}

impl Table {
    /// Reads a file whose first row, below any title, names the columns.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_source(Source::open(path.as_ref())?)
    }

    /// [`read`](Self::read) for text in memory, such as that of `include_str!`.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_source(Source::new(IN_MEMORY.into(), text.as_bytes()))
    }

    fn from_source(mut source: Source) -> Result<Self> {
        // A quoted cell may hold line ends, so the text is taken in one piece.
        let (header, mut body) = Header::read(&mut source)?;
        while let Some(block) = source.next_block()? {
            body.text.push_str(&block.text);
            if body.text.len() > MOST_BYTES {
                return Err(file_error(&source.path, None, "the table is larger than 2 GiB"));
            }
        }
        let (mut text, mut bounds, mut lines, mut notation) = (String::new(), vec![0], Vec::new(), Notation::default());
        let mut records = body.records(header.delimiter);
        let (width, mut next_line, mut gap, mut empty_row) = (header.names.len(), header.next_line, None, None);
        while records.advance()? {
            if records.is_comment() && (records.record.len() < width || header.delimiter == b' ') {
                continue;
            }
            if header.is_empty_row(&records) {
                gap = gap.or((records.record.len() >= width).then(|| records.line()));
                continue;
            }
            header.check(&records)?;
            if width == 1 {
                gap = gap.or((records.line() > next_line).then_some(next_line));
                next_line = records.next_line();
            }
            // Empty rows at the end shift nothing.
            empty_row = gap;
            lines.push(records.line());
            for cell in records.record.iter().take(width) {
                notation.parse(cell, || records.line());
                text.push_str(cell.trim());
                bounds.push(text.len() as u32);
            }
        }
        if lines.is_empty() {
            return Err(file_error(&source.path, Some(header.line), "there are no rows below the column names"));
        }
        let rows = (0..lines.len()).collect();
        let cells = Arc::new(Cells { path: source.path, header, text, bounds, lines, notation });
        Ok(Self { cells, rows, empty_row })
    }

    /// The table with another column, or with this in place of the one of that name. NaN is a missing value.
    ///
    /// ```
    /// use priorwise::table::Table;
    /// let table = Table::default().with("dose", [0.5, 2.0])?.with("site", ["north", "south"])?;
    /// assert_eq!(table.numbers("dose")?, [0.5, 2.0]);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn with(&self, name: &str, values: impl IntoIterator<Item = impl fmt::Display>) -> Result<Self> {
        let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
        let (mut names, len) = (self.names().to_vec(), values.len());
        if !names.is_empty() && len != self.len() {
            return Err(Error::invalid(format!("`{name}` has {len} values, but the table has {} rows", self.len())));
        }
        let place = names.iter().position(|known| known == name).unwrap_or(names.len());
        names.extend((place == names.len()).then(|| name.to_owned()));
        let (mut text, mut bounds) = (String::new(), vec![0]);
        for (row, column) in (0..len).flat_map(|row| (0..names.len()).map(move |column| (row, column))) {
            text.push_str(if column == place { values[row].trim() } else { self.cell(self.rows[row], column) });
            bounds.push(u32::try_from(text.len()).map_err(|_| Error::invalid("the table is larger than 4 GiB"))?);
        }
        let lines =
            (0..len).map(|row| self.rows.get(row).map_or(row as u64 + 1, |&row| self.cells.lines[row])).collect();
        let (header, notation) = (self.cells.header.renamed(names), self.cells.notation.clone());
        let cells = Arc::new(Cells { path: self.cells.path.clone(), header, text, bounds, lines, notation });
        Ok(Self { cells, rows: (0..len).collect(), empty_row: self.empty_row })
    }

    /// The rows at these positions, counted from 0.
    pub(crate) fn rows(&self, positions: &[usize]) -> Self {
        Self { cells: self.cells.clone(), rows: positions.iter().map(|&row| self.rows[row]).collect(), empty_row: None }
    }

    /// Whether some column has this name, in any letter case.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.names().iter().any(|known| known.to_lowercase() == name.to_lowercase())
    }

    /// An error at the line of this row.
    pub(crate) fn error_in_row(&self, row: usize, cause: String) -> Error {
        file_error(&self.cells.path, Some(self.cells.lines[self.rows[row]]), cause)
    }

    /// The names of the columns. That of an index column from R or pandas is empty.
    pub fn names(&self) -> &[String] {
        &self.cells.header.names
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// A column of numbers with none missing. `TRUE` and `FALSE` are 1 and 0.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        self.refuse_missing(name, "; take it with `optional`, or drop the row with `without_missing`")?;
        Ok(self.values(name)?.into_iter().flatten().collect())
    }

    /// A column of numbers, with `None` for an empty cell, `NA`, `N/A`, `#N/A`, `NaN` or `null`.
    ///
    /// An empty row above others is an error if it could be either spacing or missing values.
    pub fn optional(&self, name: &str) -> Result<Vec<Option<f64>>> {
        let values = self.values(name)?;
        let cause = "the empty row could be a missing value or mere spacing; write NA there, or remove the row";
        self.empty_row.map_or(Ok(values), |line| Err(self.error(line, name, cause.into())))
    }

    fn values(&self, name: &str) -> Result<Vec<Option<f64>>> {
        let mut notation = Notation::default();
        let read = |(line, cell)| match notation.parse(cell, || line) {
            Some(value) if !value.is_nan() || is_missing(cell) => Ok((!value.is_nan()).then_some(value)),
            _ => Err(self.error(line, name, format!("{} is not a number", quoted(cell)))),
        };
        let values = self.column(name)?.map(read).collect::<Result<_>>()?;
        match notation.objection(&self.cells.notation, self.cells.header.delimiter) {
            Some((line, cause)) => Err(self.error(line, name, cause)),
            None => Ok(values),
        }
    }

    /// A column of whole numbers with none missing, as `usize`, `u64`, `i64` or any type that holds them all.
    pub fn integers<T: TryFrom<i64>>(&self, name: &str) -> Result<Vec<T>> {
        let convert = |(value, (line, cell)): (f64, (u64, &str))| {
            whole_number(value).map_err(|reason| self.error(line, name, format!("{} {reason}", quoted(cell))))
        };
        self.numbers(name)?.into_iter().zip(self.column(name)?).map(convert).collect()
    }

    /// Several columns of [`numbers`](Self::numbers) side by side, such as the predictors of a regression.
    pub fn matrix(&self, names: &[&str]) -> Result<DMatrix<f64>> {
        let columns = names.iter().map(|name| self.numbers(name)).collect::<Result<Vec<_>>>()?;
        Ok(DMatrix::from_vec(self.len(), names.len(), columns.concat()))
    }

    /// A column as text, without the spaces around each cell.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        Ok(self.column(name)?.map(|(_, cell)| cell).collect())
    }

    /// A column of labels with none missing, as indices from 0.
    ///
    /// Labels such as `north` and `North.` are refused, since they may be one group or two.
    /// [`Groups::of`] takes labels as they are.
    pub fn groups(&self, name: &str) -> Result<Groups> {
        self.refuse_missing(name, "; drop the row with `without_missing`, or if it is a label use `Groups::of`")?;
        let (mut labels, mut spellings) = (HashSet::new(), HashMap::new());
        for (line, label) in self.column(name)?.filter(|(_, label)| labels.insert(*label)) {
            if label == "\"" {
                return Err(self.error(line, name, "`\"` is a ditto mark; write the label out".into()));
            }
            if let Some((other_line, other)) = spellings.insert(plain(label), (line, label)) {
                let (label, other) = (quoted(label), quoted(other));
                let cause = format!(
                    "{label} differs from {other} on line {other_line} only in letter case, a final point, \
                     invisible characters or the encoding of a letter; spell them alike, or if they are two groups \
                     rename one or use `Groups::of`"
                );
                return Err(self.error(line, name, cause));
            }
        }
        Ok(Groups::named(&self.names()[self.position(name)?], &self.texts(name)?))
    }

    /// The rows that have a value in each of the named columns.
    pub fn without_missing(&self, names: &[&str]) -> Result<Self> {
        let columns = names.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        let is_complete = |row: &usize| columns.iter().all(|&column| !is_missing(self.cell(*row, column)));
        let rows = self.rows.iter().copied().filter(is_complete).collect();
        Ok(Self { cells: self.cells.clone(), rows, empty_row: self.empty_row.filter(|_| names.is_empty()) })
    }

    fn refuse_missing(&self, name: &str, advice: &str) -> Result<()> {
        match self.column(name)?.find(|(_, cell)| is_missing(cell)) {
            Some((line, "")) => Err(self.error(line, name, format!("the cell is empty{advice}"))),
            Some((line, cell)) => Err(self.error(line, name, format!("{} is a missing value{advice}", quoted(cell)))),
            None => Ok(()),
        }
    }

    /// The column with this name or, failing that, with this name in another letter case.
    fn position(&self, name: &str) -> Result<usize> {
        let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names().len()).filter(|&column| is_match(&self.names()[column])).collect()
        };
        let mut found = matching(&|known| known == name);
        if found.is_empty() {
            found = matching(&|known| known.to_lowercase() == name.to_lowercase());
        }
        let cause = match found[..] {
            [column] => return Ok(column),
            [] => {
                let known = listing(self.names().iter().map(|known| quoted(known)), 20);
                format!("no column is named `{name}`; the names here are {known}")
            }
            _ => format!("{} columns are named `{name}`; rename all but one", found.len()),
        };
        Err(file_error(&self.cells.path, Some(self.cells.header.line), cause))
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        let bounds = &self.cells.bounds[row * self.names().len() + column..];
        &self.cells.text[bounds[0] as usize..bounds[1] as usize]
    }

    /// The line and the text of each cell.
    fn column(&self, name: &str) -> Result<impl Iterator<Item = (u64, &str)> + use<'_>> {
        let column = self.position(name)?;
        Ok(self.rows.iter().map(move |&row| (self.cells.lines[row], self.cell(row, column))))
    }

    fn error(&self, line: u64, name: &str, cause: String) -> Error {
        file_error(&self.cells.path, Some(line), format!("in column `{name}`, {cause}"))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows of {}", self.len(), listing(self.names().iter(), 20))
    }
}
