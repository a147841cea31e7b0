//! An approximation is trusted, and resampled, only where that gives the posterior.

use priorwise::model::{Categorical, Flat, Model, Normal, Uniform};
use priorwise::{Approximation, FullRank, LaplaceMethod, LogDensity, MeanField, Pathfinder, Result};

use crate::targets::{Chain, Regression, Response, assert_relative, flat, gamma, normal, reals, rng, two_modes};

pub type Method = fn(&dyn LogDensity, u64) -> Result<Approximation>;

pub const METHODS: [Method; 5] = [
    |model, seed| MeanField::default().seed(seed).fit(model),
    |model, seed| MeanField::default().gaussian(true).seed(seed).fit(model),
    |model, seed| Pathfinder::default().seed(seed).fit(model),
    |model, seed| FullRank::default().seed(seed).fit(model),
    |model, seed| LaplaceMethod::default().seed(seed).fit(model),
];

/// How many of `seeds` each method resamples, having checked the sd of `label` in each of those.
#[track_caller]
fn trusted(model: &dyn LogDensity, seeds: u64, label: &str, sd: f64) -> [usize; 5] {
    METHODS.map(|method| {
        let is_trusted = |&seed: &u64| {
            let Ok(approximation) = method(model, seed) else { return false };
            let resampled = approximation.resample(4000);
            let is_trusted = resampled.inspect(|draws| assert_relative(draws.sd(label).unwrap(), sd, 0.25)).is_ok();
            assert_ne!(is_trusted, approximation.to_string().contains("Not reliable"), "{approximation}");
            is_trusted
        };
        (0..seeds).filter(is_trusted).count()
    })
}

fn trend() -> Regression {
    let mut rng = rng(1);
    let (x, y) = (0..200).map(f64::from).map(|i| (2000.0 + 0.1 * i, 10.0 + 0.036 * i + normal(&mut rng))).unzip();
    Regression::new(Response::Linear, &[x], y)
}

#[test]
fn a_ridge_that_the_draws_never_explore_is_not_trusted() {
    let (trend, model) = (trend(), trend().built());
    let [mean_field, gaussian, _, full_rank, laplace] = trusted(&model, 20, "beta[2]", trend.least_squares().1[1]);
    assert!(mean_field + gaussian == 0 && full_rank > 0 && laplace > 0);
    for seed in 0..20 {
        let approximation = METHODS[0](&model, seed).unwrap();
        assert!(approximation.pareto_k() > 0.7 && !approximation.psis().is_reliable(), "{approximation}");
    }
}

#[test]
fn closed_form_factors_on_a_ridge_are_not_trusted() -> Result<()> {
    let model =
        Model::build(|m| m.observe("y", Normal::new(m.params("x", 2, Normal::new(0.0, 10.0)).sum(), 0.1), 1.0))?;
    assert_eq!(METHODS[0](&model, 1)?.method(), priorwise::approximate::Method::CoordinateAscent);
    assert_eq!(trusted(&model, 20, "x[1]", 50_f64.sqrt())[0], 0);
    Ok(())
}

#[test]
fn a_wide_direction_among_many_is_found() -> Result<()> {
    // The mean of all the elements has sd 30, and every contrast has sd 1.
    let model = Model::build(|m| {
        let x = m.params("x", 100, Flat::new());
        m.add_prior("contrasts", -0.5 * (x - x.mean()).square().sum() - 0.5 * (x.mean() / 30.0).square());
    })?;
    assert!((0..10).all(|seed| METHODS[1](&model, seed).unwrap().resample(1).is_err()));
    Ok(())
}

#[test]
fn a_curved_ridge_is_not_trusted() {
    let banana = flat(reals(2), |x| -0.5 * (x[0] / 3.0).powi(2) - 0.5 * ((x[1] - x[0] * x[0]) / 0.1).powi(2));
    assert_eq!(trusted(&banana, 20, "x[1]", 3.0), [0; 5]);
}

