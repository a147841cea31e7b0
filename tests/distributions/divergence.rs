//! Closed-form divergences against Monte Carlo.

use priorwise::Result;
use priorwise::distributions::*;
use priorwise::estimate::{MonteCarloKl, kl_divergence};
use priorwise::rand::RngExt;

use crate::multivariate::{CENTRE, other_matrix, scale};
use crate::{assert_refused, rng};

#[test]
fn closed_forms_match_monte_carlo() -> Result<()> {
    macro_rules! check {
        (|$x:ident| $argument:expr; $($family:ident $p:tt $q:tt),+) => {$(
            let (p, q) = ($family::new $p?, $family::new $q?);
            let sampled = MonteCarloKl::default().draws(30_000).seed(1);
            let sampled = sampled.run(&p, |$x| p.log_density($argument), |$x| q.log_density($argument))?;
            let exact = kl_divergence(&p, &q)?;
            assert!((sampled.value() - exact).abs() <= 4.5 * sampled.standard_error() + 1e-12, "{p:?}: {exact}, {sampled}");
            assert!(sampled.standard_error() < 0.03 * exact, "{p:?}: {exact}, {sampled}");
            assert!(kl_divergence(&p, &p)? < 1e-14, "{p:?}");
        )+};
    }
    check!(|x| *x;
        Normal(1.0, 2.0)(0.0, 3.0), LogNormal(1.0, 2.0)(0.0, 3.0), HalfNormal(1.0)(2.0), Gamma(2.0, 3.0)(0.7, 2.0),
        InverseGamma(2.0, 3.0)(0.7, 2.0), Exponential(2.0)(0.5), Gumbel(1.0, 2.0)(0.0, 3.5), Weibull(2.0, 3.0)(0.7, 2.0),
        Beta(2.0, 3.0)(0.7, 2.0), Cauchy(1.0, 2.0)(-2.0, 3.0), Laplace(1.0, 2.0)(-1.0, 3.0), Uniform(0.0, 1.0)(-1.0, 2.0),
        Pareto(2.0, 3.0)(1.5, 2.0), Bernoulli(0.3)(0.6), Binomial(9, 0.3)(9, 0.6), Geometric(0.3)(0.6), Poisson(2.0)(5.0),
        Categorical(&[0.2, 0.8, 0.0])(&[0.5, 0.4, 0.1])
    );
    check!(|x| x;
        Dirichlet(&[0.5, 2.0, 4.0])(&[2.0, 1.0, 3.0]), MultivariateNormal(&CENTRE, &scale())(&[0.0; 3], &other_matrix()),
        Wishart(5.0, &scale())(7.5, &other_matrix()), InverseWishart(5.0, &scale())(7.5, &other_matrix())
    );
    Ok(())
}

#[test]
fn mass_where_the_other_has_none_is_infinitely_far() -> Result<()> {
    let (wide, narrow) = (Uniform::new(0.0, 2.0)?, Uniform::new(0.0, 1.0)?);
    let sampled = MonteCarloKl::default().seed(1).run(&wide, |&x| wide.log_density(x), |&x| narrow.log_density(x))?;
    let certain = kl_divergence(&Bernoulli::new(0.5)?, &Bernoulli::new(1.0)?)?;
    assert_eq!([kl_divergence(&wide, &narrow)?, sampled.value(), certain], [f64::INFINITY; 3]);
    assert_refused(kl_divergence(&Dirichlet::new(&[1.0; 2])?, &Dirichlet::new(&[1.0; 3])?), "same size");
    assert_refused(MonteCarloKl::default().run(&wide, |_| 0.0, |_| f64::NAN), "at draw 1");
    assert_refused(MonteCarloKl::default().draws(1).run(&wide, |_| 0.0, |_| 0.0), "at least 2");
    Ok(())
}

#[test]
fn the_mle_is_nearest_to_the_empirical_distribution() -> Result<()> {
    let data: Vec<f64> = rng().sample_iter(BetaBinomial::new(6, 2.0, 3.0)?).take(200).collect();
    let share = |count: u8| data.iter().filter(|&&x| x == f64::from(count)).count() as f64 / 200.0;
    let empirical = Categorical::new(&(0..=6).map(share).collect::<Vec<_>>())?;
    let divergence = |p: f64| {
        let binomial = Binomial::new(6, p)?;
        let logits: Vec<f64> = (0..=6).map(|count| binomial.log_density(f64::from(count))).collect();
        kl_divergence(&empirical, &Categorical::from_logits(&logits)?)
    };
    let mle = data.iter().sum::<f64>() / 1200.0;
    for p in (1..20).map(|step| f64::from(step) / 20.0 + 1e-4).chain([mle - 1e-5, mle + 1e-5]) {
        assert!(divergence(mle)? < divergence(p)?, "{p}");
    }
    Ok(())
}
