//! A finished model, and its density in natural coordinates.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use priorwise_samplers::error::catch_panic;
use priorwise_samplers::{Block, Evaluator, InferenceError, LogDensity, Space, Support};

use super::builder::Draft;
use super::law::{Checked, Law, Probe};
use super::statement::{Role, Statement};
use super::view::Unconstrained;
use super::{Builder, Expr};
use crate::compiler::expr::{Recording, with_graph};
use crate::compiler::graph::{Id, is_same_column};
use crate::compiler::routine::{Differentiable, Routine, Source};
use crate::error::Result;
use crate::text::TextTable;

/// A model from [`Model::build`]. It is a [`LogDensity`](priorwise_samplers::LogDensity) with exact gradients, and it
/// fills in the hooks for prior draws, simulated data and the pointwise likelihood.
///
/// Printing it lists its statements.
#[derive(Clone)]
pub struct Model {
    pub(crate) source: Source,
    pub(crate) space: Space,
    pub(crate) whole: Block,
    pub(crate) statements: Vec<Statement>,
    /// The model as it was written, with the number of the recording in which its expressions hold.
    pub(crate) draft: Arc<Draft>,
    pub(super) recording: u32,
    /// The observed variables that scores and checks are of.
    pub(super) checked: Vec<usize>,
    pub(crate) natural: Natural,
    pub(crate) unconstrained: Unconstrained,
    /// The first statement of the prior that does not integrate to 1.
    pub(crate) unnormalised: Option<String>,
}

/// The programs that take natural coordinates.
#[derive(Clone)]
pub(crate) struct Natural {
    pub prior: Routine,
    pub likelihood: Routine,
    pub joint: Differentiable,
    /// The sum of all guards.
    guards: Routine,
    /// The total of each statement.
    terms: Routine,
    pub recorded: Routine,
    pub pointwise: Routine,
    /// The same of the checked variables alone.
    pub checked: Routine,
    /// The arguments of some outcomes' laws, in the order of [`Law::map`]. Each stage
    /// but the last ends in a simulated value, which later ones read.
    pub stages: Vec<(Range<usize>, Routine)>,
}

fn invalid(message: String) -> crate::error::Error {
    InferenceError::InvalidModel(message).into()
}

pub(crate) fn ids(exprs: impl IntoIterator<Item = Expr>) -> Vec<Id> {
    exprs.into_iter().map(Expr::id).collect()
}

impl Natural {
    fn new(draft: &Draft, checked: &[usize]) -> Self {
        let guard = |statement: &Statement| statement.guard.map(Expr::from_id);
        let totals: Vec<Expr> = draft.statements.iter().map(Statement::total).collect();
        let [prior, likelihood] = draft.split(&totals);
        let ends = draft.simulated.iter().map(|&(_, place)| place + 1).chain([draft.outcomes.len()]);
        let stage = |start: &mut usize, end: usize| {
            let outcomes = std::mem::replace(start, end)..end;
            let arguments = draft.outcomes[outcomes.clone()].iter().flat_map(|outcome| outcome.law.nodes());
            Some((outcomes, Routine::new(arguments.collect())))
        };
        Self {
            prior: Routine::new(ids([prior])),
            likelihood: Routine::new(ids([likelihood])),
            joint: Differentiable::new(
                (prior + likelihood).id(),
                &draft.continuous(draft.parameters.iter().map(|it| it.0)),
            ),
            guards: Routine::new(ids([draft.statements.iter().filter_map(guard).sum()])),
            terms: Routine::new(ids(totals)),
            recorded: Routine::new(ids(draft.recorded.iter().copied())),
            pointwise: Routine::new(ids(draft.observed.iter().map(|it| it.pointwise))),
            checked: Routine::new(ids(checked.iter().map(|&index| draft.observed[index].pointwise))),
            stages: ends.scan(0, stage).collect(),
        }
    }
}

impl Draft {
    /// The log prior and the log likelihood, from the total of each statement.
    pub(crate) fn split(&self, totals: &[Expr]) -> [Expr; 2] {
        [true, false].map(|is_prior| {
            let statements = self.statements.iter().zip(totals);
            statements.filter(|(statement, _)| statement.role.is_prior() == is_prior).map(|(_, &total)| total).sum()
        })
    }

