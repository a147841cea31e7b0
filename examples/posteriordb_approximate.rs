//! Finds the mode of one of the benchmark posteriors, or approximates it, and prints the result as
//! one line of JSON.
//!
//! The last line printed is the time of building the model and fitting it, without reading and
//! writing files. The run fails if MAP finds no finite mode.

#[path = "posteriordb/models/mod.rs"]
mod models;

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use models::{Data, Result};
use priorwise::estimate::OptimumStatus;
use priorwise::samplers::random::seed_or_fresh;
use priorwise::{Approximation, Estimate, FullRank, LaplaceMethod, LogDensity, Map, MeanField, Pathfinder};
use serde_json::{Value, json};

const USAGE: &str = "usage: posteriordb_approximate DIR NAME --method map|pathfinder|meanfield|fullrank|laplace [--seed N] [--out FILE.csv]";

fn report_mode(estimate: &Estimate, model: &dyn LogDensity, out: Option<&str>) -> Result<Value> {
    if !matches!(estimate.status(), OptimumStatus::Converged | OptimumStatus::OnBound(_)) {
        return Err(estimate.status().to_string().into());
    }
    out.map(|path| estimate.write_csv(path)).transpose()?;
    let values: Value = model.space().labels().zip(estimate.point().iter().copied()).collect();
    Ok(json!({
        "status": estimate.status().to_string(),
        "iterations": estimate.iterations(),
        "log_density": estimate.maximum(),
        "values": values,
    }))
}

fn report_approximation(approximation: &Approximation, out: Option<&str>) -> Result<Value> {
    out.map(|path| approximation.write_csv(path)).transpose()?;
    let values: Value = approximation.summary().rows().iter().map(|row| (row.label.clone(), row.mean)).collect();
    Ok(json!({
        "status": approximation.status().to_string(),
        "gradients": approximation.gradients(),
        "iterations": approximation.elbo_history().len(),
        "elbo": approximation.elbo(),
        "pareto_k": approximation.pareto_k(),
        "values": values,
    }))
}

fn run() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [directory, posterior, options @ ..] = arguments.as_slice() else { return Err(USAGE.into()) };
    let (mut method, mut seed, mut out) = (None, None, None);
    for option in options.chunks(2) {
        match option {
            [name, value] if name == "--method" => method = Some(value.as_str()),
            [name, value] if name == "--seed" => seed = Some(value.parse().map_err(|_| "--seed needs a whole number")?),
            [name, value] if name == "--out" => out = Some(value.as_str()),
            _ => return Err(USAGE.into()),
        }
    }
    let (build, seed) = (models::named(posterior)?, seed_or_fresh(seed));
    let data = Data::read(Path::new(directory), posterior)?;

    let start = Instant::now();
    let model = build(&data)?;
    let (seconds, mut report) = if method == Some("map") {
        let estimate = Map::default().seed(seed).fit(&model)?;
        (start.elapsed().as_secs_f64(), report_mode(&estimate, &model, out)?)
    } else {
        let approximation = match method {
            Some("pathfinder") => Pathfinder::default().seed(seed).fit(&model)?,
            Some("meanfield") => MeanField::default().seed(seed).fit(&model)?,
            Some("fullrank") => FullRank::default().seed(seed).fit(&model)?,
            Some("laplace") => LaplaceMethod::default().seed(seed).fit(&model)?,
            _ => return Err(USAGE.into()),
        };
        (start.elapsed().as_secs_f64(), report_approximation(&approximation, out)?)
    };
    (report["seconds"], report["seed"]) = (seconds.into(), seed.into());
    println!("{report}\nseconds={seconds}");
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
