//! Draws as CSV, in the tidy layout and in Stan's.

mod columns;
mod folder;
mod growing;
mod preamble;
mod read;
mod rows;
mod stan;
mod statistics;
mod write;

pub(crate) use folder::{CHECKPOINT, WHOLE_RUN, checkpoint_in};
pub(crate) use growing::{Extent, GrowingFile};
pub use read::CsvReader;
pub(crate) use stan::Heading;
pub use write::RowWriter;

/// The first columns of the tidy layout, named as in R's `posterior`.
const TIDY_INDEX: [&str; 3] = [".chain", ".iteration", ".draw"];
/// The column in which `posterior` keeps the weights of draws.
const LOG_WEIGHT: &str = ".log_weight";
