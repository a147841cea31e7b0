//! Choosing the order in which variables are eliminated, which decides the size of every table.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A tree with more cells than this is worth the search for a better order.
const WORTH_RETRYING: f64 = 1e6;
/// A variable with more neighbours than this has a table that no limit allows.
const MOST_NEIGHBOURS: usize = 40;

/// Variables in the order of elimination, each with its neighbours at that time.
pub(super) struct Elimination {
    pub steps: Vec<(usize, Vec<usize>)>,
    pub cells: f64,
}

/// The point at which the search for an order was given up.
#[derive(Clone, Copy, Debug)]
pub(in crate::graphical) struct TooWide {
    /// The number of variables in the table that passed the limit.
    pub variables: usize,
    /// Its cells.
    pub table: f64,
    /// The cells of all tables so far.
    pub total: f64,
}

/// An order whose tables hold at most `limit` cells in all, and that ends with those that are `last`.
///
/// It is greedy in the weight of the edges added (Kjaerulff, 1990). That is poor on lattices, so a
/// large result is compared with a breadth-first order (Cuthill and McKee, 1969).
pub(super) fn choose(
    sizes: &[usize],
    scopes: &[Vec<usize>],
    last: &[bool],
    limit: f64,
) -> Result<Elimination, TooWide> {
    let graph = Graph::new(sizes, scopes);
    let greedy = graph.clone().eliminate_greedily(last, limit);
    let bound = greedy.as_ref().map_or(limit, |greedy| greedy.cells);
    if greedy.is_ok() && bound <= WORTH_RETRYING {
        return greedy;
    }
    let mut order = graph.breadth_first();
    order.sort_by_key(|&variable| last[variable]);
    graph.eliminate_in(&order, bound).or(greedy)
}

/// An undirected graph from which variables are being removed.
#[derive(Clone)]
struct Graph<'a> {
    sizes: &'a [usize],
    /// Sorted. Removed variables linger until they are half of a list, or a hub would cost quadratic time.
    neighbours: Vec<Vec<usize>>,
    degrees: Vec<usize>,
    is_removed: Vec<bool>,
}

impl<'a> Graph<'a> {
    fn new(sizes: &'a [usize], scopes: &[Vec<usize>]) -> Self {
        let mut neighbours = vec![Vec::new(); sizes.len()];
        for scope in scopes {
            for &variable in scope {
                neighbours[variable].extend(scope.iter().filter(|&&other| other != variable));
            }
        }
        for list in &mut neighbours {
            list.sort_unstable();
            list.dedup();
        }
        let degrees = neighbours.iter().map(Vec::len).collect();
        Self { sizes, neighbours, degrees, is_removed: vec![false; sizes.len()] }
    }

    fn around(&self, variable: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        self.neighbours[variable].iter().copied().filter(|&other| !self.is_removed[other])
    }

    fn are_joined(&self, first: usize, second: usize) -> bool {
        self.neighbours[first].binary_search(&second).is_ok()
    }

    fn cells(&self, variable: usize) -> f64 {
        self.around(variable).chain([variable]).map(|member| self.sizes[member] as f64).product()
    }

    /// The weight of the edges that removing `variable` would add, then the size of its table.
    fn cost(&self, variable: usize) -> (usize, usize) {
        if self.degrees[variable] > MOST_NEIGHBOURS {
            return (usize::MAX, usize::MAX);
        }
        let (mut around, mut fill) = (self.around(variable), 0);
        while let Some(first) = around.next() {
            let apart = around.clone().filter(|&second| !self.are_joined(first, second));
            fill += self.sizes[first] * apart.map(|second| self.sizes[second]).sum::<usize>();
        }
        (fill, self.cells(variable) as usize)
    }

    /// Removes `variable` and joins its neighbours, telling `joined` of each new edge.
    fn remove(
        &mut self,
        variable: usize,
        done: &mut Elimination,
        limit: f64,
        mut joined: impl FnMut(&Self, usize, usize),
    ) -> Result<(), TooWide> {
        let table = self.cells(variable);
        done.cells += table;
        if done.cells > limit {
            return Err(TooWide { variables: self.degrees[variable] + 1, table, total: done.cells });
        }
        self.is_removed[variable] = true;
        let mut around = std::mem::take(&mut self.neighbours[variable]);
        around.retain(|&other| !self.is_removed[other]);
        for &first in &around {
            self.degrees[first] -= 1;
            if self.neighbours[first].len() > 2 * self.degrees[first] {
                self.neighbours[first].retain(|&other| !self.is_removed[other]);
            }
            for &second in around.iter().filter(|&&second| second != first) {
                if let Err(place) = self.neighbours[first].binary_search(&second) {
                    self.neighbours[first].insert(place, second);
                    self.degrees[first] += 1;
                    if first < second {
                        joined(self, first, second);
                    }
                }
            }
        }
        done.steps.push((variable, around));
        Ok(())
    }

    fn eliminate_greedily(mut self, last: &[bool], limit: f64) -> Result<Elimination, TooWide> {
        let mut done = Elimination { steps: Vec::with_capacity(last.len()), cells: 0.0 };
        let mut costs: Vec<(usize, usize)> = (0..last.len()).map(|variable| self.cost(variable)).collect();
        let entry = |variable: usize, cost| Reverse((last[variable], cost, variable));
        let mut queue: BinaryHeap<_> =
            costs.iter().enumerate().map(|(variable, &cost)| entry(variable, cost)).collect();
        let mut changed = Vec::new();
        while let Some(Reverse((_, cost, variable))) = queue.pop() {
            if self.is_removed[variable] || cost != costs[variable] {
                continue;
            }
            changed.extend(self.around(variable));
            self.remove(variable, &mut done, limit, |graph, first, second| {
                let (few, many) =
                    if graph.degrees[first] < graph.degrees[second] { (first, second) } else { (second, first) };
                changed.extend(graph.around(few).filter(|&shared| graph.are_joined(many, shared)));
            })?;
            changed.sort_unstable();
            changed.dedup();
            for other in changed.drain(..) {
                let cost = self.cost(other);
                if std::mem::replace(&mut costs[other], cost) != cost {
                    queue.push(entry(other, cost));
                }
            }
        }
        Ok(done)
    }

    fn eliminate_in(mut self, order: &[usize], limit: f64) -> Result<Elimination, TooWide> {
        let mut done = Elimination { steps: Vec::new(), cells: 0.0 };
        order.iter().try_for_each(|&variable| self.remove(variable, &mut done, limit, |_, _, _| ()))?;
        Ok(done)
    }

    /// Each connected part in turn, outwards from a variable with fewest neighbours.
    fn breadth_first(&self) -> Vec<usize> {
        let mut roots: Vec<usize> = (0..self.sizes.len()).collect();
        roots.sort_by_key(|&variable| self.degrees[variable]);
        let (mut order, mut is_seen, mut done) = (Vec::new(), vec![false; roots.len()], 0);
        let mut is_new = |variable: &usize| !std::mem::replace(&mut is_seen[*variable], true);
        for root in roots {
            order.extend(Some(root).filter(&mut is_new));
            while let Some(&variable) = order.get(done) {
                order.extend(self.around(variable).filter(&mut is_new));
                done += 1;
            }
        }
        order
    }
}
