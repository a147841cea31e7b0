//! Hidden Markov models (Rabiner, 1989).

mod baum_welch;
mod chain;
mod emission;

pub use baum_welch::{BaumWelch, BaumWelchFit};
use chain::Chain;
pub use emission::{Emission, Reestimate};
use nalgebra::DMatrix;
use priorwise_samplers::error::check_fits;
use priorwise_samplers::random::draw_weighted;
use rand::Rng;

use crate::error::{Error, Result};
pub use crate::math::trellis::{Trellis, TrellisGradient};

/// A Markov chain over hidden states, each of which emits an observation from its own distribution.
///
/// Time and memory are linear in the number of steps. Observations that have probability 0 give a
/// log likelihood of minus infinity, and an error from the other queries.
///
/// ```
/// # use priorwise::{distributions::Normal, graphical::HiddenMarkovModel};
/// let emissions = vec![Normal::new(0.0, 1.0)?, Normal::new(5.0, 1.0)?];
/// let model = HiddenMarkovModel::new(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]], emissions)?;
/// assert_eq!(model.viterbi(&[0.3, 4.6, 5.2])?.0, [0, 1, 1]);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HiddenMarkovModel<E> {
    chain: Chain,
    emissions: Vec<E>,
}

impl<E: Emission> HiddenMarkovModel<E> {
    /// The model with these probabilities of the first state, a row of probabilities of the next
    /// state for each state, and a distribution for each state. A row that sums to within 0.01 of 1
    /// is divided by its sum.
    pub fn new(initial: &[f64], transition: &[impl AsRef<[f64]>], emissions: Vec<E>) -> Result<Self> {
        let rows: Vec<&[f64]> = transition.iter().map(AsRef::as_ref).collect();
        Ok(Self { chain: Chain::new(initial, &rows, emissions.len())?, emissions })
    }

    /// The probability of each state at the first step.
    pub fn initial(&self) -> &[f64] {
        &self.chain.initial
    }

    /// Row `i`, column `j` is the probability of a move from `i` to `j`.
    pub fn transition(&self) -> &DMatrix<f64> {
        &self.chain.transition
    }

    /// The distribution of an observation in each state.
    pub fn emissions(&self) -> &[E] {
        &self.emissions
    }

    /// A random path of states, and its observations.
    pub fn simulate<R: Rng + ?Sized>(&self, steps: usize, rng: &mut R) -> Result<(Vec<usize>, Vec<E::Observation>)> {
        check_fits(2.0 * steps as f64, || format!("a simulation of {steps} steps"))?;
        let mut previous: Option<usize> = None;
        let step = |_| {
            let state = match previous {
                None => draw_weighted(self.initial().iter().copied(), 1.0, rng),
                Some(from) => draw_weighted(self.transition().row(from).iter().copied(), 1.0, rng),
            };
            previous = Some(state);
            (state, self.emissions[state].draw(rng))
        };
        Ok((0..steps).map(step).unzip())
    }

    /// The log probability, or density, of the observations.
    pub fn log_likelihood(&self, observations: &[E::Observation]) -> Result<f64> {
        Ok(self.chain.log_likelihood(&self.log_emissions(observations)?))
    }

    /// Steps x states: the probability of each state given the observations up to that step.
    pub fn filter(&self, observations: &[E::Observation]) -> Result<DMatrix<f64>> {
        self.chain.filter(&self.log_emissions(observations)?)
    }

    /// Steps x states: the probability of each state given all the observations.
    pub fn smooth(&self, observations: &[E::Observation]) -> Result<DMatrix<f64>> {
        Ok(self.chain.expect(&self.log_emissions(observations)?)?.occupancy)
    }

    /// The most probable path, and the log of its joint probability with the observations.
    pub fn viterbi(&self, observations: &[E::Observation]) -> Result<(Vec<usize>, f64)> {
        self.chain.viterbi(&self.log_emissions(observations)?)
    }

    /// An endless supply of independent paths given the observations, by forward filtering and
    /// backward sampling.
    pub fn posterior_paths<'a, R: Rng + ?Sized>(
        &'a self,
        observations: &[E::Observation],
        rng: &'a mut R,
    ) -> Result<impl Iterator<Item = Vec<usize>> + use<'a, E, R>> {
        self.chain.paths(self.log_emissions(observations)?, rng)
    }

    fn log_emissions(&self, observations: &[E::Observation]) -> Result<DMatrix<f64>> {
        let (steps, states) = (observations.len(), self.emissions.len());
        check_fits(4.0 * steps as f64 * states as f64, || format!("{steps} steps of {states} states"))?;
        let logs =
            DMatrix::from_fn(steps, states, |step, state| self.emissions[state].log_density(&observations[step]));
        match logs.iter().position(|&log| log.is_nan() || log == f64::INFINITY) {
            None => Ok(logs),
            Some(cell) => {
                let (step, state, log) = (cell % steps + 1, cell / steps + 1, logs[cell]);
                Err(Error::invalid(format!("observation {step} has a log density of {log} in state {state}")))
            }
        }
    }
}
