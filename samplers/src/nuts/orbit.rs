//! A Hamiltonian trajectory as the tree sees it: its two ends, its candidates and the U-turn rule.

use std::mem::swap;

use fearless_simd::{Simd, f64x8, prelude::*};

use super::integrator::{DIVERGENCE, Integrator, Phase, Place, Stride};
use super::tree::{Leaf, Orbit};
use crate::error::Result;
use crate::lanes::{Lanes, load};
use crate::random::{Stream, fill_normal};

/// What the U-turn rule needs of a stretch of trajectory, in the order in which it was built.
#[derive(Clone)]
struct Stretch {
    first: Lanes,
    last: Lanes,
    sum: Lanes,
}

impl Stretch {
    #[inline(always)]
    fn set_single<S: Simd>(&mut self, simd: S, momentum: &Lanes) {
        let copies = self.first.lanes_mut().iter_mut().zip(self.last.lanes_mut()).zip(self.sum.lanes_mut());
        for (((first, last), sum), lane) in copies.zip(momentum.lanes()) {
            let lane = load(simd, lane);
            lane.store_array(first);
            lane.store_array(last);
            lane.store_array(sum);
        }
    }

    /// Puts `earlier` in front, and returns whether the result has turned.
    ///
    /// Beside the whole, each half is tested with the nearest point of the other. Without that, a
    /// Gaussian's trajectory can come full circle unseen.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn join<S: Simd>(&mut self, simd: S, earlier: &mut Self) -> bool {
        let mut products = [f64x8::splat(simd, 0.0); 6];
        let lanes = self.sum.lanes().len();
        let [start, before_seam, earlier_sum, after_seam, finish] =
            [&earlier.first, &earlier.last, &earlier.sum, &self.first, &self.last]
                .map(|vector| &vector.lanes()[..lanes]);
        for (index, later_sum) in self.sum.lanes_mut().iter_mut().enumerate() {
            let (start, finish) = (load(simd, &start[index]), load(simd, &finish[index]));
            let (before_seam, after_seam) = (load(simd, &before_seam[index]), load(simd, &after_seam[index]));
            let (earlier_sum, later) = (load(simd, &earlier_sum[index]), load(simd, later_sum));
            let (whole, front, back) = (earlier_sum + later, earlier_sum + after_seam, before_seam + later);
            whole.store_array(later_sum);
            products[0] = whole.mul_add(start, products[0]);
            products[1] = whole.mul_add(finish, products[1]);
            products[2] = front.mul_add(start, products[2]);
            products[3] = front.mul_add(after_seam, products[3]);
            products[4] = back.mul_add(before_seam, products[4]);
            products[5] = back.mul_add(finish, products[5]);
        }
        swap(&mut self.first, &mut earlier.first);
        let mut has_turned = false;
        for product in products {
            has_turned |= product.reduce_sum() <= 0.0;
        }
        has_turned
    }
}

/// Every buffer of a transition, allocated once.
pub(super) struct Frames {
    ends: [Box<Phase>; 2],
    spares: [Box<Phase>; 2],
    candidate: Place,
    pub draw: Place,
    newest: Stretch,
    parked: Vec<Stretch>,
    whole: Stretch,
    whole_runs_forward: bool,
}

impl Frames {
    pub fn new(dimension: usize, depth_limit: u32) -> Self {
        let zeros = || Lanes::zeros(dimension);
        let (phases, place) = (|| [Phase::zeros(dimension), Phase::zeros(dimension)], Phase::zeros(dimension).place);
        let stretch = Stretch { first: zeros(), last: zeros(), sum: zeros() };
        Self {
            ends: phases(),
            spares: phases(),
            candidate: place.clone(),
            draw: place,
            newest: stretch.clone(),
            parked: vec![stretch.clone(); depth_limit as usize],
            whole: stretch,
            whole_runs_forward: true,
        }
    }
}

/// One trajectory in progress.
pub(super) struct Hamiltonian<'a, 'target, S> {
    pub integrator: Integrator<'a, 'target, S>,
    frames: &'a mut Frames,
    step: f64,
    initial_energy: f64,
}

impl<'a, 'target, S: Simd> Hamiltonian<'a, 'target, S> {
    /// A trajectory of one point: the chain's position with a fresh momentum.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn start(
        integrator: Integrator<'a, 'target, S>,
        frames: &'a mut Frames,
        step: f64,
        rng: &mut Stream,
    ) -> Result<Self> {
        let (simd, Frames { ends: [back, front], draw, whole, .. }) = (integrator.simd, &mut *frames);
        draw.position.values_mut().copy_from_slice(integrator.target.position());
        let (log_density, gradient) = integrator.target.gradient()?;
        draw.gradient.values_mut().copy_from_slice(gradient);
        fill_normal(front.momentum.values_mut(), rng);
        integrator.metric.whiten_gradient(simd, &draw.gradient, &mut front.force, integrator.scratch);
        (draw.log_density, draw.energy) = (log_density, 0.5 * front.momentum.dot(simd, &front.momentum) - log_density);
        front.place.position.assign(&draw.position);
        front.place.energy = draw.energy;
        back.assign_start(front);
        whole.set_single(simd, &front.momentum);
        Ok(Self { integrator, initial_energy: draw.energy, frames, step })
    }
}

impl<S: Simd> Orbit for Hamiltonian<'_, '_, S> {
    #[inline(always)]
    fn extend(&mut self, forward: bool) -> Leaf {
        let Frames { ends, spares, newest, .. } = &mut *self.frames;
        let end = &mut ends[usize::from(forward)];
        let stride = self.integrator.stride(end, spares, if forward { self.step } else { -self.step });
        newest.set_single(self.integrator.simd, &end.momentum);
        let log_weight = self.initial_energy - end.place.energy;
        match stride {
            Stride::Irreversible => Leaf::Blocked,
            // NaN fails this test too.
            Stride::Whole | Stride::Split if log_weight > -DIVERGENCE => {
                Leaf::Reached { log_weight, is_whole_step: stride == Stride::Whole }
            }
            _ => Leaf::Diverged,
        }
    }

    #[inline(always)]
    fn nominate(&mut self, forward: bool) {
        self.frames.candidate.assign(&self.frames.ends[usize::from(forward)].place);
    }

    #[inline(always)]
    fn elect(&mut self) {
        swap(&mut self.frames.draw, &mut self.frames.candidate);
    }

    #[inline(always)]
    fn park(&mut self, depth: u32) {
        swap(&mut self.frames.newest, &mut self.frames.parked[depth as usize]);
    }

    #[inline(always)]
    fn join_parked(&mut self, depth: u32) -> bool {
        self.frames.newest.join(self.integrator.simd, &mut self.frames.parked[depth as usize])
    }

    #[inline(always)]
    fn join_whole(&mut self, forward: bool) -> bool {
        let Frames { whole, whole_runs_forward, newest, .. } = &mut *self.frames;
        if *whole_runs_forward != forward {
            swap(&mut whole.first, &mut whole.last);
            *whole_runs_forward = forward;
        }
        let has_turned = newest.join(self.integrator.simd, whole);
        swap(whole, newest);
        has_turned
    }
}
