//! The Kalman filter, which takes observations one at a time (Durbin and Koopman, 2012, section 6.4), and its
//! reverse-mode derivative. The derivative by a predicted mean is their `r`, so the same pass is the smoother.

use fearless_simd::Level;
use priorwise_samplers::simd::LANES;

use super::{LN_SQRT_2PI, dense};

/// Filtered variances come by subtraction from the greatest that the states have had. One under this share of that has
/// fewer than three digits left.
const LEAST_SHARE: f64 = 1e3 * f64::EPSILON;

/// `x[t + 1] = transition x[t] + shock`, and each observation is a column of `design` times `x[t]`, plus noise.
/// Matrices are by column, and covariances are symmetric.
#[derive(Clone, Copy)]
pub(crate) struct Parts<T> {
    pub transition: T,
    /// The covariance of a shock.
    pub shocks: T,
    pub design: T,
    /// The mean and the covariance of the first state.
    pub mean: T,
    pub covariance: T,
    /// For each observation, the variance of its noise, and its value.
    pub noise: T,
    pub values: T,
}

impl<T> Parts<T> {
    pub fn of(part: impl FnMut(usize) -> T) -> Self {
        let [transition, shocks, design, mean, covariance, noise, values] = std::array::from_fn(part);
        Self { transition, shocks, design, mean, covariance, noise, values }
    }
}

type Visitor<'a> = &'a mut dyn FnMut(usize, &[f64]);

/// Which observations there are.
pub(crate) struct Kalman {
    pub states: usize,
    pub steps: usize,
    /// The step of each, in rising order, and its column of the design.
    pub observations: Vec<(usize, usize)>,
    pub level: Level,
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[inline(always)]
fn add_scaled(total: &mut [f64], factor: f64, term: &[f64]) {
    total.iter_mut().zip(term).for_each(|(total, term)| *total += factor * term);
}

/// Adds `factor a b'`.
#[inline(always)]
fn add_outer(matrix: &mut [f64], factor: f64, a: &[f64], b: &[f64]) {
    matrix.chunks_exact_mut(a.len()).zip(b).for_each(|(column, b)| add_scaled(column, factor * b, a));
}

/// Rounding would otherwise build up in the difference from the transpose.
#[inline(always)]
fn symmetrise(matrix: &mut [f64], order: usize) {
    for column in 0..order {
        for row in 0..column {
            let mean = 0.5 * (matrix[row + order * column] + matrix[column + order * row]);
            (matrix[row + order * column], matrix[column + order * row]) = (mean, mean);
        }
    }
}

/// Calls `$method` with a constant number of states if they are few, so that its loops unroll.
macro_rules! unrolled {
    ($kalman:ident.$method:ident($($rest:expr),*)) => {
        match $kalman.states {
            1 => $kalman.$method(1, $($rest),*),
            2 => $kalman.$method(2, $($rest),*),
            3 => $kalman.$method(3, $($rest),*),
            order => $kalman.$method(order, $($rest),*),
        }
    };
}

impl Kalman {
    /// Each step's filtered state (its covariance and then its mean), each observation's covariance with the state,
    /// innovation and variance, and room to work in.
    pub fn scratch_len(&self) -> usize {
        (self.steps + 5).saturating_mul(self.states * (self.states + 1)) + self.observations.len() * (self.states + 2)
    }

    /// The states, the innovations, the transposed transition, and room for four more states.
    #[inline(always)]
    fn divide<'a>(&self, order: usize, transition: &[f64], mut scratch: &'a mut [f64]) -> [&'a mut [f64]; 7] {
        let len = order * (order + 1);
        let lens = [self.steps * len, self.observations.len() * (order + 2), order * order, len, len, len, len];
        let parts = lens.map(|len| scratch.split_off_mut(..len).unwrap_or_default());
        parts[2].iter_mut().enumerate().for_each(|(at, it)| *it = transition[at / order + order * (at % order)]);
        parts
    }

    /// A square matrix times some columns.
    #[inline(always)]
    fn multiply(&self, order: usize, left: &[f64], right: &[f64], result: &mut [f64]) {
        if order >= LANES {
            return dense::multiply(self.level, &left[..order * order], order, false, right, result);
        }
        for (result, right) in result.chunks_exact_mut(order).zip(right.chunks_exact(order)) {
            for (row, result) in result.iter_mut().enumerate() {
                *result = (0..order).map(|k| left[row + order * k] * right[k]).sum();
            }
        }
    }

    /// From `[P, a]` to `[T P T', T a]`. It leaves `[T P, T a]` in `half`.
    #[inline(always)]
    fn carry(&self, order: usize, [matrix, transposed]: [&[f64]; 2], from: &[f64], half: &mut [f64], to: &mut [f64]) {
        let square = order * order;
        let (half, to) = (&mut half[..square + order], &mut to[..square + order]);
        self.multiply(order, matrix, from, half);
        dense::multiply(self.level, &half[..square], order, false, transposed, &mut to[..square]);
        to[square..].copy_from_slice(&half[square..]);
        symmetrise(to, order);
    }

