//! Distributions of categories, vectors and matrices, each of which implements [`Joint`].

#![expect(clippy::new_ret_no_self, reason = "one type for all distributions lets them mix")]

pub(super) mod categorical;
pub(super) mod dirichlet;
pub(super) mod lkj;
pub(crate) mod markov;
pub(super) mod multinomial;
pub(crate) mod normal;
pub(super) mod series;
pub(super) mod sparse;
pub(crate) mod wishart;

use std::any::Any;
use std::sync::Arc;

use priorwise_samplers::{Shape, Stream, Support};

pub use super::check::Rule;
pub use super::draw::Event;
pub use super::layout::{Extent, Rank};
use super::{Argument, Distribution, Kind};
use crate::compiler::Expr;
use crate::error::{Error, Result};

/// A distribution with vector or matrix arguments, for [`Distribution::joint`]. The builder checks the
/// arguments and the value, transforms the parameter, and takes the gradient.
///
/// ```
/// use priorwise::distributions::{self, Domain};
/// use priorwise::model::{joint::*, *};
/// use priorwise::{Shape, Stream, Support};
///
/// /// A Gaussian random walk from 0.
/// struct Walk;
///
/// impl Joint for Walk {
///     fn name(&self) -> &'static str { "Walk" }
///     fn rank(&self) -> Rank { Rank::Whole }
///     fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
///         &[("sd", Extent::Event, Rule::Within(Domain::Positive))]
///     }
///     fn support(&self, _: &[Shape]) -> Support { Support::Real }
///     fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
///         let before = Expr::concat([0.0.into(), x.slice(..x.len() - 1)]);
///         Normal::new(before, arguments[0]).log_density(x).sum()
///     }
///     fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> priorwise::Result<()> {
///         let (step, mut level) = (distributions::Normal::new(0.0, event.number(0))?, 0.0);
///         value.fill_with(|| { level += step.draw(rng); level });
///         Ok(())
///     }
/// }
///
/// let model = Model::build(|m| _ = m.params("x", 4, Distribution::joint(Walk, [1.5.into()])))?;
/// assert!((Simulation::new(&model).seed(1).prior()?.sd("x[4]")? - 3.0).abs() < 0.15);
/// assert!((priorwise::Sampling::new(&model).seed(1).run()?.sd("x[4]")? - 3.0).abs() < 0.3);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Joint: Any + Send + Sync {
    /// The name in messages.
    fn name(&self) -> &'static str;

    /// What one independent event of a value is.
    fn rank(&self) -> Rank;

    /// The name, the shapes and the values of each argument.
    fn arguments(&self) -> &[(&'static str, Extent, Rule)];

    /// Where one event lies, for arguments of these shapes.
    fn support(&self, arguments: &[Shape]) -> Support;

    /// The normalised log density of each event of `x`. The arguments and `x` have been checked.
    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr;

    /// Writes one event.
    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()>;

    /// Writes the mean of one event. If its values are the categories `0..k`, it writes their `k` probabilities.
    fn mean(&self, event: Event<'_>, mean: &mut [f64]) -> Result<()> {
        Err(Error::invalid(format!("{} has no `Joint::mean`; average its predictive draws", self.name())))
    }

    /// The only shape that a value can have, if there is one.
    fn shape(&self, arguments: &[Shape]) -> Option<Shape> {
        None
    }

    /// Further conditions on the arguments.
    fn argument_conditions(&self, arguments: &[Expr]) -> Vec<Inequality> {
        Vec::new()
    }

    /// Further conditions on the value.
    fn value_conditions(&self, x: Expr, arguments: &[Expr]) -> Vec<Inequality> {
        Vec::new()
    }
}

/// `low <= high`, element by element. Data that break it are an error, and parameters have zero density.
pub struct Inequality {
    /// The two sides, `low` and `high`.
    pub sides: [Expr; 2],
    /// Whether they may not be equal.
    pub is_strict: bool,
    /// Words the error from their values.
    pub complain: Box<dyn Fn(f64, f64) -> String>,
}

impl Distribution {
    /// A [`Joint`] distribution, such as one of your own, with its arguments in order.
    pub fn joint(joint: impl Joint, arguments: impl IntoIterator<Item = Expr>) -> Self {
        let (mut given, count): (Vec<_>, _) = (arguments.into_iter().collect(), joint.arguments().len());
        if given.len() != count {
            given = vec![Expr::invalid(format!("{} arguments were given for {count}", given.len())); count];
        }
        let stated = joint.arguments().iter().zip(given);
        let arguments = stated.map(|(&(name, extent, rule), value)| Argument::new(name, value, extent, rule)).collect();
        Self::simple(Kind::Joint(Arc::new(joint)), arguments)
    }

    /// The distribution of `L L'`, where this is that of a Cholesky factor `L`.
    fn outer_square(self) -> Self {
        Self::composite(Kind::OuterSquare, Vec::new(), [self])
    }
}

/// The log determinant of `L L'`.
pub(crate) fn log_determinant(factor: Expr) -> Expr {
    factor.diagonal().ln().sum() * 2.0
}
