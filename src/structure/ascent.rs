//! Coordinate-ascent mean-field updates (Bishop, "Pattern Recognition and Machine Learning", 10.1)
//! for models that are conjugate throughout.
//!
//! The expected log density is one expression in the factors' expected statistics, and its gradient
//! holds the natural parameters of each factor's optimum. Every element has a factor of its own,
//! except that a simplex has one. The means of a Gaussian block are solved for together.

use std::ops::Range;

use priorwise_samplers::error::{Result, check_fits};
use priorwise_samplers::hooks::CoordinateAscent;
use priorwise_samplers::random::{fill_normal, first_stream};
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Block, InferenceError, Stream, Support};
use rand::RngExt;

use super::dependence::NONE;
use super::family::ConjugateFactor;
use super::formula::{Formula, Memory};
use super::gaussian::Group;
use super::moments::Moments;
use super::quadratic::{Arrow, Quadratic};
use super::table::{MOST_STATES, Table, in_state, states};
use crate::compiler::graph::Id;
use crate::math::{LN_SQRT_2PI, Real};
use crate::model::Expr;
use crate::model::terms::{Density, Term};

/// The starting weight of the one random element that initialises each state, in rows.
const SEED_WEIGHT: f64 = 3.0;

enum Kind {
    /// `means` and `variances` are positions among the expected statistics.
    Gaussian {
        block: Block,
        arrow: Arrow,
        means: Vec<usize>,
        variances: Vec<usize>,
        quadratic: Box<Quadratic>,
    },
    ConjugateFactor {
        member: ConjugateFactor,
        slots: Range<usize>,
        natural: Vec<f64>,
        usual: Vec<f64>,
        log_normaliser: f64,
    },
    Labels {
        parameter: Parameter,
        slots: Range<usize>,
        table: Table,
    },
}

struct Factor {
    kind: Kind,
    gradient: Formula,
    memory: Memory,
}

pub(super) struct Ascent {
    /// Labels first, and then the Gaussian blocks.
    factors: Vec<Factor>,
    /// The expected statistics, after as many unused places as the model has values.
    expected: Vec<f64>,
    log_density: Formula,
    memory: Memory,
}

/// Where a parameter's expected statistics lie, and their inputs.
struct Slots {
    slots: Range<usize>,
    inputs: Vec<Id>,
}

/// A term's expectation, which for labels is a weighted sum over their states.
fn expectation(density: &Density<'_>, term: &Term, places: &[Slots], moments: &mut Moments) -> Option<Expr> {
    let mut labels = term.parameters.iter().filter(|&&index| density.parameter(index).support.is_discrete());
    let Some(&index) = labels.next() else { return moments.mean(term.total()) };
    labels.next().is_none().then_some(())?;
    let (parameter, probabilities) = (density.parameter(index), Expr::from_id(places[index].inputs[0]));
    let sites = density.sites(&[term], index)?.pop()?;
    // A row that reads no label may go with any, as the probabilities sum to 1.
    let sites: Vec<usize> = sites.iter().map(|&site| if site == NONE { 0 } else { site }).collect();
    let in_one_state = |state: usize| {
        let rows = moments.mean(in_state(density, Expr::from_id(term.node), index, state))?;
        Some(probabilities.column(state).gather(&sites).mul_no_nan(rows.reshape(sites.len())).sum() * term.factor)
    };
    (0..states(parameter) as usize).map(in_one_state).sum()
}

