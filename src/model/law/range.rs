//! The support of a law, and the probability of an interval within it.

use std::f64::consts::LN_2;

use priorwise_samplers::{Shape, Support};

use super::joint::markov::Markov;
use super::{Checked, Checks, Formulas, Kind, Law, Rank};
use crate::distributions::Domain;
use crate::model::Expr;

/// On an interval with this share of a tail, the midpoint rule errs by about `SLIVER^2 / 24`.
const SLIVER: f64 = 1e-4;
/// A bound on the relative error of a log tail.
const TAIL_ROUNDING: f64 = 1e-11;

/// The bounds of each element, where it has any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
}

/// Where a parameter lives.
#[derive(Clone, Copy)]
pub(crate) enum Region {
    Continuous(Interval),
    Discrete(Interval),
    Ordered(Interval),
    Simplex,
    CholeskyCorrelation,
    CholeskyCovariance,
}

/// The value of an expression that is one number of the data.
pub(crate) fn number(expr: Expr) -> Option<f64> {
    (expr.shape() == Shape::Scalar).then(|| expr.values()).flatten().map(|values| values[0])
}

impl Interval {
    /// The interval between ends that may be infinite.
    pub fn of(lower: Expr, upper: Expr) -> Self {
        let unless = |end: Expr, infinity: f64| (number(end) != Some(infinity)).then_some(end);
        Self { lower: unless(lower, f64::NEG_INFINITY), upper: unless(upper, f64::INFINITY) }
    }

    pub fn ends(self) -> [Expr; 2] {
        [self.lower.unwrap_or(f64::NEG_INFINITY.into()), self.upper.unwrap_or(f64::INFINITY.into())]
    }

    pub fn both(self) -> Option<[Expr; 2]> {
        Some([self.lower?, self.upper?])
    }

    /// The part that lies in `other` too.
    pub fn within(self, other: Self) -> Self {
        let tighter =
            |a: Option<Expr>, b: Option<Expr>, pick: fn(Expr, Expr) -> Expr| a.into_iter().chain(b).reduce(pick);
        Self { lower: tighter(self.lower, other.lower, Expr::max), upper: tighter(self.upper, other.upper, Expr::min) }
    }

    fn hull(self, other: Self) -> Self {
        Self {
            lower: self.lower.zip(other.lower).map(|(a, b)| a.min(b)),
            upper: self.upper.zip(other.upper).map(|(a, b)| a.max(b)),
        }
    }
}

impl Law<Expr> {
    pub(super) fn parameters(&self) -> Vec<Expr> {
        self.arguments.iter().map(|argument| argument.value).collect()
    }

    /// The support, if this is a joint distribution.
    pub(super) fn support(&self) -> Option<Support> {
        if let Kind::Joint(joint) = &self.kind { Some(joint.support(&self.shapes())) } else { None }
    }

    /// The bounds given to a truncated law.
    pub(super) fn truncation(&self) -> Interval {
        Interval::of(self.argument(0), self.argument(1))
    }

    pub fn is_discrete(&self) -> bool {
        match &self.kind {
            Kind::Family(family) => family.is_discrete,
            Kind::PointMass => number(self.argument(0)).is_some_and(|value| value.fract() == 0.0),
            Kind::Joint(_) => self.support().is_some_and(Support::is_discrete),
            _ => !self.parts.is_empty() && self.parts.iter().all(Self::is_discrete),
        }
    }

    /// Whether the density integrates to 1.
    pub fn is_normalised(&self) -> bool {
        match self.kind {
            Kind::Flat => false,
            Kind::Ordered { .. } if self.parts[0].implied_shape() != Shape::Scalar => false,
            _ => self.parts.iter().all(Self::is_normalised),
        }
    }

    /// The bounds of each element.
    pub fn interval(&self) -> Interval {
        match &self.kind {
            Kind::Family(family) => (family.bounds)(&self.parameters()),
            Kind::PointMass => Interval::of(self.argument(0), self.argument(0)),
            Kind::Truncated => self.parts[0].interval().within(self.truncation()),
            Kind::Joint(joint) => {
                let (lower, upper) = joint.support(&self.shapes()).bounds();
                Interval::of(lower.into(), upper.into())
            }
            _ => self.parts.iter().map(Self::interval).reduce(Interval::hull).unwrap_or_default(),
        }
    }

