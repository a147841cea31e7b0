//! The search for modes around an optimum or an approximation, where there are no chains.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::{Basin, Budget, End, Found, MOST_STEPS, Peak, Whitened, random_start};
use crate::adapt::Metric;
use crate::adapt::eigen;
use crate::density::LogDensity;
use crate::error::Result;
use crate::evaluator::Weights;
use crate::optimize::probe::FAR_OUT;
use crate::random::Stream;
use crate::space::{Block, Space, Support};
use crate::standard::evaluator_of;

/// The largest dimension at which ascents are whitened by a whole covariance, which takes cubic time.
const MOST_DENSE: usize = 200;
/// The evaluations of a search that finds nothing: in a built model, and in a hand-written one with its poorer starts.
const EVALUATIONS: (f64, f64) = (150.0, 800.0);
/// Those of a search that has found other peaks.
const WIDENED: f64 = 5e4;
/// The ascents of one parallel task.
const BATCH: usize = 4;

/// A search of a model's weighted density.
pub(crate) struct PeakSearch<'a> {
    pub model: &'a dyn LogDensity,
    pub space: &'a Space,
    pub weights: Weights,
    /// What is known, best first.
    pub basins: &'a [Basin],
    /// About the sd of each coordinate in the best basin, or 0 for an integer, which keeps its starting value.
    pub scales: &'a [f64],
}

impl PeakSearch<'_> {
    /// `root` gives `R` such that `R R'` is the covariance in the best basin, if that is known.
    pub fn run(&self, root: impl FnOnce() -> Option<DMatrix<f64>>, rng: &mut Stream) -> Result<Found> {
        let Self { model, space, weights, basins, scales } = *self;
        let dense = (scales.len() <= MOST_DENSE).then(root).flatten().and_then(|root| metric_of(&root));
        let (metric, whole) = (dense.unwrap_or_else(|| Metric::diagonal(scales)), Block::whole(space));
        let held: Vec<bool> = scales.iter().map(|&scale| scale == 0.0).collect();
        let floor = basins.iter().map(|basin| basin.floor).fold(f64::NEG_INFINITY, f64::max);
        let (mut evaluator, mut prior, mut natural) =
            (evaluator_of(model, space), model.prior(), vec![0.0; space.len()]);
        let budget = Budget {
            starts: 8..=128,
            evaluations: if model.compiled().is_some() { EVALUATIONS.0 } else { EVALUATIONS.1 },
            // Each value of the integers has a peak of its own, so their number says nothing.
            widened: if held.contains(&true) { 0.0 } else { WIDENED },
            unseen_peaks: 0.5,
        };
        // Without the Jacobian, the gradient vanishes towards every bound, and ascents stall there at any height.
        let is_stalled = |peak: &Peak| {
            let is_far_out = |(u, support): (&f64, Support)| support != Support::Real && u.abs() > FAR_OUT;
            weights.jacobian == 0.0 && peak.position.iter().zip(whole.supports()).any(is_far_out)
        };
        Found::search(basins, &budget, |count| {
            let start = |index: usize| {
                random_start(index, &basins[index / 4 % basins.len()].centre, scales, &whole, rng, |rng, start| {
                    let is_drawn = prior.as_mut().is_some_and(|prior| prior.draw(rng, &mut natural).is_ok());
                    if is_drawn {
                        whole.nudge_inside(&mut natural);
                        evaluator.unconstrain(&natural, start);
                    }
                    is_drawn
                })
            };
            let starts: Vec<_> = (0..count).map(start).collect();
            let ascend = |starts: &[Vec<f64>]| {
                let mut evaluator = evaluator_of(model, space);
                let mut whitened = Whitened::new(&mut *evaluator, weights, &metric, &held);
                let ends = starts.iter().map(|start| match whitened.ascend(start, basins, floor, MOST_STEPS) {
                    End::Peak(peak) => End::Peak(Peak { is_separate: peak.is_separate && !is_stalled(&peak), ..peak }),
                    other => other,
                });
                (ends.collect::<Vec<_>>(), whitened.evaluations)
            };
            let (ends, evaluations): (Vec<_>, Vec<_>) = starts.par_chunks(BATCH).map(ascend).unzip();
            Ok((ends.into_iter().flatten().collect(), evaluations.iter().sum()))
        })
    }
}

/// The metric whose inverse mass matrix is `root root'`, unless that is singular.
fn metric_of(root: &DMatrix<f64>) -> Option<Metric> {
    let sds = DVector::from_iterator(root.nrows(), root.row_iter().map(|row| row.norm()));
    sds.iter().all(|sd| sd.is_normal()).then_some(())?;
    let standardised = DMatrix::from_fn(root.nrows(), root.ncols(), |row, column| root[(row, column)] / sds[row]);
    let eigen = eigen(&standardised * standardised.transpose()).filter(|eigen| eigen.eigenvalues.min() > 0.0)?;
    Some(Metric::stretched(sds.as_slice(), &eigen.eigenvectors, eigen.eigenvalues.as_slice()))
}
