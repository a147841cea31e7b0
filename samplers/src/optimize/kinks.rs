//! Maximisation under Laplace priors, with exact zeros: OWL-QN (Andrew and Gao, ICML 2007) finds
//! which coordinates sit on their kinks, and the smooth method finishes the others.
//!
//! Unlike the paper, a search direction is cut only in the coordinates that are on a kink.

use super::frame::Frame;
use super::probe::negligible;
use super::refinement::{Outcome, Refinement};
use super::{Lbfgs, Objective, dot, rounding};
use crate::density::hooks::L1Term;

const MOST_ROUNDS: usize = 10;

/// The objective with each kink replaced by a straight line: that of the side with the given
/// sign, or none for a sign of 0. Terms are indexed by unconstrained coordinate.
struct Unkinked<'a> {
    objective: &'a mut dyn Objective,
    terms: &'a [L1Term],
    signs: Vec<f64>,
    nudged: Vec<f64>,
}

impl Unkinked<'_> {
    fn correction(&self, position: &[f64]) -> f64 {
        let each = self.terms.iter().zip(&self.signs).map(|(term, sign)| {
            let offset = position[term.index] - term.centre;
            term.rate * (offset.abs() - sign * offset)
        });
        each.sum()
    }
}

impl Objective for Unkinked<'_> {
    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        // The derivative of `|x|` at 0 is up to the model, so the gradient is taken just above the kink.
        self.nudged.clear();
        self.nudged.extend(position);
        for term in self.terms.iter().filter(|term| position[term.index] == term.centre) {
            self.nudged[term.index] = term.centre.next_up().max(term.centre + 1e-100);
        }
        let value = self.objective.gradient(&self.nudged, gradient);
        for (term, sign) in self.terms.iter().zip(&self.signs) {
            gradient[term.index] += term.rate * ((self.nudged[term.index] - term.centre).signum() - sign);
        }
        value + self.correction(&self.nudged)
    }

    fn value(&mut self, position: &[f64]) -> f64 {
        self.objective.value(position) + self.correction(position)
    }

    fn has_exact_gradient(&self) -> bool {
        self.objective.has_exact_gradient()
    }
}

/// [`Refinement::settle`] for an objective that holds `terms`, at most one for each coordinate.
pub(super) fn settle(refinement: &mut Refinement, objective: &mut dyn Objective, terms: &[L1Term]) -> Outcome {
    if terms.is_empty() {
        return refinement.settle(objective);
    }
    let free = refinement.free.clone();
    let mut term_of = vec![None; refinement.position.len()];
    terms.iter().for_each(|term| term_of[term.index] = Some(*term));
    let mut settled = None;
    refinement.value = objective.value(&refinement.position);
    for _ in 0..MOST_ROUNDS {
        let mut next = Refinement { free: free.clone(), ..refinement.clone() };
        next.survey(objective);
        let mut frame = Frame { centre: next.position.clone(), axes: Vec::new(), rotation: None, grain: 0.0 };
        let (mut start, mut rates) = (Vec::new(), Vec::new());
        for &index in &free {
            let (centre, rate) = term_of[index].map_or((next.position[index], 0.0), |term| (term.centre, term.rate));
            frame.centre[index] = centre;
            frame.axes.push((index, next.scales[index]));
            start.push(snapped((next.position[index] - centre) / next.scales[index], rate));
            rates.push(rate * next.scales[index]);
        }
        let mut smooth = Unkinked { objective, terms, signs: vec![0.0; terms.len()], nudged: Vec::new() };
        let mut view = frame.view(&mut smooth);
        let Ok(mut ascent) = Lbfgs::new(&mut view, start) else { return Outcome::Stalled };
        while ascent.iterations() < next.iterations_left && orthant_step(&mut ascent, &mut view, &rates) {}
        next.iterations_left -= ascent.iterations();
        next.position = frame.position(ascent.position());
        next.value = smooth.objective.value(&next.position);
        if let Some(verdict) = settled.take().filter(|_| next.value - refinement.value <= negligible(next.value)) {
            return verdict;
        }
        *refinement = next.clone();
        let side = |position: &[f64], term: &L1Term| sign(position[term.index] - term.centre);
        smooth.signs = terms.iter().map(|term| side(&next.position, term)).collect();
        next.free.retain(|&index| term_of[index].is_none_or(|term| next.position[index] != term.centre));
        let verdict = next.settle(&mut smooth);
        refinement.iterations_left = next.iterations_left;
        if terms.iter().zip(&smooth.signs).all(|(term, &sign)| side(&next.position, term) == sign) {
            (*refinement, settled) = (next, Some(verdict));
        }
    }
    if refinement.iterations_left == 0 { Outcome::IterationLimit } else { Outcome::Stalled }
}

