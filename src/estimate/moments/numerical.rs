//! The generalised method of moments (Hansen, 1982), for the user's own moments.

use nalgebra::DMatrix;
use priorwise_samplers::Space;

use super::{Matched, Search};
use crate::distributions::MultivariateNormal;
use crate::error::Result;

/// Finds the parameters at which a model's moments come closest to the data's.
///
/// The misses are weighted by the inverse covariance of the data's moments, so their scales do not
/// matter. The loss is then Hansen's J: 0 where the moments are met, and with more moments than
/// parameters, chi-squared on the difference if the model is right.
///
/// ```
/// use priorwise::{Space, Support, estimate::MomentMatching, nalgebra::DMatrix};
/// let x = [1.0, 2.0, 6.0_f64];
/// let statistics = DMatrix::from_fn(3, 2, |row, power| x[row].powi(power as i32 + 1));
/// let space = Space::new().scalar("mean", Support::Real).scalar("sd", Support::Positive);
/// let matched = MomentMatching::default().seed(1).fit(&space, &statistics, |theta, moments| {
///     moments.copy_from_slice(&[theta[0], theta[0] * theta[0] + theta[1] * theta[1]]);
/// })?;
/// assert!((matched.get("mean")?[0] - 3.0).abs() < 1e-5);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MomentMatching {
    search: Search,
}

impl MomentMatching {
    super::search_setters!();

    /// `statistics` has a row for each independent observation and a column for each function of
    /// it. `moments(parameters, out)` writes what the model expects of those functions.
    pub fn fit(
        &self,
        space: &Space,
        statistics: &DMatrix<f64>,
        moments: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<Matched> {
        let sample = MultivariateNormal::match_moments(statistics)?;
        self.search.minimise("moment matching", space, &|parameters| {
            let mut expected = vec![0.0; statistics.ncols()];
            moments(parameters, &mut expected);
            statistics.nrows() as f64 * sample.factor().distance(&expected, sample.mean())
        })
    }
}
