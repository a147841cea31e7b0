//! One implicit step, by extrapolation of the linearly implicit Euler method (Hairer and Wanner, Solving Ordinary
//! Differential Equations II, IV.9).
//!
//! It keeps its order with any matrix for the Jacobian, so that of the states serves the sensitivities too.

use std::array::from_fn;

use nalgebra::DMatrix;

use super::control::Trial;
use crate::compiler::graph::{Dual, System};

pub(super) const ORDER: usize = 6;
/// A very fast state lags its drivers by one part, and its sensitivities lag it by another. With fewer parts than that,
/// the error does not follow the series that extrapolation relies on.
const FEWEST_PARTS: usize = 3;

/// Rows are multiplied by `scales`, or a pivot would pass a large state's rounding to a small one.
pub(super) fn extrapolate(
    (system, slots): (&System, &mut [Dual]),
    (states, time): (&[Dual], f64),
    (jacobian, scales): (&DMatrix<f64>, &[f64]),
    step: f64,
    trial: &mut Trial,
) {
    let (count, width) = (states.len(), Dual::default().len());
    // The table holds changes from `states`, which keeps their digits.
    let (mut table, mut change) = (Vec::<DMatrix<f64>>::with_capacity(ORDER), DMatrix::zeros(count, width));
    for parts in FEWEST_PARTS..FEWEST_PARTS + ORDER {
        let (part, mut total) = (step / parts as f64, DMatrix::<f64>::zeros(count, width));
        let factor =
            jacobian.map_with_location(|row, column, it| scales[row] * (f64::from(row == column) - part * it)).lu();
        for done in 1..=parts {
            for (state, slot) in slots[..count].iter_mut().enumerate() {
                *slot = from_fn(|k| states[state][k] + total[(state, k)]);
            }
            slots[count][0] = time + done as f64 * part;
            system.evaluate(0, slots, &mut trial.errors);
            for (k, column) in change.as_mut_slice().chunks_exact_mut(count).enumerate() {
                for ((change, rate), scale) in column.iter_mut().zip(&trial.errors).zip(scales) {
                    *change = part * scale * rate[k];
                }
            }
            if !factor.solve_mut(&mut change) {
                change.fill(f64::NAN);
            }
            total += &change;
        }
        // Aitken and Neville's rule, which leaves the highest order first.
        table.push(total);
        for row in (0..parts - FEWEST_PARTS).rev() {
            let (lower, higher) = table.split_at_mut(row + 1);
            let gain = (parts as f64 / (row + FEWEST_PARTS) as f64 - 1.0).recip();
            lower[row].zip_apply(&higher[0], |old, new| *old = new + (new - *old) * gain);
        }
    }
    for (state, start) in states.iter().enumerate() {
        trial.states[state] = from_fn(|k| start[k] + table[0][(state, k)]);
        trial.errors[state] = from_fn(|k| table[0][(state, k)] - table[1][(state, k)]);
    }
}
