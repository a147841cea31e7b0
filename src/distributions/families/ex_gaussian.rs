//! The exponentially modified normal distribution.

use rand::{Rng, RngExt};
use rand_distr::{Exp1, StandardNormal};

use crate::distributions::{Domain, Family};
use crate::math::Real;

family! {
    /// The sum of a normal and an exponential variable.
    ///
    /// With `z = (x - mean) / sd` and `k = rate sd`, the density is `rate exp(k (k / 2 - z)) Φ(z - k)`.
    ExGaussian(mean: f64, sd: f64, rate: f64) = ExGaussianFamily<3>
}

/// `z`, and the log of the density over the rate, by which the CDF falls short of `Φ(z)`.
fn parts<T: Real>(x: T, [mean, sd, rate]: [T; 3]) -> [T; 2] {
    let (z, k) = ((x - mean) / sd, rate * sd);
    [z, k * (k * 0.5 - z) + (z - k).normal_log_cdf()]
}

impl Family<3> for ExGaussianFamily {
    const NAME: &'static str = "ExGaussian";
    const PARAMETERS: [(&'static str, Domain); 3] =
        [("mean", Domain::Real), ("sd", Domain::Positive), ("rate", Domain::Positive)];

    fn log_density<T: Real>(x: T, parameters: [T; 3]) -> T {
        parameters[2].ln() + parts(x, parameters)[1]
    }

    fn log_cdf<T: Real>(x: T, parameters: [T; 3]) -> Option<T> {
        let [z, shortfall] = parts(x, parameters);
        Some(z.normal_log_cdf().ln_sub_exp(shortfall.min(z.normal_log_cdf())))
    }

    fn log_survival<T: Real>(x: T, parameters: [T; 3]) -> Option<T> {
        let [z, shortfall] = parts(x, parameters);
        Some((-z).normal_log_cdf().ln_add_exp(shortfall))
    }

    fn draw<R: Rng + ?Sized>([mean, sd, rate]: [f64; 3], rng: &mut R) -> f64 {
        mean + sd * rng.sample::<f64, _>(StandardNormal) + rng.sample::<f64, _>(Exp1) / rate
    }

    fn moments([mean, sd, rate]: [f64; 3]) -> (f64, f64) {
        (mean + 1.0 / rate, sd * sd + rate.powi(-2))
    }
}
