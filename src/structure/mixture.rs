//! Jumps between the components of a mixture prior.
//!
//! An independence Metropolis-Hastings move for each element, whose proposal is the prior with equal weights on its
//! components. So a narrow spike is proposed often, however little its prior weight.

use std::collections::BTreeSet;

use priorwise_samplers::error::Result;
use priorwise_samplers::kernel::Update;
use priorwise_samplers::metropolis::accepts;
use priorwise_samplers::random::first_stream;
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Block, InferenceError, Nuts, Shape, Stream};

use super::colouring::Colouring;
use super::formula::{Formula, Memory};
use super::slice::Slices;
use super::update::{Move, Planned, Rule};
use crate::compiler::graph::Id;
use crate::model::law::{Checks, Kind, Law, Rank, Slot};
use crate::model::terms::{Density, analyse};
use crate::model::{Expr, Model};

/// No step size suits components whose widths differ by more than this factor.
const SPIKE: f64 = 20.0;
/// The draws from which the width of a component is judged.
const WIDTH_DRAWS: usize = 32;
/// Coupled elements are slice sampled one at a time only up to this many.
const MOST_SLICED: usize = 64;

impl Model {
    /// The position and the prior of each continuous parameter whose elements have mixture priors.
    fn mixture_priors(&self) -> Vec<(usize, &Law<Id>)> {
        let priors = self.priors().filter(|&(index, law)| {
            let (parameter, is_mixture) =
                (&self.space.parameters()[index], law.contains(|kind| matches!(kind, Kind::Mixture)));
            let moves = !parameter.support.is_discrete() && !parameter.shape.is_empty();
            is_mixture && moves && law.rank() == Rank::Element && !law.contains(|kind| matches!(kind, Kind::Flat))
        });
        priors.filter(|_| self.unconstrained.has_standard_transforms()).collect()
    }

    /// The jump of each of those parameters, with its position.
    fn jumps(&self) -> Vec<(usize, Jump)> {
        let priors = self.mixture_priors();
        if priors.is_empty() {
            return Vec::new();
        }
        analyse(self, |density| {
            priors.into_iter().filter_map(|(index, law)| Some((index, Jump::new(density, index, law)?))).collect()
        })
    }

    pub(crate) fn plan_mixture_jumps(&self) -> Vec<Update<'_>> {
        let update = |(index, jump)| Update::new(Block::of(&self.space, [index]), Planned(Box::new(jump)));
        self.jumps().into_iter().map(update).collect()
    }

    /// If a prior has a spike: slice sampling, which has no step size, for such parameters, and NUTS for the rest.
    pub(crate) fn plan_around_spikes(&self) -> Vec<Update<'_>> {
        let slices = |(index, jump): (usize, Jump)| {
            let Jump { parameter, passes, .. } = Some(jump).filter(|it| it.has_spike(self))?;
            let is_cheap = passes.is_vectorised() || parameter.shape.len() <= MOST_SLICED;
            is_cheap.then(|| {
                (index, Update::new(Block::of(&self.space, [index]), Planned(Box::new(Slices { parameter, passes }))))
            })
        };
        if self.whole.first_discrete().is_some() {
            return Vec::new();
        }
        let (sliced, mut plan): (BTreeSet<_>, Vec<_>) = self.jumps().into_iter().filter_map(slices).unzip();
        let rest: Vec<usize> = (0..self.space.parameters().len()).filter(|index| !sliced.contains(index)).collect();
        if !sliced.is_empty() && !rest.is_empty() {
            plan.push(Update::new(Block::of(&self.space, rest), Nuts::default()));
        }
        plan
    }
}

/// The same law with equal weights in every mixture.
fn evened(law: &Law<Expr>) -> Law<Expr> {
    let mut even = Law { parts: law.parts.iter().map(evened).collect(), ..law.clone() };
    if let Kind::Mixture = law.kind {
        even.arguments[0].value = vec![1.0 / law.parts.len() as f64; law.parts.len()].into();
    }
    even
}

struct Jump {
    parameter: Parameter,
    passes: Colouring,
    proposal: Law<Slot>,
    /// The arguments of the proposal, and its log density at each element.
    arguments: Formula,
    log_proposal: Formula,
}

impl Jump {
    fn new(density: &Density<'_>, index: usize, prior: &Law<Id>) -> Option<Self> {
        let (parameter, even) = (density.parameter(index).clone(), evened(&prior.traced()));
        let log_density =
            even.log_density(Expr::from_id(density.variables[index].input), &mut Checks::default()).ok()?;
        let (mut arguments, mut len) = (Vec::new(), 0);
        let proposal = even.map(&mut |argument| {
            arguments.push(argument.value);
            len += argument.value.len();
            Slot { offset: len - argument.value.len(), shape: argument.value.shape() }
        });
        let formula = |values: Expr| Formula::values(density, [values, 0.0.into()], values.len());
        let (arguments, log_proposal) = (formula(Expr::concat(arguments)), formula(log_density));
        Some(Self { parameter, passes: Colouring::of(density, index), proposal, arguments, log_proposal })
    }

