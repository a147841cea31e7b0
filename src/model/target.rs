//! Statements of a log density that is not divided into a prior and observations, as that of a Stan program is not.
//!
//! They count as the likelihood, so its maximum is the mode of the whole. They have no pointwise terms.

use super::builder::{possible, sound};
use super::statement::Role;
use super::{Builder, Distribution, Expr};

impl Builder {
    /// Adds the sum of `term`.
    pub(crate) fn add_to_target(&self, name: &str, term: Expr) -> Expr {
        self.state(name, |draft| Ok(draft.push(name, Role::LikelihoodTerm, None, possible(term)?, &[])))
    }

    /// Adds the log density of `value`, with only those tests of its domain that the supports leave open.
    pub(crate) fn add_density(&self, name: &str, Distribution(law): Distribution, value: Expr) -> Expr {
        self.state(name, |draft| draft.push_density(name, Role::LikelihoodTerm, &law, sound(value)?))
    }

    /// Makes the density 0 wherever `high` is below `low`.
    pub(crate) fn require(&self, name: &str, [low, high]: [Expr; 2]) -> Expr {
        self.state(name, |draft| {
            let (failure, zero) = (draft.checking(name, |checks| Ok(checks.disorder(low, high, false)))?.0, 0.0.into());
            Ok(failure.map_or(zero, |failure| draft.push(name, Role::LikelihoodTerm, None, zero, &[failure])))
        })
    }
}
