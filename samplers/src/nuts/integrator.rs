//! The leapfrog integrator, with momenta in whitened coordinates and steps that split where needed.
//!
//! One step size cannot suit both the mouth and the neck of a funnel, and a chain that cannot enter
//! the neck looks converged while it is wrong. So a step whose energy error is large is taken again
//! in 2, 4, 8 or more parts, as in the deterministic form of WALNUTS (Bou-Rabee, Carpenter, Kleppe
//! and Liu, arXiv 2506.18746). The tolerance is wide, so a well-scaled posterior seldom pays for it.

use std::mem::swap;

use fearless_simd::Simd;

use crate::adapt::Metric;
use crate::chain::Target;
use crate::lanes::Lanes;

/// The rise in energy that counts as a divergence, as in Stan.
pub(super) const DIVERGENCE: f64 = 1000.0;
/// The change in energy over one step beyond which it is split.
const TOLERANCE: f64 = 3.0;

/// A point that could become the draw.
#[derive(Clone)]
pub(super) struct Place {
    pub position: Lanes,
    pub gradient: Lanes,
    pub log_density: f64,
    pub energy: f64,
}

impl Place {
    #[inline(always)]
    pub fn assign(&mut self, other: &Self) {
        self.position.assign(&other.position);
        self.gradient.assign(&other.gradient);
        (self.log_density, self.energy) = (other.log_density, other.energy);
    }
}

/// A point of phase space.
#[derive(Clone)]
pub(super) struct Phase {
    pub place: Place,
    pub momentum: Lanes,
    /// The whitened gradient.
    pub force: Lanes,
}

impl Phase {
    pub fn zeros(dimension: usize) -> Box<Self> {
        let zeros = || Lanes::zeros(dimension);
        let place = Place { position: zeros(), gradient: zeros(), log_density: 0.0, energy: 0.0 };
        Box::new(Self { place, momentum: zeros(), force: zeros() })
    }

    /// Copies what a step starts from.
    #[inline(always)]
    pub fn assign_start(&mut self, other: &Self) {
        self.place.position.assign(&other.place.position);
        self.place.energy = other.place.energy;
        self.momentum.assign(&other.momentum);
        self.force.assign(&other.force);
    }
}

/// How a step went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stride {
    Whole,
    Split,
    /// The way back would be split less finely, and so would lead elsewhere.
    Irreversible,
    /// No split was fine enough.
    Diverged,
}

pub(super) struct Integrator<'a, 'target, S> {
    pub simd: S,
    pub target: &'a mut Target<'target>,
    pub metric: &'a Metric,
    pub scratch: &'a mut Lanes,
    /// A step may be halved this many times. With 0, its energy error is not looked at.
    pub most_halvings: u32,
    pub leapfrogs: u32,
}

impl<S: Simd> Integrator<'_, '_, S> {
    /// Moves `phase` on by `step`. It is of no further use unless the step was whole or split.
    #[inline(always)]
    pub fn stride(&mut self, phase: &mut Box<Phase>, spares: &mut [Box<Phase>; 2], step: f64) -> Stride {
        self.leapfrog(phase, &mut spares[0], step);
        if self.most_halvings == 0 || (spares[0].place.energy - phase.place.energy).abs() <= TOLERANCE {
            swap(phase, &mut spares[0]);
            return Stride::Whole;
        }
        self.split(phase, spares, step)
    }

    #[cold]
    fn split(&mut self, phase: &mut Box<Phase>, spares: &mut [Box<Phase>; 2], step: f64) -> Stride {
        let Some(halvings) = (1..=self.most_halvings).find(|&halvings| self.conserves(phase, spares, step, halvings))
        else {
            return Stride::Diverged;
        };
        swap(phase, &mut spares[0]);
        let returns_coarser = (0..halvings).rev().any(|coarser| self.conserves(phase, spares, -step, coarser));
        if returns_coarser { Stride::Irreversible } else { Stride::Split }
    }

