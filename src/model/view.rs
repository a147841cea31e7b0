//! A built model in unconstrained space, with its transforms compiled into its programs.

use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Block, Evaluator, Point, Weights};

use super::blocks::Blocks;
use super::builder::Draft;
use super::built::ids;
use super::law::Interval;
use super::statement::Role;
use super::transform::{self, OwnBounds};
use super::{Expr, Model};
use crate::compiler::expr::with_graph;
use crate::compiler::graph::Id;
use crate::compiler::routine::{Differentiable, Routine, Runner};

/// The sums that have a program of their own. Any weighted density is made of at most three.
#[derive(Clone, Copy)]
enum Sum {
    Posterior,
    Joint,
    Prior,
    Likelihood,
    Jacobian,
}

/// The programs that take unconstrained coordinates.
#[derive(Clone)]
pub(crate) struct Unconstrained {
    /// In the order of [`Sum`].
    sums: [Differentiable; 5],
    recorded: Routine,
    /// The natural values.
    values: Routine,
    own_bounds: Vec<OwnBounds>,
    /// The ends of `own_bounds`, from natural coordinates.
    ends: Routine,
    /// Each parameter's natural input, and its value in terms of the unconstrained ones.
    pub replacements: Vec<(Id, Id)>,
    /// Each parameter's unconstrained input, and its log Jacobian.
    pub coordinates: Vec<(Id, Id)>,
}

fn substituted(outputs: &[Id], replacements: &[(Id, Id)]) -> Vec<Id> {
    with_graph(|graph| graph.substitute(outputs, replacements)).unwrap_or_default()
}

impl Unconstrained {
    pub fn new(draft: &Draft) -> Self {
        let (mut inputs, mut replacements, mut log_jacobians, mut own_bounds) = (vec![], vec![], vec![], vec![]);
        for (index, (parameter, &(natural, bounds))) in
            draft.space.parameters().iter().zip(&draft.parameters).enumerate()
        {
            let bounds = bounds.map(|bounds| {
                let ends = bounds.ends().map(Expr::id);
                own_bounds.push(OwnBounds { parameter: index, ends });
                let ends = substituted(&ends, &replacements);
                Interval::of(Expr::from_id(ends[0]), Expr::from_id(ends[1]))
            });
            let input = Expr::input(parameter.unconstrained.start, transform::coordinate_shape(parameter));
            let (value, log_jacobian) = transform::constrain(parameter, input, bounds);
            inputs.push(input);
            replacements.push((natural.id(), value.id()));
            log_jacobians.push(log_jacobian);
        }
        let statements = || draft.statements.iter().zip(draft.lasting_guards.iter().copied());
        let totals: Vec<Expr> = statements().map(|(statement, guard)| statement.total_with(guard)).collect();
        let [prior, likelihood] = draft.split(&totals);
        // Even an unweighted prior says where the likelihood is defined.
        let walls = statements().filter_map(|(statement, guard)| match statement.role {
            Role::Parameter(_) => guard,
            Role::PriorTerm => Some(statement.total_with(None).less(f64::MIN).select(f64::NEG_INFINITY, 0.0)),
            _ => None,
        });
        let guarded = walls.fold(likelihood, |sum, wall| sum + wall);
        let outputs = ids([prior, likelihood, guarded].into_iter().chain(draft.recorded.iter().copied()));
        let mut outputs = substituted(&outputs, &replacements);
        let recorded = outputs.split_off(3);
        let [prior, likelihood, guarded] = [0, 1, 2].map(|index| Expr::from_id(outputs[index]));
        let coordinates = inputs.iter().zip(&log_jacobians).map(|(input, log)| (input.id(), log.id())).collect();
        let (joint, jacobian) = (prior + likelihood, log_jacobians.into_iter().sum());
        let inputs = draft.continuous(inputs);
        Self {
            sums: [joint + jacobian, joint, prior, guarded, jacobian].map(|sum| Differentiable::new(sum.id(), &inputs)),
            recorded: Routine::new(recorded),
            values: Routine::new(replacements.iter().map(|&(_, value)| value).collect()),
            ends: Routine::new(own_bounds.iter().flat_map(|bounds| bounds.ends).collect()),
            own_bounds,
            replacements,
            coordinates,
        }
    }

