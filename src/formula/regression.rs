//! The settings of a regression, and its fitting.

use std::fmt;

use nalgebra::DMatrix;
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::random::seed_or_fresh;
use serde::{Deserialize, Serialize};

use super::design::identifier;
use super::evaluate::Evaluator;
use super::family::{Family, Kind};
use super::fit::{Coefficient, Conclusion, Record, RegressionFit, Source, Training};
use super::frame::{Frame, Needs};
use super::matrix::INTERCEPT;
use super::maximum::maximise;
use super::memory::Memory;
use super::model::{Designs, Names, Writer};
use super::prior::Priors;
use super::response::{Additions, Response};
use super::syntax::Node;
use super::terms::Formula;
use crate::approximate::MeanField;
use crate::error::{Error, Result};
use crate::model::{Builder, Model};
use crate::run::Sampling;
use crate::table::Table;
use crate::text::listing;

/// How a [`Regression`] is fitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Method {
    /// Markov chains, until they converge
    #[default]
    Sampling,
    /// A variational approximation
    MeanField,
    /// As in lme4 and glmmTMB, with group effects and smooths integrated out, and no priors
    #[cfg_attr(feature = "cli", value(alias = "ml"))]
    MaximumLikelihood,
}

/// A regression, stated by a formula on the columns of a table.
///
/// ```
/// use priorwise::Regression;
/// use priorwise::table::Table;
///
/// let table = Table::default().with("dose", [0, 1, 2, 3, 4, 5])?.with("events", [1, 0, 3, 4, 9, 14])?;
/// let regression = Regression::new("events ~ dose", &table).family("poisson").prior("b[dose] ~ normal(0, 1)");
/// assert!(regression.seed(1).run()?.quantile("b[dose]", 0.05)? > 0.0);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[must_use = "nothing is fitted until `run` is called"]
pub struct Regression<'a> {
    formula: String,
    table: Table,
    family: Option<String>,
    priors: Vec<String>,
    method: Method,
    seed: Option<u64>,
    draws: Option<usize>,
    settings: Box<dyn Fn(Sampling) -> Sampling + 'a>,
}

/// The formula on its rows.
struct Prepared {
    formula: Formula,
    memory: Memory,
    frame: Frame,
    response: Response,
    designs: Designs,
}

impl<'a> Regression<'a> {
    /// Further formulas for other parameters follow commas: `y ~ x, sigma ~ x`.
    pub fn new(formula: impl Into<String>, table: &Table) -> Self {
        let (formula, table) = (formula.into(), table.clone());
        Self {
            formula,
            table,
            family: None,
            priors: Vec::new(),
            method: Method::default(),
            seed: None,
            draws: None,
            settings: Box::new(|sampling| sampling),
        }
    }

    /// The outcome's distribution, by brms's name. The default is `gaussian` for numbers, `bernoulli` for two labels,
    /// and `binomial` where there are trials.
    pub fn family(self, family: impl Into<String>) -> Self {
        Self { family: Some(family.into()), ..self }
    }

    /// Replaces a default prior: `b[Days] ~ normal(0, 10)`, or `sd ~ exponential(1)` for a whole class.
    pub fn prior(mut self, statement: impl Into<String>) -> Self {
        self.priors.push(statement.into());
        self
    }

