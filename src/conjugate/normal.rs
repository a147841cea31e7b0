//! Normal data with an unknown mean, an unknown variance, or both.

use std::marker::PhantomData;

use priorwise_samplers::{Space, Stream, Support};
use rand::Rng;

use super::gamma::log_normaliser;
use super::marginal::Marginal;
use super::model::{Belief, Conjugate, Likelihood};
use crate::distributions::{Domain, InverseGamma, Normal, StudentT};
use crate::error::Result;
use crate::math::{LN_SQRT_2PI, Real};

/// Normal data with a known sd, and a normal prior on `mean`.
pub type NormalMean = Conjugate<Sample<Normal>>;
/// Normal data with a known mean, and an inverse gamma prior on `variance`.
pub type NormalVariance = Conjugate<Sample<InverseGamma>>;
/// Normal data, with a normal-inverse-gamma prior on `mean` and `variance`.
///
/// ```
/// use priorwise::conjugate::{NormalInverseGamma, NormalMeanVariance};
/// let prior = NormalInverseGamma::new(0.0, 0.01, 2.0, 1.0)?;
/// let model = NormalMeanVariance::new(prior).observe(&[4.8, 5.6, 5.1, 4.4])?;
/// let (low, high) = model.posterior().mean().interval(0.9);
/// assert!(low < 5.0 && 5.0 < high);
/// # Ok::<(), priorwise::Error>(())
/// ```
pub type NormalMeanVariance = Conjugate<Sample<NormalInverseGamma>>;

/// An inverse gamma variance, and given it a normal mean with variance `variance / weight`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NormalInverseGamma {
    location: f64,
    weight: f64,
    variance: InverseGamma,
}

/// The Student-t of `location + stretch * sd * z`, where the square of `sd` is inverse gamma.
pub(super) fn mixed_over(variance: InverseGamma, location: f64, stretch: f64) -> StudentT {
    let [shape, scale] = variance.parameters();
    StudentT::unchecked([2.0 * shape, location, stretch * (scale / shape).sqrt()])
}

/// A variance after `count` normal residuals with this sum of squares.
pub(super) fn updated_variance(prior: InverseGamma, count: f64, squares: f64) -> Result<InverseGamma> {
    let [shape, scale] = prior.parameters();
    InverseGamma::new(shape + 0.5 * count, scale + 0.5 * squares)
}

/// A mean after normal data with this total precision and this precision-weighted mean.
fn updated_mean(prior: Normal, precision: f64, mean: f64) -> Result<Normal> {
    let [centre, sd] = prior.parameters();
    let narrowed = 1.0 / sd.recip().hypot(precision.sqrt());
    let share = (narrowed * precision.sqrt()).powi(2);
    Normal::new(blend([centre, mean], [(narrowed / sd).powi(2), share]), narrowed)
}

/// The weighted mean of two values, taken as a step from the heavier one so as to keep its digits.
pub(super) fn blend(values: [f64; 2], weights: [f64; 2]) -> f64 {
    let (heavy, light) = if weights[0] >= weights[1] { (0, 1) } else { (1, 0) };
    values[heavy] + (values[light] - values[heavy]) * (weights[light] / (weights[0] + weights[1]))
}

/// The log likelihood of `count` normal residuals with this sum of squares.
pub(super) fn residual_log_likelihood(count: f64, squares: f64, variance: f64) -> f64 {
    -count * (0.5 * variance.ln() + LN_SQRT_2PI) - 0.5 * squares / variance
}

/// The log evidence of the `count` residuals that took a variance from `prior` to `posterior`.
pub(super) fn residual_log_evidence(count: f64, prior: InverseGamma, posterior: InverseGamma) -> f64 {
    log_normaliser(posterior.parameters()) - log_normaliser(prior.parameters()) - count * LN_SQRT_2PI
}

impl NormalInverseGamma {
    /// The mean is centred at `location`, as firmly as by `weight` observations. The variance is
    /// `InverseGamma(shape, scale)`.
    pub fn new(location: f64, weight: f64, shape: f64, scale: f64) -> Result<Self> {
        Domain::Real.check(location, "`location` of NormalInverseGamma")?;
        Domain::Positive.check(weight, "`weight` of NormalInverseGamma")?;
        Ok(Self { location, weight, variance: InverseGamma::new(shape, scale)? })
    }

