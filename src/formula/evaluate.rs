//! The values of a formula's expressions on the rows of a frame.

use std::collections::HashMap;

use super::frame::{CONSTANTS, FACTORS, Frame};
use super::memory::{Memory, mean_and_sd, recall};
use super::syntax::{Kind, Node};
use crate::error::Result;
use crate::table::{Groups, quoted};
use crate::text::suggestion;

type Function = (&'static str, fn(f64) -> f64);
const ELEMENTWISE: [Function; 13] = [
    ("log", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("log1p", f64::ln_1p),
    ("exp", f64::exp),
    ("sqrt", f64::sqrt),
    ("abs", f64::abs),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("floor", f64::floor),
    ("round", f64::round_ties_even),
    ("qlogis", |p| (p / (1.0 - p)).ln()),
    ("as.numeric", |x| x),
];
const SUMMARIES: [&str; 4] = ["mean", "sd", "min", "max"];
const HIGHEST_DEGREE: usize = 30;

/// A list of one number stands for that number in every row.
#[derive(Clone)]
pub(super) enum Value {
    Numbers(Vec<f64>),
    Logical(Vec<f64>),
    /// By column.
    Matrix(Vec<Vec<f64>>),
    Factor(Factor),
    Text(String),
}

#[derive(Clone)]
pub(super) struct Factor {
    pub levels: Vec<String>,
    /// For each row, the position of its level.
    pub codes: Vec<usize>,
}

impl From<&Groups> for Factor {
    fn from(groups: &Groups) -> Self {
        Self { levels: groups.names.clone(), codes: groups.indices.to_vec() }
    }
}

impl Factor {
    fn of(labels: impl Iterator<Item = String>) -> Self {
        let labels: Vec<String> = labels.collect();
        Self::from(&Groups::of(&Vec::from_iter(labels.iter().map(String::as_str))))
    }

    /// The same rows among other levels, or else the first row that is at none of those.
    fn among(&self, levels: Vec<String>) -> Result<Self, usize> {
        let positions: HashMap<&String, usize> = levels.iter().zip(0..).collect();
        let places = Vec::from_iter(self.levels.iter().map(|level| positions.get(level).copied()));
        let codes = self.codes.iter().enumerate().map(|(row, &code)| places[code].ok_or(row));
        Ok(Self { codes: codes.collect::<Result<_, _>>()?, levels })
    }
}

pub(super) struct Evaluator<'a> {
    pub frame: &'a Frame,
    pub memory: &'a mut Memory,
}

impl Evaluator<'_> {
    /// A variable of a term: finite numbers for each row, or a factor with the levels of the fit.
    pub fn variable(&mut self, node: &Node) -> Result<Value> {
        match self.value(node)? {
            Value::Numbers(values) => self.finite(node, values).map(Value::Numbers),
            Value::Matrix(columns) => {
                columns.into_iter().map(|it| self.finite(node, it)).collect::<Result<_>>().map(Value::Matrix)
            }
            other => {
                let factor = self.as_factor(node, other)?;
                let Memory { levels, is_learning, .. } = self.memory;
                let levels = recall((levels, *is_learning), &node.to_string(), || Ok(factor.levels.clone()))?;
                self.recoded(node, &factor, &levels).map(Value::Factor)
            }
        }
    }

    /// A finite number for each row.
    pub fn numbers(&mut self, node: &Node) -> Result<Vec<f64>> {
        self.any_numbers(node).and_then(|values| self.finite(node, values))
    }

    /// A number for each row, which may be NaN.
    pub fn any_numbers(&mut self, node: &Node) -> Result<Vec<f64>> {
        self.operand(node).map(|values| self.each_row(values))
    }

    /// The value of an argument that is one number, such as a degree.
    pub fn constant(&mut self, node: &Node) -> Result<f64> {
        match self.operand(node)?[..] {
            [value] if value.is_finite() => Ok(value),
            _ => Err(node.error("this must be one finite number")),
        }
    }

    pub fn count(&mut self, node: &Node, most: usize) -> Result<usize> {
        let value =
            Some(self.constant(node)?).filter(|value| value.fract() == 0.0 && (1.0..=most as f64).contains(value));
        value
            .map(|value| value as usize)
            .ok_or_else(|| node.error(format!("this must be a whole number from 1 to {most}")))
    }

    /// An argument that is `TRUE` or `FALSE`.
    pub fn flag(node: Option<&Node>) -> Result<bool> {
        match node.map(|node| (node, node.name())) {
            None | Some((_, Some("FALSE" | "F"))) => Ok(false),
            Some((_, Some("TRUE" | "T"))) => Ok(true),
            Some((node, _)) => Err(node.error("this must be TRUE or FALSE")),
        }
    }

    /// Its values as labels, with the levels that the rows have.
    pub fn factor(&mut self, node: &Node) -> Result<Factor> {
        match node.name().and_then(|name| self.frame.labels.get(name)) {
            Some(groups) => Ok(groups.into()),
            None => self.value(node).and_then(|value| self.as_factor(node, value)),
        }
    }

    pub fn recoded(&self, node: &Node, factor: &Factor, levels: &[String]) -> Result<Factor> {
        factor.among(levels.to_vec()).map_err(|row| {
            let level = &factor.levels[factor.codes[row]];
            self.frame.error(row, format!("{} is no level of `{node}`{}", quoted(level), suggestion(level, levels)))
        })
    }

    fn each_row(&self, values: Vec<f64>) -> Vec<f64> {
        if let [value] = values[..] { vec![value; self.frame.len()] } else { values }
    }

    fn finite(&self, node: &Node, values: Vec<f64>) -> Result<Vec<f64>> {
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => Err(self.frame.error(row, format!("`{node}` is {}, but must be finite", values[row]))),
            None => Ok(self.each_row(values)),
        }
    }

    fn as_factor(&self, node: &Node, value: Value) -> Result<Factor> {
        match value {
            Value::Factor(factor) => Ok(factor),
            Value::Numbers(values) => {
                Ok(Factor::of(self.finite(node, values)?.iter().map(|it| (it + 0.0).to_string())))
            }
            Value::Logical(values) => Ok(Factor::of(
                self.finite(node, values)?.iter().map(|&it| ["FALSE", "TRUE"][usize::from(it != 0.0)].into()),
            )),
            Value::Matrix(_) | Value::Text(_) => Err(node.error("this must be one column")),
        }
    }

    fn operand(&mut self, node: &Node) -> Result<Vec<f64>> {
        let value = self.value(node)?;
        Self::as_operand(node, value)
    }

    fn as_operand(node: &Node, value: Value) -> Result<Vec<f64>> {
        match value {
            Value::Numbers(values) | Value::Logical(values) => Ok(values),
            Value::Factor(factor) => Err(node
                .error(format!("numbers are needed here, but this has labels such as {}", quoted(&factor.levels[0])))),
            Value::Matrix(_) | Value::Text(_) => Err(node.error("one column of numbers is needed here")),
        }
    }

    pub fn value(&mut self, node: &Node) -> Result<Value> {
        match &node.kind {
            Kind::Number(number) => Ok(Value::Numbers(vec![*number])),
            Kind::Text(text) => Ok(Value::Text(text.clone())),
            Kind::Name(name) => match (self.frame.numbers.get(name), self.frame.labels.get(name)) {
                (Some(values), _) if self.memory.columns.get(name).is_some_and(|it| it.is_logical) => {
                    Ok(Value::Logical(values.clone()))
                }
                (Some(values), _) => Ok(Value::Numbers(values.clone())),
                (_, Some(groups)) => Ok(Value::Factor(groups.into())),
                _ => {
                    let constant = CONSTANTS.iter().find(|constant| constant.0 == name);
                    constant.map(|it| Value::Numbers(vec![it.1])).ok_or_else(|| node.error("this is not a column"))
                }
            },
            Kind::Brackets(inner) => self.value(inner),
            Kind::Unary(operator, inner) => {
                let (zero, right) = (Value::Numbers(vec![0.0]), self.value(inner)?);
                combine(zero, if *operator == "!" { "==" } else { operator }, right, [node, inner])
            }
            Kind::Chain(first, rest) => {
                let left = self.value(first)?;
                rest.iter()
                    .try_fold(left, |left, (operator, next)| combine(left, operator, self.value(next)?, [first, next]))
            }
            Kind::Call(function, _) => self.call(function, node),
        }
    }

    fn call(&mut self, function: &str, node: &Node) -> Result<Value> {
        if let Some((_, function)) = ELEMENTWISE.iter().find(|known| known.0 == function) {
            return Ok(Value::Numbers(self.operand(node.arguments([])?.0)?.into_iter().map(function).collect()));
        }
        match function {
            "I" => self.value(node.arguments([])?.0),
            "scale" => self.scale(node).map(Value::Numbers),
            "poly" => self.polynomials(node),
            "relevel" => self.relevel(node).map(Value::Factor),
            _ if FACTORS.contains(&function) => self.with_levels(node).map(Value::Factor),
            _ if SUMMARIES.contains(&function) => {
                let x = self.numbers(node.arguments([])?.0)?;
                let [mean, sd] = mean_and_sd(&x);
                let [least, greatest] = [f64::min, f64::max].map(|pick| x.iter().copied().fold(mean, pick));
                let all = SUMMARIES.into_iter().zip([mean, sd, least, greatest]);
                self.learn(node, || Ok(all.filter(|it| it.0 == function).map(|it| it.1).collect())).map(Value::Numbers)
            }
            "offset" | "s" => Err(node.error(format!("`{function}()` must be a term of its own"))),
            _ => {
                let known = ["I", "scale", "poly", "s", "offset"].into_iter().chain(FACTORS).chain(SUMMARIES);
                let known = known.chain(ELEMENTWISE.map(|it| it.0));
                Err(node.error(format!("formulas have no function `{function}`{}", suggestion(function, known))))
            }
        }
    }

    fn learn(&mut self, node: &Node, learn: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        recall((&mut self.memory.numbers, self.memory.is_learning), &node.to_string(), learn)
    }

    fn scale(&mut self, node: &Node) -> Result<Vec<f64>> {
        let (x, options) = node.arguments(["center", "scale"])?;
        // Each option is learnt, turned off, or given as a number.
        let mut given = |option: Option<&Node>, neutral: f64| match option.map(|it| (it, Self::flag(Some(it)))) {
            None | Some((_, Ok(true))) => Ok(None),
            Some((_, Ok(false))) => Ok(Some(neutral)),
            Some((option, Err(_))) => self.constant(option).map(Some),
        };
        let (centre, scale, x) = (given(options[0], 0.0)?, given(options[1], 1.0)?, self.numbers(x)?);
        let learnt = self.learn(node, || {
            let ([mean, sd], count) = (mean_and_sd(&x), x.len() as f64);
            let centre = centre.unwrap_or(mean);
            let scale = scale.unwrap_or(sd.hypot((mean - centre) * (count / (count - 1.0)).sqrt()));
            if scale.is_normal() { Ok(vec![centre, scale]) } else { Err(node.error("a constant cannot be scaled")) }
        })?;
        Ok(x.iter().map(|x| (x - learnt[0]) / learnt[1]).collect())
    }

    /// R's orthonormal polynomials, by Stieltjes's recurrence `c q[k + 1] = (x - a) q[k] - b q[k - 1]`.
    fn polynomials(&mut self, node: &Node) -> Result<Value> {
        let (x, [degree, raw]) = node.arguments(["degree", "raw"])?;
        let (x, degree) = (self.numbers(x)?, degree.map_or(Ok(1), |degree| self.count(degree, HIGHEST_DEGREE))?);
        let mut columns = Vec::new();
        if Self::flag(raw)? {
            columns.extend((1..=degree as i32).map(|power| x.iter().map(|x| x.powi(power)).collect()));
        } else {
            let next = |[last, own]: &[Vec<f64>; 2], [centre, a, b, c]: [f64; 4]| {
                let values = (0..x.len()).map(|row| ((x[row] - centre - a) * own[row] - b * last[row]) / c);
                [own.clone(), values.collect()]
            };
            let start = |first: f64| [vec![0.0; x.len()], vec![first; x.len()]];
            let learnt = self.learn(node, || {
                let ([centre, sd], first) = (mean_and_sd(&x), (x.len() as f64).sqrt().recip());
                let (mut pair, mut learnt, mut b) = (start(first), vec![first], 0.0);
                for _ in 0..degree {
                    let a = x.iter().zip(&pair[1]).map(|(x, q)| (x - centre) * q * q).sum();
                    let c = next(&pair, [centre, a, b, 1.0])[1].iter().copied().fold(0.0, f64::hypot);
                    if c <= 1e-9 * sd {
                        return Err(node.error("the degree must be less than the number of distinct values"));
                    }
                    learnt.extend([centre, a, b, c]);
                    (pair, b) = (next(&pair, [centre, a, b, c]), c);
                }
                Ok(learnt)
            })?;
            let mut pair = start(learnt[0]);
            for &step in learnt[1..].as_chunks().0 {
                pair = next(&pair, step);
                columns.push(pair[1].clone());
            }
        }
        Ok(if degree == 1 { Value::Numbers(columns.concat()) } else { Value::Matrix(columns) })
    }

    fn level(node: &Node) -> Result<String> {
        match &node.kind {
            Kind::Text(text) => Ok(text.clone()),
            Kind::Number(number) => Ok(number.to_string()),
            Kind::Unary("-", inner) => Ok(format!("-{}", Self::level(inner)?)),
            _ => Err(node.error("a level is a number, or text in quotation marks")),
        }
    }

    fn with_levels(&mut self, node: &Node) -> Result<Factor> {
        let (x, [levels, ordered]) = node.arguments(["levels", "ordered"])?;
        let (factor, _) = (self.factor(x)?, Self::flag(ordered)?);
        let Some(list) = levels else { return Ok(factor) };
        let levels: Vec<String> = match &list.kind {
            Kind::Call(function, items) if function == "c" => {
                items.iter().map(|it| Self::level(&it.1)).collect::<Result<_>>()?
            }
            _ => return Err(list.error("list the levels, as in `c(\"low\", \"high\")`")),
        };
        match crate::model::Labels::new(&levels).repeated() {
            Some(twice) => Err(list.error(format!("the level {} is listed twice", quoted(twice)))),
            None => self.recoded(x, &factor, &levels),
        }
    }

    fn relevel(&mut self, node: &Node) -> Result<Factor> {
        let (x, [baseline]) = node.arguments(["ref"])?;
        let baseline =
            baseline.ok_or_else(|| node.error("name the baseline, as in `relevel(g, ref = \"control\")`"))?;
        let (factor, level) = (self.factor(x)?, Self::level(baseline)?);
        if self.memory.is_learning && !factor.levels.contains(&level) {
            return Err(baseline.error(format!("this is no level of `{x}`{}", suggestion(&level, &factor.levels))));
        }
        let others = factor.levels.iter().filter(|other| **other != level).cloned();
        self.recoded(x, &factor, &Vec::from_iter([level.clone()].into_iter().chain(others)))
    }
}

