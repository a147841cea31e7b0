//! The search for the maximum of a model's weighted density, from several starts.

use nalgebra::DMatrix;

use super::lbfgs::NOISE_FLOOR;
use super::multistart::{Basin, Peak, PeakSearch, SAME_HEIGHT};
use super::probe::negligible;
use super::refinement::{Outcome, ROUND_ITERATIONS, Refinement};
use super::starts::Starts;
use super::status::{OptimumStatus, status};
use super::{Goal, Lbfgs, Objective, Target, dot, endless_ridge, kinks};
use crate::density::LogDensity;
use crate::density::hooks::L1Term;
use crate::error::{InferenceError, Result, check_fits};
use crate::evaluator::{Point, Weights};
use crate::random::{first_stream, search_stream};
use crate::space::{Space, Support};
use crate::standard::evaluator_of;

const MOST_REVIVALS: usize = 4;
/// The most points of each kind (stationary, not stationary, still rising) from the multistart search that are
/// optimised to convergence.
const MOST_FINISHED: usize = 2;
/// An ascent that is this close below a known maximum, and within its basin, is on its way there.
const NEAR_TOP: f64 = 0.1;
/// A density that rises towards a finite limit has a gradient below this. Towards a singularity it is about 1 or more.
const LEVELS_OFF: f64 = 1e-3;

/// The settings of a search for a mode.
#[derive(Clone, Debug, PartialEq)]
pub struct Maximiser {
    /// The density to maximise.
    pub weights: Weights,
    /// The number of ascents, which run in parallel. Only the best is refined to convergence.
    pub restarts: usize,
    /// The most steps of one ascent.
    pub iterations: usize,
    /// Where the first ascent starts, in natural coordinates.
    pub start: Option<Vec<f64>>,
    /// The dimension up to which the curvature is measured.
    pub curvature_limit: usize,
    /// Whether a multistart search for a higher maximum follows. A lone ascent from a given start has none.
    pub is_global: bool,
}

/// The best point that a [`Maximiser`] found.
#[derive(Clone, Debug)]
pub struct Maximum {
    /// Where it is.
    pub point: Point,
    /// The weighted log density there.
    pub value: f64,
    /// What kind of point it is.
    pub status: OptimumStatus,
    /// The length of the gradient in the unconstrained coordinates that are not on a kink.
    pub gradient_norm: f64,
    /// The number of coordinates that sit on the kink of a Laplace prior.
    pub kinks: usize,
    /// The steps of the best ascent.
    pub iterations: usize,
    /// `R` with `R R' = (-Hessian)^-1`, in unconstrained space. Coordinates on a bound or a kink have rows of zeros.
    pub covariance_root: Option<DMatrix<f64>>,
    /// About the sd of each unconstrained coordinate when the others are fixed.
    pub scales: Vec<f64>,
    /// The spacing of the values that the coarsest coordinate can give, in its conditional sds.
    pub grain: f64,
    /// The value that each ascent reached before the best was refined, best first.
    pub restart_values: Vec<f64>,
    /// Where the other ascents ended, in unconstrained coordinates.
    pub other_ends: Vec<Vec<f64>>,
}

impl Maximum {
    /// Whether the density has stopped rising, as it has not at a singularity or when the iterations run out.
    fn is_regular(&self) -> bool {
        match self.status {
            OptimumStatus::Converged | OptimumStatus::OnBound(_) | OptimumStatus::FlatRidge(_) => true,
            OptimumStatus::AtInfinity(_) => self.gradient_norm < LEVELS_OFF,
            OptimumStatus::TooNarrow(_) | OptimumStatus::IterationLimit | OptimumStatus::Stalled => false,
        }
    }
}

impl Maximiser {
    /// The default search for the maximum of this density.
    pub fn new(weights: Weights) -> Self {
        Self { weights, restarts: 4, iterations: 10_000, start: None, curvature_limit: 500, is_global: false }
    }

    /// Searches the model, whose space is validated and continuous.
    pub fn run(&self, model: &dyn LogDensity, space: &Space, seed: u64) -> Result<Maximum> {
        let mut best = self.best_restart(model, space, seed)?;
        if !self.is_global || model.is_linear() || self.starts(seed).is_pinned() || !best.is_regular() {
            return Ok(best);
        }
        for (position, height) in self.other_peaks(model, space, &best, seed)? {
            let least = best.value + 10.0 * negligible(best.value);
            let finished = (height > least).then(|| self.finish_from(model, space, &position, seed).ok()).flatten();
            // Every mixture and hierarchy has singularities, and the maximum that is wanted is a regular one.
            if let Some(other) = finished.filter(|other| other.value > least && other.is_regular()) {
                best.restart_values.insert(0, other.value);
                best = Maximum { restart_values: best.restart_values, other_ends: best.other_ends, ..other };
            }
        }
        Ok(best)
    }

