//! The dimensions of a named quantity.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A scalar, a vector or a matrix. Matrices are stored by column, as in nalgebra and Stan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// One number.
    Scalar,
    /// This many numbers.
    Vector(usize),
    /// Rows and columns.
    Matrix(usize, usize),
}

impl Shape {
    /// The number of elements.
    pub fn len(self) -> usize {
        self.rows().saturating_mul(self.columns())
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The number of rows; a vector is one column.
    pub fn rows(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(rows) | Self::Matrix(rows, _) => rows,
        }
    }

    /// The number of columns.
    pub fn columns(self) -> usize {
        match self {
            Self::Matrix(_, columns) => columns,
            _ => 1,
        }
    }

    /// The printed name of the element at offset `element`, counted from 1: `mu`, `z[3]`, `m[1,2]`.
    pub fn label(self, name: &str, element: usize) -> String {
        match self {
            Self::Scalar => name.to_owned(),
            Self::Vector(_) => format!("{name}[{}]", element + 1),
            Self::Matrix(rows, _) => format!("{name}[{},{}]", element % rows + 1, element / rows + 1),
        }
    }
}

impl From<usize> for Shape {
    fn from(len: usize) -> Self {
        Self::Vector(len)
    }
}

impl From<(usize, usize)> for Shape {
    fn from((rows, columns): (usize, usize)) -> Self {
        Self::Matrix(rows, columns)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => write!(f, "scalar"),
            Self::Vector(len) => write!(f, "vector of {len}"),
            Self::Matrix(rows, columns) => write!(f, "{rows} x {columns} matrix"),
        }
    }
}
