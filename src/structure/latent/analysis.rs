//! The latent Gaussian form of a model's log density, found from its graph.

use std::collections::BTreeSet;
use std::ops::Range;

use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Space, Support};

use super::affine::Forms;
use super::degree::{Degree, Degrees};
use super::form::UNIT;
use super::gains::Gains;
use super::matrix::{Matrix, Sides};
use super::states::Replacements;
use super::terms::{Product, expand, predictors};
use crate::compiler::Expr;
use crate::compiler::expr::trace;
use crate::compiler::graph::{FastMap, Id};
use crate::compiler::routine::{Routine, Source};
use crate::distributions::families::LogNormalFamily;
use crate::model::Model;
use crate::model::law::{Kind, Law};
use crate::model::statement::{Role, Statement};
use crate::model::terms::graph;

/// Fewer effects than this make no hierarchy.
const FEWEST_EFFECTS: usize = 3;
/// So many latent values are worth the analysis even if no hyperparameter scales them.
const MANY: usize = 256;

/// One latent parameter.
#[derive(Clone)]
pub(super) struct Latent {
    /// Its position in the space.
    pub parameter: usize,
    pub columns: Range<usize>,
    /// Whether a statement that is not quadratic reads it.
    pub is_curved: bool,
}

/// Programs read one vector: the unconstrained coordinates, those of the [`Gains`], and then these inputs.
pub(super) struct Inputs {
    /// The derivative by each monomial.
    pub by_monomial: Range<usize>,
    /// A shift of each predictor. The curvatures and the slopes of their approximations come before these.
    pub shifts: Range<usize>,
}

/// What all blocks of a model share.
pub(super) struct Analysis {
    pub source: Source,
    pub space: Space,
    /// The unconstrained input of each parameter.
    pub coordinates: Vec<Id>,
    pub latent: Vec<Latent>,
    pub replacements: Replacements,
    pub inputs: Inputs,
    /// Their values, and last the log Jacobian of the replacements.
    pub monomials: Routine,
    /// For each monomial, the parameters that it reads.
    pub readers: Vec<Vec<usize>>,
    /// The sum of each monomial times its derivative.
    pub weighted_monomials: Id,
    /// The log density.
    pub total: Id,
    /// The same, less the quadratic of the matrix.
    pub rest: Id,
    /// Minus infinity where an argument has left its domain, and otherwise 0.
    pub guards: Routine,
    pub predictors: Routine,
    /// The statements that are not quadratic, with each predictor shifted, and the input of those shifts.
    pub shifted: (Id, Id),
    pub gains: Gains,
    /// The hyperparameters that share a statement with a latent parameter.
    pub neighbours: BTreeSet<usize>,
    /// Roughly the nanoseconds of the model's own gradient.
    pub cost: f64,
}

/// The part of a model to analyse.
pub(super) struct Request<'a> {
    /// The parameters that may be latent.
    pub candidates: &'a [usize],
    /// Whether a statement is part of the density.
    pub counts: &'a dyn Fn(&Statement) -> bool,
    /// Whether to go on even if the latent parameters make no hierarchy.
    pub insists: bool,
}

/// Whether a parameter's prior can be Gaussian in its unconstrained coordinates.
pub(super) fn may_be_latent(parameter: &Parameter, prior: &Law<Id>) -> bool {
    let is_log_normal = matches!(&prior.kind, Kind::Family(family) if family.is::<LogNormalFamily>());
    !parameter.shape.is_empty() && (parameter.support == Support::Real || is_log_normal)
}

/// The predictors of those `statements` whose `totals` are not quadratic.
///
/// A prior is approximated in its standardised value, which follows its scale. A likelihood is approximated
/// in its own arguments, since a dispersion that enters beside them does not move their optimum.
fn linear_predictors(model: &Model, statements: &[&Statement], totals: &[Id], degrees: &Degrees) -> Vec<Id> {
    let mut roots = Vec::new();
    for (statement, &total) in statements.iter().zip(totals).filter(|it| degrees.of(*it.1) == Degree::Other) {
        let law = statement.law.as_ref().filter(|_| !statement.is_of_parameters());
        let arguments = law.map(|law| law.nodes()).unwrap_or_default();
        roots.extend(if arguments.is_empty() { vec![total] } else { model.unconstrained.of(&arguments) });
    }
    graph(|graph| predictors(graph, &roots, degrees)).into_iter().collect()
}

