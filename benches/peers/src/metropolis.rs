//! Times Metropolis-Hastings in priorwise and in mini-mcmc on the same targets, and prints the tables.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use mini_mcmc::core::ChainRunner;
use mini_mcmc::distributions::{IsotropicGaussian, Target};
use mini_mcmc::metropolis_hastings::MetropolisHastings;
use priorwise::diagnostics::ess_bulk;
use priorwise::nalgebra::DMatrix;
use priorwise::{LogDensity, Metropolis, Sampling, Space, Support};
use rayon::ThreadPoolBuilder;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CHAINS: usize = 4;
/// The first few runs of a new pool can be much slower than the rest, and would decide a median of five.
const SEEDS: u64 = 15;

/// A Gaussian with unit variances, whose coordinates `i` and `j` have correlation `correlation^|i - j|`.
#[derive(Clone, Copy)]
struct Gaussian {
    dimension: usize,
    correlation: f64,
}

impl Gaussian {
    fn innovation_variance(&self) -> f64 {
        1.0 - self.correlation.powi(2)
    }

    /// The most efficient isotropic step: 2.38 over the root of the precision's trace (Roberts and Rosenthal, 2001).
    fn best_step(&self) -> f64 {
        let size = self.dimension as f64;
        2.38 / ((size + (size - 2.0) * self.correlation.powi(2)) / self.innovation_variance()).sqrt()
    }

    /// A point of typical size, so that neither sampler has far to go.
    fn start(&self) -> Vec<f64> {
        vec![1.0; self.dimension]
    }
}

impl Target<f64, f64> for Gaussian {
    fn unnorm_logp(&self, x: &[f64]) -> f64 {
        let innovations: f64 = x.windows(2).map(|pair| (pair[1] - self.correlation * pair[0]).powi(2)).sum();
        -0.5 * (x[0].powi(2) + innovations / self.innovation_variance())
    }
}

impl LogDensity for Gaussian {
    fn space(&self) -> Space {
        Space::new().vector("x", self.dimension, Support::Real)
    }

    fn log_prior(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.unnorm_logp(x)
    }
}

/// How long a run took, and a way to read one coordinate's draws with a column for each chain.
struct Run {
    seconds: f64,
    coordinate: Box<dyn Fn(usize) -> DMatrix<f64> + Send>,
}

fn ours(sampling: Sampling, target: &Gaussian, draws: usize, seed: u64) -> Result<Run> {
    let start = Instant::now();
    let fit = black_box(sampling.chains(CHAINS).draws(draws).start(target.start()).seed(seed).progress(false).run()?);
    let seconds = start.elapsed().as_secs_f64();
    let coordinate = move |index| fit.element(&format!("x[{}]", index + 1)).expect("the space has this coordinate");
    Ok(Run { seconds, coordinate: Box::new(coordinate) })
}

fn peer(target: &Gaussian, draws: usize, seed: u64) -> Result<Run> {
    let start = Instant::now();
    let proposal = IsotropicGaussian::new(target.best_step());
    // Its chains take consecutive seeds, so runs would otherwise share chains.
    let seed = seed * CHAINS as u64;
    let mut sampler = MetropolisHastings::new(*target, proposal, vec![target.start(); CHAINS]).seed(seed);
    let stored = black_box(sampler.run(draws, 0)?);
    let seconds = start.elapsed().as_secs_f64();
    let coordinate = move |index| DMatrix::from_fn(draws, CHAINS, |draw, chain| stored[[chain, draw, index]]);
    Ok(Run { seconds, coordinate: Box::new(coordinate) })
}

/// The median over seeds of `measure`, run in a pool of `threads` threads.
fn median(threads: usize, measure: impl Fn(u64) -> Result<f64> + Sync) -> Result<f64> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
    let mut values = pool.install(|| (1..=SEEDS).map(&measure).collect::<Result<Vec<_>>>())?;
    values.sort_by(f64::total_cmp);
    Ok(values[values.len() / 2])
}

fn steps_per_second() -> Result<()> {
    println!(
        "Millions of steps per second on a standard Gaussian: {CHAINS} chains, the same isotropic proposal, every \
         draw stored. Median of {SEEDS} seeds.\n"
    );
    println!("| Dimensions | Steps a chain | Threads | mini-mcmc | priorwise | Ratio | priorwise against one thread |");
    println!("| --: | --: | --: | --: | --: | --: | --: |");
    for (dimension, draws) in [(10, 500_000), (100, 50_000)] {
        let target = Gaussian { dimension, correlation: 0.0 };
        let millions = |run: Run| (CHAINS * draws) as f64 / run.seconds / 1e6;
        let isotropic = || Sampling::new(&target).with(Metropolis::isotropic(target.best_step())).warmup(0);
        let mut on_one_thread = None;
        for threads in [1, 2] {
            let theirs = median(threads, |seed| peer(&target, draws, seed).map(millions))?;
            let ours = median(threads, |seed| ours(isotropic(), &target, draws, seed).map(millions))?;
            let (ratio, scaling) = (ours / theirs, ours / *on_one_thread.get_or_insert(ours));
            println!("| {dimension} | {draws} | {threads} | {theirs:.2} | {ours:.2} | {ratio:.2} | {scaling:.2} |");
        }
    }
    Ok(())
}

fn ess_per_second() -> Result<()> {
    let (target, draws) = (Gaussian { dimension: 10, correlation: 0.9 }, 200_000);
    let rate = |run: Run| -> Result<f64> {
        let least = (0..target.dimension)
            .try_fold(f64::INFINITY, |least, index| ess_bulk(&(run.coordinate)(index)).map(|ess| least.min(ess)))?;
        Ok(least / run.seconds)
    };
    let theirs = median(2, |seed| rate(peer(&target, draws, seed)?))?;
    let ours = median(2, |seed| rate(ours(Sampling::new(&target).with(Metropolis::default()), &target, draws, seed)?))?;
    println!(
        "\nMinimum bulk ESS per second on a Gaussian of {} dimensions with correlations {}^|i - j|: {CHAINS} chains of \
         {draws} draws on two threads. mini-mcmc is given its best isotropic step and no warm-up. priorwise learns its \
         proposal, in a warm-up that is counted. Median of {SEEDS} seeds.\n",
        target.dimension, target.correlation
    );
    println!("| mini-mcmc | priorwise | Ratio |\n| --: | --: | --: |");
    println!("| {theirs:.0} | {ours:.0} | {:.1} |", ours / theirs);
    Ok(())
}

fn main() -> Result<()> {
    steps_per_second()?;
    ess_per_second()
}
