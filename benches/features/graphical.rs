//! Networks, lattices and hidden Markov models, all generated.

use priorwise::distributions::Normal;
use priorwise::graphical::{
    BaumWelch, BayesianNetwork, BoltzmannFit, BoltzmannMachine, Counts, HiddenMarkovModel, Lattice, NetworkMeanField,
};
use priorwise::rand::seq::index::sample;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::{Result, Sampling, Stream};

use crate::Timer;

/// Nodes of three states, each with two parents among the `reach` before it.
fn banded(nodes: usize, reach: usize) -> Result<BayesianNetwork> {
    let mut rng = Stream::seed_from_u64(1);
    let names: Vec<String> = (0..nodes).map(|node| format!("x{node}")).collect();
    let mut builder = BayesianNetwork::builder();
    for (node, name) in names.iter().enumerate() {
        let chosen = sample(&mut rng, node.min(reach), node.min(2));
        let parents: Vec<&str> = chosen.iter().map(|back| names[node - 1 - back].as_str()).collect();
        let row = |_| {
            let (first, second) = (0.5 * rng.random::<f64>(), 0.5 * rng.random::<f64>());
            [first, second, 1.0 - first - second]
        };
        let table: Vec<f64> = (0..3_usize.pow(parents.len() as u32)).flat_map(row).collect();
        builder = builder.variable(name, &["a", "b", "c"]).table(name, &parents, &table);
    }
    builder.build()
}

pub fn networks() -> Result<()> {
    let input = |(nodes, reach)| {
        let network = banded(nodes, reach)?;
        Ok((format!("{nodes} nodes"), (network.to_bif()?, network)))
    };
    let inputs = [(20, 5), (300, 12), (10_000, 5)].map(input);
    let timer = Timer::new("Bayesian network", inputs)?;
    timer.row("Read BIF", |(text, _)| BayesianNetwork::from_bif(text));
    timer.row("All marginals", |(_, network)| network.marginals());
    timer.row("Most probable explanation", |(_, network)| network.most_probable());
    timer.row("d-separation", |(_, network)| network.d_separated(&["x0"], &["x19"], &["x10"]));
    timer.row("Simulate and learn from 1,000 cases", |(_, network)| {
        let (mut counts, mut rng) = (Counts::new(network), Stream::seed_from_u64(1));
        (0..1000).try_for_each(|_| counts.add_numbered(&network.simulate(&mut rng)))?;
        counts.posterior(1.0)
    });
    timer.row("Gibbs, 4 chains of 200 draws", |(_, network)| Sampling::new(network).draws(200).seed(1).run());
    Ok(())
}

pub fn lattices() -> Result<()> {
    let input = |side| {
        let lattice = BoltzmannMachine::ising(Lattice::Open(side, side), 0.3, 0.1)?;
        let mut rng = Stream::seed_from_u64(1);
        let mut case = || (0..side * side).map(|_| rng.random_range(0..2)).collect::<Vec<usize>>();
        Ok((format!("{side} x {side}"), (lattice, (0..500).map(|_| case()).collect::<Vec<_>>())))
    };
    let timer = Timer::new("Ising lattice", [input(4), input(14)])?;
    timer.row("Exact partition function", |(lattice, _)| lattice.log_partition());
    timer.row("Gibbs, until converged", |(lattice, _)| Sampling::new(lattice).seed(1).run());
    timer.row("Mean field", |(lattice, _)| NetworkMeanField::default().seed(1).fit(lattice));
    timer.row("Pseudo-likelihood from 500 cases", |(lattice, cases)| {
        BoltzmannFit::pseudo_likelihood().fit(lattice, cases)
    });
    Ok(())
}

pub fn chains() -> Result<()> {
    let with_means = |low, high| {
        let emissions = vec![Normal::new(low, 1.0)?, Normal::new(high, 1.0)?];
        HiddenMarkovModel::new(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]], emissions)
    };
    let (model, guess) = (with_means(0.0, 2.0)?, with_means(-1.0, 1.0)?);
    let input = |steps| Ok((format!("{steps} steps"), model.simulate(steps, &mut Stream::seed_from_u64(1))?.1));
    let inputs = [input(1000), input(1_000_000)];
    let timer = Timer::new("Hidden Markov model, 2 states", inputs)?;
    timer.row("Smoothing", |observations| model.smooth(observations));
    timer.row("Viterbi", |observations| model.viterbi(observations));
    timer.row("Baum-Welch", |observations| BaumWelch::default().fit(&guess, observations));
    Ok(())
}
