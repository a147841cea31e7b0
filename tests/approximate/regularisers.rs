use priorwise::model::{Expr, Laplace, Model, Normal};
use priorwise::nalgebra::{DMatrix, DVector};
use priorwise::rand::RngExt;
use priorwise::samplers::hooks::L1Term;
use priorwise::{Closures, LogDensity, Map, Space, Stream};

use crate::targets::{assert_near, assert_relative, normal, reals, rng};

/// A regression with unit noise and a Laplace prior on each coefficient.
struct Lasso {
    x: DMatrix<f64>,
    y: DVector<f64>,
    rate: f64,
    has_gradient: bool,
}

impl Lasso {
    /// The columns are correlated, and a third of them matter.
    fn random(rows: usize, columns: usize, rate: f64, rng: &mut Stream) -> Self {
        let shared = DVector::from_fn(rows, |_, _| normal(rng));
        let x = DMatrix::from_fn(rows, columns, |row, _| shared[row] + normal(rng));
        let beta = DVector::from_fn(columns, |index, _| if index % 3 == 0 { 2.0 * normal(rng) } else { 0.0 });
        Self { y: &x * beta + DVector::from_fn(rows, |_, _| normal(rng)), x, rate, has_gradient: rng.random() }
    }

    fn residuals(&self, beta: &[f64]) -> DVector<f64> {
        &self.y - &self.x * DVector::from_column_slice(beta)
    }
}

impl LogDensity for Lasso {
    fn space(&self) -> Space {
        reals(self.x.ncols())
    }

    fn log_prior(&self, beta: &[f64]) -> f64 {
        beta.iter().map(|beta| -self.rate * beta.abs()).sum()
    }

    fn log_likelihood(&self, beta: &[f64]) -> f64 {
        -0.5 * self.residuals(beta).norm_squared()
    }

    fn gradient(&self, beta: &[f64], gradient: &mut [f64]) -> Option<f64> {
        self.has_gradient.then(|| {
            let scores = self.x.tr_mul(&self.residuals(beta));
            (0..beta.len()).for_each(|index| gradient[index] += scores[index] - self.rate * beta[index].signum());
            self.log_density(beta)
        })
    }

    fn l1_terms(&self) -> Vec<L1Term> {
        (0..self.x.ncols()).map(|index| L1Term { index, centre: 0.0, rate: self.rate }).collect()
    }
}

/// The Karush-Kuhn-Tucker conditions, which characterise the lasso's solution.
fn check_lasso(lasso: &Lasso, model: &dyn LogDensity, seed: u64) -> usize {
    let estimate = Map::default().restarts(1).seed(seed).fit(model).unwrap();
    assert!(estimate.is_converged(), "{estimate}");
    for (&beta, &score) in estimate.point().iter().zip(&lasso.x.tr_mul(&lasso.residuals(estimate.point()))) {
        match beta == 0.0 {
            true => assert!(score.abs() <= lasso.rate + 1e-3, "{score} at a zero, with a rate of {}", lasso.rate),
            false => assert_near(score, lasso.rate * beta.signum(), 1e-4),
        }
    }
    let zeros = estimate.point().iter().filter(|&&beta| beta == 0.0).count();
    assert_eq!(estimate.free_parameters() + zeros, lasso.x.ncols());
    zeros
}

#[test]
fn a_laplace_prior_is_the_lasso() {
    let mut rng = rng(1);
    let zeros = (0..30).map(|seed| {
        let (rows, columns) = (rng.random_range(5..40), rng.random_range(1..25));
        let lasso = Lasso::random(rows, columns, 10_f64.powf(rng.random_range(-0.5..3.0)), &mut rng);
        let built = Model::build(|m| {
            let beta = m.params("beta", columns, Laplace::new(0.0, 1.0 / lasso.rate));
            m.observe("y", Normal::new(Expr::from(&lasso.x).matmul(beta), 1.0), lasso.y.as_slice());
        });
        let zeros = check_lasso(&lasso, &lasso, seed);
        assert_eq!(check_lasso(&lasso, &built.unwrap(), seed), zeros);
        zeros
    });
    assert!(zeros.sum::<usize>() > 100);
}

#[test]
fn undeclared_kinks_do_not_pass_for_convergence() {
    let mut rng = rng(2);
    for seed in 0..10 {
        let lasso = Lasso::random(20, 8, 10.0, &mut rng);
        let undeclared = Closures::new(lasso.space(), |beta| lasso.log_prior(beta), |beta| lasso.log_likelihood(beta));
        let [exact, rough] =
            [&lasso as &dyn LogDensity, &undeclared].map(|model| Map::default().seed(seed).fit(model).unwrap());
        assert!(!rough.is_converged() || rough.maximum() > exact.maximum() - 1e-2, "{rough}\n{exact}");
    }
}

#[test]
fn a_gaussian_prior_is_ridge_regression() {
    let data = Lasso::random(8, 12, 0.0, &mut rng(1));
    let penalty = |beta: &[f64]| beta.iter().map(|beta| -1.5 * beta * beta).sum();
    let model = Closures::new(reals(12), penalty, |beta| data.log_likelihood(beta));
    let covariance = (data.x.tr_mul(&data.x) + DMatrix::identity(12, 12) * 3.0).try_inverse().unwrap();
    let estimate = Map::default().seed(1).fit(&model).unwrap();
    for (index, beta) in (&covariance * data.x.tr_mul(&data.y)).iter().enumerate() {
        assert_near(estimate.point()[index], *beta, 1e-6);
        assert_relative(estimate.standard_errors("x").unwrap()[index], covariance[(index, index)].sqrt(), 1e-6);
    }
}

#[test]
fn a_mixture_prior_shrinks_small_effects_and_spares_large_ones() {
    let density = |beta: f64, sd: f64| (-0.5 * (beta / sd).powi(2)).exp() / sd;
    let log_prior = |beta: f64| (density(beta, 0.3) + density(beta, 10.0)).ln();
    let observed = [0.8, -6.0];
    let model = Closures::new(
        reals(2),
        |x| x.iter().map(|&beta| log_prior(beta)).sum(),
        |x| x.iter().zip(observed).map(|(beta, y)| -0.5 * (beta - y).powi(2)).sum(),
    );
    let estimate = Map::default().restarts(16).seed(1).fit(&model).unwrap();
    for (found, y) in estimate.point().iter().zip(observed) {
        let height = |beta: &f64| log_prior(*beta) - 0.5 * (beta - y).powi(2);
        let grid = (-8000..8000).map(|step| f64::from(step) * 1e-3);
        assert_near(*found, grid.max_by(|a, b| height(a).total_cmp(&height(b))).unwrap(), 1e-3);
    }
}
