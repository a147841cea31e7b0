//! The conditions that a law sets on its arguments and its value.
//!
//! A condition on data is tested at once, and its error names the row. An inequality on parameters
//! is dropped if their supports imply it, and otherwise becomes a test at run time. An equality,
//! such as summing to 1, holds everywhere or almost nowhere, so it is tested at a single point.

use std::fmt::Display;

use nalgebra::DMatrix;
use priorwise_samplers::{Shape, Support};

use super::joint::Inequality;
use super::layout::{across, width};
use super::{Checked, Interval, Kind, Law, Rank};
use crate::compiler::graph::Id;
use crate::distributions::Domain;
use crate::distributions::multivariate::categorical::is_on_simplex;
use crate::distributions::multivariate::factor::check_symmetric;
use crate::model::Expr;
use crate::model::span::{Span, Spans};

/// The values that an argument may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Each element lies in the domain.
    Within(Domain),
    /// Any number, or an infinity.
    Extended,
    /// A vector of probabilities that sum to 1, or a matrix of such rows.
    Simplex,
    /// A strictly rising vector.
    Rising,
    /// A symmetric matrix.
    Symmetric,
    /// A lower triangular matrix with a positive diagonal.
    Factor,
    /// The result of [`Expr::cholesky`], which is NaN if the matrix is not positive definite.
    Definite,
}

/// Where an element lies, as the end of a sentence.
pub(crate) fn position(shape: Shape, element: usize) -> String {
    match shape {
        Shape::Scalar => String::new(),
        Shape::Vector(_) => format!(" in row {}", element + 1),
        Shape::Matrix(rows, _) => format!(" in row {}, column {}", element % rows + 1, element / rows + 1),
        Shape::Array(_) => shape.label(" at ", element),
    }
}

/// Refuses the first element that is not `wanted`.
fn each(values: &[f64], shape: Shape, wanted: impl Display, is_fine: impl Fn(usize, f64) -> bool) -> Checked<()> {
    match values.iter().enumerate().find(|&(element, &value)| !is_fine(element, value)) {
        Some((element, value)) => Err(format!("must be {wanted}, but is {value:?}{}", position(shape, element))),
        None => Ok(()),
    }
}

impl Rule {
    /// Tests the whole rule. The error lacks its subject.
    pub(crate) fn test(self, values: &[f64], shape: Shape) -> Checked<()> {
        let within = |domain: Domain| each(values, shape, domain, |_, value| domain.contains(value));
        let is_positive_on_diagonal = |element, value| element % (shape.rows() + 1) != 0 || value > 0.0;
        match self {
            Self::Within(domain) => within(domain),
            Self::Extended => each(values, shape, "a number", |_, value| !value.is_nan()),
            Self::Simplex => within(Domain::NonNegative),
            Self::Rising => within(Domain::Real).and_then(|()| {
                each(values, shape, "rising", |element, value| element == 0 || values[element - 1] < value)
            }),
            Self::Symmetric => within(Domain::Real),
            Self::Factor => within(Domain::Real)
                .and_then(|()| each(values, shape, "above 0 on its diagonal", is_positive_on_diagonal)),
            Self::Definite => within(Domain::Real).map_err(|_| "must be positive definite".into()),
        }?;
        self.test_equalities(values, shape)
    }

    /// Tests the equalities of the rule. Where its inequalities fail, it may have nothing to say.
    pub(crate) fn test_equalities(self, values: &[f64], shape: Shape) -> Checked<()> {
        match self {
            Self::Simplex => {
                let rows = values.len() / width(shape).max(1);
                (0..rows).try_for_each(|row| {
                    let elements: Vec<f64> = values[row..].iter().step_by(rows).copied().collect();
                    if is_on_simplex(&elements) || !elements.iter().all(|&p| Domain::NonNegative.contains(p)) {
                        return Ok(());
                    }
                    let place = if rows > 1 { position(Shape::Vector(rows), row) } else { String::new() };
                    Err(format!("must sum to 1, but sums to {:?}{place}", elements.iter().sum::<f64>()))
                })
            }
            Self::Symmetric if values.iter().all(|value| value.is_finite()) => {
                let matrix = DMatrix::from_column_slice(shape.rows(), shape.columns(), values);
                check_symmetric(&matrix, "").map_err(|error| error.to_string().trim_start().to_owned())
            }
            Self::Factor => each(values, shape, "0 above its diagonal", |element, value| {
                element % shape.rows() >= element / shape.rows() || value == 0.0 || value.is_nan()
            }),
            _ => Ok(()),
        }
    }
}

