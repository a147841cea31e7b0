//! The progress bar, which appears only on a terminal and only for a run that takes a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);

pub(super) struct Progress {
    /// `None` if the user wants no bar.
    began: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        Self { began: is_wanted.then(Instant::now), bar: None }
    }

    pub fn show(&mut self, phase: &'static str, done: usize, total: usize) {
        if self.began.is_none_or(|began| began.elapsed() < DELAY) {
            return;
        }
        // indicatif draws nothing when standard error is not a terminal.
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg:8} {wide_bar} {pos}/{len} transitions a chain, {elapsed}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
        });
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        bar.set_message(phase);
    }
}
