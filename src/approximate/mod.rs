//! Fast approximations to a posterior: [`MeanField`], [`FullRank`], [`LaplaceMethod`] and
//! [`Pathfinder`]. Each returns an [`Approximation`].

mod charted;
mod methods;
mod summary;

use std::fmt;
use std::path::Path;

pub use methods::{FullRank, LaplaceMethod, MeanField, Pathfinder};
use priorwise_samplers::error::check_available;
use priorwise_samplers::psis::Psis;
use priorwise_samplers::random::first_stream;
use priorwise_samplers::standard::evaluator_of;
pub use priorwise_samplers::variational::{ApproximationStatus, Gaussian};
use priorwise_samplers::variational::{Fitted, STATISTICS};
use priorwise_samplers::{LogDensity, Space};
pub use summary::{ApproximateRow, ApproximateSummary};

use crate::diagnostics::coarse_grid;
use crate::draws::{Draws, Layout, Metadata};
use crate::error::{Error, Result};

/// The kind of an [`Approximation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Independent Gaussians in unconstrained space.
    MeanField,
    /// The model's own factors, fitted by closed-form updates.
    CoordinateAscent,
    /// The variational Gaussian with a dense covariance.
    FullRank,
    /// The Gaussian at the mode.
    Laplace,
    /// A mixture of Gaussians from optimisation paths, resampled by importance.
    Pathfinder,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MeanField => "mean-field",
            Self::CoordinateAscent => "mean-field by coordinate ascent",
            Self::FullRank => "full-rank",
            Self::Laplace => "Laplace",
            Self::Pathfinder => "Pathfinder",
        })
    }
}

/// An approximate posterior. [`status`](Self::status) says whether the fitting finished, and
/// [`is_reliable`](Self::is_reliable) whether the result is close to the posterior.
#[derive(Clone)]
pub struct Approximation {
    method: Method,
    seed: u64,
    draws: Draws,
    fitted: Fitted,
    /// What was made of the model's Gaussian structure.
    structure: Option<String>,
    /// How rounding spoils the log density or the draws, if it does.
    rounding: Option<&'static str>,
}

impl Approximation {
    fn new(
        method: Method,
        model: &dyn LogDensity,
        space: &Space,
        seed: u64,
        mut fitted: Fitted,
        structure: Option<String>,
    ) -> Result<Self> {
        let metadata = Metadata { seed: Some(seed), sampler: Some(method.to_string()), ..Metadata::default() };
        let rows = std::mem::take(&mut fitted.sample.rows);
        let draws = Draws::new(Layout::of(space, &STATISTICS), vec![rows])?.with_metadata(metadata);
        let has_digits = fitted.sample.starts.first().is_none_or(|draw| {
            let (mut evaluator, mut position) = (evaluator_of(model, space), vec![0.0; space.dimension()]);
            evaluator.unconstrain(draw, &mut position);
            evaluator.has_digits(&position)
        });
        let rounding = match has_digits {
            true => coarse_grid(&draws).map(|_| "its bounds are so distant that rounding puts it on a coarse grid"),
            false => Some("it lies where huge terms of the log density cancel, and only their rounding is left"),
        };
        Ok(Self { method, seed, draws, fitted, structure, rounding })
    }

    /// The draws, as one chain. `lp__` is the model's log density and `lp_approx__` the
    /// approximation's.
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The table of means, sds and quantiles.
    pub fn summary(&self) -> ApproximateSummary {
        ApproximateSummary::of(self)
    }

