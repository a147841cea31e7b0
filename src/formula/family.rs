//! The distributions of outcomes, with the names, parameters and links of brms (Bürkner, JSS 80(1), 2017).

use std::collections::BTreeMap;
use std::fmt;

use super::prior::{Bounds, Prior};
use super::syntax::{self, parse};
use crate::distributions;
use crate::error::{Error, Result};
use crate::model::{self, Distribution, Expr};
use crate::text::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Gaussian,
    Student,
    LogNormal,
    Gamma,
    Weibull,
    Beta,
    Bernoulli,
    Binomial,
    Poisson,
    NegativeBinomial,
    Cumulative,
    Categorical,
}

/// Each name with its kind, its links from the usual one on, and its other parameters.
const FAMILIES: [(&str, Kind, &[&str], &[&str]); 15] = [
    ("gaussian", Kind::Gaussian, &["identity"], &["sigma"]),
    ("student", Kind::Student, &["identity"], &["sigma", "nu"]),
    ("lognormal", Kind::LogNormal, &["identity"], &["sigma"]),
    ("gamma", Kind::Gamma, &["log"], &["shape"]),
    ("weibull", Kind::Weibull, &["log"], &["shape"]),
    ("beta", Kind::Beta, BINARY_LINKS, &["phi"]),
    ("bernoulli", Kind::Bernoulli, BINARY_LINKS, &[]),
    ("binomial", Kind::Binomial, BINARY_LINKS, &[]),
    ("poisson", Kind::Poisson, &["log"], &[]),
    ("negbinomial", Kind::NegativeBinomial, &["log"], &["shape"]),
    ("zero_inflated_binomial", Kind::Binomial, BINARY_LINKS, &["zi"]),
    ("zero_inflated_poisson", Kind::Poisson, &["log"], &["zi"]),
    ("zero_inflated_negbinomial", Kind::NegativeBinomial, &["log"], &["shape", "zi"]),
    ("cumulative", Kind::Cumulative, &["logit"], &[]),
    ("categorical", Kind::Categorical, &["logit"], &[]),
];
const BINARY_LINKS: &[&str] = &["logit", "probit", "cloglog"];

#[derive(Clone, Copy, Debug)]
pub(super) struct Family {
    pub name: &'static str,
    pub kind: Kind,
    pub link: &'static str,
    /// Its parameters other than the mean.
    pub others: &'static [&'static str],
}

/// A family's parameters in each row.
#[derive(Default)]
pub(super) struct Parameters {
    /// The linear predictor, or one for each category but the first.
    pub predictors: Vec<Expr>,
    /// These may also hold `trials` and `thresholds`.
    pub others: BTreeMap<&'static str, Expr>,
    pub rows: usize,
}

/// A parameter other than the mean.
pub(super) struct Auxiliary {
    pub bounds: Bounds,
    /// For when it has no formula.
    pub prior: Prior,
    /// With a formula: the centre of its intercept's prior, and its inverse link.
    pub level: f64,
    pub inverse_link: fn(Expr) -> Expr,
}

impl Auxiliary {
    /// For an outcome with this spread.
    pub fn named(name: &str, spread: f64) -> Self {
        let (bounds, prior, level, inverse_link): (_, _, _, fn(Expr) -> Expr) = match name {
            "sigma" => (Bounds::Above(0.0), Prior::student(0.0, spread), spread.ln(), Expr::exp),
            "nu" => (Bounds::Above(1.0), Prior::new("gamma", &[2.0, 0.1]), 20_f64.ln(), |eta| eta.exp() + 1.0),
            "zi" => (Bounds::Unit, Prior::new("beta", &[1.0, 1.0]), 0.0, Expr::logistic),
            _ => (Bounds::Above(0.0), Prior::new("inv_gamma", &[0.4, 0.3]), 0.0, Expr::exp),
        };
        Self { bounds, prior, level, inverse_link }
    }
}

impl Family {
    /// From `poisson`, `bernoulli(probit)` or `Gamma(link = "log")`.
    pub fn parse(text: &str) -> Result<Self> {
        let unknown = |name: &str| {
            Error::invalid(format!("there is no family `{name:.60}`{}", suggestion(name, FAMILIES.map(|it| it.0))))
        };
        let nodes = parse(text).ok().filter(|nodes| nodes.len() == 1).ok_or_else(|| unknown(text))?;
        let (name, arguments) = match &nodes[0].kind {
            syntax::Kind::Name(name) => (name, &[][..]),
            syntax::Kind::Call(name, arguments) => (name, &arguments[..]),
            _ => return Err(unknown(text)),
        };
        let &(name, kind, links, others) =
            FAMILIES.iter().find(|it| it.0.eq_ignore_ascii_case(name)).ok_or_else(|| unknown(name))?;
        let link = match arguments {
            [] => Some(&links[0]),
            [(option, link)] if option.as_deref().is_none_or(|option| option == "link") => {
                links.iter().find(|known| **known == link.to_string().trim_matches('"'))
            }
            _ => None,
        };
        let link =
            link.ok_or_else(|| nodes[0].error(format!("the link of `{name}` must be {}", links.join(" or "))))?;
        Ok(Self { name, kind, link, others })
    }

