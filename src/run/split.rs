//! The long likelihood of a hand-written model, summed on whichever threads are idle.

use std::ops::Range;

use rayon::prelude::*;

/// Fewer rows would not repay the waking of a thread.
const LEAST_CHUNK: usize = 2048;
const MOST_CHUNKS: usize = 64;
/// Values between the chunks' gradients, so that no two share a cache line.
const PADDING: usize = 16;

/// The sum of `chunk` over consecutive ranges that make up `0..rows`, computed in parallel.
///
/// The ranges and the order of the sum depend on `rows` alone, so the result, and with it the draws,
/// are the same on any number of threads.
///
/// ```
/// use priorwise::run::sum_over_rows;
///
/// let (y, mu) = (vec![3.0_f64; 100_000], 1.0);
/// let log_likelihood = sum_over_rows(y.len(), |rows| y[rows].iter().map(|y| -0.5 * (y - mu).powi(2)).sum());
/// assert_eq!(log_likelihood, -200_000.0);
/// ```
pub fn sum_over_rows(rows: usize, chunk: impl Fn(Range<usize>) -> f64 + Sync) -> f64 {
    gradient_over_rows(rows, &mut [], |rows, _| chunk(rows))
}

/// [`sum_over_rows`] with a gradient. `chunk` adds its rows' gradient to the slice that it is given
/// and returns their log likelihood. The total is added to `gradient`.
pub fn gradient_over_rows(
    rows: usize,
    gradient: &mut [f64],
    chunk: impl Fn(Range<usize>, &mut [f64]) -> f64 + Sync,
) -> f64 {
    sum_chunks(rows, gradient, &chunk)
}

type Chunk<'a> = dyn Fn(Range<usize>, &mut [f64]) -> f64 + Sync + 'a;

fn sum_chunks(rows: usize, gradient: &mut [f64], chunk: &Chunk<'_>) -> f64 {
    // Adding up the chunks' gradients must not cost more than making them.
    let (len, count) = (gradient.len(), (rows / LEAST_CHUNK.max(gradient.len())).min(MOST_CHUNKS));
    if count <= 1 {
        return chunk(0..rows, gradient);
    }
    let (mut values, mut parts) = ([0.0; MOST_CHUNKS], vec![0.0; if len == 0 { 0 } else { count * (len + PADDING) }]);
    let mut slots: [&mut [f64]; MOST_CHUNKS] = std::array::from_fn(|_| Default::default());
    slots.iter_mut().zip(parts.chunks_mut(len + PADDING)).for_each(|(slot, part)| *slot = &mut part[..len]);
    let tasks = values[..count].par_iter_mut().zip(&mut slots[..count]).enumerate().with_max_len(1);
    tasks.for_each(|(index, (value, part))| *value = chunk(share(rows, index, count), part));
    for part in &slots[..count] {
        gradient.iter_mut().zip(&**part).for_each(|(slope, part)| *slope += part);
    }
    values[..count].iter().sum()
}

/// Part `index` of `0..len` in `count` parts, whose lengths differ by at most 1.
pub(super) fn share(len: usize, index: usize, count: usize) -> Range<usize> {
    let start = |index: usize| index * (len / count) + index.min(len % count);
    start(index)..start(index + 1)
}
