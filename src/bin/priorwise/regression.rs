//! The subcommands `fit` and `predict`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use priorwise::diagnostics::Problem;
use priorwise::formula::Method;
use priorwise::table::Table;
use priorwise::{InferenceError, Regression, RegressionFit, Result};

use crate::{html_path, json, print, status};

#[derive(Args)]
pub struct Fit {
    /// As in lme4 and brms, such as 'y ~ x + (1 | group)'. A formula for another parameter follows a comma
    formula: String,
    /// A CSV file, whose first row names the columns
    table: PathBuf,
    /// Such as gaussian, student, lognormal, bernoulli, binomial, poisson, negbinomial, cumulative or categorical
    #[arg(long, value_name = "NAME")]
    family: Option<String>,
    /// Replace a prior, as in 'b[x] ~ normal(0, 1)'; repeat it for several
    #[arg(long = "prior", value_name = "'NAME ~ PRIOR'")]
    priors: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Make the fit repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Keep this many draws of each chain, and do not go on until they converge
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// Print JSON for all variables
    #[arg(long, conflicts_with_all = ["groups", "effects", "contrast", "loo", "check"])]
    json: bool,
    /// Save the fit in this folder, for `predict`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the effect of each group too
    #[arg(long)]
    groups: bool,
    /// Print the average effect of this column; repeat it for several
    #[arg(long = "effect", value_name = "COLUMN")]
    effects: Vec<String>,
    /// Print the average change in the outcome between two values of a column
    #[arg(long, num_args = 3, value_names = ["COLUMN", "FROM", "TO"])]
    #[arg(allow_negative_numbers = true, action = clap::ArgAction::Set)]
    contrast: Vec<String>,
    /// Print the leave-one-out score
    #[arg(long)]
    loo: bool,
    /// Print posterior predictive checks
    #[arg(long)]
    check: bool,
    /// Write the HTML report
    #[arg(long, value_name = "REPORT.html", value_parser = html_path)]
    report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Predict {
    /// The folder that `fit --out` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A CSV file of rows to predict
    table: PathBuf,
    /// Take the effects of all groups as 0
    #[arg(long)]
    without_groups: bool,
    /// For new groups and new outcomes; the default is the fit's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// If a warning cannot be shown, the exit status still tells what matters.
fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// The problems that saved fits among these files know of, and that their draws do not show.
///
/// The draws of a method other than sampling are refused. They are independent, so they would pass for chains that
/// have converged, however the fit ended.
pub fn saved_problems(paths: &[PathBuf]) -> Result<Vec<String>> {
    let is_chain = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("chain_"));
    let folders = paths.iter().filter_map(|path| match path.is_dir() {
        true => Some(path.clone()),
        false => is_chain(path).then(|| path.with_file_name(".")),
    });
    let mut problems = Vec::new();
    for fit in BTreeSet::from_iter(folders).into_iter().filter_map(|folder| RegressionFit::load(folder).ok()) {
        if fit.method() != Method::Sampling {
            let (formula, verdict) = (fit.formula(), fit.verdict());
            let cause = format!("`{formula}` was not fitted by sampling, so it has no chains to judge. {verdict}");
            return Err(InferenceError::InvalidInput(cause).into());
        }
        let is_hidden = |problem: &Problem| matches!(problem, Problem::Other(_));
        if !fit.is_converged() && fit.diagnosis().is_some_and(|verdict| verdict.problems().iter().any(is_hidden)) {
            problems.push(fit.verdict());
        }
    }
    Ok(problems)
}

impl Fit {
    pub fn run(&self) -> Result<ExitCode> {
        if self.report.is_some() && self.method != Method::Sampling {
            let cause = "a report is of chains, so it needs a fit by sampling";
            return Err(InferenceError::InvalidInput(cause.into()).into());
        }
        self.out.iter().try_for_each(RegressionFit::check_folder)?;
        let mut regression = Regression::new(&self.formula, &Table::read(&self.table)?).method(self.method);
        regression = self.family.iter().fold(regression, Regression::family);
        regression = self.priors.iter().fold(regression, Regression::prior);
        regression = self.seed.into_iter().fold(regression, Regression::seed);
        regression = self.draws.into_iter().fold(regression, Regression::draws);
        // Chains show their own progress. Like theirs, this is drawn only on a terminal.
        let spinner = (self.method != Method::Sampling)
            .then(|| ProgressBar::new_spinner().with_message("fitting").with_finish(ProgressFinish::AndClear))
            .inspect(|spinner| spinner.enable_steady_tick(Duration::from_millis(200)));
        let start = Instant::now();
        let (fit, seconds) = (regression.attempt()?, start.elapsed().as_secs_f64());
        drop(spinner);
        // The fit is printed even if it cannot be saved, and saved even if it cannot be printed.
        let saved = self.out.iter().try_for_each(|folder| fit.save(folder));
        self.show(&fit, seconds)?;
        saved?;
        self.report.iter().try_for_each(|path| fit.write_report(path))?;
        Ok(status(fit.is_converged()))
    }

    fn show(&self, fit: &RegressionFit, seconds: f64) -> Result<()> {
        if self.json {
            fit.notes()
                .iter()
                .skip(1)
                .chain((!fit.is_converged()).then_some(&fit.verdict()))
                .for_each(|note| warn(note));
            let summary = json::summary_of(fit)?;
            return print(|out| json::write_fit(out, fit, &summary, seconds));
        }
        print(|out| if self.groups { write!(out, "{fit:#}") } else { write!(out, "{fit}") })?;
        for column in &self.effects {
            let effect = fit.average_effect(column)?;
            print(|out| write!(out, "\nThe average effect of {column}:\n{:#}", effect.summary()))?;
        }
        if let [column, from, to] = &self.contrast[..] {
            let contrast = fit.contrast(column, from, to)?;
            print(|out| write!(out, "\nThe average contrast in {column}:\n{:#}", contrast.summary()))?;
        }
        let (loo, check) = (self.loo.then(|| fit.loo()).transpose()?, self.check.then(|| fit.check()).transpose()?);
        loo.iter().try_for_each(|loo| print(|out| write!(out, "\n{loo}")))?;
        check.iter().try_for_each(|check| print(|out| write!(out, "\n{check}")))
    }
}

impl Predict {
    pub fn run(&self) -> Result<ExitCode> {
        let (table, fit) = (Table::read(&self.table)?, RegressionFit::load(&self.folder)?);
        let prediction = fit.predict(&table).seed(self.seed.unwrap_or(fit.seed()));
        let (prediction, mut text) =
            (if self.without_groups { prediction.without_groups() } else { prediction }, Vec::new());
        prediction.write_csv(&mut text)?.inspect(|note| warn(note));
        print(|out| out.write_all(text.trim_ascii_end()))?;
        if !fit.is_converged() {
            warn(&format!("The fit is not to be trusted. {}", fit.verdict()));
        }
        Ok(status(fit.is_converged()))
    }
}
