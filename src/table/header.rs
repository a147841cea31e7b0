//! The delimiter and the row of column names, below any title or comments.

use super::number::looks_numeric;
use super::source::{Block, LONGEST, Records, Source, file_error};
use crate::error::Result;

/// In order of preference: a comma may be a decimal mark or part of `m[1,2]`, and the others seldom are text.
const DELIMITERS: [u8; 3] = *b"\t;,";
/// The number of rows that settle the delimiter and the header.
const SAMPLE: usize = 24;

/// What the top of a file says about the rows below.
pub(crate) struct Header {
    pub delimiter: u8,
    /// The column names, up to the last that is not empty.
    pub names: Vec<String>,
    pub line: u64,
    /// The comments above the names, without their `#`.
    pub comments: Vec<String>,
    /// The number of cells in each row, which counts empty ones at the end.
    cells: usize,
}

impl Header {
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
        let guesses = DELIMITERS.into_iter().rev().filter_map(|delimiter| Guess::new(&head, delimiter));
        let Some(Guess { delimiter, header, cells, .. }) = guesses.max_by_key(|guess| guess.fit) else {
            // Either there is no record, or the first one is faulty.
            head.records(b',').advance()?;
            return Err(file_error(&head.path, None, "the file is empty, or holds only comments"));
        };

        let (mut records, mut comments) = (head.records(delimiter), Vec::new());
        while records.advance()? && records.end() < header.end {
            comments.extend(records.is_comment().then(|| records.record[0][1..].trim().to_owned()));
        }
        if header.numbers == header.filled {
            return Err(records.error("the first row holds numbers; put a row of column names above it"));
        }
        let names = records.record.iter().take(header.span).map(|name| name.trim().to_owned()).collect();
        let line = records.line();
        head.skip(header.end);
        Ok((Self { delimiter, names, line, comments, cells }, head))
    }

    /// Refuses a row whose cells do not line up with the names.
    pub fn check(&self, records: &Records) -> Result<()> {
        let (found, named) = (records.record.len(), self.names.len());
        if found == named || (found == self.cells && records.span() <= named) {
            return Ok(());
        }
        let advice = match found < named {
            true => "the row may be cut short",
            false => "look for a separator within a number or a label",
        };
        let found = if found == self.cells { records.span() } else { found };
        Err(records.error(format!("the row has {found} cells, but line {} names {named} columns; {advice}", self.line)))
    }
}

/// The outline of one record.
#[derive(Clone, Copy)]
struct Outline {
    cells: usize,
    span: usize,
    filled: usize,
    numbers: usize,
    end: usize,
}

/// How the top of the file reads with one delimiter.
struct Guess {
    delimiter: u8,
    header: Outline,
    cells: usize,
    /// Whether there are several columns, and how many records have as many cells as the header.
    fit: (bool, usize),
}

impl Guess {
    fn new(head: &Block, delimiter: u8) -> Option<Self> {
        let (mut records, mut rows) = (head.records(delimiter), Vec::new());
        while rows.len() < SAMPLE && records.advance().unwrap_or(false) {
            let filled = || records.record.iter().map(str::trim).filter(|cell| !cell.is_empty());
            rows.extend((!records.is_comment()).then(|| Outline {
                cells: records.record.len(),
                span: records.span(),
                filled: filled().count(),
                numbers: filled().filter(|cell| looks_numeric(cell)).count(),
                end: records.end(),
            }));
        }
        // A title is narrower than the table, and the header is at least as wide as its usual row.
        let mut spans: Vec<usize> = rows.iter().map(|row| row.span).collect();
        spans.sort_unstable();
        let usual = *spans.get(spans.len() / 2)?;
        let mut position = rows.iter().position(|row| row.span >= usual)?;
        // Numbers below a narrower row of words are faulty data, not names below a title.
        if let [.., above, row] = rows[..=position]
            && (row.numbers == row.filled || (row.numbers > 0 && above.numbers == 0 && above.span > 1))
        {
            position -= 1;
        }
        let (header, below) = (rows[position], &rows[position + 1..]);
        let cells = match below {
            [first, others @ ..] if others.iter().all(|row| row.cells == first.cells) => first.cells.max(header.span),
            _ => header.cells,
        };
        let agreeing = below.iter().filter(|row| row.cells == cells).count();
        Some(Self { delimiter, header, cells, fit: (header.span > 1, agreeing) })
    }
}
