//! The left side of a formula: the outcome, checked against its family, and what is known of each row.

use super::evaluate::{Evaluator, Factor, Value};
use super::family::{Family, Kind};
use super::frame::{Frame, Needs};
use super::memory::{Memory, mean_and_sd};
use super::syntax::{self, Node};
use super::terms::Formula;
use crate::error::Result;
use crate::model::{Observation, Observations};
use crate::table::{Table, quoted};
use crate::text::{listing, suggestion};

const MOST_CATEGORIES: usize = 200;

/// The calls after the outcome's bar.
#[derive(Default)]
pub(super) struct Additions<'a> {
    pub trials: Option<&'a Node>,
    /// The standard errors, and whether there is a `sigma` beside them.
    pub errors: Option<(&'a Node, bool)>,
    /// How each row is censored, and the upper end of an interval.
    censoring: Option<(&'a Node, Option<&'a Node>)>,
    weights: Option<&'a Node>,
}

impl<'a> Additions<'a> {
    pub fn of(formula: &'a Formula) -> Result<Self> {
        let mut all = Self::default();
        for node in &formula.additions {
            let is_repeated = match node.function() {
                "trials" => all.trials.replace(node.arguments([])?.0).is_some(),
                "weights" => all.weights.replace(node.arguments([])?.0).is_some(),
                "cens" => all.censoring.replace(node.arguments(["y2"]).map(|(kind, [end])| (kind, end))?).is_some(),
                "se" => {
                    let (errors, [sigma]) = node.arguments(["sigma"])?;
                    all.errors.replace((errors, Evaluator::flag(sigma)?)).is_some()
                }
                other => {
                    let advice = suggestion(other, ["trials", "cens", "weights", "se"]);
                    return Err(node.error(format!("this cannot follow the outcome{advice}")));
                }
            };
            if is_repeated {
                return Err(node.error("this is given twice"));
            }
        }
        Ok(all)
    }

    fn check(&self, family: Family) -> Result<()> {
        let misfits = [
            self.trials.filter(|_| family.kind != Kind::Binomial),
            self.errors.map(|it| it.0).filter(|_| !matches!(family.kind, Kind::Gaussian | Kind::Student)),
            self.censoring.map(|it| it.0).filter(|_| family.has_categories() || family.kind == Kind::Bernoulli),
        ];
        match misfits.into_iter().zip(["trials", "se", "cens"]).find_map(|(node, name)| Some((node?, name))) {
            Some((node, name)) => Err(node.error(format!("the family `{}` does not take `{name}()`", family.name))),
            None => Ok(()),
        }
    }

    /// The positions in the table of the rows whose weight is 0.
    pub fn weightless_rows(&self, table: &Table) -> Result<Vec<usize>> {
        let Some(node) = self.weights else { return Ok(Vec::new()) };
        let memory = &mut Memory { is_learning: true, ..Memory::default() };
        let frame = &Frame::read(table, Needs::of([(node, false)]), &[], memory)?;
        let weights = Evaluator { frame, memory }.any_numbers(node)?;
        Ok(frame.rows.iter().zip(weights).filter(|it| it.1 == 0.0).map(|it| *it.0).collect())
    }

    pub fn trials(&self, evaluator: &mut Evaluator<'_>) -> Result<Option<Vec<f64>>> {
        self.trials.map(|node| checked(node, evaluator, is_count, "a whole number of trials")).transpose()
    }

    pub fn errors(&self, evaluator: &mut Evaluator<'_>) -> Result<Option<Vec<f64>>> {
        let is_valid = if self.errors.is_some_and(|it| it.1) { |error| error >= 0.0 } else { |error| error > 0.0 };
        self.errors.map(|(node, _)| checked(node, evaluator, is_valid, "a positive standard error")).transpose()
    }
}

fn is_count(value: f64) -> bool {
    value >= 0.0 && value.fract() == 0.0
}

