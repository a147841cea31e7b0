//! Runs that were stored in each released format, which every later version must resume.
//!
//! `PRIORWISE_WRITE_FIXTURES=1 cargo test --test durable fixtures` writes those of the newest format
//! afresh. Once a format has been released, its folder never changes: add one for the next.

use std::fs;
use std::path::{Path, PathBuf};

use priorwise::diagnostics::mcse_mean;
use priorwise::draws::Draws;
use priorwise::model::{Bernoulli, HalfNormal, Model, Normal};
use priorwise::run::Ending;
use priorwise::{Gibbs, Metropolis, Nuts, Sampling};
use tempfile::tempdir;

use crate::support::{Sample, files};

const FORMATS: [&str; 1] = ["format_1"];

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    files(from).iter().for_each(|(name, bytes)| fs::write(to.join(name), bytes).unwrap());
}

/// Stores a run of five draws, or as much of it as is made before it is cancelled.
fn write(sampling: &Sampling<'_>, fixture: &Path, is_warming: bool) {
    let folder = tempdir().unwrap();
    let fit = sampling.clone().draws(5).directory(folder.path()).run().unwrap();
    assert_eq!((fit.ending() == Ending::Cancelled, fit.is_empty()), (is_warming, is_warming));
    if fixture.exists() {
        fs::remove_dir_all(fixture).unwrap();
    }
    copy(folder.path(), fixture);
}

// Later draws differ between machines, so they are compared with the exact mean and not with a file.
fn assert_resumes(sampling: &Sampling<'_>, fixture: &Path) {
    let folder = tempdir().unwrap();
    copy(fixture, folder.path());
    let at_start =
        |sampling: &Sampling<'_>| sampling.clone().time_limit(Default::default()).run().unwrap().evaluations();
    let (fresh, sampling) = (at_start(sampling), sampling.clone().draws(3000).directory(folder.path()));
    assert!(at_start(&sampling) > fresh, "{fixture:?} was not taken up");
    let fit = sampling.run().unwrap();
    assert_eq!(&Draws::read_csv(folder.path()).unwrap(), fit.draws());
    if let Ok(earlier) = Draws::read_csv(fixture) {
        assert!(fit.chains().iter().zip(earlier.chains()).all(|(now, then)| now.starts_with(then)));
    }
    let mu = fit.element("mu").unwrap();
    let error = mcse_mean(&mu).unwrap();
    assert!(error < 0.03 && (mu.mean() - 1.0).abs() < 4.5 * error, "{fixture:?}: {} with MCSE {error}", mu.mean());
}

/// The run's folder in each format, and the newest again if it is to be written.
fn fixtures(name: &str) -> ([PathBuf; FORMATS.len()], Option<PathBuf>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/durable/fixtures");
    let all = FORMATS.map(|format| root.join(format).join(name));
    let newest = std::env::var_os("PRIORWISE_WRITE_FIXTURES").and(all.last().cloned());
    (all, newest)
}

#[test]
fn stored_runs_resume() {
    let plans: [(&str, Gibbs, bool); 3] = [
        ("nuts", Nuts::default().into(), false),
        ("metropolis", Metropolis::default().into(), true),
        ("gibbs", Gibbs::default().block(["mu"], Nuts::default()), true),
    ];
    for (name, plan, has_count) in plans {
        let model = Sample::new(has_count);
        let sampling = model.sampling().with(plan);
        for (phase, is_warming) in [("warming", true), ("finished", false)] {
            let (stored, to_write) = fixtures(&format!("{name}_{phase}"));
            if let Some(fixture) = to_write {
                model.cancel_after(if is_warming { 1500 } else { i64::MAX });
                write(&sampling, &fixture, is_warming);
                model.cancel_after(i64::MAX);
            }
            stored.iter().for_each(|fixture| assert_resumes(&sampling, fixture));
        }
    }
}

#[test]
fn a_stored_sweep_of_a_built_model_resumes() {
    let model = Model::build(|m| {
        let (mu, sigma) = (m.param("mu", Normal::new(1.0, 3.0)), m.param("sigma", HalfNormal::new(2.0)));
        m.param("switch", Bernoulli::new(0.3));
        m.observe("y", Normal::new(mu, sigma), Sample::new(false).y);
    });
    let (model, (stored, to_write)) = (model.unwrap(), fixtures("planned_finished"));
    let sampling = Sampling::new(&model).chains(2).seed(1);
    if let Some(fixture) = to_write {
        write(&sampling, &fixture, false);
    }
    stored.iter().for_each(|fixture| assert_resumes(&sampling, fixture));
}
