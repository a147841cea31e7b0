//! Predictions, effects and scores.

use priorwise::formula::{Method, compare};
use priorwise::model::Simulation;
use priorwise::table::Table;
use priorwise::{Regression, Result};

use crate::{assert_near, assert_refused, fitted, rows};

#[test]
fn any_one_row_is_predicted_as_the_model_has_it() -> Result<()> {
    let text = std::fs::read_to_string(crate::fixture("rows.csv")).unwrap();
    let lines = Vec::from_iter(text.lines());
    for (formula, family, outcome) in [
        ("y ~ scale(x) * a + poly(z, 3) + I(w - mean(w)) + factor(n):flag + (b | g) + (0 + x | g)", "gaussian", "y"),
        ("count ~ 0 + factor(g) + s(z, by = b) + offset(log(n)) + (0 + a || c:flag)", "poisson", "count"),
        ("positive ~ relevel(a, 'r'), sigma ~ x + (1 | g)", "lognormal", "positive"),
        ("grade ~ z + (1 | g)", "cumulative", "grade"),
        ("a ~ z + (1 | g)", "categorical", "a"),
    ] {
        let fit = Regression::new(formula, &rows()).family(family).draws(20).seed(1).run()?;
        let known = Simulation::new(fit.model()?).expected(&fit)?.means(outcome)?;
        for row in [0, 7, 50] {
            let own = fit.predict(&Table::parse(&[lines[0], lines[row + 1]].join("\n"))?).expected()?.means(outcome)?;
            assert_eq!(own.len(), fit.categories().len().max(1));
            own.iter()
                .enumerate()
                .for_each(|(category, &mean)| assert_near(mean, known[row + 120 * category], 1e-9 * mean.abs()));
        }
    }
    Ok(())
}

#[test]
fn new_groups_come_from_their_population() -> Result<()> {
    let (fit, table) = (fitted("y ~ x + (x | g)", "gaussian"), Table::parse("x,g\n2,3.0\nNA,3\n2,new\n2,new\n2,99\n")?);
    let (draws, population) = (fit.predict(&table).expected()?, fit.predict(&table).without_groups().expected()?);
    let known =
        fit.quantity("y", |of| of("b[Intercept]") + of("r_g[3,Intercept]") + 2.0 * (of("b[x]") + of("r_g[3,x]")))?;
    assert_near(draws.mean("y[1]")?, known.mean("y")?, 1e-12);
    assert!(
        draws.mean("y[2]").is_err()
            && draws.values("y[3]")? == draws.values("y[4]")?
            && draws.values("y[3]")? != draws.values("y[5]")?
    );
    let spread = fit.quantity("sd", |of| {
        let [a, b] = [of("sd_g[Intercept]"), 2.0 * of("sd_g[x]")];
        (a.square() + b.square() + 2.0 * a * b * of("cor_g[Intercept,x]")).sqrt()
    })?;
    let gaps = draws.element("y[3]")? - population.element("y[3]")?;
    assert_near(gaps.component_div(&spread.element("sd")?).variance(), 1.0, 4.5 * (2.0 / fit.len() as f64).sqrt());
    Ok(())
}

#[test]
fn rows_that_the_fit_cannot_speak_for_are_refused() -> Result<()> {
    let fit = fitted("y ~ a + x + I(abs(z)) + z + (1 | g)", "gaussian");
    for (text, words) in [
        ("a,x,z,g\np,1,1,1\npp,1,1,1\n", "line 3: `pp` is no level of `a`; did you mean `p`?"),
        ("a,x,z\np,1,1\n", "no column `g`"),
        ("a,x,z,g\np,one,1,1\n", "`one` is not a number"),
        ("a,x,z,g\np,1,-1,1\n", "needs the effect of `z`"),
    ] {
        assert_refused(fit.predict(&Table::parse(text)?).expected(), words);
    }
    Ok(())
}

