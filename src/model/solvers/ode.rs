//! Ordinary differential equations, as users state them and as a node of the graph.

use std::sync::Arc;

use fearless_simd::Level;
use priorwise_samplers::Shape;

use super::control::Tolerance;
use super::recurrences::Recurrences;
use super::stepper::Stepper;
use crate::compiler::Expr;
use crate::compiler::graph::{Arguments, DIRECTIONS, Dual, Gradients, Primitive, System, constant};

const MOST_STATES: usize = 1000;
/// The steps of a solution beyond one for each row, and the nanoseconds of a step for each value in the rates.
const TYPICAL: (usize, f64) = (10, 15.0);
const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-13..=0.1;

/// A function of the time or an event's value, the states, and the subject's parameters.
type Function<'a> = Box<dyn FnOnce(Expr, Expr, Expr) -> Expr + 'a>;

/// An initial value problem `y' = f(t, y)`. Its steps adapt, and turn implicit by themselves if it is stiff.
///
/// ```
/// use priorwise::model::*;
/// let (times, levels) = ([1.0, 2.0, 4.0], [6.2, 3.5, 1.4]);
/// let model = Model::build(|m| {
///     let rate = m.param("rate", LogNormal::new(0.0, 1.0));
///     let path = Ode::new(10.0, |_, y| -rate * y).solve(&times);
///     m.observe("level", LogNormal::new(path.column(0).ln(), 0.1), levels);
/// })?;
/// assert!((priorwise::Sampling::new(&model).seed(1).run()?.mean("rate")? - 0.5).abs() < 0.02);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[must_use = "nothing is solved until `solve` is called"]
pub struct Ode<'a> {
    initial: Expr,
    /// Each row's subject, and a row of parameters for each subject.
    subjects: Option<(&'a [usize], Expr)>,
    rates: Function<'a>,
    events: Vec<(Vec<Option<f64>>, Function<'a>)>,
    start: f64,
    tolerance: Tolerance,
}

impl<'a> Ode<'a> {
    /// From the states at the start, and their rates as a function of the time and the states. That is called once, to
    /// be traced, and may use any value of the model.
    pub fn new<R: Into<Expr>>(initial: impl Into<Expr>, rates: impl FnOnce(Expr, Expr) -> R + 'a) -> Self {
        let rates = Box::new(|time, states, _| rates(time, states).into());
        let tolerance = Tolerance { relative: 1e-7, floor: 0.0 };
        Self { initial: initial.into(), subjects: None, rates, events: Vec::new(), start: 0.0, tolerance }
    }

    /// A solution for each subject. `subjects` has one for each row of the times, and `parameters` a row for each
    /// subject, which `rates` gets as its third argument. `initial` is one vector, or a matrix with a row for each
    /// subject.
    pub fn for_each<R: Into<Expr>>(
        subjects: &'a [usize],
        parameters: impl Into<Expr>,
        initial: impl Into<Expr>,
        rates: impl FnOnce(Expr, Expr, Expr) -> R + 'a,
    ) -> Self {
        let rates = Box::new(|time, states, parameters| rates(time, states, parameters).into());
        Self { subjects: Some((subjects, parameters.into())), rates, ..Self::new(initial, |_, states| states) }
    }

    /// The time of the initial states. The default is 0.
    pub fn start(self, start: f64) -> Self {
        Self { start, ..self }
    }

    /// The relative error of one step. The default is 1e-7.
    pub fn tolerance(self, relative: f64) -> Self {
        Self { tolerance: Tolerance { relative, ..self.tolerance }, ..self }
    }

    /// A state under this size may have the error of a state of this size, which saves the steps that would follow its
    /// decay. The default is 0.
    pub fn floor(self, floor: f64) -> Self {
        Self { tolerance: Tolerance { floor, ..self.tolerance }, ..self }
    }

    /// Adds each row's amount to a state, at that row's time. Rows with no dose have 0.
    pub fn doses(self, state: usize, amounts: &[f64]) -> Self {
        let amounts = Vec::from_iter(amounts.iter().map(|&amount| (amount != 0.0).then_some(amount)));
        self.events(&amounts, move |amount, states, _| {
            Expr::concat([states.slice(..state), states.at(state) + amount, states.slice(state.saturating_add(1)..)])
        })
    }

    /// At the time of each row that has a value, replaces the states by a function of that value, the states, and the
    /// subject's parameters.
    pub fn events<R: Into<Expr>>(
        mut self,
        values: &[Option<f64>],
        jump: impl FnOnce(Expr, Expr, Expr) -> R + 'a,
    ) -> Self {
        self.events
            .push((values.to_vec(), Box::new(|value, states, parameters| jump(value, states, parameters).into())));
        self
    }

    /// A matrix with a row of states for each of `times`, which may be in any order. A row has the states after its own
    /// events, and after those of earlier rows at the same time.
    pub fn solve(self, times: &[f64]) -> Expr {
        self.traced(times).unwrap_or_else(|reason| Expr::invalid(format!("in a differential equation, {reason}")))
    }

    fn check(&self, times: &[f64]) -> Result<(), String> {
        let (start, Tolerance { relative, floor }) = (self.start, self.tolerance);
        let of_events = self.events.iter().map(|it| ("doses or events", it.0.len()));
        let mut lengths = of_events.chain(self.subjects.map(|it| ("subjects", it.0.len())));
        if let Some((what, len)) = lengths.find(|it| it.1 != times.len()) {
            return Err(format!("there are {len} rows of {what} for {} times", times.len()));
        }
        if let Some(row) = times.iter().position(|&time| !(time.is_finite() && start.is_finite() && time >= start)) {
            let (row, time) = (row + 1, times[row]);
            return Err(format!(
                "the time in row {row} is {time}, but must be finite and not before the start at {start}"
            ));
        }
        let mut values = self.events.iter().flat_map(|event| event.0.iter().enumerate());
        if let Some((row, _)) = values.find(|it| it.1.is_some_and(|value| !value.is_finite())) {
            return Err(format!("the dose or event in row {} is not finite", row + 1));
        }
        if !(0.0..f64::INFINITY).contains(&floor) {
            return Err(format!("the floor is {floor}, but must be finite and at least 0"));
        }
        if !TOLERANCES.contains(&relative) {
            let (least, greatest) = TOLERANCES.into_inner();
            return Err(format!("the tolerance is {relative}, but must be from {least:e} to {greatest}"));
        }
        self.initial.fault().map_or(Ok(()), Err)
    }

    fn traced(self, times: &[f64]) -> Result<Expr, String> {
        self.check(times)?;
        let Self { initial, subjects, rates, events, start, tolerance } = self;
        let subject = |row: usize| subjects.map_or(0, |subjects| subjects.0[row]);
        let mut order = Vec::from_iter(0..times.len());
        order.sort_by(|&a, &b| subject(a).cmp(&subject(b)).then((times[a] + 0.0).total_cmp(&(times[b] + 0.0))));
        let courses = Vec::from_iter(order.chunk_by(|&a, &b| subject(a) == subject(b)).map(<[usize]>::to_vec));
        // Subjects are looked up by the rows' own indices, which may know their labels.
        let by_course = |values: Expr, indices: &[usize]| {
            values.gather_rows(indices).gather_rows(&Vec::from_iter(courses.iter().map(|rows| rows[0])))
        };
        let is_own = subjects.is_some() && initial.shape().rank() == 2;
        let (count, labels) =
            if is_own { (initial.shape().columns(), initial.dimensions().axes().pop()) } else { (initial.len(), None) };
        let axis =
            labels.unwrap_or_else(|| if initial.shape().rank() == 1 { initial.dimensions() } else { count.into() });
        if !(1..=MOST_STATES).contains(&count) {
            return Err(format!("there are {count} states, but there must be 1 to {MOST_STATES}"));
        } else if times.is_empty() {
            return Ok(Expr::from([0.0; 0]).reshape((0, count)));
        }
        let starts = subjects
            .filter(|_| is_own)
            .map_or_else(|| initial.bare().reshape(count).repeat_rows(courses.len()), |it| by_course(initial, it.0));
        let parameters = subjects
            .map_or(Expr::from([0.0; 0]).reshape((1, 0)), |(indices, parameters)| by_course(parameters, indices));
        let (values, jumps): (Vec<_>, Vec<_>) = events.into_iter().unzip();
        let (system, read) = Expr::system([count + 2, count], parameters, |unknowns, parameters| {
            let states = unknowns.slice(..count).labelled(axis.clone());
            let rates = rates(unknowns.at(count), states, parameters);
            [rates]
                .into_iter()
                .chain(jumps.into_iter().map(|jump| jump(unknowns.at(count + 1), states, parameters)))
                .collect()
        })?;
        let free = (0..count).filter(|&state| !starts.bare().column(state).is_data()).collect();
        let mut horizons = times.to_vec();
        for pair in courses.iter().flat_map(|rows| rows.windows(2).rev()) {
            if values.iter().all(|values| values[pair[0]].is_none()) {
                horizons[pair[0]] = horizons[pair[1]];
            }
        }
        let problem = Problem {
            horizons,
            recurrences: Recurrences::of(&system, count),
            system,
            states: count,
            free,
            start,
            times: times.to_vec(),
            courses,
            events: values,
            level: Level::new(),
        };
        let solution = Expr::apply(Solver { problem: Arc::new(problem), tolerance }, [read, starts.bare()]);
        Ok(solution.labelled((times.len(), axis)))
    }
}

struct Problem {
    system: System,
    recurrences: Option<Recurrences>,
    states: usize,
    /// The states whose initial values are not data.
    free: Vec<usize>,
    start: f64,
    times: Vec<f64>,
    /// For each row, the time of its subject's next event, or else of its last row.
    horizons: Vec<f64>,
    /// Each subject's rows, in order of time.
    courses: Vec<Vec<usize>>,
    /// For each kind of event, its value in each row.
    events: Vec<Vec<Option<f64>>>,
    level: Level,
}

impl Problem {
    /// For each sensitivity, the argument and the column that it is to.
    fn directions(&self) -> impl Iterator<Item = (usize, usize)> {
        self.system.active.iter().map(|&column| (0, column)).chain(self.free.iter().map(|&state| (1, state)))
    }

    /// How often each subject is solved, since one solution carries only [`DIRECTIONS`] sensitivities.
    fn passes(&self) -> usize {
        (self.system.active.len() + self.free.len()).div_ceil(DIRECTIONS).max(1)
    }
}

/// The change in a value to which its sensitivity is taken.
fn unit(value: f64) -> f64 {
    if value.is_normal() { value.abs() } else { 1.0 }
}

/// Its arguments are what the system reads and the initial states, each with a row for each subject.
struct Solver {
    problem: Arc<Problem>,
    tolerance: Tolerance,
}

impl Primitive for Solver {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Matrix(self.problem.times.len(), self.problem.states))
    }

    /// Each result with its sensitivities, for each pass.
    fn scratch_len(&self) -> usize {
        self.problem.times.len() * self.problem.states * self.problem.passes() * Dual::default().len()
    }

    fn cost(&self) -> Option<f64> {
        let Problem { system, times, courses, .. } = &*self.problem;
        let steps = self.problem.passes() * (times.len() + TYPICAL.0 * courses.len());
        Some((steps * system.slot_count()) as f64 * TYPICAL.1)
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String> {
        let problem @ Problem { system, times, courses, events, .. } = &*self.problem;
        let mut stepper = Stepper::new(system, problem.recurrences.as_ref(), self.tolerance, problem.level);
        let duals: &mut [Dual] = scratch.as_chunks_mut().0;
        for (pass, results) in duals.chunks_exact_mut(output.len()).enumerate() {
            for (subject, rows) in courses.iter().enumerate() {
                let own = |argument: usize| arguments[argument].iter().copied().skip(subject).step_by(courses.len());
                let Stepper { slots, states, .. } = &mut stepper;
                system.read(own(0), slots);
                states.iter_mut().zip(own(1)).for_each(|(state, value)| *state = constant(value));
                let first = pass * DIRECTIONS;
                for (lane, (argument, column)) in problem.directions().skip(first).take(DIRECTIONS).enumerate() {
                    let dual =
                        if argument == 0 { &mut slots[system.slot_of(first + lane)] } else { &mut states[column] };
                    dual[lane + 1] = unit(dual[0]);
                }
                stepper.start(problem.start);
                for &row in rows {
                    stepper.advance(times[row], problem.horizons[row])?;
                    for (part, values) in (1..).zip(events) {
                        values[row].into_iter().for_each(|value| stepper.jump(part, value));
                    }
                    let states = stepper.states_at(times[row]);
                    (row..).step_by(times.len()).zip(states).for_each(|(at, state)| results[at] = *state);
                }
            }
        }
        output.iter_mut().zip(duals).for_each(|(output, dual)| *output = dual[0]);
        Ok(())
    }

    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        _: &[f64],
        by: &[f64],
        mut gradients: Gradients<'_>,
        scratch: &mut [f64],
    ) {
        let (problem @ Problem { times, courses, .. }, duals): (_, &[Dual]) = (&*self.problem, scratch.as_chunks().0);
        for (pass, results) in duals.chunks_exact(by.len()).enumerate() {
            for (subject, rows) in courses.iter().enumerate() {
                let mut total = Dual::default();
                for (by, results) in by.chunks_exact(times.len()).zip(results.chunks_exact(times.len())) {
                    rows.iter().for_each(|&row| total = std::array::from_fn(|k| total[k] + by[row] * results[row][k]));
                }
                for ((argument, column), slope) in problem.directions().skip(pass * DIRECTIONS).zip(&total[1..]) {
                    let at = column * courses.len() + subject;
                    gradients.get(argument).into_iter().for_each(|all| all[at] = slope / unit(arguments[argument][at]));
                }
            }
        }
    }

    fn refined(&self) -> Option<Box<dyn Primitive>> {
        let relative = (1e-3 * self.tolerance.relative).max(0.1 * TOLERANCES.start());
        let tolerance = Tolerance { relative, floor: 1e-3 * self.tolerance.floor };
        Some(Box::new(Self { problem: self.problem.clone(), tolerance }))
    }
}
