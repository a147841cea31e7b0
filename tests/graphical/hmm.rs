//! Hidden Markov models against a sum over all paths.

use priorwise::distributions::{Bernoulli, Categorical, Exponential, Normal, Poisson};
use priorwise::graphical::{BaumWelch, HiddenMarkovModel, Reestimate};
use priorwise::math::Real;

use crate::oracle::*;

fn normals(means: &[f64], sd: f64) -> Vec<Normal> {
    means.iter().map(|&mean| Normal::new(mean, sd).unwrap()).collect()
}

#[test]
fn every_query_matches_enumeration() {
    let dense = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]];
    let left_to_right = [[0.7, 0.3, 0.0], [0.0, 0.6, 0.4], [0.0, 0.0, 1.0]];
    for (initial, transition, sd) in
        [([0.2, 0.5, 0.3], dense, 1.0), ([1.0, 0.0, 0.0], left_to_right, 1.0), ([0.5, 0.5, 0.0], left_to_right, 0.02)]
    {
        let model = HiddenMarkovModel::new(&initial, &transition, normals(&[0.0, 1.0, 2.0], sd)).unwrap();
        let observations = [0.5, 2.1, 0.1, -0.3, 1.5];
        let log_joint = |path: &Vec<usize>| {
            let moves = path.windows(2).map(|pair| transition[pair[0]][pair[1]].ln());
            let emissions = path.iter().zip(observations).map(|(&state, x)| model.emissions()[state].log_density(x));
            initial[path[0]].ln() + moves.chain(emissions).sum::<f64>()
        };
        let log_total = |paths: &[Vec<usize>]| paths.iter().map(log_joint).reduce(Real::ln_add_exp).unwrap();
        let share = |paths: &[Vec<usize>], step: usize, state: usize| {
            let total = log_total(paths);
            paths.iter().filter(|path| path[step] == state).map(|path| (log_joint(path) - total).exp()).sum::<f64>()
        };
        let paths = cases(&[3; 5]);
        assert_close(model.log_likelihood(&observations).unwrap(), log_total(&paths), 1e-10);
        let (filtered, smoothed) = (model.filter(&observations).unwrap(), model.smooth(&observations).unwrap());
        for (step, state) in (0..15).map(|cell| (cell / 3, cell % 3)) {
            assert_close(filtered[(step, state)], share(&cases(&vec![3; step + 1]), step, state), 1e-10);
            assert_close(smoothed[(step, state)], share(&paths, step, state), 1e-10);
        }
        let (best, log_probability) = model.viterbi(&observations).unwrap();
        assert_close(log_probability, paths.iter().map(log_joint).fold(f64::MIN, f64::max), 1e-10);
        assert_close(log_probability, log_joint(&best), 1e-10);

        let (mut shares, total) = (vec![0.0; paths.len()], log_total(&paths));
        for path in model.posterior_paths(&observations, &mut rng(1)).unwrap().take(20_000) {
            shares[path.iter().fold(0, |cell, state| 3 * cell + state)] += 1.0 / 20_000.0;
        }
        assert_frequencies(
            &shares,
            &paths.iter().map(|path| (log_joint(path) - total).exp()).collect::<Vec<_>>(),
            20_000.0,
        );
    }
}

#[test]
fn a_million_simulated_steps_are_decoded_and_are_a_fixed_point_of_baum_welch() {
    let model = HiddenMarkovModel::new(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]], normals(&[0.0, 20.0], 1.0)).unwrap();
    let (states, observations) = model.simulate(1_000_000, &mut rng(1)).unwrap();
    assert!(model.viterbi(&observations).unwrap().0 == states);
    assert!(model.posterior_paths(&observations, &mut rng(2)).unwrap().next().unwrap() == states);
    let fit = BaumWelch::default().fit(&model, &observations).unwrap();
    assert!(fit.is_converged());
    assert_frequencies(fit.model().transition().as_slice(), &[0.9, 0.2, 0.1, 0.8], 3e5);
    assert_all_close(&fit.model().emissions()[1].parameters(), &[20.0, 1.0], 4.5 / 3e5_f64.sqrt());
}

