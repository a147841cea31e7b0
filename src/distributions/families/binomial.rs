//! The binomial distribution.

use rand::{Rng, RngExt};

use super::BinomialLogitFamily;
use crate::distributions::{Domain, Family};
use crate::math::Real;

family! {
    /// The number of successes in `trials` tries, each with probability `p`.
    Binomial(trials: u64, p: f64) = BinomialFamily<2>
}

impl Family<2> for BinomialFamily {
    const NAME: &'static str = "Binomial";
    const PARAMETERS: [(&'static str, Domain); 2] = [("trials", Domain::Count), ("p", Domain::Probability)];
    const IS_DISCRETE: bool = true;

    fn bounds<T: Real>([trials, _]: [T; 2]) -> (Option<T>, Option<T>) {
        (Some(0.0.into()), Some(trials))
    }

    #[inline]
    fn log_density<T: Real>(x: T, [trials, p]: [T; 2]) -> T {
        x.weigh(p.ln()) + (trials - x).weigh((-p).ln_1p()) + trials.ln_choose(x)
    }

    fn log_cdf<T: Real>(x: T, [trials, p]: [T; 2]) -> Option<T> {
        BinomialLogitFamily::log_cdf(x, [trials, p.logit()])
    }

    fn log_survival<T: Real>(x: T, [trials, p]: [T; 2]) -> Option<T> {
        BinomialLogitFamily::log_survival(x, [trials, p.logit()])
    }

    fn draw<R: Rng + ?Sized>([trials, p]: [f64; 2], rng: &mut R) -> f64 {
        match rand_distr::Binomial::new(trials as u64, p) {
            Ok(binomial) if Domain::Count.contains(trials) => rng.sample(binomial) as f64,
            _ => f64::NAN,
        }
    }

    fn moments([trials, p]: [f64; 2]) -> (f64, f64) {
        (trials * p, trials * p * (1.0 - p))
    }
}
