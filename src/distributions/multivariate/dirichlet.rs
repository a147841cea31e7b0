//! The Dirichlet distribution.

use rand::Rng;

use super::categorical::{is_on_simplex, normalise_logs};
use super::outside;
use crate::distributions::families::GammaFamily;
use crate::distributions::families::gamma::lift;
use crate::distributions::{Beta, Domain, Family};
use crate::error::{Error, Result};
use crate::math::Real;

/// Probabilities that sum to 1. The density is with respect to all but the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Dirichlet {
    concentrations: Vec<f64>,
    log_normaliser: f64,
}

/// The log of the Dirichlet's normalising constant, as a chain of beta functions, which stays
/// precise for huge concentrations.
pub(crate) fn ln_multivariate_beta<T: Real>(concentrations: impl IntoIterator<Item = T>) -> T {
    let mut concentrations = concentrations.into_iter();
    let start = (concentrations.next().unwrap_or(1.0.into()), T::from(0.0));
    concentrations.fold(start, |(total, sum), next| (total + next, sum + total.ln_beta(next))).1
}

/// Writes the logs of one draw, which stay finite where tiny concentrations make it underflow.
pub(crate) fn draw_logs<R: Rng + ?Sized>(concentrations: &[f64], rng: &mut R, logs: &mut [f64]) {
    let lift = lift(concentrations.iter().copied().fold(0.0, f64::max));
    for (log, &concentration) in logs.iter_mut().zip(concentrations) {
        *log = GammaFamily::draw_log([lift * concentration, 1.0], rng);
    }
    normalise_logs(logs);
}

impl Dirichlet {
    /// From two or more positive concentrations.
    pub fn new(concentrations: &[f64]) -> Result<Self> {
        if concentrations.len() < 2 {
            return Err(Error::invalid(format!(
                "Dirichlet needs at least 2 concentrations, not {}",
                concentrations.len()
            )));
        }
        Domain::Positive.check_all(concentrations, "the concentrations")?;
        Domain::Positive.check(concentrations.iter().sum(), "the sum of the concentrations")?;
        let log_normaliser = ln_multivariate_beta(concentrations.iter().copied());
        Ok(Self { concentrations: concentrations.to_vec(), log_normaliser })
    }

    /// The concentrations.
    pub fn concentrations(&self) -> &[f64] {
        &self.concentrations
    }

    pub(crate) fn log_normaliser(&self) -> f64 {
        self.log_normaliser
    }

    fn contains(&self, x: &[f64]) -> bool {
        x.len() == self.concentrations.len() && is_on_simplex(x)
    }

    /// The log density: minus infinity off the simplex of this size.
    pub fn log_density(&self, x: &[f64]) -> f64 {
        if !self.contains(x) {
            return outside(x);
        }
        let terms =
            self.concentrations.iter().zip(x).map(|(concentration, x)| (concentration - 1.0).mul_no_nan(x.ln()));
        // At a corner, a factor of 0 prevails over an infinite one.
        (terms.sum::<f64>() - self.log_normaliser).max(f64::NEG_INFINITY)
    }

    /// The derivative of the log density in each element, or `None` off the simplex.
    pub fn derivative(&self, x: &[f64]) -> Option<Vec<f64>> {
        let slopes =
            self.concentrations.iter().zip(x).map(|(concentration, x)| (concentration - 1.0).mul_no_nan(1.0 / x));
        self.contains(x).then(|| slopes.collect())
    }

    /// The expected probabilities.
    pub fn mean(&self) -> Vec<f64> {
        let total: f64 = self.concentrations.iter().sum();
        self.concentrations.iter().map(|concentration| concentration / total).collect()
    }

    /// The distribution of each element.
    pub fn marginals(&self) -> Vec<Beta> {
        // Sums from both ends, since the total less a dominant element would lose the others.
        let mut others = vec![0.0; self.concentrations.len()];
        let (mut before, mut after) = (0.0, 0.0);
        for (index, mirrored) in (0..others.len()).zip((0..others.len()).rev()) {
            others[index] += before;
            others[mirrored] += after;
            before += self.concentrations[index];
            after += self.concentrations[mirrored];
        }
        self.concentrations.iter().zip(others).map(|(&own, others)| Beta::unchecked([own, others])).collect()
    }

    /// One random vector of probabilities. With tiny concentrations, elements underflow to 0.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> Vec<f64> {
        self.draw_log(rng).into_iter().map(f64::exp).collect()
    }

    /// The logs of one random vector, finite even where its elements underflow.
    pub fn draw_log<R: Rng + ?Sized>(&self, rng: &mut R) -> Vec<f64> {
        let mut logs = vec![0.0; self.concentrations.len()];
        draw_logs(&self.concentrations, rng, &mut logs);
        logs
    }
}

super::rand_distribution!(Dirichlet => Vec<f64>);