    /// The parameters, in the order of [`new`](Self::new).
    pub fn parameters(&self) -> [f64; 4] {
        let [shape, scale] = self.variance.parameters();
        [self.location, self.weight, shape, scale]
    }

    /// The marginal distribution of the mean.
    pub fn mean(&self) -> StudentT {
        mixed_over(self.variance, self.location, self.weight.sqrt().recip())
    }

    /// The marginal distribution of the variance.
    pub fn variance(&self) -> InverseGamma {
        self.variance
    }

    fn mean_given(&self, variance: f64) -> Normal {
        Normal::unchecked([self.location, variance.sqrt() / self.weight.sqrt()])
    }

    /// The joint log density.
    pub fn log_density(&self, mean: f64, variance: f64) -> f64 {
        let marginal = self.variance.log_density(variance);
        if marginal.is_finite() { marginal + self.mean_given(variance).log_density(mean) } else { marginal }
    }

    /// One random mean and variance.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> (f64, f64) {
        let variance = self.variance.draw(rng);
        (self.mean_given(variance).draw(rng), variance)
    }
}

impl Belief for NormalInverseGamma {
    fn log_density_at(&self, x: &[f64]) -> f64 {
        self.log_density(x[0], x[1])
    }

    fn draw_into(&self, rng: &mut Stream, x: &mut [f64]) {
        (x[0], x[1]) = self.draw(rng);
    }

    fn marginals_in(&self, _: &Space) -> Vec<Marginal> {
        vec![Marginal::new("mean", self.mean()), Marginal::new("variance", self.variance)]
    }
}

/// The size, mean and centred sum of squares of a sample, and the parameter that is known, if one is.
#[derive(Clone)]
pub struct Sample<P> {
    count: f64,
    mean: f64,
    squares: f64,
    known: f64,
    prior: PhantomData<P>,
}

impl<P> Sample<P> {
    fn knowing(known: f64) -> Self {
        Self { count: 0.0, mean: 0.0, squares: 0.0, known, prior: PhantomData }
    }

    /// Pools another sample without squaring any raw value (Chan, Golub and LeVeque, 1979).
    fn pool(&mut self, count: f64, mean: f64, squares: f64) -> Result<()> {
        if count > 0.0 {
            self.squares +=
                squares + (self.count * count / (self.count + count)).mul_no_nan((mean - self.mean).square());
            self.mean = blend([self.mean, mean], [self.count, count]);
            self.count += count;
        }
        Domain::Real.check(self.squares, "the data's sum of squares")
    }

    fn squares_about(&self, centre: f64) -> f64 {
        self.squares + self.count.mul_no_nan((self.mean - centre).square())
    }
}

/// How a prior's parameters and the known one make up the mean and variance of the data, and how
/// it learns.
pub trait NormalPrior: Belief {
    fn space() -> Space;

    fn mean_and_variance(x: &[f64], known: f64) -> (f64, f64);

    fn after(&self, sample: &Sample<Self>) -> Result<Self>;

    fn log_evidence(&self, posterior: &Self, sample: &Sample<Self>) -> f64;
}

impl<P: NormalPrior> Likelihood for Sample<P> {
    type Belief = P;

    fn space(&self) -> Space {
        P::space()
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        let (mean, variance) = P::mean_and_variance(x, self.known);
        residual_log_likelihood(self.count, self.squares_about(mean), variance)
    }

    fn width(&self) -> usize {
        1
    }

    fn row_log_likelihood(&self, row: &[f64], x: &[f64]) -> f64 {
        let (mean, variance) = P::mean_and_variance(x, self.known);
        residual_log_likelihood(1.0, (row[0] - mean).square(), variance)
    }

    fn posterior(&self, prior: &P) -> Result<P> {
        prior.after(self)
    }

    fn log_evidence(&self, prior: &P, posterior: &P) -> f64 {
        prior.log_evidence(posterior, self)
    }
}

impl NormalPrior for Normal {
    fn space() -> Space {
        Space::new().scalar("mean", Support::Real)
    }

    fn mean_and_variance(x: &[f64], variance: f64) -> (f64, f64) {
        (x[0], variance)
    }

    fn after(&self, sample: &Sample<Self>) -> Result<Self> {
        updated_mean(*self, sample.count / sample.known, sample.mean)
    }

