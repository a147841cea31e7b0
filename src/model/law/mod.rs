//! Distributions whose parameters are expressions.
//!
//! A [`Law`] is plain data: a kind, its arguments and the laws it is made of. A new distribution is a
//! [`Family`](crate::distributions::Family) or a [`Joint`], and needs no new kind.

mod check;
mod composite;
mod density;
mod draw;
mod families;
mod hidden_markov;
pub mod joint;
mod layout;
mod leading;
mod moments;
mod range;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub(crate) use check::{Checks, Probe, Rule, position};
pub use composite::*;
pub(crate) use density::masked;
pub(crate) use draw::Slot;
pub use families::*;
pub(crate) use hidden_markov::SumOverPaths;
use joint::Joint;
pub use joint::categorical::{Categorical, CategoricalLogit, OrderedLogistic};
pub use joint::dirichlet::Dirichlet;
pub use joint::lkj::{Lkj, LkjCholesky};
pub use joint::markov::MarkovChain;
pub use joint::multinomial::Multinomial;
pub use joint::normal::MultivariateNormal;
use joint::normal::NormalVector;
pub use joint::series::{Autoregressive, RandomWalk, Seasonal};
pub use joint::sparse::SparseNormal;
pub use joint::wishart::{InverseWishart, InverseWishartCholesky, Wishart, WishartCholesky};
pub(crate) use layout::{Extent, Rank, for_each_row};
pub(crate) use leading::split;
use priorwise_samplers::Shape;
pub(crate) use range::{Interval, Region, number};

use super::Expr;
use crate::compiler::graph::{Id, Reliance};
use crate::distributions::Domain;

/// A result whose error is a reason, to which the builder adds the variable's name.
pub(crate) type Checked<T> = Result<T, String>;

/// A distribution within a model, from [`Normal::new`] and the like.
///
/// Making one never fails. Its faults are reported by [`Model::build`](super::Model::build), with
/// the name of the variable that it was given to.
#[derive(Clone)]
#[must_use = "a distribution does nothing until it is given to `param` or `observe`"]
pub struct Distribution(pub(crate) Law<Expr>);

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// A distribution whose arguments are expressions, nodes of a finished graph, or computed values.
#[derive(Clone)]
pub(crate) struct Law<A> {
    pub kind: Kind,
    pub arguments: Vec<Argument<A>>,
    pub parts: Vec<Law<A>>,
}

#[derive(Clone)]
pub(crate) struct Argument<A> {
    pub name: &'static str,
    pub value: A,
    pub extent: Extent,
    pub rule: Rule,
}

/// What a law is. Each comment lists the arguments in order, and then the parts.
#[derive(Clone)]
pub(crate) enum Kind {
    /// The family's parameters.
    Family(Formulas),
    /// Nothing.
    Flat,
    /// The value.
    PointMass,
    /// The lower and upper bounds, infinite where there is none; the whole distribution.
    Truncated,
    /// The distribution of each element. It says whether the probability of the order may be left out.
    Ordered { is_unnormalised: bool },
    /// The weights; the components.
    Mixture,
    /// The initial probabilities and the transition matrix; the emission of each state.
    HiddenMarkov,
    /// Those that it states.
    Joint(Arc<dyn Joint>),
    /// The distribution of a factor `L`. The value is `L L'`.
    OuterSquare,
    /// The law of each event, in a value whose leading axes are `events`.
    Stack { events: Shape, inner: Shape },
}

