//! The queries of a hidden Markov model, from a steps x states matrix of log emissions.

use nalgebra::DMatrix;
use rand::Rng;

use super::{Trellis, TrellisGradient};
use crate::error::{Error, Result};
use crate::graphical::factor::{best, exponentiate, normalise};
use crate::graphical::graph::invalid_model;

/// The hidden chain, whose rows sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Chain {
    pub initial: Vec<f64>,
    pub transition: DMatrix<f64>,
}

/// What the observations say of the hidden path.
pub(super) struct Expectations {
    pub log_likelihood: f64,
    /// Steps x states.
    pub occupancy: DMatrix<f64>,
    /// States x states.
    pub moves: DMatrix<f64>,
}

fn scratch_for(log_emissions: &DMatrix<f64>) -> Vec<f64> {
    vec![0.0; Trellis::scratch_len(log_emissions.nrows(), log_emissions.ncols())]
}

impl Chain {
    pub fn new(initial: &[f64], rows: &[&[f64]], states: usize) -> Result<Self> {
        let checked = |row: &[f64], name: String| {
            let mut row = row.to_vec();
            let miscounted = format!("has {} entries, but there are emissions for {states} states", row.len());
            let outcome = if row.len() == states { normalise(&mut row) } else { Err(miscounted) };
            outcome.map(|()| row).map_err(|fault| invalid_model(format!("{name} {fault}")))
        };
        let initial = checked(initial, "the initial distribution".into())?;
        if rows.len() != states {
            return Err(invalid_model(format!("the transition matrix has {} rows for {states} states", rows.len())));
        }
        let rows = rows
            .iter()
            .enumerate()
            .map(|(from, row)| checked(row, format!("row {} of the transition matrix", from + 1)));
        Ok(Self {
            initial,
            transition: DMatrix::from_row_slice(states, states, &rows.collect::<Result<Vec<_>>>()?.concat()),
        })
    }

    fn trellis<'a>(&'a self, log_emissions: &'a DMatrix<f64>) -> Trellis<'a> {
        let (initial, transition) = (self.initial.as_slice(), self.transition.as_slice());
        Trellis { initial, transition, log_emissions: log_emissions.as_slice() }
    }

    /// Refuses observations that have probability 0, and leaves Viterbi's pass to find the step.
    fn require_possible(&self, log_likelihood: f64, log_emissions: &DMatrix<f64>) -> Result<()> {
        if log_likelihood.is_finite() {
            return Ok(());
        }
        self.viterbi(log_emissions)?;
        Err(Error::invalid("the log likelihood of the observations is beyond the range of a number"))
    }

    pub fn log_likelihood(&self, log_emissions: &DMatrix<f64>) -> f64 {
        let (trellis, mut scratch) = (self.trellis(log_emissions), scratch_for(log_emissions));
        trellis.log_likelihood(&mut scratch)
    }

    pub fn filter(&self, log_emissions: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        let (trellis, mut scratch) = (self.trellis(log_emissions), scratch_for(log_emissions));
        self.require_possible(trellis.log_filter(&mut scratch), log_emissions)?;
        let (steps, states) = log_emissions.shape();
        let mut filtered = DMatrix::from_row_slice(states, steps, &scratch[..steps * states]);
        filtered.as_mut_slice().chunks_exact_mut(states).for_each(exponentiate);
        Ok(filtered.transpose())
    }

    pub fn expect(&self, log_emissions: &DMatrix<f64>) -> Result<Expectations> {
        let (trellis, mut scratch) = (self.trellis(log_emissions), scratch_for(log_emissions));
        let (mut first, mut moves, mut occupancy) =
            (self.initial.clone(), self.transition.clone(), log_emissions.clone());
        let gradient = TrellisGradient {
            initial: &mut first,
            transition: moves.as_mut_slice(),
            log_emissions: occupancy.as_mut_slice(),
        };
        let log_likelihood = trellis.gradient(&mut scratch, gradient);
        self.require_possible(log_likelihood, log_emissions)?;
        occupancy.apply(|probability| *probability = probability.min(1.0));
        Ok(Expectations { log_likelihood, occupancy, moves: moves.component_mul(&self.transition) })
    }

    pub fn paths<R: Rng + ?Sized>(&self, logs: DMatrix<f64>, rng: &mut R) -> Result<impl Iterator<Item = Vec<usize>>> {
        let mut scratch = scratch_for(&logs);
        self.require_possible(self.trellis(&logs).log_likelihood(&mut scratch), &logs)?;
        Ok(std::iter::repeat_with(move || {
            let mut path = vec![0; logs.nrows()];
            self.trellis(&logs).draw_path(&mut scratch, rng, |step, state| path[step] = state);
            path
        }))
    }

    pub fn viterbi(&self, log_emissions: &DMatrix<f64>) -> Result<(Vec<usize>, f64)> {
        let (steps, states) = log_emissions.shape();
        let log_transition = self.transition.map(f64::ln);
        let mut arrivals: Vec<f64> = self.initial.iter().map(|probability| probability.ln()).collect();
        let (mut scores, mut origins) = (arrivals.clone(), Vec::with_capacity(steps * states));
        let (mut log_probability, mut leader) = (0.0, 0);
        for step in 0..steps {
            leader = best((0..states).map(|state| arrivals[state] + log_emissions[(step, state)]));
            let (arrival, emission) = (arrivals[leader], log_emissions[(step, leader)]);
            if arrival + emission == f64::NEG_INFINITY {
                return Err(Error::invalid(format!(
                    "observation {} has probability 0, given those before it",
                    step + 1
                )));
            }
            log_probability += arrival + emission;
            // Scores are kept relative to the leader's, so that they lose no digits on a long chain.
            for (state, score) in scores.iter_mut().enumerate() {
                *score = (arrivals[state] - arrival) + (log_emissions[(step, state)] - emission).min(f64::MAX);
            }
            for (arrival, moves) in arrivals.iter_mut().zip(log_transition.as_slice().chunks_exact(states)) {
                let origin = best(scores.iter().zip(moves).map(|(score, log)| score + log));
                *arrival = scores[origin] + moves[origin];
                origins.push(origin as u32);
            }
        }
        let mut path = vec![leader; steps];
        (1..steps).rev().for_each(|step| path[step - 1] = origins[(step - 1) * states + path[step]] as usize);
        Ok((path, log_probability))
    }
}