/// The rows of the quadratic terms, over `len` latent columns.
fn exact_sides(forms: &mut Forms<'_>, products: &[Product], len: usize) -> Sides {
    let mut sides = Sides::new(len);
    for product in products {
        let (weights, left, right) =
            (forms.factor(product.weights, 0), forms.of(product.left), forms.of(product.right));
        for (row, &weight) in (0..product.rows).filter_map(|row| Some((row, weights.row(row).first()?))) {
            sides.push(left.row(row).iter().map(|entry| entry.times(weight, &mut forms.monomials)), right.row(row));
        }
    }
    sides
}

/// The rows of the predictors' approximations, over `len` latent columns.
fn predictor_sides(forms: &mut Forms<'_>, predictors: &[Id], gains: &Gains, len: usize) -> Sides {
    let mut sides = Sides::new(len);
    let factors = [0, 1].map(|which| gains.node.map_or(UNIT, |node| forms.monomials.atom(node, which)));
    for &id in predictors {
        let form = forms.of(id);
        form.rows().for_each(|row| sides.push_predictor(row, factors, &mut forms.monomials));
    }
    sides
}

impl Analysis {
    pub fn new(model: &Model, request: &Request<'_>) -> Option<(Self, Matrix)> {
        let (graph, found) = trace(model.source.graph.clone(), || Self::traced(model, request));
        found.map(|(analysis, matrix)| {
            (Self { source: Source { graph, options: model.source.options }, ..analysis }, matrix)
        })
    }

