//! `priorwise fit` and `priorwise predict`.

use std::fs;
use std::path::Path;
use std::process::Command;

use priorwise::table::Table;
use serde_json::Value;

use crate::{assert_near, fitted, fixture};

/// The exit status, the output and the errors.
fn run(folder: &Path, arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_priorwise")).current_dir(folder).args(arguments).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn scratch() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("rows.csv"), folder.path().join("rows.csv")).unwrap();
    folder
}

#[test]
fn one_process_fits_and_another_predicts() -> priorwise::Result<()> {
    let (folder, formula) = (scratch(), "binary ~ scale(z) + a + (x | g)");
    let (status, text, _) =
        run(folder.path(), &["fit", formula, "rows.csv", "--seed", "1", "--json", "--out", "saved"]);
    let (json, fit): (Value, _) = (serde_json::from_str(&text).unwrap(), fitted(formula, "bernoulli"));
    assert!(status == 0 && json["converged"] == true && json["seconds"].as_f64() > Some(0.0) && json["chains"] == 4);
    let variables = &json["variables"].as_array().unwrap()[1..];
    assert_eq!(variables.len(), 4 + 3 + 24);
    variables.iter().for_each(|it| {
        assert_near(it["mean"].as_f64().unwrap(), fit.mean(it["name"].as_str().unwrap()).unwrap(), 1e-12)
    });

    fs::remove_file(folder.path().join("rows.csv")).unwrap();
    let new = "z;a;x;g\n2,5;q;1;3\n1;;1;3\n8;r;0;new\n";
    fs::write(folder.path().join("new.csv"), new).unwrap();
    let (status, text, warning) = run(folder.path(), &["predict", "saved", "new.csv"]);
    assert!(status == 0 && warning.contains("1 in `a`"));
    let (means, known) =
        (Table::parse(&text)?.optional("mean")?, fit.predict(&Table::parse(new)?).expected()?.means("binary")?);
    assert!(means.len() == 3 && means[1].is_none());
    means.iter().flatten().zip(known).for_each(|(&own, known)| assert_near(own, known, 1e-12));
    assert_eq!(run(folder.path(), &["diagnose", "saved"]).0, 0);
    Ok(())
}

#[test]
fn the_status_tells_a_failed_fit_from_unusable_input() {
    let folder = scratch();
    let (status, text, _) =
        run(folder.path(), &["fit", "y ~ x", "rows.csv", "--draws", "10", "--json", "--out", "saved"]);
    assert!(status == 1 && text.contains("\"converged\":false"));
    assert_eq!(run(folder.path(), &["predict", "saved", "rows.csv"]).0, 1);
    let (status, text, error) = run(folder.path(), &["fit", "y ~ xx", "rows.csv"]);
    assert!(status == 2 && text.is_empty() && error.contains("did you mean `x`"));
}

#[test]
fn a_fit_without_chains_is_not_diagnosed() {
    let folder = scratch();
    for method in ["maximum-likelihood", "mean-field"] {
        run(folder.path(), &["fit", "y ~ x", "rows.csv", "--seed", "1", "--method", method, "--out", method]);
        let chain = format!("{method}/chain_1.csv");
        for arguments in [&["diagnose", method][..], &["diagnose", &chain], &["report", method, "-o", "page.html"]] {
            let (status, text, error) = run(folder.path(), arguments);
            assert!(status == 2 && text.is_empty() && error.contains("no chains to judge"), "{text}{error}");
        }
        assert_eq!(run(folder.path(), &["summary", method]).0, 0);
    }
}

#[test]
fn a_report_replaces_no_other_page() {
    let (folder, page) = (scratch(), "<!DOCTYPE html>\n<p>Notes</p>\n");
    fs::write(folder.path().join("notes.html"), page).unwrap();
    let (status, text, error) = run(folder.path(), &["fit", "y ~ x", "rows.csv", "--report", "notes.html"]);
    assert!(status == 2 && text.is_empty() && error.contains("is not a report"), "{text}{error}");
    assert_eq!(fs::read_to_string(folder.path().join("notes.html")).unwrap(), page);
}

#[test]
fn the_report_keeps_text_as_text() {
    let folder = scratch();
    let text = fs::read_to_string(fixture("rows.csv")).unwrap().replace(",q,", ",<script>,");
    fs::write(folder.path().join("rows.csv"), text).unwrap();
    let extras =
        ["--family", "categorical", "--seed", "1", "--report", "fit.html", "--loo", "--check", "--effect", "b"];
    let (status, text, _) = run(folder.path(), &[&["fit", "a ~ x + b", "rows.csv"][..], &extras].concat());
    assert!(status == 0 && text.contains("PSIS-LOO") && text.contains("effect[yes - no,<script>]"), "{text}");
    let page = fs::read_to_string(folder.path().join("fit.html")).unwrap();
    assert!(
        page.contains("a against x")
            && page.contains("&lt;script&gt;")
            && !page.contains("<script")
            && !page.contains("no plot of")
    );
}