#[test]
fn effects_have_their_closed_forms() -> Result<()> {
    let (fit, z) = (fitted("y ~ z + I(z^2) + a + flag + factor(k)", "gaussian"), rows().numbers("z")?);
    let (mean, b) = (z.iter().sum::<f64>() / z.len() as f64, |name: &str| fit.mean(&format!("b[{name}]")).unwrap());
    assert_near(fit.average_effect("z")?.mean("effect[z]")?, b("z") + 2.0 * mean * b("I(z^2)"), 1e-8);
    assert_near(fit.contrast("z", 1, 2.5)?.mean("effect[2.5 - 1]")?, 1.5 * b("z") + 5.25 * b("I(z^2)"), 1e-10);
    assert_near(fit.average_effect("a")?.mean("effect[r - p]")?, b("ar"), 1e-10);
    assert_near(fit.average_effect("flag")?.mean("effect[TRUE - FALSE]")?, b("flagTRUE"), 1e-10);
    assert_near(fit.average_effect("k")?.mean("effect[10 - 0.5]")?, b("factor(k)10"), 1e-10);
    let curve = fit.fitted().at("a", "q").conditional_effect("z")?;
    assert_near(
        curve.draws.mean("y[100]")?,
        b("Intercept") + b("aq") + curve.grid[99] * (b("z") + curve.grid[99] * b("I(z^2)")),
        1e-10,
    );
    assert_near(
        fit.conditional_effect("a")?.draws.mean("y[r]")?,
        b("Intercept") + b("ar") + mean * (b("z") + mean * b("I(z^2)")),
        1e-10,
    );
    assert_refused(fit.average_effect("zz"), "did you mean `z`");
    assert_refused(fit.contrast("k", 2, 3), "`3` is no level of `k`");
    assert_refused(fit.contrast("z", 2, "high"), "takes numbers");
    assert_refused(fitted("y ~ sqrt(w - 1)", "gaussian").average_effect("w"), "no slope");
    assert_refused(fitted("y ~ I(z > 4)", "gaussian").average_effect("z"), "no slope");

    let changes = fitted("grade ~ x", "cumulative").average_effect("x")?.means("effect")?;
    assert!(changes[0] < 0.0 && changes[3] > 0.0 && changes.iter().sum::<f64>().abs() < 1e-9);
    Ok(())
}

#[test]
fn averages_count_rows_by_their_weights() -> Result<()> {
    let table = Table::parse("y,x,w\n1,0,30\n2,0,30\n9999,1,0\n5,1,10\n7,1,10\n")?;
    let fit = Regression::new("y | weights(w) ~ x", &table).seed(1).run()?;
    assert!(fit.priors()[0].starts_with("Intercept ~ student_t(3, 2.625,"), "{fit}");
    assert_near(fit.fitted().average()?.mean("y")?, fit.mean("b[Intercept]")? + 0.25 * fit.mean("b[x]")?, 1e-10);
    assert_refused(fit.check(), "weighted rows");
    Ok(())
}

#[test]
fn the_three_methods_agree_where_the_posterior_is_nearly_normal() -> Result<()> {
    let methods = [Method::Sampling, Method::MeanField, Method::MaximumLikelihood];
    let fits = methods.map(|method| {
        Regression::new("count ~ x + (1 | g)", &rows()).family("poisson").method(method).seed(1).run().unwrap()
    });
    let known = &fits[0].coefficients()[1];
    for fit in &fits {
        let (own, sd) = (&fit.coefficients()[1], known.sd.unwrap());
        assert!(fit.is_converged() && own.name == "b[x]", "{fit}");
        assert_near(own.estimate, known.estimate, 0.2 * sd);
        assert_near(own.sd.unwrap(), sd, 0.15 * sd);
        assert_near(
            fit.average_effect("x")?.mean("effect[x]")? / fits[0].average_effect("x")?.mean("effect[x]")?,
            1.0,
            0.05,
        );
    }
    assert_refused(Regression::new("y ~ x", &rows()).method(methods[2]).prior("b ~ flat").run(), "takes no priors");
    assert_refused(fits[2].loo(), "needs a posterior");
    Ok(())
}

#[test]
fn only_fits_of_the_same_outcomes_are_compared() -> Result<()> {
    let [good, poor] = ["negbinomial", "poisson"].map(|family| fitted("count ~ x", family));
    assert!(compare(&[&poor, &good])?.best().name.starts_with("negbinomial"));
    assert!(poor.check()?.check(|counts| counts.iter().map(|count| count * count).sum())?.is_surprising());
    assert_refused(compare(&[&good, &fitted("few ~ x", "poisson")]), "different outcomes");
    assert_refused(compare(&[&good, &fitted("count ~ x", "gaussian")]), "a density and a probability");
    Ok(())
}
