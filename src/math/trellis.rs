//! The forward and backward recursions of a hidden Markov model (Rabiner, 1989), on plain slices.
//!
//! They run on probabilities, which are rescaled only when they drift. Where underflow could change the answer, as when
//! zeros in the tables leave only a state whose probability had underflowed, they run again on logarithms.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use priorwise_samplers::random::draw_weighted;
use priorwise_samplers::simd::{LANES, load, splat, store, vectorised};
use rand::Rng;

use crate::math::vector::exp;
use crate::math::{LogProduct, Real};

/// The forward probabilities are rescaled when their sum leaves this range.
const DRIFT: std::ops::Range<f64> = 1e-30..1e30;
/// Underflow loses at most 1e-308 x 1e30, and rescaling magnifies that by at most 1 / `FLOOR`. So
/// the loss is far below rounding error in any predicted probability that is above `FLOOR`.
const FLOOR: f64 = 1e-120;

/// A hidden Markov chain with its observations, as borrowed numbers. Matrices are by column.
///
/// The probabilities need not sum to 1: the likelihood is the sum, over all paths, of the product
/// of the entries on the path. A negative or infinite probability, or a log emission that is NaN or
/// plus infinity, gives NaN.
///
/// ```
/// # use priorwise::graphical::Trellis;
/// let trellis = Trellis { initial: &[0.5, 0.5], transition: &[1.0, 0.0, 0.0, 1.0], log_emissions: &[-1.0; 6] };
/// let mut scratch = vec![0.0; Trellis::scratch_len(3, 2)];
/// assert!((trellis.log_likelihood(&mut scratch) + 3.0).abs() < 1e-12);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Trellis<'a> {
    /// The probability of each state at the first step.
    pub initial: &'a [f64],
    /// States x states: row `i`, column `j` is the probability of a move from `i` to `j`. Or one such matrix after
    /// another, for the move into each step.
    pub transition: &'a [f64],
    /// Steps x states: the log density of each observation in each state.
    pub log_emissions: &'a [f64],
}

/// Where [`Trellis::gradient`] writes the derivatives with respect to each entry, taken as free.
#[derive(Debug)]
pub struct TrellisGradient<'a> {
    /// Times [`Trellis::initial`], this is the posterior of the first state.
    pub initial: &'a mut [f64],
    /// Times [`Trellis::transition`], this is the expected number of each move.
    pub transition: &'a mut [f64],
    /// This is the posterior probability of each state at each step.
    pub log_emissions: &'a mut [f64],
}

/// The parts of the scratch buffer.
struct Work<'a> {
    /// Steps x states: proportional, at each step, to the filtered probabilities.
    forward: &'a mut [f64],
    /// Steps x states: the emissions, with each step's rescaling folded in.
    emissions: &'a mut [f64],
    /// Room for three vectors and a matrix over the states.
    spare: &'a mut [f64],
    steps: usize,
    /// After a forward pass: the log likelihood, and 1 if the other parts hold logarithms.
    log_likelihood: &'a mut f64,
    in_logs: &'a mut f64,
}

/// Calls `$method` with a spare buffer, and with a constant number of states if they are few, so
/// that its loops unroll and its vectors stay in registers.
macro_rules! unrolled {
    ($trellis:ident.$method:ident($work:ident $(, $rest:expr)*)) => {{
        let Work { forward, emissions, spare, .. } = &mut *$work;
        match ($trellis.initial.len(), $trellis.stride()) {
            (2, 0) => $trellis.$method((2, 0), &mut [0.0; 10], forward, emissions $(, $rest)*),
            (2, _) => $trellis.$method((2, 4), &mut [0.0; 10], forward, emissions $(, $rest)*),
            (3, 0) => $trellis.$method((3, 0), &mut [0.0; 18], forward, emissions $(, $rest)*),
            (4, 0) => $trellis.$method((4, 0), &mut [0.0; 28], forward, emissions $(, $rest)*),
            sizes => $trellis.$method(sizes, spare, forward, emissions $(, $rest)*),
        }
    }};
}

