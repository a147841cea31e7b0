//! The log-mean form of the negative binomial distribution.

use rand::Rng;

use super::NegativeBinomialFamily;
use super::negative_binomial::log_coefficient;
use crate::distributions::{Domain, Family};
use crate::math::Real;

family! {
    /// The negative binomial distribution, with mean `exp(log_mean)`.
    NegativeBinomialLog(log_mean: f64, dispersion: f64) = NegativeBinomialLogFamily<2>
}

impl Family<2> for NegativeBinomialLogFamily {
    const NAME: &'static str = "NegativeBinomialLog";
    const PARAMETERS: [(&'static str, Domain); 2] = [("log_mean", Domain::Real), ("dispersion", Domain::Positive)];
    const IS_DISCRETE: bool = true;

    fn bounds<T: Real>(_: [T; 2]) -> (Option<T>, Option<T>) {
        (Some(0.0.into()), None)
    }

    #[inline]
    fn log_density<T: Real>(x: T, [log_mean, dispersion]: [T; 2]) -> T {
        let logit = log_mean - dispersion.ln();
        x * logit - (x + dispersion) * logit.softplus() + log_coefficient(x, dispersion)
    }

    fn log_cdf<T: Real>(x: T, [log_mean, dispersion]: [T; 2]) -> Option<T> {
        Some((dispersion.ln() - log_mean).beta_log_cdf(dispersion, x + 1.0))
    }

    fn log_survival<T: Real>(x: T, [log_mean, dispersion]: [T; 2]) -> Option<T> {
        Some((log_mean - dispersion.ln()).beta_log_cdf(x + 1.0, dispersion))
    }

    fn draw<R: Rng + ?Sized>([log_mean, dispersion]: [f64; 2], rng: &mut R) -> f64 {
        NegativeBinomialFamily::draw([log_mean.exp(), dispersion], rng)
    }

    fn moments([log_mean, dispersion]: [f64; 2]) -> (f64, f64) {
        NegativeBinomialFamily::moments([log_mean.exp(), dispersion])
    }
}
