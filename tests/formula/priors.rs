//! Default priors, and their replacement.

use priorwise::diagnostics::mcse_mean;
use priorwise::table::Table;
use priorwise::{Regression, RegressionFit, Result};

use crate::{assert_near, assert_refused, fitted, rows};

#[test]
fn defaults_follow_the_spread_of_the_data() -> Result<()> {
    let table = Table::parse("y,x,e,g\n1,0,1,a\n3,4,2,b\n5,8,3,a\n")?;
    let priors = |formula, family| {
        Regression::new(formula, &table).family(family).draws(1).seed(1).run().map(|it| it.priors().to_vec())
    };
    let lines = [
        "Intercept ~ student_t(3, 3, 5), at centred columns",
        "b[x] ~ normal(0, 1.25)",
        "sd_g[Intercept] ~ student_t(3, 0, 5), above 0",
        "sd_g[x] ~ student_t(3, 0, 1.25), above 0",
        "cor_g ~ lkj(1)",
        "sigma ~ student_t(3, 0, 5), above 0",
    ];
    assert_eq!(priors("y ~ x + (x | g)", "gaussian")?, lines);
    let lines = ["Intercept ~ student_t(3, 0.405465, 2.5), at centred columns", "shape ~ inv_gamma(0.4, 0.3), above 0"];
    assert_eq!(priors("y ~ offset(log(e))", "negbinomial")?, lines);
    Ok(())
}

fn mean_and_error(fit: &RegressionFit, label: &str) -> (f64, f64) {
    (fit.mean(label).unwrap(), mcse_mean(&fit.element(label).unwrap()).unwrap())
}

#[test]
fn a_change_of_units_changes_nothing_else() -> Result<()> {
    let formula = "y ~ x * b + s(z) + (x | g)";
    let (table, base) = (rows(), fitted(formula, "gaussian"));
    for (of_y, of_x, origin) in [(1e9, 1e-7, 0.0), (1e-9, 1e6, 1e-3), (1.0, 1.0, 1e7)] {
        let scaled = table.with("y", table.numbers("y")?.iter().map(|y| origin + y * of_y))?;
        let scaled = scaled
            .with("x", table.numbers("x")?.iter().map(|x| x * of_x))?
            .with("z", table.numbers("z")?.iter().map(|z| 1e9 + 3e3 * z))?;
        let fit = Regression::new(formula, &scaled).seed(2).run()?;
        for (label, unit) in [
            ("b[x]", of_y / of_x),
            ("b[byes]", of_y),
            ("sd_g[x]", of_y / of_x),
            ("cor_g[Intercept,x]", 1.0),
            ("sigma", of_y),
        ] {
            let [own, known] = [&fit, &base].map(|fit| mean_and_error(fit, label));
            assert_near(own.0 / unit, known.0, 4.5 * known.1.hypot(own.1 / unit));
        }
    }
    Ok(())
}

#[test]
fn with_no_intercept_a_distant_outcome_is_not_shrunk() -> Result<()> {
    let table = rows();
    let table = table
        .with("y", table.numbers("y")?.iter().map(|y| y + 1e4))?
        .with("x", table.numbers("x")?.iter().map(|x| x + 2e3))?;
    let [cells, usual, line] = ["y ~ 0 + x + a", "y ~ x + a", "y ~ 0 + x"]
        .map(|formula| Regression::new(formula, &table).seed(1).run().unwrap());
    assert_near(cells.mean("b[ap]")?, usual.mean("b[Intercept]")?, 0.15 * usual.sd("b[Intercept]")?);
    assert_near(line.mean("b[x]")?, 5.0, 0.01);
    Ok(())
}

#[test]
fn a_distant_origin_does_not_shrink_interactions_powers_or_slopes() -> Result<()> {
    let table = rows();
    let (x, g) = (table.numbers("x")?, table.numbers("g")?);
    let y = table.numbers("y")?.into_iter().enumerate().map(|(row, y)| y + x[row] * (g[row] + 2.0 * x[row]));
    let table = table.with("y", y)?.with("late", g.iter().map(|&g| g > 6.0))?;
    let distant = table.with("x", x.iter().map(|x| x + 2000.0))?;
    for (formula, label) in
        [("y ~ x * late", "b[x:lateTRUE]"), ("y ~ x + I(x^2) + (x | g)", "b[I(x^2)]"), ("y ~ x + (x | g)", "sd_g[x]")]
    {
        let [near, far] = [&table, &distant].map(|table| Regression::new(formula, table).seed(1).run().unwrap());
        assert!(near.mean(label)? > 3.0 * near.sd(label)? && far.notes().len() > near.notes().len());
        assert_near(far.mean(label)?, near.mean(label)?, 0.5 * near.sd(label)?);
        let known = priorwise::model::Simulation::new(far.model()?).expected(&far)?.mean("y[5]")?;
        assert_near(far.fitted().expected()?.mean("y[5]")?, known, 1e-6);
    }
    Ok(())
}

#[test]
fn separated_data_have_a_proper_posterior() -> Result<()> {
    let table = Table::default().with("x", 0..20)?.with("y", (0..20).map(|x| x > 9))?.with("never", [0; 20])?;
    let fit = Regression::new("y ~ x", &table).seed(1).run()?;
    assert!(
        fit.family() == "bernoulli(logit)" && fit.quantile("b[x]", 0.01)? > 0.0 && fit.quantile("b[x]", 0.99)? < 2.0
    );
    for family in ["bernoulli", "poisson"] {
        assert!(Regression::new("never ~ x", &table).family(family).seed(1).run()?.mean("b[Intercept]")? < -3.0);
    }
    Ok(())
}

#[test]
fn a_prior_is_replaced_by_its_most_specific_name() -> Result<()> {
    let priors = [
        "b[poly(z,2)1] ~ double_exponential(-7, 0.001)",
        "b ~ normal(3, 0.001)",
        "b[Intercept] ~ normal(20, 0.001)",
        "sd_g[x] ~ uniform(5, 5.001)",
        "sd ~ lognormal(0, 0.001)",
        "cor ~ lkj(1e5)",
        "sigma ~ normal(40, 0.001)",
    ];
    let fit = priors
        .into_iter()
        .fold(Regression::new("y ~ w + poly(z, 2) + (x | g)", &rows()), Regression::prior)
        .seed(1)
        .run()?;
    let known = [20.0, 3.0, -7.0, 3.0, 1.0, 5.0, 0.0, 40.0];
    assert_eq!(fit.coefficients().len(), known.len());
    fit.coefficients().iter().zip(known).for_each(|(own, known)| assert_near(own.estimate, known, 0.005));
    Ok(())
}

#[test]
fn a_faulty_prior_is_named() {
    for (prior, words) in [
        ("b[xx] ~ normal(0, 1)", "did you mean `b[x]`"),
        ("b ~ norm(0, 1)", "did you mean `normal`"),
        ("b ~ normal(0)", "normal(mean, sd)"),
        ("b ~ normal(0, -1)", "`sd` must be positive"),
        ("sigma ~ lkj(2)", "correlations alone"),
        ("normal(0, 1)", "must be like"),
    ] {
        assert_refused(Regression::new("y ~ x", &rows()).prior(prior).model(), words);
    }
}
