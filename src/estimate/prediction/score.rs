//! Predictive scores with no new data: PSIS-LOO and WAIC (Vehtari, Gelman and Gabry, arXiv 1507.04544).

use std::fmt;
use std::ops::Deref;

use nalgebra::DMatrix;
use priorwise_samplers::LogDensity;
use priorwise_samplers::psis::Psis;
use priorwise_samplers::smc::log_mean_exp;
use rayon::prelude::*;

use super::{LOG_LIKELIHOOD, pointwise_log_likelihood};
use crate::diagnostics::ess_mean;
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::math::centred_sums;
use crate::report::{listing, significant};

/// An observation whose log likelihood has a larger variance is beyond WAIC's approximation.
const LARGEST_WAIC_PENALTY: f64 = 0.4;

/// A log predictive density, observation by observation. Higher is better.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    pointwise: Vec<f64>,
    doubtful: Vec<usize>,
}

impl Score {
    pub(super) fn new(pointwise: Vec<f64>) -> Self {
        Self { pointwise, doubtful: Vec::new() }
    }

    /// The sum over all observations. For LOO and WAIC this is the ELPD.
    pub fn total(&self) -> f64 {
        self.pointwise.iter().sum()
    }

    /// How much the total would vary between data sets. It is infinite for one observation, and
    /// where an observation is impossible.
    pub fn standard_error(&self) -> f64 {
        let (count, _, squares) = centred_sums(&self.pointwise);
        let error = (count * squares / (count - 1.0)).sqrt();
        if error.is_nan() { f64::INFINITY } else { error }
    }

    /// The term of each observation.
    pub fn pointwise(&self) -> &[f64] {
        &self.pointwise
    }

    /// The observations, counted from 0, whose terms cannot be trusted.
    pub fn doubtful(&self) -> &[usize] {
        &self.doubtful
    }

    /// Whether no observation is [`doubtful`](Self::doubtful).
    pub fn is_reliable(&self) -> bool {
        self.doubtful.is_empty()
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, method: &str, penalty: &Self, doubt: &str) -> fmt::Result {
        write!(f, "{method}: {self}, with {:.1} effective parameters", penalty.total())?;
        if self.is_reliable() {
            return Ok(());
        }
        write!(f, "\nNot reliable at observation {}: {doubt}", listing(self.doubtful.iter().map(|at| at + 1), 5))
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, error) = (self.total(), significant(self.standard_error(), 2));
        write!(f, "log predictive density {total:.2} of {} observations, standard error {error}", self.pointwise.len())
    }
}

/// Leave-one-out cross-validation from one fit, by Pareto-smoothed importance sampling. It
/// dereferences to its [`Score`].
///
/// ```
/// use priorwise::{Sampling, conjugate::GammaPoisson, distributions::Gamma, estimate::Loo};
/// let model = GammaPoisson::new(Gamma::new(1.0, 1.0)?).observe(&[3.0, 5.0, 4.0, 2.0, 4.0])?;
/// let loo = Loo::of(&model, &Sampling::new(&model).seed(1).run()?.into_draws())?;
/// assert!(loo.is_reliable() && loo.effective_parameters().total() < 1.0, "{loo}");
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Loo {
    score: Score,
    penalty: Score,
    pareto_k: Vec<f64>,
    mcse: Vec<f64>,
}

impl Loo {
    /// From draws of the posterior of a model that has [`pointwise`](LogDensity::pointwise).
    pub fn of(model: &dyn LogDensity, draws: &Draws) -> Result<Self> {
        Self::of_log_likelihood(&pointwise_log_likelihood(model, draws)?, LOG_LIKELIHOOD)
    }

    /// From draws whose variable `name` is the log likelihood of each observation.
    pub fn of_log_likelihood(draws: &Draws, name: &str) -> Result<Self> {
        let observations = each_observation(draws, name, |terms| {
            let log_mean = log_mean_exp(terms.iter().copied());
            let efficiency =
                ess_mean(&terms.map(|term| (term - log_mean).exp())).map_or(1.0, |ess| ess / terms.len() as f64);
            let psis = Psis::new((-terms).as_slice(), efficiency)?;
            let weighted = || psis.log_weights().iter().zip(terms.iter());
            let left_out = log_mean_exp(weighted().map(|(weight, term)| weight + term)) + (terms.len() as f64).ln();
            let squares = weighted().map(|(weight, term)| ((weight + term - left_out).exp() - weight.exp()).powi(2));
            let mcse = (squares.sum::<f64>() / efficiency).ln_1p().sqrt();
            Ok(([left_out, log_mean - left_out, psis.pareto_k(), mcse], psis.is_reliable()))
        })?;
        let (doubtful, [pointwise, penalty, pareto_k, mcse]) = observations;
        Ok(Self { score: Score { pointwise, doubtful }, penalty: Score::new(penalty), pareto_k, mcse })
    }