    fn log_evidence(&self, posterior: &Self, sample: &Sample<Self>) -> f64 {
        let ([centre, sd], narrowed) = (self.parameters(), posterior.parameters()[1]);
        let surprise = (sample.mean - centre) / sd.hypot((sample.known / sample.count).sqrt());
        residual_log_likelihood(sample.count, sample.squares, sample.known) + (narrowed / sd).ln()
            - 0.5 * surprise.square()
    }
}

impl NormalPrior for InverseGamma {
    fn space() -> Space {
        Space::new().scalar("variance", Support::Positive)
    }

    fn mean_and_variance(x: &[f64], mean: f64) -> (f64, f64) {
        (mean, x[0])
    }

    fn after(&self, sample: &Sample<Self>) -> Result<Self> {
        updated_variance(*self, sample.count, sample.squares_about(sample.known))
    }

    fn log_evidence(&self, posterior: &Self, sample: &Sample<Self>) -> f64 {
        residual_log_evidence(sample.count, *self, *posterior)
    }
}

impl NormalPrior for NormalInverseGamma {
    fn space() -> Space {
        Space::new().scalar("mean", Support::Real).scalar("variance", Support::Positive)
    }

    fn mean_and_variance(x: &[f64], _: f64) -> (f64, f64) {
        (x[0], x[1])
    }

    fn after(&self, sample: &Sample<Self>) -> Result<Self> {
        // The prior acts as a sample of `weight` values at its location.
        let mut pooled = sample.clone();
        pooled.pool(self.weight, self.location, 0.0)?;
        let variance = updated_variance(self.variance, sample.count, pooled.squares)?;
        Ok(Self { location: pooled.mean, weight: pooled.count, variance })
    }

    fn log_evidence(&self, posterior: &Self, sample: &Sample<Self>) -> f64 {
        residual_log_evidence(sample.count, self.variance, posterior.variance)
            + 0.5 * (self.weight / posterior.weight).ln()
    }
}

impl<P: NormalPrior> Conjugate<Sample<P>> {
    /// Takes in values.
    pub fn observe(mut self, values: &[f64]) -> Result<Self> {
        Domain::Real.check_all(values, "the data")?;
        let (count, mean, squares) = crate::math::centred_sums(values);
        self.likelihood.pool(count, mean, squares)?;
        self.after_rows(values.iter().copied())
    }

    /// Takes in `count` values with this mean and this sum of squared distances from it.
    pub fn observe_summary(mut self, count: u64, mean: f64, squares: f64) -> Result<Self> {
        Domain::Real.check(mean, "the mean")?;
        Domain::NonNegative.check(squares, "the sum of squares")?;
        super::check_summary("the sum of squares", squares, count, 2)?;
        self.likelihood.pool(count as f64, mean, squares)?;
        self.after_summary()
    }
}

impl NormalMean {
    /// The model before any data, which will have standard deviation `sd`.
    pub fn new(prior: Normal, sd: f64) -> Result<Self> {
        Domain::Positive.check(sd, "the known sd")?;
        Domain::Positive.check(sd * sd, "the square of the known sd")?;
        Ok(Self::without_data(prior, Sample::knowing(sd * sd)))
    }

    /// The distribution of the next value.
    pub fn predictive(&self) -> Normal {
        let [mean, sd] = self.posterior().parameters();
        Normal::unchecked([mean, sd.hypot(self.likelihood.known.sqrt())])
    }
}

impl NormalVariance {
    /// The model before any data, which will have this mean.
    pub fn new(prior: InverseGamma, mean: f64) -> Result<Self> {
        Domain::Real.check(mean, "the known mean")?;
        Ok(Self::without_data(prior, Sample::knowing(mean)))
    }

    /// The distribution of the next value.
    pub fn predictive(&self) -> StudentT {
        mixed_over(*self.posterior(), self.likelihood.known, 1.0)
    }
}

impl NormalMeanVariance {
    /// The model before any data.
    pub fn new(prior: NormalInverseGamma) -> Self {
        Self::without_data(prior, Sample::knowing(0.0))
    }

    /// The distribution of the next value.
    pub fn predictive(&self) -> StudentT {
        let NormalInverseGamma { location, weight, variance } = *self.posterior();
        mixed_over(variance, location, (1.0 + 1.0 / weight).sqrt())
    }
}
