//! Agreement with R's `posterior` and `coda`, except where the reference is at fault.

use std::path::PathBuf;

use priorwise::diagnostics::*;
use priorwise::draws::{CsvReader, Draws};
use priorwise::nalgebra::DMatrix;
use serde_json::Value;

fn folder(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PRIORWISE_REFERENCE").expect("set PRIORWISE_REFERENCE")).join(name)
}

/// Gathers every disagreement, so that one run shows them all.
#[derive(Default)]
struct Tally {
    place: String,
    compared: usize,
    faults: Vec<String>,
}

impl Tally {
    fn near(&mut self, name: &str, found: Diagnostic, expected: &Value, tolerance: impl Fn(f64) -> f64) {
        let agrees = match (found, expected.as_f64()) {
            (Ok(found), Some(expected)) => (found - expected).abs() <= tolerance(expected),
            (Ok(found), None) => found == f64::INFINITY && expected == "Inf",
            (Err(_), expected) => expected.is_none(),
        };
        self.compared += 1;
        self.faults.extend((!agrees).then(|| format!("{} {name}: {found:?}, expected {expected}", self.place)));
    }

    fn equal(&mut self, name: &str, found: Diagnostic, expected: &Value) {
        self.near(name, found, expected, |expected| 1e-8 * expected.abs());
    }

    fn finish(self, least: usize) {
        assert!(self.faults.is_empty(), "{} of {}:\n{}", self.faults.len(), self.compared, self.faults.join("\n"));
        assert!(self.compared >= least, "only {} values were compared", self.compared);
    }
}

fn expected() -> Value {
    serde_json::from_slice(&std::fs::read(folder("diagnostics/expected.json")).unwrap()).unwrap()
}

fn each_set(expected: &Value) -> impl Iterator<Item = (&str, &Value, Draws)> {
    expected["sets"].as_object().unwrap().iter().map(|(name, set)| {
        (name.as_str(), set, Draws::read_csv(folder("diagnostics").join(set["file"].as_str().unwrap())).unwrap())
    })
}

