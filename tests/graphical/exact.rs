//! Exact queries.

use priorwise::graphical::{BayesianNetwork, FactorGraph};
use priorwise::rand::RngExt;
use priorwise::rand::seq::index::sample;

use crate::oracle::*;

#[test]
fn every_query_matches_enumeration() {
    let mut impossible = 0;
    for seed in 0..900 {
        // The widest spread puts products, and for undirected graphs single entries, beyond an f64.
        let model = Enumerated::random(
            seed,
            [2.0, 2.0, 30.0, 300.0, if seed % 2 == 0 { 300.0 } else { 3000.0 }][seed as usize % 5],
        );
        let (graph, total) = (&model.graph, model.log_total());
        if total == f64::NEG_INFINITY {
            assert!(graph.marginals().is_err() && graph.log_evidence().is_err(), "seed {seed}");
            assert!(graph.most_probable().is_err() && graph.joint(&["a"]).is_err(), "seed {seed}");
            impossible += 1;
            continue;
        }
        assert_close(graph.log_partition().unwrap(), total, 1e-10);
        assert_close(graph.log_evidence().unwrap(), total - model.log_total_without_evidence, 1e-10);
        for (variable, (_, marginal)) in graph.marginals().unwrap().iter().enumerate() {
            assert_all_close(marginal, &model.joint(&[variable]), 1e-10);
        }

        let rng = &mut rng(seed);
        let count = rng.random_range(0..=model.sizes.len());
        let scope = sample(rng, model.sizes.len(), count).into_vec();
        let names: Vec<&str> = scope.iter().map(|&variable| NAMES[variable]).collect();
        assert_all_close(graph.joint(&names).unwrap().probabilities(), &model.joint(&scope), 1e-10);

        let (explanation, largest) =
            (graph.most_probable().unwrap(), model.cases.iter().map(|case| case.1).fold(f64::MIN, f64::max));
        let (_, log_weight) = model.cases.iter().find(|case| case.0 == explanation.states()).unwrap();
        assert_close(*log_weight, largest, 1e-10);
        assert_close(graph.log_weight(explanation.states()).unwrap(), largest, 1e-10);
        assert_close(explanation.log_probability(), largest - total, 1e-10);
    }
    assert!((20..450).contains(&impossible), "{impossible}");
}

#[test]
fn exact_and_ancestral_draws_have_the_joint_distribution() {
    const DRAWS: usize = 4000;
    let frequencies = |draws: &mut dyn Iterator<Item = Vec<usize>>, sizes: &[usize]| {
        let mut shares = vec![0.0; sizes.iter().product()];
        let cell = |draw: Vec<usize>| draw.iter().zip(sizes).fold(0, |cell, (state, size)| cell * size + state);
        draws.take(DRAWS).for_each(|draw| shares[cell(draw)] += 1.0 / DRAWS as f64);
        shares
    };
    for seed in 0..40 {
        let (model, rng) = (Enumerated::random(seed, [1.0, 300.0][usize::from(seed >= 30)]), &mut rng(seed));
        let scope: Vec<usize> = (0..model.sizes.len().min(3)).collect();
        let (sizes, expected) = (&model.sizes[..scope.len()], model.joint(&scope));
        if model.is_random() {
            assert_frequencies(
                &frequencies(&mut model.graph.posterior_draws(rng).unwrap(), sizes),
                &expected,
                DRAWS as f64,
            );
        }
        if let Some(network) = model.network.filter(|_| model.cases.len() == model.sizes.iter().product::<usize>()) {
            assert_frequencies(
                &frequencies(&mut std::iter::repeat_with(|| network.simulate(rng)), sizes),
                &expected,
                DRAWS as f64,
            );
        }
    }
}

#[test]
fn impossible_evidence_is_an_error() {
    let network = asia().given(&[("either", "yes"), ("lung", "no"), ("tub", "no")]).unwrap();
    assert_refused(network.marginals(), "the evidence has probability 0: `tub = no`, `lung = no` and `either = yes`");
    assert_refused(network.log_evidence(), "the evidence has probability 0");
    assert_refused(network.most_probable(), "the evidence has probability 0");
}

#[test]
fn thousands_of_findings_that_cancel_do_not_underflow() {
    let names: Vec<String> = (0..20_000).map(|child| format!("x{child}")).collect();
    let root = BayesianNetwork::builder().variable("root", &BIT).table("root", &[], &[0.25, 0.75]);
    let builder = names
        .iter()
        .fold(root, |builder, name| builder.variable(name, &BIT).table(name, &["root"], &[0.9, 0.1, 0.1, 0.9]));
    let evidence: Vec<(&str, &str)> =
        names[..10_000].iter().enumerate().map(|(child, name)| (name.as_str(), BIT[child / 5000])).collect();
    let network = builder.build().unwrap().given(&evidence).unwrap();
    assert_close(network.log_evidence().unwrap(), 5000.0 * 0.09_f64.ln(), 1e-7);
    assert_all_close(network.marginals().unwrap().of("x19999").unwrap(), &[0.3, 0.7], 1e-8);
}

#[test]
fn a_lattice_is_solved_and_a_wider_one_refused() {
    let marginals = grid(14, [2.0, 1.0, 1.0, 2.0]).marginals().unwrap();
    marginals.iter().for_each(|(_, marginal)| assert_all_close(marginal, &[0.5, 0.5], 1e-10));
    let wide = grid(60, [2.0, 1.0, 1.0, 2.0]);
    assert_refused(wide.marginals(), "cells over");
    assert_refused(wide.log_partition(), "Gibbs");
}

#[test]
fn a_query_of_a_wide_directed_network_needs_only_ancestors() {
    let roots: Vec<String> = (0..50).map(|root| format!("r{root}")).collect();
    let mut builder = BayesianNetwork::builder();
    for (index, first) in roots.iter().enumerate() {
        builder = builder.variable(first, &BIT).parents(first, &[]);
        for second in &roots[..index] {
            let child = format!("{first}{second}");
            builder = builder.variable(&child, &BIT).table(
                &child,
                &[first, second],
                &[1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0],
            );
        }
    }
    let network = builder.build().unwrap().given(&[("r1r0", "0")]).unwrap();
    assert_refused(network.marginals(), "too wide");
    assert_close(network.joint(&["r0", "r2r1"]).unwrap().probability(&["0", "1"]).unwrap(), 1.0 / 6.0, 1e-12);
    assert_close(network.log_evidence().unwrap(), 0.75_f64.ln(), 1e-12);
}

#[test]
fn answers_print_as_tables() {
    let graph = FactorGraph::builder().variable("a", &["off", "on"]).factor(&["a"], &[1.0, 3.0]).build().unwrap();
    assert_eq!(graph.marginals().unwrap().to_string().lines().last(), Some("a            on       0.7500"));
    assert_eq!(graph.joint(&["a"]).unwrap().to_string().lines().last(), Some("on        0.7500"));
    assert_eq!(graph.most_probable().unwrap().state("a").unwrap(), "on");
}
