//! Boltzmann machines and Ising lattices.

use priorwise::graphical::{BoltzmannFit, BoltzmannMachine, Lattice, Units};
use priorwise::math::Real;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;

use crate::oracle::*;

fn random_machine(units: Units, size: usize) -> BoltzmannMachine {
    let rng = &mut rng(size as u64);
    let upper =
        DMatrix::from_fn(size, size, |row, column| if row < column { rng.random_range(-0.7..0.7) } else { 0.0 });
    let biases: Vec<f64> = (0..size).map(|_| rng.random_range(-0.5..0.5)).collect();
    BoltzmannMachine::dense(units, &biases, &(&upper + upper.transpose())).unwrap()
}

fn draws(machine: &BoltzmannMachine, count: usize) -> Vec<Vec<usize>> {
    machine.posterior_draws(&mut rng(1)).unwrap().take(count).collect()
}

#[test]
fn the_partition_function_matches_enumeration() {
    for (units, values) in [(Units::Bits, [0.0, 1.0]), (Units::Spins, [-1.0, 1.0])] {
        let machine = random_machine(units, 10);
        let log_weight = |case: &Vec<usize>| {
            let pairs = machine
                .couplings()
                .iter()
                .map(|&(first, second, weight)| weight * values[case[first]] * values[case[second]]);
            machine.biases().iter().zip(case).map(|(bias, &state)| bias * values[state]).chain(pairs).sum::<f64>()
        };
        assert_close(
            machine.log_partition().unwrap(),
            cases(&[2; 10]).iter().map(log_weight).reduce(Real::ln_add_exp).unwrap(),
            1e-10,
        );
    }
    let ring = BoltzmannMachine::ising(Lattice::Periodic(1, 7), 0.4, 0.0).unwrap();
    assert_close(
        ring.log_partition().unwrap(),
        ((2.0 * 0.4_f64.cosh()).powi(7) + (2.0 * 0.4_f64.sinh()).powi(7)).ln(),
        1e-12,
    );
    let frozen = BoltzmannMachine::ising(Lattice::Open(3, 4), 1000.0, 0.0).unwrap();
    assert_close(frozen.log_partition().unwrap(), 17_000.0 + 2.0_f64.ln(), 1e-9);
}

#[test]
fn no_nearby_machine_has_a_larger_objective_than_the_fit() {
    let log_likelihood = |machine: &BoltzmannMachine, cases: &[Vec<usize>]| {
        cases.iter().map(|case| machine.log_weight(case).unwrap()).sum::<f64>()
            - cases.len() as f64 * machine.log_partition().unwrap()
    };
    let log_pseudo_likelihood = |machine: &BoltzmannMachine, cases: &[Vec<usize>]| {
        let conditional = |case: &Vec<usize>, unit: usize| {
            let mut flipped = case.clone();
            flipped[unit] ^= 1;
            -(machine.log_weight(&flipped).unwrap() - machine.log_weight(case).unwrap()).softplus()
        };
        cases.iter().flat_map(|case| (0..case.len()).map(move |unit| conditional(case, unit))).sum::<f64>()
    };
    for (units, is_exact, penalty) in
        [(Units::Bits, true, 0.0), (Units::Spins, true, 3.0), (Units::Bits, false, 3.0), (Units::Spins, false, 0.0)]
    {
        let truth = random_machine(units, 4);
        let cases = draws(&truth, 500);
        let method = if is_exact { BoltzmannFit::likelihood() } else { BoltzmannFit::pseudo_likelihood() };
        let fitted = method.penalty(penalty).fit(&truth, &cases).unwrap();
        let objective = |machine: &BoltzmannMachine| {
            let weights = machine.biases().iter().copied().chain(machine.couplings().iter().map(|coupling| coupling.2));
            let fit = if is_exact { log_likelihood(machine, &cases) } else { log_pseudo_likelihood(machine, &cases) };
            fit - 0.5 * penalty * weights.map(Real::square).sum::<f64>()
        };
        for (term, step) in (0..10).flat_map(|term| [(term, -1e-5), (term, 1e-5)]) {
            let (mut biases, mut couplings) = (fitted.biases().to_vec(), fitted.couplings().to_vec());
            *if term < 4 { &mut biases[term] } else { &mut couplings[term - 4].2 } += step;
            assert!(objective(&BoltzmannMachine::new(units, &biases, &couplings).unwrap()) < objective(&fitted));
        }
    }
}

#[test]
fn a_lattice_has_one_coupling_and_one_field_to_recover() {
    let truth = BoltzmannMachine::ising(Lattice::Open(6, 6), 0.3, -0.1).unwrap();
    let cases = draws(&truth, 1000);
    for method in [BoltzmannFit::likelihood(), BoltzmannFit::pseudo_likelihood()] {
        let fitted = method.fit(&truth, &cases).unwrap();
        assert!(fitted.couplings().iter().all(|coupling| coupling.2 == fitted.couplings()[0].2));
        // Each estimate has an error of about one over the root of the number of spins seen, or less.
        assert_all_close(&[fitted.couplings()[0].2, fitted.biases()[35]], &[0.3, -0.1], 4.5 / 36_000.0_f64.sqrt());
    }
}

#[test]
fn data_with_no_finite_maximum_is_refused() {
    for units in [Units::Bits, Units::Spins] {
        let pair = BoltzmannMachine::new(units, &[0.0; 2], &[(0, 1, 0.0)]).unwrap();
        for (method, copies) in [BoltzmannFit::likelihood(), BoltzmannFit::pseudo_likelihood()]
            .into_iter()
            .flat_map(|method| [(method, 1), (method, 3000)])
        {
            let mut cases = [[0, 0], [1, 1], [0, 1]].repeat(copies);
            assert_refused(method.fit(&pair, &cases), "no finite maximum");
            assert!(method.penalty(1.0).fit(&pair, &cases).is_ok());
            cases.push([1, 0]);
            let log_odds_ratio =
                method.fit(&pair, &cases).unwrap().couplings()[0].2 * if units == Units::Bits { 1.0 } else { 4.0 };
            assert_close(log_odds_ratio, (copies as f64).ln(), 1e-4);
            assert_refused(method.fit(&pair, &[[0, 2]]), "case 1: `s2` has states 0 to 1");
        }
    }
}

#[test]
fn faulty_machines_are_refused() {
    let coupled = |couplings: &[(usize, usize, f64)]| BoltzmannMachine::new(Units::Bits, &[0.0; 2], couplings);
    assert_refused(coupled(&[(0, 0, 1.0)]), "must join two of units 0 to 1");
    assert_refused(coupled(&[(0, 2, 1.0)]), "must join two of units 0 to 1");
    assert_refused(coupled(&[(0, 1, 1.0), (1, 0, 1.0)]), "already coupled");
    assert_refused(coupled(&[(0, 1, f64::NAN)]), "out of range");
    assert_refused(BoltzmannMachine::dense(Units::Bits, &[0.0; 2], &DMatrix::identity(2, 2)), "zero diagonal");
    assert_refused(BoltzmannMachine::ising(Lattice::Open(0, usize::MAX), 1.0, 0.0), "at least one unit");
    assert_refused(BoltzmannMachine::ising(Lattice::Open(usize::MAX, 2), 1.0, 0.0), "over the limit");
}
