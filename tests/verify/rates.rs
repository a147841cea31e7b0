//! How often each test fails right and wrong samplers, over many seeds.

use priorwise::Result;

use crate::controls::{RIGHT, TESTS, WRONG};

#[test]
#[ignore = "a measurement that takes minutes; run it with --nocapture"]
fn false_alarms_and_power() -> Result<()> {
    for (name, test) in TESTS {
        let seeds = match name {
            "distribution" => 100,
            "Geweke" => 50,
            _ => 12,
        };
        let mut all = [0; 3];
        for (index, (sampler, plan)) in RIGHT.into_iter().chain(WRONG).enumerate() {
            let (is_right, mut counts) = (index < RIGHT.len(), [0; 3]);
            let seeds = if is_right { seeds } else { 20 };
            for seed in 0..seeds {
                let outcome = test(plan, 1, 1000 * index as u64 + seed)?;
                let events = [true, !outcome.passed(), outcome.p_value() < 0.05];
                counts.iter_mut().zip(events).for_each(|(count, event)| *count += u32::from(event));
            }
            println!("{name}, {sampler}: of {}, {} failed and {} had p < 0.05", counts[0], counts[1], counts[2]);
            all.iter_mut().zip(counts).for_each(|(total, count)| *total += count * u32::from(is_right));
        }
        println!("{name}, all right samplers: of {}, {} failed and {} had p < 0.05\n", all[0], all[1], all[2]);
        let expected = 0.05 * f64::from(all[0]);
        assert!(f64::from(all[2]) < expected + 4.5 * expected.sqrt() && all[1] <= 5);
    }
    Ok(())
}
