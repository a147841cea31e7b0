//! A data file in posteriordb's style: a JSON object of numbers, lists and lists of rows.

use std::collections::HashMap;
use std::path::Path;

use priorwise::nalgebra::DMatrix;
use serde::Deserialize;

use super::Result;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a list of numbers or a list of rows")]
enum Field {
    Number(f64),
    Vector(Vec<f64>),
    Rows(Vec<Vec<f64>>),
}

/// The fields of one data set.
#[derive(Deserialize)]
pub struct Data(HashMap<String, Field>);

impl Data {
    /// Reads `DIR/data/DATA.json` for the posterior `DATA-MODEL`.
    pub fn read(directory: &Path, posterior: &str) -> Result<Self> {
        let (name, _) = posterior.split_once('-').unwrap_or((posterior, ""));
        let path = directory.join("data").join(format!("{name}.json"));
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&std::fs::read(&path)?)?) };
        Ok(read().map_err(|cause| format!("{}: {cause}", path.display()))?)
    }

    pub(super) fn number(&self, name: &str) -> Result<f64> {
        match self.0.get(name) {
            Some(Field::Number(value)) => Ok(*value),
            _ => Err(format!("the data have no number `{name}`").into()),
        }
    }

    pub(super) fn count(&self, name: &str) -> Result<usize> {
        positive_whole(self.number(name)?, name)
    }

    pub fn vector(&self, name: &str) -> Result<&[f64]> {
        match self.0.get(name) {
            Some(Field::Vector(values)) => Ok(values),
            _ => Err(format!("the data have no list `{name}`").into()),
        }
    }

    /// A list of indices, which the file counts from 1 and the result from 0.
    pub(super) fn indices(&self, name: &str) -> Result<Vec<usize>> {
        self.vector(name)?.iter().map(|&index| Ok(positive_whole(index, name)? - 1)).collect()
    }

    pub(super) fn matrix(&self, name: &str) -> Result<DMatrix<f64>> {
        match self.0.get(name) {
            Some(Field::Rows(rows)) if rows.iter().all(|row| row.len() == rows[0].len()) => {
                Ok(DMatrix::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column]))
            }
            _ => Err(format!("the data have no matrix `{name}` with rows of one length").into()),
        }
    }
}

fn positive_whole(value: f64, name: &str) -> Result<usize> {
    if value >= 1.0 && value.fract() == 0.0 {
        Ok(value as usize)
    } else {
        Err(format!("`{name}` holds {value}, which is not a whole number above 0").into())
    }
}
