//! A graph that simplifies each node as it is added: the rules that move elements about.
//!
//! Shapes no longer matter here. A node of one element is a scalar, and any other a vector.

use std::ops::{Deref, DerefMut, Range};

use priorwise_samplers::Shape;

use super::Sweep;
use super::differentiate::Zeros;
use super::rewrite::Rewrite::*;
use crate::compiler::graph::{FastMap, Function, Graph, Id, Indices, Op, flat};

/// Vectors up to this length are cheaper as scalars.
pub(super) const UNROLLED: usize = 3;

/// How many rules may be applied within one another, which keeps the stack shallow on any graph.
const MAX_DEPTH: usize = 24;

/// The most parts of a concatenation that are searched for a slice.
const MAX_SEARCHED: usize = 16;

#[derive(Default)]
pub(super) struct Simplifier {
    graph: Graph,
    depth: usize,
    /// How the chain rule treats a product of 0 and infinity.
    pub(super) zeros: Zeros,
    /// The simple logarithms of gathered vectors, so that each element's costs no pass over the vector.
    pub(super) logarithms: FastMap<Id, Option<Id>>,
}

impl Deref for Simplifier {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Simplifier {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}

impl AsRef<Graph> for Simplifier {
    fn as_ref(&self) -> &Graph {
        self
    }
}

impl Simplifier {
    pub(super) fn into_graph(self) -> Graph {
        self.graph
    }

    /// Drops the nodes that `outputs` do not need, once they are a third of all. A rewrite early in a long recursion
    /// remakes all that follows it.
    pub(super) fn collect_garbage(&mut self, mut outputs: Vec<Id>) -> Vec<Id> {
        if 3 * self.reachable(&outputs).len() < 2 * self.len() {
            (self.graph, outputs) = super::pruned(&self.graph, &outputs);
            self.logarithms.clear();
        }
        outputs
    }

    /// Sweeps `rule` over what `outputs` need.
    pub(super) fn sweep(&mut self, outputs: &[Id], rule: impl FnMut(&mut Self, &Sweep, Id) -> Option<Id>) -> Sweep {
        let mut sweep = Sweep::new(self, outputs);
        sweep.run(self, Self::remake, rule);
        sweep
    }

    pub(super) fn remake(&mut self, op: Op, args: &[Id], shape: Shape) -> Id {
        self.make(op, args, shape.len())
    }

    /// The simplest known form of a node with `len` elements.
    pub(super) fn make(&mut self, op: Op, args: &[Id], len: usize) -> Id {
        if self.depth < MAX_DEPTH && len > 0 && !args.iter().all(|&arg| self.is_constant(arg)) {
            self.depth += 1;
            let simpler = self.simpler(&op, args, len);
            self.depth -= 1;
            if let Some(simpler) = simpler {
                return self.spread(simpler, len);
            }
        }
        // A function of scalars is a scalar, which is then repeated.
        let widest = args.iter().map(|&arg| self.size(arg)).max().filter(|_| matches!(op, Op::Map(_)));
        let result = self.add(op, args, flat(widest.unwrap_or(len).min(len)));
        self.spread(result, len)
    }

    pub(super) fn apply(&mut self, function: Function, args: &[Id]) -> Id {
        let len = args.iter().map(|&arg| self.size(arg)).max().unwrap_or(1);
        self.make(Op::Map(function), args, len)
    }

    pub(super) fn constant(&mut self, values: Vec<f64>) -> Id {
        let shape = flat(values.len());
        self.data(values, shape)
    }

    pub(super) fn pick(&mut self, source: Id, indices: Indices) -> Id {
        let len = indices.len();
        self.make(Op::Gather(indices), &[source], len)
    }

    /// The element at `index`, or a scalar itself.
    pub(super) fn element(&mut self, source: Id, index: usize) -> Id {
        if self.size(source) == 1 { source } else { self.pick(source, Indices::run(index, 1)) }
    }

    pub(super) fn concat(&mut self, parts: &[Id]) -> Id {
        let len = parts.iter().map(|&part| self.size(part)).sum();
        self.make(Op::Concat, parts, len)
    }

    pub(super) fn total(&mut self, vector: Id) -> Id {
        self.make(Op::Sum, &[vector], 1)
    }

    /// A scalar repeated to `len` elements, or a vector of that length itself.
    pub(super) fn spread(&mut self, id: Id, len: usize) -> Id {
        if self.size(id) == len { id } else { self.add(Op::Gather(Indices::stride(0, 0, len)), &[id], flat(len)) }
    }

    /// The scalar that a vector repeats, or else the node itself.
    pub(super) fn narrowed(&mut self, id: Id) -> Id {
        match (self.gathered(id), self.values(id)) {
            (Some((source, _)), _) if self.size(source) == 1 => source,
            (_, Some(&[first, ref rest @ ..]))
                if !rest.is_empty() && rest.iter().all(|x| x.to_bits() == first.to_bits()) =>
            {
                self.number(first)
            }
            _ => id,
        }
    }

