//! Whole runs in charts, against plain NUTS and by the tests of samplers.

use priorwise::diagnostics::mcse_mean;
use priorwise::model::*;
use priorwise::verify::{Calibration, Experiment, Geweke};
use priorwise::{Conditional, Error, Fit, Gibbs, LogDensity, MeanField, Mechanism, Nuts, Result, Sampling};

use crate::models::{CASES, GROUPS, ROWS, crossed, groups, numbers};

fn assert_agree(fit: &Fit, other: &Fit, name: &str) {
    for label in fit.layout().labels().filter(|label| !label.ends_with("__") || label == "lp__") {
        let [(a, of_a), (b, of_b)] = [fit, other]
            .map(|fit| (fit.mean(&label).unwrap(), mcse_mean(&fit.element(&label).unwrap()).unwrap_or(1e-12)));
        assert!(
            (a - b).abs() < 4.8 * of_a.hypot(of_b),
            "{name}: `{label}` is {a} ± {of_a}, and {b} ± {of_b} by plain NUTS"
        );
    }
}

fn plain(model: &Model) -> Fit {
    let fit = Sampling::new(model).without(Mechanism::Structure).draws(2000).seed(2).run().unwrap();
    assert!(!fit.verdict().to_string().contains("Sampled with"));
    fit
}

#[test]
fn each_form_has_the_posterior_of_plain_nuts() {
    for (name, words, write) in CASES.iter().filter(|case| !case.1.is_empty()) {
        let model = Model::build(write).unwrap();
        let fit = Sampling::new(&model).seed(1).run().unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(fit.verdict().to_string().contains(words), "{name}: {}", fit.verdict());
        assert_agree(&fit, &plain(&model), name);
    }
}

/// The data are noise, so the log of the walk's scale has a long left tail.
#[test]
fn independence_proposals_match_quadrature_in_a_skewed_marginal() -> Result<()> {
    let model = Model::build(|m| {
        let tau = m.param("tau", HalfNormal::new(1.0));
        let level = (tau * m.params("z", ROWS, Normal::new(0.0, 1.0))).cumulative_sum();
        m.observe("y", Normal::new(level, m.param("sigma", LogNormal::new(-0.5, 0.3))), numbers(ROWS, 1));
    })?;
    let (marginal, mut moments) = (model.marginal(["z"])?, [0.0; 3]);
    for (u, v) in (0..200).flat_map(|i| (0..40).map(move |j| (0.1 * f64::from(i) - 19.0, 0.05 * f64::from(j) - 1.4))) {
        let weight = (marginal.log_density(&[u.exp(), v.exp()]) + u + v).exp();
        moments.iter_mut().zip(0..).for_each(|(sum, power)| *sum += weight * u.powi(power));
    }
    let fit = Sampling::new(&model).seed(1).draws(20_000).run()?;
    assert!(fit.quantile("n_leapfrog__", 0.8)? == 0.0 && fit.trajectories().trajectories > 8000);
    for power in [1, 2] {
        let values = fit.element("tau")?.map(|tau| tau.ln().powi(power as i32));
        assert!((values.mean() - moments[power] / moments[0]).abs() < 4.5 * mcse_mean(&values).unwrap());
    }
    Ok(())
}

#[test]
fn static_trajectories_have_the_posterior_of_plain_nuts() -> Result<()> {
    let model = Model::build(|m| {
        let effects = m.params("u", 20, Normal::new(0.0, m.param("tau", LogNormal::new(0.0, 0.3))));
        m.observe("y", PoissonLog::new(effects), (0..20).map(|row| row * row % 7).collect::<Vec<usize>>());
        m.record("squares", effects.square());
    })?;
    let fit = Sampling::new(&model).seed(1).draws(5000).run()?;
    let is_even = |steps: &&f64| *steps % 2.0 == 0.0 && **steps > 0.0;
    assert!(fit.values("n_leapfrog__")?.iter().filter(is_even).count() > 2000);
    assert_agree(&fit, &plain(&model), "counts");
    Ok(())
}

fn assert_passes(experiment: &Experiment<'_>) -> Result<()> {
    for outcome in [
        Geweke::default().chains(100).seed(1).run(experiment)?,
        Calibration::default().runs(100).seed(1).run(experiment)?,
    ] {
        assert!(outcome.passed(), "{outcome}");
    }
    Ok(())
}

fn small(m: &Builder) -> Expr {
    let effects = m.params("u", 4, Normal::new(0.0, m.param("tau", HalfNormal::new(1.0))));
    m.param("mu", StudentT::new(5.0, 0.0, 0.5)) + effects.gather(&[0, 0, 1, 1, 2, 2])
}

