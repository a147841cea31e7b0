//! Writes the files of draws that the scripts beside it read.
//!
//! `files fits FOLDER` samples a small model twice. `files series FOLDER DRAWS VARIABLES` writes four AR(1) chains.

use std::error::Error;
use std::path::Path;

use priorwise::draws::{Draws, Layout, Role};
use priorwise::rand::rngs::StdRng;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::{LogDensity, Metropolis, Nuts, Sampling, Space, Support};

/// Independent normals, each with a mean of its own, so that no reader can swap two elements unseen.
struct Distinct;

impl LogDensity for Distinct {
    fn space(&self) -> Space {
        Space::new().scalar("sigma", Support::Positive).vector("v", 2, Support::Real).matrix("m", 2, 3, Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        x.iter().zip(1..).map(|(x, position)| -0.5 * (x - 3.0 * f64::from(position)).powi(2)).sum()
    }

    fn log_likelihood(&self, _: &[f64]) -> f64 {
        0.0
    }
}

fn write_fits(folder: &Path) -> Result<(), Box<dyn Error>> {
    let sampling = || Sampling::new(&Distinct).seed(1).draws(500);
    let nuts = sampling().with(Nuts::default()).run()?;
    let metropolis = sampling().with(Metropolis::default()).thin(3).run()?;
    for (name, fit) in [("nuts", nuts), ("metropolis", metropolis)] {
        fit.write_stan_csv(folder.join(name))?;
        fit.write_csv(folder.join(format!("{name}.csv")))?;
        let summary = fit.summary();
        let means: serde_json::Value = summary.rows().iter().map(|row| (row.name.clone(), row.mean)).collect();
        std::fs::write(folder.join(format!("{name}.json")), means.to_string())?;
    }
    Ok(())
}

fn write_series(folder: &Path, len: usize, width: usize) -> Result<(), Box<dyn Error>> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut chain = || {
        let mut state = vec![0.0; width];
        let mut step = |index: usize| {
            state[index % width] = 0.5 * state[index % width] + rng.random::<f64>() - 0.5;
            state[index % width]
        };
        (0..len * width).map(&mut step).collect()
    };
    let layout = Layout::new([("lp__".into(), vec![], Role::Statistic), ("x".into(), vec![width - 1], Role::Unknown)])?;
    Ok(Draws::new(layout, (0..4).map(|_| chain()).collect())?.write_stan_csv(folder)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [task, folder] if task == "fits" => write_fits(folder.as_ref()),
        [task, folder, len, width] if task == "series" => write_series(folder.as_ref(), len.parse()?, width.parse()?),
        _ => Err("usage: files fits FOLDER, or files series FOLDER DRAWS VARIABLES".into()),
    }
}
