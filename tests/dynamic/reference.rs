//! The examples on real data.
//!
//! `PRIORWISE_SEEDS=5` runs seeds 1 to 5. Without it, there is one.

#[path = "../../examples/dynamic/models.rs"]
mod models;

use std::env;
use std::path::PathBuf;

use priorwise::Sampling;
use priorwise::diagnostics::{mcse_mean, mcse_sd, sd};
use priorwise::model::Neighbours;
use priorwise::table::StanData;
use serde_json::Value;

fn folder() -> PathBuf {
    PathBuf::from(env::var_os("PRIORWISE_REFERENCE").unwrap()).join("dynamic")
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn default_runs_converge_and_match_any_reference() -> priorwise::Result<()> {
    let folder = folder();
    let reference: Value =
        serde_json::from_str(&std::fs::read_to_string(folder.join("reference.json")).unwrap()).unwrap();
    let mut compared = 0;
    for (name, example) in models::EXAMPLES {
        for seed in 1..=env::var("PRIORWISE_SEEDS").map_or(1, |count| count.parse().unwrap()) {
            let fit = Sampling::new(&example(&folder)?)
                .seed(seed)
                .run()
                .unwrap_or_else(|error| panic!("{name}, seed {seed}: {error}"));
            for (label, known) in reference[name].as_object().into_iter().flatten().filter(|it| it.1.is_object()) {
                let chains = label
                    .strip_prefix("ln ")
                    .map_or_else(|| fit.element(label), |label| Ok(fit.element(label)?.map(f64::ln)))?;
                let known = |key: &str| known[key].as_f64().unwrap();
                let of_mean = (chains.mean() - known("mean")) / mcse_mean(&chains).unwrap().hypot(known("mcse_mean"));
                let of_sd = (sd(&chains).unwrap() - known("sd")) / mcse_sd(&chains).unwrap().hypot(known("mcse_sd"));
                assert!(
                    of_mean.abs().max(of_sd.abs()) < 5.3,
                    "{name}, seed {seed}: `{label}` is off by {of_mean} and {of_sd}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared >= 12);
    Ok(())
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn the_scaling_of_new_york_is_the_published_one() -> priorwise::Result<()> {
    let data = StanData::read(folder().join("traffic_accident_nyc.json"))?;
    let map = Neighbours::new(data.integer("N")?, &data.indices("node1")?, &data.indices("node2")?)?;
    let (own, known) = (map.scaling_factors(), data.number("scaling_factor")?);
    assert!(own.len() == 1 && (own[0] / known - 1.0).abs() < 1e-4, "{own:?}");
    Ok(())
}
