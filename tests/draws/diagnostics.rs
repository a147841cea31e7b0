//! The diagnostics against their definitions, against theory, and on awkward input.

use priorwise::diagnostics::*;
use priorwise::distributions::Normal;
use priorwise::draws::Layout;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;

use crate::{assert_close, assert_mentions, autoregressive, draws_of, rng, scalar_draws};

type Function = fn(&DMatrix<f64>) -> Diagnostic;

fn first_chain(chains: &DMatrix<f64>) -> &[f64] {
    &chains.as_slice()[..chains.nrows().min(chains.len())]
}

/// Every diagnostic that does not depend on the location or the scale of the draws.
const SCALE_FREE: [Function; 17] = [
    rhat,
    rhat_split,
    rhat_classic,
    ess_bulk,
    ess_tail,
    ess_mean,
    ess_unsplit,
    ess_sd,
    autocorrelation_time,
    |chains| ess_quantile(chains, 0.3),
    |chains| rhat_nested(chains, &(0..chains.ncols()).map(|chain| chain % 2).collect::<Vec<_>>()),
    |chains| gelman_rubin(chains).map(|factor| factor.upper),
    |chains| gelman_rubin_multivariate(std::slice::from_ref(chains)).map(|both| both.factor),
    |chains| geweke(first_chain(chains)),
    |chains| ess_spectral(first_chain(chains)),
    |chains| heidelberger_welch(first_chain(chains), 0.05).map(|test| test.p_value),
    |chains| raftery_lewis(first_chain(chains), 0.5, 0.2, 0.9).map(|run| run.total as f64),
];
const SCALED: [Function; 5] = [mean, sd, mcse_mean, mcse_sd, |chains| mcse_quantile(chains, 0.9)];

#[test]
fn separated_chains_have_a_large_rhat() {
    let noise = autoregressive(500, 4, 0.0, &mut rng(1));
    let apart = DMatrix::from_fn(500, 4, |draw, chain| noise[(draw, chain)] + 10.0 * chain as f64);
    assert!(rhat(&apart).unwrap() > 2.0 && rhat_classic(&apart).unwrap() > 10.0);
    assert!(rhat(&noise).unwrap() < 1.01);
}

#[test]
fn undefined_values_carry_their_reason() {
    let mut broken = autoregressive(50, 4, 0.0, &mut rng(2));
    for function in SCALE_FREE {
        assert_eq!(function(&DMatrix::from_element(50, 4, 0.1)), Err(Undefined::Constant));
        broken[7] = f64::NAN;
        assert_eq!(function(&broken), Err(Undefined::NotFinite));
    }
    // An infinite draw still has a rank.
    broken[7] = 1e9;
    let ranked = (rhat(&broken), ess_bulk(&broken), quantile(&broken, 0.9));
    broken[7] = f64::INFINITY;
    assert_eq!((rhat(&broken), ess_bulk(&broken), quantile(&broken, 0.9)), ranked);
    assert_eq!([mean(&broken), ess_mean(&broken)], [Err(Undefined::NotFinite); 2]);
    for len in 0..=3 {
        let short = autoregressive(len, 4, 0.0, &mut rng(3));
        assert!(matches!(rhat(&short), Err(Undefined::TooFewDraws { .. })));
        assert!(matches!(ess_bulk(&short), Err(Undefined::TooFewDraws { .. })));
        assert_mentions(scalar_draws(&short).summary(), &["Undefined", "needs at least"]);
    }
    assert_eq!(rhat(&DMatrix::from_fn(50, 4, |_, chain| 0.1 * chain as f64)), Ok(f64::INFINITY));
    assert_eq!(rhat_classic(&autoregressive(50, 1, 0.0, &mut rng(4))), Err(Undefined::TooFewChains));
    assert!(matches!(quantile(&DMatrix::zeros(5, 1), f64::NAN), Err(Undefined::BadArgument(_))));
    let x = autoregressive(50, 4, 0.0, &mut rng(5));
    assert_eq!(gelman_rubin_multivariate(&[x.clone(), x * 3.0]), Err(Undefined::Collinear));
}

#[test]
fn no_input_gives_a_panic_or_a_silent_nan() {
    let mut rng = rng(6);
    let awkward =
        [0.0, -0.0, 1.0, 1.0 + f64::EPSILON, -2.5, 5e-324, 1e-300, f64::MAX, f64::MIN, f64::INFINITY, -f64::INFINITY];
    for _ in 0..3000 {
        let (len, count) = (rng.random_range(0..40), rng.random_range(0..5));
        let len = if rng.random_bool(0.03) { 10 * len } else { len };
        let pool: Vec<f64> = (0..rng.random_range(1..4)).map(|_| awkward[rng.random_range(0..awkward.len())]).collect();
        let rarity = [0.02, 0.5][rng.random_range(0..2)];
        let chains = DMatrix::from_fn(len, count, |_, _| match rng.random_bool(rarity) {
            true => pool[rng.random_range(0..pool.len())],
            false => pool[0],
        });
        for (index, function) in SCALE_FREE.iter().chain(&SCALED).enumerate() {
            assert!(!function(&chains).is_ok_and(f64::is_nan), "function {index} on {chains:?}");
        }
        if count > 0 {
            let draws = scalar_draws(&chains);
            let text = format!("{}\n{}", draws.summary(), draws.verdict());
            assert!(!text.replace("NaN or infinite", "").contains("NaN"), "{chains:?}");
        }
    }
}

