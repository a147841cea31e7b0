//! Draws: the measure of each constrained type, the columns, and generated quantities.

use priorwise::diagnostics::mcse_mean;
use priorwise::distributions::Poisson;
use priorwise::{Fit, LogDensity, Map, MeanField, Result, Sampling, Support};

use crate::{model, of_x};

#[track_caller]
fn assert_mean(fit: &Fit, label: &str, known: f64) {
    let draws = fit.element(label).unwrap();
    let error = (draws.mean() - known) / mcse_mean(&draws).unwrap();
    assert!(error.abs() < 4.5, "`{label}` has the mean {}, and not {known}", draws.mean());
}

#[test]
fn each_constrained_type_has_stans_measure() -> Result<()> {
    let program = "parameters {
        real<lower=0, upper=1> a; real<lower=0, upper=a> b; real<offset=3, multiplier=2> c;
        array[2] simplex[3] s; array[2] ordered[2] o; positive_ordered[2] p;
        cov_matrix[2] S; corr_matrix[3] R; cholesky_factor_corr[3] L; cholesky_factor_cov[2] F;
        sum_to_zero_vector[3] z; unit_vector[3] u; column_stochastic_matrix[3, 2] P;
    } model {
        c ~ normal(1, 1); s[2] ~ dirichlet([1, 2, 5]'); o[1] ~ std_normal(); o[2] ~ normal(5, 1); p ~ exponential(1);
        S ~ wishart(6, [[1, 0.5], [0.5, 2]]); L ~ lkj_corr_cholesky(2); z ~ std_normal();
        diagonal(F) ~ exponential(1); F[2, 1] ~ std_normal();
    } generated quantities {
        vector[4] squares = square([R[3, 2], tcrossprod(L)[3, 2], z[1], u[1]]');
    }";
    let fit = Sampling::new(&model(program, "{}")?).seed(1).run()?;
    let gap = std::f64::consts::PI.sqrt().recip();
    for (label, known) in [
        ("a", 2.0 / 3.0),
        ("b", 1.0 / 3.0),
        ("c", 1.0),
        ("s[1,3]", 1.0 / 3.0),
        ("s[2,3]", 5.0 / 8.0),
        ("o[1,2]", gap),
        ("o[2,1]", 5.0 - gap),
        ("p[2]", 1.5),
        ("S[1,1]", 6.0),
        ("S[2,1]", 3.0),
        ("S[2,2]", 12.0),
        ("F[1,1]", 1.0),
        ("P[1,2]", 1.0 / 3.0),
        ("squares[1]", 1.0 / 4.0),
        ("squares[2]", 1.0 / 6.0),
        ("squares[3]", 2.0 / 3.0),
        ("squares[4]", 1.0 / 3.0),
    ] {
        assert_mean(&fit, label, known);
    }
    let names = Vec::from_iter(fit.layout().variables().iter().map(|it| &*it.name).filter(|it| !it.ends_with("__")));
    assert_eq!(names.join(" "), "a b c s o p S R L F z u P squares");
    Ok(())
}

#[test]
fn generated_quantities_are_drawn_afresh_and_repeat_with_the_seed() -> Result<()> {
    let program = "data { int N; array[N] int y; } transformed data { int total = sum(y); }
        parameters { real<lower=0> rate; } transformed parameters { real twice = 2 * rate; }
        model { rate ~ gamma(2, 1); y ~ poisson(rate); }
        generated quantities {
            int next = poisson_rng(rate); real square = next ^ 2; int waits = 0;
            while (uniform_rng(0, 1) > 0.25) waits += 1;
            real picked = y[categorical_rng([0.5, 0.25, 0.25]')] + twice - total;
        }";
    let model = model(program, r#"{"N": 3, "y": [1, 4, 5]}"#)?;
    let fit = Sampling::new(&model).seed(1).run()?;
    for (label, known) in [("twice", 6.0), ("next", 3.0), ("square", 12.75), ("waits", 3.0), ("picked", -1.25)] {
        assert_mean(&fit, label, known);
    }
    assert_eq!(fit.element("next")?, Sampling::new(&model).seed(1).run()?.element("next")?);
    Ok(())
}

/// With the loop, each draw runs the block. Without it, the block is part of the graph.
#[test]
fn generated_quantities_are_independent_and_fail_together() -> Result<()> {
    for last in ["", "while (uniform_rng(0, 1) < 0.1) {}"] {
        let program = format!(
            "parameters {{ real m; }} model {{ m ~ std_normal(); }} generated quantities {{
                array[2] real pair = normal_rng(rep_array(m, 2), 1); real other = normal_rng(m, 1), walk = 0;
                for (t in 1:40) walk = normal_rng(walk, 0.5);
                vector[3] squares = square([pair[1] - pair[2], pair[1] - other, walk]');
                array[50] int rare = bernoulli_rng(rep_array(0.01, 50));
                real either = bernoulli_rng(0.25) ? exponential_rng(1) : m;
                {last}"
        );
        let fit = Sampling::new(&model(&format!("{program} }}"), "{}")?).seed(1).run()?;
        for (label, known) in [("squares[1]", 2.0), ("squares[2]", 2.0), ("squares[3]", 10.0), ("either", 0.25)] {
            assert_mean(&fit, label, known);
        }
        let fit =
            Sampling::new(&model(&format!("{program} real<lower=0> up = m; }}"), "{}")?).seed(1).draws(100).run()?;
        assert!(fit.to_string().contains("One cause is in the program, line 7"), "{fit}");
        let (m, walk) = (fit.values("m")?, fit.values("walk")?);
        assert!(m.iter().any(|&m| m < 0.0) && m.iter().zip(walk).all(|(&m, walk)| walk.is_nan() == (m < 0.0)));
    }
    Ok(())
}

/// At huge rates the mass and the CDF cancel, and their rounding is a plateau far above the true peak.
#[test]
fn rounding_makes_no_mode() -> Result<()> {
    let counts = [2, 1, 3, 0, 2, 4, 1, 2, 3, 1];
    let weight = |mu: f64| {
        let truncated = Poisson::new(mu.exp()).unwrap().truncated(0.0, 4.0).unwrap();
        (counts.iter().map(|&y| truncated.log_density(y.into())).sum::<f64>() - 0.5 * mu * mu).exp()
    };
    let moment =
        |power: i32| (-300..300).map(|it| f64::from(it) / 100.0).map(|mu| mu.powi(power) * weight(mu)).sum::<f64>();
    for statement in
        ["n ~ poisson(exp(mu)) T[, 4];", "target += poisson_lpmf(n | exp(mu)) - poisson_lcdf(4 | exp(mu));"]
    {
        let program = "data { array[10] int y; } parameters { real mu; } model { mu ~ std_normal(); for (n in y)";
        let model = model(&format!("{program} {statement} }}"), &format!(r#"{{"y": {counts:?}}}"#))?;
        for seed in 1..=8 {
            assert_mean(&Sampling::new(&model).seed(seed).run()?, "mu", moment(1) / moment(0));
        }
        let lost = Sampling::new(&model).start([150.0]).warmup(10).draws(20).seed(1).run()?;
        assert!(lost.verdict().to_string().contains("only their rounding is left"), "{lost}");

        let grid = (-300..300).map(|it| f64::from(it) / 100.0);
        let mode = grid.max_by(|&a, &b| weight(a).total_cmp(&weight(b))).unwrap();
        let best = Map::default().start([150.0]).seed(1).fit(&model)?;
        assert!(best.is_converged() && (best.value("mu")? - mode).abs() < 0.01, "{best}");
        if let Ok(alone) = Map::default().start([150.0]).restarts(1).seed(1).fit(&model) {
            assert!(!alone.is_converged() || alone.maximum() < best.maximum() + 1e-6, "{alone}");
        }
        if let Ok(alone) = MeanField::default().start([150.0]).restarts(1).seed(1).fit(&model) {
            assert!(!alone.is_reliable() || (alone.summary()["mu"].mean - mode).abs() < 0.2, "{alone}");
        }
    }
    Ok(())
}

#[test]
fn a_program_has_no_observations_to_score() -> Result<()> {
    let model = model("parameters { real m; } model { [1, 2, 3] ~ normal(m, 1); m ~ normal(0, 1); }", "{}")?;
    let fit = Sampling::new(&model).seed(1).run()?;
    assert!(priorwise::estimate::Loo::of(&model, &fit).is_err());
    assert!((priorwise::Map::default().seed(1).fit(&model)?.value("m")? - 1.5).abs() < 1e-6);
    Ok(())
}

#[test]
fn a_uniform_statement_bounds_its_parameter() -> Result<()> {
    let program = "parameters { real<lower=0> a; vector[2] b; matrix[2, 2] m; real<lower=0, upper=a> c; } model {
        a ~ uniform(-1, 3); b[1] ~ uniform(-100, 0); b[2] ~ uniform(0, 100); b ~ std_normal(); c ~ uniform(0, 10);
        for (i in 1:2) for (j in 1:2) m[i, j] ~ uniform(2 * i + j, 2 * i + j + 1);
    }";
    let model = model(program, "{}")?;
    assert_eq!(model.space().parameters()[0].support, Support::Interval(0.0, 3.0));
    let (fit, half) = (Sampling::new(&model).seed(1).run()?, (2.0 / std::f64::consts::PI).sqrt());
    for (label, known) in [("a", 2.0), ("b[1]", -half), ("b[2]", half), ("m[1,2]", 4.5), ("m[2,1]", 5.5), ("c", 1.0)] {
        assert_mean(&fit, label, known);
    }
    Ok(())
}

#[test]
fn other_uniform_densities_bound_nothing() {
    for statement in [
        "x[1] ~ uniform(0, 1);",
        "x ~ uniform(x[1] - 1, 9);",
        "2 * x ~ uniform(0, 1);",
        "x ~ uniform(-3e15, 3e15);",
        "if (x[1] > 0) target += uniform_lpdf(x | 0, 1);",
        "target += log_mix(0.5, uniform_lpdf(x | 0, 1), std_normal_lpdf(x));",
    ] {
        assert_eq!(of_x(2, "", statement).space().parameters()[0].support, Support::Real, "{statement}");
    }
}
