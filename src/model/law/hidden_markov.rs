//! The likelihood of a hidden Markov model as a node of the graph.

use priorwise_samplers::Shape;

use crate::graphical::{Trellis, TrellisGradient};
use crate::model::Operation;

/// From the initial probabilities, the transition matrix and the log emissions, the log likelihood.
pub(super) struct SumOverPaths {
    pub steps: usize,
    pub states: usize,
}

impl SumOverPaths {
    fn input_len(&self) -> usize {
        self.states * (1 + self.states + self.steps)
    }
}

impl Operation for SumOverPaths {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn scratch_len(&self) -> usize {
        self.input_len() + Trellis::scratch_len(self.steps, self.states)
    }

    /// The gradient is taken here too, since on its own it would have to run forward again.
    fn forward(&self, input: &[f64], output: &mut [f64], scratch: &mut [f64]) {
        let (initial, rest) = input.split_at(self.states);
        let (transition, log_emissions) = rest.split_at(self.states * self.states);
        let trellis = Trellis { initial, transition, log_emissions };
        let (gradient, scratch) = scratch.split_at_mut(self.input_len());
        let (initial, rest) = gradient.split_at_mut(self.states);
        let (transition, log_emissions) = rest.split_at_mut(self.states * self.states);
        output[0] = trellis.gradient(scratch, TrellisGradient { initial, transition, log_emissions });
    }

    fn pull_back(&self, _: &[f64], _: &[f64], by_output: &[f64], by_input: &mut [f64], scratch: &mut [f64]) {
        by_input.iter_mut().zip(&*scratch).for_each(|(slope, saved)| *slope = by_output[0] * saved);
    }
}
