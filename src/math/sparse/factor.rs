//! The numbers of a factor: elimination, solves, and their reverse-mode derivative (Smith, 1995).
//!
//! Batches hold `L D L'` with a unit diagonal, and the dense block holds `L L'`.

use std::ops::Range;

use fearless_simd::Level;
use fearless_simd::prelude::*;
use priorwise_samplers::simd::{Aligned, LANES, Lanes, dot, load, splat, store, vectorised};

use super::Pattern;
use super::pattern::{Batch, Indices, List};
use crate::math::dense::{self, Combination};
use crate::math::vector;

type Block = [f64; LANES];

#[inline(always)]
fn blocks(values: &[f64]) -> &[Block] {
    values.as_chunks().0
}

#[inline(always)]
fn blocks_mut(values: &mut [f64]) -> &mut [Block] {
    values.as_chunks_mut().0
}

/// The two passes over a batch's indices, for one instruction set.
#[derive(Clone, Copy)]
struct Kernels<'a, S> {
    simd: S,
    lists: &'a [List],
}

impl<S: Simd> Kernels<'_, S> {
    #[inline(always)]
    fn get(self, block: &Block) -> Lanes<S> {
        Lanes::load_array_ref(self.simd, block)
    }

    /// `target[indices - base] -= a * b`.
    #[inline(always)]
    fn scatter(self, indices: Indices, base: usize, target: &mut [f64], a: &[f64], b: &[f64]) {
        let factors = blocks(a).iter().zip(blocks(b));
        match indices {
            Indices::Same(index) => {
                let mut sum = splat(self.simd, 0.0);
                for (a, b) in factors {
                    sum = self.get(a).mul_add(self.get(b), sum);
                }
                target[index as usize - base] -= sum.reduce_sum();
            }
            Indices::Run(start) => {
                for (total, (a, b)) in blocks_mut(&mut target[start as usize - base..]).iter_mut().zip(factors) {
                    (-self.get(a)).mul_add(self.get(b), self.get(total)).store_array(total);
                }
            }
            Indices::List(offset) => {
                for (List { indices, is_run }, (a, b)) in self.lists[offset as usize..].iter().zip(factors) {
                    let (product, first) = (self.get(a) * self.get(b), indices[0] as usize - base);
                    if *is_run {
                        store(load(self.simd, target, first) - product, target, first);
                        continue;
                    }
                    for (&index, product) in indices.iter().zip(product.to_array()) {
                        target[index as usize - base] -= product;
                    }
                }
            }
        }
    }

    /// Gives `visit` the offset and the value of each block of `source[indices - base]`.
    #[inline(always)]
    fn gather(
        self,
        indices: Indices,
        base: usize,
        source: &[f64],
        width: usize,
        mut visit: impl FnMut(usize, Lanes<S>),
    ) {
        match indices {
            Indices::Same(index) => {
                let value = splat(self.simd, source[index as usize - base]);
                for block in 0..width / LANES {
                    visit(block * LANES, value);
                }
            }
            Indices::Run(start) => {
                for (block, values) in blocks(&source[start as usize - base..][..width]).iter().enumerate() {
                    visit(block * LANES, self.get(values));
                }
            }
            Indices::List(offset) => {
                for (block, List { indices, is_run }) in
                    self.lists[offset as usize..][..width / LANES].iter().enumerate()
                {
                    let values = match is_run {
                        true => load(self.simd, source, indices[0] as usize - base),
                        false => self.get(&std::array::from_fn(
                            #[inline(always)]
                            |lane| source[indices[lane] as usize - base],
                        )),
                    };
                    visit(block * LANES, values);
                }
            }
        }
    }

    /// Takes from each of the next `N` targets the inner product of `entry` and one of `others`.
    #[inline(always)]
    fn subtract_products<const N: usize>(
        self,
        targets: &[u32; N],
        base: usize,
        slots: &mut [f64],
        entry: &[f64],
        others: &[f64],
    ) {
        let (entry, mut sums) = (blocks(entry), [splat(self.simd, 0.0); N]);
        let others: [&[Block]; N] = std::array::from_fn(
            #[inline(always)]
            |k| &blocks(others)[k * entry.len()..][..entry.len()],
        );
        for (block, entry) in entry.iter().enumerate() {
            for k in 0..N {
                sums[k] = self.get(entry).mul_add(self.get(&others[k][block]), sums[k]);
            }
        }
        for k in 0..N {
            slots[targets[k] as usize - base] -= sums[k].reduce_sum();
        }
    }

    /// `total[at..] += a * b[at..]`, for one block.
    #[inline(always)]
    fn add_product(self, total: &mut [f64], at: usize, a: Lanes<S>, b: &[f64]) {
        store(a.mul_add(load(self.simd, b, at), load(self.simd, total, at)), total, at);
    }
}

