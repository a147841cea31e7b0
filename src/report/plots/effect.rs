//! The expected outcome of a regression along one predictor.

use super::Plot;
use super::axis::Scale;
use super::chart::{Chart, Mark, PALETTE};
use crate::diagnostics::Summary;
use crate::error::Result;
use crate::formula::ConditionalEffect;

impl Plot {
    /// A conditional effect: intervals for the levels of a factor, and otherwise a band, or one for each category.
    pub fn effect(ConditionalEffect { column, grid, draws }: &ConditionalEffect) -> Result<Self> {
        let variable = &draws.layout().variables()[0];
        let (name, categories) = (&variable.name, variable.along(1));
        if grid.is_empty() {
            return Self::forest(draws, &[name]);
        }
        let Some(categories) = categories else { return Self::band(draws, name, column, grid, [&[], &[]]) };
        let summary = Summary::of(draws, &Summary::PROBABILITIES)?;
        let mut chart = Chart::new(format!("{name} against {column}"), Scale::real(column), Scale::real("probability"));
        for ((rows, category), colour) in summary.rows().chunks(grid.len().max(1)).zip(categories.iter()).zip(PALETTE) {
            let line = |quantile: usize| grid.iter().zip(rows).map(move |(&x, row)| (x, row.quantiles[quantile]));
            chart.draw(Mark::Region(0.2), colour, line(0).chain(line(2).rev()).collect());
            chart.draw(Mark::BOLD, colour, line(1).collect()).named(category);
        }
        let shown = categories.len().min(PALETTE.len());
        chart.note(format!("Medians and 90% intervals of {shown} of {} categories.", categories.len()));
        chart.finish()
    }
}
