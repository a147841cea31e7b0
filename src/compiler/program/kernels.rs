//! The machine that runs a loop's instructions on its tiles.
//!
//! Tiles are processed in whole blocks of eight. The spare lanes of the last block hold anything at
//! all, and every reduction masks them.

use std::ops::Range;

use fearless_simd::prelude::*;
use priorwise_samplers::simd::{LANES, Lanes, first_lanes, splat};

use super::tiles::{Instruction, Kernel, Operand, TILE};
use crate::math::dense::Combination;
use crate::math::{vector, vector_gamma};

/// Cheap kernels take this many blocks at a time, which spreads the cost of telling scalars from vectors.
const GROUP: usize = 4;

/// One argument over one tile.
#[derive(Clone, Copy)]
struct Source<'a, S: Simd> {
    /// Empty for a scalar.
    blocks: &'a [[f64; LANES]],
    repeated: Lanes<S>,
}

impl<S: Simd> Source<'_, S> {
    #[inline(always)]
    fn block(self, block: usize) -> Lanes<S> {
        match self.blocks.get(block) {
            Some(values) => Lanes::load_array(self.repeated.simd, *values),
            None => self.repeated,
        }
    }

    #[inline(always)]
    fn group(self, group: usize) -> [Lanes<S>; GROUP] {
        let mut lanes = [self.repeated; GROUP];
        if let Some(blocks) = self.blocks.as_chunks::<GROUP>().0.get(group) {
            for (lanes, values) in lanes.iter_mut().zip(blocks) {
                *lanes = Lanes::load_array(self.repeated.simd, *values);
            }
        }
        lanes
    }
}

/// Gives `$work` a stack frame of its own in an unoptimised build, where one frame for all kernels
/// would overflow a thread's stack.
macro_rules! apart {
    ($work:expr) => {{
        #[cfg(unoptimised)]
        let result = (|| $work)();
        #[cfg(not(unoptimised))]
        let result = $work;
        result
    }};
}

/// Writes `$value` for each block of the named sources: all of them singly, or in groups first.
macro_rules! write_blocks {
    ($blocks:expr, $first:expr, |$($name:ident),*| $value:expr) => {
        for (block, result) in $blocks.iter_mut().enumerate() {
            $(let $name = $name.block($first + block);)*
            *result = $value.to_array();
        }
    };
    ($blocks:expr, |$($name:ident),*| $value:expr) => {{
        let (groups, rest) = $blocks.as_chunks_mut::<GROUP>();
        for (group, results) in groups.iter_mut().enumerate() {
            $(let $name = $name.group(group);)*
            for (block, result) in results.iter_mut().enumerate() {
                $(let $name = $name[block];)*
                *result = $value.to_array();
            }
        }
        write_blocks!(rest, GROUP * groups.len(), |$($name),*| $value)
    }};
}

/// Folds `$step` over the blocks of the named sources, with several accumulators that start from `$neutral` and are
/// combined by `$join`.
macro_rules! fold {
    ($tile:expr, $neutral:expr, |$total:ident, $($name:ident),*| $step:expr, |$left:ident, $right:ident| $join:expr) => {{
        let (neutral, last) = (splat($tile.simd, $neutral), $tile.padded / LANES - 1);
        let mut totals = [neutral; GROUP];
        let (groups, mut $total) = ($tile.len / (GROUP * LANES), neutral);
        if groups > 0 {
            for group in 0..groups {
                $(let $name = $name.group(group);)*
                for (block, chain) in totals.iter_mut().enumerate() {
                    let ($total, $($name),*) = (*chain, $($name[block]),*);
                    *chain = $step;
                }
            }
            for (into, from) in [(0, 1), (2, 3), (0, 2)] {
                let ($left, $right) = (totals[into], totals[from]);
                totals[into] = $join;
            }
            $total = totals[0];
        }
        for block in GROUP * groups..last + 1 {
            $(let $name = $name.block(block);)*
            $total = first_lanes($tile.simd, $tile.len - block * LANES).select($step, $total);
        }
        $total
    }};
}

