//! The `priorwise` command.

use std::path::{Path, PathBuf};
use std::process::Command;

use priorwise::draws::{Draws, Layout};
use priorwise::nalgebra::DMatrix;
use serde_json::Value;

use crate::{Scratch, assert_mentions, autoregressive, draws_of, rng};

fn command(arguments: &str, file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_priorwise"));
    command.args(arguments.split(' ')).arg(file);
    command
}

/// The exit status, and all that was printed.
fn run(arguments: &str, file: &Path) -> (i32, String) {
    let output = command(arguments, file).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn example(scratch: &Scratch) -> (Draws, PathBuf) {
    let [good, slow] = [0.0, 0.99].map(|coefficient| autoregressive(1000, 4, coefficient, &mut rng(1)));
    let draws = draws_of(Layout::scalars(&["good", "slow", "fixed"]).unwrap(), &[good, slow, DMatrix::zeros(1000, 4)]);
    draws.write_csv(scratch.path("draws.csv")).unwrap();
    (draws, scratch.path("draws.csv"))
}

#[test]
fn summary_prints_the_table_or_json_at_full_precision() {
    let scratch = Scratch::new();
    let (draws, file) = example(&scratch);
    assert_eq!(run("summary", &file), (0, format!("{}\n", draws.summary())));
    let json: Value = serde_json::from_str(&run("summary --json -v fixed -v good --quantiles 0.025", &file).1).unwrap();
    let [fixed, good] = &json["variables"].as_array().unwrap()[..] else { panic!("{json}") };
    assert!(fixed["rhat"].is_null() && fixed["undefined"]["rhat"] == "all the draws are equal");
    assert_eq!(good["mean"], draws.mean("good").unwrap());
    assert_eq!(good["q2.5"], draws.quantile("good", 0.025).unwrap());
    assert_eq!(good["ess_tail"], draws.summary()["good"].ess_tail.unwrap());
}

#[test]
fn diagnose_answers_with_its_exit_status() {
    let scratch = Scratch::new();
    let (_, file) = example(&scratch);
    let cut = scratch.file("cut.csv", "a\n1\n2\n3");
    for (arguments, file, status, words) in [
        ("diagnose", &file, 1, "slow"),
        ("diagnose -v good", &file, 0, "Converged"),
        ("diagnose --min-ess 1 --max-rhat 9", &file, 0, "fixed"),
        ("diagnose --max-rhat nan", &file, 2, "max_rhat"),
        ("diagnose -v other", &file, 2, "`other`"),
        ("diagnose", &scratch.path("absent.csv"), 2, "absent.csv"),
        ("diagnose", &cut, 2, "cut.csv, line 4"),
        ("diagnose --partial", &cut, 1, "unfinished"),
    ] {
        let (found, text) = run(arguments, file);
        assert_eq!(found, status, "{arguments}: {text}");
        assert_mentions(text, &[words]);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    let (_, file) = example(&scratch);
    for (arguments, status) in [("summary", 0), ("summary --json", 0), ("diagnose", 1)] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = command(arguments, &file).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(status), vec![]));
    }
}

#[test]
fn report_writes_the_page_and_never_replaces_the_draws() {
    let scratch = Scratch::new();
    let (draws, file) = example(&scratch);
    let report = |options: &str| {
        let output = command(options, &file).current_dir(scratch.path("")).output().unwrap();
        (output.status.code().unwrap(), std::fs::read_to_string(scratch.path("page.html")).unwrap())
    };
    let whole = report("report --out page.html");
    assert_eq!(whole, (0, priorwise::report::Report::from(&draws).html().unwrap()));
    assert!(whole.1.contains("Trace of good"));
    let (_, page) = report("report -o page.html -v slow --min-ess 1 --max-rhat 9 --title R&D");
    assert_mentions(&page, &["Converged", "<h1>R&amp;D</h1>", "Trace of slow"]);
    assert!(!page.replace("In a good run", "").contains("good"));
    for faulty in ["report -o page.html -v other", "report -o draws.csv", "report -o absent/page.html", "report"] {
        assert_eq!(report(faulty), (2, page.clone()), "{faulty}");
    }
    assert_eq!(Draws::read_csv(&file).unwrap().chains(), draws.chains());
}
