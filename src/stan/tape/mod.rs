//! A record of arithmetic on parameters, one number at a time.
//!
//! Nodes that one place in the program makes by the same operation form a group, which becomes a vector operation or
//! part of a scan. So a loop over rows and its vectorised form give the same graph.

mod lowering;
mod plan;
mod recursion;
mod target;

use std::hash::{Hash, Hasher};

use priorwise_samplers::{Shape, Stream};

pub(super) use self::lowering::Lowered;
pub(super) use self::plan::LONG;
use super::functions::{Formula, Law, Part};
use super::source::{Fault, Outcome, Site, fail};
use super::value::{Number, Value, data, traced_cells};
use crate::compiler::graph::FastMap;
use crate::math::{Binary, Real, Ternary, Unary};
use crate::model::{Builder, Expr};

const MOST_NODES: usize = 1 << 26;
const MOST_WHOLES: usize = 1 << 19;
/// A density has the most arguments: its value and three parameters.
pub(super) const MOST_ARGUMENTS: usize = 4;

/// An entry of a table, which is known by its address.
pub(super) struct Static<T: 'static>(pub &'static T);

impl<T> Clone for Static<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Static<T> {}

impl<T> PartialEq for Static<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T> Eq for Static<T> {}

impl<T> Hash for Static<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Unary(Unary),
    Binary(Binary),
    Ternary(Ternary),
    Formula(Static<Formula>),
    Law(Static<Law>, Part),
    /// Of any number of terms.
    Sum,
    /// An element of the result of the [`Whole`] at this place.
    Whole(usize),
    /// An element of the expression at this place among those that lowering is given.
    Given(usize),
}

impl Op {
    #[inline]
    fn arithmetic<T: Real>(self, x: &[T]) -> T {
        match self {
            Self::Add => x[0] + x[1],
            Self::Subtract => x[0] - x[1],
            Self::Multiply => x[0] * x[1],
            Self::Divide => x[0] / x[1],
            Self::Negate => -x[0],
            Self::Unary(function) => x[0].unary(function),
            Self::Binary(function) => x[0].binary(function, x[1]),
            Self::Ternary(function) => x[0].ternary(function, x[1], x[2]),
            _ => unreachable!("the rest are not arithmetic"),
        }
    }
}

struct Group {
    op: Op,
    site: Site,
    /// Its first node.
    first: usize,
    /// The round of its last node, and that node's lane.
    last: (usize, u8),
}

struct Node {
    group: u32,
    /// Where its arguments end.
    end: u32,
    /// How many nodes its group had already made in the same round.
    lane: u8,
}

type Function = Box<dyn Fn(&[Expr]) -> Expr>;

/// A function of whole vectors and matrices, which the library has.
struct Whole {
    function: Function,
    arguments: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Tape {
    /// The site of the operation in hand.
    pub site: Site,
    /// Whether the operation in hand may be made many times over.
    pub is_repeated: bool,
    /// It counts the rounds of long loops.
    pub round: usize,
    /// Not 0 where the statement in hand is reached, if that depends on parameters.
    pub path: Option<Number>,
    /// Present in the blocks that may draw, where nothing depends on parameters.
    pub rng: Option<Stream>,
    /// Present in place of `rng` while generated quantities are traced. Their draws are functions of it.
    pub seed: Option<Number>,
    nodes: Vec<Node>,
    arguments: Vec<Number>,
    groups: Vec<Group>,
    signatures: FastMap<(Site, Op), u32>,
    wholes: Vec<Whole>,
    /// The density is 0 where one of these comparisons is true.
    pub failures: Vec<Number>,
    /// The terms of the log density.
    pub terms: Vec<Number>,
    /// Densities whose constants Stan drops, and this keeps. They must reach the target as plain terms.
    pub proportional: Vec<(usize, Site)>,
    /// Lists of cells that are known or already required to be simplices.
    pub simplices: FastMap<Vec<Number>, ()>,
}

macro_rules! operations {
    ($($name:ident($($argument:ident),+) = $op:expr;)+) => {$(
        #[inline]
        pub fn $name(&mut self, $($argument: impl Into<Number>),+) -> Number {
            self.apply($op, &[$($argument.into()),+])
        }
    )+};
}

impl Tape {
    operations! {
        add(a, b) = Op::Add;
        subtract(a, b) = Op::Subtract;
        multiply(a, b) = Op::Multiply;
        divide(a, b) = Op::Divide;
        negate(a) = Op::Negate;
        abs(a) = Op::Unary(Unary::Abs);
        exp(a) = Op::Unary(Unary::Exp);
        ln(a) = Op::Unary(Unary::Ln);
        sqrt(a) = Op::Unary(Unary::Sqrt);
        lgamma(a) = Op::Unary(Unary::LnGamma);
        less(a, b) = Op::Binary(Binary::Less);
        ln_add_exp(a, b) = Op::Binary(Binary::LnAddExp);
    }