    /// Of one input for each parameter, those that have a gradient.
    pub(crate) fn continuous(&self, inputs: impl IntoIterator<Item = Expr>) -> Vec<Id> {
        let inputs = inputs.into_iter().zip(self.space.parameters());
        ids(inputs.filter(|(input, parameter)| !parameter.support.is_discrete() && !input.is_empty()).map(|it| it.0))
    }

    /// Completes the space, once all names are found sound.
    fn finish(&mut self) -> Result<()> {
        self.mistake.take().map_or(Ok(()), |mistake| Err(invalid(mistake)))?;
        let outcomes: HashMap<_, _> = self.outcomes.iter().map(|it| (&it.name, it.dimensions.clone())).collect();
        let dimensions = |name| outcomes.get(name).cloned().unwrap_or(0.into());
        self.other_names
            .iter()
            .fold(self.space.clone(), |space, name| space.recording(name, dimensions(name)))
            .validate()?;
        let reportings: HashMap<_, _> = self.reportings.iter().cloned().collect();
        self.reportings.iter().try_for_each(|(name, _)| self.space.index_of(name).map(drop))?;
        let is_known = |name: &str| (0..self.parameters.len()).any(|index| self.declared_name(index) == name);
        self.new_levels
            .iter()
            .filter(|(name, _)| !is_known(name))
            .try_for_each(|it| self.space.index_of(&it.0).map(drop))?;
        if let Some(Statement { name, .. }) = self.statements.iter().find(|it| self.is_simulated(&[it.guarded])) {
            return Err(invalid(format!(
                "`{name}`: a simulated value can go only into `record`, `predict` and `simulate`"
            )));
        }
        let mut space = self.space.clone().reporting_each(|it| reportings.get(&it.name).copied().unwrap_or_default());
        let starts = Vec::from_iter(
            self.outcomes
                .iter()
                .scan(space.len(), |end, it| Some(std::mem::replace(end, *end + it.dimensions.shape().len()))),
        );
        let codings = with_graph(|graph| {
            self.simulated.iter().for_each(|&(input, place)| graph.move_input(input, starts[place]));
            graph.reconcile_codings(!self.observed.is_empty()).map(|()| graph.labelling.codings.clone())
        });
        let codings = codings.transpose().map_err(invalid)?;
        for levels in codings.into_iter().flatten().map(|coding| coding.levels) {
            if !space.groupings().iter().any(|known| is_same_column(known, &levels)) {
                space = space.grouping(levels);
            }
        }
        self.space = space;
        Ok(())
    }
}

impl Model {
    /// Runs `write` once, and makes a model of the statements that it gives to the [`Builder`].
    ///
    /// A shape mismatch, an index out of range, a repeated name, a NaN in the data or an
    /// observation outside its support is an error that names the variable and the row.
    pub fn build(write: impl FnOnce(&Builder)) -> Result<Self> {
        catch_panic(|| {
            let builder = Builder::new();
            write(&builder);
            builder.build()
        })
    }

    pub(super) fn of(mut draft: Draft, recording: Recording) -> Result<Self> {
        draft.finish()?;
        let unnormalised = draft.statements.iter().find(|statement| {
            statement.role.is_prior() && !statement.law.as_ref().is_some_and(|law| law.traced().is_normalised())
        });
        let unnormalised = unnormalised.map(|statement| statement.name.clone());
        let is_checked =
            |&index: &usize| !draft.observed[index].is_imputed || draft.observed.iter().all(|it| it.is_imputed);
        let checked: Vec<usize> = (0..draft.observed.len()).filter(is_checked).collect();
        let (natural, unconstrained) = (Natural::new(&draft, &checked), Unconstrained::new(&draft));
        let (space, statements, probes) =
            (draft.space.clone(), draft.statements.clone(), std::mem::take(&mut draft.probes));
        let model = Self {
            recording: recording.number(),
            source: Source { graph: recording.close(), ..Source::default() },
            whole: Block::whole(&space),
            draft: Arc::new(draft),
            space,
            statements,
            checked,
            natural,
            unconstrained,
            unnormalised,
        };
        model.probe(&probes).map(|()| model)
    }

    /// The model with these further changes to its draft.
    pub(super) fn revised(&self, revise: impl FnOnce(&mut Draft) -> Checked<()>) -> Result<Self> {
        let (recording, mut draft) =
            (Recording::resume(self.recording, self.source.graph.clone()), (*self.draft).clone());
        revise(&mut draft).map_err(invalid)?;
        let mut model = Self::of(draft, recording)?;
        model.source.options = self.source.options;
        Ok(model)
    }

