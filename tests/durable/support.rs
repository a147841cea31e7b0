//! A small model that can cancel its own run, and ways to compare folders.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use priorwise::{Fit, LogDensity, Sampling, Shape, Space, Support};

/// A normal sample. With a `count`, it also has an integer that is uniform from 0 to 3.
pub struct Sample {
    pub y: Vec<f64>,
    pub has_count: bool,
    pub cancel: AtomicBool,
    evaluations_left: AtomicI64,
}

impl Sample {
    pub fn of(y: &[f64]) -> Self {
        Self { y: y.into(), has_count: false, cancel: false.into(), evaluations_left: i64::MAX.into() }
    }

    pub fn new(has_count: bool) -> Self {
        Self { has_count, ..Self::of(&[0.3, 1.9, 1.1, -0.4, 2.2, 0.8, 1.4, 0.7]) }
    }

    pub fn cancel_after(&self, evaluations: i64) {
        self.cancel.store(false, Ordering::Relaxed);
        self.evaluations_left.store(evaluations, Ordering::Relaxed);
    }

    pub fn sampling(&self) -> Sampling<'_> {
        Sampling::new(self).chains(2).seed(1).cancel_on(&self.cancel)
    }
}

impl LogDensity for Sample {
    fn space(&self) -> Space {
        let space = Space::new().scalar("mu", Support::Real).scalar("sigma", Support::Positive);
        let space = if self.has_count { space.scalar("count", Support::Integers(0, 3)) } else { space };
        space.recording("variance", Shape::Scalar).recording("ends", Shape::Vector(2))
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        if self.evaluations_left.fetch_sub(1, Ordering::Relaxed) <= 0 {
            self.cancel.store(true, Ordering::Relaxed);
        }
        -x[1]
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.y.iter().map(|y| -0.5 * ((y - x[0]) / x[1]).powi(2) - x[1].ln()).sum()
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        recorded.copy_from_slice(&[x[1] * x[1], x[0] - x[1], x[0] + x[1]]);
    }
}

pub type Files = BTreeMap<String, Vec<u8>>;

/// Every file but the locks.
pub fn files(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    let all = entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
    all.filter(|(name, _)| !name.ends_with(".lock")).collect()
}

/// Asserts that two folders have the same chains, byte for byte.
#[track_caller]
pub fn assert_same_output(one: &Path, other: &Path) {
    let [one, other] = [one, other].map(|folder| {
        let mut all = files(folder);
        all.retain(|name, _| !name.contains("checkpoint"));
        all
    });
    assert!(!one.is_empty());
    assert_eq!(Vec::from_iter(one.keys()), Vec::from_iter(other.keys()));
    one.iter().for_each(|(name, bytes)| assert!(*bytes == other[name], "{name} differs"));
}

/// The fit, whether or not the run converged.
pub fn fit_of(sampling: &Sampling<'_>) -> Fit {
    match sampling.run() {
        Err(priorwise::Error::NotConverged(fit)) => *fit,
        other => other.unwrap(),
    }
}
