//! The networks of the Bayesian Network Repository, against pyAgrum's posteriors.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use priorwise::diagnostics::Criteria;
use priorwise::graphical::{BayesianNetwork, Marginals, NetworkGibbs};
use priorwise::{Error, Sampling};
use serde::Deserialize;

use crate::oracle::*;

type Rows = BTreeMap<String, Vec<f64>>;

#[derive(Deserialize)]
struct Expected {
    file: String,
    evidence: BTreeMap<String, String>,
    marginals: Rows,
    prior_marginals: Rows,
    log_p_evidence: f64,
}

/// Each network, without and with its evidence.
fn networks() -> impl Iterator<Item = (BayesianNetwork, BayesianNetwork, Expected)> {
    let folder =
        PathBuf::from(std::env::var_os("PRIORWISE_REFERENCE").expect("PRIORWISE_REFERENCE is set")).join("networks");
    let index: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    BTreeMap::<String, Expected>::deserialize(&index["networks"]).unwrap().into_values().map(move |expected| {
        let mut content = std::fs::read(folder.join(&expected.file)).unwrap();
        if expected.file.ends_with(".gz") {
            flate2::read::GzDecoder::new(&std::mem::take(&mut content)[..]).read_to_end(&mut content).unwrap();
        }
        let prior = BayesianNetwork::from_bif(content).unwrap();
        let evidence: Vec<(&str, &str)> =
            expected.evidence.iter().map(|(name, state)| (name.as_str(), state.as_str())).collect();
        let posterior = prior.given(&evidence).unwrap();
        (prior, posterior, expected)
    })
}

#[track_caller]
fn assert_rows(found: &Marginals, expected: &Rows, tolerance: f64) {
    expected.iter().for_each(|(name, row)| assert_all_close(found.of(name).unwrap(), row, tolerance));
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn exact_answers_match() {
    for (prior, posterior, expected) in networks() {
        assert_rows(&prior.marginals().unwrap(), &expected.prior_marginals, 1e-9);
        assert_rows(&posterior.marginals().unwrap(), &expected.marginals, 1e-9);
        assert_close(posterior.log_evidence().unwrap(), expected.log_p_evidence, 1e-9);
        for (name, row) in expected.marginals.iter().step_by(7) {
            assert_all_close(posterior.joint(&[name]).unwrap().probabilities(), row, 1e-9);
        }
        assert!(BayesianNetwork::from_bif(prior.to_bif().unwrap()).unwrap() == prior);
    }
}

#[test]
#[ignore = "needs PRIORWISE_REFERENCE"]
fn gibbs_is_right_and_with_small_blocks_is_right_or_says_so() {
    for (_, network, expected) in networks() {
        let sampling = Sampling::new(&network).seed(1).criteria(Criteria { min_ess: 16_384.0, ..Criteria::default() });
        assert_rows(&network.frequencies(&sampling.run().unwrap()).unwrap(), &expected.marginals, 0.02);
        match sampling.with(NetworkGibbs::new(&network).most_cells(1000)).run() {
            Err(Error::NotConverged(_)) => {}
            fit => assert_rows(&network.frequencies(&fit.unwrap()).unwrap(), &expected.marginals, 0.02),
        }
    }
}
