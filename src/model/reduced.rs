//! A model without one of its parameters, which has been summed out.

use super::builder::Draft;
use super::statement::{Role, Statement};
use super::terms::graph;
use super::{Expr, Model};
use crate::compiler::expr::Recording;
use crate::compiler::graph::{Graph, Id};
use crate::error::Result;

pub(crate) struct Reduction {
    pub parameter: usize,
    /// The positions of the statements that read it, in order.
    pub statements: Vec<usize>,
    /// The log density and the guard that take their place.
    pub term: Id,
    pub guard: Option<Id>,
}

impl Model {
    /// The model without the parameter of `reduction`. It has a density and nothing more, and its transforms are the
    /// standard ones. `extended` is this model's graph with the nodes of `reduction` added.
    pub(crate) fn reduced(&self, extended: Graph, reduction: &Reduction) -> Result<Self> {
        let (recording, mut draft) = (Recording::resume(self.recording, extended), Draft::default());
        let mut moved = Vec::new();
        for (index, parameter) in self.space.parameters().iter().enumerate().filter(|it| it.0 != reduction.parameter) {
            let input = Expr::input(draft.space.len(), parameter.shape);
            moved.push((self.draft.parameters[index].0.id(), input.id()));
            draft.parameters.push((input, None));
            draft.origins.push(self.draft.origins[index].clone());
            draft.space = draft.space.with(&parameter.name, parameter.dimensions(), parameter.support);
        }
        let plain = |name: &str, role, term: Id, guard: Option<Id>| {
            let guarded = guard.map_or(term, |guard| (Expr::from_id(term) + Expr::from_id(guard)).id());
            let name = name.to_owned();
            (Statement { name, role, law: None, value: term, log_density: term, guard, guarded, rows: None }, guard)
        };
        let kept = self.statements.iter().zip(&self.draft.lasting_guards).enumerate();
        let kept = kept.filter_map(|(position, (statement, guard))| {
            let role = match statement.role {
                Role::Parameter(index) if index == reduction.parameter => return None,
                Role::Parameter(index) => Role::Parameter(index - usize::from(index > reduction.parameter)),
                role => role,
            };
            match (reduction.statements.binary_search(&position), role) {
                (Err(_), _) => Some((Statement { role, ..statement.clone() }, guard.map(Expr::id))),
                // A parameter keeps a statement, with which its Jacobian goes.
                (Ok(_), Role::Parameter(_)) => Some(plain(&statement.name, role, Expr::from(0.0).id(), None)),
                (Ok(_), _) => None,
            }
        });
        let name = &self.space.parameters()[reduction.parameter].name;
        let mut all = Vec::from_iter(kept.chain([plain(name, Role::LikelihoodTerm, reduction.term, reduction.guard)]));
        // One pass over the graph serves all statements.
        let mut old = Vec::new();
        all.iter_mut().for_each(|it| replace_nodes(it, &mut |node| *old.push_mut(node)));
        let mut new = graph(|graph| graph.substitute(&old, &moved)).into_iter();
        for mut statement in all {
            replace_nodes(&mut statement, &mut |node| new.next().unwrap_or(node));
            draft.statements.push(statement.0);
            draft.lasting_guards.push(statement.1.map(Expr::from_id));
        }
        let mut model = Self::of(draft, recording)?;
        model.source.options = self.source.options;
        Ok(model)
    }
}

/// In a statement and its lasting guard.
fn replace_nodes((statement, lasting): &mut (Statement, Option<Id>), replace: &mut dyn FnMut(Id) -> Id) {
    let Statement { law, value, log_density, guard, guarded, .. } = statement;
    *law = law.as_ref().map(|law| law.map(&mut |argument| replace(argument.value)));
    [value, log_density, guarded].into_iter().chain(guard).chain(lasting).for_each(|node| *node = replace(*node));
}
