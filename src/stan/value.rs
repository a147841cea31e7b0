//! The values of a program, whose numbers are data or follow from the parameters.

use std::fmt;
use std::sync::Arc;

use super::source::{Fault, Outcome, fail};

/// The most numbers in one value.
const MOST_CELLS: usize = 1 << 27;
/// The high bits of a NaN that no arithmetic makes.
const TRACED: u64 = 0x7ffd_0000;

/// A datum, or a node of the [`Tape`](super::tape::Tape) in the low bits of a NaN. Data then take no more room than
/// they must. Two are equal if their bits are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Number(u64);

impl From<f64> for Number {
    #[inline]
    fn from(value: f64) -> Self {
        Self(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }
}

impl Number {
    pub fn traced(node: usize) -> Self {
        Self(TRACED << 32 | node as u64)
    }

    #[inline]
    pub fn node(self) -> Option<usize> {
        (self.0 >> 32 == TRACED).then_some(self.0 as u32 as usize)
    }

    #[inline]
    pub fn datum(self) -> Option<f64> {
        self.node().is_none().then_some(f64::from_bits(self.0))
    }

    /// `purpose` ends the sentence that says why it must be a datum.
    #[inline]
    pub fn known(self, purpose: &str) -> Outcome<f64> {
        self.datum().ok_or_else(|| Fault::new(format!("a value that depends on parameters is not supported {purpose}")))
    }
}

pub(super) fn data(cells: &[Number]) -> Option<Vec<f64>> {
    cells.iter().map(|cell| cell.datum()).collect()
}

/// The cells of these values that depend on parameters.
pub(super) fn traced_cells(values: &[Value]) -> impl Iterator<Item = Number> {
    values.iter().flat_map(Value::cells).copied().filter(|cell| cell.node().is_some())
}

/// What an array holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Int,
    Real,
    Vector,
    Row,
    Matrix,
}

impl Element {
    pub fn rank(self) -> usize {
        match self {
            Self::Int | Self::Real => 0,
            Self::Vector | Self::Row => 1,
            Self::Matrix => 2,
        }
    }

    pub fn promoted(self) -> Self {
        if self == Self::Int { Self::Real } else { self }
    }

    /// What a cell holds before anything is assigned to it, as in Stan.
    pub fn unset(self) -> Number {
        if self == Self::Int { f64::from(i32::MIN) } else { f64::NAN }.into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub element: Element,
    /// The axes of the array.
    pub rank: usize,
}

impl Type {
    /// The type of a value with so many axes, the element's own included.
    #[inline]
    pub fn of(element: Element, axes: usize) -> Self {
        Self { element, rank: axes - element.rank() }
    }

    pub fn accepts(self, other: Self) -> bool {
        self.rank == other.rank && (self.element == other.element || self.element == other.element.promoted())
    }
}

/// With its article, unless it is printed with `{:#}`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if f.alternate() {
            ""
        } else if self.rank > 0 || self.element == Element::Int {
            "an "
        } else {
            "a "
        })?;
        if self.rank > 0 {
            write!(f, "array[{}] ", ",".repeat(self.rank - 1))?;
        }
        f.write_str(["int", "real", "vector", "row_vector", "matrix"][self.element as usize])
    }
}

#[derive(Clone)]
pub(super) enum Value {
    Int(Number),
    Real(Number),
    Many(Arc<Many>),
}

/// The axes of the array come before the element's own, and the first index runs fastest.
#[derive(Clone)]
pub(super) struct Many {
    element: Element,
    extents: Vec<usize>,
    cells: Vec<Number>,
}

/// The numbers in a value with these extents, if that is within the limit.
pub(super) fn count(extents: &[usize]) -> Outcome<usize> {
    match extents.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent.max(1))) {
        ..=MOST_CELLS => Ok(extents.iter().product()),
        _ => fail!("a value of the sizes {extents:?} is over the limit of {MOST_CELLS} numbers"),
    }
}

impl Value {
    pub fn int(value: i32) -> Self {
        Self::Int(f64::from(value).into())
    }

    pub fn real(value: f64) -> Self {
        Self::Real(value.into())
    }

    pub fn of_size(size: usize) -> Self {
        Self::Int((size as f64).into())
    }

    pub fn new(element: Element, extents: &[usize], cells: Vec<Number>) -> Self {
        debug_assert_eq!(cells.len(), extents.iter().product::<usize>());
        match extents {
            [] => Self::scalar(element, cells[0]),
            _ => Self::Many(Arc::new(Many { element, extents: extents.into(), cells })),
        }
    }

    #[inline]
    pub fn scalar(element: Element, number: Number) -> Self {
        if element == Element::Int { Self::Int(number) } else { Self::Real(number) }
    }

    /// Of one axis.
    pub fn list(element: Element, cells: Vec<Number>) -> Self {
        Self::new(element, &[cells.len()], cells)
    }

