//! `priorwise sample`.

use std::fs;
use std::process::Command;

use serde_json::Value;

#[test]
fn a_program_is_fitted_by_each_method_and_its_run_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let program = "data { vector[3] y; } parameters { real m; } model { y ~ normal(m, 1); }";
    fs::write(folder.path().join("m.stan"), program).unwrap();
    fs::write(folder.path().join("d.json"), r#"{"y": [1, 2, 6]}"#).unwrap();
    let run = |options: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_priorwise"));
        let output = command.current_dir(&folder).args(options.split(' ')).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let mean = |options: &str| {
        let (status, text) = run(&format!("sample m.stan --data d.json --seed 1 --json {options}"));
        let json: Value = serde_json::from_str(&text).unwrap();
        assert!(status == 0 && json["converged"] == true, "{text}");
        json["variables"].as_array().unwrap().iter().find(|it| it["name"] == "m").unwrap()["mean"].as_f64().unwrap()
    };
    for options in ["--out run", "--method mean-field", "--method pathfinder"] {
        assert!((mean(options) - 3.0).abs() < 0.1);
    }
    assert_eq!(mean("--out run"), mean("--method sampling"));
    assert_eq!(run("diagnose run").0, 0);
    assert_eq!(run("sample m.stan --data d.json --method mode").0, 0);
    assert_eq!(run("sample m.stan --data d.json --seed 1 --draws 10").0, 1);
    let (status, text) = run("sample m.stan");
    assert!(status == 2 && text.contains("m.stan, line 1") && text.contains("`y`"), "{text}");
}
