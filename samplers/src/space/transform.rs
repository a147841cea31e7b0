//! The bijection between each support and unconstrained space, with its Jacobian and derivative.
//!
//! Every function takes the elements of one parameter. Integers map to themselves.

use super::{Support, cholesky};

impl Support {
    /// Writes the natural values of `unconstrained`, and returns the log Jacobian determinant.
    pub fn constrain(self, unconstrained: &[f64], natural: &mut [f64]) -> f64 {
        match self {
            Self::Real | Self::Integers(..) => {
                natural.copy_from_slice(unconstrained);
                0.0
            }
            Self::Simplex | Self::SimplexRows(_) => {
                self.sticks(natural.len()).map(|stick| stick.constrain(unconstrained, natural)).sum()
            }
            Self::Ordered | Self::PositiveOrdered => {
                let mut lower = self.bounds().0;
                let elements = unconstrained.iter().zip(natural).map(|(&u, x)| {
                    let (value, log_jacobian) = constrain_one(u, (lower, f64::INFINITY));
                    (*x, lower) = (value, value);
                    log_jacobian
                });
                elements.sum()
            }
            Self::CholeskyCorrelation => cholesky::constrain_correlation(unconstrained, natural),
            Self::CholeskyCovariance => cholesky::constrain_covariance(unconstrained, natural),
            _ => {
                let bounds = self.bounds();
                let elements = unconstrained.iter().zip(natural).map(|(&u, x)| {
                    let (value, log_jacobian) = constrain_one(u, bounds);
                    *x = value;
                    log_jacobian
                });
                elements.sum()
            }
        }
    }

    /// The inverse of [`constrain`](Self::constrain), for values inside the support.
    pub fn unconstrain(self, natural: &[f64], unconstrained: &mut [f64]) {
        match self {
            Self::Real | Self::Integers(..) => unconstrained.copy_from_slice(natural),
            Self::Simplex | Self::SimplexRows(_) => {
                for stick in self.sticks(natural.len()) {
                    let mut later = 0.0;
                    for index in (0..stick.breaks).rev() {
                        later += natural[stick.element(index + 1)];
                        unconstrained[stick.coordinate(index)] =
                            natural[stick.element(index)].ln() - later.ln() + stick.offset(index);
                    }
                }
            }
            Self::Ordered | Self::PositiveOrdered => {
                let mut lower = self.bounds().0;
                for (&x, u) in natural.iter().zip(unconstrained) {
                    *u = unconstrain_one(x, (lower, f64::INFINITY));
                    lower = x;
                }
            }
            Self::CholeskyCorrelation => cholesky::unconstrain_correlation(natural, unconstrained),
            Self::CholeskyCovariance => cholesky::unconstrain_covariance(natural, unconstrained),
            _ => {
                for (&x, u) in natural.iter().zip(unconstrained) {
                    *u = unconstrain_one(x, self.bounds());
                }
            }
        }
    }

    /// The chain rule: from the gradient of `f` in natural coordinates, writes the unconstrained
    /// gradient of `f + jacobian_weight * log Jacobian`. Integers get 0.
    pub fn pull_back(
        self,
        unconstrained: &[f64],
        natural: &[f64],
        natural_gradient: &[f64],
        jacobian_weight: f64,
        gradient: &mut [f64],
    ) {
        match self {
            Self::Real => gradient.copy_from_slice(natural_gradient),
            Self::Integers(..) => gradient.fill(0.0),
            Self::Simplex | Self::SimplexRows(_) => {
                // The log Jacobian is the sum of the logs of all elements.
                let by_log = |element: usize| natural_gradient[element] * natural[element] + jacobian_weight;
                for stick in self.sticks(natural.len()) {
                    let mut later = 0.0;
                    for index in (0..stick.breaks).rev() {
                        later += by_log(stick.element(index + 1));
                        let share = Split::at(unconstrained[stick.coordinate(index)] - stick.offset(index));
                        gradient[stick.coordinate(index)] =
                            by_log(stick.element(index)) * share.rest - later * share.part;
                    }
                }
            }
            Self::Ordered | Self::PositiveOrdered => {
                let mut later = 0.0;
                for (index, slope) in gradient.iter_mut().enumerate().rev() {
                    later += natural_gradient[index];
                    let is_free = index == 0 && self == Self::Ordered;
                    *slope = if is_free { later } else { later * unconstrained[index].exp() + jacobian_weight };
                }
            }
            Self::CholeskyCorrelation => {
                cholesky::pull_back_correlation(unconstrained, natural, natural_gradient, jacobian_weight, gradient);
            }
            Self::CholeskyCovariance => {
                cholesky::pull_back_covariance(natural, natural_gradient, jacobian_weight, gradient);
            }
            _ => {
                for ((slope, &u), by_natural) in gradient.iter_mut().zip(unconstrained).zip(natural_gradient) {
                    let (value_slope, jacobian_slope) = slopes_of_one(u, self.bounds());
                    *slope = by_natural * value_slope + jacobian_weight * jacobian_slope;
                }
            }
        }
    }

