//! The meaning of each kind of node, as a function of whole slices.
//!
//! Constants are folded with these functions, and a program calls them for whatever it cannot fuse.

use fearless_simd::Level;

use super::{Function, Op};
use crate::math::recurrence::recur;
use crate::math::{chain, dense};

impl Op {
    pub(crate) fn scratch_len(&self) -> usize {
        match self {
            Self::Scan(body) => body.slots(),
            Self::Custom(custom) | Self::CustomPullBack(custom, _) => custom.primitive().scratch_len(),
            Self::Number(_)
            | Self::Data(_)
            | Self::Input(_)
            | Self::Invalid(_)
            | Self::Placeholder(_)
            | Self::Map(_)
            | Self::Gather(_)
            | Self::Scatter(_)
            | Self::Lookup
            | Self::ScatterAdd
            | Self::Concat
            | Self::Sum
            | Self::SumOf(_)
            | Self::Greatest
            | Self::Product { .. }
            | Self::ChainProduct { .. }
            | Self::Cholesky(_)
            | Self::CholeskyPullBack(_)
            | Self::Solve { .. }
            | Self::Recurrence { .. } => 0,
        }
    }

    /// Writes all of `result`, from the arguments that `arg` gives by position. Leaves write nothing.
    pub(crate) fn evaluate<'a>(
        &self,
        level: Level,
        arg: &dyn Fn(usize) -> &'a [f64],
        result: &mut [f64],
        scratch: &mut [f64],
    ) {
        let first = arg(0);
        match self {
            Self::Number(_) | Self::Data(_) | Self::Input(_) | Self::Invalid(_) | Self::Placeholder(_) => {}
            Self::Map(function) => function.map(std::array::from_fn(arg), result),
            Self::Gather(indices) => match indices.run_start() {
                Some(start) => result.copy_from_slice(&first[start..][..indices.len()]),
                None => result.iter_mut().zip(indices.iter()).for_each(|(x, index)| *x = first[index]),
            },
            Self::Scatter(indices) => {
                result.fill(0.0);
                first.iter().zip(indices.iter()).for_each(|(x, index)| result[index] += x);
            }
            Self::Lookup => {
                for (x, &position) in result.iter_mut().zip(arg(1)) {
                    *x = whole(position).and_then(|index| first.get(index).copied()).unwrap_or(f64::NAN);
                }
            }
            Self::ScatterAdd => {
                result.fill(0.0);
                for (x, &position) in first.iter().zip(arg(1)) {
                    if let Some(total) = whole(position).and_then(|index| result.get_mut(index)) {
                        *total += x;
                    }
                }
            }
            Self::Concat => result.iter_mut().zip((0..).flat_map(arg)).for_each(|(x, part)| *x = *part),
            Self::Sum => result[0] = first.chunks(256).map(|chunk| chunk.iter().sum::<f64>()).sum(),
            Self::SumOf(summand) => {
                let mut terms = vec![0.0; first.len().max(arg(1).len())];
                summand.function().map(std::array::from_fn(arg), &mut terms);
                Self::Sum.evaluate(level, &|_| &terms, result, scratch);
            }
            Self::Greatest => result[0] = first.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            &Self::Product { rows, is_transposed } => {
                dense::multiply(level, first, rows, is_transposed, arg(1), result)
            }
            &Self::ChainProduct { rows, is_transposed } => {
                let right = arg(1);
                dense::multiply(level, first, rows, is_transposed, right, result);
                let (columns, left) = (first.len() / rows, |row, column| first[row + rows * column]);
                let (outer, inner) = if is_transposed { (columns, rows) } else { (rows, columns) };
                for (element, x) in result.iter_mut().enumerate().filter(|(_, x)| x.is_nan()) {
                    let (row, column) = (element % outer, &right[element / outer * inner..][..inner]);
                    let term = |(k, &b)| chain(if is_transposed { left(k, row) } else { left(row, k) }, b);
                    *x = column.iter().enumerate().map(term).sum();
                }
            }
            &Self::Cholesky(order) => dense::cholesky(level, first, order, result),
            &Self::CholeskyPullBack(order) => dense::cholesky_pull_back(level, first, arg(1), order, result),
            &Self::Solve { order, is_transposed } => dense::solve(level, first, order, is_transposed, arg(1), result),
            &Self::Recurrence { is_reversed } => recur(level, first[0], arg(1), arg(2), is_reversed, result),
            Self::Scan(body) => body.run(arg, result, scratch),
            Self::Custom(custom) => _ = custom.forward(arg, result, scratch),
            Self::CustomPullBack(custom, wanted) => custom.pull_back(*wanted, arg, result, scratch),
        }
    }
}

impl Function {
    /// The function of each element, in scalar arithmetic. Arguments of one element are repeated.
    pub(crate) fn map(self, args: [&[f64]; 4], result: &mut [f64]) {
        #[inline(always)]
        fn apply(function: Function, args: [&[f64]; 4], result: &mut [f64]) {
            for (index, x) in result.iter_mut().enumerate() {
                *x = function.value(|position| *args[position].get(index).unwrap_or(&args[position][0]));
            }
        }
        // Data are folded here, and the commonest functions are worth a loop of their own.
        if self == Self::Add {
            apply(Self::Add, args, result)
        } else if self == Self::Subtract {
            apply(Self::Subtract, args, result)
        } else if self == Self::Multiply {
            apply(Self::Multiply, args, result)
        } else {
            apply(self, args, result)
        }
    }
}

fn whole(position: f64) -> Option<usize> {
    let index = position as u32;
    (f64::from(index) == position).then_some(index as usize)
}