#[test]
fn scale_and_location_change_nothing() {
    // Multiples of 2^-20 stay exact when 1e8 is added.
    let chains = autoregressive(201, 4, 0.5, &mut rng(7)).map(|x| (x * 1048576.0).round() / 1048576.0);
    // An odd count has a draw at the median, so that rounding cannot part two equal distances from it.
    let odd = chains.columns(0, 3).into_owned();
    for scale in [1e-20, 1e-300, 1e300] {
        for function in &SCALE_FREE[1..] {
            assert_close(function(&(&chains * scale)).unwrap(), function(&chains).unwrap(), 1e-9);
        }
        assert_close(rhat(&(&odd * scale)).unwrap(), rhat(&odd).unwrap(), 1e-12);
        for function in SCALED {
            assert_close(function(&(&chains * scale)).unwrap(), function(&chains).unwrap() * scale, 1e-9);
        }
    }
    for function in SCALE_FREE {
        assert_close(function(&chains.add_scalar(1e8)).unwrap(), function(&chains).unwrap(), 1e-7);
    }
}

#[test]
fn ess_matches_theory_and_is_capped() {
    // The estimate's relative sd is about 2 sqrt(lags summed / draws): under 4% here.
    for coefficient in [0.0, 0.5, 0.9] {
        let chains = autoregressive(50_000, 4, coefficient, &mut rng(8));
        assert_close(autocorrelation_time(&chains).unwrap(), (1.0 + coefficient) / (1.0 - coefficient), 0.15);
        assert_close(ess_bulk(&chains).unwrap(), ess_mean(&chains).unwrap(), 0.01);
    }
    let antithetic = autoregressive(1000, 4, -0.9, &mut rng(9));
    assert_close(ess_bulk(&antithetic).unwrap(), 4000.0 * 4000f64.log10(), 1e-12);
}

#[test]
fn autocorrelation_by_transform_equals_its_definition() {
    for (len, max_lag) in [(3000, 5), (3000, 40), (1025, 33), (700, 699), (33, 100)] {
        let chain = autoregressive(len, 1, 0.95, &mut rng(10));
        let centred = chain.add_scalar(-chain.mean());
        let product = |lag: usize| centred.rows(0, len - lag).dot(&centred.rows(lag, len - lag));
        let found = autocorrelation(chain.as_slice(), max_lag).unwrap();
        assert_eq!(found.len(), len.min(max_lag + 1));
        assert!(found.iter().enumerate().all(|(lag, found)| (found - product(lag) / product(0)).abs() < 1e-12));
    }
}

/// Normal scores of the split chains, found with an ordinary sort.
fn plain_scores(chains: &DMatrix<f64>) -> DMatrix<f64> {
    let kept = if chains.nrows() % 2 == 1 { chains.clone().remove_row(chains.nrows() / 2) } else { chains.clone() };
    let mut sorted = kept.as_slice().to_vec();
    sorted.sort_by(f64::total_cmp);
    let normal = Normal::new(0.0, 1.0).unwrap();
    kept.map(|x| {
        let rank = (sorted.partition_point(|&y| y < x) + 1 + sorted.partition_point(|&y| y <= x)) as f64 / 2.0;
        normal.quantile((rank - 0.375) / (sorted.len() as f64 + 0.25))
    })
}

#[test]
fn ranks_and_quantiles_equal_those_of_a_plain_sort() {
    let shapes: [fn(f64) -> f64; 5] =
        [|x| x, |x| (60.0 * x).exp(), |x| 1.0 / x, |x| (2.0 * x).round(), |x| -x.max(0.0)];
    for (len, shape) in [13, 64, 301, 8200].into_iter().flat_map(|len| shapes.map(|shape| (len, shape))) {
        let mut chains = autoregressive(len, 4, 0.3, &mut rng(11));
        chains.column_mut(0).scale_mut(1.5);
        let chains = chains.map(shape);
        let mut sorted = chains.as_slice().to_vec();
        sorted.sort_by(f64::total_cmp);
        let median = sorted[2 * len - 1].midpoint(sorted[2 * len]);
        let [bulk, folded] = [&chains, &chains.map(|x| (x - median).abs())].map(plain_scores);
        assert_close(rhat(&chains).unwrap(), rhat_split(&bulk).unwrap().max(rhat_split(&folded).unwrap()), 1e-12);
        assert_close(ess_bulk(&chains).unwrap(), ess_mean(&bulk).unwrap(), 1e-9);
        let found = [0.0, 0.5, 1.0].map(|probability| quantile(&chains, probability).unwrap());
        assert_eq!(found, [sorted[0], median, sorted[4 * len - 1]]);
    }
}

