//! Densities, tails, quantiles and draws.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use priorwise::Stream;
use priorwise::distributions::{Beta, Family, Gamma, Normal, Poisson, StudentT, Univariate};
use priorwise::rand::SeedableRng;

fn family<F: Family<N>, const N: usize>(criterion: &mut Criterion, distribution: priorwise::Result<Univariate<F, N>>) {
    let distribution = distribution.unwrap();
    let (x, mut rng) = (distribution.quantile(0.3), Stream::seed_from_u64(1));
    let mut group = criterion.benchmark_group(distribution.to_string());
    group.bench_function("log density", |bencher| bencher.iter(|| black_box(distribution).log_density(black_box(x))));
    group.bench_function("log CDF", |bencher| bencher.iter(|| black_box(distribution).log_cdf(black_box(x))));
    group.bench_function("quantile", |bencher| bencher.iter(|| black_box(distribution).quantile(black_box(0.3))));
    group.bench_function("draw", |bencher| bencher.iter(|| black_box(distribution).draw(&mut rng)));
}

fn univariate(criterion: &mut Criterion) {
    family(criterion, Normal::new(0.0, 1.0));
    family(criterion, StudentT::new(4.0, 0.0, 1.0));
    family(criterion, Gamma::new(3.0, 2.0));
    family(criterion, Beta::new(1e5, 1e7));
    family(criterion, Poisson::new(30.0));

    let tail = Normal::new(0.0, 1.0).and_then(|normal| normal.truncated(40.0, f64::INFINITY)).unwrap();
    let mut rng = Stream::seed_from_u64(1);
    criterion.bench_function("normal above 40/draw", |bencher| bencher.iter(|| tail.draw(&mut rng)));
}

criterion_group!(benches, univariate);
criterion_main!(benches);