impl Ascent {
    pub fn find(density: &Density<'_>) -> Option<Self> {
        let (space, level) = (&density.model.space, density.model.source.options.level);
        let (mut moments, mut places, mut end) = (Moments::default(), Vec::new(), space.len());
        for (parameter, variable) in space.parameters().iter().zip(&density.variables) {
            let (len, is_discrete) = (parameter.shape.len(), parameter.support.is_discrete());
            let columns = if is_discrete { states(parameter) } else { 2.0 };
            (columns <= MOST_STATES && !parameter.unconstrained.is_empty()).then_some(())?;
            check_fits(end as f64 + columns * len as f64, String::new).ok()?;
            let inputs = match is_discrete {
                true => vec![Expr::input(end, (len, columns as usize).into()).id()],
                false => moments.declare(variable.input, end, parameter.support == Support::Real).into(),
            };
            places.push(Slots { slots: end..end + columns as usize * len, inputs });
            end += columns as usize * len;
        }
        let means: Option<Vec<Expr>> =
            density.terms.iter().map(|term| expectation(density, term, &places, &mut moments)).collect();
        let (means, mut factors) = (means?, Vec::new());
        let mut add = |kind: Kind, parameters: &[usize], inputs: Vec<Id>| {
            let mean = density.touching_positions(parameters).into_iter().map(|term| means[term]).sum();
            let gradient = Formula::gradient(density, [mean, 0.0.into()], inputs);
            factors.push(Factor { kind, gradient, memory: Memory::default() });
        };
        let having = |wanted: fn(Support) -> bool| -> Vec<usize> {
            (0..places.len()).filter(|&index| wanted(density.parameter(index).support)).collect()
        };
        for index in having(Support::is_discrete) {
            let (parameter, Slots { slots, inputs }) = (density.parameter(index).clone(), &places[index]);
            let table = Table::new(level, states(&parameter) as usize, parameter.shape.len());
            add(Kind::Labels { parameter, slots: slots.clone(), table }, &[index], inputs.clone());
        }
        let real = having(|support| support == Support::Real);
        let groups = Group::find_all(density, &real);
        (groups.iter().map(|group| group.parameters.len()).sum::<usize>() == real.len()).then_some(())?;
        for group in groups {
            let own = || group.parameters.iter().map(|&index| &places[index]);
            let half = |place: &Slots| place.slots.start + place.slots.len() / 2;
            let means: Vec<usize> = own().flat_map(|place| place.slots.start..half(place)).collect();
            let variances = own().flat_map(|place| half(place)..place.slots.end).collect();
            let (block, arrow) = (Block::of(space, group.parameters.iter().copied()), group.arrow());
            let quadratic = Box::new(Quadratic::new(level, means.clone(), &arrow));
            let inputs = own().map(|place| place.inputs[0]).collect();
            add(Kind::Gaussian { block, arrow, means, variances, quadratic }, &group.parameters, inputs);
        }
        for index in having(|support| support != Support::Real && !support.is_discrete()) {
            let member = ConjugateFactor::of(
                density.parameter(index),
                moments.second_statistic(density.variables[index].input),
            )?;
            let (slots, natural) = (places[index].slots.clone(), vec![0.0; 2 * member.len()]);
            let kind = Kind::ConjugateFactor { member, slots, usual: natural.clone(), natural, log_normaliser: 0.0 };
            add(kind, &[index], places[index].inputs.clone());
        }
        let log_density = Formula::values(density, [means.iter().copied().sum(), 0.0.into()], 1);
        Some(Self { factors, expected: vec![0.0; end], log_density, memory: Memory::default() })
    }

    /// Whether the updates run at all. They do not where a factor is improper or a block singular.
    pub fn survives_trial(&mut self) -> bool {
        self.restart(&mut first_stream(0)).and_then(|()| self.sweep()).is_ok_and(f64::is_finite)
    }
}

impl Factor {
    fn reset(&self, expected: &mut [f64], rng: &mut Stream) {
        match &self.kind {
            Kind::Gaussian { means, variances, .. } => {
                means.iter().for_each(|&slot| fill_normal(&mut expected[slot..=slot], rng));
                variances.iter().for_each(|&slot| expected[slot] = 1.0);
            }
            Kind::ConjugateFactor { member, slots, .. } => {
                _ = member.expect(&vec![2.0; slots.len()], &mut expected[slots.clone()])
            }
            // Uniform probabilities would start a mixture on the saddle between its modes. So, as in k-means, each
            // state starts from one random element, while all the others together have weight 1.
            Kind::Labels { parameter, slots, .. } => {
                let len = parameter.shape.len();
                for weights in expected[slots.clone()].chunks_mut(len) {
                    weights.fill(1.0 / len as f64);
                    weights[rng.random_range(0..len)] += SEED_WEIGHT;
                }
            }
        }
    }