    /// Whether the first element's components differ greatly in their interquartile ranges, at the origin.
    fn has_spike(&self, model: &Model) -> bool {
        let (mut arguments, mut rng) = (vec![0.0; self.arguments.len()], first_stream(0));
        self.arguments.evaluate(&mut Memory::default(), &vec![0.0; model.space.dimension()], 1.0, &mut arguments);
        let mixture = if let Kind::Truncated = self.proposal.kind { &self.proposal.parts[0] } else { &self.proposal };
        let width = |component: &Law<Slot>| {
            let mut draws = [0.0; WIDTH_DRAWS];
            draws.chunks_mut(1).try_for_each(|draw| component.draw(&arguments, Shape::Scalar, &mut rng, draw)).ok()?;
            draws.sort_by(f64::total_cmp);
            Some(draws[3 * WIDTH_DRAWS / 4] - draws[WIDTH_DRAWS / 4])
        };
        let widths: Vec<f64> = mixture.parts.iter().filter_map(width).collect();
        widths.iter().any(|wide| widths.iter().any(|narrow| *wide > SPIKE * narrow))
    }
}

impl Rule for Jump {
    fn describe(&self) -> String {
        format!("jumps between the components of its prior{}", self.passes.describe())
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        let Self { parameter: Parameter { name, shape, support, unconstrained, .. }, passes, .. } = self;
        let (mut memories, mut own): (_, [Memory; 2]) = (passes.memories(), Default::default());
        let mut arguments = vec![0.0; self.arguments.len()];
        let [mut natural, mut other, mut old_proposal, mut new_proposal, mut before, mut after] =
            [(); 6].map(|()| vec![0.0; shape.len()]);
        Ok(Box::new(move |x: &mut [f64], weight: f64, rng: &mut Stream| {
            self.arguments.evaluate(&mut own[0], x, 1.0, &mut arguments);
            let drawn = self.proposal.draw(&arguments, *shape, rng, &mut natural);
            drawn.map_err(|reason| InferenceError::InvalidModel(format!("`{name}` cannot be drawn: {reason}")))?;
            support.nudge_inside(&mut natural);
            support.unconstrain(&natural, &mut other);
            // The proposal is in natural coordinates, so no Jacobian enters the ratio.
            for log_proposal in [&mut old_proposal, &mut new_proposal] {
                self.log_proposal.evaluate(&mut own[1], x, 1.0, log_proposal);
                x[unconstrained.clone()].swap_with_slice(&mut other);
            }
            for class in 0..passes.stride {
                let (members, first) = (passes.offsets(class), unconstrained.start);
                let [before, after] = [&mut before, &mut after].map(|values| &mut values[..members.len()]);
                passes.evaluate(class, &mut memories, x, weight, before);
                members.clone().for_each(|offset| std::mem::swap(&mut x[offset], &mut other[offset - first]));
                passes.evaluate(class, &mut memories, x, weight, after);
                for (member, offset) in members.enumerate() {
                    let log_ratio =
                        after[member] - before[member] + old_proposal[offset - first] - new_proposal[offset - first];
                    if !(log_ratio < f64::INFINITY && accepts(log_ratio, rng)) {
                        x[offset] = other[offset - first];
                    }
                }
            }
            Ok(())
        }))
    }
}

#[cfg(test)]
mod tests {
    use priorwise_samplers::LogDensity;

    use super::*;
    use crate::distributions;
    use crate::model::{LogNormal, Mixture, Normal};

    /// Replays the random numbers through the textbook's independence sampler, on the model's whole density.
    #[test]
    fn a_jump_is_metropolis_hastings_in_each_element() {
        let model = Model::build(|m| {
            let b = m.params("b", 2, Mixture::new([0.9, 0.1], [LogNormal::new(-1.0, 0.2), LogNormal::new(0.0, 1.0)]));
            m.observe("y", Normal::new(b.sum(), 0.7), 1.5);
        });
        let model = model.unwrap();
        let jump = analyse(&model, |density| Jump::new(density, 0, model.mixture_priors()[0].1)).unwrap();
        let parts = [(-1.0, 0.2), (0.0, 1.0)].map(|(mean, sd)| distributions::LogNormal::new(mean, sd).unwrap());
        let proposal = |x: f64| parts.iter().map(|part| part.log_density(x).exp()).sum::<f64>().ln();
        let (mut kernel, mut x, mut arguments, mut moves) =
            (jump.start().unwrap(), [0.0; 2], vec![0.0; jump.arguments.len()], 0);
        jump.arguments.evaluate(&mut Memory::default(), &x, 1.0, &mut arguments);
        for mut rng in priorwise_samplers::random::streams(1).take(300) {
            let (mut expected, mut drawn) = (x.map(f64::exp), [0.0; 2]);
            kernel.apply(&mut x, 1.0, &mut rng.clone()).unwrap();
            jump.proposal.draw(&arguments, 2.into(), &mut rng, &mut drawn).unwrap();
            for k in 0..2 {
                let mut moved = expected;
                moved[k] = drawn[k];
                let log_ratio = model.log_density(&moved) - model.log_density(&expected);
                if accepts(log_ratio + proposal(expected[k]) - proposal(moved[k]), &mut rng) {
                    (expected, moves) = (moved, moves + 1);
                }
            }
            assert!(x.iter().zip(expected).all(|(u, x)| (u - x.ln()).abs() < 1e-12));
        }
        assert!((100..500).contains(&moves), "{moves}");
    }
}
