//! Every sampler on every conjugate model.

use priorwise::conjugate::GammaPoisson;
use priorwise::distributions::Gamma;
use priorwise::verify::against_exact;
use priorwise::{Gibbs, Metropolis, Nuts, Result, Sampling};

use crate::models::{Case, all};

/// Runs once with the default stopping rule, and once for long enough to show an error of 0.1 sd.
fn check(sampler: impl Into<Gibbs<'static>> + Clone, long_draws: usize, thin: usize) -> Result<()> {
    for Case { name, model, marginals, .. } in all()? {
        let sampling = || Sampling::new(&*model).with(sampler.clone().into()).seed(1);
        let agreement = against_exact(sampling().run()?.draws(), &marginals)?;
        assert!(agreement.passed(), "{name}, by default\n{agreement}");
        let agreement = against_exact(sampling().draws(long_draws).thin(thin).run()?.draws(), &marginals)?;
        assert!(agreement.passed() && agreement.least_ess() > 2025.0, "{name}\n{agreement}");
    }
    Ok(())
}

#[test]
fn metropolis() -> Result<()> {
    check(Metropolis::default(), 4000, 10)
}

#[test]
fn gibbs() -> Result<()> {
    check(Gibbs::default(), 4000, 3)
}

#[test]
fn nuts() -> Result<()> {
    check(Nuts::default(), 4000, 1)
}

#[test]
fn a_vague_gamma_prior_is_right_or_fails_the_verdict() -> Result<()> {
    let vague = GammaPoisson::new(Gamma::new(0.001, 0.001)?);
    // With no event seen, nearly half of the posterior lies below the least `f64`.
    let (informed, underflowing) = (vague.clone().observe(&[3.0, 1.0])?, vague.observe(&[0.0])?);
    for sampler in [|| Metropolis::default().into(), Gibbs::default, || Nuts::default().into()] {
        let fit = Sampling::new(&informed).with(sampler()).seed(1).run()?;
        let agreement = against_exact(fit.draws(), &informed.marginals())?;
        assert!(agreement.passed(), "{agreement}");
        let fit = Sampling::new(&underflowing).with(sampler()).draws(10_000).seed(1).run()?;
        assert!(!fit.verdict().is_converged(), "{}", fit.summary());
    }
    Ok(())
}
