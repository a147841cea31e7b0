//! The settings of each approximation.

use priorwise_samplers::density::verify;
use priorwise_samplers::error::{Result as InferenceResult, catch_panic};
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::variational::{self, ApproximationStatus, Fitted, Settings};
use priorwise_samplers::{LogDensity, Space};

use super::charted::Charted;
use super::{Approximation, Method};
use crate::error::Result;

/// Takes the model, its validated space, the settings and the seed.
type Algorithm<'a> = dyn Fn(&dyn LogDensity, &Space, &Settings, u64) -> InferenceResult<(Method, Fitted)> + 'a;

#[derive(Clone, Debug, Default, PartialEq)]
struct Common {
    settings: Settings,
    seed: Option<u64>,
    ignores_structure: bool,
}

impl Common {
    fn fit(&self, model: &dyn LogDensity, algorithm: &Algorithm) -> Result<Approximation> {
        catch_panic(|| {
            let (space, seed) = (model.space(), seed_or_fresh(self.seed));
            space.validate()?;
            let compiled = model.compiled().filter(|_| !self.ignores_structure && space.require_continuous("").is_ok());
            let structure = compiled.map(|it| it.structure(None)).unwrap_or_default();
            let (method, fitted) = match structure.whole() {
                None => algorithm(model, &space, &self.settings, seed)?,
                Some(chart) => {
                    let charted = Charted { chart: &**chart, model, space: &space };
                    let start = self.settings.start.as_deref().map(|start| charted.enter(start)).transpose()?;
                    let (method, fitted) = algorithm(
                        &charted,
                        &charted.space(),
                        &Settings { start, is_chart: true, ..self.settings },
                        seed,
                    )?;
                    (method, charted.leave(fitted, seed))
                }
            };
            fitted.sample.starts.first().map_or(Ok(()), |draw| verify(model, draw))?;
            Approximation::new(method, model, &space, seed, fitted, structure.whole().map(|chart| chart.describe()))
        })
    }
}

macro_rules! common_setters {
    ($restarts:ident) => {
        /// Makes the result reproducible, at any number of threads.
        pub fn seed(mut self, seed: u64) -> Self {
            self.common.seed = Some(seed);
            self
        }

        /// The number of draws to return: 1,000 by default.
        pub fn draws(mut self, draws: usize) -> Self {
            self.common.settings.draws = draws;
            self
        }

        /// The number of dispersed starts, which run in parallel: 4 by default.
        pub fn $restarts(mut self, count: usize) -> Self {
            self.common.settings.restarts = count;
            self
        }

        /// The most steps of one optimisation: 10,000 by default.
        pub fn iterations(mut self, iterations: usize) -> Self {
            self.common.settings.iterations = iterations;
            self
        }

        /// Whether the Gaussian effects of a built model are whitened or integrated out, as they are by default.
        pub fn structure(mut self, is_used: bool) -> Self {
            self.common.ignores_structure = !is_used;
            self
        }

        /// The first of the starts, in natural coordinates.
        pub fn start(mut self, start: impl Into<Vec<f64>>) -> Self {
            self.common.settings.start = Some(start.into());
            self
        }
    };
}

/// Mean-field variational inference, with no learning rate to choose.
///
/// It fits independent Gaussians in unconstrained space. A model that has closed-form updates is
/// fitted by those instead, and may then have integer parameters.
///
/// ```
/// use priorwise::{Closures, MeanField, Space, Support};
///
/// let space = Space::new().scalar("mu", Support::Real);
/// let model = Closures::new(space, |x| -0.5 * x[0] * x[0], |x| -0.5 * (2.0 - x[0]).powi(2));
/// let approximation = MeanField::default().seed(1).fit(&model)?;
/// assert!(approximation.is_converged());
/// assert!((approximation.summary()["mu"].mean - 1.0).abs() < 0.1);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeanField {
    common: Common,
    is_gaussian: bool,
}

impl MeanField {
    common_setters!(restarts);

    /// The Monte Carlo error allowed in a mean or an sd, as a share of that sd: 0.02 by default.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.common.settings.tolerance = tolerance;
        self
    }

    /// The dimension up to which linear-response sds are computed: 100 by default. They cost 64
    /// gradients for each dimension.
    pub fn linear_response_limit(mut self, dimension: usize) -> Self {
        self.common.settings.linear_response_limit = dimension;
        self
    }

    /// Fits Gaussians even if the model has closed-form updates.
    pub fn gaussian(mut self, is_gaussian: bool) -> Self {
        self.is_gaussian = is_gaussian;
        self
    }

    /// Approximates the posterior of `model`.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<Approximation> {
        self.common.fit(model, &|model, space, settings, seed| {
            // Closed-form updates take no start, and crawl along narrow ridges.
            let has_choice = space.require_continuous("").is_ok();
            if !(self.is_gaussian || has_choice && settings.start.is_some())
                && let Some(fitted) = variational::coordinate_ascent(model, space, settings, seed)?
                && (fitted.status == ApproximationStatus::Converged || !has_choice)
            {
                return Ok((Method::CoordinateAscent, fitted));
            }
            Ok((Method::MeanField, variational::mean_field(model, space, settings, seed)?))
        })
    }
}

/// Variational inference with one Gaussian of any covariance, in up to 2,000 dimensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FullRank {
    common: Common,
}

impl FullRank {
    common_setters!(restarts);

    /// The Monte Carlo error allowed in a mean or an sd, as a share of that sd: 0.02 by default.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.common.settings.tolerance = tolerance;
        self
    }

    /// Approximates the posterior of `model`.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<Approximation> {
        self.common.fit(model, &|model, space, settings, seed| {
            Ok((Method::FullRank, variational::full_rank(model, space, settings, seed)?))
        })
    }
}

/// The Laplace approximation: the Gaussian with the posterior's mode and curvature in
/// unconstrained space, in up to 2,000 dimensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaplaceMethod {
    common: Common,
}

impl LaplaceMethod {
    common_setters!(restarts);

    /// Approximates the posterior of `model`. It is an error if that has no smooth peak.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<Approximation> {
        self.common.fit(model, &|model, space, settings, seed| {
            Ok((Method::Laplace, variational::laplace(model, space, settings, seed)?))
        })
    }
}

/// Multi-path Pathfinder: the best Gaussian along each of several L-BFGS paths, and draws from
/// their mixture that are already resampled by importance.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pathfinder {
    common: Common,
}

impl Pathfinder {
    common_setters!(paths);

    /// Approximates the posterior of `model`.
    pub fn fit(&self, model: &dyn LogDensity) -> Result<Approximation> {
        self.common.fit(model, &|model, space, settings, seed| {
            Ok((Method::Pathfinder, variational::pathfinder(model, space, settings, seed)?))
        })
    }
}
