//! Every family's draws against its own CDF, at extreme parameters.

use priorwise::Result;
use priorwise::distributions::families::*;
use priorwise::distributions::*;
use priorwise::rand::RngExt;

use crate::{assert_close, assert_mean, rng};

const DRAWS: usize = 4000;
const LEVELS: [f64; 7] = [0.002, 0.02, 0.2, 0.5, 0.8, 0.98, 0.998];

const SHAPES: &[f64] = &[1e-300, 1e-9, 1e-3, 0.5, 1.0, 30.0, 1e7, 1e15, 1e20];
const SCALES: &[f64] = &[1e-50, 1.0, 1e50];
const LOCATIONS: &[f64] = &[0.0, -1e9];
const TRIALS: &[f64] = &[1.0, 40.0, 1e4, 1e9, 1e13, 1e15, 9e15];
const CHANCES: &[f64] = &[1e-300, 6e-17, 2.5e-16, 3e-15, 1e-13, 1e-8, 0.002, 0.5, 1.0 - 1e-9, 1.0 - 3e-16, 1.0];
const LOGS: &[f64] = &[-800.0, -36.0, -33.0, -3.0, 0.0, 2.6, 20.0, 32.0, 36.0, 600.0, 800.0];
const MEANS: &[f64] = &[0.0, 1e-300, 0.01, 11.9, 12.0, 100.0, 1e6, 1e11, 9e13, 3e15, 1e20, 1e300];

/// Whether a count of `DRAWS` tries is credible at a chance within `low..=high`. Chernoff's bound puts
/// a false alarm under 1e-7.
fn is_credible(count: usize, low: f64, high: f64) -> bool {
    let share = count as f64 / DRAWS as f64;
    let chance = share.max(low).min(high);
    let term = |share: f64, chance: f64| if share == 0.0 { 0.0 } else { share * (share / chance).ln() };
    !(low + high).is_nan() && DRAWS as f64 * (term(share, chance) + term(1.0 - share, 1.0 - chance)) < 17.0
}

/// Whether `draw` follows `cdf` at each quantile, up to the rounding of a value.
fn follows(draw: impl FnMut() -> f64, cdf: impl Fn(f64) -> f64, quantile: impl Fn(f64) -> f64, slack: f64) -> bool {
    let draws: Vec<f64> = std::iter::repeat_with(draw).take(DRAWS).collect();
    let is_right_at = |level: f64| {
        let x = quantile(level).clamp(-1e250, 1e250);
        let x = if x.abs() < 1e-250 { 1e-250 } else { x };
        let [low, high] = [-slack, slack].map(|slack| cdf(x + slack * x.abs()));
        is_credible(draws.iter().filter(|&&draw| draw <= x).count(), low - 1e-9, high + 1e-9)
    };
    !draws.iter().any(|draw| draw.is_nan()) && LEVELS.into_iter().all(is_right_at)
}

/// The members of a family, on this grid of parameters, whose draws are wrong.
fn wrong<F: Family<N>, const N: usize>(_: F, grid: [&[f64]; N]) -> Vec<String> {
    let parameters = |mut number: usize| {
        grid.map(|values| {
            let value = values[number % values.len()];
            number /= values.len();
            value
        })
    };
    let all = (0..grid.iter().map(|values| values.len()).product()).map(parameters);
    let members = all.map(|parameters| Univariate::<F, N>::from_parameters(parameters).unwrap());
    let mut rng = rng();
    let is_wrong = |it: &Univariate<F, N>| {
        let slack = if F::IS_DISCRETE && it.quantile(0.999) < 1e12 { 0.0 } else { 1e-13 };
        !follows(|| it.draw(&mut rng), |x| it.cdf(x), |p| it.quantile(p), slack)
    };
    members.filter(is_wrong).map(|member| member.to_string()).collect()
}

#[test]
fn a_rare_event_in_many_trials() -> Result<()> {
    assert_mean(rng().sample_iter(Binomial::new(1e15 as u64, 2.5e-16)?).take(20_000), 0.25, "binomial");
    // Here the mass is in the distance from the number of trials.
    let nearly_all = BinomialLogit::new(1e15 as u64, 36.0)?;
    assert_mean(rng().sample_iter(nearly_all).take(20_000).map(|x| 1e15 - x), 1e15 * (-36.0_f64).exp(), nearly_all);
    let counts = rng().sample_iter(Multinomial::new(1e15 as u64, &[1.0, 1.5e-16, 1e-17])?).take(20_000);
    assert_mean(counts.map(|counts| counts[1]), 0.15, "multinomial");
    let counts = rng().sample_iter(DirichletMultinomial::new(1e15 as u64, &[2e16, 3.0])?).take(20_000);
    assert_mean(counts.map(|counts| counts[1]), 0.15, "Dirichlet-multinomial");
    Ok(())
}

#[test]
fn counts_follow_their_cdf() {
    let shapes = &[1e-300, 1e-3, 1.0, 30.0, 1e15][..];
    let wrong = [
        wrong(BernoulliFamily, [CHANCES]),
        wrong(BernoulliLogitFamily, [LOGS]),
        wrong(BinomialFamily, [TRIALS, CHANCES]),
        wrong(BinomialLogitFamily, [TRIALS, LOGS]),
        wrong(PoissonFamily, [MEANS]),
        wrong(PoissonLogFamily, [LOGS]),
        wrong(GeometricFamily, [CHANCES]),
        wrong(NegativeBinomialFamily, [MEANS, SHAPES]),
        wrong(NegativeBinomialLogFamily, [LOGS, SHAPES]),
        wrong(BetaBinomialFamily, [&[40.0, 1e15], shapes, shapes]),
        wrong(BetaGeometricFamily, [SHAPES, SHAPES]),
    ];
    assert!(wrong.iter().all(Vec::is_empty), "{wrong:#?}");
}

