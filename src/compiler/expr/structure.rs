//! Picking, arranging and reducing the elements of an [`Expr`].

use std::ops::{Bound, Range, RangeBounds};

use priorwise_samplers::Shape;

use super::Expr;
use super::axes::Axis;
use super::labels::{note_coding, shared};
use crate::compiler::graph::{Function, Graph, Id, Indices, Op, Reliance, Target};
use crate::table::levels_of;

pub(super) fn check_index(what: &str, index: usize, len: usize, shape: Shape) -> Result<(), String> {
    if index < len {
        Ok(())
    } else {
        Err(format!("{what} {index} is out of range for a {shape}, as indices start at 0"))
    }
}

pub(super) fn check_indices(indices: &[usize], len: usize) -> Result<(), String> {
    indices.iter().position(|&index| index >= len).map_or(Ok(()), |row| Err(out_of_range(indices[row], row, len)))
}

fn out_of_range(index: impl std::fmt::Display, row: usize, len: usize) -> String {
    format!("the index {index} in row {} is out of range for {len} elements, as indices start at 0", row + 1)
}

/// `range` among `len` positions of a value of this shape.
pub(super) fn within(range: impl RangeBounds<usize>, len: usize, shape: Shape) -> Result<Range<usize>, String> {
    let edge = |bound: Bound<&usize>, is_end: bool| match bound {
        Bound::Included(edge) => edge.saturating_add(usize::from(is_end)),
        Bound::Excluded(edge) => edge.saturating_add(usize::from(!is_end)),
        Bound::Unbounded => len * usize::from(is_end),
    };
    let (start, end) = (edge(range.start_bound(), false), edge(range.end_bound(), true));
    if start > end || end > len {
        return Err(format!("the slice {start}..{end} is out of range for a {shape}"));
    }
    Ok(start..end)
}

impl Expr {
    /// The elements that `choose` finds for this shape.
    pub(super) fn pick(self, choose: impl FnOnce(Shape) -> Result<(Indices, Shape), String>) -> Self {
        Self::derive([self], |graph, [source]| {
            let (indices, shape) = choose(graph.shape(source))?;
            Ok(graph.gather(source, indices, shape))
        })
    }

    /// Sums each element into the place that `choose` finds for it.
    pub(super) fn scatter(self, choose: impl FnOnce(Shape) -> Result<(Indices, Shape), String>) -> Self {
        Self::derive([self], |graph, [source]| {
            let (indices, shape) = choose(graph.shape(source))?;
            Ok(graph.add(Op::Scatter(indices), &[source], shape))
        })
    }

    /// The element at `index`, counted from 0, and by column in a matrix.
    pub fn at(self, index: usize) -> Self {
        if self.has_labels() && self.shape().rank() == 1 {
            return self.at_along(0, index);
        }
        self.pick(|shape| {
            check_index("the index", index, shape.len(), shape).map(|()| (Indices::run(index, 1), Shape::Scalar))
        })
    }

    /// The element of a matrix in this row and column.
    pub fn entry(self, row: usize, column: usize) -> Self {
        let entry = self.bare().pick(|shape| {
            check_index("row", row, shape.rows(), shape)?;
            check_index("column", column, shape.columns(), shape)?;
            (shape.rank() <= 2).then_some(()).ok_or_else(|| format!("a {shape} is indexed with `at_along`"))?;
            Ok((Indices::run(row + shape.rows() * column, 1), Shape::Scalar))
        });
        entry.relying(self.labels().iter().flatten(), Reliance::Order)
    }

