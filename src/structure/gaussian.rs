//! Joint draws of parameters in which the log density is quadratic, and of the indicators that
//! switch them on and off.

use fearless_simd::Level;
use priorwise_samplers::error::{Result, check_fits};
use priorwise_samplers::{Block, InferenceError, Stream, Support};
use rand::RngExt;

use super::formula::{Formula, Memory};
use super::quadratic::{Arrow, Quadratic};
use super::update::{Move, Rule};
use crate::compiler::graph::FastMap;
use crate::math::Real;
use crate::model::terms::{Density, totals};

/// The most dense coordinates of a block. Each costs one gradient in every draw.
const MOST_DENSE: usize = 256;
/// The most independent elements that a block treats as dense for the sake of a joint draw.
const MOST_MADE_DENSE: usize = 32;
const MOST_PARAMETERS: usize = 16;
/// A block of up to this many coordinates is integrated out whole for each indicator.
const MOST_COLLAPSED: usize = 24;
/// Independent elements have their indicators drawn one at a time only up to this many.
const MOST_SWITCHED: usize = 64;

/// Parameters that are jointly Gaussian given all others.
#[derive(Clone)]
pub(super) struct Group {
    pub parameters: Vec<usize>,
    /// The length of the first parameter if its elements are independent, and otherwise 0.
    diagonal: usize,
    len: usize,
}

impl Group {
    pub fn arrow(&self) -> Arrow {
        Arrow { diagonal: 0..self.diagonal, dense: self.diagonal..self.len }
    }

    fn of(density: &Density<'_>, index: usize) -> Option<Self> {
        let parameter = density.parameter(index);
        (parameter.support == Support::Real && density.is_quadratic(&[index])).then_some(())?;
        let len = parameter.shape.len();
        let diagonal = if density.is_independent(index) { len } else { 0 };
        (len - diagonal <= MOST_DENSE).then(|| Self { parameters: vec![index], diagonal, len })
    }

    fn joined(&self, other: &Self, density: &Density<'_>) -> Option<Self> {
        let (first, second) = if self.diagonal >= other.diagonal { (self, other) } else { (other, self) };
        let (parameters, len) = ([&first.parameters[..], &second.parameters].concat(), first.len + second.len);
        let is_small = second.diagonal <= MOST_MADE_DENSE
            && len - first.diagonal <= MOST_DENSE
            && parameters.len() <= MOST_PARAMETERS;
        (is_small && density.is_quadratic(&parameters)).then_some(Self { parameters, diagonal: first.diagonal, len })
    }

    /// The Gaussian ones among `parameters`. Those that share a term are joined where that is cheap.
    pub fn find_all(density: &Density<'_>, parameters: &[usize]) -> Vec<Self> {
        let (mut groups, mut owners) = (Vec::<Option<Self>>::new(), FastMap::<usize, usize>::default());
        for &index in parameters {
            let Some(mut group) = Self::of(density, index) else { continue };
            for &owner in density.neighbours(index).iter().filter_map(|neighbour| owners.get(neighbour)) {
                if let Some(joined) = groups[owner].as_ref().and_then(|other| other.joined(&group, density)) {
                    (group, groups[owner]) = (joined, None);
                }
            }
            owners.extend(group.parameters.iter().map(|&member| (member, groups.len())));
            groups.push(Some(group));
        }
        groups.into_iter().flatten().collect()
    }

    /// The position in the group of the parameter that `indicator` switches element by element:
    /// one of the same length that shares a term with it. Any choice would give a valid update.
    pub fn switched_by(&self, density: &Density<'_>, indicator: usize) -> Option<usize> {
        let len = |index: usize| density.parameter(index).shape.len();
        let (least, greatest) = density.parameter(indicator).support.bounds();
        (density.parameter(indicator).support.is_discrete() && greatest - least == 1.0).then_some(())?;
        let neighbours = density.neighbours(indicator);
        let is_switched = |&index: &usize| len(index) == len(indicator) && neighbours.contains(&index);
        let position = self.parameters[..self.parameters.iter().position(is_switched)?].iter().map(|&it| len(it)).sum();
        (position >= self.diagonal || len(indicator) <= MOST_SWITCHED).then_some(position)
    }
}

/// One binary element, and the coordinate of the block that goes with it.
struct Switch {
    offset: usize,
    /// The sum of the indicator's two values, so that `both - x` flips it.
    both: f64,
    position: usize,
}

pub(super) struct Gaussian {
    name: String,
    level: Level,
    arrow: Arrow,
    offsets: Vec<usize>,
    gradient: Formula,
    switches: Vec<Switch>,
    indicators: String,
    /// The terms of the block and its indicators.
    value: Formula,
}

impl Gaussian {
    /// `indicators` pairs each parameter with the position that it switches.
    pub fn new(density: &Density<'_>, group: &Group, indicators: &[(usize, usize)]) -> Self {
        let block = Block::of(&density.model.space, group.parameters.iter().copied());
        let coordinates = group.parameters.iter().map(|&index| density.variables[index].coordinates).collect();
        let switches = |&(index, start): &(usize, usize)| {
            let (least, greatest) = density.parameter(index).support.bounds();
            let offsets = density.parameter(index).unconstrained.clone().zip(start..);
            offsets.map(move |(offset, position)| Switch { offset, both: least + greatest, position })
        };
        let switching: Vec<usize> = indicators.iter().map(|indicator| indicator.0).collect();
        Self {
            name: block.to_string(),
            level: density.model.source.options.level,
            arrow: group.arrow(),
            offsets: block.unconstrained_indices().collect(),
            gradient: Formula::gradient(density, totals(&density.touching(&group.parameters)), coordinates),
            switches: indicators.iter().flat_map(switches).collect(),
            value: Formula::values(
                density,
                totals(&density.touching(&[&group.parameters[..], &switching].concat())),
                1,
            ),
            indicators: Block::of(&density.model.space, switching).to_string(),
        }
    }

