//! Fits one model of change in time or space, or of latent classes, by a default run.

mod models;

use std::time::Instant;

use priorwise::Sampling;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let names = models::EXAMPLES.map(|it| it.0).join("|");
    let usage = format!("usage: dynamic DATA_DIR {names} [--seed N] [--draws N] [--out FILE.csv]");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, name, options @ ..] = &arguments[..] else { return Err(usage.into()) };
    let (_, example) = models::EXAMPLES.iter().find(|it| it.0 == name).ok_or(&*usage)?;
    let (mut seed, mut draws, mut out) = (1, None, None);
    for option in options.chunks(2) {
        match option {
            [name, value] if name == "--seed" => seed = value.parse()?,
            [name, value] if name == "--draws" => draws = Some(value.parse()?),
            [name, value] if name == "--out" => out = Some(value),
            _ => return Err(usage.into()),
        }
    }
    let start = Instant::now();
    let model = example(folder.as_ref())?;
    let fit = draws.into_iter().fold(Sampling::new(&model).seed(seed), Sampling::draws).run()?;
    let seconds = start.elapsed().as_secs_f64();
    out.map(|out| fit.write_csv(out)).transpose()?;
    println!("{fit}\nevaluations={}\nseconds={seconds}", fit.evaluations());
    Ok(())
}
