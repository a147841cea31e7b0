//! The centred hierarchies of a built model: effects whose prior scale is another parameter.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Model;
use super::builder::Draft;
use super::expr::with_graph;
use super::graph::{Id, Op};
use super::law::Kind;
use super::routine::{Routine, Runner};
use super::statement::{Role, Statement};
use crate::distributions::families::{
    CauchyFamily, LaplaceFamily, LogNormalFamily, LogisticFamily, NormalFamily, StudentTFamily,
};

/// Fewer effects than this make no funnel that NUTS cannot cross.
const FEWEST_EFFECTS: usize = 4;
/// Each scale costs an evaluation a transition, so long vectors of local scales are left alone.
const LONGEST_SCALE: usize = 4;
const MOST_SCALES: usize = 12;

/// A parameter whose unconstrained coordinates have a location-scale prior.
#[derive(Clone)]
struct Effects {
    coordinates: Range<usize>,
    /// The location and the scale, each of one value or of one for each effect.
    prior: Routine,
}

#[derive(Clone, Default)]
pub(super) struct Hierarchies {
    /// In the order declared, so that each depends only on those before it.
    effects: Vec<Effects>,
    /// For the coordinate of each scale, the positions in `effects` of those that it governs.
    governed: BTreeMap<usize, Vec<usize>>,
}

impl Hierarchies {
    /// `in_unconstrained` rewrites nodes in terms of the unconstrained inputs.
    pub fn new(draft: &Draft, in_unconstrained: impl Fn(&[Id]) -> Vec<Id>) -> Self {
        let mut found = Self::default();
        let parameters = draft.space.parameters();
        for statement in &draft.statements {
            let (Role::Parameter(index), Some(prior)) = (statement.role, location_and_scale(statement)) else {
                continue;
            };
            let coordinates = parameters[index].unconstrained.clone();
            if coordinates.len() < FEWEST_EFFECTS || found.governed.len() >= MOST_SCALES {
                continue;
            }
            let offsets = with_graph(|graph| {
                let inputs = graph.inputs_of(&prior[1..]).into_iter().map(|input| &graph.node(input).op);
                inputs
                    .filter_map(|op| if let Op::Input(offset) = op { Some(*offset) } else { None })
                    .collect::<Vec<_>>()
            });
            let owner = |offset| &parameters[parameters.partition_point(|parameter| parameter.natural.end <= offset)];
            let scales = offsets.unwrap_or_default().into_iter().map(owner);
            let scales =
                scales.filter(|scale| !scale.support.is_discrete() && scale.unconstrained.len() <= LONGEST_SCALE);
            let scales: Vec<usize> = scales.flat_map(|scale| scale.unconstrained.clone()).take(MOST_SCALES).collect();
            if !scales.is_empty() {
                scales.into_iter().for_each(|scale| found.governed.entry(scale).or_default().push(found.effects.len()));
                found.effects.push(Effects { coordinates, prior: Routine::new(in_unconstrained(&prior)) });
            }
        }
        found
    }
}

fn location_and_scale(statement: &Statement) -> Option<[Id; 2]> {
    let law = statement.law.as_ref()?;
    let Kind::Family(family) = &law.kind else { return None };
    let is_first = family.is::<NormalFamily>()
        || family.is::<LogNormalFamily>()
        || family.is::<CauchyFamily>()
        || family.is::<LaplaceFamily>()
        || family.is::<LogisticFamily>();
    let first = if is_first { 0 } else { family.is::<StudentTFamily>().then_some(1)? };
    Some([law.argument(first), law.argument(first + 1)])
}

/// One thread's means of moving effects with their scale.
pub(super) struct Carrier<'a> {
    model: &'a Model,
    hierarchies: &'a Hierarchies,
    /// For each group of effects, its prior's program and the outputs before and after a move.
    priors: Vec<(Runner<'a>, [Vec<f64>; 2])>,
}

impl<'a> Carrier<'a> {
    pub fn new(model: &'a Model, hierarchies: &'a Hierarchies) -> Self {
        let prior =
            |effects: &'a Effects| (effects.prior.runner(model), [(); 2].map(|()| vec![0.0; effects.prior.len(model)]));
        Self { model, hierarchies, priors: hierarchies.effects.iter().map(prior).collect() }
    }

    pub fn scales(&self) -> Vec<usize> {
        self.hierarchies.governed.keys().copied().collect()
    }

    /// See [`Evaluator::carry_effects`](priorwise_samplers::Evaluator::carry_effects).
    pub fn carry(&mut self, scale: usize, from: &[f64], to: &mut [f64]) -> f64 {
        let mut log_jacobian = 0.0;
        for &index in self.hierarchies.governed.get(&scale).into_iter().flatten() {
            let (effects, (runner, [before, after])) = (&self.hierarchies.effects[index], &mut self.priors[index]);
            runner.evaluate(from, before);
            runner.evaluate(to, after);
            let locations = self.model.graph.size(effects.prior.outputs()[0]);
            let ((old_locations, old_scales), (new_locations, stretches)) =
                (before.split_at(locations), after.split_at_mut(locations));
            stretches.iter_mut().zip(old_scales).for_each(|(stretch, old)| *stretch /= old);
            let changes = old_locations.iter().zip(&*new_locations).cycle().zip(stretches.iter().cycle());
            for (effect, ((old, new), stretch)) in to[effects.coordinates.clone()].iter_mut().zip(changes) {
                *effect = new + (*effect - old) * stretch;
            }
            let repeats = (effects.coordinates.len() / stretches.len()) as f64;
            log_jacobian += repeats * stretches.iter().map(|stretch| stretch.ln()).sum::<f64>();
        }
        log_jacobian
    }
}
