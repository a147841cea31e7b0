//! The order of the modules of both crates: each uses only those before it.

use std::fs;
use std::path::Path;

const SAMPLERS: &[&str] = &[
    "error",
    "simd",
    "mechanism",
    "random",
    "space",
    "evaluator",
    "target",
    "adapt",
    "kernel",
    "density",
    "standard",
    "start",
    "check",
    "optimize",
    "psis",
    "metropolis",
    "nuts",
    "gibbs",
    "modes",
    "chain",
    "propriety",
    "warmup",
    "smc",
    "variational",
];
const LIBRARY: &[&str] = &[
    "math",
    "text",
    "error",
    "distributions",
    "table",
    "draws",
    "diagnostics",
    "compiler",
    "model",
    "structure",
    "conjugate",
    "graphical",
    "run",
    "approximate",
    "estimate",
    "verify",
    "formula",
    "stan",
    "report",
];
/// `Error::NotConverged` holds the run that failed.
const EXCEPTION: (&str, &str) = ("error", "run");

/// All code under `path`, without comments or tests.
fn code(path: &Path) -> String {
    let name = path.file_stem().unwrap().to_str().unwrap();
    if ["tests", "random_models"].contains(&name) {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

fn assert_ordered(folder: &str, order: &[&str]) {
    let (mut modules, mut uses) = (0, 0);
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if ["lib", "bin", "manual"].contains(&module) {
            continue;
        }
        let rank = order.iter().position(|it| *it == module).unwrap_or_else(|| panic!("`{module}` has no layer"));
        for path in code(&path).split("crate::").skip(1) {
            // A path through the root's exports would hide its module.
            let used = path.split(|it: char| !(it.is_alphanumeric() || it == '_')).next().unwrap();
            assert!(
                order[..=rank].contains(&used) || (module, used) == EXCEPTION,
                "`{module}` uses `crate::{path:.40}`"
            );
            uses += 1;
        }
        modules += 1;
    }
    assert!(modules == order.len() && uses > modules);
}

#[test]
fn the_samplers_keep_their_order() {
    assert_ordered("samplers/src", SAMPLERS);
}

#[test]
fn the_library_keeps_its_order() {
    assert_ordered("src", LIBRARY);
}
