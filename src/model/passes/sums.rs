//! Distributes each sum over its terms, so that factors and constants leave the loop over rows.

use super::Sweep;
use super::rules::is_moderate;
use super::simplify::Simplifier;
use crate::model::graph::{FastMap, Function, Id, Op};

/// Sums with fewer rows are not searched for structure.
const FEW_ROWS: usize = 16;

/// `number * scale * sum(weights * node)`.
#[derive(Clone, Copy)]
struct Term {
    number: f64,
    scale: Option<Id>,
    /// Constants, one for each element of the node.
    weights: Option<Id>,
    node: Id,
    /// Whether a scale or a weight of 0 gives 0 whatever the node is.
    is_guarded: bool,
}

impl Simplifier {
    /// Rewrites every sum. If `is_density`, like terms of the first output are collected too. With
    /// `compress`, rows are replaced by sufficient statistics where those are cheaper.
    pub(super) fn distribute_sums(&mut self, outputs: &[Id], is_density: bool, compress: bool) -> Vec<Id> {
        let mut is_collected = vec![false; self.len()];
        let mut sweep = Sweep::new(self, outputs);
        // A sum that the density alone uses is rewritten with it, and must not be compressed twice.
        let mut pending = if is_density { vec![outputs[0]] } else { Vec::new() };
        while let Some(id) = pending.pop() {
            is_collected[id.index()] = true;
            let is_linear = self.applied::<2>(Function::Add, id).is_some() || self.scaled(id).is_some();
            let args = self.node(id).args().iter();
            pending.extend(args.filter(|&&arg| is_linear && self.size(arg) == 1 && sweep.has_one_use(arg)));
        }
        sweep.run(self, Self::remake, |graph, sweep, id| {
            let is_root = if is_collected[id.index()] { id == outputs[0] } else { graph.node(id).op == Op::Sum };
            is_root.then(|| graph.distributed(sweep, id, compress))?
        });
        sweep.all_now(outputs)
    }

    fn distributed(&mut self, sweep: &Sweep, root: Id, compress: bool) -> Option<Id> {
        let mut pending = Vec::new();
        if !self.expand(
            sweep,
            Term { number: 1.0, scale: None, weights: None, node: root, is_guarded: false },
            &mut pending,
        ) {
            return None;
        }
        let (mut terms, mut places, mut constant) = (Vec::<Term>::new(), FastMap::default(), 0.0);
        while let Some(term) = pending.pop() {
            if sweep.has_one_use(term.node) && self.expand(sweep, term, &mut pending) {
                continue;
            }
            let mut term = Term { node: sweep.now(term.node), ..term };
            if self.is_constant(term.node) {
                term = Term { node: self.weighted_sum(term), weights: None, ..term };
                if let (Some(value), None) = (self.as_number(term.node), term.scale) {
                    constant += term.number * value;
                    continue;
                }
            }
            let place = *places.entry((term.node, term.scale)).or_insert(terms.len());
            match terms.get(place) {
                Some(&like) => terms[place] = self.merged(like, term),
                None => terms.push(term),
            }
        }
        let mut sums = vec![self.number(constant)];
        for term in terms {
            let sum = compress.then(|| self.compressed(term)).flatten().unwrap_or_else(|| self.weighted_sum(term));
            let sum = term.scale.map_or(sum, |scale| self.weighted(scale, sum, term.is_guarded));
            sums.push(self.times_number(term.number, sum));
        }
        Some(self.plus_all(sums))
    }

    /// Pushes the parts of a term, if it has any.
    fn expand(&mut self, sweep: &Sweep, term: Term, pending: &mut Vec<Term>) -> bool {
        let node = self.node(term.node).clone();
        let len = node.shape.len();
        let is_guarded = term.is_guarded || node.op == Op::Map(Function::WEIGH);
        let mut parts = match (&node.op, node.args()) {
            (Op::Sum, &[vector]) => {
                pending.push(Term { node: vector, ..term });
                return true;
            }
            (Op::Gather(indices), &[source]) if self.size(source) < len => {
                let weights = term.weights.unwrap_or_else(|| self.constant(vec![1.0; len]));
                let weights = self.make(Op::Scatter(indices.clone()), &[weights], self.size(source));
                // A group without rows must not count, whatever its value.
                pending.push(Term { node: source, weights: Some(weights), is_guarded: true, ..term });
                return true;
            }
            (Op::Map(Function::Add), &[a, b]) => vec![Term { node: b, ..term }, Term { node: a, ..term }],
            (Op::Map(Function::Multiply | Function::WEIGH), &[by, node]) => match self.as_number(by) {
                Some(number) if is_moderate(number * term.number) => {
                    vec![Term { number: number * term.number, node, ..term }]
                }
                _ if len == 1 => return false,
                _ if self.size(by) == 1 => {
                    let (number, by) = self.numbered(sweep.now(by));
                    let scale = term.scale.map_or(by, |scale| self.weighted(scale, by, term.is_guarded));
                    vec![Term { number: number * term.number, scale: Some(scale), node, is_guarded, ..term }]
                }
                _ if self.is_constant(by) => {
                    let weights = term.weights.map_or(by, |weights| self.weighted(weights, by, term.is_guarded));
                    vec![Term { weights: Some(weights), node, is_guarded, ..term }]
                }
                _ => return false,
            },
            _ => return false,
        };
        for part in parts.iter_mut().filter(|_| len > 1) {
            if self.size(part.node) == 1 {
                match part.weights {
                    Some(weights) => part.weights = Some(self.total(weights)),
                    None => part.number *= len as f64,
                }
            }
        }
        pending.append(&mut parts);
        true
    }

    fn merged(&mut self, a: Term, b: Term) -> Term {
        let is_guarded = a.is_guarded || b.is_guarded;
        if a.weights.is_none() && b.weights.is_none() {
            return Term { number: a.number + b.number, is_guarded, ..a };
        }
        let [first, second] = [a, b].map(|term| {
            let number = self.number(term.number / a.number);
            let weights = term.weights.map_or(number, |weights| self.times(number, weights));
            self.spread(weights, self.size(a.node))
        });
        Term { weights: Some(self.plus(first, second)), is_guarded, ..a }
    }

    /// `sum(weights * node)`.
    fn weighted_sum(&mut self, term: Term) -> Id {
        let products = term.weights.map_or(term.node, |weights| self.weighted(weights, term.node, term.is_guarded));
        self.total(products)
    }

    /// [`weighted_sum`](Self::weighted_sum) over fewer rows, where that is possible.
    fn compressed(&mut self, term: Term) -> Option<Id> {
        if self.size(term.node) < FEW_ROWS || self.is_constant(term.node) {
            return None;
        }
        if let Some([residuals, same]) = self.applied(Function::Multiply, term.node)
            && residuals == same
            && let Some(sum) = self.sum_of_squares(residuals, term.weights)
        {
            return Some(sum);
        }
        let (node, weights) = self.distinct_rows(term.node, term.weights)?;
        Some(self.weighted_sum(Term { node, weights: Some(weights), ..term }))
    }
}