    /// The default is sampling.
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Makes the fit repeatable. Without one, the fit reports the seed that was used.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Keeps exactly this many draws of each chain. The run then succeeds whether or not it has converged.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws: Some(draws), ..self }
    }

    /// Changes any other setting of the chains: `.sampling(|run| run.chains(8))`.
    pub fn sampling(self, settings: impl Fn(Sampling) -> Sampling + 'a) -> Self {
        Self { settings: Box::new(settings), ..self }
    }

    /// The model, for any back end.
    pub fn model(&self) -> Result<Model> {
        catch_panic(|| Ok(self.build(&self.prepare()?)?.0))
    }

    /// The names and the values of the mean's design matrix, without aliased columns and rows that have missing values.
    pub fn design_matrix(&self) -> Result<(Vec<String>, DMatrix<f64>)> {
        let design = catch_panic(|| self.prepare())?.designs.mean;
        let (matrix, rows) = (&design.matrix, design.matrix.rows());
        let columns = matrix.names.iter().enumerate().map(|(column, name)| (name.clone(), matrix.column(column)));
        priorwise_samplers::error::check_available(2.0 * (rows * matrix.names.len()) as f64, || {
            "the design matrix".into()
        })?;
        let (names, values): (Vec<_>, Vec<_>) =
            design.has_intercept.then(|| (INTERCEPT.to_owned(), vec![1.0; rows])).into_iter().chain(columns).unzip();
        Ok((names, DMatrix::from_vec(rows, values.len(), values.concat())))
    }

    /// Fits it. Chains of no fixed length that do not converge are an [`Error::NotConverged`].
    pub fn run(&self) -> Result<RegressionFit> {
        match self.attempt_with_status()? {
            (RegressionFit { source: Source::Chains(fit), .. }, false) => Err(Error::NotConverged(fit)),
            (fit, _) => Ok(fit),
        }
    }

    /// [`run`](Self::run), with a fit even if it has not converged. Ask it
    /// [`is_converged`](RegressionFit::is_converged).
    pub fn attempt(&self) -> Result<RegressionFit> {
        self.attempt_with_status().map(|(fit, _)| fit)
    }

    /// The fit, and false if sampling ended in [`Error::NotConverged`].
    fn attempt_with_status(&self) -> Result<(RegressionFit, bool)> {
        let prepared = catch_panic(|| self.prepare())?;
        let (model, names, priors) = catch_panic(|| self.build(&prepared))?;
        let (mut seed, mut has_succeeded) = (seed_or_fresh(self.seed), true);
        let source = match self.method {
            Method::Sampling => {
                let sampling = self.draws.into_iter().fold(Sampling::new(&model).seed(seed), Sampling::draws);
                Source::Chains(match (self.settings)(sampling).run() {
                    Err(Error::NotConverged(fit)) => {
                        has_succeeded = false;
                        fit
                    }
                    other => Box::new(other?),
                })
            }
            Method::MeanField => self.approximate(&model, &names, seed)?,
            Method::MaximumLikelihood => maximise(&model, &names, self.draws, seed)?,
        };
        if let Source::Chains(fit) = &source {
            seed = fit.seed();
        }
        let (description, outcome) = (prepared.description(), prepared.outcome_name());
        let Prepared { formula, mut memory, frame, response, .. } = prepared;
        memory.is_learning = false;
        let priors = if self.method == Method::MaximumLikelihood { Vec::new() } else { priors };
        let (text, family, method) = (self.formula.clone(), response.family, self.method);
        let record = Record {
            formula: text,
            family: family.to_string(),
            method,
            seed,
            outcome,
            description,
            priors,
            names,
            memory,
        };
        let training = Some(Training {
            table: self.table.rows(&frame.rows),
            rows: frame.rows,
            outcomes: response.values,
            weights: response.weights,
            model,
        });
        Ok((RegressionFit { record, formula, family, source, training }, has_succeeded))
    }

    fn approximate(&self, model: &Model, names: &Names, seed: u64) -> Result<Source> {
        let fit = self.draws.into_iter().fold(MeanField::default().seed(seed), MeanField::draws).fit(model)?;
        let summary = fit.summary();
        let coefficient = |name: String| {
            let row = summary.get(&name)?;
            Ok(Coefficient {
                name,
                estimate: row.mean,
                sd: Some(row.linear_response_sd.unwrap_or(row.sd)).filter(|sd| sd.is_finite()),
            })
        };
        let coefficients = names.elements(fit.draws().layout())?.into_iter().map(coefficient).collect::<Result<_>>()?;
        let doubt = fit.doubt().map(|doubt| format!(" It is not reliable: {doubt}.")).unwrap_or_default();
        let verdict = format!("Mean-field: {}.{doubt}", fit.status());
        let conclusion = Conclusion { is_converged: fit.is_converged(), verdict, coefficients, log_likelihood: None };
        Ok(Source::Draws(fit.draws().clone(), conclusion))
    }

    fn prepare(&self) -> Result<Prepared> {
        let has_priors = self.method != Method::MaximumLikelihood;
        if !has_priors && !self.priors.is_empty() {
            return Err(Error::invalid("maximum likelihood takes no priors; leave them out, or choose another method"));
        }
        let mut memory = Memory { is_learning: true, has_priors, ..Memory::default() };
        let formula = Formula::parse(&self.formula, |left: &Node| {
            let Needs(used) = Needs::of([(left, false)]);
            let is_other =
                |name: &&String| !name.is_empty() && used.keys().all(|it| it.to_lowercase() != name.to_lowercase());
            memory.other_columns = self.table.names().iter().filter(is_other).cloned().collect();
            memory.other_columns.clone()
        })?;
        let family = self.family.as_deref().map(Family::parse).transpose()?;
        let left = [(&formula.outcome, family.is_some_and(Family::has_categories))].into_iter();
        let needs =
            Needs::of(left.chain(formula.additions.iter().map(|node| (node, false))).chain(formula.predictors(true)));
        let weightless = Additions::of(&formula)?.weightless_rows(&self.table)?;
        let frame = Frame::read(&self.table, needs, &weightless, &mut memory)?;
        let evaluator = &mut Evaluator { frame: &frame, memory: &mut memory };
        let response = Response::read(&formula, family, evaluator)?;
        let designs = Designs::of(&formula, response.family, true, evaluator)?;
        let designs = designs.with(response.trials.clone(), response.errors.clone());
        Ok(Prepared { formula, memory, frame, response, designs })
    }

    /// The model, the names of its variables, and a line for each prior.
    fn build(
        &self,
        prepared @ Prepared { formula, memory, response, designs, .. }: &Prepared,
    ) -> Result<(Model, Names, Vec<String>)> {
        let scale = response.scale(&formula.outcome, designs.mean.offset.as_deref(), memory.categories.len())?;
        let (m, mut priors) = (Builder::new(), Priors::parse(&self.priors)?);
        let mut writer = Writer {
            m: &m,
            priors: Some(&mut priors),
            is_centred: self.method != Method::MaximumLikelihood,
            names: Names::default(),
        };
        let (parameters, names) =
            (writer.parameters(designs, response.family, &memory.categories, &scale)?, writer.names);
        m.observe(prepared.outcome_name(), response.family.distribution(&parameters), response.observations());
        let priors = priors.finish()?;
        if priors.is_empty() {
            return Err(Error::invalid("the formula leaves nothing to estimate"));
        }
        Ok((m.build()?, names, priors))
    }
}