    fn traced(model: &Model, request: &Request<'_>) -> Option<(Self, Matrix)> {
        let (coordinates, log_jacobians): (Vec<Id>, Vec<Id>) = model.unconstrained.coordinates.iter().copied().unzip();
        let owners: FastMap<Id, usize> = coordinates.iter().copied().zip(0..).collect();
        let read_by = |nodes: &[Id]| {
            graph(|graph| graph.inputs_of(nodes)).iter().map(|input| owners[input]).collect::<BTreeSet<_>>()
        };
        let sum = |nodes: &[Id]| nodes.iter().copied().map(Expr::from_id).sum::<Expr>();
        let statements: Vec<&Statement> = model.statements.iter().filter(|it| (request.counts)(it)).collect();
        let natural: Vec<Id> = statements.iter().map(|it| it.total().id()).collect();
        let with_jacobian = |(total, statement): (Id, &&Statement)| match statement.role {
            Role::Parameter(index) => sum(&[total, log_jacobians[index]]).id(),
            _ => total,
        };
        let totals: Vec<Id> =
            model.unconstrained.of(&natural).into_iter().zip(&statements).map(with_jacobian).collect();
        let those = |is_wanted: &dyn Fn(&Statement, Id) -> bool| -> Vec<Id> {
            statements
                .iter()
                .zip(&totals)
                .filter(|&(statement, &total)| is_wanted(statement, total))
                .map(|it| *it.1)
                .collect()
        };

        let candidates = request.candidates.iter().map(|&index| coordinates[index]).collect();
        let degrees = graph(|graph| Degrees::find(graph, &totals, candidates));
        let size = |index: &usize| model.space.parameters()[*index].shape.len();
        let parameters: BTreeSet<usize> = degrees.latent.iter().map(|input| owners[input]).collect();
        // Effects have a scale in their prior, or are multiplied by one before they meet the data.
        let of_priors = those(&|statement, _| statement.is_of_parameters());
        let of_priors = graph(|graph| graph.reachable(&of_priors));
        let scaled =
            degrees.scaled.iter().filter(|(id, has_offset)| !has_offset || of_priors.binary_search(id).is_ok());
        let effects: usize =
            read_by(&scaled.map(|it| it.0).collect::<Vec<_>>()).intersection(&parameters).map(size).sum();
        let len: usize = parameters.iter().map(size).sum();
        (len > 0 && (request.insists || effects >= FEWEST_EFFECTS || len > MANY)).then_some(())?;

        let curved = those(&|_, total| degrees.of(total) == Degree::Other);
        let (products, constant) = expand(&those(&|_, total| degrees.of(total) != Degree::Other), &degrees);
        let predictors = linear_predictors(model, &statements, &totals, &degrees);

        let neighbours = &read_by(&those(&|_, total| degrees.of(total) != Degree::Constant)) - &parameters;
        let rows = predictors.iter().map(|&id| Expr::from_id(id).len()).sum();
        let gains = Gains::new(&model.space, &coordinates, neighbours.iter().copied(), rows);
        let inputs: Vec<Id> = parameters.iter().map(|&index| coordinates[index]).collect();
        let outputs: Vec<Id> =
            products.iter().flat_map(|it| [it.left, it.right]).chain(predictors.iter().copied()).collect();
        let (exact, approximate, mut monomials, states) = graph(|graph| {
            let mut forms = Forms::find(graph, &degrees, &inputs, &outputs)?;
            let exact = exact_sides(&mut forms, &products, len);
            let approximate = predictor_sides(&mut forms, &predictors, &gains, len);
            Some((exact, approximate, forms.monomials, forms.states))
        })?;
        let cost = 100.0 + 0.3 * (exact.entries() + approximate.entries()) as f64;
        let matrix = Matrix::new(exact, approximate, &mut monomials)?;
        let slopes = states.slopes.clone();
        let replacements = states.finish(&mut monomials);

        let values = monomials.values()?;
        let scales = values.gather(&slopes.iter().map(|it| it.monomial as usize).collect::<Vec<_>>());
        let log_jacobian = scales.abs().ln().sum() + slopes.iter().map(|it| it.value.abs().ln()).sum::<f64>();
        let (values, all) =
            (Expr::concat([values, log_jacobian]), Expr::concat(predictors.iter().copied().map(Expr::from_id)));
        let mut end = gains.inputs.end;
        let [by_monomial, curvatures, slopes, shifts] = [values.len(), all.len(), all.len(), all.len()].map(|len| {
            end += len;
            end - len..end
        });
        let input = |range: &Range<usize>| Expr::input(range.start, range.len().into());
        let approximation = (input(&slopes) - 0.5 * input(&curvatures) * all).dot(all);
        let left = input(&shifts);
        let mut end = 0;
        let shift = |&id: &Id| {
            let (own, start) = (Expr::from_id(id), end);
            end += own.len();
            (id, (own + left.slice(start..end).reshape(own.shape())).id())
        };
        let (shifted, curved_total) = (predictors.iter().map(shift).collect::<Vec<_>>(), sum(&curved));
        let (curved_id, read_by_curved, mut end) = (curved_total.id(), read_by(&curved), 0);
        let latent = |index: &usize| {
            end += size(index);
            Latent { parameter: *index, columns: end - size(index)..end, is_curved: read_by_curved.contains(index) }
        };
        let mut readers = FastMap::default();
        let mut readers_of = |monomial: usize| {
            let each = monomials
                .nodes(monomial as u32)
                .filter(|&node| Some(node) != gains.node)
                .flat_map(|node| readers.entry(node).or_insert_with(|| read_by(&[node])).clone());
            each.collect()
        };
        let analysis = Self {
            source: Source::default(),
            space: model.space.clone(),
            latent: parameters.iter().map(latent).collect(),
            replacements,
            monomials: Routine::new(vec![values.id()]),
            readers: (0..monomials.len()).map(&mut readers_of).collect(),
            weighted_monomials: values.dot(input(&by_monomial)).id(),
            total: sum(&totals).id(),
            rest: (constant + curved_total - approximation).id(),
            guards: Routine::new(vec![
                sum(&model.unconstrained.of(&statements.iter().filter_map(|it| it.guard).collect::<Vec<_>>())).id(),
            ]),
            predictors: Routine::new(vec![all.id()]),
            shifted: (graph(|graph| graph.substitute(&[curved_id], &shifted))[0], left.id()),
            neighbours,
            gains,
            inputs: Inputs { by_monomial, shifts },
            cost: cost + 3.0 * all.len() as f64,
            coordinates,
        };
        Some((analysis, matrix))
    }

    /// The unconstrained coordinate of each latent column.
    pub fn column_coordinates(&self) -> impl Iterator<Item = usize> {
        self.latent.iter().flat_map(|it| self.space.parameters()[it.parameter].unconstrained.clone())
    }
}