fn combine(left: Value, operator: &str, right: Value, nodes: [&Node; 2]) -> Result<Value> {
    if let ("==" | "!=", (Value::Factor(factor), Value::Text(text)) | (Value::Text(text), Value::Factor(factor))) =
        (operator, (&left, &right))
    {
        let holds = |&code: &usize| f64::from((factor.levels[code] == *text) == (operator == "=="));
        return Ok(Value::Logical(factor.codes.iter().map(holds).collect()));
    }
    let arithmetic: Option<fn(f64, f64) -> f64> = match operator {
        "+" => Some(|a, b| a + b),
        "-" => Some(|a, b| a - b),
        "*" => Some(|a, b| a * b),
        "/" => Some(|a, b| a / b),
        "^" => Some(f64::powf),
        _ => None,
    };
    let test: fn(f64, f64) -> bool = match operator {
        "<" => |a, b| a < b,
        "<=" => |a, b| a <= b,
        ">" => |a, b| a > b,
        ">=" => |a, b| a >= b,
        "==" => |a, b| a == b,
        "!=" => |a, b| a != b,
        "&" => |a, b| a != 0.0 && b != 0.0,
        "|" => |a, b| a != 0.0 || b != 0.0,
        _ if arithmetic.is_some() => |_, _| false,
        _ => return Err(nodes[1].error(format!("`{operator}` before this has no meaning within a function"))),
    };
    let (left, right) = (Evaluator::as_operand(nodes[0], left)?, Evaluator::as_operand(nodes[1], right)?);
    let pairs = left.iter().copied().cycle().zip(right.iter().copied().cycle()).take(left.len().max(right.len()));
    Ok(match arithmetic {
        Some(function) => Value::Numbers(pairs.map(|(a, b)| function(a, b)).collect()),
        None => Value::Logical(
            pairs.map(|(a, b)| if a.is_nan() || b.is_nan() { f64::NAN } else { test(a, b).into() }).collect(),
        ),
    })
}