    /// `model`, if it is a built one. A wrapper of one may have other data, so it does not count.
    pub(crate) fn downcast(model: &dyn LogDensity) -> Option<&Self> {
        model.compiled()?.built()?.downcast_ref().filter(|&built: &&Self| std::ptr::addr_eq(built, model))
    }

    /// The position and the prior of each parameter that has a distribution, in order.
    pub(crate) fn priors(&self) -> impl Iterator<Item = (usize, &Law<Id>)> {
        self.statements.iter().filter_map(|statement| match statement.role {
            Role::Parameter(index) => Some((index, statement.law.as_ref()?)),
            _ => None,
        })
    }

    /// Tests at one point of no special form that probabilities sum to 1, and the like.
    fn probe(&self, probes: &[(String, Probe)]) -> Result<()> {
        if probes.is_empty() {
            return Ok(());
        }
        let coordinate = |(index, support): (usize, Support)| match support.bounds() {
            (least, greatest) if support.is_discrete() => 1.0_f64.clamp(least, greatest),
            _ => (index as f64 + 1.0).sin(),
        };
        let coordinates: Vec<f64> = self.whole.supports().enumerate().map(coordinate).collect();
        let mut point = vec![0.0; self.space.len()];
        self.view().constrain(&coordinates, &mut point);
        let values = Routine::new(probes.iter().map(|(_, probe)| probe.value).collect()).compute(&self.source, &point);
        let mut rest = values.as_slice();
        probes.iter().try_for_each(|(name, Probe { subject, value, rule })| {
            let shape = self.source.graph.shape(*value);
            let tested = rule.test_equalities(rest.split_off(..shape.len()).unwrap_or_default(), shape);
            tested.map_err(|reason| invalid(format!("`{name}`: {subject} {reason} at a trial point")))
        })
    }

    /// Whether a Gaussian likelihood that is linear in its coefficients is evaluated from its
    /// sufficient statistics, without a pass over the rows. It is by default.
    pub fn sufficient_statistics(self, is_used: bool) -> Self {
        // A clone has compiled nothing yet.
        let mut model = self.clone();
        model.source.options.sufficient_statistics = is_used;
        model
    }

    /// The log density of each statement at the natural values `x`, to find the one that is not finite.
    pub fn terms(&self, x: &[f64]) -> Result<Vec<(String, f64)>> {
        if x.len() != self.space.len() {
            let (given, needed) = (x.len(), self.space.len());
            return Err(crate::error::Error::invalid(format!(
                "the point has {given} values, but the model has {needed}"
            )));
        }
        let mut terms: Vec<(String, f64)> = Vec::new();
        for (statement, total) in self.statements.iter().zip(self.natural.terms.compute(&self.source, x)) {
            match terms.last_mut() {
                Some((name, sum)) if *name == statement.name => *sum += total,
                _ => terms.push((statement.name.clone(), total)),
            }
        }
        Ok(terms)
    }

    /// Whether `x` has zero density, whatever the likelihood's formulas make of it. A guard that is
    /// NaN counts, since its argument is then in no domain.
    pub(crate) fn excludes(&self, x: &[f64]) -> bool {
        self.whole.first_outside(x).is_some()
            || self.natural.guards.runner(&self.source).value(x) != 0.0
            || self.natural.prior.runner(&self.source).value(x) == f64::NEG_INFINITY
    }

    /// `value`, or minus infinity if it is undefined only because `x` is excluded.
    pub(crate) fn settled(&self, value: f64, x: &[f64]) -> f64 {
        if value < f64::INFINITY || !self.excludes(x) { value } else { f64::NEG_INFINITY }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TextTable::new(["name", "role", "shape", "distribution"]);
        for statement in &self.statements {
            let role = match statement.role {
                Role::Parameter(_) => "parameter",
                Role::Observed => "observed",
                Role::PriorTerm => "prior term",
                Role::LikelihoodTerm => "likelihood term",
            };
            let (shape, law) =
                (self.source.graph.shape(statement.value), statement.law.as_ref().map_or("", |law| law.name()));
            table.push([statement.name.clone(), role.into(), shape.to_string(), law.into()]);
        }
        table.fmt(f)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
