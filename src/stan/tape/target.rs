//! The terms and the conditions of a tape, as statements of a model.

use std::collections::BTreeMap;

use super::plan::FEW_KINDS;
use super::{Lowered, Op, Tape};
use crate::model::{Builder, Expr};
use crate::stan::functions::Part;
use crate::stan::source::{Fault, Outcome, Site};
use crate::stan::value::Number;

/// Nodes of one group, and the weight of each.
type Terms = (Vec<usize>, Vec<Number>);

impl Tape {
    /// The target as a weighted sum of nodes that are not sums themselves. A running total then costs nothing.
    fn summands(&self) -> Vec<Terms> {
        let (mut weights, mut found) = (vec![0.0; self.nodes.len()], BTreeMap::<u32, Terms>::new());
        self.terms.iter().filter_map(|term| term.node()).for_each(|node| weights[node] += 1.0);
        for node in (0..self.nodes.len()).rev() {
            let weight: f64 = weights[node];
            let mut pass =
                |to: Number, factor: f64| to.node().into_iter().for_each(|it| weights[it] += weight * factor);
            let factor = |of: Number| of.datum().filter(|it| it.is_finite());
            match (self.op(node), self.arguments_of(node)) {
                _ if weight == 0.0 => {}
                (Op::Add | Op::Sum, terms) if terms.iter().all(|&it| it.node().is_some() || factor(it).is_some()) => {
                    terms.iter().for_each(|&term| pass(term, 1.0));
                }
                (Op::Negate, &[a]) => pass(a, -1.0),
                (Op::Multiply, &[a, b]) if let Some(factor) = factor(a).or(factor(b)) => {
                    [a, b].into_iter().for_each(|it| pass(it, factor));
                }
                _ => {
                    let own = found.entry(self.nodes[node].group).or_default();
                    own.0.push(node);
                    own.1.push(weight.into());
                }
            }
        }
        Vec::from_iter(
            found
                .into_values()
                .map(|(nodes, weights)| (nodes.into_iter().rev().collect(), weights.into_iter().rev().collect())),
        )
    }

    /// Each element of a given expression that the target holds uniform between two numbers: the expression's place,
    /// the element's index, and the two numbers.
    pub fn uniform_ranges(&self) -> Vec<(usize, usize, [f64; 2])> {
        let is_uniform = |op: Op| matches!(op, Op::Law(law, Part::Density) if law.0.is_uniform());
        if !self.groups.iter().any(|group| is_uniform(group.op)) {
            return Vec::new();
        }
        let range = |(node, weight): (usize, Number)| {
            let (&[value, lower, upper], true) = (self.arguments_of(node), weight.datum()? > 0.0) else { return None };
            let group = &self.groups[self.group(value.node()?)];
            let Op::Given(place) = group.op else { return None };
            Some((place, value.node()? - group.first, [lower.datum()?, upper.datum()?]))
        };
        let uniform = self.summands().into_iter().filter(|terms| is_uniform(self.op(terms.0[0])));
        uniform.flat_map(|(nodes, weights)| nodes.into_iter().zip(weights)).filter_map(range).collect()
    }

    /// A constant that is not simply added changes the posterior, and only Stan knows which ones it drops.
    fn check_constants(&self, summands: &[Terms]) -> Outcome<()> {
        let read = summands.iter().flat_map(|terms| &terms.0).flat_map(|&node| self.arguments_of(node));
        let needed = self.needed(&Vec::from_iter(read.copied()));
        let Some(&(_, site)) = self.proportional.iter().find(|it| needed.binary_search(&it.0).is_ok()) else {
            return Ok(());
        };
        let cause = "`~`, `_lupdf` and `_lupmf` drop constants that matter here, in a branch on parameters or within a \
                     function of the density. That is not supported; write `_lpdf` or `_lpmf`, with `target +=`";
        Err(Fault::new(cause).at(site))
    }

    /// States the target and the conditions, and lowers `others` too. `name` gives each statement one of its own.
    pub fn state(
        &self,
        builder: &Builder,
        given: &[Expr],
        others: impl IntoIterator<Item = Number>,
        mut name: impl FnMut(Site) -> String,
    ) -> Outcome<Lowered<'_>> {
        let (summands, mut failures) = (self.summands(), BTreeMap::<u32, Vec<usize>>::new());
        self.check_constants(&summands)?;
        for node in self.failures.iter().filter_map(|failure| failure.node()) {
            failures.entry(self.nodes[node].group).or_default().push(node);
        }
        let law = |(nodes, weights): &Terms| match self.op(nodes[0]) {
            Op::Law(law, Part::Density) if weights.iter().all(|&it| it == 1.0.into()) => Some(law.0),
            _ => None,
        };
        let (laws, plain): (Vec<_>, Vec<_>) = summands.iter().partition(|terms| law(terms).is_some());
        let read = laws.iter().flat_map(|it| &it.0).chain(failures.values().flatten());
        let roots = read.flat_map(|&node| self.arguments_of(node)).copied().chain(others);
        let lowered =
            self.lower(given, roots.chain(plain.iter().flat_map(|it| &it.0).map(|&it| Number::traced(it))))?;
        let mut state = |node: usize, statement: &dyn Fn(&str) -> Expr| {
            let site = self.groups[self.group(node)].site;
            statement(&name(site)).fault().map_or(Ok(()), |fault| Err(Fault::new(fault).at(site)))
        };
        for terms @ (nodes, weights) in &summands {
            if let Some(law) = law(terms) {
                for nodes in self.parted(nodes.clone(), &lowered.numbers) {
                    let columns = lowered.columns(&nodes);
                    let value = columns[0].broadcast(nodes.len());
                    state(nodes[0], &|name| builder.add_density(name, (law.distribution)(&columns[1..]), value))?;
                }
                continue;
            }
            let weighted =
                |(values, positions): (Expr, Vec<usize>)| match Vec::from_iter(positions.iter().map(|&it| weights[it]))
                {
                    weights if weights.iter().all(|&it| it == 1.0.into()) => values,
                    weights => values * lowered.column(&weights),
                };
            let parts = lowered.by_unit(&Vec::from_iter(nodes.iter().map(|&node| Number::traced(node))));
            let parts = Vec::from_iter(parts.into_iter().map(weighted));
            for parts in parts.chunks(if parts.len() > FEW_KINDS { parts.len() } else { 1 }) {
                state(nodes[0], &|name| builder.add_to_target(name, Expr::concat(parts)))?;
            }
        }
        for nodes in failures.into_values().flat_map(|nodes| self.parted(nodes, &lowered.numbers)) {
            let sides = lowered.columns(&nodes);
            state(nodes[0], &|name| builder.require(name, [sides[1], sides[0]]))?;
        }
        Ok(lowered)
    }
}
