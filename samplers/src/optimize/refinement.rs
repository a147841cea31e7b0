//! Finishes an ascent in well-scaled coordinates, and finds out what kind of point it has reached.
//!
//! A small gradient proves little: it is also small far out on a plateau, beside a bound and
//! along a narrow ridge. So each round looks along every axis, measures the curvature, and climbs
//! again, until a round changes nothing.

use nalgebra::DMatrix;

use super::frame::{Curvature, Frame};
use super::probe::{FAR_OUT, Profile, negligible, reach, walk};
use super::{Goal, Lbfgs, Objective, Stop, largest};

const MOST_ROUNDS: usize = 40;
/// Rounds that gain nothing but still move, before the motion is put down to noise.
const MOST_IDLE_ROUNDS: usize = 3;
/// The steps between two measurements of the curvature.
pub(super) const ROUND_ITERATIONS: usize = 500;
/// Looking along every axis takes quadratic time, so past this many it is done only near bounds.
const MOST_PROBED: usize = 5000;
/// On a coarser grid of values, in sds, the curvature cannot be measured.
const COARSEST_GRAIN: f64 = 0.01;

/// The kind of point reached. Lists hold unconstrained coordinates.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    /// A maximum, in every coordinate that is not among [`Refinement::edges`].
    Peak,
    AtInfinity(Vec<usize>),
    Flat(Vec<usize>),
    TooNarrow(Vec<usize>),
    IterationLimit,
    Stalled,
}

/// An ascent being finished.
#[derive(Clone)]
pub(super) struct Refinement<'a> {
    pub position: Vec<f64>,
    pub value: f64,
    /// The coordinates that may move.
    pub free: Vec<usize>,
    /// Whether each coordinate is a logarithm or a logit.
    pub is_transformed: &'a [bool],
    /// About the conditional sd of each coordinate.
    pub scales: Vec<f64>,
    /// The [`Maximum::grain`](super::Maximum::grain) at the last survey.
    pub grain: f64,
    pub iterations_left: usize,
    pub curvature_limit: usize,
    /// The coordinates along which there is no peak.
    pub edges: Vec<(usize, Profile)>,
    /// `R` with `R R' = (-Hessian)^-1`.
    pub root: Option<DMatrix<f64>>,
}

