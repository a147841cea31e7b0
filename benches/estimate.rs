//! The time of each point estimate and approximation on a logistic regression, of PSIS, and of the evidence.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use priorwise::conjugate::{NormalInverseGamma, NormalMeanVariance};
use priorwise::estimate::{Annealing, Bridge, Loo, Smc};
use priorwise::samplers::psis::Psis;
use priorwise::{FullRank, LaplaceMethod, LogDensity, Map, MeanField, Pathfinder, Sampling, Space, Support};

const COLUMNS: usize = 8;

/// Each row is multiplied by 1 for a success and by -1 for a failure.
struct Logistic(Vec<[f64; COLUMNS]>);

impl Logistic {
    fn margins(&self, beta: &[f64]) -> impl Iterator<Item = f64> {
        self.0.iter().map(move |row| row.iter().zip(beta).map(|(x, beta)| x * beta).sum())
    }
}

impl LogDensity for Logistic {
    fn space(&self) -> Space {
        Space::new().vector("beta", COLUMNS, Support::Real)
    }

    fn log_prior(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn log_likelihood(&self, beta: &[f64]) -> f64 {
        self.margins(beta).map(|margin| -(-margin).exp().ln_1p()).sum()
    }

    fn gradient(&self, beta: &[f64], gradient: &mut [f64]) -> Option<f64> {
        for (row, margin) in self.0.iter().zip(self.margins(beta)) {
            let miss = 1.0 / (1.0 + margin.exp());
            gradient.iter_mut().zip(row).for_each(|(slope, x)| *slope += miss * x);
        }
        Some(self.log_likelihood(beta))
    }
}

fn methods(criterion: &mut Criterion) {
    let row = |row: usize| std::array::from_fn(|column| 0.1 + ((row * (column + 1)) as f64).sin());
    let model = Logistic((0..200).map(row).collect());
    let mut group = criterion.benchmark_group("logistic regression, 200 rows and 8 columns");
    group.bench_function("MAP", |bencher| bencher.iter(|| Map::default().seed(1).fit(&model).unwrap()));
    group.bench_function("Laplace", |bencher| bencher.iter(|| LaplaceMethod::default().seed(1).fit(&model).unwrap()));
    group.bench_function("Pathfinder", |bencher| bencher.iter(|| Pathfinder::default().seed(1).fit(&model).unwrap()));
    group.bench_function("mean-field", |bencher| bencher.iter(|| MeanField::default().seed(1).fit(&model).unwrap()));
    group.bench_function("full-rank", |bencher| bencher.iter(|| FullRank::default().seed(1).fit(&model).unwrap()));
}

fn psis(criterion: &mut Criterion) {
    let log_ratios: Vec<f64> = (0..4000).map(|draw| -0.5 * f64::from(draw * 1237 % 4000 + 1).ln()).collect();
    criterion.bench_function("PSIS, 4,000 draws", |bencher| bencher.iter(|| Psis::new(black_box(&log_ratios), 1.0)));
}

fn comparison(criterion: &mut Criterion) {
    let values: Vec<f64> = (0..200).map(|row| f64::from(row).sin()).collect();
    let model = NormalMeanVariance::new(NormalInverseGamma::new(0.0, 1.0, 2.0, 2.0).unwrap()).observe(&values).unwrap();
    let fit = Sampling::new(&model).draws(1000).seed(1).run().unwrap();
    let mut group = criterion.benchmark_group("Gaussian mean and variance, 200 rows");
    group.sample_size(10);
    group.bench_function("SMC", |bencher| bencher.iter(|| Smc::default().seed(1).fit(&model).unwrap()));
    group.bench_function("annealing", |bencher| bencher.iter(|| Annealing::default().seed(1).fit(&model).unwrap()));
    group.bench_function("bridge", |bencher| bencher.iter(|| Bridge::default().seed(1).fit(&model, &fit).unwrap()));
    group.bench_function("PSIS-LOO", |bencher| bencher.iter(|| Loo::of(&model, &fit).unwrap()));
}

criterion_group!(benches, methods, psis, comparison);
criterion_main!(benches);