impl<A> Law<A> {
    /// The name in messages.
    pub fn name(&self) -> &'static str {
        match &self.kind {
            Kind::Family(family) => family.name,
            Kind::Truncated | Kind::Ordered { .. } | Kind::OuterSquare | Kind::Stack { .. } => self.parts[0].name(),
            Kind::Flat => "Flat",
            Kind::PointMass => "PointMass",
            Kind::Mixture => "Mixture",
            Kind::HiddenMarkov => "HiddenMarkov",
            Kind::Joint(joint) => joint.name(),
        }
    }

    /// The same law with each argument replaced, its own before those of its parts.
    pub fn map<B>(&self, convert: &mut dyn FnMut(&Argument<A>) -> B) -> Law<B> {
        let arguments = self.arguments.iter().map(|argument| {
            let Argument { name, extent, rule, .. } = *argument;
            Argument { name, value: convert(argument), extent, rule }
        });
        let arguments = arguments.collect();
        Law { kind: self.kind.clone(), arguments, parts: self.parts.iter().map(|part| part.map(convert)).collect() }
    }

    /// The joint distribution, if it is a `J`.
    pub fn as_joint<J: Joint>(&self) -> Option<&J> {
        let Kind::Joint(joint) = &self.kind else { return None };
        (&**joint as &dyn Any).downcast_ref()
    }

    /// Whether a value of this shape is one event, but has an observation for each element.
    pub fn is_by_point(&self, value: Shape) -> bool {
        matches!(value, Shape::Vector(2..)) && self.as_joint::<NormalVector>().is_some_and(|it| it.is_by_point)
    }

    /// Whether the law or any of its parts is of such a kind.
    pub fn contains(&self, is_wanted: fn(&Kind) -> bool) -> bool {
        is_wanted(&self.kind) || self.parts.iter().any(|part| part.contains(is_wanted))
    }
}

impl<A: Copy> Law<A> {
    /// The value of the argument at this position.
    pub fn argument(&self, index: usize) -> A {
        self.arguments[index].value
    }

    /// The Cholesky factor of a law that has one.
    pub fn factor(&self) -> A {
        self.argument(self.arguments.len() - 1)
    }
}

impl Law<Id> {
    /// Its arguments, and then those of its parts.
    pub fn nodes(&self) -> Vec<Id> {
        let mut nodes = Vec::new();
        self.map(&mut |argument| nodes.push(argument.value));
        nodes
    }

    /// The law as expressions, inside a trace of its graph.
    pub fn traced(&self) -> Law<Expr> {
        self.map(&mut |argument| Expr::from_id(argument.value))
    }
}

impl Law<Expr> {
    /// The law that is sure to give `value`.
    pub fn certain(value: Expr) -> Self {
        Distribution::simple(Kind::PointMass, vec![Argument::new("value", value, Extent::Event, Rule::Extended)]).0
    }
}

impl Argument<Expr> {
    /// The argument of a single event, as it would be given for a value without rows.
    pub fn without_rows(&self) -> Expr {
        match self.extent {
            Extent::Event => self.value.at(0),
            Extent::Row | Extent::Element => self.value.slice(..),
            Extent::List | Extent::Square | Extent::Matrix => self.value,
        }
    }

    fn new(name: &'static str, value: Expr, extent: Extent, rule: Rule) -> Self {
        Self { name, value, extent, rule }
    }

    /// One number, or one for each event.
    fn each(name: &'static str, value: Expr, domain: Domain) -> Self {
        Self::new(name, value, Extent::Event, Rule::Within(domain))
    }
}

impl Distribution {
    fn simple(kind: Kind, arguments: Vec<Argument<Expr>>) -> Self {
        Self(Law { kind, arguments, parts: Vec::new() })
    }

    /// A mistake, to be reported by the build.
    pub(crate) fn refused(reason: String) -> Self {
        Self::simple(Kind::Flat, vec![Argument::each("", Expr::invalid(reason), Domain::Real)])
    }

    fn composite(kind: Kind, arguments: Vec<Argument<Expr>>, parts: impl IntoIterator<Item = Self>) -> Self {
        Self(Law { kind, arguments, parts: parts.into_iter().map(|part| part.0).collect() })
    }

    /// Truncated to `lower` and above. See [`between`](Self::between).
    pub fn above(self, lower: impl Into<Expr>) -> Self {
        self.truncated(lower.into(), f64::INFINITY.into())
    }

