//! Each support's transform against its inverse and against differences.

use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;
use priorwise::{Shape, Space, Support};

const CASES: [(Support, Shape); 14] = [
    (Support::Real, Shape::Vector(2)),
    (Support::Positive, Shape::Scalar),
    (Support::Unit, Shape::Matrix(2, 2)),
    (Support::Above(-3.0), Shape::Vector(2)),
    (Support::Below(2.0), Shape::Vector(2)),
    (Support::Interval(-2.0, 5.0), Shape::Vector(3)),
    (Support::Simplex, Shape::Vector(2)),
    (Support::Simplex, Shape::Vector(5)),
    (Support::SimplexRows(4), Shape::Matrix(3, 4)),
    (Support::Ordered, Shape::Vector(4)),
    (Support::PositiveOrdered, Shape::Vector(4)),
    (Support::CholeskyCorrelation, Shape::Matrix(2, 2)),
    (Support::CholeskyCorrelation, Shape::Matrix(4, 4)),
    (Support::CholeskyCovariance, Shape::Matrix(3, 3)),
];

fn constrained(support: Support, shape: Shape, unconstrained: &[f64]) -> (Vec<f64>, f64) {
    let mut natural = vec![0.0; shape.len()];
    let log_jacobian = support.constrain(unconstrained, &mut natural);
    (natural, log_jacobian)
}

fn slope(point: &[f64], coordinate: usize, function: impl Fn(&[f64]) -> f64) -> f64 {
    let at = |shift| {
        let mut moved = point.to_vec();
        moved[coordinate] += shift;
        function(&moved)
    };
    (at(1e-5) - at(-1e-5)) / 2e-5
}

fn for_random_points(test: impl Fn(Support, Shape, &[f64])) {
    for ((support, shape), mut rng) in CASES.into_iter().zip(streams(1)) {
        for _ in 0..50 {
            let point: Vec<f64> = (0..support.dimension(shape)).map(|_| rng.random_range(-2.5..2.5)).collect();
            test(support, shape, &point);
        }
    }
}

#[test]
fn constrained_values_are_in_the_support_and_map_back() {
    for_random_points(|support, shape, point| {
        let (natural, _) = constrained(support, shape, point);
        assert!(support.contains(&natural), "{support:?}: {natural:?}");
        let mut back = vec![0.0; point.len()];
        support.unconstrain(&natural, &mut back);
        assert!(back.iter().zip(point).all(|(a, b)| (a - b).abs() < 1e-11), "{support:?}: {back:?}, {point:?}");
    });
}

#[test]
fn log_jacobians_equal_the_determinant_of_differences() {
    for_random_points(|support, shape, point| {
        let is_free = |&element: &usize| match support {
            Support::CholeskyCorrelation => element % shape.rows() > element / shape.rows(),
            _ => !support.fixes(shape, element),
        };
        let free: Vec<usize> = (0..shape.len()).filter(is_free).collect();
        let jacobian = DMatrix::from_fn(point.len(), point.len(), |row, column| {
            slope(point, column, |moved| constrained(support, shape, moved).0[free[row]])
        });
        let error = jacobian.determinant().abs().ln() - constrained(support, shape, point).1;
        assert!(error.abs() < 1e-6, "{support:?}: {error}");
    });
}

#[test]
fn pulled_back_gradients_equal_differences() {
    for_random_points(|support, shape, point| {
        let factors: Vec<f64> = (0..shape.len()).map(|element| (element as f64 + 1.0).sin()).collect();
        let function = |moved: &[f64]| {
            let (natural, log_jacobian) = constrained(support, shape, moved);
            natural.iter().zip(&factors).map(|(x, factor)| x * factor).sum::<f64>() + 0.7 * log_jacobian
        };
        let mut gradient = vec![0.0; point.len()];
        support.pull_back(point, &constrained(support, shape, point).0, &factors, 0.7, &mut gradient);
        for (coordinate, found) in gradient.iter().enumerate() {
            assert!((found - slope(point, coordinate, function)).abs() < 1e-7, "{support:?}, {coordinate}");
        }
    });
}

#[test]
fn log_jacobians_stay_finite_where_values_underflow() {
    for (support, shape) in CASES {
        for far in [-800.0, 700.0] {
            let (natural, log_jacobian) = constrained(support, shape, &vec![far; support.dimension(shape)]);
            assert!(log_jacobian.is_finite() && !natural.iter().any(|x| x.is_nan()), "{support:?} at {far}");
        }
    }
}

#[test]
fn bad_declarations_are_refused_by_name() {
    let scalar = |name: &str, support| Space::new().scalar(name, support);
    let mut cases: Vec<_> =
        ["a,b", "sigma.y", "=1+1", "<b>", "", "lp__"].map(|name| (scalar(name, Support::Real), name)).into();
    cases.extend([
        (scalar("a", Support::Real).recording("a", 2), "declared twice"),
        (scalar("a", Support::Interval(1.0, 1.0)), "empty"),
        (scalar("a", Support::Above(f64::NAN)), "empty"),
        (scalar("a", Support::Integers(2, 1)), "empty"),
        (scalar("a", Support::Simplex), "needs a vector"),
        (Space::new().matrix("a", 2, 3, Support::CholeskyCovariance), "square"),
        (Space::new().matrix("a", usize::MAX, 2, Support::Real), "over the limit"),
        (Space::new(), "no free parameter"),
    ]);
    for (space, words) in cases {
        let message = space.validate().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    scalar("μ", Support::Real).validate().unwrap();
}
