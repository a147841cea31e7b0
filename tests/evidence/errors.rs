//! Whether the standard errors are honest, by repeated seeds.

use priorwise::estimate::{Annealing, Smc};
use priorwise::{LogDensity, Result};

use crate::conjugate_models::{self, VALUES};
use crate::targets::{METHODS, Method, gaussian, mixture};

/// Checks the mean and the root mean square of the errors, counted in their reported standard errors.
fn assert_honest(name: &str, estimate: Method, model: &dyn LogDensity, exact: f64, seeds: u64) -> Result<()> {
    let estimates = (0..seeds).map(|seed| estimate(model, seed)).collect::<Result<Vec<_>>>()?;
    let errors = || estimates.iter().map(|each| (each.log_evidence() - exact) / each.standard_error());
    let count = seeds as f64;
    let (bias, spread) = (errors().sum::<f64>() / count, (errors().map(|z| z * z).sum::<f64>() / count).sqrt());
    let typical = estimates.iter().map(|each| each.standard_error()).sum::<f64>() / count;
    let doubted = estimates.iter().filter(|each| !each.is_reliable()).count();
    let cost = estimates[0].evaluations();
    println!(
        "{name}: mean z {bias:.2}, rms z {spread:.2}, mean SE {typical:.4}, {doubted} of {seeds} doubted, {cost} evaluations"
    );
    assert!(bias.abs() < 4.5 * spread / count.sqrt() && spread.ln().abs() < 4.5 / (2.0 * count).sqrt(), "{name}");
    Ok(())
}

#[test]
fn standard_errors_match_the_spread_over_seeds() -> Result<()> {
    let (model, exact) = gaussian(1, 10.0, 1.0);
    METHODS.into_iter().try_for_each(|(name, estimate)| assert_honest(name, estimate, &model, exact, 40))
}

/// The method at its default settings on four posteriors, with so many seeds for each.
fn assert_honest_on_all(name: &str, estimate: Method, seeds: [u64; 4]) -> Result<()> {
    let regression = conjugate_models::regression()?.observe(&conjugate_models::predictors(), &VALUES)?;
    let (schools, wide, modes) = (crate::built::schools()?, gaussian(10, 1.0, 0.5), mixture(1));
    let cases: [(&str, &dyn LogDensity, f64); 4] = [
        ("two modes", &modes.0, modes.1),
        ("regression", &regression, regression.log_evidence()),
        ("eight schools", &schools.0, schools.1),
        ("10 dimensions", &wide.0, wide.1),
    ];
    let mut chosen = cases.into_iter().zip(seeds).filter(|&(_, seeds)| seeds > 0);
    chosen.try_for_each(|((case, model, exact), seeds)| {
        assert_honest(&format!("{name}, {case}"), estimate, model, exact, seeds)
    })
}

#[test]
#[ignore = "a measurement; run it with --nocapture"]
fn default_smc() -> Result<()> {
    assert_honest_on_all(
        "SMC",
        |model, seed| Ok(Smc::default().seed(seed).fit(model)?.evidence().clone()),
        [120, 100, 30, 30],
    )
}

#[test]
#[ignore = "a measurement; run it with --nocapture"]
fn default_annealing() -> Result<()> {
    assert_honest_on_all("annealing", |model, seed| Annealing::default().seed(seed).fit(model), [30; 4])
}

#[test]
#[ignore = "a measurement; run it with --nocapture"]
fn default_bridge() -> Result<()> {
    assert_honest_on_all("bridge", METHODS[2].1, [0, 100, 100, 100])
}
