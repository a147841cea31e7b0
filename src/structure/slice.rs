//! Slice sampling (Neal, 2003) of conditionally independent elements side by side.
//!
//! Each pass over the terms serves every element that is still stepping out or shrinking. The last few are not
//! waited for, and stay where they were. That keeps detailed balance, since a move and its reverse take equally
//! many trials, and so end at the same pass.

use priorwise_samplers::error::Result;
use priorwise_samplers::gibbs::SliceSearch;
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{InferenceError, Stream};

use super::colouring::Colouring;
use super::formula::Memory;
use super::update::{Move, Rule, Tuning};

/// The passes end when at most one in so many searches is unfinished.
const STRAGGLERS: usize = 16;

pub(super) struct Slices {
    pub parameter: Parameter,
    pub passes: Colouring,
}

impl Rule for Slices {
    fn describe(&self) -> String {
        let kind = if self.parameter.support.is_discrete() { "integer " } else { "" };
        format!("{kind}slice sampling{}", self.passes.describe())
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        Ok(Box::new(Slicing::new(self)))
    }
}

/// One element's search.
struct Search {
    /// The element's place in its class, and in the unconstrained vector.
    member: usize,
    offset: usize,
    /// Whether the trial is an integer beyond the support, and so was not evaluated.
    is_outside: bool,
    slice: SliceSearch,
}

pub(super) struct Slicing<'a> {
    pub rule: &'a Slices,
    pub memories: Vec<Memory>,
    pub log_densities: Vec<f64>,
    searches: Vec<Search>,
    /// What it has learnt begins with a width for each element.
    pub tuning: Tuning,
    pub met_invalid: bool,
}

impl<'a> Slicing<'a> {
    pub fn new(rule: &'a Slices) -> Self {
        Self {
            rule,
            met_invalid: false,
            memories: rule.passes.memories(),
            log_densities: vec![0.0; rule.passes.widest()],
            searches: Vec::with_capacity(rule.passes.widest()),
            tuning: Tuning { sweeps: Some(0.0), learnt: vec![2.0; rule.parameter.unconstrained.len()] },
        }
    }

    fn update(&mut self, class: usize, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        let Self { rule: Slices { parameter, passes }, memories, log_densities, searches, tuning, met_invalid } = self;
        let Tuning { sweeps, learnt: widths } = tuning;
        let (support, start) = (parameter.support, parameter.unconstrained.start);
        let ((least, greatest), is_integer) = (support.bounds(), support.is_discrete());
        let log_jacobian = |u: f64| support.constrain(&[u], &mut [0.0]);
        let log_densities = &mut log_densities[..passes.offsets(class).len()];
        passes.evaluate(class, memories, x, weight, log_densities);
        searches.clear();
        for (member, offset) in passes.offsets(class).enumerate() {
            let log_density = log_densities[member] + log_jacobian(x[offset]);
            let slice = SliceSearch::new(x[offset], log_density, widths[offset - start], is_integer, rng);
            searches.push(Search { member, offset, is_outside: false, slice });
        }
        for _ in 0..SliceSearch::MOST_TRIALS {
            for search in searches.iter_mut() {
                let trial = search.slice.propose(rng);
                x[search.offset] = if is_integer { trial.clamp(least, greatest) } else { trial };
                search.is_outside = x[search.offset] != trial;
            }
            passes.evaluate(class, memories, x, weight, log_densities);
            searches.retain_mut(|search| {
                let log_density = match search.is_outside {
                    true => f64::NEG_INFINITY,
                    false => log_densities[search.member] + log_jacobian(x[search.offset]),
                };
                *met_invalid |= log_density.is_nan() || log_density == f64::INFINITY;
                let is_over = search.slice.learn(log_density);
                if let Some(sweeps) = sweeps.filter(|_| is_over) {
                    widths[search.offset - start] = search.slice.tuned_width(sweeps);
                }
                !is_over
            });
            if searches.len() <= log_densities.len() / STRAGGLERS {
                for Search { offset, slice, .. } in searches {
                    x[*offset] = slice.origin();
                    if sweeps.is_some() {
                        widths[*offset - start] = slice.unfinished_width();
                    }
                }
                return Ok(());
            }
        }
        let name = parameter.shape.label(&parameter.name, searches[0].offset - start);
        Err(InferenceError::InvalidModel(format!("the density of `{name}` is not finite where the chain stands")))
    }
}

impl Move for Slicing<'_> {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        self.tuning.sweeps = self.tuning.sweeps.map(|sweeps| sweeps + 1.0);
        (0..self.rule.passes.stride).try_for_each(|class| self.update(class, x, weight, rng))
    }

    fn met_invalid(&mut self) -> bool {
        std::mem::take(&mut self.met_invalid)
    }

    fn tuning(&mut self) -> Option<&mut Tuning> {
        Some(&mut self.tuning)
    }

    fn tuned(&self) -> Option<&Tuning> {
        Some(&self.tuning)
    }
}
