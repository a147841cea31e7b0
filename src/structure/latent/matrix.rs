//! The matrix `M` of a log density `-x'Mx / 2` at `x = (u, 1)`, as numbers times monomials. It is found by
//! sparse products, after which no evaluation passes over the rows.

use rayon::prelude::*;

use super::form::{Entry, Monomials, ONE, UNIT};
use crate::compiler::graph::FastMap;
use crate::math::sparse::Compressed;

/// The products of two entries that the rows may hold, for each entry and beyond that.
const BUDGET: (usize, usize) = (256, 1 << 21);

/// The rows of two matrices `A` and `B`, for the sum `x'A'Bx`. Their columns are the distinct pairs of a
/// latent column and a monomial.
pub(super) struct Sides {
    pairs: Vec<(u32, u32)>,
    /// For each latent column and then the constant, its first pair. Any others are hashed.
    first: Vec<u32>,
    others: FastMap<(u32, u32), u32>,
    /// `A'` and `B'`.
    rows: [Compressed; 2],
    products: usize,
}

impl Sides {
    pub fn new(latent: usize) -> Self {
        let rows = [(); 2].map(|()| Compressed::new());
        // The first pair is kept for the linear part of an approximation.
        Self { pairs: vec![(ONE, UNIT)], first: vec![0; latent + 1], others: FastMap::default(), rows, products: 0 }
    }

    fn extend(&mut self, side: usize, entries: impl IntoIterator<Item = Entry>) -> usize {
        let Self { pairs, first, others, rows, .. } = self;
        let (rows, last) = (&mut rows[side], first.len() - 1);
        for Entry { column, monomial, value } in entries {
            let own = &mut first[last.min(column as usize)];
            let known = if *own == 0 || pairs[*own as usize].1 == monomial {
                own
            } else {
                others.entry((column, monomial)).or_default()
            };
            if *known == 0 {
                *known = pairs.len() as u32;
                pairs.push((column, monomial));
            }
            rows.push(*known, value);
        }
        rows.range(rows.columns() - 1).len()
    }

    pub fn push(&mut self, left: impl IntoIterator<Item = Entry>, right: &[Entry]) {
        self.rows.iter_mut().for_each(Compressed::begin_column);
        self.fill(left, right);
    }

    fn fill(&mut self, left: impl IntoIterator<Item = Entry>, right: &[Entry]) {
        self.products += self.extend(0, left) * self.extend(1, right.iter().copied());
    }

    /// Adds the row of a predictor, whose weights [`Matrix::approximate`] sets and these monomials multiply.
    pub fn push_predictor(
        &mut self,
        predictor: &[Entry],
        [of_curvature, of_slope]: [u32; 2],
        monomials: &mut Monomials,
    ) {
        self.pairs[0].1 = of_slope;
        self.rows.iter_mut().for_each(Compressed::begin_column);
        self.rows[0].push(0, 0.0);
        self.fill(predictor.iter().map(|entry| entry.times(Entry::constant(of_curvature, 1.0), monomials)), predictor);
    }

    pub fn entries(&self) -> usize {
        self.rows[1].values.len()
    }
}

/// `A'B`, with `A'` and `B`.
#[derive(Clone)]
struct Product {
    sides: [Compressed; 2],
    result: Compressed,
}

impl Product {
    /// With the place in the matrix of each entry of the result.
    fn new(sides: Sides, monomials: &mut Monomials) -> Option<(Self, Vec<Key>)> {
        (sides.products <= BUDGET.0 * sides.entries() + BUDGET.1).then_some(())?;
        let Sides { pairs, rows: [left, right], .. } = sides;
        let right = { right }.transpose(pairs.len());
        let result = left.product_pattern(pairs.len(), &right);
        let mut keys = Vec::with_capacity(result.values.len());
        for (column, &(b, second)) in pairs.iter().enumerate() {
            let rows = result.rows(column).map(|row| pairs[row]);
            keys.extend(rows.map(|(a, first)| Key {
                row: a.max(b),
                column: a.min(b),
                monomial: monomials.product(first, second),
            }));
        }
        Some((Self { sides: [left, right], result }, keys))
    }

