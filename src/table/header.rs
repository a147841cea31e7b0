//! The delimiter and the row of column names, below any title or comments.

use super::guess::{Guess, Names, SAMPLE};
use super::number::looks_numeric;
use super::source::{Block, LONGEST, Records, Source, file_error};
use crate::error::Result;

/// What the top of a file says about the rows below.
#[derive(Clone)]
pub(crate) struct Header {
    pub delimiter: u8,
    /// The column names, up to the last that is not empty.
    pub names: Vec<String>,
    pub line: u64,
    /// The line after the names.
    pub next_line: u64,
    /// The comments above the names, without their `#`.
    pub comments: Vec<String>,
    /// The number of cells in each row, which counts empty ones at the end.
    cells: usize,
}

impl Header {
    /// That of a table in memory.
    pub fn of(names: Vec<String>) -> Self {
        Self { delimiter: b',', cells: names.len(), names, line: 1, next_line: 2, comments: Vec::new() }
    }

    pub fn renamed(&self, names: Vec<String>) -> Self {
        Self { names, ..self.clone() }
    }

    /// Reads the header, and returns the lines that were read past it.
    pub fn read(source: &mut Source) -> Result<(Self, Block)> {
        let mut head = Block { path: source.path.clone(), text: String::new(), first_line: 1 };
        let mut rows = 0;
        while rows <= SAMPLE && head.text.len() < LONGEST {
            let Some(block) = source.next_block()? else { break };
            let lines = block.text.split(['\n', '\r']).filter(|line| !line.is_empty() && !line.starts_with('#'));
            rows += lines.take(SAMPLE + 1).count();
            head.text.push_str(&block.text);
        }
        let Some(Guess { delimiter, header, names, cells, .. }) = Guess::best(&head) else {
            // Either there is no record, or the first one is faulty.
            let mut records = head.records(b',');
            while records.advance()? {}
            return Err(file_error(&head.path, None, "the file is empty, or holds only comments"));
        };

        let (mut records, mut comments) = (head.records(delimiter), Vec::new());
        while records.advance()? && records.end() < header.end {
            comments.extend(records.is_comment().then(|| records.record[0][1..].trim().to_owned()));
        }
        let cells_of_row = records.record.iter().take(header.span).map(|name| name.trim().to_owned());
        let names = match names {
            Names::Row => cells_of_row.collect(),
            Names::RowOneShort => std::iter::once(String::new()).chain(cells_of_row).collect(),
            Names::Comment(names) => names,
            Names::Absent => {
                return Err(records.error("the first row holds numbers; put a row of column names above it"));
            }
        };
        let (line, next_line) = (records.line(), records.next_line());
        head.skip(header.end);
        Ok((Self { delimiter, names, line, next_line, comments, cells }, head))
    }

    /// Whether the record is an empty row. In a lone column, pandas writes `""` for a missing value.
    pub fn is_empty_row(&self, records: &Records) -> bool {
        let is_missing_value = || self.names.len() == 1 && records.text() == "\"\"";
        records.is_blank() && !is_missing_value() && !self.joins_rows(records)
    }

    /// Refuses a row whose cells do not line up with the names.
    pub fn check(&self, records: &Records) -> Result<()> {
        if self.joins_rows(records) {
            return Err(records.error(
                "a quotation mark joins this row to the next; if it is a ditto mark write the value out, and \
                 otherwise remove it",
            ));
        }
        let (found, named) = (records.record.len(), self.names.len());
        if found == named || (found == self.cells && records.span() <= named) {
            return Ok(());
        }
        let found = if found == self.cells { records.span() } else { found };
        let advice = match found.checked_sub(named) {
            None => "the row may be cut short",
            Some(1) => "look for a separator within a number or a label, or add a name for a column of row names",
            Some(_) => "look for a separator within a number or a label",
        };
        Err(records.error(format!("the row has {found} cells, but line {} names {named} columns; {advice}", self.line)))
    }

    /// Whether a quoted cell of several lines is more likely stray quotation marks in several rows.
    fn joins_rows(&self, records: &Records) -> bool {
        let text = records.text();
        let has_quotes = text.len() >= records.record.as_slice().len() + records.record.len();
        if !has_quotes || !text.contains(['\n', '\r']) {
            return false;
        }
        let lines = text.split(['\n', '\r']).filter(|line| !line.is_empty());
        let rows: Vec<Vec<&str>> =
            lines.map(|line| line.split(char::from(self.delimiter)).map(str::trim).collect()).collect();
        let dittos = rows.iter().flatten().filter(|&&cell| cell == "\"").count();
        let are_whole = self.names.len() > 1 && rows.iter().all(|row| row.len() >= self.names.len());
        let holds_numbers = |column: usize| rows.iter().all(|row| looks_numeric(row[column]));
        dittos > 1 || (are_whole && (dittos > 0 || (0..self.names.len()).any(holds_numbers)))
    }
}
