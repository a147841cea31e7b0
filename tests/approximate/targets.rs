//! Models with known answers, and helpers for comparing with them.

use priorwise::model::{BernoulliLogit, Expr, Flat, Model, Normal, PoissonLog};
use priorwise::nalgebra::{DMatrix, DVector};
use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;
use priorwise::{Closures, LogDensity, Space, Stream, Support};

pub fn rng(seed: u64) -> Stream {
    streams(seed).next().unwrap()
}

pub fn normal(rng: &mut Stream) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[track_caller]
pub fn assert_relative(found: f64, expected: f64, tolerance: f64) {
    assert_near(found, expected, tolerance * expected.abs());
}

pub fn reference(path: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var("PRIORWISE_REFERENCE").unwrap()).join(path)
}

pub fn reference_json(path: &str) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(reference(path)).unwrap()).unwrap()
}

/// A likelihood with a flat prior.
pub fn flat(space: Space, log_likelihood: impl Fn(&[f64]) -> f64 + Sync) -> impl LogDensity {
    Closures::new(space, |_| 0.0, log_likelihood)
}

pub fn scalar(support: Support, log_likelihood: impl Fn(f64) -> f64 + Sync) -> impl LogDensity {
    flat(Space::new().scalar("x", support), move |x| log_likelihood(x[0]))
}

pub fn reals(len: usize) -> Space {
    Space::new().vector("x", len, Support::Real)
}

pub fn gamma(shape: f64, rate: f64) -> impl LogDensity {
    scalar(Support::Positive, move |x| (shape - 1.0) * x.ln() - rate * x)
}

/// Weights 0.3 and 0.7, at -`gap`/2 and `gap`/2.
pub fn two_modes(gap: f64, sd: f64) -> impl LogDensity {
    scalar(Support::Real, move |x| {
        let [a, b] =
            [(0.3_f64, -0.5), (0.7, 0.5)].map(|(weight, side)| weight.ln() - 0.5 * ((x - side * gap) / sd).powi(2));
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    })
}

/// A stationary Gaussian autoregression, with each element shifted and scaled.
pub struct Chain {
    pub means: Vec<f64>,
    pub sds: Vec<f64>,
    pub correlation: f64,
    pub has_gradient: bool,
}

impl Chain {
    /// The sds run from 10 to the power `-decades` to 10 to the power `decades`.
    pub fn new(len: usize, correlation: f64, decades: f64, has_gradient: bool) -> Self {
        let sds: Vec<f64> =
            (0..len).map(|i| 10_f64.powf(decades * (2.0 * i as f64 / (len - 1) as f64 - 1.0))).collect();
        let means = sds.iter().enumerate().map(|(i, sd)| sd * 5.0 * (i as f64).cos()).collect();
        Self { means, sds, correlation, has_gradient }
    }

    /// The sd of an element given the others, which is that of the mean-field optimum.
    pub fn conditional_sd(&self, index: usize) -> f64 {
        let square = self.correlation.powi(2);
        let is_end = index == 0 || index + 1 == self.sds.len();
        self.sds[index] * ((1.0 - square) / if is_end { 1.0 } else { 1.0 + square }).sqrt()
    }

    fn evaluate(&self, x: &[f64], mut add: impl FnMut(usize, f64)) -> f64 {
        let precision = 1.0 / (1.0 - self.correlation.powi(2));
        let mut previous = (x[0] - self.means[0]) / self.sds[0];
        let mut total = -0.5 * previous * previous;
        add(0, -previous / self.sds[0]);
        for (i, x) in x.iter().enumerate().skip(1) {
            let standard = (x - self.means[i]) / self.sds[i];
            let innovation = standard - self.correlation * previous;
            total -= 0.5 * precision * innovation * innovation;
            add(i, -precision * innovation / self.sds[i]);
            add(i - 1, precision * innovation * self.correlation / self.sds[i - 1]);
            previous = standard;
        }
        total
    }
}

impl LogDensity for Chain {
    fn space(&self) -> Space {
        reals(self.sds.len())
    }

    fn log_prior(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.evaluate(x, |_, _| {})
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        self.has_gradient.then(|| self.evaluate(x, |index, slope| gradient[index] += slope))
    }
}

/// The link and the noise of a [`Regression`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Response {
    Linear,
    Logistic,
    Poisson,
}

/// A generalised linear model with flat priors on `beta` and on the log of any `sigma`.
pub struct Regression {
    pub response: Response,
    pub x: DMatrix<f64>,
    pub y: DVector<f64>,
}

impl Regression {
    /// An intercept, then these columns.
    pub fn new(response: Response, columns: &[Vec<f64>], y: Vec<f64>) -> Self {
        let x = DMatrix::from_fn(
            y.len(),
            columns.len() + 1,
            |row, column| if column == 0 { 1.0 } else { columns[column - 1][row] },
        );
        Self { response, x, y: y.into() }
    }

    /// Seven years, and values near 1e5.
    pub fn on_raw_columns() -> Self {
        let y = vec![98_200.0, 99_900.0, 100_400.0, 102_900.0, 103_100.0, 105_800.0, 106_100.0];
        Self::new(Response::Linear, &[(1997..2004).map(f64::from).collect()], y)
    }

    /// The same model, from the builder.
    pub fn built(&self) -> Model {
        let model = Model::build(|m| {
            let predictor = Expr::from(&self.x).matmul(m.params("beta", self.x.ncols(), Flat::new()));
            let y = self.y.as_slice();
            match self.response {
                Response::Linear => {
                    let sigma = m.param("sigma", Flat::new().above(0.0));
                    m.add_prior("scale", -sigma.ln());
                    m.observe("y", Normal::new(predictor, sigma), y);
                }
                Response::Logistic => m.observe("y", BernoulliLogit::new(predictor), y),
                Response::Poisson => m.observe("y", PoissonLog::new(predictor), y),
            }
        });
        model.unwrap()
    }

    /// The least-squares coefficients, and their standard errors.
    pub fn least_squares(&self) -> (DVector<f64>, Vec<f64>) {
        let (q, r) = self.x.clone().qr().unpack();
        let inverse = r.try_inverse().unwrap();
        let beta = &inverse * q.tr_mul(&self.y);
        let sigma = (&self.y - &self.x * &beta).norm() / ((self.x.nrows() - self.x.ncols()) as f64).sqrt();
        (beta, inverse.row_iter().map(|row| sigma * row.norm()).collect())
    }
}

impl LogDensity for Regression {
    fn space(&self) -> Space {
        let space = Space::new().vector("beta", self.x.ncols(), Support::Real);
        if self.response == Response::Linear { space.scalar("sigma", Support::Positive) } else { space }
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        x.get(self.x.ncols()).map_or(0.0, |sigma| -sigma.ln())
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        let (beta, sigma) = x.split_at(self.x.ncols());
        let predictors = &self.x * DVector::from_column_slice(beta);
        let term = |(&eta, &y): (&f64, &f64)| match self.response {
            Response::Linear => -0.5 * ((y - eta) / sigma[0]).powi(2) - (sigma[0] * std::f64::consts::TAU.sqrt()).ln(),
            Response::Logistic => y * eta - eta.max(0.0) - (-eta.abs()).exp().ln_1p(),
            Response::Poisson => y * eta - eta.exp() - libm::lgamma(y + 1.0),
        };
        predictors.iter().zip(&self.y).map(term).sum()
    }
}
