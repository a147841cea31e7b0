//! Regression from a formula and a table, in the notation of R's lme4 and brms.
//!
//! ```
//! use priorwise::Regression;
//! use priorwise::table::Table;
//!
//! let table = Table::read("examples/data/chicks.csv")?;
//! let fit = Regression::new("weight ~ 1 + (1 | feed)", &table).seed(1).run()?;
//! println!("{fit}");
//! # Ok::<(), priorwise::Error>(())
//! ```
//!
//! A formula is parsed (`syntax`) and expanded (`terms`). The table's columns (`frame`) give its variables their values
//! (`evaluate`), and those the design (`matrix`, `design`). `model` then states it with the public builder. What was
//! learnt from the rows is kept (`memory`), so that new ones go through the same steps.

mod aliases;
mod design;
mod effects;
mod evaluate;
mod family;
mod fit;
mod frame;
mod matrix;
mod maximum;
mod memory;
mod model;
mod prediction;
mod prior;
mod regression;
mod response;
mod saved;
mod syntax;
mod terms;

pub use effects::ConditionalEffect;
pub use fit::{Coefficient, RegressionFit, compare};
pub use prediction::Prediction;
pub use regression::{Method, Regression};
