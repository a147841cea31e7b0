//! Programs in the Stan language, as built models.
//!
//! ```
//! use priorwise::stan::Program;
//! use priorwise::table::StanData;
//! let program = Program::parse(
//!     "data { int N; array[N] int y; } parameters { real<lower=0, upper=1> p; } model { y ~ bernoulli(p); }",
//! )?;
//! let model = program.model(&StanData::parse(r#"{"N": 4, "y": [1, 0, 1, 1]}"#)?)?;
//! assert!((priorwise::Sampling::new(&model).seed(1).run()?.mean("p")? - 4.0 / 6.0).abs() < 0.03);
//! # Ok::<(), priorwise::Error>(())
//! ```

mod functions;
mod generated;
mod machine;
mod parameters;
mod random;
mod selection;
mod source;
mod syntax;
mod tape;
mod translation;
mod value;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use self::source::Sources;
use self::syntax::Tree;
use crate::error::Result;
use crate::model::Model;
use crate::table::StanData;

/// A Stan program that has been parsed.
#[derive(Clone)]
pub struct Program(Arc<Parsed>);

struct Parsed {
    sources: Sources,
    tree: Tree,
}

impl Program {
    /// Reads a file, and those that it includes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let mut sources = Sources::default();
        sources.read(path.as_ref()).and_then(|start| Self::of(sources, start))
    }

    /// [`read`](Self::read) for text in memory.
    pub fn parse(text: &str) -> Result<Self> {
        let mut sources = Sources::default();
        sources.add(Path::new("the program"), text).and_then(|start| Self::of(sources, start))
    }

    fn of(mut sources: Sources, start: usize) -> Result<Self> {
        let tree = syntax::parse(&mut sources, start).map_err(|fault| sources.error(fault))?;
        Ok(Self(Arc::new(Parsed { sources, tree })))
    }

    /// The model for a file of data in CmdStan's JSON format.
    pub fn with_data(&self, path: impl AsRef<Path>) -> Result<Model> {
        self.model(&StanData::read(path)?)
    }

    /// The model for these data.
    pub fn model(&self, data: &StanData) -> Result<Model> {
        translation::model(self, data)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Stan program of {}", self.0.sources.file(0).1.display())
    }
}
