use priorwise::approximate::{ApproximationStatus, Method};
use priorwise::rand::RngExt;
use priorwise::samplers::error::Result;
use priorwise::samplers::hooks::CoordinateAscent;
use priorwise::{LogDensity, MeanField, Space, Stream, Support};

use crate::targets::{assert_near, normal};

/// A fair `label` of 0 or 1, and `x` normal about three times the label, with `y` = 2.5 observed
/// about `x`. Constants are left out. Without the label, `x` is normal about 0.
struct Labelled {
    has_label: bool,
    is_faulty: bool,
}

struct Factors<'a> {
    model: &'a Labelled,
    probability: f64,
    mean: f64,
    sweeps: f64,
}

impl LogDensity for Labelled {
    fn space(&self) -> Space {
        let space = Space::new().scalar("x", Support::Real);
        if self.has_label { space.scalar("label", Support::Integers(0, 1)) } else { space }
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        -0.5 * (x[0] - 3.0 * x.get(1).unwrap_or(&0.0)).powi(2)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        -0.5 * (2.5 - x[0]).powi(2)
    }

    fn coordinate_ascent(&self) -> Option<Box<dyn CoordinateAscent + '_>> {
        Some(Box::new(Factors { model: self, probability: 0.0, mean: 0.0, sweeps: 0.0 }))
    }
}

impl CoordinateAscent for Factors<'_> {
    fn restart(&mut self, rng: &mut Stream) -> Result<()> {
        self.mean = rng.random_range(-3.0..3.0);
        Ok(())
    }

    fn sweep(&mut self) -> Result<f64> {
        let p = if self.model.has_label { 1.0 / (1.0 + (4.5 - 3.0 * self.mean).exp()) } else { 0.0 };
        (self.probability, self.mean, self.sweeps) = (p, 0.5 * (2.5 + 3.0 * p), self.sweeps + 1.0);
        let entropy = if p > 0.0 { -p * p.ln() - (1.0 - p) * (-p).ln_1p() } else { 0.0 };
        let squares = self.mean.powi(2) - 6.0 * p * self.mean + 9.0 * p + (2.5 - self.mean).powi(2);
        let fault = if self.model.is_faulty { 10.0 * self.sweeps } else { 0.0 };
        Ok(entropy - 0.5 * squares + 0.5 * std::f64::consts::PI.ln() - fault)
    }

    fn draw(&mut self, rng: &mut Stream, x: &mut [f64]) -> f64 {
        let (noise, is_one) = (normal(rng), rng.random_bool(self.probability));
        x[0] = self.mean + noise * 0.5_f64.sqrt();
        x[1..].fill(f64::from(is_one));
        let mass = if is_one { self.probability } else { 1.0 - self.probability };
        mass.ln() - 0.5 * (noise * noise + std::f64::consts::PI.ln())
    }
}

const LABELLED: Labelled = Labelled { has_label: true, is_faulty: false };

#[test]
fn closed_form_updates_take_integer_parameters() {
    let approximation = MeanField::default().draws(4000).seed(1).fit(&LABELLED).unwrap();
    assert_eq!((approximation.method(), approximation.is_converged()), (Method::CoordinateAscent, true));
    assert!(approximation.elbo_history().is_sorted_by(|a, b| *a <= b + 1e-12));
    let fixed_point = (0..100).fold(1.0, |p: f64, _| 1.0 / (1.0 + (0.75 - 4.5 * p).exp()));
    assert_near(approximation.summary()["label"].mean, fixed_point, 4.5 * (0.03_f64 / 4000.0).sqrt());
    assert!(approximation.gaussian().is_none());
    let capped = MeanField::default().iterations(2).seed(1).fit(&LABELLED).unwrap();
    assert_eq!(capped.status(), ApproximationStatus::IterationLimit);
}

#[test]
fn the_gaussian_can_be_forced() {
    let model = Labelled { has_label: false, ..LABELLED };
    let [closed, forced] = [false, true].map(|force| MeanField::default().gaussian(force).seed(1).fit(&model).unwrap());
    assert_eq!((closed.method(), forced.method()), (Method::CoordinateAscent, Method::MeanField));
    assert_near(closed.elbo(), forced.elbo(), 1e-8);
    assert_eq!(closed.pareto_k(), f64::NEG_INFINITY);
    assert!(MeanField::default().gaussian(true).fit(&LABELLED).unwrap_err().to_string().contains("`label`"));
}

#[test]
fn a_falling_elbo_is_an_error() {
    let error = MeanField::default().seed(1).fit(&Labelled { is_faulty: true, ..LABELLED }).unwrap_err();
    assert!(error.to_string().contains("must never fall"), "{error}");
}
