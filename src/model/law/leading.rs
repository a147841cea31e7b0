//! Laws over leading axes: the last axes of a value are one event, and the others count events.
//!
//! Everything else in this module knows only vectors and matrices without labels. Here arguments are broadcast,
//! and leading axes become rows or, where that cannot be, a [`Kind::Stack`].

use priorwise_samplers::{Dimensions, Shape, Support};

use super::{Argument, Checked, Extent, Kind, Law, Rank};
use crate::compiler::expr::common;
use crate::compiler::graph::Reliance;
use crate::model::Expr;

/// The leading axes, and the last `own` of them.
pub(crate) fn split(dimensions: &Dimensions, own: usize) -> [Dimensions; 2] {
    let mut leading = dimensions.axes();
    let last = leading.split_off(leading.len().saturating_sub(own));
    [leading, last].map(Dimensions::from_iter)
}

impl Argument<Expr> {
    /// The axes that count events, and those of the argument of one event.
    fn split(&self) -> [Dimensions; 2] {
        let own = match self.extent {
            Extent::Event => 0,
            Extent::Row | Extent::Element | Extent::List => 1,
            Extent::Square | Extent::Matrix => 2,
        };
        split(&self.value.dimensions(), own)
    }

    fn has_leading_axes(&self) -> bool {
        self.split()[0].shape() != Shape::Scalar
    }
}

impl Law<Expr> {
    /// The only shape of one event, if there is one.
    fn event_shape(&self) -> Option<Shape> {
        let Kind::Joint(joint) = &self.kind else { return None };
        joint.shape(&Vec::from_iter(self.arguments.iter().map(|argument| argument.split()[1].shape())))
    }

    /// How many of the last axes of a value make up one event. A value may have fewer.
    pub fn event_rank(&self) -> usize {
        let of_part = || self.parts.first().map_or(0, Self::event_rank);
        match (&self.kind, self.rank()) {
            (Kind::Stack { inner, .. }, _) => inner.rank(),
            (_, Rank::Element) => 0,
            (_, Rank::Row) | (Kind::Ordered { .. }, _) => 1,
            (Kind::HiddenMarkov, _) => 1 + of_part(),
            (Kind::Joint(_), _) => match self.support() {
                Some(Support::Simplex | Support::Ordered | Support::PositiveOrdered) => 1,
                _ => self.event_shape().map_or(2, Shape::rank),
            },
            _ => of_part(),
        }
    }