    /// `nodes` as functions of the unconstrained coordinates. It works within a trace.
    pub fn of(&self, nodes: &[Id]) -> Vec<Id> {
        substituted(nodes, &self.replacements)
    }

    pub fn has_standard_transforms(&self) -> bool {
        self.own_bounds.is_empty()
    }

    /// The log posterior with its gradient.
    pub fn posterior(&self) -> &Routine {
        &self.sums[Sum::Posterior as usize].gradient
    }

    /// All that a sampler's draws come from.
    pub fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.sums.iter().flat_map(|sum| [&sum.value, &sum.gradient]).chain([&self.recorded, &self.values])
    }
}

/// One thread's [`Evaluator`] of a [`Model`].
pub(crate) struct View<'a> {
    model: &'a Model,
    values: [Runner<'a>; 5],
    gradients: [Runner<'a>; 5],
    recorded: Runner<'a>,
    natural_values: Runner<'a>,
    ends: Runner<'a>,
    blocks: Blocks<'a>,
    discrete: Vec<&'a Parameter>,
    natural: Vec<f64>,
    end_values: Vec<f64>,
    part_of_gradient: Vec<f64>,
}

impl Model {
    pub(crate) fn view(&self) -> View<'_> {
        let programs = &self.unconstrained;
        View {
            model: self,
            values: programs.sums.each_ref().map(|sum| sum.value.runner(&self.source)),
            gradients: programs.sums.each_ref().map(|sum| sum.gradient.runner(&self.source)),
            recorded: programs.recorded.runner(&self.source),
            natural_values: programs.values.runner(&self.source),
            ends: programs.ends.runner(&self.source),
            blocks: Blocks::new(self),
            discrete: self.space.parameters().iter().filter(|parameter| parameter.support.is_discrete()).collect(),
            natural: vec![0.0; self.space.len()],
            end_values: vec![0.0; programs.ends.len(&self.source)],
            part_of_gradient: vec![0.0; self.space.dimension()],
        }
    }
}

/// The sums that make up a weighted density, with their weights.
fn sums(Weights { prior, likelihood, jacobian }: Weights) -> impl Iterator<Item = (Sum, f64)> {
    let (joint, prior, likelihood) = if prior == likelihood { (prior, 0.0, 0.0) } else { (0.0, prior, likelihood) };
    let all = [(Sum::Joint, joint), (Sum::Prior, prior), (Sum::Likelihood, likelihood), (Sum::Jacobian, jacobian)];
    all.into_iter().filter(|&(_, weight)| weight != 0.0)
}

impl View<'_> {
    #[inline]
    fn has_stray_integer(&self, unconstrained: &[f64]) -> bool {
        self.discrete.iter().any(|it| !it.support.contains(&unconstrained[it.unconstrained.clone()]))
    }

    /// `value`, or minus infinity if it is undefined only because the point is excluded.
    #[inline]
    fn settled(&mut self, value: f64, unconstrained: &[f64]) -> f64 {
        if value < f64::INFINITY || !self.excludes(unconstrained) { value } else { f64::NEG_INFINITY }
    }

    #[cold]
    fn excludes(&mut self, unconstrained: &[f64]) -> bool {
        let mut natural = std::mem::take(&mut self.natural);
        self.constrain(unconstrained, &mut natural);
        self.natural = natural;
        self.model.excludes(&self.natural)
    }

    /// The terms that touch `block`, which the planner knows only under the standard transforms.
    fn of_block(&mut self, block: &Block, unconstrained: &[f64], gradient: Option<&mut [f64]>) -> f64 {
        let mut integers = block.parts().iter().filter(|part| part.support.is_discrete());
        let value = match gradient {
            _ if integers.any(|part| !part.support.contains(&unconstrained[part.unconstrained.clone()])) => {
                f64::NEG_INFINITY
            }
            _ if self.has_standard_transforms() => self.blocks.evaluate(block, unconstrained, gradient),
            Some(gradient) => self.gradient(unconstrained, Weights::POSTERIOR, gradient),
            None => self.log_density(unconstrained, Weights::POSTERIOR),
        };
        self.settled(value, unconstrained)
    }

    fn weighted_gradient(&mut self, unconstrained: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        let weighted = sums(weights).map(|(sum, weight)| {
            let value = self.gradients[sum as usize].gradient(unconstrained, &mut self.part_of_gradient);
            gradient.iter_mut().zip(&self.part_of_gradient).for_each(|(slope, part)| *slope += weight * part);
            weight * value
        });
        weighted.sum()
    }
}