impl Trellis<'_> {
    /// The length of the scratch buffer that the other methods need.
    pub fn scratch_len(steps: usize, states: usize) -> usize {
        states * (2 * steps + states + 3) + 2
    }

    /// The log probability of the observations.
    ///
    /// # Panics
    /// If there is no state, the shapes disagree or `scratch` is too short.
    pub fn log_likelihood(&self, scratch: &mut [f64]) -> f64 {
        let work = &mut self.divide(scratch);
        *work.log_likelihood = self.forward(work);
        *work.log_likelihood
    }

    /// The log likelihood, with its gradient written over `gradient`. The gradient is zero where
    /// the log likelihood is not finite.
    ///
    /// # Panics
    /// As [`log_likelihood`](Self::log_likelihood), and if `gradient` has other shapes.
    pub fn gradient(&self, scratch: &mut [f64], gradient: TrellisGradient<'_>) -> f64 {
        let log_likelihood = self.log_likelihood(scratch);
        self.backward(scratch, gradient);
        log_likelihood
    }

    /// Writes the gradient, from `scratch` as [`log_likelihood`](Self::log_likelihood) left it.
    pub(crate) fn backward(&self, scratch: &mut [f64], mut gradient: TrellisGradient<'_>) {
        let work = &mut self.divide(scratch);
        if !work.log_likelihood.is_finite() || work.steps == 0 {
            [gradient.initial, gradient.transition, gradient.log_emissions].into_iter().for_each(|part| part.fill(0.0));
        } else if *work.in_logs == 1.0 {
            self.backward_in_logs(work, &mut gradient);
        } else {
            unrolled!(self.backward_scaled(work, &mut gradient));
        }
    }

    /// Draws a path given the observations, from `scratch` as a finite [`log_likelihood`](Self::log_likelihood) left
    /// it. `set` gets each step with its state, from the last back. Returns the log probability of the path.
    pub(crate) fn draw_path<R: Rng + ?Sized>(
        &self,
        scratch: &mut [f64],
        rng: &mut R,
        mut set: impl FnMut(usize, usize),
    ) -> f64 {
        let Work { forward, spare, steps, in_logs, .. } = self.divide(scratch);
        let (states, mut next, mut probability) = (self.initial.len(), None, LogProduct::default());
        let weights = &mut spare[..states];
        for step in (0..steps).rev() {
            let moves = next.map(|to| &self.transition[(step + 1) * self.stride() + to * states..][..states]);
            for (from, weight) in weights.iter_mut().enumerate() {
                let (filtered, onward) = (forward[from * steps + step], moves.map_or(1.0, |moves| moves[from]));
                *weight = if *in_logs == 1.0 { filtered + onward.ln() } else { filtered * onward };
            }
            if *in_logs == 1.0 {
                let greatest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                weights.iter_mut().for_each(|weight| *weight = (*weight - greatest).exp());
            }
            let total = weights.iter().sum();
            let state = *next.insert(draw_weighted(weights.iter().copied(), total, rng));
            probability.times(weights[state] / total);
            set(step, state);
        }
        probability.ln()
    }

    /// The distance between the matrices of two steps.
    fn stride(&self) -> usize {
        let square = self.initial.len().pow(2);
        if self.transition.len() > square { square } else { 0 }
    }

    /// The log likelihood. If it is finite, `scratch` then begins with a steps x states matrix of
    /// log filtered probabilities, up to a constant at each step.
    pub(crate) fn log_filter(&self, scratch: &mut [f64]) -> f64 {
        let work = &mut self.divide(scratch);
        let log_likelihood = self.forward(work);
        if *work.in_logs == 0.0 {
            work.forward.iter_mut().for_each(|probability| *probability = probability.ln());
        }
        log_likelihood
    }

    fn divide<'a>(&self, scratch: &'a mut [f64]) -> Work<'a> {
        let (states, cells) = (self.initial.len(), self.log_emissions.len());
        let is_square = [states * states, states * cells].contains(&self.transition.len());
        assert!(states > 0 && is_square && cells % states == 0, "mismatched shapes");
        let (forward, rest) = scratch.split_at_mut(cells);
        let (emissions, rest) = rest.split_at_mut(cells);
        let ([log_likelihood, in_logs], spare) = rest.split_first_chunk_mut().expect("`scratch` is too short");
        let spare = &mut spare[..states * (states + 3)];
        Work { forward, emissions, spare, steps: cells / states, log_likelihood, in_logs }
    }

    fn forward(&self, work: &mut Work<'_>) -> f64 {
        *work.in_logs = 0.0;
        if work.steps == 0 {
            return 0.0;
        }
        if self.initial.iter().chain(self.transition).all(|probability| (0.0..2.0).contains(probability)) {
            let shift = self.exponentiate(work);
            if let Some(rest) = unrolled!(self.forward_scaled(work)) {
                return shift + rest;
            }
        }
        *work.in_logs = 1.0;
        self.forward_in_logs(work)
    }

    /// Writes the emissions relative to each step's largest, and returns the log of what that leaves out.
    fn exponentiate(&self, work: &mut Work<'_>) -> f64 {
        vectorised!(Level::new(), simd => self.exponentiate_in(simd, work))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn exponentiate_in<S: Simd>(&self, simd: S, work: &mut Work<'_>) -> f64 {
        let largest = &mut work.forward[..work.steps];
        largest.fill(f64::NEG_INFINITY);
        for column in self.log_emissions.chunks_exact(work.steps) {
            largest.iter_mut().zip(column).for_each(|(top, &log)| *top = if log > *top { log } else { *top });
        }
        for (column, logs) in
            work.emissions.chunks_exact_mut(work.steps).zip(self.log_emissions.chunks_exact(work.steps))
        {
            column.iter_mut().zip(logs).zip(&*largest).for_each(|((emission, log), top)| *emission = log - top);
        }
        let (whole, rest) = work.emissions.as_chunks_mut::<LANES>();
        for chunk in whole {
            store(exp(load(simd, chunk, 0)), chunk, 0);
        }
        rest.iter_mut().for_each(|emission| *emission = emission.exp());
        let ((blocks, rest), mut total) = (largest.as_chunks::<LANES>(), splat(simd, 0.0));
        for block in blocks {
            total += load(simd, block, 0);
        }
        total.reduce_sum() + rest.iter().sum::<f64>()
    }

    /// `None` if underflow may have mattered.
    #[inline(always)]
    fn forward_scaled(
        &self,
        (states, stride): (usize, usize),
        spare: &mut [f64],
        forward: &mut [f64],
        emissions: &mut [f64],
    ) -> Option<f64> {
        let steps = forward.len() / states;
        let (current, predicted) = spare[..2 * states].split_at_mut(states);
        predicted.copy_from_slice(&self.initial[..states]);
        let (mut log_scale, mut total) = (0.0, 1.0);
        for step in 0..steps {
            for state in 0..states {
                current[state] = predicted[state] * emissions[state * steps + step];
            }
            total = current.iter().sum();
            if !DRIFT.contains(&total) {
                if total < FLOOR || total.is_nan() {
                    return None;
                }
                for state in 0..states {
                    current[state] /= total;
                    emissions[state * steps + step] /= total;
                }
                log_scale += total.ln();
                total = 1.0;
            }
            let transition = &self.transition[stride * (step + 1).min(steps - 1)..][..states * states];
            for state in 0..states {
                forward[state * steps + step] = current[state];
                let arrivals = current.iter().zip(&transition[state * states..][..states]);
                predicted[state] = arrivals.map(|(from, probability)| from * probability).sum();
                if predicted[state] < FLOOR {
                    return None;
                }
            }
        }
        Some(log_scale + total.ln())
    }

    #[inline(always)]
    fn backward_scaled(
        &self,
        (states, stride): (usize, usize),
        spare: &mut [f64],
        forward: &[f64],
        emissions: &[f64],
        gradient: &mut TrellisGradient<'_>,
    ) {
        let steps = forward.len() / states;
        let posterior = &mut gradient.log_emissions[..forward.len()];
        let (backward, rest) = spare.split_at_mut(states);
        let (before, rest) = rest.split_at_mut(states);
        let (ahead, moves) = rest.split_at_mut(states);
        backward.fill(1.0 / (0..states).map(|state| forward[state * steps + steps - 1]).sum::<f64>());
        moves.fill(0.0);
        for step in (0..steps).rev() {
            for state in 0..states {
                posterior[state * steps + step] = forward[state * steps + step] * backward[state];
                ahead[state] = emissions[state * steps + step] * backward[state];
            }
            if step == 0 {
                break;
            }
            let transition = &self.transition[stride * step..][..states * states];
            for from in 0..states {
                before[from] = forward[from * steps + step - 1];
                backward[from] = transition[from] * ahead[0];
            }
            for to in 0..states {
                let (column, moves) = (&transition[to * states..][..states], &mut moves[to * states..][..states]);
                (0..states).for_each(|from| moves[from] += before[from] * ahead[to]);
                if to > 0 {
                    (0..states).for_each(|from| backward[from] += column[from] * ahead[to]);
                }
            }
            if stride > 0 {
                gradient.transition[stride * step..][..stride].copy_from_slice(moves);
                moves.fill(0.0);
            }
        }
        gradient.initial.copy_from_slice(ahead);
        gradient.transition[..states * states].copy_from_slice(moves);
    }

    /// Writes the logs of the transition matrix for the move into this step.
    fn take_logs(&self, step: usize, logs: &mut [f64]) {
        let transition = &self.transition[self.stride() * step..];
        logs.iter_mut().zip(transition).for_each(|(log, probability)| *log = probability.ln());
    }

    #[cold]
    fn forward_in_logs(&self, work: &mut Work<'_>) -> f64 {
        let (states, steps) = (self.initial.len(), work.steps);
        let (predicted, log_transition) = work.spare[2 * states..].split_at_mut(states);
        predicted.iter_mut().zip(self.initial).for_each(|(log, probability)| *log = probability.ln());
        self.take_logs(0, log_transition);
        let is_sound = self.initial.iter().chain(self.transition).all(|it| (0.0..f64::INFINITY).contains(it));
        if !(is_sound && self.log_emissions.iter().all(|&log| log < f64::INFINITY)) {
            return f64::NAN;
        }
        let mut log_likelihood = 0.0;
        for step in 0..steps {
            let cell = |state| state * steps + step;
            // Emissions are shifted by that of the best state first, or a huge one would swallow `predicted`.
            let joint = |state: usize| predicted[state] + self.log_emissions[cell(state)];
            let best = (1..states).fold(0, |best, state| if joint(state) > joint(best) { state } else { best });
            if joint(best) == f64::NEG_INFINITY {
                return f64::NEG_INFINITY;
            }
            log_likelihood += joint(best);
            for state in 0..states {
                let emission = (self.log_emissions[cell(state)] - self.log_emissions[cell(best)]) - predicted[best];
                work.emissions[cell(state)] = emission.min(f64::MAX);
                work.forward[cell(state)] = predicted[state] + work.emissions[cell(state)];
            }
            if self.stride() > 0 && step + 1 < steps {
                self.take_logs(step + 1, log_transition);
            }
            for (log, moves) in predicted.iter_mut().zip(log_transition.chunks_exact(states)) {
                *log = log_sum(states, |from| work.forward[cell(from)] + moves[from]);
            }
        }
        log_likelihood + log_sum(states, |state| work.forward[state * steps + steps - 1])
    }

    #[cold]
    fn backward_in_logs(&self, work: &mut Work<'_>, gradient: &mut TrellisGradient<'_>) {
        let (states, steps) = (self.initial.len(), work.steps);
        let (backward, rest) = work.spare[states..].split_at_mut(states);
        let (ahead, log_transition) = rest.split_at_mut(states);
        // The derivative with respect to a zero probability can overflow. It is capped, so that its product with that
        // probability is 0 and not NaN.
        let capped = |derivative: f64| derivative.min(f64::MAX);
        backward.fill(0.0);
        gradient.transition.fill(0.0);
        for step in (0..steps).rev() {
            let cell = |state| state * steps + step;
            let total = log_sum(states, |state| work.forward[cell(state)] + backward[state]);
            for state in 0..states {
                gradient.log_emissions[cell(state)] = (work.forward[cell(state)] + backward[state] - total).exp();
                ahead[state] = capped(work.emissions[cell(state)] + (backward[state] - total));
            }
            if self.stride() > 0 {
                self.take_logs(step, log_transition);
            }
            let by_transition = &mut gradient.transition[self.stride() * step..];
            for from in (0..states).filter(|_| step > 0) {
                backward[from] = log_sum(states, |to| log_transition[to * states + from] + ahead[to]);
                for (moves, ahead) in by_transition[from..].iter_mut().step_by(states).zip(&*ahead) {
                    *moves = capped(*moves + (work.forward[cell(from) - 1] + ahead).exp());
                }
            }
        }
        gradient.initial.iter_mut().zip(&*ahead).for_each(|(derivative, log)| *derivative = capped(log.exp()));
    }
}

/// The log of the sum of `count` terms, given their logs.
fn log_sum(count: usize, log_term: impl Fn(usize) -> f64) -> f64 {
    (0..count)
        .map(log_term)
        .filter(|&log| log > f64::NEG_INFINITY)
        .reduce(Real::ln_add_exp)
        .unwrap_or(f64::NEG_INFINITY)
}
