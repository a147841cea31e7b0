//! The time of one planned Gibbs sweep: on each example, and as a mixture's labels grow tenfold.

#[path = "../examples/gibbs/models.rs"]
mod models;

use criterion::{Bencher, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use priorwise::Gibbs;
use priorwise::distributions::Normal;
use priorwise::model::Model;
use priorwise::samplers::kernel::Warmup;
use priorwise::samplers::random::streams;
use priorwise::samplers::{Chain, Weights};

/// Hands `measure` the timing of one sweep, of a chain whose programs are already compiled.
fn with_sweep(model: &Model, measure: impl FnOnce(&mut dyn FnMut(&mut Bencher<'_>))) {
    let (sweep, rng) = (Gibbs::default().plan(model).unwrap(), streams(1).next().unwrap());
    let mut chain = Chain::new(&sweep, None, Weights::POSTERIOR, Warmup::default(), rng).unwrap();
    chain.step().unwrap();
    measure(&mut |bencher| bencher.iter(|| chain.step().unwrap()));
}

fn examples(criterion: &mut Criterion) {
    for (name, example) in models::EXAMPLES {
        with_sweep(&example().unwrap(), |time| _ = criterion.bench_function(&format!("sweep/{name}"), time));
    }
}

fn labels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("labels");
    group.sample_size(10);
    let (noise, mut rng) = (Normal::new(0.0, 6.0).unwrap(), streams(2).next().unwrap());
    for count in [100_000, 1_000_000] {
        let values: Vec<f64> = (0..count).map(|row| [55.0, 80.0, 80.0][row % 3] + noise.draw(&mut rng)).collect();
        group.throughput(Throughput::Elements(count as u64));
        let id = BenchmarkId::from_parameter(count);
        with_sweep(&models::mixture(&values).unwrap(), |time| _ = group.bench_function(id, time));
    }
    group.finish();
}

criterion_group!(benches, examples, labels);
criterion_main!(benches);
