//! The Laplace distribution.

use std::f64::consts::LN_2;

use rand::{Rng, RngExt};
use rand_distr::Exp1;

use crate::distributions::{Domain, Family};
use crate::math::Real;

family! {
    /// The Laplace distribution, with density `exp(-|x - location| / scale) / (2 scale)`.
    Laplace(location: f64, scale: f64) = LaplaceFamily<2>
}

impl Family<2> for LaplaceFamily {
    const NAME: &'static str = "Laplace";
    const PARAMETERS: [(&'static str, Domain); 2] = [("location", Domain::Real), ("scale", Domain::Positive)];

    #[inline]
    fn log_density<T: Real>(x: T, [location, scale]: [T; 2]) -> T {
        -(x - location).abs() / scale - (scale.ln() + LN_2)
    }

    fn log_cdf<T: Real>(x: T, [location, scale]: [T; 2]) -> Option<T> {
        let z = (x - location) / scale;
        Some(z.less(0.0).select(z - LN_2, ((-z).exp() * -0.5).ln_1p()))
    }

    fn log_survival<T: Real>(x: T, [location, scale]: [T; 2]) -> Option<T> {
        Self::log_cdf(-x, [-location, scale])
    }

    fn draw<R: Rng + ?Sized>([location, scale]: [f64; 2], rng: &mut R) -> f64 {
        location + rng.sample::<f64, _>(Exp1) * if rng.random() { scale } else { -scale }
    }

    fn moments([location, scale]: [f64; 2]) -> (f64, f64) {
        (location, 2.0 * scale * scale)
    }

    fn quantile(p: f64, [location, scale]: [f64; 2]) -> Option<f64> {
        Some(location + scale * if p < 0.5 { (2.0 * p).ln() } else { -(2.0 * (1.0 - p)).ln() })
    }
}
