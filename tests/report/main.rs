//! Plots and the HTML report.

mod html;
mod picture;
mod robustness;
mod values;

use priorwise::draws::{Draws, Layout};
use priorwise::rand::rngs::StdRng;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::report::Plot;
use rand_distr::StandardNormal;

/// Where a value goes in the draws, with standard normal noise to make it from.
#[derive(Clone, Copy)]
struct Cell {
    column: usize,
    chain: usize,
    draw: usize,
    noise: f64,
}

fn draws_from(names: &[impl AsRef<str>], chains: usize, len: usize, mut value: impl FnMut(Cell) -> f64) -> Draws {
    let (mut rng, width) = (StdRng::seed_from_u64(1), names.len());
    let mut chain = |chain| {
        let cell = |at| Cell { column: at % width, chain, draw: at / width, noise: rng.sample(StandardNormal) };
        (0..len * width).map(cell).map(&mut value).collect()
    };
    Draws::new(Layout::scalars(names).unwrap(), (0..chains).map(&mut chain).collect()).unwrap()
}

/// Every plot of one element.
fn plots_of(draws: &Draws, label: &str) -> Vec<Plot> {
    let single = [Plot::trace, Plot::density, Plot::rank, Plot::autocorrelation].map(|plot| plot(draws, label));
    let several = [Plot::forest(draws, &[label]), Plot::pairs(draws, &[label, label])];
    single.into_iter().chain(several).map(Result::unwrap).collect()
}