/// One thread's matrix of a [`Pattern`], and then its factor.
pub(crate) struct Factor<'a> {
    pattern: &'a Pattern,
    level: Level,
    /// The matrix by slot. Elimination leaves `1 / sqrt(d)` in each batch's pivots, and `L` in its entries.
    values: Aligned,
    /// The derivative by each slot of the matrix.
    adjoint: Aligned,
    /// The dense block's factor, and `L⁻¹g` for it.
    lower: Vec<f64>,
    pull: Vec<f64>,
    /// The matrix's diagonal by position, before any update.
    diagonal: Vec<f64>,
    /// The greatest ratio of such an entry to its pivot, in the batches.
    cancellation: f64,
    by_lower: Vec<f64>,
    /// The derivatives by the targets of one batch's shared entries.
    table: Vec<f64>,
    scratch: [Aligned; 2],
}

impl<'a> Factor<'a> {
    pub fn new(pattern: &'a Pattern) -> Self {
        let (order, slots) = (pattern.dense.len(), pattern.last_slot() + 1 + LANES);
        let widest = pattern.batches.iter().map(|batch| batch.width).fold(order, usize::max);
        Self {
            pattern,
            level: Level::new(),
            values: Aligned::zeros(slots),
            adjoint: Aligned::zeros(slots),
            lower: vec![0.0; order * order],
            pull: vec![0.0; order],
            by_lower: vec![0.0; order * order],
            table: vec![0.0; pattern.batches.iter().map(|batch| 2 * batch.shared_targets.len()).max().unwrap_or(0)],
            diagonal: vec![0.0; pattern.dense.end + 1],
            cancellation: 1.0,
            scratch: [(); 2].map(|()| Aligned::zeros(widest)),
        }
    }

    /// Zeros, to be filled with the matrix.
    pub fn clear(&mut self) -> &mut [f64] {
        self.values.get_mut().fill(0.0);
        self.values.get_mut()
    }

    /// Returns `ln det(P) / 2`, which is not finite unless `P` is positive definite, and the last pivot.
    pub fn eliminate(&mut self) -> (f64, f64) {
        let (pattern, level) = (self.pattern, self.level);
        let (values, [inverse, entry]) = (self.values.get_mut(), self.scratch.each_mut().map(Aligned::get_mut));
        let order = pattern.dense.len();
        let given =
            values[pattern.dense_slot..].iter().step_by(order + 1).take(order).chain([&values[pattern.last_slot()]]);
        let diagonal = &mut self.diagonal;
        diagonal[pattern.dense.start..].iter_mut().zip(given).for_each(|(own, given)| *own = *given);
        for &Batch { first, width, ref slots, .. } in &pattern.batches {
            diagonal[first..][..width].copy_from_slice(&values[slots.start..][..width]);
        }
        let log_determinant;
        (log_determinant, self.cancellation) = vectorised!(level, simd => {
            let (kernels, mut logs) = (Kernels { simd, lists: &pattern.lists }, splat(simd, 0.0));
            let mut ratios = splat(simd, 1.0);
            for Batch { first, width, slots, targets, shared_targets, .. } in &pattern.batches {
                let (own, later) = values[slots.start..].split_at_mut(slots.len());
                let ((pivots, mut entries), entry) = (own.split_at_mut(*width), &mut entry[..*width]);
                let given = blocks(&diagonal[*first..]);
                for ((pivot, inverse), given) in blocks_mut(pivots).iter_mut().zip(blocks_mut(inverse)).zip(given) {
                    logs += vector::ln(kernels.get(pivot));
                    let root = splat(simd, 1.0) / kernels.get(pivot).sqrt();
                    root.store_array(pivot);
                    (root * root).store_array(inverse);
                    ratios = ratios.max(root * root * kernels.get(given));
                }
                let (mut targets, mut shared_targets) = (targets.iter(), &shared_targets[..]);
                while !entries.is_empty() {
                    for ((entry, given), inverse) in
                        blocks_mut(entry).iter_mut().zip(blocks(entries)).zip(blocks(inverse))
                    {
                        (kernels.get(given) * kernels.get(inverse)).store_array(entry);
                    }
                    if targets.len() > 0 {
                        for (other, &target) in entries.chunks_exact(*width).zip(&mut targets) {
                            kernels.scatter(target, slots.end, later, entry, other);
                        }
                    } else {
                        let (fours, rest) =
                            shared_targets.split_off(..entries.len() / width).unwrap_or_default().as_chunks::<4>();
                        for (group, targets) in fours.iter().enumerate() {
                            kernels.subtract_products(targets, slots.end, later, entry, &entries[4 * group * width..]);
                        }
                        for (other, &target) in entries[4 * fours.len() * width..].chunks_exact(*width).zip(rest) {
                            kernels.subtract_products(&[target], slots.end, later, entry, other);
                        }
                    }
                    let done;
                    (done, entries) = entries.split_at_mut(*width);
                    blocks_mut(done).iter_mut().zip(blocks(entry)).for_each(|(done, entry)| *done = *entry);
                }
            }
            (logs.reduce_sum(), ratios.to_array().into_iter().fold(1.0, f64::max))
        });
        if order == 0 {
            return (0.5 * log_determinant, values[pattern.last_slot()]);
        }
        let (square, rest) = values[pattern.dense_slot..].split_at(order * order);
        dense::cholesky(level, square, order, &mut self.lower);
        dense::solve(level, &self.lower, order, false, &rest[..order], &mut self.pull);
        let of_dense: f64 = self.lower.iter().step_by(order + 1).map(|root| root.ln()).sum();
        (0.5 * log_determinant + of_dense, rest[order] - dot(&self.pull, &self.pull))
    }

