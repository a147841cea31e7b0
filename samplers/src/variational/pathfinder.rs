//! Multi-path Pathfinder (Zhang, Carpenter, Gelman and Vehtari, arXiv 2108.03782).
//!
//! Each L-BFGS path offers the Gaussians of its quadratic models, and keeps the one with the best
//! ELBO. Unlike the paper, the ELBOs share one set of antithetic draws, a long path is tried at
//! ever wider intervals, and a draw is weighed against the mixture of all the paths, so that a
//! mode's weight does not depend on how many paths found it. Modes that no path found join the mixture.

use std::cell::Cell;

use rand::RngExt;
use rayon::prelude::*;

use super::coverage::{Coverage, OtherOptimum};
use super::design::Design;
use super::growth::{check_proper, check_ridges};
use super::pool::Pool;
use super::recentre::recentred;
use super::sample::{BATCH, log_ratio, smooth};
use super::search::OtherModes;
use super::{ApproximationStatus, Fitted, Gaussian, Rows, Settings};
use crate::density::LogDensity;
use crate::error::{InferenceError, Result, check_available};
use crate::evaluator::{Evaluator, Point, Weights};
use crate::optimize::{Goal, Lbfgs, Stop, Target};
use crate::random::{Stream, fill_normal, first_stream, search_stream, streams};
use crate::smc::log_mean_exp;
use crate::space::Space;
use crate::standard::evaluator_of;

const ELBO_PAIRS: usize = 4;
/// The draws that are weighed for each one that is returned.
const OVERSAMPLING: usize = 2;
/// A path whose ELBO is this far below the best, and 1 more for each dimension, gets no draws.
const HOPELESS: f64 = 20.0;
/// Up to this dimension, the end of a path is checked by measuring the scale of each coordinate.
const RESCALED_UP_TO: usize = 200;
/// A path ends at step `2 * (the step of its best ELBO) + PATIENCE`.
const PATIENCE: usize = 150;
const MOST_RESCALINGS: usize = 5;
/// The most modes that join the mixture, and the least mass of one beside the best.
const MOST_MODES: usize = 32;
const LEAST_ODDS: f64 = 0.005;

struct Path {
    gaussian: Gaussian,
    elbo: f64,
    history: Vec<f64>,
    is_cut_short: bool,
}

/// Fits a mixture of Gaussians, one for each restart, and resamples its draws by importance.
pub fn pathfinder(model: &dyn LogDensity, space: &Space, settings: &Settings, seed: u64) -> Result<Fitted> {
    settings.validate(space)?;
    space.require_continuous("Pathfinder")?;
    let dimension = space.dimension();
    let held = OVERSAMPLING as f64 * settings.draws as f64 + 100.0 * settings.restarts as f64;
    check_available(held * (dimension + 2) as f64, || format!("Pathfinder's draws in {dimension} dimensions"))?;
    let (pool, mut rng) = (Pool::new(model, space), first_stream(seed));
    let design = Design::new(dimension, ELBO_PAIRS, &mut rng);
    let mut paths = settings
        .starts(seed)
        .run(model, space, &|evaluator, start| follow(&pool, evaluator, start, &design, settings.iterations))?;
    paths.sort_by(|a, b| b.elbo.total_cmp(&a.elbo));
    check_proper(&paths[0].gaussian, &pool)?;
    let (centre, scales) = (paths[0].gaussian.means().to_vec(), paths[0].gaussian.scales());
    let others = add_modes(&pool, &mut paths, &design, settings, seed)?;
    check_proper(&paths[0].gaussian, &pool)?;
    let restart_elbos: Vec<f64> = paths.iter().map(|path| path.elbo).collect();
    let status =
        if paths[0].is_cut_short { ApproximationStatus::IterationLimit } else { ApproximationStatus::Converged };
    paths.retain(|path| path.elbo >= restart_elbos[0] - HOPELESS - dimension as f64);

    if settings.is_chart {
        let recentre = |(path, mut rng): (&mut Path, Stream)| {
            path.gaussian = recentred(&pool, path.gaussian.clone(), &mut rng);
        };
        let rngs: Vec<Stream> = streams(rng.random()).take(paths.len()).collect();
        paths.par_iter_mut().zip(rngs).for_each(recentre);
    }

    let proposals = propose(&pool, &paths, (OVERSAMPLING * settings.draws).next_multiple_of(paths.len()), &mut rng);
    let proposal = |number: usize| proposals[number * (2 + dimension)..][..2 + dimension].split_at(2);
    let log_ratios: Vec<f64> = proposals.chunks(2 + dimension).map(|row| log_ratio([row[0], row[1]])).collect();
    let psis = smooth(&log_ratios)?;
    // Weights with a heavy tail pick a handful of draws, which is worse than a Gaussian that is centred on the mean.
    let by_path = |number: usize| paths[number * paths.len() / log_ratios.len()].elbo;
    let chosen = match settings.is_chart && !psis.is_reliable() {
        true => smooth(&Vec::from_iter((0..log_ratios.len()).map(by_path)))?.resample(settings.draws, &mut rng),
        false => psis.resample(settings.draws, &mut rng),
    };
    let sample = Rows::collect(&pool, settings.draws, &mut rng, &|_, number, _, _, position| {
        let (statistics, proposed) = proposal(chosen[number]);
        position.copy_from_slice(proposed);
        [statistics[0], statistics[1]]
    });
    let mut fitted = Fitted::new(sample, psis, status, std::mem::take(&mut paths[0].history));
    let parts: Vec<Gaussian> = paths.into_iter().map(|path| path.gaussian).collect();
    let coverage = Coverage::new(&pool, &parts, log_ratios);
    coverage.judge(&mut fitted, &others.rivals(restart_elbos[0]).collect::<Vec<OtherOptimum>>(), &mut rng);
    if !fitted.has_usable_weights() {
        check_ridges(&pool, &centre, &scales, &mut rng)?;
    }
    Ok(Fitted { restart_elbos, ..others.judge(fitted) })
}

