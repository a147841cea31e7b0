//! The search for the maximum of a model's weighted density, from several starts.

use std::fmt;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::multistart::{Basin, Peak, PeakSearch, SAME_HEIGHT};
use super::probe::{Profile, negligible};
use super::refinement::{Outcome, ROUND_ITERATIONS, Refinement};
use super::{Goal, Lbfgs, Objective, Target, dot, endless_ridge, kinks};
use crate::density::LogDensity;
use crate::density::hooks::L1Term;
use crate::error::{InferenceError, Result, check_fits};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::random::{search_stream, shared_stream, streams};
use crate::space::{Space, Support};
use crate::standard::evaluator_of;
use crate::start::{dispersed_start, given_start};

/// The most restarts or paths that any method takes.
const MOST_RESTARTS: usize = 100_000;
const MOST_REVIVALS: usize = 4;
/// The most points of each kind (stationary, not stationary, still rising) from the multistart search that are
/// optimised to convergence.
const MOST_FINISHED: usize = 2;
/// An ascent that is this close below a known maximum, and within its basin, is on its way there.
const NEAR_TOP: f64 = 0.1;
/// The gradient of a density that rises towards a finite limit is below this. Towards a singularity it is about 1 or more.
const LEVELS_OFF: f64 = 1e-3;

/// What kind of point an optimiser reached. The lists name the parameters concerned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptimumStatus {
    /// A maximum inside the support.
    Converged,
    /// A maximum on the edge of the support.
    OnBound(Vec<String>),
    /// There is no maximum: the density keeps rising, as with separated data in a logistic
    /// regression, or a mixture component that collapses onto one point.
    AtInfinity(Vec<String>),
    /// The maximum is a ridge, along which these parameters are not identified.
    FlatRidge(Vec<String>),
    /// The iterations ran out.
    IterationLimit,
    /// No step rises although the gradient is not zero.
    Stalled,
}

impl fmt::Display for OptimumStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let list = |names: &[String]| match names.len().saturating_sub(SHOWN) {
            0 => names.join(", "),
            more => format!("{} and {more} more", names[..SHOWN].join(", ")),
        };
        match self {
            Self::Converged => write!(f, "converged"),
            Self::OnBound(names) => write!(f, "the maximum is on a bound of {}", list(names)),
            Self::AtInfinity(names) => {
                write!(f, "the maximum is at infinity: the density keeps rising along {}", list(names))
            }
            Self::FlatRidge(names) => write!(f, "the maximum is a flat ridge, which leaves {} open", list(names)),
            Self::IterationLimit => write!(f, "not converged: the iterations ran out"),
            Self::Stalled => write!(f, "not converged: no step rises; look for a kink, a jump or a wrong gradient"),
        }
    }
}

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
            OptimumStatus::IterationLimit | OptimumStatus::Stalled => false,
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
        let iterations = if is_brief { self.iterations.min(ROUND_ITERATIONS) } else { self.iterations };
        let mut ascents = self.starts(seed).run(model, space, &|evaluator, start| {
            let mut target = Target::new(model, evaluator, self.weights, &start);
            let mut ascent = Lbfgs::new(&mut target, start.unconstrained.clone())?;
            ascent.maximise(&mut target, Goal { iterations, ..Goal::default() });
            let scales: Vec<f64> = ascent.diagonal.iter().map(|variance| variance.sqrt().clamp(1e-30, 1e30)).collect();
            Ok((ascent.value(), ascent.iterations(), ascent.position, scales, start))
        })?;
        ascents.sort_by(|a, b| b.0.total_cmp(&a.0));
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
            let mut rng = shared_stream(seed);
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
        Ok(Maximum {
            point,
            value,
            status,
            gradient_norm: dot(&gradient, &gradient).sqrt(),
            kinks: terms.len(),
            iterations: self.iterations - refinement.iterations_left,
            covariance_root: refinement.root.filter(|_| has_curvature),
            scales: refinement.scales,
            restart_values,
            other_ends: ascents.into_iter().map(|ascent| ascent.2).collect(),
        })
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