    /// The ratios of the dense block's diagonal to its pivots, summed.
    fn dense_cancellation(&self) -> f64 {
        let roots = self.lower.iter().step_by(self.pull.len() + 1);
        self.diagonal[self.pattern.dense.start..].iter().zip(roots).map(|(given, root)| given / (root * root)).sum()
    }

    /// Whether `f64` can hold the map from `z` to `u`. Each pivot must keep a digit after an update from every column,
    /// and the spacing of `u` must be far under its sd. That ratio is about `ε sqrt(s)`, for the last diagonal entry
    /// `s`.
    pub fn is_resolved(&self) -> bool {
        let last = self.pattern.dense.end;
        (last as f64 * self.pivot_rounding()).max(100.0 * f64::EPSILON * self.diagonal[last].abs().sqrt()) < 0.1
    }

    /// About the rounding error of the quadratic form and the log determinant at `z`, or a bound on it that is
    /// under `enough`. The factor is exact for a matrix whose entries are off by `ε sqrt(P_ii P_jj)` (Demmel, 1989),
    /// so the form is off by about `ε Σ P_ii u_i²`. `z` and `u` are read in the dense block alone.
    pub fn rounding(&mut self, z: &[f64], u: &[f64], enough: f64) -> f64 {
        let Range { start, end } = self.pattern.dense;
        let form = |diagonal: &[f64], u: &[f64]| diagonal.iter().zip(u).map(|(p, u)| p.abs() * u * u).sum::<f64>();
        let ratios = self.dense_cancellation();
        let bound = f64::EPSILON * self.cancellation * (1.0 + ratios + form(&self.diagonal[start..], &u[start..]));
        if bound < enough {
            return bound;
        }
        // An error in the log determinant is the mean of the form's over the dense block's spread.
        let mut shifted = vec![0.0; z.len()];
        shifted[start..end].iter_mut().zip(&z[start..]).for_each(|(shifted, z)| *shifted = z + 1.0_f64.copysign(*z));
        let mut whole = vec![0.0; u.len()];
        self.solve(&shifted, 1.0, &mut whole);
        f64::EPSILON * (self.cancellation + ratios + form(&self.diagonal, &whole))
    }

    /// About the relative rounding error of the pivots.
    pub fn pivot_rounding(&self) -> f64 {
        f64::EPSILON * (self.cancellation + self.dense_cancellation())
    }

    /// Writes the dense block's part of [`solve`](Self::solve), which needs no other.
    pub fn solve_dense(&mut self, z: &[f64], constant: f64, u: &mut [f64]) {
        let (own, order) = (self.pattern.dense.clone(), self.pattern.dense.len());
        let right = &mut self.scratch[0].get_mut()[..order];
        right
            .iter_mut()
            .zip(&z[own.clone()])
            .zip(&self.pull)
            .for_each(|((right, z), pull)| *right = z - constant * pull);
        u[own.end] = constant;
        dense::solve(self.level, &self.lower, order, true, right, &mut u[own]);
    }

