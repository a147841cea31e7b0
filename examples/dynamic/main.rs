//! Fits one model of change in time or space by a default run.

mod models;

use std::time::Instant;

use priorwise::Sampling;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let usage = format!("usage: dynamic DATA_DIR {} [SEED]", models::EXAMPLES.map(|it| it.0).join("|"));
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, name, rest @ ..] = &arguments[..] else { return Err(usage.into()) };
    let (_, example) = models::EXAMPLES.iter().find(|it| it.0 == name).ok_or(usage)?;
    let (seed, start) = (rest.first().map_or(Ok(1), |seed| seed.parse())?, Instant::now());
    let fit = Sampling::new(&example(folder.as_ref())?).seed(seed).run()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{fit}\nevaluations={}\nseconds={seconds}", fit.evaluations());
    Ok(())
}