/// What one instruction sees of one tile.
#[derive(Clone, Copy)]
struct Tile<'a, S: Simd> {
    simd: S,
    areas: &'a [&'a [f64]; 4],
    start: usize,
    len: usize,
    /// `len`, rounded up to whole blocks.
    padded: usize,
}

impl<'a, S: Simd> Tile<'a, S> {
    /// All memory from the argument's first element in this tile.
    #[inline(always)]
    fn onwards(self, operand: &Operand) -> &'a [f64] {
        &self.areas[operand.area as usize][operand.offset + (self.start & operand.start_mask)..]
    }

    #[inline(always)]
    fn source(self, operand: &Operand) -> Source<'a, S> {
        let values = self.onwards(operand);
        Source { blocks: values[..self.padded & operand.len_mask].as_chunks().0, repeated: splat(self.simd, values[0]) }
    }

    #[inline(always)]
    fn vector(self, values: &[f64]) -> Source<'_, S> {
        Source { blocks: values[..self.padded].as_chunks().0, repeated: splat(self.simd, 0.0) }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn dot(self, a: &[f64], b: &[f64]) -> f64 {
        let (simd, last) = (self.simd, self.padded / LANES - 1);
        let (a, b) = (self.vector(a).blocks, self.vector(b).blocks);
        let product = Lanes::load_array(simd, a[last]) * Lanes::load_array(simd, b[last]);
        let mut total = first_lanes(simd, self.len - last * LANES).select(product, splat(simd, 0.0));
        let ((a_groups, a_rest), (b_groups, b_rest)) = (a[..last].as_chunks::<GROUP>(), b[..last].as_chunks::<GROUP>());
        if !a_groups.is_empty() {
            let mut chains = [splat(simd, 0.0); GROUP];
            for (a, b) in a_groups.iter().zip(b_groups) {
                for block in 0..GROUP {
                    chains[block] =
                        Lanes::load_array(simd, a[block]).mul_add(Lanes::load_array(simd, b[block]), chains[block]);
                }
            }
            total += (chains[0] + chains[1]) + (chains[2] + chains[3]);
        }
        for (&a, &b) in a_rest.iter().zip(b_rest) {
            total = Lanes::load_array(simd, a).mul_add(Lanes::load_array(simd, b), total);
        }
        total.reduce_sum()
    }

    /// The dot products of `values` with [`GROUP`] columns, which then share its loads.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn dots(self, columns: &[f64], stride: usize, values: &[f64]) -> [f64; GROUP] {
        let (simd, last) = (self.simd, self.padded / LANES - 1);
        let (values, is_inside) = (self.vector(values).blocks, first_lanes(simd, self.len - last * LANES));
        let (mut totals, mut blocks) = ([splat(simd, 0.0); GROUP], [values; GROUP]);
        for column in 0..GROUP {
            blocks[column] = self.vector(&columns[column * stride..]).blocks;
            let product = Lanes::load_array(simd, blocks[column][last]) * Lanes::load_array(simd, values[last]);
            totals[column] = is_inside.select(product, totals[column]);
        }
        for (block, &values) in values[..last].iter().enumerate() {
            let values = Lanes::load_array(simd, values);
            for (total, blocks) in totals.iter_mut().zip(blocks) {
                *total = Lanes::load_array(simd, blocks[block]).mul_add(values, *total);
            }
        }
        let mut sums = [0.0; GROUP];
        for (sum, total) in sums.iter_mut().zip(totals) {
            *sum = total.reduce_sum();
        }
        sums
    }

    /// A sum of logarithms, as the logarithm of a product wherever that is as accurate. With
    /// `IS_SHIFTED` the terms are `ln(1 + x)`, and the product is kept less 1 for the sake of small `x`.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn sum_of_logs<const IS_SHIFTED: bool>(self, values: &[f64]) -> f64 {
        let (x, simd, neutral) = (self.vector(values), self.simd, f64::from(!IS_SHIFTED));
        // A lane multiplies at most 32 factors in this range, so its product can neither overflow nor underflow.
        let (least, greatest) = if IS_SHIFTED { (0.0, 1e9) } else { (1e-9, 1e9) };
        let product = fold!(
            self,
            neutral,
            |total, x| {
                let x = (x.simd_ge(least) & x.simd_le(greatest)).select(x, splat(simd, f64::NAN));
                product_of::<S, IS_SHIFTED>(total, x)
            },
            |left, right| product_of::<S, IS_SHIFTED>(left, right)
        );
        let products = [product.to_array()];
        let (blocks, mut left) =
            if product.is_nan().all_false() { (&products[..], LANES) } else { (x.blocks, self.len) };
        let mut total = splat(simd, 0.0);
        for block in blocks {
            let x = first_lanes(simd, left).select(Lanes::load_array(simd, *block), splat(simd, neutral));
            total += if IS_SHIFTED { vector::ln_1p(x) } else { vector::ln(x) };
            left = left.saturating_sub(LANES);
        }
        total.reduce_sum()
    }
}

