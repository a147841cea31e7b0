//! Gaussian series in time, each of whose elements is normal given those before it.

use std::ops::Range;

use priorwise_samplers::random::fill_normal;
use priorwise_samplers::{Shape, Stream, Support};

use super::{Event, Extent, Inequality, Joint, Rank, Rule};
use crate::compiler::Expr;
use crate::distributions::Domain;
use crate::error::Result;
use crate::math::Real;
use crate::model::law::{Distribution, Normal};

const LONGEST_MEMORY: usize = 1000;

/// A random walk: `x[t + 1] = x[t] + drift[t] + sd × noise`.
#[derive(Clone, Copy, Debug)]
pub struct RandomWalk;

impl RandomWalk {
    /// The first element is normal with this mean and sd, and each step has the sd `sd`.
    pub fn new(first_mean: impl Into<Expr>, first_sd: impl Into<Expr>, sd: impl Into<Expr>) -> Distribution {
        Self::with_drift(first_mean, first_sd, sd, 0.0)
    }

    /// `drift` is one number, or has one for each element. If that is a walk too, this is a local linear trend.
    pub fn with_drift(
        first_mean: impl Into<Expr>,
        first_sd: impl Into<Expr>,
        sd: impl Into<Expr>,
        drift: impl Into<Expr>,
    ) -> Distribution {
        Distribution::joint(Series::Walk, [first_mean.into(), first_sd.into(), sd.into(), Expr::concat([drift.into()])])
    }
}

/// A seasonal pattern that changes slowly: the sum of any `period` elements in a row is normal about 0.
#[derive(Clone, Copy, Debug)]
pub struct Seasonal;

impl Seasonal {
    /// The first `period - 1` elements have the sd `first_sd`, and each sum the sd `sd`.
    pub fn new(period: usize, first_sd: impl Into<Expr>, sd: impl Into<Expr>) -> Distribution {
        let first_sd = match period {
            2..=LONGEST_MEMORY => first_sd.into(),
            _ => Expr::invalid(format!("the period of Seasonal is {period}, but must be from 2 to {LONGEST_MEMORY}")),
        };
        Distribution::joint(Series::Season(period), [first_sd, sd.into()])
    }
}

/// A stationary autoregression of any order, whose first elements have its stationary distribution.
#[derive(Clone, Copy, Debug)]
pub struct Autoregressive;

impl Autoregressive {
    /// By its partial autocorrelations, which lie between -1 and 1. For order 1, that is the coefficient. `sd` is of
    /// the shocks.
    pub fn new(mean: impl Into<Expr>, partials: impl Into<Expr>, sd: impl Into<Expr>) -> Distribution {
        Distribution::joint(Series::Autoregression, [mean.into(), sd.into(), short(partials.into())])
    }

    /// The coefficients that have these partial autocorrelations. Any between -1 and 1 give a stationary series, and
    /// with the signs turned, an invertible moving average.
    pub fn coefficients(partials: impl Into<Expr>) -> Expr {
        let partials = short(partials.into());
        Expr::concat((0..partials.len()).fold(Vec::new(), |weights, lag| lengthened(&weights, partials.at(lag))))
    }
}

fn short(partials: Expr) -> Expr {
    match Expr::concat([partials]) {
        partials if partials.len() <= LONGEST_MEMORY / 10 => partials,
        _ => Expr::invalid(format!("the order of Autoregressive must be at most {}", LONGEST_MEMORY / 10)),
    }
}

/// A step of Durbin and Levinson's recursion: the best prediction from one more element.
fn lengthened<T: Real>(weights: &[T], partial: T) -> Vec<T> {
    weights.iter().zip(weights.iter().rev()).map(|(&a, &b)| a - partial * b).chain([partial]).collect()
}

enum Series {
    Walk,
    Season(usize),
    Autoregression,
}

/// Elements that follow one rule: `x[t] = constant + Σ weights[k] x[t - 1 - k] + sd × noise`.
struct Stretch<T> {
    times: Range<usize>,
    constant: T,
    weights: Vec<T>,
    sd: T,
}