    /// Writes `u = L⁻ᵀz + constant * mean`.
    pub fn solve(&mut self, z: &[f64], constant: f64, u: &mut [f64]) {
        self.solve_dense(z, constant, u);
        let (pattern, values) = (self.pattern, self.values.get());
        vectorised!(self.level, simd => {
            let kernels = Kernels { simd, lists: &pattern.lists };
            for &Batch { first, width, ref slots, ref rows, .. } in pattern.batches.iter().rev() {
                let ((roots, entries), (own, later)) =
                    (values[slots.clone()].split_at(width), u[first..].split_at_mut(width));
                for ((u, z), root) in blocks_mut(own).iter_mut().zip(blocks(&z[first..])).zip(blocks(roots)) {
                    (kernels.get(z) * kernels.get(root)).store_array(u);
                }
                for (entry, &row) in entries.chunks_exact(width).zip(rows) {
                    kernels.gather(row, first + width, later, width, #[inline(always)] |at, u| {
                        kernels.add_product(own, at, -u, entry)
                    });
                }
            }
        });
    }

    /// Writes the dense block's part of [`whiten`](Self::whiten), which needs no other.
    pub fn whiten_dense(&self, u: &mut [f64], z: &mut [f64]) {
        let own = self.pattern.dense.clone();
        u[own.end] = 1.0;
        for (k, (z, pull)) in z[own.clone()].iter_mut().zip(&self.pull).enumerate() {
            *z = pull + dot(&self.lower[k * (own.len() + 1)..(k + 1) * own.len()], &u[own.start + k..own.end]);
        }
    }

    /// The inverse of [`solve`](Self::solve) with a constant of 1.
    pub fn whiten(&self, u: &mut [f64], z: &mut [f64]) {
        self.whiten_dense(u, z);
        let (pattern, values) = (self.pattern, self.values.get());
        vectorised!(self.level, simd => {
            let kernels = Kernels { simd, lists: &pattern.lists };
            for &Batch { first, width, ref slots, ref rows, .. } in &pattern.batches {
                let ((roots, entries), own) = (values[slots.clone()].split_at(width), &mut z[first..][..width]);
                own.copy_from_slice(&u[first..][..width]);
                for (entry, &row) in entries.chunks_exact(width).zip(rows) {
                    kernels.gather(row, 0, u, width, #[inline(always)] |at, u| kernels.add_product(own, at, u, entry));
                }
                own.iter_mut().zip(roots).for_each(|(z, root)| *z /= root);
            }
        });
    }

    /// [`solve_forward`](Self::solve_forward) for a vector that is 0 before the dense block.
    pub fn solve_dense_forward(&mut self, vector: &mut [f64]) {
        let own = &mut vector[self.pattern.dense.clone()];
        let right = &mut self.scratch[0].get_mut()[..own.len()];
        right.copy_from_slice(own);
        dense::solve(self.level, &self.lower, own.len(), false, right, own);
    }

    /// Multiplies by `L⁻¹`, which turns a gradient by `u` into one by `z`.
    pub fn solve_forward(&mut self, vector: &mut [f64]) {
        let (pattern, values) = (self.pattern, self.values.get());
        vectorised!(self.level, simd => {
            let kernels = Kernels { simd, lists: &pattern.lists };
            for &Batch { first, width, ref slots, ref rows, .. } in &pattern.batches {
                let ((roots, entries), (own, later)) =
                    (values[slots.clone()].split_at(width), vector[first..].split_at_mut(width));
                for (entry, &row) in entries.chunks_exact(width).zip(&rows[..rows.len() - 1]) {
                    kernels.scatter(row, first + width, later, entry, own);
                }
                own.iter_mut().zip(roots).for_each(|(value, root)| *value *= root);
            }
        });
        self.solve_dense_forward(vector);
    }

    /// The derivative, by each slot of the matrix, of `f(u) - ln det(P) / 2 - weight * last pivot / 2`. Here
    /// `u` is what `solve` made of `z` with a constant of 1, and `by_z` is the gradient of `f`. Unless
    /// `reads_all`, `f` reads the dense block alone, and the rest of those vectors is not used.
    pub fn pull_back(&mut self, [z, u, by_z]: [&[f64]; 3], reads_all: bool, weight: f64) -> &[f64] {
        let (pattern, level, own, order) =
            (self.pattern, self.level, self.pattern.dense.clone(), self.pattern.dense.len());
        let (values, adjoint, table) = (self.values.get(), self.adjoint.get_mut(), &mut self.table);
        let [by_pull, spare] = self.scratch.each_mut().map(Aligned::get_mut);
        let (by_square, rest) = adjoint[pattern.dense_slot..].split_at_mut(order * order);
        rest[order] = -0.5 * weight;
        if order > 0 {
            let (u, by_z, by_g) = (&u[own.clone()], &by_z[own], &mut rest[..order]);
            by_pull.iter_mut().zip(&self.pull).zip(by_z).for_each(|((by, pull), by_z)| *by = weight * pull - by_z);
            dense::solve(level, &self.lower, order, true, &by_pull[..order], by_g);
            for (k, column) in self.by_lower.chunks_exact_mut(order).enumerate() {
                let (a, b) = (by_z[k], self.pull[k]);
                column.iter_mut().zip(u.iter().zip(&*by_g)).skip(k).for_each(|(by, (u, by_g))| *by = -u * a - by_g * b);
                column[k] -= self.lower[k * (order + 1)].recip();
            }
            dense::cholesky_pull_back(level, &self.lower, &self.by_lower, order, by_square);
        }
        vectorised!(level, simd => {
            let kernels = Kernels { simd, lists: &pattern.lists };
            for &Batch { first, width, own, ref slots, ref rows, ref targets, ref shared_targets, .. } in
                pattern.batches.iter().rev()
            {
                let (by_batch, later) = adjoint[slots.start..].split_at_mut(slots.len());
                let ((roots, entries), (by_pivots, by_entries)) =
                    (values[slots.clone()].split_at(width), by_batch.split_at_mut(width));
                // Each update takes l[a] l[b] d from its target, where l = entry / d.
                let (count, mut shared_targets) = (rows.len() - own, shared_targets.iter());
                for a in 0..count {
                    for (b, &target) in (a..count).zip(&mut shared_targets) {
                        let by = if a == b { -2.0 } else { -1.0 } * later[target as usize - slots.end];
                        (table[a * count + b], table[b * count + a]) = (by, by);
                    }
                }
                let (by_own, by_shared) = by_entries.split_at_mut(own * width);
                for (by, factors) in by_shared.chunks_exact_mut(width).zip(table.chunks_exact(count)) {
                    Combination { columns: &entries[own * width..], stride: width, factors, factor_stride: 1, count }
                        .write(simd, by);
                }
                by_own.fill(0.0);
                let mut targets = targets.iter();
                for (a, entry) in entries.chunks_exact(width).enumerate().take(own) {
                    let (by_own, by_others) = by_entries[a * width..].split_at_mut(width);
                    if let Some(&square) = targets.next() {
                        kernels.gather(square, slots.end, later, width, #[inline(always)] |at, by| {
                            kernels.add_product(by_own, at, by * -2.0, entry)
                        });
                    }
                    let others = entries[(a + 1) * width..].chunks_exact(width).zip(by_others.chunks_exact_mut(width));
                    for ((other, by_other), &target) in others.zip(&mut targets) {
                        kernels.gather(target, slots.end, later, width, #[inline(always)] |at, by| {
                            kernels.add_product(by_own, at, -by, other);
                            kernels.add_product(by_other, at, -by, entry);
                        });
                    }
                }
                blocks_mut(by_pivots).fill([0.0; LANES]);
                for (by, entry) in by_entries.chunks_exact(width).zip(entries.chunks_exact(width)) {
                    for ((by_pivot, by), entry) in blocks_mut(by_pivots).iter_mut().zip(blocks(by)).zip(blocks(entry)) {
                        kernels.get(by).mul_add(kernels.get(entry), kernels.get(by_pivot)).store_array(by_pivot);
                    }
                }
                for (block, (by_pivot, root)) in blocks_mut(by_pivots).iter_mut().zip(blocks(roots)).enumerate() {
                    let (root, at) = (kernels.get(root), first + block * LANES);
                    let mut total = root.mul_add(root, kernels.get(by_pivot)) * -0.5;
                    if reads_all {
                        let scaled = load(simd, by_z, at) * root;
                        total += scaled * (load(simd, z, at) * root * 0.5 - load(simd, u, at));
                        store(scaled, spare, block * LANES);
                    }
                    total.store_array(by_pivot);
                }
                for (by_entry, &row) in by_entries.chunks_exact_mut(width).zip(rows).filter(|_| reads_all) {
                    kernels.gather(row, 0, u, width, #[inline(always)] |at, u| kernels.add_product(by_entry, at, -u, spare));
                }
            }
        });
        adjoint
    }
}
