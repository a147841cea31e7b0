//! The subcommand `sample`.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Args, ValueEnum};
use priorwise::draws::Draws;
use priorwise::model::Model;
use priorwise::samplers::random::seed_or_fresh;
use priorwise::stan::Program;
use priorwise::table::StanData;
use priorwise::{Error, Fit, InferenceError, Map, MeanField, Pathfinder, Result, Sampling};
use serde::Serialize;

use crate::{json, print, status};

#[derive(Clone, Copy, Default, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Markov chains, until they converge
    #[default]
    Sampling,
    /// A variational approximation
    MeanField,
    /// An approximation from the paths of an optimiser
    Pathfinder,
    /// The maximum of the target, without the Jacobian of the constraints
    Mode,
}

#[derive(Args)]
pub struct Sample {
    #[arg(value_name = "MODEL.stan")]
    program: PathBuf,
    /// In CmdStan's JSON format
    #[arg(long, value_name = "DATA.json")]
    data: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Make the fit repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Keep this many draws of each chain, and do not go on until they converge
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// Print JSON for all variables
    #[arg(long)]
    json: bool,
    /// Stream the chains to this folder in Stan's layout, or go on with the run that it holds
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Sample {
    pub fn run(&self) -> Result<ExitCode> {
        if self.method != Method::Sampling && (self.draws.is_some() || self.out.is_some()) {
            return Err(InferenceError::InvalidInput("`--draws` and `--out` are only for sampling".into()).into());
        } else if self.method == Method::Mode && self.json {
            return Err(InferenceError::InvalidInput("`--json` summarises draws, and the mode has none".into()).into());
        }
        let (start, program) = (Instant::now(), Program::read(&self.program)?);
        let model = program.model(&self.data.as_ref().map_or_else(|| StanData::parse("{}"), StanData::read)?)?;
        let show = |fit: &dyn Display, draws: &Draws, seed, converged, verdict| {
            let ending =
                json::Ending { converged, seconds: start.elapsed().as_secs_f64(), method: self.method, seed, verdict };
            match self.json.then(|| draws.summary()) {
                Some(summary) => print(|out| json::write_sampled(out, &ending, draws, &summary)),
                None => print(|out| write!(out, "{fit}")),
            }
            .map(|()| status(converged))
        };
        let seed = seed_or_fresh(self.seed);
        let approximation = match self.method {
            Method::Sampling => {
                let fit = self.sampled(&model)?;
                return show(&fit, &fit, fit.seed(), fit.verdict().is_converged(), fit.verdict().to_string());
            }
            Method::Mode => {
                let mode = Map::default().seed(seed).fit(&model)?;
                return print(|out| write!(out, "{mode}")).map(|()| status(mode.is_converged()));
            }
            Method::MeanField => MeanField::default().seed(seed).fit(&model)?,
            Method::Pathfinder => Pathfinder::default().seed(seed).fit(&model)?,
        };
        let doubt = approximation.doubt();
        show(&approximation, approximation.draws(), seed, doubt.is_none(), doubt.unwrap_or_default())
    }

    fn sampled(&self, model: &Model) -> Result<Fit> {
        let sampling = self.seed.into_iter().fold(Sampling::new(model), Sampling::seed);
        let sampling = self.draws.into_iter().fold(sampling, Sampling::draws);
        match self.out.iter().fold(sampling, Sampling::directory).run() {
            Err(Error::NotConverged(fit)) if !fit.is_empty() => Ok(*fit),
            result => result,
        }
    }
}
