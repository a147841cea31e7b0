//! Starting points: the user's, or dispersed ones with a finite density.

use rand::RngExt;

use crate::density::LogDensity;
use crate::density::hooks::Prior;
use crate::error::{InferenceError, Result, preview};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::random::Stream;
use crate::space::{Block, Space, Support};
use crate::standard::evaluator_of;

/// Half-widths of the boxes in unconstrained space that are searched in turn, with their tries.
const SEARCH: [(f64, usize); 6] = [(2.0, 60), (0.5, 30), (0.01, 10), (10.0, 50), (100.0, 100), (1e4, 50)];
const PRIOR_TRIES: usize = 100;
/// A range of integers wider than this is entered near 0 rather than anywhere.
const WIDEST_UNIFORM_RANGE: f64 = 1e5;

/// The point at the user's natural values, if its weighted density is finite.
pub fn given_start(
    model: &dyn LogDensity,
    space: &Space,
    evaluator: &mut dyn Evaluator,
    weights: Weights,
    natural: &[f64],
) -> Result<Point> {
    if natural.len() != space.len() {
        let (given, needed) = (natural.len(), space.len());
        return Err(InferenceError::BadStart(format!("the start has {given} values, but the model has {needed}")));
    }
    if let Some(part) = Block::whole(space).first_outside(natural) {
        let values = preview(&natural[part.natural.clone()]);
        let (name, support) = (&part.name, part.support);
        return Err(InferenceError::BadStart(format!("`{name}` = {values} is outside its support, {support:?}")));
    }
    let mut point = Point { natural: natural.to_vec(), unconstrained: vec![0.0; space.dimension()] };
    evaluator.unconstrain(natural, &mut point.unconstrained);
    if let Some(coordinate) = point.unconstrained.iter().position(|u| !u.is_finite()) {
        let name = space.coordinate_label(coordinate);
        return Err(InferenceError::BadStart(format!("`{name}` is outside its bounds, so the prior is zero")));
    }
    if evaluator.log_density(&point.unconstrained, weights).is_finite() {
        return Ok(point);
    }
    Err(InferenceError::BadStart(blame(model, evaluator, &point)))
}

/// The point with some natural values given and the others random, if its weighted density is finite.
pub fn partial_start(model: &dyn LogDensity, space: &Space, given: &[Option<f64>], rng: &mut Stream) -> Result<Point> {
    let (mut evaluator, weights) = (evaluator_of(model, space), Weights::POSTERIOR);
    let mut attempt = || {
        let mut point = dispersed_start(model, space, &mut *evaluator, weights, rng).unwrap_or_else(|_| {
            // The given values may be the very ones that no random point has.
            let mut point = Point::zeros(space);
            point.unconstrained =
                Block::whole(space).supports().map(|it| random_coordinate(it, SEARCH[0].0, rng)).collect();
            evaluator.constrain(&point.unconstrained, &mut point.natural);
            point
        });
        overwrite(&mut point.natural, given);
        given_start(model, space, &mut *evaluator, weights, &point.natural)
    };
    let outcome = (1..SEARCH[0].1).fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()));
    // The given values may need others far from where they would be, or may move their bounds.
    outcome.or_else(|error| {
        let is_usable = |evaluator: &mut dyn Evaluator, point: &mut Point| {
            impose(given, space, evaluator, point);
            given_start(model, space, evaluator, weights, &point.natural).map(|start| *point = start).is_ok()
        };
        search_boxes(model, space, &mut *evaluator, rng, is_usable).map_err(|_| error)
    })
}

/// Writes the natural values: those given, and for the rest those of the unconstrained coordinates, within
/// any bounds that the given ones set.
fn impose(given: &[Option<f64>], space: &Space, evaluator: &mut dyn Evaluator, point: &mut Point) {
    let mut coordinates = point.unconstrained.clone();
    for parameter in space.parameters().iter().filter(|it| given[it.natural.clone()].iter().any(Option::is_some)) {
        evaluator.constrain(&point.unconstrained, &mut point.natural);
        overwrite(&mut point.natural, given);
        evaluator.unconstrain(&point.natural, &mut coordinates);
        let own = parameter.unconstrained.clone();
        point.unconstrained[own.clone()].copy_from_slice(&coordinates[own]);
    }
    evaluator.constrain(&point.unconstrained, &mut point.natural);
    overwrite(&mut point.natural, given);
}

fn overwrite(natural: &mut [f64], given: &[Option<f64>]) {
    natural.iter_mut().zip(given).for_each(|(x, given)| *x = given.unwrap_or(*x));
}

