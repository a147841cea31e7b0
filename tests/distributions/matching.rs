//! Moment matching and score matching.

use priorwise::distributions::*;
use priorwise::estimate::{Matched, MomentMatching, ScoreMatching};
use priorwise::math::Real;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;
use priorwise::samplers::Weights;
use priorwise::samplers::optimize::{Maximiser, OptimumStatus};
use priorwise::{Closures, LogDensity, Result, Space, Support};

use crate::multivariate::{CENTRE, scale};
use crate::{assert_close, assert_mean, assert_refused, rng};

fn sample(distribution: impl priorwise::rand::distr::Distribution<f64>, count: usize) -> DMatrix<f64> {
    DMatrix::from_iterator(count, 1, rng().sample_iter(distribution).take(count))
}

fn shape_and_rate() -> Space {
    Space::new().scalar("shape", Support::Positive).scalar("rate", Support::Positive)
}

#[track_caller]
fn assert_found(matched: &Matched, expected: &[f64], tolerance: f64) {
    assert_eq!(matched.status(), &OptimumStatus::Converged, "{matched}");
    matched
        .values()
        .iter()
        .zip(expected)
        .for_each(|(&found, &expected)| assert_close(found, expected, tolerance, matched));
}

#[test]
fn closed_forms_give_back_the_moments() -> Result<()> {
    macro_rules! check {
        ($($family:ident),+) => {$(
            let matched = $family::from_moments(0.3, 0.02).or_else(|_| $family::from_moments(0.3, 0.5))?;
            assert_close(matched.mean(), 0.3, 1e-13, matched);
            assert!(matched.parameters().len() == 1 || [0.02, 0.5].iter().any(|v| (matched.variance() - v).abs() < 1e-13));
        )+};
    }
    check!(Normal, LogNormal, HalfNormal, Laplace, Logistic, Gumbel, Uniform, Exponential, Gamma, InverseGamma, Beta);
    check!(Pareto, Bernoulli, Poisson, Geometric, NegativeBinomial);
    assert_eq!(Normal::match_moments(&[1e15 - 1.0, 1e15 + 1.0])?, Normal::new(1e15, 1.0)?);
    let shares = Dirichlet::match_moments(&DMatrix::from_column_slice(3, 2, &[0.1, 0.3, 0.6, 0.9, 0.7, 0.4]))?;
    assert_close(
        shares.concentrations()[0],
        Beta::match_moments(&[0.1, 0.3, 0.6])?.parameters()[0],
        1e-13,
        "Dirichlet",
    );
    Ok(())
}

#[test]
fn moments_that_no_member_has_are_refused() {
    assert_refused(Beta::from_moments(0.5, 0.3), "no Beta has mean 0.5 and variance 0.3");
    assert_refused(NegativeBinomial::match_moments(&[2.0, 3.0]), "no NegativeBinomial has");
    assert_refused(Gamma::match_moments(&[2.0, -1.0, 9.0]), "element 2");
    assert_refused(Poisson::match_moments(&[2.5]), "element 1");
    assert_refused(Normal::match_moments(&[]), "needs data");
    assert_refused(
        MultivariateNormal::match_moments(&DMatrix::from_fn(9, 2, |i, j| (i * (j + 2)) as f64 / 7.0)),
        "combination",
    );
}

#[test]
fn an_exponential_family_has_the_data_moments_at_its_mle() -> Result<()> {
    let data = sample(Gamma::new(3.0, 2.0)?, 300);
    let log_likelihood =
        |x: &[f64]| Gamma::new(x[0], x[1]).map_or(f64::NAN, |gamma| data.map(|y| gamma.log_density(y)).sum());
    let model = Closures::new(shape_and_rate(), |_| 0.0, log_likelihood);
    let mle = Maximiser::new(Weights::LIKELIHOOD).run(&model, &model.space(), 1)?.point.natural;
    let statistics = DMatrix::from_fn(300, 2, |row, column| if column == 0 { data[row] } else { data[row].ln() });
    let moments = |x: &[f64], out: &mut [f64]| out.copy_from_slice(&[x[0] / x[1], x[0].digamma() - x[1].ln()]);
    let mut at_mle = [0.0; 2];
    moments(&mle, &mut at_mle);
    (0..2).for_each(|column| assert_close(at_mle[column], statistics.column(column).mean(), 1e-6, column));

    let matched = MomentMatching::default().seed(1).fit(&shape_and_rate(), &statistics, moments)?;
    assert_found(&matched, &mle, 1e-5);
    assert!(matched.loss() < 1e-8);
    Ok(())
}

#[test]
fn numerical_matching_holds_at_any_scale_and_names_what_it_cannot_identify() -> Result<()> {
    for rate in [1e-6, 1.0, 1e6] {
        let data = sample(Gamma::new(3.0, rate)?, 200);
        let powers = DMatrix::from_fn(200, 2, |row, column| data[row].powi(column as i32 + 1));
        let moments =
            |x: &[f64], out: &mut [f64]| out.copy_from_slice(&[x[0] / x[1], x[0] * (x[0] + 1.0) / x[1] / x[1]]);
        let matching = MomentMatching::default().seed(1);
        assert_found(
            &matching.fit(&shape_and_rate(), &powers, moments)?,
            &Gamma::match_moments(data.as_slice())?.parameters(),
            1e-5,
        );
        let one_moment = matching.fit(&shape_and_rate(), &data, |x, out| out[0] = x[0] / x[1])?;
        assert!(matches!(one_moment.status(), OptimumStatus::FlatRidge(_)), "{one_moment}");
    }
    Ok(())
}

