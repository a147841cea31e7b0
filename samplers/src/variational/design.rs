//! Fixed sets of standard normal draws whose low moments are exact.
//!
//! Each draw stands for itself and its negative, so odd moments vanish. Every coordinate has
//! variance 1. With at least as many pairs as coordinates, they are also uncorrelated, and the
//! average of any cubic is then exact: a Gaussian target has no Monte Carlo error at all.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use nalgebra::DMatrix;
use rand::RngExt;
use rand::seq::SliceRandom;
use statrs::function::erf::erf_inv;

use crate::optimize::inverse_root;
use crate::random::Stream;

/// The multiplications that decorrelating stratified draws may take.
const MOST_WHITENING_WORK: usize = 1 << 24;

/// Antithetic pairs of draws, one column for each pair.
#[derive(Clone)]
pub(super) struct Design(DMatrix<f64>);

impl Design {
    /// `pairs` is a power of 2.
    pub fn new(dimension: usize, pairs: usize, rng: &mut Stream) -> Self {
        if pairs < dimension {
            return Self(stratified(dimension, pairs, rng));
        }
        if (2 * dimension <= pairs || pairs < 64) && pairs * dimension * dimension <= MOST_WHITENING_WORK {
            let draws = stratified(dimension, pairs, rng);
            let covariance = &draws * draws.transpose() / pairs as f64;
            if let Some(root) = inverse_root(covariance).filter(|root| root.amax() < 100.0) {
                return Self(root.transpose() * draws);
            }
        }
        Self(rotated(dimension, pairs, rng))
    }

    pub fn pairs(&self) -> usize {
        self.0.ncols()
    }

    pub fn draw(&self, pair: usize) -> &[f64] {
        &self.0.as_slice()[pair * self.0.nrows()..][..self.0.nrows()]
    }
}

/// A Latin hypercube. Each slice of equal probability is represented by its root mean square.
fn stratified(dimension: usize, pairs: usize, rng: &mut Stream) -> DMatrix<f64> {
    let edge_term = |edge: usize| {
        let z = SQRT_2 * erf_inv(edge as f64 / pairs as f64);
        if edge == pairs { 0.0 } else { z * FRAC_2_PI.sqrt() * (-0.5 * z * z).exp() }
    };
    let edges: Vec<f64> = (0..=pairs).map(edge_term).collect();
    let mut sizes: Vec<f64> =
        edges.windows(2).map(|ends| (1.0 + pairs as f64 * (ends[0] - ends[1])).max(0.0).sqrt()).collect();
    let mut draws = DMatrix::zeros(pairs, dimension);
    for coordinate in draws.as_mut_slice().chunks_mut(pairs) {
        sizes.shuffle(rng);
        coordinate.copy_from_slice(&sizes);
        flip_signs(coordinate, rng);
    }
    draws.transpose()
}

/// Orthogonal coordinates with nearly normal values: axes, turned by Hadamard transforms with
/// random signs between them. It takes time in proportion to its size, up to a logarithm.
fn rotated(dimension: usize, pairs: usize, rng: &mut Stream) -> DMatrix<f64> {
    const TURNS: i32 = 3;
    let mut draws = DMatrix::from_diagonal_element(dimension, pairs, (pairs as f64).sqrt().powi(1 - TURNS));
    let mut signs = vec![1.0; pairs];
    for _ in 0..TURNS {
        for stride in (0..pairs.ilog2()).map(|level| dimension << level) {
            for block in draws.as_mut_slice().chunks_mut(2 * stride) {
                let (low, high) = block.split_at_mut(stride);
                low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
        flip_signs(&mut signs, rng);
        for (draw, sign) in draws.as_mut_slice().chunks_mut(dimension).zip(&signs) {
            draw.iter_mut().for_each(|value| *value *= sign);
        }
    }
    draws
}

fn flip_signs(values: &mut [f64], rng: &mut Stream) {
    for chunk in values.chunks_mut(64) {
        let bits: u64 = rng.random();
        for (bit, value) in chunk.iter_mut().enumerate() {
            *value = f64::from_bits(value.to_bits() ^ (bits >> bit << 63));
        }
    }
}