/// Adds a path for each other mode that matters, and keeps the paths in order. Returns what the last search found.
fn add_modes(
    pool: &Pool,
    paths: &mut Vec<Path>,
    design: &Design,
    settings: &Settings,
    seed: u64,
) -> Result<OtherModes> {
    let mut rng = search_stream(seed);
    let most = if settings.starts(seed).is_pinned() { 0 } else { paths.len() + MOST_MODES };
    loop {
        let good = paths.iter().filter(|path| path.elbo >= paths[0].elbo + LEAST_ODDS.ln());
        let known: Vec<_> = good.map(|path| (&path.gaussian, path.elbo)).collect();
        let others = OtherModes::beyond(pool, &known, &mut rng)?;
        let at_peaks = others.peaks.iter().map(|(gaussian, _)| {
            let elbo = elbo_of(pool, gaussian, design);
            Path { gaussian: gaussian.clone(), elbo, history: vec![elbo], is_cut_short: false }
        });
        let from_leads = others.leads.iter().filter_map(|lead| {
            let mut evaluator = evaluator_of(pool.model, pool.space);
            let mut start = Point { unconstrained: lead.clone(), ..Point::zeros(pool.space) };
            evaluator.constrain(lead, &mut start.natural);
            follow(pool, evaluator, start, design, settings.iterations).ok()
        });
        let mut has_grown = false;
        for path in at_peaks.chain(from_leads) {
            if paths.len() < most && path.elbo >= paths[0].elbo + LEAST_ODDS.ln() {
                has_grown |= !paths.iter().any(|other| other.gaussian.is_near(path.gaussian.means()));
                paths.insert(paths.partition_point(|other| other.elbo >= path.elbo), path);
            }
        }
        // The search counts symmetric copies as one peak, so it may have left some.
        if !has_grown || others.peaks.is_empty() {
            return Ok(others);
        }
    }
}

/// The ELBO on the antithetic pairs of `design`.
fn elbo_of(pool: &Pool, gaussian: &Gaussian, design: &Design) -> f64 {
    let [mut noise, mut position] = [(); 2].map(|()| vec![0.0; pool.space.dimension()]);
    let mut ratio = |evaluator: &mut dyn Evaluator, pair: usize, sign: f64| {
        noise.iter_mut().zip(design.draw(pair)).for_each(|(noise, draw)| *noise = sign * draw);
        let log_approximation = gaussian.place(&noise, &mut position);
        log_ratio([evaluator.log_density(&position, Weights::POSTERIOR), log_approximation])
    };
    let total: f64 = pool
        .with(|evaluator| (0..ELBO_PAIRS).map(|pair| ratio(evaluator, pair, 1.0) + ratio(evaluator, pair, -1.0)).sum());
    total / (2 * ELBO_PAIRS) as f64
}

