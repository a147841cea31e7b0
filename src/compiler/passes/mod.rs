//! From a traced graph to the cheapest equivalent one, gradient included.
//!
//! The passes reassociate sums and products, so results move by roundings. They may also give a
//! number where the traced formula gave NaN, as in the square of a square root.

// A new operation must be given its meaning everywhere, and never fall into a catch-all.
#![deny(clippy::wildcard_enum_match_arm)]

mod differentiate;
mod lower;
mod reroll;
pub(crate) mod rewrite;
mod rows;
mod rules;
mod simplify;
mod statistics;
mod sums;

use std::ops::Range;

pub(super) use differentiate::Zeros;
use priorwise_samplers::Shape;
use simplify::Simplifier;

use super::graph::{Function, Graph, Id, Indices, Op, Replacements};
use super::program::Options;

/// The nodes that `outputs` need, in a graph of their own where loops over rows have become vectors.
pub(super) fn extract(source: &Graph, outputs: &[Id]) -> (Graph, Vec<Id>) {
    let (mut graph, copied) = pruned(source, outputs);
    let outputs = reroll::reroll(&mut graph, &copied);
    graph.check_shapes("re-rolling", &outputs);
    // The graph may be kept, and the scalar rows are most of it.
    if outputs == copied { (graph, outputs) } else { pruned(&graph, &outputs) }
}

fn pruned(source: &Graph, outputs: &[Id]) -> (Graph, Vec<Id>) {
    let mut graph = Graph::default();
    let outputs = copy(source, outputs, |op, args, shape| graph.add(op, args, shape));
    (graph, outputs)
}

/// A graph of flat vectors, and `outputs` in it. Where ranges of the input are given, the one output is followed by
/// its gradient with respect to each.
pub(super) fn optimise(
    source: &Graph,
    outputs: &[Id],
    inputs: Option<(&[Range<usize>], Zeros)>,
    options: Options,
) -> (Graph, Vec<Id>) {
    let mut graph = Simplifier::default();
    let mut outputs = copy(source, outputs, |op, args, shape| graph.remake(op, args, shape));
    graph.check_shapes("simplifying", &outputs);
    outputs = graph.distribute_sums(&outputs, inputs.is_some(), options.sufficient_statistics);
    graph.check_shapes("distributing sums", &outputs);
    if let Some((inputs, zeros)) = inputs {
        let inputs: Vec<Id> = inputs.iter().map(|range| graph.make(Op::Input(range.start), &[], range.len())).collect();
        graph.zeros = zeros;
        outputs.extend(graph.differentiate(outputs[0], &inputs));
        graph.check_shapes("differentiating", &outputs);
    }
    outputs = graph.collect_garbage(outputs);
    outputs = graph.share_exponentials(&outputs);
    graph.check_shapes("sharing exponentials", &outputs);
    outputs = graph.distribute_sums(&outputs, inputs.is_some(), false);
    graph.check_shapes("distributing the gradient's sums", &outputs);
    outputs = graph.collect_garbage(outputs);
    outputs = graph.fuse(&outputs);
    graph.check_shapes("fusing", &outputs);
    outputs = graph.collect_garbage(outputs);
    (graph.into_graph(), outputs)
}

/// Makes the nodes that `outputs` need anew, in another graph.
fn copy(source: &Graph, outputs: &[Id], mut make: impl FnMut(Op, &[Id], Shape) -> Id) -> Vec<Id> {
    let order = source.reachable(outputs);
    let mut copies = Replacements::new(source, order.len());
    let mut args = Vec::new();
    for id in order {
        let node = source.node(id);
        args.clear();
        args.extend(node.args().iter().map(|&arg| copies.get(arg)));
        copies.set(id, make(node.op.clone(), &args, node.shape));
    }
    outputs.iter().map(|&id| copies.get(id)).collect()
}

/// One pass over the nodes that some outputs need, with the replacement of each so far.
struct Sweep {
    order: Vec<Id>,
    uses: Vec<u32>,
    replaced: Vec<Id>,
}

impl Sweep {
    fn new(graph: &Graph, outputs: &[Id]) -> Self {
        let order = graph.reachable(outputs);
        Self { uses: graph.uses(&order, outputs), order, replaced: (0..graph.len()).map(Id::new).collect() }
    }

    fn has_one_use(&self, id: Id) -> bool {
        self.uses[id.index()] == 1
    }

    fn now(&self, id: Id) -> Id {
        self.replaced[id.index()]
    }

    /// Replaces each node by what `rule` gives, or else by itself on its arguments' replacements.
    fn run<G: AsRef<Graph>>(
        &mut self,
        graph: &mut G,
        remake: fn(&mut G, Op, &[Id], Shape) -> Id,
        mut rule: impl FnMut(&mut G, &Self, Id) -> Option<Id>,
    ) {
        let mut args = Vec::new();
        for &id in &self.order {
            self.replaced[id.index()] = rule(graph, self, id).unwrap_or_else(|| {
                let node = graph.as_ref().node(id);
                args.clear();
                args.extend(node.args().iter().map(|&arg| self.now(arg)));
                if args == node.args() {
                    return id;
                }
                let (op, shape) = (node.op.clone(), node.shape);
                remake(graph, op, &args, shape)
            });
        }
    }

    fn all_now(&self, ids: &[Id]) -> Vec<Id> {
        ids.iter().map(|&id| self.now(id)).collect()
    }
}

impl AsRef<Graph> for Graph {
    fn as_ref(&self) -> &Graph {
        self
    }
}

impl Graph {
    /// The arguments of a node that applies `function`.
    fn applied<const N: usize>(&self, function: Function, id: Id) -> Option<[Id; N]> {
        let node = self.node(id);
        matches!(node.op, Op::Map(own) if own == function).then(|| node.args().try_into().ok())?
    }

    /// The value of a constant of one element.
    fn as_number(&self, id: Id) -> Option<f64> {
        self.values(id).and_then(|values| <[f64; 1]>::try_from(values).ok()).map(|[value]| value)
    }

    fn is_constant(&self, id: Id) -> bool {
        self.values(id).is_some()
    }

    /// The source and the positions of a gather.
    fn gathered(&self, id: Id) -> Option<(Id, &Indices)> {
        let node = self.node(id);
        if let Op::Gather(indices) = &node.op { Some((node.args()[0], indices)) } else { None }
    }

    /// The vector of a sum.
    fn summed(&self, id: Id) -> Option<Id> {
        let node = self.node(id);
        (node.op == Op::Sum).then(|| node.args()[0])
    }
}
