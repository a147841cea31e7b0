//! The labels that an [`Expr`] carries, and how expressions of different dimensions go together.

use priorwise_samplers::{Dimensions, Labels, Shape};

use super::axes::Axis;
use super::{Expr, Handle, with_graph};
use crate::compiler::graph::{Coding, Function, Id, Indices, Reliance, Target};
use crate::table::quoted;

/// Whether two shapes go together as they are. A vector counts as one column.
fn agree(a: Shape, b: Shape) -> bool {
    a == b || (a.rank().max(b.rank()) <= 2 && (a.rows(), a.columns()) == (b.rows(), b.columns()))
}

/// The labels of an axis that two expressions share.
pub(super) fn shared<'a>(a: Option<&'a Labels>, b: Option<&'a Labels>) -> Result<Option<&'a Labels>, String> {
    let Some((a, b)) = a.zip(b).filter(|(a, b)| a != b) else { return Ok(a.or(b)) };
    Err(match a.iter().zip(b.iter()).find(|(a, b)| a != b) {
        Some((a, b)) => format!("one axis has the label {} where another has {}", quoted(a), quoted(b)),
        None => format!("axes of {} and {} labels cannot be combined", a.len(), b.len()),
    })
}

/// Which axes of `whole` those of `part` are: the ones with their labels, and otherwise the last ones.
fn placement(part: &Dimensions, whole: &Dimensions) -> Result<Vec<usize>, String> {
    let (own, rank) = (part.shape().rank(), whole.shape().rank());
    let last: Vec<usize> = (rank - own..rank).collect();
    let with_labels_of =
        |axis| (0..rank).filter(move |&it| part.along(axis).is_some_and(|own| whole.along(it) == Some(own)));
    let found: Vec<Vec<usize>> = (0..own).map(|axis| with_labels_of(axis).collect()).collect();
    match &found[..] {
        _ if own == rank => Ok(last),
        [both] if both.len() > 1 => {
            Err(format!("the labels of a vector fit two axes of a {}; say which with `new_axis`", whole.shape()))
        }
        _ if found.iter().all(|places| places.len() == 1) && found.concat().is_sorted_by(|a, b| a < b) => {
            Ok(found.concat())
        }
        [_] if agree(part.shape(), whole.shape()) => Ok(vec![0]),
        _ => Ok(last),
    }
}

/// The dimensions to which all `parts` broadcast.
pub(crate) fn common(parts: &[Dimensions]) -> Result<Dimensions, String> {
    let Some(first) = parts.iter().rev().max_by_key(|part| part.shape().rank()) else {
        return Ok(Shape::Scalar.into());
    };
    let mut axes = first.axes();
    let stretches = |axis: &Dimensions| first.shape().rank() > 1 && *axis == 1.into();
    for part in parts {
        for (own, place) in part.axes().into_iter().zip(placement(part, first)?) {
            if own.shape() != axes[place].shape() && !stretches(&own) && !stretches(&axes[place]) {
                let [a, b] = if parts[0] == *part { [part, first] } else { [first, part] }.map(Dimensions::shape);
                return Err(format!("a {a} and a {b} cannot be combined element by element"));
            }
            let has_labels = shared(axes[place].along(0), own.along(0))?.is_some();
            if stretches(&axes[place]) || (has_labels && axes[place].along(0).is_none()) {
                axes[place] = own;
            }
        }
    }
    Ok(axes.into_iter().collect())
}

impl Expr {
    /// The shape, with the labels of its axes.
    pub fn dimensions(self) -> Dimensions {
        Dimensions::new(self.shape(), &self.labels())
    }

    /// The same values with these labels, for the axes that `dimensions` gives any.
    ///
    /// Labels pass through whatever keeps an axis, so this is needed only for data and for values that were assembled.
    pub fn labelled(self, dimensions: impl Into<Dimensions>) -> Self {
        let (new, old) = (dimensions.into(), self.dimensions());
        if self.fault().is_none() && new.shape() != old.shape() {
            return Self::invalid(format!("a {} cannot take the labels of a {}", old.shape(), new.shape()));
        }
        let axes = 0..new.shape().rank();
        let replaced = axes
            .clone()
            .filter_map(|axis| old.along(axis).filter(|&old| new.along(axis).is_some_and(|new| new != old)));
        let labels = Vec::from_iter(axes.map(|axis| new.along(axis).or(old.along(axis)).cloned()));
        self.relying(replaced, Reliance::Whole).with_labels(&labels)
    }

    /// The part at this label, without the axis that has it: `b.level("Days")`.
    pub fn level(self, label: &str) -> Self {
        let labels = self.labels();
        let places =
            labels.iter().enumerate().filter_map(|(axis, labels)| Some((axis, labels.as_ref()?.position(label)?)));
        match places.collect::<Vec<_>>()[..] {
            _ if self.fault().is_some() => self,
            [(axis, index)] => self.without_axis(self.axes(0), axis, index, "the index"),
            [] => Self::invalid(format!("no axis has the label {}", quoted(label))),
            _ => Self::invalid(format!("several axes have the label {}; use `at_along`", quoted(label))),
        }
    }