    /// How much better each observation is predicted when it is left in.
    pub fn effective_parameters(&self) -> &Score {
        &self.penalty
    }

    /// The tail shape of each observation's importance ratios. Above 0.7, or less with few draws, the
    /// observation is [`doubtful`](Score::doubtful).
    pub fn pareto_k(&self) -> &[f64] {
        &self.pareto_k
    }

    /// The Monte Carlo standard error of each observation's term.
    pub fn mcse(&self) -> &[f64] {
        &self.mcse
    }
}

/// The widely applicable information criterion (Watanabe, 2010), on the scale of a log density. It
/// dereferences to its [`Score`]. [`Loo`] estimates the same, and holds up better.
#[derive(Clone, Debug, PartialEq)]
pub struct Waic {
    score: Score,
    penalty: Score,
}

impl Waic {
    /// From draws of the posterior of a model that has [`pointwise`](LogDensity::pointwise).
    pub fn of(model: &dyn LogDensity, draws: &Draws) -> Result<Self> {
        Self::of_log_likelihood(&pointwise_log_likelihood(model, draws)?, LOG_LIKELIHOOD)
    }

    /// From draws whose variable `name` is the log likelihood of each observation.
    pub fn of_log_likelihood(draws: &Draws, name: &str) -> Result<Self> {
        let (doubtful, [pointwise, penalty]) = each_observation(draws, name, |terms| {
            let (count, _, squares) = centred_sums(terms.as_slice());
            let penalty = squares / (count - 1.0);
            Ok(([log_mean_exp(terms.iter().copied()) - penalty, penalty], penalty <= LARGEST_WAIC_PENALTY))
        })?;
        Ok(Self { score: Score { pointwise, doubtful }, penalty: Score::new(penalty) })
    }

    /// The posterior variance of each observation's log likelihood. Above 0.4, the observation is
    /// [`doubtful`](Score::doubtful).
    pub fn effective_parameters(&self) -> &Score {
        &self.penalty
    }
}

/// Gathers `N` figures of each observation, with the observations whose figures are not to be trusted.
fn each_observation<const N: usize>(
    draws: &Draws,
    name: &str,
    figures: impl Fn(&DMatrix<f64>) -> Result<([f64; N], bool)> + Sync,
) -> Result<(Vec<usize>, [Vec<f64>; N])> {
    let columns = draws.layout().columns(name)?;
    if draws.len() < 2 || columns.is_empty() {
        return Err(Error::invalid(format!("a score needs 2 draws or more of at least one element of `{name}`")));
    }
    let of_column = |column: usize| {
        let terms = draws.column(column);
        match terms.iter().find(|term| !term.is_finite()) {
            None => figures(&terms),
            Some(term) => Err(Error::invalid(format!(
                "`{}` is {term} at a draw, which no draw of its own posterior can give",
                draws.layout().label(column)
            ))),
        }
    };
    let rows = columns.into_par_iter().map(of_column).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    let doubtful = (0..rows.len()).filter(|&observation| !rows[observation].1).collect();
    Ok((doubtful, std::array::from_fn(|figure| rows.iter().map(|row| row.0[figure]).collect())))
}

impl Deref for Loo {
    type Target = Score;

    fn deref(&self) -> &Score {
        &self.score
    }
}

impl Deref for Waic {
    type Target = Score;

    fn deref(&self) -> &Score {
        &self.score
    }
}

impl fmt::Display for Loo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doubt = "Pareto k is too high. Refit without each, and use `predictive_density` on it.";
        self.describe(f, "PSIS-LOO", &self.penalty, doubt)
    }
}

impl fmt::Display for Waic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(f, "WAIC", &self.penalty, "the log likelihood varies too much. Use PSIS-LOO.")
    }
}
