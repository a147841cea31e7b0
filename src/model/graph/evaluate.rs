//! The meaning of each kind of node, as a function of whole slices.
//!
//! Constants are folded with these functions, and a program calls them for whatever it cannot fuse.

use fearless_simd::Level;

use super::{Function, Op, algebra};
use crate::math::Binary;

impl Op {
    pub(crate) fn scratch_len(&self) -> usize {
        match self {
            Self::Scan(body) => body.slots(),
            Self::Custom(custom) | Self::CustomPullBack(custom) => custom.0.scratch_len(),
            _ => 0,
        }
    }

    /// Writes all of `result`. Leaves have no arguments to compute it from, and write nothing.
    pub(crate) fn evaluate(&self, level: Level, args: &[&[f64]], result: &mut [f64], scratch: &mut [f64]) {
        match self {
            Self::Number(_) | Self::Data(_) | Self::Input(_) | Self::Invalid(_) | Self::Placeholder(_) => {}
            Self::Map(function) => function.map(args, result),
            Self::Gather(indices) => result.iter_mut().zip(indices.iter()).for_each(|(x, index)| *x = args[0][index]),
            Self::Scatter(indices) => {
                result.fill(0.0);
                args[0].iter().zip(indices.iter()).for_each(|(x, index)| result[index] += x);
            }
            Self::Lookup => {
                for (x, &position) in result.iter_mut().zip(args[1]) {
                    *x = whole(position).and_then(|index| args[0].get(index).copied()).unwrap_or(f64::NAN);
                }
            }
            Self::Deposit => {
                result.fill(0.0);
                for (x, &position) in args[0].iter().zip(args[1]) {
                    if let Some(total) = whole(position).and_then(|index| result.get_mut(index)) {
                        *total += x;
                    }
                }
            }
            Self::Concat => result.iter_mut().zip(args.iter().copied().flatten()).for_each(|(x, part)| *x = *part),
            Self::Sum => result[0] = args[0].chunks(256).map(|chunk| chunk.iter().sum::<f64>()).sum(),
            Self::Greatest => result[0] = args[0].iter().copied().fold(f64::NEG_INFINITY, f64::max),
            &Self::Product { rows, is_transposed } => {
                algebra::multiply(level, args[0], rows, is_transposed, args[1], result)
            }
            &Self::Cholesky(order) => algebra::cholesky(level, args[0], order, result),
            &Self::CholeskyPullBack(order) => algebra::cholesky_pull_back(level, args[0], args[1], order, result),
            &Self::Solve { order, is_transposed } => {
                algebra::solve(level, args[0], order, is_transposed, args[1], result)
            }
            &Self::Recurrence { is_reversed } => recur(args[0][0], args[1], args[2], is_reversed, result),
            Self::Scan(body) => body.run(|position| args[position], result, scratch),
            Self::Custom(custom) => custom.0.forward(args[0], result, scratch),
            Self::CustomPullBack(custom) => {
                result.fill(0.0);
                // A result that was not selected may be infinite or NaN.
                if args[2].iter().any(|&slope| slope != 0.0) {
                    custom.0.pull_back(args[0], args[1], args[2], result, scratch);
                }
            }
        }
    }
}

impl Function {
    /// The function of each element, in scalar arithmetic. Arguments of one element are repeated.
    pub(crate) fn map(self, args: &[&[f64]], result: &mut [f64]) {
        #[inline(always)]
        fn apply(function: Function, args: &[&[f64]], result: &mut [f64]) {
            for (index, x) in result.iter_mut().enumerate() {
                *x = function.value(|position| *args[position].get(index).unwrap_or(&args[position][0]));
            }
        }
        match self {
            Self::Add => apply(Self::Add, args, result),
            Self::Subtract => apply(Self::Subtract, args, result),
            Self::Multiply => apply(Self::Multiply, args, result),
            _ => apply(self, args, result),
        }
    }
}

fn whole(position: f64) -> Option<usize> {
    let index = position as u32;
    (f64::from(index) == position).then_some(index as usize)
}

fn recur(initial: f64, factor: &[f64], term: &[f64], is_reversed: bool, result: &mut [f64]) {
    #[inline(always)]
    fn run<'a>(mut state: f64, steps: impl Iterator<Item = (&'a mut f64, (&'a f64, &'a f64))>) {
        for (x, (term, factor)) in steps {
            state = factor * state + term;
            *x = state;
        }
    }
    match (factor, is_reversed) {
        ([factor], false) => run(initial, result.iter_mut().zip(term.iter().map(|term| (term, factor)))),
        ([factor], true) => run(initial, result.iter_mut().zip(term.iter().map(|term| (term, factor))).rev()),
        (_, false) => run(initial, result.iter_mut().zip(term.iter().zip(factor))),
        (_, true) => run(initial, result.iter_mut().zip(term.iter().zip(factor)).rev()),
    }
    // Only gradients run in reverse, and there a step that nothing uses must not spoil the others.
    if is_reversed && result[0].is_nan() {
        let mut state = initial;
        for (step, x) in result.iter_mut().enumerate().rev() {
            state = Binary::Weigh.value(state, *factor.get(step).unwrap_or(&factor[0])) + term[step];
            *x = state;
        }
    }
}
