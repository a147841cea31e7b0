//! The expression graph: an append-only list of nodes, each after its arguments.
//!
//! Adding a node shares it with an equal one, folds it if its arguments are data, and passes on
//! their faults. Nothing here changes a result by even a rounding; that is left to the passes.

// A new operation must be given its meaning everywhere, and never fall into a catch-all.
#![deny(clippy::wildcard_enum_match_arm)]

mod evaluate;
mod function;
mod indices;
mod labelling;
mod listing;
mod node;
mod primitive;
mod reference;
mod restrict;
mod scan;
mod shapes;
mod system;
mod unroll;

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
pub(crate) use function::{Function, Step, Summand};
pub(crate) use indices::Indices;
pub(crate) use labelling::{Coding, Labelling, Reliance, Target, is_same_column};
pub(crate) use node::{Bits, Id, Node, Op, WordHasher};
pub use primitive::{Arguments, Gradients, Operation, Primitive};
pub(crate) use primitive::{Custom, Joined, MOST_ARGUMENTS};
use priorwise_samplers::Shape;
pub(crate) use reference::Mismatch;
pub(crate) use scan::{Body, MAX_STATES};
pub(crate) use system::{DIRECTIONS, Dual, Instruction, Part, SLOPES, System, constant};

/// The most elements that one expression may have.
pub(crate) const MAX_ELEMENTS: usize = 1 << 30;

/// A fault if one expression of this shape would be too large.
pub(crate) fn check_size(shape: Shape) -> Result<(), String> {
    if shape.len() > MAX_ELEMENTS {
        return Err(format!("a {shape} is over the limit of {MAX_ELEMENTS} elements in one expression"));
    }
    Ok(())
}

/// A scalar if `len` is 1, and otherwise a vector.
pub(crate) fn flat(len: usize) -> Shape {
    if len == 1 { Shape::Scalar } else { Shape::Vector(len) }
}

/// New ids for some of a graph's nodes: in a list where they are many, and otherwise hashed.
pub(crate) enum Replacements {
    Dense(Vec<Id>),
    Sparse(FastMap<Id, Id>),
}

impl Replacements {
    /// For about `count` nodes of `graph`.
    pub(crate) fn new(graph: &Graph, count: usize) -> Self {
        if 16 * count > graph.len() {
            Self::Dense((0..graph.len()).map(Id::new).collect())
        } else {
            Self::Sparse(FastMap::default())
        }
    }

    pub(crate) fn set(&mut self, old: Id, new: Id) {
        match self {
            Self::Dense(list) => list[old.index()] = new,
            Self::Sparse(map) => _ = map.insert(old, new),
        }
    }

    /// The replacement, or else the node itself.
    pub(crate) fn get(&self, id: Id) -> Id {
        match self {
            Self::Dense(list) => list[id.index()],
            Self::Sparse(map) => *map.get(&id).unwrap_or(&id),
        }
    }
}

/// A hash map for keys that the library makes itself.
pub(crate) type FastMap<K, V> = HashMap<K, V, BuildHasherDefault<WordHasher>>;

/// Expressions over one flat vector of inputs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    /// For each node, the first few nodes that have it as their latest argument. Most searches for an
    /// equal node end here, in memory that was used a moment ago.
    successors: Vec<[Id; 4]>,
    by_hash: FastMap<u64, Id>,
    pub(crate) labelling: Labelling,
}

impl Graph {
    /// The number of nodes, which is above every [`Id::index`].
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn node(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }

    pub(crate) fn shape(&self, id: Id) -> Shape {
        self.node(id).shape
    }

    /// The number of elements of a node.
    pub(crate) fn size(&self, id: Id) -> usize {
        self.shape(id).len()
    }

    /// The elements of a node that depends on no input.
    pub(crate) fn values(&self, id: Id) -> Option<&[f64]> {
        let op = &self.node(id).op;
        if let Op::Number(number) = op {
            Some(&number.0)
        } else if let Op::Data(data) = op {
            Some(&data.0)
        } else {
            None
        }
    }

    /// What is wrong with a node, or with anything that it was made from.
    pub(crate) fn fault(&self, id: Id) -> Option<&str> {
        if let Op::Invalid(message) = &self.node(id).op { Some(message) } else { None }
    }

    pub(crate) fn number(&mut self, value: f64) -> Id {
        self.intern(Node::new(Op::Number(Bits([value])), &[], Shape::Scalar))
    }

    pub(crate) fn data(&mut self, values: Vec<f64>, shape: Shape) -> Id {
        let op = match values[..] {
            [value] => Op::Number(Bits([value])),
            _ => Op::Data(Arc::new(Bits(values))),
        };
        self.intern(Node::new(op, &[], shape))
    }

    /// The inputs from `offset` on.
    pub(crate) fn input(&mut self, offset: usize, shape: Shape) -> Id {
        self.add(Op::Input(offset), &[], shape)
    }

    pub(crate) fn invalid(&mut self, message: impl Into<String>) -> Id {
        self.intern(Node::new(Op::Invalid(Arc::new(message.into())), &[], Shape::Scalar))
    }

    /// An elementwise function of arguments that have one shape, or are scalars.
    pub(crate) fn map(&mut self, function: Function, args: &[Id]) -> Id {
        let shape = args.iter().map(|&arg| self.shape(arg)).find(|&shape| shape != Shape::Scalar);
        self.add(Op::Map(function), args, shape.unwrap_or(Shape::Scalar))
    }

