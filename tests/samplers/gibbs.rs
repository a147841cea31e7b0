//! Gibbs sweeps.

use priorwise::distributions::{Gamma, Normal};
use priorwise::{Conditional, Enumerate, Gibbs, LogDensity, Metropolis, Nuts, Sampling, Scan, Slice, Space, Support};

use crate::targets::{assert_expectation, assert_moments, scalar, target};

/// Standard normals `a` and `b` with correlation 0.8, and `s ~ Gamma(3, 1)` beside them.
fn correlated() -> impl LogDensity {
    let space = Space::new().scalar("a", Support::Real).scalar("s", Support::Positive).scalar("b", Support::Real);
    target(space, |x| -0.5 * x[0] * x[0] - 0.5 * ((x[2] - 0.8 * x[0]) / 0.6).powi(2) + 2.0 * x[1].ln() - x[1])
}

/// Three normals about `k`, which is 0 or 1 with equal chances.
struct Shifted;

impl LogDensity for Shifted {
    fn space(&self) -> Space {
        Space::new().vector("x", 3, Support::Real).scalar("k", Support::Integers(0, 1))
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        x[..3].iter().map(|it| -0.5 * (it - x[3]).powi(2)).sum()
    }

    fn log_likelihood(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        (0..3).for_each(|at| gradient[at] = x[3] - x[at]);
        Some(self.log_prior(x))
    }
}

#[test]
fn a_default_plan_uses_a_gradient_only_if_the_model_has_one() {
    let plan = |model: &dyn LogDensity| Gibbs::default().plan(model).unwrap().to_string();
    assert!(plan(&Shifted).contains("x: NUTS"), "{}", plan(&Shifted));
    assert!(!plan(&correlated()).contains("NUTS"));
    let fit = Sampling::new(&Shifted).seed(1).run().unwrap();
    assert_moments(&fit, "x[1]", 0.5, 1.25);
    assert_expectation(&fit, "k", |k| k, 0.5);
}

#[test]
fn an_empty_start_is_refused() {
    let error = Sampling::new(&Shifted).start([]).seed(1).run().unwrap_err().to_string();
    assert!(error.contains("0 values"), "{error}");
}

#[test]
fn any_kernel_serves_a_block_beside_an_exact_conditional() {
    let model = correlated();
    let given_b = Conditional::new(|x, a, rng| a[0] = Normal::new(0.8 * x[2], 0.6).unwrap().draw(rng));
    let plan = || Gibbs::default().block(["a"], given_b);
    let plans = [
        plan(),
        plan().block(["b", "s"], Nuts::default()),
        plan().block(["b", "s"], Metropolis::default()),
        plan().block(["s", "b"], Slice::default()),
        plan().block(["b"], Nuts::default()).scan(Scan::Random),
    ];
    for plan in plans {
        let fit = Sampling::new(&model).with(plan).draws(5000).seed(1).run().unwrap();
        assert_moments(&fit, "a", 0.0, 1.0);
        assert_moments(&fit, "b", 0.0, 1.0);
        assert_moments(&fit, "s", 3.0, 3.0);
    }
}

#[test]
fn a_bound_may_depend_on_another_block() {
    let space = Space::new().scalar("x", Support::Interval(-5.0, 5.0)).scalar("y", Support::Real);
    let standard = Normal::new(0.0, 1.0).unwrap();
    let model = target(space, |x| match x[1] > x[0] {
        true => standard.log_density(x[1]) - standard.log_survival(x[0]),
        false => f64::NEG_INFINITY,
    });
    let fit = Sampling::new(&model).with(Gibbs::default()).draws(20_000).seed(1).run().unwrap();
    assert_expectation(&fit, "x", |x| x, 0.0);
    assert_expectation(&fit, "y", |y| y, 1.5065);
}