/// An expression whose equalities are tested at one point, once the model is complete.
#[derive(Clone)]
pub(crate) struct Probe {
    pub subject: String,
    pub value: Id,
    pub rule: Rule,
}

/// The conditions of one statement that data alone do not settle.
#[derive(Default)]
pub(crate) struct Checks<'a> {
    /// Absent outside a statement, where nothing is known of the parameters and nothing is probed.
    pub spans: Option<&'a mut Spans>,
    /// Expressions that are 0 wherever a condition holds.
    pub failures: Vec<Expr>,
    pub probes: Vec<Probe>,
    /// Whether data that break an inequality count as a failure, instead of an error.
    pub is_lenient: bool,
}

impl Checks<'_> {
    fn span(&mut self, expr: Expr) -> Span {
        match &mut self.spans {
            Some(spans) => spans.of(expr),
            None => expr.values().map_or(Span::ANY, |values| Span::of_values(&values)),
        }
    }

    /// 1 where `low` is above `high`, or equal to it if `is_strict`. `None` if that is nowhere.
    pub fn disorder(&mut self, low: Expr, high: Expr, is_strict: bool) -> Option<Expr> {
        if self.span(low).precedes(self.span(high), is_strict) {
            return None;
        }
        let disorder = if is_strict { 1.0 - low.less(high) } else { high.less(low) };
        let is_nowhere = disorder.values().is_some_and(|values| values.iter().all(|&value| value == 0.0));
        (!is_nowhere).then_some(disorder)
    }

    /// Requires `low <= high`. `complain` words the error from the two numbers.
    pub fn require(
        &mut self,
        [low, high]: [Expr; 2],
        is_strict: bool,
        complain: impl FnOnce(f64, f64) -> String,
    ) -> Checked<()> {
        let Some(disorder) = self.disorder(low, high, is_strict) else { return Ok(()) };
        match (disorder.values(), low.values().zip(high.values())) {
            (Some(disorders), Some((low, high))) if !self.is_lenient => {
                let element = disorders.iter().position(|&value| value != 0.0).unwrap_or_default();
                let complaint = complain(low[element % low.len()], high[element % high.len()]);
                Err(complaint + &position(disorder.shape(), element))
            }
            _ => {
                self.failures.push(disorder);
                disorder.fault().map_or(Ok(()), Err)
            }
        }
    }

    fn require_all(&mut self, conditions: Vec<Inequality>) -> Checked<()> {
        conditions.into_iter().try_for_each(|it| self.require(it.sides, it.is_strict, it.complain))
    }

    /// Requires that `value` follow `rule`.
    pub fn follow(&mut self, rule: Rule, value: Expr, subject: impl Display) -> Checked<()> {
        if let Some(fault) = value.fault() {
            return Err(format!("in {subject}, {fault}"));
        }
        if let Some(values) = value.values() {
            return rule.test(&values, value.shape()).map_err(|reason| format!("{subject} {reason}"));
        }
        if let (Rule::Within(_), Some(spans)) = (rule, &mut self.spans)
            && let Some(term) = spans.non_finite_term(value)
        {
            let tested = Rule::Within(Domain::Real).test(&term.values().unwrap_or_default(), term.shape());
            tested.map_err(|reason| format!("in {subject}, a term from the data {reason}"))?;
        }
        let zero = Expr::from(0.0);
        let inequalities: &[(Expr, Expr, bool)] = match rule {
            Rule::Within(Domain::Real) | Rule::Extended | Rule::Symmetric => &[],
            Rule::Within(Domain::Positive) => &[(zero, value, true)],
            Rule::Within(Domain::NonNegative | Domain::Count) | Rule::Simplex => &[(zero, value, false)],
            Rule::Within(Domain::Probability) => &[(zero, value, false), (value, 1.0.into(), false)],
            Rule::Rising => &[(value.slice(..value.len() - 1), value.slice(1..), true)],
            Rule::Factor | Rule::Definite => &[(zero, value.diagonal(), true)],
        };
        for &(low, high, is_strict) in inequalities {
            let disorder = self.disorder(low, high, is_strict);
            // Only a condition on each event may leave the other events their density.
            self.failures.extend(disorder.map(|it| if matches!(rule, Rule::Within(_)) { it } else { it.sum() }));
        }
        match rule {
            Rule::Within(Domain::Count) => self.require_whole(value, subject)?,
            Rule::Simplex if self.spans.is_none() => {
                self.failures.push((across(value) - 1.0).abs().greater(1e-8).sum());
            }
            Rule::Simplex | Rule::Symmetric | Rule::Factor => {
                self.probes.push(Probe { subject: subject.to_string(), value: value.id(), rule });
            }
            _ => {}
        }
        Ok(())
    }

    fn require_whole(&mut self, value: Expr, subject: impl Display) -> Checked<()> {
        match value.values() {
            Some(values) => each(&values, value.shape(), "a whole number", |_, x| x.fract() == 0.0 || x.is_infinite())
                .map_err(|reason| format!("{subject} {reason}")),
            None if self.spans.is_none() || self.span(value).is_whole => Ok(()),
            None => Err(format!("{subject} must be a whole number, but depends on a continuous quantity")),
        }
    }
}