    /// The elements of `source` at `indices`, which must be in range.
    pub(crate) fn gather(&mut self, source: Id, indices: Indices, shape: Shape) -> Id {
        if shape == self.shape(source) && indices == Indices::run(0, shape.len()) {
            return source;
        }
        self.add(Op::Gather(indices), &[source], shape)
    }

    /// A node whose shapes the caller has checked.
    pub(crate) fn add(&mut self, op: Op, args: &[Id], shape: Shape) -> Id {
        if let Some(fault) = self.first_fault(args) {
            return fault;
        }
        if let Err(reason) = check_size(shape) {
            return self.invalid(reason);
        }
        if let Op::Custom(custom) = &op
            && let scratch @ MAX_ELEMENTS.. = custom.primitive().scratch_len()
        {
            return self.invalid(format!("a primitive's `scratch_len` is {scratch}, but must be under {MAX_ELEMENTS}"));
        }
        if shape.is_empty() {
            return self.data(Vec::new(), shape);
        }
        if args.is_empty() || args.iter().any(|&arg| self.values(arg).is_none()) {
            return self.intern(Node::new(op, args, shape));
        }
        let arg = |position: usize| self.values(args[position]).unwrap_or_default();
        if let (Op::Map(function), Shape::Scalar) = (&op, shape) {
            return self.number(function.value(|position| arg(position)[0]));
        }
        let values = op.evaluated(&(0..args.len()).map(arg).collect::<Vec<_>>(), shape.len());
        self.data(values, shape)
    }

    /// The first of `args` that is a mistake.
    pub(crate) fn first_fault(&self, args: &[Id]) -> Option<Id> {
        args.iter().copied().find(|&arg| self.fault(arg).is_some())
    }

    fn intern(&mut self, node: Node) -> Id {
        let next = Id::new(self.nodes.len());
        let nodes = &self.nodes;
        let is_found = |known: Id| known == next || nodes[known.index()] == node;
        let claim = |place: &mut Id| {
            // The first node has no arguments, so its id marks a free place.
            if *place == Id::default() {
                *place = next;
            }
            *place
        };
        let near = node.args().iter().max().map_or(&mut [][..], |latest| &mut self.successors[latest.index()]);
        let found = near.iter_mut().map(claim).find(|&known| is_found(known)).or_else(|| {
            let hash = BuildHasherDefault::<WordHasher>::new().hash_one(&node);
            // A node that finds all its places taken by others is merely not shared.
            (0..4).map(|place| *self.by_hash.entry(hash ^ place).or_insert(next)).find(|&known| is_found(known))
        });
        let id = found.unwrap_or(next);
        if id == next {
            self.nodes.push(node);
            self.successors.push(Default::default());
        }
        id
    }

    /// The nodes that `outputs` are made from, themselves included, each after its arguments.
    pub(crate) fn reachable(&self, outputs: &[Id]) -> Vec<Id> {
        // One bit a node, so that many small programs can be cut from a large graph.
        let mut pending = vec![0u64; self.len().div_ceil(64)];
        let mark = |pending: &mut [u64], ids: &[Id]| {
            ids.iter().for_each(|id| pending[id.index() / 64] |= 1 << (id.index() % 64))
        };
        mark(&mut pending, outputs);
        let mut found = Vec::new();
        for word in (0..pending.len()).rev() {
            while let Some(bit) = pending[word].checked_ilog2() {
                pending[word] ^= 1 << bit;
                let id = Id::new(64 * word + bit as usize);
                mark(&mut pending, self.node(id).args());
                found.push(id);
            }
        }
        found.reverse();
        found
    }

    /// How often each node is an output or an argument of one of `nodes`.
    pub(crate) fn uses(&self, nodes: &[Id], outputs: &[Id]) -> Vec<u32> {
        let mut uses = vec![0; self.len()];
        nodes.iter().flat_map(|&id| self.node(id).args()).chain(outputs).for_each(|id| uses[id.index()] += 1);
        uses
    }

    /// The input nodes that `outputs` depend on.
    pub(crate) fn inputs_of(&self, outputs: &[Id]) -> Vec<Id> {
        let mut found = self.reachable(outputs);
        found.retain(|&id| matches!(self.node(id).op, Op::Input(_)));
        found
    }

    /// Where the elements of an input node lie among the inputs.
    pub(crate) fn input_range(&self, id: Id) -> Option<Range<usize>> {
        if let Op::Input(offset) = self.node(id).op { Some(offset..offset + self.size(id)) } else { None }
    }

    /// `outputs` with the first node of each pair replaced by the second, which has the same shape
    /// and is taken as it is.
    pub(crate) fn substitute(&mut self, outputs: &[Id], replacements: &[(Id, Id)]) -> Vec<Id> {
        let order = self.reachable(outputs);
        let mut replaced = Replacements::new(self, order.len());
        replacements.iter().for_each(|&(old, new)| replaced.set(old, new));
        let mut args = Vec::new();
        for id in order {
            let node = self.node(id);
            args.clear();
            args.extend(node.args().iter().map(|&arg| replaced.get(arg)));
            if args != node.args() && replaced.get(id) == id {
                let new = self.add(node.op.clone(), &args, node.shape);
                replaced.set(id, new);
            }
        }
        outputs.iter().map(|&id| replaced.get(id)).collect()
    }
}

impl Op {
    /// The `len` elements of a node with these arguments. Leaves have none to compute.
    pub(crate) fn evaluated(&self, args: &[&[f64]], len: usize) -> Vec<f64> {
        let mut values = vec![0.0; len];
        self.evaluate(
            Level::new(),
            &|position| args.get(position).copied().unwrap_or_default(),
            &mut values,
            &mut vec![0.0; self.scratch_len()],
        );
        values
    }
}