impl Evaluator for View<'_> {
    fn log_density(&mut self, unconstrained: &[f64], weights: Weights) -> f64 {
        if self.has_stray_integer(unconstrained) {
            return f64::NEG_INFINITY;
        }
        let mut value = |sum: Sum| self.values[sum as usize].value(unconstrained);
        let value = match weights == Weights::POSTERIOR {
            true => value(Sum::Posterior),
            false => sums(weights).map(|(sum, weight)| weight * value(sum)).sum(),
        };
        self.settled(value, unconstrained)
    }

    fn gradient(&mut self, unconstrained: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        self.discrete.iter().for_each(|parameter| gradient[parameter.unconstrained.clone()].fill(0.0));
        if self.has_stray_integer(unconstrained) {
            return f64::NEG_INFINITY;
        }
        let value = match weights == Weights::POSTERIOR {
            true => self.gradients[Sum::Posterior as usize].gradient(unconstrained, gradient),
            false => self.weighted_gradient(unconstrained, weights, gradient),
        };
        self.settled(value, unconstrained)
    }

    fn gradient_cost(&self) -> Option<f64> {
        Some(self.model.unconstrained.posterior().program(&self.model.source).cost())
    }

    fn constrain(&mut self, unconstrained: &[f64], natural: &mut [f64]) -> f64 {
        if self.has_standard_transforms() {
            return self.model.whole.constrain(unconstrained, natural);
        }
        self.natural_values.evaluate(unconstrained, natural);
        self.values[Sum::Jacobian as usize].value(unconstrained)
    }

    fn unconstrain(&mut self, natural: &[f64], unconstrained: &mut [f64]) {
        let model = self.model;
        model.whole.unconstrain(natural, unconstrained);
        self.ends.evaluate(natural, &mut self.end_values);
        let mut rest = self.end_values.as_slice();
        for bounds in &model.unconstrained.own_bounds {
            let ends = bounds.ends.map(|end| rest.split_off(..model.source.graph.size(end)).unwrap_or_default());
            let parameter = &model.space.parameters()[bounds.parameter];
            let coordinates = &mut unconstrained[parameter.unconstrained.clone()];
            transform::unconstrain(parameter.support, ends, &natural[parameter.natural.clone()], coordinates);
        }
    }

    fn record(&mut self, point: &Point, recorded: &mut [f64]) {
        self.recorded.evaluate(&point.unconstrained, recorded);
    }

    fn stops_at_rounding(&self) -> bool {
        false
    }

    fn has_digits(&mut self, unconstrained: &[f64]) -> bool {
        self.model.has_digits(unconstrained)
    }

    fn block_log_density(&mut self, block: &Block, point: &Point, _: f64) -> f64 {
        self.of_block(block, &point.unconstrained, None)
    }

    fn block_gradient(&mut self, block: &Block, point: &mut Point, _: f64, gradient: &mut [f64]) -> f64 {
        self.of_block(block, &point.unconstrained, Some(gradient))
    }

    fn has_standard_transforms(&self) -> bool {
        self.model.unconstrained.has_standard_transforms()
    }
}
