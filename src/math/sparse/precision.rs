//! A symmetric matrix that is given as a list of entries, as the precision of a normal vector.

use super::{Elimination, Factor, Pattern};

/// The most nanoseconds of one factor.
const MOST_COST: f64 = 1e10;

/// The places of the entries. Each pair stands for itself and its mirror image, and entries in one place add up.
pub(crate) struct SparsePrecision {
    pattern: Pattern,
    slots: Vec<u32>,
    padding: Vec<u32>,
}

/// Its factor for some values of the entries.
pub(crate) struct Factored<'a> {
    precision: &'a SparsePrecision,
    factor: Factor<'a>,
    pub log_determinant: f64,
}

impl SparsePrecision {
    /// `None` if the factor would be too large. The indices are under `len`.
    pub fn new(len: usize, entries: &[[usize; 2]]) -> Option<Self> {
        let mut neighbours = vec![Vec::new(); len];
        for &[a, b] in entries.iter().filter(|[a, b]| a != b) {
            neighbours[a].push(b as u32);
            neighbours[b].push(a as u32);
        }
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
        }
        let (pattern, slots) = Pattern::new(&Elimination::new(neighbours, |_| false, MOST_COST)?);
        let own = entries.iter().map(|&[a, b]| slots.of(pattern.positions[a], pattern.positions[b])).collect();
        Some(Self { pattern, slots: own, padding: slots.padding })
    }

    pub fn entry_count(&self) -> usize {
        self.slots.len()
    }

    /// `None` unless the matrix is positive definite.
    pub fn factor(&self, values: &[f64]) -> Option<Factored<'_>> {
        let mut factor = Factor::new(&self.pattern);
        let all = factor.clear();
        self.padding.iter().for_each(|&slot| all[slot as usize] = 1.0);
        self.slots.iter().zip(values).for_each(|(&slot, value)| all[slot as usize] += value);
        let log_determinant = 2.0 * factor.eliminate().0;
        log_determinant.is_finite().then_some(Factored { precision: self, factor, log_determinant })
    }
}

impl Factored<'_> {
    /// The derivative of the log determinant by each entry. For one on the diagonal, that is the variance.
    pub fn slopes(&mut self) -> Vec<f64> {
        let zeros = vec![0.0; self.precision.pattern.vector_len()];
        let by_slot = self.factor.pull_back([&zeros; 3], false, 0.0);
        self.precision.slots.iter().map(|&slot| -2.0 * by_slot[slot as usize]).collect()
    }

    /// Turns standard normal values into a draw.
    pub fn colour(&mut self, values: &mut [f64]) {
        self.transform(values, false);
    }

    /// Multiplies by the covariance.
    pub fn solve(&mut self, values: &mut [f64]) {
        self.transform(values, true);
    }

    fn transform(&mut self, values: &mut [f64], is_solve: bool) {
        let pattern = &self.precision.pattern;
        let [mut z, mut u] = [(); 2].map(|()| vec![0.0; pattern.vector_len()]);
        values.iter().zip(&pattern.positions).for_each(|(&value, &at)| z[at as usize] = value);
        if is_solve {
            self.factor.solve_forward(&mut z);
        }
        self.factor.solve(&z, 0.0, &mut u);
        values.iter_mut().zip(&pattern.positions).for_each(|(value, &at)| *value = u[at as usize]);
    }
}
