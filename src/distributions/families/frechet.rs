//! The Fréchet distribution.

use rand::Rng;

use super::{GumbelFamily, WeibullFamily};
use crate::distributions::{Domain, Family};
use crate::math::Real;

family! {
    /// The Fréchet distribution of maxima, with CDF `exp(-(x / scale)^-shape)`. Its inverse is a Weibull.
    ///
    /// The density is `shape (x / scale)^(-shape - 1) exp(-(x / scale)^-shape) / scale`.
    Frechet(shape: f64, scale: f64) = FrechetFamily<2>
}

impl Family<2> for FrechetFamily {
    const NAME: &'static str = "Frechet";
    const PARAMETERS: [(&'static str, Domain); 2] = WeibullFamily::PARAMETERS;

    fn bounds<T: Real>(parameters: [T; 2]) -> (Option<T>, Option<T>) {
        WeibullFamily::bounds(parameters)
    }

    #[inline]
    fn log_density<T: Real>(x: T, [shape, scale]: [T; 2]) -> T {
        let z = shape * (scale.ln() - x.ln());
        z - z.exp() + shape.ln() - x.ln()
    }

    fn log_cdf<T: Real>(x: T, [shape, scale]: [T; 2]) -> Option<T> {
        Some(-(scale / x).pow(shape))
    }

    fn log_survival<T: Real>(x: T, [shape, scale]: [T; 2]) -> Option<T> {
        GumbelFamily::log_survival(shape * (x / scale).ln(), [0.0.into(), 1.0.into()])
    }

    fn draw<R: Rng + ?Sized>(parameters: [f64; 2], rng: &mut R) -> f64 {
        Self::draw_log(parameters, rng).exp()
    }

    fn draw_log<R: Rng + ?Sized>([shape, scale]: [f64; 2], rng: &mut R) -> f64 {
        WeibullFamily::draw_log([-shape, scale], rng)
    }

    fn moments([shape, scale]: [f64; 2]) -> (f64, f64) {
        let (mean, variance) = WeibullFamily::moments([-shape, scale]);
        (if shape > 1.0 { mean } else { f64::INFINITY }, if shape > 2.0 { variance } else { f64::INFINITY })
    }

    fn quantile(p: f64, [shape, scale]: [f64; 2]) -> Option<f64> {
        Some(scale * (-p.ln()).powf(-1.0 / shape))
    }
}
