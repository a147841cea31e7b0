//! The order in which a tape's nodes become vector operations and scans.
//!
//! Groups that do not read one another in a cycle are each one operation. A cycle is a recursion. If many of its
//! nodes can be computed at once, as for many short series, it goes level by level. Otherwise it is a scan.

use super::recursion::Recursion;
use super::{Op, Tape};
use crate::compiler::graph::FastMap;
use crate::stan::source::{Outcome, fail};
use crate::stan::value::Number;

const MOST_UNITS: usize = 1 << 19;
/// Nodes that read from up to so many combinations of units stay apart, which keeps their structure plain to see.
pub(super) const FEW_KINDS: usize = 8;
/// A vector of this length costs about as much as its elements do one at a time.
const WIDE: usize = 12;
/// The rounds of a long loop, and the most of a short one.
pub(in crate::stan) const LONG: usize = 64;

pub(super) enum Unit {
    /// Nodes of one group, none of which reads another.
    Vector(Vec<usize>),
    /// It has a number for each node of its step.
    Scan(Recursion),
}

#[derive(Default)]
pub(super) struct Plan {
    /// Each comes after those that it reads.
    pub units: Vec<Unit>,
    /// The number of each node's unit.
    pub numbers: Vec<u32>,
    count: usize,
}

/// Appends what `start` reaches and is not yet seen, each after all that it leads to.
fn visit(edges: &[Vec<usize>], start: usize, is_seen: &mut [bool], order: &mut Vec<usize>) {
    let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[start], true)).then_some((start, 0)));
    while let Some((vertex, done)) = path.pop() {
        match edges[vertex].get(done) {
            None => order.push(vertex),
            Some(&next) if std::mem::replace(&mut is_seen[next], true) => path.push((vertex, done + 1)),
            Some(&next) => path.extend([(vertex, done + 1), (next, 0)]),
        }
    }
}

/// The strongly connected component of each vertex, numbered so that no edge leads to an earlier one (Kosaraju).
fn components(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let (mut forward, mut backward) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (from, to) in edges {
        forward[from].push(to);
        backward[to].push(from);
    }
    let (mut is_seen, mut order, mut numbers) = (vec![false; count], Vec::new(), vec![0; count]);
    (0..count).rev().for_each(|vertex| visit(&forward, vertex, &mut is_seen, &mut order));
    is_seen.fill(false);
    for (number, &vertex) in order.iter().rev().enumerate() {
        let mut members = Vec::new();
        visit(&backward, vertex, &mut is_seen, &mut members);
        members.into_iter().for_each(|member| numbers[member] = number);
    }
    numbers
}

impl Tape {
    /// In order, the nodes that these need.
    pub(super) fn needed(&self, roots: &[Number]) -> Vec<usize> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.iter().filter_map(|root| root.node()).for_each(|node| is_needed[node] = true);
        for node in (0..self.nodes.len()).rev() {
            if is_needed[node] {
                self.sources(node).for_each(|source| is_needed[source] = true);
            }
        }
        (0..self.nodes.len()).filter(|&node| is_needed[node]).collect()
    }

    pub(super) fn plan(&self, roots: &[Number]) -> Outcome<Plan> {
        let (needed, mut edges) = (self.needed(roots), FastMap::default());
        for &node in &needed {
            edges.extend(self.sources(node).map(|source| ((self.group(source), self.group(node)), ())));
        }
        let (numbers, mut members) =
            (components(self.groups.len(), edges.into_keys()), vec![vec![]; self.groups.len()]);
        needed.into_iter().for_each(|node| members[numbers[self.group(node)]].push(node));
        let mut plan = Plan { numbers: vec![0; self.nodes.len()], ..Plan::default() };
        let mut places = vec![u32::MAX; self.nodes.len()];
        for nodes in members {
            nodes.iter().zip(0..).for_each(|(&node, place)| places[node] = place);
            plan.add(&Component { tape: self, nodes: &nodes, places: &places });
            nodes.iter().for_each(|&node| places[node] = u32::MAX);
        }
        if plan.count > MOST_UNITS {
            fail!("the program makes over {MOST_UNITS} operations on parameters that cannot be joined into vectors");
        }
        Ok(plan)
    }

    /// Nodes of one group, as vectors that need few gathers. A short loop within a long one gives one for each of its
    /// rounds.
    pub(super) fn parted(&self, nodes: Vec<usize>, numbers: &[u32]) -> Vec<Vec<usize>> {
        if matches!(self.op(nodes[0]), Op::Given(_) | Op::Whole(_)) {
            return vec![nodes];
        }
        let lane = |node: usize| usize::from(self.nodes[node].lane);
        let count = 1 + nodes.iter().map(|&node| lane(node)).max().unwrap_or(0);
        if count > LONG || nodes.len() < count * LONG {
            return self.by_kind(nodes, numbers);
        }
        let mut lanes = vec![Vec::new(); count];
        nodes.into_iter().for_each(|node| lanes[lane(node)].push(node));
        lanes.into_iter().flat_map(|nodes| self.by_kind(nodes, numbers)).collect()
    }

    /// Parted by the units that they read, if those are of few kinds.
    fn by_kind(&self, nodes: Vec<usize>, numbers: &[u32]) -> Vec<Vec<usize>> {
        let (mut kinds, mut key) = (Vec::<(Vec<Option<u32>>, Vec<usize>)>::new(), Vec::new());
        for &node in &nodes {
            let arguments = if self.op(node) == Op::Sum { &[] } else { self.arguments_of(node) };
            key.clear();
            key.extend(arguments.iter().map(|it| it.node().map(|source| numbers[source])));
            match kinds.iter().position(|kind| kind.0 == key) {
                Some(kind) => kinds[kind].1.push(node),
                None if kinds.len() == FEW_KINDS => return vec![nodes],
                None => kinds.push((key.clone(), vec![node])),
            }
        }
        kinds.into_iter().map(|kind| kind.1).collect()
    }
}

