//! A regression by maximum likelihood, with draws that carry the error of its coefficients into predictions.

use nalgebra::DVector;
use priorwise_samplers::error::check_available;
use priorwise_samplers::random::{fill_normal, first_stream};
use priorwise_samplers::{LogDensity, Support};

use super::fit::{Coefficient, Conclusion, Source};
use super::model::{Names, standard};
use crate::draws::{Draws, Layout, Metadata};
use crate::error::{Error, Result};
use crate::estimate::{Estimate, Mle, OptimumStatus};
use crate::model::Model;

const DRAWS: usize = 4000;

pub(super) fn maximise(model: &Model, names: &Names, draws: Option<usize>, seed: u64) -> Result<Source> {
    let marginal = (!names.effects.is_empty())
        .then(|| model.marginal(names.effects.iter().map(|name| standard(name))))
        .transpose()?;
    let target = marginal.as_ref().map_or(model as &dyn LogDensity, |marginal| marginal);
    let estimate = Mle::default().seed(seed).fit(target)?;
    let point =
        marginal.as_ref().map_or(Ok(estimate.point().to_vec()), |marginal| marginal.complete(estimate.point()))?;
    let draws = simulate(model, target, &estimate, &point, draws.unwrap_or(DRAWS))?;
    let coefficient = |name: String| {
        Ok(Coefficient { estimate: estimate.value(&name)?, sd: estimate.standard_error(&name).ok(), name })
    };
    let coefficients = names.elements(draws.layout())?.into_iter().map(coefficient).collect::<Result<_>>()?;
    let (status, log_likelihood) = (estimate.status(), estimate.log_likelihood());
    let verdict =
        format!("Maximum likelihood: {status}. Log likelihood {log_likelihood:.3}, AIC {:.2}.", estimate.aic());
    // A variance of zero is an estimate like any other.
    let is_converged = matches!(status, OptimumStatus::Converged | OptimumStatus::OnBound(_));
    Ok(Source::Draws(draws, Conclusion { is_converged, verdict, coefficients, log_likelihood: Some(log_likelihood) }))
}

/// Antithetic pairs from the estimator's normal approximation for coefficients and thresholds. All else stays at
/// `point`.
fn simulate(
    model: &Model,
    target: &dyn LogDensity,
    estimate: &Estimate<'_>,
    point: &[f64],
    count: usize,
) -> Result<Draws> {
    let (space, own) = (model.space(), target.space());
    let (layout, mut places) = (Layout::of(&space, &[]), Vec::new());
    if count == 0 {
        return Err(Error::invalid("the number of draws must be at least 1"));
    }
    check_available(count as f64 * layout.width() as f64, || format!("{count} draws"))?;
    for parameter in own.parameters().iter().filter(|it| matches!(it.support, Support::Real | Support::Ordered)) {
        places.extend(parameter.natural.clone().zip(space.parameter(&parameter.name)?.natural.clone()));
    }
    let varied = Vec::from_iter(places.iter().map(|place| place.0));
    let root = estimate
        .covariance()
        .ok()
        .and_then(|all| all.select_rows(&varied).select_columns(&varied).cholesky())
        .map(|it| it.unpack());
    let (mut rows, mut noise) = (vec![0.0; count * layout.width()], DVector::zeros(places.len()));
    let mut rng = first_stream(!estimate.seed());
    for (draw, row) in rows.chunks_mut(layout.width()).enumerate() {
        let (x, recorded) = row.split_at_mut(point.len());
        x.copy_from_slice(point);
        if draw % 2 == 0 {
            fill_normal(noise.as_mut_slice(), &mut rng)
        } else {
            noise.neg_mut()
        }
        if let Some(root) = &root {
            places.iter().zip(&(root * &noise)).for_each(|(place, step)| x[place.1] += step);
        }
        let ordered = space.parameters().iter().filter(|parameter| parameter.support == Support::Ordered);
        ordered.for_each(|parameter| x[parameter.natural.clone()].sort_by(f64::total_cmp));
        model.record(x, recorded);
    }
    Ok(Draws::new(layout, vec![rows])?.with_metadata(Metadata { seed: Some(estimate.seed()), ..Metadata::default() }))
}
