//! Multivariate normal data with an unknown mean, and a known or an unknown covariance.

use nalgebra::{DMatrix, DVector};
use priorwise_samplers::{Shape, Space, Stream, Support};
use rand::Rng;

use super::marginal::{Marginal, labelled};
use super::model::{Belief, Conjugate, Likelihood};
use super::normal::blend;
use super::root::Root;
use crate::distributions::multivariate::factor::{
    Factor, check_finite, draw_normal, log_determinant, outer_square, whitened_squares,
};
use crate::distributions::multivariate::{normal, outside, wishart};
use crate::distributions::{Domain, InverseGamma, InverseWishart, MultivariateNormal, MultivariateStudentT};
use crate::error::Result;
use crate::math::LN_SQRT_2PI;

/// Normal vectors with a known covariance, and a normal prior on the vector `mean`.
pub type MultivariateNormalMean = Conjugate<Scatter<Factor>>;
/// Normal vectors with a normal-inverse-Wishart prior. The parameters are the vector `mean` and
/// `factor`, the Cholesky factor of the recorded `covariance`.
pub type MultivariateNormalMeanCovariance = Conjugate<Scatter<()>>;

/// An inverse Wishart covariance, and given it a normal mean with covariance `covariance / weight`.
#[derive(Clone, Debug, PartialEq)]
pub struct NormalInverseWishart {
    location: Vec<f64>,
    weight: f64,
    covariance: InverseWishart,
}

impl NormalInverseWishart {
    /// The mean is centred at `location`, as firmly as by `weight` observations. The covariance is
    /// `InverseWishart(dof, scale)`.
    pub fn new(location: &[f64], weight: f64, dof: f64, scale: &DMatrix<f64>) -> Result<Self> {
        Domain::Positive.check(weight, "`weight` of NormalInverseWishart")?;
        let covariance = InverseWishart::new(dof, scale)?;
        covariance.scale_factor().check_vector(location, "the location")?;
        Ok(Self { location: location.to_vec(), weight, covariance })
    }

    /// How many observations the mean is worth.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The marginal distribution of the mean.
    pub fn mean(&self) -> MultivariateStudentT {
        self.mixed(1.0 / self.weight)
    }

    /// The marginal distribution of the covariance.
    pub fn covariance(&self) -> &InverseWishart {
        &self.covariance
    }

    /// The degrees of freedom of every marginal.
    fn marginal_dof(&self) -> f64 {
        self.covariance.dof() - (self.location.len() - 1) as f64
    }

    /// The distribution of a vector that is normal about the location with `multiple * covariance`.
    fn mixed(&self, multiple: f64) -> MultivariateStudentT {
        let dof = self.marginal_dof();
        MultivariateStudentT::unchecked(dof, &self.location, self.covariance.scale_factor().times(multiple / dof))
    }

    /// The joint log density of the mean and of the covariance's lower Cholesky factor.
    pub fn log_density_cholesky(&self, mean: &[f64], factor: &DMatrix<f64>) -> f64 {
        let marginal = self.covariance.log_density_cholesky(factor);
        if !marginal.is_finite() || !self.covariance.scale_factor().accepts(mean) {
            return marginal + outside(mean);
        }
        let distance = self.weight * whitened_squares(factor, difference(mean, &self.location));
        let size = mean.len();
        marginal + normal::log_density(size, distance, log_determinant(factor) - size as f64 * self.weight.ln())
    }

    fn draw_cholesky<R: Rng + ?Sized>(&self, rng: &mut R) -> (Vec<f64>, DMatrix<f64>) {
        let factor = self.covariance.draw_cholesky(rng);
        (draw_normal(&factor, &self.location, self.weight.sqrt().recip(), rng), factor)
    }

    /// One random mean and covariance.
    pub fn draw<R: Rng + ?Sized>(&self, rng: &mut R) -> (Vec<f64>, DMatrix<f64>) {
        let (mean, factor) = self.draw_cholesky(rng);
        (mean, outer_square(&factor))
    }

    fn log_normaliser(&self) -> f64 {
        let (size, dof) = (self.location.len(), self.covariance.dof());
        let log_determinants = dof * self.covariance.scale_factor().log_determinant() + size as f64 * self.weight.ln();
        wishart::log_constant(size, dof) - 0.5 * log_determinants
    }
}

/// `first - second`, as a column.
fn difference(first: &[f64], second: &[f64]) -> DMatrix<f64> {
    DMatrix::from_fn(second.len(), 1, |index, _| first[index] - second[index])
}

/// The natural vector as the mean and the factor.
fn split(x: &[f64], size: usize) -> (&[f64], DMatrix<f64>) {
    (&x[..size], DMatrix::from_column_slice(size, size, &x[size..]))
}

