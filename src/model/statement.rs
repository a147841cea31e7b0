//! What a model says, as plain lists over its graph.
//!
//! The graph is as it was traced. Its inputs here are the parameters in natural coordinates, each
//! one node at its offset in the natural vector.

use std::ops::Range;

use priorwise_samplers::Dimensions;

use super::Expr;
use super::law::Law;
use crate::compiler::graph::Id;

/// One term of the log density.
#[derive(Clone)]
pub(crate) struct Statement {
    pub name: String,
    pub role: Role,
    /// The distribution of `value`. Added terms and censored rows have none.
    pub law: Option<Law<Id>>,
    /// A parameter's input node, the observed data, or else the term itself.
    pub value: Id,
    /// The log density of each event, right only where `guard` is 0.
    pub log_density: Id,
    /// A scalar that is minus infinity where an argument leaves its domain or the value its bounds,
    /// and otherwise 0. Absent if the declared supports rule that out.
    pub guard: Option<Id>,
    /// The log density of each event, with minus infinity where the guard objects.
    pub guarded: Id,
    /// The rows of the user's data that the events are, unless they are all.
    pub rows: Option<Vec<usize>>,
}

/// These work within a trace.
impl Statement {
    /// The sum over all events, with its own guard.
    pub fn total(&self) -> Expr {
        self.total_with(self.guard.map(Expr::from_id))
    }

    /// The same with this guard.
    pub fn total_with(&self, guard: Option<Expr>) -> Expr {
        guard.into_iter().fold(Expr::from_id(self.log_density).sum(), |total, guard| total + guard)
    }

    /// Whether it is a prior, or else the density of something that depends on parameters.
    pub fn is_of_parameters(&self) -> bool {
        self.role.is_prior() || self.law.is_some() && !Expr::from_id(self.value).is_data()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The prior of the parameter at this position in the space.
    Parameter(usize),
    /// Exactly observed data.
    Observed,
    /// A term added to the log prior.
    PriorTerm,
    /// A term added to the log likelihood, or censored data.
    LikelihoodTerm,
}

impl Role {
    pub fn is_prior(self) -> bool {
        matches!(self, Self::Parameter(_) | Self::PriorTerm)
    }
}

/// A variable that can be simulated given the parameters.
#[derive(Clone)]
pub(crate) struct Outcome {
    pub name: String,
    pub dimensions: Dimensions,
    /// Those of its log density.
    pub events: Dimensions,
    /// How many there are, if its values are categories.
    pub categories: Option<usize>,
    pub law: Law<Id>,
    /// The values that were observed, with a limit in place of each censored one.
    pub observed: Id,
    /// Which elements those are, unless they are all.
    pub elements: Option<Vec<usize>>,
    /// The place of each censored value among those observed, and its interval.
    pub censored: Vec<(usize, [f64; 2])>,
}

/// A variable that is part of the likelihood.
#[derive(Clone)]
pub(crate) struct Observed {
    pub name: String,
    pub statements: Range<usize>,
    /// The log likelihood of each observation.
    pub pointwise: Expr,
    /// The number of rows in the user's data.
    pub events: usize,
    /// The rows that the observations are, unless they are all.
    pub rows: Option<Vec<usize>>,
    /// Its place among the outcomes. An added term has none.
    pub outcome: Option<usize>,
    pub is_imputed: bool,
}

/// Where a parameter comes from.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Declared,
    /// The gaps of an imputed variable.
    Imputed,
    /// The event at these indices of the recorded quantity at this position.
    Part {
        whole: usize,
        indices: Vec<usize>,
    },
}
