//! Random numbers as functions of the parameters.
//!
//! A draw is the seed of its own generated quantities, so a run gives the same values on any threads, and after it
//! resumes.

use priorwise_samplers::random::streams;
use priorwise_samplers::{Shape, Stream};

use super::functions::Law;
use super::tape::MOST_ARGUMENTS;
use crate::model::{Arguments, Expr, Gradients, Primitive};

fn mix(hash: u64, bits: u64) -> u64 {
    (hash ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

pub(super) fn seed(parameters: &[Expr]) -> Expr {
    Expr::apply(Seed, [Expr::concat(parameters)])
}

/// Each `purpose` has a stream of its own.
pub(super) fn stream(seed: f64, purpose: usize) -> Option<Stream> {
    streams(mix(seed.to_bits(), purpose as u64)).next()
}

/// From the seed and then the law's parameters. It is NaN where those are outside their domains.
pub(super) fn draws(law: &'static Law, arguments: &[Expr], len: usize, purpose: usize) -> Expr {
    Expr::apply(Draws { law, len, purpose }, arguments)
}

struct Seed;

impl Primitive for Seed {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        output[0] = (arguments[0].iter().map(|x| x.to_bits()).fold(0, mix) >> 11) as f64;
        Ok(())
    }

    fn pull_back(&self, _: Arguments<'_>, _: &[f64], _: &[f64], _: Gradients<'_>, _: &mut [f64]) {}

    fn is_erratic(&self) -> bool {
        true
    }
}

struct Draws {
    law: &'static Law,
    len: usize,
    purpose: usize,
}

impl Primitive for Draws {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Vector(self.len))
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let (mut rng, mut values) = (stream(arguments[0][0], self.purpose), [0.0; MOST_ARGUMENTS]);
        for (at, output) in output.iter_mut().enumerate() {
            values.iter_mut().zip(arguments.all()).for_each(|(value, all)| *value = all[at.min(all.len() - 1)]);
            *output = rng.as_mut().and_then(|rng| self.law.draw(&values, rng)).unwrap_or(f64::NAN);
        }
        Ok(())
    }

    fn pull_back(&self, _: Arguments<'_>, _: &[f64], _: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
        (0..MOST_ARGUMENTS).for_each(|position| gradients.get(position).unwrap_or_default().fill(f64::NAN));
    }
}