    /// Whether `step`, taken in `2^halvings` parts, keeps the energy. It ends in the first spare.
    #[inline(never)]
    fn conserves(&mut self, from: &Phase, [reached, next]: &mut [Box<Phase>; 2], step: f64, halvings: u32) -> bool {
        let parts = 1_u32 << halvings;
        let error = |phase: &Phase| (phase.place.energy - from.place.energy).abs();
        reached.assign_start(from);
        for _ in 0..parts {
            self.simd.vectorize(
                #[inline(always)]
                || self.leapfrog(reached, next, step / f64::from(parts)),
            );
            swap(reached, next);
            if error(reached) > DIVERGENCE || error(reached).is_nan() {
                return false;
            }
        }
        error(reached) <= TOLERANCE
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn leapfrog(&mut self, from: &Phase, Phase { place, momentum, force }: &mut Phase, step: f64) {
        let simd = self.simd;
        self.leapfrogs += 1;
        momentum.set_sum(simd, &from.momentum, 0.5 * step, &from.force);
        self.metric.advance(simd, &from.place.position, step, momentum, &mut place.position);
        place.log_density = self.target.evaluate_gradient(place.position.values(), place.gradient.values_mut());
        self.metric.whiten_gradient(simd, &place.gradient, force, self.scratch);
        momentum.add_scaled(simd, 0.5 * step, force);
        place.energy = 0.5 * momentum.dot(simd, momentum) - place.log_density;
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::RngExt;

    use super::*;
    use crate::error::Result;
    use crate::kernel::{Kernel, Transition, Warmup};
    use crate::random::{Stream, streams};
    use crate::{Chain, Closures, Gibbs, Space, Support, Weights};

    /// Takes steps from random points of phase space, and each of them back again.
    #[derive(Clone)]
    struct ThereAndBack;

    impl Kernel for ThereAndBack {
        fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
            let (metric, mut scratch) = (Metric::diagonal(&[1.0, 0.5]), Lanes::zeros(2));
            let mut seen = Vec::new();
            dispatch!(Level::new(), simd => {
                let mut integrator = Integrator { simd, target, metric: &metric, scratch: &mut scratch, most_halvings: 6, leapfrogs: 0 };
                for _ in 0..300 {
                    let (mut phase, mut spares) = (Phase::zeros(2), [Phase::zeros(2), Phase::zeros(2)]);
                    spares[0].place.position.values_mut().fill_with(|| rng.random_range(-4.0..4.0));
                    spares[0].momentum.values_mut().fill_with(|| rng.random_range(-2.0..2.0));
                    integrator.leapfrog(&spares[0], &mut phase, 0.0);
                    let start = phase.clone();
                    let stride = integrator.stride(&mut phase, &mut spares, 0.6);
                    let is_back = matches!(integrator.stride(&mut phase, &mut spares, -0.6), Stride::Whole | Stride::Split)
                        && start.place.position.values().iter().zip(phase.place.position.values()).all(|(a, b)| (a - b).abs() < 1e-6);
                    assert!(stride == Stride::Diverged || is_back == (stride != Stride::Irreversible), "{stride:?}");
                    seen.push(stride);
                }
            });
            assert!([Stride::Whole, Stride::Split, Stride::Irreversible].iter().all(|stride| seen.contains(stride)));
            Ok(Transition::EXACT)
        }
    }

    #[test]
    fn a_step_leads_back_exactly_unless_it_says_otherwise() {
        let quartic = Closures::new(
            Space::new().vector("x", 2, Support::Real),
            |x| -0.25 * (x[0].powi(4) + x[1].powi(4)),
            |_| 0.0,
        );
        let sweep = Gibbs::from(ThereAndBack).plan(&quartic).unwrap();
        let rng = streams(1).next().unwrap();
        Chain::new(&sweep, None, Weights::POSTERIOR, Warmup::default(), rng).unwrap().step().unwrap();
    }
}
