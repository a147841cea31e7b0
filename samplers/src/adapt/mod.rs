//! Adaptation of the metric and the step size, pooled over chains.
//!
//! Warm-up runs in [`windows`](window_ends). At the end of each, the chains' recent draws (and
//! gradients, where a kernel has them) give one metric: a linear map that whitens the posterior.

mod estimate;
mod metric;
mod proposal;
mod step;
mod subspace;
mod window;

pub(crate) use metric::Metric;
pub use metric::MetricForm;
pub(crate) use proposal::SplitT;
pub(crate) use step::StepTuner;
#[doc(hidden)]
pub use subspace::eigen;
pub use window::{Adaptation, Window};
pub(crate) use window::{pool_windows, wide_gap};

/// The share of warm-up in which the metric is learnt. The rest fits the step size to it.
const METRIC_SHARE: f64 = 0.85;
const WINDOW_GROWTH: f64 = 1.45;
const WINDOWS: usize = 10;
const SHORTEST_WINDOW: usize = 5;

/// The iterations after which chains pool what they have seen. The last is the end of warm-up.
pub fn window_ends(warmup: usize) -> Vec<usize> {
    let mut ends = vec![warmup];
    let mut end = warmup as f64 * METRIC_SHARE;
    while ends.len() <= WINDOWS && end >= SHORTEST_WINDOW as f64 {
        if end as usize + SHORTEST_WINDOW <= ends[ends.len() - 1] {
            ends.push(end as usize);
        }
        end /= WINDOW_GROWTH;
    }
    ends.retain(|&end| end > 0);
    ends.reverse();
    ends
}