#[test]
fn integrating_and_whitening_pass_geweke_and_calibration() -> Result<()> {
    assert_passes(&Experiment::new(&[0.0; 6], |y| Model::build(|m| m.observe("y", Normal::new(small(m), 0.5), y))))?;
    assert_passes(&Experiment::new(&[0.0; 6], |y| Model::build(|m| m.observe("y", BinomialLogit::new(4, small(m)), y))))
}

#[test]
fn a_chart_among_integers_passes_geweke_and_calibration() -> Result<()> {
    let model = |y: &[f64]| {
        Model::build(|m| m.observe("y", BinomialLogit::new(4, small(m) + m.param("shift", Bernoulli::new(0.3))), y))
    };
    assert!(Gibbs::default().plan(&model(&[0.0; 6])?)?.to_string().contains("whitened"));
    assert_passes(&Experiment::new(&[0.0; 6], model))
}

#[test]
fn crossed_factors_are_sampled_in_blocks() {
    for (is_centred, is_gaussian) in [(false, true), (true, false)] {
        let model = Model::build(|m| {
            let (mean, y) = (crossed(m, 400, is_centred), numbers(12 * 400, 1));
            match is_gaussian {
                true => m.observe("y", Normal::new(mean, m.param("sigma", HalfNormal::new(1.0))), y),
                false => m.observe("y", BernoulliLogit::new(mean), y.iter().map(|&x| x > 0.0).collect::<Vec<_>>()),
            }
        });
        let model = model.unwrap();
        let fit = Sampling::new(&model).seed(1).run().unwrap();
        assert!(fit.verdict().to_string().contains("in blocks"), "{}", fit.verdict());
        assert!(Gibbs::default().plan(&model).unwrap().to_string().contains(if is_gaussian {
            "integrated out"
        } else {
            "whitened"
        }));
        assert_agree(&fit, &Sampling::new(&model).with(Nuts::default()).draws(400).seed(2).run().unwrap(), "crossed");
    }
}

/// Calibration asks for a least ESS that 800 estimates from 256 draws seldom all reach.
#[test]
#[ignore = "takes minutes"]
fn blocks_pass_geweke_over_seeds() -> Result<()> {
    let families: [fn(Expr) -> Distribution; 2] = [|mean| Normal::new(mean, 2.0), BernoulliLogit::new];
    for family in families {
        let model = |y: &[f64]| Model::build(|m| m.observe("y", family(crossed(m, 400, true)), y));
        assert_eq!(model(&[0.0; 12 * 400])?.compiled().unwrap().structure(None).charts.len(), 2);
        let outcome = Geweke::default().chains(100).seed(1).run(&Experiment::new(&[0.0; 12 * 400], model))?;
        assert!(outcome.passed(), "{outcome}");
    }
    Ok(())
}

#[test]
fn a_block_of_ones_own_mixes_with_a_chart() {
    let model = Model::build(|m| {
        let effects = m.params("u", GROUPS, Normal::new(0.0, m.param("tau", HalfNormal::new(1.0))));
        m.param("apart", Normal::new(3.0, 1.0));
        let y: Vec<bool> = numbers(ROWS, 1).iter().map(|&x| x > 0.0).collect();
        m.observe("y", BernoulliLogit::new(m.param("mu", Normal::new(0.0, 1.0)) + effects.gather(&groups())), y);
    });
    let (model, prior) = (model.unwrap(), priorwise::distributions::Normal::new(3.0, 1.0).unwrap());
    let plan = Gibbs::default()
        .block(["apart"], Conditional::new(move |_, value, rng| value[0] = prior.draw(rng)))
        .block(["mu"], Nuts::default());
    let fit = Sampling::new(&model).with(plan).seed(1).run().unwrap();
    assert!(fit.verdict().to_string().contains("with u whitened"), "{}", fit.verdict());
    assert_agree(&fit, &plain(&model), "mixed");
}

