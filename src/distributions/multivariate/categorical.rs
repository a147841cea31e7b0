//! The categorical distribution, by probabilities, by logits or by ordered cutpoints.

use rand::{Rng, RngExt};

use crate::distributions::Domain;
use crate::error::{Error, Result};
use crate::math::Real;

/// How far from 1 a user's probabilities may sum.
const SUM_TOLERANCE: f64 = 1e-8;

/// One of the categories `0..k`.
///
/// ```
/// use priorwise::distributions::Categorical;
/// let die = Categorical::new(&[0.2, 0.3, 0.5])?;
/// assert!((die.cdf(1) - 0.5).abs() < 1e-15);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Categorical {
    log_probabilities: Vec<f64>,
    cumulative: Vec<f64>,
}

/// The log probability that `predictor` plus logistic noise falls between two cutpoints. The
/// first may be minus infinity, and the second plus infinity.
pub(crate) fn ordered_logistic_log_mass<T: Real>(predictor: T, lower: T, upper: T) -> T {
    (predictor - lower).ln_logistic() + (upper - predictor).ln_logistic() + (lower - upper).ln_1m_exp()
}

/// Whether the values are at least 0 and sum to 1.
pub(crate) fn is_on_simplex(values: &[f64]) -> bool {
    values.iter().all(|&value| value >= 0.0) && (values.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE
}

/// Shifts log weights so that their exponentials sum to 1.
pub(crate) fn normalise_logs(logs: &mut [f64]) {
    let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_total = logs.iter().map(|log| (log - largest).exp()).sum::<f64>().ln();
    logs.iter_mut().for_each(|log| *log = *log - largest - log_total);
}

impl Categorical {
    /// From probabilities that sum to 1.
    pub fn new(probabilities: &[f64]) -> Result<Self> {
        Domain::NonNegative.check_all(probabilities, "the probabilities")?;
        if !is_on_simplex(probabilities) {
            let total: f64 = probabilities.iter().sum();
            return Err(Error::invalid(format!("the probabilities must sum to 1, but sum to {total:?}")));
        }
        Ok(Self::from_valid_logits(probabilities.iter().map(|p| p.ln()).collect()))
    }

    /// From log probabilities up to a constant. Minus infinity rules a category out.
    pub fn from_logits(logits: &[f64]) -> Result<Self> {
        for (&logit, row) in logits.iter().zip(1usize..).filter(|(logit, _)| **logit != f64::NEG_INFINITY) {
            Domain::Real.check(logit, format_args!("element {row} of the logits"))?;
        }
        if !logits.iter().any(|logit| logit.is_finite()) {
            return Err(Error::invalid("at least one logit must be finite"));
        }
        Ok(Self::from_valid_logits(logits.to_vec()))
    }

    /// The ordered logistic distribution: the number of rising `cutpoints` that lie below
    /// `predictor` plus standard logistic noise.
    pub fn ordered_logistic(predictor: f64, cutpoints: &[f64]) -> Result<Self> {
        Domain::Real.check(predictor, "the predictor")?;
        Domain::Real.check_all(cutpoints, "the cutpoints")?;
        if let Some(index) = cutpoints.windows(2).position(|pair| pair[0] >= pair[1]) {
            return Err(Error::invalid(format!("the cutpoints must rise, but element {} does not", index + 2)));
        }
        let edges = [&[f64::NEG_INFINITY], cutpoints, &[f64::INFINITY]].concat();
        let logits = edges.windows(2).map(|edge| ordered_logistic_log_mass(predictor, edge[0], edge[1]));
        Ok(Self::from_valid_logits(logits.collect()))
    }

    pub(crate) fn from_valid_logits(mut logits: Vec<f64>) -> Self {
        normalise_logs(&mut logits);
        let running = logits.iter().scan(0.0, |total, logit| {
            *total += logit.exp();
            Some(*total)
        });
        let mut cumulative: Vec<f64> = running.collect();
        // Ending at exactly 1 keeps draws off any impossible categories at the end.
        let total = cumulative[cumulative.len() - 1];
        cumulative.iter_mut().for_each(|sum| *sum /= total);
        Self { log_probabilities: logits, cumulative }
    }

    /// The number of categories.
    pub fn categories(&self) -> usize {
        self.cumulative.len()
    }

    /// The probability of each category.
    pub fn probabilities(&self) -> Vec<f64> {
        self.log_probabilities.iter().map(|log| log.exp()).collect()
    }

    /// The log probability of a category: minus infinity past the last.
    pub fn log_density(&self, category: usize) -> f64 {
        self.log_probabilities.get(category).copied().unwrap_or(f64::NEG_INFINITY)
    }

    /// The probability of this category or an earlier one.
    pub fn cdf(&self, category: usize) -> f64 {
        self.cumulative.get(category).copied().unwrap_or(1.0)
    }

    /// The log of [`cdf`](Self::cdf), finite even where that underflows.
    pub fn log_cdf(&self, category: usize) -> f64 {
        log_total(&self.log_probabilities[..=category.min(self.categories() - 1)])
    }

    /// The log probability of a later category.
    pub fn log_survival(&self, category: usize) -> f64 {
        log_total(&self.log_probabilities[category.min(self.categories() - 1) + 1..])
    }

    /// One random category, in logarithmic time.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> usize {
        let uniform: f64 = rng.random();
        self.cumulative.partition_point(|&sum| sum <= uniform)
    }
}

fn log_total(log_probabilities: &[f64]) -> f64 {
    log_probabilities.iter().copied().fold(f64::NEG_INFINITY, Real::ln_add_exp).min(0.0)
}

super::rand_distribution!(Categorical => usize);