    /// The elements in `range`, as a vector.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        self.pick(|shape| {
            within(range, shape.len(), shape).map(|it| (Indices::run(it.start, it.len()), it.len().into()))
        })
    }

    /// One row of a matrix, as a vector: the part at this position along the first axis.
    pub fn row(self, row: usize) -> Self {
        self.at_position(self.axes(2), 0, row, "row")
    }

    /// One column of a matrix, as a vector: the part at this position along the last axis.
    pub fn column(self, column: usize) -> Self {
        self.at_position(self.axes(2), self.last_axis(), column, "column")
    }

    /// The position of the last axis. A vector counts as a matrix of one column.
    fn last_axis(self) -> usize {
        self.shape().rank().max(2) - 1
    }

    /// The vector of the elements at `indices`, such as the effect of each observation's group. The indices
    /// of a table's groups find a labelled vector's elements by label.
    pub fn gather(self, indices: &[usize]) -> Self {
        let (source, axis) = self.flat();
        source.gathered(vec![axis], 0, indices)
    }

    /// The matrix of the rows at `indices`: [`gather_along`](Self::gather_along) the first axis.
    pub fn gather_rows(self, indices: &[usize]) -> Self {
        self.gathered(self.axes(2), 0, indices)
    }

    /// The elements at `positions`, which may be integer parameters such as a mixture's labels.
    /// The result has their shape, and is NaN where a parameter is out of range.
    pub fn lookup(self, positions: impl Into<Self>) -> Self {
        let positions = positions.into();
        let found = Self::derive([self.bare(), positions.bare()], |graph, [table, positions]| {
            let (len, shape) = (graph.size(table), graph.shape(positions));
            let Some(fixed) = graph.values(positions) else {
                return Ok(graph.add(Op::Lookup, &[table, positions], shape));
            };
            if let Some(row) =
                fixed.iter().position(|&index| !(0.0..len as f64).contains(&index) || index.fract() != 0.0)
            {
                return Err(out_of_range(fixed[row], row, len));
            }
            Ok(graph.gather(table, fixed.iter().map(|&index| index as usize).collect(), shape))
        });
        found.relying(self.labels().iter().flatten(), Reliance::Order).with_labels(&positions.labels())
    }

    /// The elements of all `parts` end to end, as a vector.
    pub fn concat(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::join(parts.into_iter().map(Into::into).collect(), |graph, ids| {
            Ok(Shape::Vector(ids.iter().map(|&id| graph.size(id)).sum()))
        })
    }

    /// The matrix with these columns.
    pub fn from_columns(columns: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let columns: Vec<Self> = columns.into_iter().map(Into::into).collect();
        let of_vector = |column: &Self| if column.shape().rank() == 1 { column.labels().pop()? } else { None };
        let own: Vec<_> = columns.iter().filter(|column| column.has_labels()).map(of_vector).collect();
        let labels = own.iter().try_fold(None, |labels, own| shared(labels, own.as_ref()));
        let bare = columns.iter().map(|&column| if of_vector(&column).is_some() { column.bare() } else { column });
        let matrix = Self::join(bare.collect(), |graph, ids| {
            let rows = ids.first().map_or(0, |&id| graph.size(id));
            match ids.iter().find(|&&id| graph.size(id) != rows) {
                Some(&other) => {
                    Err(format!("vectors of {rows} and {} elements do not make a matrix", graph.size(other)))
                }
                None => Ok(Shape::Matrix(rows, ids.len())),
            }
        });
        labels.map_or_else(Self::invalid, |labels| matrix.with_labels(&[labels.cloned()]))
    }

    /// The matrix with these rows.
    pub fn from_rows(rows: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::from_columns(rows).transpose()
    }

    fn join(parts: Vec<Self>, shape: impl FnOnce(&Graph, &[Id]) -> Result<Shape, String>) -> Self {
        let mut ids: Vec<Id> = parts.iter().copied().map(Self::id).collect();
        let joined = Self::derive([], |graph, []| {
            if let Some(fault) = graph.first_fault(&ids) {
                return Ok(fault);
            }
            let shape = shape(graph, &ids)?;
            ids.retain(|&id| graph.size(id) > 0);
            Ok(graph.add(Op::Concat, &ids, shape))
        });
        joined.mixing(&parts)
    }

    /// The same elements in another shape. Matrices are filled by column.
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        let new = shape.into();
        if self.has_labels() && self.shape() == new {
            return self;
        }
        self.pick(|old| match old.len() == new.len() {
            true => Ok((Indices::run(0, new.len()), new)),
            false => Err(format!("a {old} cannot be reshaped to a {new}")),
        })
    }

    /// The transpose, or that of each matrix along the last two axes. A vector becomes a matrix of one row.
    pub fn transpose(self) -> Self {
        let (mut axes, last) = (self.axes(2), self.last_axis());
        axes.swap(last - 1, last);
        self.arranged(0, &axes)
    }

    /// The matrix that has this vector as each of its `rows` rows.
    pub fn repeat_rows(self, rows: usize) -> Self {
        let (source, axis) = self.flat();
        source.arranged(0, &[Axis::repeating(rows.into()), axis])
    }

    /// The matrix that has this vector as each of its `columns` columns.
    pub fn repeat_columns(self, columns: usize) -> Self {
        let (source, axis) = self.flat();
        source.arranged(0, &[axis, Axis::repeating(columns.into())])
    }

    /// The matrix of `self[i] - other[j]`.
    pub fn outer_difference(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.repeat_columns(other.len()) - other.repeat_rows(self.len())
    }

    /// The matrix of `self[i] * other[j]`.
    pub fn outer_product(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.repeat_columns(other.len()) * other.repeat_rows(self.len())
    }

    /// The diagonal of a matrix, as a vector, or that of each matrix along the last two axes.
    pub fn diagonal(self) -> Self {
        Self::each_matrix([self], |[matrix]| {
            let diagonal = matrix.bare().pick(|shape| {
                let len = shape.rows().min(shape.columns());
                Ok((Indices::stride(0, shape.rows() + 1, len), Shape::Vector(len)))
            });
            match &matrix.labels()[..] {
                [rows, columns] if rows == columns => diagonal.with_labels(std::slice::from_ref(rows)),
                _ => diagonal.mixing(&[matrix]),
            }
        })
    }

    /// The square matrix with this vector on its diagonal, and zeros elsewhere.
    pub fn diagonal_matrix(self) -> Self {
        let (vector, labels) =
            if let [labels] = &self.labels()[..] { (self.bare(), labels.clone()) } else { (self, None) };
        let matrix = vector.scatter(|shape| {
            Ok((Indices::stride(0, shape.len() + 1, shape.len()), Shape::Matrix(shape.len(), shape.len())))
        });
        matrix.with_labels(&[labels.clone(), labels])
    }

    /// This square matrix, or each along the last two axes, with a scalar or a vector added to its diagonal.
    pub fn add_diagonal(self, addend: impl Into<Self>) -> Self {
        let order = self.shape().extents().get(self.last_axis() - 1).copied().unwrap_or(1);
        self + addend.into().broadcast(order).diagonal_matrix()
    }

    /// The sum of all elements.
    pub fn sum(self) -> Self {
        Self::derive([self], |graph, [id]| match graph.shape(id) {
            Shape::Scalar => Ok(id),
            _ => Ok(graph.add(Op::Sum, &[id], Shape::Scalar)),
        })
    }

    /// The mean of all elements.
    pub fn mean(self) -> Self {
        if self.is_empty() { Self::invalid("an empty vector has no mean") } else { self.sum() / self.len() }
    }

    /// The sum of the elementwise product.
    pub fn dot(self, other: impl Into<Self>) -> Self {
        (self * other).sum()
    }

    /// The vector of the sums of each row: [`sum_along`](Self::sum_along) the last axis.
    pub fn row_sums(self) -> Self {
        self.summed(self.axes(2), self.last_axis())
    }

    /// The vector of the sums of each column: [`sum_along`](Self::sum_along) the first axis.
    pub fn column_sums(self) -> Self {
        self.summed(self.axes(2), 0)
    }

    /// The sum of the elements in each of `count` groups, where element `i` is in `groups[i]`.
    pub fn group_sums(self, groups: &[usize], count: usize) -> Self {
        if let Some(levels) = levels_of(groups).filter(|levels| levels.len() != count) {
            note_coding(levels, Target::Positions(count, None), None);
        }
        self.scatter(|shape| {
            if groups.len() != shape.len() {
                return Err(format!("{} group indices do not fit a {shape}", groups.len()));
            }
            check_indices(groups, count)?;
            Ok((groups.iter().copied().collect(), Shape::Vector(count)))
        })
    }

    /// The running totals of the elements.
    pub fn cumulative_sum(self) -> Self {
        let totals = Self::derive([0.0.into(), 1.0.into(), self.bare()], |graph, args| {
            Ok(graph.add(Op::Recurrence { is_reversed: false }, &args, graph.shape(args[2])))
        });
        let (labels, reliance) =
            (self.labels(), if self.shape().rank() == 1 { Reliance::Order } else { Reliance::Whole });
        totals.relying(labels.iter().flatten(), reliance).with_labels(&labels)
    }

    /// `ln(sum(e^self))`, without overflow.
    pub fn log_sum_exp(self) -> Self {
        if self.len() == 2 {
            return self.at(0).ln_add_exp(self.at(1)).mixing(&[self]);
        }
        let shift = self.greatest().finite_or_zero();
        shift + (self - shift).exp().sum().ln_of_total()
    }

    /// The vector of the [`log_sum_exp`](Self::log_sum_exp) of each row.
    pub fn row_log_sum_exp(self) -> Self {
        self.arranged(0, &self.axes(2)).log_sum_exp_along(self.last_axis())
    }

    pub(super) fn log_sum_exp_of_rows(self) -> Self {
        let shape = self.shape();
        let columns: Vec<Self> = (0..shape.columns()).map(|column| self.column(column)).collect();
        if let [first, second] = columns[..] {
            return first.ln_add_exp(second);
        }
        let Some(greatest) = columns.iter().copied().reduce(|a, b| Self::map(Function::Max, [a, b])) else {
            return Self::from(f64::NEG_INFINITY).broadcast(shape.rows());
        };
        let shift = greatest.finite_or_zero();
        shift + columns.iter().map(|&column| (column - shift).exp()).sum::<Self>().ln_of_total()
    }

    /// The logs of [`softmax`](Self::softmax), right where that underflows.
    pub fn log_softmax(self) -> Self {
        let shifted = self - self.greatest();
        shifted - shifted.exp().sum().ln()
    }

    /// `e^self`, scaled to sum to 1.
    pub fn softmax(self) -> Self {
        self.log_softmax().exp()
    }

    fn greatest(self) -> Self {
        Self::derive([self], |graph, [id]| Ok(graph.add(Op::Greatest, &[id], Shape::Scalar)))
    }

    fn finite_or_zero(self) -> Self {
        self.abs().less(f64::INFINITY).select(self, 0.0)
    }

    /// The logarithm, with a gradient of 0 at 0: an impossible term of a larger sum is harmless.
    fn ln_of_total(self) -> Self {
        self.select(self.ln(), f64::NEG_INFINITY)
    }
}
