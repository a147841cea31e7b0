//! The Kalman filter against dense normal distributions, and against statsmodels.

use priorwise::draws::Draws;
use priorwise::model::*;
use priorwise::{LogDensity, Result};

use crate::assert_refused;
use crate::series::trending;

/// The log likelihood of a model with no parameter that matters, and draws or means of its states and its gaps.
fn solved(system: impl Fn() -> StateSpace) -> Result<(f64, Draws, Draws)> {
    let model = Model::build(|m| {
        m.param("unused", Normal::new(0.0, 1.0));
        system().observe(m, "y", &trending());
        m.predict("states", system().states(&trending()));
        m.predict("completed", system().completed(&trending()));
    })?;
    let simulation = Simulation::new(&model).seed(1);
    let prior = simulation.prior()?;
    Ok((model.log_likelihood(&[0.0]), simulation.expected(&prior)?, simulation.predictive(&prior)?))
}

#[track_caller]
fn assert_near(found: f64, known: f64) {
    assert!((found - known).abs() < 1e-8, "{found}, and not {known}");
}

/// Those of `UnobservedComponents`, `SARIMAX` and `MLEModel`.
#[test]
fn likelihoods_and_smoothed_states_match_statsmodels() -> Result<()> {
    let (likelihood, means, _) = solved(|| {
        (StateSpace::trend([1.0, 0.0], [2.0, 0.5], [0.2, 0.03]) + StateSpace::season(4, 3.0, 0.1)).with_noise(0.7)
    })?;
    assert_near(likelihood, -53.0991430035);
    assert_near(means.mean("states[18,1]")?, 2.9915804656);

    let (likelihood, means, draws) =
        solved(|| StateSpace::arma(Autoregressive::coefficients([0.5, -0.4]), [0.3, 0.5], 1.2).with_mean(3.0))?;
    assert_near(likelihood, -106.0370697903);
    assert_near(means.mean("completed[18]")?, 1.9809472499);
    assert_near(means.mean("completed[39]")?, 5.4106024848);
    let (sd, count) = (f64::sqrt(0.6182272677), draws.len() as f64);
    assert!((draws.mean("completed[18]")? - 1.9809472499).abs() < 4.0 * sd / count.sqrt());
    assert!((draws.sd("completed[18]")? / sd - 1.0).abs() < 4.0 / (2.0 * count).sqrt());
    assert!(draws.sd("states[17,1]")? < 1e-8 && draws.sd("completed[17]")? < 1e-12);

    let predictors = || Expr::from_columns([Expr::from(Vec::from_iter(0..40)).cos(), Expr::from([1.0; 40])]);
    let (likelihood, means, _) = solved(|| StateSpace::regression(predictors(), 2.0, [0.0, 0.3]).with_noise(0.7))?;
    assert_near(likelihood, -91.9749107698);
    assert_near(means.mean("states[18,1]")?, -0.0395079719);
    assert_near(means.mean("states[18,2]")?, 2.9940383026);
    Ok(())
}

