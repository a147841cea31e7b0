//! Exact draws of integers with few states, from a table of their log densities.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use priorwise_samplers::error::{Result, check_fits};
use priorwise_samplers::random::draw_weighted;
use priorwise_samplers::simd::{LANES, Lanes, vectorised};
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{InferenceError, Stream};

use super::change_point;
use super::colouring::{Colouring, by_element};
use super::dependence::with_data;
use super::formula::{Formula, Memory};
use super::update::{Move, Rule};
use crate::math::vector;
use crate::model::Expr;
use crate::model::terms::Density;

/// Up to this many states, each gets a copy of the terms in which look-ups are already resolved.
pub(super) const MOST_COPIED: f64 = 16.0;
/// The most states for which the terms are run one state after another.
pub(super) const MOST_STATES: f64 = 256.0;
/// The most states of a scalar whose table takes one pass over the rows.
const MOST_SWEPT: f64 = (1 << 20) as f64;

/// The number of states of each element of an integer parameter.
pub(super) fn states(parameter: &Parameter) -> f64 {
    let (least, greatest) = parameter.support.bounds();
    greatest - least + 1.0
}

/// `value` with every element of a parameter in this state, counted from 0.
pub(super) fn in_state(density: &Density<'_>, value: Expr, index: usize, state: usize) -> Expr {
    let parameter = density.parameter(index);
    let data = Expr::from(parameter.support.bounds().0 + state as f64).broadcast(parameter.shape);
    with_data(value, density.variables[index].input, data)
}

/// For each state, a value for each element of the parameter with all elements in that state.
pub(super) fn in_each_state(density: &Density<'_>, value: Expr, index: usize) -> Vec<Expr> {
    let parameter = density.parameter(index);
    let copy = |state| in_state(density, value, index, state).broadcast(parameter.shape.len());
    (0..states(parameter) as usize).map(copy).collect()
}

/// A weight for each state of each element, one state after another.
pub(super) struct Table {
    level: Level,
    states: usize,
    elements: usize,
    weights: Vec<f64>,
    /// For each element, its greatest log weight, and then the sum of its weights.
    totals: Vec<f64>,
    met_invalid: bool,
}

impl Table {
    pub fn new(level: Level, states: usize, elements: usize) -> Self {
        let weights = vec![0.0; (states * elements).next_multiple_of(LANES)];
        Self { level, states, elements, weights, totals: vec![0.0; elements], met_invalid: false }
    }

    /// Room for the log weights of this many elements.
    pub fn logs(&mut self, elements: usize) -> &mut [f64] {
        self.elements = elements;
        &mut self.weights[..self.states * elements]
    }

    /// Turns log weights into weights. An undefined one counts as 0.
    pub fn exponentiate(&mut self, name: &str) -> Result<()> {
        let (len, totals) = (self.states * self.elements, &mut self.totals[..self.elements]);
        let defined = |log: f64| if log < f64::INFINITY { log } else { f64::NEG_INFINITY };
        self.met_invalid |= !self.weights[..len].iter().fold(true, |all, &log| all & (log < f64::INFINITY));
        totals.fill(f64::NEG_INFINITY);
        for logs in self.weights[..len].chunks_exact(self.elements) {
            for (greatest, &log) in totals.iter_mut().zip(logs) {
                *greatest = if defined(log) > *greatest { log } else { *greatest };
            }
        }
        if totals.contains(&f64::NEG_INFINITY) {
            return Err(InferenceError::InvalidModel(format!("no value of `{name}` has a finite density")));
        }
        for logs in self.weights[..len].chunks_exact_mut(self.elements) {
            logs.iter_mut().zip(&*totals).for_each(|(log, greatest)| *log = defined(*log) - greatest);
        }
        let padded = &mut self.weights[..len.next_multiple_of(LANES)];
        padded[len..].fill(0.0);
        vectorised!(self.level, simd => {
            for block in padded.as_chunks_mut::<LANES>().0 {
                *block = vector::exp(Lanes::load_array(simd, *block)).to_array();
            }
        });
        totals.fill(0.0);
        for weights in self.weights[..len].chunks_exact(self.elements) {
            totals.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
        }
        Ok(())
    }

