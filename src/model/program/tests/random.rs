//! Seeded random graphs, which meet the rules in combinations that no one thought of.

use priorwise_samplers::Shape::{Scalar, Vector};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Traced, groups, noise};
use crate::model::Expr;

const GROUPS: usize = 5;

/// One more smooth and moderate node, with `len` elements or one.
fn grow(rng: &mut StdRng, pool: &[Expr], short: Expr, len: usize) -> Expr {
    let [a, b, c] = [(); 3].map(|()| pool[pool.len() - 1 - rng.random_range(0..pool.len()) / rng.random_range(1..3)]);
    let (seed, number) = (rng.random_range(0..3), [-1.0, 0.0, 0.5, 1.0, 1.5][rng.random_range(0..5)]);
    let indicator = || Expr::from(noise(seed, len)).greater(0.0);
    let scalar = a.mean();
    match rng.random_range(0..26) {
        0 | 1 => a + b,
        2 => a - b,
        3 | 4 => (a * b) * 0.5,
        5 => -a * number + number,
        6 => a / (b.square() + 1.0).sqrt(),
        7 => a / b.tanh().exp(),
        8 => a.square().ln_1p(),
        9 => a.logistic(),
        10 => a.logistic().ln(),
        11 => a.ln_add_exp(b),
        12 => indicator().weigh(a),
        13 => indicator().select(a, b),
        14 => scalar,
        15 => scalar * b,
        16 => (a - noise(seed, len)).square().mean().ln_1p(),
        17 => short.gather(&groups(seed, len, GROUPS)),
        18 => (short * scalar).gather(&groups(seed, len, GROUPS)) * noise(seed + 3, len),
        19 => a.broadcast(len).gather(&groups(seed, len, len)),
        20 => a.at(seed as usize % a.len()),
        21 => a.broadcast(len).cumulative_sum() / len,
        22 => Expr::concat([a.broadcast(len).slice(1..), b.mean()]),
        23 => Expr::from(noise(seed, len * GROUPS)).reshape((len, GROUPS)).matmul(short * scalar),
        24 => short.at(0).greater(number - 0.5).weigh(b),
        _ => (a * indicator() - b * number + c).mean(),
    }
}

#[test]
fn random_graphs_keep_their_values_and_gradients() {
    for seed in 0..1500 {
        let mut rng = StdRng::seed_from_u64(seed);
        let len = [2, 3, 7, 40, 270][seed as usize % 5];
        let traced = Traced::new([Scalar, Vector(GROUPS), Vector(len)], |[scalar, short, long]| {
            let mut pool = vec![long, noise(7, len).into(), scalar];
            for _ in 0..rng.random_range(2..16) {
                pool.push(grow(&mut rng, &pool, short, len));
            }
            pool.iter().rev().take(3).map(|term| if rng.random() { term.mean() } else { term.square().mean() }).sum()
        });
        traced.check_at(&format!("seed {seed}"), &noise(seed, traced.dimension));
    }
}