/// `a * b`, or `(1 + a) * (1 + b) - 1`.
#[inline(always)]
fn product_of<S: Simd, const IS_SHIFTED: bool>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    if IS_SHIFTED { a.mul_add(b, a + b) } else { a * b }
}

#[inline(always)]
pub(super) fn run<S: Simd>(
    simd: S,
    instructions: &[Instruction],
    rows: Range<usize>,
    known: [&[f64]; 2],
    own: &mut [f64],
) {
    let mut start = rows.start;
    while start < rows.end {
        let len = TILE.min(rows.end - start);
        for instruction in instructions {
            let (rest, above) = own.split_at_mut(instruction.target.end);
            let (below, target) = rest.split_at_mut(instruction.target.start);
            let areas = [known[0], known[1], below, above];
            let tile = Tile { simd, areas: &areas, start, len, padded: len.next_multiple_of(LANES) };
            execute(
                tile,
                instruction,
                &mut target[if instruction.advances { start } else { 0 }..],
                start == rows.start,
            );
        }
        start += TILE;
    }
}

#[inline(always)]
fn execute<S: Simd>(tile: Tile<'_, S>, instruction: &Instruction, target: &mut [f64], is_first: bool) {
    let (simd, args) = (tile.simd, &instruction.args);
    let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
    // Binds each name to a block of the next argument in turn.
    macro_rules! sources {
        ($($name:ident),*) => {
            let mut operands = args.iter();
            $(let $name = tile.source(operands.next().unwrap_or(&args[0]));)*
        };
    }
    macro_rules! map {
        ($($first:literal,)? |$($name:ident),*| $value:expr) => {
            apart!({
                sources!($($name),*);
                write_blocks!(target[..tile.padded].as_chunks_mut::<LANES>().0, $($first,)? |$($name),*| $value)
            })
        };
    }
    // For expensive functions, where unrolling into groups would only add to the build time.
    macro_rules! singly {
        (|$($name:ident),*| $value:expr) => { map!(0, |$($name),*| $value) };
    }
    macro_rules! sum {
        (|$($name:ident),*| $value:expr) => {
            apart!({
                sources!($($name),*);
                fold!(tile, 0.0, |total, $($name),*| total + $value, |left, right| left + right).reduce_sum()
            })
        };
    }
    let add = |total: &mut f64, part: f64| *total = if is_first { part } else { *total + part };
    match &instruction.kernel {
        Kernel::Copy => singly!(|a| a),
        Kernel::Add => map!(|a, b| a + b),
        Kernel::Subtract => map!(|a, b| a - b),
        Kernel::Multiply => map!(|a, b| a * b),
        Kernel::Divide => singly!(|a, b| a / b),
        Kernel::MultiplyAdd => map!(|a, b, c| a.mul_add(b, c)),
        Kernel::MultiplySubtract => map!(|a, b, c| a.mul_sub(b, c)),
        Kernel::SubtractProduct => map!(|a, b, c| (-a).mul_add(b, c)),
        Kernel::MultiplyNoNan => map!(|a, b| a.simd_eq(zero).select(zero, a * b)),
        Kernel::Chain => singly!(|a, b| (a.simd_eq(zero) | b.simd_eq(zero)).select(zero, a * b)),
        Kernel::Less => singly!(|a, b| a.simd_lt(b).select(one, a.simd_ge(b).select(zero, splat(simd, f64::NAN)))),
        Kernel::Select => map!(|a, b, c| a.is_nan().select(a, a.simd_eq(zero).select(c, b))),
        Kernel::Max => map!(|a, b| a.max(b)),
        Kernel::SubtractNoNan => map!(|a, b| a.simd_eq(b).select(zero, a - b)),
        Kernel::Abs => map!(|a| a.abs()),
        Kernel::Sign => singly!(|a| a.abs().simd_gt(zero).select(one.copysign(a), a)),
        Kernel::Sqrt => singly!(|a| a.sqrt()),
        Kernel::LogisticFromExp => singly!(|a, b| a.simd_lt(zero).select(b, one) / (b + one)),
        Kernel::ComplementFromExp => singly!(|a, b| a.simd_gt(zero).select(b, one) / (b + one)),
        Kernel::Exp => singly!(|a| vector::exp(a)),
        Kernel::ExpNegAbs => singly!(|a| vector::exp_neg_abs(a)),
        Kernel::Ln => singly!(|a| vector::ln(a)),
        Kernel::Ln1p => singly!(|a| vector::ln_1p(a)),
        Kernel::Sin => singly!(|a| vector::sine::<S, false>(a)),
        Kernel::Cos => singly!(|a| vector::sine::<S, true>(a)),
        Kernel::LnGamma => singly!(|a| vector_gamma::ln_gamma(a)),
        Kernel::Digamma => singly!(|a| vector_gamma::digamma(a)),
        Kernel::LnBeta => singly!(|a, b| vector_gamma::ln_beta(a, b)),
        &Kernel::LnBetaSlope { by_first } => {
            let (a, b) = (tile.source(&args[usize::from(!by_first)]), tile.source(&args[usize::from(by_first)]));
            write_blocks!(target[..tile.padded].as_chunks_mut::<LANES>().0, 0, |a, b| vector_gamma::ln_beta_slope(
                a, b
            ));
        }
        &Kernel::Scalar(function) => {
            let arity = function.arity();
            let arg = |position: usize| &tile.onwards(&args[position])[..(tile.len & args[position].len_mask).max(1)];
            function.map(std::array::from_fn(|position| arg(position.min(arity - 1))), &mut target[..tile.len]);
        }
        Kernel::Gather(pattern) => pattern.gather(simd, tile.onwards(&args[0]), tile.start, tile.len, target),
        &Kernel::Combine { stride, count } => {
            let (columns, factors) = (tile.onwards(&args[0]), tile.onwards(&args[1]));
            Combination { columns, stride, factors, factor_stride: 1, count }.write(simd, &mut target[..tile.padded]);
        }
        Kernel::Sum => add(&mut target[0], sum!(|a| a)),
        Kernel::Dot => add(&mut target[0], tile.dot(tile.onwards(&args[0]), tile.onwards(&args[1]))),
        Kernel::DotNoNan => add(&mut target[0], sum!(|a, b| a.simd_eq(zero).select(zero, a * b))),
        Kernel::SumOfMax => add(&mut target[0], sum!(|a, b| a.max(b))),
        Kernel::SumOfLn => add(&mut target[0], tile.sum_of_logs::<false>(tile.onwards(&args[0]))),
        Kernel::SumOfLn1p => add(&mut target[0], tile.sum_of_logs::<true>(tile.onwards(&args[0]))),
        Kernel::Scatter(pattern) => {
            if is_first {
                target.fill(0.0);
            }
            pattern.scatter(simd, tile.onwards(&args[0]), tile.start, tile.len, target);
        }
        &Kernel::Project { stride, count } => {
            let (columns, values) = (tile.onwards(&args[0]), tile.onwards(&args[1]));
            let (groups, rest) = target[..count].as_chunks_mut::<GROUP>();
            for (group, totals) in groups.iter_mut().enumerate() {
                let parts = tile.dots(&columns[GROUP * group * stride..], stride, values);
                totals.iter_mut().zip(parts).for_each(|(total, part)| add(total, part));
            }
            for (total, column) in rest.iter_mut().zip(GROUP * groups.len()..) {
                add(total, tile.dot(&columns[column * stride..], values));
            }
        }
    }
}