    fn is_collapsed_whole(&self) -> bool {
        self.offsets.len() <= MOST_COLLAPSED
    }
}

impl Rule for Gaussian {
    fn describe(&self) -> String {
        let draw = if self.arrow.dense.is_empty() { "exact normal draw" } else { "exact joint normal draw" };
        match (self.switches.is_empty(), self.is_collapsed_whole()) {
            (true, _) => draw.into(),
            (_, true) => format!("each of {} with {} integrated out, then an {draw}", self.indicators, self.name),
            _ => format!("each of {} with its own coefficient integrated out, then an {draw}", self.indicators),
        }
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        check_fits(self.offsets.len() as f64 * self.arrow.dense.len() as f64, || format!("a draw of `{}`", self.name))?;
        let quadratic = Quadratic::new(self.level, self.offsets.clone(), &self.arrow);
        Ok(Box::new(Drawing { rule: self, quadratic, memories: Default::default(), weight: 1.0 }))
    }
}

struct Drawing<'a> {
    rule: &'a Gaussian,
    quadratic: Quadratic,
    /// For the gradient and for the value.
    memories: [Memory; 2],
    weight: f64,
}

impl Drawing<'_> {
    fn fit(&mut self, arrow: Arrow, x: &mut [f64]) -> bool {
        let Self { rule, quadratic, memories, weight } = self;
        quadratic.fit(arrow, x, &mut |x, gradient| rule.gradient.evaluate(&mut memories[0], x, *weight, gradient))
    }

    /// Draws `arrow` jointly. If rounding forbids that, draws it a part at a time, which is still exact.
    fn draw(&mut self, arrow: Arrow, x: &mut [f64], rng: &mut Stream) -> Result<()> {
        if self.fit(arrow.clone(), x) {
            self.quadratic.shift(x, Some(rng));
            return Ok(());
        }
        if arrow.dense.is_empty() {
            let (name, precisions) = (&self.rule.name, &self.quadratic.precisions[arrow.diagonal]);
            return Err(match precisions.iter().any(|&precision| precision <= 0.0) {
                true => InferenceError::Improper(format!("the conditional density of `{name}` does not fall off")),
                false => InferenceError::Numerical(format!(
                    "the conditional of `{name}` has no finite mean or precision; rescale the data, or narrow the \
                     priors"
                )),
            });
        }
        let mut parts = arrow.dense.map(Arrow::single).chain([Arrow { diagonal: arrow.diagonal, dense: 0..0 }]);
        parts.try_for_each(|part| self.draw(part, x, rng))
    }

    /// The log density with `arrow` integrated out, up to a constant. Leaves `arrow` at its mean.
    fn log_marginal(&mut self, arrow: &Arrow, x: &mut [f64]) -> Result<f64> {
        let is_fitted = self.fit(arrow.clone(), x);
        if is_fitted {
            self.quadratic.shift(x, None);
        }
        let value = self.rule.value.value(&mut self.memories[1], x, self.weight);
        match is_fitted {
            _ if !value.is_finite() => Ok(f64::NEG_INFINITY),
            true => Ok(value - self.quadratic.half_log_determinant()),
            false => Err(InferenceError::Numerical(format!(
                "`{}` cannot be integrated out for `{}`, as its conditional precision is singular; \
                 give it a proper prior, and centre and scale its predictors",
                self.rule.name, self.rule.indicators
            ))),
        }
    }

    /// Draws one indicator with `arrow` integrated out. `current` is the log marginal density of its present value, and
    /// that of the new value is returned.
    fn switch(&mut self, switch: &Switch, arrow: &Arrow, current: f64, x: &mut [f64], rng: &mut Stream) -> Result<f64> {
        x[switch.offset] = switch.both - x[switch.offset];
        let flipped = self.log_marginal(arrow, x)?;
        if rng.random::<f64>() < (flipped - current).logistic() {
            return Ok(flipped);
        }
        x[switch.offset] = switch.both - x[switch.offset];
        Ok(current)
    }
}

impl Move for Drawing<'_> {
    fn apply(&mut self, x: &mut [f64], weight: f64, rng: &mut Stream) -> Result<()> {
        let rule = self.rule;
        self.weight = weight;
        // An indicator that is drawn given its coefficient seldom moves: the value suits only one state.
        if rule.is_collapsed_whole() && !rule.switches.is_empty() {
            let start = self.log_marginal(&rule.arrow, x)?;
            rule.switches
                .iter()
                .try_fold(start, |current, switch| self.switch(switch, &rule.arrow, current, x, rng))?;
        } else {
            for switch in &rule.switches {
                let own = Arrow::single(switch.position);
                let current = self.log_marginal(&own, x)?;
                self.switch(switch, &own, current, x, rng)?;
                self.draw(own, x, rng)?;
            }
        }
        self.draw(rule.arrow.clone(), x, rng)
    }
}
