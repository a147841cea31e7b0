//! Planned sweeps against posteriors that are known exactly.

use priorwise::conjugate::{GammaPoisson, Marginal};
use priorwise::estimate::Smc;
use priorwise::model::*;
use priorwise::nalgebra::{DMatrix, DVector};
use priorwise::verify::against_exact;
use priorwise::{Fit, Gibbs, LogDensity, Metropolis, Nuts, Sampling, Slice, distributions as numeric};

use crate::models::EXAMPLES;
use crate::plan_of;

fn run(model: &Model, plan: Gibbs<'_>) -> Fit {
    Sampling::new(model).with(plan).draws(2000).seed(1).run().unwrap()
}

#[track_caller]
fn assert_agrees(fit: &Fit, marginals: &[Marginal]) {
    let agreement = against_exact(fit, marginals).unwrap();
    assert!(agreement.passed(), "{agreement}");
}

#[track_caller]
fn assert_mean(fit: &Fit, name: &str, exact: f64) {
    let row = &fit.summary()[name];
    let (mcse, ess) = (row.mcse_mean.unwrap(), row.ess_bulk.unwrap());
    assert!((row.mean - exact).abs() < 4.5 * mcse && ess > 200.0, "{name}: {} for {exact}, ESS {ess}", row.mean);
}

