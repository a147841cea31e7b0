use priorwise::estimate::OptimumStatus::{self, AtInfinity, Converged, FlatRidge, IterationLimit, OnBound};
use priorwise::model::{Flat, Model, Normal, Uniform};
use priorwise::rand::RngExt;
use priorwise::{Closures, Estimate, LogDensity, Map, Mle, Space, Support};

use crate::targets::{
    Chain, Regression, Response, assert_near, assert_relative, flat, gamma, normal, reals, rng, scalar,
};

const SEEDS: u64 = 20;

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

/// The status must not depend on where the search starts.
#[track_caller]
fn check<'a>(model: &'a dyn LogDensity, is_right: impl Fn(&OptimumStatus) -> bool) -> Estimate<'a> {
    for seed in 1..SEEDS {
        let estimate = Mle::default().restarts(1).seed(seed).fit(model).unwrap();
        assert!(is_right(estimate.status()), "seed {seed}: {estimate:?}");
    }
    Mle::default().seed(0).fit(model).unwrap()
}

#[test]
fn map_has_no_jacobian() {
    let bounded = scalar(Support::Interval(9.0, 12.0), |x| -0.5 * (10.0 - x).powi(2));
    for (model, mode, error) in [(&bounded as &dyn LogDensity, 10.0, 1.0), (&gamma(3.0, 1.0), 2.0, 2_f64.sqrt())] {
        let estimate = Map::default().seed(1).fit(model).unwrap();
        assert!(estimate.is_converged() && estimate.gradient_norm() < 1e-6, "{estimate}");
        assert_near(estimate.value("x").unwrap(), mode, 1e-6);
        assert_relative(estimate.standard_error("x").unwrap(), error, 1e-5);
    }
}

#[test]
fn mle_ignores_the_prior() {
    let model = Closures::new(reals(1), |x| -0.5 * x[0] * x[0], |x| -0.5 * (4.0 - x[0]).powi(2));
    assert_near(Mle::default().fit(&model).unwrap().point()[0], 4.0, 1e-6);
    assert_near(Map::default().fit(&model).unwrap().point()[0], 2.0, 1e-6);
}

#[test]
fn a_cap_is_not_convergence_but_a_start_at_the_optimum_is() {
    let rosenbrock = flat(reals(2), |x| -100.0 * (x[1] - x[0] * x[0]).powi(2) - (1.0 - x[0]).powi(2));
    assert_eq!(Mle::default().iterations(2).seed(1).fit(&rosenbrock).unwrap().status(), &IterationLimit);
    assert_near(check(&rosenbrock, |status| *status == Converged).point()[1], 1.0, 1e-4);
    let quadratic = scalar(Support::Real, |x| -(x - 3.0).powi(2));
    assert!(Mle::default().start([3.0]).restarts(1).fit(&quadratic).unwrap().is_converged());
}

#[test]
fn random_gaussians_have_their_means_and_sds() {
    let mut rng = rng(1);
    for seed in 0..40 {
        let (len, correlation) = (rng.random_range(2..15), rng.random_range(-0.999..0.999));
        let chain = Chain::new(len, correlation, rng.random_range(0.0..8.0), seed % 2 == 0);
        let estimate = Map::default().restarts(1).seed(seed).fit(&chain).unwrap();
        assert!(estimate.is_converged(), "{estimate}");
        for (index, error) in estimate.standard_errors("x").unwrap().into_iter().enumerate() {
            assert_near(estimate.point()[index], chain.means[index], 1e-5 * error);
            assert_relative(error, chain.sds[index], 1e-5);
        }
        assert_near(estimate.covariance().unwrap()[(0, 1)] / (chain.sds[0] * chain.sds[1]), correlation, 1e-5);
    }
}

#[test]
fn a_large_model_converges_without_standard_errors() {
    let chain = Chain::new(600, 0.9, 3.0, true);
    let estimate = Map::default().restarts(1).seed(1).fit(&chain).unwrap();
    assert!(estimate.is_converged());
    (0..600).for_each(|index| assert_near(estimate.point()[index], chain.means[index], 1e-3 * chain.sds[index]));
    assert!(estimate.standard_error("x[1]").unwrap_err().to_string().contains("curvature_limit"));
}