    /// Whether this bound of a continuous law has no finite log density, as 0 has none under a
    /// log-normal. An argument that is not one known number is taken at a typical value.
    pub(super) fn excludes(&self, bound: Expr) -> bool {
        let (Kind::Family(family), Some(bound)) = (&self.kind, number(bound)) else {
            return !self.parts.is_empty() && self.parts.iter().all(|part| part.excludes(bound));
        };
        let Interval { lower, upper } = self.interval();
        if family.is_discrete || lower.into_iter().chain(upper).any(|end| number(end).is_none()) {
            return false;
        }
        let typical = self.arguments.iter().map(|argument| match argument.rule {
            super::Rule::Within(Domain::Probability) => number(argument.value).unwrap_or(0.5),
            _ => number(argument.value).unwrap_or(2.0),
        });
        !(family.numeric_log_density)(bound, &typical.collect::<Vec<_>>()).is_finite()
    }

    /// Where a parameter with this prior lives.
    pub fn region(&self) -> Checked<Region> {
        let name = self.name();
        let has_atom = self.contains(|kind| matches!(kind, Kind::PointMass));
        let is_of_elements =
            self.rank() == Rank::Element || self.parts.first().is_some_and(|p| p.rank() == Rank::Element);
        match self.kind {
            _ if has_atom && !self.is_discrete() => {
                Err("a continuous parameter cannot have a point mass; multiply it by a Bernoulli parameter".into())
            }
            Kind::Ordered { .. } if self.is_discrete() => Err(format!("{name} is discrete, so it cannot be ordered")),
            Kind::Ordered { .. } => Ok(Region::Ordered(self.interval())),
            _ if is_of_elements && self.is_discrete() => Ok(Region::Discrete(self.interval())),
            _ if self.as_joint::<Markov>().is_some() => Ok(Region::Discrete(self.interval())),
            _ if is_of_elements => Ok(Region::Continuous(self.interval())),
            _ if let Some(support) = self.support().filter(|support| !support.is_discrete()) => Ok(match support {
                Support::Simplex | Support::SimplexRows(_) => Region::Simplex,
                Support::Ordered | Support::PositiveOrdered => Region::Ordered(self.interval()),
                Support::CholeskyCorrelation => Region::CholeskyCorrelation,
                Support::CholeskyCovariance => Region::CholeskyCovariance,
                _ => Region::Continuous(self.interval()),
            }),
            Kind::Mixture | Kind::HiddenMarkov if self.parts.iter().all(|part| part.name() == self.parts[0].name()) => {
                match self.parts[0].kind {
                    Kind::Ordered { .. } => {
                        Err(format!("a {name} of ordered vectors cannot be the prior of a parameter"))
                    }
                    _ => self.parts[0].region(),
                }
            }
            _ => Err(format!("this {name} can be observed, but cannot be the prior of a parameter")),
        }
    }

    /// `ln P(above < X <= at_most)`.
    pub fn log_mass(&self, above: Option<Expr>, at_most: Option<Expr>, checks: &mut Checks) -> Checked<Expr> {
        match &self.kind {
            Kind::Family(family) => {
                let mut tails = |x: Expr| self.tails(family, x, checks);
                Ok(match (above, at_most) {
                    (None, None) => 0.0.into(),
                    (Some(start), None) => tails(start)?[1],
                    (None, Some(end)) => tails(end)?[0],
                    (Some(start), Some(end)) => {
                        let ([before, after_start], [up_to_end, after]) = (tails(start)?, tails(end)?);
                        // The difference of the smaller tails keeps its precision.
                        let is_low = before.less(-LN_2);
                        let (larger, smaller) = (is_low.select(up_to_end, after_start), is_low.select(before, after));
                        let difference = smaller.less(larger).select(larger.ln_sub_exp(smaller), f64::NEG_INFINITY);
                        match family.is_discrete {
                            true => difference,
                            false => self.or_midpoint(family, [start, end], [smaller, larger], difference),
                        }
                    }
                })
            }
            Kind::PointMass => {
                let [start, end] = Interval { lower: above, upper: at_most }.ends();
                Ok((start.less(self.argument(0)) * (1.0 - end.less(self.argument(0)))).ln())
            }
            Kind::Truncated => {
                let Interval { lower, upper } = self.kept().within(Interval { lower: above, upper: at_most });
                Ok(self.parts[0].log_mass(lower, upper, checks)? - self.log_kept_mass(checks)?)
            }
            Kind::Mixture if self.rank() == Rank::Element => {
                let masses = self.parts.iter().map(|part| part.log_mass(above, at_most, checks));
                Ok(self.mix(masses.collect::<Checked<_>>()?))
            }
            _ => Err(self.lacks_cdf()),
        }
    }

