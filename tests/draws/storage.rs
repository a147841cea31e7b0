//! Look-up, views, selection and serde.

use priorwise::draws::{Draws, Layout, Role};
use priorwise::nalgebra::DMatrix;
use priorwise::{Reporting, Space, Support};

use crate::assert_mentions;

/// Two chains of three draws, whose values count up from 0.
fn counting() -> Draws {
    let space = Space::new().scalar("mu", Support::Real).vector("labels", 9, Support::Integers(0, 1));
    let space = space.reporting(Reporting::Dropped).matrix("m", 2, 3, Support::Positive).recording("r", 2);
    let chains = [0..30, 30..60].map(|values| values.map(f64::from).collect());
    Draws::new(Layout::of(&space, &["lp__"]), chains.into()).unwrap()
}

#[test]
fn elements_are_found_by_name_and_index() {
    let draws = counting();
    let labels: Vec<String> = draws.layout().labels().collect();
    assert_eq!(labels.join(" "), "lp__ mu m[1,1] m[2,1] m[1,2] m[2,2] m[1,3] m[2,3] r[1] r[2]");
    assert_eq!(draws.values("m[1, 2]").unwrap(), [4.0, 14.0, 24.0, 34.0, 44.0, 54.0]);
    assert_eq!(draws.layout().variable("m").unwrap().column(&[0, 1]), Some(4));
    assert_eq!(draws.element("mu").unwrap()[(2, 1)], 51.0);
    assert_eq!(draws.means("r").unwrap(), [33.0, 34.0]);
    assert_eq!((draws.mean("mu").unwrap(), draws.quantile("mu", 0.2).unwrap()), (26.0, 11.0));
    assert_eq!(draws.view("r", 1).unwrap(), draws.matrix("r").unwrap().rows(3, 3));
    assert_eq!(draws.view("r", 0).unwrap()[(2, 1)], 29.0);
    let second = draws.each("m").unwrap().nth(1).unwrap();
    assert_eq!(second, DMatrix::from_row_slice(2, 3, &[12.0, 14.0, 16.0, 13.0, 15.0, 17.0]));
}

#[test]
fn wrong_names_and_sizes_are_explained() {
    let draws = counting();
    assert_mentions(draws.mean("nu").unwrap_err(), &["`nu`", "lp__, mu, m and r"]);
    assert_mentions(draws.mean("m").unwrap_err(), &["6 elements", "`m[1,1]`"]);
    for label in ["m[3,1]", "r[0]"] {
        assert_mentions(draws.mean(label).unwrap_err(), &[label, "counted from 1"]);
    }
    assert_mentions(draws.view("m", 2).unwrap_err(), &["2 chains"]);
    let layout = || Layout::scalars(&["a", "b"]).unwrap();
    assert_mentions(Draws::new(layout(), vec![vec![0.0; 3]]).unwrap_err(), &["chain 1 has 3 values"]);
    assert_mentions(Draws::new(layout(), vec![vec![0.0; 4], vec![]]).unwrap_err(), &["chain 2 has 0 draws"]);
    assert_mentions(Layout::scalars(&["a", "a"]).unwrap_err(), &["two variables"]);
    assert!(Layout::new([("huge".into(), vec![usize::MAX, 2], Role::Unknown)]).is_err());
    let empty = Draws::new(layout(), vec![vec![]]).unwrap();
    assert_eq!(empty.view("b", 0).unwrap().shape(), (0, 1));
    assert_mentions(empty.mean("a").unwrap_err(), &["`a`", "at least 1"]);
}

#[test]
fn selection_keeps_the_statistics_and_each_column_once() {
    let selected = counting().select(&["r", "m[2,1]", "r[1]", "r"]).unwrap();
    assert_eq!(selected.layout().labels().collect::<Vec<_>>(), ["lp__", "r[1]", "r[2]", "m[2,1]"]);
    assert_eq!(selected.row(1, 0), [30.0, 38.0, 39.0, 33.0]);
}

#[test]
fn chains_are_taken_and_returned_without_a_copy() {
    let chain = vec![1.0, 2.0];
    let address = chain.as_ptr();
    assert_eq!(Draws::new(Layout::scalars(&["a"]).unwrap(), vec![chain]).unwrap().into_chains()[0].as_ptr(), address);
}

#[test]
fn serde_keeps_every_value_and_checks_what_it_reads() {
    let layout = counting().layout().clone();
    let mut chains = counting().into_chains();
    chains[0][..5].copy_from_slice(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.1 + 0.2]);
    let draws = Draws::new(layout, chains).unwrap();
    let json = serde_json::to_string(&draws).unwrap();
    let binary = postcard::to_stdvec(&draws).unwrap();
    for back in [serde_json::from_str::<Draws>(&json).unwrap(), postcard::from_bytes(&binary).unwrap()] {
        assert_eq!(back.layout(), draws.layout());
        assert_eq!(format!("{:?}", back.chains()), format!("{:?}", draws.chains()));
    }
    assert_mentions(serde_json::from_str::<Draws>(&json.replace(",59.0", "")).unwrap_err(), &["chain 2"]);
}
