//! Values that are found numerically, with their gradients: differential equations, roots and functions of matrices.

mod control;
mod decompositions;
mod exponential;
mod extrapolation;
mod ode;
mod recurrences;
mod root;
mod stepper;
mod switches;
mod taylor;

pub use ode::Ode;
use priorwise_samplers::Shape;

/// The order of the square matrix that `what` needs.
fn order_of(shape: Shape, what: &str) -> Result<usize, String> {
    match shape {
        Shape::Matrix(rows @ 1.., columns) if rows == columns => Ok(rows),
        other => Err(format!("{what} needs a square matrix, not a {other}")),
    }
}
