//! Sums over rows that do not depend on the number of threads.

use priorwise::run::{gradient_over_rows, sum_over_rows};
use priorwise::{Closures, Metropolis, Sampling, Space, Support};

#[test]
fn every_row_counts_once() {
    for rows in [0, 1, 4095, 4096, 4097, 10_001, 200_003] {
        let total = (0..rows).sum::<usize>() as f64;
        assert_eq!(sum_over_rows(rows, |rows| rows.sum::<usize>() as f64), total);
        let mut gradient = [1.0; 3];
        let value = gradient_over_rows(rows, &mut gradient, |rows, gradient| {
            rows.clone().for_each(|row| gradient[row % 3] += 1.0);
            rows.sum::<usize>() as f64
        });
        assert_eq!((value, gradient), (total, [2, 1, 0].map(|extra| (1 + (rows + extra) / 3) as f64)));
    }
}

#[test]
fn draws_are_the_same_on_any_number_of_threads() {
    let y: Vec<f64> = (0..20_000).map(|index| f64::from(index).sin()).collect();
    let likelihood = |x: &[f64]| sum_over_rows(y.len(), |rows| y[rows].iter().map(|y| -(y - x[0]).powi(2)).sum());
    let model = Closures::new(Space::new().scalar("mu", Support::Real), |_| 0.0, likelihood);
    let sampling = Sampling::new(&model).with(Metropolis::default()).chains(2).warmup(100).draws(100).seed(1);
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| sampling.run().unwrap())
    });
    assert_eq!(one.draws(), three.draws());
}
