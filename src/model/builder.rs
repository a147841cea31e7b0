//! The statements with which a model is written.

use std::cell::RefCell;
use std::mem;

use priorwise_samplers::error::{catch_panic, check_fits};
use priorwise_samplers::space::indices_of;
use priorwise_samplers::{Dimensions, Reporting, Space, Support};

use super::law::{Checked, Checks, Interval, Kind, Law, Probe, masked, position, split};
use super::span::Spans;
use super::statement::{Observed, Origin, Outcome, Role, Statement};
use super::transform::support_of;
use super::{Distribution, Expr, Model, Observations};
use crate::compiler::expr::{Recording, with_graph};
use crate::compiler::graph::{Graph, Id};
use crate::error::Result;

/// Until the number of parameters is known, simulated values are the inputs from here on.
const SIMULATED: usize = usize::MAX / 2;

/// Collects the statements of a model: inside [`Model::build`](super::Model::build), or step by step
/// from [`new`](Self::new) to [`build`](Self::build).
///
/// No method fails. The first mistake is kept, and returned by `build` with its variable's name.
/// Names are identifiers, and each is used once.
pub struct Builder {
    draft: RefCell<Draft>,
    recording: Recording,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

/// A model so far.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub space: Space,
    /// Each parameter's input, with its bounds if they are tighter than its declared support.
    pub parameters: Vec<(Expr, Option<Interval>)>,
    pub origins: Vec<Origin>,
    pub statements: Vec<Statement>,
    /// For each statement, the part of its guard that the transforms do not make needless.
    pub lasting_guards: Vec<Option<Expr>>,
    pub recorded: Vec<Expr>,
    pub outcomes: Vec<Outcome>,
    pub observed: Vec<Observed>,
    /// The inputs that stand for simulated values, each with its place among the outcomes.
    pub simulated: Vec<(Id, usize)>,
    /// The names that are not in `space`.
    pub other_names: Vec<String>,
    pub reportings: Vec<(String, Reporting)>,
    pub new_levels: Vec<(String, bool)>,
    pub probes: Vec<(String, Probe)>,
    pub mistake: Option<String>,
    spans: Spans,
}

impl Builder {
    /// An empty model. Until it is built or dropped, this thread's expressions belong to it. A builder
    /// that is opened meanwhile must be finished first.
    ///
    /// ```
    /// use priorwise::model::*;
    /// let m = Builder::new();
    /// let mu = m.param("mu", Normal::new(0.0, 1.0));
    /// m.observe("y", Normal::new(mu, 1.0), [0.4, 1.3]);
    /// let model = m.build()?;
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn new() -> Self {
        Self { draft: RefCell::default(), recording: Recording::open(Graph::default()) }
    }

    /// The model, or the first mistake in it.
    pub fn build(self) -> Result<Model> {
        self.state("build", |_| Ok(0.0.into()));
        catch_panic(|| Model::of(self.draft.into_inner(), self.recording))
    }

    /// Makes one statement, unless an earlier one has failed.
    pub(super) fn state(&self, name: &str, make: impl FnOnce(&mut Draft) -> Checked<Expr>) -> Expr {
        let draft = &mut *self.draft.borrow_mut();
        let made = match draft.mistake {
            Some(_) => Err(String::new()),
            None if !self.recording.is_current() => Err("a later builder is still open; build or drop it first".into()),
            None => make(draft),
        };
        made.unwrap_or_else(|reason| {
            draft.mistake.get_or_insert_with(|| format!("`{name}`: {reason}"));
            Expr::invalid(reason)
        })
    }

    /// Declares a parameter, whose support and shape follow from its prior: a scalar for
    /// `Normal::new(0.0, 1.0)`, and a vector for a `Dirichlet` or for a vector of means.
    pub fn param(&self, name: impl AsRef<str>, prior: Distribution) -> Expr {
        self.params(name, prior.0.implied(), prior)
    }

    /// Declares a vector of parameters by its length, its labels or a table's groups, or an array by a tuple
    /// of those. The elements are independent, or else the vectors or matrices along the last axes.
    pub fn params(&self, name: impl AsRef<str>, dimensions: impl Into<Dimensions>, prior: Distribution) -> Expr {
        let (name, dimensions) = (name.as_ref(), dimensions.into());
        self.state(name, |draft| draft.parameter(name, dimensions, &prior.0, Origin::Declared))
    }

