//! Random models, and their answers by enumeration.

use priorwise::Space;
use priorwise::graphical::{BayesianNetwork, FactorGraph, Marginals};
use priorwise::math::Real;
use priorwise::rand::seq::index::sample;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::samplers::Stream;

pub const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
pub const STATES: [&str; 4] = ["0", "1", "2", "3"];
pub const BIT: [&str; 2] = ["0", "1"];

pub fn rng(seed: u64) -> Stream {
    Stream::seed_from_u64(seed)
}

/// Every joint state, with the last changing fastest.
pub fn cases(sizes: &[usize]) -> Vec<Vec<usize>> {
    let extend = |cases: Vec<Vec<usize>>, &size: &usize| {
        cases.iter().flat_map(|case| (0..size).map(move |state| [case, &[state][..]].concat())).collect()
    };
    sizes.iter().fold(vec![vec![]], extend)
}

/// Every point of a network's space, in the order of [`cases`].
pub fn points(space: &Space) -> Vec<Vec<f64>> {
    let sizes: Vec<usize> =
        space.parameters().iter().map(|parameter| parameter.support.bounds().1 as usize + 1).collect();
    cases(&sizes).iter().map(|case| case.iter().map(|&state| state as f64).collect()).collect()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(found == expected || (found - expected).abs() <= tolerance, "{found} against {expected}");
}

#[track_caller]
pub fn assert_all_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close, "{found:?} against {expected:?}");
}

#[track_caller]
pub fn assert_refused<T>(result: priorwise::Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message}");
}

/// Counts among independent draws, within 4.5 standard errors and a few more where a state is rare.
#[track_caller]
pub fn assert_frequencies(found: &[f64], expected: &[f64], ess: f64) {
    for (found, expected) in found.iter().zip(expected) {
        let rare = if *expected > 0.0 { 4.5 / ess } else { 0.0 };
        assert_close(*found, *expected, 4.5 * (expected * (1.0 - expected).abs() / ess).sqrt() + rare);
    }
}

#[track_caller]
pub fn assert_marginal_frequencies(found: &Marginals, expected: &Marginals, ess: f64) {
    found.iter().zip(expected.iter()).for_each(|(found, expected)| assert_frequencies(found.1, expected.1, ess));
}

/// A model with evidence, and the log weight of each case, worked out from the numbers it was built from.
pub struct Enumerated {
    pub graph: FactorGraph,
    pub network: Option<BayesianNetwork>,
    pub sizes: Vec<usize>,
    pub cases: Vec<(Vec<usize>, f64)>,
    pub log_total_without_evidence: f64,
}

