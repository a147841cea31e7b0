//! A fitted regression.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::Method;
use super::family::Family;
use super::memory::Memory;
use super::model::Names;
use super::terms::Formula;
use crate::diagnostics::{Summary, Verdict};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::estimate::{self, Loo, ModelComparison, Replications, Score};
use crate::model::Model;
use crate::run::Fit;
use crate::table::Table;
use crate::text::{TextTable, significant};

/// The result of a [`Regression`](super::Regression). It dereferences to its [`Draws`], and prints as the model, its
/// priors, its coefficients and the verdict. With `{:#}` it also prints the effects of groups.
#[derive(Clone)]
pub struct RegressionFit {
    pub(super) record: Record,
    pub(super) formula: Formula,
    pub(super) family: Family,
    pub(super) source: Source,
    /// Absent from a fit that was loaded.
    pub(super) training: Option<Training>,
}

/// What is saved beside the draws. A field may be added with a default, and none may change its meaning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub formula: String,
    pub family: String,
    pub method: Method,
    pub seed: u64,
    pub outcome: String,
    pub description: Vec<String>,
    pub priors: Vec<String>,
    pub names: Names,
    pub memory: Memory,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a fit has one")]
pub(super) enum Source {
    Chains(Box<Fit>),
    Draws(Draws, Conclusion),
}

/// How the fitting ended. It is saved too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Conclusion {
    pub is_converged: bool,
    pub verdict: String,
    /// Empty if they are those of the draws.
    pub coefficients: Vec<Coefficient>,
    pub log_likelihood: Option<f64>,
}

#[derive(Clone)]
pub(super) struct Training {
    /// The rows that were used, and their positions in the user's table.
    pub table: Table,
    pub rows: Vec<usize>,
    pub outcomes: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub model: Model,
}

/// One coefficient, scale or correlation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// Such as `b[Days]`.
    pub name: String,
    /// The posterior mean, or the maximum likelihood estimate.
    pub estimate: f64,
    /// The posterior sd, or the standard error if there is one. For mean-field it is by linear response.
    pub sd: Option<f64>,
}

impl RegressionFit {
    /// The draws of every variable. For maximum likelihood, coefficients follow their normal approximation, and all
    /// else stays at its estimate.
    pub fn draws(&self) -> &Draws {
        match &self.source {
            Source::Chains(fit) => fit.draws(),
            Source::Draws(draws, _) => draws,
        }
    }

    pub(super) fn conclusion(&self) -> Cow<'_, Conclusion> {
        match &self.source {
            Source::Draws(_, conclusion) => Cow::Borrowed(conclusion),
            Source::Chains(fit) => {
                let (is_converged, verdict) = (fit.verdict().is_converged(), fit.verdict().to_string());
                Cow::Owned(Conclusion { is_converged, verdict, coefficients: Vec::new(), log_likelihood: None })
            }
        }
    }

    /// Whether the chains converged, or the optimiser found its optimum.
    pub fn is_converged(&self) -> bool {
        self.conclusion().is_converged
    }

    /// How the fitting ended, and what to try if it failed.
    pub fn verdict(&self) -> String {
        self.conclusion().verdict.clone()
    }

    /// The verdict on the chains with its details, if this is a fit by sampling.
    pub fn diagnosis(&self) -> Option<Verdict> {
        match &self.source {
            Source::Chains(fit) => Some(fit.verdict().clone()),
            Source::Draws(draws, saved) => (self.method() == Method::Sampling).then(|| {
                // The run knew more than its draws show.
                let mut verdict = draws.verdict();
                if verdict.is_converged() && !saved.is_converged {
                    verdict.add_problem(&saved.verdict);
                }
                verdict
            }),
        }
    }

    /// The formula, as it was given.
    pub fn formula(&self) -> &str {
        &self.record.formula
    }

    /// The family with its link, such as `poisson(log)`.
    pub fn family(&self) -> &str {
        &self.record.family
    }

    /// How it was fitted.
    pub fn method(&self) -> Method {
        self.record.method
    }

    /// The seed, with which the fit can be repeated.
    pub fn seed(&self) -> u64 {
        self.record.seed
    }

    /// The levels of a binary, ordered or categorical outcome. Predictions number them from 0.
    pub fn categories(&self) -> &[String] {
        &self.record.memory.categories
    }

    /// A line for each prior.
    pub fn priors(&self) -> &[String] {
        &self.record.priors
    }

    /// A sentence on the rows and groups, and one on each thing that was done to them, such as dropping rows or
    /// columns.
    pub fn notes(&self) -> &[String] {
        &self.record.description
    }

    /// The greatest log likelihood, if that was the method.
    pub fn log_likelihood(&self) -> Option<f64> {
        self.conclusion().log_likelihood
    }

    /// The names of the coefficients, scales and correlations, and if asked those of the effects of groups and smooths.
    pub fn names(&self, with_effects: bool) -> Vec<String> {
        let Names { shown, effects, .. } = &self.record.names;
        shown.iter().chain(effects.iter().filter(|_| with_effects)).cloned().collect()
    }

    /// The summary of the draws of the coefficients, scales and correlations.
    pub fn summary(&self) -> Summary {
        self.summary_of(&self.record.names.shown)
    }

    /// The summary of the draws of the effects of groups and smooths.
    pub fn group_effects(&self) -> Summary {
        self.summary_of(&self.record.names.effects)
    }

    fn summary_of(&self, names: &[String]) -> Summary {
        Summary::of_named(self, names, &Summary::PROBABILITIES).expect("a fit has its own variables")
    }

    /// An estimate of each coefficient, scale and correlation, whatever the method.
    pub fn coefficients(&self) -> Vec<Coefficient> {
        if self.method() != Method::Sampling {
            return self.conclusion().coefficients.clone();
        }
        let summary = self.summary();
        let rows = summary.rows().iter();
        rows.map(|row| Coefficient {
            name: row.name.clone(),
            estimate: row.mean,
            sd: Some(row.sd).filter(|sd| sd.is_finite()),
        })
        .collect()
    }

    pub(super) fn training(&self) -> Result<&Training> {
        self.training
            .as_ref()
            .ok_or_else(|| Error::invalid("a loaded fit has none of its rows; give `predict` a table, or fit it again"))
    }

    /// The model, for the rest of [`estimate`]. A loaded fit has none.
    pub fn model(&self) -> Result<&Model> {
        Ok(&self.training()?.model)
    }

    fn posterior(&self) -> Result<&Model> {
        match self.method() {
            Method::MaximumLikelihood => {
                Err(Error::invalid("this needs a posterior, which maximum likelihood does not give"))
            }
            _ => self.model(),
        }
    }

    /// Leave-one-out cross-validation of the rows that were used.
    pub fn loo(&self) -> Result<Loo> {
        Loo::of(self.posterior()?, self)
    }

    /// Posterior predictive checks. A censored row counts with a value that is drawn within its limits.
    pub fn check(&self) -> Result<Replications> {
        if self.training()?.weights.is_some() {
            return Err(Error::invalid("weighted rows are no sample from the model, so they have no predictive check"));
        }
        estimate::replicate(self.posterior()?, self, self.seed())
    }
}

