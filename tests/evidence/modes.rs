//! SMC as the sampler for modes that no chain can cross between.

use priorwise::Result;
use priorwise::estimate::Smc;

use crate::targets::{assert_agrees, mixture};

fn assert_weighs_modes(dimension: usize, seeds: u64) -> Result<()> {
    let ((model, exact), mut worst) = (mixture(dimension), 0.0_f64);
    for seed in 0..seeds {
        let fit = Smc::default().seed(seed).fit(&model)?;
        let lower = fit.values("x[1]")?.iter().filter(|&&x| x < 0.0).count() as f64 / fit.len() as f64;
        worst = worst.max((lower - 0.3).abs());
        if seed == 0 {
            assert_agrees("SMC", fit.evidence(), exact, 0.1);
            assert!(fit.temperatures().is_sorted() && fit.temperatures().last() == Some(&1.0));
            assert!(fit.verdict().is_converged(), "{}", fit.verdict());
        }
    }
    println!("{dimension} dimensions: the worst error in a weight over {seeds} seeds is {worst:.4}");
    assert!(worst < 0.03, "{worst}");
    Ok(())
}

#[test]
fn modes_twenty_sds_apart_get_their_weights() -> Result<()> {
    assert_weighs_modes(1, 10)?;
    assert_weighs_modes(3, 2)
}

#[test]
#[ignore = "a measurement that takes minutes; run it with --nocapture"]
fn modes_get_their_weights_over_many_seeds() -> Result<()> {
    [(10, 4), (3, 30), (1, 200)].into_iter().try_for_each(|(dimension, seeds)| assert_weighs_modes(dimension, seeds))
}

/// At huge rates the mass and the CDF cancel, and their rounding is a plateau far above the true peak.
#[test]
fn tempering_does_not_trust_a_plateau_of_rounding() {
    use priorwise::model::{Model, Normal, Poisson};
    let counts = [2, 1, 3, 0, 2, 4, 1, 2, 3, 1];
    let with_prior = |sd: f64| {
        let model = Model::build(|m| {
            let mu = m.param("mu", Normal::new(0.0, sd));
            m.observe("y", Poisson::new(mu.exp()).below(4.0), counts);
        });
        Smc::default().particles(800).seed(1).fit(&model.unwrap()).unwrap()
    };
    let (near, far) = (with_prior(3.0), with_prior(100.0));
    assert!(near.evidence().is_reliable(), "{near}");
    let gap = far.mean("mu").unwrap() - near.mean("mu").unwrap();
    assert!(!far.evidence().is_reliable() || gap.abs() < 0.1, "{far}");
}
