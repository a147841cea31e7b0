//! A run that cannot succeed says why, and soon; and one that can, starts by itself.

use std::time::Duration;

use priorwise::model::*;
use priorwise::run::Ending;
use priorwise::{Closures, Error, Gibbs, LogDensity, Mechanism, Sampling, Space, Support};

use crate::targets::assert_expectation;

fn noise(rows: u32) -> impl Iterator<Item = f64> {
    (0..rows).map(|row| 1.4 * f64::from(row * row).sin())
}

/// The run fails with these words, within five times the evaluations of 1,000 draws a chain.
#[track_caller]
fn assert_fails_soon(sampling: Sampling<'_>, words: &[&str]) {
    for seed in 1..=5 {
        let error = sampling.clone().seed(seed).run().unwrap_err();
        assert!(words.iter().all(|word| error.to_string().contains(word)), "seed {seed}: {error}");
        if let Error::NotConverged(fit) = error {
            let short = sampling.clone().seed(seed).draws(1000).run().unwrap().evaluations();
            assert!(fit.evaluations() <= 5 * short, "seed {seed}: {} against {short}", fit.evaluations());
        }
    }
}

#[test]
fn a_ridge_is_named() {
    let y: Vec<f64> = noise(20).collect();
    let sum =
        Model::build(|m| m.observe("y", Normal::new(m.param("a", Flat::new()) + m.param("b", Flat::new()), 1.0), &y))
            .unwrap();
    assert_fails_soon(Sampling::new(&sum), &["improper", "ridge in a, b"]);
    assert_fails_soon(Sampling::new(&sum).chains(1), &["improper", "ridge in a, b"]);
    let dummies = Model::build(|m| {
        let (intercept, effects) = (m.param("intercept", Flat::new()), m.params("effects", 2, Flat::new()));
        let groups: Vec<usize> = (0..20).map(|row| row % 2).collect();
        m.observe("y", Normal::new(intercept + effects.gather(&groups), m.param("sigma", Exponential::new(1.0))), &y);
    })
    .unwrap();
    assert_fails_soon(Sampling::new(&dummies), &["ridge in intercept, effects[1], effects[2], which"]);
}

#[test]
fn an_improper_tail_is_named() {
    let y: Vec<f64> = noise(30).collect();
    let model = Model::build(|m| {
        m.observe(
            "y",
            StudentT::new(m.param("nu", Flat::new().above(0.0)), m.param("mu", Normal::new(0.0, 5.0)), 1.0),
            &y,
        )
    });
    assert_fails_soon(Sampling::new(&model.unwrap()), &["improper", "`nu` goes to infinity"]);
}

#[test]
fn switching_labels_are_named() {
    let y: Vec<f64> = noise(60).enumerate().map(|(row, noise)| noise + 8.0 * (row % 2) as f64).collect();
    let summed = Model::build(|m| {
        let (mu, share) = (m.params("mu", 2, Normal::new(4.0, 10.0)), m.param("share", Beta::new(2.0, 2.0)));
        m.observe("y", Mixture::new([share, 1.0 - share], (0..2).map(|k| Normal::new(mu.at(k), 1.0))), &y);
    })
    .unwrap();
    assert_fails_soon(Sampling::new(&summed), &["Labels", "switch", "Order"]);
    let labelled = Model::build(|m| {
        let (mu, z) = (m.params("mu", 2, Normal::new(4.0, 10.0)), m.params("z", 60, Categorical::new([0.5, 0.5])));
        m.observe("y", Normal::new(mu.lookup(z), 1.0), &y);
    })
    .unwrap();
    assert_fails_soon(Sampling::new(&labelled), &["Labels switch", "mu[1] and mu[2]"]);
}

fn two_modes() -> impl LogDensity {
    Closures::new(Space::new().scalar("x", Support::Real), |x| -0.5 * (x[0].abs() - 10.0).powi(2), |_| 0.0)
}

#[test]
fn separate_modes_are_named_with_their_weights() {
    let starts = vec![vec![-10.0], vec![10.0]];
    assert_fails_soon(
        Sampling::new(&two_modes()).starts(starts),
        &["separate modes of x", "weight 0.500 at x = -10.000"],
    );
}

