//! Histograms. Unlike a kernel estimate, they put no mass past a bound or between integers.

use super::axis::{Scale, Span, are_whole, extremes};
use super::chart::{Chart, Point};

const MOST_BINS: usize = 40;
/// The share of the values in each tail that does not count towards their spread.
pub(super) const TAIL: f64 = 0.025;

/// Cells of equal width.
#[derive(Clone, Copy)]
pub(super) struct Bins {
    span: Span,
    count: usize,
    is_whole: bool,
}

impl Bins {
    /// Bins for `values` that also reach each of `landmarks`. They leave out far outliers, which
    /// would squeeze everything else into one bin.
    pub fn of(values: &[f64], landmarks: &[f64]) -> Self {
        let mut finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
        let is_whole = !finite.is_empty() && are_whole(&finite);
        if let Some(last) = finite.len().checked_sub(1) {
            let tail = (TAIL * last as f64) as usize;
            let [low, high] = [tail, last - tail].map(|rank| *finite.select_nth_unstable_by(rank, f64::total_cmp).1);
            let margin = (0.5 * high - 0.5 * low).max(if is_whole { 10.0 } else { 0.0 });
            finite.retain(|value| margin == 0.0 || (low - margin..=high + margin).contains(value));
        }
        let reached = || finite.iter().chain(landmarks).copied();
        match extremes(reached()) {
            Some((low, high)) if is_whole && are_whole(&[low.floor(), high.ceil()]) => {
                let (low, states) = (low.floor() - 0.5, high.ceil() - low.floor() + 1.0);
                let width = (states / MOST_BINS as f64).ceil();
                let count = (states / width).ceil();
                Self { span: Span { low, high: low + count * width }, count: count as usize, is_whole }
            }
            _ => Self { span: Span::covering(reached()), count: 1, is_whole: false }.for_samples_of(values.len()),
        }
    }

    /// The same range in as many cells as samples of this size can fill, unless they hold integers.
    pub fn for_samples_of(self, size: usize) -> Self {
        // An odd count puts a constant in the middle of its bin.
        let count = ((2.0 * (size as f64).cbrt()) as usize).clamp(5, MOST_BINS) | 1;
        if self.is_whole { self } else { Self { count, ..self } }
    }

    /// The same range in narrower cells, unless these hold integers.
    pub fn finer(self) -> Self {
        if self.is_whole { self } else { Self { count: 3 * MOST_BINS, ..self } }
    }

    fn width(self) -> f64 {
        self.span.half_width() / self.count as f64 * 2.0
    }

    fn at(self, bins: f64) -> f64 {
        self.span.at(bins / self.count as f64)
    }

    fn find(self, value: f64) -> Option<usize> {
        let is_inside = (self.span.low..=self.span.high).contains(&value);
        is_inside.then(|| ((self.span.share(value) * self.count as f64) as usize).min(self.count - 1))
    }

    /// The density in each bin. Values outside all bins count towards the total.
    pub fn densities(self, values: &[f64]) -> Vec<f64> {
        let mut counts = vec![0.0; self.count];
        values.iter().filter_map(|&value| self.find(value)).for_each(|bin| counts[bin] += 1.0);
        counts.into_iter().map(|count| count / values.len() as f64 / self.width()).collect()
    }

    /// The mean density in each bin of the distribution that has this CDF.
    pub fn exact_densities(self, cdf: impl Fn(f64) -> f64) -> Vec<f64> {
        let below: Vec<f64> = (0..=self.count).map(|edge| cdf(self.at(edge as f64))).collect();
        below.windows(2).map(|ends| (ends[1] - ends[0]) / self.width()).collect()
    }

    /// The outline of the bars of these heights.
    pub fn steps(self, heights: &[f64]) -> Vec<Point> {
        steps(self.span, heights)
    }

    /// A line through the tops of the bars, or their outline if they stand for integers.
    pub fn curve(self, heights: &[f64]) -> Vec<Point> {
        match self.is_whole {
            true => self.steps(heights),
            false => heights.iter().enumerate().map(|(bin, &height)| (self.at(bin as f64 + 0.5), height)).collect(),
        }
    }

    /// An empty chart for these bins, which says what they leave out of `values`.
    pub fn chart(self, title: String, name: &str, values: &[f64]) -> Chart {
        let height = if self.is_whole && self.width() < 1.5 { "probability" } else { "density" };
        let mut chart = Chart::new(title, Scale::of(name, self.is_whole), Scale::real(height));
        chart.reach(&[], &[0.0]);
        chart.note_gaps(values);
        let outside = values.iter().filter(|&&value| value.is_finite() && self.find(value).is_none()).count();
        if outside > 0 {
            chart.note(format!("Beyond the axis: {outside} of {}.", values.len()));
        }
        chart
    }
}

/// The outline of bars of equal width that fill `span`.
pub(super) fn steps(span: Span, heights: &[f64]) -> Vec<Point> {
    let edge = |index: usize| span.at(index as f64 / heights.len() as f64);
    heights.iter().enumerate().flat_map(|(bar, &height)| [(edge(bar), height), (edge(bar + 1), height)]).collect()
}
