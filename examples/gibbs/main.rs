//! Gibbs sampling that plans itself.
//!
//! ```text
//! cargo run --release --example gibbs                              # all five, until converged
//! cargo run --release --example gibbs -- NAME                      # pumps, coal, chicks, faithful or cars
//! cargo run --release --example gibbs -- NAME SEED DRAWS FILE.csv  # a run of fixed length, timed and written
//! ```

mod models;

use std::error::Error;
use std::time::Instant;

use priorwise::{Gibbs, Sampling};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| arguments.first().is_none_or(|chosen| chosen == name);
    if !matches!(arguments.len(), 0 | 1 | 4) || !models::EXAMPLES.iter().any(|example| is_chosen(example.0)) {
        return Err("usage: gibbs [pumps|coal|chicks|faithful|cars [SEED DRAWS FILE.csv]]".into());
    }
    for (name, example) in models::EXAMPLES.into_iter().filter(|example| is_chosen(example.0)) {
        let started = Instant::now();
        let model = example()?;
        let sampling = Sampling::new(&model).with(Gibbs::default());
        if let [_, seed, draws, file] = &arguments[..] {
            let fit = sampling.seed(seed.parse()?).draws(draws.parse()?).run()?;
            println!("seconds={}", started.elapsed().as_secs_f64());
            fit.write_csv(file)?;
        } else {
            println!("# {name}\n\n{}\n\n{}\n", Gibbs::default().plan(&model)?, sampling.seed(1).run()?.summary());
        }
    }
    Ok(())
}
