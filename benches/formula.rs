//! Thirteen regressions from their formulas, beside the same models written by hand.
//!
//! `PRIORWISE_REFERENCE=DIR cargo bench --bench formula [NAME...]`. The formula's time includes reading its columns
//! from the table.

#[path = "../examples/multilevel/models.rs"]
mod models;

use std::path::PathBuf;
use std::time::Instant;

use priorwise::table::Table;
use priorwise::{Fit, Regression, Sampling};

/// Each model runs on more seeds until it has had this long, and this many.
const EFFORT: (f64, u64) = (3.0, 3);

fn main() -> models::Result<()> {
    let Some(folder) = std::env::var_os("PRIORWISE_REFERENCE") else { return Err("set PRIORWISE_REFERENCE".into()) };
    let (folder, wanted) = (
        PathBuf::from(folder).join("multilevel"),
        Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench")),
    );
    println!(
        "| Model | Seeds | By hand, s | Formula, s | Ratio of times | Ratio for each evaluation |\n|---|--:|--:|--:|--:|--:|"
    );
    for name in models::FORMULAS
        .map(|it| it.0)
        .into_iter()
        .filter(|name| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        let reference: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join(name).with_extension("json"))?)?;
        let [formula, family] = ["formula", "family"].map(|key| reference[key].as_str().unwrap_or_default());
        let (by_hand, table) =
            (models::Regression::read(&folder, name)?, Table::read(folder.join(name).with_extension("csv"))?);
        let (began, mut seed, mut runs) = (Instant::now(), 0, [Vec::new(), Vec::new()]);
        while seed < EFFORT.1 || began.elapsed().as_secs_f64() < EFFORT.0 {
            seed += 1;
            for (side, runs) in runs.iter_mut().enumerate() {
                let start = Instant::now();
                let model = if side == 0 {
                    by_hand.model(true)
                } else {
                    Regression::new(formula, &table).family(family).model()
                }?;
                let fit: Fit = Sampling::new(&model).seed(seed).draws(1000).run()?;
                runs.push([1.0, (fit.evaluations() as f64).recip()].map(|unit| start.elapsed().as_secs_f64() * unit));
            }
        }
        let median = |side: usize, measure: usize| {
            let mut values = Vec::from_iter(runs[side].iter().map(|run| run[measure]));
            *values.select_nth_unstable_by(runs[side].len() / 2, f64::total_cmp).1
        };
        let [of_times, of_each] = [0, 1].map(|measure| median(1, measure) / median(0, measure));
        println!("| {name} | {seed} | {:.4} | {:.4} | {of_times:.2} | {of_each:.2} |", median(0, 0), median(1, 0));
    }
    Ok(())
}
