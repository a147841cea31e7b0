//! Calls and folders that are refused with the cause, and with every file left as it was.

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use priorwise::diagnostics::Criteria;
use priorwise::{Closures, Metropolis, Nuts, Sampling, Space, Support};
use tempfile::{TempDir, tempdir};

use crate::support::{Sample, files};

#[track_caller]
fn assert_refused(sampling: Sampling<'_>, folder: &Path, cause: &str) {
    let before = files(folder);
    let message = sampling.directory(folder).run().unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert!(before == files(folder), "files changed before: {message}");
}

fn folder_of(sampling: &Sampling<'_>) -> TempDir {
    let folder = tempdir().unwrap();
    sampling.clone().directory(folder.path()).run().unwrap();
    folder
}

#[test]
fn another_model_or_other_settings() {
    let (model, with_count, mut edited) = (Sample::new(false), Sample::new(true), Sample::new(false));
    edited.y[3] += 1e-4;
    let same = || model.sampling().draws(20);
    let folder = folder_of(&same());
    for (sampling, cause) in [
        (edited.sampling().draws(20), "the model or its data"),
        (with_count.sampling().draws(20), "`count: Scalar"),
        (same().with(Metropolis::default()), "the sampler"),
        (same().with(Nuts::default().max_depth(5)), "the sampler"),
        (same().seed(2), "the seed: it has `1`, and this call `2`"),
        (same().chains(3), "the chains"),
        (same().chains(1), "the chains"),
        (same().warmup(100), "the warm-up"),
        (same().thin(2), "the thinning"),
        (same().pool_warmup(false), "the pooling"),
        (same().start([0.0, 1.0]), "the starts"),
        (same().keep(["mu"]), "the variables kept"),
        (same().draws(19), "it has made 20 draws"),
        (model.sampling(), "gives no `draws`"),
        (same().only_chain(5), "holds a whole run"),
    ] {
        assert_refused(sampling, folder.path(), cause);
    }
    let stricter = model.sampling().criteria(Criteria { min_ess: 500.0, ..Default::default() });
    assert_refused(stricter, folder_of(&model.sampling()).path(), "the criteria");
}

#[test]
fn a_changed_datum_is_told_from_rounding_far_from_the_origin() {
    let y: Vec<f64> = (0..500).map(|index| 1e8 + f64::from(index).sin()).collect();
    let (model, mut reordered, mut edited) = (Sample::of(&y), Sample::of(&y), Sample::of(&y));
    reordered.y.reverse();
    edited.y[7] += 0.5;
    let [first, reordered, edited] = [&model, &reordered, &edited]
        .map(|it| it.sampling().with(Metropolis::isotropic(0.03)).start([1e8, 1.0]).warmup(0));
    let folder = folder_of(&first.draws(10));
    assert_refused(edited.draws(20), folder.path(), "the model or its data");
    assert_eq!(reordered.draws(20).directory(folder.path()).run().unwrap().chain_len(), 20);
}

#[test]
fn parts_of_different_runs() {
    let model = Sample::new(false);
    let folder = folder_of(&model.sampling().draws(20).only_chain(1));
    assert_refused(model.sampling().draws(20).only_chain(0).seed(2), folder.path(), "the seed");
    assert_refused(model.sampling().draws(20), folder.path(), "a run in parts");
    assert_refused(model.sampling().only_chain(0), folder.path(), "a fixed number of `draws`");
    assert_refused(model.sampling().draws(20).only_chain(usize::MAX), folder.path(), "out of range");
}

#[test]
fn a_damaged_or_newer_checkpoint() {
    let model = Sample::new(false);
    let sampling = model.sampling().draws(20);
    let folder = folder_of(&sampling);
    let path = folder.path().join("run.checkpoint");
    let good = fs::read(&path).unwrap();
    for at in (0..good.len()).step_by(7) {
        let mut flipped = good.clone();
        flipped[at] ^= 1 << (at % 8);
        for bad in [&flipped, &good[..at]] {
            fs::write(&path, bad).unwrap();
            assert_refused(sampling.clone(), folder.path(), "the checkpoint is damaged");
        }
    }
    let mut newer = good[..good.len() - 4].to_vec();
    newer["priorwise checkpoint\n".len()] = 99;
    newer.extend(crc32fast::hash(&newer).to_le_bytes());
    fs::write(&path, newer).unwrap();
    assert_refused(sampling, folder.path(), "has format 99");
}

#[test]
fn a_chain_that_is_short_altered_or_gone() {
    let model = Sample::new(false);
    let folder = folder_of(&model.sampling().draws(20));
    let (path, longer) = (folder.path().join("chain_2.csv"), model.sampling().draws(30));
    let good = fs::read_to_string(&path).unwrap();
    for (bad, cause) in [
        (good[..good.len() - 14].to_owned(), "10 bytes shorter"),
        (String::new(), "shorter"),
        (good.replacen(",0,", ",1,", 1), "has been altered"),
        (good.replace('\n', "\r\n"), "has been altered"),
    ] {
        fs::write(&path, bad).unwrap();
        assert_refused(longer.clone(), folder.path(), cause);
    }
    fs::remove_file(&path).unwrap();
    assert_refused(longer, folder.path(), "chain_2.csv");
}

#[test]
fn files_that_the_run_did_not_write() {
    let model = Sample::new(false);
    let sampling = model.sampling().draws(20);
    for name in ["chain_1.csv", "chain_9.csv", "chain_2_config.json"] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join(name), "precious").unwrap();
        assert_refused(sampling.clone(), folder.path(), name);
    }
    let fit = sampling.run().unwrap();
    let before = folder_of(&sampling.clone().time_limit(Default::default()));
    fs::write(before.path().join("chain_1.csv"), "precious").unwrap();
    assert_refused(sampling.clone(), before.path(), "chain_1.csv");
    assert!(fit.write_stan_csv(folder_of(&sampling).path()).unwrap_err().to_string().contains("keeps its own files"));
}

#[test]
fn a_second_run_in_the_folder() {
    let (folder, second, other) = (tempdir().unwrap(), OnceLock::new(), Sample::new(false));
    let intrude = |x: &[f64]| {
        let attempt = |sampling: Sampling| sampling.draws(5).directory(folder.path()).run().unwrap_err().to_string();
        second.get_or_init(|| [other.sampling(), other.sampling().only_chain(3)].map(attempt));
        -x[0] * x[0]
    };
    let model = Closures::new(Space::new().scalar("x", Support::Real), intrude, |_| 0.0);
    Sampling::new(&model).chains(1).draws(5).directory(folder.path()).run().unwrap();
    assert!(second.get().unwrap().iter().all(|message| message.contains("another run is using")), "{second:?}");
}
