use priorwise::approximate::ApproximationStatus;
use priorwise::draws::Draws;
use priorwise::rand::RngExt;
use priorwise::{Approximation, Error, InferenceError, LogDensity, MeanField, Reporting, Space, Support};

use crate::targets::{Chain, Regression, assert_near, assert_relative, flat, gamma, reals, rng, scalar, two_modes};

#[track_caller]
fn fit(model: &dyn LogDensity, seed: u64) -> Approximation {
    let approximation = MeanField::default().seed(seed).fit(model).unwrap();
    assert!(approximation.is_converged(), "{approximation:?}");
    approximation
}

fn check_chain(chain: &Chain, seed: u64) {
    let approximation = fit(chain, seed);
    let (gaussian, summary) = (approximation.gaussian().unwrap(), approximation.summary());
    for (index, (sd, row)) in gaussian.sds().into_iter().zip(summary.rows()).enumerate() {
        assert_near(gaussian.means()[index], chain.means[index], 0.05 * chain.conditional_sd(index));
        assert_relative(sd, chain.conditional_sd(index), 0.05);
        assert_eq!(row.linear_response_sd.is_some(), chain.sds.len() <= 100);
        row.linear_response_sd.inspect(|sd| assert_relative(*sd, chain.sds[index], 1e-3));
    }
}

#[test]
fn finds_the_optimum_of_gaussians_up_to_a_thousand_dimensions() {
    for (len, correlation, decades) in
        [(2, 0.99, 4.0), (20, 0.99, 4.0), (100, 0.9, 2.0), (300, 0.0, 3.0), (1000, 0.9, 1.0)]
    {
        check_chain(&Chain::new(len, correlation, decades, true), 1);
    }
}

#[test]
fn finds_the_optimum_of_random_gaussians_with_no_gradient() {
    let mut rng = rng(1);
    for seed in 0..20 {
        let (len, correlation) = (rng.random_range(2..12), rng.random_range(-0.99..0.99));
        check_chain(&Chain::new(len, correlation, rng.random_range(0.0..4.0), false), seed);
    }
}

#[test]
fn is_not_a_mode_and_a_hessian() {
    for (shape, rate) in [(0.3, 1.0), (0.5, 1e-3), (1.0, 1.0), (3.0, 1e4), (200.0, 7.0)] {
        let approximation = fit(&gamma(shape, rate), 1);
        let (gaussian, sd) = (approximation.gaussian().unwrap(), shape.sqrt().recip());
        assert_near(gaussian.means()[0], (shape / rate).ln() - 0.5 / shape, 0.02 * sd);
        assert_relative(gaussian.sds()[0], sd, 0.02);
    }
}

#[test]
fn a_constant_in_the_density_changes_nothing() {
    let [plain, shifted] = [0.0, 1e6].map(|constant| fit(&scalar(Support::Real, move |x| constant - 0.5 * x * x), 1));
    for approximation in [&plain, &shifted] {
        assert_near(approximation.gaussian().unwrap().means()[0], 0.0, 1e-4);
        assert_near(approximation.gaussian().unwrap().sds()[0], 1.0, 1e-4);
        assert!(approximation.psis().is_reliable(), "{approximation:?}");
    }
    assert_near(plain.elbo(), 0.5 * std::f64::consts::TAU.ln(), 1e-6);
    assert_near(shifted.elbo() - plain.elbo(), 1e6, 1e-6);
}

#[test]
fn regression_on_raw_columns_has_the_exact_means() {
    let model = Regression::on_raw_columns();
    let (beta, errors) = model.least_squares();
    let built = model.built();
    for seed in 0..20 {
        let model: &dyn LogDensity = if seed % 2 == 0 { &model } else { &built };
        let approximation = MeanField::default().gaussian(true).seed(seed).fit(model).unwrap();
        for index in 0..2 {
            assert_near(approximation.gaussian().unwrap().means()[index], beta[index], 0.01 * errors[index]);
            assert_relative(approximation.summary().rows()[index].linear_response_sd.unwrap(), errors[index], 0.05);
        }
    }
}

