//! How much of the data a model explains, and whether its predictions are calibrated.

use std::fmt;

use nalgebra::DMatrix;
use priorwise_samplers::random::{first_stream, seed_or_fresh};
use rand::RngExt;

use super::Terms;
use super::score::{Doubts, checked, left_out_weights};
use super::states::held_by_one_observation;
use crate::draws::origin::require_posterior;
use crate::draws::{Draws, Layout, Role};
use crate::error::{Error, Result};
use crate::math::centred_sums;
use crate::model::Model;
use crate::model::simulate::Outcomes;

/// Bayesian R² at each draw, as the scalar `r_squared`: the variance of the expected values over the observed rows,
/// as a share of that plus the mean variance about them (Gelman, Goodrich, Gabry and Vehtari, 2019).
///
/// Both variances are the model's, so censored rows count like any other. Where there are several observed
/// variables, name one with [`Model::outcome`].
pub fn r_squared(model: &Model, draws: &Draws) -> Result<Draws> {
    let [(place, outcome)] = model.checked_outcomes()?[..] else {
        return Err(Error::invalid("R² is of one observed variable; name it with `Model::outcome`"));
    };
    let (shape, name) = (outcome.dimensions.shape(), &outcome.name);
    let rows = &outcome.elements.clone().unwrap_or_else(|| (0..shape.len()).collect());
    if rows.len() < 2 || outcome.categories.is_some() || outcome.events.shape() != shape {
        return Err(Error::invalid(format!("R² needs two or more rows of single numbers, which `{name}` is not")));
    }
    require_posterior(model, draws)?;
    draws.derive(&model.space, Layout::new([("r_squared".into(), vec![], Role::Recorded)])?, 0, &|| {
        let (mut outcomes, mut moments, mut means) = (Outcomes::new(model), vec![0.0; 2 * shape.len()], Vec::new());
        Ok(Box::new(move |x, rng, share| {
            outcomes.each(x, rng, |given, _| match given.place == place {
                true => given.law.moments_of_all(given.values, shape, &mut moments),
                false => Ok(()),
            })?;
            means.clear();
            means.extend(rows.iter().map(|&row| moments[row]));
            let (count, _, squares) = centred_sums(&means);
            let (explained, left) =
                (squares / (count - 1.0), rows.iter().map(|row| moments[shape.len() + row]).sum::<f64>());
            share[0] = if explained == 0.0 { 0.0 } else { explained / (explained + left / count) };
            if share[0].is_nan() {
                Err(Error::invalid(format!("the variance of `{name}` is not known")))
            } else {
                Ok(())
            }
        }))
    })
}

/// For each observation, the probability of a lower value when it is left out: the probability integral transform
/// under PSIS-LOO (Gabry and others, arXiv 1709.01449). If the model is right, these are uniform.
///
/// A count or a censored value takes a random point within its own probability, so that it is uniform too.
#[derive(Clone, Debug, PartialEq)]
pub struct LooPit {
    values: Vec<f64>,
    doubtful: Doubts,
    seed: u64,
}

impl LooPit {
    /// From draws of the model's own posterior.
    pub fn of(model: &Model, draws: &Draws, seed: impl Into<Option<u64>>) -> Result<Self> {
        let (terms, (cumulative, is_mass), seed) =
            (Terms::new(model, draws)?, model.cumulative()?, seed_or_fresh(seed.into()));
        require_posterior(model, draws)?;
        let mut rng = first_stream(seed);
        let shares: Vec<f64> = is_mass.iter().map(|_| rng.random()).collect();
        let transform = |at: usize, [terms, log_cdfs]: [DMatrix<f64>; 2]| {
            let (psis, ..) = left_out_weights(checked(&terms, || format!("log_lik[{}]", at + 1))?)?;
            let above = |term: f64| if is_mass[at] { shares[at] * term.exp() } else { 0.0 };
            let each = psis.log_weights().iter().zip(terms.iter().zip(log_cdfs.iter()));
            let value: f64 = each.map(|(weight, (&term, log_cdf))| weight.exp() * (log_cdf.exp() - above(term))).sum();
            Ok((value.clamp(0.0, 1.0), psis.is_reliable()))
        };
        let (values, mut is_reliable): (Vec<f64>, Vec<bool>) =
            Terms::map_together([&terms, &Terms::new(&cumulative, draws)?], transform)?.into_iter().unzip();
        held_by_one_observation(model, draws)?.into_iter().for_each(|at| is_reliable[at] = false);
        let doubtful = Doubts::new((0..values.len()).filter(|&at| !is_reliable[at]).collect(), Some(model));
        Ok(Self { values, doubtful, seed })
    }

    /// That of each observation.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The share of the observations that lie in their central predictive interval of this probability.
    pub fn coverage(&self, probability: f64) -> f64 {
        self.values.iter().filter(|&&value| (value - 0.5).abs() <= 0.5 * probability).count() as f64
            / self.values.len() as f64
    }

    /// The observations, counted from 0, that [`Loo`](super::Loo) doubts.
    pub fn doubtful(&self) -> &[usize] {
        &self.doubtful.numbers
    }

    /// The seed of the random points.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl fmt::Display for LooPit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([half, most], count) = ([0.5, 0.9].map(|it| 100.0 * self.coverage(it)), self.values.len());
        write!(f, "LOO-PIT: the 50% and 90% intervals hold {half:.0}% and {most:.0}% of {count} observations")?;
        self.doubtful.write(f, "the posterior is too different without it.")
    }
}