#[test]
fn continuous_draws_follow_their_cdf() {
    let wrong = [
        wrong(GammaFamily, [SHAPES, SCALES]),
        wrong(InverseGammaFamily, [SHAPES, SCALES]),
        wrong(BetaFamily, [SHAPES, SHAPES]),
        wrong(StudentTFamily, [SHAPES, LOCATIONS, SCALES]),
        wrong(HalfStudentTFamily, [SHAPES, SCALES]),
        wrong(WeibullFamily, [SHAPES, SCALES]),
        wrong(FrechetFamily, [SHAPES, SCALES]),
        wrong(ExGaussianFamily, [&[0.0], &[1e-3, 1.0, 30.0], &[1e-3, 1.0, 30.0]]),
        wrong(SkewNormalFamily, [&[0.0], SCALES, &[-1e6, -2.0, 0.0, 0.3, 50.0]]),
        wrong(LomaxFamily, [SHAPES, SCALES]),
        wrong(ParetoFamily, [SCALES, SHAPES]),
        wrong(LogNormalFamily, [&[-600.0, 0.0, 600.0], &[1e-9, 1.0, 1e3]]),
        wrong(NormalFamily, [LOCATIONS, SCALES]),
        wrong(CauchyFamily, [LOCATIONS, SCALES]),
        wrong(LaplaceFamily, [LOCATIONS, SCALES]),
        wrong(LogisticFamily, [LOCATIONS, SCALES]),
        wrong(GumbelFamily, [LOCATIONS, SCALES]),
        wrong(UniformFamily, [LOCATIONS, SCALES]),
        wrong(ExponentialFamily, [SCALES]),
        wrong(HalfNormalFamily, [SCALES]),
        wrong(HalfCauchyFamily, [SCALES]),
    ];
    assert!(wrong.iter().all(Vec::is_empty), "{wrong:#?}");
}

#[test]
fn shapes_at_the_ends_of_the_numbers_keep_their_shares() -> Result<()> {
    for unit in [1e-310, 5.9e307] {
        let mean = rng().sample_iter(Beta::new(unit, 3.0 * unit)?).take(DRAWS).sum::<f64>() / DRAWS as f64;
        assert!((mean - 0.25).abs() < 4.5 * (0.25 * 0.75 / DRAWS as f64).sqrt(), "{unit:e}: {mean}");
    }
    assert_mean(rng().sample_iter(Dirichlet::new(&[1e-310, 3e-310])?).take(DRAWS).map(|p| p[0]), 0.25, "Dirichlet");
    Ok(())
}

#[test]
fn truncated_draws_follow_their_cdf() -> Result<()> {
    fn check<F: Family<N>, const N: usize>(whole: Univariate<F, N>, lower: f64, upper: f64) -> Result<()> {
        let (cut, mut rng) = (whole.truncated(lower, upper)?, rng());
        let slack = if F::IS_DISCRETE { 0.0 } else { 1e-15 };
        assert!(follows(|| cut.draw(&mut rng), |x| cut.cdf(x), |p| cut.quantile(p), slack), "{cut:?}");
        Ok(())
    }
    check(Gamma::new(0.001, 0.001)?, 1e-3, 1.0)?;
    check(Gamma::new(1e15, 1.0)?, 1e15 + 5e7, f64::INFINITY)?;
    check(Beta::new(1e-10, 1e-10)?, 0.001, 0.9)?;
    check(StudentT::new(0.1, 0.0, 1.0)?, 1e100, f64::INFINITY)?;
    check(Poisson::new(1e-20)?, 1.0, f64::INFINITY)?;
    check(Poisson::new(1e6)?, 0.0, 10.0)?;
    check(Binomial::new(1e15 as u64, 2.5e-16)?, 1.0, 5.0)
}

#[test]
fn a_truncation_to_a_sliver_or_a_remote_tail_keeps_its_shape() -> Result<()> {
    for whole in [Normal::new(0.0, 1e15)?, Normal::new(3e20, 1e20)?] {
        let flat = whole.truncated(1.0, 3.0)?;
        assert_close(flat.log_density(2.0), 0.5_f64.ln(), 1e-9, whole);
        assert_close(flat.cdf(1.5), 0.25, 1e-9, whole);
        assert_mean(rng().sample_iter(flat).take(DRAWS).map(|x| x * x), 13.0 / 3.0, whole);
    }
    // This far out, the excess over the bound is exponential.
    for (mean, lower, upper) in [(-1e9, 0.0, f64::INFINITY), (1e9, f64::NEG_INFINITY, 0.0)] {
        let tail = Normal::new(mean, 1.0)?.truncated(lower, upper)?;
        assert_close(tail.log_density(-1.0 / mean), 1e9_f64.ln() - 1.0, 1e-9, mean);
        assert_close(tail.log_survival(tail.quantile(0.9)), 0.1_f64.ln(), 1e-9, mean);
        assert_mean(rng().sample_iter(tail).take(DRAWS), -1.0 / mean, mean);
    }
    Ok(())
}