impl Prepared {
    /// The outcome's own name, unless a parameter could have that.
    fn outcome_name(&self) -> String {
        let name = identifier(&self.formula.outcome.to_string(), [].iter());
        let reserved =
            ["b", "sd", "sds", "s", "r", "cor", "L", "thresholds", INTERCEPT].iter().chain(self.response.family.others);
        let is_taken = reserved.into_iter().any(|word| name.split('_').next() == Some(word));
        if is_taken || !name.starts_with(char::is_alphabetic) { format!("y_{name}") } else { name }
    }

    /// A sentence on the rows and groups, and one on each thing that was done to them.
    fn description(&self) -> Vec<String> {
        let groupings = Vec::from_iter(self.designs.all().flat_map(|design| &design.groupings));
        let mut sizes = vec![format!("{} rows", self.frame.len())];
        for size in groupings.iter().map(|it| format!("{} levels of {}", it.groups.names.len(), it.name)) {
            sizes.extend((!sizes.contains(&size)).then_some(size));
        }
        let has_noise =
            matches!(self.response.family.kind, Kind::Gaussian | Kind::LogNormal) && self.response.errors.is_none();
        let confounded =
            self.designs.mean.groupings.iter().filter(|it| has_noise && it.groups.names.len() == self.frame.len());
        let notes = self
            .frame
            .note
            .iter()
            .chain(&self.response.note)
            .chain(self.designs.all().flat_map(|design| &design.notes));
        let confounded =
            confounded.map(|it| format!("Each level of {} has one row, so its sd cannot be told from sigma.", it.name));
        [format!("{}.", listing(sizes.iter(), 20))].into_iter().chain(notes.cloned()).chain(confounded).collect()
    }
}

impl fmt::Debug for Regression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {:?}", self.formula, self.table)
    }
}
