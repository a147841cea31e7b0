//! Rows of draws as text, and whole files of them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::folder::{chain_paths, stale_files};
use super::{LOG_WEIGHT, TIDY_INDEX, stan};
use crate::draws::{Draws, LOG_DENSITY, Layout, Role, Staged, Variable};
use crate::error::{Error, Result};
use crate::table::{file_error, quoted};

/// The values that one task turns into text.
const TASK_VALUES: usize = 1 << 12;
/// The tasks of one wave, for each thread. Their text should stay in the cache until it is written.
const TASKS_PER_THREAD: usize = 4;

/// Turns rows into lines of CSV that read back bit for bit, for a file that is written piece by piece.
///
/// ```
/// use priorwise::draws::{Layout, RowWriter};
///
/// let writer = RowWriter::tidy(&Layout::scalars(&["a", "b"])?)?;
/// let mut text = writer.header().as_bytes().to_vec();
/// writer.push(&mut text, [0, 0, 0], &[0.1, 2.0]);
/// assert_eq!(text, b".chain,.iteration,.draw,a,b\n1,1,1,0.1,2\n");
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RowWriter {
    header: String,
    /// Whether each line starts with the chain and the draw.
    has_position: bool,
    /// For each value in a line, its column in the layout, or nothing for a filler.
    pub(super) columns: Vec<Option<usize>>,
}

impl RowWriter {
    /// For the tidy layout. It refuses a name that would not come back as the same text, or that a
    /// spreadsheet would run as a formula.
    pub fn tidy(layout: &Layout) -> Result<Self> {
        let mut header = csv::Writer::from_writer(Vec::new());
        let labels: Vec<String> = layout.variables().iter().flat_map(Variable::column_names).collect();
        let is_unfit = |label: &&String| {
            let is_reserved = TIDY_INDEX.iter().chain([&LOG_WEIGHT]).any(|name| label.eq_ignore_ascii_case(name));
            let is_padded = label.is_empty() || label.trim() != *label;
            is_reserved || is_padded || label.starts_with(['=', '+', '-', '@']) || label.contains(char::is_control)
        };
        if let Some(label) = labels.iter().find(is_unfit) {
            return Err(Error::invalid(format!(
                "{} cannot name a column: a name is not empty, `.chain`, `.iteration`, `.draw` or `.log_weight`, has \
                 no control characters or spaces at its ends, and does not start like a formula with =, +, - or @",
                quoted(label)
            )));
        }
        let names = TIDY_INDEX.into_iter().chain(labels.iter().map(String::as_str));
        header.write_record(names).and_then(|()| Ok(header.flush()?)).map_err(|why| Error::invalid(why.to_string()))?;
        let header = String::from_utf8_lossy(header.get_ref()).into_owned();
        Ok(Self { header, has_position: true, columns: (0..layout.width()).map(Some).collect() })
    }

    /// For one chain in the Stan layout, which has `lp__` first and then the other statistics. It
    /// refuses a name that is not a letter followed by letters, digits or `_`.
    pub fn stan(layout: &Layout) -> Result<Self> {
        Self::with_fillers(layout, layout.find(LOG_DENSITY).map_or(&[LOG_DENSITY], |_| &[]))
    }

    /// [`stan`](Self::stan) with a column of zeros for each of `fillers`.
    pub(crate) fn with_fillers(layout: &Layout, fillers: &[&str]) -> Result<Self> {
        let rank = |name: &str, role| (name != LOG_DENSITY, role != Role::Statistic);
        let mut cells = Vec::new();
        for variable in layout.variables() {
            let name = &variable.name;
            if !name.starts_with(char::is_alphabetic) || name.contains(|c: char| !c.is_alphanumeric() && c != '_') {
                return Err(Error::invalid(format!(
                    "{} cannot be written in the Stan layout, where a name is a letter followed by letters, digits \
                     or `_`; use the tidy layout",
                    quoted(name)
                )));
            }
            let dotted = |element| variable.indices(element).map(|index| format!(".{}", index + 1)).collect::<String>();
            let elements = variable.columns.clone().enumerate();
            let rank = rank(name, variable.role);
            cells.extend(elements.map(|(element, column)| (rank, format!("{name}{}", dotted(element)), Some(column))));
        }
        cells.extend(fillers.iter().map(|&name| (rank(name, Role::Statistic), name.to_owned(), None)));
        cells.sort_by_key(|cell| cell.0);
        let (names, columns): (Vec<_>, _) = cells.into_iter().map(|(_, name, column)| (name, column)).unzip();
        Ok(Self { header: names.join(",") + "\n", has_position: false, columns })
    }

