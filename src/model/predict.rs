//! Draws from a built model's prior, and of the data that it predicts.

use priorwise_samplers::error::{catch_panic, check_available};
use priorwise_samplers::random::{first_stream, seed_or_fresh};
use priorwise_samplers::{Dimensions, InferenceError, Labels, LogDensity, Stream};

use super::Model;
use super::law::Checked;
use super::simulate::{Given, Outcomes};
use super::statement::Outcome;
use crate::compiler::routine::Routine;
use crate::draws::{Draws, Layout, Metadata, Role};
use crate::error::{Error, Result};

/// Simulates from a built model. The seed used is in the result's metadata.
///
/// To predict at new predictors, build the model again on them, with
/// [`Builder::predict`](super::Builder::predict) for the outcome, and give it the old draws.
///
/// ```
/// use priorwise::model::*;
/// let model = Model::build(|m| {
///     let rate = m.param("rate", Gamma::new(2.0, 1.0));
///     m.observe("count", Poisson::new(rate), [1, 4, 2]);
/// })?;
/// let simulated = Simulation::new(&model).seed(1).prior_predictive()?;
/// assert!((simulated.mean("count[1]")? - 2.0).abs() < 0.2);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Simulation<'a> {
    model: &'a Model,
    seed: Option<u64>,
    draws: usize,
}

impl<'a> Simulation<'a> {
    /// With a fresh seed, and 4,000 draws from the prior.
    pub fn new(model: &'a Model) -> Self {
        Self { model, seed: None, draws: 4000 }
    }

    /// The same seed gives the same draws at any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The number of draws from the prior.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// Independent draws of every parameter and recorded quantity from the prior, as one chain.
    pub fn prior(&self) -> Result<Draws> {
        let Self { model, draws, .. } = *self;
        let mut prior = model.prior().ok_or_else(|| {
            let name = model.unnormalised.as_deref().unwrap_or_default();
            InferenceError::Unsupported(format!(
                "the prior cannot be drawn from, since that of `{name}` is not normalised; use a proper distribution"
            ))
        })?;
        let layout = Layout::of_all(&model.space);
        check_available(draws as f64 * layout.width() as f64, || format!("{draws} draws from the prior"))?;
        let (seed, mut rows) = (seed_or_fresh(self.seed), vec![0.0; draws * layout.width()]);
        // Predictions from these draws take the seed's ordinary streams.
        let mut rng = first_stream(seed);
        rng.long_jump();
        catch_panic(|| {
            rows.chunks_mut(layout.width()).try_for_each(|row| {
                let (x, recorded) = row.split_at_mut(model.space.len());
                prior.draw(&mut rng, x).map(|()| model.record(x, recorded))
            })
        })?;
        Ok(Draws::new(layout, vec![rows])?.with_metadata(Metadata { seed: Some(seed), ..Metadata::default() }))
    }

    /// [`predictive`](Self::predictive) for the draws of [`prior`](Self::prior).
    pub fn prior_predictive(&self) -> Result<Draws> {
        let seeded = self.seed(seed_or_fresh(self.seed));
        seeded.predictive(&seeded.prior()?)
    }

    /// For each of `draws`, the recorded quantities and one simulation of every observed or
    /// predicted variable, missing rows included and without censoring.
    ///
    /// Parameters are found by name and their levels by label, so the draws may be of the same model on other
    /// data. A level that they lack is a new group if it [may be](super::Builder::new_levels), and otherwise an error.
    pub fn predictive(&self, draws: &Draws) -> Result<Draws> {
        self.each_outcome(draws, |outcome| outcome.dimensions.clone(), |given, rng, value| given.draw(rng, value))
    }

    /// [`predictive`](Self::predictive) with the mean of each variable in place of a simulation of it. For a
    /// categorical one, that is the probability of each category, along a further axis. A seed gives new groups
    /// the same effects in both.
    pub fn expected(&self, draws: &Draws) -> Result<Draws> {
        let dimensions = |Outcome { dimensions, categories, .. }: &Outcome| {
            [dimensions.clone()].into_iter().chain(categories.map(|count| Labels::new(0..count).into())).collect()
        };
        self.each_outcome(draws, dimensions, |given, _, means| {
            given.law.expect(given.values, given.outcome.dimensions.shape(), means)
        })
    }

    fn each_outcome(
        &self,
        draws: &Draws,
        dimensions: impl Fn(&Outcome) -> Dimensions,
        write: impl Fn(Given, &mut Stream, &mut [f64]) -> Checked<()> + Sync,
    ) -> Result<Draws> {
        let seed = seed_or_fresh(self.seed);
        let matched = self.model.matched(draws, seed)?;
        let (model, write) = (&*matched.model, &write);
        let recorded = matched
            .recorded
            .iter()
            .map(|&index| (&model.space.recorded()[index], model.natural.recorded.outputs()[index]));
        let routine = Routine::new(recorded.clone().map(|(_, node)| node).collect());
        let outcomes = model.draft.outcomes.iter().map(|outcome| (outcome.name.clone(), dimensions(outcome)));
        let variables = recorded.map(|(it, _)| (it.name.clone(), it.dimensions())).chain(outcomes);
        let layout = Layout::labelled(variables.map(|(name, dimensions)| (name, dimensions, Role::Recorded)))?;
        if layout.width() == 0 {
            return Err(Error::invalid(
                "there is nothing to predict: the model observes, predicts and records no rows",
            ));
        }
        let (variables, recorded_len) = (&layout.variables()[matched.recorded.len()..], routine.len(&model.source));
        let predicted = matched.draws.derive(&model.space, layout.clone(), seed, &|| {
            let (mut outcomes, mut recorded) = (Outcomes::new(model), routine.runner(&model.source));
            Ok(Box::new(move |x, rng, row| {
                recorded.evaluate(x, &mut row[..recorded_len]);
                Ok(outcomes.each(x, rng, |given, rng| {
                    let own = &mut row[variables[given.place].columns.clone()];
                    write(given, rng, own)
                })?)
            }))
        })?;
        let metadata = Metadata { seed: Some(seed), ..predicted.metadata().clone() };
        Ok(predicted.with_metadata(metadata))
    }
}
