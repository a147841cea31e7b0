//! Draws and the evidence by tempered sequential Monte Carlo.

use std::fmt;
use std::ops::Deref;

use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::smc::{Scheme, Tempering};
use priorwise_samplers::{Gibbs, LogDensity, Reporting};

use super::{Evidence, RETAINED, plan_moves};
use crate::diagnostics::coarse_grid;
use crate::draws::{Draws, LOG_DENSITY, Layout, Metadata};
use crate::error::Result;

/// Sequential Monte Carlo from the prior to the posterior. It gives the evidence, and draws that
/// weigh separate modes rightly. The model must have a [`prior`](LogDensity::prior).
///
/// The temperatures, the kernels' tuning and the number of moves all adapt. See
/// [`samplers::smc`](priorwise_samplers::smc) for the method.
///
/// ```
/// use priorwise::{conjugate::NormalMean, distributions::Normal, estimate::Smc};
/// let model = NormalMean::new(Normal::new(0.0, 1.0)?, 1.0)?.observe(&[0.0])?;
/// let fit = Smc::default().seed(1).fit(&model)?;
/// assert!((fit.evidence().log_evidence() + 1.2655).abs() < 0.03);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone)]
pub struct Smc<'a> {
    tempering: Tempering,
    particles: usize,
    plan: Option<Gibbs<'a>>,
    seed: Option<u64>,
}

impl Default for Smc<'_> {
    fn default() -> Self {
        let tempering = Tempering {
            islands: 16,
            particles: 0,
            retained: RETAINED,
            transitions: None,
            passage: Scheme::Resampled,
            may_propose: true,
        };
        Self { tempering, particles: 8000, plan: None, seed: None }
    }
}

impl<'a> Smc<'a> {
    /// The number of particles, which is rounded up to fill the islands equally. The default is 8,000.
    pub fn particles(self, particles: usize) -> Self {
        Self { particles, ..self }
    }

    /// The number of separate populations, at least 4. They run in parallel, their spread gives the
    /// standard error, and each becomes a chain of the draws. The default is 16.
    pub fn islands(self, islands: usize) -> Self {
        Self { tempering: Tempering { islands, ..self.tempering }, ..self }
    }

    /// The share of the effective sample size that each rise in temperature leaves, from 0.1 to
    /// 0.999. The default is 0.6.
    pub fn retained(self, retained: f64) -> Self {
        Self { tempering: Tempering { retained, ..self.tempering }, ..self }
    }

    /// The transitions of each particle at each temperature. By default, as many as it takes to
    /// forget its parent, up to 256.
    pub fn transitions(self, transitions: usize) -> Self {
        Self { tempering: Tempering { transitions: Some(transitions), ..self.tempering }, ..self }
    }

    /// The sampler that moves the particles. By default they take independent proposals while they are nearly
    /// Gaussian. Otherwise continuous parameters get Metropolis up to 6 dimensions (2 in a built model) and NUTS above,
    /// and integers get Gibbs.
    pub fn with(self, sampler: impl Into<Gibbs<'a>>) -> Self {
        Self { plan: Some(sampler.into()), ..self }
    }

    /// Makes the run repeatable.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Carries the particles to the posterior.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<SmcFit> {
        let (sweep, seed) = (plan_moves(model, self.plan.as_ref(), "SMC")?, seed_or_fresh(self.seed));
        let particles = self.particles.div_ceil(self.tempering.islands.max(1));
        let mut population =
            Tempering { particles, may_propose: self.plan.is_none(), ..self.tempering }.run(&sweep, seed)?;
        let of_islands: Vec<f64> = population.log_weights().map(|equal| equal[0]).collect();
        let mut evidence = Evidence::of_tempering("SMC", &of_islands, &population, seed);
        evidence.standard_error = evidence.standard_error.max(population.variance_by_stage().sqrt());
        let space = sweep.space();
        let chains = population.rows(|chain, rows| {
            rows.push(chain.log_density()?);
            for parameter in space.parameters().iter().filter(|each| each.reporting != Reporting::Dropped) {
                rows.extend_from_slice(&chain.point().natural[parameter.natural.clone()]);
            }
            let start = rows.len();
            rows.resize(start + space.recorded_len(), f64::NAN);
            chain.record(&mut rows[start..]);
            Ok(())
        })?;
        let metadata = Metadata { seed: Some(seed), sampler: Some("SMC".into()), ..Metadata::default() };
        let draws = Draws::new(Layout::of(space, &[LOG_DENSITY]), chains)?.with_metadata(metadata);
        evidence.doubts.extend(coarse_grid(&draws));
        Ok(SmcFit { draws, evidence, temperatures: population.temperatures().into() })
    }
}

/// Equally weighted draws with the evidence. It dereferences to its [`Draws`], which have a chain for
/// each island, so that R-hat shows whether the islands agree.
#[derive(Clone, Debug, PartialEq)]
pub struct SmcFit {
    draws: Draws,
    evidence: Evidence,
    temperatures: Vec<f64>,
}

impl SmcFit {
    /// The draws.
    pub fn draws(&self) -> &Draws {
        &self.draws
    }

    /// The draws, without a copy.
    pub fn into_draws(self) -> Draws {
        self.draws
    }

    /// The evidence. Any doubt on it holds for the draws too.
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// The powers of the likelihood that were visited, from 0 to 1.
    pub fn temperatures(&self) -> &[f64] {
        &self.temperatures
    }
}

impl Deref for SmcFit {
    type Target = Draws;

    fn deref(&self) -> &Draws {
        &self.draws
    }
}

impl fmt::Display for SmcFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.summary().to_string().trim_end(), self.evidence)
    }
}
