//! The update of a large factor's levels side by side, given all else.
//!
//! A slice takes about eight passes over the rows. Where each level's conditional is close to its marginal, which
//! warm-up learns, two rounds of independence Metropolis-Hastings take three.

use priorwise_samplers::Stream;
use priorwise_samplers::error::Result;
use priorwise_samplers::metropolis::accepts;
use rand::RngExt;
use rand::distr::Open01;

use crate::structure::slice::{Slices, Slicing};
use crate::structure::update::{Move, Rule, Tuning};

/// The sweeps of warm-up after which proposals are tried.
const FIRST_TRIAL: f64 = 30.0;
const LEAST_ACCEPTANCE: f64 = 0.7;
const ROUNDS: usize = 2;
/// One sweep in so many is still by slices, which can leave a tail where proposals would stick.
const SLICES_ONE_IN: u32 = 8;
/// The scale of the logistic distribution that is nearest to a standard normal one.
const SCALE: f64 = 0.58;

pub(super) struct Levels(pub Slices);

impl Rule for Levels {
    fn describe(&self) -> String {
        format!("independence proposals or {}", self.0.describe())
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        let mut slicing = Slicing::new(&self.0);
        let len = slicing.tuning.learnt.len();
        slicing.tuning.learnt.resize(3 * len + 1, 0.0);
        Ok(Box::new(Proposing { slicing, len, states: Vec::with_capacity(len) }))
    }
}

/// After the slices' widths, its tuning holds each level's mean, each one's variance, and the rate of acceptance.
struct Proposing<'a> {
    slicing: Slicing<'a>,
    len: usize,
    /// For each level of a class: its value, and the log of its density over the proposal's.
    states: Vec<[f64; 2]>,
}

impl Proposing<'_> {
    /// Returns the number that were accepted.
    fn propose(&mut self, class: usize, x: &mut [f64], weight: f64, rng: &mut Stream) -> usize {
        let Slicing { rule: Slices { parameter, passes }, memories, log_densities, tuning, met_invalid, .. } =
            &mut self.slicing;
        let (means, variances) = tuning.learnt[self.len..].split_at(self.len);
        let fitted = |offset: usize| {
            let level = offset - parameter.unconstrained.start;
            (means[level], SCALE * variances[level].sqrt().max(f64::MIN_POSITIVE))
        };
        let (log_densities, mut accepted) = (&mut log_densities[..passes.offsets(class).len()], 0);
        self.states.clear();
        for round in 0..=ROUNDS {
            for offset in passes.offsets(class).filter(|_| round > 0) {
                let ((mean, scale), share) = (fitted(offset), rng.sample::<f64, _>(Open01));
                x[offset] = mean + scale * (share / (1.0 - share)).ln();
            }
            passes.evaluate(class, memories, x, weight, log_densities);
            for (member, offset) in passes.offsets(class).enumerate() {
                let (log_density, (mean, scale)) =
                    (log_densities[member] + parameter.support.constrain(&[x[offset]], &mut [0.0]), fitted(offset));
                let distance = ((x[offset] - mean) / scale).abs();
                let state = [x[offset], log_density + distance + 2.0 * (-distance).exp().ln_1p()];
                *met_invalid |= log_density.is_nan() || log_density == f64::INFINITY;
                if round == 0 {
                    self.states.push(state);
                } else if log_density < f64::INFINITY && accepts(state[1] - self.states[member][1], rng) {
                    (self.states[member], accepted) = (state, accepted + 1);
                } else {
                    x[offset] = self.states[member][0];
                }
            }
        }
        accepted
    }
}

impl Move for Proposing<'_> {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        let (Slices { parameter, passes }, sweeps, len) = (self.slicing.rule, self.slicing.tuning.sweeps, self.len);
        let proposes = self.slicing.tuning.learnt[3 * len] >= LEAST_ACCEPTANCE && !rng.random_ratio(1, SLICES_ONE_IN);
        if !proposes {
            self.slicing.apply(x, weight, rng)?;
        }
        let is_trial = sweeps.is_some_and(|sweeps| sweeps >= FIRST_TRIAL);
        let classes = (0..passes.stride).filter(|_| proposes || is_trial);
        let accepted: usize = classes.map(|class| self.propose(class, x, weight, rng)).sum();
        let Some(sweeps) = sweeps else { return Ok(()) };
        // Weights grow as the square of the sweep, so that the approach to the posterior is forgotten.
        let (rate, Tuning { sweeps: counted, learnt }) = (3.0 / (sweeps + 3.0), &mut self.slicing.tuning);
        let (means, rest) = learnt[len..].split_at_mut(len);
        for ((mean, variance), x) in means.iter_mut().zip(&mut *rest).zip(&x[parameter.unconstrained.clone()]) {
            let gap = x - *mean;
            (*mean, *variance) = (*mean + rate * gap, (1.0 - rate) * (*variance + rate * gap * gap));
        }
        (*counted, rest[len]) = (Some(sweeps + 1.0), accepted as f64 / (ROUNDS * len) as f64);
        Ok(())
    }

    fn met_invalid(&mut self) -> bool {
        self.slicing.met_invalid()
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        self.slicing.tuning()
    }

    fn tuned(&self) -> Option<&Tuning> {
        self.slicing.tuned()
    }
}