    /// Stores `value` with each draw, and returns it. If it follows from a simulated value, only predictions have it.
    pub fn record(&self, name: impl AsRef<str>, value: impl Into<Expr>) -> Expr {
        let (name, value) = (name.as_ref(), value.into());
        self.state(name, |draft| draft.record(name, value))
    }

    /// Adds the likelihood of `data`. Missing rows are left out, and censored ones count by the
    /// probability of their interval.
    pub fn observe(&self, name: impl AsRef<str>, distribution: Distribution, data: impl Into<Observations>) {
        let (name, data) = (name.as_ref(), data.into());
        self.state(name, |draft| draft.observe(name, &distribution.0, &data.0));
    }

    /// Observes data that the model goes on to use, like a predictor with gaps. The missing rows
    /// become the parameter `name_missing`, and the completed vector is returned.
    pub fn impute(&self, name: impl AsRef<str>, distribution: Distribution, data: &[Option<f64>]) -> Expr {
        let name = name.as_ref();
        self.state(name, |draft| draft.impute(name, &distribution.0, data))
    }

    /// Declares a variable that is simulated in predictions and is never observed, such as the
    /// outcome at new predictors. Its shape follows from the distribution, as in [`param`](Self::param).
    pub fn predict(&self, name: impl AsRef<str>, distribution: Distribution) {
        let name = name.as_ref();
        self.state(name, |draft| draft.predict(name, &distribution.0));
    }

    /// [`predict`](Self::predict), and returns the simulated value. Later calls of `record`, `predict` and
    /// `simulate` can use it, as in a forecast whose steps follow one another.
    pub fn simulate(&self, name: impl AsRef<str>, distribution: Distribution) -> Expr {
        let name = name.as_ref();
        self.state(name, |draft| draft.simulate(name, &distribution.0))
    }

    /// Says whether a prediction may give the named parameter a level that the fit lacks, drawn from its prior.
    ///
    /// By default it may if the fit learnt how the levels vary: if the prior depends on parameters, or the values
    /// are multiplied by a scale that depends on parameters and not on data. Otherwise such a level is an error.
    pub fn new_levels(&self, name: impl AsRef<str>, are_allowed: bool) {
        self.draft.borrow_mut().new_levels.push((name.as_ref().to_owned(), are_allowed));
    }

    /// Adds the sum of `term` to the log prior. The model then has no prior draws and no evidence.
    pub fn add_prior(&self, name: impl AsRef<str>, term: impl Into<Expr>) {
        let (name, term) = (name.as_ref(), term.into());
        self.state(name, |draft| draft.term(name, Role::PriorTerm, term));
    }

    /// Adds the sum of `term` to the log likelihood. Each element counts as one observation.
    pub fn add_likelihood(&self, name: impl AsRef<str>, term: impl Into<Expr>) {
        let (name, term) = (name.as_ref(), term.into());
        self.state(name, |draft| draft.term(name, Role::LikelihoodTerm, term));
    }

    /// Sets what a run does with the draws of the named parameter.
    pub fn reporting(&self, name: impl AsRef<str>, reporting: Reporting) {
        self.draft.borrow_mut().reportings.push((name.as_ref().to_owned(), reporting));
    }
}

pub(super) fn sound(expr: Expr) -> Checked<Expr> {
    expr.fault().map_or(Ok(expr), Err)
}

/// Refuses a log density that data alone make zero or undefined.
pub(super) fn possible(log_density: Expr) -> Checked<Expr> {
    let values = sound(log_density)?.values().unwrap_or_default();
    match values.iter().position(|value| !value.is_finite()) {
        Some(element) => Err(format!(
            "the log density is {}{}, whatever the parameters are",
            values[element],
            position(log_density.shape(), element)
        )),
        None => Ok(log_density),
    }
}

fn guard_of(failures: &[Expr]) -> Option<Expr> {
    failures.iter().map(|failure| failure.sum()).reduce(|a, b| a + b).map(|count| count.select(f64::NEG_INFINITY, 0.0))
}

