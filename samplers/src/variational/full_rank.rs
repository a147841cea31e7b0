//! Gaussians with a dense covariance: the variational optimum, and the curvature at the mode.

use nalgebra::{DMatrix, DMatrixViewMut, DVector, DVectorView};

use super::coverage::{Coverage, OtherOptimum};
use super::design::Design;
use super::gaussian::standard_entropy;
use super::growth::{Family, grow};
use super::mean_field::{BestRestart, scout, split};
use super::pool::{PartialSums, Pool};
use super::recentre::recentred;
use super::search::OtherModes;
use super::{ApproximationStatus, Fitted, Gaussian, Settings, sample};
use crate::adapt::eigen;
use crate::density::LogDensity;
use crate::error::{InferenceError, Result};
use crate::evaluator::Weights;
use crate::optimize::{Goal, Maximiser, Maximum, OptimumStatus, Stop, add_scaled, rounding};
use crate::random::{first_stream, search_stream};
use crate::space::Space;

/// Dense methods take cubic time.
const MOST_DIMENSIONS: usize = 2000;
const MOST_HALVINGS: usize = 30;

fn check_dense(space: &Space, settings: &Settings, method: &str) -> Result<()> {
    settings.validate(space)?;
    space.require_continuous(method)?;
    match space.dimension() {
        ..=MOST_DIMENSIONS => Ok(()),
        dimension => Err(InferenceError::Unsupported(format!(
            "{method} takes up to {MOST_DIMENSIONS} dimensions, but the model has {dimension}; \
             use Pathfinder or mean-field"
        ))),
    }
}

/// The Gaussian at the mode of the unconstrained posterior, with the curvature there.
pub fn laplace(model: &dyn LogDensity, space: &Space, settings: &Settings, seed: u64) -> Result<Fitted> {
    check_dense(space, settings, "the Laplace approximation")?;
    let Settings { restarts, iterations, start, .. } = settings.clone();
    let search = Maximiser {
        weights: Weights::POSTERIOR,
        restarts,
        iterations,
        start,
        curvature_limit: MOST_DIMENSIONS,
        is_global: false,
    };
    let (pool, mut mode) = (Pool::new(model, space), search.run(model, space, seed)?);
    let (mut gaussian, mut log_mass) = at_mode(&mode)?;
    let mut others = OtherModes::beyond(&pool, &[(&gaussian, log_mass)], &mut search_stream(seed))?;
    let mut ends = [std::mem::take(&mut mode.other_ends), std::mem::take(&mut others.leads)].concat();
    let heavier = others.peaks.first().filter(|peak| peak.1 > log_mass && !settings.starts(seed).is_pinned());
    if let Some(other) = heavier.and_then(|(peak, _)| search.finish_from(model, space, peak.means(), seed).ok())
        && let Ok(peak) = at_mode(&other)
    {
        ends.push(std::mem::replace(&mut mode, other).point.unconstrained);
        (gaussian, log_mass) = peak;
    }
    // The end of another restart is weighed by its own curvature, or by its height if it has none.
    let rival = |end: &Vec<f64>| {
        let other = search.finish_from(model, space, end, seed).ok()?;
        let log_odds = at_mode(&other).map_or(other.value - mode.value, |peak| peak.1 - log_mass);
        Some(OtherOptimum { position: other.point.unconstrained, log_odds })
    };
    let rivals = |draws: &Coverage| ends.iter().filter(|end| draws.misses(end)).filter_map(rival).collect();
    let (progress, mut rng) = ((ApproximationStatus::Converged, Vec::new()), first_stream(seed));
    let gaussian = if settings.is_chart { recentred(&pool, gaussian, &mut rng) } else { gaussian };
    sample::fitted(&pool, gaussian, progress, rivals, &others, settings.draws, &mut rng)
}

/// Laplace's approximation, and its estimate of the log of the mode's mass.
fn at_mode(mode: &Maximum) -> Result<(Gaussian, f64)> {
    let refusal = |reason: &dyn std::fmt::Display| {
        InferenceError::Unsupported(format!(
            "the Laplace approximation needs a smooth peak ({reason}); try another method"
        ))
    };
    if mode.status != OptimumStatus::Converged {
        return Err(refusal(&mode.status));
    }
    let root =
        mode.covariance_root.clone().ok_or_else(|| refusal(&"the curvature at the mode is zero or undefined"))?;
    let (gaussian, centre) = (Gaussian::dense(mode.point.unconstrained.clone(), root), &mode.point.unconstrained);
    let log_mass = mode.value - gaussian.log_density(centre, &mut centre.clone());
    Ok((gaussian, log_mass))
}

/// Fits a Gaussian with any covariance to the unconstrained coordinates, from the mean-field fit.
pub fn full_rank(model: &dyn LogDensity, space: &Space, settings: &Settings, seed: u64) -> Result<Fitted> {
    check_dense(space, settings, "full-rank variational inference")?;
    let (pool, mut rng) = (Pool::new(model, space), first_stream(seed));
    let BestRestart { family, mut history, restart_elbos, rivals, others } = scout(&pool, settings, seed, &mut rng)?;
    let start = family.gaussian();
    let (mean, root) = (DVector::from_column_slice(start.means()), start.root_matrix());
    let log_determinant = start.sds().iter().map(|sd| sd.ln()).sum();
    let member = Member { mean, root, log_determinant };
    let mut family = Dense { pool: &pool, design: None, sums: PartialSums::default(), member, slopes: None };
    let pairs = (2 * space.dimension()).next_power_of_two().max(16);
    let status = grow(&mut family, &pool, pairs, settings, &mut rng, &mut history)?;
    let fitted =
        sample::fitted(&pool, family.gaussian(), (status, history), |_| rivals, &others, settings.draws, &mut rng)?;
    Ok(Fitted { restart_elbos, ..fitted })
}

