//! Blocked Gibbs sampling of a network (Jensen, Kjaerulff and Kong, 1995).

mod blocks;
mod start;
mod ties;

use std::borrow::Cow;
use std::sync::OnceLock;

use blocks::{Plan, Update};
use priorwise_samplers::error::{Result, check_fits};
use priorwise_samplers::kernel::{Kernel, Sampler, Stage, Transition, Warmup};
use priorwise_samplers::random::draw_weighted;
use priorwise_samplers::{Block, InferenceError, Stream, Support, Target, Weights};
use rand::RngExt;

use super::FactorGraph;
use super::exact::Tables;
use super::factor::{Factor, Potential, exponentiate};
use crate::math::Real;

const MOST_CELLS: usize = 1 << 22;

/// The sampler that a network gets by default.
///
/// Each block is drawn jointly on its own junction tree. A connected part that fits one block gives
/// independent draws. A wider part is divided, keeping together first the variables that zeros
/// tie, and then those that small entries tie. It also gets a Metropolis move that shifts all its
/// states at once, which carries an Ising or Potts model between its phases.
///
/// If zeros tie more variables than a block holds, and the sweep cannot be shown to reach every
/// case, the run does not count as converged.
#[derive(Clone, Debug)]
pub struct NetworkGibbs<'a> {
    graph: &'a FactorGraph,
    most_cells: usize,
    /// Known once a chain has started, since it depends on the block that this sampler is given.
    doubt: OnceLock<String>,
}

impl<'a> NetworkGibbs<'a> {
    /// The sampler for this model, with its evidence.
    pub fn new(graph: &'a FactorGraph) -> Self {
        Self { graph, most_cells: MOST_CELLS, doubt: OnceLock::new() }
    }

    /// The most cells in the junction tree of one block; 2^22 by default.
    pub fn most_cells(self, most_cells: usize) -> Self {
        Self { most_cells, ..Self::new(self.graph) }
    }
}

impl Sampler for NetworkGibbs<'_> {
    fn start(&self, target: &mut Target<'_>, _: Warmup) -> Result<Stage<'_>> {
        let graph = self.graph;
        let supports = graph.free.iter().map(|&variable| Support::Integers(0, graph.size(variable) as i64 - 1));
        if !Block::whole(target.space()).supports().eq(supports) {
            let fault = "`NetworkGibbs` was made for another model, or for other evidence, than the one being sampled";
            return Err(InferenceError::InvalidInput(fault.into()));
        }
        let mut variables: Vec<usize> = target.block().natural_indices().map(|place| graph.free[place]).collect();
        variables.sort_unstable();
        let plan = Plan::new(graph, &variables, self.most_cells as f64, target.weights() != Weights::POSTERIOR);
        if let Some(doubt) = &plan.doubt {
            self.doubt.get_or_init(|| doubt.clone());
        }
        let trees = || {
            plan.updates
                .iter()
                .filter_map(|update| if let Update::Block { tree, .. } = update { Some(tree) } else { None })
        };
        check_fits(1.5 * trees().map(|tree| tree.cells() as f64).sum::<f64>(), || "the blocks of this network".into())?;
        Ok(Stage::Fixed(Box::new(Sweeper {
            graph,
            tables: trees().map(|tree| (tree.tables(), false)).collect(),
            plan,
            factors: Cow::Borrowed(&graph.factors),
            weights: Weights::POSTERIOR,
            states: graph.observed_states(),
            conditional: vec![0.0; graph.variables.sizes.iter().copied().max().unwrap_or(0)],
        })))
    }

    fn describe(&self) -> String {
        format!("Gibbs in blocks of up to {} cells", self.most_cells)
    }

    fn doubt(&self) -> Option<String> {
        self.doubt.get().cloned()
    }
}

struct Sweeper<'a> {
    graph: &'a FactorGraph,
    plan: Plan,
    /// Each block's tables, and whether they are up to date, as those of a closed block stay until `weights` change.
    tables: Vec<(Tables, bool)>,
    /// The factors for blocks, raised to `weights`.
    factors: Cow<'a, [Factor]>,
    weights: Weights,
    states: Vec<usize>,
    conditional: Vec<f64>,
}

impl Kernel for Sweeper<'_> {
    fn step(&mut self, target: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        if target.weights() != self.weights {
            self.temper(target.weights());
        }
        target.edit(|point| {
            self.graph
                .free
                .iter()
                .zip(&point.natural)
                .for_each(|(&variable, &value)| self.states[variable] = value as usize);
            self.sweep(rng);
            self.graph.write_free(&self.states, &mut point.natural);
            point.unconstrained.copy_from_slice(&point.natural);
            Ok(Transition::EXACT)
        })
    }
}

impl Sweeper<'_> {
    fn temper(&mut self, weights: Weights) {
        self.weights = weights;
        if self.tables.is_empty() {
            return;
        }
        let tempered = |(index, factor): (usize, &Factor)| {
            let power = power(self.graph, index, weights);
            let logs = factor.potential.logs.iter().map(|&log| power.mul_no_nan(log)).collect();
            Factor { axes: factor.axes.clone(), potential: Potential::of_logs(logs) }
        };
        self.factors = self.graph.factors.iter().enumerate().map(tempered).collect();
        self.tables.iter_mut().for_each(|(_, is_ready)| *is_ready = false);
    }

    fn sweep(&mut self, rng: &mut Stream) {
        let Self { graph, plan, tables, factors, weights, states, conditional } = self;
        let log_product = |factors: &[usize], states: &[usize]| -> f64 {
            let term = |&factor: &usize| {
                power(graph, factor, *weights).mul_no_nan(graph.factors[factor].log_at(|variable| states[variable]))
            };
            factors.iter().map(term).sum()
        };
        let mut tables = tables.iter_mut();
        for update in &plan.updates {
            match update {
                &Update::Site(variable) => {
                    let conditional = &mut conditional[..graph.size(variable)];
                    for (state, log) in conditional.iter_mut().enumerate() {
                        states[variable] = state;
                        *log = log_product(&graph.incident[variable], states);
                    }
                    exponentiate(conditional);
                    states[variable] = draw_weighted(conditional.iter().copied(), 1.0, rng);
                }
                Update::Block { tree, is_closed } => {
                    let Some((tables, is_ready)) = tables.next() else { continue };
                    if !*is_ready && tree.sum(factors, states, tables) == f64::NEG_INFINITY {
                        // Only a particle that tempering has left with no weight stands at such a case.
                        continue;
                    }
                    *is_ready = *is_closed;
                    tree.draw(tables, states, rng);
                }
                Update::Shift { variables, factors } => {
                    // Up and down are equally likely, so the proposal is symmetric whatever the sizes.
                    let step =
                        rng.random_range(0..graph.size(variables[0])) as isize * if rng.random() { 1 } else { -1 };
                    let shift = |states: &mut [usize], step: isize| {
                        for &variable in variables {
                            states[variable] =
                                (states[variable] as isize + step).rem_euclid(graph.size(variable) as isize) as usize;
                        }
                    };
                    if step != 0 {
                        let before = log_product(factors, states);
                        shift(states, step);
                        if rng.random::<f64>().ln() >= log_product(factors, states) - before {
                            shift(states, -step);
                        }
                    }
                }
            }
        }
    }
}

/// What a factor is raised to.
#[inline]
fn power(graph: &FactorGraph, factor: usize, weights: Weights) -> f64 {
    if graph.is_prior(factor) { weights.prior } else { weights.likelihood }
}
