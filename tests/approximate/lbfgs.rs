use priorwise::rand::RngExt;
use priorwise::samplers::optimize::{Goal, Lbfgs, Objective, Stop};

use crate::targets::{assert_near, rng};

fn maximise(objective: &mut dyn Objective, start: &[f64], iterations: usize) -> (Stop, Lbfgs) {
    let mut ascent = Lbfgs::new(objective, start.to_vec()).unwrap();
    (ascent.maximise(objective, Goal { iterations, ..Goal::default() }), ascent)
}

fn rosenbrock(x: &[f64], gradient: &mut [f64]) -> f64 {
    let bend = x[1] - x[0] * x[0];
    gradient.copy_from_slice(&[400.0 * bend * x[0] + 2.0 * (1.0 - x[0]), -200.0 * bend]);
    -100.0 * bend * bend - (1.0 - x[0]).powi(2)
}

#[test]
fn solves_rosenbrock_unless_it_is_capped() {
    let (stop, ascent) = maximise(&mut rosenbrock, &[-1.2, 1.0], 100);
    assert_eq!(stop, Stop::Converged);
    assert_near(ascent.position()[1], 1.0, 1e-6);
    let (stop, ascent) = maximise(&mut rosenbrock, &[-1.2, 1.0], 2);
    assert_eq!((stop, ascent.iterations()), (Stop::IterationLimit, 2));
}

#[test]
fn a_start_at_the_optimum_has_converged() {
    let (stop, ascent) = maximise(&mut rosenbrock, &[1.0, 1.0], 100);
    assert_eq!((stop, ascent.iterations()), (Stop::Converged, 0));
}

#[test]
fn backs_away_from_values_that_are_not_finite() {
    for outside in [f64::NAN, f64::NEG_INFINITY, f64::INFINITY] {
        let mut narrow = |x: &[f64], gradient: &mut [f64]| {
            gradient[0] = 2.0 / x[0] - 1e6;
            if x[0] > 0.0 { 2.0 * x[0].ln() - 1e6 * x[0] } else { outside }
        };
        let (stop, ascent) = maximise(&mut narrow, &[0.5], 200);
        assert_eq!(stop, Stop::Converged);
        assert_near(ascent.position()[0], 2e-6, 1e-11);
        assert!(Lbfgs::new(&mut narrow, vec![-1.0]).is_err());
    }
}

#[test]
fn a_wrong_gradient_is_not_called_convergence() {
    let mut wrong = |x: &[f64], gradient: &mut [f64]| {
        gradient[0] = x[0] + 1.0;
        -0.5 * x[0] * x[0]
    };
    assert_eq!(maximise(&mut wrong, &[2.0], 1000).0, Stop::Stalled);
}

#[test]
fn solves_quadratics_on_random_scales() {
    let mut rng = rng(1);
    for _ in 0..50 {
        let sds: Vec<f64> = (0..rng.random_range(1..30)).map(|_| 10_f64.powf(rng.random_range(-3.0..3.0))).collect();
        let mut quadratic = |x: &[f64], gradient: &mut [f64]| {
            let terms = x.iter().zip(&sds).zip(gradient).map(|((x, sd), slope)| {
                *slope = (3.0 - x / sd) / sd;
                -0.5 * (x / sd - 3.0).powi(2)
            });
            terms.sum::<f64>()
        };
        let (stop, ascent) = maximise(&mut quadratic, &vec![1.0; sds.len()], 2000);
        assert_eq!(stop, Stop::Converged);
        ascent.position().iter().zip(&sds).for_each(|(x, sd)| assert_near(x / sd, 3.0, 1e-3));
    }
}