    /// Moves to the optimum given the other factors, and returns the entropy there.
    fn update(&mut self, expected: &mut [f64]) -> Result<f64> {
        let mut gradient_at = |x: &[f64], output: &mut [f64]| self.gradient.evaluate(&mut self.memory, x, 1.0, output);
        match &mut self.kind {
            Kind::Gaussian { block, arrow, variances, quadratic, .. } => {
                if !quadratic.fit(arrow.clone(), expected, &mut gradient_at) {
                    let message = format!("the precision of `{block}` is singular; centre and scale its predictors");
                    return Err(InferenceError::Numerical(message));
                }
                quadratic.shift(expected, None);
                variances.iter().zip(&quadratic.precisions).for_each(|(&slot, by)| expected[slot] = 1.0 / by);
                Ok(quadratic.precisions.iter().map(|precision| LN_SQRT_2PI + 0.5 - 0.5 * precision.ln()).sum())
            }
            Kind::ConjugateFactor { member, slots, natural, usual, log_normaliser } => {
                gradient_at(expected, natural);
                usual.copy_from_slice(natural);
                member.to_standard_parameters(usual)?;
                let own = &mut expected[slots.clone()];
                *log_normaliser = member.expect(usual, own);
                Ok(*log_normaliser - natural.iter().zip(own).map(|(by, mean)| by * *mean).sum::<f64>())
            }
            Kind::Labels { parameter, slots, table } => {
                gradient_at(expected, table.logs(parameter.shape.len()));
                table.exponentiate(&parameter.name)?;
                let own = &mut expected[slots.clone()];
                own.iter_mut().zip(table.probabilities()).for_each(|(own, probability)| *own = probability);
                Ok(-own.iter().map(|&probability| probability.mul_no_nan(probability.ln())).sum::<f64>())
            }
        }
    }

    /// Writes one draw in natural coordinates, and returns its log density.
    fn draw(&self, expected: &[f64], rng: &mut Stream, x: &mut [f64]) -> f64 {
        match &self.kind {
            Kind::Gaussian { block, means, variances, .. } => {
                let element = |(index, (&mean, &variance)): (usize, (&usize, &usize))| {
                    fill_normal(&mut x[index..=index], rng);
                    let (noise, sd) = (x[index], expected[variance].sqrt());
                    x[index] = expected[mean] + sd * noise;
                    -0.5 * noise * noise - sd.ln() - LN_SQRT_2PI
                };
                block.natural_indices().zip(means.iter().zip(variances)).map(element).sum()
            }
            Kind::ConjugateFactor { member, natural, usual, log_normaliser, .. } => {
                let Parameter { support, natural: range, unconstrained, .. } = &member.parameter;
                let (mut coordinates, values) = (vec![0.0; unconstrained.len()], &mut x[range.clone()]);
                member.draw(usual, rng, &mut coordinates, &mut usual.clone());
                support.constrain(&coordinates, values);
                support.nudge_inside(values);
                member.log_kernel(natural, values) - log_normaliser
            }
            Kind::Labels { parameter, slots, table } => {
                let mut log_mass = 0.0;
                table.draw(rng, |element, state| {
                    x[parameter.natural.start + element] = parameter.support.bounds().0 + state as f64;
                    log_mass += expected[slots.start + state * parameter.shape.len() + element].ln();
                });
                log_mass
            }
        }
    }
}

impl CoordinateAscent for Ascent {
    fn restart(&mut self, rng: &mut Stream) -> Result<()> {
        self.factors.iter().for_each(|factor| factor.reset(&mut self.expected, rng));
        // The second round finds the means under scales that suit the data.
        for _ in 0..2 {
            for factor in self.factors.iter_mut().filter(|factor| !matches!(factor.kind, Kind::Labels { .. })) {
                factor.update(&mut self.expected)?;
            }
        }
        Ok(())
    }

    fn sweep(&mut self) -> Result<f64> {
        let entropy = self.factors.iter_mut().map(|factor| factor.update(&mut self.expected)).sum::<Result<f64>>()?;
        Ok(entropy + self.log_density.value(&mut self.memory, &self.expected, 1.0))
    }

    fn draw(&mut self, rng: &mut Stream, x: &mut [f64]) -> f64 {
        self.factors.iter().map(|factor| factor.draw(&self.expected, rng, x)).sum()
    }
}
