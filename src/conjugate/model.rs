//! What all conjugate models share.

use std::fmt;
use std::ops::Range;

use priorwise_samplers::error::Result as InferenceResult;
use priorwise_samplers::hooks::{Pointwise, Prior};
use priorwise_samplers::{Block, LogDensity, Space, Stream};

use super::marginal::{Marginal, labelled};
use crate::distributions::{Family, Univariate};
use crate::error::Result;
use crate::text::{TextTable, number_cell};

/// A distribution of a model's whole natural vector: its prior, or its posterior.
pub trait Belief: Clone + Send + Sync {
    fn log_density_at(&self, x: &[f64]) -> f64;

    fn draw_into(&self, rng: &mut Stream, x: &mut [f64]);

    fn marginals_in(&self, space: &Space) -> Vec<Marginal>;
}

impl<F: Family<N> + 'static, const N: usize> Belief for Univariate<F, N> {
    fn log_density_at(&self, x: &[f64]) -> f64 {
        self.log_density(x[0])
    }

    fn draw_into(&self, rng: &mut Stream, x: &mut [f64]) {
        x[0] = self.draw(rng);
    }

    fn marginals_in(&self, space: &Space) -> Vec<Marginal> {
        labelled(space.labels(), [*self])
    }
}

/// A likelihood, with the sufficient statistics of the data so far.
pub trait Likelihood: Clone + Send + Sync {
    type Belief: Belief;

    fn space(&self) -> Space;

    /// The normalised log likelihood of all the data.
    fn log_likelihood(&self, x: &[f64]) -> f64;

    /// How many numbers are kept of each observation.
    fn width(&self) -> usize;

    /// The normalised log likelihood of one kept observation.
    fn row_log_likelihood(&self, row: &[f64], x: &[f64]) -> f64;

    fn posterior(&self, prior: &Self::Belief) -> Result<Self::Belief>;

    fn log_evidence(&self, prior: &Self::Belief, posterior: &Self::Belief) -> f64;

    /// Writes the quantities that the space records.
    fn record(&self, _x: &[f64], _recorded: &mut [f64]) {}
}

/// A conjugate model with the data that it has seen. Each model of this module is an alias of it.
#[derive(Clone)]
pub struct Conjugate<L: Likelihood> {
    pub(super) likelihood: L,
    prior: L::Belief,
    posterior: L::Belief,
    /// The observations end to end, unless some came as a summary.
    rows: Option<Vec<f64>>,
}

impl<L: Likelihood> Conjugate<L> {
    pub(super) fn without_data(prior: L::Belief, likelihood: L) -> Self {
        Self { likelihood, posterior: prior.clone(), prior, rows: Some(Vec::new()) }
    }

    /// Brings the posterior up to date with statistics that have taken in these observations.
    pub(super) fn after_rows(mut self, rows: impl IntoIterator<Item = f64>) -> Result<Self> {
        self.posterior = self.likelihood.posterior(&self.prior)?;
        if let Some(kept) = &mut self.rows {
            kept.extend(rows);
        }
        Ok(self)
    }

    /// The same after a summary, which leaves no pointwise likelihood.
    pub(super) fn after_summary(self) -> Result<Self> {
        Self { rows: None, ..self }.after_rows([])
    }

    /// The exact posterior, in the prior's family.
    pub fn posterior(&self) -> &L::Belief {
        &self.posterior
    }

    /// The exact posterior of each element, under its name in a run's draws.
    pub fn marginals(&self) -> Vec<Marginal> {
        self.posterior.marginals_in(&self.likelihood.space())
    }

    /// The log probability of the data under the prior, with all constants.
    pub fn log_evidence(&self) -> f64 {
        self.likelihood.log_evidence(&self.prior, &self.posterior)
    }
}

impl<L: Likelihood> LogDensity for Conjugate<L> {
    fn space(&self) -> Space {
        self.likelihood.space()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.prior.log_density_at(x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.likelihood.log_likelihood(x)
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        self.likelihood.record(x, recorded);
    }

    fn prior(&self) -> Option<Box<dyn Prior + '_>> {
        Some(Box::new(PriorDraws { prior: &self.prior, whole: Block::whole(&self.space()) }))
    }

    fn pointwise(&self) -> Option<Box<dyn Pointwise + '_>> {
        Some(Box::new(Rows { likelihood: &self.likelihood, rows: self.rows.as_deref()? }))
    }
}

struct PriorDraws<'a, B> {
    prior: &'a B,
    whole: Block,
}

impl<B: Belief> Prior for PriorDraws<'_, B> {
    fn draw(&mut self, rng: &mut Stream, x: &mut [f64]) -> InferenceResult<()> {
        self.prior.draw_into(rng, x);
        self.whole.nudge_inside(x);
        Ok(())
    }
}

struct Rows<'a, L> {
    likelihood: &'a L,
    rows: &'a [f64],
}

impl<L: Likelihood> Pointwise for Rows<'_, L> {
    fn observations(&self) -> usize {
        self.rows.len() / self.likelihood.width()
    }

    fn log_likelihoods(&mut self, x: &[f64], pointwise: &mut [f64]) {
        for (term, row) in pointwise.iter_mut().zip(self.rows.chunks(self.likelihood.width())) {
            *term = self.likelihood.row_log_likelihood(row, x);
        }
    }

    fn restrict(&mut self, observations: Range<usize>) -> bool {
        let width = self.likelihood.width();
        self.rows = &self.rows[observations.start * width..observations.end * width];
        true
    }
}

/// A table of the exact marginals, and the log evidence.
impl<L: Likelihood> fmt::Display for Conjugate<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["", "mean", "sd", "5%", "50%", "95%"]);
        for marginal in self.marginals() {
            let quantiles = [0.05, 0.5, 0.95].map(|p| marginal.quantile(p).unwrap_or(f64::NAN));
            let cells = [marginal.mean(), marginal.sd()].into_iter().chain(quantiles).map(|x| number_cell(x, 4));
            table.push([marginal.name().to_owned()].into_iter().chain(cells));
        }
        write!(f, "{table}\nlog evidence {:.4}", self.log_evidence())
    }
}

impl<L: Likelihood> fmt::Debug for Conjugate<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Conjugate").field(&self.marginals()).finish()
    }
}
