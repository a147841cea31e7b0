//! Coordinate-ascent variational inference (Blei, Kucukelbir and McAuliffe, arXiv 1601.00670), for
//! a model that knows its own updates.

use rayon::prelude::*;

use super::coverage::{Coverage, OtherOptimum, outline, unconstrained};
use super::growth::check_ridges;
use super::pool::Pool;
use super::sample::{log_ratio, smooth};
use super::search::OtherModes;
use super::{ApproximationStatus, Fitted, Rows, Settings};
use crate::density::LogDensity;
use crate::density::hooks::CoordinateAscent;
use crate::error::{InferenceError, Result};
use crate::evaluator::{Point, Weights};
use crate::optimize::rounding;
use crate::random::{first_stream, search_stream, streams};
use crate::space::{Block, Space};
use crate::standard::evaluator_of;

/// The sweeps in a row that must agree that the rise is over.
const AGREEING_SWEEPS: usize = 3;

/// Fits by the model's [`coordinate_ascent`](LogDensity::coordinate_ascent), if it has one. A continuous
/// model gets no fit if its updates miss the heaviest mode. The statistics of each draw are densities of the
/// natural coordinates.
pub fn coordinate_ascent(
    model: &dyn LogDensity,
    space: &Space,
    settings: &Settings,
    seed: u64,
) -> Result<Option<Fitted>> {
    settings.validate(space)?;
    let rngs: Vec<_> = streams(seed).skip(1).take(settings.restarts).collect();
    let run = |mut rng| {
        let mut factors = model.coordinate_ascent()?;
        let climbed = factors.restart(&mut rng).and_then(|()| climb(&mut *factors, settings));
        Some(climbed.map(|(status, history)| (history[history.len() - 1], status, history, factors)))
    };
    let Some(runs) = rngs.into_par_iter().map(run).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let mut runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let restart_elbos = runs.iter().map(|run| run.0).collect();
    let (elbo, status, history, mut factors) = runs.swap_remove(0);

    let (mut evaluator, mut rng, whole) = (evaluator_of(model, space), first_stream(seed), Block::whole(space));
    let (mut sample, mut point) = (Rows::default(), Point::zeros(space));
    for _ in 0..settings.draws {
        let log_approximation = factors.draw(&mut rng, &mut point.natural);
        whole.nudge_inside(&mut point.natural);
        if let Some(part) = whole.first_outside(&point.natural) {
            let message = format!("its coordinate ascent drew `{}` outside its support", part.name);
            return Err(InferenceError::InvalidModel(message));
        }
        evaluator.unconstrain(&point.natural, &mut point.unconstrained);
        let log_density = model.log_density(&point.natural);
        sample.push(space, &mut *evaluator, &point, [log_density, log_approximation]);
        sample.offer_start(&point, log_density);
    }
    let psis = smooth(&sample.log_ratios(space))?;
    let mut fitted = Fitted { restart_elbos, ..Fitted::new(sample, psis, status, history) };

    // The factors give their density only at their own draws, so a Gaussian stands in for them.
    let pool = Pool::new(model, space);
    let starts = unconstrained(&pool, &fitted.sample.starts);
    let parts = [outline(&pool, &starts)];
    let others = match starts.is_empty() {
        true => OtherModes::default(),
        false => OtherModes::beyond(&pool, &[(&parts[0], elbo)], &mut search_stream(seed))?,
    };
    let mut draw = |factors: &mut dyn CoordinateAscent| {
        factors.draw(&mut rng, &mut point.natural);
        whole.nudge_inside(&mut point.natural);
        evaluator.unconstrain(&point.natural, &mut point.unconstrained);
        point.unconstrained.clone()
    };
    let log_ratios = (0..settings.draws).map(|_| {
        let mut position = draw(&mut *factors);
        let log_density = pool.with(|evaluator| evaluator.log_density(&position, Weights::POSTERIOR));
        log_ratio([log_density, parts[0].log_density(&position.clone(), &mut position)])
    });
    let coverage = Coverage::new(&pool, &parts, log_ratios);
    // One draw of a restart at the same optimum can lie out of reach by chance, so it takes two.
    let rivals = runs.iter_mut().filter_map(|(other_elbo, _, _, other)| {
        let is_apart = coverage.misses(&draw(&mut **other));
        is_apart.then(|| OtherOptimum { position: draw(&mut **other), log_odds: *other_elbo - elbo })
    });
    let peaks: Vec<OtherOptimum> = others.rivals(elbo).collect();
    if whole.first_discrete().is_none()
        && peaks.iter().any(|peak| peak.log_odds > 0.0 && coverage.misses(&peak.position))
    {
        return Ok(None);
    }
    coverage.judge(&mut fitted, &rivals.chain(peaks).collect::<Vec<_>>(), &mut rng);
    if let Some(start) = starts.first().filter(|_| !fitted.has_usable_weights()) {
        check_ridges(&pool, start, &parts[0].scales(), &mut rng)?;
    }
    Ok(Some(others.judge(fitted)))
}

/// Sweeps until the ELBO's remaining increase, extrapolated as `gain / (1 - gain / last_gain)`, is negligible.
fn climb(factors: &mut dyn CoordinateAscent, settings: &Settings) -> Result<(ApproximationStatus, Vec<f64>)> {
    // A mean that is off by `e` sds lowers the ELBO by `e^2 / 2`. Sweeps are cheap, so `e` is far below the tolerance.
    let negligible = 0.5 * (1e-2 * settings.tolerance).powi(2);
    let (mut history, mut last_gain, mut agreeing) = (Vec::new(), f64::INFINITY, 0);
    while history.len() < settings.iterations {
        let elbo = factors.sweep()?;
        let gain = elbo - history.last().unwrap_or(&f64::NEG_INFINITY);
        history.push(elbo);
        if !elbo.is_finite() || gain < -1e-6 * elbo.abs().max(1.0) {
            let (sweep, before) = (history.len(), elbo - gain);
            return Err(InferenceError::InvalidModel(format!(
                "its coordinate ascent took the ELBO from {before} to {elbo} in sweep {sweep}, but it must never fall"
            )));
        }
        let is_over = gain <= rounding(elbo) || gain < last_gain && gain / (1.0 - gain / last_gain) <= negligible;
        (agreeing, last_gain) = (if is_over { agreeing + 1 } else { 0 }, gain);
        if agreeing == AGREEING_SWEEPS {
            return Ok((ApproximationStatus::Converged, history));
        }
    }
    Ok((ApproximationStatus::IterationLimit, history))
}
