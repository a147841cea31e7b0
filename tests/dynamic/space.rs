//! Spatial priors against dense algebra.

use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::{LogDensity, Result};

use crate::{assert_draws_follow_the_density, assert_refused, assert_same};

/// A lattice of 6 by 5, a lone area and a pair.
fn edges() -> Vec<[usize; 2]> {
    let across = (0..30).filter(|area| area % 6 != 5).map(|area| [area, area + 1]);
    across.chain((0..24).map(|area| [area + 6, area])).chain([[31, 32], [32, 31]]).collect()
}

fn map() -> Neighbours {
    let [first, second] = [0, 1].map(|side| Vec::from_iter(edges().iter().map(|edge| edge[side])));
    Neighbours::new(33, &first, &second).unwrap()
}

fn adjacency() -> DMatrix<f64> {
    DMatrix::from_fn(33, 33, |a, b| f64::from(edges().contains(&[a, b]) || edges().contains(&[b, a])))
}

#[test]
fn the_intrinsic_prior_is_scaled_normalised_and_sums_to_zero() -> Result<()> {
    let inverse = (DMatrix::from_diagonal(&adjacency().column_sum()) - adjacency()).pseudo_inverse(1e-9).unwrap();
    let (map, part) = (map(), |area: usize| area.clamp(29, 31) - 29);
    let known = [(inverse.diagonal().rows(0, 30).map(f64::ln).mean()).exp(), 1.0, 0.25];
    assert!(
        map.scaling_factors().len() == 3 && map.scaling_factors().iter().zip(known).all(|(a, b)| (a - b).abs() < 1e-12)
    );

    let model = Model::build(|m| _ = map.intrinsic(m, "phi"))?;
    let entry = |a, b| inverse[(a, b)] / known[part(a)] + f64::from(part(a) == part(b)) / [30.0, 1.0, 2.0][part(a)];
    let dense = Model::build(|m| {
        _ = m.param("x", MultivariateNormal::new(0.0, DMatrix::from_fn(33, 33, |a, b| entry(a.min(b), a.max(b)))))
    })?;
    let draws = Simulation::new(&model).seed(1).draws(20).prior()?;
    for row in draws.rows() {
        let (free, phi) = row.split_at(33);
        assert!((model.log_density(free) - dense.log_density(free)).abs() < 1e-9);
        assert!(
            phi[..30].iter().sum::<f64>().abs() < 1e-12 && phi[30] == free[30] && (phi[31] + phi[32]).abs() < 1e-12
        );
    }
    assert_eq!(draws.len(), 20);
    Ok(())
}

#[test]
fn the_proper_prior_has_its_precision() {
    let x = Vec::from_iter([0.8, 1.3].into_iter().chain((0..33).map(|area| f64::from(area + 1).sin())));
    let known = |x: Expr| {
        let degrees = DMatrix::from_diagonal(&adjacency().column_sum().map(|degree| degree.max(1.0)));
        let factor = ((Expr::from(degrees) - x.at(0) * Expr::from(adjacency())) / x.at(1).square()).cholesky();
        Normal::new(0.0, 1.0).log_density(factor.transpose().matmul(x.slice(2..))).sum() + factor.diagonal().ln().sum()
    };
    assert_same(&x, |x| map().proper(x.at(0), x.at(1)).log_density(x.slice(2..)), known, 1e-12);
}

#[test]
fn draws_follow_the_density() {
    assert_draws_follow_the_density(|m| _ = map().intrinsic(m, "x"));
    assert_draws_follow_the_density(|m| _ = m.param("x", map().proper(0.9, 2.0)));
    assert_draws_follow_the_density(|m| {
        _ = m.param("x", SparseNormal::new([1.0, 5.0], &[[0, 0], [1, 1], [0, 1], [1, 1]], [2.0, 1.0, -1.0, 1.0]))
    });
}

#[test]
fn mistakes_are_named() {
    assert!(Neighbours::new(3, &[0, 2], &[1, 3]).unwrap_err().to_string().contains("edge 2 joins 2 and 3"));
    assert_refused(|m| m.param("x", map().proper(1.5, 1.0)), "not positive definite");
    assert_refused(|m| m.param("x", SparseNormal::new(0.0, &[[0, 0], [9, 0]], [1.0, 0.1])), "diagonal");
}
