//! The whole distribution of correlated draws against an exact posterior.

use nalgebra::DMatrix;
use priorwise_samplers::Stream;
use rand::{RngExt, SeedableRng};

use super::exact::LEAST_ESS;
use super::verification::{Check, Verification};
use crate::conjugate::Marginal;
use crate::diagnostics::ess_mean;
use crate::draws::Draws;
use crate::error::{Error, Result};

/// Tests whether draws follow the exact marginals in location, spread, skew, tails and the largest
/// gap between the CDFs.
///
/// The exact CDF turns right draws into uniform ranks. Each feature of those gets its own effective
/// sample size, since a chain can forget its sign much sooner than its size. A test that assumes
/// independence, such as Kolmogorov and Smirnov's, would fail a right chain. Fewer than 100
/// effective draws fail too, as they show nothing.
///
/// ```
/// use priorwise::{Sampling, conjugate::BetaBernoulli, distributions::Beta, verify::against_distribution};
/// let model = BetaBernoulli::new(Beta::new(1.0, 1.0)?).observe_summary(7, 3)?;
/// let fit = Sampling::new(&model).seed(1).run()?;
/// let outcome = against_distribution(&fit, &model.marginals())?;
/// assert!(outcome.passed(), "{outcome}");
/// # Ok::<(), priorwise::Error>(())
/// ```
pub fn against_distribution(draws: &Draws, marginals: &[Marginal]) -> Result<Verification> {
    if marginals.is_empty() || draws.is_empty() {
        return Err(Error::invalid("the test needs at least one draw and one exact marginal"));
    }
    // This only spreads a discrete value over its step of the CDF, so one stream serves every call.
    let mut rng = Stream::seed_from_u64(u64::MAX);
    let (mut checks, mut obstacle) = (Vec::new(), None);
    for marginal in marginals {
        let (name, values) = (marginal.name(), draws.values(marginal.name())?);
        let mut rank = |&x: &f64| match marginal.cdf(x.next_down()).zip(marginal.cdf(x)) {
            None => Err(Error::invalid(format!("the CDF of `{name}` is not known; `against_exact` takes moments"))),
            Some((below, up_to)) if (below + up_to).is_nan() => {
                Err(Error::invalid(format!("the CDF of `{name}` is NaN at the draw {x}")))
            }
            Some((below, up_to)) => Ok(below + (up_to - below) * rng.random::<f64>()),
        };
        let ranks = values.iter().map(&mut rank).collect::<Result<Vec<f64>>>()?;
        checks.extend(Check::of_uniformity(name, &ranks, |scores| {
            let ess = ess_mean(&DMatrix::from_column_slice(draws.chain_len(), draws.chain_count(), scores));
            let ess = ess.unwrap_or(0.0);
            if ess < LEAST_ESS {
                obstacle = Some(format!("`{name}` has an ESS of {ess:.0}, so the chains are stuck or too short"));
            }
            ess
        }));
    }
    Ok(Verification::new(checks, obstacle, None))
}