/// The nodes of groups that read one another, in order.
pub(super) struct Component<'a> {
    pub tape: &'a Tape,
    pub nodes: &'a [usize],
    places: &'a [u32],
}

impl Component<'_> {
    /// How far back each argument of the node at this place is, if it is in the component.
    pub fn lags(&self, at: usize) -> impl Iterator<Item = Option<usize>> {
        let lag = move |it: &Number| at.checked_sub(self.places[it.node()?] as usize);
        self.tape.arguments_of(self.nodes[at]).iter().map(lag)
    }

    /// Each node with its level and its group, sorted by those. A recursion has one level, and the first of its nodes
    /// stands for it, with its position after those of the groups.
    fn by_level(&self, recursions: &[Recursion]) -> Vec<([usize; 2], usize)> {
        let (mut levels, mut all, mut next) = (Vec::<usize>::new(), Vec::new(), 0);
        while let Some(&node) = self.nodes.get(levels.len()) {
            let (at, group) = (levels.len(), self.tape.group(node));
            let (level, len, group) = match recursions.get(next).filter(|it| it.first() == node) {
                Some(recursion) => {
                    next += 1;
                    let read = levels[at - recursion.reach()..].iter().max();
                    (read.map_or(0, |level| level + 1), recursion.len(), self.tape.groups.len() + next - 1)
                }
                None => {
                    let rise = usize::from(
                        !matches!(self.tape.op(node), Op::Whole(_)) || self.tape.groups[group].first == node,
                    );
                    (self.lags(at).flatten().map(|lag| levels[at - lag] + rise).max().unwrap_or(0), 1, group)
                }
            };
            levels.resize(at + len, level);
            all.push(([level, group], node));
        }
        all.sort_by_key(|it| it.0);
        all
    }
}

impl Plan {
    fn add(&mut self, component: &Component<'_>) {
        let (tape, mut all, mut recursions) = (component.tape, component.by_level(&[]), Vec::new());
        if all.len() < WIDE * all.chunk_by(|a, b| a.0 == b.0).count() {
            Recursion::find(component, 0..all.len(), &mut recursions);
            all = component.by_level(&recursions);
        }
        for own in all.chunk_by(|a, b| a.0 == b.0) {
            if let Some(position) = own[0].0[1].checked_sub(tape.groups.len()) {
                let recursion = std::mem::take(&mut recursions[position]);
                for position in 0..recursion.period() {
                    self.number(recursion.column(position));
                }
                self.units.push(Unit::Scan(recursion));
                continue;
            }
            for nodes in tape.parted(own.iter().map(|it| it.1).collect(), &self.numbers) {
                self.number(nodes.iter().copied());
                self.units.push(Unit::Vector(nodes));
            }
        }
    }

    fn number(&mut self, nodes: impl Iterator<Item = usize>) {
        nodes.for_each(|node| self.numbers[node] = self.count as u32);
        self.count += 1;
    }
}