    /// Writes the draws in the tidy layout.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.draws.write_csv(path)
    }

    /// The kind of approximation.
    pub fn method(&self) -> Method {
        self.method
    }

    /// Why the fitting stopped.
    pub fn status(&self) -> ApproximationStatus {
        self.fitted.status
    }

    /// Whether the fitting found its optimum.
    pub fn is_converged(&self) -> bool {
        self.status() == ApproximationStatus::Converged
    }

    /// The final estimate of the evidence lower bound.
    pub fn elbo(&self) -> f64 {
        self.elbo_history().last().copied().unwrap_or(f64::NEG_INFINITY)
    }

    /// The ELBO after each step of the best restart. For the Gaussian variational methods it can
    /// drop where a larger set of draws takes over.
    pub fn elbo_history(&self) -> &[f64] {
        &self.fitted.elbo_history
    }

    /// A rough ELBO for each restart or path, best first. Wide gaps point to several modes.
    pub fn restart_elbos(&self) -> &[f64] {
        &self.fitted.restart_elbos
    }

    /// Whether there is no [`doubt`](Self::doubt), so that [`resample`](Self::resample) gives the posterior.
    pub fn is_reliable(&self) -> bool {
        self.doubt().is_none()
    }

    /// The reason why importance resampling cannot correct this approximation, if there is one.
    pub fn doubt(&self) -> Option<String> {
        match (&self.fitted.missed, self.pareto_k()) {
            _ if let Some(rounding) = self.rounding => Some(rounding.into()),
            (Some(missed), _) => Some(missed.to_string()),
            (_, f64::INFINITY) => Some("too few draws have any importance weight".into()),
            (_, k) if !self.fitted.has_usable_weights() => {
                Some(format!("Pareto k is {k:.2}, so the posterior has mass that this misses"))
            }
            _ => (!self.is_converged()).then(|| format!("the fit has {}", self.status())),
        }
    }

    /// The tail shape of the importance ratios. Above about 0.7, the posterior has mass that the
    /// approximation lacks. It is infinite if mass was found that no draw reaches.
    pub fn pareto_k(&self) -> f64 {
        self.psis().pareto_k()
    }

    /// The smoothed importance weights of the draws. Pathfinder's are those that it resampled by.
    pub fn psis(&self) -> &Psis {
        &self.fitted.psis
    }

    /// `count` draws chosen from [`draws`](Self::draws) by importance, with replacement. It is an error
    /// if there is any [`doubt`](Self::doubt).
    pub fn resample(&self, count: usize) -> Result<Draws> {
        if let Some(doubt) = self.doubt() {
            return Err(Error::invalid(format!(
                "resampling cannot correct this {} approximation: {doubt}; use a sampler, or another method",
                self.method
            )));
        }
        let layout = self.draws.layout();
        check_available(count as f64 * (layout.width() + 1) as f64, || format!("{count} resampled draws"))?;
        let mut rng = first_stream(!self.seed);
        let chosen = match self.method {
            Method::Pathfinder => (0..self.draws.len()).cycle().take(count).collect(),
            _ => self.psis().resample(count, &mut rng),
        };
        let rows = chosen.into_iter().flat_map(|draw| self.draws.row(0, draw)).copied().collect();
        Ok(Draws::new(layout.clone(), vec![rows])?.with_metadata(self.draws.metadata().clone()))
    }

    /// Starting points for this many chains, in natural coordinates. They are draws with a finite
    /// density, and repeat after 64.
    pub fn starts(&self, chains: usize) -> Result<Vec<Vec<f64>>> {
        let starts = &self.fitted.sample.starts;
        let first = starts.first().ok_or_else(|| Error::invalid("no early draw has a finite density to start from"))?;
        check_available(chains as f64 * (first.len() + 3) as f64, || format!("starts for {chains} chains"))?;
        Ok(starts.iter().cycle().take(chains).cloned().collect())
    }

    /// The approximation in unconstrained space, if it is one Gaussian there. It is not if effects were
    /// [whitened or integrated out](MeanField::structure).
    pub fn gaussian(&self) -> Option<&Gaussian> {
        self.fitted.gaussian.as_ref()
    }

    /// The number of gradients that went into estimates of the ELBO.
    pub fn gradients(&self) -> usize {
        self.fitted.gradients
    }

    /// The seed that reproduces the result.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl fmt::Display for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}

impl fmt::Debug for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Approximation");
        fields.field("method", &self.method).field("status", &self.status()).field("elbo", &self.elbo());
        fields.field("pareto_k", &self.pareto_k()).finish_non_exhaustive()
    }
}
