//! How often each test fails right and wrong samplers, over many seeds.

use priorwise::Result;

use crate::controls::{Plan, RIGHT, TESTS, Test, WRONG};

/// The number of runs, of those that failed, and of those with a p-value under 0.05.
fn count(
    (name, test): (&str, Test),
    (sampler, plan): (&str, Plan),
    effort: usize,
    seeds: impl Iterator<Item = u64>,
) -> Result<[u32; 3]> {
    let mut counts = [0; 3];
    for seed in seeds {
        let outcome = test(plan, effort, seed)?;
        let events = [true, !outcome.passed(), outcome.p_value() < 0.05];
        counts.iter_mut().zip(events).for_each(|(count, event)| *count += u32::from(event));
    }
    println!("{name} at {effort}x, {sampler}: of {}, {} failed and {} had p < 0.05", counts[0], counts[1], counts[2]);
    Ok(counts)
}

fn false_alarms(test: (&str, Test), seeds: u64) -> Result<()> {
    let mut all = [0; 3];
    for (first, sampler) in (0..).step_by(1000).zip(RIGHT) {
        let counts = count(test, sampler, 1, first..first + seeds)?;
        all.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    println!("{}, all right samplers: of {}, {} failed and {} had p < 0.05", test.0, all[0], all[1], all[2]);
    let expected = 0.05 * f64::from(all[0]);
    assert!(f64::from(all[2]) < expected + 4.5 * expected.sqrt() && all[1] <= 5);
    Ok(())
}

fn power(test: (&str, Test)) -> Result<()> {
    for sampler in WRONG {
        let [runs, _, suspected] = count(test, sampler, 1, 0..20)?;
        assert!(suspected == runs || sampler.0 == "stale cache");
    }
    Ok(())
}

macro_rules! measurements {
    ($($name:ident: $work:expr;)+) => {$(
        #[test]
        #[ignore = "a measurement; run it with --nocapture"]
        fn $name() -> Result<()> {
            $work
        }
    )+};
}

measurements! {
    distribution_false_alarms: false_alarms(TESTS[0], 100);
    geweke_false_alarms: false_alarms(TESTS[1], 100);
    calibration_false_alarms: false_alarms(TESTS[2], 12);
    distribution_power: power(TESTS[0]);
    geweke_power: power(TESTS[1]);
    calibration_power: power(TESTS[2]);
    longer_tests_of_a_stale_cache: TESTS[..2].iter().try_for_each(|&test| count(test, WRONG[2], 10, 0..10).map(drop));
}