    /// The log likelihood, or the position of an observation whose variance is 0 or is lost to rounding.
    pub fn filter(&self, parts: Parts<&[f64]>, scratch: &mut [f64]) -> Result<f64, usize> {
        unrolled!(self.forward(parts, scratch))
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn forward(&self, order: usize, parts: Parts<&[f64]>, scratch: &mut [f64]) -> Result<f64, usize> {
        let square = order * order;
        let [states, innovations, transposed, half, peaks, ..] = self.divide(order, parts.transition, scratch);
        let mut observations =
            self.observations.iter().zip(innovations.chunks_exact_mut(order + 2)).enumerate().peekable();
        let (mut before, mut total, peaks) = (None, 0.0, &mut peaks[..order]);
        peaks.fill(0.0);
        for (step, state) in states.chunks_exact_mut(square + order).enumerate() {
            if let Some(before) = before {
                self.carry(order, [parts.transition, transposed], before, half, state);
                add_scaled(state, 1.0, &parts.shocks[..square]);
            } else {
                state[..square].copy_from_slice(parts.covariance);
                state[square..].copy_from_slice(parts.mean);
            }
            let (covariance, mean) = state.split_at_mut(square);
            peaks.iter_mut().enumerate().for_each(|(at, peak)| *peak = peak.max(covariance[at * (order + 1)]));
            while let Some((at, ((_, column), saved))) = observations.next_if(|it| it.1.0.0 == step) {
                let (design, (shared, rest)) = (&parts.design[column * order..][..order], saved.split_at_mut(order));
                self.multiply(order, covariance, design, shared);
                let (innovation, variance) =
                    (parts.values[at] - dot(design, mean), dot(design, shared) + parts.noise[at]);
                let greatest: f64 = design.iter().zip(&*peaks).map(|(weight, peak)| weight * weight * peak).sum();
                (variance > LEAST_SHARE * greatest).then_some(()).ok_or(at)?;
                total -= LN_SQRT_2PI + 0.5 * (variance.ln() + innovation * innovation / variance);
                add_scaled(mean, innovation / variance, shared);
                add_outer(covariance, -variance.recip(), shared, shared);
                rest.copy_from_slice(&[innovation, variance]);
            }
            before = Some(&*state);
        }
        Ok(total)
    }

    /// From `scratch` as [`filter`](Self::filter) left it, adds the gradient to those parts of `by` that are not empty.
    /// `smoothed` gets each step with the mean of its state given all observations, from the last back.
    pub fn smooth(
        &self,
        parts: Parts<&[f64]>,
        scratch: &mut [f64],
        by: Parts<&mut [f64]>,
        smoothed: Option<Visitor<'_>>,
    ) {
        unrolled!(self.backward(parts, scratch, by, smoothed));
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn backward(
        &self,
        order: usize,
        parts: Parts<&[f64]>,
        scratch: &mut [f64],
        by: Parts<&mut [f64]>,
        mut smoothed: Option<Visitor<'_>>,
    ) {
        let square = order * order;
        let [states, innovations, transposed, half, state, mut adjoint, mut spare] =
            self.divide(order, parts.transition, scratch);
        let mut observations =
            self.observations.iter().zip(innovations.chunks_exact(order + 2)).enumerate().rev().peekable();
        adjoint.fill(0.0);
        for (step, filtered) in states.chunks_exact(square + order).enumerate().rev() {
            if step + 1 < self.steps {
                add_scaled(by.shocks, 1.0, adjoint);
                if !by.transition.is_empty() {
                    self.multiply(order, parts.transition, &filtered[..square], &mut half[..square]);
                    self.multiply(order, &adjoint[..square], &half[..square], &mut spare[..square]);
                    add_scaled(by.transition, 2.0, spare);
                    add_outer(by.transition, 1.0, &adjoint[square..], &filtered[square..]);
                }
                self.carry(order, [transposed, parts.transition], adjoint, half, spare);
                std::mem::swap(&mut adjoint, &mut spare);
            }
            let needs_state = smoothed.is_some() || !by.design.is_empty();
            let state = &mut state[..square + order];
            state.copy_from_slice(filtered);
            let ((covariance, mean), (by_covariance, by_mean)) =
                (state.split_at_mut(square), adjoint[..square + order].split_at_mut(square));
            let (by_shared, product) = (&mut half[..order], &mut spare[..order]);
            while let Some((at, ((_, column), saved))) = observations.next_if(|it| it.1.0.0 == step) {
                let (design, shared) = (&parts.design[column * order..][..order], &saved[..order]);
                let (precision, gain) = (saved[order + 1].recip(), saved[order] / saved[order + 1]);
                self.multiply(order, by_covariance, shared, by_shared);
                let by_innovation = dot(by_mean, shared) * precision - gain;
                let by_variance = dot(shared, by_shared) * precision * precision
                    - gain * (by_innovation + 0.5 * gain)
                    - 0.5 * precision;
                for ((by, by_mean), design) in by_shared.iter_mut().zip(&*by_mean).zip(design) {
                    *by = gain * by_mean - 2.0 * precision * *by + by_variance * design;
                }
                if needs_state {
                    add_scaled(mean, -gain, shared);
                    add_outer(covariance, precision, shared, shared);
                }
                if let Some(by_design) = by.design.get_mut(column * order..(column + 1) * order) {
                    self.multiply(order, covariance, by_shared, product);
                    for (factor, term) in [(1.0, &*product), (by_variance, shared), (-by_innovation, mean)] {
                        add_scaled(by_design, factor, term);
                    }
                }
                by.noise.get_mut(at).into_iter().for_each(|by| *by += by_variance);
                by.values.get_mut(at).into_iter().for_each(|by| *by += by_innovation);
                add_scaled(by_mean, -by_innovation, design);
                add_outer(by_covariance, 0.5, by_shared, design);
                add_outer(by_covariance, 0.5, design, by_shared);
            }
            if let Some(smoothed) = &mut smoothed {
                self.multiply(order, covariance, by_mean, product);
                add_scaled(product, 1.0, mean);
                smoothed(step, product);
            }
        }
        add_scaled(by.covariance, 1.0, adjoint);
        add_scaled(by.mean, 1.0, &adjoint[square..]);
    }
}