/// Climbs from `start`, and keeps the best Gaussian on the way. The history ends with that one.
fn follow(
    pool: &Pool,
    evaluator: Box<dyn Evaluator + '_>,
    start: Point,
    design: &Design,
    iterations: usize,
) -> Result<Path> {
    let dimension = pool.space.dimension();
    let mut target = Target::new(pool.model, evaluator, Weights::POSTERIOR, &start);
    let mut ascent = Lbfgs::new(&mut target, start.unconstrained)?.memory((2 * dimension).min(2000 / dimension).max(6));
    let (mut best, mut history) = (None::<(Gaussian, f64, usize)>, Vec::new());
    let best_iteration = Cell::new(0);
    let mut consider = |ascent: &Lbfgs| {
        let gaussian = Gaussian::of_ascent(ascent);
        let elbo = elbo_of(pool, &gaussian, design);
        history.push(elbo);
        if elbo > best.as_ref().map_or(f64::NEG_INFINITY, |best| best.1) {
            best = Some((gaussian, elbo, history.len()));
            best_iteration.set(ascent.iterations());
        }
    };
    let mut next = 1;
    let mut climb = |ascent: &mut Lbfgs, target: &mut Target| {
        let stop = loop {
            // A path that is running down a funnel has long since passed its best Gaussian.
            let end = if best_iteration.get() == 0 && ascent.iterations() > 0 {
                iterations
            } else {
                2 * best_iteration.get() + PATIENCE
            };
            let steps = end.min(iterations).saturating_sub(ascent.iterations());
            let goal = Goal { tolerance: 1e-9, iterations: steps, ..Goal::default() };
            let stop = ascent.maximise_watched(target, goal, &mut |ascent| {
                if ascent.iterations() >= next {
                    next += 1 + next / 12;
                    consider(ascent);
                }
            });
            if stop != Stop::IterationLimit || steps == 0 {
                break stop;
            }
        };
        consider(ascent);
        stop
    };
    let mut stop = climb(&mut ascent, &mut target);
    for _ in 0..MOST_RESCALINGS {
        let before = ascent.value();
        if dimension > RESCALED_UP_TO || stop == Stop::IterationLimit {
            break;
        }
        ascent.rescale(&mut target);
        stop = climb(&mut ascent, &mut target);
        if ascent.value() - before < 1e-6 {
            break;
        }
    }
    let message = "no Gaussian on Pathfinder's paths has a finite ELBO; declare tighter supports, or use a sampler";
    let (gaussian, elbo, steps) = best.ok_or_else(|| InferenceError::Numerical(message.into()))?;
    history.truncate(steps);
    Ok(Path {
        gaussian,
        elbo,
        history,
        is_cut_short: stop == Stop::IterationLimit && ascent.iterations() >= iterations,
    })
}

/// A block of draws from each path. A row holds the two log densities, then the position.
/// If the paths took turns, systematic resampling could keep step with them and favour some.
fn propose(pool: &Pool, paths: &[Path], count: usize, rng: &mut Stream) -> Vec<f64> {
    let dimension = pool.space.dimension();
    let mut rows = vec![0.0; count * (2 + dimension)];
    let rngs: Vec<Stream> = streams(rng.random()).take(count.div_ceil(BATCH)).collect();
    rows.par_chunks_mut(BATCH * (2 + dimension)).zip(rngs).enumerate().for_each(|(batch, (rows, mut rng))| {
        let (mut noise, mut terms) = (vec![0.0; dimension], vec![0.0; paths.len()]);
        pool.with(|evaluator| {
            for (row, number) in rows.chunks_mut(2 + dimension).zip(batch * BATCH..) {
                let ((statistics, position), source) = (row.split_at_mut(2), number * paths.len() / count);
                fill_normal(&mut noise, &mut rng);
                let own = paths[source].gaussian.place(&noise, position);
                for (index, (term, path)) in terms.iter_mut().zip(paths).enumerate() {
                    *term = if index == source { own } else { path.gaussian.log_density(position, &mut noise) };
                }
                let mixture = log_mean_exp(terms.iter().copied());
                statistics.copy_from_slice(&[evaluator.log_density(position, Weights::POSTERIOR), mixture]);
            }
        });
    });
    rows
}