#[test]
fn a_bound_is_named() {
    let on_x = |status: &OptimumStatus| *status == OnBound(names(&["x"]));
    assert_near(check(&scalar(Support::Unit, |p| 10.0 * p.ln()), on_x).point()[0], 1.0, 1e-8);
    assert_near(check(&scalar(Support::Interval(9.0, 12.0), |x| -0.5 * x * x), on_x).point()[0], 9.0, 1e-8);
    let undeclared = scalar(Support::Real, |x| if x >= -1.0 { -3.0 * x } else { f64::NEG_INFINITY });
    assert_near(check(&undeclared, on_x).point()[0], -1.0, 1e-6);
    let space = Space::new().scalar("x", Support::Positive).scalar("y", Support::Real);
    let model = flat(space, |x| -0.5 * (x[0] + 1.0).powi(2) - 0.5 * (x[1] - 2.0 - x[0]).powi(2));
    let estimate = check(&model, on_x);
    assert_near(estimate.value("y").unwrap(), 2.0, 1e-6);
    assert_near(estimate.standard_error("y").unwrap(), 1.0, 1e-5);
    assert!(estimate.standard_error("x").is_err());
    let counts = flat(Space::new().vector("w", 3, Support::Simplex), |w| 3.0 * w[0].ln() + w[2].ln());
    assert_near(check(&counts, |status| *status == OnBound(names(&["w"]))).point()[0], 0.75, 1e-6);
}

#[test]
fn a_plateau_beside_a_bound_is_not_a_maximum() {
    let model = scalar(Support::Positive, |x| -0.5 * (x - 0.3).powi(2));
    let estimate = Mle::default().start([1e-60]).restarts(1).fit(&model).unwrap();
    assert!(estimate.is_converged());
    assert_near(estimate.point()[0], 0.3, 1e-6);
}

#[test]
fn a_saddle_at_a_scale_of_zero_is_not_a_maximum() {
    let space = Space::new().scalar("scale", Support::Positive).scalar("z", Support::Real);
    let model = flat(space, |x| -0.5 * (x[0] * x[0] + x[1] * x[1] + (5.0 - x[0] * x[1]).powi(2)));
    let estimate = Mle::default().start([1e-30, 0.0]).restarts(1).fit(&model).unwrap();
    assert!(estimate.is_converged(), "{estimate}");
    estimate.point().iter().for_each(|&value| assert_near(value, 2.0, 1e-5));
}

