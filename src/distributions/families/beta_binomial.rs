//! The beta-binomial distribution.

use rand::Rng;

use super::negative_binomial::log_coefficient;
use super::{BetaFamily, BinomialLogitFamily, HUGE};
use crate::distributions::{BinomialLogit, Domain, Family};
use crate::math::{Real, beta_log_kernel, log_beta_order};

/// Up to this many trials, adding the masses is faster than an integral.
const MOST_SUMMED: f64 = 500.0;

family! {
    /// A binomial count whose probability is beta.
    ///
    /// The mass is `C(trials, x) B(x + alpha, trials - x + beta) / B(alpha, beta)`.
    BetaBinomial(trials: u64, alpha: f64, beta: f64) = BetaBinomialFamily<3>
}

impl Family<3> for BetaBinomialFamily {
    const NAME: &'static str = "BetaBinomial";
    const PARAMETERS: [(&'static str, Domain); 3] =
        [("trials", Domain::Count), ("alpha", Domain::Positive), ("beta", Domain::Positive)];
    const IS_DISCRETE: bool = true;

    fn bounds<T: Real>([trials, _, _]: [T; 3]) -> (Option<T>, Option<T>) {
        (Some(0.0.into()), Some(trials))
    }

    #[inline]
    fn log_density<T: Real>(x: T, [trials, alpha, beta]: [T; 3]) -> T {
        log_coefficient(x, alpha) + log_coefficient(trials - x, beta) - log_coefficient(trials, alpha + beta)
    }

    fn extreme_log_density(x: f64, [trials, alpha, beta]: [f64; 3]) -> Option<f64> {
        (trials > HUGE).then(|| {
            // Likelihood times prior over posterior is the same at any probability.
            let (after_alpha, after_beta) = (alpha + x, beta + (trials - x));
            let logit = (after_alpha / after_beta).ln();
            BinomialLogit::unchecked([trials, logit]).log_density(x) + beta_log_kernel(logit, alpha, beta)
                - beta_log_kernel(logit, after_alpha, after_beta)
        })
    }

    /// `X <= x` when the probability is under the `x + 1`th least of `trials` uniforms: a `Beta(x + 1, trials - x)`.
    fn numerical_tails(x: f64, [trials, alpha, beta]: [f64; 3]) -> Option<[f64; 2]> {
        (trials > MOST_SUMMED).then(|| log_beta_order([alpha, beta], [x + 1.0, trials - x]))
    }

    fn draw<R: Rng + ?Sized>([trials, alpha, beta]: [f64; 3], rng: &mut R) -> f64 {
        BinomialLogitFamily::draw([trials, BetaFamily::draw_logit([alpha, beta], rng)], rng)
    }

    fn moments([trials, alpha, beta]: [f64; 3]) -> (f64, f64) {
        let (mean, variance) = BetaFamily::moments([alpha, beta]);
        (trials * mean, trials * (trials + alpha + beta) * variance)
    }
}
