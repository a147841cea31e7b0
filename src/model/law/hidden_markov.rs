//! The likelihood of a hidden Markov model as a node of the graph.

use priorwise_samplers::Shape;

use crate::compiler::graph::{Arguments, Gradients, Primitive};
use crate::math::trellis::{Trellis, TrellisGradient};

/// From the initial probabilities, the transitions and the log emissions, the log likelihood. Each argument holds that
/// of a [`Trellis`] for one series after another.
#[derive(Clone)]
pub(crate) struct SumOverPaths {
    /// The steps of each series.
    pub lengths: Vec<usize>,
    pub states: usize,
    /// Whether each step has a transition matrix of its own.
    pub varies: bool,
}

impl SumOverPaths {
    /// The lengths of the three arguments for a series of so many steps.
    fn sizes(&self, steps: usize) -> [usize; 3] {
        [1, if self.varies { steps } else { 1 } * self.states, steps].map(|count| count * self.states)
    }

    /// Each series, with its own part of `scratch`.
    pub fn trellises<'a>(
        &'a self,
        mut arguments: [&'a [f64]; 3],
        mut scratch: &'a mut [f64],
    ) -> impl Iterator<Item = (Trellis<'a>, &'a mut [f64])> {
        self.lengths.iter().map(move |&steps| {
            let sizes = self.sizes(steps);
            let [initial, transition, log_emissions] =
                [0, 1, 2].map(|at| arguments[at].split_off(..sizes[at]).unwrap_or_default());
            let own = scratch.split_off_mut(..Trellis::scratch_len(steps, self.states)).unwrap_or_default();
            (Trellis { initial, transition, log_emissions }, own)
        })
    }

    fn input_lens(&self) -> [usize; 3] {
        [0, 1, 2].map(|at| self.lengths.iter().map(|&steps| self.sizes(steps)[at]).sum())
    }
}

impl Primitive for SumOverPaths {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    /// Room for the trellis of each series, and then for the gradient.
    fn scratch_len(&self) -> usize {
        self.lengths.iter().map(|&steps| Trellis::scratch_len(steps, self.states)).chain(self.input_lens()).sum()
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String> {
        let trellises = self.trellises([0, 1, 2].map(|at| &arguments[at]), scratch);
        output[0] = trellises.map(|(trellis, scratch)| trellis.log_likelihood(scratch)).sum();
        Ok(())
    }

    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        _: &[f64],
        by: &[f64],
        mut gradients: Gradients<'_>,
        mut scratch: &mut [f64],
    ) {
        let arguments = [0, 1, 2].map(|at| &arguments[at]);
        let mut all = arguments.map(|it| scratch.split_off_mut(scratch.len() - it.len()..).unwrap_or_default());
        let mut rest = all.each_mut().map(|it| &mut **it);
        for ((trellis, scratch), &steps) in self.trellises(arguments, scratch).zip(&self.lengths) {
            let sizes = self.sizes(steps);
            let [initial, transition, log_emissions] =
                [0, 1, 2].map(|at| rest[at].split_off_mut(..sizes[at]).unwrap_or_default());
            trellis.backward(scratch, TrellisGradient { initial, transition, log_emissions });
        }
        for (position, own) in all.into_iter().enumerate() {
            let slopes = gradients.get(position).unwrap_or_default();
            slopes.iter_mut().zip(own).for_each(|(slope, own)| *slope = by[0] * *own);
        }
    }
}