#[test]
fn baum_welch_climbs_past_the_truth_in_every_family() {
    fn check<E: Reestimate>(truth: [E; 2], start: [E; 2]) {
        let truth = HiddenMarkovModel::new(&[0.5, 0.5], &[[0.95, 0.05], [0.1, 0.9]], truth.into()).unwrap();
        let start = HiddenMarkovModel::new(&[0.5, 0.5], &[[0.7, 0.3], [0.3, 0.7]], start.into()).unwrap();
        let rng = &mut rng(1);
        let sequences = [700, 0, 1, 300].map(|steps| truth.simulate(steps, rng).unwrap().1);
        let score = |model: &HiddenMarkovModel<E>| {
            sequences.iter().map(|sequence| model.log_likelihood(sequence).unwrap()).sum()
        };
        let fit = BaumWelch::default().fit_sequences(&start, &sequences).unwrap();
        assert!(fit.is_converged() && fit.history().windows(2).all(|pair| pair[1] >= pair[0] - 1e-9));
        assert_close(fit.log_likelihood(), score(fit.model()), 1e-9);
        assert!(fit.log_likelihood() > score(&truth));
        assert!(!BaumWelch::default().iterations(2).fit_sequences(&start, &sequences).unwrap().is_converged());
    }
    let normal = |mean| Normal::new(1e8 + mean, 1.0).unwrap();
    check([0.0, 2.0].map(normal), [-1.0, 0.5].map(normal));
    let poisson = |rate| Poisson::new(rate).unwrap();
    check([1.0, 5.0].map(poisson), [2.0, 3.0].map(poisson));
    let exponential = |rate| Exponential::new(rate).unwrap();
    check([1.0, 8.0].map(exponential), [2.0, 3.0].map(exponential));
    let bernoulli = |probability| Bernoulli::new(probability).unwrap();
    check([0.1, 0.9].map(bernoulli), [0.3, 0.6].map(bernoulli));
    let categorical = |first: f64| Categorical::new(&[first, 0.9 - first, 0.1, 0.0]).unwrap();
    check([0.1, 0.8].map(categorical), [0.3, 0.6].map(categorical));
}

#[test]
fn faults_are_named() {
    let build = |rows: &[[f64; 2]]| HiddenMarkovModel::new(&[1.0, 0.0], rows, normals(&[0.0, 9.0], 1.0));
    assert_refused(build(&[[0.5, 0.5], [0.0, 0.0]]), "row 2 of the transition matrix sums to 0");
    assert_refused(build(&[[0.5, 0.5]]), "1 rows for 2 states");
    let model = build(&[[0.5, 0.5]; 2]).unwrap();
    assert_refused(model.smooth(&[0.0, f64::NAN]), "observation 2 has a log density of NaN");
    assert_refused(
        BaumWelch::default().fit(&model, &[0.3, -1.0, 9.1, 0.5]),
        "state 2: it has collapsed onto the value 9.1",
    );
    assert_refused(BaumWelch::default().fit(&model, &[]), "needs observations");
    assert_eq!(
        (model.smooth(&[]).unwrap().nrows(), model.filter(&[]).unwrap().nrows(), model.viterbi(&[]).unwrap().1),
        (0, 0, 0.0)
    );

    let counts = HiddenMarkovModel::new(&[1.0], &[[1.0]], vec![Poisson::new(1.0).unwrap()]).unwrap();
    assert_eq!(counts.log_likelihood(&[1.0, 2.0, -1.0]).unwrap(), f64::NEG_INFINITY);
    assert_refused(counts.filter(&[1.0, 2.0, -1.0]), "observation 3 has probability 0");

    let unvisited = BaumWelch::default().fit(&build(&[[1.0, 0.0], [0.5, 0.5]]).unwrap(), &[0.3, -1.0, 0.5]).unwrap();
    assert_eq!((unvisited.model().emissions()[1].mean(), unvisited.model().transition()[(1, 0)]), (9.0, 0.5));
}
