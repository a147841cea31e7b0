//! The stationary covariance of a linear recursion, as a node of the graph.

use nalgebra::DMatrix;
use priorwise_samplers::Shape;

use crate::compiler::graph::{Arguments, Gradients, Primitive};

/// The doublings after which a shock must have died away. More would let rounding damp a unit root.
const MOST_DOUBLINGS: usize = 40;

/// From `T` and `Q`, the `P` with `P = T P T' + Q`.
pub(super) struct Stationary;

fn square(values: &[f64]) -> DMatrix<f64> {
    DMatrix::from_column_slice(values.len().isqrt(), values.len().isqrt(), values)
}

/// The sum of `T^k Q T'^k`, whose number of terms doubles in each round (Smith, 1968).
fn sum_of_powers(mut power: DMatrix<f64>, mut sum: DMatrix<f64>) -> Option<DMatrix<f64>> {
    for _ in 0..MOST_DOUBLINGS {
        sum += &power * &sum * power.transpose();
        power = &power * &power;
        if power.iter().all(|it| it.abs() < f64::EPSILON) {
            return Some(sum);
        }
    }
    None
}

impl Primitive for Stationary {
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String> {
        Ok(arguments[0])
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let sum = sum_of_powers(square(&arguments[0]), square(&arguments[1]));
        output.copy_from_slice(sum.ok_or("the states are not stationary, so they need a `start`")?.as_slice());
        Ok(())
    }

    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        sum: &[f64],
        by: &[f64],
        mut gradients: Gradients<'_>,
        _: &mut [f64],
    ) {
        let transition = square(&arguments[0]);
        let Some(by_shocks) = sum_of_powers(transition.transpose(), square(by)) else { return };
        let by_transition = (&by_shocks + by_shocks.transpose()) * transition * square(sum);
        for (position, slopes) in [by_transition, by_shocks].iter().enumerate() {
            gradients.get(position).into_iter().for_each(|own| own.copy_from_slice(slopes.as_slice()));
        }
    }
}
