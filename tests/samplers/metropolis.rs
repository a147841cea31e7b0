//! Metropolis-Hastings.

use priorwise::rand::RngExt;
use priorwise::{Metropolis, Sampling, Space, Stream, Support};
use rand_distr::{Exp1, StandardNormal};

use crate::targets::{Gaussian, assert_moments, scalar, target};

#[test]
fn needs_no_tuning_on_a_badly_scaled_correlated_gaussian() {
    let equal = Gaussian::badly_scaled(|_, _| 0.99);
    let decaying = Gaussian::badly_scaled(|i, j| 0.99_f64.powi(i.abs_diff(j) as i32));
    for gaussian in [equal, decaying] {
        let fit = Sampling::new(&gaussian).with(Metropolis::default()).seed(1).run().unwrap();
        gaussian.assert_matched_by(&fit);
        // With the exact covariance an effective draw costs about 65 steps, so 400 cost 26,000.
        assert!(fit.evaluations() < 1_000_000, "{}", fit.evaluations());
    }
}

#[test]
fn nan_outside_the_support_is_rejected_and_counted() {
    let arcsine = scalar(Support::Real, |x| -0.5 * (x.ln() + (1.0 - x).ln()));
    let fit = Sampling::new(&arcsine).with(Metropolis::default()).draws(20_000).seed(1).run().unwrap();
    assert_moments(&fit, "x", 0.5, 0.125);
    assert!(fit.invalid_evaluations() > 0);
    assert!(fit.verdict().to_string().contains("NaN"));
}

#[test]
fn a_users_proposal_counts_with_its_hastings_term() {
    let gamma = scalar(Support::Positive, |x| 2.0 * x.ln() - x);
    for (hastings_weight, mean) in [(1.0, 3.0), (0.0, 2.0)] {
        let stretch = move |current: &[f64], proposed: &mut [f64], rng: &mut Stream| {
            let log_factor = 0.5 * rng.sample::<f64, _>(StandardNormal);
            proposed[0] = current[0] * log_factor.exp();
            hastings_weight * log_factor
        };
        let fit = Sampling::new(&gamma).with(Metropolis::with_proposal(stretch)).draws(10_000).seed(1).run().unwrap();
        assert_moments(&fit, "x", mean, mean);
    }
}

#[test]
fn an_independence_proposal_gives_the_target() {
    let gamma = scalar(Support::Positive, |x| 2.0 * x.ln() - x);
    let sampler = Metropolis::independent(|x, rng| x[0] = 4.0 * rng.sample::<f64, _>(Exp1), |x| -x[0] / 4.0);
    assert_moments(&Sampling::new(&gamma).with(sampler).seed(1).run().unwrap(), "x", 3.0, 3.0);
}

#[test]
fn integers_of_any_range_move_beside_reals() {
    let space =
        Space::new().scalar("count", Support::COUNT).scalar("bit", Support::Integers(0, 1)).scalar("x", Support::Real);
    let poisson = |k: f64| k * 5000_f64.ln() - libm::lgamma(k + 1.0);
    let model = target(space, |x| poisson(x[0]) + x[1] * 3_f64.ln() - 0.5 * (x[2] - x[1]).powi(2));
    let fit = Sampling::new(&model).with(Metropolis::default()).seed(1).run().unwrap();
    assert_moments(&fit, "count", 5000.0, 5000.0);
    assert_moments(&fit, "x", 0.75, 1.0 + 0.75 * 0.25);
}
