//! A graph evaluated as it was written, node by node, to check what the compiler made of it.
//!
//! The passes move results by roundings, which a badly conditioned formula magnifies. To measure by
//! how much, the graph is evaluated again with small errors added to every node, as in stochastic
//! arithmetic (Vignes, 1993).

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault};

use super::{FastMap, Function, Graph, Id, Op, WordHasher};

/// A difference within this share of a value, or of 1, needs no further look.
const ROUNDING: f64 = 1e-9;
/// The relative size of the added errors: several hundred roundings.
const NOISE: f64 = 1e-13;
/// The most evaluations with added errors. Each breaks a tie the other way with chance 1/2.
const TRIALS: u64 = 24;
/// A difference is a fault if it is this many times the largest that those errors make.
const MARGIN: f64 = 1e3;
/// An error of a log density that can make a peak of its own.
const LOST: f64 = 10.0;

/// An element that the compiled program gets wrong.
#[derive(Debug)]
pub(crate) struct Mismatch {
    pub found: f64,
    pub expected: f64,
}

impl Graph {
    /// The elements of `outputs`, end to end.
    pub(crate) fn interpret(&self, outputs: &[Id], input: &[f64]) -> Vec<f64> {
        self.interpret_with(outputs, input, None)
    }

    /// The reason of the first [`Primitive`](super::Primitive) that fails on the way to `outputs`.
    pub(crate) fn failure(&self, outputs: &[Id], input: &[f64]) -> Option<String> {
        let mut primitives = self.reachable(outputs);
        primitives.retain(|&id| matches!(self.node(id).op, Op::Custom(_)));
        let read = Vec::from_iter(primitives.iter().flat_map(|&id| self.node(id).args()).copied());
        let mut values = self.interpret(&read, input).into_iter();
        primitives.into_iter().find_map(|id| {
            let Op::Custom(custom) = &self.node(id).op else { return None };
            let args: Vec<Vec<f64>> =
                self.node(id).args().iter().map(|&arg| values.by_ref().take(self.size(arg)).collect()).collect();
            let scratch = &mut vec![0.0; custom.primitive().scratch_len()];
            custom.forward(|position| &args[position], &mut vec![0.0; self.size(id)], scratch).err()
        })
    }

    /// The graph with each primitive [refined](super::Primitive::refined), if any can be.
    pub(crate) fn refined(&self) -> Option<Self> {
        let mut graph = Cow::Borrowed(self);
        for (index, node) in self.nodes.iter().enumerate() {
            if let Op::Custom(custom) = &node.op
                && let Some(finer) = custom.refined()
            {
                graph.to_mut().nodes[index].op = Op::Custom(finer);
            }
        }
        matches!(graph, Cow::Owned(_)).then(|| graph.into_owned())
    }

    /// Compares `found` with the elements of `outputs`, wherever both are finite. The passes change
    /// what overflows.
    pub(crate) fn compare(&self, outputs: &[Id], input: &[f64], found: &[f64]) -> Result<(), Mismatch> {
        let expected = self.interpret(outputs, input);
        let gap = |values: &[f64], at: usize| {
            if values[at].is_nan() { f64::INFINITY } else { (values[at] - expected[at]).abs() }
        };
        let mut suspects: Vec<usize> =
            (0..found.len()).filter(|&at| gap(found, at) > ROUNDING * expected[at].abs().max(1.0)).collect();
        suspects.retain(|&at| expected[at].is_finite() && found[at].is_finite());
        if !suspects.is_empty() {
            let is_erratic = self.erratic_elements(outputs);
            suspects.retain(|&at| !is_erratic[at]);
        }
        for trial in 1..=TRIALS {
            if !suspects.is_empty() {
                let noisy = self.interpret_with(outputs, input, Some(trial));
                // Where the errors have grown as large as the value, as in a chaotic recursion, nothing can be said.
                suspects.retain(|&at| MARGIN * gap(&noisy, at) < gap(found, at).min(expected[at].abs().max(1.0)));
            }
        }
        suspects.first().map_or(Ok(()), |&at| Err(Mismatch { found: found[at], expected: expected[at] }))
    }

    /// False if roundings change this log density by many units.
    pub(crate) fn has_digits(&self, log_density: Id, input: &[f64]) -> bool {
        let [plain, noisy] = [None, Some(1)].map(|trial| self.interpret_with(&[log_density], input, trial)[0]);
        !(LOST..f64::INFINITY).contains(&((plain - noisy).abs() * f64::EPSILON / NOISE))
    }

    /// For each element, whether it follows from an [erratic](super::Primitive::is_erratic) primitive.
    fn erratic_elements(&self, outputs: &[Id]) -> Vec<bool> {
        let mut is_erratic = vec![false; self.len()];
        for id in self.reachable(outputs) {
            is_erratic[id.index()] = matches!(&self.node(id).op, Op::Custom(it) if it.primitive().is_erratic())
                || self.node(id).args().iter().any(|arg| is_erratic[arg.index()]);
        }
        outputs.iter().flat_map(|&id| std::iter::repeat_n(is_erratic[id.index()], self.size(id))).collect()
    }

    fn interpret_with(&self, outputs: &[Id], input: &[f64], trial: Option<u64>) -> Vec<f64> {
        let order = self.reachable(outputs);
        let (mut uses, mut known) = (self.uses(&order, outputs), FastMap::<Id, Cow<[f64]>>::default());
        for id in order {
            let node = self.node(id);
            let mut values = match self.values(id).or_else(|| self.input_range(id).map(|range| &input[range])) {
                Some(given) => Cow::Borrowed(given),
                None => {
                    let args: Vec<&[f64]> = node.args().iter().map(|arg| &*known[arg]).collect();
                    Cow::Owned(node.op.evaluated(&args, node.shape.len()))
                }
            };
            if let Some(trial) = trial.filter(|_| !matches!(node.op, Op::Gather(_) | Op::Concat)) {
                // Equal data stay equal, but a tie between two formulas may be broken.
                let key = (trial, (!node.args().is_empty()).then_some(id));
                let saturates = matches!(node.op, Op::Map(Function::EXP | Function::LOGISTIC));
                // The sign of a quotient by 0 depends on the order of operations.
                let is_unknown = |x: f64| x.is_infinite() && node.op == Op::Map(Function::Divide);
                values
                    .to_mut()
                    .iter_mut()
                    .for_each(|x| *x = if is_unknown(*x) { f64::NAN } else { perturbed(*x, saturates, key) });
            }
            for arg in node.args() {
                uses[arg.index()] -= 1;
                if uses[arg.index()] == 0 {
                    known.remove(arg);
                }
            }
            known.insert(id, values);
        }
        outputs.iter().flat_map(|id| known[id].iter().copied()).collect()
    }
}

/// `x` with a relative error of at most [`NOISE`]. Counts and labels stay whole, but a function that `saturates` may
/// only have rounded to 0, 1 or infinity, where the compiled program still has its logarithm.
fn perturbed(x: f64, saturates: bool, key: (u64, Option<Id>)) -> f64 {
    if !saturates && x == f64::from(x as i32) {
        return x;
    }
    let x = if saturates { x.clamp(f64::MIN_POSITIVE, 0.5 * f64::MAX) } else { x };
    let bits = BuildHasherDefault::<WordHasher>::new().hash_one((key, x.to_bits()));
    x * (1.0 + NOISE * (bits as i64 as f64 / i64::MAX as f64))
}
