//! The one sort that a variable's quantiles, ranks and folded ranks all come from.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc_inv;

const DIGIT_BITS: u32 = 11;
const BUCKETS: usize = 1 << DIGIT_BITS;
/// Below this length, clearing the buckets costs more than comparing.
const SHORT: usize = 256;

/// The positions of the draws, from the least draw to the greatest.
#[derive(Default)]
pub(super) struct Order {
    pub positions: Vec<u32>,
    spare: Vec<u32>,
}

impl Order {
    /// Sorts `values`, which `spread` maps onto 0 to 1 without changing their order.
    ///
    /// A radix sort on a grid about a thousand times finer than the number of draws does nearly all
    /// the work. Draws that share a cell are then compared, so any distribution sorts correctly.
    pub fn sort(&mut self, values: &[f64], spread: impl Fn(f64) -> f64) {
        let Self { positions, spare } = self;
        let value = |position: &u32| values[*position as usize];
        let compare = |a: &u32, b: &u32| value(a).total_cmp(&value(b));
        positions.clear();
        positions.extend(0..values.len() as u32);
        if values.len() < SHORT {
            return positions.sort_unstable_by(compare);
        }
        let digits = if values.len() <= 1 << 15 { 2 } else { 3 };
        let cells = ((1u64 << (digits * DIGIT_BITS)) - 1) as f64;
        // Adding 2^52 leaves the rounded integer in the low bits, at less cost than a checked cast.
        let cell = |x: f64| (spread(x) * cells + (1u64 << 52) as f64).to_bits();
        let digit = |cell: u64, place: u32| (cell >> (place * DIGIT_BITS)) as usize % BUCKETS;

        let mut counts = [[0u32; BUCKETS]; 3];
        for &x in values {
            let cell = cell(x);
            (0..digits).zip(&mut counts).for_each(|(place, counts)| counts[digit(cell, place)] += 1);
        }
        spare.resize(values.len(), 0);
        for (place, next) in (0..digits).zip(&mut counts) {
            next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for position in positions.iter() {
                let next = &mut next[digit(cell(value(position)), place)];
                spare[*next as usize] = *position;
                *next += 1;
            }
            std::mem::swap(positions, spare);
        }

        let mut index = 1;
        while index < positions.len() {
            if value(&positions[index]) < value(&positions[index - 1]) {
                let shared = cell(value(&positions[index]));
                let shares = |position: &&u32| cell(value(position)) == shared;
                let start = index - positions[..index].iter().rev().take_while(shares).count();
                index += positions[index..].iter().take_while(shares).count();
                positions[start..index].sort_unstable_by(compare);
            }
            index += 1;
        }
    }

    /// The positions that `keep` accepts, in order.
    pub fn filtered(&mut self, keep: impl Fn(u32) -> bool) -> &[u32] {
        self.spare.clear();
        self.spare.extend(self.positions.iter().filter(|&&position| keep(position)));
        &self.spare
    }

    /// The positions in order of `distance` from a centre: a merge of the two sides, with no new sort.
    pub fn folded(&mut self, distance: impl Fn(u32) -> f64, scratch: &mut [f64]) -> &mut Vec<u32> {
        let Self { positions, spare } = self;
        // Each step of the merge waits for the one before, so its loads must be sequential and its
        // comparison short. Distances are never negative, and so have the order of their bits.
        scratch.iter_mut().zip(&*positions).for_each(|(slot, &position)| *slot = distance(position));
        // Filling from the far end needs no test for a side that has run out.
        let (mut low, mut high) = (0, positions.len().saturating_sub(1));
        spare.resize(positions.len(), 0);
        for slot in spare.iter_mut().rev() {
            let low_is_farther = scratch[low].to_bits() >= scratch[high].to_bits();
            *slot = positions[std::hint::select_unpredictable(low_is_farther, low, high)];
            low += usize::from(low_is_farther);
            high -= usize::from(!low_is_farther);
        }
        spare
    }
}

/// The normal scores of the ranks (Blom's offset, 3/8), which every variable shares.
pub(super) struct NormalScores {
    count: usize,
    /// The scores of the whole ranks up to the middle; the rest are their mirror image.
    lower_half: Vec<f64>,
}

impl NormalScores {
    pub fn new(count: usize) -> Self {
        Self { count, lower_half: (0..count.div_ceil(2)).map(|below| lower_score(2 * below, count)).collect() }
    }

    /// Gives each of `positions`, which are in order of `key`, its score. Ties share their mean rank.
    pub fn assign(&self, positions: &[u32], key: impl Fn(u32) -> f64, scores: &mut [f64]) {
        let mut below = 0;
        for tied in positions.chunk_by(|&a, &b| key(a) == key(b)) {
            let from_bottom = 2 * below + tied.len() - 1;
            let steps = from_bottom.min(2 * (self.count - 1) - from_bottom);
            let score = if steps % 2 == 0 { self.lower_half[steps / 2] } else { lower_score(steps, self.count) };
            let score = if steps == from_bottom { score } else { -score };
            match *tied {
                [only] => scores[only as usize] = score,
                _ => tied.iter().for_each(|&position| scores[position as usize] = score),
            }
            below += tied.len();
        }
    }
}

/// The score of the rank that lies this many half steps above 1.
fn lower_score(half_steps: usize, count: usize) -> f64 {
    let rank = 1.0 + 0.5 * half_steps as f64;
    -SQRT_2 * erfc_inv(2.0 * (rank - 0.375) / (count as f64 + 0.25))
}