/// Ranks regressions of one outcome on the same rows by leave-one-out cross-validation.
pub fn compare(fits: &[&RegressionFit]) -> Result<ModelComparison> {
    let name = |fit: &RegressionFit| format!("{}: {}", fit.family.name, fit.formula());
    for pair in fits.windows(2) {
        let ([first, second], is_discrete) =
            ([pair[0].training()?, pair[1].training()?], |fit: &RegressionFit| fit.family.is_discrete());
        let cause = match () {
            () if first.rows != second.rows => "use different rows; drop those with missing values first",
            () if (&first.outcomes, &first.weights) != (&second.outcomes, &second.weights) => {
                "have different outcomes or weights"
            }
            () if is_discrete(pair[0]) != is_discrete(pair[1]) => {
                "give a density and a probability, which have different units"
            }
            () => continue,
        };
        return Err(Error::invalid(format!("`{}` and `{}` {cause}", name(pair[0]), name(pair[1]))));
    }
    let scores = fits.iter().map(|fit| Ok((name(fit), fit.loo()?))).collect::<Result<Vec<_>>>()?;
    estimate::compare(&Vec::from_iter(scores.iter().map(|(name, loo)| (name.as_str(), loo as &Score))))
}

impl Deref for RegressionFit {
    type Target = Draws;

    fn deref(&self) -> &Draws {
        self.draws()
    }
}

impl fmt::Display for RegressionFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\nFamily {}, seed {}. {}", self.formula(), self.family(), self.seed(), self.notes().join("\n"))?;
        if !self.priors().is_empty() {
            writeln!(f, "\nPriors:\n  {}", self.priors().join("\n  "))?;
        }
        if self.method() == Method::Sampling {
            return write!(f, "\n{}\n{}", self.summary_of(&self.names(f.alternate())), self.verdict());
        }
        let is_point = self.method() == Method::MaximumLikelihood;
        let mut table = TextTable::new(if is_point {
            ["variable", "estimate", "standard error"]
        } else {
            ["variable", "mean", "sd"]
        });
        let mut push = |name: &str, estimate: f64, sd: Option<f64>| {
            table.push([name.to_owned(), significant(estimate, 6), sd.map_or("-".into(), |sd| significant(sd, 3))]);
        };
        self.coefficients().iter().for_each(|it| push(&it.name, it.estimate, it.sd));
        if f.alternate() {
            self.group_effects().rows().iter().for_each(|row| push(&row.name, row.mean, (!is_point).then_some(row.sd)));
        }
        write!(f, "\n{table}\n{}", self.verdict())
    }
}

impl fmt::Debug for RegressionFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, with {:?}", self.formula(), self.draws())
    }
}
