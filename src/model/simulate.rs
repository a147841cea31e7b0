//! The hooks of a built model: prior draws, simulated data and the pointwise likelihood.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use priorwise_samplers::error::Result;
use priorwise_samplers::hooks::{Pointwise, Prior, Replicator};
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{InferenceError, LogDensity, Stream};

use super::Model;
use super::law::{Checked, Law, Slot};
use super::statement::Outcome;
use crate::compiler::graph::{FastMap, Id, Op};
use crate::compiler::program::{Program, Workspace};
use crate::compiler::routine::{Routine, Runner, Source};

/// The observations are not taken in parts if each part would repeat an operation on over `1 / SHARED_PART` of them.
const SHARED_PART: usize = 8;

fn cannot_draw(reason: String) -> String {
    format!("cannot be drawn: {reason}")
}

/// For an error that lacks its subject.
fn about(name: &str) -> impl FnOnce(String) -> InferenceError {
    move |reason| InferenceError::InvalidModel(format!("`{name}` {reason}"))
}

/// Ancestral sampling: one walk through the graph, which draws each parameter as it is reached.
pub(crate) struct Ancestral<'a> {
    model: &'a Model,
    /// Each parameter with its prior, after the nodes that it is the first to need.
    steps: Vec<(Vec<Id>, &'a Parameter, Law<Slot>)>,
    offsets: FastMap<Id, usize>,
    /// The natural vector, and then the value of each node in order.
    values: Vec<f64>,
}

impl<'a> Ancestral<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self::of(model, |_| true)
    }

    /// For the parameters at the positions that `is_drawn` picks.
    pub fn of(model: &'a Model, is_drawn: impl Fn(usize) -> bool) -> Self {
        let graph = &model.source.graph;
        let (mut offsets, mut values) = (FastMap::default(), vec![0.0; model.space.len()]);
        let steps = model.priors().filter(|&(index, _)| is_drawn(index)).map(|(index, law)| {
            let (mut pending, mut nodes) = (law.nodes(), Vec::new());
            while let Some(id) = pending.pop() {
                if let Entry::Vacant(unseen) = offsets.entry(id) {
                    unseen.insert(0);
                    nodes.push(id);
                    pending.extend_from_slice(graph.node(id).args());
                }
            }
            nodes.sort_unstable();
            for &id in &nodes {
                if let Op::Input(offset) = graph.node(id).op {
                    offsets.insert(id, offset);
                    continue;
                }
                offsets.insert(id, values.len());
                let end = values.len() + graph.size(id);
                values.extend_from_slice(graph.values(id).unwrap_or_default());
                values.resize(end, 0.0);
            }
            nodes.retain(|&id| !graph.node(id).args().is_empty());
            let law =
                law.map(&mut |argument| Slot { offset: offsets[&argument.value], shape: graph.shape(argument.value) });
            (nodes, &model.space.parameters()[index], law)
        });
        let steps = steps.collect();
        Self { model, steps, offsets, values }
    }

    /// Draws the elements of `x` that are not `is_given`, each given all that come before it.
    pub fn complete(&mut self, rng: &mut Stream, x: &mut [f64], is_given: impl Fn(usize) -> bool) -> Result<()> {
        let graph = &self.model.source.graph;
        self.values[..x.len()].copy_from_slice(x);
        for (nodes, parameter, law) in &self.steps {
            for id in nodes {
                let node = graph.node(*id);
                let (earlier, result) = self.values.split_at_mut(self.offsets[id]);
                let arg = |position: usize| match node.args().get(position) {
                    Some(arg) => &earlier[self.offsets[arg]..][..graph.size(*arg)],
                    None => &[],
                };
                let scratch = &mut vec![0.0; node.op.scratch_len()];
                node.op.evaluate(self.model.source.options.level, &arg, &mut result[..node.shape.len()], scratch);
            }
            let value = &mut x[parameter.natural.clone()];
            law.draw(&self.values, parameter.shape, rng, value).map_err(cannot_draw).map_err(about(&parameter.name))?;
            // Vague priors have much of their mass beyond the range of `f64`.
            value.iter_mut().for_each(|element| *element = element.clamp(f64::MIN, f64::MAX));
            parameter.support.nudge_inside(value);
            for element in parameter.natural.clone() {
                if is_given(element) { x[element] = self.values[element] } else { self.values[element] = x[element] }
            }
        }
        Ok(())
    }
}