    fn sticks(self, elements: usize) -> impl Iterator<Item = Stick> {
        let rows = self.simplices(elements);
        (0..rows).map(move |row| Stick { row, rows, breaks: elements / rows - 1 })
    }
}

/// The logistic function and its complement, each at full relative precision.
struct Split {
    part: f64,
    rest: f64,
}

impl Split {
    fn at(u: f64) -> Self {
        let tail = (-u.abs()).exp();
        let (small, large) = (tail / (1.0 + tail), 1.0 / (1.0 + tail));
        if u < 0.0 { Self { part: small, rest: large } } else { Self { part: large, rest: small } }
    }

    /// The logs of `part` and `rest`, which stay finite where those underflow.
    fn logs(&self, u: f64) -> (f64, f64) {
        let log_large = self.part.max(self.rest).ln();
        (log_large + u.min(0.0), log_large - u.max(0.0))
    }
}

fn constrain_one(u: f64, (lower, upper): (f64, f64)) -> (f64, f64) {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => (u, 0.0),
        (true, false) => (lower + u.exp(), u),
        (false, true) => (upper - u.exp(), u),
        (true, true) => {
            let (width, share) = (upper - lower, Split::at(u));
            let value = if u < 0.0 { lower + width * share.part } else { upper - width * share.rest };
            let (log_part, log_rest) = share.logs(u);
            (value, width.ln() + log_part + log_rest)
        }
    }
}

fn unconstrain_one(x: f64, (lower, upper): (f64, f64)) -> f64 {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => x,
        (true, false) => (x - lower).ln(),
        (false, true) => (upper - x).ln(),
        (true, true) => (x - lower).ln() - (upper - x).ln(),
    }
}

/// The derivatives of the two results of `constrain_one`.
fn slopes_of_one(u: f64, (lower, upper): (f64, f64)) -> (f64, f64) {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => (1.0, 0.0),
        (true, false) => (u.exp(), 1.0),
        (false, true) => (-u.exp(), 1.0),
        (true, true) => {
            let Split { part, rest } = Split::at(u);
            ((upper - lower) * part * rest, rest - part)
        }
    }
}

/// One simplex, as a row of a matrix. It is made by stick breaking, under which the coordinates of
/// a Dirichlet are independent.
struct Stick {
    row: usize,
    rows: usize,
    breaks: usize,
}

impl Stick {
    fn element(&self, index: usize) -> usize {
        self.row + self.rows * index
    }

    fn coordinate(&self, index: usize) -> usize {
        self.row * self.breaks + index
    }

    /// Centres the breaks, so that the origin maps to the uniform vector.
    fn offset(&self, index: usize) -> f64 {
        ((self.breaks - index) as f64).ln()
    }

    fn constrain(&self, unconstrained: &[f64], natural: &mut [f64]) -> f64 {
        let (mut left, mut log_left, mut log_jacobian) = (1.0, 0.0, 0.0);
        for index in 0..self.breaks {
            let centred = unconstrained[self.coordinate(index)] - self.offset(index);
            let share = Split::at(centred);
            let (log_part, log_rest) = share.logs(centred);
            natural[self.element(index)] = left * share.part;
            log_jacobian += log_left + log_part;
            left *= share.rest;
            log_left += log_rest;
        }
        natural[self.element(self.breaks)] = left;
        log_jacobian + log_left
    }
}