impl Law<Expr> {
    /// Checks the arguments for a value of this shape, and returns the shape of its log density.
    pub fn check(&self, value: Shape, checks: &mut Checks) -> Checked<Shape> {
        if let Kind::Stack { events, inner } = self.kind {
            return self.each_of_stack(|part, _| part.check(inner, checks)).map(|_| events);
        }
        let name = self.name();
        for argument in &self.arguments {
            argument.value.fault().map_or(Ok(()), |fault| match self.kind {
                Kind::Flat => Err(fault),
                _ => Err(format!("in `{}` of {name}, {fault}", argument.name)),
            })?;
        }
        self.check_form(value)?;
        for (index, argument) in self.arguments.iter().enumerate() {
            self.check_extent(index, value)?;
            checks.follow(argument.rule, argument.value, format_args!("`{}` of {name}", argument.name))?;
        }
        for part in &self.parts {
            part.check(value, checks)?;
        }
        self.check_together(checks)?;
        Ok(self.events(value))
    }

    /// `work` on the law of each event of a stack, with the event's number in any error.
    pub(super) fn each_of_stack<T>(&self, mut work: impl FnMut(&Self, usize) -> Checked<T>) -> Checked<Vec<T>> {
        let of_event = |(event, part)| work(part, event).map_err(|reason| format!("in value {}, {reason}", event + 1));
        self.parts.iter().enumerate().map(of_event).collect()
    }

    /// The conditions that tie several arguments or parts together.
    fn check_together(&self, checks: &mut Checks) -> Checked<()> {
        let name = self.name();
        match &self.kind {
            Kind::Family(family) => {
                let constants: Option<Vec<_>> = self.arguments.iter().map(|argument| argument.value.values()).collect();
                let (constants, shape) = (constants.unwrap_or_default(), self.implied_shape());
                for element in (0..shape.len()).take_while(|_| !constants.is_empty()) {
                    let parameters: Vec<f64> = constants.iter().map(|values| values[element % values.len()]).collect();
                    if let Some(reason) = (family.objection)(&parameters) {
                        return Err(format!("in {name}{parameters:?}{}, {reason}", position(shape, element)));
                    }
                }
            }
            Kind::Truncated if self.is_discrete() => {
                for bound in &self.arguments {
                    checks.require_whole(bound.value, format_args!("`{}` of {name}", bound.name))?;
                }
            }
            Kind::Ordered { is_unnormalised: false } if self.parts[0].implied_shape() != Shape::Scalar => {
                let mut is_fixed = true;
                self.map(&mut |argument| is_fixed &= argument.value.values().is_some());
                if !is_fixed {
                    return Err(
                        "the elements of this ordered vector have different distributions that depend on parameters, \
                         so the unknown probability of the order would change those parameters' priors; \
                         write `ordered_unnormalised()` to accept that"
                            .into(),
                    );
                }
            }
            Kind::Joint(joint) => checks.require_all(joint.argument_conditions(&self.parameters()))?,
            Kind::Mixture | Kind::HiddenMarkov => {
                let mut spread = self.parts.iter().filter(|part| !matches!(part.kind, Kind::PointMass));
                if !self.is_discrete() && spread.any(Self::is_discrete) {
                    return Err(format!("the components of {name} must be all discrete or all continuous"));
                }
            }
            _ => {}
        }
        match (&self.kind, self.interval().both()) {
            (Kind::Family(_) | Kind::Truncated, Some(ends)) => {
                checks.require(ends, !self.is_discrete(), |low, high| {
                    format!("{name} has no values from {low:?} to {high:?}")
                })
            }
            _ => Ok(()),
        }
    }