    /// The probability of each state of each element.
    pub fn probabilities(&self) -> impl Iterator<Item = f64> {
        let totals = self.totals[..self.elements].iter().cycle();
        self.weights[..self.states * self.elements].iter().zip(totals).map(|(weight, total)| weight / total)
    }

    pub fn probability(&self, element: usize, state: usize) -> f64 {
        self.weights[state * self.elements + element] / self.totals[element]
    }

    /// Draws a state for each element, and tells `set` the element and the state.
    #[inline]
    pub fn draw(&self, rng: &mut Stream, mut set: impl FnMut(usize, usize)) {
        for (element, total) in self.totals[..self.elements].iter().enumerate() {
            let weights = (0..self.states).map(|state| self.weights[state * self.elements + element]);
            set(element, draw_weighted(weights, *total, rng));
        }
    }
}

enum Source {
    /// The whole table at once.
    Copies(Formula),
    /// The same, for a scalar, from running sums over the rows.
    Sweep(Formula),
    /// One state of one class at a time.
    Colouring(Colouring),
}

pub(super) struct Enumeration {
    parameter: Parameter,
    level: Level,
    source: Source,
}

impl Enumeration {
    pub fn find(density: &Density<'_>, index: usize) -> Option<Self> {
        let parameter = density.parameter(index);
        let (states, len) = (states(parameter), parameter.shape.len());
        let source = if states <= MOST_COPIED
            && let Some(parts) = by_element(density, index, 0, 1)
        {
            let table = parts.map(|part| Expr::concat(in_each_state(density, part, index)));
            Source::Copies(Formula::values(density, table, states as usize * len))
        } else if states <= MOST_SWEPT
            && let Some(table) = change_point::table(density, index)
        {
            Source::Sweep(Formula::values(density, table, states as usize))
        } else {
            Source::Colouring((states <= MOST_STATES).then(|| Colouring::of(density, index))?)
        };
        Some(Self { parameter: parameter.clone(), level: density.model.source.options.level, source })
    }
}

impl Rule for Enumeration {
    fn describe(&self) -> String {
        let manner = match &self.source {
            Source::Copies(_) if self.parameter.shape.len() == 1 => String::new(),
            Source::Copies(_) => ", all elements in one pass".into(),
            Source::Sweep(_) => ", in one pass over the rows".into(),
            Source::Colouring(passes) => passes.describe(),
        };
        format!("enumeration of {} states{manner}", states(&self.parameter))
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        let (Parameter { name, unconstrained, .. }, states) = (&self.parameter, states(&self.parameter));
        let (elements, memories) = match &self.source {
            Source::Colouring(passes) => (passes.widest(), passes.memories()),
            _ => (unconstrained.len(), vec![Memory::default()]),
        };
        check_fits(states * elements as f64, || format!("the {states} states of each element of `{name}`"))?;
        Ok(Box::new(Enumerating { rule: self, memories, table: Table::new(self.level, states as usize, elements) }))
    }
}

struct Enumerating<'a> {
    rule: &'a Enumeration,
    memories: Vec<Memory>,
    table: Table,
}

impl Move for Enumerating<'_> {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        let Self { rule, memories, table } = self;
        let Parameter { name, support, unconstrained, .. } = &rule.parameter;
        let least = support.bounds().0;
        let mut draw = |table: &mut Table, x: &mut [f64], stride: usize| {
            table.exponentiate(name)?;
            table.draw(rng, |element, state| x[element * stride] = least + f64::from(state as u32));
            Ok(())
        };
        match &rule.source {
            Source::Copies(formula) | Source::Sweep(formula) => {
                formula.evaluate(&mut memories[0], x, weight, table.logs(unconstrained.len()));
                draw(table, &mut x[unconstrained.start..], 1)
            }
            Source::Colouring(passes) => (0..passes.stride).try_for_each(|class| {
                let count = passes.offsets(class).len();
                for (state, logs) in table.logs(count).chunks_exact_mut(count).enumerate() {
                    passes.offsets(class).for_each(|offset| x[offset] = least + state as f64);
                    passes.evaluate(class, memories, x, weight, logs);
                }
                draw(table, &mut x[unconstrained.start + class..], passes.stride)
            }),
        }
    }

    fn met_invalid(&mut self) -> bool {
        std::mem::take(&mut self.table.met_invalid)
    }
}
