//! Priors as users write them, and the choice between theirs and the defaults.

use std::fmt;

use super::syntax::{Kind, Node, parse};
use crate::error::{Error, Result};
use crate::model::*;
use crate::text::{significant, suggestion};

/// A default prior is this many times as wide as the data.
pub(super) const WIDTH: f64 = 2.5;

type Constructor = fn(&[Expr]) -> Distribution;
/// Stan's names, each with its arguments and, where it has one, its form when folded at 0.
const FAMILIES: [(&str, &[&str], Constructor, Option<Constructor>); 14] = [
    ("normal", &["mean", "sd"], |a| Normal::new(a[0], a[1]), Some(|a| HalfNormal::new(a[1]))),
    (
        "student_t",
        &["dof", "mean", "scale"],
        |a| StudentT::new(a[0], a[1], a[2]),
        Some(|a| HalfStudentT::new(a[0], a[2])),
    ),
    ("cauchy", &["mean", "scale"], |a| Cauchy::new(a[0], a[1]), Some(|a| HalfCauchy::new(a[1]))),
    ("double_exponential", &["mean", "scale"], |a| Laplace::new(a[0], a[1]), None),
    ("logistic", &["mean", "scale"], |a| Logistic::new(a[0], a[1]), None),
    ("uniform", &["lower", "upper"], |a| Uniform::new(a[0], a[1]), None),
    ("flat", &[], |_| Flat::new(), None),
    ("exponential", &["rate"], |a| Exponential::new(a[0]), None),
    ("gamma", &["shape", "rate"], |a| Gamma::new(a[0], a[1]), None),
    ("inv_gamma", &["shape", "scale"], |a| InverseGamma::new(a[0], a[1]), None),
    ("lognormal", &["log_mean", "log_sd"], |a| LogNormal::new(a[0], a[1]), None),
    ("weibull", &["shape", "scale"], |a| Weibull::new(a[0], a[1]), None),
    ("beta", &["alpha", "beta"], |a| Beta::new(a[0], a[1]), None),
    // It needs a size, so `Prior::lkj` makes it.
    ("lkj", &["eta"], |_| Flat::new(), None),
];

/// Where a parameter lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bounds {
    Real,
    Above(f64),
    Unit,
    Ordered,
    Correlation,
}

#[derive(Clone, PartialEq)]
pub(super) struct Prior {
    /// The position in `FAMILIES`.
    family: usize,
    arguments: Vec<f64>,
}

fn number(node: &Node) -> Result<f64> {
    match &node.kind {
        Kind::Number(number) => Ok(*number),
        Kind::Unary("-", inner) => number(inner).map(|number| -number),
        _ => Err(node.error("this must be a number")),
    }
}

impl Prior {
    pub fn new(name: &str, arguments: &[f64]) -> Self {
        Self {
            family: FAMILIES.iter().position(|it| it.0 == name).expect("the family is listed"),
            arguments: arguments.into(),
        }
    }

    /// The default for an intercept or a scale.
    pub fn student(location: f64, spread: f64) -> Self {
        Self::new("student_t", &[3.0, location, WIDTH * spread])
    }

    fn parse(node: &Node) -> Result<Self> {
        let (name, given) = match &node.kind {
            Kind::Call(name, arguments) => (name.as_str(), &arguments[..]),
            _ => (node.name().unwrap_or_default(), &[][..]),
        };
        let Some(&(_, names, ..)) = FAMILIES.iter().find(|it| it.0 == name) else {
            return Err(node.error(format!("there is no such prior{}", suggestion(name, FAMILIES.map(|it| it.0)))));
        };
        if given.len() != names.len() || given.iter().any(|argument| argument.0.is_some()) {
            return Err(node.error(format!("write `{name}({})`, with numbers for those names", names.join(", "))));
        }
        let prior = Self::new(name, &given.iter().map(|argument| number(&argument.1)).collect::<Result<Vec<_>>>()?);
        let is_signed = |name: &str| ["mean", "log_mean", "lower", "upper"].contains(&name);
        match names.iter().zip(&prior.arguments).position(|(name, &value)| value <= 0.0 && !is_signed(name)) {
            Some(place) => Err(given[place].1.error(format!("`{}` must be positive", names[place]))),
            None if name == "uniform" && prior.arguments[0] >= prior.arguments[1] => {
                Err(node.error("`lower` must be under `upper`"))
            }
            None => Ok(prior),
        }
    }

