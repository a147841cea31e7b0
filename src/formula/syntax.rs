//! The expressions of R that formulas are made of: their parser, and their spelling in R's names.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::text::{excerpt, suggestion};

const LONGEST: usize = 1 << 18;
const DEEPEST: usize = 60;
/// R's binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 9] = [
    &["~"],
    &["||", "|"],
    &["&"],
    &["<=", ">=", "==", "!=", "<", ">"],
    &["+", "-"],
    &["*", "/"],
    &["%in%"],
    &[":"],
    &["^"],
];
const COMPARISON: usize = 3;
const POWER: usize = 8;

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Name(String),
    Number(f64),
    Text(String),
    /// Each argument may have a name.
    Call(String, Vec<(Option<String>, Node)>),
    Brackets(Box<Node>),
    Unary(&'static str, Box<Node>),
    /// Operators of one level, from left to right. A long sum is thus no deep tree.
    Chain(Box<Node>, Vec<(&'static str, Node)>),
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kind: Kind,
    source: Arc<str>,
    span: Range<usize>,
}

fn mistake(source: &str, span: Range<usize>, cause: impl fmt::Display) -> Error {
    Error::invalid(format!("{cause}\n{}", excerpt(source, span)))
}

impl Node {
    /// An error that points here.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        mistake(&self.source, self.span.clone(), cause)
    }

    /// Another expression in this one's place.
    pub fn with(&self, kind: Kind) -> Self {
        Self { kind, source: self.source.clone(), span: self.span.clone() }
    }

    pub fn name(&self) -> Option<&str> {
        if let Kind::Name(name) = &self.kind { Some(name) } else { None }
    }

    /// The function that it calls, or nothing.
    pub fn function(&self) -> &str {
        if let Kind::Call(name, _) = &self.kind { name } else { "" }
    }

    /// The two sides and the operator, if it is just one of `operators`.
    pub fn sides(&self, operators: &[&str]) -> Result<Option<(&Self, &'static str, &Self)>> {
        let Kind::Chain(left, rest) = &self.kind else { return Ok(None) };
        match &rest[..] {
            [(operator, _), ..] if !operators.contains(operator) => Ok(None),
            [(operator, right)] => Ok(Some((left, operator, right))),
            _ => Err(self.error(format!("there can be only one `{}` here", rest[0].0))),
        }
    }

    /// The first argument of a call, and the others in the order of `names`. They go by name, and then by position.
    pub fn arguments<const N: usize>(&self, names: [&str; N]) -> Result<(&Self, [Option<&Self>; N])> {
        let (function, mut found) = (self.function(), [None; N]);
        let given = if let Kind::Call(_, arguments) = &self.kind { &arguments[..] } else { &[] };
        let Some(((_, first), others)) =
            given.split_first().filter(|it| it.0.0.as_ref().is_none_or(|name| name == "x"))
        else {
            return Err(self.error(format!("`{function}` needs a first argument, without a name")));
        };
        let (named, plain): (Vec<_>, Vec<_>) = others.iter().partition(|argument| argument.0.is_some());
        for (name, argument) in named.into_iter().chain(plain) {
            let is_its =
                |&place: &usize| found[place].is_none() && name.as_ref().is_none_or(|name| name == names[place]);
            let place = (0..N).find(is_its).ok_or_else(|| match name {
                Some(name) if !names.contains(&name.as_str()) => {
                    argument.error(format!("`{function}` has no argument `{name}`{}", suggestion(name, names)))
                }
                _ => argument.error(format!("`{function}` has too many arguments")),
            })?;
            found[place] = Some(argument);
        }
        Ok((first, found))
    }
}

/// Expressions that are parted by commas or semicolons.
pub(super) fn parse(source: &str) -> Result<Vec<Node>> {
    if source.len() > LONGEST {
        return Err(Error::invalid(format!("the formula is longer than {LONGEST} bytes")));
    }
    let mut parser = Parser { source: source.into(), at: 0, depth: 0 };
    let mut all = vec![parser.binary(0)?];
    while parser.take(&[",", ";"]).is_some() {
        all.push(parser.binary(0)?);
    }
    match parser.rest().chars().next() {
        None => Ok(all),
        Some(')') => Err(parser.error("this bracket closes nothing")),
        Some('=') => Err(parser.error("write `~` after the outcome, and `==` to compare")),
        Some(_) => Err(parser.error("expected an operator; a name with spaces or signs goes in `backticks`")),
    }
}

struct Parser {
    source: Arc<str>,
    at: usize,
    depth: usize,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '.' || character == '_'
}

impl Parser {
    /// Skips spaces.
    fn rest(&mut self) -> &str {
        self.at = self.source.len() - self.source[self.at..].trim_start().len();
        &self.source[self.at..]
    }

    fn take(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        let rest = self.rest();
        let token = tokens.iter().find(|token| rest.starts_with(**token))?;
        self.at += token.len();
        Some(token)
    }

    fn error(&mut self, cause: &str) -> Error {
        let len = self.rest().chars().next().map_or(0, char::len_utf8);
        mistake(&self.source, self.at..self.at + len, cause)
    }

    fn start(&mut self) -> usize {
        self.rest();
        self.at
    }

    fn node(&self, start: usize, kind: Kind) -> Node {
        Node { kind, source: self.source.clone(), span: start..self.source[..self.at].trim_end().len().max(start) }
    }

    /// An expression whose operators are of this level or tighter.
    fn binary(&mut self, least: usize) -> Result<Node> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.error("the formula is nested too deeply"));
        }
        let start = self.start();
        let mut left = self.operand()?;
        for level in (least..LEVELS.len()).rev() {
            let mut rest = Vec::new();
            while let Some(operator) = self.take(LEVELS[level]) {
                // Powers group from the right.
                rest.push((operator, self.binary(POWER.min(level + 1))?));
            }
            if !rest.is_empty() {
                left = self.node(start, Kind::Chain(Box::new(left), rest));
            }
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node> {
        let start = self.start();
        let kind = match self.take(&["-", "+", "!", "(", "`", "\"", "'"]) {
            Some("(") => Kind::Brackets(Box::new(self.binary(0).and_then(|inner| self.close(start).map(|()| inner))?)),
            Some("!") => Kind::Unary("!", Box::new(self.binary(COMPARISON)?)),
            Some(sign @ ("-" | "+")) => Kind::Unary(sign, Box::new(self.binary(POWER)?)),
            Some(quote) => {
                let Some((text, _)) = self.source[self.at..].split_once(quote) else {
                    return Err(mistake(&self.source, start..start + 1, "this quotation mark is never closed"));
                };
                self.at += text.len() + 1;
                if quote == "`" { Kind::Name(text.into()) } else { Kind::Text(text.into()) }
            }
            None => self.word()?,
        };
        Ok(self.node(start, kind))
    }

    fn close(&mut self, opened: usize) -> Result<()> {
        match self.take(&[")"]) {
            Some(_) => Ok(()),
            None if self.rest().is_empty() => {
                Err(mistake(&self.source, opened..opened + 1, "this bracket is never closed"))
            }
            None => Err(self.error("expected an operator or `)`")),
        }
    }

    /// A number, a name or a call.
    fn word(&mut self) -> Result<Kind> {
        let (source, start) = (self.source.clone(), self.at);
        let end_from = |from: usize| from + source[from..].find(|it| !is_in_name(it)).unwrap_or(source.len() - from);
        let mut end = end_from(start);
        if end == start {
            return Err(self.error("expected a column, a number or a bracket"));
        }
        if source[start..end].trim_start_matches('.').starts_with(|it: char| it.is_ascii_digit()) {
            if source[..end].ends_with(['e', 'E']) && source[end..].starts_with(['+', '-']) {
                end = end_from(end + 1);
            }
            self.at = end;
            let number = source[start..end].parse().ok().filter(|number: &f64| number.is_finite());
            let cause = "this is not a number; a name that begins with a digit goes in `backticks`";
            return number.map(Kind::Number).ok_or_else(|| mistake(&source, start..end, cause));
        }
        self.at = end;
        let (name, opened, mut arguments) = (source[start..end].to_owned(), self.start(), Vec::new());
        if self.take(&["("]).is_none() {
            return Ok(Kind::Name(name));
        }
        while !self.rest().starts_with(')') && (arguments.is_empty() || self.take(&[","]).is_some()) {
            let value = self.binary(0)?;
            arguments.push(match value.name() {
                Some(name) if self.take(&["="]).is_some() => (Some(name.to_owned()), self.binary(0)?),
                _ => (None, value),
            });
        }
        self.close(opened).map(|()| Kind::Call(name, arguments))
    }
}

