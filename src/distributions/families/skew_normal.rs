//! The skew-normal distribution (Azzalini, 1985).

use std::f64::consts::{FRAC_2_PI, LN_2};

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::NormalFamily;
use crate::distributions::{Domain, Family};
use crate::math::{LN_PI, Real};

family! {
    /// A normal that leans to the side of the sign of `shape`. A model cannot truncate or censor it.
    ///
    /// The density is `2 φ(z) Φ(shape z) / scale`, with `z = (x - location) / scale`.
    SkewNormal(location: f64, scale: f64, shape: f64) = SkewNormalFamily<3>
}

/// `ln P(Z <= z)` for `z <= 0`. It is the integral of `exp(-z² (1 + t²) / 2) / (π (1 + t²))` from `shape` upwards
/// (Owen, 1956), here by trapezoids in `ln(t - shape)`.
fn lower_tail(z: f64, shape: f64) -> f64 {
    const STEP: f64 = 0.125;
    if shape < 0.0 {
        return (LN_2 + z.normal_log_cdf()).ln_sub_exp(lower_tail(z, -shape));
    }
    let (width, square) = ((1.0 + shape) / (1.0 - z * (1.0 + shape) * (1.0 - z * shape)), 1.0 + shape * shape);
    let height = |step: i32| {
        let gap = width * (f64::from(step) * STEP).exp();
        let rise = gap * (gap + 2.0 * shape);
        gap * (-0.5 * z * z * rise).exp() / (square + rise)
    };
    ((-320..=320).map(height).sum::<f64>() * STEP).ln() - 0.5 * z * z * square - LN_PI
}

impl Family<3> for SkewNormalFamily {
    const NAME: &'static str = "SkewNormal";
    const PARAMETERS: [(&'static str, Domain); 3] =
        [("location", Domain::Real), ("scale", Domain::Positive), ("shape", Domain::Real)];

    fn log_density<T: Real>(x: T, [location, scale, shape]: [T; 3]) -> T {
        NormalFamily::log_density(x, [location, scale]) + (shape * (x - location) / scale).normal_log_cdf() + LN_2
    }

    fn numerical_tails(x: f64, [location, scale, shape]: [f64; 3]) -> Option<[f64; 2]> {
        let z = ((x - location) / scale).clamp(-1e100, 1e100);
        let tail = lower_tail(-z.abs(), if z > 0.0 { -shape } else { shape });
        Some(if z > 0.0 { [tail.ln_1m_exp(), tail] } else { [tail, tail.ln_1m_exp()] })
    }

    fn draw<R: Rng + ?Sized>([location, scale, shape]: [f64; 3], rng: &mut R) -> f64 {
        let [z, other] = [(); 2].map(|()| rng.sample::<f64, _>(StandardNormal));
        location + scale * if other < shape * z { z } else { -z }
    }

    fn moments([location, scale, shape]: [f64; 3]) -> (f64, f64) {
        let shift = shape / shape.hypot(1.0) * FRAC_2_PI.sqrt();
        (location + scale * shift, scale * scale * (1.0 - shift * shift))
    }
}