impl Prior for Ancestral<'_> {
    fn draw(&mut self, rng: &mut Stream, x: &mut [f64]) -> Result<()> {
        self.complete(rng, x, |_| false)
    }
}

pub(crate) struct LogLikelihoods<'a> {
    model: &'a Model,
    routine: &'a Routine,
    runner: Runner<'a>,
    restricted: Option<(Program, Workspace)>,
    len: usize,
}

impl<'a> LogLikelihoods<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self::of(model, &model.natural.pointwise)
    }

    /// Of the variables that scores are of.
    pub fn checked(model: &'a Model) -> Self {
        Self::of(model, &model.natural.checked)
    }

    fn of(model: &'a Model, routine: &'a Routine) -> Self {
        Self {
            model,
            routine,
            runner: routine.runner(&model.source),
            restricted: None,
            len: routine.len(&model.source),
        }
    }
}

impl Pointwise for LogLikelihoods<'_> {
    fn observations(&self) -> usize {
        self.len
    }

    fn log_likelihoods(&mut self, x: &[f64], pointwise: &mut [f64]) {
        match &mut self.restricted {
            Some((program, workspace)) => program.evaluate(workspace, x, pointwise),
            None => self.runner.evaluate(x, pointwise),
        }
    }

    fn restrict(&mut self, observations: Range<usize>) -> bool {
        let (Source { graph, options }, len) = (&self.model.source, observations.len());
        let cut = graph.restricted(self.routine.outputs(), observations, self.len / SHARED_PART);
        let Some((graph, outputs)) = cut else { return false };
        let program = Program::values(&graph, &outputs, *options);
        let workspace = program.workspace();
        (self.restricted, self.len) = (Some((program, workspace)), len);
        true
    }
}

/// The laws of the outcomes at a draw.
pub(crate) struct Outcomes<'a> {
    model: &'a Model,
    /// Each stage's runner, and where its arguments lie in `values`.
    stages: Vec<(Runner<'a>, Range<usize>)>,
    values: Vec<f64>,
    laws: Vec<Law<Slot>>,
    /// If any value is simulated: the natural vector, and then room for every outcome.
    inputs: Vec<f64>,
}

/// One outcome at a draw.
pub(crate) struct Given<'a> {
    pub place: usize,
    pub outcome: &'a Outcome,
    pub law: &'a Law<Slot>,
    /// What the law's slots point into.
    pub values: &'a [f64],
    /// The value that later statements use, if it is simulated.
    simulated: Option<&'a [f64]>,
}

impl Given<'_> {
    /// Writes every element, observed or not.
    pub fn draw(&self, rng: &mut Stream, value: &mut [f64]) -> Checked<()> {
        let Some(simulated) = self.simulated else {
            return self.law.draw(self.values, self.outcome.dimensions.shape(), rng, value).map_err(cannot_draw);
        };
        value.copy_from_slice(simulated);
        Ok(())
    }
}