    /// The log mass of an interval: `difference`, which is that of two tails with these logs, unless they
    /// nearly cancel. The midpoint rule then takes over, wherever it agrees with them to within their rounding.
    fn or_midpoint(
        &self,
        family: &Formulas,
        [start, end]: [Expr; 2],
        [smaller, larger]: [Expr; 2],
        difference: Expr,
    ) -> Expr {
        let log_density = (family.log_density)((start + end) * 0.5, &self.parameters());
        let midpoint = start.less(end).select((end - start).ln() + log_density, f64::NEG_INFINITY);
        // With `d = larger - smaller`, the mass over the geometric mean of the tails is `2 sinh(d / 2)`, or about `d`.
        let error = ((midpoint - (larger + smaller) * 0.5).exp() - (larger - smaller)).abs();
        let agrees = error.less((1.0 - larger) * TAIL_ROUNDING);
        (larger - SLIVER).less(smaller).select(agrees.select(midpoint, difference), difference)
    }

    fn lacks_cdf(&self) -> String {
        format!("{} has no log CDF, which truncation and censoring need", self.name())
    }

    /// What a truncation keeps, without its lower end.
    fn kept(&self) -> Interval {
        let Interval { lower, upper } = self.truncation();
        Interval { lower: lower.map(|lower| if self.is_discrete() { lower - 1.0 } else { lower }), upper }
    }

    /// The log of the probability that a truncation keeps.
    pub(super) fn log_kept_mass(&self, checks: &mut Checks) -> Checked<Expr> {
        let Interval { lower, upper } = self.kept();
        let log_mass = self.parts[0].log_mass(lower, upper, checks)?;
        match log_mass.values().and_then(|values| values.iter().position(|value| !value.is_finite())) {
            Some(element) => {
                let place = super::position(log_mass.shape(), element);
                Err(format!("{} has probability 0 within its bounds{place}", self.name()))
            }
            None => Ok(log_mass),
        }
    }

    /// The log CDF and the log survival function of a family, at any `x`.
    fn tails(&self, family: &Formulas, x: Expr, checks: &mut Checks) -> Checked<[Expr; 2]> {
        let (parameters, known) = (self.parameters(), x.values());
        let x = match &known {
            Some(values) if family.is_discrete => {
                Expr::from(values.iter().map(|value| value.floor()).collect::<Vec<_>>()).reshape(x.shape())
            }
            _ => x,
        };
        let mut tails = match ((family.log_cdf)(x, &parameters), (family.log_survival)(x, &parameters)) {
            (Some(below), Some(above)) => [below, above],
            (Some(below), None) => [below, below.ln_1m_exp()],
            (None, Some(above)) => [above.ln_1m_exp(), above],
            (None, None) => return Err(self.lacks_cdf()),
        };
        // The formulas hold only inside the bounds, and for finite `x`.
        let Interval { lower, upper } = self.interval();
        let has_infinity = known.is_some_and(|values| values.iter().any(|value| value.is_infinite()));
        let or_edge = |bound: Option<Expr>, edge: f64| bound.or(has_infinity.then(|| edge.into()));
        let before = or_edge(lower, f64::MIN).and_then(|lower| checks.disorder(lower, x, !family.is_discrete));
        let after = or_edge(upper, f64::MAX).and_then(|upper| checks.disorder(x, upper, true));
        for (is_outside, [below, above]) in [(before, [f64::NEG_INFINITY, 0.0]), (after, [0.0, f64::NEG_INFINITY])] {
            if let Some(is_outside) = is_outside {
                tails = [is_outside.select(below, tails[0]), is_outside.select(above, tails[1])];
            }
        }
        Ok(tails)
    }
}