/// Two series over four steps, with every matrix a parameter.
#[test]
fn the_likelihood_and_its_gradient_are_those_of_the_dense_normal() -> Result<()> {
    let y = [Some(0.4), None, Some(-1.0), Some(0.3), Some(1.2), None, None, Some(0.8)];
    let known = Vec::from_iter((0..8).filter(|&cell| y[cell].is_some()));
    for (states, is_stationary) in [(1, false), (3, false), (3, true), (9, false)] {
        let build = |is_dense: bool| {
            Model::build(|m| {
                let free = |name: &str, shape: &[usize]| m.params(name, priorwise::Shape::of(shape), Flat::new());
                let (moves, shocks) = (0.2 * free("moves", &[states, states]), free("shocks", &[states, 2]));
                let (design, noise, mean) =
                    (free("design", &[4, 2, states]), free("noise", &[2]).abs(), free("mean", &[4, 2]));
                let (mut centre, mut spread) = (free("centre", &[states]), free("spread", &[states, states]));
                if !is_dense {
                    let system = StateSpace::new(moves, shocks, design).with_noise(noise).with_mean(mean);
                    return if is_stationary { system } else { system.start(centre, spread) }.observe(m, "y", &y);
                }
                // Each state is a matrix times all standard normal values so far.
                let step = |spread: Expr| {
                    Expr::concat([moves.matmul(spread), shocks]).reshape((states, spread.len() / states + 2))
                };
                if is_stationary {
                    (centre, spread) = (0.0 * centre, (0..40).fold(shocks, |spread, _| step(spread)));
                }
                let (width, mut rows) = (spread.len() / states + 6, [(mean, mean); 8]);
                for time in 0..4 {
                    for series in 0..2 {
                        let own = design.at_along(0, time).row(series).reshape((1, states));
                        let loads = Expr::concat([own.matmul(spread), [0.0; 6].into()]).slice(..width);
                        rows[time + 4 * series] = (own.matmul(centre).at(0) + mean.entry(time, series), loads);
                    }
                    (centre, spread) = (moves.matmul(centre), step(spread));
                }
                let loads = Expr::from_rows(known.iter().map(|&cell| rows[cell].1));
                let variances = noise.square().gather(&Vec::from_iter(known.iter().map(|cell| cell / 4)));
                let means = Expr::concat(known.iter().map(|&cell| rows[cell].0));
                let law = MultivariateNormal::new(means, loads.matmul(loads.transpose()).add_diagonal(variances));
                m.observe("y", law, Vec::from_iter(y.into_iter().flatten()));
            })
        };
        let (filtered, dense) = (build(false)?, build(true)?);
        let x = Vec::from_iter((0..dense.space().len()).map(|k| ((k * k) as f64 + 0.5).sin()));
        let [mut own, mut known] = [(); 2].map(|()| vec![0.0; x.len()]);
        assert_near(filtered.gradient(&x, &mut own).unwrap(), dense.gradient(&x, &mut known).unwrap());
        own.iter().zip(known).for_each(|(own, known)| assert_near(*own, known));
    }
    Ok(())
}

#[test]
fn mistakes_are_named() {
    let refused = |system: fn() -> StateSpace, y: &[f64], words: &str| {
        assert_refused(|m| m.simulate("states", system().states(y)), words);
    };
    refused(|| StateSpace::new([1.0, 2.0], 1.0, 1.0), &[1.0], "square matrix");
    refused(|| StateSpace::new(0.5, [1.0, 2.0], 1.0), &[1.0], "there are 1 states");
    refused(|| StateSpace::new(0.5, 1.0, [1.0, 2.0]), &[1.0], "the design");
    refused(|| StateSpace::new(1.0, 1.0, 1.0), &[1.0], "not stationary");
    refused(|| StateSpace::season(1, 1.0, 1.0), &[1.0], "the period is 1");
    refused(|| StateSpace::season(usize::MAX, 1.0, 1.0), &[1.0], "from 2 to 500");
    refused(|| StateSpace::arma(0.5, 0.3, -0.8), &[1.0], "at least 0, but is -0.8");
    refused(|| StateSpace::trend(0.0, 1.0, 1.0).with_noise(-1.0), &[1.0], "at least 0");
    refused(|| StateSpace::regression([1.0, 2.0], 1.0, 0.0), &[1.0; 3], "3 values for 1 series of 2 steps");
    refused(|| StateSpace::trend(0.0, 1.0, 1.0), &[1.0, f64::NAN], "row 2 is not finite");
    refused(|| StateSpace::trend(0.0, 1.0, 1.0), &[], "no value");
    refused(|| StateSpace::trend(0.0, 1.0, 1.0).with_noise([1.0; 3]), &[1.0; 2], "vector of 3");
    for (first_sd, sd) in [(1.0, 0.0), (1e8, 1.0)] {
        let certain = |m: &Builder| {
            StateSpace::trend(0.0, first_sd, sd).with_noise(sd).observe(m, "y", &[1.0, 2.0]);
            0.0.into()
        };
        assert_refused(certain, "add noise, or make the first sds smaller");
    }
}
