//! Checks that any built model must pass.

use priorwise::diagnostics::{ess_bulk, mcse_mean};
use priorwise::draws::Draws;
use priorwise::model::{Builder, Model};
use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;
use priorwise::samplers::{Evaluator, Point, Weights};
use priorwise::{Block, LogDensity, check_model};

pub fn build(write: impl FnOnce(&Builder)) -> Model {
    Model::build(write).unwrap()
}

pub fn matrix<const R: usize, const C: usize>(rows: [[f64; C]; R]) -> DMatrix<f64> {
    DMatrix::from_row_slice(R, C, rows.as_flattened())
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let is_close = expected.is_finite() && (found - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(found == expected || is_close, "{found} is not {expected}");
}

pub fn random_points(model: &Model) -> Vec<Point> {
    let (space, mut view) = (model.space(), model.evaluator().unwrap());
    let point = |mut rng: priorwise::Stream| {
        let mut point = Point::zeros(&space);
        for (coordinate, support) in point.unconstrained.iter_mut().zip(Block::whole(&space).supports()) {
            let (least, greatest) = support.bounds();
            *coordinate = match support.is_discrete() {
                true => rng.random_range(least as i64..=greatest.min(least + 6.0) as i64) as f64,
                false => rng.random_range(-1.5..1.5),
            };
        }
        view.constrain(&point.unconstrained, &mut point.natural);
        point
    };
    streams(7).take(6).map(point).collect()
}

fn slope(point: &[f64], coordinate: usize, mut function: impl FnMut(&[f64]) -> f64) -> f64 {
    let mut at = |shift| {
        let mut moved = point.to_vec();
        moved[coordinate] += shift;
        function(&moved)
    };
    (at(1e-5) - at(-1e-5)) / 2e-5
}

fn log_jacobian(view: &mut dyn Evaluator, point: &Point) -> f64 {
    let mut natural = point.natural.clone();
    let declared = view.constrain(&point.unconstrained, &mut natural);
    let size = natural.len();
    if !view.has_standard_transforms() && size == point.unconstrained.len() {
        let jacobian = DMatrix::from_fn(size, size, |row, column| {
            slope(&point.unconstrained, column, |moved| {
                view.constrain(moved, &mut natural);
                natural[row]
            })
        });
        assert_close(declared, jacobian.determinant().abs().ln(), 1e-6);
    }
    declared
}

/// Compares both views of the model, under several weights, with a log prior and a log likelihood
/// in natural coordinates, and their gradients with differences.
#[track_caller]
pub fn assert_density(model: &Model, expected: impl Fn(&[f64]) -> (f64, f64)) {
    let (space, mut view) = (model.space(), model.evaluator().unwrap());
    let mut finite_points = 0;
    for point in random_points(model) {
        let (x, u) = (&point.natural, &point.unconstrained);
        let (prior, likelihood) = expected(x);
        assert_close(model.log_prior(x), prior, 1e-10);
        if !(prior + likelihood).is_finite() {
            assert_eq!(model.log_density(x), f64::NEG_INFINITY);
            assert_eq!(view.log_density(u, Weights::POSTERIOR), f64::NEG_INFINITY);
            assert_eq!(view.gradient(u, Weights::POSTERIOR, &mut u.clone()), f64::NEG_INFINITY);
            continue;
        }
        finite_points += 1;
        assert_close(model.log_likelihood(x), likelihood, 1e-10);
        if let Some(mut pointwise) = model.pointwise() {
            let mut each = vec![f64::NAN; pointwise.observations()];
            pointwise.log_likelihoods(x, &mut each);
            assert_close(each.iter().sum(), likelihood, 1e-10);
        }
        let mut back = vec![f64::NAN; u.len()];
        view.unconstrain(x, &mut back);
        back.iter().zip(u).for_each(|(&back, &u)| assert_close(back, u, 1e-9));
        let jacobian = log_jacobian(&mut *view, &point);
        for weights in [Weights::POSTERIOR, Weights::NATURAL_POSTERIOR, Weights::LIKELIHOOD, Weights::tempered(0.3)] {
            let total = weights.prior * prior + weights.likelihood * likelihood + weights.jacobian * jacobian;
            let mut gradient = vec![f64::NAN; u.len()];
            assert_close(view.log_density(u, weights), total, 1e-10);
            assert_close(view.gradient(u, weights, &mut gradient), total, 1e-10);
            for (coordinate, support) in Block::whole(&space).supports().enumerate() {
                let by_differences = || slope(u, coordinate, |moved| view.log_density(moved, weights));
                let expected = (!support.is_discrete()).then(by_differences).unwrap_or_default();
                assert_close(gradient[coordinate], expected, 1e-6 * (1.0 + total.abs()).sqrt());
            }
        }
    }
    assert!(finite_points > 0, "no point had a finite density");
    check_model(model).unwrap();
}

/// Compares the mean of a function of one variable with its exact value.
#[track_caller]
pub fn assert_mean(draws: &Draws, label: &str, function: impl Fn(f64) -> f64, expected: f64) {
    let values = draws.element(label).unwrap().map(function);
    let (mean, error) = (values.mean(), mcse_mean(&values).unwrap());
    assert!(ess_bulk(&values).unwrap() > 200.0, "`{label}` hardly moves");
    assert!((mean - expected).abs() < 4.5 * error, "`{label}` gives {mean} ± {error}, not {expected}");
}