/// Puts a penalised coordinate on its kink if it is too close for any step to show a rise.
fn snapped(offset: f64, rate: f64) -> f64 {
    if rate > 0.0 && offset.abs() < 1e-9 { 0.0 } else { offset }
}

fn sign(value: f64) -> f64 {
    if value == 0.0 { 0.0 } else { value.signum() }
}

/// OWL-QN's pseudo-gradient of `f(x) - rate * |x|` at `x = position`, where `smooth` is `f'(x)`.
fn steepest(smooth: f64, position: f64, rate: f64) -> f64 {
    if position == 0.0 { smooth - smooth.clamp(-rate, rate) } else { smooth - rate * position.signum() }
}

/// One step of OWL-QN on the smooth `objective` less `rates` times the absolute coordinates.
/// Returns whether it rose.
fn orthant_step(ascent: &mut Lbfgs, objective: &mut dyn Objective, rates: &[f64]) -> bool {
    let penalty = |position: &[f64]| position.iter().zip(rates).map(|(x, rate)| rate * x.abs()).sum::<f64>();
    let slopes: Vec<f64> =
        (0..rates.len()).map(|i| steepest(ascent.gradient[i], ascent.position[i], rates[i])).collect();
    ascent.direction.copy_from_slice(&slopes);
    ascent.apply_inverse_curvature();
    for (index, direction) in ascent.direction.iter_mut().enumerate() {
        if rates[index] > 0.0 && ascent.position[index] == 0.0 && *direction * slopes[index] <= 0.0 {
            *direction = 0.0;
        }
    }
    let before = ascent.value - penalty(&ascent.position);
    let (promised, mut step) = (dot(&ascent.direction, &slopes), 1.0);
    while step * promised > rounding(before).max(1e-13) && step > 1e-30 {
        for (index, trial) in ascent.trial.iter_mut().enumerate() {
            let moved = ascent.position[index] + step * ascent.direction[index];
            *trial = if rates[index] > 0.0 && moved * ascent.position[index] < 0.0 {
                0.0
            } else {
                snapped(moved, rates[index])
            };
        }
        let value = objective.gradient(&ascent.trial, &mut ascent.trial_gradient);
        let is_finite = value.is_finite() && ascent.trial_gradient.iter().all(|slope| slope.is_finite());
        let linear_rise = dot(&slopes, &ascent.trial) - dot(&slopes, &ascent.position);
        if is_finite && value - penalty(&ascent.trial) > before + 1e-4 * linear_rise.max(0.0) {
            // The curvature that matters is that among the coordinates which move.
            for index in (0..rates.len()).filter(|&index| ascent.trial[index] == ascent.position[index]) {
                ascent.gradient[index] = ascent.trial_gradient[index];
            }
            ascent.accept(objective, value);
            return true;
        }
        step *= 0.5;
    }
    // Stale secants can spoil a direction, so the search ends only when the gradient itself fails.
    let had_secants = !ascent.secants.is_empty();
    ascent.secants.clear();
    had_secants
}
