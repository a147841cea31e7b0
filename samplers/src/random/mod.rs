//! Independent, reproducible streams of random numbers.

mod normal;

pub use normal::fill_normal;
use rand::{Rng, RngExt, SeedableRng};
use rayon::prelude::*;

use crate::error::{InferenceError, catch_panic};

/// The generator behind every algorithm: xoshiro256++ (Blackman and Vigna, 2021).
pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// The streams of one seed, each 2^128 draws from the next. Parallel task `k` takes stream `k`,
/// so that results do not depend on the number of threads.
pub fn streams(seed: u64) -> impl Iterator<Item = Stream> {
    std::iter::successors(Some(Stream::seed_from_u64(seed)), |previous| {
        let mut next = previous.clone();
        next.jump();
        Some(next)
    })
}

/// The first of the [`streams`], for work that is not split into tasks. An optimiser's restarts take the later ones.
#[doc(hidden)]
pub fn first_stream(seed: u64) -> Stream {
    Stream::seed_from_u64(seed)
}

/// The stream of the search for modes. It lies beyond all [`streams`], so a search that finds nothing changes no draw.
pub(crate) fn search_stream(seed: u64) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.long_jump();
    stream
}

/// Does `work` on each item in parallel. The error, or panic, of the first item that has one is
/// returned, whichever thread finished first.
pub fn in_parallel<T: Send, R: Send, E: From<InferenceError> + Send>(
    items: impl IndexedParallelIterator<Item = T>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    items.with_max_len(1).map(|item| catch_panic(|| work(item))).collect::<Vec<_>>().into_iter().collect()
}

/// The user's seed, or else a fresh one that is short enough for other tools to read back.
pub fn seed_or_fresh(seed: Option<u64>) -> u64 {
    seed.unwrap_or_else(|| u64::from(rand::random::<u32>() >> 1))
}

/// The position of one of `weights`, which sum to `total`. Rounding never selects a zero.
#[inline]
pub fn draw_weighted<R: Rng + ?Sized>(weights: impl IntoIterator<Item = f64>, total: f64, rng: &mut R) -> usize {
    let (mut left, mut picked) = (total * rng.random::<f64>(), 0);
    for (position, weight) in weights.into_iter().enumerate() {
        picked = if left >= 0.0 && weight > 0.0 { position } else { picked };
        left -= weight;
    }
    picked
}
