//! Default runs on twelve posteriors of posteriordb against its reference answers.
//!
//! `PRIORWISE_SEEDS=20` runs seeds 1 to 20, and `PRIORWISE_POSTERIOR=garch` only the names that start so.
//! Over many seeds an sd in irt_2pl may fail: a run that misses a heavy tail understates its MCSE too.

#[expect(dead_code, reason = "the further posteriors have no reference")]
#[path = "../../examples/posteriordb/models/mod.rs"]
mod models;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use models::Data;
use priorwise::diagnostics::{mcse_mean, mcse_sd, mean, sd};
use priorwise::draws::Draws;
use priorwise::{Closures, Metropolis, Sampling, Space, Support};
use serde::Deserialize;

/// The most combined Monte Carlo standard errors by which an estimate may miss the reference.
const TOLERANCE: f64 = 5.3;

#[derive(Clone, Copy, Debug, Deserialize)]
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

fn directory() -> PathBuf {
    Path::new(&env::var_os("PRIORWISE_REFERENCE").unwrap()).join("posteriordb")
}

fn seeds() -> u64 {
    env::var("PRIORWISE_SEEDS").map_or(1, |count| count.parse().unwrap())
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
    let (directory, seeds) = (directory(), seeds());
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

/// With the effects integrated out there is no funnel, so a plain random walk gives an independent answer.
#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn the_scale_of_the_poisson_mixed_model_matches_that_with_its_effects_integrated_out() {
    let (name, build) = models::REFERENCED.into_iter().find(|(name, _)| name.starts_with("GLMM")).unwrap();
    let data = Data::read(&directory(), name).unwrap();
    let (years, counts) = (data.vector("year").unwrap(), data.vector("C").unwrap());
    let log_likelihood = |x: &[f64]| {
        let of_year = |(&year, &count): (&f64, &f64)| {
            let log_rate = x[..4].iter().rev().fold(0.0, |sum, coefficient| sum * year + coefficient);
            let offset = 1.0 - count.ln();
            let log_mass = |log_rate: f64| count * (log_rate + offset) - log_rate.exp();
            let effects = (-12..=12).map(|step| 0.5 * f64::from(step));
            effects.map(|z| (log_mass(log_rate + x[4] * z) - 0.5 * z * z).exp()).sum::<f64>().ln()
        };
        years.iter().zip(counts).map(of_year).sum()
    };
    let space = Space::new().vector("beta", 4, Support::Real).scalar("sigma", Support::Interval(0.0, 5.0));
    let integrated = Closures::new(space, |_| 0.0, log_likelihood);
    let walk = Sampling::new(&integrated).with(Metropolis::default()).start(vec![4.3, 1.2, 0.1, -0.2, 0.04]);
    let right = Moments::of(&walk.draws(25_000 * seeds() as usize).seed(1).run().unwrap(), "sigma");

    let model = build(&data).unwrap();
    let run = |seed| Moments::of(&Sampling::new(&model).seed(seed).run().unwrap(), "sigma");
    let ours = Moments::pooled(&(1..=seeds()).map(run).collect::<Vec<_>>());
    println!("integrated out: {right:.5?}\ndefault runs: {ours:.5?}");
    assert!(ours.error(right) < TOLERANCE);
}