impl Belief for NormalInverseWishart {
    fn log_density_at(&self, x: &[f64]) -> f64 {
        let (mean, factor) = split(x, self.location.len());
        self.log_density_cholesky(mean, &factor)
    }

    fn draw_into(&self, rng: &mut Stream, x: &mut [f64]) {
        let (mean, factor) = self.draw_cholesky(rng);
        x.iter_mut().zip(mean.iter().chain(&factor)).for_each(|(x, value)| *x = *value);
    }

    fn marginals_in(&self, space: &Space) -> Vec<Marginal> {
        let (size, dof, scale) = (self.location.len(), self.marginal_dof(), self.covariance.scale());
        let mut marginals = labelled(space.labels(), self.mean().marginals());
        for (row, column) in (0..size).flat_map(|column| (column..size).map(move |row| (row, column))) {
            let (name, element) =
                (Shape::Matrix(size, size).label("covariance", row + column * size), scale[(row, column)]);
            marginals.push(if row == column {
                Marginal::new(name, InverseGamma::unchecked([0.5 * dof, 0.5 * element]))
            } else {
                let mean = if dof > 2.0 { element / (dof - 2.0) } else { f64::NAN };
                let spread = dof * element * element + (dof - 2.0) * scale[(row, row)] * scale[(column, column)];
                Marginal::from_moments(
                    name,
                    mean,
                    (spread / (dof - 1.0) / (dof - 4.0).max(0.0)).sqrt() / (dof - 2.0).max(0.0),
                )
            });
        }
        marginals
    }
}

impl Belief for MultivariateNormal {
    fn log_density_at(&self, x: &[f64]) -> f64 {
        self.log_density(x)
    }

    fn draw_into(&self, rng: &mut Stream, x: &mut [f64]) {
        x.copy_from_slice(&self.draw(rng));
    }

    fn marginals_in(&self, space: &Space) -> Vec<Marginal> {
        labelled(space.labels(), self.marginals())
    }
}

/// The size and mean of a sample of vectors, the root of their centred sum of products, and the
/// covariance if it is known.
#[derive(Clone)]
pub struct Scatter<K> {
    count: f64,
    mean: Vec<f64>,
    root: Root,
    known: K,
}

impl<K> Scatter<K> {
    fn knowing(size: usize, known: K) -> Self {
        Self { count: 0.0, mean: vec![0.0; size], root: Root::zeros(size), known }
    }

    /// Takes in `count` copies of one vector.
    fn pool(&mut self, count: f64, vector: &[f64]) {
        if count > 0.0 {
            self.root.add_columns(difference(vector, &self.mean) * (self.count * count / (self.count + count)).sqrt());
            self.mean.iter_mut().zip(vector).for_each(|(mean, &new)| *mean = blend([*mean, new], [self.count, count]));
            self.count += count;
        }
    }

    /// The log likelihood, from the whitened sum of squares about the model's mean.
    fn log_likelihood_from(&self, squares: f64, log_determinant: f64) -> f64 {
        self.count * normal::log_density(self.mean.len(), 0.0, log_determinant) - 0.5 * squares
    }
}

impl Likelihood for Scatter<Factor> {
    type Belief = MultivariateNormal;

    fn space(&self) -> Space {
        Space::new().vector("mean", self.width(), Support::Real)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        let squares = self.known.trace_against(&self.root.0) + self.count * self.known.distance(&self.mean, x);
        self.log_likelihood_from(squares, self.known.log_determinant())
    }

    fn width(&self) -> usize {
        self.mean.len()
    }

    fn row_log_likelihood(&self, row: &[f64], x: &[f64]) -> f64 {
        normal::log_density(row.len(), self.known.distance(row, x), self.known.log_determinant())
    }

    fn posterior(&self, prior: &MultivariateNormal) -> Result<MultivariateNormal> {
        self.root.check()?;
        let mut precision = Root::zeros(self.width());
        precision.add_columns(prior.factor().inverse_transposed().clone());
        precision.add_columns(self.known.inverse_transposed() * self.count.sqrt());
        let precision = Factor::from_lower(precision.0, "the posterior precision's factor")?;
        let mut covariance = Root::zeros(self.width());
        covariance.add_columns(precision.inverse_transposed().clone());
        // A step from the data's mean, which has the digits that matter once there is data.
        let from = if self.count > 0.0 { &self.mean } else { prior.mean() };
        let step = &covariance.0 * covariance.0.tr_mul(&prior.factor().pull(prior.mean(), from));
        MultivariateNormal::from_cholesky((DVector::from_column_slice(from) + step).as_slice(), &covariance.0)
    }

