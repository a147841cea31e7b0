//! Blocked Gibbs through the ordinary runner.

use priorwise::diagnostics::{Criteria, ess_mean};
use priorwise::graphical::{BayesianNetwork, BoltzmannMachine, FactorGraph, Lattice, NetworkGibbs};
use priorwise::nalgebra::DMatrix;
use priorwise::samplers::Weights;
use priorwise::samplers::chain::Chain;
use priorwise::samplers::gibbs::Enumerate;
use priorwise::samplers::kernel::Warmup;
use priorwise::{Error, Fit, Gibbs, LogDensity, Sampling};

use crate::oracle::*;

const ESS: f64 = 2000.0;

fn sampling(graph: &FactorGraph) -> Sampling<'_> {
    Sampling::new(graph).seed(1).criteria(Criteria { min_ess: ESS, ..Criteria::default() })
}

fn in_blocks(graph: &FactorGraph, most_cells: usize) -> priorwise::Result<Fit> {
    sampling(graph).with(NetworkGibbs::new(graph).most_cells(most_cells)).run()
}

#[track_caller]
fn assert_right(graph: &FactorGraph, fit: priorwise::Result<Fit>) {
    assert_marginal_frequencies(&graph.frequencies(&fit.unwrap()).unwrap(), &graph.marginals().unwrap(), ESS);
}

#[test]
fn zeros_do_not_trap_the_chain() {
    let xor = BayesianNetwork::builder()
        .variable("a", &BIT)
        .variable("b", &BIT)
        .variable("xor", &BIT)
        .parents("a", &[])
        .parents("b", &[])
        .table("xor", &["a", "b"], &[1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0]);
    for network in
        [xor.build().unwrap().given(&[("xor", "0")]).unwrap(), asia(), asia().given(&[("xray", "yes")]).unwrap()]
    {
        assert_right(&network, sampling(&network).run());
        // Too small for the whole of `asia`, and large enough for `either` and its parents.
        assert_right(&network, in_blocks(&network, 14));
    }
}

#[test]
fn random_models_are_right_or_not_converged_at_any_block_size() {
    let mut converged = 0;
    for seed in 0..90 {
        let model = Enumerated::random(seed, 1.5);
        match in_blocks(&model.graph, [0, 12, 40, 1000][seed as usize / 6 % 4]) {
            Err(Error::NotConverged(fit)) => {
                assert!(fit.verdict().to_string().contains("may be trapped"), "seed {seed}: {fit}")
            }
            Err(fault) => assert!(!model.is_random(), "seed {seed}: {fault}"),
            fit => {
                assert_right(&model.graph, fit);
                converged += 1;
            }
        }
    }
    assert!(converged > 40, "{converged}");
}

#[test]
fn a_chain_that_may_be_trapped_is_not_converged_even_if_all_chains_agree() {
    let equal = grid(5, [1.0, 0.0, 0.0, 2.0]);
    let sampler = NetworkGibbs::new(&equal).most_cells(16);
    assert_refused(sampling(&equal).with(sampler.clone()).start([0.0; 25]).run(), "may be trapped");
    let fit = sampling(&equal).with(sampler).start([0.0; 25]).draws(1000).run().unwrap();
    assert!(!fit.verdict().is_converged());
}

#[test]
fn zeros_that_leave_every_variable_a_safe_state_need_no_large_block() {
    let hard_core = grid(5, [1.0, 1.0, 1.0, 0.0]);
    assert_right(&hard_core, in_blocks(&hard_core, 16));
}

#[test]
fn a_cold_lattice_visits_both_phases_in_proportion() {
    let lattice = BoltzmannMachine::ising(Lattice::Periodic(5, 5), 0.8, 0.02).unwrap();
    assert_right(&lattice, sampling(&lattice).with(NetworkGibbs::new(&lattice).most_cells(0)).start([0.0; 25]).run());
}

#[test]
fn starts_are_possible_and_dispersed_even_where_exact_inference_is_not() {
    for graph in [grid(4, [1.0, 0.0, 0.0, 1.0]), grid(30, [1.0, 1.0, 1.0, 0.0])] {
        let (rng, mut x) = (&mut rng(1), vec![0.0; graph.space().len()]);
        let mut start = |_| {
            graph.start(rng, &mut x).unwrap().unwrap();
            assert!(graph.log_density(&x).is_finite());
            x.clone()
        };
        let first = start(0);
        assert!((0..30).map(start).any(|other| other != first));
    }
}

#[test]
fn the_users_own_blocks_are_left_to_the_user() {
    let network = asia().given(&[("dysp", "yes")]).unwrap();
    assert_right(&network, sampling(&network).with(Gibbs::default().block(["smoke"], Enumerate)).run());
}

#[test]
fn faults_are_named() {
    let (network, other) = (asia().given(&[("either", "yes"), ("lung", "no"), ("tub", "no")]).unwrap(), asia());
    assert_refused(Sampling::new(&network).run(), "the evidence has probability 0");
    assert_refused(Sampling::new(&other).with(NetworkGibbs::new(&network)).run(), "another model");
}

#[test]
fn a_tempered_chain_samples_the_tempered_density() {
    const STEPS: usize = 4000;
    for model in (0..30).map(|seed| Enumerated::random(seed, 1.5)).filter(Enumerated::is_random) {
        let graph = &model.graph;
        let sweep = Gibbs::default().plan(graph).unwrap();
        let mut chain = Chain::new(&sweep, None, Weights::tempered(0.1), Warmup::default(), rng(1)).unwrap();
        let start = chain.point().unconstrained.clone();
        chain.relocate(&start, Weights::tempered(0.4));
        let is_zero = |_, _| {
            chain.step().unwrap();
            f64::from(chain.point().natural[0] == 0.0)
        };
        let zeros = DMatrix::from_fn(STEPS, 1, is_zero);

        let weigh = |x: &Vec<f64>| (graph.log_prior(x) + 0.4 * graph.log_likelihood(x)).exp();
        let points = points(&graph.space());
        let expected =
            points.iter().filter(|x| x[0] == 0.0).map(weigh).sum::<f64>() / points.iter().map(weigh).sum::<f64>();
        let ess = ess_mean(&zeros).unwrap_or(STEPS as f64);
        assert!(ess > 400.0, "{ess}");
        assert_frequencies(&[zeros.mean()], &[expected], ess);
    }
}