#[test]
fn a_mode_that_a_restart_found_counts() {
    let model = two_modes(3.0, 0.1);
    let fits = [
        MeanField::default().restarts(30).seed(1).fit(&model),
        FullRank::default().restarts(30).seed(1).fit(&model),
        LaplaceMethod::default().restarts(30).seed(1).fit(&model),
    ];
    for approximation in fits {
        let refusal = approximation.unwrap().resample(1).unwrap_err().to_string();
        assert!(refusal.contains("a restart") && refusal.contains("`x`"), "{refusal}");
    }
    assert!(Pathfinder::default().paths(30).seed(1).fit(&model).unwrap().resample(1).is_ok());
}

#[test]
fn closed_form_restarts_that_swap_labels_count() -> Result<()> {
    let y: Vec<f64> = (0..20).map(|row| f64::from(row % 2 * 30) + f64::from(row).sin()).collect();
    let model = Model::build(|m| {
        let labels = m.params("label", 20, Categorical::new([0.5, 0.5]));
        m.observe("y", Normal::new(m.params("mean", 2, Normal::new(15.0, 20.0)).lookup(labels), 1.0), &y);
    })?;
    let refusal = MeanField::default().restarts(30).seed(1).fit(&model)?.resample(1).unwrap_err();
    assert!(refusal.to_string().contains("a restart"), "{refusal}");
    Ok(())
}

#[test]
fn good_approximations_are_trusted() {
    let mild = Chain::new(5, 0.1, 2.0, true);
    for counts in [trusted(&mild, 20, "x[3]", 1.0), trusted(&gamma(100.0, 1.0), 20, "x", 10.0)] {
        assert!(counts.iter().all(|&count| count >= 18), "{counts:?}");
    }
}

#[test]
fn a_long_ridge_or_a_wild_scale_is_not_called_improper() -> Result<()> {
    let vague =
        Model::build(|m| m.observe("y", Normal::new(m.params("x", 2, Normal::new(0.0, 1e4)).sum(), 0.01), 1.0))?;
    for seed in 0..3 {
        METHODS[..3].iter().try_for_each(|method| method(&vague, seed).map(drop))?;
        METHODS[2](&Chain::new(250, 0.9, 10.0, true), seed)?;
    }
    Ok(())
}

#[test]
fn an_improper_ridge_across_the_axes_is_an_error() -> Result<()> {
    let by_hand = flat(reals(3), |x| -(x[0] + 100.0 * x[1] - 3.0).powi(2) - x[2].cosh());
    let groups: Vec<usize> = (0..60).map(|row| row % 20).collect();
    let built = Model::build(|m| {
        let mean = m.param("intercept", Flat::new()) + m.params("effect", 20, Flat::new()).gather(&groups);
        let y: Vec<f64> = (0..60).map(|row| f64::from(row).sin()).collect();
        m.observe("y", Normal::new(mean, m.param("sigma", Normal::new(0.0, 1.0).above(0.0))), &y);
    })?;
    for (model, name) in [(&by_hand as &dyn LogDensity, "x[1]"), (&built, "intercept")] {
        for (method, seed) in METHODS.iter().flat_map(|method| (0..3).map(move |seed| (method, seed))) {
            let error = method(model, seed).unwrap_err().to_string();
            assert!((error.contains("improper") || error.contains("flat ridge")) && error.contains(name), "{error}");
        }
    }
    Ok(())
}

#[test]
fn draws_on_a_coarse_grid_are_not_trusted() {
    let model = Model::build(|m| m.observe("y", Normal::new(m.param("x", Uniform::new(-1e15, 1e15)), 1.0), [3.1]));
    let model = model.unwrap();
    let fits = Vec::from_iter(METHODS.iter().flat_map(|method| (1..=5).flat_map(|seed| method(&model, seed))));
    assert!(!fits.is_empty());
    for fit in fits {
        assert!(fit.doubt().is_some_and(|doubt| doubt.contains("rounding")), "{fit}");
    }
}
