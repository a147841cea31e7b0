//! The text of a program, and faults that point into it.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// The text of all files together.
const MOST_BYTES: usize = 1 << 24;
/// The characters of a line that are shown on each side of a fault.
const CONTEXT: usize = 60;

/// An offset in [`Sources::text`].
pub(super) type Site = u32;
pub(super) type Outcome<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(super) struct Fault(Box<Cause>);

#[derive(Clone, Debug)]
struct Cause {
    text: String,
    site: Option<Site>,
    is_rejection: bool,
}

/// Returns a [`Fault`] with this formatted cause.
macro_rules! fail {
    ($($cause:tt)*) => {
        return Err($crate::stan::source::Fault::new(format!($($cause)*)))
    };
}

pub(super) use fail;

impl Fault {
    #[cold]
    pub fn new(text: impl Into<String>) -> Self {
        Self(Box::new(Cause { text: text.into(), site: None, is_rejection: false }))
    }

    /// A value outside its domain, which need not happen at other parameters.
    #[cold]
    pub fn rejection(text: impl ToString) -> Self {
        Self(Box::new(Cause { text: text.to_string(), site: None, is_rejection: true }))
    }

    /// Arguments of the wrong types. The caller knows the function's name, and words the cause.
    pub fn signature() -> Self {
        Self::new("")
    }

    pub fn into_text(self) -> String {
        self.0.text
    }

    pub fn is_rejection(&self) -> bool {
        self.0.is_rejection
    }

    pub fn or_worded(mut self, cause: impl FnOnce() -> String) -> Self {
        if self.0.text.is_empty() {
            self.0.text = cause();
        }
        self
    }

    /// As a fault of the named variable.
    pub fn within(mut self, name: &str) -> Self {
        self.0.text = format!("in `{name}`, {}", self.0.text);
        self
    }

    /// At `site`, unless it has a place already.
    pub fn at(mut self, site: Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }
}

/// A program's files, one after another.
#[derive(Default)]
pub(super) struct Sources {
    pub text: String,
    /// Each with the offset at which it starts.
    files: Vec<(Site, PathBuf)>,
}

impl Sources {
    /// Returns where the text starts.
    pub fn add(&mut self, path: &Path, text: &str) -> Result<usize> {
        let start = self.text.len();
        if start + text.len() > MOST_BYTES {
            return Err(Error::File { path: path.into(), line: None, cause: "the program is over 16 MiB".into() });
        }
        self.files.push((start as Site, path.into()));
        self.text.extend([text.trim_start_matches('\u{feff}'), "\n"]);
        Ok(start)
    }

    /// Stan allows any bytes in comments.
    pub fn read(&mut self, path: &Path) -> Result<usize> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(Error::io(path))?;
        self.add(path, &String::from_utf8_lossy(&bytes))
    }

    /// The start and the path of the file that holds a site.
    pub fn file(&self, site: Site) -> &(Site, PathBuf) {
        &self.files[self.files.partition_point(|file| file.0 <= site).max(1) - 1]
    }

    pub fn line(&self, site: Site) -> usize {
        1 + self.text[self.file(site).0 as usize..site as usize].matches('\n').count()
    }

    /// The fault with its line and column, and that line with a mark.
    pub fn error(&self, Fault(cause): Fault) -> Error {
        let Some(site) = cause.site else {
            return Error::File { path: self.file(0).1.clone(), line: None, cause: cause.text };
        };
        let (before, after) = self.text.split_at(site as usize);
        let before = before.rsplit('\n').next().unwrap_or_default();
        let (column, shown) = (before.chars().count(), |it: char| if it.is_control() { ' ' } else { it });
        let line = before.chars().skip(column.saturating_sub(CONTEXT));
        let line = String::from_iter(line.chain(after.chars().take_while(|&it| it != '\n').take(CONTEXT)).map(shown));
        let mark = " ".repeat(column.min(CONTEXT));
        let cause = format!("column {}: {}\n    {}\n    {mark}^", column + 1, cause.text, line.trim_end());
        Error::File { path: self.file(site).1.clone(), line: Some(self.line(site) as u64), cause }
    }
}