/// The work done from one start, with an evaluator of its own.
type Ascend<'a, 'm, T> = dyn Fn(Box<dyn Evaluator + 'm>, Point) -> Result<T> + Sync + 'a;

/// Several starting points for an optimiser: perhaps the user's, and then dispersed ones.
pub(crate) struct Starts<'a> {
    pub count: usize,
    pub first: Option<&'a [f64]>,
    pub weights: Weights,
    pub seed: u64,
}

impl Starts<'_> {
    /// Whether the user's start is the only one, which asks for the mode that it leads to.
    pub fn is_pinned(&self) -> bool {
        self.count == 1 && self.first.is_some()
    }

    /// Runs `work` from each start in parallel, and returns the results of those that succeed,
    /// of which there is at least one. Start `k` takes stream `k + 1`.
    pub fn run<'m, T: Send>(
        &self,
        model: &'m dyn LogDensity,
        space: &Space,
        work: &Ascend<'_, 'm, T>,
    ) -> Result<Vec<T>> {
        check_restarts(self.count, space)?;
        let rngs: Vec<_> = streams(self.seed).skip(1).take(self.count).collect();
        let run_one = |(index, mut rng)| {
            let mut evaluator = evaluator_of(model, space);
            let start = match self.first.filter(|_| index == 0) {
                Some(natural) => given_start(model, space, &mut *evaluator, self.weights, natural)?,
                None => dispersed_start(model, space, &mut *evaluator, self.weights, &mut rng)?,
            };
            work(evaluator, start)
        };
        let results: Vec<Result<T>> = rngs.into_par_iter().enumerate().map(run_one).collect();
        match &results[0] {
            Err(error) if self.first.is_some() || results.iter().all(Result::is_err) => Err(error.clone()),
            _ => Ok(results.into_iter().flatten().collect()),
        }
    }
}

/// Refuses a number of restarts that is zero or absurd.
pub(crate) fn check_restarts(count: usize, space: &Space) -> Result<()> {
    if !(1..=MOST_RESTARTS).contains(&count) {
        let message = format!("the number of restarts or paths is {count}, but must be from 1 to {MOST_RESTARTS}");
        return Err(InferenceError::InvalidInput(message));
    }
    check_fits(40.0 * count as f64 * space.len() as f64, || format!("{count} restarts"))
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

fn status(
    verdict: Outcome,
    edges: &[(usize, Profile)],
    point: &Point,
    space: &Space,
    evaluator: &mut dyn Evaluator,
) -> OptimumStatus {
    let names = |mut coordinates: Vec<usize>| {
        coordinates.sort_unstable();
        let mut names: Vec<String> = coordinates.into_iter().map(|index| space.coordinate_label(index)).collect();
        names.dedup();
        names
    };
    let (mut bounded, mut infinite, mut flat) = (Vec::new(), Vec::new(), Vec::new());
    match verdict {
        Outcome::IterationLimit => return OptimumStatus::IterationLimit,
        Outcome::Stalled => return OptimumStatus::Stalled,
        Outcome::AtInfinity(coordinates) => return OptimumStatus::AtInfinity(names(coordinates)),
        Outcome::Flat(coordinates) => flat = coordinates,
        Outcome::Peak => {}
    }
    // Towards a bound, equal steps in a coordinate move the natural values less and less.
    let mut is_slowing = |coordinate: usize, sign: f64| {
        let [here, next, last] = [0.0, 2.0, 4.0].map(|distance| {
            let mut moved = point.clone();
            moved.unconstrained[coordinate] += sign * distance;
            evaluator.constrain(&moved.unconstrained, &mut moved.natural);
            moved.natural
        });
        let gap = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>();
        gap(&next, &last) <= 0.75 * gap(&here, &next) && last.iter().all(|value| value.is_finite())
    };
    for &(coordinate, profile) in edges {
        match profile {
            Profile::Open(sign) if is_slowing(coordinate, sign) => bounded.push(coordinate),
            Profile::Open(_) | Profile::Unbounded => infinite.push(coordinate),
            Profile::Wall => bounded.push(coordinate),
            Profile::Level | Profile::Peak => flat.push(coordinate),
        }
    }
    if !infinite.is_empty() {
        OptimumStatus::AtInfinity(names(infinite))
    } else if !flat.is_empty() {
        OptimumStatus::FlatRidge(names(flat))
    } else if !bounded.is_empty() {
        OptimumStatus::OnBound(names(bounded))
    } else {
        OptimumStatus::Converged
    }
}
