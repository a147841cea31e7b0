//! Choosing the order in which variables are eliminated, which decides the size of every table.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A tree with more cells than this is worth the search for a better order.
const WORTH_RETRYING: f64 = 1e6;
/// A variable with more neighbours than this has a table that no limit allows.
const MOST_NEIGHBOURS: usize = 40;
/// The search goes on to this multiple of its limit, so that a near miss is reported at its true size.
const OVERSHOOT: f64 = 64.0;

/// Variables in the order of elimination, each with its neighbours at that time.
#[derive(Default)]
pub(super) struct Elimination {
    pub steps: Vec<(usize, Vec<usize>)>,
    size: Size,
}

/// The size of the tables of an elimination, as far as it went.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::graphical) struct Size {
    /// The cells of all tables.
    pub total: f64,
    /// The cells of the largest.
    pub table: f64,
    /// Its variables.
    pub variables: usize,
}

/// An order whose tables hold at most `limit` cells in all, and that ends with those that are `last`.
///
/// It is greedy in the weight of the edges added (Kjaerulff, 1990). That is poor on lattices, so a
/// large result is compared with a breadth-first order (Cuthill and McKee, 1969).
pub(super) fn choose(sizes: &[usize], scopes: &[Vec<usize>], last: &[bool], limit: f64) -> Result<Elimination, Size> {
    let graph = Graph::new(sizes, scopes);
    let within = |done: Elimination| if done.size.total <= limit { Ok(done) } else { Err(done.size) };
    let greedy = graph.clone().eliminate_greedily(last, OVERSHOOT * limit).and_then(within);
    let bound = greedy.as_ref().map_or(limit, |greedy| greedy.size.total);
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

    fn around(&self, variable: usize) -> impl Iterator<Item = usize> + '_ {
        self.neighbours[variable].iter().copied().filter(|&other| !self.is_removed[other])
    }

    /// The neighbours of both.
    fn shared(&self, first: usize, second: usize) -> impl Iterator<Item = usize> + '_ {
        let (few, many) = if self.degrees[first] < self.degrees[second] { (first, second) } else { (second, first) };
        self.around(few).filter(move |other| self.neighbours[many].binary_search(other).is_ok())
    }

    fn cells(&self, variable: usize) -> f64 {
        self.around(variable).chain([variable]).map(|member| self.sizes[member] as f64).product()
    }

    /// Twice the weight of the edges that removing `variable` would add, then the size of its table.
    /// `marks` is zeros before and after.
    fn cost(&self, variable: usize, marks: &mut [usize]) -> (usize, usize) {
        if self.degrees[variable] > MOST_NEIGHBOURS {
            return (usize::MAX, usize::MAX);
        }
        self.around(variable).for_each(|other| marks[other] = self.sizes[other]);
        let total: usize = self.around(variable).map(|other| marks[other]).sum();
        let fill = |first: usize| {
            let joined: usize = match self.degrees[first] > MOST_NEIGHBOURS {
                true => self.shared(variable, first).map(|second| marks[second]).sum(),
                false => self.neighbours[first].iter().map(|&second| marks[second]).sum(),
            };
            marks[first] * (total - marks[first] - joined)
        };
        let fill = self.around(variable).map(fill).sum();
        self.around(variable).for_each(|other| marks[other] = 0);
        (fill, self.cells(variable) as usize)
    }

    /// Removes `variable` and joins its neighbours, telling `joined` of each new edge.
    fn remove(
        &mut self,
        variable: usize,
        done: &mut Elimination,
        limit: f64,
        mut joined: impl FnMut(&Self, usize, usize),
    ) -> Result<(), Size> {
        let table = self.cells(variable);
        done.size.total += table;
        if table > done.size.table {
            (done.size.table, done.size.variables) = (table, self.degrees[variable] + 1);
        }
        if done.size.total > limit {
            return Err(done.size);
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

    fn eliminate_greedily(mut self, last: &[bool], limit: f64) -> Result<Elimination, Size> {
        let mut done = Elimination::default();
        let mut marks = vec![0; last.len()];
        let mut costs: Vec<(usize, usize)> = (0..last.len()).map(|variable| self.cost(variable, &mut marks)).collect();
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
                changed.extend(graph.shared(first, second))
            })?;
            changed.sort_unstable();
            changed.dedup();
            for other in changed.drain(..) {
                let cost = self.cost(other, &mut marks);
                if std::mem::replace(&mut costs[other], cost) != cost {
                    queue.push(entry(other, cost));
                }
            }
        }
        Ok(done)
    }

    fn eliminate_in(mut self, order: &[usize], limit: f64) -> Result<Elimination, Size> {
        let mut done = Elimination::default();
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