#[test]
fn an_interrupted_run_of_no_fixed_length_is_an_error_that_holds_its_draws() {
    let model = two_modes();
    let sampling = Sampling::new(&model).starts(vec![vec![-10.0], vec![10.0]]).seed(1);
    let Err(Error::NotConverged(fit)) = sampling.clone().time_limit(Duration::ZERO).run() else { panic!() };
    assert!(fit.is_empty() && fit.ending() == Ending::OutOfTime);
    // The flag is raised by the model, once the chains have made some draws.
    let (flag, calls) = (std::sync::atomic::AtomicBool::new(false), std::sync::atomic::AtomicU32::new(0));
    let stopping = Closures::new(
        model.space(),
        |x| model.log_prior(x),
        |_| {
            flag.fetch_or(
                calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 10_000,
                std::sync::atomic::Ordering::Relaxed,
            );
            0.0
        },
    );
    let sampling = Sampling::new(&stopping)
        .starts(vec![vec![-10.0], vec![10.0]])
        .without(Mechanism::ModeSearch)
        .cancel_on(&flag)
        .seed(1);
    let Err(Error::NotConverged(fit)) = sampling.run() else { panic!() };
    assert!(!fit.is_empty() && fit.ending() == Ending::Cancelled, "{fit}");
}

#[test]
fn advice_fits_the_form_of_the_model() {
    let advice = |is_centred: bool, off: Option<Mechanism>| {
        let model = Model::build(|m| {
            let tau = m.param("tau", HalfNormal::new(1.0));
            let effects = if is_centred {
                m.params("effects", 8, Normal::new(0.0, tau))
            } else {
                tau * m.params("z", 8, Normal::new(0.0, 1.0))
            };
            m.observe("y", StudentT::new(4.0, effects.tanh(), 1.0), noise(8).collect::<Vec<_>>());
        });
        let model = model.unwrap();
        off.into_iter()
            .fold(Sampling::new(&model), Sampling::without)
            .draws(20)
            .seed(1)
            .run()
            .unwrap()
            .verdict()
            .to_string()
    };
    let as_written = Some(Mechanism::Structure);
    assert!(advice(true, as_written).contains("non-centred form of effects"), "{}", advice(true, as_written));
    for advice in [advice(false, as_written), advice(false, None), advice(true, None)] {
        assert!(advice.contains("Not converged") && !advice.contains("non-centred"), "{advice}");
    }
}

#[test]
fn occupancy_starts_by_itself() {
    let sites: Vec<usize> = (0..450).map(|visit| visit / 3).collect();
    let seen: Vec<bool> = (0..450).map(|visit| visit / 3 % 5 < 3 && visit * 7 % 11 < 6).collect();
    let model = |is_summed: bool| {
        Model::build(|m| {
            let [psi, p] = ["psi", "p"].map(|name| m.param(name, Beta::new(1.0, 1.0)));
            if is_summed {
                let visits = Mixture::new([1.0 - psi, psi], [PointMass::new(0.0), Binomial::new(3, p)]);
                m.observe(
                    "y",
                    visits,
                    seen.chunks(3).map(|site| site.iter().filter(|&&it| it).count()).collect::<Vec<_>>(),
                );
            } else {
                m.observe("y", Bernoulli::new(m.params("z", 150, Bernoulli::new(psi)).gather(&sites) * p), &seen);
            }
        })
        .unwrap()
    };
    let exact = Sampling::new(&model(true)).draws(50_000).seed(1).run().unwrap().mean("psi").unwrap();
    assert_expectation(&Sampling::new(&model(false)).seed(1).run().unwrap(), "psi", |x| x, exact);
}

#[test]
fn integers_with_bounds_of_their_own_start_by_themselves() {
    let seen: Vec<usize> = (0..200).map(|site| site * site % 97).collect();
    let model = Model::build(|m| {
        let n = m.params("n", 200, Poisson::new(50.0));
        m.observe("seen", Binomial::new(n, m.param("p", Beta::new(1.0, 1.0))), &seen);
        m.observe(
            "most",
            Binomial::new(seen.iter().map(|it| 2 * it + 1).collect::<Vec<_>>().as_slice() as &[usize], 0.5).above(n),
            seen.iter().map(|it| 2 * it + 1).collect::<Vec<_>>(),
        );
    });
    assert_eq!(Sampling::new(&model.unwrap()).draws(10).seed(1).run().unwrap().chain_len(), 10);
}