#[test]
fn bits_tied_by_zeros_are_not_trapped() {
    let bits = Space::new().scalar("a", Support::Integers(0, 1)).scalar("b", Support::Integers(0, 1));
    let model = target(bits, |x| if x[0] == x[1] { 0.0 } else { f64::NEG_INFINITY });
    assert_expectation(&Sampling::new(&model).seed(1).run().unwrap(), "a", |a| a, 0.5);
}

#[test]
fn with_no_plan_every_support_is_sampled() {
    let space = Space::new()
        .vector("w", 3, Support::Simplex)
        .vector("o", 2, Support::Ordered)
        .scalar("count", Support::COUNT)
        .vector("k", 6, Support::Integers(1, 3))
        .matrix("l", 3, 3, Support::CholeskyCorrelation);
    let model = target(space, |x| {
        let (dirichlet, ordered) = (x[1].ln() + 2.0 * x[2].ln(), -0.5 * (x[3] * x[3] + x[4] * x[4]));
        let (poisson, labels) =
            (x[5] * 40_f64.ln() - libm::lgamma(x[5] + 1.0), x[6..12].iter().map(|k| k.ln()).sum::<f64>());
        // The uniform distribution on correlation matrices, seen through their factor.
        dirichlet + ordered + poisson + labels + x[12 + 4].ln()
    });
    let fit = Sampling::new(&model).seed(1).run().unwrap();
    assert_moments(&fit, "w[3]", 0.5, 0.25 / 7.0);
    assert_expectation(&fit, "o[2]", |x| x, std::f64::consts::PI.sqrt().recip());
    assert_moments(&fit, "count", 40.0, 40.0);
    assert_expectation(&fit, "k[4]", |k| k, 14.0 / 6.0);
    assert_moments(&fit, "l[3,1]", 0.0, 0.25);
}

#[test]
fn a_vague_gamma_prior_is_right_with_data_and_fails_the_verdict_without() {
    let plans = |shape, rate| {
        let exact = Conditional::new(move |_, x, rng| x[0] = Gamma::new(shape, rate).unwrap().draw(rng));
        [Gibbs::default().block(["x"], exact), Gibbs::default()]
    };
    let gamma = |shape: f64, rate: f64| scalar(Support::Positive, move |x| (shape - 1.0) * x.ln() - rate * x);
    for plan in plans(5.001, 2.001) {
        let fit = Sampling::new(&gamma(5.001, 2.001)).with(plan).start([1e-300]).seed(1).run().unwrap();
        assert_moments(&fit, "x", 5.001 / 2.001, 5.001 / 2.001 / 2.001);
    }
    for plan in plans(0.001, 0.001) {
        let message = Sampling::new(&gamma(0.001, 0.001)).with(plan).seed(1).run().unwrap_err().to_string();
        assert!(message.contains("limit of floating-point"), "{message}");
    }
}

#[test]
fn a_plan_prints_what_will_run() {
    let space =
        Space::new().scalar("mu", Support::Real).vector("z", 3, Support::Real).scalar("k", Support::Integers(0, 4));
    let model = target(space, |_| 0.0);
    let printed = Gibbs::default().block(["mu"], Nuts::default()).plan(&model).unwrap().to_string();
    assert_eq!(
        printed,
        "Sweep, in order:\n  mu: NUTS\n  k: enumeration\n  z[1] to z[3], one at a time: slice sampling"
    );
}

#[test]
fn bad_plans_and_conditionals_are_errors() {
    let model = correlated();
    let cases = [
        (Gibbs::default().block(["c"], Slice::default()), "no parameter is named `c`"),
        (Gibbs::default().block(["a", "a"], Slice::default()), "twice"),
        (Gibbs::default().block(["a"], Enumerate), "joint states"),
        (Gibbs::default().block(["s"], Conditional::new(|_, s, _| s[0] = -1.0)), "`s` gave -1.0, outside its support"),
        (Gibbs::default().block(["a"], Conditional::new(|_, _, _| {})), "`a` gave NaN"),
    ];
    for (plan, words) in cases {
        let message = Sampling::new(&model).with(plan).seed(1).run().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