    pub fn binary(&mut self, function: Binary, a: impl Into<Number>, b: impl Into<Number>) -> Number {
        self.apply(Op::Binary(function), &[a.into(), b.into()])
    }

    pub fn select(&mut self, condition: Number, then: impl Into<Number>, otherwise: impl Into<Number>) -> Number {
        let (then, otherwise) = (then.into(), otherwise.into());
        match condition.datum() {
            Some(0.0) => otherwise,
            None if then != otherwise => self.apply(Op::Ternary(Ternary::Select), &[condition, then, otherwise]),
            _ => then,
        }
    }

    #[inline]
    pub fn apply(&mut self, op: Op, arguments: &[Number]) -> Number {
        let mut values = [0.0; MOST_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(arguments) {
            let Some(datum) = argument.datum() else { return self.record(op, arguments) };
            *value = datum;
        }
        if let Op::Formula(formula) = op { (formula.0.numeric)(&values) } else { op.arithmetic(&values) }.into()
    }

    fn group(&self, node: usize) -> usize {
        self.nodes[node].group as usize
    }

    /// The nodes that one reads.
    fn sources(&self, node: usize) -> impl Iterator<Item = usize> {
        self.arguments_of(node).iter().filter_map(|it| it.node())
    }

    pub fn site_of(&self, number: Number) -> Site {
        number.node().map_or(self.site, |node| self.groups[self.group(node)].site)
    }

    pub fn may_draw(&self) -> bool {
        self.rng.is_some() || self.seed.is_some()
    }

    /// A new node, for an operation of which some argument is not a datum.
    pub fn record(&mut self, op: Op, arguments: &[Number]) -> Number {
        let fresh = self.groups.len() as u32;
        let group = *self.signatures.entry((self.site, op)).or_insert(fresh);
        if group == fresh {
            self.groups.push(Group { op, site: self.site, first: self.nodes.len(), last: (usize::MAX, 0) });
        }
        self.arguments.extend(arguments);
        self.push(group)
    }

    fn push(&mut self, group: u32) -> Number {
        let last = &mut self.groups[group as usize].last;
        *last = (self.round, if last.0 == self.round { last.1.saturating_add(1) } else { 0 });
        self.nodes.push(Node { group, end: self.arguments.len() as u32, lane: last.1 });
        Number::traced(self.nodes.len() - 1)
    }

    fn op(&self, node: usize) -> Op {
        self.groups[self.group(node)].op
    }

    fn arguments_of(&self, node: usize) -> &[Number] {
        let start = node.checked_sub(1).map_or(0, |before| self.nodes[before].end);
        &self.arguments[start as usize..self.nodes[node].end as usize]
    }

    pub fn sum(&mut self, terms: &[Number]) -> Number {
        match terms {
            [only] => *only,
            _ if terms.iter().any(|term| term.node().is_some()) => self.record(Op::Sum, terms),
            _ => terms.iter().filter_map(|term| term.datum()).fold(0.0, |sum, term| sum + term).into(),
        }
    }

    /// A new group of `len` nodes. The first takes the arguments pushed since the last node, and the others of a
    /// [`Whole`] read the first.
    fn results(&mut self, op: Op, len: usize) -> Vec<Number> {
        let (group, first) = (self.groups.len() as u32, self.nodes.len());
        self.groups.push(Group { op, site: self.site, first, last: (usize::MAX, 0) });
        let result = |at: usize| {
            self.arguments.extend((at > 0 && matches!(op, Op::Whole(_))).then(|| Number::traced(first)));
            self.push(group)
        };
        (0..len).map(result).collect()
    }

    /// The elements of the expression at this place among those that lowering is given.
    pub fn given(&mut self, place: usize, len: usize) -> Vec<Number> {
        self.results(Op::Given(place), len)
    }

    /// The `len` results of a function of the library's. Each argument has the shape of its extents.
    pub fn whole(
        &mut self,
        arguments: &[Value],
        len: usize,
        function: impl Fn(&[Expr]) -> Expr + 'static,
    ) -> Outcome<Vec<Number>> {
        if len == 0 {
            return Ok(Vec::new());
        }
        let Some(values) = arguments.iter().map(|it| data(it.cells())).collect::<Option<Vec<_>>>() else {
            self.arguments.extend(traced_cells(arguments));
            self.wholes.push(Whole { function: Box::new(function), arguments: arguments.into() });
            return Ok(self.results(Op::Whole(self.wholes.len() - 1), len));
        };
        // The graph computes at once whatever reads only data.
        let _scratch = Builder::new();
        let shaped = |(values, it): (Vec<f64>, &Value)| lowering::constant(values).reshape(Shape::of(it.extents()));
        let result = function(&Vec::from_iter(values.into_iter().zip(arguments).map(shaped)));
        let values = result.values().ok_or_else(|| Fault::rejection(result.fault().unwrap_or_default()))?;
        Ok(values.into_iter().map(Number::from).collect())
    }

    /// Rejects the parameters where `high` is below `low`. If both are data, `complain` words the fault from them.
    pub fn require(&mut self, [low, high]: [Number; 2], complain: impl FnOnce(f64, f64) -> String) -> Outcome<()> {
        match (low.datum().zip(high.datum()), self.path) {
            (Some((low, high)), _) if low <= high => {}
            (Some((low, high)), None) => return Err(Fault::rejection(complain(low, high))),
            (Some(_), Some(path)) => self.fail_on(path, 0.0.into()),
            (None, None) => self.fail_on(low, high),
            (None, Some(path)) => {
                let failure = self.less(high, low);
                let failure = self.select(path, failure, 0.0);
                self.fail_on(failure, 0.0.into());
            }
        }
        Ok(())
    }

    fn fail_on(&mut self, low: Number, high: Number) {
        let is_known = |node: usize| self.arguments_of(node) == [high, low];
        if !self.failures.last().and_then(|last| last.node()).is_some_and(is_known) {
            let failure = self.less(high, low);
            self.failures.push(failure);
        }
    }

    pub fn add_to_target(&mut self, term: Number) {
        let term = self.path.map_or(term, |path| self.select(path, term, 0.0));
        self.terms.push(term);
    }

    /// Refuses a tape that has passed its limits, with room for so many more nodes.
    pub fn check_size(&self, more: usize) -> Outcome<()> {
        if self.nodes.len().max(self.arguments.len() / MOST_ARGUMENTS).max(self.terms.len()) + more > MOST_NODES {
            fail!("the program makes over {MOST_NODES} operations on parameters");
        } else if self.wholes.len() > MOST_WHOLES {
            fail!("the program makes over {MOST_WHOLES} operations on whole matrices of parameters");
        }
        Ok(())
    }
}