#[test]
fn copes_with_a_kink() {
    // Minimising E|x| - ln sd gives sd = sqrt(pi / 2).
    let approximation = fit(&scalar(Support::Real, |x| -x.abs()), 1);
    let sd = std::f64::consts::FRAC_PI_2.sqrt();
    assert_relative(approximation.gaussian().unwrap().sds()[0], sd, 0.02);
    assert_relative(approximation.summary()["x"].linear_response_sd.unwrap(), sd, 0.05);
}

#[test]
fn restarts_keep_the_heavier_mode() {
    let approximation = MeanField::default().restarts(30).seed(1).fit(&two_modes(3.0, 0.1)).unwrap();
    assert_near(approximation.gaussian().unwrap().means()[0], 1.5, 0.005);
    let elbos = approximation.restart_elbos();
    assert!(elbos[0] - elbos[29] > 0.8);
}

#[test]
fn pareto_k_notices_correlation() {
    let k =
        |correlation| MeanField::default().draws(4000).seed(1).fit(&Chain::new(20, correlation, 0.0, true)).unwrap();
    assert!(k(0.1).psis().is_reliable());
    assert!(!k(0.95).psis().is_reliable());
}

#[test]
fn keeps_the_space_in_its_draws_and_files() {
    let space = Space::new().vector("w", 3, Support::Simplex).scalar("z", Support::Real).reporting(Reporting::Dropped);
    let approximation = fit(&flat(space, |x| 9.0 * x[0].ln() + 19.0 * x[1].ln() + 29.0 * x[2].ln() - x[3] * x[3]), 1);
    assert_near(approximation.summary()["w[2]"].mean, 1.0 / 3.0, 4.5 * 0.061 / 1000_f64.sqrt());
    assert!(approximation.summary().get("z").is_err() && approximation.summary().get("lp__").is_err());
    assert!(approximation.starts(70).unwrap().iter().all(|start| start.len() == 4));
    assert!(approximation.to_string().contains("sd_lr"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("draws.csv");
    approximation.write_csv(&path).unwrap();
    assert_eq!(Draws::read_csv(&path).unwrap().chains(), approximation.draws().chains());
}

#[test]
fn a_wall_inside_the_support_is_reported() {
    let model = scalar(Support::Real, |x| if x > 0.0 { -x } else { f64::NAN });
    assert_eq!(MeanField::default().seed(1).fit(&model).unwrap().status(), ApproximationStatus::Obstructed);
}

#[test]
fn bad_input_is_an_error() {
    let cause = |method: MeanField, model: &dyn LogDensity| match method.seed(1).fit(model) {
        Err(Error::Inference(cause)) => cause,
        other => panic!("{other:?}"),
    };
    let (standard, default) = (gamma(3.0, 1.0), MeanField::default);
    let counted = flat(reals(1).scalar("count", Support::Integers(0, 3)), |x| -x[0] * x[0]);
    assert!(cause(default(), &counted).to_string().contains("`count`"));
    assert!(matches!(cause(default(), &scalar(Support::Real, |_| 0.0)), InferenceError::Improper(_)));
    assert!(matches!(cause(default(), &scalar(Support::Positive, |_| 0.0)), InferenceError::Improper(_)));
    assert!(matches!(
        cause(default(), &scalar(Support::Real, |x| x.min(0.0) - (-x.abs()).exp().ln_1p())),
        InferenceError::Improper(_)
    ));
    assert!(matches!(cause(default(), &scalar(Support::Real, |_| f64::NAN)), InferenceError::BadStart(_)));
    assert!(matches!(cause(default(), &scalar(Support::Real, |_| panic!("broken"))), InferenceError::Panic(_)));
    assert!(matches!(cause(default().start([-1.0]), &standard), InferenceError::BadStart(_)));
    assert!(matches!(cause(default().draws(usize::MAX), &standard), InferenceError::TooLarge { .. }));
    for method in
        [default().draws(0), default().restarts(0), default().restarts(usize::MAX), default().tolerance(f64::NAN)]
    {
        assert!(matches!(cause(method, &standard), InferenceError::InvalidInput(_)));
    }
    let capped = default().iterations(1).seed(1).fit(&Regression::on_raw_columns()).unwrap();
    assert_eq!(capped.status(), ApproximationStatus::IterationLimit);
}
