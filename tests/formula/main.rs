//! Regression from a formula.

#[cfg(feature = "cli")]
mod command;
mod design;
mod families;
mod mistakes;
mod prediction;
mod priors;
mod reference;
mod saved;
mod tables;

use std::path::{Path, PathBuf};

use priorwise::table::Table;
use priorwise::{Regression, RegressionFit};
use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formula/fixtures").join(name)
}

/// Simulated by `fixtures/make.R`.
fn rows() -> Table {
    Table::read(fixture("rows.csv")).unwrap()
}

/// What R makes of those.
fn expected(kind: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(&std::fs::read_to_string(fixture("expected.json")).unwrap()).unwrap();
    all[kind].as_array().unwrap().clone()
}

fn fitted(formula: &str, family: &str) -> RegressionFit {
    let fit = Regression::new(formula, &rows()).family(family).seed(1).run();
    fit.unwrap_or_else(|error| panic!("{formula}, {family}: {error}"))
}

#[track_caller]
fn assert_refused<T>(result: priorwise::Result<T>, words: &str) {
    let message = result.err().unwrap_or_else(|| panic!("no error, where {words:?} was expected")).to_string();
    assert!(message.contains(words), "{words:?} is not in: {message}");
}

#[track_caller]
fn assert_near(value: f64, known: f64, tolerance: f64) {
    assert!((value - known).abs() <= tolerance, "{value} is not within {tolerance} of {known}");
}