    /// From each position in the cells.
    pub fn from_fn(element: Element, extents: &[usize], cell: impl FnMut(usize) -> Number) -> Outcome<Self> {
        Ok(Self::new(element, extents, (0..count(extents)?).map(cell).collect()))
    }

    pub fn matrix(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> Number) -> Outcome<Self> {
        Self::from_fn(Element::Matrix, &[rows, columns], |at| cell(at % rows, at / rows))
    }

    #[inline]
    pub fn element(&self) -> Element {
        match self {
            Self::Int(_) => Element::Int,
            Self::Real(_) => Element::Real,
            Self::Many(many) => many.element,
        }
    }

    #[inline]
    pub fn extents(&self) -> &[usize] {
        if let Self::Many(many) = self { &many.extents } else { &[] }
    }

    #[inline]
    pub fn kind(&self) -> Type {
        Type::of(self.element(), self.extents().len())
    }

    #[inline]
    pub fn cells(&self) -> &[Number] {
        match self {
            Self::Int(number) | Self::Real(number) => std::slice::from_ref(number),
            Self::Many(many) => &many.cells,
        }
    }

    #[inline]
    pub fn cells_mut(&mut self) -> &mut [Number] {
        match self {
            Self::Int(number) | Self::Real(number) => std::slice::from_mut(number),
            Self::Many(many) => &mut Arc::make_mut(many).cells,
        }
    }

    pub fn len(&self) -> usize {
        self.cells().len()
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Many(_))
    }

    pub fn is_data(&self) -> bool {
        self.cells().iter().all(|cell| cell.node().is_none())
    }

    /// A cell, or the one number that stands for them all.
    #[inline]
    pub fn spread(&self, at: usize) -> Number {
        match self {
            Self::Int(number) | Self::Real(number) => *number,
            Self::Many(many) => many.cells[at],
        }
    }

    /// The same cells as another element of the same rank.
    pub fn of_element(self, element: Element) -> Self {
        match self {
            _ if self.element() == element => self,
            Self::Int(number) | Self::Real(number) => Self::scalar(element, number),
            Self::Many(many) => Self::Many(Arc::new(Many { element, ..Arc::unwrap_or_clone(many) })),
        }
    }

    pub fn promoted(self) -> Self {
        let element = self.element().promoted();
        self.of_element(element)
    }

    pub fn with_cells(&self, cells: Vec<Number>) -> Self {
        Self::new(self.element().promoted(), self.extents(), cells)
    }

    #[inline]
    pub fn number(&self) -> Outcome<Number> {
        if self.is_scalar() { Ok(self.spread(0)) } else { Err(Fault::signature()) }
    }

    /// An integer that is a datum.
    #[inline]
    pub fn whole(&self) -> Outcome<i64> {
        match self {
            Self::Int(number) => {
                Ok(number.known("as an index, a size, the end of a loop or in a division of ints")? as i64)
            }
            _ => fail!("expected an int, but this is {}", self.kind()),
        }
    }

    pub fn size(&self) -> Outcome<usize> {
        let size = self.whole()?;
        usize::try_from(size).map_err(|_| Fault::new(format!("a size must be at least 0, but is {size}")))
    }

    /// The cells of a vector, a row vector or an array of one axis.
    pub fn sequence(&self) -> Outcome<&[Number]> {
        if self.extents().len() == 1 { Ok(self.cells()) } else { Err(Fault::signature()) }
    }

    /// The rows and the columns of a vector, a row vector or a matrix.
    pub fn grid(&self) -> Outcome<[usize; 2]> {
        match (self.element(), self.extents()) {
            (Element::Vector, &[rows]) => Ok([rows, 1]),
            (Element::Row, &[columns]) => Ok([1, columns]),
            (Element::Matrix, &[rows, columns]) => Ok([rows, columns]),
            _ => Err(Fault::signature()),
        }
    }

    /// The order of a square matrix.
    pub fn order(&self) -> Outcome<usize> {
        match self.grid()? {
            [rows, columns] if rows == columns && self.element() == Element::Matrix => Ok(rows),
            _ => fail!("expected a square matrix, but this is {}", self.describe()),
        }
    }

    /// The cells of each element of the array.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = Vec<Number>> {
        let count: usize = self.extents()[..self.kind().rank].iter().product();
        (0..count).map(move |first| self.cells().iter().skip(first).step_by(count).copied().collect())
    }

    /// Its type and its sizes.
    pub fn describe(&self) -> String {
        describe(self.kind(), self.extents())
    }
}

pub(super) fn describe(kind: Type, extents: &[usize]) -> String {
    let sizes = Vec::from_iter(extents.iter().map(usize::to_string)).join(" x ");
    if extents.is_empty() { kind.to_string() } else { format!("{kind} of size {sizes}") }
}

/// As `reject` prints it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.cells().iter().take(20).map(|cell| cell.datum().map_or("?".into(), |it| it.to_string()));
        let text = Vec::from_iter(each).join(", ");
        if self.is_scalar() { f.write_str(&text) } else { write!(f, "[{text}]") }
    }
}
