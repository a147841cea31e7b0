//! Default runs on twelve posteriors of posteriordb against its reference answers.
//!
//! `PRIORWISE_SEEDS=20` runs seeds 1 to 20, and `PRIORWISE_POSTERIOR=garch` only the names that start so.

#[expect(dead_code, reason = "the further posteriors have no reference")]
#[path = "../../examples/posteriordb/models/mod.rs"]
mod models;

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use models::Data;
use priorwise::Sampling;
use priorwise::diagnostics::{mcse_mean, mcse_sd, mean, sd};
use priorwise::draws::Draws;
use serde::Deserialize;

/// The most combined Monte Carlo standard errors by which an estimate may miss the reference.
const TOLERANCE: f64 = 5.3;

#[derive(Clone, Copy, Deserialize)]
struct Moments {
    mean: f64,
    sd: f64,
    mcse_mean: f64,
    mcse_sd: f64,
}

#[derive(Deserialize)]
struct Reference {
    variables: BTreeMap<String, Moments>,
}

impl Moments {
    fn of(draws: &Draws, label: &str) -> Self {
        let chains = draws.element(label).unwrap();
        let [mean, sd, mcse_mean, mcse_sd] = [mean, sd, mcse_mean, mcse_sd].map(|it| it(&chains).unwrap());
        Self { mean, sd, mcse_mean, mcse_sd }
    }

    /// The average of independent estimates.
    fn pooled(runs: &[Self]) -> Self {
        let count = runs.len() as f64;
        let average = |field: fn(&Self) -> f64| runs.iter().map(field).sum::<f64>() / count;
        Self {
            mean: average(|run| run.mean),
            sd: average(|run| run.sd),
            mcse_mean: (average(|run| run.mcse_mean.powi(2)) / count).sqrt(),
            mcse_sd: (average(|run| run.mcse_sd.powi(2)) / count).sqrt(),
        }
    }

    /// The larger error of the mean and the sd, in combined standard errors.
    fn error(self, reference: Self) -> f64 {
        let of_mean = (self.mean - reference.mean).abs() / self.mcse_mean.hypot(reference.mcse_mean);
        of_mean.max((self.sd - reference.sd).abs() / self.mcse_sd.hypot(reference.mcse_sd))
    }
}

/// Prints the worst error of the estimates, and returns it as a failure if it is too large.
fn judge(run: &str, estimates: &[Moments], reference: &Reference) -> Option<String> {
    let errors = reference.variables.iter().zip(estimates).map(|((label, &known), it)| (label, it.error(known)));
    let (label, worst) = errors.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    let line = format!("{run}: `{label}` is off by {worst:.1} standard errors");
    println!("{line}");
    (worst > TOLERANCE || worst.is_nan()).then_some(line)
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn default_runs_converge_and_match_the_references() {
    let directory = Path::new(&env::var_os("PRIORWISE_REFERENCE").unwrap()).join("posteriordb");
    let seeds: u64 = env::var("PRIORWISE_SEEDS").map_or(1, |count| count.parse().unwrap());
    let prefix = env::var("PRIORWISE_POSTERIOR").unwrap_or_default();
    let chosen: Vec<_> = models::REFERENCED.into_iter().filter(|(name, _)| name.starts_with(&prefix)).collect();
    assert!(seeds > 0 && !chosen.is_empty(), "there is nothing to run");
    let mut failures = Vec::new();
    for (name, build) in chosen {
        let file = std::fs::read(directory.join(format!("reference/{name}.json"))).unwrap();
        let reference: Reference = serde_json::from_slice(&file).unwrap();
        let model = build(&Data::read(&directory, name).unwrap()).unwrap();
        let mut runs: Vec<Vec<Moments>> = Vec::new();
        for seed in 1..=seeds {
            let run = format!("{name}, seed {seed}");
            let Ok(fit) = Sampling::new(&model).seed(seed).run().map_err(|it| failures.push(format!("{run}: {it}")))
            else {
                continue;
            };
            failures.extend((!fit.verdict().is_converged()).then(|| format!("{run}: {}", fit.verdict())));
            let estimates: Vec<_> = reference.variables.keys().map(|label| Moments::of(fit.draws(), label)).collect();
            failures.extend(judge(&run, &estimates, &reference));
            runs.push(estimates);
        }
        if runs.len() > 1 {
            let pool = |variable: usize| Moments::pooled(&runs.iter().map(|run| run[variable]).collect::<Vec<_>>());
            let pooled: Vec<_> = (0..reference.variables.len()).map(pool).collect();
            failures.extend(judge(&format!("{name}, pooled"), &pooled, &reference));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
