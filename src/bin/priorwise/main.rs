//! The `priorwise` command: regressions, Stan programs, and summaries, verdicts and reports for files of draws.

mod json;
mod regression;
mod sample;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use priorwise::diagnostics::{Criteria, Summary, Verdict};
use priorwise::draws::{CsvReader, Draws};
use priorwise::report::Report;
use priorwise::{Error, Result};

const NOT_CONVERGED: u8 = 1;
/// Also what clap exits with for a faulty command line.
const UNUSABLE: u8 = 2;

/// Fit Bayesian regressions and Stan programs, and summarise and diagnose MCMC draws from priorwise, Stan, R or Python.
#[derive(Parser)]
#[command(name = "priorwise", version)]
enum Command {
    /// Fit a regression from a formula and a table; exit with 0 if it converged, 1 if not, and 2 for unusable input
    Fit(regression::Fit),
    /// Print a saved fit's predictions for new rows, as CSV
    Predict(regression::Predict),
    /// Fit a Stan program; exit with 0 if it converged, 1 if not, and 2 for unusable input
    Sample(sample::Sample),
    /// Print the estimates, R-hat and effective sample sizes of each variable
    Summary {
        #[command(flatten)]
        input: Input,
        /// Print JSON at full precision, with null where a value is undefined
        #[arg(long)]
        json: bool,
        /// The probabilities of the quantiles
        #[arg(long, value_name = "P,...", value_delimiter = ',', default_values_t = Summary::PROBABILITIES)]
        quantiles: Vec<f64>,
    },
    /// Say whether the draws have converged; exit with 0 if so, 1 if not, and 2 for unusable input
    Diagnose {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        limits: Limits,
    },
    /// Write the verdict, the summary and plots as one HTML file, and print the verdict
    Report {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        limits: Limits,
        /// The file to write, whose name ends in .html or .htm
        #[arg(short, long, value_name = "REPORT.html", value_parser = html_path)]
        out: PathBuf,
        /// The heading of the page
        #[arg(long, value_name = "TEXT")]
        title: Option<String>,
    },
}

#[derive(Args)]
struct Input {
    /// CSV files of draws, or a folder of chain_1.csv, chain_2.csv and so on
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep only this variable or element, such as theta or 'm[1,2]'; repeat it for several
    #[arg(short, long = "variable", value_name = "NAME")]
    variables: Vec<String>,
    /// The run may be unfinished: allow missing chains, leave out an unfinished row, and cut the chains to the shortest
    #[arg(long)]
    partial: bool,
}

impl Input {
    fn read_all(&self) -> Result<Draws> {
        CsvReader::default().partial(self.partial).read(&self.files)
    }

    /// The selected variables, and the verdict on them.
    fn judge(&self, criteria: &Criteria) -> Result<(Draws, Verdict)> {
        let (problems, draws) = (regression::saved_problems(&self.files)?, self.read_all()?);
        let draws = if self.variables.is_empty() { draws } else { draws.select(&self.variables)? };
        let mut verdict = Verdict::of(&draws, criteria);
        problems.into_iter().for_each(|problem| verdict.add_problem(problem));
        Ok((draws, verdict))
    }
}

#[derive(Args)]
struct Limits {
    /// The most for any R-hat
    #[arg(long, value_name = "LIMIT", default_value_t = Criteria::default().max_rhat)]
    max_rhat: f64,
    /// The least for any bulk or tail effective sample size
    #[arg(long, value_name = "LIMIT", default_value_t = Criteria::default().min_ess)]
    min_ess: f64,
    /// The greatest share of draws from divergent trajectories
    #[arg(long, value_name = "LIMIT", default_value_t = Criteria::default().max_divergent_share)]
    max_divergent_share: f64,
}

impl Limits {
    fn criteria(&self) -> Result<Criteria> {
        let &Self { max_rhat, min_ess, max_divergent_share } = self;
        let criteria = Criteria { max_rhat, min_ess, max_divergent_share };
        criteria.validate().map(|()| criteria)
    }
}

/// `--out *.csv` would otherwise put the report in the place of the first chain.
fn html_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if ![".html", ".htm"].iter().any(|ending| text.to_ascii_lowercase().ends_with(ending)) {
        Err("the name of the report must end in .html or .htm")
    } else if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && !is_report(&path) {
        Err("this file exists and is not a report of priorwise; move it, or choose another name")
    } else {
        Ok(path)
    }
}

/// The reports of all versions have their verdict near the top.
fn is_report(path: &Path) -> bool {
    let mut top = Vec::new();
    File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut top)).is_ok()
        && String::from_utf8_lossy(&top).contains("<section class=\"verdict")
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        // If the error cannot be shown either, the exit status still tells.
        let _ = writeln!(io::stderr(), "error: {error}");
        UNUSABLE.into()
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Fit(fit) => fit.run(),
        Command::Predict(predict) => predict.run(),
        Command::Sample(sample) => sample.run(),
        Command::Summary { input, json, quantiles } => {
            let draws = input.read_all()?;
            let summary = match input.variables.is_empty() {
                true => Summary::of(&draws, &quantiles)?,
                false => Summary::of_named(&draws, &input.variables, &quantiles)?,
            };
            print(|out| match json {
                true => json::write(out, &draws, &summary),
                false if io::stdout().is_terminal() => write!(out, "{summary}"),
                // Whatever reads a pipe or a file gets every row.
                false => write!(out, "{summary:#}"),
            })?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Diagnose { input, limits } => {
            let (_, verdict) = input.judge(&limits.criteria()?)?;
            print(|out| write!(out, "{verdict}"))?;
            Ok(status(verdict.is_converged()))
        }
        Command::Report { input, limits, out, title } => {
            let (draws, verdict) = input.judge(&limits.criteria()?)?;
            title.into_iter().fold(Report::from(&draws).verdict(&verdict), Report::title).write(out)?;
            print(|out| write!(out, "{verdict}"))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn status(is_converged: bool) -> ExitCode {
    if is_converged { ExitCode::SUCCESS } else { NOT_CONVERGED.into() }
}

/// Prints what `text` writes, and a line end. A reader that has seen enough and left is no error.
fn print(text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match text(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()).and_then(|()| close_copy()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::Io { path: "standard output".into(), cause }),
        _ => Ok(()),
    }
}

/// NFS may report a failed write only when a descriptor of the file is closed.
fn close_copy() -> io::Result<()> {
    #[cfg(unix)]
    nix::unistd::close(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?)?;
    Ok(())
}
