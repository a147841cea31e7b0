//! Indexing, rearranging and reducing an [`Expr`] along its axes, all as gathers and scatters.

use std::borrow::Cow;
use std::ops::RangeBounds;

use priorwise_samplers::{Dimensions, Labels, Shape};

use super::Expr;
use super::labels::{common, note_coding};
use super::structure::{check_index, check_indices, within};
use crate::compiler::graph::{Indices, Reliance, Target, check_size};
use crate::table::{levels_of, quoted};

/// One axis of a result, and what each position along it adds to the offset in the source.
#[derive(Clone)]
pub(super) struct Axis {
    dimension: Dimensions,
    pub offsets: Indices,
}

impl Axis {
    /// An axis along which nothing changes.
    pub fn repeating(dimension: Dimensions) -> Self {
        Self { offsets: Indices::stride(0, 0, dimension.shape().len()), dimension }
    }

    /// The axes of a whole value, in order.
    fn all_of(dimensions: Vec<Dimensions>) -> Vec<Self> {
        let axis = |stride: &mut usize, dimension: Dimensions| {
            let offsets = Indices::stride(0, *stride, dimension.shape().len());
            *stride = stride.saturating_mul(offsets.len());
            Some(Self { dimension, offsets })
        };
        dimensions.into_iter().scan(1, axis).collect()
    }

    fn labels(&self) -> Option<&Labels> {
        self.dimension.along(0)
    }
}

fn dimensions_of(axes: &[Axis]) -> Dimensions {
    axes.iter().map(|axis| axis.dimension.clone()).collect()
}

/// The offset of each element of a value with these axes.
fn offsets(start: usize, axes: &[Axis]) -> Result<Indices, String> {
    let shape = dimensions_of(axes).shape();
    check_size(shape)?;
    let widen = |inner: Vec<usize>, axis: &Axis| {
        let mut all = Vec::with_capacity(inner.len() * axis.offsets.len());
        axis.offsets.iter().for_each(|outer| all.extend(inner.iter().map(|offset| offset + outer)));
        all
    };
    Ok(axes.iter().fold(if shape.is_empty() { Vec::new() } else { vec![start] }, widen).into_iter().collect())
}

impl Expr {
    /// Its axes, with more of length 1 to make up `least`.
    pub(super) fn axes(self, least: usize) -> Vec<Axis> {
        let mut dimensions = self.dimensions().axes();
        dimensions.resize(dimensions.len().max(least), 1.into());
        Axis::all_of(dimensions)
    }

    /// All the elements as one axis, which has labels if they make one column.
    pub(super) fn flat(self) -> (Self, Axis) {
        let (first, len) = (self.axes(1).swap_remove(0), self.len());
        match first.offsets.len() == len {
            true => (self, first),
            false if self.has_labels() => self.slice(..).flat(),
            false => (self, Axis { dimension: len.into(), offsets: Indices::run(0, len) }),
        }
    }

    pub(super) fn arranged(self, start: usize, axes: &[Axis]) -> Self {
        let dimensions = dimensions_of(axes);
        self.bare().pick(|_| Ok((offsets(start, axes)?, dimensions.shape()))).with_labels(dimensions.labels())
    }

    /// `work` on the axes, if `axis` is one of them.
    fn along(self, axis: usize, work: impl FnOnce(Vec<Axis>) -> Self) -> Self {
        match self.axes(0) {
            _ if self.fault().is_some() => self,
            axes if axis < axes.len() => work(axes),
            _ => Self::invalid(format!("a {} has no axis {axis}, as axes are counted from 0", self.shape())),
        }
    }

    pub(super) fn without_axis(self, mut axes: Vec<Axis>, axis: usize, index: usize, what: &str) -> Self {
        let gone = axes.remove(axis);
        match check_index(what, index, gone.offsets.len(), self.shape()) {
            Err(reason) if self.fault().is_none() => Self::invalid(reason),
            _ => self.arranged(gone.offsets.get(index), &axes),
        }
    }

    pub(super) fn at_position(self, axes: Vec<Axis>, axis: usize, index: usize, what: &str) -> Self {
        let labels = axes[axis].labels().cloned();
        self.without_axis(axes, axis, index, what).relying(&labels, Reliance::Order)
    }

    /// The part at `index` along `axis`, without that axis. Both count from 0.
    pub fn at_along(self, axis: usize, index: usize) -> Self {
        self.along(axis, |axes| self.at_position(axes, axis, index, "the index"))
    }