fn require(
    node: &Node,
    values: &[f64],
    evaluator: &Evaluator<'_>,
    is_valid: impl Fn(usize) -> bool,
    rule: &str,
) -> Result<()> {
    match (0..values.len()).find(|&row| !is_valid(row)) {
        Some(row) => Err(evaluator.frame.error(row, format!("`{node}` is {}, but must be {rule}", values[row]))),
        None => Ok(()),
    }
}

fn checked(node: &Node, evaluator: &mut Evaluator<'_>, is_valid: fn(f64) -> bool, rule: &str) -> Result<Vec<f64>> {
    let values = evaluator.numbers(node)?;
    require(node, &values, evaluator, |row| is_valid(values[row]), rule).map(|()| values)
}

pub(super) struct Response {
    pub family: Family,
    /// Categories count from 0, and a censored row has a limit.
    pub values: Vec<f64>,
    pub trials: Option<Vec<f64>>,
    pub errors: Option<Vec<f64>>,
    pub note: Option<String>,
    observations: Vec<Observation>,
    pub weights: Option<Vec<f64>>,
}

/// Where an outcome lies and how widely it varies, on the scale of the linear predictor.
pub(super) struct Scale {
    /// One for each linear predictor, or for each threshold.
    pub levels: Vec<f64>,
    pub spread: f64,
}

impl Response {
    pub fn read(formula: &Formula, family: Option<Family>, evaluator: &mut Evaluator<'_>) -> Result<Self> {
        let (additions, mut node) = (Additions::of(formula)?, &formula.outcome);
        let mut trials = additions.trials(evaluator)?;
        if node.function() == "cbind" {
            let (successes, [Some(failures)], None) = node.arguments(["failures"]).map(|it| (it.0, it.1, &trials))?
            else {
                return Err(node.error("write `cbind(successes, failures)`, with no `trials()`"));
            };
            let [ones, zeros] = [successes, failures].map(|it| checked(it, evaluator, is_count, "a count"));
            trials = Some(ones?.iter().zip(zeros?).map(|(ones, zeros)| ones + zeros).collect());
            node = successes;
        }
        let is_numeric = matches!(evaluator.value(node)?, Value::Numbers(_));
        let implied = if trials.is_some() {
            "binomial"
        } else if is_numeric {
            "gaussian"
        } else {
            "bernoulli"
        };
        let family = family.map_or_else(|| Family::parse(implied), Ok)?;
        additions.check(family)?;
        if trials.is_some() && family.kind != Kind::Binomial {
            return Err(formula.outcome.error("successes and failures need the family `binomial`"));
        }
        let is_binary = matches!(family.kind, Kind::Bernoulli | Kind::Binomial) && trials.is_none();
        let mut note = None;
        let mut values = if family.has_categories() || is_binary && !is_numeric {
            let Factor { levels, codes } = categories(node, family, evaluator)?;
            note = is_binary
                .then(|| format!("The outcome is 0 for {}, and 1 for {}.", quoted(&levels[0]), quoted(&levels[1])));
            evaluator.memory.categories = levels;
            codes.into_iter().map(|code| code as f64).collect()
        } else {
            evaluator.numbers(node)?
        };
        let observations = censored(&additions, family, &mut values, evaluator)?;
        let (is_valid, rule): (&dyn Fn(usize) -> bool, _) = match (family.kind, &trials) {
            (_, Some(trials)) => {
                (&|row| is_count(values[row]) && values[row] <= trials[row], "a count of at most the trials")
            }
            _ if is_binary => (&|row| [0.0, 1.0].contains(&values[row]), "0 or 1; for counts, write `y | trials(n)`"),
            (Kind::LogNormal | Kind::Gamma | Kind::Weibull, _) => (&|row| values[row] > 0.0, "positive"),
            (Kind::Beta, _) => (&|row| values[row] > 0.0 && values[row] < 1.0, "between 0 and 1, and neither"),
            (Kind::Poisson | Kind::NegativeBinomial, _) => (&|row| is_count(values[row]), "a count"),
            _ => (&|_| true, ""),
        };
        require(node, &values, evaluator, is_valid, rule)?;
        let weights =
            additions.weights.map(|it| checked(it, evaluator, |weight| weight >= 0.0, "a weight of at least 0"));
        let (errors, weights) = (additions.errors(evaluator)?, weights.transpose()?);
        Ok(Self { family, values, trials, errors, note, observations, weights })
    }

