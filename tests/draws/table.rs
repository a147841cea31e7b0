//! Users' data, by column.

use priorwise::table::{Groups, Table};

use crate::{Scratch, assert_mentions};

const CLEAN: &str = "x,site,n\n1.5,south,3\n2.125,\"north, upper\",0\n-3,south,1200\n";

fn table(text: &str) -> Table {
    Table::parse(text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

#[test]
fn spreadsheet_files_give_the_clean_result() {
    let spellings = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace("x,site,n", "X , Site,N"),
        CLEAN.replace('\n', ",\n") + ",,,\n",
        CLEAN.replace("\n-3", "\n\n# checked twice\n-3"),
        format!("# from the field book\nYields,,\nExported by,someone\n\n{CLEAN}"),
        "Yields, 2027\nx;site;n\n1,5;south;3\n2,125;north, upper;0\n-3;south;1200\n".into(),
        "\tx\tsite\tn\n0\t1.5\tsouth\t3\n1\t2.125\tnorth, upper\tFALSE\n2\t-3e0\t south \t1200\n".into(),
        "x,site,n,tags\n\"1,5\",south,3,a;b\n\"2,125\",\"north, upper\",0,c;d\n-3,south,1200,\"e;f\ng\"\n".into(),
    ];
    for text in &spellings {
        let table = table(text);
        assert_eq!(table.numbers("x").unwrap(), [1.5, 2.125, -3.0], "{text}");
        assert_eq!(table.integers::<usize>("n").unwrap(), [3, 0, 1200]);
        let names = vec!["north, upper".to_owned(), "south".to_owned()];
        assert_eq!(table.groups("site").unwrap(), Groups { indices: vec![1, 0, 1], names });
        assert_eq!(table.matrix(&["n", "x"]).unwrap()[(2, 1)], -3.0);
    }
}

#[test]
fn missing_values_are_kept_dropped_or_named() {
    let table = table("g,y\na,1\n#N/A,NA\nb,\nb,n/a\nc,2\n");
    assert_eq!(table.optional("y").unwrap(), [Some(1.0), None, None, None, Some(2.0)]);
    assert_mentions(table.numbers("y").unwrap_err(), &["line 3", "`y`", "`NA`", "without_missing"]);
    assert_mentions(table.groups("g").unwrap_err(), &["line 3", "`#N/A`"]);
    assert_eq!(table.without_missing(&["y"]).unwrap().groups("g").unwrap().names, ["a", "c"]);
}

#[test]
fn labels_that_may_be_one_group_or_two_are_refused() {
    for twin in ["CAF\u{c9}", "caf\u{e9}.", "cafe\u{301}"] {
        let table = table(&format!("g\ncaf\u{e9}\nbar\n{twin}\n"));
        assert_mentions(table.groups("g").unwrap_err(), &["line 4", "line 2", "Groups::of"]);
        assert_eq!(Groups::of(&table.texts("g").unwrap()).names.len(), 3);
    }
}

#[test]
fn numbered_groups_keep_their_order() {
    assert_eq!(table("id\n10\n2\n1\n2\n").groups("id").unwrap().indices, [2, 1, 0, 1]);
}

#[test]
fn what_is_ambiguous_or_faulty_is_an_error_with_its_line() {
    let cases: [(&str, &[&str]); 11] = [
        ("x;y\n1.234;1\n", &["line 2", "thousands"]),
        ("x;y\n1.234;1,5\n", &["line 2", "thousands"]),
        ("x,y\n7,1\n\"1,234\",1\n", &["line 3", "thousands"]),
        ("x;y\n1.234,5;1\n", &["line 2", "not a number"]),
        ("x\n1,500\n2,500\n", &["line 2", "thousands"]),
        ("x,y\n1,2\n3,\n1,234,\n", &["line 4", "3 cells"]),
        ("x,y\n1,a\n2,\"b\n3,c\n", &["line 3", "never closed"]),
        ("x,y\nkg,m\n1,2\n", &["line 2", "`kg`"]),
        ("a,b\n1,2\n", &["line 1", "no column is named `x`", "`a` and `b`"]),
        ("x,x\n1,2\n", &["2 columns"]),
        ("x,y\n", &["no rows"]),
    ];
    for (text, words) in cases {
        assert_mentions(Table::parse(text).and_then(|table| table.numbers("x")).unwrap_err(), words);
    }
    assert_eq!(table("x\n1,5\n2,500\n").numbers("x").unwrap(), [1.5, 2.5]);
    assert_eq!(table("x;y\n1.234;0.5\n").numbers("x").unwrap(), [1.234]);
    assert_mentions(table("n\n1\n-2\n").integers::<usize>("n").unwrap_err(), &["line 3", "`-2`"]);
    assert_mentions(table("n\n1.5\n").integers::<i64>("n").unwrap_err(), &["line 2", "whole number"]);
    let scratch = Scratch::new();
    assert_mentions(
        Table::read(scratch.file("old.csv", b"x\n1\ncaf\xe9\n")).unwrap_err(),
        &["old.csv, line 3", "UTF-8"],
    );
    assert_mentions(Table::read(scratch.path("absent.csv")).unwrap_err(), &["absent.csv"]);
}
