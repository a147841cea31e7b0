//! Cuts a graph down to some elements of its outputs, so that a few rows cost a few rows' work.
//!
//! A backward pass finds the elements of each node that are needed, and a forward pass makes each node
//! on those alone.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{FastMap, Graph, Id, Indices, Op, flat};

/// Elements of a node.
type Read = (Id, Vec<usize>);

/// How to compute some elements of a node: an operation on elements of its arguments.
struct Recipe {
    op: Op,
    reads: Vec<Read>,
    /// The elements that it gives, in rising order. They may be more than were asked for.
    gives: Vec<usize>,
}

impl Graph {
    /// A new graph, with outputs that hold `range` of these `outputs` laid end to end. `None` if that needs
    /// an operation that can only be done whole, such as a recursion, on more than `most_whole` elements.
    pub(crate) fn restricted(&self, outputs: &[Id], range: Range<usize>, most_whole: usize) -> Option<(Self, Vec<Id>)> {
        let wanted = self.of_parts(outputs, &range.collect::<Vec<_>>());
        let mut needed: BTreeMap<Id, Vec<usize>> = BTreeMap::new();
        wanted.iter().for_each(|(id, elements)| needed.entry(*id).or_default().extend(elements));
        let mut recipes = Vec::new();
        while let Some((id, elements)) = needed.pop_last() {
            let recipe = self.recipe(id, distinct(elements), most_whole)?;
            recipe.reads.iter().for_each(|(arg, elements)| needed.entry(*arg).or_default().extend(elements));
            recipes.push((id, recipe));
        }

        let (mut graph, mut made) = (Self::default(), FastMap::<Id, (Id, Vec<usize>)>::default());
        let pick = |graph: &mut Self, made: &FastMap<Id, (Id, Vec<usize>)>, (id, elements): &Read| {
            let (new, held) = &made[id];
            graph.gather(*new, places(elements, held), flat(elements.len()))
        };
        for (id, Recipe { op, reads, gives }) in recipes.into_iter().rev() {
            let (shape, args) = (flat(gives.len()), reads.iter().map(|read| pick(&mut graph, &made, read)));
            let args: Vec<Id> = args.collect();
            let new = match self.values(id) {
                Some(values) => graph.data(gives.iter().map(|&element| values[element]).collect(), shape),
                None => graph.add(op, &args, shape),
            };
            made.insert(id, (new, gives));
        }
        let outputs = wanted.iter().map(|read| pick(&mut graph, &made, read)).collect();
        Some((graph, outputs))
    }

    fn recipe(&self, id: Id, elements: Vec<usize>, most_whole: usize) -> Option<Recipe> {
        let (node, len) = (self.node(id), elements.len());
        let (op, args) = (node.op.clone(), node.args());
        let whole = |arg: Id| (arg, (0..self.size(arg)).collect());
        let alike = |arg: Id| (arg, if self.size(arg) == 1 { vec![0] } else { elements.clone() });
        // These rows and columns of a matrix with `height` rows.
        let grid = |rows: &[usize], columns: &[usize], height: usize| -> Vec<usize> {
            columns.iter().flat_map(|column| rows.iter().map(move |row| row + height * column)).collect()
        };
        let rows_of = |height: usize| distinct(elements.iter().map(|element| element % height).collect());
        let columns_of = |height: usize| distinct(elements.iter().map(|element| element / height).collect());
        let (op, reads, gives) = match op {
            Op::Number(_) | Op::Data(_) => (op, Vec::new(), elements),
            Op::Input(offset) => {
                (Op::Input(offset + elements[0]), Vec::new(), (elements[0]..=elements[len - 1]).collect())
            }
            Op::Map(_) => (op, args.iter().map(|&arg| alike(arg)).collect(), elements),
            Op::Concat => (op, self.of_parts(args, &elements), elements),
            Op::Lookup if self.size(args[0]) <= most_whole => (op, vec![whole(args[0]), alike(args[1])], elements),
            Op::Gather(indices) => {
                let sources = elements.iter().map(|&element| indices.get(element)).collect();
                (Op::Gather(Indices::run(0, len)), vec![(args[0], sources)], elements)
            }
            Op::Scatter(indices) => {
                let place = |(source, target)| Some((source, elements.binary_search(&target).ok()?));
                let near = indices.iter().enumerate().filter(|it| (elements[0]..=elements[len - 1]).contains(&it.1));
                let (sources, targets): (Vec<usize>, Vec<usize>) = near.filter_map(place).unzip();
                (!sources.is_empty()).then_some(())?;
                (Op::Scatter(targets.into_iter().collect()), vec![(args[0], sources)], elements)
            }
            Op::Product { rows: height, is_transposed: false } => {
                let (rows, columns) = (rows_of(height), columns_of(height));
                let inner: Vec<usize> = (0..self.size(args[0]) / height).collect();
                let reads =
                    vec![(args[0], grid(&rows, &inner, height)), (args[1], grid(&inner, &columns, inner.len()))];
                (Op::Product { rows: rows.len(), is_transposed: false }, reads, grid(&rows, &columns, height))
            }
            Op::Solve { order, .. } if order * order <= most_whole => {
                let columns = grid(&(0..order).collect::<Vec<_>>(), &columns_of(order), order);
                (op, vec![whole(args[0]), (args[1], columns.clone())], columns)
            }
            _ if args.iter().chain([&id]).any(|&each| self.size(each) > most_whole) => return None,
            Op::Invalid(_)
            | Op::Placeholder(_)
            | Op::Lookup
            | Op::ScatterAdd
            | Op::Sum
            | Op::SumOf(_)
            | Op::Greatest
            | Op::Product { .. }
            | Op::ChainProduct { .. }
            | Op::Cholesky(_)
            | Op::CholeskyPullBack(_)
            | Op::Solve { .. }
            | Op::Recurrence { .. }
            | Op::Scan(_)
            | Op::Custom(_)
            | Op::CustomPullBack(..) => (op, args.iter().map(|&arg| whole(arg)).collect(), whole(id).1),
        };
        Some(Recipe { op, reads, gives })
    }

    /// Rising `elements` of `parts` laid end to end, as elements of each part that has any.
    fn of_parts(&self, parts: &[Id], mut elements: &[usize]) -> Vec<Read> {
        let (mut reads, mut start) = (Vec::new(), 0);
        for &part in parts {
            let own;
            (own, elements) = elements.split_at(elements.partition_point(|&at| at < start + self.size(part)));
            reads.extend((!own.is_empty()).then(|| (part, own.iter().map(|element| element - start).collect())));
            start += self.size(part);
        }
        reads
    }
}

fn distinct(mut elements: Vec<usize>) -> Vec<usize> {
    elements.sort();
    elements.dedup();
    elements
}

/// Where each of `elements` lies among the rising `held`.
fn places(elements: &[usize], held: &[usize]) -> Indices {
    if elements == held {
        return Indices::run(0, held.len());
    }
    elements.iter().map(|element| held.partition_point(|other| other < element)).collect()
}
