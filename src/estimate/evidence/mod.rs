//! The evidence of a model: the probability of its data, averaged over its prior.

mod annealing;
mod bridge;
mod smc;

use std::f64::consts::LN_10;
use std::fmt;

pub use annealing::Annealing;
pub use bridge::Bridge;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::mechanism::{Mechanism, Mechanisms};
use priorwise_samplers::smc::{Population, default_moves, log_mean_exp};
use priorwise_samplers::start::require_prior;
use priorwise_samplers::target::Counts;
use priorwise_samplers::{Gibbs, LogDensity};
pub use smc::{Smc, SmcFit};

use crate::error::Result;
use crate::math::{Real, centred_sums};
use crate::text::significant;

/// Weights that are worth this many equal ones, or half of all, give a standard error to trust.
const ENOUGH_WEIGHTS: f64 = 100.0;
/// The share of the evidence that may lie where the model cannot be evaluated.
const MOST_LOST: f64 = 0.0025;
/// The share of the effective sample size that each stage of tempering leaves by default.
const RETAINED: f64 = 0.6;

/// An estimate of the log evidence, which for an undirected network is its log partition function.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    method: &'static str,
    log_evidence: f64,
    standard_error: f64,
    doubts: Vec<String>,
    counts: Counts,
    seed: u64,
}

impl Evidence {
    /// The natural logarithm of the evidence, with all constants.
    pub fn log_evidence(&self) -> f64 {
        self.log_evidence
    }

    /// The Monte Carlo standard error of that logarithm. It cannot allow for a mode that was never found.
    pub fn standard_error(&self) -> f64 {
        self.standard_error
    }

    /// Whether there are no [`doubts`](Self::doubts).
    pub fn is_reliable(&self) -> bool {
        self.doubts.is_empty()
    }

    /// Each reason to distrust the estimate and its error, with what to try.
    pub fn doubts(&self) -> &[String] {
        &self.doubts
    }

    /// How often the model was evaluated.
    pub fn evaluations(&self) -> u64 {
        self.counts.evaluations
    }

    /// The seed, with which the estimate can be repeated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How much the data favour this model over another model of the same data. The error takes the
    /// two estimates to be independent.
    pub fn bayes_factor(&self, other: &Self) -> BayesFactor {
        BayesFactor {
            log_factor: self.log_evidence - other.log_evidence,
            standard_error: self.standard_error.hypot(other.standard_error),
            is_reliable: self.is_reliable() && other.is_reliable(),
        }
    }

    /// The mean of independent, unbiased estimates, given as logs, that tempering has made.
    fn of_tempering(method: &'static str, log_estimates: &[f64], population: &Population<'_>, seed: u64) -> Self {
        let log_evidence = log_mean_exp(log_estimates.iter().copied());
        let ratios: Vec<f64> = log_estimates.iter().map(|estimate| (estimate - log_evidence).exp()).collect();
        let (count, _, squares) = centred_sums(&ratios);
        let (effective, mut doubts) = (count / (1.0 + squares / count), Vec::new());
        if effective < ENOUGH_WEIGHTS.min(0.5 * count) {
            doubts.push(format!(
                "Of {count} independent estimates, about {effective:.0} carry the weight. Use more particles or steps."
            ));
        }
        if let Some(temperature) = population.stuck_at() {
            doubts.push(format!(
                "At temperature {} the particles hardly moved. Use another sampler, or more transitions.",
                significant(temperature, 2)
            ));
        }
        if population.log_lost() - log_evidence > MOST_LOST.ln() {
            let advice = "Sample the logarithm or logit instead, or use a less extreme prior.";
            doubts.push(format!("Mass beyond the limit of floating-point numbers is missing. {advice}"));
        }
        doubts.extend(population.doubt());
        let standard_error = (squares / (count * (count - 1.0))).sqrt();
        Self { method, log_evidence, standard_error, doubts, counts: population.counts(), seed }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, log_evidence, standard_error, seed, counts: Counts { evaluations, invalid, .. }, .. } = self;
        let error = significant(*standard_error, 2);
        write!(f, "log evidence {log_evidence:.3}, standard error {error} ({method}, seed {seed})")?;
        if *invalid > 0 {
            write!(f, "\nThe density was unusable in {invalid} of {evaluations} evaluations, and was taken as zero.")?;
        }
        self.doubts.iter().try_for_each(|doubt| write!(f, "\nNot reliable: {doubt}"))
    }
}

/// The ratio of two models' evidence, from [`Evidence::bayes_factor`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BayesFactor {
    log_factor: f64,
    standard_error: f64,
    is_reliable: bool,
}

impl BayesFactor {
    /// Its natural logarithm, which is positive if the data favour the first model.
    pub fn log_factor(&self) -> f64 {
        self.log_factor
    }

    /// The Monte Carlo standard error of that logarithm.
    pub fn standard_error(&self) -> f64 {
        self.standard_error
    }

    /// The posterior probability of the first model, if the two were equally likely beforehand.
    pub fn probability(&self) -> f64 {
        self.log_factor.logistic()
    }

    /// Whether both estimates are reliable.
    pub fn is_reliable(&self) -> bool {
        self.is_reliable
    }
}

impl fmt::Display for BayesFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, error) = (self.log_factor.abs(), self.standard_error);
        write!(f, "log Bayes factor {:.3}, standard error {}: ", self.log_factor, significant(error, 2))?;
        let odds = if size.exp().is_finite() { significant(size.exp(), 3) } else { format!("1e{:.0}", size / LN_10) };
        let favoured = if self.log_factor > 0.0 { "first" } else { "second" };
        match self.is_reliable {
            false => write!(f, "not reliable; see the doubts on each estimate"),
            true if size <= 2.0 * error => write!(f, "too close to call"),
            true => write!(f, "the data favour the {favoured} model by {odds} to 1"),
        }
    }
}

/// The moves of `method` on a model that has the prior that it needs.
fn plan_moves<'a>(model: &'a dyn LogDensity, plan: Option<&Gibbs<'a>>, method: &str) -> Result<Sweep<'a>> {
    Ok(catch_panic(|| {
        model.space().validate()?;
        require_prior(model, method)?;
        // Charts are of the posterior alone.
        let untempered = Mechanisms::default().without(Mechanism::Structure);
        plan.cloned().unwrap_or_else(|| default_moves(model)).plan_with(model, untempered)
    })?)
}
