//! One model with a known posterior, right samplers for it, and wrong ones that must be caught.

use priorwise::conjugate::{NormalInverseGamma, NormalMeanVariance};
use priorwise::distributions::{InverseGamma, Normal};
use priorwise::rand::RngExt;
use priorwise::samplers::error::Result as InferenceResult;
use priorwise::samplers::{Kernel, Target, Transition};
use priorwise::verify::{Calibration, Experiment, Geweke, Verification, against_distribution};
use priorwise::{Conditional, Gibbs, Metropolis, Nuts, Result, Sampling, Scan, Slice, Stream};

pub const DATA: [f64; 3] = [0.3, -1.1, 1.6];
pub type Plan = fn(&[f64]) -> Gibbs<'static>;
/// Takes a multiple of the default size, and a seed.
pub type Test = fn(Plan, usize, u64) -> Result<Verification>;

pub const TESTS: [(&str, Test); 3] = [
    ("distribution", |plan, effort, seed| {
        let model = model(&DATA)?;
        against_distribution(
            Sampling::new(&model).with(plan(&DATA)).draws(5000 * effort).seed(seed).run()?.draws(),
            &model.marginals(),
        )
    }),
    ("Geweke", |plan, effort, seed| {
        Geweke::default().chains(250 * effort).seed(seed).run(&experiment().with_plan(plan))
    }),
    ("calibration", |plan, effort, seed| {
        Calibration::default().runs(300 * effort).seed(seed).run(&experiment().with_plan(plan))
    }),
];

pub const RIGHT: [(&str, Plan); 8] = [
    ("NUTS", |_| Nuts::default().into()),
    ("Metropolis", |_| Metropolis::default().into()),
    ("isotropic Metropolis", |_| Metropolis::isotropic(0.8).into()),
    ("slice", |_| Gibbs::default()),
    ("NUTS within a random scan", |_| Gibbs::default().block(["mean"], Nuts::default()).scan(Scan::Random)),
    ("Hastings", |_| for_variance(Metropolis::with_proposal(scale))),
    ("independence", |_| {
        let wide = InverseGamma::new(1.0, 1.0).unwrap();
        for_variance(Metropolis::independent(move |x, rng| x[0] = wide.draw(rng), move |x| wide.log_density(x[0])))
    }),
    ("conditional", |data| with_conditional_mean(data, 1.0)),
];

pub const WRONG: [(&str, Plan); 5] = [
    ("missing Jacobian", |_| for_variance(Walk { omits_jacobian: true, cache: None, keeps_cache: false })),
    ("missing Hastings term", |_| {
        for_variance(Metropolis::with_proposal(|x: &[f64], new: &mut [f64], rng: &mut Stream| 0.0 * scale(x, new, rng)))
    }),
    ("stale cache", |_| for_variance(Walk { omits_jacobian: false, cache: None, keeps_cache: true })),
    ("conditional 30% too wide", |data| with_conditional_mean(data, 1.3)),
    ("data ignored", |_| with_conditional_mean(&[], 1.0)),
];

pub fn model(data: &[f64]) -> Result<NormalMeanVariance> {
    NormalMeanVariance::new(NormalInverseGamma::new(0.0, 1.0, 3.0, 2.0)?).observe(data)
}

pub fn experiment() -> Experiment<'static> {
    Experiment::new(&DATA, model).data(|x, data, rng| data.fill_with(|| x[0] + x[1].sqrt() * noise(rng)))
}

pub fn noise(rng: &mut Stream) -> f64 {
    Normal::new(0.0, 1.0).unwrap().draw(rng)
}

fn for_variance(sampler: impl priorwise::samplers::Sampler + 'static) -> Gibbs<'static> {
    Gibbs::default().block(["mean"], Slice::default()).block(["variance"], sampler)
}

fn scale(current: &[f64], proposed: &mut [f64], rng: &mut Stream) -> f64 {
    let log_factor = noise(rng);
    proposed[0] = current[0] * log_factor.exp();
    log_factor
}

fn with_conditional_mean(data: &[f64], stretch: f64) -> Gibbs<'static> {
    let (weight, total) = (1.0 + data.len() as f64, data.iter().sum::<f64>());
    let draw =
        Conditional::new(move |x, mean, rng| mean[0] = total / weight + stretch * (x[1] / weight).sqrt() * noise(rng));
    Gibbs::default().block(["mean"], draw)
}

/// A random walk on the log of a positive number, with two faults to choose from.
#[derive(Clone)]
struct Walk {
    omits_jacobian: bool,
    keeps_cache: bool,
    cache: Option<f64>,
}

impl Kernel for Walk {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> InferenceResult<Transition> {
        let (fresh, step) = (target.log_density()?, noise(rng));
        let current = *self.cache.filter(|_| self.keeps_cache).get_or_insert(fresh);
        let proposed = [target.position()[0] + step];
        let log_density = target.evaluate(&proposed);
        let accepted = rng.random::<f64>().ln() < log_density - current - if self.omits_jacobian { step } else { 0.0 };
        if accepted {
            target.move_to(&proposed, log_density);
        }
        self.cache = Some(if accepted { log_density } else { current });
        Ok(Transition::of(accepted))
    }
}

#[test]
fn wrong_samplers_are_caught() -> Result<()> {
    for ((fault, plan), (name, test)) in WRONG.into_iter().flat_map(|wrong| TESTS.map(|test| (wrong, test))) {
        // A stale cache biases these draws only slightly. Only a long run against the exact
        // posterior catches it on every seed.
        // Calibration at its default size is not sure to see a width that is 30% off either.
        let is_beyond_calibration = (name, fault) == ("calibration", "conditional 30% too wide");
        if is_beyond_calibration || (fault == "stale cache" && name != "distribution") {
            continue;
        }
        let outcome = test(plan, if fault == "stale cache" { 10 } else { 1 }, 1)?;
        assert!(outcome.p_value() < 0.001 && !outcome.passed(), "{name} missed: {fault}\n{outcome}");
    }
    Ok(())
}
