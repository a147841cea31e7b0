//! The machine that runs a loop's instructions on its tiles.
//!
//! Tiles are processed in whole blocks of eight. The spare lanes of the last block hold anything at
//! all, and every reduction masks them.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::tiles::{Instruction, Kernel, Operand, TILE};
use crate::model::simd::algebra::Combination;
use crate::model::simd::{LANES, Lanes, first_lanes, functions, splat};

/// One argument over one tile.
#[derive(Clone, Copy)]
struct Source<'a, S: Simd> {
    /// Empty for a scalar.
    blocks: &'a [[f64; LANES]],
    repeated: Lanes<S>,
}

impl<S: Simd> Source<'_, S> {
    #[inline(always)]
    fn get(self, block: usize) -> Lanes<S> {
        match self.blocks.get(block) {
            Some(values) => Lanes::load_array(self.repeated.simd, *values),
            None => self.repeated,
        }
    }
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
    fn blocks(self, values: &[f64]) -> &[[f64; LANES]] {
        values[..self.padded].as_chunks().0
    }

    /// Folds `step` over the blocks in four interleaved chains, each from `neutral`, and joins them.
    /// `step` must leave a total as it is for a term that is `neutral`.
    #[inline(always)]
    fn fold(
        self,
        neutral: f64,
        mut term: impl FnMut(usize) -> Lanes<S>,
        step: impl Fn(Lanes<S>, Lanes<S>) -> Lanes<S>,
    ) -> Lanes<S> {
        let (neutral, last) = (splat(self.simd, neutral), self.padded / LANES - 1);
        let mut total = first_lanes(self.simd, self.len - last * LANES).select(term(last), neutral);
        let mut block = 0;
        if last >= 4 {
            let [mut second, mut third, mut fourth] = [neutral; 3];
            while block + 4 <= last {
                total = step(total, term(block));
                second = step(second, term(block + 1));
                third = step(third, term(block + 2));
                fourth = step(fourth, term(block + 3));
                block += 4;
            }
            total = step(step(total, second), step(third, fourth));
        }
        while block < last {
            total = step(total, term(block));
            block += 1;
        }
        total
    }

    #[inline(always)]
    fn sum(self, term: impl FnMut(usize) -> Lanes<S>) -> f64 {
        self.fold(
            0.0,
            term,
            #[inline(always)]
            |total, term| total + term,
        )
        .reduce_sum()
    }

    #[inline(always)]
    fn dot(self, a: &[f64], b: &[f64]) -> f64 {
        let (a, b, simd) = (self.blocks(a), self.blocks(b), self.simd);
        self.sum(
            #[inline(always)]
            |block| Lanes::load_array(simd, a[block]) * Lanes::load_array(simd, b[block]),
        )
    }

    /// A sum of logarithms, as the logarithm of a product wherever that is as accurate. With
    /// `IS_SHIFTED` the terms are `ln(1 + x)`, and the product is kept less 1 for the sake of small `x`.
    #[inline(always)]
    fn sum_of_logs<const IS_SHIFTED: bool>(self, values: &[f64]) -> f64 {
        let (blocks, simd, neutral) = (self.blocks(values), self.simd, f64::from(!IS_SHIFTED));
        // No part of a product of one lane's 32 factors of this size can leave the normal numbers.
        let (least, greatest) = if IS_SHIFTED { (0.0, 1e9) } else { (1e-9, 1e9) };
        let terms = [self
            .fold(
                neutral,
                #[inline(always)]
                |block| {
                    let x = Lanes::load_array(simd, blocks[block]);
                    (x.simd_ge(least) & x.simd_le(greatest)).select(x, splat(simd, f64::NAN))
                },
                #[inline(always)]
                |total, x| if IS_SHIFTED { total.mul_add(x, total + x) } else { total * x },
            )
            .to_array()];
        let is_usable = Lanes::load_array(simd, terms[0]).is_nan().all_false();
        let (blocks, mut left) = if is_usable { (&terms[..], LANES) } else { (blocks, self.len) };
        let mut total = splat(simd, 0.0);
        for block in blocks {
            let x = first_lanes(simd, left).select(Lanes::load_array(simd, *block), splat(simd, neutral));
            total += if IS_SHIFTED { functions::ln_1p(x) } else { functions::ln(x) };
            left = left.saturating_sub(LANES);
        }
        total.reduce_sum()
    }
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
        (|$($name:ident),*| $value:expr) => {{
            sources!($($name),*);
            for (block, result) in target[..tile.padded].as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                $(let $name = $name.get(block);)*
                *result = $value.to_array();
            }
        }};
    }
    macro_rules! sum {
        (|$($name:ident),*| $value:expr) => {{
            sources!($($name),*);
            tile.sum(#[inline(always)] |block| {
                $(let $name = $name.get(block);)*
                $value
            })
        }};
    }
    let add = |total: &mut f64, part: f64| *total = if is_first { part } else { *total + part };
    match &instruction.kernel {
        Kernel::Copy => map!(|a| a),
        Kernel::Add => map!(|a, b| a + b),
        Kernel::Subtract => map!(|a, b| a - b),
        Kernel::Multiply => map!(|a, b| a * b),
        Kernel::Divide => map!(|a, b| a / b),
        Kernel::MultiplyAdd => map!(|a, b, c| a.mul_add(b, c)),
        Kernel::MultiplySubtract => map!(|a, b, c| a.mul_sub(b, c)),
        Kernel::SubtractProduct => map!(|a, b, c| (-a).mul_add(b, c)),
        Kernel::Weigh => map!(|a, b| a.simd_eq(zero).select(zero, a * b)),
        Kernel::Less => map!(|a, b| a.simd_lt(b).select(one, a.simd_ge(b).select(zero, splat(simd, f64::NAN)))),
        Kernel::Select => map!(|a, b, c| a.is_nan().select(a, a.simd_eq(zero).select(c, b))),
        Kernel::Max => map!(|a, b| a.max(b)),
        Kernel::Gap => map!(|a, b| a.simd_eq(b).select(zero, a - b)),
        Kernel::Abs => map!(|a| a.abs()),
        Kernel::Sign => map!(|a| a.abs().simd_gt(zero).select(one.copysign(a), a)),
        Kernel::Sqrt => map!(|a| a.sqrt()),
        Kernel::Share => map!(|a, b| a.simd_lt(zero).select(b, one) / (b + one)),
        Kernel::Exp => map!(|a| functions::exp(a)),
        Kernel::Tail => map!(|a| functions::tail(a)),
        Kernel::Ln => map!(|a| functions::ln(a)),
        Kernel::Ln1p => map!(|a| functions::ln_1p(a)),
        Kernel::LnGamma => map!(|a| functions::ln_gamma(a)),
        Kernel::Digamma => map!(|a| functions::digamma(a)),
        &Kernel::Scalar(function, arity) => {
            let arg = |position: usize| &tile.onwards(&args[position])[..(tile.len & args[position].len_mask).max(1)];
            function.map(std::array::from_fn(|position| arg(position.min(arity - 1))), &mut target[..tile.len]);
        }
        Kernel::Gather(pattern) => pattern.gather(simd, tile.onwards(&args[0]), tile.start, tile.len, target),
        &Kernel::Combine { stride, count } => {
            let (columns, factors) = (tile.onwards(&args[0]), tile.onwards(&args[1]));
            Combination { columns, stride, factors, factor_stride: 1, count }.write(simd, &mut target[..tile.padded]);
        }
        Kernel::Sum => add(&mut target[0], sum!(|a| a)),
        Kernel::Dot => add(&mut target[0], sum!(|a, b| a * b)),
        Kernel::WeighedSum => add(&mut target[0], sum!(|a, b| a.simd_eq(zero).select(zero, a * b))),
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
            for (column, total) in target[..count].iter_mut().enumerate() {
                add(total, tile.dot(&columns[column * stride..], values));
            }
        }
    }
}
