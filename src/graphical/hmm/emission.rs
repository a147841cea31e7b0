//! What the states of a hidden Markov model emit.

use rand::Rng;

use crate::distributions::{Bernoulli, Categorical, Exponential, Family, Normal, Poisson, Univariate};
use crate::error::{Error, Result};

/// A normal state has collapsed when its sd is this small a share of the range of the observations.
const COLLAPSED: f64 = 1e-12;

/// The distribution of an observation in one state. Every univariate distribution is one, and so is
/// [`Categorical`].
pub trait Emission {
    /// What is observed at one step.
    type Observation;

    /// The log density, or log mass.
    fn log_density(&self, observation: &Self::Observation) -> f64;

    /// One random observation.
    fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> Self::Observation;
}

/// An emission that [`BaumWelch`](super::BaumWelch) can fit.
pub trait Reestimate: Emission + Clone {
    /// The member of the family with the largest weighted likelihood. The weights sum to 1.
    fn reestimate(&self, observations: &[&Self::Observation], weights: &[f64]) -> Result<Self>;
}

impl<F: Family<N>, const N: usize> Emission for Univariate<F, N> {
    type Observation = f64;

    fn log_density(&self, observation: &f64) -> f64 {
        Univariate::log_density(self, *observation)
    }

    fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        Univariate::draw(self, rng)
    }
}

impl Emission for Categorical {
    type Observation = usize;

    fn log_density(&self, observation: &usize) -> f64 {
        Categorical::log_density(self, *observation)
    }

    fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        Categorical::draw(self, rng)
    }
}

impl Reestimate for Categorical {
    fn reestimate(&self, observations: &[&usize], weights: &[f64]) -> Result<Self> {
        let mut shares = vec![0.0; self.categories()];
        for (&&category, weight) in
            observations.iter().zip(weights).filter(|(category, _)| ***category < self.categories())
        {
            shares[category] += weight;
        }
        Self::from_logits(&shares.into_iter().map(f64::ln).collect::<Vec<f64>>())
    }
}

impl Reestimate for Normal {
    fn reestimate(&self, observations: &[&f64], weights: &[f64]) -> Result<Self> {
        // The second pass removes the rounding of the first, so that equal values have an sd of 0.
        let rough = average(observations, weights, |x| x);
        let mean = rough + average(observations, weights, |x| x - rough);
        let sd = average(observations, weights, |x| (x - mean).powi(2)).sqrt();
        if observations.iter().any(|&x| sd <= COLLAPSED * (x - mean).abs()) || sd == 0.0 {
            return Err(Error::invalid(format!(
                "it has collapsed onto the value {mean:?}, where the likelihood has no bound; use fewer states, or \
                 another start"
            )));
        }
        Self::new(mean, sd)
    }
}

impl Reestimate for Poisson {
    fn reestimate(&self, observations: &[&f64], weights: &[f64]) -> Result<Self> {
        Self::new(average(observations, weights, |x| x))
    }
}

impl Reestimate for Exponential {
    fn reestimate(&self, observations: &[&f64], weights: &[f64]) -> Result<Self> {
        Self::new(1.0 / average(observations, weights, |x| x))
    }
}

impl Reestimate for Bernoulli {
    fn reestimate(&self, observations: &[&f64], weights: &[f64]) -> Result<Self> {
        Self::new(average(observations, weights, |x| x).min(1.0))
    }
}

fn average(observations: &[&f64], weights: &[f64], function: impl Fn(f64) -> f64) -> f64 {
    observations
        .iter()
        .zip(weights)
        .filter(|(_, weight)| **weight > 0.0)
        .map(|(&&x, weight)| weight * function(x))
        .sum()
}
