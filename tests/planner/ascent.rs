//! Closed-form mean field on built models.

use priorwise::approximate::Method;
use priorwise::conjugate::{BetaBernoulli, DirichletCategorical, GammaPoisson};
use priorwise::model::*;
use priorwise::nalgebra::{DMatrix, DVector};
use priorwise::samplers::random::streams;
use priorwise::{LogDensity, MeanField, Sampling, distributions as numeric};

use crate::models::EXAMPLES;

/// Sweeps from several starts. The ELBO must never fall, and must be the mean of `ln p - ln q`.
#[track_caller]
fn assert_climbs(model: &Model) {
    let (mut factors, mut x) = (model.coordinate_ascent().expect("no closed form"), vec![0.0; model.space().len()]);
    for mut rng in streams(1).take(3) {
        factors.restart(&mut rng).unwrap();
        let elbos: Vec<f64> = (0..40).map(|_| factors.sweep().unwrap()).collect();
        assert!(elbos.windows(2).all(|pair| pair[1] >= pair[0] - 1e-10 * pair[0].abs()), "{elbos:?}");
        let ratios = DVector::from_fn(2000, |_, _| -factors.draw(&mut rng, &mut x) + model.log_density(&x));
        let error = (ratios.variance() / 2000.0).sqrt();
        assert!((ratios.mean() - elbos[39]).abs() < 4.5 * error + 1e-9, "{} and {}", ratios.mean(), elbos[39]);
    }
}

#[test]
fn the_elbo_is_right_and_never_falls() {
    for (_, example) in &EXAMPLES[1..4] {
        assert_climbs(&example().unwrap());
    }
    let x = DMatrix::from_fn(9, 2, |row, column| ((1 + row * (column + 1)) as f64).sin());
    let y: Vec<f64> = (0..9).map(|row| f64::from(row * row % 7)).collect();
    let regression = Model::build(|m| {
        let b = m.param("b", MultivariateNormal::new([0.0, 1.0], DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.6, 2.0])));
        let (c, t) = (m.params("c", 2, Normal::new(0.0, 3.0)), m.param("t", Gamma::new(2.0, 2.0)));
        let mean = c.at(0) + c.at(1) * x.column(0).map(f64::exp) - Expr::from(&x).matmul(b) / 2.0;
        m.observe("y", Normal::new(mean, 1.0 / t.sqrt()), &y);
    });
    assert_climbs(&regression.unwrap());
    let counts = Model::build(|m| {
        let z = m.params("z", 9, Bernoulli::new(m.param("p", Beta::new(2.0, 2.0))));
        m.observe("y", Poisson::new(m.params("rates", 2, Gamma::new(2.0, 1.0)).lookup(z)), &y);
    });
    assert_climbs(&counts.unwrap());
}

#[test]
fn one_factor_is_the_posterior_and_its_elbo_the_evidence() {
    let y = [1.0, 0.0, 1.0, 1.0];
    let model = Model::build(|m| {
        m.observe("a", Poisson::new(m.param("rate", Gamma::new(2.0, 3.0))), y);
        m.observe("b", Bernoulli::new(m.param("p", Beta::new(2.0, 3.0))), y);
        m.observe("c", Categorical::new(m.param("w", Dirichlet::new([1.0, 2.0, 3.0]))), y);
    });
    let evidence = || -> priorwise::Result<f64> {
        Ok(GammaPoisson::new(numeric::Gamma::new(2.0, 3.0)?).observe(&y)?.log_evidence()
            + BetaBernoulli::new(numeric::Beta::new(2.0, 3.0)?).observe(&y)?.log_evidence()
            + DirichletCategorical::new(numeric::Dirichlet::new(&[1.0, 2.0, 3.0])?)
                .observe(&[1, 0, 1, 1])?
                .log_evidence())
    };
    let fitted = MeanField::default().seed(1).fit(&model.unwrap()).unwrap();
    assert_eq!(fitted.method(), Method::CoordinateAscent);
    assert!((fitted.elbo() - evidence().unwrap()).abs() < 1e-9);
}

#[test]
fn a_mixture_finds_the_means_that_gibbs_finds() {
    let model = EXAMPLES[3].1().unwrap();
    let exact = Sampling::new(&model).draws(500).seed(1).run().unwrap();
    for seed in 1..=5 {
        let fitted = MeanField::default().seed(seed).fit(&model).unwrap();
        assert!(fitted.is_converged());
        for name in ["mean[1]", "mean[2]", "weight[1]", "sd[2]"] {
            let error = fitted.draws().mean(name).unwrap() - exact.mean(name).unwrap();
            assert!(error.abs() < 0.5 * exact.sd(name).unwrap(), "{name} is off by {error}");
        }
    }
}

#[test]
fn means_on_raw_columns_are_the_posteriors() {
    let x: Vec<f64> = (0..7).map(|row| 2000.0 + f64::from(row)).collect();
    let y: Vec<f64> = x.iter().map(|x| 1e5 + 3.0 * (x - 2003.0)).collect();
    let model = Model::build(|m| {
        let (a, b) = (m.param("a", Flat::new()), m.param("b", Flat::new()));
        m.observe("y", Normal::new(a + b * &x, 1.0), &y);
    });
    let fitted = MeanField::default().seed(1).fit(&model.unwrap()).unwrap();
    assert!(fitted.is_converged() && (fitted.draws().mean("b").unwrap() - 3.0).abs() < 1e-3);
}

#[test]
fn other_models_have_no_closed_form() {
    let cases: [fn(&Builder); 4] = [
        |m| m.observe("y", Poisson::new(m.param("x", Gamma::new(2.0, 1.0)) + 1.0), 1.0),
        |m| m.observe("y", Normal::new(m.param("x", Normal::new(0.0, 1.0).above(0.0)), 1.0), 1.0),
        |m| {
            m.observe(
                "y",
                Normal::new(m.param("a", Normal::new(0.0, 1.0)) * m.param("b", Normal::new(0.0, 1.0)), 1.0),
                1.0,
            )
        },
        |m| m.observe("y", Normal::new(m.params("z", 3, Bernoulli::new(0.5)).sum(), 1.0), 1.0),
    ];
    for case in cases {
        assert!(Model::build(case).unwrap().coordinate_ascent().is_none());
    }
    assert!(EXAMPLES[0].1().unwrap().coordinate_ascent().is_none());
}