    /// The parts in `range` along `axis`.
    pub fn slice_along(self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        self.along(axis, |mut axes| match within(range, axes[axis].offsets.len(), self.shape()) {
            Ok(range) => {
                let offsets = axes[axis].offsets.then(&Indices::run(range.start, range.len()));
                let old = std::mem::replace(&mut axes[axis], Axis { dimension: range.len().into(), offsets });
                self.arranged(0, &axes).relying(old.labels(), Reliance::Whole)
            }
            Err(reason) => Self::invalid(reason),
        })
    }

    /// The parts at `indices` along `axis`. The indices of a table's groups find a labelled axis by label.
    pub fn gather_along(self, axis: usize, indices: &[usize]) -> Self {
        self.along(axis, |axes| self.gathered(axes, axis, indices))
    }

    pub(super) fn gathered(self, mut axes: Vec<Axis>, axis: usize, indices: &[usize]) -> Self {
        let (old, levels) = (axes[axis].clone(), levels_of(indices));
        let (len, stride) = (old.offsets.len(), axes[..axis].iter().map(|axis| axis.offsets.len()).product());
        let positions = match (old.labels(), &levels) {
            (Some(labels), Some(levels)) if labels != levels => {
                let find = |&index: &usize| labels.position(&levels[index]).ok_or(&levels[index]);
                let found = indices.iter().map(find).collect::<Result<_, _>>();
                found.map_err(|level| format!("the level {} is not among the labels that it indexes", quoted(level)))
            }
            _ => check_indices(indices, len).map(|()| Cow::Borrowed(indices)),
        };
        let (mut movable, mut indexed) = (None, None);
        let gathered = Self::derive([self.bare()], |graph, [source]| {
            indexed = Some((source, stride));
            let picked = positions?.iter().map(|&position| old.offsets.get(position)).collect();
            axes[axis] = Axis { dimension: indices.len().into(), offsets: picked };
            let (indices, shape) = (offsets(0, &axes)?, dimensions_of(&axes).shape());
            // An axis that is longer than the table's levels may be in the order of another table's.
            let is_other = old.labels().is_none() && levels.as_ref().is_some_and(|levels| levels.len() != len);
            if !is_other || graph.values(source).is_some() || shape.is_empty() {
                return Ok(graph.gather(source, indices, shape));
            }
            Ok(movable.insert((graph.own_gather(source, indices, shape), stride)).0)
        });
        match levels {
            Some(levels) if old.labels().is_some() => note_coding(levels, Target::Labels, None),
            Some(levels) if levels.len() != len || !self.is_data() => {
                note_coding(levels, Target::Positions(len, movable), indexed)
            }
            _ => {}
        }
        gathered.with_labels(dimensions_of(&axes).labels())
    }

    /// The same elements with the axes in this order: axis `k` of the result is axis `order[k]`.
    pub fn permute(self, order: &[usize]) -> Self {
        let (axes, mut sorted) = (self.axes(0), order.to_vec());
        sorted.sort_unstable();
        match sorted.into_iter().eq(0..axes.len()) {
            _ if self.fault().is_some() => self,
            true => self.arranged(0, &Vec::from_iter(order.iter().map(|&axis| axes[axis].clone()))),
            false => Self::invalid(format!("{order:?} is no order of the axes of a {}", self.shape())),
        }
    }

    /// With a further axis of length 1 at this position, along which it broadcasts.
    pub fn new_axis(self, axis: usize) -> Self {
        let mut axes = self.axes(0);
        if axis > axes.len() {
            return self.along(axis, |_| self);
        }
        axes.insert(axis, Axis::repeating(1.into()));
        self.arranged(0, &axes)
    }

    /// `parts` side by side along a new axis at this position. They broadcast to one shape.
    pub fn stack(axis: usize, parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let parts: Vec<Self> = parts.into_iter().map(Into::into).collect();
        let inner = match common(&Vec::from_iter(parts.iter().map(|part| part.dimensions()))) {
            Ok(inner) => inner,
            Err(reason) => return Self::invalid(reason),
        };
        let parts = Vec::from_iter(parts.iter().map(|part| part.broadcast(inner.clone())));
        let stacked = Self::stacked(parts.len().into(), &parts, inner);
        stacked.along(axis, |mut axes| {
            axes[..=axis].rotate_left(1);
            stacked.arranged(0, &axes)
        })
    }