    /// The line of column names.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// Appends the line for one row. `position` is the chain, the draw within it and the draw within
    /// the file, each counted from 0; only the tidy layout writes it.
    ///
    /// # Panics
    /// If the row is narrower than the layout.
    pub fn push(&self, text: &mut Vec<u8>, position: [usize; 3], row: &[f64]) {
        if self.has_position {
            position.into_iter().for_each(|index| push_count(text, index + 1));
        }
        let mut buffer = zmij::Buffer::new();
        for value in self.columns.iter().map(|column| column.map_or(0.0, |column| row[column])) {
            let digits = if value.is_nan() { "nan" } else { buffer.format(value) };
            let is_whole = value == value as i64 as f64;
            text.extend_from_slice(if is_whole { digits.trim_end_matches(".0") } else { digits }.as_bytes());
            text.push(b',');
        }
        text.pop();
        text.push(b'\n');
    }

    /// Writes the draws of some chains. Threads format a wave of rows while the one before it is written.
    fn write(&self, out: &mut File, draws: &Draws, chains: Range<usize>) -> io::Result<()> {
        let (len, task_rows) = (draws.chain_len(), TASK_VALUES.div_ceil(draws.layout().width()));
        let rows = chains.start * len..chains.end * len;
        let format = |texts: &mut [Vec<u8>], first: usize| {
            texts.par_iter_mut().with_max_len(1).enumerate().for_each(|(task, slot)| {
                // Neighbouring buffers have their lengths in one cache line, which threads would fight over.
                let mut text = std::mem::take(slot);
                text.clear();
                for row in (first + task * task_rows..rows.end).take(task_rows) {
                    self.push(&mut text, [row / len, row % len, row], draws.row(row / len, row % len));
                }
                *slot = text;
            });
        };
        let mut write = |texts: &[Vec<u8>]| texts.iter().try_for_each(|text| out.write_all(text));
        let wave = TASKS_PER_THREAD * rayon::current_num_threads();
        let [mut ready, mut next] = [(); 2].map(|()| vec![Vec::new(); wave]);
        // Within the pool, no wave has to wake the caller.
        rayon::scope(|_| {
            for first in rows.clone().step_by(wave * task_rows) {
                rayon::join(|| write(&ready), || format(&mut next, first)).0?;
                std::mem::swap(&mut ready, &mut next);
            }
            write(&ready)
        })
    }
}

fn push_count(text: &mut Vec<u8>, count: usize) {
    text.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
    text.push(b',');
}

impl Draws {
    /// Writes one file in the tidy layout, for R's `posterior`, pandas and spreadsheets. If that
    /// fails, an earlier file of the same name is left as it was.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_tidy(path.as_ref())
    }

    fn write_tidy(&self, path: &Path) -> Result<()> {
        let writer = RowWriter::tidy(self.layout())?;
        let file = Staged::write(path, |file| {
            file.write_all(writer.header.as_bytes())?;
            writer.write(file, self, 0..self.chain_count())
        });
        file?.commit()
    }

    /// Writes `chain_1.csv`, `chain_1_config.json` and so on into `folder`, which is created if need
    /// be, for CmdStan's tools, cmdstanpy, ArviZ, cmdstanr, RStan and brms.
    ///
    /// No file is replaced until all are written. Chains left by an earlier run with more of them
    /// are then removed, since a reader would take them for part of this one.
    pub fn write_stan_csv(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (files, stale) = self.stage_stan_csv(folder.as_ref())?;
        Staged::commit_all(files, &stale)
    }

    /// The files of the Stan layout, and those of an earlier run that they leave stale.
    pub(crate) fn stage_stan_csv(&self, folder: &Path) -> Result<(Vec<Staged>, Vec<PathBuf>)> {
        let heading = stan::Heading {
            layout: self.layout().clone(),
            metadata: self.metadata().clone(),
            draws: self.chain_len(),
            chains: Some(self.chain_count()),
            fillers: stan::fillers(self.layout()),
            run_id: Some(self.hash_of_last_rows()),
        };
        let writer = RowWriter::with_fillers(self.layout(), &heading.fillers)?;
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        if let Some(checkpoint) = super::checkpoint_in(folder)? {
            return Err(file_error(&checkpoint, None, "a run keeps its own files in this folder; write to another"));
        }
        let stale = stale_files(folder, self.chain_count())?;
        let mut files = Vec::new();
        for chain in 0..self.chain_count() {
            let [path, config] = chain_paths(folder, chain + 1);
            let [above, below] = heading.comments(chain, self.chains()[chain].get(..self.layout().width()));
            files.push(Staged::write(&path, |file| {
                file.write_all([&above, writer.header(), &below].concat().as_bytes())?;
                writer.write(file, self, chain..chain + 1)?;
                file.write_all(stan::FOOTER.as_bytes())
            })?);
            files.push(Staged::write(&config, |file| file.write_all(heading.config(chain).as_bytes()))?);
        }
        Ok((files, stale))
    }

    fn hash_of_last_rows(&self) -> u32 {
        let values = self.chains().iter().flat_map(|chain| chain.iter().rev().take(self.layout().width()));
        crc32fast::hash(&values.flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>())
    }
}
