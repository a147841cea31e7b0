//! The matrix exponential.

use nalgebra::DMatrix;
use priorwise_samplers::Shape;

use super::order_of;
use crate::compiler::Expr;
use crate::compiler::graph::{Arguments, Gradients, Primitive};

/// Squaring from entries beyond this would leave no digit.
const LARGEST: f64 = 1e14;

impl Expr {
    /// `exp(A)` of a square matrix, so that `y' = A y` has the solution `(t * A).matrix_exp().matmul(y0)`.
    pub fn matrix_exp(self) -> Self {
        Self::apply(Exponential, [self]).labelled(self.dimensions())
    }
}

struct Exponential;

impl Primitive for Exponential {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        order_of(arguments[0], "a matrix exponential").map(|_| arguments[0])
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        if !arguments[0].iter().all(|entry| entry.abs() < LARGEST) {
            return Err(format!("a matrix exponential needs entries under {LARGEST:e}"));
        }
        let order = output.len().isqrt();
        output.copy_from_slice(DMatrix::from_column_slice(order, order, &arguments[0]).exp().as_slice());
        Ok(())
    }

    /// The upper right block of the exponential of `[A', G; 0, A']` (Higham, Functions of Matrices, 3.16).
    fn pull_back(&self, arguments: Arguments<'_>, _: &[f64], by: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
        let (Some(gradient), order) = (gradients.get(0), by.len().isqrt()) else { return };
        if !by.iter().all(|slope| slope.is_finite()) {
            return gradient.fill(f64::NAN);
        }
        let unit = by.iter().fold(f64::MIN_POSITIVE, |most, slope| most.max(slope.abs()));
        let blocks = DMatrix::from_fn(2 * order, 2 * order, |row, column| match (row / order, column / order) {
            (0, 1) => by[row + order * (column - order)] / unit,
            (1, 0) => 0.0,
            _ => arguments[0][column % order + order * (row % order)],
        });
        gradient
            .iter_mut()
            .zip(&blocks.exp().view((0, order), (order, order)))
            .for_each(|(own, slope)| *own = unit * slope);
    }
}
