//! The kinds of node, and how equal nodes are recognised.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use priorwise_samplers::Shape;

use super::{Body, Custom, Function, Indices, Summand};

/// A node's place in its graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u32);

impl Id {
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node computes. Every value is a flat slice, and matrices are stored by column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// A constant of one element.
    Number(Bits<[f64; 1]>),
    /// A constant of any other length.
    Data(Arc<Bits<Vec<f64>>>),
    /// The inputs from this offset on.
    Input(usize),
    /// A mistake in the model. Whatever is made from this node is this node.
    Invalid(Arc<String>),
    /// A state or a per-step input, while the body of a scan is being traced.
    Placeholder(Id),
    /// An elementwise function. Arguments of one element are repeated.
    Map(Function),
    /// `result[i] = source[indices[i]]`.
    Gather(Indices),
    /// `result[indices[i]] += source[i]`, from zeros.
    Scatter(Indices),
    /// `result[i] = table[positions[i]]` for the arguments `table` and `positions`; NaN out of range.
    Lookup,
    /// `result[positions[i]] += source[i]` for the arguments `source` and `positions`.
    ScatterAdd,
    /// The arguments end to end. None is empty.
    Concat,
    /// The sum of all elements.
    Sum,
    /// The sum of an elementwise function of the arguments, as fused by the last pass.
    SumOf(Summand),
    /// The greatest element. It only shifts exponentials, so it has no derivative.
    Greatest,
    /// The first argument, a matrix with `rows` rows, or its transpose, times the second.
    Product { rows: usize, is_transposed: bool },
    /// The same, with each product of two elements a [`Function::Chain`].
    ChainProduct { rows: usize, is_transposed: bool },
    /// The lower Cholesky factor of a matrix of this order, read from its lower triangle.
    Cholesky(usize),
    /// The gradient of that matrix, from the factor and the factor's gradient.
    CholeskyPullBack(usize),
    /// Solves the first argument, a lower triangle of this order, or its transpose, for the second.
    Solve { order: usize, is_transposed: bool },
    /// `result[t] = factor[t] * result[t - 1] + term[t]` for the arguments `initial`, `factor` and
    /// `term`. A factor of one element is repeated.
    Recurrence { is_reversed: bool },
    /// Any other recursion, with one column for each state.
    Scan(Arc<Body>),
    /// A [`Primitive`](super::Primitive).
    Custom(Custom),
    /// The gradients of the arguments whose bits are set, end to end: from the result, the result's
    /// gradient and the arguments.
    CustomPullBack(Custom, u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) op: Op,
    args: Args,
    pub(crate) shape: Shape,
}

/// Arguments, held without an allocation where they are few.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Args {
    Few(u8, [Id; 4]),
    Many(Box<[Id]>),
}

impl Node {
    pub(crate) fn new(op: Op, args: &[Id], shape: Shape) -> Self {
        let args = match args.len() {
            len @ ..=4 => Args::Few(len as u8, std::array::from_fn(|k| args.get(k).copied().unwrap_or_default())),
            _ => Args::Many(args.into()),
        };
        Self { op, args, shape }
    }

    pub(crate) fn args(&self) -> &[Id] {
        match &self.args {
            Args::Few(len, args) => &args[..usize::from(*len)],
            Args::Many(args) => args,
        }
    }
}

/// Numbers that are equal when their bits are.
#[derive(Clone, Debug)]
pub(crate) struct Bits<T>(pub(crate) T);

impl<T: AsRef<[f64]>> PartialEq for Bits<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().iter().map(|x| x.to_bits()).eq(other.0.as_ref().iter().map(|x| x.to_bits()))
    }
}

impl<T: AsRef<[f64]>> Eq for Bits<T> {}

impl<T: AsRef<[f64]>> Hash for Bits<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash_words(self.0.as_ref(), f64::to_bits, state);
    }
}

/// Hashes a sample of a long slice. Data pass through the graph several times, and a clash costs
/// only a comparison.
pub(super) fn hash_words<T: Copy>(values: &[T], word: impl Fn(T) -> u64, state: &mut impl Hasher) {
    values.iter().step_by((values.len() / 100) | 1).for_each(|&value| state.write_u64(word(value)));
}

/// A folded multiplication for each word. Tracing hashes every node, and the standard hasher would
/// take most of its time.
#[derive(Clone, Copy, Default)]
pub(crate) struct WordHasher(u64);

impl Hasher for WordHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }
}