/// Letters and digits stay, and anything else is given by its code.
fn as_identifier(label: &str) -> String {
    let spelt = label.chars().map(|it| if it.is_alphanumeric() { it.into() } else { format!("_x{:x}", u32::from(it)) });
    spelt.chain(label.is_empty().then(|| "x".into())).collect()
}

fn stored(law: &Law<Expr>) -> Law<Id> {
    law.map(&mut |argument| argument.value.id())
}

impl Draft {
    /// Runs `work`, and returns with its result the conditions that it leaves to run time.
    pub(super) fn checking<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Checks) -> Checked<T>,
    ) -> Checked<(T, Vec<Expr>)> {
        let mut checks = Checks { spans: Some(&mut self.spans), ..Checks::default() };
        let result = work(&mut checks)?;
        self.probes.extend(checks.probes.into_iter().map(|probe| (name.to_owned(), probe)));
        Ok((result, checks.failures))
    }

    /// Lists a statement, and returns the log density of each event with its conditions applied.
    pub(super) fn push(
        &mut self,
        name: &str,
        role: Role,
        of: Option<(&Law<Expr>, Expr)>,
        term: Expr,
        failures: &[Expr],
    ) -> Expr {
        let (guard, guarded) = (guard_of(failures), masked(term, failures));
        self.statements.push(Statement {
            name: name.to_owned(),
            role,
            law: of.map(|(law, _)| stored(law)),
            value: of.map_or(term, |(_, value)| value).id(),
            log_density: term.id(),
            guard: guard.map(Expr::id),
            guarded: guarded.id(),
            rows: None,
        });
        self.lasting_guards.push(guard);
        guarded
    }

    /// Says which rows of the user's data the last statement is of.
    pub(super) fn set_rows(&mut self, rows: &[usize]) {
        self.statements.last_mut().into_iter().for_each(|statement| statement.rows = Some(rows.to_vec()));
    }

    pub(super) fn parameter(
        &mut self,
        name: &str,
        dimensions: Dimensions,
        prior: &Law<Expr>,
        origin: Origin,
    ) -> Checked<Expr> {
        let values = self.space.len() as f64 + dimensions.shape().len() as f64;
        check_fits(32.0 * values, || format!("a model of {values} values")).map_err(|error| error.to_string())?;
        if let Kind::OuterSquare = prior.kind {
            let factor = self.parameter(&format!("{name}_cholesky"), dimensions, &prior.parts[0], origin)?;
            return self.record(name, factor.matmul(factor.transpose()));
        }
        let (prior, dimensions) = &prior.conformed(dimensions)?;
        if let Kind::Stack { .. } = prior.kind {
            return self.stacked_parameters(name, dimensions, prior);
        }
        let shape = prior.working_shape(dimensions.shape());
        let (_, mut failures) = self.checking(name, |checks| prior.check(shape, checks))?;
        let (support, bounds) = support_of(prior.region()?, shape, &mut self.spans)?;
        let input = Expr::input(self.space.len(), dimensions.shape());
        self.spans.declare(input.id(), support);
        let value = input.reshape(shape);
        let (log_density, more) = self.checking(name, |checks| possible(prior.log_density(value, checks)?))?;
        failures.extend(more);
        let lasting = guard_of(&failures);
        if bounds.is_some() {
            failures.extend(self.checking(name, |checks| prior.check_bounds(value, checks))?.1);
        }
        self.push(name, Role::Parameter(self.parameters.len()), Some((prior, value)), log_density, &failures);
        if let Some(guard) = self.lasting_guards.last_mut().filter(|_| !support.is_discrete()) {
            *guard = lasting;
        }
        self.parameters.push((input, bounds.filter(|_| !support.is_discrete())));
        self.origins.push(origin);
        self.space = mem::take(&mut self.space).with(name, dimensions.clone(), support);
        Ok(input.with_labels(dimensions.labels()))
    }

    /// A parameter for each event, named by its labels or positions, and a record of them all.
    fn stacked_parameters(&mut self, name: &str, dimensions: &Dimensions, stack: &Law<Expr>) -> Checked<Expr> {
        let [events, inner] = split(dimensions, stack.event_rank());
        let (extents, whole) = (events.shape().extents(), self.recorded.len());
        let part = |(event, prior)| {
            let indices: Vec<usize> = indices_of(&extents, event).collect();
            let suffix = |(axis, &index): (usize, &usize)| match events.along(axis) {
                Some(labels) => format!("_{}", as_identifier(&labels[index])),
                None => format!("_{}", index + 1),
            };
            let name = name.to_owned() + &String::from_iter(indices.iter().enumerate().map(suffix));
            self.parameter(&name, inner.clone(), prior, Origin::Part { whole, indices })
        };
        let parts = stack.parts.iter().enumerate().map(part).collect::<Checked<Vec<_>>>()?;
        self.record(name, Expr::stacked(events.clone(), &parts, inner.clone()))
    }

    /// Whether any of these is made from a simulated value.
    pub(super) fn is_simulated(&self, nodes: &[Id]) -> bool {
        let is_input = |input: &Id| self.simulated.binary_search_by_key(input, |&(id, _)| id).is_ok();
        !self.simulated.is_empty() && with_graph(|graph| graph.inputs_of(nodes).iter().any(is_input)) == Some(true)
    }

    fn record(&mut self, name: &str, value: Expr) -> Checked<Expr> {
        if self.is_simulated(&[sound(value)?.id()]) {
            return self.predict(name, &Law::certain(value)).map(|_| value);
        }
        self.recorded.push(value);
        self.space = mem::take(&mut self.space).recording(name, value.dimensions());
        Ok(value)
    }

    fn term(&mut self, name: &str, role: Role, term: Expr) -> Checked<Expr> {
        self.other_names.push(name.to_owned());
        let (pointwise, statements) = (possible(term.bare())?, self.statements.len()..self.statements.len() + 1);
        self.push(name, role, None, pointwise, &[]);
        let (name, events) = (name.to_owned(), term.len());
        let observed = Observed { name, statements, pointwise, events, rows: None, outcome: None, is_imputed: false };
        self.observed.extend((!role.is_prior()).then_some(observed));
        Ok(term)
    }

    pub(super) fn outcome(
        &mut self,
        name: &str,
        law: &Law<Expr>,
        dimensions: Dimensions,
        observed: Expr,
        elements: Option<Vec<usize>>,
    ) -> &mut Outcome {
        self.other_names.push(name.to_owned());
        self.outcomes.push_mut(Outcome {
            name: name.to_owned(),
            events: split(&dimensions, law.event_rank())[0].clone(),
            dimensions,
            categories: law.categories(),
            law: stored(law),
            observed: observed.id(),
            elements,
            censored: Vec::new(),
        })
    }

    fn predict(&mut self, name: &str, law: &Law<Expr>) -> Checked<Expr> {
        let ((law, dimensions), nothing) = (law.conformed(law.implied())?, Expr::from([0.0; 0]));
        let probed = self.probes.len();
        self.checking(name, |checks| law.check(law.working_shape(dimensions.shape()), checks))?;
        if !law.is_normalised() {
            return Err(format!("this {} is not normalised, so it cannot be drawn from", law.name()));
        }
        // What follows from a simulated value has no trial point. Each draw tests it.
        let mut added = self.probes.split_off(probed);
        added.retain(|(_, probe)| !self.is_simulated(&[probe.value]));
        self.probes.extend(added);
        self.outcome(name, &law, dimensions, nothing, Some(Vec::new()));
        Ok(nothing)
    }

    fn simulate(&mut self, name: &str, law: &Law<Expr>) -> Checked<Expr> {
        self.predict(name, law)?;
        let (place, largest) = (self.outcomes.len() - 1, Support::COUNT.bounds().1 as i64);
        let dimensions = &self.outcomes[place].dimensions;
        let value = Expr::input(SIMULATED + place, dimensions.shape());
        if !value.is_empty() {
            self.spans.declare(
                value.id(),
                if law.is_discrete() { Support::Integers(-largest, largest) } else { Support::Real },
            );
            self.simulated.push((value.id(), place));
        }
        Ok(value.with_labels(dimensions.labels()))
    }
}
