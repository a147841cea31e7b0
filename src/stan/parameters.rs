//! Declared parameters as the builder's, each flat in the measure that Stan gives its type.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use priorwise_samplers::{Reporting, Shape, Stream, Support};

use super::machine::Machine;
use super::source::{Fault, Outcome, fail};
use super::syntax::{Constraint, Declaration};
use super::tape::Tape;
use super::value::{Element, Value, count};
use crate::distributions::Domain;
use crate::error::{Error, Result};
use crate::model::joint::{Event, Extent, Joint, Rank, Rule};
use crate::model::{Builder, Dirichlet, Distribution, Expr, Flat, LkjCholesky, Normal};

/// A uniform range wider than this stands for a flat prior. As bounds, its ends would cost the parameter its digits.
const WIDEST_RANGE: f64 = 1e6;

/// Flat over the elements of a Cholesky factor of this order.
struct FlatFactor(Support, usize);

impl Joint for FlatFactor {
    fn name(&self) -> &'static str {
        "Flat"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        &[("log density", Extent::Event, Rule::Within(Domain::Real))]
    }

    fn support(&self, _: &[Shape]) -> Support {
        self.0
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        Some(Shape::Matrix(self.1, self.1))
    }

    fn log_density(&self, _: Expr, arguments: &[Expr]) -> Expr {
        arguments[0]
    }

    fn draw(&self, _: Event<'_>, _: &mut Stream, _: &mut [f64]) -> Result<()> {
        Err(Error::invalid("a flat prior cannot be drawn from"))
    }
}

fn flat_factor(support: Support, order: usize) -> Distribution {
    Distribution::joint(FlatFactor(support, order), [0.0.into()])
}

/// The lower and the upper bound of some parameters, by their places.
pub(super) type Bounds = BTreeMap<usize, [Option<Value>; 2]>;

pub(super) struct Parameters<'a> {
    builder: &'a Builder,
    /// Bounds that replace the declared ones.
    narrower: Bounds,
    /// The declared bounds, of those parameters that have no other constraint.
    declared: Bounds,
    /// Each one so far, for the tape.
    pub given: Vec<Expr>,
    /// Draws have the parameters before all that is recorded. So to keep Stan's order, once a variable is made of
    /// hidden parameters, the later ones are too.
    is_hiding: bool,
}

impl<'a> Parameters<'a> {
    pub fn new(builder: &'a Builder, narrower: Bounds) -> Self {
        Self { builder, narrower, declared: Bounds::new(), given: Vec::new(), is_hiding: false }
    }

    /// The bounds of the parameters that `~ uniform` confines more closely than their declarations do. The posterior is
    /// the same within them, and trajectories no longer end at a wall.
    pub fn narrower_bounds(&self, tape: &Tape) -> Bounds {
        let mut ranges = tape.uniform_ranges();
        ranges.sort_by_key(|range| range.0);
        let narrow = |ranges: &[(usize, usize, [f64; 2])]| {
            let (place, whole) = (ranges[0].0, self.given[ranges[0].0]);
            let each = |side: usize, none: f64| {
                let bound = self.declared.get(&place)?[side].as_ref();
                (0..whole.len()).map(|at| bound.map_or(Some(none), |it| it.spread(at).datum())).collect::<Option<_>>()
            };
            let declared: [Vec<f64>; 2] = [each(0, f64::NEG_INFINITY)?, each(1, f64::INFINITY)?];
            let [mut lower, mut upper] = declared.clone();
            for &(_, at, range) in ranges {
                (lower[at], upper[at]) = (lower[at].max(range[0]), upper[at].min(range[1]));
            }
            // Every element needs the same kind of bounds, with room between them.
            let is_interval =
                lower.iter().zip(&upper).all(|(lower, upper)| lower < upper && upper - lower <= WIDEST_RANGE);
            let bounds = [lower, upper];
            let value = |ends: Vec<f64>| match ends.iter().all(|&end| end == ends[0]) {
                true => Value::real(ends[0]),
                false => {
                    Value::new(Element::Real, &whole.shape().extents(), ends.into_iter().map(Into::into).collect())
                }
            };
            (is_interval && bounds != declared).then(|| (place, bounds.map(value).map(Some)))
        };
        ranges.chunk_by(|a, b| a.0 == b.0).filter_map(narrow).collect()
    }

    /// Puts it on the machine's stack.
    pub fn declare(&mut self, machine: &mut Machine, declaration: &Declaration) -> Outcome<()> {
        let (extents, element) = (machine.extents(declaration)?, declaration.element);
        let len = count(&extents)?;
        if element == Element::Int {
            fail!("a parameter cannot be an int");
        }
        machine.tape.check_size(len)?;
        let value = if len == 0 { Expr::from([0.0; 0]) } else { self.of(machine, declaration, &extents)? };
        value.fault().map_or(Ok(()), |fault| Err(Fault::new(fault).within(&declaration.name)))?;
        let cells = machine.tape.given(self.given.len(), len);
        self.given.push(value);
        let value = Value::new(element, &extents, cells);
        if declaration.constraint == Constraint::Simplex {
            machine.tape.simplices.extend(value.elements().map(|cells| (cells, ())));
        }
        machine.stack.push(value);
        Ok(())
    }

