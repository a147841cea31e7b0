//! A univariate distribution restricted to an interval.

use std::f64::consts::{LN_2, PI};
use std::fmt;

use rand::distr::{Distribution, Open01};
use rand::{Rng, RngExt};

use super::local_exponential::{LocalExponential, TOLERANCE};
use super::{Family, Univariate};
use crate::error::{Error, Result};
use crate::math::Real;

/// Draws are tried from the whole distribution first if the interval holds `e^-3` of it or more.
const LEAST_LOG_MASS_FOR_REJECTION: f64 = -3.0;
const REJECTION_TRIES: usize = 64;
/// The most masses that are added up for a moment.
const MOST_SUMMED: f64 = 1e5;

/// A distribution given that its value lies in an interval, from [`Univariate::truncated`].
///
/// All the work is in log probabilities, so the interval may lie far in a tail.
///
/// ```
/// use priorwise::distributions::Normal;
/// let tail = Normal::new(0.0, 1.0)?.truncated(40.0, f64::INFINITY)?;
/// assert!((40.0..41.0).contains(&tail.draw(&mut priorwise::rand::rng())));
/// # Ok::<(), priorwise::Error>(())
/// ```
pub struct Truncated<F, const N: usize> {
    whole: Univariate<F, N>,
    bounds: (f64, f64),
    /// The tails of the whole distribution just before the interval, and at its end.
    ends: [Tails; 2],
    log_mass: f64,
    /// What stands in for the tails where they are too coarse.
    exponential: Option<LocalExponential>,
}

/// The log CDF and the log survival function at one point.
#[derive(Clone, Copy)]
struct Tails {
    below: f64,
    above: f64,
}

impl Tails {
    fn of<F: Family<N>, const N: usize>(whole: &Univariate<F, N>, x: f64) -> Self {
        Self { below: whole.log_cdf(x), above: whole.log_survival(x) }
    }

    /// The log probability from here to `end`, as a difference of the smaller tails.
    fn log_mass_to(self, end: Self) -> f64 {
        let (larger, smaller) = if self.below < -LN_2 { (end.below, self.below) } else { (self.above, end.above) };
        if larger <= smaller { f64::NEG_INFINITY } else { larger.ln_sub_exp(smaller) }
    }
}

impl<F: Family<N>, const N: usize> Truncated<F, N> {
    pub(super) fn new(whole: Univariate<F, N>, lower: f64, upper: f64) -> Result<Self> {
        let refuse =
            |reason| Err(Error::invalid(format!("cannot truncate {whole} to [{lower:?}, {upper:?}]: {reason}")));
        if lower.is_nan() || upper.is_nan() || lower > upper {
            return refuse("the bounds must be numbers in rising order");
        }
        let (least, greatest) = whole.bounds();
        let (first, last) = if F::IS_DISCRETE { (lower.ceil(), upper.floor()) } else { (lower, upper) };
        let ends = [first - f64::from(F::IS_DISCRETE), last].map(|x| Tails::of(&whole, x));
        let (bounds, log_mass) = ((first.max(least), last.min(greatest)), ends[0].log_mass_to(ends[1]));
        // A log tail is rounded in proportion to its size, and the interval may hold little of that tail.
        let log_tail = ends[0].above.min(ends[1].below);
        let is_coarse = f64::EPSILON * -log_tail * (log_tail - log_mass).exp() > TOLERANCE;
        let exponential = (is_coarse && !F::IS_DISCRETE).then(|| LocalExponential::of(&whole, bounds)).flatten();
        match exponential.map_or(log_mass, |exponential| exponential.log_mass) {
            f64::NEG_INFINITY => refuse("the interval has probability 0"),
            log_mass if log_mass.is_nan() => refuse("the family has no `log_cdf`"),
            log_mass => Ok(Self { whole, bounds, ends, log_mass, exponential }),
        }
    }

    /// The least and the greatest value.
    pub fn bounds(&self) -> (f64, f64) {
        self.bounds
    }

    /// The log probability of the interval under the whole distribution.
    pub fn log_mass(&self) -> f64 {
        self.log_mass
    }

    fn excludes(&self, x: f64) -> bool {
        x < self.bounds.0 || x > self.bounds.1
    }

    /// The normalised log density, or log mass: minus infinity outside the interval.
    pub fn log_density(&self, x: f64) -> f64 {
        match self.exponential {
            _ if self.excludes(x) => f64::NEG_INFINITY,
            Some(exponential) => exponential.log_density(x),
            None => self.whole.log_density(x) - self.log_mass,
        }
    }

