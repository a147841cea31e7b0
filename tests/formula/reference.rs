//! Thirteen multilevel models on real data, from their formulas, against long runs of other samplers.
//!
//! `PRIORWISE_SEEDS=10` runs seeds 1 to 10. Without it, there is one.

use std::env;
use std::path::PathBuf;

use priorwise::Regression;
use priorwise::diagnostics::{mcse_mean, mcse_sd};
use priorwise::table::Table;
use serde_json::Value;

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn formulas_match_the_references() -> priorwise::Result<()> {
    let folder = PathBuf::from(env::var_os("PRIORWISE_REFERENCE").unwrap()).join("multilevel");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "json")));
    assert_eq!(files.len(), 13);
    for path in files {
        let reference: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
        let [formula, family] = ["formula", "family"].map(|key| reference[key].as_str().unwrap());
        let (table, mut worst) = (Table::read(path.with_extension("csv"))?, 0.0_f64);
        for seed in 1..=env::var("PRIORWISE_SEEDS").map_or(1, |count| count.parse().unwrap()) {
            let fit = Regression::new(formula, &table).family(family).seed(seed).run()?;
            assert_eq!(fit.coefficients().len(), reference["variables"].as_object().unwrap().len());
            for own in fit.coefficients() {
                let (chains, known) =
                    (fit.element(&own.name)?, |key: &str| reference["variables"][&own.name][key].as_f64().unwrap());
                let of_mean =
                    (own.estimate - known("mean")).abs() / mcse_mean(&chains).unwrap().hypot(known("mcse_mean"));
                let of_sd = (own.sd.unwrap() - known("sd")).abs() / mcse_sd(&chains).unwrap().hypot(known("mcse_sd"));
                worst = worst.max(of_mean).max(of_sd);
            }
        }
        println!("{formula}: {worst:.1} standard errors at worst");
        assert!(worst < 5.3);
    }
    Ok(())
}
