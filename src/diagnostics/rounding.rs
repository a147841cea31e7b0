//! Finding posterior mass that `f64` cannot hold.
//!
//! A model that is evaluated in natural coordinates never sees a value that has rounded onto its
//! bound. Draws that crowd against that limit show that real mass lies beyond it. And a value is
//! computed from its distance to a bound, so a very distant bound leaves it few digits.

use crate::draws::{Draws, Role};
use crate::text::listing;

/// The share of draws at the limit above which the missing mass is taken to matter.
const MOST_SHARE: f64 = 0.0025;
/// Within this distance of 0, or beyond its reciprocal, few orders of magnitude remain.
const TINY: f64 = 1e-290;
/// Within this relative distance of any other bound, few digits remain.
const RELATIVE_GAP: f64 = 1e-14;
/// The spread of the draws must be this many times the spacing of the values that they can take.
const FEWEST_STEPS: f64 = 10.0;

/// The problem in words, if the transform of any parameter can reach only a coarse grid of values.
pub(crate) fn coarse_grid(draws: &Draws) -> Option<String> {
    let (first, mut coarse) = (draws.rows().next()?, Vec::new());
    for variable in draws.layout().variables() {
        let Role::Parameter { support, .. } = variable.role else { continue };
        let ((lower, upper), first) = (support.bounds(), &first[variable.columns.clone()]);
        if support.is_discrete() || !support.is_elementwise() || (lower.is_infinite() && upper.is_infinite()) {
            continue;
        }
        let mut distances = vec![0.0; first.len()];
        for row in draws.rows() {
            let each = distances.iter_mut().zip(&row[variable.columns.clone()]).zip(first);
            each.for_each(|((sum, x), first)| *sum += (x - first).abs());
        }
        let is_coarse = |&element: &usize| {
            // The gap to the nearer bound is about `unit exp(u)`, and `u` has a rounding of its own.
            let gap = (first[element] - lower).min(upper - first[element]);
            let unit = if (upper - lower).is_finite() { upper - lower } else { 1.0 };
            let spacing = f64::EPSILON * gap * (1.0 + (gap / unit).ln().abs());
            let spread = distances[element] / draws.len() as f64;
            spread > 0.0 && spread < FEWEST_STEPS * spacing
        };
        coarse.extend((0..first.len()).filter(is_coarse).map(|element| variable.label(element)));
    }
    (!coarse.is_empty()).then(|| {
        format!(
            "Draws of {} are so far from their bounds, for their spread, that rounding puts them on a coarse grid. \
             Leave the bounds out, or bring them closer.",
            listing(coarse.iter(), 5)
        )
    })
}

/// The problem in words, if the draws of any parameter crowd against the limit.
pub(crate) fn mass_beyond_rounding(draws: &Draws) -> Option<String> {
    let mut crowded = Vec::new();
    for variable in draws.layout().variables() {
        let Role::Parameter { support, .. } = variable.role else { continue };
        let (lower, upper) = support.bounds();
        if support.is_discrete() || (lower.is_infinite() && upper.is_infinite()) {
            continue;
        }
        let is_near =
            |x: f64, bound: f64| bound.is_finite() && (x - bound).abs() <= TINY.max(RELATIVE_GAP * bound.abs());
        // A simplex keeps its precision in the small elements, however near 1 the largest is.
        let is_at_limit =
            |x: f64| is_near(x, lower) || (support.is_elementwise() && is_near(x, upper)) || x.abs() * TINY > 1.0;
        let mut counts = vec![0_usize; variable.columns.len()];
        for row in draws.rows() {
            counts
                .iter_mut()
                .zip(&row[variable.columns.clone()])
                .for_each(|(count, &x)| *count += usize::from(is_at_limit(x)));
        }
        let is_crowded =
            |&element: &usize| counts[element] as f64 > MOST_SHARE * draws.len() as f64 && !variable.fixes(element);
        crowded.extend((0..counts.len()).filter(is_crowded).map(|element| variable.label(element)));
    }
    (!crowded.is_empty()).then(|| {
        format!(
            "Draws of {} crowd against the limit of floating-point numbers, so mass beyond it is missing. \
             Sample the logarithm or logit instead, or use a prior that is proper and less extreme.",
            listing(crowded.iter(), 5)
        )
    })
}