/// A random point with a finite weighted density: the model's own choice, or uniform on (-2, 2) in
/// unconstrained space, or failing that from other boxes and from the prior.
pub fn dispersed_start(
    model: &dyn LogDensity,
    space: &Space,
    evaluator: &mut dyn Evaluator,
    weights: Weights,
    rng: &mut Stream,
) -> Result<Point> {
    let mut point = Point::zeros(space);
    if let Some(outcome) = model.start(rng, &mut point.natural) {
        outcome?;
        return given_start(model, space, evaluator, weights, &point.natural);
    }
    let mut first = None;
    let is_usable = |evaluator: &mut dyn Evaluator, point: &mut Point| {
        evaluator.constrain(&point.unconstrained, &mut point.natural);
        let is_finite = evaluator.log_density(&point.unconstrained, weights).is_finite();
        if !is_finite && first.is_none() {
            first = Some(point.clone());
        }
        is_finite
    };
    search_boxes(model, space, evaluator, rng, is_usable).map_err(|tries| {
        InferenceError::BadStart(format!(
            "none of {tries} random points has a finite density (at the first, {}); \
             declare tighter supports, or give a start",
            first.map(|first| blame(model, evaluator, &first)).unwrap_or_default()
        ))
    })
}

/// The first random point that is usable, or else the number that were tried. `is_usable` sets its natural values.
fn search_boxes(
    model: &dyn LogDensity,
    space: &Space,
    evaluator: &mut dyn Evaluator,
    rng: &mut Stream,
    mut is_usable: impl FnMut(&mut dyn Evaluator, &mut Point) -> bool,
) -> Result<Point, usize> {
    let (whole, mut point, mut tries) = (Block::whole(space), Point::zeros(space), 0);
    for (stage, (radius, count)) in SEARCH.into_iter().enumerate() {
        for _ in 0..count {
            for (u, support) in point.unconstrained.iter_mut().zip(whole.supports()) {
                *u = random_coordinate(support, radius, rng);
            }
            if is_usable(evaluator, &mut point) {
                return Ok(point);
            }
        }
        tries += count;
        // Latent integers must often all be large at once, like the presence of a species wherever it was seen.
        for level in integer_levels().filter(|_| stage == 0 && whole.first_discrete().is_some()) {
            for (u, support) in point.unconstrained.iter_mut().zip(whole.supports()).filter(|it| it.1.is_discrete()) {
                *u = level.clamp(support.bounds().0, support.bounds().1);
            }
            tries += 1;
            if is_usable(evaluator, &mut point) {
                return Ok(point);
            }
        }
        // The prior knows where a tightly constrained model lives, but a vague one starts badly.
        let Some(mut prior) = (stage == 1).then(|| model.prior()).flatten() else { continue };
        for _ in 0..PRIOR_TRIES {
            if prior.draw(rng, &mut point.natural).is_ok() {
                whole.nudge_inside(&mut point.natural);
                evaluator.unconstrain(&point.natural, &mut point.unconstrained);
                if is_usable(evaluator, &mut point) {
                    return Ok(point);
                }
            }
        }
        tries += PRIOR_TRIES;
    }
    Err(tries)
}

/// The model's draws from its prior, or else an error that says that `method` needs them.
pub fn require_prior<'a>(model: &'a dyn LogDensity, method: &str) -> Result<Box<dyn Prior + 'a>> {
    model.prior().ok_or_else(|| {
        InferenceError::Unsupported(format!(
            "{method} needs a normalised prior that can be drawn from, and this model's `prior()` gives none; \
             implement `LogDensity::prior`, or give every parameter of a built model a proper prior"
        ))
    })
}

/// Moves a draw from the prior off any bound that it has rounded onto, and fails if it lies outside.
pub fn admit_prior_draw(whole: &Block, natural: &mut [f64]) -> Result<()> {
    natural.iter_mut().for_each(|x| *x = x.clamp(f64::MIN, f64::MAX));
    whole.nudge_inside(natural);
    let Some(part) = whole.first_outside(natural) else { return Ok(()) };
    let (name, values) = (&part.name, preview(&natural[part.natural.clone()]));
    Err(InferenceError::InvalidModel(format!("the prior drew `{name}` = {values}, outside its support")))
}

/// 0, 1, 2, 4 and so on.
pub fn integer_levels() -> impl Iterator<Item = f64> {
    std::iter::once(0.0).chain((0..40).map(|power| f64::from(power).exp2()))
}

/// Uniform within `radius` of 0, or over the range of an integer if that is not too wide.
pub fn random_coordinate(support: Support, radius: f64, rng: &mut Stream) -> f64 {
    if !support.is_discrete() {
        return rng.random_range(-radius..radius);
    }
    let (mut min, mut max) = support.bounds();
    if max - min > WIDEST_UNIFORM_RANGE {
        let (centre, reach) = (0.0_f64.clamp(min, max), (5.0 * radius).ceil());
        (min, max) = (min.max(centre - reach), max.min(centre + reach));
    }
    rng.random_range(min as i64..=max as i64) as f64
}

/// Names the term that is not finite at `point`.
fn blame(model: &dyn LogDensity, evaluator: &mut dyn Evaluator, point: &Point) -> String {
    if let Some(fault) = model.compiled().and_then(|model| model.locate_fault(&point.natural)) {
        return format!("{fault} at {}", preview(&point.natural));
    }
    let prior = evaluator.log_density(&point.unconstrained, Weights::NATURAL_PRIOR);
    let (term, value) = match prior.is_finite() {
        true => ("likelihood", evaluator.log_density(&point.unconstrained, Weights::LIKELIHOOD)),
        false => ("prior", prior),
    };
    format!("the log {term} is {value} at {}", preview(&point.natural))
}