struct Member {
    mean: DVector<f64>,
    root: DMatrix<f64>,
    log_determinant: f64,
}

/// The ELBO of a Gaussian, and the means under it of the target's gradient and negative Hessian, in its whitened
/// coordinates. At the optimum these are zero and the identity.
struct Slopes {
    elbo: f64,
    gradient: DVector<f64>,
    curvature: DMatrix<f64>,
}

/// The full-rank family. It moves by Newton steps on the averaged target, which are natural
/// gradient steps of length 1, and exact on a Gaussian.
struct Dense<'a, 'm> {
    pool: &'a Pool<'m>,
    design: Option<Design>,
    sums: PartialSums,
    member: Member,
    slopes: Option<Slopes>,
}

impl Dense<'_, '_> {
    fn measure(&mut self, member: Option<&Member>) -> Option<Slopes> {
        let Member { mean, root, log_determinant } = member.unwrap_or(&self.member);
        let (design, size) = (self.design.as_ref()?, mean.len());
        let width = 1 + size + size * size;
        let averages =
            self.sums.average(self.pool, design.pairs(), width, 4 * size, &|evaluator, pairs, sums, scratch| {
                let [total, by_mean, by_root] = split(sums, [1, size, size * size]);
                let [above, below, slope_above, slope_below] = split(scratch, [size; 4]);
                for noise in pairs.map(|pair| design.draw(pair)) {
                    DMatrixViewMut::from_slice(above, size, 1).gemm(1.0, root, &DVectorView::from(noise), 0.0);
                    for ((above, below), mean) in above.iter_mut().zip(&mut *below).zip(mean.as_slice()) {
                        (*above, *below) = (mean + *above, mean - *above);
                    }
                    total[0] += evaluator.gradient(above, Weights::POSTERIOR, slope_above)
                        + evaluator.gradient(below, Weights::POSTERIOR, slope_below);
                    add_scaled(by_mean, 1.0, slope_above);
                    add_scaled(by_mean, 1.0, slope_below);
                    add_scaled(slope_below, -1.0, slope_above);
                    by_root.chunks_mut(size).zip(noise).for_each(|(column, &z)| add_scaled(column, z, slope_below));
                }
            });
        averages.iter().all(|average| average.is_finite()).then(|| Slopes {
            elbo: averages[0] + log_determinant + standard_entropy(size),
            gradient: root.tr_mul(&DVector::from_column_slice(&averages[1..=size])),
            curvature: (root.transpose() * DMatrix::from_column_slice(size, size, &averages[1 + size..]))
                .symmetric_part(),
        })
    }

    /// One damped Newton step, unless the predicted increase of the ELBO is within `tolerance`.
    fn step(&mut self, tolerance: f64) -> Result<f64, Stop> {
        let Slopes { elbo, gradient, curvature } = self.slopes.take().ok_or(Stop::Stalled)?;
        let eigen = eigen(curvature).ok_or(Stop::Stalled)?;
        // Where the target curves upwards, the Gaussian widens and moves as if it barely curved.
        let curvatures = eigen.eigenvalues.map(|value| if value > 0.0 { value.max(1e-12) } else { 0.25 });
        let axes = &eigen.eigenvectors;
        let (gradient, log_stretches) = (axes.tr_mul(&gradient), curvatures.map(|curvature| -0.5 * curvature.ln()));
        let shift = gradient.component_div(&curvatures);
        let slope = shift.dot(&gradient) + log_stretches.dot(&eigen.eigenvalues.map(|value| 1.0 - value));
        if 0.5 * slope <= tolerance.max(100.0 * rounding(elbo)) {
            return Err(Stop::Converged);
        }
        let turned = &self.member.root * axes;
        for length in std::iter::successors(Some(1.0), |length| Some(0.5 * length)).take(MOST_HALVINGS) {
            let mut stretched = turned.clone();
            for (mut axis, log_stretch) in stretched.column_iter_mut().zip(log_stretches.iter()) {
                axis *= (length * log_stretch).exp();
            }
            let member = Member {
                mean: &self.member.mean + &turned * &shift * length,
                root: stretched * axes.transpose(),
                log_determinant: self.member.log_determinant + length * log_stretches.sum(),
            };
            if let Some(slopes) = self.measure(Some(&member)).filter(|new| new.elbo >= elbo + 0.2 * length * slope) {
                let elbo = slopes.elbo;
                (self.member, self.slopes) = (member, Some(slopes));
                return Ok(elbo);
            }
        }
        Err(Stop::Stalled)
    }
}

impl Family for Dense<'_, '_> {
    fn redraw(&mut self, design: Design) {
        self.design = Some(design);
    }

    fn discrepancy(&mut self) -> Option<f64> {
        self.slopes = self.measure(None);
        let Slopes { gradient, curvature, .. } = self.slopes.as_ref()?;
        let excess = curvature - DMatrix::identity(gradient.len(), gradient.len());
        Some(gradient.amax().max(0.5 * excess.amax()))
    }

    fn shrink(&mut self) {
        self.member.root *= 0.5;
        self.member.log_determinant -= self.member.mean.len() as f64 * std::f64::consts::LN_2;
    }

    fn climb(&mut self, goal: Goal, history: &mut Vec<f64>) -> Stop {
        history.extend(self.slopes.as_ref().map(|slopes| slopes.elbo));
        for _ in 0..goal.iterations {
            match self.step(goal.tolerance) {
                Ok(elbo) => history.push(elbo),
                Err(stop) => return stop,
            }
        }
        Stop::IterationLimit
    }

    fn gaussian(&self) -> Gaussian {
        Gaussian::dense(self.member.mean.as_slice().to_vec(), self.member.root.clone())
    }
}
