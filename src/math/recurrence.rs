//! Linear recurrences of first order.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use priorwise_samplers::simd::{LANES, Lanes, splat, vectorised};

use super::chain;

/// Blocks pay from this many steps.
const MANY_STEPS: usize = 4 * LANES;

/// Writes `result[t] = factor[t] * result[t - 1] + term[t]`. A single factor is repeated.
pub(crate) fn recur(level: Level, initial: f64, factor: &[f64], term: &[f64], is_reversed: bool, result: &mut [f64]) {
    match *factor {
        // In this range `factor^8` neither overflows nor underflows.
        [factor] if term.len() >= MANY_STEPS && (1e-30..1e30).contains(&factor.abs()) => {
            vectorised!(level, simd => in_blocks(simd, initial, factor, term, is_reversed, result));
        }
        [factor] => in_steps(initial, term.iter().map(|&term| (factor, term)), is_reversed, result),
        _ => in_steps(initial, factor.iter().copied().zip(term.iter().copied()), is_reversed, result),
    }
    // Only gradients run in reverse. NaN there may be `0 * infinity` from a step that nothing uses, so the recursion is
    // redone with that product as 0.
    if is_reversed && result[0].is_nan() {
        let mut state = initial;
        for (step, x) in result.iter_mut().enumerate().rev() {
            let factor = *factor.get(step).unwrap_or(&factor[0]);
            state = chain(state, factor) + term[step];
            *x = state;
        }
    }
}

#[inline(always)]
fn in_steps(
    mut state: f64,
    steps: impl DoubleEndedIterator<Item = (f64, f64)> + ExactSizeIterator,
    is_reversed: bool,
    result: &mut [f64],
) {
    let step = |(x, (factor, term)): (&mut f64, (f64, f64))| {
        state = factor * state + term;
        *x = state;
    };
    let steps = result.iter_mut().zip(steps);
    if is_reversed { steps.rev().for_each(step) } else { steps.for_each(step) }
}

/// Each SIMD block is solved from a state of 0 by a parallel prefix sum, so that only one multiply-add in it depends on
/// the block before.
#[inline(always)]
fn in_blocks<S: Simd>(simd: S, initial: f64, factor: f64, term: &[f64], is_reversed: bool, result: &mut [f64]) {
    let mut powers = [factor; LANES];
    for lane in 1..LANES {
        powers[lane] = powers[lane / 2] * powers[(lane - 1) / 2];
    }
    let (len, zero, mut state) = (term.len(), splat(simd, 0.0), initial);
    for done in (0..len / LANES).map(|block| block * LANES) {
        let start = if is_reversed { len - done - LANES } else { done };
        let terms = priorwise_samplers::simd::load(simd, term, start);
        let mut sums = if is_reversed { terms.reverse() } else { terms };
        sums = zero.slide::<7>(sums).mul_add(powers[0], sums);
        sums = zero.slide::<6>(sums).mul_add(powers[1], sums);
        sums = zero.slide::<4>(sums).mul_add(powers[3], sums);
        let states = Lanes::load_array(simd, powers).mul_add(state, sums);
        priorwise_samplers::simd::store(if is_reversed { states.reverse() } else { states }, result, start);
        state = powers[LANES - 1] * state + sums[LANES - 1];
    }
    let rest = if is_reversed { 0..len % LANES } else { len - len % LANES..len };
    in_steps(state, term[rest.clone()].iter().map(|&term| (factor, term)), is_reversed, &mut result[rest]);
}
