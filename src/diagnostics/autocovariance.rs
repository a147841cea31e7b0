//! Sums and lagged products, direct for the first lags and by FFT for the rest.

use realfft::RealFftPlanner;

/// Independent partial sums, so that the compiler can use vector instructions.
pub(super) const LANES: usize = 8;
/// About as many direct lags as one transform costs.
const DIRECT_LAGS: usize = 32;
/// The lag at which a slow chain is told from a fast one.
const EARLY_LAG: usize = 5;

/// The sum of `term` over `values`.
#[inline]
pub(super) fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for block in blocks {
        sums = std::array::from_fn(|lane| sums[lane] + term(block[lane]));
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x))).sum()
}

/// The mean, taken about the first value so that it is exact for a constant.
pub(super) fn mean_of(values: &[f64]) -> f64 {
    let first = values.first().copied().unwrap_or(f64::NAN);
    first + sum_of(values, |x| x - first) / values.len() as f64
}

/// The variance, with divisor n - 1.
pub(super) fn variance_of(values: &[f64]) -> f64 {
    let mean = mean_of(values);
    sum_of(values, |x| (x - mean) * (x - mean)) / (values.len() as f64 - 1.0)
}

/// The sum of the products of values that lie `lag` apart.
pub(super) fn lagged_product(values: &[f64], lag: usize) -> f64 {
    let (early, early_rest) = values[..values.len() - lag].as_chunks::<LANES>();
    let (late, late_rest) = values[lag..].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (early, late) in early.iter().zip(late) {
        sums = std::array::from_fn(|lane| sums[lane] + early[lane] * late[lane]);
    }
    sums.into_iter().chain(early_rest.iter().zip(late_rest).map(|(early, late)| early * late)).sum()
}

/// The autocovariances of centred chains, averaged over the chains and computed as they are asked for.
#[derive(Default)]
pub(super) struct Autocovariances {
    known: Vec<f64>,
    planner: Option<RealFftPlanner<f64>>,
}

impl Autocovariances {
    /// Forgets the last set of chains.
    pub fn clear(&mut self) {
        self.known.clear();
    }

    /// The autocovariance, with divisor n, at a lag shorter than the chains.
    pub fn at(&mut self, chains: &[&[f64]], lag: usize) -> f64 {
        let len = chains[0].len();
        while self.known.len() <= lag {
            let next = self.known.len();
            // A chain that is still this correlated after a few lags will need many more.
            let is_slow = next > EARLY_LAG && self.known[EARLY_LAG] > 0.5 * self.known[0];
            if lag < DIRECT_LAGS && !is_slow {
                let sum: f64 = chains.iter().map(|chain| lagged_product(chain, next)).sum();
                self.known.push(sum / (chains.len() * len) as f64);
            } else {
                // Short transforms stay in the cache, and most sums end long before the chains do.
                self.transform(chains, (16 * lag.max(DIRECT_LAGS)).next_power_of_two().min(len));
            }
        }
        self.known[lag]
    }

    /// Finds the first `lags` autocovariances from blocks of that length. Each block meets itself
    /// and the block before it, and the cross spectra add up, so one inverse transform serves all.
    fn transform(&mut self, chains: &[&[f64]], lags: usize) {
        const SIZES: &str = "the plan made the buffers";
        let block_len = lags.next_power_of_two();
        let planner = self.planner.get_or_insert_with(RealFftPlanner::new);
        let (forward, inverse) = (planner.plan_fft_forward(2 * block_len), planner.plan_fft_inverse(2 * block_len));
        let (mut padded, mut scratch) = (forward.make_input_vec(), forward.make_scratch_vec());
        let [mut spectrum, mut previous, mut total] = std::array::from_fn(|_| forward.make_output_vec());
        for (index, block) in chains.iter().flat_map(|chain| chain.chunks(block_len).enumerate()) {
            padded[..block.len()].copy_from_slice(block);
            padded[block.len()..].fill(0.0);
            forward.process_with_scratch(&mut padded, &mut spectrum, &mut scratch).expect(SIZES);
            // A delay of one block, half the period, flips the sign of every other frequency.
            let mut sign = if index == 0 { 0.0 } else { 1.0 };
            for ((total, current), previous) in total.iter_mut().zip(&spectrum).zip(&previous) {
                *total += (current + previous * sign).conj() * current;
                sign = -sign;
            }
            std::mem::swap(&mut spectrum, &mut previous);
        }
        (total[0].im, total[block_len].im) = (0.0, 0.0);
        inverse.process(&mut total, &mut padded).expect(SIZES);
        let divisor = (2 * block_len * chains.len()) as f64 * chains[0].len() as f64;
        self.known.clear();
        self.known.extend(padded[..lags].iter().map(|sum| sum / divisor));
    }
}