impl Enumerated {
    /// Directed for even seeds, with zeros for two seeds in three, and with log entries of up to `spread`.
    pub fn random(seed: u64, spread: f64) -> Self {
        let rng = &mut rng(seed);
        let (is_directed, zeros) = (seed.is_multiple_of(2), [0.0, 0.15, 0.4][seed as usize % 3]);
        let sizes: Vec<usize> =
            (0..rng.random_range(1..=8)).map(|_| [1, 2, 2, 2, 2, 3, 3, 4][rng.random_range(0..8)]).collect();
        let order = sample(rng, sizes.len(), sizes.len()).into_vec();
        let (mut undirected, mut directed, mut tables) =
            (FactorGraph::builder(), BayesianNetwork::builder(), Vec::new());
        for (name, &size) in NAMES.iter().zip(&sizes) {
            (undirected, directed) =
                (undirected.variable(name, &STATES[..size]), directed.variable(name, &STATES[..size]));
        }
        for table in 0..if is_directed { sizes.len() } else { rng.random_range(0..12) } {
            let among = if is_directed { table } else { sizes.len() };
            let count = rng.random_range(0..=among.min(3));
            let mut scope: Vec<usize> = sample(rng, among, count).iter().map(|place| order[place]).collect();
            scope.extend(is_directed.then(|| order[table]));
            let cells = scope.iter().map(|&variable| sizes[variable]).product();
            let entry =
                |_| if rng.random_bool(zeros) { f64::NEG_INFINITY } else { spread * rng.random_range(-1.0..1.0) };
            let mut logs: Vec<f64> = (0..cells).map(entry).collect();
            for row in logs.chunks_mut(if is_directed { sizes[order[table]] } else { cells }) {
                row[rng.random_range(0..row.len())] = 0.0;
                let total = row.iter().copied().fold(f64::NEG_INFINITY, Real::ln_add_exp);
                row.iter_mut().filter(|_| is_directed).for_each(|log| *log = (*log - total).exp().ln());
            }
            let names: Vec<&str> = scope.iter().map(|&variable| NAMES[variable]).collect();
            match is_directed {
                true => {
                    directed = directed.table(
                        names[count],
                        &names[..count],
                        &logs.iter().map(|log| log.exp()).collect::<Vec<_>>(),
                    )
                }
                false => undirected = undirected.log_factor(&names, &logs),
            }
            tables.push((scope, logs));
        }
        let mut observed = Vec::new();
        for (variable, &size) in sizes.iter().enumerate() {
            observed.extend(rng.random_bool(0.2).then(|| (variable, rng.random_range(0..size))));
        }
        let evidence: Vec<(&str, &str)> =
            observed.iter().map(|&(variable, state)| (NAMES[variable], STATES[state])).collect();
        let network = is_directed.then(|| directed.build().unwrap().given(&evidence).unwrap());
        let graph =
            network.as_deref().cloned().unwrap_or_else(|| undirected.build().unwrap().given(&evidence).unwrap());

        let weighed = |case: Vec<usize>| {
            let cell =
                |scope: &[usize]| scope.iter().fold(0, |cell, &variable| cell * sizes[variable] + case[variable]);
            let log_weight = tables.iter().map(|(scope, logs)| logs[cell(scope)]).sum::<f64>();
            (case, log_weight)
        };
        let mut cases: Vec<_> = cases(&sizes).into_iter().map(weighed).collect();
        let log_total_without_evidence = cases.iter().map(|case| case.1).fold(f64::NEG_INFINITY, Real::ln_add_exp);
        cases.retain(|(case, _)| observed.iter().all(|&(variable, state)| case[variable] == state));
        Self { graph, network, sizes, cases, log_total_without_evidence }
    }

    pub fn log_total(&self) -> f64 {
        self.cases.iter().map(|case| case.1).fold(f64::NEG_INFINITY, Real::ln_add_exp)
    }

    /// Whether there is anything to sample.
    pub fn is_random(&self) -> bool {
        self.cases.len() > 1 && self.log_total().is_finite()
    }

    pub fn joint(&self, scope: &[usize]) -> Vec<f64> {
        let (mut joint, total) =
            (vec![0.0; scope.iter().map(|&variable| self.sizes[variable]).product()], self.log_total());
        for (case, log_weight) in &self.cases {
            joint[scope.iter().fold(0, |cell, &variable| cell * self.sizes[variable] + case[variable])] +=
                (log_weight - total).exp();
        }
        joint
    }
}

/// The chest clinic of Lauritzen and Spiegelhalter (1988).
pub fn asia() -> BayesianNetwork {
    let tables: [(&str, &[&str], &[f64]); 8] = [
        ("asia", &[], &[0.01]),
        ("tub", &["asia"], &[0.05, 0.01]),
        ("smoke", &[], &[0.5]),
        ("lung", &["smoke"], &[0.1, 0.01]),
        ("bronc", &["smoke"], &[0.6, 0.3]),
        ("either", &["lung", "tub"], &[1.0, 1.0, 1.0, 0.0]),
        ("xray", &["either"], &[0.98, 0.05]),
        ("dysp", &["bronc", "either"], &[0.9, 0.8, 0.7, 0.1]),
    ];
    let builder = tables.into_iter().fold(BayesianNetwork::builder(), |builder, (node, parents, yes)| {
        let rows: Vec<f64> = yes.iter().flat_map(|&yes| [yes, 1.0 - yes]).collect();
        builder.variable(node, &["yes", "no"]).table(node, parents, &rows)
    });
    builder.build().unwrap()
}

/// Binary variables `x0`, `x1`, ... on a square grid, with this table on every edge.
pub fn grid(side: usize, table: [f64; 4]) -> FactorGraph {
    let names: Vec<String> = (0..side * side).map(|site| format!("x{site}")).collect();
    let mut builder = FactorGraph::builder();
    for (site, name) in names.iter().enumerate() {
        builder = builder.variable(name, &BIT);
        for neighbour in [(site % side > 0).then(|| site - 1), site.checked_sub(side)].into_iter().flatten() {
            builder = builder.factor(&[&names[neighbour], name], &table);
        }
    }
    builder.build().unwrap()
}