    /// This expression repeated to fill `dimensions`, as in arithmetic.
    pub fn broadcast(self, dimensions: impl Into<Dimensions>) -> Self {
        let (new, old) = (dimensions.into(), self.shape());
        if old == Shape::Scalar {
            return self
                .pick(|_| Ok((Indices::stride(0, 0, new.shape().len()), new.shape())))
                .with_labels(new.labels());
        }
        match common(&[new.clone(), self.dimensions()]) {
            Ok(both) if agree(old, new.shape()) && agree(old, both.shape()) => {
                self.bare().reshape(new.shape()).with_labels(both.labels())
            }
            Ok(both) if both.shape() == new.shape() && old.rank() <= new.shape().rank() => self.expanded(&new, &both),
            Err(reason) if agree(old, new.shape()) => Self::invalid(reason),
            _ => Self::invalid(format!("a {old} stands where a {} is needed", new.shape())),
        }
    }

    /// Repeated to fill `whole`. Its own axes go where [`placement`] puts them among those of `guide`.
    fn expanded(self, guide: &Dimensions, whole: &Dimensions) -> Self {
        let mut axes: Vec<Axis> = whole.axes().into_iter().map(Axis::repeating).collect();
        for (own, place) in self.axes(0).into_iter().zip(placement(&self.dimensions(), guide).unwrap_or_default()) {
            if own.offsets.len() == axes[place].offsets.len() {
                axes[place].offsets = own.offsets;
            }
        }
        self.arranged(0, &axes)
    }

    pub(super) fn map<const N: usize>(function: Function, args: [Self; N]) -> Self {
        let apply = |args| Self::derive(args, |graph, ids| Ok(graph.map(function, &ids)));
        let shapes = args.map(Self::shape);
        let first = shapes.into_iter().find(|&shape| shape != Shape::Scalar).unwrap_or(Shape::Scalar);
        let do_agree = shapes.iter().all(|&shape| shape == Shape::Scalar || agree(shape, first));
        if do_agree && args.iter().all(|arg| !arg.has_labels()) {
            return apply(args);
        }
        let all = args.map(Self::dimensions);
        let guide = all.iter().rev().max_by_key(|part| part.shape().rank());
        match (common(&all), guide) {
            _ if let Some(&faulty) = args.iter().find(|arg| arg.fault().is_some()) => faulty,
            (Ok(whole), Some(guide)) => {
                let fit = |arg: Self| if arg.shape() == Shape::Scalar { arg } else { arg.expanded(guide, &whole) };
                apply(args.map(|arg| fit(arg).bare())).with_labels(whole.labels())
            }
            (reason, _) => {
                let is_product =
                    function == Function::Multiply && !do_agree && shapes[0].columns() == shapes[N - 1].rows();
                Self::invalid(
                    reason.err().unwrap_or_default() + if is_product { "; the matrix product is `matmul`" } else { "" },
                )
            }
        }
    }

    pub(super) fn has_labels(self) -> bool {
        matches!(self.0, Handle::Node(_, _, 1..))
    }

    /// The labels of each axis. The list is empty if no axis has any.
    pub(crate) fn labels(self) -> Vec<Option<Labels>> {
        match self.0 {
            Handle::Node(_, _, tag @ 1..) if self.fault().is_none() => {
                with_graph(|graph| graph.labelling.axes[tag as usize - 1].clone()).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    /// Without labels, for work that is known to treat each of them alike.
    pub(crate) fn bare(self) -> Self {
        if let Handle::Node(trace, id, _) = self.0 { Self(Handle::Node(trace, id, 0)) } else { self }
    }

    /// With these labels for its first axes.
    pub(crate) fn with_labels(self, labels: &[Option<Labels>]) -> Self {
        let (Handle::Node(trace, id, _), true) = (self.0, labels.iter().any(Option::is_some)) else {
            return self.bare();
        };
        let mut labels = labels.to_vec();
        labels.resize(self.shape().rank(), None);
        let tag = with_graph(|graph| {
            graph.labelling.axes.push(labels);
            graph.labelling.axes.len() as u32
        });
        Self(Handle::Node(trace, id, tag.unwrap_or_default()))
    }

    /// Notes that this value would change with these labels.
    pub(crate) fn relying<'a>(self, on: impl IntoIterator<Item = &'a Labels>, reliance: Reliance) -> Self {
        for labels in on {
            let id = self.id();
            with_graph(|graph| {
                graph.labelling.reliances.extend(graph.values(id).is_none().then(|| (id, labels.clone(), reliance)));
            });
        }
        self
    }

    /// Notes that this value mixes the elements of `sources` along all their axes.
    pub(super) fn mixing(self, sources: &[Self]) -> Self {
        let labelled = sources.iter().filter(|source| source.has_labels());
        labelled.fold(self, |result, source| result.relying(source.labels().iter().flatten(), Reliance::Whole))
    }
}

/// Notes a use of the indices of these levels.
pub(super) fn note_coding(levels: Labels, target: Target, source: Option<(Id, usize)>) {
    with_graph(|graph| graph.labelling.codings.push(Coding { levels, target, source }));
}
