//! Learning tables from counts.

use priorwise::graphical::{BayesianNetwork, Counts};
use priorwise::table::Table;

use crate::oracle::*;

fn structure() -> BayesianNetwork {
    let variables =
        BayesianNetwork::builder().variable("a", &["x", "y", "z"]).variable("b", &BIT).variable("c", &["only"]);
    variables.parents("a", &[]).parents("b", &["a"]).parents("c", &["b"]).build().unwrap()
}

#[test]
fn a_parent_state_never_seen_gives_a_uniform_row() {
    let mut counts = Counts::new(&structure());
    counts.add(&["x", "0", "only"], 3).unwrap();
    counts.add_numbered(&[0, 1, 0]).unwrap();
    counts.add_table(&Table::parse("b,c,a\n1,only,y\n").unwrap()).unwrap();
    assert_refused(
        counts.add_table(&Table::parse("b,c,a\n1,only,y\n2,only,y\n").unwrap()),
        "row 2: `b` has no state `2`",
    );
    assert_refused(counts.add(&["x"], 1), "needs 3 states");
    assert_eq!(counts.of("b").unwrap(), [3.0, 1.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(counts.maximum_likelihood().table("b").unwrap(), [0.75, 0.25, 0.0, 1.0, 0.5, 0.5]);

    let posterior = counts.posterior(1.0).unwrap();
    assert_eq!(posterior.row("b", &["x"]).unwrap().concentrations(), [4.0, 2.0]);
    assert_all_close(
        posterior.predictive().table("b").unwrap(),
        &[4.0 / 6.0, 2.0 / 6.0, 1.0 / 3.0, 2.0 / 3.0, 0.5, 0.5],
        1e-15,
    );
    let rng = &mut rng(1);
    let mean = (0..2000).map(|_| posterior.draw(rng).unwrap().table("b").unwrap()[0]).sum::<f64>() / 2000.0;
    assert_close(mean, 4.0 / 6.0, 4.5 * (8.0_f64 / 36.0 / 7.0 / 2000.0).sqrt());
    assert_refused(counts.posterior(0.0), "concentration");
}

#[test]
fn the_evidence_is_the_product_of_the_predictives() {
    let (network, rng) = (asia(), &mut rng(1));
    let (mut counts, mut log_evidence) = (Counts::new(&network), 0.0);
    for _ in 0..50 {
        let case = network.simulate(rng);
        log_evidence += counts.posterior(0.5).unwrap().predictive().log_weight(&case).unwrap();
        counts.add_numbered(&case).unwrap();
    }
    assert_close(counts.posterior(0.5).unwrap().log_evidence(), log_evidence, 1e-9);
}