#[test]
fn the_highest_density_interval_is_the_shortest() {
    let exponential = DMatrix::from_fn(10_000, 1, |draw, _| -(1.0 - (draw as f64 + 0.5) / 1e4).ln());
    let (lower, upper) = highest_density_interval(&exponential, 0.9).unwrap();
    assert!(lower < 1e-4);
    assert_close(upper, 10f64.ln(), 1e-3);
    let few = DMatrix::from_vec(5, 1, vec![9.0, 1.0, 5.0, 4.0, 6.5]);
    assert_eq!(highest_density_interval(&few, 0.5), Ok((4.0, 6.5)));
    assert_eq!(highest_density_interval(&few, 1.0), Ok((1.0, 9.0)));
}

#[test]
fn tests_of_one_chain_keep_their_level_and_see_a_drift() {
    let chains = autoregressive(1000, 400, 0.3, &mut rng(12));
    let each = || chains.as_slice().chunks(1000);
    // 5% of 400 is 20, with sd 4.4.
    let alarms = each().filter(|chain| geweke(chain).unwrap().abs() > 1.96).count();
    let discards = each().map(|chain| heidelberger_welch(chain, 0.05).unwrap().stationary.map(|part| part.discarded));
    for count in [alarms, discards.filter(|&discarded| discarded != Some(0)).count()] {
        assert!((1..40).contains(&count), "{count}");
    }
    // A transient this large is one that a four-term series would pass.
    let mut drifting = first_chain(&chains).to_vec();
    drifting[..450].iter_mut().for_each(|x| *x += 100.0);
    assert!(geweke(&drifting).unwrap() > 10.0);
    assert_eq!(heidelberger_welch(&drifting, 0.05), Ok(HeidelbergerWelch { p_value: 0.0, stationary: None }));
}

#[test]
fn independent_draws_need_the_binomial_run_length() {
    let chain = autoregressive(100_000, 1, 0.0, &mut rng(13));
    let run = raftery_lewis(chain.as_slice(), 0.025, 0.005, 0.95).unwrap();
    assert_eq!(run.independent, 3746);
    assert_close(run.dependence_factor(), 1.0, 0.05);
    let short = raftery_lewis(&chain.as_slice()[..100], 0.025, 0.005, 0.95);
    assert_eq!(short, Err(Undefined::TooFewDraws { needed: 3746 }));
}

#[test]
fn the_multivariate_factor_sees_what_the_margins_hide() {
    let [wide, narrow] = [14, 15].map(|seed| autoregressive(1000, 4, 0.0, &mut rng(seed)));
    let narrow = DMatrix::from_fn(1000, 4, |draw, chain| 0.01 * (narrow[(draw, chain)] + 3.0 * f64::from(chain == 0)));
    let pair = [&wide + &narrow, &wide - &narrow];
    assert!(pair.iter().all(|variable| gelman_rubin(variable).unwrap().point < 1.01));
    assert!(gelman_rubin_multivariate(&pair).unwrap().factor > 1.5);
}

#[test]
fn the_summary_is_the_same_on_any_number_of_threads() {
    let mut rng = rng(16);
    let columns: Vec<_> = (0..70).map(|column| autoregressive(301, 3, f64::from(column) / 70.0, &mut rng)).collect();
    let names: Vec<String> = (0..70).map(|column| format!("v{column}")).collect();
    let draws = draws_of(Layout::scalars(&names).unwrap(), &columns);
    let [one, many] = [1, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| (draws.summary(), draws.verdict()))
    });
    assert_eq!(one, many);
    for (row, column) in one.0.rows().iter().zip(&columns) {
        assert_eq!((row.rhat, row.ess_tail, Ok(row.mean)), (rhat(column), ess_tail(column), mean(column)));
    }
}

#[test]
fn the_table_shows_enough_digits_and_explains_its_gaps() {
    let ramp = DMatrix::from_fn(20, 2, |draw, _| 1e6 + (draw % 5) as f64 / 4.0);
    let draws = draws_of(Layout::scalars(&["far", "fixed"]).unwrap(), &[ramp, DMatrix::from_element(20, 2, 2.0)]);
    assert_mentions(draws.summary(), &["q95", "1000000.50", "Undefined (-) for fixed: all the draws are equal."]);
    assert_mentions(draws.summary().get("near").unwrap_err(), &["`near`", "far and fixed"]);
    assert_mentions(Summary::of(&draws, &[95.0]).unwrap_err(), &["between 0 and 1", "95"]);
}
