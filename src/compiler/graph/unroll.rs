//! The step of a scan, from operations on vectors and matrices to operations on their elements.

use priorwise_samplers::Shape;

use super::scan::OpenScan;
use super::{FastMap, Function, Graph, Id, Indices, Op};

/// The most operations in one step.
const MOST_NODES: usize = 1 << 20;

fn within(nodes: usize, most: usize) -> Result<(), String> {
    match nodes <= most {
        true => Ok(()),
        false => Err(format!("the step of a scan may have {MOST_NODES} scalar operations at most")),
    }
}

impl Graph {
    /// The elements of `outputs` end to end, each a scalar function of the scan's placeholders.
    pub(crate) fn unrolled(&mut self, scan: &OpenScan, outputs: &[Id]) -> Result<Vec<Id>, String> {
        let mut known: FastMap<Id, Vec<Id>> =
            scan.states.iter().chain(&scan.inputs).map(|&id| (id, vec![id])).collect();
        let most = self.len() + MOST_NODES;
        for id in self.made_since(scan.first, outputs) {
            let node = self.node(id).clone();
            if !node.args().iter().any(|arg| known.contains_key(arg)) {
                continue;
            }
            let elements = match (&node.op, node.args()) {
                (Op::Lookup, &[table, positions]) if !known.contains_key(&table) => known[&positions]
                    .iter()
                    .map(|&position| self.add(Op::Lookup, &[table, position], Shape::Scalar))
                    .collect(),
                (op, args) => {
                    let widest = args.iter().map(|&arg| self.size(arg)).fold(node.shape.len(), usize::max);
                    let inner = if let Op::Product { rows, .. } = op { self.size(args[0]) / rows } else { 1 };
                    within(self.len() + widest.max(inner * node.shape.len()), most)?;
                    let args: Vec<Vec<Id>> = args.iter().map(|&arg| self.elements(&known, arg)).collect();
                    self.by_element(op, &args, node.shape.len(), most)?
                }
            };
            known.insert(id, elements);
        }
        Ok(outputs.iter().flat_map(|&output| self.elements(&known, output)).collect())
    }

    /// The nodes from the index `first` on that `outputs` are made from, in order.
    pub(super) fn made_since(&self, first: usize, outputs: &[Id]) -> Vec<Id> {
        let (mut is_needed, mut pending, mut found) = (vec![false; self.len() - first], outputs.to_vec(), Vec::new());
        while let Some(id) = pending.pop() {
            if id.index() >= first && !std::mem::replace(&mut is_needed[id.index() - first], true) {
                pending.extend(self.node(id).args());
                found.push(id);
            }
        }
        found.sort_unstable();
        found
    }

    fn elements(&mut self, known: &FastMap<Id, Vec<Id>>, id: Id) -> Vec<Id> {
        let each = || (0..self.size(id)).map(|at| self.gather(id, Indices::run(at, 1), Shape::Scalar)).collect();
        known.get(&id).cloned().unwrap_or_else(each)
    }

    /// A factor or a solve is stopped at `most` nodes as it goes, since zeros can make it cheap at any order.
    fn by_element(&mut self, op: &Op, args: &[Vec<Id>], len: usize, most: usize) -> Result<Vec<Id>, String> {
        let zero = self.number(0.0);
        let mut result = vec![zero; len];
        match *op {
            Op::Map(function) => {
                for (at, result) in result.iter_mut().enumerate() {
                    *result = self.map(function, &Vec::from_iter(args.iter().map(|arg| arg[at % arg.len()])));
                }
            }
            Op::Gather(ref indices) => result = indices.iter().map(|index| args[0][index]).collect(),
            Op::Concat => result = args.concat(),
            Op::Sum => args[0].iter().for_each(|&term| result[0] = self.added(result[0], term)),
            Op::Scatter(ref indices) => {
                indices.iter().zip(&args[0]).for_each(|(at, &term)| result[at] = self.added(result[at], term));
            }
            Op::Greatest => result[0] = args[0][1..].iter().fold(args[0][0], |a, &b| self.map(Function::Max, &[a, b])),
            Op::Product { rows, is_transposed: false } => {
                let inner = args[0].len() / rows;
                for (at, result) in result.iter_mut().enumerate() {
                    *result = self
                        .inner((0..inner).map(|k| [args[0][at % rows + rows * k], args[1][k + inner * (at / rows)]]));
                }
            }
            Op::Recurrence { is_reversed: false } => {
                for at in 0..len {
                    let before = if at == 0 { args[0][0] } else { result[at - 1] };
                    let carried = self.inner([[args[1][at % args[1].len()], before]].into_iter());
                    result[at] = self.added(carried, args[2][at]);
                }
            }
            Op::Cholesky(order) => {
                for (row, column) in (0..order).flat_map(|column| (column..order).map(move |row| (row, column))) {
                    within(self.len(), most)?;
                    let known = self.inner((0..column).map(|k| [result[row + order * k], result[column + order * k]]));
                    let rest = self.map(Function::Subtract, &[args[0][row + order * column], known]);
                    result[row + order * column] = match row == column {
                        true => self.map(Function::SQRT, &[rest]),
                        false => self.map(Function::Divide, &[rest, result[column + order * column]]),
                    };
                }
            }
            Op::Solve { order, is_transposed } => {
                let place = |step: usize| if is_transposed { order - 1 - step } else { step };
                let entry = |i: usize, k: usize| args[0][i.max(k) + order * i.min(k)];
                for (start, step) in (0..len).map(|at| (at - at % order, at % order)) {
                    within(self.len(), most)?;
                    let row = place(step);
                    let known = self.inner((0..step).map(place).map(|k| [entry(row, k), result[start + k]]));
                    let rest = self.map(Function::Subtract, &[args[1][start + row], known]);
                    result[start + row] = self.map(Function::Divide, &[rest, entry(row, row)]);
                }
            }
            Op::Number(_)
            | Op::Data(_)
            | Op::Input(_)
            | Op::Invalid(_)
            | Op::Placeholder(_)
            | Op::Lookup
            | Op::ScatterAdd
            | Op::SumOf(_)
            | Op::Product { .. }
            | Op::ChainProduct { .. }
            | Op::CholeskyPullBack(_)
            | Op::Recurrence { .. }
            | Op::Scan(_)
            | Op::Custom(_)
            | Op::CustomPullBack(..) => {
                return Err("the step of a scan cannot give its states or inputs to a primitive or to another scan, \
                            nor look up among them"
                    .into());
            }
        }
        Ok(result)
    }

    fn added(&mut self, total: Id, term: Id) -> Id {
        if self.values(total) == Some(&[0.0]) { term } else { self.map(Function::Add, &[total, term]) }
    }

    /// The sum of products. Zeros in the data drop out, so that a sparse matrix ties few states together.
    fn inner(&mut self, pairs: impl Iterator<Item = [Id; 2]>) -> Id {
        let zero = self.number(0.0);
        pairs.filter(|pair| !pair.contains(&zero)).fold(zero, |total, pair| {
            let product = self.map(Function::Multiply, &pair);
            self.added(total, product)
        })
    }
}