impl Refinement<'_> {
    pub fn settle(&mut self, objective: &mut dyn Objective) -> Outcome {
        let mut idle_rounds = 0;
        let mut has_climbed = false;
        self.value = objective.value(&self.position);
        for _ in 0..MOST_ROUNDS {
            self.root = None;
            if self.iterations_left == 0 {
                break;
            }
            let before = self.value;
            let mut frame = self.survey(objective);
            if let Some(outcome) = self.runaway(objective) {
                return outcome;
            }
            let is_measured = (1..=self.curvature_limit).contains(&frame.axes.len());
            let curvature = if is_measured { frame.whiten(objective, self.value) } else { Curvature::Unknown };
            // Noise in the gradient would carry the ascent far along a flat direction.
            let mut cautious = frame.clone();
            cautious.shorten_flat_directions(1.0);
            let (stop, distance) = self.climb(objective, &cautious, curvature == Curvature::Whitened);
            has_climbed = true;
            if self.value - before > negligible(before) {
                continue;
            }
            idle_rounds += 1;
            match curvature {
                Curvature::Whitened if distance > 1e-5 && idle_rounds < MOST_IDLE_ROUNDS => {}
                Curvature::Whitened if stop == Stop::Converged || distance < 1e-3 && stop != Stop::Stalled => {
                    self.root = Some(frame.directions());
                    return Outcome::Peak;
                }
                Curvature::Lacking(direction) => match self.follow(objective, frame, direction) {
                    Some(verdict) => return verdict,
                    None => idle_rounds = 0,
                },
                _ if stop == Stop::Converged => return Outcome::Peak,
                _ => break,
            }
        }
        // A scale that has fallen by many orders, with no end of the rise, is collapsing.
        let collapsed = self.collapsed();
        match self.iterations_left {
            _ if has_climbed && !collapsed.is_empty() => Outcome::AtInfinity(collapsed),
            0 => Outcome::IterationLimit,
            _ => Outcome::Stalled,
        }
    }

    /// A higher point, if one is found by resetting the coordinates that are on a bound to 0 and optimising the others
    /// first. A scale of zero, with the effects that it multiplies at zero too, looks like a maximum along every axis
    /// even where it is a saddle.
    pub fn revived(&self, objective: &mut dyn Objective) -> Option<Self> {
        let is_bound = |&(index, profile): &(usize, Profile)| {
            (self.is_transformed[index] && matches!(profile, Profile::Open(_) | Profile::Level)).then_some(index)
        };
        let lifted: Vec<usize> = self.edges.iter().filter_map(is_bound).collect();
        if lifted.is_empty() {
            return None;
        }
        let mut start = self.position.clone();
        lifted.iter().for_each(|&index| start[index] = 0.0);
        let mut held = |position: &[f64], gradient: &mut [f64]| {
            let value = objective.gradient(position, gradient);
            lifted.iter().for_each(|&index| gradient[index] = 0.0);
            value
        };
        let goal =
            Goal { tolerance: 1e-4, iterations: ROUND_ITERATIONS.min(self.iterations_left / 2), ..Goal::default() };
        let mut ascent = Lbfgs::new(&mut held, start).ok()?;
        ascent.maximise(&mut held, goal);
        ascent.retarget(objective).ok()?;
        ascent.maximise(objective, goal);
        (ascent.value() - self.value > 100.0 * negligible(self.value)).then(|| Self {
            iterations_left: self.iterations_left - ascent.iterations(),
            value: ascent.value(),
            position: ascent.position,
            ..self.clone()
        })
    }

    /// The logarithms and logits that have fallen by many orders of magnitude.
    fn collapsed(&self) -> Vec<usize> {
        self.chosen(|index| self.is_transformed[index] && self.position[index] < -FAR_OUT)
    }

    /// The free coordinates that pass `test`, less those on a bound, a wall or a level line.
    fn chosen(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        let is_edge = |index| self.edges.iter().any(|&(edge, profile)| edge == index && profile != Profile::Unbounded);
        self.free.iter().copied().filter(|&index| test(index) && !is_edge(index)).collect()
    }

    /// Searches along each axis, and moves to any better point seen. Returns a frame of the axes that have a peak.
    pub fn survey(&mut self, objective: &mut dyn Objective) -> Frame {
        let mut axes = Vec::new();
        self.edges.clear();
        for &index in &self.free {
            let (origin, value, is_transformed) = (self.position[index], self.value, self.is_transformed[index]);
            if self.free.len() > MOST_PROBED && !(is_transformed && origin.abs() > 0.5 * FAR_OUT) {
                axes.push((index, self.scales[index]));
                continue;
            }
            let mut rise = |distance: f64| {
                self.position[index] = origin + distance;
                objective.value(&self.position) - value
            };
            let walked = is_transformed.then(|| walk(&mut rise, origin, negligible(value)));
            let probe = walked
                .filter(|walked| walked.profile != Profile::Peak || walked.best.1 > 0.0)
                .unwrap_or_else(|| reach(&mut rise, self.scales[index], negligible(value)));
            let (distance, gain) =
                Some(probe.best).filter(|best| best.1 > 1e-4 * negligible(value)).unwrap_or_default();
            (self.position[index], self.value) = (origin + distance, value + gain);
            match probe.profile {
                Profile::Peak => {
                    self.scales[index] = probe.reach;
                    axes.push((index, probe.reach));
                }
                profile => self.edges.push((index, profile)),
            }
        }
        self.grain = largest(axes.iter().map(|axis| self.grain_of(axis.0)));
        Frame { centre: self.position.clone(), axes, rotation: None, grain: self.grain }
    }

    /// The spacing of the values that a coordinate can give, over its scale. A transform has a rounding of its own.
    fn grain_of(&self, index: usize) -> f64 {
        f64::EPSILON * (self.position[index].abs() + f64::from(self.is_transformed[index])) / self.scales[index]
    }

    /// The outcome, if the function has no maximum that can be reached.
    fn runaway(&self, objective: &mut dyn Objective) -> Option<Outcome> {
        let unbounded: Vec<usize> =
            self.edges.iter().filter(|edge| edge.1 == Profile::Unbounded).map(|edge| edge.0).collect();
        if !unbounded.is_empty() {
            return Some(Outcome::AtInfinity(unbounded));
        }
        // Where a scale has collapsed, a peak this narrow is a spike of unbounded height.
        let spikes = self.chosen(|index| self.grain_of(index) > COARSEST_GRAIN);
        if !spikes.is_empty() {
            let collapsed = self.collapsed();
            return Some(if collapsed.is_empty() {
                Outcome::TooNarrow(spikes)
            } else {
                Outcome::AtInfinity(collapsed)
            });
        }
        // Separated data: scaling all the coefficients up never hurts, and scaling them down does.
        let plain: Vec<usize> = self.free.iter().copied().filter(|&index| !self.is_transformed[index]).collect();
        let mut rise_at = |factor: f64| {
            let mut position = self.position.clone();
            plain.iter().for_each(|&index| position[index] *= factor);
            objective.value(&position) - self.value
        };
        let floor = -negligible(self.value);
        (rise_at(2.0) >= floor && rise_at(16.0) >= floor && rise_at(1e-3) < 1e4 * floor)
            .then_some(Outcome::AtInfinity(plain))
    }

    /// One run of L-BFGS in `frame`. Returns why it stopped, and how far it went there.
    fn climb(&mut self, objective: &mut dyn Objective, frame: &Frame, is_whitened: bool) -> (Stop, f64) {
        let mut view = frame.view(objective);
        let Ok(ascent) = Lbfgs::new(&mut view, vec![0.0; frame.axes.len()]) else { return (Stop::Stalled, 0.0) };
        let mut ascent = if is_whitened { ascent.whitened() } else { ascent };
        let most = if frame.rotation.is_some() { ROUND_ITERATIONS } else { usize::MAX };
        let goal = Goal {
            confirmations: if is_whitened { 1 } else { 2 },
            iterations: self.iterations_left.min(most),
            ..Goal::default()
        };
        // Steps across a kink look like a huge curvature, and so like nothing left to gain.
        let stop = match ascent.maximise(&mut view, goal) {
            Stop::Converged
                if largest(ascent.gradient().iter().copied()).powi(2) > 100.0 * negligible(ascent.value()) =>
            {
                Stop::Stalled
            }
            stop => stop,
        };
        self.iterations_left -= ascent.iterations();
        (self.position, self.value) = (frame.position(ascent.position()), ascent.value());
        (stop, largest(ascent.position().iter().copied()))
    }

    /// Steps each way along a direction with no curvature, and climbs back onto the ridge, which
    /// may bend. `None` means that this found a better point, and moved there.
    fn follow(&mut self, objective: &mut dyn Objective, frame: Frame, direction: usize) -> Option<Outcome> {
        let size = frame.axes.len();
        let mut view = frame.view(objective);
        let mut ridge_at = |distance: f64| {
            let mut across = |local: &[f64], gradient: &mut [f64]| {
                let value = view.gradient(local, gradient);
                gradient[direction] = 0.0;
                value
            };
            let start = (0..size).map(|index| if index == direction { distance } else { 0.0 }).collect();
            let Ok(mut ascent) = Lbfgs::new(&mut across, start) else { return (f64::NEG_INFINITY, Vec::new()) };
            ascent.maximise(&mut across, Goal { iterations: ROUND_ITERATIONS, ..Goal::default() });
            (ascent.value() - self.value, frame.position(ascent.position()))
        };
        let (behind, ahead) = (ridge_at(-1.0), ridge_at(1.0));
        let level = 100.0 * negligible(self.value);
        let (worse, better) = if behind.0 < ahead.0 { (behind, ahead) } else { (ahead, behind) };
        if better.0 > level {
            (self.value, self.position) = (self.value + better.0, better.1);
            return None;
        }
        let loadings = frame.rotation.as_ref()?.column(direction);
        // Far out on a plateau the ridge is level both ways, and falls only back near the origin.
        let offsets =
            frame.axes.iter().zip(loadings.iter()).map(|(&(index, scale), share)| frame.centre[index] / scale * share);
        let out = offsets.sum::<f64>() / loadings.norm_squared();
        let is_ridge =
            worse.0 >= -level && !(out.abs() > 1.0 && ridge_at(-out).0 < -level && ridge_at(out).0 >= -level);
        let involved = frame.axes.iter().zip(loadings.iter()).filter(|(_, share)| share.abs() > 1e-2 * loadings.amax());
        let involved = involved.map(|(axis, _)| axis.0).collect();
        Some(match (is_ridge, better.0 >= -level) {
            (true, _) => Outcome::Flat(involved),
            (false, true) => Outcome::AtInfinity(involved),
            (false, false) => Outcome::Peak,
        })
    }
}
