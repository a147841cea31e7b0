//! Covariance functions against their formulas.

use priorwise::estimate::{CrossValidation, Loo};
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::{LogDensity, Sampling};

use crate::{assert_refused, assert_same};

#[test]
fn each_function_has_its_formula() {
    let (a, b) = (DMatrix::from_row_slice(1, 2, &[1.0, 2.0]), DMatrix::from_row_slice(2, 2, &[4.0, -2.0, 1.0, 2.0]));
    type Case = (fn(Expr, Expr) -> Covariance, fn(Expr) -> Expr);
    let cases: [Case; 4] = [
        (Covariance::squared_exponential, |r| (-0.5 * r.square()).exp()),
        (|sd, length| Covariance::matern(0.5, sd, length), |r| (-r).exp()),
        (|sd, length| Covariance::matern(1.5, sd, length), |r| (1.0 + 3_f64.sqrt() * r) * (-(3_f64.sqrt()) * r).exp()),
        (
            |sd, length| Covariance::matern(2.5, sd, length),
            |r| (1.0 + 5_f64.sqrt() * r + 5.0 / 3.0 * r.square()) * (-(5_f64.sqrt()) * r).exp(),
        ),
    ];
    for (covariance, formula) in cases {
        let known = |x: Expr, r: Expr| x.at(0).square() * [formula(r), 1.0.into()];
        assert_same(&[1.5, 4.0], |x| covariance(x.at(0), x.at(1)).between(&a, &b), |x| known(x, 5.0 / x.at(1)), 1e-12);
        let distance = |x: Expr| (Expr::from([3.0, 4.0]) / x.slice(1..)).square().sum().sqrt();
        assert_same(
            &[1.5, 4.0, 2.0],
            |x| covariance(x.at(0), x.slice(1..)).between(&a, &b),
            |x| known(x, distance(x)),
            1e-12,
        );
    }
    let own = |x: Expr| {
        (Covariance::periodic(2.0, x.at(0), x.at(1)) * Covariance::matern(0.5, 1.0, 3.0)
            + Covariance::matern(0.5, 1.0, 1.0))
        .between([0.0], [3.0])
    };
    let known = |x: Expr| {
        4.0 * (-2.0 * ((3.0 * std::f64::consts::PI / x.at(1)).sin() / x.at(0)).square() - 1.0).exp() + (-3_f64).exp()
    };
    assert_same(&[0.8, 7.0], own, known, 1e-12);
}

#[test]
fn the_conditional_is_the_joint_over_the_marginal() {
    let (points, y) = ([0.0, 1.0, 1.0, 0.4, 3.0], [0.5, -0.3, 0.1, 0.2, 1.0]);
    let covariance = |x: Expr| Covariance::matern(1.5, x.at(0), x.at(1));
    let own = |x: Expr| covariance(x).conditional(&points[..3], x.at(2), &y[..3], &points[3..]).log_density(&y[3..]);
    let known = |x: Expr| {
        let joint = covariance(x).marginal(points, x.at(2) * [1.0, 1.0, 1.0, 0.0, 0.0]).log_density(y);
        joint - covariance(x).marginal(&points[..3], x.at(2)).log_density(&y[..3])
    };
    assert_same(&[1.2, 0.9, 0.3], own, known, 1e-9);
}

#[test]
fn each_point_is_scored_given_the_others() -> priorwise::Result<()> {
    let (x, y) = ([0.0, 1.0, 1.0, 0.4, 3.0], [0.5, -0.3, 0.1, 0.2, 1.0]);
    let fitted = |x: &[f64], y: &[f64]| {
        Model::build(|m| {
            let covariance = Covariance::matern(1.5, 1.0, m.param("length", LogNormal::new(0.0, 0.5)));
            m.observe("y", covariance.marginal(x, 0.4), y);
        })
    };
    let (model, mut terms) = (fitted(&x, &y)?, [0.0; 5]);
    model.pointwise().unwrap().log_likelihoods(&[0.8], &mut terms);
    let without = |values: [f64; 5], at: usize| [&values[..at], &values[at + 1..]].concat();
    for (at, term) in terms.iter().enumerate() {
        let others = fitted(&without(x, at), &without(y, at))?.log_likelihood(&[0.8]);
        assert!((model.log_likelihood(&[0.8]) - others - term).abs() < 1e-10);
    }
    let fit = Sampling::new(&model).seed(1).run()?;
    let loo = Loo::of(&model, &fit)?;
    let exact = CrossValidation::new(&model).folds(5).seed(1).run()?;
    assert!(
        loo.pointwise().len() == 5 && loo.pointwise().iter().zip(exact.pointwise()).all(|(a, b)| (a - b).abs() < 0.03)
    );
    Ok(())
}

