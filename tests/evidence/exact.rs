//! Each estimator against evidence that is known exactly.

use priorwise::conjugate::{GammaPoisson, NormalMean};
use priorwise::distributions::{Gamma, Normal};
use priorwise::estimate::{Annealing, Smc};
use priorwise::graphical::{BoltzmannMachine, Units};
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::samplers::{Evaluator, StandardEvaluator, Weights};
use priorwise::verify::against_exact;
use priorwise::{Gibbs, LogDensity, Metropolis, Nuts, Result, Slice, Space, Stream, Support};

use crate::conjugate_models;
use crate::targets::{METHODS, assert_agrees, gaussian, normal, scalar};

#[test]
fn every_method_gets_every_conjugate_evidence() -> Result<()> {
    for case in conjugate_models::all()? {
        for (method, estimate) in METHODS {
            assert_agrees(&format!("{method}, {}", case.name), &estimate(&*case.model, 1)?, case.log_evidence, 0.15);
        }
    }
    Ok(())
}

#[test]
fn particles_follow_every_conjugate_posterior() -> Result<()> {
    for case in conjugate_models::all()? {
        let agreement =
            against_exact(Smc::default().particles(2400).seed(2).fit(&*case.model)?.draws(), &case.marginals)?;
        assert!(agreement.passed(), "{}\n{agreement}", case.name);
    }
    Ok(())
}

#[test]
fn constants_are_kept() -> Result<()> {
    let model = NormalMean::new(Normal::new(0.0, 1.0)?, 1.0)?.observe(&[0.0])?;
    for (method, estimate) in METHODS {
        assert_agrees(method, &estimate(&model, 1)?, -1.265512, 0.02);
        let offset = scalar(|x| normal(0.0, x, 1.0) - 1e6);
        assert_agrees(method, &estimate(&offset, 1)?, -1.265512 - 1e6, 0.02);
        assert_agrees(method, &estimate(&scalar(|_| -3.0), 1)?, -3.0, 0.02);
    }
    Ok(())
}

#[test]
fn a_vague_prior_whose_draws_underflow_is_handled() -> Result<()> {
    let model = GammaPoisson::new(Gamma::new(0.001, 0.001)?).observe(&[3.0, 5.0, 4.0])?;
    assert_agrees("SMC", Smc::default().seed(1).fit(&model)?.evidence(), model.log_evidence(), 0.2);
    let beyond = METHODS[0].1(&GammaPoisson::new(Gamma::new(0.001, 0.001)?).observe(&[0.0])?, 1)?;
    assert!(beyond.to_string().contains("floating-point numbers is missing"), "{beyond}");
    let (wide, exact) = gaussian(1, 1e12, 1e-3);
    assert_agrees("SMC", &METHODS[0].1(&wide, 1)?, exact, 0.3);
    Ok(())
}

#[test]
fn a_likelihood_that_is_zero_or_nan_in_places_is_handled() -> Result<()> {
    let exact = Normal::new(0.0, 1.0)?.log_survival(0.5);
    for outside in [f64::NEG_INFINITY, f64::NAN] {
        let model = scalar(|x| if x > 0.5 { 0.0 } else { outside });
        let annealed = Annealing::default().seed(1).fit(&model)?;
        assert_agrees("annealing", &annealed, exact, 0.1);
        assert_agrees("SMC", &METHODS[0].1(&model, 1)?, exact, 0.1);
        assert_eq!(annealed.to_string().contains("taken as zero"), outside.is_nan());
    }
    Ok(())
}

#[test]
fn any_kernel_can_move_the_particles() -> Result<()> {
    let (model, exact) = gaussian(8, 1.0, 0.5);
    let plans: [Gibbs<'_>; 3] = [Nuts::default().into(), Metropolis::default().into(), Slice::default().into()];
    for plan in plans {
        assert_agrees("SMC", Smc::default().particles(800).with(plan).seed(1).fit(&model)?.evidence(), exact, 0.15);
    }
    Ok(())
}

#[test]
fn the_partition_function_of_a_boltzmann_machine_is_found() -> Result<()> {
    let mut rng = Stream::seed_from_u64(1);
    let biases: Vec<f64> = (0..16).map(|_| rng.random_range(-0.5..0.5)).collect();
    let pairs = (0..16).flat_map(|first| (0..first).map(move |second| (first, second)));
    let couplings: Vec<_> = pairs.map(|(first, second)| (first, second, rng.random_range(-0.7..0.7))).collect();
    let machine = BoltzmannMachine::new(Units::Spins, &biases, &couplings)?;
    let exact = machine.log_partition()?;
    assert_agrees("annealing", &Annealing::default().seed(1).fit(&machine)?, exact, 0.05);
    assert_agrees("SMC", &METHODS[0].1(&machine, 1)?, exact, 0.1);
    Ok(())
}

#[test]
fn a_bayes_factor_is_the_ratio_of_the_evidence() -> Result<()> {
    let ((narrow, first), (wide, second)) = (gaussian(1, 1.0, 0.5), gaussian(1, 50.0, 0.5));
    let factor = METHODS[2].1(&narrow, 1)?.bayes_factor(&METHODS[0].1(&wide, 2)?);
    assert!((factor.log_factor() - (first - second)).abs() < 4.5 * factor.standard_error());
    assert!(factor.is_reliable() && (factor.probability() - 0.968).abs() < 0.01, "{factor}");
    assert!(factor.to_string().contains("favour the first model"));
    Ok(())
}

/// A Gamma(3, 1) prior, with the likelihood of five successes in `exp(-x)`.
struct WithGradient;

impl LogDensity for WithGradient {
    fn space(&self) -> Space {
        Space::new().scalar("x", Support::Positive)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        2.0 * x[0].ln() - x[0]
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        -5.0 * x[0]
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient[0] = 2.0 / x[0] - 6.0;
        Some(self.log_density(x))
    }
}

#[test]
fn a_models_own_gradient_is_tempered() {
    let mut evaluator = StandardEvaluator::new(&WithGradient, &WithGradient.space());
    for (heat, u) in [(0.0, 0.3), (1e-9, -2.0), (0.4, 1.5), (1.0, 0.7_f64)] {
        let (mut slope, fall) = ([0.0], (1.0 + 5.0 * heat) * u.exp());
        assert!((evaluator.gradient(&[u], Weights::tempered(heat), &mut slope) - (3.0 * u - fall)).abs() < 1e-12);
        assert!((slope[0] - (3.0 - fall)).abs() < 1e-7);
    }
}
