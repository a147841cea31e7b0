//! Exact inference, Gibbs and the hidden Markov recursions, on generated models.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use priorwise::Sampling;
use priorwise::distributions::Normal;
use priorwise::graphical::{
    BayesianNetwork, BoltzmannMachine, HiddenMarkovModel, Lattice, NetworkMeanField, Trellis, TrellisGradient,
};
use priorwise::rand::seq::index::sample;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::samplers::Stream;

/// Nodes of three states, each with two parents among the `reach` before it.
fn banded(nodes: usize, reach: usize) -> priorwise::Result<BayesianNetwork> {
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

fn networks(criterion: &mut Criterion) {
    for (nodes, reach) in [(20, 5), (300, 12), (10_000, 5)] {
        let network = banded(nodes, reach).unwrap();
        criterion.bench_function(&format!("marginals/{nodes} nodes"), |b| b.iter(|| network.marginals().unwrap()));
    }
    let network = banded(300, 12).unwrap();
    let text = network.to_bif().unwrap();
    criterion.bench_function("most probable/300 nodes", |b| b.iter(|| network.most_probable().unwrap()));
    criterion.bench_function("read BIF/300 nodes", |b| b.iter(|| BayesianNetwork::from_bif(&text).unwrap()));
}

fn lattices(criterion: &mut Criterion) {
    let small = BoltzmannMachine::ising(Lattice::Open(12, 12), 0.3, 0.1).unwrap();
    criterion.bench_function("Ising/partition function, 12 x 12", |b| b.iter(|| small.log_partition().unwrap()));
    let large = BoltzmannMachine::ising(Lattice::Periodic(32, 32), 0.3, 0.1).unwrap();
    let sampling = Sampling::new(&large).chains(1).warmup(0).draws(1000).seed(1).progress(false);
    criterion.bench_function("Ising/1,000 sweeps, 32 x 32", |b| b.iter(|| sampling.run().unwrap()));
    let mean_field = NetworkMeanField::default().restarts(1).seed(1);
    criterion.bench_function("Ising/mean field, 32 x 32", |b| b.iter(|| mean_field.fit(&large).unwrap()));
}

fn chains(criterion: &mut Criterion) {
    const STEPS: usize = 100;
    let mut rng = Stream::seed_from_u64(1);
    for states in [2, 3, 4, 8] {
        let uniform = vec![1.0 / states as f64; states * states];
        let log_emissions: Vec<f64> = (0..STEPS * states).map(|_| -5.0 * rng.random::<f64>()).collect();
        let trellis = Trellis { initial: &uniform[..states], transition: &uniform, log_emissions: &log_emissions };
        let mut scratch = vec![0.0; Trellis::scratch_len(STEPS, states)];
        let mut parts = [states, states * states, STEPS * states].map(|len| vec![0.0; len]);
        criterion.bench_function(&format!("HMM/gradient, {STEPS} steps of {states} states"), |b| {
            b.iter(|| {
                let [initial, transition, log_emissions] = &mut parts;
                black_box(trellis).gradient(&mut scratch, TrellisGradient { initial, transition, log_emissions })
            })
        });
    }
    let emissions = vec![Normal::new(0.0, 1.0).unwrap(), Normal::new(2.0, 1.0).unwrap()];
    let model = HiddenMarkovModel::new(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]], emissions).unwrap();
    let (_, observations) = model.simulate(1_000_000, &mut rng).unwrap();
    criterion.bench_function("HMM/smooth, 1e6 steps", |b| b.iter(|| model.smooth(&observations).unwrap()));
    criterion.bench_function("HMM/Viterbi, 1e6 steps", |b| b.iter(|| model.viterbi(&observations).unwrap()));
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = networks, lattices, chains
}
criterion_main!(benches);