#[test]
fn a_fold_is_predicted_from_the_other_folds_alone() -> priorwise::Result<()> {
    let (x, y) = ([0.0, 0.1, 1.0, 1.1], [0.5, 0.6, -0.3, -0.2]);
    let fitted = |points: &[usize]| {
        Model::build(|m| {
            m.param("unused", Normal::new(0.0, 1.0));
            let [x, y] = [x, y].map(|values| Expr::from(values).gather(points));
            m.observe("y", Covariance::matern(1.5, 1.0, 1.0).marginal(x, 0.1), y);
        })
    };
    let score = CrossValidation::new(&fitted(&[0, 1, 2, 3])?).groups(&[0, 0, 1, 1]).seed(1).run()?;
    let of = |points: &[usize]| fitted(points).unwrap().log_likelihood(&[0.0]);
    assert!((score.pointwise()[1] - (of(&[1, 2, 3]) - of(&[2, 3]))).abs() < 1e-7);
    assert!((score.by_fold().pointwise()[0] - (of(&[0, 1, 2, 3]) - of(&[2, 3]))).abs() < 1e-7);
    Ok(())
}

#[test]
fn a_length_that_is_not_positive_has_zero_density() -> priorwise::Result<()> {
    let model = Model::build(|m| {
        let length = m.param("length", Normal::new(0.0, 1.0));
        m.observe("y", Covariance::squared_exponential(1.0, length).marginal([0.0, 1.0], 0.4), [0.5, 0.1]);
    })?;
    assert!(model.log_density(&[0.5]).is_finite() && model.log_density(&[-0.5]) == f64::NEG_INFINITY);
    assert_refused(|_| Covariance::matern(1.5, 1.0, -2.0).between([0.0], [1.0]), "must be above 0, but is -2");
    Ok(())
}

#[test]
fn many_sines_give_the_covariance() {
    let points = [0.2, 0.9];
    for (nu, tolerance) in [(f64::INFINITY, 1e-9), (2.5, 1e-6), (1.5, 1e-4), (0.5, 1e-2)] {
        let covariance = |x: Expr| {
            if nu.is_finite() {
                Covariance::matern(nu, x.at(0), x.at(1))
            } else {
                Covariance::squared_exponential(x.at(0), x.at(1))
            }
        };
        let product = |x: Expr| {
            let unit = |index: usize| Expr::from(Vec::from_iter((0..300).map(|other| other == index)));
            let each = (0..300).map(|index| covariance(x).approximate(&points, [-7.0, 8.0], unit(index)));
            each.map(|values| values.at(0) * values.at(1)).sum()
        };
        assert_same(&[1.2, 0.9], product, |x| covariance(x).between([0.2], [0.9]), tolerance);
    }
}

#[test]
fn mistakes_are_named() {
    assert_refused(|_| Covariance::matern(2.0, 1.0, 1.0).between([0.0], [1.0]), "0.5, 1.5 or 2.5");
    assert_refused(|_| Covariance::matern(1.5, 1.0, [1.0, 2.0]).between([0.0], [1.0]), "number of coordinates");
    assert_refused(
        |_| Covariance::matern(1.5, 1.0, 1.0).approximate(&[2.0], [0.0, 1.0], [1.0].into()),
        "not inside the domain",
    );
    assert_refused(
        |_| Covariance::periodic(1.0, 1.0, 1.0).approximate(&[0.5], [0.0, 1.0], [1.0].into()),
        "has a basis",
    );
}
