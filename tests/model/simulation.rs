//! Prior and predictive draws against exact moments.

use priorwise::model::*;
use priorwise::samplers::random::streams;
use priorwise::{LogDensity, Sampling};

use crate::support::{assert_mean, build, matrix};

fn identity(x: f64) -> f64 {
    x
}

#[test]
fn prior_draws_follow_each_kind_of_distribution() {
    let scale = matrix([[2.0, 0.5], [0.5, 1.0]]);
    let model = build(|m| {
        let tau = m.param("tau", Gamma::new(3.0, 2.0));
        let x = m.params("x", 2, Normal::new([1.0, 2.0], tau.sqrt()));
        m.record("sum", x.sum());
        m.param("tail", Normal::new(0.0, 1.0).above(40.0));
        m.param("nested", Normal::new(0.0, 1.0).above(m.param("edge", Uniform::new(-5.0, 5.0))));
        m.params("sorted", 3, Uniform::new(0.0, 1.0).ordered());
        let rows = m.param("rows", Dirichlet::new(matrix([[1.0, 3.0], [4.0, 1.0]])));
        m.params("label", 2, Categorical::new(rows));
        m.param("mixed", Mixture::new([0.25, 0.75], [Normal::new(-4.0, 1.0), Exponential::new(0.5)]));
        m.param("cut", Mixture::new([0.5, 0.5], [Uniform::new(0.0, 1.0), Uniform::new(0.0, 4.0)]).above(2.0));
        m.params("pairs", (3, 2), MultivariateNormal::new([1.0, -1.0], &scale));
        m.param("C", Lkj::new(3, 2.0));
        m.param("W", Wishart::new(5.0, &scale));
        m.param("V", InverseWishart::new(12.0, &scale));
        m.params("sparse", 3, Dirichlet::new(0.001));
        m.reporting("sparse", Reporting::Dropped);
    });
    let draws = Simulation::new(&model).seed(1).prior().unwrap();
    for (label, mean) in [
        ("tau", 1.5),
        ("sum", 3.0),
        ("tail", 40.024969),
        ("nested", 1.5065),
        ("sorted[1]", 0.25),
        ("sorted[3]", 0.75),
        ("rows[2,1]", 0.8),
        ("label[1]", 0.75),
        ("label[2]", 0.2),
        ("mixed", 0.5),
        ("cut", 3.0),
        ("pairs[3,2]", -1.0),
        ("W[2,1]", 2.5),
        ("V[1,1]", 2.0 / 9.0),
        ("sparse[2]", 1.0 / 3.0),
    ] {
        assert_mean(&draws, label, identity, mean);
    }
    assert_mean(&draws, "x[2]", |x| (x - 2.0).powi(2), 1.5);
    assert_mean(&draws, "pairs[2,1]", |x| (x - 1.0).powi(2), 2.0);
    assert_mean(&draws, "C[3,1]", |x| x * x, 1.0 / 6.0);
}

#[test]
fn prior_predictive_draws_follow_each_kind_of_outcome() {
    let model = build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 1.0));
        m.observe("y", Normal::new(mu, 1.0), [Some(1.0), None]);
        m.predict("logit", CategoricalLogit::new([0.0, 3f64.ln()]));
        m.predict("ordinal", OrderedLogistic::new([0.0.into(), mu], [-1.0, 1.0]));
        m.predict("counts", Multinomial::new([10, 20], [0.2, 0.8]));
        m.predict("inflated", Mixture::new([0.5, 0.5], [PointMass::new(0.0), Poisson::new(4.0)]));
        let emissions = [Normal::new(0.0, 1.0), Normal::new(10.0, 1.0)];
        m.observe("path", HiddenMarkov::new([1.0, 0.0], matrix([[0.9, 0.1], [0.4, 0.6]]), emissions), [0.0; 3]);
    });
    let simulation = Simulation::new(&model).seed(2);
    let draws = simulation.prior_predictive().unwrap();
    assert_mean(&draws, "y[2]", |y| y * y, 2.0);
    for (label, mean) in [
        ("logit", 0.75),
        ("ordinal[2]", 1.0),
        ("counts[2,1]", 4.0),
        ("inflated", 2.0),
        ("path[1]", 0.0),
        ("path[3]", 1.5),
    ] {
        assert_mean(&draws, label, identity, mean);
    }
    assert_eq!(draws.chains(), simulation.predictive(&simulation.prior().unwrap()).unwrap().chains());
    assert_eq!(draws.metadata().seed, Some(2));
}

#[test]
fn a_second_model_predicts_at_new_predictors() {
    let regression = |x: &[f64], y: Option<&[f64]>| {
        build(|m| {
            let outcome = Normal::new(m.record("mean", m.param("slope", Normal::new(0.0, 1.0)) * x), 1.0);
            match y {
                Some(y) => m.observe("y", outcome, y),
                None => m.predict("y", outcome),
            }
        })
    };
    let fit = Sampling::new(&regression(&[1.0, 2.0], Some(&[2.0, 5.0]))).seed(1).draws(1000).run().unwrap();
    let predicted = Simulation::new(&regression(&[0.0, 3.0, -1.0], None)).seed(1).predictive(fit.draws()).unwrap();
    assert_eq!(predicted.chain_count(), 4);
    assert_mean(&predicted, "mean[2]", identity, 6.0);
    assert_mean(&predicted, "y[2]", |y| (y - 6.0).powi(2), 1.0 + 9.0 / 6.0);

    let other = build(|m| m.predict("y", Normal::new(m.params("slope", 2, Normal::new(0.0, 1.0)), 1.0)));
    assert!(Simulation::new(&other).predictive(fit.draws()).unwrap_err().to_string().contains("`slope`"));
}

#[test]
fn replicas_have_the_layout_of_the_observed_values() {
    let model = build(|m| {
        let sd = m.param("sd", HalfNormal::new(1.0));
        m.predict("new", Normal::new(-5.0, sd));
        m.observe("y", Normal::new([10.0, 20.0, 30.0], sd), [Some(1.0), None, Some(3.0)]);
    });
    let (mut replicator, mut data) = (model.replicator().unwrap(), [0.0; 2]);
    replicator.replicate(&[1e-300], &mut streams(1).next().unwrap(), &mut data).unwrap();
    assert_eq!((replicator.observed(), data), (&[1.0, 3.0][..], [10.0, 30.0]));
}

#[test]
fn a_prior_that_cannot_be_drawn_from_says_why() {
    let refusal = |write: fn(&Builder)| Simulation::new(&build(write)).seed(1).prior().unwrap_err().to_string();
    assert!(refusal(|m| _ = m.param("b", Flat::new().between(0.0, 1.0))).contains("`b` is not normalised"));
    let negative_sd = refusal(|m| _ = m.param("x", Normal::new(0.0, m.param("sd", Normal::new(0.0, 1.0)))));
    assert!(negative_sd.contains("`x` cannot be drawn: `sd` of Normal must be"), "{negative_sd}");
    let model = build(|m| _ = m.param("x", Normal::new(0.0, 1.0)));
    assert!(Simulation::new(&model).draws(usize::MAX).prior().unwrap_err().to_string().contains("over the limit"));
}
