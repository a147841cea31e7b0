//! Moment matching in closed form, for the usual families.

use std::f64::consts::{EULER_GAMMA, FRAC_2_PI, PI};

use nalgebra::DMatrix;

use crate::distributions::families::*;
use crate::distributions::multivariate::categorical::is_on_simplex;
use crate::distributions::multivariate::factor::check_finite;
use crate::distributions::{Dirichlet, Domain, Family, MultivariateNormal, Univariate};
use crate::error::{Error, Result};
use crate::math::centred_sums;

/// A correlation matrix with a pivot this small is singular to rounding.
const LEAST_PIVOT: f64 = 1e-7;

/// A family whose parameters follow from its mean and variance. It gives its numeric form
/// [`from_moments`](Univariate::from_moments) and [`match_moments`](Univariate::match_moments).
pub trait FromMoments<const N: usize>: Family<N> {
    /// The parameters with these moments, which may be out of their domains if there are none.
    fn parameters(mean: f64, variance: f64) -> [f64; N];
}

macro_rules! from_moments {
    ($($family:ident<$count:literal>: |$mean:pat_param, $variance:pat_param| $parameters:expr;)+) => {$(
        impl FromMoments<$count> for $family {
            fn parameters($mean: f64, $variance: f64) -> [f64; $count] {
                $parameters
            }
        }
    )+};
}

from_moments! {
    NormalFamily<2>: |mean, variance| [mean, variance.sqrt()];
    LogNormalFamily<2>: |mean, variance| {
        let spread = (variance / mean / mean).ln_1p();
        [mean.ln() - 0.5 * spread, spread.sqrt()]
    };
    HalfNormalFamily<1>: |mean, _| [mean / FRAC_2_PI.sqrt()];
    LaplaceFamily<2>: |mean, variance| [mean, (0.5 * variance).sqrt()];
    LogisticFamily<2>: |mean, variance| [mean, (3.0 * variance).sqrt() / PI];
    GumbelFamily<2>: |mean, variance| {
        let scale = (6.0 * variance).sqrt() / PI;
        [mean - EULER_GAMMA * scale, scale]
    };
    UniformFamily<2>: |mean, variance| [-1.0, 1.0].map(|side| mean + side * (3.0 * variance).sqrt());
    ExponentialFamily<1>: |mean, _| [1.0 / mean];
    GammaFamily<2>: |mean, variance| [mean * (mean / variance), mean / variance];
    InverseGammaFamily<2>: |mean, variance| {
        let sharpness = mean * (mean / variance);
        [sharpness + 2.0, mean * (sharpness + 1.0)]
    };
    BetaFamily<2>: |mean, variance| [mean, 1.0 - mean].map(|share| share * (mean * (1.0 - mean) / variance - 1.0));
    ParetoFamily<2>: |mean, variance| {
        let excess = (1.0 + mean * (mean / variance)).sqrt();
        [mean * excess / (excess + 1.0), excess + 1.0]
    };
    BernoulliFamily<1>: |mean, _| [mean];
    PoissonFamily<1>: |mean, _| [mean];
    GeometricFamily<1>: |mean, _| [1.0 / (1.0 + mean)];
    NegativeBinomialFamily<2>: |mean, variance| [mean, mean * (mean / (variance - mean))];
}

impl<F: FromMoments<N>, const N: usize> Univariate<F, N> {
    /// The member with this mean and variance. A family of one parameter ignores the variance.
    ///
    /// ```
    /// use priorwise::distributions::Gamma;
    /// assert_eq!(Gamma::from_moments(1.5, 0.75)?, Gamma::new(3.0, 2.0)?);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn from_moments(mean: f64, variance: f64) -> Result<Self> {
        Self::from_parameters(F::parameters(mean, variance)).map_err(|cause| {
            Error::invalid(format!("no {} has mean {mean:?} and variance {variance:?}: {cause}", F::NAME))
        })
    }

    /// The member with the data's mean and variance, the latter with divisor `n`.
    pub fn match_moments(data: &[f64]) -> Result<Self> {
        if data.is_empty() {
            return Err(Error::invalid("moment matching needs data, but there is none"));
        }
        // Bounds that depend on the parameters are NaN here, and bind nothing.
        let (lower, upper) = Self::unchecked([f64::NAN; N]).bounds();
        let is_outside = |x: f64| !x.is_finite() || x < lower || x > upper || (F::IS_DISCRETE && x.fract() != 0.0);
        if let Some((x, row)) = data.iter().zip(1usize..).find(|(x, _)| is_outside(**x)) {
            return Err(Error::invalid(format!("element {row} of the data is {x:?}, which no {} can give", F::NAME)));
        }
        let (count, mean, squares) = centred_sums(data);
        Self::from_moments(mean, squares / count)
    }
}

/// The mean of each column, and its variance with divisor `n`.
fn column_moments(rows: &DMatrix<f64>) -> Result<(Vec<f64>, Vec<f64>)> {
    if rows.is_empty() {
        return Err(Error::invalid("moment matching needs data, but there is none"));
    }
    check_finite(rows, "the data")?;
    let sums = rows.as_slice().chunks(rows.nrows()).map(centred_sums);
    Ok(sums.map(|(count, mean, squares)| (mean, squares / count)).unzip())
}

impl MultivariateNormal {
    /// The member with the mean and covariance of these rows, the latter with divisor `n`.
    pub fn match_moments(rows: &DMatrix<f64>) -> Result<Self> {
        let ((mean, variances), (count, size)) = (column_moments(rows)?, rows.shape());
        if count <= size {
            return Err(Error::invalid(format!("a covariance of {size} columns needs more than {count} rows")));
        }
        let centred = DMatrix::from_fn(count, size, |row, column| rows[(row, column)] - mean[column]);
        let is_regular = |normal: &Self| {
            (0..size).all(|index| normal.factor().lower()[(index, index)] > LEAST_PIVOT * variances[index].sqrt())
        };
        let matched = Self::new(&mean, &(centred.tr_mul(&centred) / count as f64)).ok().filter(is_regular);
        matched.ok_or_else(|| {
            Error::invalid("the data has no covariance: a column is constant, huge, or a combination of others")
        })
    }
}

impl Dirichlet {
    /// The member with the mean and the total variance of these rows, which each sum to 1.
    pub fn match_moments(rows: &DMatrix<f64>) -> Result<Self> {
        let (mean, variances) = column_moments(rows)?;
        if let Some(row) = rows.transpose().as_slice().chunks(rows.ncols()).position(|row| !is_on_simplex(row)) {
            return Err(Error::invalid(format!("row {} of the data must be at least 0 and sum to 1", row + 1)));
        }
        let total = mean.iter().map(|p| p * (1.0 - p)).sum::<f64>() / variances.iter().sum::<f64>() - 1.0;
        Domain::Positive.check(total, "the total concentration that matches the data's variance")?;
        Self::new(&mean.iter().map(|p| p * total).collect::<Vec<_>>())
    }
}
