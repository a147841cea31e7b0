//! The cells of a value that indices pick.

use super::source::{Fault, Outcome, fail};
use super::value::{Element, Number, Type, Value, count};

/// An index that has been evaluated. Positions count from 1.
#[derive(Clone)]
pub(super) enum Pick {
    One(i64),
    /// One that depends on parameters.
    Traced(Number),
    Each(Vec<i64>),
    /// To the end, if there is no last.
    Range(i64, Option<i64>),
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Array,
    Rows,
    Columns,
}

/// Positions along an axis, and the distance between two cells along it.
struct Axis {
    role: Role,
    stride: usize,
    len: usize,
    /// Absent for the first `len`.
    positions: Option<Vec<usize>>,
}

impl Axis {
    fn position(&self, at: usize) -> usize {
        self.positions.as_ref().map_or(at, |positions| positions[at])
    }
}

pub(super) struct Selection {
    is_int: bool,
    first: usize,
    axes: Vec<Axis>,
}

/// An index counted from 0.
#[inline]
pub(super) fn position(index: i64, len: usize) -> Outcome<usize> {
    match (index as usize).wrapping_sub(1) {
        position if position < len => Ok(position),
        _ => Err(Fault::new(format!("the index {index} is out of the range 1 to {len}"))),
    }
}

impl Selection {
    /// All of it.
    pub fn of(value: &Value) -> Self {
        let (Type { element, rank }, mut stride) = (value.kind(), 1);
        let axis = |(axis, &len): (usize, &usize)| {
            let role = match (axis.checked_sub(rank), element) {
                (None, _) => Role::Array,
                (Some(0), Element::Vector | Element::Matrix) => Role::Rows,
                _ => Role::Columns,
            };
            let own = Axis { role, stride, len, positions: None };
            stride *= len;
            own
        };
        Self { is_int: element == Element::Int, first: 0, axes: value.extents().iter().enumerate().map(axis).collect() }
    }

    /// Applies the indices of one pair of brackets.
    pub fn narrow(&mut self, picks: Vec<Pick>) -> Outcome<()> {
        if picks.len() > self.axes.len() {
            fail!("{} cannot take {} indices", self.kind(), picks.len());
        }
        for (at, pick) in picks.into_iter().enumerate().rev() {
            let axis = &mut self.axes[at];
            let place = |index: i64| Ok(axis.position(position(index, axis.len)?));
            let positions = match pick {
                Pick::One(index) => {
                    self.first += place(index)? * axis.stride;
                    self.axes.remove(at);
                    continue;
                }
                Pick::Traced(_) => fail!("an index that depends on parameters is not supported here"),
                Pick::Range(1, None) => continue,
                Pick::Range(first, last) => {
                    (first..=last.unwrap_or(axis.len as i64)).map(place).collect::<Outcome<_>>()
                }
                Pick::Each(indices) => indices.into_iter().map(place).collect(),
            };
            axis.len = axis.positions.insert(positions?).len();
        }
        count(&self.extents()).map(drop)
    }

    pub fn kind(&self) -> Type {
        let has = |role| self.axes.iter().any(|axis| axis.role == role);
        let element = match (has(Role::Rows), has(Role::Columns)) {
            (true, true) => Element::Matrix,
            (true, false) => Element::Vector,
            (false, true) => Element::Row,
            _ if self.is_int => Element::Int,
            _ => Element::Real,
        };
        Type::of(element, self.axes.len())
    }

    pub fn extents(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The place of each cell, with the first index running fastest.
    pub fn offsets(&self) -> Vec<usize> {
        self.axes.iter().fold(vec![self.first], |earlier, axis| {
            let mut all = Vec::with_capacity(earlier.len() * axis.len);
            (0..axis.len)
                .for_each(|at| all.extend(earlier.iter().map(|offset| offset + axis.position(at) * axis.stride)));
            all
        })
    }

    pub fn read(&self, value: &Value) -> Value {
        let cells = self.offsets().into_iter().map(|offset| value.cells()[offset]).collect();
        Value::new(self.kind().element, &self.extents(), cells)
    }
}

impl Value {
    pub fn picked(&self, picks: impl Into<Vec<Pick>>) -> Outcome<Self> {
        let mut selection = Selection::of(self);
        selection.narrow(picks.into()).map(|()| selection.read(self))
    }
}