    /// The derivative of the log density in `x`: 0 outside the interval.
    pub fn derivative(&self, x: f64) -> f64 {
        if self.excludes(x) { 0.0 } else { self.whole.derivative(x) }
    }

    /// `P(X <= x)`.
    pub fn cdf(&self, x: f64) -> f64 {
        self.log_cdf(x).exp()
    }

    /// `ln P(X <= x)`.
    pub fn log_cdf(&self, x: f64) -> f64 {
        let by_tails = || self.ends[0].log_mass_to(Tails::of(&self.whole, x)) - self.log_mass;
        Real::min(self.exponential.map_or_else(by_tails, |it| it.log_probability(self.bounds.0, x)), 0.0)
    }

    /// `ln P(X > x)`.
    pub fn log_survival(&self, x: f64) -> f64 {
        let by_tails = || Tails::of(&self.whole, x).log_mass_to(self.ends[1]) - self.log_mass;
        Real::min(self.exponential.map_or_else(by_tails, |it| it.log_probability(x, self.bounds.1)), 0.0)
    }

    /// The least `x` with `P(X <= x) >= p`. It is NaN unless `p` is from 0 to 1.
    pub fn quantile(&self, p: f64) -> f64 {
        if let Some(exponential) = self.exponential.filter(|_| (0.0..=1.0).contains(&p)) {
            return exponential.quantile(p);
        }
        self.invert(p.ln(), (-p).ln_1p())
    }

    /// The quantile with these log probabilities below and above it.
    fn invert(&self, below: f64, above: f64) -> f64 {
        let below = self.ends[0].below.ln_add_exp(self.log_mass + below);
        let above = self.ends[1].above.ln_add_exp(self.log_mass + above);
        self.whole.invert(below, above, self.bounds)
    }

    /// The mean and the variance: sums of masses, or else integrals of the quantile function by the tanh-sinh
    /// rule (Takahasi and Mori, 1974). They diverge if the whole distribution's do and an end is open.
    pub(crate) fn moments(&self) -> [f64; 2] {
        let (first, last) = (self.bounds.0, if F::IS_DISCRETE { self.invert(0.0, -45.0) } else { f64::INFINITY });
        let point = |step: i32| {
            let t = f64::from(step) / 4.0;
            let [below, above] = [1.0, -1.0].map(|side| (side * PI * t.sinh()).ln_logistic());
            let value = self
                .exponential
                .map_or_else(|| self.invert(below, above), |it| it.quantile(below.exp().min(1.0 - f64::EPSILON)));
            (value, t.cosh() * (below + above).exp())
        };
        let points: Vec<(f64, f64)> = match last - first < MOST_SUMMED {
            true => (first as i64..=last as i64).map(|x| (x as f64, self.log_density(x as f64).exp())).collect(),
            false => (-18..=18).map(point).collect(),
        };
        let total: f64 = points.iter().map(|(_, weight)| weight).sum();
        let average = |of: &dyn Fn(f64) -> f64| points.iter().map(|&(x, weight)| weight * of(x)).sum::<f64>() / total;
        let (mean, is_open) = (average(&|x| x), !(self.bounds.1 - self.bounds.0).is_finite());
        let unless_divergent = |value: f64, whole: f64| if is_open && !whole.is_finite() { whole } else { value };
        // A moment that is undefined for having two heavy tails is infinite with one.
        let side = self.bounds.0 + self.bounds.1;
        let or = |whole: f64, infinity: f64| if whole.is_nan() { infinity } else { whole };
        [
            unless_divergent(mean, or(self.whole.mean(), side)),
            unless_divergent(average(&|x| (x - mean).powi(2)), or(self.whole.variance(), side.abs())),
        ]
    }

    /// One random value.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        let tries = if self.log_mass >= LEAST_LOG_MASS_FOR_REJECTION { REJECTION_TRIES } else { 0 };
        let accepted = (0..tries).map(|_| self.whole.draw(rng)).find(|&x| !self.excludes(x));
        accepted.unwrap_or_else(|| self.quantile(rng.sample(Open01)))
    }
}

impl<F: Family<N>, const N: usize> Distribution<f64> for Truncated<F, N> {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.draw(rng)
    }
}

impl<F, const N: usize> Clone for Truncated<F, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F, const N: usize> Copy for Truncated<F, N> {}

impl<F: Family<N>, const N: usize> fmt::Debug for Truncated<F, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} truncated to [{:?}, {:?}]", self.whole, self.bounds.0, self.bounds.1)
    }
}
