//! Likelihood curves, profiles, and the intervals that follow from profiles.

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::optimize::OptimumStatus;
use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::{InferenceError, Point, Support, Weights};
use rayon::prelude::*;

use super::Estimate;
use crate::distributions::Normal;
use crate::error::{Error, Result};

const MOST_DOUBLINGS: usize = 60;
const MOST_NARROWINGS: usize = 80;
/// How closely the end of an interval is found, in standard errors.
const PRECISION: f64 = 1e-7;

/// One element of a parameter, which has an unconstrained coordinate to itself.
#[derive(Clone, Copy)]
struct Axis {
    natural: usize,
    unconstrained: usize,
    support: Support,
}

impl Axis {
    fn value_at(self, coordinate: f64) -> f64 {
        let mut value = [0.0];
        self.support.constrain(&[coordinate], &mut value);
        value[0]
    }
}

impl Estimate<'_> {
    /// The log likelihood with one element set to each of `values`, and the others at their
    /// estimates. It is minus infinity outside the support.
    pub fn likelihood_curve(&self, label: &str, values: &[f64]) -> Result<Vec<f64>> {
        let axis = self.axis(label, values)?;
        catch_panic(|| {
            let (mut evaluator, mut point) = (evaluator_of(self.model, &self.space), self.mode.point.clone());
            let mut at = |value: f64| {
                point.natural[axis.natural] = value;
                evaluator.unconstrain(&point.natural, &mut point.unconstrained);
                match point.unconstrained.iter().all(|coordinate| coordinate.is_finite()) {
                    true => evaluator.log_density(&point.unconstrained, Weights::LIKELIHOOD),
                    false => f64::NEG_INFINITY,
                }
            };
            let checked = |&value: &f64| match at(value) {
                level if level.is_nan() => {
                    Err(Error::invalid(format!("the log likelihood is NaN at `{label}` = {value}")))
                }
                level => Ok(level),
            };
            values.iter().map(checked).collect()
        })
    }

    /// The [`maximum`](Self::maximum) over all other parameters, with one element held at each of
    /// `values`.
    pub fn profile(&self, label: &str, values: &[f64]) -> Result<Vec<f64>> {
        catch_panic(|| {
            let axis = self.profile_axis(label, values)?;
            let at = |&value: &f64| {
                if !axis.support.contains(&[value]) {
                    return Ok(f64::NEG_INFINITY);
                }
                let mut coordinate = [0.0];
                axis.support.unconstrain(&[value], &mut coordinate);
                self.profile_at(axis, coordinate[0], &mut self.mode.point.unconstrained.clone())
            };
            values.par_iter().map(at).collect()
        })
    }

    /// The values of one element that a likelihood-ratio test at this `level`, such as 0.95, does
    /// not reject. An end that the data leave open is the bound of the support, perhaps infinite.
    pub fn profile_interval(&self, label: &str, level: f64) -> Result<(f64, f64)> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::invalid(format!("the level is {level}, but must be between 0 and 1")));
        }
        if matches!(self.status(), OptimumStatus::TooNarrow(_) | OptimumStatus::IterationLimit | OptimumStatus::Stalled)
        {
            return Err(Error::invalid(format!("a profile interval needs the maximum ({})", self.status())));
        }
        let critical = -Normal::new(0.0, 1.0)?.quantile(0.5 * (1.0 - level));
        catch_panic(|| {
            let axis = self.profile_axis(label, &[])?;
            let (a, b) = rayon::join(|| self.end(axis, -1.0, critical), || self.end(axis, 1.0, critical));
            let (a, b) = (axis.value_at(a?), axis.value_at(b?));
            Ok((a.min(b), a.max(b)))
        })
    }

    /// The unconstrained coordinate, on the side of `sign`, where the root of the deviance is
    /// `critical`. That root is nearly linear, so false position finds it in a few steps.
    fn end(&self, axis: Axis, sign: f64, critical: f64) -> Result<f64> {
        let centre = self.mode.point.unconstrained[axis.unconstrained];
        let error = self.mode.covariance_root.as_ref().map(|root| root.row(axis.unconstrained).norm());
        let scale = error.filter(|&error| error > 0.0).unwrap_or(self.mode.scales[axis.unconstrained].min(1.0));
        let mut position = self.mode.point.unconstrained.clone();
        let mut excess = |distance: f64| -> Result<f64> {
            let mut moved = position.clone();
            let value = self.profile_at(axis, centre + sign * distance, &mut moved)?;
            let excess = (2.0 * (self.maximum() - value)).max(0.0).sqrt() - critical;
            if excess < 0.0 {
                position = moved;
            }
            Ok(excess)
        };
        let (mut inside, mut outside) = ((0.0, -critical), None);
        for doubling in 0..MOST_DOUBLINGS {
            let distance = scale * critical * 2.0_f64.powi(doubling as i32);
            match excess(distance)? {
                short if short < 0.0 => inside = (distance, short),
                past => {
                    outside = Some((distance, past));
                    break;
                }
            }
        }
        let Some(mut outside) = outside else { return Ok(sign * f64::INFINITY) };
        let mut was_inside = None;
        for _ in 0..MOST_NARROWINGS {
            let share = if outside.1.is_finite() { inside.1 / (inside.1 - outside.1) } else { 0.5 };
            let distance = inside.0 + share * (outside.0 - inside.0);
            let found = excess(distance)?;
            if found.abs() < PRECISION {
                return Ok(centre + sign * distance);
            }
            // The Illinois rule: an end that is kept twice counts for half.
            let is_inside = found < 0.0;
            let (moved, kept) = if is_inside { (&mut inside, &mut outside) } else { (&mut outside, &mut inside) };
            *moved = (distance, found);
            kept.1 *= if was_inside.replace(is_inside) == Some(is_inside) { 0.5 } else { 1.0 };
            if outside.0 - inside.0 < PRECISION * scale {
                break;
            }
        }
        // The density gave out before it fell, perhaps only because the numbers did.
        let beyond = axis.value_at(centre + sign * outside.0);
        let has_run_out =
            axis.support != Support::Real && !(axis.support.contains(&[beyond]) && beyond.abs().ln().abs() < 300.0);
        Ok(if has_run_out { sign * f64::INFINITY } else { centre + sign * inside.0 })
    }

    /// The profile at one coordinate. The others start from `position`, shifted along the
    /// regression on that coordinate if that is better.
    fn profile_at(&self, axis: Axis, coordinate: f64, position: &mut [f64]) -> Result<f64> {
        let distance = coordinate - position[axis.unconstrained];
        position[axis.unconstrained] = coordinate;
        if let Some(root) = &self.mode.covariance_root {
            let covariances = root * root.row(axis.unconstrained).transpose();
            let slope = distance / covariances[axis.unconstrained];
            let mut shifted: Vec<f64> = position.iter().zip(&covariances).map(|(from, by)| from + slope * by).collect();
            shifted[axis.unconstrained] = coordinate;
            let mut evaluator = evaluator_of(self.model, &self.space);
            let mut value = |position: &[f64]| evaluator.log_density(position, self.search.weights);
            if slope.is_finite() && value(&shifted) > value(position) {
                position.copy_from_slice(&shifted);
            }
        }
        Ok(self.search.profile(self.model, &self.mode, axis.unconstrained, position)?)
    }

    fn axis(&self, label: &str, values: &[f64]) -> Result<Axis> {
        if values.iter().any(|value| value.is_nan()) {
            return Err(Error::invalid(format!("a value asked for `{label}` is NaN")));
        }
        let natural = self.layout.column(label)?;
        let owner = self.space.parameters().iter().find(|parameter| parameter.natural.contains(&natural));
        let owner = owner.filter(|owner| owner.support.is_elementwise()).ok_or_else(|| not_free(label))?;
        let unconstrained = owner.unconstrained.start + (natural - owner.natural.start);
        Ok(Axis { natural, unconstrained, support: owner.support })
    }

    /// An axis whose natural value follows from its own coordinate and its declared support alone.
    fn profile_axis(&self, label: &str, values: &[f64]) -> Result<Axis> {
        let axis = self.axis(label, values)?;
        let mut evaluator = evaluator_of(self.model, &self.space);
        let mut moved: Point = self.mode.point.clone();
        moved.unconstrained.iter_mut().for_each(|coordinate| *coordinate = 0.5);
        evaluator.constrain(&moved.unconstrained, &mut moved.natural);
        let declared = axis.value_at(0.5);
        let is_own = (moved.natural[axis.natural] - declared).abs() <= 1e-12 * declared.abs();
        if is_own { Ok(axis) } else { Err(not_free(label)) }
    }
}

fn not_free(label: &str) -> Error {
    let message = format!("`{label}` cannot be moved alone: it is recorded, or its support ties it to other values");
    InferenceError::Unsupported(message).into()
}
