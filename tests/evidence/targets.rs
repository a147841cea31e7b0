//! Hand-written models with a normalised prior, and the three estimators under one signature.

use std::f64::consts::TAU;

use priorwise::distributions::Normal;
use priorwise::estimate::{Annealing, Bridge, Evidence, Smc};
use priorwise::math::Real;
use priorwise::samplers::error::Result as InferenceResult;
use priorwise::samplers::hooks::Prior;
use priorwise::{LogDensity, Result, Sampling, Space, Stream, Support};

pub type Method = fn(&dyn LogDensity, u64) -> Result<Evidence>;

/// Smaller than the defaults, to keep the tests quick.
pub const METHODS: [(&str, Method); 3] = [
    ("SMC", |model, seed| Ok(Smc::default().particles(1600).seed(seed).fit(model)?.evidence().clone())),
    ("annealing", |model, seed| Annealing::default().particles(256).steps(6).seed(seed).fit(model)),
    ("bridge", |model, seed| Bridge::default().seed(seed).fit(model, Sampling::new(model).seed(seed).run()?.draws())),
];

pub fn assert_agrees(name: &str, evidence: &Evidence, exact: f64, largest_error: f64) {
    let error = evidence.standard_error();
    let is_near = (evidence.log_evidence() - exact).abs() <= 4.5 * error + 1e-9;
    assert!(is_near && error < largest_error && evidence.is_reliable(), "{name}: exactly {exact}, but {evidence}");
}

pub fn normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * TAU.ln()
}

/// Any likelihood of a vector `x` whose elements have the prior N(0, `sd`).
pub struct Centred<L> {
    pub dimension: usize,
    pub sd: f64,
    pub log_likelihood: L,
}

struct Draw(Normal);

impl Prior for Draw {
    fn draw(&mut self, rng: &mut Stream, x: &mut [f64]) -> InferenceResult<()> {
        x.fill_with(|| self.0.draw(rng));
        Ok(())
    }
}

impl<L: Fn(&[f64]) -> f64 + Sync> LogDensity for Centred<L> {
    fn space(&self) -> Space {
        Space::new().vector("x", self.dimension, Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        -0.5 * (squares(x, 0.0) / (self.sd * self.sd) + x.len() as f64 * (TAU * self.sd * self.sd).ln())
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        (self.log_likelihood)(x)
    }

    fn prior(&self) -> Option<Box<dyn Prior + '_>> {
        Some(Box::new(Draw(Normal::new(0.0, self.sd).ok()?)))
    }
}

fn squares(x: &[f64], centre: f64) -> f64 {
    x.iter().map(|x| (x - centre) * (x - centre)).sum()
}

pub fn scalar(log_likelihood: impl Fn(f64) -> f64 + Sync) -> impl LogDensity {
    Centred { dimension: 1, sd: 1.0, log_likelihood: move |x: &[f64]| log_likelihood(x[0]) }
}

/// Each element is observed to be 1 with this sd. The log evidence comes with it.
pub fn gaussian(dimension: usize, prior_sd: f64, sd: f64) -> (impl LogDensity, f64) {
    let constant = dimension as f64 * normal(0.0, 0.0, sd);
    let log_likelihood = move |x: &[f64]| constant - 0.5 * squares(x, 1.0) / (sd * sd);
    (Centred { dimension, sd: prior_sd, log_likelihood }, dimension as f64 * normal(1.0, 0.0, prior_sd.hypot(sd)))
}

/// Unit Gaussians of weight 0.3 and 0.7, at -10 and 10 on the first axis. The log evidence comes with it.
pub fn mixture(dimension: usize) -> (impl LogDensity, f64) {
    let log_likelihood = |x: &[f64]| {
        let first = (0.3_f64.ln() + normal(x[0], -10.0, 1.0)).ln_add_exp(0.7_f64.ln() + normal(x[0], 10.0, 1.0));
        first + x[1..].len() as f64 * normal(0.0, 0.0, 1.0) - 0.5 * squares(&x[1..], 0.0)
    };
    let sd = 20.0_f64.hypot(1.0);
    (
        Centred { dimension, sd: 20.0, log_likelihood },
        normal(10.0, 0.0, sd) + (dimension - 1) as f64 * normal(0.0, 0.0, sd),
    )
}