/// As R's `deparse` spells it.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Name(name) => {
                let is_plain = name.chars().all(is_in_name)
                    && name.starts_with(|it: char| it.is_alphabetic() || it == '.')
                    && !name.trim_start_matches('.').starts_with(|it: char| it.is_ascii_digit());
                if is_plain { f.write_str(name) } else { write!(f, "`{name}`") }
            }
            Kind::Number(number) => {
                let (fixed, short) = (number.to_string(), format!("{number:e}"));
                let (digits, exponent) = short.split_once('e').unwrap_or_default();
                let scientific = format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
                f.write_str(if scientific.len() < fixed.len() { &scientific } else { &fixed })
            }
            Kind::Text(text) if text.contains('"') => write!(f, "'{text}'"),
            Kind::Text(text) => write!(f, "\"{text}\""),
            Kind::Call(name, arguments) => {
                let spelt = |(name, value): &(Option<String>, Self)| match name {
                    Some(name) => format!("{name} = {value}"),
                    None => value.to_string(),
                };
                write!(f, "{name}({})", Vec::from_iter(arguments.iter().map(spelt)).join(", "))
            }
            Kind::Brackets(inner) => write!(f, "({inner})"),
            Kind::Unary(operator, inner) => write!(f, "{operator}{inner}"),
            Kind::Chain(first, rest) => {
                write!(f, "{first}")?;
                rest.iter().try_for_each(|(operator, next)| match *operator {
                    "/" | "^" | ":" => write!(f, "{operator}{next}"),
                    _ => write!(f, " {operator} {next}"),
                })
            }
        }
    }
}