#[test]
fn a_start_that_fails_names_the_statement_and_the_row() {
    let model = Model::build(|m| {
        let z = m.params("z", 3, Bernoulli::new(0.5));
        m.observe("y", Bernoulli::new(0.5 * z), [0, 1, 0]);
        m.observe("never", Bernoulli::new(0.5 * (1.0 - z)), [0, 1, 0]);
    })
    .unwrap();
    let given = Sampling::new(&model).start([1.0, 0.0, 1.0]).run().unwrap_err().to_string();
    assert!(given.contains("the log density of `y` in row 2 is -inf"), "{given}");
    let generated = Sampling::new(&model).seed(1).run().unwrap_err().to_string();
    assert!(generated.contains("cannot start") && generated.contains("` in row 2 is -inf"), "{generated}");
}

#[test]
fn starts_can_be_given_by_name_and_in_part() {
    let model = Model::build(|m| {
        let (free, x) = (m.param("free", Normal::new(3.0, 1.0)), m.params("x", 2, Normal::new(0.0, 100.0)));
        m.observe("y", Normal::new(x.square() + 0.0 * free, 1.0), [900.0, 900.0]);
    })
    .unwrap();
    let fit = Sampling::new(&model).start_at("x", [-30.0]).seed(1).run().unwrap();
    assert!(fit.mean("x[1]").unwrap() < -29.0 && fit.mean("x[2]").unwrap() < -29.0, "{fit}");
    assert_expectation(&fit, "free", |x| x, 3.0);
    let message = |name, values: &[f64]| Sampling::new(&model).start_at(name, values).run().unwrap_err().to_string();
    assert!(
        message("z", &[1.0]).contains("no parameter is named `z`")
            && message("x", &[1.0; 3]).contains("`x` has 3 values")
    );
}

#[test]
fn impossible_integers_are_not_reported_as_nan() {
    let model = Model::build(|m| {
        let (n, p) = (m.param("n", Poisson::new(5.0)), m.param("p", Beta::new(1.0, 1.0)));
        m.observe("y", Binomial::new(n, p), [3, 4]);
    })
    .unwrap();
    let fit = Sampling::new(&model).with(Gibbs::default()).seed(1).run().unwrap();
    assert_eq!(fit.invalid_evaluations(), 0, "{fit}");
}

#[test]
fn an_order_that_would_change_a_prior_must_be_asked_for() {
    let build = |order: fn(Distribution) -> Distribution| {
        Model::build(|m| {
            let d = m.param("d", Normal::new(0.0, 1.0));
            m.param("c", order(Normal::new([0.0.into(), d], 1.0)));
        })
    };
    assert!(build(Distribution::ordered).unwrap_err().to_string().contains("`ordered_unnormalised()`"));
    // The density of d is then 2 N(d) Phi(d / sqrt 2), a skew normal.
    let fit = Sampling::new(&build(Distribution::ordered_unnormalised).unwrap()).seed(1).run().unwrap();
    assert_expectation(&fit, "d", |x| x, (2.0 / 3.0 / std::f64::consts::PI).sqrt());
}

#[test]
fn bounds_too_distant_to_leave_any_digits_are_named() {
    let model = |prior: fn() -> Distribution| {
        Model::build(|m| m.observe("y", Normal::new(m.param("x", prior()), 1.0), [3.0])).unwrap()
    };
    for model in [model(|| Uniform::new(-3e15, 3e15)), model(|| Flat::new().above(-1e14))] {
        for seed in 1..=3 {
            let fit = Sampling::new(&model).start(vec![3.0]).draws(1000).seed(seed).run().unwrap();
            assert!(!fit.verdict().is_converged() && fit.to_string().contains("coarse grid"), "{fit}");
        }
    }
    let fit = Sampling::new(&model(|| Uniform::new(-1e12, 1e12))).seed(1).run().unwrap();
    assert_expectation(&fit, "x", |x| x, 3.0);
}
