//! Each back end on hand-written Gaussians, through the runner and with draws stored.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use priorwise::{Gibbs, LogDensity, Metropolis, Nuts, Sampling, Space, Support};

struct Spherical(usize);

impl LogDensity for Spherical {
    fn space(&self) -> Space {
        Space::new().vector("x", self.0, Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    }

    fn log_likelihood(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        Some(self.log_prior(x))
    }
}

fn transitions(criterion: &mut Criterion) {
    for dimension in [10, 100] {
        let plans: [(&str, Gibbs, usize, usize); 3] = [
            ("metropolis", Metropolis::isotropic(2.38 / (dimension as f64).sqrt()).into(), 0, 20_000),
            ("gibbs", Gibbs::default(), 100, 400),
            ("nuts", Nuts::default().into(), 300, 1000),
        ];
        for (name, plan, warmup, draws) in plans {
            let model = Spherical(dimension);
            let sampling = Sampling::new(&model).with(plan).chains(1).warmup(warmup).draws(draws).seed(1);
            let mut group = criterion.benchmark_group(name);
            group.throughput(Throughput::Elements((warmup + draws) as u64));
            group.bench_function(BenchmarkId::from_parameter(dimension), |bencher| {
                bencher.iter(|| sampling.run().unwrap())
            });
        }
    }
}

fn threads(criterion: &mut Criterion) {
    let sampling = Sampling::new(&Spherical(10)).with(Metropolis::isotropic(0.75)).warmup(0).draws(50_000).seed(1);
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let name = format!("four chains on {threads} threads");
        criterion.bench_function(&name, |bencher| bencher.iter(|| pool.install(|| sampling.run().unwrap())));
    }
}

criterion_group!(benches, transitions, threads);
criterion_main!(benches);
