//! Building networks, separation, and networks as densities.

use priorwise::graphical::{BayesianNetwork, FactorGraph, MarkovNetwork};
use priorwise::math::Real;
use priorwise::rand::seq::index::sample;
use priorwise::{Block, LogDensity};

use crate::oracle::*;

#[test]
fn faulty_networks_are_refused_by_name() {
    let bits =
        || BayesianNetwork::builder().variable("a", &BIT).variable("b", &BIT).variable("c", &BIT).parents("a", &["b"]);
    let with_b = |table: &[f64]| bits().parents("c", &[]).table("b", &["c"], table).build();
    assert_refused(with_b(&[0.5, 0.5, 0.0, 0.0]), "the row (1) of `b` sums to 0");
    assert_refused(with_b(&[0.5, 0.6, 0.5, 0.5]), "the row (0) of `b` sums to 1.1");
    assert_refused(with_b(&[1.5, -0.5, 0.5, 0.5]), "holds -0.5");
    assert_refused(with_b(&[f64::NAN, 0.5, 0.5, 0.5]), "holds NaN");
    assert_refused(with_b(&[0.5, 0.5]), "needs 4 entries, but has 2");
    assert_refused(bits().parents("b", &["c"]).parents("c", &["b"]).build(), "`b` is its own ancestor");
    assert_refused(bits().parents("b", &["b"]).build(), "`b` is listed twice");
    assert_refused(bits().parents("b", &[]).build(), "`c` has no table");
    assert_refused(bits().parents("a", &[]).build(), "`a` has two tables");
    assert_refused(bits().parents("b", &["z"]).build(), "no variable is named `z`");
    assert_refused(bits().variable("a", &BIT).build(), "`a` is declared twice");
    assert_refused(bits().variable("d", &[]).build(), "`d` has no states");
    assert_refused(bits().variable("d", &["x", "x"]).build(), "the state `x` twice");

    let factor = |entries: &[f64]| FactorGraph::builder().variable("a", &BIT).factor(&["a"], entries).build();
    assert_refused(factor(&[0.0, 0.0]), "`a` is zero everywhere");
    for entry in [-1.0, f64::NAN, f64::INFINITY] {
        assert_refused(factor(&[1.0, entry]), "`a` is negative, NaN or out of range at (1)");
    }
    assert_refused(asia().given(&[("tub", "maybe")]), "`tub` has no state `maybe`; it has `yes` and `no`");
    assert_refused(asia().given(&[("tub", "yes"), ("tub", "no")]), "both `yes` and `no`");
    assert_refused(asia().log_weight(&[2; 8]), "`asia` has states 0 to 1, but not 2");
}

#[test]
fn d_separation_is_conditional_independence_in_random_tables() {
    let mut outcomes = [0, 0];
    // These seeds give directed networks with no zeros.
    for seed in (0..6000).step_by(6) {
        let model = Enumerated::random(seed, 2.0);
        if model.sizes.len() < 4 || model.sizes.contains(&1) || model.cases.len() < model.sizes.iter().product() {
            continue;
        }
        for query in 0..9 {
            let scope = sample(&mut rng(seed + query), model.sizes.len(), 2 + query as usize % 3).into_vec();
            let names: Vec<&str> = scope.iter().map(|&variable| NAMES[variable]).collect();
            let (given, pair) = names.split_at(names.len() - 2);
            let (rows, columns) = (model.sizes[scope[given.len()]], model.sizes[scope[given.len() + 1]]);
            let has_rank_one = |table: &[f64]| {
                (0..table.len()).all(|cell| {
                    (table[cell] * table[0] / (table[cell % columns] * table[cell - cell % columns]) - 1.0).abs()
                        < 1e-11
                })
            };
            let is_independent = model.joint(&scope).chunks(rows * columns).all(has_rank_one);
            assert_eq!(
                model.network.as_ref().unwrap().d_separated(&pair[..1], &pair[1..], given).unwrap(),
                is_independent,
                "seed {seed}"
            );
            outcomes[usize::from(is_independent)] += 1;
        }
    }
    assert!(outcomes[0] > 30 && outcomes[1] > 30, "{outcomes:?}");
    assert!(asia().d_separated(&["tub"], &["smoke"], &[]).unwrap());
    assert!(!asia().d_separated(&["tub"], &["smoke"], &["xray"]).unwrap());
}

#[test]
fn undirected_separation_needs_every_path_cut() {
    let square: MarkovNetwork = grid(2, [2.0, 1.0, 1.0, 2.0]);
    assert!(!square.separated(&["x0"], &["x3"], &["x1"]).unwrap());
    assert!(square.separated(&["x0"], &["x3"], &["x1", "x2"]).unwrap());
    assert_refused(square.separated(&["x0"], &["x3"], &["x0"]), "`x0` is listed twice");
}

#[test]
fn the_density_has_a_normalised_prior_and_consistent_blocks() {
    for seed in 0..60 {
        let model = Enumerated::random(seed, 2.0);
        let (graph, space) = (&model.graph, model.graph.space());
        if !model.is_random() {
            continue;
        }
        let sizes: Vec<usize> =
            space.parameters().iter().map(|parameter| parameter.support.bounds().1 as usize + 1).collect();
        let points = points(&space);
        assert_close(points.iter().map(|x| graph.log_prior(x)).fold(f64::NEG_INFINITY, Real::ln_add_exp), 0.0, 1e-12);
        for (x, (_, log_weight)) in points.iter().zip(&model.cases) {
            assert_close(graph.log_density(x), *log_weight, 1e-12);
            assert_close(graph.log_prior(x) + graph.log_likelihood(x), *log_weight, 1e-12);
        }
        // Neighbouring points in one chunk differ only in the last two variables.
        let last = sizes.len().saturating_sub(2)..sizes.len();
        let block = Block::of(&space, last.clone());
        for chunk in points.chunks(sizes[last].iter().product()) {
            let rests: Vec<f64> = chunk
                .iter()
                .map(|x| graph.log_density(x) - graph.block_log_density(&block, x))
                .filter(|rest| rest.is_finite())
                .collect();
            rests.iter().for_each(|rest| assert_close(*rest, rests[0], 1e-12));
        }

        let (mut prior, mut x, rng) = (graph.prior().unwrap(), vec![0.0; sizes.len()], &mut rng(seed));
        let zeros = (0..2000).filter(|_| prior.draw(rng, &mut x).is_ok() && x[sizes.len() - 1] == 0.0).count();
        let expected: f64 = points.iter().filter(|x| x[sizes.len() - 1] == 0.0).map(|x| graph.log_prior(x).exp()).sum();
        assert_frequencies(&[zeros as f64 / 2000.0], &[expected], 2000.0);
    }
}

#[test]
fn any_names_become_distinct_identifiers() {
    let names = ["a b", "a_b", "a-b", "2nd", "", "lp__", "log_weight", "μ", "a_b_2"];
    let graph =
        names.iter().fold(FactorGraph::builder(), |builder, name| builder.variable(name, &BIT)).build().unwrap();
    graph.space().validate().unwrap();
    let labels: Vec<String> = graph.space().labels().collect();
    assert_eq!(labels, ["a_b_3", "a_b", "a_b_4", "v2nd", "v", "lp__v", "log_weight_2", "μ", "a_b_2"]);
}
