//! Each public feature with its default settings, on a small and a large input, as Markdown tables.
//!
//! Some take many seconds, too long for criterion's ten samples. Arguments choose rows by parts of their names.

mod data;
mod graphical;
mod models;

use std::fmt::Debug;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// Work is repeated until this much time has passed, and the median stands.
const BUDGET: Duration = Duration::from_millis(300);

/// Prints the head of a table, and then a row for each feature that is timed on its inputs.
struct Timer<Input>(Vec<Input>);

impl<Input> Timer<Input> {
    fn new(
        title: &str,
        inputs: impl IntoIterator<Item = priorwise::Result<(String, Input)>>,
    ) -> priorwise::Result<Self> {
        let (names, inputs): (Vec<_>, Vec<_>) = inputs.into_iter().collect::<priorwise::Result<_>>()?;
        println!("\n| {title} | {} |\n|---|{}", names.join(" | "), "--:|".repeat(names.len()));
        Ok(Self(inputs))
    }

    fn row<T, E: Debug>(&self, name: &str, work: impl Fn(&Input) -> Result<T, E>) {
        let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
        if words.is_empty() || words.iter().any(|word| name.contains(word)) {
            let cells: Vec<String> =
                self.0.iter().map(|input| median(|| _ = black_box(work(input).expect(name)))).collect();
            println!("| {name} | {} |", cells.join(" | "));
        }
    }
}

fn median(work: impl Fn()) -> String {
    let (began, mut times) = (Instant::now(), Vec::new());
    while began.elapsed() < BUDGET {
        let start = Instant::now();
        work();
        times.push(start.elapsed());
    }
    times.sort();
    format!("{:.1?}", times[times.len() / 2])
}

fn main() -> priorwise::Result<()> {
    models::fits()?;
    models::after_a_fit()?;
    data::values()?;
    data::draws()?;
    graphical::networks()?;
    graphical::lattices()?;
    graphical::chains()
}
