//! Targets with known answers, and the test of draws against them.

use priorwise::diagnostics::{ess_mean, mcse_mean};
use priorwise::draws::Draws;
use priorwise::nalgebra::{DMatrix, DVector};
use priorwise::{Closures, Gibbs, LogDensity, Metropolis, Nuts, Space, Support};

/// In Monte Carlo standard errors: a 1% false alarm over 1,000 checks.
pub const BOUND: f64 = 4.5;

pub fn target(space: Space, log_density: impl Fn(&[f64]) -> f64 + Sync) -> impl LogDensity {
    Closures::new(space, log_density, |_| 0.0)
}

pub fn scalar(support: Support, log_density: impl Fn(f64) -> f64 + Sync) -> impl LogDensity {
    target(Space::new().scalar("x", support), move |x| log_density(x[0]))
}

pub fn back_ends() -> [Gibbs<'static>; 3] {
    [Metropolis::default().into(), Gibbs::default(), Nuts::default().into()]
}

/// Asserts that `function` of an element has this mean, and that the chains moved enough to tell.
#[track_caller]
pub fn assert_expectation(draws: &Draws, label: &str, function: impl Fn(f64) -> f64, expected: f64) {
    let values = draws.element(label).unwrap().map(function);
    let (error, ess) = ((values.mean() - expected) / mcse_mean(&values).unwrap(), ess_mean(&values).unwrap());
    assert!(
        error.abs() < BOUND && ess > 200.0,
        "{label}: {} against {expected}, {error} MCSEs, ESS {ess}",
        values.mean()
    );
}

#[track_caller]
pub fn assert_moments(draws: &Draws, label: &str, mean: f64, variance: f64) {
    assert_expectation(draws, label, |x| x, mean);
    assert_expectation(draws, label, |x| (x - mean).powi(2), variance);
}

/// A Gaussian centred at 0, with its gradient.
pub struct Gaussian {
    pub sds: Vec<f64>,
    precision: DMatrix<f64>,
}

impl Gaussian {
    pub fn new(sds: Vec<f64>, correlation: impl Fn(usize, usize) -> f64) -> Self {
        let correlations = DMatrix::from_fn(sds.len(), sds.len(), |i, j| if i == j { 1.0 } else { correlation(i, j) });
        let unscale = DMatrix::from_diagonal(&DVector::from_iterator(sds.len(), sds.iter().map(|sd| sd.recip())));
        Self { precision: &unscale * correlations.try_inverse().unwrap() * &unscale, sds }
    }

    /// Twenty scales from 1e-4 to 1e4.
    pub fn badly_scaled(correlation: impl Fn(usize, usize) -> f64) -> Self {
        Self::new((0..20).map(|index| 10_f64.powf(f64::from(index) * 8.0 / 19.0 - 4.0)).collect(), correlation)
    }

    #[track_caller]
    pub fn assert_matched_by(&self, draws: &Draws) {
        for (index, sd) in self.sds.iter().enumerate() {
            assert_moments(draws, &format!("x[{}]", index + 1), 0.0, sd * sd);
        }
    }

    fn slopes<'a>(&'a self, x: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        self.precision
            .as_slice()
            .chunks(x.len())
            .map(move |column| -column.iter().zip(x).map(|(p, x)| p * x).sum::<f64>())
    }
}

impl LogDensity for Gaussian {
    fn space(&self) -> Space {
        Space::new().vector("x", self.sds.len(), Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        0.5 * self.slopes(x).zip(x).map(|(slope, x)| slope * x).sum::<f64>()
    }

    fn log_likelihood(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient.iter_mut().zip(self.slopes(x)).for_each(|(entry, slope)| *entry = slope);
        Some(0.5 * gradient.iter().zip(x).map(|(slope, x)| slope * x).sum::<f64>())
    }
}

/// Independent standard normals, at a cost linear in their number.
pub struct Spherical(pub usize);

impl LogDensity for Spherical {
    fn space(&self) -> Space {
        Space::new().vector("x", self.0, Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    }

    fn log_likelihood(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        Some(self.log_prior(x))
    }
}
