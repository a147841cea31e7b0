//! Built models, whose priors carry constants of truncation and of ordering.

use priorwise::estimate::{Loo, Smc, replicate};
use priorwise::math::Real;
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::{Gibbs, Result, Sampling, conjugate, distributions};

use crate::targets::{METHODS, assert_agrees, normal};

#[test]
fn constants_of_truncation_and_ordering_are_kept() -> Result<()> {
    let truncated =
        Model::build(|m| m.observe("y", Normal::new(m.param("x", Normal::new(0.0, 1.0).above(1.0)), 1.0), 0.0))?;
    // The posterior without the bound is N(0, 1/2), and both are cut at 1.
    let of_truncated =
        normal(0.0, 0.0, 2.0_f64.sqrt()) + (-(2.0_f64.sqrt())).normal_log_cdf() - (-1.0).normal_log_cdf();
    // A sum does not depend on the order.
    let ordered = Model::build(|m| {
        m.observe("y", Normal::new(m.params("x", 3, Normal::new(0.0, 1.0).ordered()).sum(), 1.0), 2.0)
    })?;
    let dependent = Model::build(|m| {
        let top = m.param("top", Uniform::new(0.0, 1.0));
        m.observe("y", Bernoulli::new(m.param("p", Uniform::new(0.0, top))), 1.0);
    })?;
    for (method, estimate) in METHODS {
        assert_agrees(method, &estimate(&truncated, 1)?, of_truncated, 0.05);
        assert_agrees(method, &estimate(&ordered, 1)?, normal(2.0, 0.0, 2.0), 0.05);
        assert_agrees(method, &estimate(&dependent, 1)?, 0.25_f64.ln(), 0.05);
    }
    Ok(())
}

#[test]
fn a_prior_that_is_not_normalised_is_refused() -> Result<()> {
    let model = Model::build(|m| {
        let x = m.param("x", Normal::new(0.0, 1.0));
        m.add_prior("penalty", -x.abs());
    })?;
    assert!(
        METHODS
            .iter()
            .all(|(_, estimate)| estimate(&model, 1).is_err_and(|error| error.to_string().contains("`prior()`")))
    );
    Ok(())
}

#[test]
fn mass_below_the_least_number_is_counted() -> Result<()> {
    for counts in [vec![0.0], vec![3.0, 5.0, 4.0]] {
        let model = Model::build(|m| m.observe("y", Poisson::new(m.param("rate", Gamma::new(0.001, 0.001))), &counts))?;
        let exact = conjugate::GammaPoisson::new(distributions::Gamma::new(0.001, 0.001)?).observe(&counts)?;
        assert_agrees("SMC", Smc::default().particles(4000).seed(1).fit(&model)?.evidence(), exact.log_evidence(), 0.1);
    }
    Ok(())
}

#[test]
fn integers_and_the_models_own_plan_are_tempered() -> Result<()> {
    let data = [2.5, 3.5, 3.0];
    let model = Model::build(|m| {
        let (k, x) = (m.param("k", Poisson::new(1.0)), m.param("x", Normal::new(0.0, 1.0)));
        m.observe("y", Normal::new(k + x, 0.5), data);
    })?;
    let mut exact = f64::NEG_INFINITY;
    for k in (0..30).map(f64::from) {
        let given = conjugate::NormalMean::new(distributions::Normal::new(k, 1.0)?, 0.5)?.observe(&data)?;
        exact = exact.ln_add_exp(distributions::Poisson::new(1.0)?.log_density(k) + given.log_evidence());
    }
    for smc in [Smc::default(), Smc::default().with(Gibbs::default())] {
        assert_agrees("SMC", smc.particles(1600).seed(1).fit(&model)?.evidence(), exact, 0.1);
    }
    Ok(())
}

#[test]
fn cross_validation_and_checks_follow_from_the_statements() -> Result<()> {
    let counts = [3.0, 0.0, 4.0, 1.0, 7.0, 2.0];
    let model = Model::build(|m| m.observe("y", Poisson::new(m.param("rate", Gamma::new(2.0, 0.5))), counts))?;
    let by_hand = conjugate::GammaPoisson::new(distributions::Gamma::new(2.0, 0.5)?).observe(&counts)?;
    let fit = Sampling::new(&model).seed(1).run()?;
    assert!((Loo::of(&model, &fit)?.total() - Loo::of(&by_hand, &fit)?.total()).abs() < 1e-9);
    let replications = replicate(&model, &fit, 1)?;
    assert_eq!(replications.observed(), counts);
    assert!(!replications.check(|data| data.iter().sum())?.is_surprising(), "{replications}");
    Ok(())
}

/// The eight schools, and their log evidence by quadrature over `tau`, given which all is Gaussian.
pub fn schools() -> Result<(Model, f64)> {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0_f64, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = Model::build(|m| {
        let (mu, tau) = (m.param("mu", Normal::new(0.0, 5.0)), m.param("tau", HalfCauchy::new(5.0)));
        m.observe("y", Normal::new(mu + tau * m.params("z", 8, Normal::new(0.0, 1.0)), sigma), y);
    })?;
    let (step, mut evidence) = (0.1, 0.0);
    for tau in (0..2000).map(|cell| step * (f64::from(cell) + 0.5)) {
        let covariance = DMatrix::from_fn(8, 8, |i, j| 25.0 + f64::from(i == j) * (tau * tau + sigma[i] * sigma[i]));
        let likelihood = distributions::MultivariateNormal::new(&[0.0; 8], &covariance)?.log_density(&y).exp();
        evidence += step * distributions::HalfCauchy::new(5.0)?.density(tau) * likelihood;
    }
    Ok((model, evidence.ln()))
}

#[test]
fn a_hierarchical_model_gets_its_evidence() -> Result<()> {
    let (model, exact) = schools()?;
    for (method, estimate) in METHODS {
        assert_agrees(method, &estimate(&model, 1)?, exact, 0.05);
    }
    Ok(())
}

#[test]
fn nuts_weighs_the_modes_of_a_built_model() -> Result<()> {
    let model = Model::build(|m| {
        let x = m.params("x", 4, Normal::new(0.0, 10.0));
        let near = |centre: f64, weight: f64| weight.ln() - 0.5 * (x - [centre, 0.0, 0.0, 0.0]).square().sum();
        m.add_likelihood("modes", near(-10.0, 0.3).ln_add_exp(near(10.0, 0.7)));
    })?;
    for seed in 1..=3 {
        let fit = Smc::default().seed(seed).fit(&model)?;
        let lower = fit.values("x[1]")?.iter().filter(|&&x| x < 0.0).count() as f64 / fit.len() as f64;
        assert!((lower - 0.3).abs() < 0.03, "{lower}");
        assert_agrees("SMC", fit.evidence(), -2.0 * 101_f64.ln() - 50.0 / 101.0, 0.1);
    }
    Ok(())
}
