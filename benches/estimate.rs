//! The time of each point estimate and approximation on a logistic regression, and of PSIS.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use priorwise::samplers::psis::Psis;
use priorwise::{FullRank, LaplaceMethod, LogDensity, Map, MeanField, Pathfinder, Space, Support};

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

criterion_group!(benches, methods, psis);
criterion_main!(benches);