    pub fn name(&self) -> &'static str {
        FAMILIES[self.family].0
    }

    /// A unit, and the prior of the parameter in that unit. A normal one then has an sd of 1.
    pub fn standardised(&self) -> (f64, Self) {
        match (self.name(), &self.arguments[..]) {
            ("normal", &[mean, sd]) => (sd, Self::new("normal", &[mean / sd, 1.0])),
            _ => (1.0, self.clone()),
        }
    }

    pub fn lkj(&self, size: usize) -> Distribution {
        LkjCholesky::new(size, self.arguments[0])
    }

    /// One distribution for elements whose priors are of one family.
    pub fn distribution(priors: &[&Self], bounds: Bounds) -> Distribution {
        let (name, names, whole, folded) = FAMILIES[priors[0].family];
        let argument = |place: usize| match Vec::from_iter(priors.iter().map(|prior| prior.arguments[place])) {
            values if values.iter().all(|&value| value == values[0]) => Expr::from(values[0]),
            values => values.into(),
        };
        let (arguments, mean) =
            (Vec::from_iter((0..names.len()).map(argument)), names.iter().position(|&it| it == "mean"));
        let is_centred = mean.is_some_and(|mean| priors.iter().all(|prior| prior.arguments[mean] == 0.0));
        let is_positive = mean.is_none() && !["uniform", "flat"].contains(&name);
        match (bounds, folded) {
            (Bounds::Above(0.0), Some(folded)) if is_centred => folded(&arguments),
            (Bounds::Above(0.0), _) if is_positive => whole(&arguments),
            (Bounds::Above(least), _) => whole(&arguments).above(least),
            (Bounds::Unit, _) if name != "beta" => whole(&arguments).between(0.0, 1.0),
            (Bounds::Ordered, _) => whole(&arguments).ordered(),
            _ => whole(&arguments),
        }
    }
}

impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |&value: &f64| match significant(value, 6) {
            text if text.contains('.') && !text.contains('e') => {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            text => text,
        };
        write!(f, "{}({})", self.name(), Vec::from_iter(self.arguments.iter().map(short)).join(", "))
    }
}

/// The user's priors, and a list of those that a model has taken.
pub(super) struct Priors {
    /// Each with its name, and whether a parameter has answered to that.
    given: Vec<(String, Prior, bool)>,
    names: Vec<String>,
    pub lines: Vec<String>,
}

/// Spaces and quotation marks make no difference to a name.
fn is_same(name: &str, other: &str) -> bool {
    let counts = |it: &char| !it.is_whitespace() && *it != '"';
    name.chars().filter(counts).eq(other.chars().filter(counts))
}

impl Priors {
    /// From statements such as `b[Days] ~ normal(0, 10)`.
    pub fn parse(statements: &[String]) -> Result<Self> {
        let one = |statement: &String| {
            let parts = statement.rsplit_once('~').map(|(name, prior)| (name, parse(prior.trim())));
            match parts {
                Some((_, Err(error))) => Err(error),
                Some((name, Ok(nodes))) if nodes.len() == 1 => {
                    Ok((name.trim().to_owned(), Prior::parse(&nodes[0])?, false))
                }
                _ => Err(Error::invalid(format!("the prior `{statement:.80}` must be like `b[x] ~ normal(0, 1)`"))),
            }
        };
        Ok(Self { given: statements.iter().map(one).collect::<Result<_>>()?, names: Vec::new(), lines: Vec::new() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|given| is_same(&given.0, name))
    }

    /// The prior of a parameter that answers to `names`, from its own to that of its class.
    pub fn choose(&mut self, names: &[&str], default: Prior, bounds: Bounds, remark: &str) -> Result<Prior> {
        self.given.iter_mut().for_each(|given| given.2 |= names.iter().any(|name| is_same(&given.0, name)));
        let own = names.iter().find_map(|name| self.given.iter().rfind(|given| is_same(&given.0, name)));
        let prior = own.map_or(default, |given| given.1.clone());
        if (prior.name() == "lkj") != (bounds == Bounds::Correlation) {
            return Err(Error::invalid(format!(
                "`{}` cannot be {prior}: `lkj` is the prior of correlations alone",
                names[0]
            )));
        }
        let limits = match bounds {
            Bounds::Above(least) => format!(", above {least}"),
            Bounds::Ordered => ", in order".into(),
            _ => String::new(),
        };
        self.lines.push(format!("{} ~ {prior}{limits}{remark}", names[0]));
        self.names.extend(names.iter().map(|name| name.to_string()));
        Ok(prior)
    }

    /// Refuses a prior that no parameter has answered to.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let Some((name, ..)) = self.given.iter().find(|given| !given.2) else { return Ok(self.lines) };
        self.names.sort();
        self.names.dedup();
        Err(Error::invalid(format!(
            "no parameter takes a prior under the name `{name:.80}`{}",
            suggestion(name, &self.names)
        )))
    }
}