    /// Whether this is a law of numbers whose arguments are single numbers.
    fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Family(_)) && self.arguments.iter().all(|it| it.value.shape() == Shape::Scalar)
    }

    /// The least dimensions of a value that the arguments allow.
    pub fn implied(&self) -> Dimensions {
        if self.is_scalar() {
            return Shape::Scalar.into();
        }
        // Parts that do not go together are refused later, by name.
        let merged = |all: Vec<Dimensions>| {
            common(&all).unwrap_or_else(|_| all.into_iter().find(|it| it.shape() != Shape::Scalar).unwrap_or(0.into()))
        };
        let (leading, own): (Vec<_>, Vec<_>) = self.arguments.iter().map(|it| it.split().into()).unzip();
        let inner = match self.event_shape() {
            Some(shape) => shape.into(),
            None if !self.parts.is_empty() || self.rank() == Rank::Element => {
                merged(self.parts.iter().map(Self::implied).collect())
            }
            None => {
                let sized = own.iter().zip(&self.arguments).filter(|it| it.1.extent != Extent::Matrix);
                merged(sized.map(|(own, _)| split(own, 1)[1].clone()).collect())
            }
        };
        let [events, event] = split(&inner, self.event_rank());
        (merged([leading, vec![events]].concat()), event).into()
    }

    pub fn implied_shape(&self) -> Shape {
        self.implied().shape()
    }

    /// The law as the rest of this module takes it, and `value` with the labels that the arguments add.
    pub fn conformed(&self, value: Dimensions) -> Checked<(Self, Dimensions)> {
        let mut is_faulty = false;
        self.map(&mut |argument| is_faulty |= argument.value.fault().is_some());
        if is_faulty || self.is_scalar() {
            return Ok((self.clone(), value));
        }
        let implied = self.implied();
        let value = match common(&[value.clone(), implied.clone()]) {
            Ok(both) if both.shape() == value.shape() => both,
            Err(reason) if common(&[value.shape().into(), implied.shape().into()]).is_ok() => return Err(reason),
            _ => value,
        };
        let (law, [events, inner]) = (self.broadcast(&value)?, split(&value, self.event_rank()));
        let mut differs_by_event = self.rank() == Rank::Whole;
        law.map(&mut |it| {
            differs_by_event |=
                matches!(it.extent, Extent::List | Extent::Square | Extent::Matrix) && it.has_leading_axes()
        });
        let law = match events.shape() {
            events if differs_by_event && events != Shape::Scalar => law.stack(events, inner.shape())?,
            _ => law.with_rows(),
        };
        Ok((law, value))
    }

    /// Each argument that has leading axes, with those of the value. One that cannot have them is left for `check`.
    fn broadcast(&self, value: &Dimensions) -> Checked<Self> {
        let events = &split(value, self.event_rank())[0];
        let mut law = Self {
            parts: self.parts.iter().map(|part| part.broadcast(value)).collect::<Checked<_>>()?,
            ..self.clone()
        };
        for argument in &mut law.arguments {
            let own = &argument.split()[1];
            let whole = Dimensions::from((events.clone(), own.clone()));
            let value = argument.has_leading_axes().then(|| argument.value.broadcast(whole.clone()));
            argument.value = match value.map(|value| (value, value.fault())) {
                Some((value, None)) => value,
                Some((_, Some(reason))) if argument.value.shape() == whole.shape() => return Err(reason),
                _ => argument.value,
            };
            argument.value = argument.value.relying(own.labels().iter().flatten(), Reliance::Whole).bare();
        }
        Ok(law)
    }

    /// With one row of each argument for each event.
    fn with_rows(mut self) -> Self {
        let is_of_rows = self.rank() == Rank::Row;
        for Argument { value, extent, .. } in &mut self.arguments {
            *value = match (*extent, value.shape()) {
                (Extent::Event, shape) if is_of_rows && shape.rank() > 1 => value.reshape(shape.len()),
                (Extent::Row | Extent::Element, shape @ Shape::Array(_)) => {
                    value.reshape((shape.rows(), shape.columns()))
                }
                _ => *value,
            };
        }
        Self { parts: self.parts.into_iter().map(Self::with_rows).collect(), ..self }
    }

    /// The shape in which a [`conformed`](Self::conformed) law takes a value.
    pub fn working_shape(&self, value: Shape) -> Shape {
        if self.rank() == Rank::Row && value.rank() > 2 { Shape::Matrix(value.rows(), value.columns()) } else { value }
    }

    /// A law for each event.
    fn stack(&self, events: Shape, inner: Shape) -> Checked<Self> {
        let mut objection = events.is_empty().then(|| format!("{} needs at least one value", self.name()));
        let sliced = self.map(&mut |argument| match argument.value.shape() {
            _ if !argument.has_leading_axes() => vec![argument.value],
            shape if shape.extents().starts_with(&events.extents()) => argument.value.unstacked(events.rank()),
            shape => {
                let (name, law) = (argument.name, self.name());
                objection =
                    Some(format!("`{name}` of {law} is a {shape}, which does not go with events in a {events}"));
                Vec::new()
            }
        });
        objection.map_or(Ok(()), Err)?;
        let part = |event: usize| sliced.map(&mut |argument| argument.value[event % argument.value.len()]);
        Ok(Self {
            kind: Kind::Stack { events, inner },
            arguments: Vec::new(),
            parts: (0..events.len()).map(part).collect(),
        })
    }
}
