//! Fits one of twenty posteriors, and writes its draws in the tidy layout.
//!
//! `DIR` holds `data/DATA.json` for the posterior `DATA-MODEL`, in posteriordb's format. The last
//! line printed is the time of building the model and fitting it, without reading and writing files.

mod models;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use models::{Data, Result};
use priorwise::approximate::MeanField;
use priorwise::model::Model;
use priorwise::samplers::random::seed_or_fresh;
use priorwise::{Gibbs, Metropolis, Nuts, Sampling};

const USAGE: &str = "usage: posteriordb DIR NAME [--sampler nuts|metropolis|gibbs|meanfield] [--seed N] [--draws N] \
                     [--no-sufficient-statistics] --out FILE.csv";

struct Request {
    directory: PathBuf,
    posterior: String,
    sampler: Option<String>,
    seed: u64,
    draws: Option<usize>,
    uses_sufficient_statistics: bool,
    out: PathBuf,
}

impl Request {
    fn from_arguments() -> Result<Self> {
        let (mut positional, mut sampler, mut seed, mut draws, mut out) = (Vec::new(), None, None, None, None);
        let mut uses_sufficient_statistics = true;
        let mut arguments = std::env::args();
        arguments.next();
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value\n{USAGE}"));
            let not_a_count = |_| format!("{argument} needs a whole number");
            match argument.as_str() {
                "--sampler" => sampler = Some(value()?),
                "--seed" => seed = Some(value()?.parse().map_err(not_a_count)?),
                "--draws" => draws = Some(value()?.parse().map_err(not_a_count)?),
                "--no-sufficient-statistics" => uses_sufficient_statistics = false,
                "--out" => out = Some(value()?.into()),
                option if option.starts_with("--") => return Err(format!("there is no {option}\n{USAGE}").into()),
                _ => positional.push(argument),
            }
        }
        let (Ok([directory, posterior]), Some(out)) = (<[String; 2]>::try_from(positional), out) else {
            return Err(USAGE.into());
        };
        let (directory, seed) = (directory.into(), seed_or_fresh(seed));
        Ok(Self { directory, posterior, sampler, seed, draws, uses_sufficient_statistics, out })
    }

    /// Fits the model and writes the draws. Returns the evaluations, and when the fit ended.
    fn fit(&self, model: &Model) -> Result<(u64, Instant)> {
        let sampling = Sampling::new(model).seed(self.seed);
        let sampling = match self.sampler.as_deref() {
            None => sampling,
            Some("nuts") => sampling.with(Nuts::default()),
            Some("metropolis") => sampling.with(Metropolis::default()),
            Some("gibbs") => sampling.with(Gibbs::default()),
            Some("meanfield") => return self.approximate(model),
            Some(other) => return Err(format!("there is no sampler `{other}`\n{USAGE}").into()),
        };
        let fit = self.draws.into_iter().fold(sampling, Sampling::draws).run()?;
        let end = Instant::now();
        fit.write_csv(&self.out)?;
        println!("{}", fit.verdict());
        Ok((fit.evaluations(), end))
    }

    fn approximate(&self, model: &Model) -> Result<(u64, Instant)> {
        let method = MeanField::default().seed(self.seed);
        let approximation = self.draws.into_iter().fold(method, MeanField::draws).fit(model)?;
        let end = Instant::now();
        approximation.write_csv(&self.out)?;
        println!("{}", approximation.status());
        Ok((approximation.gradients() as u64, end))
    }
}

fn run() -> Result<()> {
    let request = Request::from_arguments()?;
    let build = models::named(&request.posterior)?;
    let data = Data::read(&request.directory, &request.posterior)?;
    let start = Instant::now();
    let model = build(&data)?.sufficient_statistics(request.uses_sufficient_statistics);
    let (evaluations, end) = request.fit(&model)?;
    println!("seed={}\nevaluations={evaluations}\nseconds={}", request.seed, (end - start).as_secs_f64());
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
