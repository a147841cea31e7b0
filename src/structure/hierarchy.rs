//! Moves of a hierarchical scale together with the centred effects that it governs.
//!
//! A trajectory can change the scale of `n` centred effects by only about `1 / sqrt(n)` of itself.
//! In non-centred coordinates the scale is free to jump, so a Metropolis move there follows each
//! trajectory. This is the interweaving of Yu and Meng (2011).

use std::collections::BTreeMap;
use std::ops::Range;

use priorwise_samplers::error::Result;
use priorwise_samplers::kernel::{Stage, Warmup};
use priorwise_samplers::metropolis::accepts;
use priorwise_samplers::{Kernel, Sampler, Stream, Target, Transition};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::compiler::graph::Id;
use crate::compiler::routine::{Routine, Runner, Source};
use crate::distributions::families::{
    CauchyFamily, LaplaceFamily, LogNormalFamily, LogisticFamily, NormalFamily, StudentTFamily,
};
use crate::model::Model;
use crate::model::law::{Kind, Law};

/// Fewer effects than this make no funnel that NUTS cannot cross.
const FEWEST_EFFECTS: usize = 4;
/// Each scale costs an evaluation a transition, so long vectors of local scales are left alone.
const LONGEST_SCALE: usize = 4;
const MOST_SCALES: usize = 12;
/// The range of the log of a jump's sd. It is drawn afresh each time, because the neck of a funnel
/// wants long jumps and the mouth short ones.
const LOG_JUMP: Range<f64> = -1.5..1.0;
const FEWEST_TRIES: usize = 2;

/// A parameter whose unconstrained coordinates have a location-scale prior.
struct Effects {
    name: String,
    coordinates: Range<usize>,
    /// The location and the scale, each of one value or of one for each effect.
    prior: Routine,
}

/// The sampler of these moves, for the block of all parameters.
pub(super) struct Interweaving {
    source: Source,
    /// In the order declared, so that each depends only on those before it.
    effects: Vec<Effects>,
    /// For the coordinate of each scale, the positions in `effects` of those that it governs.
    governed: BTreeMap<usize, Vec<usize>>,
}

impl Interweaving {
    pub fn find(model: &Model) -> Option<Self> {
        let (mut effects, mut governed, parameters) =
            (Vec::new(), BTreeMap::<_, Vec<_>>::new(), model.space.parameters());
        for (index, law) in model.priors() {
            let Some(prior) = location_and_scale(law) else { continue };
            let coordinates = parameters[index].unconstrained.clone();
            if coordinates.len() < FEWEST_EFFECTS || governed.len() >= MOST_SCALES {
                continue;
            }
            let inputs = model.source.graph.inputs_of(&prior[1..]);
            let offsets = inputs.into_iter().filter_map(|input| Some(model.source.graph.input_range(input)?.start));
            let owner = |offset| &parameters[parameters.partition_point(|parameter| parameter.natural.end <= offset)];
            let scales = offsets.map(owner);
            let scales =
                scales.filter(|scale| !scale.support.is_discrete() && scale.unconstrained.len() <= LONGEST_SCALE);
            let scales: Vec<usize> = scales.flat_map(|scale| scale.unconstrained.clone()).take(MOST_SCALES).collect();
            if !scales.is_empty() {
                scales.into_iter().for_each(|scale| governed.entry(scale).or_default().push(effects.len()));
                effects.push((parameters[index].name.clone(), coordinates, prior));
            }
        }
        let mut source = (!effects.is_empty()).then(|| model.source.clone())?;
        let mut unconstrained = |nodes: [Id; 2]| source.graph.substitute(&nodes, &model.unconstrained.replacements);
        let with_prior =
            |(name, coordinates, prior)| Effects { name, coordinates, prior: Routine::new(unconstrained(prior)) };
        let effects = effects.into_iter().map(with_prior).collect();
        Some(Self { source, effects, governed })
    }

    pub fn names(&self) -> Vec<String> {
        self.effects.iter().map(|effects| effects.name.clone()).collect()
    }
}

fn location_and_scale(law: &Law<Id>) -> Option<[Id; 2]> {
    let Kind::Family(family) = &law.kind else { return None };
    let is_first = family.is::<NormalFamily>()
        || family.is::<LogNormalFamily>()
        || family.is::<CauchyFamily>()
        || family.is::<LaplaceFamily>()
        || family.is::<LogisticFamily>();
    let first = if is_first { 0 } else { family.is::<StudentTFamily>().then_some(1)? };
    Some([law.argument(first), law.argument(first + 1)])
}

