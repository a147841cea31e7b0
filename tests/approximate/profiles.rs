use priorwise::{Mle, Space, Support};

use crate::targets::{Regression, Response, assert_near, assert_relative, flat, reals, scalar};

/// The 95% point of chi-squared with one degree of freedom.
const CRITICAL: f64 = 3.841_458_820_694_124;

#[test]
fn a_regression_has_its_closed_form_profile() {
    let model = Regression::on_raw_columns();
    let (beta, errors) = model.least_squares();
    let estimate = Mle::default().seed(1).fit(&model).unwrap();
    // The deviance is n ln(1 + t^2 / (n - 2)).
    let reach = errors[1] * (5.0 * (CRITICAL / 7.0).exp_m1()).sqrt();
    let (lower, upper) = estimate.profile_interval("beta[2]", 0.95).unwrap();
    assert_relative(lower, beta[1] - reach, 1e-6);
    assert_relative(upper, beta[1] + reach, 1e-6);
    let profile = estimate.profile("beta[2]", &[beta[1], beta[1] + 3.0 * errors[1]]).unwrap();
    assert_near(profile[0], estimate.maximum(), 1e-7);
    assert_near(profile[1], estimate.maximum() - 3.5 * 2.8_f64.ln(), 1e-7);
    assert_eq!(estimate.profile("sigma", &[-1.0]).unwrap(), [f64::NEG_INFINITY]);
}

#[test]
fn a_curve_is_the_likelihood_itself() {
    let log_likelihood = |p: f64| 7.0 * p.ln() + 3.0 * (1.0 - p).ln();
    let coin = scalar(Support::Unit, log_likelihood);
    let estimate = Mle::default().seed(1).fit(&coin).unwrap();
    let curve = estimate.likelihood_curve("x", &[0.2, 1.5]).unwrap();
    assert_near(curve[0], log_likelihood(0.2), 1e-12);
    assert_eq!(curve[1], f64::NEG_INFINITY);
    let (lower, upper) = estimate.profile_interval("x", 0.95).unwrap();
    assert!(lower < 0.7 && 0.7 < upper);
    [lower, upper]
        .into_iter()
        .for_each(|end| assert_near(2.0 * (log_likelihood(0.7) - log_likelihood(end)), CRITICAL, 1e-5));
}

#[test]
fn an_open_end_is_the_bound() {
    let all_heads = scalar(Support::Unit, |p| 10.0 * p.ln());
    let (lower, upper) = Mle::default().seed(1).fit(&all_heads).unwrap().profile_interval("x", 0.95).unwrap();
    assert_near(lower, (-CRITICAL / 20.0).exp(), 1e-6);
    assert_eq!(upper, 1.0);
    let separated = Regression::new(Response::Logistic, &[vec![-2.0, -1.0, 1.0, 2.0]], vec![0.0, 0.0, 1.0, 1.0]);
    let (lower, upper) = Mle::default().seed(1).fit(&separated).unwrap().profile_interval("beta[2]", 0.95).unwrap();
    assert_near(4.0 * ((-lower).exp().ln_1p() + (-2.0 * lower).exp().ln_1p()), CRITICAL, 1e-5);
    assert_eq!(upper, f64::INFINITY);
    let unused = flat(reals(2), |x| -x[0] * x[0]);
    let interval = Mle::default().seed(1).fit(&unused).unwrap().profile_interval("x[2]", 0.5).unwrap();
    assert_eq!(interval, (f64::NEG_INFINITY, f64::INFINITY));
}

#[test]
fn bad_requests_are_errors() {
    let space = Space::new().vector("w", 2, Support::Simplex).scalar("x", Support::Real);
    let model = flat(space, |x| x[0].ln() + x[1].ln() - x[2] * x[2]);
    let estimate = Mle::default().seed(1).fit(&model).unwrap();
    assert_relative(estimate.standard_error("w[2]").unwrap(), 0.125_f64.sqrt(), 1e-5);
    assert!(estimate.profile_interval("w[1]", 0.9).unwrap_err().to_string().contains("`w[1]`"));
    assert!(estimate.profile_interval("x", 95.0).is_err() && estimate.profile_interval("y", 0.9).is_err());
    assert!(estimate.profile("x", &[f64::NAN]).is_err());
}