    /// Requires that `x` lie in the support. The arguments have been checked.
    pub fn check_value(&self, x: Expr, checks: &mut Checks) -> Checked<()> {
        let subject = format_args!("the value of {}", self.name());
        match &self.kind {
            Kind::Joint(joint) => {
                match joint.support(&self.shapes()) {
                    Support::Simplex | Support::SimplexRows(_) => checks
                        .follow(Rule::Within(Domain::Positive), x, subject)
                        .and(checks.follow(Rule::Simplex, x, subject)),
                    support @ Support::CholeskyCorrelation if x.values().is_some_and(|it| !support.contains(&it)) => {
                        Err(format!("{subject} must be a correlation matrix, or its factor for LkjCholesky"))
                    }
                    Support::CholeskyCorrelation | Support::CholeskyCovariance => {
                        checks.follow(Rule::Factor, x, subject)
                    }
                    Support::COUNT => checks.follow(Rule::Within(Domain::Count), x, subject),
                    support => {
                        let rule = if support.is_elementwise() { Rule::Within(Domain::Real) } else { Rule::Rising };
                        checks.follow(rule, x, subject)?;
                        support.is_discrete().then(|| checks.require_whole(x, subject)).transpose()?;
                        self.check_bounds(x, checks)
                    }
                }?;
                checks.require_all(joint.value_conditions(x, &self.parameters()))
            }
            _ if self.rank() == Rank::Element => {
                checks.follow(Rule::Within(Domain::Real), x, subject)?;
                if self.is_discrete() && !matches!(self.kind, Kind::PointMass) {
                    checks.require_whole(x, subject)?;
                }
                self.check_bounds(x, checks)
            }
            Kind::Ordered { .. } => checks.follow(Rule::Rising, x, subject).and(self.parts[0].check_value(x, checks)),
            Kind::HiddenMarkov if self.parts[0].rank() == Rank::Element => {
                Law { kind: Kind::Mixture, ..self.clone() }.check_value(x, checks)
            }
            Kind::Mixture | Kind::HiddenMarkov => self.parts[0].check_value(x, checks),
            Kind::OuterSquare => {
                checks.follow(Rule::Symmetric, x, subject)?;
                checks.follow(Rule::Definite, x.cholesky(), subject)?;
                self.parts[0].check_value(x.cholesky(), checks)
            }
            Kind::Stack { events, .. } => {
                let values = x.unstacked(events.rank());
                self.each_of_stack(|part, event| part.check_value(values[event], checks)).map(drop)
            }
            Kind::Family(_) | Kind::Flat | Kind::PointMass | Kind::Truncated => unreachable!("these are of elements"),
        }
    }

    /// Requires that some of the support lie above `start` and at most at `end`.
    pub fn check_interval(&self, start: Option<Expr>, end: Option<Expr>, checks: &mut Checks) -> Checked<()> {
        let (name, [lower, upper]) = (self.name(), self.interval().ends());
        let empty = |start, end| format!("no value is above {start:?} and at most {end:?}");
        let [start, end] = Interval { lower: start, upper: end }.ends();
        checks.require([start, end], true, empty)?;
        checks.require([start, upper], true, |start, _| format!("{name} has no values above {start:?}"))?;
        checks.require([lower, end], !self.is_discrete(), |_, end| format!("{name} has no values up to {end:?}"))
    }

    /// Requires that each element of `x` lie within the bounds.
    pub fn check_bounds(&self, x: Expr, checks: &mut Checks) -> Checked<()> {
        let (name, interval) = (self.name(), self.interval());
        let complain = |relation, bound, x| format!("the value of {name} must be {relation} {bound:?}, but is {x:?}");
        if let Some(lower) = interval.lower {
            let is_open = self.excludes(lower);
            let relation = if is_open { "above" } else { "at least" };
            checks.require([lower, x], is_open, |lower, x| complain(relation, lower, x))?;
        }
        if let Some(upper) = interval.upper {
            let is_open = self.excludes(upper);
            let relation = if is_open { "below" } else { "at most" };
            checks.require([x, upper], is_open, |x, upper| complain(relation, upper, x))?;
        }
        Ok(())
    }
}