    fn log_evidence(&self, prior: &MultivariateNormal, posterior: &MultivariateNormal) -> f64 {
        let narrowing = posterior.factor().log_determinant() - prior.factor().log_determinant();
        let shift = prior.factor().distance(posterior.mean(), prior.mean());
        self.log_likelihood(posterior.mean()) + 0.5 * (narrowing - shift)
    }
}

impl Likelihood for Scatter<()> {
    type Belief = NormalInverseWishart;

    fn space(&self) -> Space {
        let size = self.width();
        Space::new()
            .vector("mean", size, Support::Real)
            .matrix("factor", size, size, Support::CholeskyCovariance)
            .recording("covariance", (size, size))
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        let (mean, factor) = split(x, self.width());
        let between = whitened_squares(&factor, difference(&self.mean, mean) * self.count.sqrt());
        self.log_likelihood_from(whitened_squares(&factor, self.root.0.clone()) + between, log_determinant(&factor))
    }

    fn width(&self) -> usize {
        self.mean.len()
    }

    fn row_log_likelihood(&self, row: &[f64], x: &[f64]) -> f64 {
        let (mean, factor) = split(x, self.width());
        normal::log_density(row.len(), whitened_squares(&factor, difference(row, mean)), log_determinant(&factor))
    }

    fn posterior(&self, prior: &NormalInverseWishart) -> Result<NormalInverseWishart> {
        let mut pooled = self.clone();
        pooled.pool(prior.weight, &prior.location);
        pooled.root.add_columns(prior.covariance.scale_factor().lower().clone());
        pooled.root.check()?;
        let scale = Factor::from_lower(pooled.root.0, "the posterior scale's factor")?;
        let covariance = InverseWishart::from_factor(prior.covariance.dof() + self.count, scale)?;
        Ok(NormalInverseWishart { location: pooled.mean, weight: pooled.count, covariance })
    }

    fn log_evidence(&self, prior: &NormalInverseWishart, posterior: &NormalInverseWishart) -> f64 {
        posterior.log_normaliser() - prior.log_normaliser() - self.count * self.width() as f64 * LN_SQRT_2PI
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        recorded.copy_from_slice(outer_square(&split(x, self.width()).1).as_slice());
    }
}

impl<K> Conjugate<Scatter<K>>
where
    Scatter<K>: Likelihood,
{
    /// Takes in one vector for each row.
    pub fn observe(mut self, rows: &DMatrix<f64>) -> Result<Self> {
        let size = self.likelihood.mean.len();
        super::check_columns("the data", rows.ncols(), size)?;
        check_finite(rows, "the data")?;
        let vectors = rows.transpose();
        vectors.as_slice().chunks(size).for_each(|vector| self.likelihood.pool(1.0, vector));
        self.after_rows(vectors.iter().copied())
    }

    /// Takes in `count` vectors with this mean and this sum of `(x - mean) (x - mean)'`.
    pub fn observe_summary(mut self, count: u64, mean: &[f64], products: &DMatrix<f64>) -> Result<Self> {
        super::check_columns("the data", mean.len(), self.likelihood.mean.len())?;
        Domain::Real.check_all(mean, "the mean")?;
        self.likelihood.root.add_products(products, "the sums of products")?;
        super::check_summary("the sums of products", products.amax(), count, 2)?;
        self.likelihood.pool(count as f64, mean);
        self.after_summary()
    }
}

impl MultivariateNormalMean {
    /// The model before any data, which will have this covariance.
    pub fn new(prior: MultivariateNormal, covariance: &DMatrix<f64>) -> Result<Self> {
        let covariance = Factor::of(covariance, "the known covariance")?;
        covariance.check_vector(prior.mean(), "the prior's mean")?;
        Ok(Self::without_data(prior, Scatter::knowing(covariance.size(), covariance)))
    }

    /// The distribution of the next vector.
    pub fn predictive(&self) -> MultivariateNormal {
        let mut covariance = Root(self.likelihood.known.lower().clone());
        covariance.add_columns(self.posterior().factor().lower().clone());
        MultivariateNormal::unchecked(self.posterior().mean(), Factor::unchecked(covariance.0))
    }
}

impl MultivariateNormalMeanCovariance {
    /// The model before any data.
    pub fn new(prior: NormalInverseWishart) -> Self {
        let scatter = Scatter::knowing(prior.location.len(), ());
        Self::without_data(prior, scatter)
    }

    /// The distribution of the next vector.
    pub fn predictive(&self) -> MultivariateStudentT {
        self.posterior().mixed(1.0 + 1.0 / self.posterior().weight)
    }
}
