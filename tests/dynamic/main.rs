//! Differential equations, roots, time series, Gaussian processes, maps and latent classes.

mod classes;
mod covariance;
mod reference;
mod series;
mod solvers;
mod space;
mod state_space;

use priorwise::LogDensity;
use priorwise::model::*;

/// Elements of an expression of the vector `x`, each with its gradient by `x`.
fn evaluate(x: &[f64], function: impl Fn(Expr) -> Expr) -> Vec<(f64, Vec<f64>)> {
    let (mut all, mut len) = (Vec::new(), 1);
    while all.len() < len {
        let model = Model::build(|m| {
            let values = function(m.params("x", x.len(), Flat::new()));
            len = values.len();
            m.add_likelihood("value", values.at(all.len()));
        });
        let (model, mut gradient) = (model.unwrap(), vec![0.0; x.len()]);
        all.push((model.gradient(x, &mut gradient).unwrap(), gradient));
    }
    all
}

/// Values and gradients agree, to this share of the size of each value and its gradient by the logs of `x`.
#[track_caller]
fn assert_same(x: &[f64], own: impl Fn(Expr) -> Expr, known: impl Fn(Expr) -> Expr, tolerance: f64) {
    let [own, known] = [evaluate(x, own), evaluate(x, known)];
    assert_eq!(own.len(), known.len());
    for (own, known) in own.iter().zip(&known) {
        let relative =
            |it: &(f64, Vec<f64>)| Vec::from_iter(it.1.iter().zip(x).map(|(slope, x)| slope * x).chain([it.0]));
        let size = relative(known).iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        assert!(
            relative(own).iter().zip(relative(known)).all(|(a, b)| (a - b).abs() <= tolerance * size),
            "{own:?}, and not {known:?}"
        );
    }
}

#[track_caller]
fn assert_refused(write: impl FnOnce(&Builder) -> Expr, words: &str) {
    let error = Model::build(|m| _ = m.record("value", write(m) + m.param("unused", Normal::new(0.0, 1.0))))
        .unwrap_err()
        .to_string();
    assert!(error.contains(words), "{error}");
}

/// By Stein's identities: under its own density, a vector has `E score = 0` and `E x score' = -I`.
fn assert_draws_follow_the_density(write: impl FnOnce(&Builder)) {
    let model = Model::build(write).unwrap();
    let len = model.space().len();
    let (mut score, mut sums) = (vec![0.0; len], vec![[0.0; 2]; len * len + len]);
    for x in Simulation::new(&model).seed(1).prior().unwrap().rows() {
        model.gradient(&x[..len], &mut score);
        let products = (0..len * len).map(|at| x[at / len] * score[at % len] + f64::from(at / len == at % len));
        let terms = products.chain(score.iter().copied());
        sums.iter_mut().zip(terms).for_each(|(sums, term)| *sums = [sums[0] + term, sums[1] + term * term]);
    }
    assert!(len > 0 && sums.iter().all(|[sum, squares]| sum.abs() < 4.5 * squares.sqrt()), "{model}");
}
