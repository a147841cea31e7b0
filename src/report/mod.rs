//! Tables and plots.

mod text;

pub(crate) use text::{TextTable, listing, significant};