impl Sampler for Interweaving {
    fn start(&self, target: &mut Target<'_>, _: Warmup) -> Result<Stage<'_>> {
        Ok(Stage::Fixed(Box::new(Rescaler::new(self, target.position().len()))))
    }

    fn describe(&self) -> String {
        format!("moves of the scales of {} with those effects", self.names().join(", "))
    }
}

struct Rescaler<'a> {
    hierarchies: &'a Interweaving,
    /// For each group of effects, its prior's program and the outputs before and after a move.
    priors: Vec<(Runner<'a>, [Vec<f64>; 2])>,
    proposed: Vec<f64>,
    gradient: Vec<f64>,
}

impl<'a> Rescaler<'a> {
    fn new(hierarchies: &'a Interweaving, dimension: usize) -> Self {
        let source = &hierarchies.source;
        let prior = |effects: &'a Effects| {
            (effects.prior.runner(source), [(); 2].map(|()| vec![0.0; effects.prior.len(source)]))
        };
        let (priors, zeros) = (hierarchies.effects.iter().map(prior).collect(), vec![0.0; dimension]);
        Self { hierarchies, priors, proposed: zeros.clone(), gradient: zeros }
    }

    /// Proposes `from` with the coordinate `scale` shifted, and each of its effects moved to keep
    /// `(effect - location) / scale` fixed. Returns the log Jacobian, `sum of ln(new scale / old scale)`.
    fn propose(&mut self, from: &[f64], scale: usize, shift: f64) -> f64 {
        let (to, mut log_jacobian) = (&mut self.proposed, 0.0);
        to.copy_from_slice(from);
        to[scale] += shift;
        for &index in self.hierarchies.governed.get(&scale).into_iter().flatten() {
            let (effects, (runner, [before, after])) = (&self.hierarchies.effects[index], &mut self.priors[index]);
            runner.evaluate(from, before);
            runner.evaluate(to, after);
            let locations = self.hierarchies.source.graph.size(effects.prior.outputs()[0]);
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

impl Kernel for Rescaler<'_> {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        let (scales, mut accepted) = (self.hierarchies.governed.keys(), false);
        for &scale in scales.clone().cycle().take(scales.len().max(FEWEST_TRIES)) {
            let (current, shift) =
                (target.log_density()?, rng.random_range(LOG_JUMP).exp() * rng.sample::<f64, _>(StandardNormal));
            let log_jacobian = self.propose(target.position(), scale, shift);
            // The next trajectory needs the gradient anyway.
            let log_density = target.evaluate_gradient(&self.proposed, &mut self.gradient);
            if self.gradient.iter().all(|slope| slope.is_finite()) && accepts(log_density - current + log_jacobian, rng)
            {
                target.move_with_gradient(&self.proposed, log_density, &self.gradient);
                accepted = true;
            }
        }
        Ok(Transition::of(accepted))
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::model::{HalfNormal, LogNormal, Normal, StudentT};

    /// With a symmetric shift, these two facts are detailed balance.
    #[test]
    fn a_move_is_undone_by_the_opposite_shift_and_has_the_stated_jacobian() {
        let model = Model::build(|m| {
            let (mu, tau) = (m.param("mu", Normal::new(0.0, 1.0)), m.params("tau", 2, HalfNormal::new(1.0)));
            let top = m.params("top", 4, StudentT::new(4.0, mu + tau.at(0), tau.sum()));
            m.params(
                "nested",
                5,
                LogNormal::new(top.gather(&[0, 1, 1, 2, 3]), tau.gather(&[0, 0, 1, 1, 1]) * top.at(0).exp()),
            );
        });
        let moves = Interweaving::find(&model.unwrap()).unwrap();
        let mut rescaler = Rescaler::new(&moves, 12);
        let from: Vec<f64> = (0..12).map(|k| f64::from(k + 1).sin()).collect();
        assert!(rescaler.hierarchies.governed.len() >= 2);
        for &scale in rescaler.hierarchies.governed.keys() {
            let (there, image) = (rescaler.propose(&from, scale, 0.7), rescaler.proposed.clone());
            let back = rescaler.propose(&image, scale, -0.7);
            assert!(
                (there + back).abs() < 1e-12 && from.iter().zip(&rescaler.proposed).all(|(a, b)| (a - b).abs() < 1e-12),
                "{scale}"
            );
            let jacobian = DMatrix::from_fn(12, 12, |row, column| {
                let mut moved = from.clone();
                moved[column] += 1e-7;
                rescaler.propose(&moved, scale, 0.7);
                (rescaler.proposed[row] - image[row]) * 1e7
            });
            assert!((jacobian.determinant().abs().ln() - there).abs() < 1e-5, "{scale}");
        }
    }
}
