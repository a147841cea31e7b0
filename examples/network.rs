//! Prints the marginals of a BIF network as JSON.
//!
//!     cargo run --release --example network -- FILE.bif [--evidence VAR=STATE]... [--method exact|gibbs]
//!
//! Observed variables are left out, and states are in the order of the file, which may be gzipped.
//! Gibbs runs until every state's Monte Carlo standard error is under 0.004, and fails if it does
//! not converge. It also takes `--seed N` and `--most-cells N`, the size of its blocks. For exact
//! inference, `--time RUNS` adds the median `seconds` of that many runs, without the parsing.

use std::error::Error;
use std::io::{Read, Write};
use std::process::ExitCode;
use std::time::Instant;

use priorwise::diagnostics::Criteria;
use priorwise::graphical::{BayesianNetwork, Marginals, NetworkGibbs};
use priorwise::{LogDensity, Sampling};
use serde_json::json;

const USAGE: &str = "usage: network FILE.bif [--evidence VAR=STATE]... [--method exact|gibbs]";
/// The variance of an indicator is at most 1/4, so this makes every standard error 0.0039 or less.
const LEAST_ESS: f64 = 16_384.0;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Options {
    path: Option<String>,
    evidence: Vec<String>,
    is_gibbs: bool,
    seed: Option<u64>,
    most_cells: Option<usize>,
    timed_runs: usize,
}

impl Options {
    fn parse(mut words: impl Iterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = words.next() {
            if !word.starts_with("--") && options.path.is_none() {
                options.path = Some(word);
                continue;
            }
            let value = words.next().unwrap_or_default();
            let refused = || format!("cannot use `{}`\n{USAGE}", format!("{word} {value}").trim_end());
            match (word.as_str(), value.as_str()) {
                ("--evidence", pair) if pair.contains('=') => options.evidence.push(value),
                ("--method", "exact" | "gibbs") => options.is_gibbs = value == "gibbs",
                ("--seed", number) => options.seed = Some(number.parse().map_err(|_| refused())?),
                ("--most-cells", number) => options.most_cells = Some(number.parse().map_err(|_| refused())?),
                ("--time", number) => options.timed_runs = number.parse().map_err(|_| refused())?,
                _ => return Err(refused().into()),
            }
        }
        Ok(options)
    }
}

fn read(path: &str) -> Result<BayesianNetwork> {
    if !path.ends_with(".gz") {
        return Ok(BayesianNetwork::read_bif(path)?);
    }
    let mut content = Vec::new();
    let unpacked =
        std::fs::File::open(path).and_then(|file| flate2::read::GzDecoder::new(file).read_to_end(&mut content));
    unpacked.map_err(|fault| format!("{path}: {fault}"))?;
    Ok(BayesianNetwork::from_bif(content)?)
}

fn gibbs(network: &BayesianNetwork, options: &Options) -> Result<Marginals> {
    if network.space().is_empty() {
        return Ok(network.marginals()?);
    }
    let sampler = options.most_cells.into_iter().fold(NetworkGibbs::new(network), NetworkGibbs::most_cells);
    let sampling =
        Sampling::new(network).with(sampler).criteria(Criteria { min_ess: LEAST_ESS, ..Criteria::default() });
    let fit = options.seed.into_iter().fold(sampling, Sampling::seed).run()?;
    Ok(network.frequencies(&fit)?)
}

fn run() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1))?;
    let prior = read(options.path.as_ref().ok_or(USAGE)?)?;
    // A state such as `>=7.5` holds the sign too, so the first one divides the pair.
    let evidence: Vec<(&str, &str)> = options.evidence.iter().filter_map(|pair| pair.split_once('=')).collect();
    let network = prior.given(&evidence)?;
    let (marginals, log_evidence) = match options.is_gibbs {
        true => (gibbs(&network, &options)?, None),
        false => (network.marginals()?, Some(network.log_evidence()?)),
    };
    let unobserved = marginals.iter().filter(|(variable, _)| evidence.iter().all(|pair| pair.0 != variable.name()));
    let rows: serde_json::Map<_, _> = unobserved.map(|(variable, row)| (variable.name().into(), row.into())).collect();
    let mut output = json!({ "log_p_evidence": log_evidence, "marginals": rows });

    let mut times = Vec::new();
    for _ in 0..options.timed_runs {
        let start = Instant::now();
        std::hint::black_box(prior.given(&evidence)?.marginals()?);
        times.push(start.elapsed());
    }
    times.sort();
    if let Some(median) = times.get(times.len() / 2) {
        output["seconds"] = median.as_secs_f64().into();
    }
    Ok(writeln!(std::io::stdout(), "{output}")?)
}

fn main() -> ExitCode {
    let Err(fault) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {fault}");
    ExitCode::FAILURE
}
