//! Each family against R's likelihoods, and under simulation-based calibration.

use priorwise::Regression;
use priorwise::diagnostics::sd;
use priorwise::formula::Method;
use priorwise::table::Table;
use priorwise::verify::{Calibration, Experiment};

use crate::{assert_near, expected, fitted, rows};

#[test]
fn maximum_likelihood_equals_that_of_r() {
    let (cases, mut faults) = (expected("fits"), Vec::new());
    for case in &cases {
        let [formula, family] = ["formula", "family"].map(|key| case[key].as_str().unwrap());
        match Regression::new(formula, &rows()).family(family).method(Method::MaximumLikelihood).seed(1).run() {
            Err(error) => faults.push(format!("{formula}, {family}: {error}")),
            Ok(fit) => {
                let slope = fit.coefficients().into_iter().find(|it| it.name.ends_with("[x]")).unwrap().estimate;
                let gaps = [("log_likelihood", fit.log_likelihood().unwrap()), ("slope", slope)]
                    .map(|it| it.1 - case[it.0].as_f64().unwrap());
                faults.extend(
                    (!fit.is_converged() || gaps.iter().any(|gap| gap.abs() > 1e-3))
                        .then(|| format!("{gaps:?} in {fit}")),
                );
            }
        }
    }
    assert!(cases.len() >= 25 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn default_fits_converge_and_their_means_are_those_of_their_draws() -> priorwise::Result<()> {
    let cases = expected("fits");
    for case in &cases {
        let fit = fitted(case["formula"].as_str().unwrap(), case["family"].as_str().unwrap());
        let (expected, predictive) = (fit.fitted().expected()?, fit.fitted().predictive()?);
        // Over all rows, and for categories by their numbers.
        let total = |row: &[f64]| match row.len() / rows_of(&predictive) {
            1 => row.iter().sum::<f64>(),
            _ => row
                .chunks(rows_of(&predictive))
                .zip(0..)
                .map(|(own, code)| own.iter().sum::<f64>() * f64::from(code))
                .sum(),
        };
        let gaps = expected.rows().zip(predictive.rows()).map(|(means, draws)| total(means) - total(draws));
        let gaps = priorwise::nalgebra::DMatrix::from_iterator(fit.len(), 1, gaps);
        assert!(gaps.mean().abs() < 4.5 * sd(&gaps).unwrap() / (fit.len() as f64).sqrt(), "{fit}");
    }
    assert!(!cases.is_empty());
    Ok(())
}

fn rows_of(draws: &priorwise::draws::Draws) -> usize {
    draws.layout().width()
}

#[test]
fn a_weight_of_two_is_a_row_twice() -> priorwise::Result<()> {
    let twice =
        Table::parse("y,x,c\n1,0,none\n2,1,right\n2,1,right\n4,3,none\n3,1,left\n3,1,left\n3,1,left\n2,2,none\n")?;
    let once = Table::parse("y,x,c,w\n1,0,0,1\n2,1,1,2\n4,3,0,1\n3,1,-1,3\n2,2,0,1\n9,1,0,0\n")?;
    let maximum = |formula, table| {
        Regression::new(formula, table).method(Method::MaximumLikelihood).seed(1).run().map(|it| it.log_likelihood())
    };
    assert_near(
        maximum("y | cens(c) + weights(w) ~ x", &once)?.unwrap(),
        maximum("y | cens(c) ~ x", &twice)?.unwrap(),
        1e-8,
    );
    Ok(())
}

/// Default priors depend on the outcome, so calibration needs them replaced.
fn calibrate(runs: usize) {
    let of_slopes = ["Intercept ~ normal(0.5, 0.5)", "b ~ normal(0, 0.5)", "sd ~ normal(0, 0.5)"];
    let (sigma, shape, zi) = ("sigma ~ gamma(8, 8)", "shape ~ gamma(12, 4)", "zi ~ beta(3, 7)");
    let families: [(&str, &[&str]); 15] = [
        ("gaussian", &[sigma]),
        ("student", &[sigma, "nu ~ gamma(8, 1)"]),
        ("lognormal", &[sigma]),
        ("gamma", &[shape]),
        ("weibull", &[shape]),
        ("beta", &["phi ~ gamma(40, 1)"]),
        ("bernoulli", &[]),
        ("binomial", &[]),
        ("poisson", &[]),
        ("negbinomial", &[shape]),
        ("zero_inflated_binomial", &[zi]),
        ("zero_inflated_poisson", &[zi]),
        ("zero_inflated_negbinomial", &[shape, zi]),
        ("cumulative", &[]),
        ("categorical", &[]),
    ];
    let table = Table::default()
        .with("x", (0..24).map(|row| f64::from(row).sin()))
        .and_then(|it| it.with("g", (0..24).map(|row| row % 4)));
    for (family, priors) in families {
        let (left, suffixes) = match family {
            "categorical" => ("factor(y, levels = c(0, 1, 2))", &["_mu1", "_mu2"][..]),
            "cumulative" => ("factor(y, levels = c(0, 1, 2))", &[""][..]),
            "binomial" | "zero_inflated_binomial" => ("y | trials(5)", &[""][..]),
            _ => ("y", &[""][..]),
        };
        let model = |y: &[f64]| {
            let regression =
                Regression::new(format!("{left} ~ x + (1 | g)"), &table.as_ref().unwrap().with("y", y)?).family(family);
            let own = suffixes
                .iter()
                .flat_map(|suffix| of_slopes[..2].iter().map(move |it| it.replacen(' ', &format!("{suffix} "), 1)));
            own.chain(priors.iter().chain(&of_slopes[2..]).map(|it| it.to_string()))
                .fold(regression, Regression::prior)
                .model()
        };
        let values = if ["lognormal", "gamma", "weibull", "beta"].contains(&family) { [0.3, 0.6] } else { [0.0, 1.0] };
        let outcome =
            Calibration::default().runs(runs).seed(1).run(&Experiment::new(&values.repeat(12), model)).unwrap();
        println!("{family}: {outcome}");
        assert!(outcome.passed(), "{family}: {outcome}");
    }
}

#[test]
fn each_family_is_calibrated() {
    calibrate(40);
}

#[test]
#[ignore = "takes minutes"]
fn each_family_is_calibrated_over_seeds() {
    calibrate(500);
}