    pub fn observations(&self) -> Observations {
        self.weights
            .iter()
            .fold((&self.observations).into(), |rows: Observations, weights| rows.weighted(weights.clone()))
    }

    pub fn scale(&self, outcome: &Node, offset: Option<&[f64]>, categories: usize) -> Result<Scale> {
        let Self { family, values, trials, errors, weights, .. } = self;
        let (rows, offset) = (values.len() as f64, |row: usize| offset.map_or(0.0, |offset| offset[row]));
        let unit = weights.as_ref().map_or(1.0, |weights| mean_and_sd(weights)[0]);
        let weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row] / unit);
        let sum = |of: &dyn Fn(usize) -> f64| (0..values.len()).map(|row| weight(row) * of(row)).sum::<f64>();
        let (total, shift) = (sum(&|row| values[row]), sum(&offset) / rows);
        let count = |category: usize| sum(&|row| f64::from(values[row] == category as f64));
        // Half a success or failure keeps the link finite.
        let link = |successes: f64, trials: f64| family.link_of(successes.min(trials - 0.5).max(0.5) / trials.max(1.0));
        let levels = match family.kind {
            Kind::Gaussian | Kind::Student | Kind::LogNormal => {
                let value = |row: usize| if family.kind == Kind::LogNormal { values[row].ln() } else { values[row] };
                let mean = value(0) + sum(&|row| value(row) - value(0)) / rows;
                let sd = (sum(&|row| (value(row) - mean).powi(2)) / (rows - 1.0)).sqrt();
                let spread = if sd > 0.0 { sd } else { errors.as_ref().map_or(0.0, |errors| mean_and_sd(errors)[0]) };
                return match spread > 0.0 {
                    true => Ok(Scale { levels: vec![mean - shift], spread }),
                    false => Err(outcome.error("the outcome is the same in every row")),
                };
            }
            Kind::Gamma | Kind::Weibull | Kind::Poisson | Kind::NegativeBinomial => {
                let most = (0..values.len()).map(offset).fold(shift, f64::max);
                vec![(if total > 0.0 { total } else { 0.5 } / sum(&|row| (offset(row) - most).exp())).ln() - most]
            }
            Kind::Beta => vec![family.link_of(total / rows)? - shift],
            Kind::Bernoulli | Kind::Binomial => {
                vec![link(total, sum(&|row| trials.as_ref().map_or(1.0, |it| it[row])))? - shift]
            }
            Kind::Cumulative => (1..categories)
                .map(|above| Ok(link((0..above).map(count).sum(), rows)? + shift))
                .collect::<Result<_>>()?,
            Kind::Categorical => {
                (1..categories).map(|own| (count(own).max(0.5) / count(0).max(0.5)).ln() - shift).collect()
            }
        };
        Ok(Scale { levels, spread: 1.0 })
    }
}

/// The levels of an outcome. Those of an ordered one must show their order.
fn categories(node: &Node, family: Family, evaluator: &mut Evaluator<'_>) -> Result<Factor> {
    let mut factor = evaluator.factor(node)?;
    if matches!(evaluator.value(node)?, Value::Logical(_)) {
        factor = evaluator.recoded(node, &factor, &["FALSE".into(), "TRUE".into()])?;
    }
    let (count, shown) = (factor.levels.len(), listing(factor.levels.iter().map(|level| quoted(level)), 6));
    if !(2..=MOST_CATEGORIES).contains(&count) {
        return Err(node.error(format!("an outcome needs 2 to {MOST_CATEGORIES} levels, but this has {shown}")));
    } else if count > 2 && !family.has_categories() {
        let cause = format!(
            "a binary outcome has two levels, but this has {shown}; try the family `categorical` or `cumulative`"
        );
        return Err(node.error(cause));
    }
    let is_listed = matches!(&node.kind, syntax::Kind::Call(_, all) if all.iter().any(|it| it.1.function() == "c"));
    if family.kind != Kind::Cumulative || count == 2 || is_listed {
        return Ok(factor);
    }
    let levels = in_order(&factor.levels).ok_or_else(|| {
        let example = format!("factor({node}, levels = c(\"low\", \"middle\", \"high\"))");
        node.error(format!("the order of {shown} is not known; list them, as in `{example}`"))
    })?;
    evaluator.recoded(node, &factor, &levels)
}

