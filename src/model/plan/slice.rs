//! Slice sampling (Neal, 2003) of conditionally independent elements side by side.
//!
//! Each pass over the terms serves every element that is still stepping out or shrinking.

use priorwise_samplers::error::Result;
use priorwise_samplers::gibbs::{MOST_SHRINKS, MOST_STEPS_OUT, tuned_width};
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{InferenceError, Stream};
use rand::RngExt;
use rand_distr::Exp1;

use super::formula::Memory;
use super::passes::Passes;
use super::update::{Move, Rule, Tuning};

pub(super) struct Slices {
    pub parameter: Parameter,
    pub passes: Passes,
}

impl Rule for Slices {
    fn describe(&self) -> String {
        let kind = if self.parameter.support.is_discrete() { "integer " } else { "" };
        format!("{kind}slice sampling{}", self.passes.describe())
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        Ok(Box::new(Slicing {
            rule: self,
            met_invalid: false,
            memories: self.passes.memories(),
            log_densities: vec![0.0; self.passes.widest()],
            searches: Vec::with_capacity(self.passes.widest()),
            tuning: (Some(0.0), vec![2.0; self.parameter.unconstrained.len()]),
        }))
    }
}

/// One element's search for a point of its slice. Positions are shifts from `origin`.
struct Search {
    /// The element's place in its class, and in the unconstrained vector.
    member: usize,
    offset: usize,
    origin: f64,
    /// An integer is the floor of a real number, which starts this far above it.
    fraction: f64,
    level: f64,
    width: f64,
    ends: [f64; 2],
    /// The steps that each end may still take outwards.
    steps: [u32; 2],
    trial: f64,
}

impl Search {
    fn moving_end(&self) -> Option<usize> {
        self.steps.iter().position(|&steps| steps > 0)
    }

    /// Chooses the next point to evaluate.
    fn propose(&mut self, rng: &mut Stream) {
        let [left, right] = self.ends;
        self.trial =
            self.moving_end().map_or_else(|| left + (right - left) * rng.random::<f64>(), |end| self.ends[end]);
    }

    /// Learns whether that point is in the slice, and says whether the search is over.
    fn learn(&mut self, is_inside: bool) -> bool {
        match (self.moving_end(), is_inside) {
            (Some(end), true) => {
                self.ends[end] += if end == 0 { -self.width } else { self.width };
                self.steps[end] -= 1;
            }
            (Some(end), false) => self.steps[end] = 0,
            (None, true) => return true,
            (None, false) => self.ends[usize::from(self.trial >= 0.0)] = self.trial,
        }
        false
    }
}

struct Slicing<'a> {
    rule: &'a Slices,
    memories: Vec<Memory>,
    log_densities: Vec<f64>,
    searches: Vec<Search>,
    tuning: Tuning,
    met_invalid: bool,
}

impl Slicing<'_> {
    fn update(&mut self, class: usize, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        let Self { rule: Slices { parameter, passes }, memories, log_densities, searches, tuning, met_invalid } = self;
        let (sweeps, widths) = tuning;
        let (support, start) = (parameter.support, parameter.unconstrained.start);
        let ((least, greatest), is_integer) = (support.bounds(), support.is_discrete());
        let log_jacobian = |u: f64| support.constrain(&[u], &mut [0.0]);
        let log_densities = &mut log_densities[..passes.offsets(class).len()];
        passes.evaluate(class, memories, x, weight, log_densities);
        searches.clear();
        for (member, offset) in passes.offsets(class).enumerate() {
            let (origin, width, steps) = (x[offset], widths[offset - start], rng.random_range(0..=MOST_STEPS_OUT));
            let level = log_densities[member] + log_jacobian(origin) - rng.sample::<f64, _>(Exp1);
            let (left, fraction) = (-width * rng.random::<f64>(), if is_integer { rng.random() } else { 0.0 });
            let (ends, steps) = ([left, left + width], [steps, MOST_STEPS_OUT - steps]);
            searches.push(Search { member, offset, origin, fraction, level, width, ends, steps, trial: 0.0 });
        }
        let value = |it: &Search| it.origin + if is_integer { (it.fraction + it.trial).floor() } else { it.trial };
        let is_allowed = |value: f64| !is_integer || (least..=greatest).contains(&value);
        for _ in 0..MOST_STEPS_OUT + MOST_SHRINKS {
            for search in searches.iter_mut() {
                search.propose(rng);
                x[search.offset] = Some(value(search)).filter(|&value| is_allowed(value)).unwrap_or(search.origin);
            }
            passes.evaluate(class, memories, x, weight, log_densities);
            searches.retain_mut(|search| {
                let log_density = log_densities[search.member] + log_jacobian(x[search.offset]);
                let is_inside = is_allowed(value(search)) && (search.level..f64::INFINITY).contains(&log_density);
                *met_invalid |= log_density.is_nan() || log_density == f64::INFINITY;
                let is_over = search.learn(is_inside);
                if let Some(sweeps) = sweeps.filter(|_| is_over) {
                    widths[search.offset - start] = tuned_width(search.width, search.trial.abs(), sweeps);
                }
                !is_over
            });
            if searches.is_empty() {
                return Ok(());
            }
        }
        let name = parameter.shape.label(&parameter.name, searches[0].offset - start);
        Err(InferenceError::InvalidModel(format!("the density of `{name}` is not finite where the chain stands")))
    }
}

impl Move for Slicing<'_> {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        self.tuning.0 = self.tuning.0.map(|sweeps| sweeps + 1.0);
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
