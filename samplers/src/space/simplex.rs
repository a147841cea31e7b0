//! Stick breaking, under which the coordinates of a Dirichlet are independent.
//!
//! Break `k` of `K` takes the share `logistic(u[k] - ln(K - k))` of what is left, so the origin maps to
//! the uniform vector. The log Jacobian is the sum of the logs of all elements.

use super::transform::Split;

/// The rows of a matrix, each a simplex. Elements go by column, and coordinates by row.
#[derive(Clone, Copy, Debug)]
pub struct Simplices {
    /// The number of simplices.
    pub rows: usize,
    /// The coordinates of each: one fewer than its elements.
    pub breaks: usize,
}

impl Simplices {
    /// What is taken from the coordinate of this break.
    pub fn offset(self, index: usize) -> f64 {
        ((self.breaks - index) as f64).ln()
    }

    /// Writes the log of each element, which is finite however small that is.
    pub fn logs(self, unconstrained: &[f64], logs: &mut [f64]) {
        let of_break = |index: usize| {
            let offset = self.offset(index);
            move |coordinate: usize| {
                let centred = unconstrained[coordinate] - offset;
                Split::at(centred).logs(centred)
            }
        };
        self.join(of_break, logs);
    }

    /// The same, from the logs of the share that each coordinate takes and of the share that it leaves.
    /// `of_break` is called once for each break, and gives a function of the coordinate.
    #[inline]
    pub fn join<F: Fn(usize) -> (f64, f64)>(self, of_break: impl Fn(usize) -> F, logs: &mut [f64]) {
        let (logs, left) = logs.split_at_mut(self.rows * self.breaks);
        left.fill(0.0);
        for index in 0..self.breaks {
            let of_coordinate = of_break(index);
            for (row, left) in left.iter_mut().enumerate() {
                let (log_part, log_rest) = of_coordinate(row * self.breaks + index);
                logs[row + self.rows * index] = *left + log_part;
                *left += log_rest;
            }
        }
    }

    /// The inverse of [`logs`](Self::logs).
    pub fn unconstrain(self, log: impl Fn(usize) -> f64, unconstrained: &mut [f64]) {
        for row in 0..self.rows {
            let mut later = log(row + self.rows * self.breaks);
            for index in (0..self.breaks).rev() {
                let own = log(row + self.rows * index);
                unconstrained[row * self.breaks + index] = own - later + self.offset(index);
                later = own.max(later) + (-(own - later).abs()).exp().ln_1p();
            }
        }
    }

    /// The chain rule, from the derivative by the log of each element.
    pub fn pull_back(self, unconstrained: &[f64], by_log: impl Fn(usize) -> f64, gradient: &mut [f64]) {
        self.pull_back_to_breaks(by_log, |coordinate, by_part, by_rest| {
            let share = Split::at(unconstrained[coordinate] - self.offset(coordinate % self.breaks));
            gradient[coordinate] = by_part * share.rest - by_rest * share.part;
        });
    }

    /// The chain rule of [`join`](Self::join). `write` takes each coordinate with the derivatives by its two logs.
    #[inline]
    pub fn pull_back_to_breaks(self, by_log: impl Fn(usize) -> f64, mut write: impl FnMut(usize, f64, f64)) {
        for row in 0..self.rows {
            let mut later = 0.0;
            for index in (0..self.breaks).rev() {
                later += by_log(row + self.rows * (index + 1));
                write(row * self.breaks + index, by_log(row + self.rows * index), later);
            }
        }
    }
}