#[test]
fn score_matching_a_normal_gives_its_mle() -> Result<()> {
    let space = Space::new().scalar("mean", Support::Real).scalar("sd", Support::Positive);
    for (mean, sd, rows) in [(1.0, 2.0, 200), (5e4, 1e3, 200), (1e-4, 1e-5, 200), (1.0, 2.0, 50_000)] {
        let data = sample(Normal::new(mean, sd)?, rows);
        let matched = ScoreMatching::default()
            .seed(1)
            .fit(&space, &data, |theta, x| -0.5 * ((x[0] - theta[0]) / theta[1]).square())?;
        assert_found(&matched, &Normal::match_moments(data.as_slice())?.parameters(), 1e-5);
    }

    let rows: Vec<Vec<f64>> = rng().sample_iter(MultivariateNormal::new(&CENTRE, &scale())?).take(100).collect();
    let data = DMatrix::from_fn(100, 2, |row, column| rows[row][column]);
    let space = Space::new().vector("mean", 2, Support::Real).vector("precision", 3, Support::Real);
    let matched = ScoreMatching::default().seed(1).fit(&space, &data, |theta, x| {
        let (a, b) = (x[0] - theta[0], x[1] - theta[1]);
        -0.5 * (theta[2] * a * a + 2.0 * theta[3] * a * b + theta[4] * b * b)
    })?;
    let mle = MultivariateNormal::match_moments(&data)?;
    let precision = mle.covariance().try_inverse().unwrap();
    assert_found(&matched, &[mle.mean()[0], mle.mean()[1], precision[0], precision[1], precision[3]], 1e-5);
    Ok(())
}

#[test]
fn score_matching_handles_bounded_and_heavy_tailed_data() -> Result<()> {
    // On the log scale, the score equations of a gamma are those of its mean and variance.
    let data = sample(Gamma::new(0.8, 2.0)?, 300);
    let positive = ScoreMatching::default().support(Support::Positive).seed(1);
    let matched = positive.fit(&shape_and_rate(), &data, |theta, x| (theta[0] - 1.0) * x[0].ln() - theta[1] * x[0])?;
    assert_found(&matched, &Gamma::match_moments(data.as_slice())?.parameters(), 1e-5);

    let (data, space) = (sample(Cauchy::new(0.0, 2.0)?, 20 * 400), Space::new().scalar("scale", Support::Positive));
    let estimates = (0..20).map(|part| {
        let matching = ScoreMatching::default().seed(1).restarts(1);
        matching.fit(&space, &data.rows(400 * part, 400).into(), |theta, x| -(x[0] / theta[0]).square().ln_1p())
    });
    let estimates: Vec<f64> = estimates.map(|matched| matched.unwrap().values()[0]).collect();
    assert!(estimates.iter().all(|scale| (1.0..4.0).contains(scale)), "{estimates:?}");
    assert_mean(estimates, 2.0, "the Cauchy scale");

    assert_refused(positive.fit(&space, &data, |_, _| 0.0), "lies outside Positive");
    assert_refused(positive.fit(&space, &DMatrix::repeat(5, 1, 2.0), |_, _| 0.0), "must vary");
    assert_refused(positive.fit(&space, &data.abs(), |_, x| x[1]), "panicked");
    Ok(())
}

#[test]
fn score_matching_finds_data_far_from_zero() -> Result<()> {
    let space = Space::new().scalar("mean", Support::Real).scalar("sd", Support::Positive);
    for (mean, sd) in [(1e5, 1.0), (-1e6, 1.0), (1.7e9, 30.0), (1.0, 1e-8), (1e9, 1.0)] {
        let data = sample(Normal::new(mean, sd)?, 50);
        let [mean, sd] = Normal::match_moments(data.as_slice())?.parameters();
        for seed in 0..5 {
            let matching = ScoreMatching::default().seed(seed);
            let matched = matching.fit(&space, &data, |theta, x| -0.5 * ((x[0] - theta[0]) / theta[1]).square())?;
            assert_found(&matched, &[mean, sd], 1e-3);
            assert!((matched.values()[0] - mean).abs() < 1e-3 * sd, "{matched}");
        }
    }
    Ok(())
}

#[test]
fn score_matching_resolves_features_far_narrower_than_the_data() -> Result<()> {
    // Two Cauchy clusters, whose distance sets the spread of the data.
    let (near, space) = (sample(Cauchy::new(0.0, 1.0)?, 400), Space::new().scalar("scale", Support::Positive));
    let density = |scale: f64, x: f64| -(x / scale).square().ln_1p();
    let matching = ScoreMatching::default().seed(1);
    let alone = matching.fit(&space, &near, |theta, x| density(theta[0], x[0]))?;
    let apart = near.map_with_location(|row, _, x| x + if row % 2 == 0 { 300.0 } else { -300.0 });
    let matched = matching.fit(&space, &apart, |theta, x| density(theta[0], x[0].abs() - 300.0))?;
    assert_found(&matched, alone.values(), 0.02);
    Ok(())
}
