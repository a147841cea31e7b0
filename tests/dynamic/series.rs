//! Series in time against the normal distributions that they stand for.

use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::{LogDensity, Result};

use crate::{assert_draws_follow_the_density, assert_refused, assert_same};

const X: [f64; 6] = [0.3, -1.0, 0.4, 2.0, 1.1, -0.2];

#[test]
fn an_autoregression_has_its_stationary_covariance() {
    // Partial autocorrelations of 0.5 and -0.4 are the coefficients 0.7 and -0.4.
    let mut correlations = vec![1.0, 0.5];
    (2..6).for_each(|lag| correlations.push(0.7 * correlations[lag - 1] - 0.4 * correlations[lag - 2]));
    for len in [1, 2, 6] {
        let covariance = DMatrix::from_fn(len, len, |a, b| correlations[a.abs_diff(b)] * 4.0 / (0.75 * 0.84));
        let known = |x| MultivariateNormal::new(1.0, &covariance).log_density(x);
        assert_same(&X[..len], |x| Autoregressive::new(1.0, [0.5, -0.4], 2.0).log_density(x), known, 1e-12);
    }
}

#[test]
fn a_walk_has_the_covariance_of_running_totals() {
    let (covariance, drift) =
        (DMatrix::from_fn(6, 6, |a, b| 9.0 + 0.25 * a.min(b) as f64), [1.0, 2.0, 3.0, 4.0, 5.0, 99.0]);
    let known = |x| MultivariateNormal::new([2.0, 3.0, 5.0, 8.0, 12.0, 17.0], &covariance).log_density(x);
    assert_same(&X, |x| RandomWalk::with_drift(2.0, 3.0, 0.5, drift).log_density(x), known, 1e-12);
}

#[test]
fn draws_follow_the_density() {
    assert_draws_follow_the_density(|m| _ = m.params("x", 6, RandomWalk::with_drift(2.0, 3.0, 0.5, X)));
    assert_draws_follow_the_density(|m| _ = m.params("x", 6, Seasonal::new(3, 2.0, 0.3)));
    assert_draws_follow_the_density(|m| _ = m.params("x", 6, Autoregressive::new(1.0, [0.9, -0.4, 0.2], 2.0)));
}

/// With a season of 4, and gaps.
pub fn trending() -> Vec<Option<f64>> {
    (0..40).map(|t| (t % 7 != 3).then(|| 0.1 * f64::from(t) + f64::from(t % 4) + f64::from(t * t).sin())).collect()
}

/// The log likelihood, and the smoothed level at a missing time, are those of statsmodels's `UnobservedComponents` from
/// the same known start.
#[test]
fn a_trend_and_a_season_match_the_kalman_smoother() -> Result<()> {
    let y = trending();
    let model = Model::build(|m| {
        let sds = m.params("sds", 4, HalfNormal::new(1.0));
        let slope = m.params("slope", 40, RandomWalk::new(0.0, 0.5, sds.at(2)));
        let level = m.params("level", 40, RandomWalk::with_drift(1.0, 2.0, sds.at(1), slope));
        m.observe("y", Normal::new(level + m.params("season", 40, Seasonal::new(4, 3.0, sds.at(3))), sds.at(0)), &y);
    })?;
    let (marginal, sds) = (model.marginal(["slope", "level", "season"])?, [0.7, 0.2, 0.03, 0.1]);
    let known: [f64; 2] = [-53.0991430035, 2.9915804656];
    assert!(
        (marginal.log_likelihood(&sds) - known[0]).abs() < 1e-8
            && (marginal.complete(&sds)?[4 + 40 + 17] - known[1]).abs() < 1e-8
    );
    Ok(())
}

#[test]
fn mistakes_are_named() {
    assert_refused(|m| m.params("x", 5, Autoregressive::new(0.0, 1.0, 1.0)), "under 1 in size");
    assert_refused(|m| m.params("x", 5, Seasonal::new(1, 1.0, 1.0)), "period");
    assert_refused(|m| m.params("x", 5, RandomWalk::with_drift(0.0, 1.0, 1.0, [1.0, 2.0])), "RandomWalk");
    assert_refused(|m| m.params("x", (5, 2), RandomWalk::new(0.0, 1.0, 1.0)), "of a vector");
}