    /// Truncated to `upper` and below. See [`between`](Self::between).
    pub fn below(self, upper: impl Into<Expr>) -> Self {
        self.truncated(f64::NEG_INFINITY.into(), upper.into())
    }

    /// Truncated to the values from `lower` to `upper`, both included, which may depend on
    /// parameters. The density is divided by the probability of that interval, unless it is
    /// [`Flat`].
    pub fn between(self, lower: impl Into<Expr>, upper: impl Into<Expr>) -> Self {
        self.truncated(lower.into(), upper.into())
    }

    fn truncated(mut self, lower: Expr, upper: Expr) -> Self {
        match self.0.kind {
            kind @ Kind::Ordered { .. } => {
                Self::composite(kind, Vec::new(), [Self(self.0.parts.remove(0)).truncated(lower, upper)])
            }
            Kind::Truncated => {
                let both = self.0.truncation().within(Interval::of(lower, upper));
                let [lower, upper] = both.ends();
                Self(self.0.parts.remove(0)).truncated(lower, upper)
            }
            _ => {
                let bound = |name, value| Argument::new(name, value, Extent::Event, Rule::Extended);
                Self::composite(Kind::Truncated, vec![bound("lower", lower), bound("upper", upper)], [self])
            }
        }
    }

    /// A vector of independent values from this distribution, given that they rise.
    ///
    /// If all elements share one distribution, the density is normalised by `len!`. Otherwise the
    /// probability of the order has no closed form and is left out, so the model has no prior
    /// draws or evidence. It is a mistake for that probability to depend on parameters.
    pub fn ordered(self) -> Self {
        self.with_order(false)
    }

    /// [`ordered`](Self::ordered), with the probability of the order left out even where it depends on
    /// parameters, as for Stan's `ordered` type. Those parameters then do not have the priors that were stated.
    pub fn ordered_unnormalised(self) -> Self {
        self.with_order(true)
    }

    fn with_order(mut self, is_unnormalised: bool) -> Self {
        let elements = if matches!(self.0.kind, Kind::Ordered { .. }) { Self(self.0.parts.remove(0)) } else { self };
        Self::composite(Kind::Ordered { is_unnormalised }, Vec::new(), [elements])
    }

    /// The normalised log density of each element of `value`, or of each row if the distribution
    /// is of vectors. It is minus infinity outside the support, and where a parameter is outside
    /// its domain.
    pub fn log_density(&self, value: impl Into<Expr>) -> Expr {
        self.guarded(value.into(), Law::log_density_anywhere)
    }

    /// `ln P(X <= value)` for each element.
    pub fn log_cdf(&self, value: impl Into<Expr>) -> Expr {
        self.guarded(value.into(), |law, value, checks| law.log_mass(None, Some(value), checks))
    }

    /// `ln P(X > value)` for each element.
    pub fn log_survival(&self, value: impl Into<Expr>) -> Expr {
        self.guarded(value.into(), |law, value, checks| law.log_mass(Some(value), None, checks))
    }

    fn guarded(&self, value: Expr, formula: impl Fn(&Law<Expr>, Expr, &mut Checks) -> Checked<Expr>) -> Expr {
        if value.fault().is_some() {
            return value;
        }
        let is_repeated = value.shape() == Shape::Scalar && self.0.rank() == Rank::Element;
        let value = if is_repeated { value.broadcast(self.0.implied()) } else { value };
        let mut checks = Checks::default();
        let checked = self.0.conformed(value.dimensions()).and_then(|(law, dimensions)| {
            let value = value.bare().reshape(law.working_shape(dimensions.shape()));
            let shape = law.check(value.shape(), &mut checks)?;
            let result = masked(formula(&law, value, &mut checks)?.broadcast(shape), &checks.failures);
            let [events, inner] = split(&dimensions, law.event_rank());
            let result = result.reshape(events.shape()).relying(inner.labels().iter().flatten(), Reliance::Whole);
            Ok(result.with_labels(events.labels()))
        });
        checked.unwrap_or_else(Expr::invalid)
    }
}
