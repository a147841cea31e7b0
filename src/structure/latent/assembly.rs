//! From the monomials to the slots of one block's factor.
//!
//! Each slot is a sum of coefficients times monomials. The latent values outside the block are held, and so
//! belong to the constant: they enter the coefficients of its last row.

use priorwise_samplers::simd::{LANES, add_scaled_in, dot_in, vectorised};
use rayon::prelude::*;

use super::form::{ONE, UNIT};
use super::matrix::Key;
use crate::math::sparse::{Compressed, Slots};

/// Where a latent column is for this block.
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// At this position of the factor.
    Inside(u32),
    /// Held, at this unconstrained coordinate.
    Held(u32),
}

/// Consecutive slots that share a monomial.
struct Run {
    monomial: usize,
    slot: usize,
    len: usize,
}

pub(super) struct Assembly {
    /// The coefficients are those of the runs, and then those of the single slots with their monomials.
    runs: Vec<Run>,
    singles: Vec<(u32, u32)>,
    /// The coefficients are the sum of these, the held values times a matrix, and the held values' products.
    pub base: Vec<f64>,
    linear: Compressed,
    /// The coefficient of each column of that matrix.
    targets: Vec<u32>,
    /// The coefficient, the two coordinates and the factor.
    quadratic: Vec<(u32, [u32; 2], f64)>,
    /// For each key of the matrix, its place among `base`, `linear` and `quadratic` end to end.
    places: Vec<u32>,
    is_doubled: Vec<bool>,
}

impl Assembly {
    /// `last` is the position of the constant.
    pub fn new(keys: &[Key], columns: &[Column], slots: &Slots, last: u32) -> Self {
        let place = |column: u32| match columns.get(column as usize) {
            Some(&Column::Inside(position)) => (position, ONE),
            Some(&Column::Held(coordinate)) => (last, coordinate),
            None => (last, ONE),
        };
        let mut is_doubled = Vec::with_capacity(keys.len());
        let item = |(key, index): (&Key, u32)| {
            let ((a, first), (b, second)) = (place(key.row), place(key.column));
            // The last pivot takes both triangles.
            is_doubled.push(a == b && key.row != key.column);
            ((key.monomial, slots.of(a, b)), [first.min(second), first.max(second)], index)
        };
        let mut items: Vec<_> = keys.iter().zip(0..).map(item).collect();
        items.extend(slots.padding.iter().map(|&slot| ((UNIT, slot), [ONE; 2], ONE)));
        items.par_sort_unstable();

        let is_near = |a: (u32, u32), b: (u32, u32)| a.0 == b.0 && b.1 - a.1 <= LANES as u32;
        let span = |group: &[((u32, u32), [u32; 2], u32)]| (group[group.len() - 1].0.1 - group[0].0.1) as usize + 1;
        let (long, short): (Vec<_>, Vec<_>) =
            items.chunk_by(|a, b| is_near(a.0, b.0)).partition(|group| span(group) >= LANES);
        let (mut runs, mut singles, mut coefficients, mut len) =
            (Vec::new(), Vec::new(), Vec::with_capacity(items.len()), 0);
        for group in &long {
            let (monomial, slot) = group[0].0;
            runs.push(Run {
                monomial: monomial as usize,
                slot: slot as usize,
                len: span(group).next_multiple_of(LANES),
            });
            coefficients.extend(group.iter().map(|item| len + item.0.1 - slot));
            len += span(group).next_multiple_of(LANES) as u32;
        }
        for same in short.iter().flat_map(|group| group.chunk_by(|a, b| a.0 == b.0)) {
            singles.push(same[0].0);
            coefficients.extend(same.iter().map(|_| len));
            len += 1;
        }

        let all = || long.iter().chain(&short).flat_map(|group| *group).zip(coefficients.iter().copied());
        let linear_len = items.iter().filter(|item| item.1[0] != ONE && item.1[1] == ONE).count();
        let (mut base, mut places, mut quadratic) = (vec![0.0; len as usize], vec![0; keys.len()], Vec::new());
        let (mut targets, mut linear) = (Vec::new(), Compressed::new());
        for (&(_, pair, key), coefficient) in all() {
            match pair {
                _ if key == ONE => base[coefficient as usize] = 1.0,
                [ONE, _] => places[key as usize] = coefficient,
                [coordinate, ONE] => {
                    if targets.last() != Some(&coefficient) {
                        targets.push(coefficient);
                        linear.begin_column();
                    }
                    places[key as usize] = len + linear.values.len() as u32;
                    linear.push(coordinate, 0.0);
                }
                _ => {
                    places[key as usize] = len + (linear_len + quadratic.len()) as u32;
                    quadratic.push((coefficient, pair, 0.0));
                }
            }
        }
        Self { runs, singles, base, linear, targets, quadratic, places, is_doubled }
    }