/// Sorted levels that are numbers, that are numbered in one pattern or one after another, or that are letters which
/// follow one another.
fn in_order(levels: &[String]) -> Option<Vec<String>> {
    let letters = Vec::from_iter(levels.iter().filter_map(|level| level.parse::<char>().ok().map(u32::from)));
    if levels.iter().all(|level| level.parse::<f64>().is_ok())
        || letters.len() == levels.len() && letters.windows(2).all(|pair| pair[0] + 1 == pair[1])
    {
        return Some(levels.to_vec());
    }
    let prefix = |level: &String| level.split(|it: char| it.is_ascii_digit()).next().map(str::to_owned);
    let number =
        |level: &String| level.split(|it: char| !it.is_ascii_digit()).find(|it| !it.is_empty())?.parse::<u64>().ok();
    let mut numbered = levels.iter().map(|level| Some((number(level)?, level.clone()))).collect::<Option<Vec<_>>>()?;
    numbered.sort();
    let is_plain = levels.iter().all(|level| prefix(level) == prefix(&levels[0]) && !level.starts_with('-'));
    // Other words may be other units, as in "1 year" and "6 months".
    let words = |level: &String| level.replace(|it: char| it.is_ascii_digit(), "");
    let is_alike = levels.iter().all(|level| words(level) == words(&levels[0]));
    (is_plain && numbered.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1 || is_alike && pair[0].0 < pair[1].0))
        .then(|| numbered.into_iter().map(|it| it.1).collect())
}

/// An interval from 0 of a positive outcome is censoring on the left, and its value becomes the upper end.
fn censored(
    additions: &Additions<'_>,
    family: Family,
    values: &mut [f64],
    evaluator: &mut Evaluator<'_>,
) -> Result<Vec<Observation>> {
    let Some((node, end)) = additions.censoring else {
        return Ok(values.iter().copied().map(Observation::Exact).collect());
    };
    let (Factor { levels, codes }, ends) =
        (evaluator.factor(node)?, end.map(|end| evaluator.any_numbers(end)).transpose()?);
    let is_positive = matches!(family.kind, Kind::LogNormal | Kind::Gamma | Kind::Weibull | Kind::Beta);
    let one = |(row, value): (usize, &mut f64)| {
        let (kind, end) = (&levels[codes[row]], ends.as_ref().map_or(f64::NAN, |ends| ends[row]));
        match kind.to_lowercase().as_str() {
            "none" | "0" | "false" => Ok(Observation::Exact(*value)),
            "left" | "-1" => Ok(Observation::AtMost(*value)),
            "right" | "1" | "true" => Ok(Observation::Above(*value)),
            "interval" | "2" if end == f64::INFINITY => Ok(Observation::Above(*value)),
            "interval" | "2" if end > *value && *value == 0.0 && is_positive => {
                *value = end;
                Ok(Observation::AtMost(end))
            }
            "interval" | "2" if end > *value => Ok(Observation::Between(*value, end)),
            "interval" | "2" => {
                Err("an interval needs an upper end above the outcome, as in `cens(kind, upper)`".into())
            }
            _ => Err(format!(
                "`{node}` is {}, but must be none, left, right or interval, or 0, -1, 1 or 2",
                quoted(kind)
            )),
        }
        .map_err(|cause| evaluator.frame.error(row, cause))
    };
    values.iter_mut().enumerate().map(one).collect()
}
