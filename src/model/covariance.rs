//! The covariance functions of Gaussian processes (Rasmussen and Williams, 2006, chapters 2 and 4).

use std::f64::consts::PI;
use std::ops::{Add, Mul};

use super::joint::normal::NormalVector;
use super::{Distribution, Expr, MultivariateNormal};

/// The share of each variance that is added to it, so that a smooth process has a Cholesky factor.
const JITTER: f64 = 1e-9;

/// A stationary covariance function, or a sum or product of them. Points are a vector, or a matrix with a row for each.
///
/// ```
/// use priorwise::model::*;
/// let (x, y) = ([0.0, 1.0, 2.5, 4.0], [0.1, 0.9, 0.5, -0.8]);
/// let model = Model::build(|m| {
///     let covariance = Covariance::matern(1.5, 1.0, m.param("length", InverseGamma::new(5.0, 5.0)));
///     m.observe("y", covariance.marginal(x, 0.1), y);
///     m.predict("f", covariance.conditional(x, 0.1, y, [0.5, 3.0]));
/// })?;
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Covariance(Form);

#[derive(Clone, Debug)]
enum Form {
    Stationary { profile: Profile, sd: Expr, length: Expr },
    Sum(Box<[Covariance; 2]>),
    Product(Box<[Covariance; 2]>),
}

#[derive(Clone, Copy, Debug)]
enum Profile {
    SquaredExponential,
    Matern(f64),
    Periodic(Expr),
}

/// Each coordinate of some points.
fn coordinates(points: Expr) -> Vec<Expr> {
    match points.shape().rank() {
        2 => (0..points.shape().columns()).map(|column| points.bare().column(column)).collect(),
        _ => vec![points.bare().reshape(points.len())],
    }
}

/// A length or a period. One that is not positive is a mistake in data, and otherwise has no covariance.
fn positive(value: Expr, name: &str) -> Expr {
    match value.values().map(|values| values.into_iter().find(|it| it.is_nan() || *it <= 0.0)) {
        Some(Some(wrong)) => Expr::invalid(format!("the {name} of a covariance must be above 0, but is {wrong}")),
        Some(None) => value,
        None => value.greater(0.0).select(value, Expr::from(0.0) / 0.0),
    }
}

impl Covariance {
    fn stationary(profile: Profile, sd: Expr, length: Expr) -> Self {
        Self(Form::Stationary { profile, sd, length: positive(length, "length") })
    }

    /// `sd² exp(-r² / 2)`, where `r` is the distance in units of `length`. That is one number, or one for each
    /// coordinate.
    pub fn squared_exponential(sd: impl Into<Expr>, length: impl Into<Expr>) -> Self {
        Self::stationary(Profile::SquaredExponential, sd.into(), length.into())
    }

    /// Matérn's covariance of smoothness `nu`, which is 0.5, 1.5 or 2.5.
    pub fn matern(nu: f64, sd: impl Into<Expr>, length: impl Into<Expr>) -> Self {
        let sd = match [0.5, 1.5, 2.5].contains(&nu) {
            true => sd.into(),
            false => {
                Expr::invalid(format!("the smoothness of a Matérn covariance is {nu}, but must be 0.5, 1.5 or 2.5"))
            }
        };
        Self::stationary(Profile::Matern(nu), sd, length.into())
    }

    /// `sd² exp(-2 Σ sin²(π d / period) / length²)`, over the differences `d` in each coordinate.
    pub fn periodic(sd: impl Into<Expr>, length: impl Into<Expr>, period: impl Into<Expr>) -> Self {
        Self::stationary(Profile::Periodic(positive(period.into(), "period")), sd.into(), length.into())
    }

    /// The covariance of each of the points `rows` with each of `columns`.
    pub fn between(&self, rows: impl Into<Expr>, columns: impl Into<Expr>) -> Expr {
        let (rows, columns) = (rows.into(), columns.into());
        let (profile, sd, length) = match &self.0 {
            Form::Sum(parts) => return parts[0].between(rows, columns) + parts[1].between(rows, columns),
            Form::Product(parts) => return parts[0].between(rows, columns) * parts[1].between(rows, columns),
            &Form::Stationary { profile, sd, length } => (profile, sd, length),
        };
        let (rows, columns) = (coordinates(rows), coordinates(columns));
        if rows.len() != columns.len() || sd.len() != 1 || ![1, rows.len()].contains(&length.len()) {
            return Expr::invalid(
                "a covariance needs one sd, and points and lengths with the same number of coordinates",
            );
        }
        let squares =
            rows.iter().zip(&columns).map(|(rows, &columns)| match (profile, rows.outer_difference(columns)) {
                (Profile::Periodic(period), gaps) => (gaps * (PI / period)).sin().square() * 4.0,
                (_, gaps) => gaps.square(),
            });
        // With one length, the distances are data.
        let (squares, unit): (Expr, _) = match length.len() {
            1 => (squares.sum(), length.at(0)),
            _ => (squares.enumerate().map(|(axis, squares)| squares / length.at(axis).square()).sum(), 1.0.into()),
        };
        let correlation = match profile {
            Profile::SquaredExponential | Profile::Periodic(_) => (squares * (-0.5 / unit.square())).exp(),
            Profile::Matern(nu) => {
                let r = (squares + if squares.is_data() { 0.0 } else { f64::MIN_POSITIVE }).sqrt()
                    * ((2.0 * nu).sqrt() / unit);
                [1.0.into(), r + 1.0, r + 1.0 + r.square() / 3.0][(nu as usize).min(2)] * (-r).exp()
            }
        };
        sd.at(0).square() * correlation
    }