    /// Takes the value of each key.
    pub fn set(&mut self, values: &[f64]) {
        let (base, linear) = (&mut self.base, &mut self.linear.values);
        for ((&place, &is_doubled), &value) in self.places.iter().zip(&self.is_doubled).zip(values) {
            let (place, value) = (place as usize, if is_doubled { 2.0 * value } else { value });
            match place.checked_sub(base.len()) {
                None => base[place] = value,
                Some(place) if place < linear.len() => linear[place] = value,
                Some(place) => self.quadratic[place - linear.len()].2 = value,
            }
        }
    }

    /// Writes the coefficients for other values of the keys, in a block that holds nothing.
    pub fn write_base(&self, values: &[f64], base: &mut Vec<f64>) {
        base.clone_from(&self.base);
        self.places.iter().zip(values).for_each(|(&place, &value)| base[place as usize] = value);
    }

    pub fn holds_any(&self) -> bool {
        !(self.targets.is_empty() && self.quadratic.is_empty())
    }

    /// Writes the coefficients, given the held values among the unconstrained coordinates `x`.
    pub fn condition(&self, x: &[f64], coefficients: &mut Vec<f64>) {
        coefficients.clone_from(&self.base);
        for (column, &target) in self.targets.iter().enumerate() {
            coefficients[target as usize] += self.linear.entries(column).map(|(held, it)| it * x[held]).sum::<f64>();
        }
        for same in self.quadratic.chunk_by(|a, b| a.0 == b.0) {
            coefficients[same[0].0 as usize] +=
                same.iter().map(|&(_, [a, b], factor)| factor * x[a as usize] * x[b as usize]).sum::<f64>();
        }
    }

    /// Adds the matrix to `slots`.
    pub fn assemble(&self, mut coefficients: &[f64], monomials: &[f64], slots: &mut [f64]) {
        vectorised!(fearless_simd::Level::new(), simd => {
            for &Run { monomial, slot, len } in &self.runs {
                add_scaled_in(simd, &mut slots[slot..slot + len], monomials[monomial], coefficients);
                coefficients = &coefficients[len..];
            }
        });
        for (&(monomial, slot), coefficient) in self.singles.iter().zip(coefficients) {
            slots[slot as usize] += coefficient * monomials[monomial as usize];
        }
    }

    /// The chain rule: adds to the derivative by each monomial.
    pub fn pull_back(&self, mut coefficients: &[f64], by_slot: &[f64], by_monomial: &mut [f64]) {
        vectorised!(fearless_simd::Level::new(), simd => {
            for &Run { monomial, slot, len } in &self.runs {
                by_monomial[monomial] += dot_in(simd, &by_slot[slot..slot + len], coefficients);
                coefficients = &coefficients[len..];
            }
        });
        for (&(monomial, slot), coefficient) in self.singles.iter().zip(coefficients) {
            by_monomial[monomial as usize] += coefficient * by_slot[slot as usize];
        }
    }

    /// The same for the value of each key, with 0 for those of held values.
    pub fn by_value(&self, monomials: &[f64], by_slot: &[f64]) -> Vec<f64> {
        let of_runs = self.runs.iter().flat_map(|run| (run.slot..run.slot + run.len).map(|slot| (run.monomial, slot)));
        let all = of_runs.chain(self.singles.iter().map(|&(monomial, slot)| (monomial as usize, slot as usize)));
        let by_coefficient: Vec<f64> = all.map(|(monomial, slot)| monomials[monomial] * by_slot[slot]).collect();
        self.places.iter().map(|&place| by_coefficient.get(place as usize).copied().unwrap_or(0.0)).collect()
    }

    /// Roughly the nanoseconds that [`assemble`](Self::assemble) takes.
    pub fn cost(&self) -> f64 {
        0.15 * self.base.len() as f64 + 3.0 * self.runs.len() as f64 + self.singles.len() as f64
    }
}
