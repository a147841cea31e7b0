//! The time of one gradient of built models, and of building them, at growing sizes.

#![allow(missing_docs, reason = "criterion's macros make public items")]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use priorwise::LogDensity;
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::rngs::StdRng;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::samplers::Weights;

fn noise(seed: u64, len: usize) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn labels(seed: u64, len: usize, count: usize) -> Vec<usize> {
    noise(seed, len).iter().map(|x| (x.abs() * count as f64) as usize).collect()
}

/// An intercept and five predictors.
fn predictor(m: &Builder, rows: usize) -> Expr {
    let design = Expr::from(DMatrix::from_vec(rows, 5, noise(1, 5 * rows)));
    m.param("alpha", Normal::new(0.0, 5.0)) + design.matmul(m.params("beta", 5, Normal::new(0.0, 2.0)))
}

fn linear(m: &Builder, rows: usize) {
    let sigma = m.param("sigma", HalfNormal::new(1.0));
    m.observe("y", Normal::new(predictor(m, rows), sigma), noise(2, rows));
}

fn logistic(m: &Builder, rows: usize) {
    m.observe("y", BernoulliLogit::new(predictor(m, rows)), labels(2, rows, 2));
}

fn student(m: &Builder, rows: usize) {
    let (dof, sigma) = (m.param("dof", Gamma::new(2.0, 0.1)), m.param("sigma", HalfNormal::new(1.0)));
    m.observe("y", StudentT::new(dof, predictor(m, rows), sigma), noise(2, rows));
}

fn negative_binomial(m: &Builder, rows: usize) {
    let dispersion = m.param("dispersion", Exponential::new(0.2));
    m.observe("y", NegativeBinomialLog::new(predictor(m, rows), dispersion), labels(2, rows, 30));
}

/// Logistic, with ten rows in each group.
fn hierarchical(m: &Builder, groups: usize) {
    let (tau, rows) = (m.param("tau", HalfNormal::new(1.0)), 10 * groups);
    let effects = tau * m.params("z", groups, Normal::new(0.0, 1.0));
    let logit = predictor(m, rows) + effects.gather(&labels(3, rows, groups));
    m.observe("y", BernoulliLogit::new(logit), labels(2, rows, 2));
}

fn volatility(m: &Builder, steps: usize) {
    let (phi, sigma) = (m.param("phi", Uniform::new(-1.0, 1.0)), m.param("sigma", HalfNormal::new(1.0)));
    let shocks = m.params("z", steps, Normal::new(0.0, 1.0));
    let [log_variance] = Expr::scan([0.0.into()], [shocks], |[last], [shock]| [phi * last + sigma * shock]);
    m.observe("y", Normal::new(0.0, (log_variance / 2.0).exp()), noise(2, steps));
}

/// A recursion that is not linear in its state.
fn saturating(m: &Builder, steps: usize) {
    let gain = m.param("gain", Normal::new(0.0, 1.0));
    let inputs = [noise(1, steps).into()];
    let [level] = Expr::scan([0.0.into()], inputs, |[last], [input]| [gain * last / (1.0 + last.square()) + input]);
    m.observe("y", Normal::new(level, 1.0), noise(2, steps));
}

/// Logistic regression, one row at a time.
fn scalar_loop(m: &Builder, rows: usize) {
    let beta = m.params("beta", 2, Normal::new(0.0, 2.0));
    let term = |(x, y): (f64, usize)| {
        let logit = beta.at(0) + beta.at(1) * x;
        logit * y - logit.softplus()
    };
    m.add_likelihood("y", noise(1, rows).into_iter().zip(labels(2, rows, 2)).map(term).sum::<Expr>());
}

/// An autoregression as a Rust loop, which stays scalar.
fn scalar_recursion(m: &Builder, steps: usize) {
    let (phi, mut level) = (m.param("phi", Uniform::new(-1.0, 1.0)), Expr::from(0.0));
    let term = |(x, y): (f64, f64)| {
        level = phi * level + x;
        (y - level).square() * -0.5
    };
    m.add_likelihood("y", noise(1, steps).into_iter().zip(noise(2, steps)).map(term).sum::<Expr>());
}

fn gaussian_process(m: &Builder, points: usize) {
    let (scale, x) = (m.param("scale", Gamma::new(2.0, 1.0)), Expr::from(noise(1, points)));
    let covariance = (x.outer_difference(x).square() * (-0.5 / scale.square())).exp().add_diagonal(0.1);
    m.observe("y", MultivariateNormal::new(0.0, covariance), noise(2, points));
}

/// A name, the model at a size, and the sizes.
type Case = (&'static str, fn(&Builder, usize), &'static [usize]);

const CASES: [Case; 10] = [
    ("linear", linear, &[100, 10_000, 1_000_000]),
    ("logistic", logistic, &[100, 10_000, 1_000_000]),
    ("student", student, &[100, 10_000]),
    ("negative_binomial", negative_binomial, &[100, 10_000]),
    ("hierarchical", hierarchical, &[10, 1_000, 100_000]),
    ("volatility", volatility, &[1_000, 100_000]),
    ("saturating", saturating, &[1_000, 100_000]),
    ("scalar_loop", scalar_loop, &[1_000, 100_000]),
    ("scalar_recursion", scalar_recursion, &[1_000, 100_000]),
    ("gaussian_process", gaussian_process, &[11, 200]),
];

/// A point of the model, and room for a gradient.
fn vectors(model: &Model) -> (Vec<f64>, Vec<f64>) {
    let dimension = model.space().dimension();
    (noise(9, dimension), vec![0.0; dimension])
}

fn models(criterion: &mut Criterion) {
    for (name, write, sizes) in CASES {
        let mut group = criterion.benchmark_group(name);
        for &size in sizes {
            let build = || Model::build(|m| write(m, size)).unwrap();
            group.throughput(Throughput::Elements(size as u64));
            group.sample_size(10).bench_function(BenchmarkId::new("build and first gradient", size), |bencher| {
                bencher.iter(|| {
                    let model = build();
                    let (point, mut gradient) = vectors(&model);
                    model.evaluator().unwrap().gradient(&point, Weights::POSTERIOR, &mut gradient)
                });
            });
            let mut built = None;
            group.sample_size(50).bench_function(BenchmarkId::new("gradient", size), |bencher| {
                let model: &Model = built.get_or_insert_with(build);
                let ((point, mut gradient), mut evaluator) = (vectors(model), model.evaluator().unwrap());
                evaluator.gradient(&point, Weights::POSTERIOR, &mut gradient);
                bencher.iter(|| evaluator.gradient(black_box(&point), Weights::POSTERIOR, &mut gradient));
            });
        }
    }
}

criterion_group!(benches, models);
criterion_main!(benches);
