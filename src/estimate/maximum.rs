//! The settings of maximum likelihood and of maximum a posteriori estimation.

use priorwise_samplers::density::verify;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::optimize::Maximiser;
use priorwise_samplers::random::seed_or_fresh;
use priorwise_samplers::{LogDensity, Weights};

use super::Estimate;
use crate::error::Result;

macro_rules! maximiser {
    ($(#[$doc:meta])* $name:ident, $weights:expr, $words:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            search: Maximiser,
            seed: Option<u64>,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { search: Maximiser { is_global: true, ..Maximiser::new($weights) }, seed: None }
            }
        }

        impl $name {
            /// Makes the dispersed starts reproducible, at any number of threads.
            pub fn seed(mut self, seed: u64) -> Self {
                self.seed = Some(seed);
                self
            }

            /// The number of starts, which run in parallel: 4 by default.
            pub fn restarts(mut self, restarts: usize) -> Self {
                self.search.restarts = restarts;
                self
            }

            /// The most steps from one start: 10,000 by default.
            pub fn iterations(mut self, iterations: usize) -> Self {
                self.search.iterations = iterations;
                self
            }

            /// The first of the starts, in natural coordinates.
            pub fn start(mut self, start: impl Into<Vec<f64>>) -> Self {
                self.search.start = Some(start.into());
                self
            }

            /// The dimension up to which the curvature is measured: 500 by default. Above it there
            /// are no standard errors, and a ridge across the axes is noticed only if it is straight.
            pub fn curvature_limit(mut self, dimension: usize) -> Self {
                self.search.curvature_limit = dimension;
                self
            }

            /// Finds the maximum. Look at the result's [`status`](Estimate::status).
            pub fn fit<'a>(&self, model: &'a dyn LogDensity) -> Result<Estimate<'a>> {
                fit(model, &self.search, self.seed, $words)
            }
        }
    };
}

maximiser!(
    /// Maximum likelihood. The prior plays no part, except that it must not be zero.
    ///
    /// ```
    /// use priorwise::{Closures, Mle, Space, Support};
    ///
    /// let space = Space::new().scalar("p", Support::Unit);
    /// let coin = Closures::new(space, |_| 0.0, |x| 7.0 * x[0].ln() + 3.0 * (1.0 - x[0]).ln());
    /// let estimate = Mle::default().fit(&coin)?;
    /// assert!((estimate.value("p")? - 0.7).abs() < 1e-6);
    /// assert!((estimate.standard_error("p")? - 0.021_f64.sqrt()).abs() < 1e-5);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    Mle,
    Weights::LIKELIHOOD,
    "maximum likelihood"
);

maximiser!(
    /// The mode of prior times likelihood in natural coordinates, so with no Jacobian. Laplace
    /// priors give exact zeros in a model that has [`l1_terms`](LogDensity::l1_terms).
    Map,
    Weights::NATURAL_POSTERIOR,
    "MAP"
);

fn fit<'a>(
    model: &'a dyn LogDensity,
    search: &Maximiser,
    seed: Option<u64>,
    method: &'static str,
) -> Result<Estimate<'a>> {
    catch_panic(|| {
        let (space, seed) = (model.space(), seed_or_fresh(seed));
        space.validate()?;
        space.require_continuous(method)?;
        let mode = search.run(model, &space, seed)?;
        verify(model, &mode.point.natural)?;
        Estimate::new(model, space, search.clone(), mode, method, seed)
    })
}