    fn multiply(&mut self) -> &[f64] {
        let Self { sides: [left, right], result } = self;
        left.multiply(result.columns(), right, result);
        &result.values
    }
}

/// The place of a number in the lower triangle, and the monomial that it multiplies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub row: u32,
    pub column: u32,
    pub monomial: u32,
}

impl Key {
    /// What an entry of `A'B` adds to this one, for each unit.
    fn share(self) -> f64 {
        if self.row == self.column { -2.0 } else { -1.0 }
    }
}

#[derive(Clone)]
pub(super) struct Matrix {
    /// Sorted and distinct.
    pub keys: Vec<Key>,
    /// The part of the quadratic terms.
    pub exact: Vec<f64>,
    /// The product for the predictors, the key of each of its entries, and their rows before any weighting.
    predictors: (Product, Vec<u32>, Vec<f64>),
}

impl Matrix {
    pub fn new(exact: Sides, predictors: Sides, monomials: &mut Monomials) -> Option<Self> {
        let (mut product, mut all) = Product::new(exact, monomials)?;
        let values = product.multiply().to_vec();
        drop(product);
        let (product, more) = Product::new(predictors, monomials)?;
        let (mut keys, mut exact, mut places) = (Vec::new(), Vec::new(), vec![0; more.len()]);
        all.extend(more);
        let mut all: Vec<(Key, u32)> = all.into_iter().zip(0..).collect();
        all.par_sort_unstable();
        for same in all.chunk_by(|a, b| a.0 == b.0) {
            let (key, sources) = (same[0].0, same.iter().map(|it| it.1 as usize));
            sources
                .clone()
                .filter_map(|source| source.checked_sub(values.len()))
                .for_each(|own| places[own] = keys.len() as u32);
            exact.push(key.share() * sources.filter_map(|source| values.get(source)).sum::<f64>());
            keys.push(key);
        }
        let rows = product.sides[0].values.clone();
        Some(Self { keys, exact, predictors: (product, places, rows) })
    }

    /// The value for each key, if each predictor `t` adds `slope t - curvature t² / 2` to the log density.
    pub fn approximate(&mut self, curvatures: &[f64], slopes: &[f64]) -> Vec<f64> {
        let (product, places, rows) = &mut self.predictors;
        let left = &mut product.sides[0];
        for (row, (curvature, slope)) in curvatures.iter().zip(slopes).enumerate() {
            let (own, weighted) = (left.range(row), &mut left.values);
            weighted[own.clone()]
                .iter_mut()
                .zip(&rows[own.clone()])
                .for_each(|(weighted, value)| *weighted = -0.5 * curvature * value);
            weighted[own.start] = *slope;
        }
        let mut values = self.exact.clone();
        for (&place, entry) in places.iter().zip(product.multiply()) {
            values[place as usize] += self.keys[place as usize].share() * entry;
        }
        values
    }

    /// The variance of each predictor, from the derivative of `-ln det(P) / 2` by the value of each key.
    pub fn variances(&self, by_value: &[f64]) -> Vec<f64> {
        let (Product { sides: [left, right], result }, places, rows) = &self.predictors;
        let (mut variances, mut by_column) = (vec![0.0; left.columns()], vec![0.0; result.columns()]);
        for column in 0..result.columns() {
            for (pair, &place) in result.rows(column).zip(&places[result.range(column)]) {
                by_column[pair] = self.keys[place as usize].share() * by_value[place as usize];
            }
            for (row, value) in right.entries(column) {
                let entries = left.rows(row).zip(&rows[left.range(row)]);
                variances[row] += value * entries.map(|(pair, entry)| by_column[pair] * entry).sum::<f64>();
            }
        }
        variances
    }

    /// For each of the latent columns that `index` numbers, the others that it shares an entry with.
    pub fn neighbours(&self, len: usize, index: impl Fn(u32) -> Option<u32>) -> Vec<Vec<u32>> {
        let mut neighbours = vec![Vec::new(); len];
        for same in self.keys.chunk_by(|a, b| (a.row, a.column) == (b.row, b.column)) {
            if let Some((a, b)) = index(same[0].row).zip(index(same[0].column)).filter(|(a, b)| a != b) {
                neighbours[a as usize].push(b);
                neighbours[b as usize].push(a);
            }
        }
        neighbours
    }
}