    pub fn has_categories(self) -> bool {
        matches!(self.kind, Kind::Cumulative | Kind::Categorical)
    }

    pub fn is_discrete(self) -> bool {
        self.has_categories()
            || matches!(self.kind, Kind::Bernoulli | Kind::Binomial | Kind::Poisson | Kind::NegativeBinomial)
    }

    /// The linear predictor of this probability.
    pub fn link_of(self, probability: f64) -> Result<f64> {
        Ok(match self.link {
            "probit" => distributions::Normal::new(0.0, 1.0)?.quantile(probability),
            "cloglog" => (-(-probability).ln_1p()).ln(),
            _ => (probability / (1.0 - probability)).ln(),
        })
    }

    fn logit(self, predictor: Expr) -> Expr {
        match self.link {
            "probit" => predictor.normal_log_cdf() - (-predictor).normal_log_cdf(),
            "cloglog" => predictor.exp() + (-(-predictor.exp()).exp_m1()).ln(),
            _ => predictor,
        }
    }

    /// A column for each category.
    fn logits(Parameters { predictors, rows, .. }: &Parameters) -> Expr {
        Expr::from_columns([0.0.into()].iter().chain(predictors).map(|predictor: &Expr| predictor.broadcast(*rows)))
    }

    pub fn distribution(self, parameters: &Parameters) -> Distribution {
        let (eta, other) = (parameters.predictors[0], |name: &str| parameters.others[name]);
        let counts = match self.kind {
            Kind::Gaussian => model::Normal::new(eta, other("sigma")),
            Kind::Student => model::StudentT::new(other("nu"), eta, other("sigma")),
            Kind::LogNormal => model::LogNormal::new(eta, other("sigma")),
            Kind::Gamma => model::Gamma::new(other("shape"), other("shape") * (-eta).exp()),
            Kind::Weibull => model::Weibull::new(other("shape"), (eta - (other("shape").recip() + 1.0).lgamma()).exp()),
            Kind::Beta => {
                let logit = self.logit(eta);
                model::Beta::new(other("phi") * logit.logistic(), other("phi") * (-logit).logistic())
            }
            Kind::Bernoulli => model::BernoulliLogit::new(self.logit(eta)),
            Kind::Binomial => model::BinomialLogit::new(other("trials"), self.logit(eta)),
            Kind::Poisson => model::PoissonLog::new(eta),
            Kind::NegativeBinomial => model::NegativeBinomialLog::new(eta, other("shape")),
            Kind::Cumulative => model::OrderedLogistic::new(eta, other("thresholds")),
            Kind::Categorical => model::CategoricalLogit::new(Self::logits(parameters)),
        };
        let Some(&zeros) = parameters.others.get("zi") else { return counts };
        let weights = if zeros.shape().rank() == 0 {
            [zeros, 1.0 - zeros].into()
        } else {
            Expr::from_columns([zeros, 1.0 - zeros])
        };
        model::Mixture::new(weights, [model::PointMass::new(0.0), counts])
    }

    /// The mean in each row, or a row of the categories' probabilities.
    pub fn mean(self, parameters: &Parameters) -> Expr {
        let (eta, other) = (parameters.predictors[0], |name: &str| parameters.others[name]);
        let mean = match self.kind {
            Kind::Gaussian | Kind::Student => eta,
            Kind::LogNormal => (eta + 0.5 * other("sigma").square()).exp(),
            Kind::Gamma | Kind::Weibull | Kind::Poisson | Kind::NegativeBinomial => eta.exp(),
            Kind::Beta | Kind::Bernoulli => self.logit(eta).logistic(),
            Kind::Binomial => self.logit(eta).logistic() * other("trials"),
            Kind::Categorical => Self::logits(parameters).softmax_along(1),
            Kind::Cumulative => {
                let (distribution, categories) = (self.distribution(parameters), 0..=other("thresholds").len());
                Expr::from_columns(
                    categories.map(|category| distribution.log_density(vec![category; parameters.rows]).exp()),
                )
            }
        };
        parameters.others.get("zi").map_or(mean, |&zeros| mean * (1.0 - zeros))
    }
}

/// As [`Family::parse`] takes it.
impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.link)
    }
}
