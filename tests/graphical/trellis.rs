//! The hidden Markov recursions against a sum over all paths.

use priorwise::graphical::{Trellis, TrellisGradient};
use priorwise::math::Real;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::samplers::Stream;

/// The log likelihood, and its gradient with respect to the three inputs.
fn differentiate(trellis: &Trellis) -> (f64, [Vec<f64>; 3]) {
    let states = trellis.initial.len();
    let mut scratch = vec![f64::NAN; Trellis::scratch_len(trellis.log_emissions.len() / states, states)];
    let mut parts = [trellis.initial, trellis.transition, trellis.log_emissions].map(|part| vec![f64::NAN; part.len()]);
    let [initial, transition, log_emissions] = &mut parts;
    let value = trellis.gradient(&mut scratch, TrellisGradient { initial, transition, log_emissions });
    assert_eq!(value.to_bits(), trellis.log_likelihood(&mut scratch).to_bits());
    (value, parts)
}

/// For each path, the input and the entry of each of its terms, with the term's log.
fn paths(trellis: &Trellis) -> Vec<Vec<(usize, usize, f64)>> {
    let states = trellis.initial.len();
    let steps = trellis.log_emissions.len() / states;
    let terms = |code: usize| {
        let state = |step: usize| code / states.pow(step as u32) % states;
        let moves = (1..steps).map(|step| state(step) * states + state(step - 1));
        let cells = (0..steps).map(|step| state(step) * steps + step);
        std::iter::once((0, state(0), trellis.initial[state(0)].ln()))
            .chain(moves.map(|entry| (1, entry, trellis.transition[entry].ln())))
            .chain(cells.map(|entry| (2, entry, trellis.log_emissions[entry])))
            .collect()
    };
    (0..states.pow(steps as u32)).map(terms).collect()
}

#[test]
fn value_and_gradient_match_enumeration_with_zeros_and_extreme_emissions() {
    let mut rng = Stream::seed_from_u64(1);
    for case in 0..1500 {
        let (states, steps) = (rng.random_range(1..=5), rng.random_range(1..=4));
        let (zeros, spread) = ([0.0, 0.4][case % 2], [1.0, 100.0, 300.0, 2000.0, 1e5][case % 5]);
        let mut entries = |count: usize| -> Vec<f64> {
            (0..count)
                .map(|_| if rng.random_bool(zeros) { 0.0 } else { rng.random::<f64>().powi(1 + case as i32 % 3 * 40) })
                .collect()
        };
        let (initial, transition) = (entries(states), entries(states * states));
        let emission =
            |_| if rng.random_bool(zeros / 4.0) { f64::NEG_INFINITY } else { spread * rng.random_range(-1.0..1.0) };
        let log_emissions: Vec<f64> = (0..steps * states).map(emission).collect();
        let trellis = Trellis { initial: &initial, transition: &transition, log_emissions: &log_emissions };
        let (value, gradient) = differentiate(&trellis);

        let paths = paths(&trellis);
        let total =
            paths.iter().map(|path| path.iter().map(|term| term.2).sum::<f64>()).reduce(Real::ln_add_exp).unwrap();
        assert!(value == total || (value - total).abs() < 1e-9, "case {case}: {value} against {total}");
        let mut expected = gradient.clone().map(|part| vec![0.0; part.len()]);
        for path in paths.iter().filter(|_| total.is_finite()) {
            for (position, &(input, entry, _)) in path.iter().enumerate() {
                let kept = path.iter().enumerate().filter(|(other, _)| input == 2 || *other != position);
                expected[input][entry] += (kept.map(|(_, term)| term.2).sum::<f64>() - total).exp();
            }
        }
        for (found, expected) in gradient.iter().flatten().zip(expected.iter().flatten()) {
            let expected = expected.min(f64::MAX);
            assert!((found - expected).abs() <= 1e-9 * expected.max(1.0), "case {case}: {found} against {expected}");
        }
    }
}

#[test]
fn a_million_steps_neither_underflow_nor_lose_a_state() {
    let steps = 1_000_000;
    // The second state trails by 5e5 nats half way, and wins by the last emission.
    let mut log_emissions: Vec<f64> =
        (0..2 * steps).map(|cell| -f64::from((steps / 2..3 * steps / 2).contains(&cell))).collect();
    log_emissions[2 * steps - 1] = 3.0_f64.ln();
    let stuck = Trellis { initial: &[0.5, 0.5], transition: &[1.0, 0.0, 0.0, 1.0], log_emissions: &log_emissions };
    let (value, [_, _, posterior]) = differentiate(&stuck);
    assert!((value - (2.0_f64.ln() - 5e5)).abs() < 1e-6, "{value}");
    assert!(posterior[steps..].iter().all(|probability| (probability - 0.75).abs() < 1e-6));

    let (value, [_, _, posterior]) = differentiate(&Trellis { transition: &[0.5; 4], ..stuck });
    let expected = (steps - 1) as f64 * (0.5 + 0.5 / 1.0_f64.exp()).ln() + (1.5 + 0.5 / 1.0_f64.exp()).ln();
    assert!((value - expected).abs() < 1e-6, "{value} against {expected}");
    assert!((posterior[0] - 1.0_f64.logistic()).abs() < 1e-9);
}

#[test]
fn faulty_numbers_give_nan_and_no_steps_give_zero() {
    let good = Trellis { initial: &[0.5, 0.5], transition: &[0.5; 4], log_emissions: &[0.0; 4] };
    for faulty in [
        Trellis { initial: &[-0.5, 1.5], ..good },
        Trellis { transition: &[0.5, f64::NAN, 0.5, 0.5], ..good },
        Trellis { log_emissions: &[0.0, 0.0, 0.0, f64::NAN], ..good },
        Trellis { log_emissions: &[0.0, 0.0, 0.0, f64::NAN, 0.0, 0.0, 0.0, 0.0], ..good },
        Trellis { log_emissions: &[f64::INFINITY, 0.0, 0.0, 0.0], ..good },
    ] {
        assert!(differentiate(&faulty).0.is_nan());
    }
    assert_eq!(differentiate(&Trellis { log_emissions: &[], ..good }).0, 0.0);
}