    /// The maximum that one ascent reaches from these unconstrained coordinates.
    pub(crate) fn finish_from(
        &self,
        model: &dyn LogDensity,
        space: &Space,
        position: &[f64],
        seed: u64,
    ) -> Result<Maximum> {
        let mut start = vec![0.0; space.len()];
        evaluator_of(model, space).constrain(position, &mut start);
        Self { restarts: 1, start: Some(start), ..self.clone() }.best_restart(model, space, seed)
    }

    fn starts(&self, seed: u64) -> Starts<'_> {
        Starts { count: self.restarts, first: self.start.as_deref(), weights: self.weights, seed }
    }

    /// Starts that may lead above `known`, with their log densities. That of an ascent which was still rising counts as
    /// infinite.
    fn other_peaks(
        &self,
        model: &dyn LogDensity,
        space: &Space,
        known: &Maximum,
        seed: u64,
    ) -> Result<Vec<(Vec<f64>, f64)>> {
        // On a bound or a ridge the density says nothing of a coordinate's scale.
        let limit = |(&scale, is_transformed): (&f64, bool)| match is_transformed || known.covariance_root.is_none() {
            true => scale.min(1.0),
            false => scale,
        };
        let scales: Vec<f64> = known.scales.iter().zip(transformed(space)).map(limit).collect();
        let marginal = |k: usize| known.covariance_root.as_ref().map_or(0.0, |root| root.row(k).norm()).max(scales[k]);
        let (sds, half) = ((0..scales.len()).map(marginal).collect(), 0.5 * scales.len() as f64);
        let basin = Basin {
            stops: known.value - NEAR_TOP..=known.value + SAME_HEIGHT,
            ..Basin::new(known.point.unconstrained.clone(), sds, known.value - half, half.sqrt())
        };
        let search = PeakSearch { model, space, weights: self.weights, basins: &[basin], scales: &scales };
        let found = search.run(|| known.covariance_root.clone(), &mut search_stream(seed))?;
        let (smooth, others): (Vec<_>, Vec<_>) = found.peaks.into_iter().partition(|peak| peak.is_stationary);
        let best = |peaks: Vec<Peak>| peaks.into_iter().take(MOST_FINISHED).map(|peak| (peak.position, peak.height));
        let rising = found.rising.into_iter().take(MOST_FINISHED).map(|position| (position, f64::INFINITY));
        Ok(best(smooth).chain(best(others)).chain(rising).collect())
    }

    /// Runs the restarts, and refines the best to convergence.
    fn best_restart(&self, model: &dyn LogDensity, space: &Space, seed: u64) -> Result<Maximum> {
        let measured = space.dimension().min(self.curvature_limit) as f64;
        check_fits(6.0 * measured * measured, || format!("the curvature in {measured} dimensions"))?;
        let mut terms = self.l1_terms(model, space)?;
        // A small problem converges faster if L-BFGS stops early and restarts in coordinates whitened by the Hessian.
        let is_brief = space.dimension() <= self.curvature_limit || !terms.is_empty();
        let goal = match is_brief {
            true => {
                Goal { tolerance: NOISE_FLOOR, iterations: self.iterations.min(ROUND_ITERATIONS), ..Goal::default() }
            }
            false => Goal { iterations: self.iterations, ..Goal::default() },
        };
        let mut ascents = self.starts(seed).run(model, space, &|evaluator, start| {
            let mut target = Target::new(model, evaluator, self.weights, &start);
            let mut ascent = Lbfgs::new(&mut target, start.unconstrained.clone())?;
            ascent.maximise(&mut target, goal);
            let scales: Vec<f64> = ascent.diagonal.iter().map(|variance| variance.sqrt().clamp(1e-30, 1e30)).collect();
            Ok((ascent.value(), ascent.iterations(), ascent.position, scales, start))
        })?;
        ascents.sort_by(|a, b| b.0.total_cmp(&a.0));
        if ascents.len() > 1 {
            // A height that is only rounding must not beat a true one.
            let first_sound = ascents.iter().position(|ascent| self.has_digits(model, space, &ascent.2));
            ascents.drain(..first_sound.unwrap_or(0));
        }
        let restart_values = ascents.iter().map(|ascent| ascent.0).collect();
        let (_, taken, position, scales, mut point) = ascents.swap_remove(0);

        let mut target = Target::new(model, evaluator_of(model, space), self.weights, &point);
        let is_transformed = transformed(space);
        let mut refinement = self.refinement(position, scales, &is_transformed);
        refinement.iterations_left -= taken;
        let mut verdict = kinks::settle(&mut refinement, &mut target, &terms);
        for _ in 0..MOST_REVIVALS {
            let Some(revived) = refinement.revived(&mut target) else { break };
            refinement = revived;
            verdict = kinks::settle(&mut refinement, &mut target, &terms);
        }
        if verdict == Outcome::Peak && refinement.edges.is_empty() && space.dimension() > self.curvature_limit {
            let mut rng = first_stream(seed);
            let ridge = endless_ridge(&mut target, &refinement.position, &refinement.scales, &mut rng);
            verdict = ridge.map_or(verdict, Outcome::Flat);
        }
        let mut gradient = vec![0.0; space.dimension()];
        let value = target.gradient(&refinement.position, &mut gradient);
        terms.retain(|term| refinement.position[term.index] == term.centre);
        terms.iter().for_each(|term| gradient[term.index] = 0.0);
        point.unconstrained.clone_from(&refinement.position);
        target.evaluator.constrain(&point.unconstrained, &mut point.natural);
        let status = status(verdict, &refinement.edges, &point, space, &mut *target.evaluator);
        let has_curvature = matches!(status, OptimumStatus::Converged | OptimumStatus::OnBound(_));
        let maximum = Maximum {
            point,
            value,
            status,
            gradient_norm: dot(&gradient, &gradient).sqrt(),
            kinks: terms.len(),
            iterations: self.iterations - refinement.iterations_left,
            grain: refinement.grain,
            covariance_root: refinement.root.filter(|_| has_curvature),
            scales: refinement.scales,
            restart_values,
            other_ends: ascents.into_iter().map(|ascent| ascent.2).collect(),
        };
        if maximum.is_regular() && !self.has_digits(model, space, &maximum.point.unconstrained) {
            let fault = "the search ended where huge terms of the log density cancel, and only their rounding is left; \
                         bound the parameters, or give another start";
            return Err(InferenceError::Numerical(fault.into()));
        }
        Ok(maximum)
    }

    /// `Evaluator::has_digits` tests the posterior, so it says nothing of the likelihood where the prior is huge.
    fn has_digits(&self, model: &dyn LogDensity, space: &Space, position: &[f64]) -> bool {
        let mut evaluator = evaluator_of(model, space);
        if evaluator.has_digits(position) {
            return true;
        }
        self.weights.prior == 0.0 && evaluator.log_density(position, Weights::NATURAL_PRIOR).abs() * f64::EPSILON > 1.0
    }

    /// The most that the density can be with one unconstrained coordinate held where `position`
    /// has it. The others start at `position`, and end at their best values.
    pub fn profile(
        &self,
        model: &dyn LogDensity,
        mode: &Maximum,
        coordinate: usize,
        position: &mut [f64],
    ) -> Result<f64> {
        let space = model.space();
        let mut target = Target::new(model, evaluator_of(model, &space), self.weights, &mode.point);
        if !target.value(position).is_finite() {
            return Ok(f64::NEG_INFINITY);
        }
        let is_transformed = transformed(&space);
        let mut refinement = self.refinement(position.to_vec(), mode.scales.clone(), &is_transformed);
        refinement.free.retain(|&index| index != coordinate);
        let mut terms = self.l1_terms(model, &space)?;
        terms.retain(|term| term.index != coordinate);
        if kinks::settle(&mut refinement, &mut target, &terms) == Outcome::IterationLimit {
            let name = space.coordinate_label(coordinate);
            return Err(InferenceError::Numerical(format!("the profile of `{name}` needs more `iterations`")));
        }
        position.copy_from_slice(&refinement.position);
        Ok(target.value(position))
    }

    fn refinement<'a>(&self, position: Vec<f64>, scales: Vec<f64>, is_transformed: &'a [bool]) -> Refinement<'a> {
        Refinement {
            free: (0..position.len()).collect(),
            position,
            value: f64::NAN,
            is_transformed,
            scales,
            grain: 0.0,
            iterations_left: self.iterations,
            curvature_limit: self.curvature_limit,
            edges: Vec::new(),
            root: None,
        }
    }

    /// The model's Laplace terms by unconstrained coordinate, at most one for each.
    fn l1_terms(&self, model: &dyn LogDensity, space: &Space) -> Result<Vec<L1Term>> {
        // With the Jacobian, the mode is wanted for its curvature, which a kink does not have.
        let is_wanted = self.weights.prior > 0.0 && self.weights.jacobian == 0.0;
        let mut terms = if is_wanted { model.l1_terms() } else { Vec::new() };
        for term in &mut terms {
            let parameters = space.parameters();
            let owner = parameters.get(parameters.partition_point(|parameter| parameter.natural.end <= term.index));
            let is_valid = term.centre.is_finite() && term.rate.is_finite() && term.rate >= 0.0;
            let Some(owner) = owner.filter(|owner| owner.support == Support::Real && is_valid) else {
                return Err(InferenceError::InvalidModel(format!(
                    "{term:?} needs the index of a real parameter, a finite centre and a rate of at least 0"
                )));
            };
            term.index = owner.unconstrained.start + (term.index - owner.natural.start);
            term.rate *= self.weights.prior;
        }
        terms.sort_by_key(|term| term.index);
        terms.dedup_by(|later, kept| {
            if (later.index, later.centre) == (kept.index, kept.centre) {
                kept.rate += later.rate;
            }
            later.index == kept.index
        });
        Ok(terms)
    }
}

fn transformed(space: &Space) -> Vec<bool> {
    let each = space.parameters().iter().flat_map(|parameter| {
        (0..parameter.unconstrained.len()).map(|offset| match parameter.support {
            Support::Real => false,
            Support::Ordered => offset > 0,
            _ => true,
        })
    });
    each.collect()
}
