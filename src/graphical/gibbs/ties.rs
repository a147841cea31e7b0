//! How the zeros and near-zeros of tables tie variables together.

use crate::graphical::FactorGraph;
use crate::graphical::exact::Walk;
use crate::graphical::factor::{axes, offset};

/// How hard it is for the variables of a factor to move one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    Loose,
    Firm,
    Tight,
    NearZeros,
    Zeros,
}

impl Tie {
    const ALL: [Self; 5] = [Self::Loose, Self::Firm, Self::Tight, Self::NearZeros, Self::Zeros];

    /// An entry whose log is this far below the table's largest counts as a barrier.
    fn depth(self) -> f64 {
        [0.0, 3.0, 6.0, 12.0, f64::INFINITY][self as usize]
    }

    pub fn stronger(self) -> Option<Self> {
        Self::ALL.get(self as usize + 1).copied()
    }
}

/// A factor with the evidence put in.
pub(super) struct Reduced<'a> {
    sizes: &'a [usize],
    axes: Vec<(usize, usize)>,
    logs: Vec<f64>,
    largest: f64,
}

impl<'a> Reduced<'a> {
    /// `observed` is [`FactorGraph::observed_states`].
    pub fn new(graph: &'a FactorGraph, factor: usize, observed: &[usize]) -> Self {
        let (factor, sizes) = (&graph.factors[factor], &graph.variables.sizes);
        let free: Vec<usize> = factor.scope().filter(|&variable| graph.is_free(variable)).collect();
        let entries = &factor.potential.logs[offset(&factor.axes, |variable| observed[variable])..];
        let logs: Vec<f64> = Walk::new(&free, &factor.axes, sizes).offsets().map(|offset| entries[offset]).collect();
        Self { sizes, axes: axes(&free, sizes), largest: logs.iter().copied().fold(f64::MIN, f64::max), logs }
    }

    pub fn has_zeros(&self) -> bool {
        self.logs.contains(&f64::NEG_INFINITY)
    }

    fn is_open(&self, cell: usize, tie: Tie) -> bool {
        self.largest - self.logs[cell] < tie.depth()
    }

    fn open_cells(&self, tie: Tie) -> impl Iterator<Item = usize> + '_ {
        (0..self.logs.len()).filter(move |&cell| self.is_open(cell, tie))
    }

    /// The strongest tie whose barriers do more than rule out states of single variables.
    pub fn tie(&self) -> Tie {
        let is_tied = |&tie: &Tie| {
            let open_states = |&(variable, stride): &(usize, usize)| {
                let mut is_open = vec![false; self.sizes[variable]];
                self.open_cells(tie).for_each(|cell| is_open[cell / stride % self.sizes[variable]] = true);
                is_open.into_iter().filter(|&is_open| is_open).count()
            };
            let open = self.open_cells(tie).count();
            open < self.logs.len() && open < self.axes.iter().map(open_states).product()
        };
        Tie::ALL[1..].iter().copied().rfind(is_tied).unwrap_or(Tie::Loose)
    }

    /// Whether moving `variable` to `state` never meets a barrier, from any open cell.
    pub fn is_safe(&self, variable: usize, state: usize, tie: Tie) -> bool {
        let stride = self.axes.iter().find(|axis| axis.0 == variable).map_or(0, |axis| axis.1);
        let moved = |cell: usize| cell - cell / stride % self.sizes[variable] * stride + state * stride;
        self.open_cells(tie).all(|cell| self.is_open(moved(cell), tie))
    }
}

/// The connected parts, each sorted, into which `links` divide the sorted `variables`.
pub(super) fn parts(
    graph: &FactorGraph,
    variables: &[usize],
    links: impl IntoIterator<Item = usize>,
) -> Vec<Vec<usize>> {
    fn root(leaders: &mut [usize], mut member: usize) -> usize {
        while leaders[member] != member {
            leaders[member] = leaders[leaders[member]];
            member = leaders[member];
        }
        member
    }
    let mut leaders: Vec<usize> = (0..variables.len()).collect();
    for link in links {
        let mut members = graph.factors[link].scope().filter_map(|variable| variables.binary_search(&variable).ok());
        let Some(first) = members.next() else { continue };
        for member in members {
            let (joining, joined) = (root(&mut leaders, member), root(&mut leaders, first));
            leaders[joining] = joined;
        }
    }
    let mut parts = vec![Vec::new(); variables.len()];
    variables.iter().enumerate().for_each(|(member, &variable)| parts[root(&mut leaders, member)].push(variable));
    parts.retain(|part| !part.is_empty());
    parts
}