#[test]
fn data_far_from_zero_or_at_any_scale_keep_their_digits() {
    let fit = |offset: f64, unit: f64| {
        let model = Model::build(|m| {
            let effects =
                m.params("u", GROUPS, Normal::new(m.param("mu", Flat::new()), m.param("tau", HalfNormal::new(unit))));
            let y: Vec<f64> = numbers(ROWS, 1).iter().map(|x| offset + unit * x).collect();
            m.observe("y", Normal::new(effects.gather(&groups()), m.param("sigma", HalfNormal::new(unit))), y);
        });
        let fit =
            Sampling::new(&model.unwrap()).seed(1).run().unwrap_or_else(|error| panic!("{offset}, {unit}: {error}"));
        ["tau", "sigma"]
            .map(|name| (fit.mean(name).unwrap() / unit, mcse_mean(&fit.element(name).unwrap()).unwrap() / unit))
    };
    for (offset, unit) in [(1e3, 1.0), (1e5, 1.0), (1e8, 1.0), (0.0, 1e7), (0.0, 1e-7)] {
        for ((a, of_a), (b, of_b)) in fit(offset, unit).into_iter().zip(fit(0.0, 1.0)) {
            assert!((a - b).abs() < 4.5 * of_a.hypot(of_b), "{offset}, {unit}: {a} for {b}");
        }
    }
}

#[test]
fn an_improper_posterior_is_not_integrated_away() {
    let cases: [fn(&Builder) -> Expr; 2] = [
        |m| {
            m.params("b", 2, Flat::new()).sum()
                + m.params("u", 4, Normal::new(0.0, m.param("tau", HalfNormal::new(1.0))))
        },
        |m| m.params("u", 4, Normal::new(0.0, m.param("tau", Flat::new().above(0.0)))).gather(&[0; 4]),
    ];
    for mean in cases {
        let model = Model::build(|m| m.observe("y", Normal::new(mean(m), 1.0), numbers(4, 1))).unwrap();
        let error: Error = Sampling::new(&model).seed(1).run().unwrap_err();
        assert!(error.to_string().contains("improper"), "{error}");
    }
}

#[test]
fn modes_of_the_hyperparameters_are_found() {
    let times: Vec<f64> = (0..ROWS).map(|row| row as f64 / 10.0).collect();
    let y: Vec<f64> = times
        .iter()
        .zip(numbers(ROWS, 1))
        .map(|(t, noise)| 2.0 * (6.0 * t).sin() + 1.5 * (1.5 * t).sin() + 0.3 * noise)
        .collect();
    let model = Model::build(|m| {
        let effects = m.params("u", GROUPS, Normal::new(0.0, m.param("tau", HalfNormal::new(0.2))));
        m.observe(
            "y",
            Normal::new(2.0 * (m.param("w", Gamma::new(2.0, 0.6)) * &times).sin() + effects.gather(&groups()), 1.0),
            &y,
        );
    });
    let model = model.unwrap();
    for seed in 1..=10 {
        let fit = Sampling::new(&model).seed(seed).run().unwrap();
        assert!(
            (fit.mean("w").unwrap() - 6.0).abs() < 0.2 && fit.verdict().to_string().contains("integrated out"),
            "{fit}"
        );
    }
}

#[test]
fn draws_do_not_depend_on_the_threads_or_on_the_thinning() {
    let model = Model::build(CASES[0].2).unwrap();
    let sampling = Sampling::new(&model).seed(1).start_at("tau", [0.5]);
    let alone = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap()
        .install(|| sampling.clone().draws(60).run().unwrap());
    assert_eq!(alone.draws(), sampling.clone().draws(60).run().unwrap().draws());
    assert_eq!(alone.row(3, 59), sampling.draws(20).thin(3).run().unwrap().row(3, 19));
}

#[test]
fn an_approximation_is_of_the_models_own_variables() {
    let model = Model::build(CASES[0].2).unwrap();
    let (approximation, fit) = (MeanField::default().draws(4000).seed(1).fit(&model).unwrap(), plain(&model));
    assert!(approximation.to_string().contains("integrated out") && approximation.gaussian().is_none());
    // The last group is empty, so its effect has the variance of its prior.
    let draws = approximation.draws();
    let of_prior = draws.sd("mu").unwrap().hypot(draws.mean("tau").unwrap().hypot(draws.sd("tau").unwrap()));
    assert!((draws.sd("u[12]").unwrap() / of_prior - 1.0).abs() < 0.1);
    for label in ["mu", "u[1]", "sigma"] {
        let (row, mean, sd) =
            (approximation.summary()[label].clone(), fit.mean(label).unwrap(), fit.sd(label).unwrap());
        assert!(
            (row.mean - mean).abs() < 0.15 * sd && (row.linear_response_sd.unwrap() / sd - 1.0).abs() < 0.2,
            "{row:?}: {mean} ± {sd}"
        );
    }
    Sampling::new(&model).starts(approximation.starts(4).unwrap()).seed(1).run().unwrap();
    assert!(MeanField::default().structure(false).gaussian(true).seed(1).fit(&model).unwrap().gaussian().is_some());
}