#[test]
fn separated_data_put_the_maximum_at_infinity() {
    let is_infinite = |status: &OptimumStatus| matches!(status, AtInfinity(_));
    let y = vec![0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
    for centre in [0.0, 100.0] {
        let x = (0..6).map(|row| centre + f64::from(row) - 2.5).collect();
        let model = Regression::new(Response::Logistic, &[x], y.clone());
        check(&model, is_infinite);
        check(&model.built(), is_infinite);
    }
    // Only one group is separated, and it is either the dummy's or the intercept's.
    for dummy in [[0.0, 0.0, 0.0, 0.0, 1.0, 1.0], [1.0, 1.0, 1.0, 1.0, 0.0, 0.0]] {
        let model = Regression::new(Response::Logistic, &[dummy.to_vec()], y.clone());
        check(&model, is_infinite);
        check(&model.built(), is_infinite);
    }
    check(&scalar(Support::Positive, |x| -1.0 / x), is_infinite);
    check(&scalar(Support::Real, |x| x), is_infinite);
}

#[test]
fn a_collapse_puts_the_maximum_at_infinity() {
    let mut rng = rng(1);
    let data: Vec<f64> = (0..20).map(|_| normal(&mut rng)).chain([6.3]).collect();
    let mixture = flat(Space::new().scalar("mu", Support::Real).scalar("sigma", Support::Positive), |x| {
        let density = |y: f64, mu: f64, sigma: f64| (-0.5 * ((y - mu) / sigma).powi(2)).exp() / sigma;
        data.iter().map(|&y| (density(y, 0.0, 1.0) + density(y, x[0], x[1])).ln()).sum()
    });
    for start in [[6.0, 0.5], [6.5, 0.1], [7.0, 1.0]] {
        let estimate = Mle::default().start(start).restarts(1).fit(&mixture).unwrap();
        assert_eq!(estimate.status(), &AtInfinity(names(&["sigma"])), "{estimate:?}");
        assert!(estimate.standard_error("mu").is_err());
    }
    let perfect = Regression::new(Response::Linear, &[vec![0.1, 0.7, 1.3, 2.9]], vec![1.3, 3.1, 4.9, 9.7]);
    check(&perfect, |status| *status == AtInfinity(names(&["sigma"])));
    check(&perfect.built(), |status| *status == AtInfinity(names(&["sigma"])));
    check(&gamma(0.5, 1.0), |status| *status == AtInfinity(names(&["x"])));
}

#[test]
fn a_ridge_is_named() {
    let both = |status: &OptimumStatus| *status == FlatRidge(names(&["x[1]", "x[2]"]));
    check(&flat(reals(3), |x| -(x[0] + 3.0 * x[1] - 1.0).powi(2) - x[2] * x[2]), both);
    check(&flat(reals(2), |x| -20.0 * (x[0] * x[1] - 2.0).powi(2)), both);
    check(&flat(Space::new().vector("x", 2, Support::Positive), |x| -20.0 * (x[0] + x[1] - 2.0).powi(2)), both);
    check(&flat(reals(2), |x| -x[0] * x[0]), |status| *status == FlatRidge(names(&["x[2]"])));
    let x = vec![1.0, 2.0, 4.0, 5.0, 7.0, 8.0];
    let columns = [x.clone(), x.iter().map(|x| 32.0 + 1.8 * x).collect()];
    check(&Regression::new(Response::Linear, &columns, vec![1.0, 3.0, 2.0, 6.0, 5.0, 9.0]), |status| {
        *status == FlatRidge(names(&["beta[1]", "beta[2]", "beta[3]"]))
    });
}

#[test]
fn a_peak_with_no_curvature_has_no_standard_error() {
    for model in [
        &scalar(Support::Real, |x| -(x - 1.0).powi(4)) as &dyn LogDensity,
        &scalar(Support::Real, |x| -(x - 1.0).abs()),
    ] {
        let estimate = check(model, |status| matches!(status, Converged | OptimumStatus::Stalled));
        assert_near(estimate.point()[0], 1.0, 1e-2);
        assert!(estimate.standard_error("x").is_err(), "{estimate}");
    }
}

#[test]
fn bad_input_is_an_error() {
    let message = |method: Mle, model: &dyn LogDensity| method.fit(model).unwrap_err().to_string();
    let (model, default) = (gamma(3.0, 1.0), Mle::default);
    assert!(message(default(), &scalar(Support::Integers(0, 3), |_| 0.0)).contains("`x` is an integer"));
    assert!(message(default(), &scalar(Support::Real, |_| panic!("broken"))).contains("broken"));
    assert!(message(default(), &scalar(Support::Real, |_| f64::NAN)).contains("NaN"));
    assert!(message(default().restarts(0), &model).contains("restarts"));
    assert!(message(default().start([1.0, 2.0]), &model).contains("2 values"));
}

#[test]
fn a_ridge_is_named_where_the_curvature_is_not_measured() {
    let groups: Vec<usize> = (0..1200).map(|row| row % 600).collect();
    let y: Vec<f64> = (0..1200).map(|row| f64::from(row).sin()).collect();
    let model = Model::build(|m| {
        let mean = m.param("intercept", Flat::new()) + m.params("effect", 600, Normal::new(0.0, 1e3)).gather(&groups);
        m.observe("y", Normal::new(mean, 1.0), &y);
    })
    .unwrap();
    let status = Mle::default().seed(1).fit(&model).unwrap().status().clone();
    assert!(matches!(&status, FlatRidge(names) if names[0] == "intercept"), "{status}");
    assert!(Map::default().seed(1).fit(&model).unwrap().is_converged());
}

#[test]
fn rounding_never_passes_off_a_wrong_estimate_or_standard_error() {
    for size in (32..68).map(|quarters| 10_f64.powf(f64::from(quarters) / 4.0)) {
        let built = |prior, y: f64| Model::build(|m| m.observe("y", Normal::new(m.param("x", prior), 1.0), [y]));
        let cases: [(&dyn LogDensity, f64); 4] = [
            (&scalar(Support::Interval(-size, size), |x| -0.5 * (x - 3.1).powi(2)), 3.1),
            (&built(Uniform::new(-size, size), 3.1).unwrap(), 3.1),
            (&built(Flat::new().above(-size), 3.1).unwrap(), 3.1),
            (&built(Flat::new(), size).unwrap(), size),
        ];
        for (model, peak) in cases {
            match Map::default().seed(1).fit(model) {
                Ok(estimate) if estimate.is_converged() => {
                    assert_near(estimate.point()[0], peak, 0.05);
                    estimate.standard_error("x").into_iter().for_each(|error| assert_near(error, 1.0, 0.05));
                }
                refused => assert!(size > 1e9, "{size:e}: {refused:?}"),
            }
        }
    }
    let narrow = Model::build(|m| m.observe("y", Normal::new(m.param("x", Flat::new()), 1.0), [1e14])).unwrap();
    check(&narrow, |status| *status == OptimumStatus::TooNarrow(names(&["x"])));
}

#[test]
fn one_distant_bound_costs_no_digits() {
    for (lower, upper) in [(-1e17, 10.0), (-10.0, 1e17)] {
        let model = Model::build(|m| m.observe("y", Normal::new(m.param("x", Uniform::new(lower, upper)), 1.0), [3.1]));
        let model = model.unwrap();
        let estimate = check(&model, |status| *status == Converged);
        assert_near(estimate.point()[0], 3.1, 1e-5);
        assert_near(estimate.standard_error("x").unwrap(), 1.0, 1e-4);
    }
}
