//! A multivariate Student-t that is fitted to warm-up draws, to propose from.

use nalgebra::{Cholesky, DMatrix, DVector};
use rand::RngExt;
use rand_distr::ChiSquared;
use serde::{Deserialize, Serialize};

use crate::random::{Stream, fill_normal};

/// Polynomial tails cover the exponential one of a log scale, so that importance ratios stay bounded.
const DEGREES_OF_FREEDOM: f64 = 6.0;
/// The fewest draws for each dimension.
const FEWEST_DRAWS: usize = 8;

/// Along each whitened axis it has one scale below the median and another above, as in Geweke's split t (1989).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SplitT {
    centre: DVector<f64>,
    /// The lower Cholesky factor of the draws' covariance.
    root: DMatrix<f64>,
    scales: Vec<[f64; 2]>,
}

impl SplitT {
    /// From draws that are the columns. `None` if they are too few, or do not span the space.
    pub fn fit(mut draws: DMatrix<f64>) -> Option<Self> {
        let (dimension, count) = draws.shape();
        (count >= FEWEST_DRAWS * dimension).then_some(())?;
        let mean = draws.column_mean();
        draws.column_iter_mut().for_each(|mut draw| draw -= &mean);
        let root = Cholesky::new(&draws * draws.transpose() / count as f64)?.unpack();
        root.solve_lower_triangular_mut(&mut draws).then_some(())?;
        let (mut medians, mut scales) = (DVector::zeros(dimension), Vec::new());
        for (axis, median) in draws.row_iter().zip(&mut medians) {
            let mut values: Vec<f64> = axis.iter().copied().collect();
            let (below, middle, above) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
            *median = *middle;
            let spread =
                |side: &[f64]| (side.iter().map(|x| (x - *median).powi(2)).sum::<f64>() / side.len() as f64).sqrt();
            scales.push([spread(below), spread(above)]);
        }
        scales.iter().flatten().all(|scale| scale.is_normal()).then(|| Self {
            centre: mean + &root * medians,
            root,
            scales,
        })
    }

    /// Writes a draw.
    pub fn draw(&self, position: &mut [f64], rng: &mut Stream) {
        let chi_squared = ChiSquared::new(DEGREES_OF_FREEDOM).expect("the degrees of freedom are positive");
        let stretch = (DEGREES_OF_FREEDOM / rng.sample(chi_squared)).sqrt();
        fill_normal(position, rng);
        position.iter_mut().zip(&self.scales).for_each(|(z, scales)| *z *= stretch * scales[usize::from(*z > 0.0)]);
        for row in (0..position.len()).rev() {
            position[row] = self.centre[row] + (0..=row).map(|k| self.root[(row, k)] * position[k]).sum::<f64>();
        }
    }

    /// The log density, less a constant. `whitened` is scratch space.
    pub fn log_density(&self, position: &[f64], whitened: &mut [f64]) -> f64 {
        let (mut squares, mut volume) = (0.0, 1.0);
        for (row, scales) in self.scales.iter().enumerate() {
            let known: f64 = (0..row).map(|k| self.root[(row, k)] * whitened[k]).sum();
            whitened[row] = (position[row] - self.centre[row] - known) / self.root[(row, row)];
            let scale = scales[usize::from(whitened[row] > 0.0)];
            squares += (whitened[row] / scale).powi(2);
            volume *= scale;
        }
        -0.5 * (DEGREES_OF_FREEDOM + position.len() as f64) * (squares / DEGREES_OF_FREEDOM).ln_1p() - volume.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::streams;

    /// Metropolis-Hastings is exact if the density is that of the draws. Then `E[p / q]` is the same for every density
    /// `p`.
    #[test]
    fn the_density_is_that_of_the_draws() {
        let mut rng = streams(1).next().unwrap();
        let mut skewed = DMatrix::from_fn(2, 400, |_, _| rng.sample::<f64, _>(rand_distr::Exp1));
        skewed.column_iter_mut().for_each(|mut draw| draw[1] = draw[0] - draw[1]);
        let (proposal, count) = (SplitT::fit(skewed).unwrap(), 200_000);
        assert!(proposal.scales[0][1] > 2.0 * proposal.scales[0][0]);
        let estimates = [[0.2, 0.3], [2.0, 0.0], [0.4, -1.0], [1.5, 2.0]].map(|centre| {
            let (mut x, mut sums) = ([0.0; 2], [0.0; 2]);
            for _ in 0..count {
                proposal.draw(&mut x, &mut rng);
                let bump = -2.0 * ((x[0] - centre[0]).powi(2) + (x[1] - centre[1]).powi(2));
                let ratio = (bump - proposal.log_density(&x, &mut [0.0; 2])).exp();
                sums = [sums[0] + ratio / count as f64, sums[1] + ratio * ratio / count as f64];
            }
            (sums[0], (sums[1] - sums[0] * sums[0]) / count as f64)
        });
        for (mean, variance) in &estimates[1..] {
            assert!((mean - estimates[0].0).abs() < 4.5 * (variance + estimates[0].1).sqrt(), "{estimates:?}");
        }
    }
}