    fn variance(&self) -> Expr {
        match &self.0 {
            Form::Stationary { sd, .. } => sd.at(0).square(),
            Form::Sum(parts) => parts[0].variance() + parts[1].variance(),
            Form::Product(parts) => parts[0].variance() * parts[1].variance(),
        }
    }

    /// The Cholesky factor of the covariance at `points`, with independent noise of this sd, which may be 0. Times
    /// standard normal parameters, it is the process in latent form.
    pub fn factor(&self, points: impl Into<Expr>, noise: impl Into<Expr>) -> Expr {
        let points = points.into();
        self.between(points, points).add_diagonal(noise.into().square() + JITTER * self.variance()).cholesky()
    }

    /// The distribution of the process plus noise at `points`, about a mean of 0. LOO leaves out one point at a
    /// time, and predicts it from all the others.
    pub fn marginal(&self, points: impl Into<Expr>, noise: impl Into<Expr>) -> Distribution {
        NormalVector::by_point(self.factor(points, noise))
    }

    /// The distribution of the process at `new` points, without noise, given that it and the noise had these `values`
    /// at `points`.
    pub fn conditional(
        &self,
        points: impl Into<Expr>,
        noise: impl Into<Expr>,
        values: impl Into<Expr>,
        new: impl Into<Expr>,
    ) -> Distribution {
        let (points, new) = (points.into(), new.into());
        let factor = self.factor(points, noise);
        let weights = factor.solve_lower(self.between(points, new));
        let covariance = self.between(new, new) - weights.transpose().matmul(weights);
        let mean = weights.transpose().matmul(factor.solve_lower(values.into().bare()));
        MultivariateNormal::from_cholesky(mean, covariance.add_diagonal(JITTER * self.variance()).cholesky())
    }

    /// The process at the numbers `x`, as a sum of one sine for each of the standard normal `weights` (Solin and
    /// Särkkä, 2020). It costs no factor. The sines vanish at the ends of `domain`, which should reach some lengths
    /// beyond `x`, and they resolve lengths down to about twice its width over their number.
    pub fn approximate(&self, x: &[f64], [start, end]: [f64; 2], weights: Expr) -> Expr {
        if let Some(row) = x.iter().position(|&x| !(start < x && x < end && (end - start).is_finite())) {
            return Expr::invalid(format!(
                "the point {} in row {} is not inside the domain from {start} to {end}",
                x[row],
                row + 1
            ));
        }
        let frequencies =
            Expr::from(Vec::from_iter((1..=weights.len()).map(|number| number as f64 * PI / (end - start))));
        let sines = (Expr::from(x) - start).outer_product(frequencies).sin() * (2.0 / (end - start)).sqrt();
        sines.matmul(self.spectral_sd(frequencies) * weights)
    }

    /// The root of the spectral density in one dimension.
    fn spectral_sd(&self, frequencies: Expr) -> Expr {
        match self.0 {
            Form::Stationary { profile: Profile::SquaredExponential, sd, length } => {
                sd * (length * (2.0 * PI).sqrt()).sqrt() * (-0.25 * (length * frequencies).square()).exp()
            }
            Form::Stationary { profile: Profile::Matern(nu), sd, length } => {
                let (rate, constant) = ((2.0 * nu).sqrt() / length, [2.0, 4.0, 16.0 / 3.0][(nu as usize).min(2)]);
                sd * (constant / rate).sqrt() * (-(0.5 * nu + 0.25) * (frequencies / rate).square().ln_1p()).exp()
            }
            _ => Expr::invalid(
                "only a squared-exponential or Matérn covariance has a basis; add up one for each part of a sum",
            ),
        }
    }
}

impl Add for Covariance {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(Form::Sum(Box::new([self, other])))
    }
}

impl Mul for Covariance {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(Form::Product(Box::new([self, other])))
    }
}