/// Calls `check` with each variable but `tiny`, which R takes for a constant.
fn each_variable(
    expected: &Value,
    mut check: impl FnMut(&mut Tally, &Value, &Value, &DMatrix<f64>, &SummaryRow),
) -> Tally {
    let probabilities: Vec<f64> = serde_json::from_value(expected["probs"].clone()).unwrap();
    let mut tally = Tally::default();
    for (name, set, draws) in each_set(expected) {
        let summary = Summary::of(&draws, &probabilities).unwrap();
        for (variable, values) in set["variables"].as_object().unwrap().iter().filter(|(name, _)| *name != "tiny") {
            tally.place = format!("{name}/{variable}");
            check(&mut tally, set, values, &draws.element(variable).unwrap(), &summary[variable.as_str()]);
        }
    }
    tally
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn modern_diagnostics_equal_posterior() {
    let all = expected();
    let tally = each_variable(&all, |tally, set, values, chains, row| {
        let expected = &values["posterior"];
        let mut pairs = vec![("rhat", row.rhat), ("rhat", rhat(chains))];
        pairs.extend([("rhat_basic", rhat_split(chains)), ("rhat_basic_unsplit", rhat_classic(chains))]);
        if let Ok(groups) = serde_json::from_value::<Vec<usize>>(set["superchain_ids"].clone()) {
            pairs.push(("rhat_nested", rhat_nested(chains, &groups)));
        }
        let defined = |value: f64| if value.is_nan() { Err(Undefined::NotFinite) } else { Ok(value) };
        pairs.extend([("mean", defined(row.mean)), ("sd", defined(row.sd)), ("sd", sd(chains))]);
        // With fewer draws, the ESS of `posterior` ignores the data.
        if chains.nrows() >= 6 {
            pairs.push(("ess_basic_unsplit", ess_unsplit(chains)));
        }
        let has_ess = !(6..12).contains(&chains.nrows());
        if has_ess {
            pairs.extend([("ess_bulk", row.ess_bulk), ("ess_tail", row.ess_tail), ("mcse_mean", row.mcse_mean)]);
            pairs.extend([("ess_bulk", ess_bulk(chains)), ("ess_tail", ess_tail(chains))]);
            pairs.extend([("ess_mean", ess_mean(chains)), ("mcse_mean", mcse_mean(chains))]);
            pairs.extend([("ess_sd", ess_sd(chains)), ("mcse_sd", mcse_sd(chains))]);
        }
        pairs.into_iter().for_each(|(name, found)| tally.equal(name, found, &expected[name]));
        for (index, probability) in all["probs"].as_array().unwrap().iter().filter_map(Value::as_f64).enumerate() {
            tally.equal("quantile", defined(row.quantiles[index]), &expected["quantiles"][index]);
            if has_ess {
                tally.equal("ess_quantile", ess_quantile(chains, probability), &expected["ess_quantile"][index]);
                tally.equal("mcse_quantile", mcse_quantile(chains, probability), &expected["mcse_quantile"][index]);
            }
        }
    });
    tally.finish(1400);
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn tests_of_one_chain_equal_coda() {
    let tally = each_variable(&expected(), |tally, _, values, chains, _| {
        let Some(expected) = values["coda"]["chains"].as_array() else { return };
        for (index, (chain, expected)) in chains.as_slice().chunks(chains.nrows()).zip(expected).enumerate() {
            // coda gives 0 for a constant chain.
            let or_zero = |value| if value == Err(Undefined::Constant) { Ok(0.0) } else { value };
            tally.equal("spectrum", or_zero(spectral_density_at_zero(chain)), &expected["spectrum0_ar"]["spec"]);
            tally.equal("effective_size", or_zero(ess_spectral(chain)), &expected["effective_size"]);
            // A double near 1e8 holds a mean to 1e-8, which limits R's difference of two means.
            let rounding = 100.0 * f64::EPSILON * chain[0].abs();
            tally.near("geweke", geweke(chain), &expected["geweke_z"], |z| 1e-8 * z.abs() + rounding);
            if (tally.place.as_str(), index) != ("cauchy/cauchy", 2) {
                check_heidelberger_welch(tally, chain, &expected["heidel"], rounding);
            }
            for (name, quantile, accuracy) in
                [("q025_r005", 0.025, 0.005), ("q025_r0125", 0.025, 0.0125), ("q500_r060", 0.5, 0.06)]
            {
                let (found, expected) =
                    (raftery_lewis(chain, quantile, accuracy, 0.95), &expected[format!("raftery_{name}")]);
                tally.equal(name, found.map(|run| run.warmup as f64), &expected["M"]);
                tally.equal(name, found.map(|run| run.total as f64), &expected["N"]);
                let independent = match found {
                    Err(Undefined::TooFewDraws { needed }) if !expected.is_null() => Ok(needed),
                    other => other.map(|run| run.independent),
                };
                tally.equal(name, independent.map(|count| count as f64), &expected["Nmin"]);
                tally.near(name, found.map(|run| run.dependence_factor()), &expected["I"], |rounded| 0.005 * rounded);
            }
        }
    });
    tally.finish(2500);
}

fn check_heidelberger_welch(tally: &mut Tally, chain: &[f64], expected: &Value, rounding: f64) {
    let test = heidelberger_welch(chain, 0.05);
    let part = test.and_then(|test| test.stationary.ok_or(Undefined::Ties));
    tally.equal("start", part.map(|part| part.discarded as f64 + 1.0), &expected["start"]);
    tally.equal("mean", part.map(|part| part.mean), &expected["mean"]);
    tally.equal("halfwidth", part.map(|part| part.half_width), &expected["halfwidth"]);
    tally.equal("htest", part.map(|part| f64::from(part.is_precise(0.1))), &expected["htest"]);
    // Below 1e-5, the four terms of coda's series no longer give the p-value; both still reject.
    let p_value = test.map(|test| test.p_value);
    let is_truncated = p_value.is_ok_and(|p| p < 1e-5);
    tally.near("pvalue", p_value, &expected["pvalue"], |_| if is_truncated { 0.05 } else { 1e-8 + rounding });
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn gelman_rubin_factors_equal_coda() {
    let all = expected();
    let mut tally = each_variable(&all, |tally, _, values, chains, _| {
        // coda loses the digits of `offset`, and has NaN above an infinite factor.
        let (found, expected) = (gelman_rubin(chains), &values["coda"]["gelman"]);
        if tally.place != "iid/offset" {
            tally.equal("point", found.map(|factor| factor.point), &expected["point"]);
        }
        if tally.place != "iid/offset" && expected["point"] != "Inf" {
            tally.equal("upper", found.map(|factor| factor.upper), &expected["upper"]);
        }
    });
    for (name, set, draws) in each_set(&all) {
        let variables: Vec<_> = (0..draws.layout().width()).map(|column| draws.column(column)).collect();
        let found = gelman_rubin_multivariate(&variables);
        tally.place = name.into();
        tally.equal("coda_mpsrf", found.map(|both| both.coda), &set["coda_mpsrf"]);
        tally.equal("brooks_gelman", found.map(|both| both.factor), &set["mpsrf_brooks_gelman"]);
    }
    tally.finish(120);
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn minimal_stan_files_are_read() {
    for (name, second) in [("non_hmc", 0.82), ("nuts", -1.3)] {
        let draws = CsvReader::default().read(&[folder("stan_csv").join(name)]).unwrap();
        assert_eq!((draws.chain_count(), draws.chain_len()), (2, 4));
        assert_eq!(draws.values("theta").unwrap()[..2], [0.35, second]);
    }
}
