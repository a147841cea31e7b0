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

#[test]
#[ignore = "a measurement that takes minutes; run it with --nocapture"]
fn standard_errors_at_the_default_settings() -> Result<()> {
    let defaults: [(&str, Method); 3] = [
        ("SMC", |model, seed| Ok(Smc::default().seed(seed).fit(model)?.evidence().clone())),
        ("annealing", |model, seed| Annealing::default().seed(seed).fit(model)),
        METHODS[2],
    ];
    let regression = conjugate_models::regression()?.observe(&conjugate_models::predictors(), &VALUES)?;
    let ((wide, wide_exact), (modes, modes_exact)) = (gaussian(10, 1.0, 0.5), mixture(1));
    let (schools, schools_exact) = crate::built::schools()?;
    for (name, estimate) in defaults {
        assert_honest(&format!("{name}, eight schools"), estimate, &schools, schools_exact, 30)?;
        assert_honest(&format!("{name}, regression"), estimate, &regression, regression.log_evidence(), 30)?;
        assert_honest(&format!("{name}, 10 dimensions"), estimate, &wide, wide_exact, 30)?;
        if name != "bridge" {
            assert_honest(&format!("{name}, two modes"), estimate, &modes, modes_exact, 30)?;
        }
    }
    Ok(())
}
