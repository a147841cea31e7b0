//! The handle through which a model's formulas are written, and the graph that it records into.

mod axes;
mod control;
mod data;
mod labels;
mod linear;
mod operators;
mod structure;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) use labels::common;
use priorwise_samplers::Shape;

use super::graph::{Graph, Id};

/// A scalar, a vector, a matrix or an array in a model that is being built.
///
/// Operators and functions work element by element. They broadcast as NumPy's do, and labelled axes
/// find one another. Numbers and data can stand wherever an expression can.
///
/// Nothing here fails at once: a mistake, such as an index out of range, passes through whatever is made from it and
/// is reported by the build.
///
/// An expression belongs to the build that made it, and to that build's thread.
#[derive(Clone, Copy, Debug)]
pub struct Expr(Handle);

#[derive(Clone, Copy, Debug)]
enum Handle {
    /// A number, which needs no graph.
    Number(f64),
    /// A node, with the number of the trace that made it, and that of its labels there if it has any.
    Node(u32, Id, u32),
    /// Something that was computed while no model was being built.
    Stray,
}

/// A graph while it is being added to.
struct Trace {
    number: u32,
    graph: Graph,
    /// The one that was current when this was opened.
    outer: Option<Box<Trace>>,
}

thread_local! {
    static CURRENT: Cell<Option<Box<Trace>>> = const { Cell::new(None) };
}

/// Puts a trace back when dropped, so that a panic leaves the thread as it was.
struct Restore(Option<Box<Trace>>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// While this is the latest that is open on its thread, expressions are recorded into its graph.
pub(crate) struct Recording(u32, PhantomData<*const ()>);

impl Recording {
    pub fn open(graph: Graph) -> Self {
        static TRACES: AtomicU32 = AtomicU32::new(0);
        Self::resume(TRACES.fetch_add(1, Ordering::Relaxed), graph)
    }

    /// Goes on with the graph of the recording that had this number, whose expressions hold again.
    pub fn resume(number: u32, graph: Graph) -> Self {
        CURRENT.set(Some(Box::new(Trace { number, graph, outer: CURRENT.take() })));
        Self(number, PhantomData)
    }

    pub fn number(&self) -> u32 {
        self.0
    }

    pub fn is_current(&self) -> bool {
        with_trace(|trace| trace.number) == Some(self.0)
    }

    pub fn close(self) -> Graph {
        self.unlink().unwrap_or_default()
    }

    fn unlink(&self) -> Option<Graph> {
        let mut all = Restore(CURRENT.try_with(Cell::take).ok()?);
        let mut link = &mut all.0;
        while link.as_ref()?.number != self.0 {
            link = &mut link.as_mut()?.outer;
        }
        let trace = link.take()?;
        *link = trace.outer;
        Some(trace.graph)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.unlink();
    }
}

/// Runs `work` with this thread's expressions recorded into `graph`. Calls may nest.
pub(crate) fn trace<T>(graph: Graph, work: impl FnOnce() -> T) -> (Graph, T) {
    let (recording, result) = (Recording::open(graph), work());
    (recording.close(), result)
}

/// Lends the current trace. It is out of the thread's reach meanwhile, as folding runs users' code.
fn with_trace<T>(work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    Restore(CURRENT.take()).0.as_deref_mut().map(work)
}

/// Lends the graph that is being traced, if there is one. `work` cannot use an [`Expr`].
pub(crate) fn with_graph<T>(work: impl FnOnce(&mut Graph) -> T) -> Option<T> {
    with_trace(|trace| work(&mut trace.graph))
}

const FOREIGN: &str =
    "an expression was made outside this build, or on another thread; make it while its builder is the latest one open";

impl Trace {
    fn id(&mut self, expr: Expr) -> Id {
        match expr.0 {
            Handle::Number(value) if value.is_nan() => self.graph.invalid("a number is NaN"),
            Handle::Number(value) => self.graph.number(value),
            Handle::Node(trace, id, _) if trace == self.number => id,
            Handle::Node(..) | Handle::Stray => self.graph.invalid(FOREIGN),
        }
    }
}

impl Expr {
    /// The node that `make` adds for sound arguments, or the fault that it finds. It has no labels, and
    /// is taken to rely on all of theirs.
    fn derive<const N: usize>(args: [Self; N], make: impl FnOnce(&mut Graph, [Id; N]) -> Result<Id, String>) -> Self {
        let handle = with_trace(|trace| {
            let ids = args.map(|arg| trace.id(arg));
            let graph = &mut trace.graph;
            let fault = graph.first_fault(&ids);
            Handle::Node(
                trace.number,
                fault.unwrap_or_else(|| make(graph, ids).unwrap_or_else(|message| graph.invalid(message))),
                0,
            )
        });
        Self(handle.unwrap_or(Handle::Stray)).mixing(&args)
    }

    fn inspect<T>(self, look: impl FnOnce(&Graph, Id) -> T) -> Option<T> {
        with_trace(|trace| {
            let id = trace.id(self);
            look(&trace.graph, id)
        })
    }

    /// The elements of the flat input vector from `offset` on.
    pub(crate) fn input(offset: usize, shape: Shape) -> Self {
        Self::derive([], |graph, []| Ok(graph.input(offset, shape)))
    }

    /// A mistake, to be reported by the build.
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::derive([], |_, []| Err(message.into()))
    }

    /// A node of the graph that is being traced.
    pub(crate) fn from_id(id: Id) -> Self {
        Self::derive([], |_, []| Ok(id))
    }

    /// The node in the graph that is being traced. Call it inside [`trace`].
    pub(crate) fn id(self) -> Id {
        self.inspect(|_, id| id).unwrap_or_default()
    }

    /// What is wrong with this expression, or with anything that it was made from.
    pub(crate) fn fault(self) -> Option<String> {
        self.inspect(|graph, id| graph.fault(id).map(str::to_owned)).unwrap_or_else(|| Some(FOREIGN.into()))
    }

    /// The elements, if they depend on data alone.
    pub(crate) fn values(self) -> Option<Vec<f64>> {
        self.inspect(|graph, id| graph.values(id).map(<[f64]>::to_vec)).flatten()
    }

    /// Whether it depends on data alone.
    pub(crate) fn is_data(self) -> bool {
        self.inspect(|graph, id| graph.values(id).is_some()).unwrap_or_default()
    }

    /// The length of each axis. A faulty expression counts as a scalar.
    pub fn shape(self) -> Shape {
        if let Handle::Number(_) = self.0 { None } else { self.inspect(Graph::shape) }.unwrap_or(Shape::Scalar)
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.shape().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.shape().is_empty()
    }
}