#[test]
fn the_examples_converge_with_the_expected_plans() {
    let expected = [
        "beta: exact gamma draw; theta: exact gamma draw; alpha: slice sampling",
        "early: exact gamma draw; late: exact gamma draw; change: enumeration of 112 states, in one pass over the rows",
        "mu, theta: exact joint normal draw; between: exact inverse gamma draw; within: exact inverse gamma draw",
        "means: exact normal draw; weights: exact Dirichlet draw; precisions: exact gamma draw; \
         labels: enumeration of 2 states, all elements in one pass",
        "intercept, slab, included: each of included with intercept, slab integrated out, then an exact joint normal \
         draw; variance: exact inverse gamma draw",
    ];
    for ((name, example), expected) in EXAMPLES.into_iter().zip(expected) {
        let model = example().unwrap();
        assert_eq!(plan_of(&model).lines().skip(1).map(str::trim).collect::<Vec<_>>().join("; "), expected);
        let fit = Sampling::new(&model).with(Gibbs::default()).seed(1).run();
        fit.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn a_bound_that_moves_with_another_block() {
    let model = Model::build(|m| _ = m.param("y", Normal::new(0.0, 1.0).above(m.param("x", Uniform::new(-5.0, 5.0)))));
    let fit = Sampling::new(&model.unwrap()).with(Gibbs::default()).draws(20_000).seed(1).run().unwrap();
    assert_mean(&fit, "x", 0.0);
    assert_mean(&fit, "y", 1.5065);
}

#[test]
fn draws_that_underflow_keep_their_logarithms() {
    // With no data each conditional has a tiny shape, and that of `shape` reads the logarithms.
    let model = Model::build(|m| {
        let x = m.param("x", Gamma::new(0.001, 0.001));
        let shape = m.param("shape", Uniform::new(0.001, 0.003));
        let p = m.param("p", Beta::new(0.001, 0.001));
        let w = m.params("w", 3, Dirichlet::new(0.001));
        m.params("many", 3, Gamma::new(shape, 1.0));
        m.record("log_x", x.ln());
        m.record("log_p", p.ln());
        m.record("log_w", w.at(2).ln());
    });
    let fit = run(&model.unwrap(), Gibbs::default());
    assert_mean(&fit, "log_x", 0.001.digamma() - 0.001_f64.ln());
    assert_mean(&fit, "log_p", 0.001.digamma() - 0.002.digamma());
    assert_mean(&fit, "log_w", 0.001.digamma() - 0.003.digamma());
    assert_mean(&fit, "shape", 0.002);
}

#[test]
fn a_vague_precision_with_an_empty_group() {
    let y = [1.0, -2.0, 0.5, 1.5, -1.0];
    let model = Model::build(|m| {
        let precision = m.params("precision", 2, Gamma::new(0.001, 0.001));
        m.observe("y", Normal::new(0.0, 1.0 / precision.gather(&[0; 5]).sqrt()), y);
    });
    let exact = numeric::Gamma::new(2.501, 0.001 + 0.5 * y.iter().map(|y| y * y).sum::<f64>()).unwrap();
    assert_agrees(&run(&model.unwrap(), Gibbs::default()), &[Marginal::new("precision[1]", exact)]);
}

#[test]
fn a_flat_prior_on_an_sd() {
    let model = Model::build(|m| {
        let sd = m.param("sd", Flat::new().above(0.0));
        m.observe("y", Normal::new(0.0, sd), [1.0, -2.0, 0.5, 1.5, -1.0]);
        m.record("precision", sd.pow(-2.0));
    });
    let model = model.unwrap();
    assert!(plan_of(&model).contains("exact gamma draw of its power -2"));
    assert_agrees(
        &run(&model, Gibbs::default()),
        &[Marginal::new("precision", numeric::Gamma::new(2.0, 4.25).unwrap())],
    );
}

#[test]
fn a_regression_on_raw_columns_far_from_zero() {
    let x: Vec<f64> = (0..7).map(|row| 2000.0 + f64::from(row)).collect();
    let y: Vec<f64> = x.iter().map(|x| 1e8 + 3.0 * (x - 2003.0)).collect();
    let model = Model::build(|m| {
        let (a, b) = (m.param("a", Flat::new()), m.param("b", Flat::new()));
        m.observe("y", Normal::new(a + b * &x, 1.0), &y);
    });
    let normal = |mean: f64, variance: f64| numeric::Normal::new(mean, variance.sqrt()).unwrap();
    let a = Marginal::new("a", normal(1e8 - 6009.0, 1.0 / 7.0 + 2003.0 * 2003.0 / 28.0));
    assert_agrees(&run(&model.unwrap(), Gibbs::default()), &[a, Marginal::new("b", normal(3.0, 1.0 / 28.0))]);
}

#[test]
fn improper_conditionals_are_errors() {
    let cases: [fn(&Builder); 3] = [
        |m| _ = m.param("x", Flat::new()),
        |m| _ = m.param("x", Flat::new().above(0.0)),
        |m| m.observe("y", Normal::new(0.0, m.param("x", Flat::new().above(0.0))), 1.0),
    ];
    for case in cases {
        let model = Model::build(case).unwrap();
        let error = Sampling::new(&model).with(Gibbs::default()).seed(1).run().err().unwrap().to_string();
        assert!(error.contains("improper") && error.contains("`x`"), "{error}");
    }
}

#[test]
fn undefined_densities_are_rejected_and_counted() {
    let cases: [fn(&Builder) -> Expr; 2] =
        [|m| m.param("x", Normal::new(1.0, 1.0)), |m| m.param("x", Binomial::new(3.0, 0.5))];
    for case in cases {
        let model = Model::build(|m| m.add_likelihood("root", -(case(m) - 0.5).sqrt())).unwrap();
        let fit = run(&model, Gibbs::default());
        assert!(fit.values("x").unwrap().iter().all(|&x| x >= 0.5));
        assert!(fit.invalid_evaluations() > 1000 && fit.verdict().to_string().contains("NaN"), "{fit}");
    }
    for (name, example) in EXAMPLES {
        assert_eq!(run(&example().unwrap(), Gibbs::default()).invalid_evaluations(), 0, "{name}");
    }
}

#[test]
fn bits_tied_by_their_parity_are_not_trapped() {
    let model = Model::build(|m| {
        let (a, b) = (m.param("a", Bernoulli::new(0.5)), m.param("b", Bernoulli::new(0.5)));
        m.observe("parity", Bernoulli::new((a - b).abs()), 0.0);
    });
    assert_mean(&run(&model.unwrap(), Gibbs::default()), "a", 0.5);
}

#[test]
fn indicators_mix_under_a_wide_slab_and_twin_predictors() {
    let x = DMatrix::from_fn(12, 3, |row, column| (row as f64).sin() + 0.02 * ((row * (column + 2)) as f64).cos());
    let y = DVector::from_fn(12, |row, _| 3.0 * x[(row, 0)] + (7.0 * row as f64).cos());
    let model = Model::build(|m| {
        let beta = m.params("b", 3, Normal::new(0.0, 10.0)) * m.params("g", 3, Bernoulli::new(0.5));
        m.observe("y", Normal::new(Expr::from(&x).matmul(beta), 1.0), &y);
    });
    let evidence = |subset: usize| {
        let kept = DMatrix::from_fn(12, 3, |row, column| x[(row, column)] * (subset >> column & 1) as f64);
        let covariance = &kept * kept.transpose() * 100.0 + DMatrix::identity(12, 12);
        numeric::MultivariateNormal::new(&[0.0; 12], &covariance).unwrap().log_density(y.as_slice()).exp()
    };
    let (fit, total) = (run(&model.unwrap(), Gibbs::default()), (0..8).map(evidence).sum::<f64>());
    for column in 0..3 {
        let share = (0..8).filter(|subset| subset >> column & 1 == 1).map(evidence).sum::<f64>() / total;
        assert_mean(&fit, &format!("g[{}]", column + 1), share);
    }
}

#[test]
fn tempering_gives_the_evidence_of_a_change_point() {
    let y = [4.0, 6.0, 3.0, 5.0, 1.0, 0.0, 2.0, 1.0];
    let model = Model::build(|m| {
        let (rates, k) = (m.params("rates", 2, Gamma::new(2.0, 1.0)), m.param("k", Categorical::new([0.05; 20])));
        m.observe("y", Poisson::new(rates.lookup(Expr::from([0, 1, 2, 3, 4, 5, 6, 7]).less(k))), y);
        m.observe("z", Normal::new(m.param("mu", Normal::new(0.0, 3.0)), 4.0), 5.0);
    });
    let of =
        |part: &[f64]| GammaPoisson::new(numeric::Gamma::new(2.0, 1.0).unwrap()).observe(part).unwrap().log_evidence();
    let counts: f64 = (0..20).map(|k: usize| 0.05 * (of(&y[..k.min(8)]) + of(&y[k.min(8)..])).exp()).sum();
    let exact = counts.ln() + numeric::Normal::new(0.0, 5.0).unwrap().log_density(5.0);
    let fit = Smc::default().with(Gibbs::default()).seed(1).fit(&model.unwrap()).unwrap();
    let evidence = fit.evidence();
    assert!((evidence.log_evidence() - exact).abs() < 4.5 * evidence.standard_error(), "{evidence} for {exact}");
}

#[test]
fn a_users_blocks_override_the_plan_and_see_only_their_terms() {
    let model = Model::build(|m| {
        let (mu, rate) = (m.param("mu", Normal::new(0.0, 1.0)), m.params("rate", 2, Gamma::new(2.0, 1.0)));
        m.observe("y", Normal::new(mu, 1.0), 2.0);
        m.observe("n", Poisson::new(rate), [3.0, 0.0]);
        m.param("k", Binomial::new(4.0, 0.25));
    });
    let model = model.unwrap();
    let exact = [
        Marginal::new("mu", numeric::Normal::new(1.0, 0.5_f64.sqrt()).unwrap()),
        Marginal::new("rate[1]", numeric::Gamma::new(5.0, 2.0).unwrap()),
        Marginal::new("k", numeric::Binomial::new(4, 0.25).unwrap()),
    ];
    let plans = [
        Gibbs::default().block(["rate"], Nuts::default()),
        Gibbs::default().each("rate", Slice::default()).block(["k"], Metropolis::default()),
    ];
    for plan in plans {
        assert!(plan.plan(&model).unwrap().to_string().contains("mu: exact normal"));
        assert_agrees(&run(&model, plan), &exact);
    }
    let (space, mut evaluator) = (model.space(), model.evaluator().unwrap());
    let mut of_rates = |mu: f64| {
        let point =
            priorwise::samplers::Point { natural: vec![mu, 1.0, 1.0, 0.0], unconstrained: vec![mu, 0.0, 0.0, 0.0] };
        evaluator.block_log_density(&priorwise::Block::of(&space, [1]), &point, 0.0)
    };
    assert_eq!(of_rates(0.0), of_rates(5.0));
}

#[test]
fn draws_do_not_depend_on_the_threads() {
    let model = EXAMPLES[3].1().unwrap();
    let draws = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Sampling::new(&model).warmup(20).draws(20).seed(1).run().unwrap().values("mean[1]").unwrap())
    };
    assert_eq!(draws(1), draws(4));
}

#[test]
fn a_model_written_as_a_loop_of_scalars() {
    let model = Model::build(|m| {
        let mu = m.param("mu", Flat::new());
        for group in 0..300 {
            let theta = m.param(format!("theta{group}"), Normal::new(mu, 1.0));
            m.observe(format!("y{group}"), Normal::new(theta, 1.0), f64::from(group % 3));
            m.reporting(format!("theta{group}"), priorwise::Reporting::Dropped);
        }
    });
    let exact = Marginal::new("mu", numeric::Normal::new(1.0, (2.0_f64 / 300.0).sqrt()).unwrap());
    assert_agrees(&run(&model.unwrap(), Gibbs::default()), &[exact]);
}
