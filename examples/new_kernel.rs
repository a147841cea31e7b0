//! A new kernel from outside the crate, Barker's rule with Cauchy steps, and three tests of it.

use priorwise::conjugate::GammaPoisson;
use priorwise::distributions::{Gamma, Poisson};
use priorwise::rand::RngExt;
use priorwise::samplers::{Kernel, Target, Transition};
use priorwise::verify::{Calibration, Experiment, Geweke, against_distribution};
use priorwise::{InferenceError, Sampling, Stream};

#[derive(Clone)]
struct Barker;

impl Kernel for Barker {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition, InferenceError> {
        // Positions are unconstrained, and densities include the Jacobian.
        let current = target.log_density()?;
        let jump = |u: &f64| u + 0.5 * (std::f64::consts::PI * rng.random::<f64>()).tan();
        let proposed: Vec<f64> = target.position().iter().map(jump).collect();
        let log_density = target.evaluate(&proposed);
        let accepted = rng.random::<f64>() * (1.0 + (current - log_density).exp()) < 1.0;
        if accepted {
            target.move_to(&proposed, log_density);
        }
        Ok(Transition::of(accepted))
    }
}

fn main() -> priorwise::Result<()> {
    let (counts, model_of) = ([2.0, 5.0], |counts: &[f64]| GammaPoisson::new(Gamma::new(3.0, 1.0)?).observe(counts));
    let model = model_of(&counts)?;
    let fit = Sampling::new(&model).with(Barker).seed(1).run()?;
    let experiment = Experiment::new(&counts, model_of)
        .data(|rate, counts, rng| counts.fill_with(|| Poisson::new(rate[0]).map_or(f64::NAN, |law| law.draw(rng))))
        .with(Barker);
    for (test, outcome) in [
        ("Against the exact posterior", against_distribution(&fit, &model.marginals())?),
        ("Geweke's test", Geweke::default().seed(1).run(&experiment)?),
        ("Simulation-based calibration", Calibration::default().seed(1).run(&experiment)?),
    ] {
        println!("{test}\n{outcome}\n");
        assert!(outcome.passed());
    }
    Ok(())
}