    /// An equal node, or the scalar that it repeats.
    fn simpler(&mut self, op: &Op, args: &[Id], len: usize) -> Option<Id> {
        match *op {
            Op::Map(function) => self.simpler_map(function, args, len),
            Op::Gather(ref indices) => self.simpler_gather(args[0], indices),
            Op::Scatter(ref indices) => self.simpler_scatter(args[0], indices, len),
            Op::Concat => self.simpler_concat(args),
            Op::Sum => self.simpler_sum(args[0]),
            Op::Greatest if self.size(args[0]) == 1 => GreatestOfOne.gives(args[0]),
            Op::Product { rows, is_transposed } => self.simpler_product([args[0], args[1]], rows, is_transposed, len),
            Op::Recurrence { is_reversed: false } if len <= UNROLLED => {
                let mut states = vec![args[0]];
                for step in 0..len {
                    let [factor, term] = [args[1], args[2]].map(|arg| self.element(arg, step));
                    let kept = self.times(factor, states[step]);
                    states.push(self.plus(kept, term));
                }
                UnrollRecurrence.gives(self.concat(&states[1..]))
            }
            Op::Recurrence { .. } if self.narrowed(args[1]) != args[1] => {
                let factor = self.narrowed(args[1]);
                RepeatedFactor.gives(self.make(op.clone(), &[args[0], factor, args[2]], len))
            }
            Op::Recurrence { .. } if self.as_number(args[0]) == Some(0.0) => self.hoist_scale(op, args, 2, len),
            Op::Number(_)
            | Op::Data(_)
            | Op::Input(_)
            | Op::Invalid(_)
            | Op::Placeholder(_)
            | Op::Lookup
            | Op::ScatterAdd
            | Op::SumOf(_)
            | Op::Greatest
            | Op::ChainProduct { .. }
            | Op::Cholesky(_)
            | Op::CholeskyPullBack(_)
            | Op::Solve { .. }
            | Op::Recurrence { .. }
            | Op::Scan(_)
            | Op::Custom(_)
            | Op::CustomPullBack(..) => None,
        }
    }

    /// Takes a scalar factor out of an argument in which the operation is linear.
    fn hoist_scale(&mut self, op: &Op, args: &[Id], position: usize, len: usize) -> Option<Id> {
        let scaled = self.scaled(args[position])?;
        let mut args = args.to_vec();
        args[position] = scaled.rest;
        let result = self.make(op.clone(), &args, len);
        FactorOutOfLinear.gives(self.rescale(scaled, result))
    }

    fn simpler_map(&mut self, function: Function, args: &[Id], len: usize) -> Option<Id> {
        if len == 1 {
            return self.algebraic(function, args);
        }
        let narrowed: Vec<Id> = args.iter().map(|&arg| self.narrowed(arg)).collect();
        if narrowed != args || args.iter().all(|&arg| self.size(arg) == 1) {
            return RepeatedArgument.gives(self.apply(function, &narrowed));
        }
        if len <= UNROLLED {
            let elements = (0..len).map(|index| {
                let args: Vec<Id> = args.iter().map(|&arg| self.element(arg, index)).collect();
                self.apply(function, &args)
            });
            let elements: Vec<Id> = elements.collect();
            return UnrollFunction.gives(self.concat(&elements));
        }
        self.before_gather(function, args, len).or_else(|| self.algebraic(function, args))
    }

    /// Applies a function once for each group, where its arguments are all gathered alike.
    fn before_gather(&mut self, function: Function, args: &[Id], len: usize) -> Option<Id> {
        let first = *args.iter().find(|&&arg| self.size(arg) > 1)?;
        let (source, indices) = self.gathered(first).filter(|&(source, _)| self.size(source) < len)?;
        let ungathered = |&arg: &Id| match self.gathered(arg) {
            _ if self.size(arg) == 1 => Some(arg),
            Some((other, own)) if self.size(other) == self.size(source) && own == indices => Some(other),
            _ => None,
        };
        let (sources, indices) = (args.iter().map(ungathered).collect::<Option<Vec<Id>>>()?, indices.clone());
        let groups = self.apply(function, &sources);
        FunctionBeforeGather.gives(self.pick(groups, indices))
    }

    fn simpler_gather(&mut self, source: Id, indices: &Indices) -> Option<Id> {
        let len = indices.len();
        if self.size(source) == 1 || *indices == Indices::run(0, self.size(source)) {
            return GatherAll.gives(source);
        }
        if let Some((inner, inner_indices)) = self.gathered(source) {
            return GatherOfGather.gives(self.pick(inner, inner_indices.then(indices)));
        }
        if let Indices::Stride { start, step: 0, .. } = *indices {
            return GatherOfOne.gives(self.element(source, start as usize));
        }
        if len > 1 && len <= UNROLLED && (indices.run_start().is_none() || self.node(source).op == Op::Concat) {
            let elements: Vec<Id> = indices.iter().map(|index| self.element(source, index)).collect();
            return UnrollGather.gives(self.concat(&elements));
        }
        let mut start = indices.run_start().filter(|_| self.node(source).op == Op::Concat)?;
        let parts = self.node(source).args();
        if len == 1 && parts.len() == self.size(source) {
            return SliceOfConcat.gives(parts[start]);
        }
        for &part in parts.iter().take(MAX_SEARCHED) {
            if start + len <= self.size(part) {
                return SliceOfConcat.gives(self.pick(part, Indices::run(start, len)));
            }
            start = start.checked_sub(self.size(part))?;
        }
        None
    }