impl<'a> Outcomes<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (mut len, mut laws, mut stages, graph) = (0, Vec::new(), Vec::new(), &model.source.graph);
        for (outcomes, routine) in &model.natural.stages {
            let start = len;
            laws.extend(model.draft.outcomes[outcomes.clone()].iter().map(|outcome| {
                outcome.law.map(&mut |argument| {
                    let shape = graph.shape(argument.value);
                    len += shape.len();
                    Slot { offset: len - shape.len(), shape }
                })
            }));
            stages.push((routine.runner(&model.source), start..len));
        }
        let inputs =
            model.draft.simulated.last().and_then(|&(input, _)| graph.input_range(input)).map_or(0, |it| it.end);
        Self { model, stages, values: vec![0.0; len], laws, inputs: vec![0.0; inputs] }
    }

    /// Shows `visit` each outcome in order.
    pub fn each(
        &mut self,
        x: &[f64],
        rng: &mut Stream,
        mut visit: impl FnMut(Given, &mut Stream) -> Checked<()>,
    ) -> Result<()> {
        let Model { draft, natural, source, .. } = self.model;
        self.inputs.iter_mut().zip(x).for_each(|(input, value)| *input = *value);
        for (stage, (runner, own)) in self.stages.iter_mut().enumerate() {
            runner.evaluate(if self.inputs.is_empty() { x } else { &self.inputs }, &mut self.values[own.clone()]);
            for place in natural.stages[stage].0.clone() {
                let (outcome, law) = (&draft.outcomes[place], &self.laws[place]);
                let mut given = Given { place, outcome, law, values: &self.values, simulated: None };
                if let Some(&(input, _)) = draft.simulated.get(stage).filter(|it| it.1 == place) {
                    let value = &mut self.inputs[source.graph.input_range(input).unwrap_or_default()];
                    given.draw(rng, value).map_err(about(&outcome.name))?;
                    given.simulated = Some(value);
                }
                visit(given, rng).map_err(about(&outcome.name))?;
            }
        }
        Ok(())
    }
}

/// Draws of the elements that were observed. If there is room after them, each censored value is drawn within its
/// interval.
pub(crate) struct Replicas<'a> {
    outcomes: Outcomes<'a>,
    is_wanted: Vec<bool>,
    whole: Vec<f64>,
    observed: Vec<f64>,
    /// Where the censored values lie among those observed.
    pub censored: Vec<usize>,
}

impl<'a> Replicas<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self::of(model, model.draft.observed.iter().filter_map(|observed| observed.outcome))
    }

    /// Of the outcomes at these rising positions.
    pub fn of(model: &'a Model, wanted: impl Iterator<Item = usize>) -> Self {
        let (mut observed, mut censored, mut is_wanted) =
            (Vec::new(), Vec::new(), vec![false; model.draft.outcomes.len()]);
        for (place, outcome) in wanted.map(|place| (place, &model.draft.outcomes[place])) {
            censored.extend(outcome.censored.iter().map(|(at, _)| observed.len() + at));
            observed.extend_from_slice(model.source.graph.values(outcome.observed).unwrap_or_default());
            is_wanted[place] = true;
        }
        Self { outcomes: Outcomes::new(model), is_wanted, whole: Vec::new(), observed, censored }
    }
}

impl Replicator for Replicas<'_> {
    fn observed(&self) -> &[f64] {
        &self.observed
    }

    fn replicate(&mut self, x: &[f64], rng: &mut Stream, data: &mut [f64]) -> Result<()> {
        let (mut data, mut completed) = data.split_at_mut(self.observed.len());
        self.outcomes.each(x, rng, |given, rng| {
            let len = given.outcome.dimensions.shape().len();
            let elements = match &given.outcome.elements {
                _ if !self.is_wanted[given.place] => return Ok(()),
                None => return given.draw(rng, data.split_off_mut(..len).unwrap_or_default()),
                Some(elements) => elements,
            };
            self.whole.resize(len, 0.0);
            given.draw(rng, &mut self.whole)?;
            let own = data.split_off_mut(..elements.len()).unwrap_or_default();
            own.iter_mut().zip(elements).for_each(|(value, &element)| *value = self.whole[element]);
            let own = completed.split_off_mut(..given.outcome.censored.len()).unwrap_or_default();
            own.iter_mut().zip(&given.outcome.censored).try_for_each(|(value, &(at, interval))| {
                given
                    .law
                    .draw_censored(given.values, elements[at], interval, rng)
                    .map(|drawn| *value = drawn)
                    .map_err(cannot_draw)
            })
        })
    }

    fn owned_model(&self) -> Option<Arc<dyn LogDensity + Send>> {
        Some(Arc::new(self.outcomes.model.clone()))
    }
}
