//! The range of an axis, and ticks that stay readable at any scale.

use crate::report::markup::shortened;

/// The least half width, relative to the ends, over which doubles still tell ticks apart.
const RESOLUTION: f64 = 1e-14;
/// The least half width at all, which keeps the density in a bin finite.
const NARROWEST: f64 = 1e-305;
/// Ticks that would need more digits than this number has are counted from an offset.
const LONGEST_TICK: i64 = 99_999;
const LONGEST_NAME: usize = 28;

/// A finite range that is never empty.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub low: f64,
    pub high: f64,
}

/// The least and the greatest of the finite values.
pub(super) fn extremes(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

/// Whether the finite values are all integers that have room for a half between them.
pub(super) fn are_whole(values: &[f64]) -> bool {
    values.iter().all(|&value| !value.is_finite() || (value.abs() < 1e13 && value == value as i64 as f64))
}

impl Span {
    pub fn covering(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values).unwrap_or((0.0, 1.0));
        let (span, magnitude) = (Self { low, high }, low.abs().max(high.abs()));
        let least = match low == high {
            true if magnitude == 0.0 => 1.0,
            true => 0.1 * magnitude,
            false => RESOLUTION * magnitude,
        };
        span.widened((least.max(NARROWEST) - span.half_width()).max(0.0))
    }

    fn widened(self, margin: f64) -> Self {
        Self { low: (self.low - margin).max(f64::MIN), high: (self.high + margin).min(f64::MAX) }
    }

    /// The whole width may overflow.
    pub fn half_width(self) -> f64 {
        0.5 * self.high - 0.5 * self.low
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high one.
    pub fn share(self, value: f64) -> f64 {
        (0.5 * value - 0.5 * self.low) / self.half_width()
    }

    /// The inverse of [`share`](Self::share).
    pub fn at(self, share: f64) -> f64 {
        (2.0 * (0.5 * self.low + share * self.half_width())).clamp(self.low, self.high)
    }
}

/// A span with its title and its labelled ticks.
pub(super) struct Axis {
    pub span: Span,
    pub title: String,
    pub ticks: Vec<(f64, String)>,
}

/// What an axis shows, before its range is known.
#[derive(Clone)]
pub(super) enum Scale {
    Real(String),
    /// Ticks fall on integers.
    Whole(String),
    /// The names of the positions 0, -1, -2 and so on.
    Rows(Vec<String>),
}

impl Scale {
    pub fn real(name: &str) -> Self {
        Self::Real(name.into())
    }

    pub fn whole(name: &str) -> Self {
        Self::Whole(name.into())
    }

    pub fn of(name: &str, is_whole: bool) -> Self {
        if is_whole { Self::whole(name) } else { Self::real(name) }
    }

    /// The axis that holds these values, with a margin.
    pub fn axis(&self, values: impl IntoIterator<Item = f64>) -> Axis {
        let span = Span::covering(values);
        let span = span.widened(0.06 * span.half_width());
        match self {
            Self::Real(name) => numbered(name, span, 0.0),
            Self::Whole(name) => numbered(name, span, 1.0),
            Self::Rows(names) => Axis {
                span: Span { low: 0.4 - names.len() as f64, high: 0.6 },
                title: String::new(),
                ticks: names.iter().zip(0..).map(|(name, row)| (-f64::from(row), shortened(name, 18))).collect(),
            },
        }
    }
}

/// Ticks at multiples of 1, 2 or 5 times a power of ten. They are counted in integers, so that no
/// rounding reaches a label.
fn numbered(name: &str, span: Span, least_step: f64) -> Axis {
    let rough = (span.half_width() / 3.5).max(least_step);
    let power = rough.log10().floor() as i32;
    let value = |digits: i64| format!("{digits}e{power}").parse::<f64>().unwrap_or(f64::NAN);
    let step = [1, 2, 5].into_iter().find(|&step| value(step) >= rough).unwrap_or(10);
    let first = (span.low / value(step)).floor() as i64;
    let is_inside = |&digits: &i64| (span.low..=span.high).contains(&value(digits));
    let ticks: Vec<i64> = (-1..10).map(|count| (first + count) * step).filter(is_inside).collect();

    let middle = ticks.get(ticks.len() / 2).copied().unwrap_or(0);
    let offset = if middle.abs() > LONGEST_TICK { (middle + 50).div_euclid(100) * 100 } else { 0 };
    let greatest = ticks.iter().map(|digits| value(digits - offset).abs()).fold(0.0, f64::max);
    let name = shortened(name, LONGEST_NAME);
    let title = match (offset.signum(), value(offset.abs())) {
        (0, _) => name,
        (sign, size) => format!("{name} {} {}", if sign > 0 { '−' } else { '+' }, printed(size, size)),
    };
    let ticks = ticks.into_iter().map(|digits| (value(digits), printed(value(digits - offset), greatest)));
    Axis { span, title, ticks: ticks.collect() }
}

/// The shortest digits of `value`, in the notation that suits numbers up to `greatest`.
fn printed(value: f64, greatest: f64) -> String {
    if value == 0.0 || (1e-3..1e6).contains(&greatest) { value.to_string() } else { format!("{value:e}") }
}
