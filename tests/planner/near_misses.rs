//! Models that are one step from conjugate, and must not be taken for it.

use priorwise::model::*;

use crate::{plan_of, verify};

const Y: [f64; 2] = [1.0, 2.0];

#[test]
fn no_near_miss_gets_an_exact_draw() {
    let real = || Normal::new(0.0, 1.0);
    let positive = || Gamma::new(2.0, 2.0);
    let unit = || Beta::new(2.0, 2.0);
    type Case = (&'static str, fn() -> Distribution, fn(Expr) -> Distribution);
    let cases: [Case; 23] = [
        ("a truncated normal prior", || Normal::new(0.0, 1.0).above(0.0), |x| Normal::new(x, 1.0)),
        ("a truncated gamma prior", || Gamma::new(2.0, 2.0).below(3.0), Poisson::new),
        ("a truncated beta prior", || Beta::new(2.0, 2.0).above(0.2), |x| Binomial::new(3.0, x)),
        ("an ordered prior", || Normal::new([0.0, 0.0], 1.0).ordered(), |x| Normal::new(x, 1.0)),
        ("a truncated normal likelihood", real, |x| Normal::new(x, 1.0).above(0.0)),
        ("a truncated Poisson likelihood", positive, |x| Poisson::new(x).above(1.0)),
        ("mean and scale", real, |x| Normal::new(x, x.exp())),
        ("mean and variance", positive, |x| Normal::new(x, x.sqrt())),
        ("a link", real, |x| Normal::new(x.tanh(), 1.0)),
        ("a square in the mean", real, |x| Normal::new(x.square(), 1.0)),
        ("an absolute value", real, |x| Normal::new(x.square().sqrt(), 1.0)),
        ("a switch on itself", real, |x| Normal::new(x.less(0.0).select(x, 2.0 * x), 1.0)),
        ("a bound on the data", positive, |x| Uniform::new(0.0, x)),
        ("a least value", positive, |x| Pareto::new(x, 2.0)),
        ("a background rate", positive, |x| Poisson::new(x + 0.5)),
        ("a gamma prior on a variance", positive, |x| Normal::new(0.0, x.sqrt())),
        ("a gamma prior on an sd", positive, |x| Normal::new(0.0, x)),
        ("a folded rate", positive, |x| Exponential::new((x - 1.0).square().sqrt())),
        ("a shape", positive, |x| Gamma::new(x, 1.0)),
        ("a rate that must stay under 1", positive, |x| Binomial::new(3.0, x)),
        ("a thinned probability", unit, |x| Binomial::new(3.0, 0.5 * x)),
        ("a heavy tail", real, |x| StudentT::new(4.0, x, 1.0)),
        ("a summed-out mixture", real, |x| Mixture::new([0.5, 0.5], [Normal::new(x, 1.0), Normal::new(0.0, 1.0)])),
    ];
    for (what, prior, likelihood) in cases {
        let plan = plan_of(&Model::build(|m| m.observe("y", likelihood(m.param("x", prior())), Y)).unwrap());
        assert!(!plan.contains("exact"), "{what}: {plan}");
    }
}

#[test]
fn other_statements_count() {
    let cases: [fn(&Builder, Expr); 5] = [
        |m, x| m.add_prior("penalty", -x.abs()),
        |m, x| m.add_likelihood("wall", x.less(0.0).select(f64::NEG_INFINITY, 0.0)),
        |m, x| _ = m.param("above", Flat::new().between(x, 10.0)),
        |m, x| m.observe("censored", Normal::new(x, 1.0), vec![Observation::Above(1.0)]),
        |m, x| m.observe("scale", Normal::new(0.0, x), 1.0),
    ];
    for more in cases {
        let model = Model::build(|m| {
            let x = m.param("x", Normal::new(0.0, 1.0));
            m.observe("y", Normal::new(x, 1.0), Y);
            more(m, x);
        });
        let plan = plan_of(&model.unwrap());
        assert!(plan.contains("x: slice"), "{plan}");
    }
}

#[test]
fn elements_that_multiply_one_another_are_not_independent() {
    for prior in [|| Gamma::new(2.0, 2.0), || Normal::new(1.0, 1.0)] {
        let model = Model::build(|m| {
            let x = m.params("x", 2, prior());
            m.observe("y", Normal::new(x.at(0) * x.at(1), 1.0), Y);
            m.observe("n", Poisson::new(x.at(0) * x.at(1)), Y);
        });
        assert!(plan_of(&model.unwrap()).contains("x: slice sampling, one element at a time"));
    }
}

#[test]
fn near_misses_are_still_sampled_rightly() {
    verify(&["a: slice", "b: slice", "c: slice", "d: exact normal"], &[1.0; 3], |m, y| {
        let a = m.param("a", Normal::new(0.0, 1.0));
        let b = m.param("b", Gamma::new(3.0, 2.0).above(a));
        let c = m.param("c", Beta::new(2.0, 2.0));
        m.observe("n", Poisson::new(b + 0.5), y[0]);
        m.observe("k", Binomial::new(3.0, 0.5 * c), y[1]);
        m.observe("y", Normal::new(m.param("d", Normal::new(b, 1.0)), 1.0), y[2]);
    });
}