    fn of(&mut self, machine: &mut Machine, declaration: &Declaration, extents: &[usize]) -> Outcome<Expr> {
        let (name, shape) = (&declaration.name, Shape::of(extents));
        let (array, own) = extents.split_at(extents.len() - declaration.element.rank());
        let prior = match declaration.constraint {
            Constraint::None => Some(self.bounded(machine, declaration, extents)?),
            Constraint::Simplex | Constraint::Stochastic { by_row: true } => Some(Dirichlet::new(1.0)),
            constraint => plain_prior(constraint, own).filter(|_| array.is_empty()),
        };
        self.is_hiding |= prior.is_none();
        let value = match prior {
            Some(prior) if !self.is_hiding => return Ok(self.builder.params(name, shape, prior)),
            Some(prior) => self.hidden(&format!("{name}_free"), shape, prior),
            None => {
                let event = |at: usize| self.event(&format!("{name}_free_{at}"), declaration.constraint, own);
                let events = (1..=array.iter().product()).map(event).collect::<Outcome<Vec<_>>>()?;
                Expr::from_rows(events.iter().map(|it| it.reshape(it.len()))).reshape(shape)
            }
        };
        Ok(self.builder.record(name, value))
    }

    fn bounded(
        &mut self,
        machine: &mut Machine,
        declaration: &Declaration,
        extents: &[usize],
    ) -> Outcome<Distribution> {
        let (place, declared) = (self.given.len(), machine.bounds_for(declaration, extents)?);
        let bounds = self.narrower.get(&place).unwrap_or(self.declared.entry(place).or_insert(declared));
        let lowered = machine.tape.lower(&self.given, bounds.iter().flatten().flat_map(Value::cells).copied())?;
        let [lower, upper] = bounds.each_ref().map(|bound| bound.as_ref().map(|it| lowered.value(it)));
        Ok(upper.into_iter().fold(lower.into_iter().fold(Flat::new(), Distribution::above), Distribution::below))
    }

    fn hidden(&self, name: &str, shape: impl Into<Shape>, prior: Distribution) -> Expr {
        self.builder.reporting(name, Reporting::Dropped);
        self.builder.params(name, shape.into(), prior)
    }

    /// One vector or matrix.
    fn event(&self, name: &str, constraint: Constraint, extents: &[usize]) -> Outcome<Expr> {
        let (order, outer_square) = (extents[0], |factor: Expr| factor.matmul(factor.transpose()));
        Ok(match (constraint, plain_prior(constraint, extents)) {
            (_, Some(prior)) => self.hidden(name, Shape::of(extents), prior),
            (Constraint::Stochastic { .. }, _) => {
                self.hidden(name, (extents[1], order), Dirichlet::new(1.0)).transpose()
            }
            (Constraint::Correlation, _) => {
                outer_square(self.hidden(name, (order, order), LkjCholesky::new(order, 1.0)))
            }
            (Constraint::Covariance, _) => {
                let factor = self.hidden(name, (order, order), flat_factor(Support::CholeskyCovariance, order));
                let powers = Vec::from_iter((1..=order).rev().map(|it| it as f64));
                self.builder.add_to_target(&format!("{name}_jacobian"), factor.diagonal().ln() * powers + LN_2);
                outer_square(factor)
            }
            (Constraint::UnitVector, _) => {
                let free = self.hidden(name, order, Normal::new(0.0, 1.0));
                free / free.dot(free).sqrt()
            }
            (Constraint::SumToZero, _) if extents == [1] => [0.0].into(),
            // Helmert's basis, in linear time.
            (Constraint::SumToZero, _) if extents.len() == 1 => {
                let counts = Expr::from(Vec::from_iter((1..order).map(|it| it as f64)));
                let scaled = self.hidden(name, order - 1, Flat::new()) / (counts * (counts + 1.0)).sqrt();
                let before = |of: Expr| Expr::concat([0.0.into(), of]);
                scaled.sum() - before(scaled.cumulative_sum()) - before(counts * scaled)
            }
            _ => fail!("a parameter of this type and the sizes {extents:?} is not supported"),
        })
    }
}

/// The prior of one vector or matrix, if its type is a support of the library's.
fn plain_prior(constraint: Constraint, extents: &[usize]) -> Option<Distribution> {
    match (constraint, extents) {
        (Constraint::Ordered, _) => Some(Flat::new().ordered_unnormalised()),
        (Constraint::PositiveOrdered, _) => Some(Flat::new().above(0.0).ordered_unnormalised()),
        (Constraint::CholeskyCorrelation, &[order, _]) => Some(flat_factor(Support::CholeskyCorrelation, order)),
        (Constraint::CholeskyCovariance, &[rows, columns]) if rows == columns => {
            Some(flat_factor(Support::CholeskyCovariance, rows))
        }
        _ => None,
    }
}
