//! The terms that touch one block, for kernels that know nothing of the model's structure.

use std::mem;

use priorwise_samplers::Block;

use super::density::Density;
use crate::model::expr::trace;
use crate::model::graph::{FastMap, Graph, Id};
use crate::model::program::{Program, Workspace};
use crate::model::{Expr, Model};

/// One thread's programs for the blocks that it has been asked about.
pub(in crate::model) struct Blocks<'a> {
    model: &'a Model,
    analysed: Option<(Graph, Density<'a>)>,
    /// By the first parameter of the block.
    known: FastMap<usize, Vec<Terms>>,
}

/// The terms and Jacobians of some parameters, from unconstrained coordinates.
struct Terms {
    parameters: Vec<usize>,
    total: Id,
    continuous: Vec<Id>,
    /// Without and with the gradient.
    programs: [Option<(Program, Workspace)>; 2],
}

impl Terms {
    fn of(density: &Density<'_>, parameters: Vec<usize>) -> Self {
        let natural: Expr = density.touching(&parameters).iter().map(|term| term.total()).sum();
        let jacobians = parameters.iter().map(|&index| density.variables[index].log_jacobian);
        let total: Expr = density.unconstrained(&[natural.id()]).into_iter().chain(jacobians).map(Expr::from_id).sum();
        let has_gradient = |&&index: &&usize| {
            !density.parameter(index).support.is_discrete() && !density.parameter(index).unconstrained.is_empty()
        };
        let continuous = parameters.iter().filter(has_gradient).map(|&it| density.variables[it].coordinates).collect();
        Self { parameters, total: total.id(), continuous, programs: [None, None] }
    }
}

impl<'a> Blocks<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, analysed: None, known: FastMap::default() }
    }

    /// The log density up to terms that do not touch `block`, with the gradient if there is room for one.
    pub fn evaluate(&mut self, block: &Block, unconstrained: &[f64], gradient: Option<&mut [f64]>) -> f64 {
        let (model, parameters) = (self.model, || block.parts().iter().map(|part| part.parameter));
        let (graph, density) = self.analysed.get_or_insert_with(|| trace(model.graph.clone(), || Density::of(model)));
        let known = self.known.entry(parameters().next().unwrap_or_default()).or_default();
        let position =
            known.iter().position(|it| it.parameters.iter().copied().eq(parameters())).unwrap_or_else(|| {
                let terms;
                (*graph, terms) = trace(mem::take(graph), || Terms::of(density, parameters().collect()));
                known.push(terms);
                known.len() - 1
            });
        let Terms { total, continuous, programs, .. } = &mut known[position];
        let (program, workspace) = programs[usize::from(gradient.is_some())].get_or_insert_with(|| {
            let program = match gradient {
                Some(_) => Program::gradient(graph, *total, continuous, model.options),
                None => Program::values(graph, &[*total], model.options),
            };
            let workspace = program.workspace();
            (program, workspace)
        });
        match gradient {
            Some(gradient) => program.value_and_gradient(workspace, unconstrained, gradient),
            None => program.value(workspace, unconstrained),
        }
    }
}