    /// One part for each position of the `leading` axes.
    pub(crate) fn stacked(leading: Dimensions, parts: &[Self], inner: Dimensions) -> Self {
        let (rank, joined) = (inner.shape().rank(), Self::concat(parts.iter().map(|part| part.bare())));
        let mut axes = Axis::all_of([inner.axes(), leading.axes()].concat());
        axes.rotate_left(rank);
        joined.arranged(0, &axes)
    }

    /// The inverse of [`stacked`](Self::stacked), for this many leading axes.
    pub(crate) fn unstacked(self, leading: usize) -> Vec<Self> {
        let axes = self.axes(leading);
        (0..dimensions_of(&axes[..leading]).shape().len()).map(|start| self.arranged(start, &axes[leading..])).collect()
    }

    /// The sums along `axis`, without that axis.
    pub fn sum_along(self, axis: usize) -> Self {
        self.along(axis, |axes| if axes.len() == 1 { self.sum() } else { self.summed(axes, axis) })
    }

    pub(super) fn summed(self, mut axes: Vec<Axis>, axis: usize) -> Self {
        let gone = axes.remove(axis);
        let kept = dimensions_of(&axes);
        let mut places = Axis::all_of(kept.axes());
        places.insert(axis, Axis::repeating(gone.dimension.clone()));
        let sums = self.bare().scatter(|_| Ok((offsets(0, &places)?, kept.shape())));
        sums.with_labels(kept.labels()).relying(gone.labels(), Reliance::Whole)
    }

    /// The means along `axis`, without that axis.
    pub fn mean_along(self, axis: usize) -> Self {
        self.along(axis, |axes| match axes[axis].offsets.len() {
            0 => Self::invalid("an empty axis has no mean"),
            len => self.sum_along(axis) / len,
        })
    }

    /// The greatest elements along `axis`, without that axis.
    pub fn max_along(self, axis: usize) -> Self {
        let greatest = |parts: Vec<Self>| parts.into_iter().reduce(Self::max);
        self.reduced(axis, |rows| {
            greatest(rows.transpose().unstacked(1))
                .unwrap_or_else(|| Self::invalid("an empty axis has no greatest element"))
        })
    }

    /// The [`log_sum_exp`](Self::log_sum_exp) along `axis`, without that axis.
    pub fn log_sum_exp_along(self, axis: usize) -> Self {
        self.reduced(axis, Self::log_sum_exp_of_rows)
    }

    /// The [`softmax`](Self::softmax) along `axis`.
    pub fn softmax_along(self, axis: usize) -> Self {
        let total = self.log_sum_exp_along(axis);
        (self - if self.shape().rank() > 1 { total.new_axis(axis) } else { total }).exp()
    }

    /// `reduce` takes a matrix whose rows lie along `axis`.
    fn reduced(self, axis: usize, reduce: impl FnOnce(Self) -> Self) -> Self {
        self.along(axis, |mut axes| {
            axes[axis..].rotate_left(1);
            let (kept, gone) = (dimensions_of(&axes[..axes.len() - 1]), &axes[axes.len() - 1]);
            let rows =
                self.bare().pick(|_| Ok((offsets(0, &axes)?, Shape::Matrix(kept.shape().len(), gone.offsets.len()))));
            reduce(rows).reshape(kept.shape()).with_labels(kept.labels()).relying(gone.labels(), Reliance::Whole)
        })
    }

    /// The running totals along `axis`.
    pub fn cumulative_sum_along(self, axis: usize) -> Self {
        self.along(axis, |mut axes| {
            let own = axes.remove(axis);
            let totals = if own.offsets.len().pow(2) > self.len() {
                // A long axis takes a recursion for each line along it, and a short one an addition for each position.
                let line = |start| self.arranged(start, std::slice::from_ref(&own)).bare().cumulative_sum();
                Self::from_rows(offsets(0, &axes).iter().flat_map(Indices::iter).map(line))
            } else {
                let parts = own.offsets.iter().map(|start| self.arranged(start, &axes).bare());
                Self::concat(
                    parts.scan(None, |total, part| Some(*total.insert(total.map_or(part, |it: Self| it + part)))),
                )
            };
            let mut places = Axis::all_of([dimensions_of(&axes).axes(), vec![own.dimension.clone()]].concat());
            places[axis..].rotate_right(1);
            totals.arranged(0, &places).relying(own.labels(), Reliance::Order)
        })
    }
}
