//! NUTS.

use priorwise::{MetricForm, Nuts, Sampling, Space, Support};

use crate::targets::{Gaussian, Spherical, assert_moments, scalar, target};

#[test]
fn warmup_whitens_a_badly_scaled_correlated_gaussian() {
    let gaussian = Gaussian::badly_scaled(|i, j| 0.99_f64.powi(i.abs_diff(j) as i32));
    let fit = Sampling::new(&gaussian).seed(1).run().unwrap();
    gaussian.assert_matched_by(&fit);
    assert!(fit.mean("n_leapfrog__").unwrap() < 10.0, "{}", fit.mean("n_leapfrog__").unwrap());
}

#[test]
fn every_form_of_metric_gives_the_target() {
    let gaussian = Gaussian::new(vec![0.1, 1.0, 3.0, 10.0, 1.0], |_, _| 0.9);
    for form in [MetricForm::Diagonal, MetricForm::LowRank, MetricForm::Dense] {
        gaussian.assert_matched_by(&Sampling::new(&gaussian).with(Nuts::default().metric(form)).seed(1).run().unwrap());
    }
}

#[test]
fn one_long_direction_among_many_is_found() {
    let gaussian = Gaussian::new(vec![1.0; 100], |_, _| 0.95);
    let fit = Sampling::new(&gaussian).draws(300).seed(1).run().unwrap();
    assert_moments(&fit, "x[1]", 0.0, 1.0);
    // A diagonal metric takes over 60.
    assert!(fit.mean("n_leapfrog__").unwrap() < 20.0, "{}", fit.mean("n_leapfrog__").unwrap());
}

#[test]
fn differences_serve_at_any_scale() {
    for (mean, sd) in [(0.0, 1e-7), (1e8, 1.0), (3.0, 1e7)] {
        let student = scalar(Support::Real, move |x| -5.5 * (((x - mean) / sd).powi(2) / 10.0).ln_1p());
        let fit = Sampling::new(&student).start([mean + sd]).seed(1).run().unwrap();
        assert_moments(&fit, "x", mean, 1.25 * sd * sd);
    }
}

#[test]
fn u_turns_between_subtrees_are_seen() {
    for tenths in 1..=8 {
        let nuts = Nuts::default().step_size(f64::from(tenths) / 10.0);
        let fit = Sampling::new(&Spherical(200)).with(nuts).warmup(0).draws(100).seed(1).run().unwrap();
        assert!(fit.values("treedepth__").unwrap().iter().all(|&depth| depth < 10.0), "step {tenths}/10");
    }
}

#[test]
fn a_given_step_is_used_without_warmup() {
    let fit =
        Sampling::new(&Spherical(2)).with(Nuts::default().step_size(0.01)).warmup(0).draws(20).seed(1).run().unwrap();
    assert!(fit.values("stepsize__").unwrap().iter().all(|&step| step == 0.01));
}

#[test]
fn bad_settings_are_errors() {
    let cases = [
        (Nuts::default().target_acceptance(1.0), "target acceptance"),
        (Nuts::default().max_depth(0), "maximum depth"),
        (Nuts::default().step_size(f64::NAN), "step size"),
        (Nuts::default().metric(MetricForm::Dense), "a dense metric on 1000000 dimensions would need"),
    ];
    for (nuts, words) in cases {
        let size = if words.contains("dense") { 1_000_000 } else { 1 };
        let message = Sampling::new(&Spherical(size)).with(nuts).chains(1).draws(1).run().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let discrete = target(Space::new().scalar("k", Support::Integers(0, 3)), |_| 0.0);
    assert!(
        Sampling::new(&discrete).with(Nuts::default()).run().unwrap_err().to_string().contains("`k` is an integer")
    );
}