impl Series {
    /// The rules of a series of this length, from the arguments that are single numbers and from the last, if it is a
    /// list.
    fn stretches<T: Real>(
        &self,
        len: usize,
        number: impl Fn(usize) -> T,
        list: impl Fn() -> Vec<T>,
    ) -> Vec<Stretch<T>> {
        let stretch = |times: Range<usize>, constant, weights, sd| Stretch {
            times: times.start..times.end.min(len),
            constant,
            weights,
            sd,
        };
        let mut all = match *self {
            Self::Walk => vec![
                stretch(0..1, number(0), Vec::new(), number(1)),
                stretch(1..len, 0.0.into(), vec![1.0.into()], number(2)),
            ],
            Self::Season(period) => vec![
                stretch(0..period - 1, 0.0.into(), Vec::new(), number(0)),
                stretch(period - 1..len, 0.0.into(), vec![(-1.0).into(); period - 1], number(1)),
            ],
            Self::Autoregression => {
                let (partials, mut weights, mut all) = (list(), Vec::<T>::new(), Vec::new());
                for order in 0..=partials.len() {
                    let sd =
                        partials[order..].iter().fold(number(1), |sd, &partial| sd / (-partial.square() + 1.0).sqrt());
                    let constant = weights.iter().fold(T::from(1.0), |rest, &weight| rest - weight) * number(0);
                    all.push(stretch(
                        order..if order < partials.len() { order + 1 } else { len },
                        constant,
                        weights.clone(),
                        sd,
                    ));
                    if let Some(&partial) = partials.get(order) {
                        weights = lengthened(&weights, partial);
                    }
                }
                all
            }
        };
        all.retain(|stretch| !stretch.times.is_empty());
        all
    }

    /// Writes the series that these standard normal values lead to.
    fn unroll(&self, event: Event<'_>, values: &mut [f64]) {
        let drift = if let Self::Walk = self { event.matrix(3).data.into() } else { vec![0.0] };
        for Stretch { times, constant, weights, sd } in
            self.stretches(values.len(), |it| event.number(it), || event.matrix(2).data.into())
        {
            for time in times {
                let earlier: f64 = weights.iter().zip(values[..time].iter().rev()).map(|(weight, x)| weight * x).sum();
                values[time] = constant
                    + earlier
                    + sd * values[time]
                    + time.checked_sub(1).map_or(0.0, |it| drift[it % drift.len()]);
            }
        }
    }
}

impl Joint for Series {
    fn name(&self) -> &'static str {
        match self {
            Self::Walk => "RandomWalk",
            Self::Season(_) => "Seasonal",
            Self::Autoregression => "Autoregressive",
        }
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        const REAL: Rule = Rule::Within(Domain::Real);
        const FIRST_SD: (&str, Extent, Rule) = ("first_sd", Extent::Event, Rule::Within(Domain::Positive));
        const SD: (&str, Extent, Rule) = ("sd", Extent::Event, Rule::Within(Domain::Positive));
        match self {
            Self::Walk => &[("first_mean", Extent::Event, REAL), FIRST_SD, SD, ("drift", Extent::List, REAL)],
            Self::Season(_) => &[FIRST_SD, SD],
            Self::Autoregression => &[("mean", Extent::Event, REAL), SD, ("partials", Extent::List, REAL)],
        }
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Real
    }

    fn shape(&self, arguments: &[Shape]) -> Option<Shape> {
        arguments.get(3).copied().filter(|drift| drift.len() != 1)
    }

    fn argument_conditions(&self, arguments: &[Expr]) -> Vec<Inequality> {
        let Self::Autoregression = self else { return Vec::new() };
        let complain = |size, _| {
            format!("the partial autocorrelations of Autoregressive must be under 1 in size, but one is {size}")
        };
        vec![Inequality { sides: [arguments[2].abs(), 1.0.into()], is_strict: true, complain: Box::new(complain) }]
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        if !matches!(x.shape(), Shape::Vector(_)) {
            return Expr::invalid(format!(
                "{} is of a vector, not of a {}; give `params` its length",
                self.name(),
                x.shape()
            ));
        }
        let partials = || (0..arguments[2].len()).map(|lag| arguments[2].at(lag)).collect();
        let term = |Stretch { times, constant, weights, sd }: Stretch<Expr>| {
            let back = |values: Expr, lag: usize| values.slice(times.start - lag..times.end - lag);
            let drift = arguments
                .get(3)
                .filter(|_| times.start > 0)
                .map(|&it| if it.len() == 1 { it.at(0) } else { back(it, 1) });
            let mean: Expr = weights
                .iter()
                .zip(1..)
                .map(|(&weight, lag)| weight * back(x, lag))
                .chain(drift)
                .chain([constant])
                .sum();
            Normal::new(mean, sd).log_density(back(x, 0)).sum()
        };
        self.stretches(x.len(), |position| arguments[position], partials).into_iter().map(term).sum()
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        fill_normal(value, rng);
        self.unroll(event, value);
        Ok(())
    }

    fn mean(&self, event: Event<'_>, mean: &mut [f64]) -> Result<()> {
        mean.fill(0.0);
        self.unroll(event, mean);
        Ok(())
    }
}
