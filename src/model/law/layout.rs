//! How the shapes of a law's arguments go with the shape of its value.
//!
//! A value holds independent events, each with a log density of its own.

use priorwise_samplers::Shape;

use super::{Checked, Kind, Law};
use crate::model::Expr;

/// What one event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// Each element of the value.
    Element,
    /// A vector, or each row of a matrix. The leading axes of an array arrive as rows.
    Row,
    /// A whole vector or matrix. Those along the leading axes of an array arrive one at a time.
    Whole,
}

/// The shapes that an argument may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// One number, or one for each event.
    Event,
    /// One vector, or a matrix with a row for each event.
    Row,
    /// The same, or one number for all elements.
    Element,
    /// One vector of any length.
    List,
    /// One square matrix.
    Square,
    /// One matrix of any shape.
    Matrix,
}

/// The length of a vector, or of each row of a matrix.
pub(super) fn width(shape: Shape) -> usize {
    if shape.rank() > 1 { shape.columns() } else { shape.len() }
}

/// The sum of a vector, or of each row of a matrix.
pub(super) fn across(value: Expr) -> Expr {
    if matches!(value.shape(), Shape::Matrix(..)) { value.row_sums() } else { value.sum() }
}

/// A row argument with the shape of `x`.
pub(crate) fn for_each_row(argument: Expr, x: Expr) -> Expr {
    match (argument.shape(), x.shape()) {
        (Shape::Vector(_), Shape::Matrix(rows, _)) => argument.repeat_rows(rows),
        _ => argument,
    }
}

impl<A> Law<A> {
    pub fn rank(&self) -> Rank {
        match &self.kind {
            Kind::Family(_) | Kind::Flat | Kind::PointMass | Kind::Truncated => Rank::Element,
            Kind::Joint(joint) => joint.rank(),
            Kind::Mixture => self.parts.first().map_or(Rank::Element, Self::rank),
            Kind::Ordered { .. } | Kind::HiddenMarkov | Kind::OuterSquare | Kind::Stack { .. } => Rank::Whole,
        }
    }

    /// The shape of the log density of a value of this shape.
    pub fn events(&self, value: Shape) -> Shape {
        match (self.rank(), value) {
            (Rank::Element, _) => value,
            (Rank::Row, Shape::Matrix(..) | Shape::Array(_)) => Shape::Vector(value.rows()),
            _ if let Kind::Stack { events, .. } = self.kind => events,
            _ => Shape::Scalar,
        }
    }
}

impl Law<Expr> {
    pub(super) fn shapes(&self) -> Vec<Shape> {
        self.arguments.iter().map(|argument| argument.value.shape()).collect()
    }

    fn fixed_shape(&self) -> Option<Shape> {
        if let Kind::Joint(joint) = &self.kind { joint.shape(&self.shapes()) } else { None }
    }

    /// Refuses a value of the wrong form, or parts that cannot be put together.
    pub(super) fn check_form(&self, value: Shape) -> Checked<()> {
        let name = self.name();
        let part_rank = self.parts.first().map(Self::rank);
        let wanted = match self.kind {
            Kind::Mixture | Kind::HiddenMarkov if self.parts.is_empty() => {
                return Err(format!("{name} needs at least one component"));
            }
            Kind::Mixture | Kind::HiddenMarkov if self.parts.iter().any(|part| Some(part.rank()) != part_rank) => {
                return Err(format!("the components of {name} must all be of numbers, or all of vectors"));
            }
            Kind::Truncated | Kind::Ordered { .. } if part_rank != Some(Rank::Element) => {
                return Err(format!("{name} is not a distribution of numbers, so it cannot be bounded or ordered"));
            }
            Kind::Ordered { .. } if !matches!(value, Shape::Vector(1..)) => "a vector with at least one element".into(),
            Kind::HiddenMarkov if !matches!(self.parts[0].events(value), Shape::Vector(_)) => {
                "a sequence, with a number or a row for each step".into()
            }
            _ if let Some(shape) = self.fixed_shape().filter(|&shape| shape != value) => format!("a {shape}"),
            Kind::Joint(_) if self.rank() == Rank::Whole && value.is_empty() => {
                "a vector or a matrix with at least one row".into()
            }
            _ if self.rank() == Rank::Row && (value == Shape::Scalar || width(value) == 0) => {
                "a vector with at least one element, or a matrix of such rows".into()
            }
            _ => return Ok(()),
        };
        Err(format!("the value of {name} must be {wanted}, not a {value}"))
    }

    /// Refuses an argument whose shape does not go with a value of this shape.
    pub(super) fn check_extent(&self, index: usize, value: Shape) -> Checked<()> {
        let argument = &self.arguments[index];
        let (shape, events) = (argument.value.shape(), self.events(value));
        let size = match self.kind {
            Kind::Mixture | Kind::HiddenMarkov => self.parts.len(),
            _ if self.rank() == Rank::Element => width(shape).max(1),
            _ => width(value),
        };
        let mut allowed = match argument.extent {
            Extent::Event => vec![Shape::Scalar, events],
            Extent::Row | Extent::Element if events == Shape::Scalar => vec![Shape::Vector(size)],
            Extent::Row | Extent::Element => vec![Shape::Vector(size), Shape::Matrix(events.len(), size)],
            Extent::List => vec![Shape::Vector(shape.len().max(1))],
            Extent::Matrix => vec![Shape::Matrix(shape.rows(), shape.columns())],
            Extent::Square => vec![Shape::Matrix(size, size)],
        };
        if argument.extent == Extent::Element {
            allowed.insert(0, Shape::Scalar);
        }
        if allowed.contains(&shape) {
            return Ok(());
        }
        allowed.dedup();
        let allowed: Vec<String> = allowed.iter().map(Shape::to_string).collect();
        let (name, law, allowed) = (argument.name, self.name(), allowed.join(" or a "));
        Err(format!("`{name}` of {law} is a {shape}, but must be a {allowed} to go with a value that is a {value}"))
    }

    /// The law of some events of the value, which are its elements or its rows.
    pub fn of_elements(&self, elements: &[usize]) -> Self {
        self.map(&mut |argument| match (argument.extent, argument.value.shape()) {
            (Extent::Event, shape) if shape != Shape::Scalar => argument.value.gather(elements),
            (Extent::Row | Extent::Element, Shape::Matrix(..)) => argument.value.gather_rows(elements),
            _ => argument.value,
        })
    }
}
