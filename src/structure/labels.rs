//! One parameter of latent classes: the model with it summed out, and its exact draws given all else.

use fearless_simd::Level;
use priorwise_samplers::Stream;
use priorwise_samplers::error::Result;
use priorwise_samplers::space::Parameter;

use super::colouring::of_terms;
use super::dependence::NONE;
use super::formula::{Formula, Memory};
use super::paths::{Paths, emitting};
use super::table::{MOST_COPIED, Table, in_each_state, in_state, states};
use crate::math::LogProduct;
use crate::model::reduced::Reduction;
use crate::model::terms::{Density, Term, analyse};
use crate::model::{Expr, Model};

/// Writes a draw into the unconstrained vector, and returns its log probability.
pub(super) type Drawer<'a> = Box<dyn FnMut(&mut [f64], &mut Stream) -> Result<f64> + Send + 'a>;

pub(super) struct Labels {
    pub parameter: Parameter,
    pub dependence: Dependence,
    level: Level,
}

pub(super) enum Dependence {
    /// With the log weight of each element, one state after another.
    Independent(Formula),
    Chain(Box<Paths>),
}

impl Labels {
    /// `None` unless the elements are independent given all else and have few states, or follow a Markov chain.
    pub fn summed_out(model: &Model, index: usize) -> Option<(Self, Model)> {
        let (dependence, reduction, source) = analyse(model, |density| {
            let (dependence, sum) = match Paths::with_sum(density, index) {
                Some((paths, sum)) => (Dependence::Chain(Box::new(paths)), sum),
                None => independent(density, index)?,
            };
            Some((dependence, reduction(density, index, sum)?, density.finished.clone()))
        })?;
        let (parameter, level) = (model.space.parameters()[index].clone(), model.source.options.level);
        Some((Self { parameter, dependence, level }, model.reduced(source.wait().graph.clone(), &reduction).ok()?))
    }

    pub fn drawer(&self) -> Drawer<'_> {
        let formula = match &self.dependence {
            Dependence::Independent(formula) => formula,
            Dependence::Chain(paths) => {
                let mut draw = paths.drawer();
                return Box::new(move |x, rng| draw(x, 1.0, rng));
            }
        };
        let Parameter { name, support, unconstrained, .. } = &self.parameter;
        let (len, least) = (unconstrained.len(), support.bounds().0);
        let (mut memory, mut table) = (Memory::default(), Table::new(self.level, formula.len() / len, len));
        Box::new(move |x, rng| {
            formula.evaluate(&mut memory, x, 1.0, table.logs(len));
            table.exponentiate(name)?;
            let mut probability = LogProduct::default();
            table.draw(rng, |element, state| {
                x[unconstrained.start + element] = least + f64::from(state as u32);
                probability.times(table.probability(element, state));
            });
            Ok(probability.ln())
        })
    }
}

/// If the elements are independent given all else: their table, and the log of the sum over each one's states.
fn independent(density: &Density<'_>, index: usize) -> Option<(Dependence, Expr)> {
    let (parameter, (terms, chain)) = (density.parameter(index), emitting(density, index));
    (chain.is_none() && states(parameter) <= MOST_COPIED && !parameter.shape.is_empty()).then_some(())?;
    let [prior, likelihood] = of_terms(density, &terms, index, [0, 1])?;
    let table = Expr::from_columns(in_each_state(density, prior + likelihood, index));
    let formula = Formula::values(density, [Expr::concat([table]), 0.0.into()], table.len());
    Some((Dependence::Independent(formula), table.row_log_sum_exp().sum()))
}

/// The statements that read the parameter become `sum`, plus those of their rows that do not.
fn reduction(density: &Density<'_>, index: usize, sum: Expr) -> Option<Reduction> {
    let mut statements = Vec::from_iter(density.touching(&[index]).iter().map(|term| term.statement));
    statements.dedup();
    let (reading, len) = (emitting(density, index).0, density.parameter(index).shape.len());
    let sites = density.sites(&reading, index)?;
    let is_other =
        |term: &&Term| statements.binary_search(&term.statement).is_ok() && !term.parameters.contains(&index);
    let mut rest = Vec::from_iter(density.terms.iter().filter(is_other).map(|term| (term, term.total())));
    // The table of a single element has its terms whole.
    for (&term, sites) in reading.iter().zip(sites).filter(|_| len > 1) {
        let rows = Vec::from_iter((0..sites.len()).filter(|&row| sites[row] == NONE));
        let values = in_state(density, Expr::from_id(term.node), index, 0).reshape(sites.len()).gather(&rows);
        rest.extend((!rows.is_empty()).then(|| (term, values.sum() * term.factor)));
    }
    let total =
        |is_check| rest.iter().filter(|it| it.0.is_domain_check == is_check).map(|it| it.1).reduce(|a, b| a + b);
    let term = total(false).map_or(sum, |rest| sum + rest).id();
    Some(Reduction { parameter: index, term, guard: total(true).map(Expr::id), statements })
}
