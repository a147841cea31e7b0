use priorwise::{Approximation, FullRank, LaplaceMethod, LogDensity, MeanField, Pathfinder, Sampling, Space, Support};

use crate::targets::{Chain, Regression, assert_near, assert_relative, flat, gamma, reals, scalar, two_modes};

fn fit_all(model: &dyn LogDensity, draws: usize) -> [priorwise::Result<Approximation>; 4] {
    [
        MeanField::default().draws(draws).seed(1).fit(model),
        FullRank::default().draws(draws).seed(1).fit(model),
        LaplaceMethod::default().draws(draws).seed(1).fit(model),
        Pathfinder::default().draws(draws).seed(1).fit(model),
    ]
}

#[test]
fn dense_gaussians_are_exact_on_a_gaussian() {
    for chain in [Chain::new(20, 0.99, 4.0, true), Chain::new(5, -0.9, 2.0, false), Chain::new(70, 0.5, 0.0, true)] {
        for approximation in [FullRank::default().seed(1).fit(&chain), LaplaceMethod::default().seed(1).fit(&chain)] {
            let approximation = approximation.unwrap();
            assert!(approximation.is_converged() && approximation.psis().is_reliable(), "{approximation:?}");
            let gaussian = approximation.gaussian().unwrap();
            let covariance = gaussian.covariance();
            for (row, sd) in chain.sds.iter().enumerate() {
                assert_near(gaussian.means()[row], chain.means[row], 1e-3 * sd);
                assert_relative(gaussian.sds()[row], *sd, 1e-3);
                assert_near(covariance[(row, 0)] / (sd * chain.sds[0]), chain.correlation.powi(row as i32), 1e-3);
            }
            let len = chain.sds.len() as f64;
            let log_determinant = (len - 1.0) * (1.0 - chain.correlation.powi(2)).ln();
            assert_near(approximation.elbo(), 0.5 * (len * std::f64::consts::TAU.ln() + log_determinant), 1e-3);
        }
    }
}

#[test]
fn laplace_and_full_rank_have_their_own_optima() {
    let model = gamma(2.0, 5.0);
    let laplace = LaplaceMethod::default().seed(1).fit(&model).unwrap();
    assert_near(laplace.gaussian().unwrap().means()[0], 0.4_f64.ln(), 1e-6);
    assert_relative(laplace.gaussian().unwrap().sds()[0], 0.5_f64.sqrt(), 1e-5);
    let full_rank = FullRank::default().seed(1).fit(&model).unwrap();
    assert_near(full_rank.gaussian().unwrap().means()[0], 0.4_f64.ln() - 0.25, 0.02 * 0.5_f64.sqrt());
    assert_relative(full_rank.gaussian().unwrap().sds()[0], 0.5_f64.sqrt(), 0.02);
}

#[test]
fn every_method_handles_raw_columns() {
    let model = Regression::on_raw_columns();
    let (beta, errors) = model.least_squares();
    for approximation in fit_all(&model, 2000).map(Result::unwrap) {
        assert!(approximation.is_converged(), "{approximation:?}");
        assert!((approximation.summary()["beta[2]"].mean - beta[1]).abs() < 0.25 * errors[1], "{approximation}");
    }
}

#[test]
fn pathfinder_matches_a_correlated_gaussian() {
    let chain = Chain::new(10, 0.9, 2.0, true);
    let approximation = Pathfinder::default().draws(4000).seed(1).fit(&chain).unwrap();
    assert!(approximation.psis().is_reliable() && approximation.psis().ess() > 1000.0, "{approximation:?}");
    let error = (1.0 / approximation.psis().ess() + 1.0 / 4000.0).sqrt();
    for (index, row) in approximation.summary().rows().iter().enumerate() {
        assert_near(row.mean, chain.means[index], 4.5 * error * chain.sds[index]);
        assert_relative(row.sd, chain.sds[index], 4.5 * error);
    }
}

#[test]
fn pathfinder_weighs_modes_by_their_mass() {
    let approximation = Pathfinder::default().paths(20).draws(4000).seed(1).fit(&two_modes(3.0, 0.15)).unwrap();
    let above = approximation.draws().values("x").unwrap().iter().filter(|&&x| x > 0.0).count();
    assert_near(above as f64 / 4000.0, 0.7, 0.03);
}

#[test]
fn resampling_corrects_a_skew() {
    let approximation = LaplaceMethod::default().draws(20_000).seed(1).fit(&gamma(10.0, 1.0)).unwrap();
    let error = (10.0 / approximation.psis().ess() + 10.0 / 20_000.0).sqrt();
    assert!(approximation.summary()["x"].mean > 10.0 + 9.0 * error);
    assert_near(approximation.resample(20_000).unwrap().mean("x").unwrap(), 10.0, 4.5 * error);
    assert!(approximation.resample(usize::MAX).is_err());
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let model = flat(reals(12), |x| x.windows(2).map(|pair| -(pair[0] - pair[1]).cosh() - 0.1 * pair[1].powi(2)).sum());
    let [one, four] = [1, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            fit_all(&model, 300).map(|fit| fit.map(|fit| (fit.summary(), fit.draws().chains().to_vec())).unwrap())
        })
    });
    assert!(one == four);
}

#[test]
fn every_method_starts_chains() {
    let model = gamma(3.0, 1.0);
    for approximation in fit_all(&model, 100) {
        let starts = approximation.unwrap().starts(4).unwrap();
        assert!(starts.windows(2).all(|pair| pair[0] != pair[1]));
        let fit = Sampling::new(&model).starts(starts).seed(1).run().unwrap();
        assert_near(fit.mean("x").unwrap(), 3.0, 4.5 * (3.0_f64 / 400.0).sqrt());
    }
}

#[test]
fn no_method_is_content_with_a_model_that_has_no_approximation() {
    let counted = flat(Space::new().scalar("count", Support::Integers(0, 3)), |_| 0.0);
    fit_all(&counted, 10).into_iter().for_each(|fit| assert!(fit.unwrap_err().to_string().contains("`count`")));
    for slope in [0.0, 1.0] {
        fit_all(&scalar(Support::Real, |x| slope * x), 100)
            .into_iter()
            .for_each(|fit| assert!(fit.is_err(), "{fit:?}"));
    }
    let ridge = flat(reals(2), |x| -(x[0] + x[1]).powi(2));
    assert!(LaplaceMethod::default().seed(1).fit(&ridge).unwrap_err().to_string().contains("flat ridge"));
    assert!(!FullRank::default().seed(1).fit(&ridge).is_ok_and(|fit| fit.is_converged()));
    assert!(FullRank::default().fit(&flat(reals(2001), |_| 0.0)).unwrap_err().to_string().contains("2000"));
}
