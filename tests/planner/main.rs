//! The Gibbs planner and closed-form mean field, on built models.

mod ascent;
mod exact;
#[path = "../../examples/gibbs/models.rs"]
mod models;
mod near_misses;
mod rules;

use priorwise::Gibbs;
use priorwise::model::{Builder, Model};
use priorwise::verify::{Experiment, Geweke};

fn plan_of(model: &Model) -> String {
    Gibbs::default().plan(model).unwrap().to_string()
}

/// Asserts that the plan has each of `lines`, and that it passes Geweke's test.
#[track_caller]
fn verify(lines: &[&str], example: &[f64], write: impl Fn(&Builder, &[f64]) + Sync) {
    let build = |data: &[f64]| Model::build(|m| write(m, data));
    let plan = plan_of(&build(example).unwrap());
    for line in lines {
        assert!(plan.lines().any(|own| own.trim().starts_with(line)), "no `{line}` in\n{plan}");
    }
    let experiment = Experiment::new(example, build).with(Gibbs::default());
    let outcome = Geweke::default().chains(150).rounds(6).seed(1).run(&experiment).unwrap();
    assert!(outcome.passed(), "{plan}\n{outcome}");
}