    fn simpler_scatter(&mut self, source: Id, indices: &Indices, len: usize) -> Option<Id> {
        match indices.run_start() {
            _ if len == 1 => ScatterIntoOne.gives(self.total(source)),
            Some(start) => ScatterIntoRange.gives(self.laid_out(&[(start, source)], len)),
            None if self.narrowed(source) != source => {
                let (scalar, ones) = (self.narrowed(source), self.constant(vec![1.0; indices.len()]));
                let counts = self.make(Op::Scatter(indices.clone()), &[ones], len);
                ScatterOfRepeat.gives(self.apply(Function::MULTIPLY_NO_NAN, &[counts, scalar]))
            }
            None => {
                // A place that receives nothing stays 0, even if the factor is infinite.
                self.scaled(source)?;
                let mut is_hit = vec![false; len];
                indices.iter().for_each(|index| is_hit[index] = true);
                is_hit
                    .iter()
                    .all(|&is_hit| is_hit)
                    .then(|| self.hoist_scale(&Op::Scatter(indices.clone()), &[source], 0, len))?
            }
        }
    }

    /// A vector of `len` with each part at its offset, and zeros between. They ascend, and do not overlap.
    pub(super) fn laid_out(&mut self, parts: &[(usize, Id)], len: usize) -> Id {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (start, part) in parts.iter().map(|&(start, part)| (start, Some(part))).chain([(len, None)]) {
            if start > end {
                pieces.push(self.constant(vec![0.0; start - end]));
            }
            pieces.extend(part);
            end = start + part.map_or(0, |part| self.size(part));
        }
        self.concat(&pieces)
    }

    fn simpler_concat(&mut self, parts: &[Id]) -> Option<Id> {
        if let [only] = *parts {
            return ConcatOfOne.gives(only);
        }
        // Neighbouring slices of one source are one slice.
        type Slice = (Id, Range<usize>);
        let mut spans: Vec<(Id, Option<Slice>)> = Vec::new();
        for &part in parts {
            let slice = self.gathered(part).filter(|&(source, _)| self.node(source).op != Op::Concat);
            let slice = slice
                .and_then(|(source, indices)| indices.run_start().map(|start| (source, start..start + indices.len())));
            match (spans.last_mut(), slice) {
                (Some((_, Some((source, span)))), Some((own, next))) if *source == own && span.end == next.start => {
                    span.end = next.end
                }
                (_, slice) => spans.push((part, slice)),
            }
        }
        if spans.len() == parts.len() {
            return None;
        }
        let joined = spans.into_iter().map(|(part, slice)| {
            slice.map_or(part, |(source, span)| self.pick(source, Indices::run(span.start, span.len())))
        });
        let joined: Vec<Id> = joined.collect();
        AdjacentSlices.gives(self.concat(&joined))
    }

    fn simpler_sum(&mut self, vector: Id) -> Option<Id> {
        let (len, scalar) = (self.size(vector), self.narrowed(vector));
        if self.size(scalar) == 1 {
            return SumOfRepeat.gives(self.times_number(len as f64, scalar));
        }
        let parts: Vec<Id> = match self.node(vector) {
            _ if len <= UNROLLED => (0..len).map(|index| self.element(vector, index)).collect(),
            node if node.op == Op::Concat && node.args().len() <= UNROLLED => node.args().to_vec(),
            _ => return self.hoist_scale(&Op::Sum, &[vector], 0, 1),
        };
        let totals: Vec<Id> = parts.into_iter().map(|part| self.total(part)).collect();
        UnrollSum.gives(self.plus_all(totals))
    }

    fn simpler_product(&mut self, args: [Id; 2], rows: usize, is_transposed: bool, len: usize) -> Option<Id> {
        let [left, right] = args;
        let columns = self.size(left) / rows;
        if self.size(left) == 1 || self.size(right) == 1 {
            return ScalarProduct.gives(self.times(left, right));
        }
        if len == 1 {
            let products = self.times(left, right);
            return ScalarProduct.gives(self.total(products));
        }
        // `W' x` takes a horizontal SIMD sum for each column of `W`, which is slow for short columns. With the
        // transpose stored it needs none.
        if is_transposed && self.is_constant(left) && rows <= 64 && rows <= 2 * columns {
            let transposed = self.pick(left, Indices::transposing(rows, columns));
            return StoredTranspose.gives(self.make(
                Op::Product { rows: columns, is_transposed: false },
                &[transposed, right],
                len,
            ));
        }
        let op = Op::Product { rows, is_transposed };
        let is_right_longer = self.size(right) >= len;
        self.hoist_scale(&op, &args, 0, len)
            .or_else(|| is_right_longer.then(|| self.hoist_scale(&op, &args, 1, len))?)
    }
}
