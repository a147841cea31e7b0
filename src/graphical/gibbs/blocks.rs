//! Dividing a network into the blocks of a sweep.

use super::ties::{Reduced, Tie, parts};
use crate::graphical::FactorGraph;
use crate::graphical::exact::Tree;

/// A block that only helps mixing may have this many cells for each of its variables.
const CELLS_PER_VARIABLE: f64 = 512.0;
/// The most variables and cells in each of the overlapping blocks that cover a part too wide to draw whole.
const PATCH: (usize, f64) = (32, 1024.0);

pub(super) enum Update {
    /// One variable, from its conditional.
    Site(usize),
    /// Several, from their joint conditional. If they are closed, that depends on no other variable.
    Block { tree: Tree, is_closed: bool },
    /// A proposal to add one number to the states of all these variables, which these factors hold.
    Shift { variables: Vec<usize>, factors: Vec<usize> },
}

/// The updates of one sweep.
pub(super) struct Plan {
    pub updates: Vec<Update>,
    /// Why they may be unable to reach every case.
    pub doubt: Option<String>,
}

struct Planner<'a> {
    graph: &'a FactorGraph,
    observed: Vec<usize>,
    ties: Vec<Tie>,
    most_cells: f64,
    plan: Plan,
}

impl Plan {
    /// A sweep over the sorted `variables`. Tempering melts every tie but zeros, and changes the
    /// tables too often for large blocks to pay.
    pub fn new(graph: &FactorGraph, variables: &[usize], most_cells: f64, is_tempered: bool) -> Self {
        let observed = graph.observed_states();
        let ties = (0..graph.factors.len()).map(|factor| Reduced::new(graph, factor, &observed).tie()).collect();
        let mut planner =
            Planner { graph, observed, ties, most_cells, plan: Self { updates: Vec::new(), doubt: None } };
        planner.divide(variables, if is_tempered { Tie::Zeros } else { Tie::Loose });
        planner.plan
    }
}

impl Planner<'_> {
    /// Draws each part that ties of this strength connect as one block if it can, and otherwise
    /// lets the weakest ties go.
    fn divide(&mut self, variables: &[usize], tie: Tie) {
        let graph = self.graph;
        let links = graph.factors_of(variables.iter().copied()).into_iter().filter(|&factor| self.ties[factor] >= tie);
        for part in parts(graph, variables, links) {
            if let [only] = part[..] {
                self.plan.updates.push(Update::Site(only));
                continue;
            }
            let factors = graph.factors_of(part.iter().copied());
            let mut neighbours = factors.iter().flat_map(|&factor| graph.factors[factor].scope());
            let is_closed =
                neighbours.all(|variable| !graph.is_free(variable) || part.binary_search(&variable).is_ok());
            let is_vital = tie >= Tie::NearZeros;
            let limit = if is_closed || is_vital { self.most_cells } else { CELLS_PER_VARIABLE * part.len() as f64 };
            if let Ok(tree) = Tree::new(graph, &part, &factors, &[], limit.min(self.most_cells)) {
                self.plan.updates.push(Update::Block { tree, is_closed });
                continue;
            }
            let tied: Vec<usize> = factors.iter().copied().filter(|&factor| self.ties[factor] == tie).collect();
            if tie > Tie::Loose {
                self.patch(&part, &tied, tie);
            }
            if is_vital && !tied.is_empty() && self.plan.doubt.is_none() {
                self.plan.doubt = self.doubt(&part, tie);
            }
            if let Some(stronger) = tie.stronger() {
                self.divide(&part, stronger);
            }
            if tie == Tie::Loose {
                self.plan.updates.push(Update::Shift { variables: part, factors });
            }
        }
    }

    /// Puts each of the `tied` factors wholly inside some small block.
    fn patch(&mut self, part: &[usize], tied: &[usize], tie: Tie) {
        let graph = self.graph;
        let members =
            |factor: usize| graph.factors[factor].scope().filter(|variable| part.binary_search(variable).is_ok());
        let mut is_covered = vec![false; tied.len()];
        for seed in 0..tied.len() {
            if is_covered[seed] {
                continue;
            }
            // The variables that ties reach from the seed, nearest first.
            let mut near: Vec<usize> = members(tied[seed]).collect();
            let (least, mut done) = (near.len(), 0);
            while done < near.len() && near.len() < PATCH.0 {
                let links = graph.incident[near[done]].iter().filter(|&&factor| self.ties[factor] >= tie);
                for member in links.flat_map(|&factor| members(factor)) {
                    near.extend((near.len() < PATCH.0 && !near.contains(&member)).then_some(member));
                }
                done += 1;
            }
            let (block, factors, tree) = loop {
                let mut block = near.clone();
                block.sort_unstable();
                let factors = graph.factors_of(block.iter().copied());
                let limit = if near.len() > least { PATCH.1.min(self.most_cells) } else { f64::INFINITY };
                match Tree::new(graph, &block, &factors, &[], limit) {
                    Ok(tree) => break (block, factors, tree),
                    Err(_) => near.truncate((near.len() * 3 / 4).max(least)),
                }
            };
            let inside = factors.into_iter().filter(|&factor| members(factor).all(|member| block.contains(&member)));
            inside.filter_map(|factor| tied.binary_search(&factor).ok()).for_each(|place| is_covered[place] = true);
            self.plan.updates.push(Update::Block { tree, is_closed: false });
        }
    }

    /// If each variable has a state that it can always move to, all cases meet at those states.
    fn doubt(&self, part: &[usize], tie: Tie) -> Option<String> {
        let graph = self.graph;
        let has_safe_state = |&variable: &usize| {
            let reduce = |&factor: &usize| Reduced::new(graph, factor, &self.observed);
            let tables: Vec<Reduced> = graph.incident[variable].iter().map(reduce).collect();
            (0..graph.size(variable)).any(|state| tables.iter().all(|table| table.is_safe(variable, state, tie)))
        };
        (!part.iter().all(has_safe_state)).then(|| {
            format!(
                "Zeros or near-zeros tie together {}, which do not fit a block of {} cells, so the chains may be \
                 trapped even where they agree. Raise `NetworkGibbs::most_cells`, or try `marginals` or `joint`.",
                graph.variables.names(part),
                self.most_cells
            )
        })
    }
}
