//! Expressions, by precedence climbing.

use super::parser::Parser;
use super::tokens::Class;
use super::{Expression, Form, Index};
use crate::stan::functions::{self, Builtin};
use crate::stan::source::{Fault, Outcome, Site};
use crate::stan::value::Value;

/// The operations along one path through an expression, such as the terms of a sum.
const TALLEST: u16 = 300;
const SUM: u8 = 5;
const PREFIX: u8 = 8;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" => 3,
        "<" | "<=" | ">" | ">=" => 4,
        "+" | "-" => SUM,
        "*" | "/" | "%" | ".*" | "./" => 6,
        "\\" | "%/%" => 7,
        "^" | ".^" => PREFIX + 1,
        _ => return None,
    })
}

fn made(site: Site, form: Form, is_real: bool) -> Outcome<Expression> {
    let tallest = |parts: &mut dyn Iterator<Item = &Expression>| parts.map(|it| it.height).max().unwrap_or(0);
    let height = 1 + match &form {
        Form::Constant(_) | Form::Variable(_) => 0,
        Form::Builtin(.., parts) | Form::Call(_, parts) | Form::Higher(.., parts) => tallest(&mut parts.iter()),
        Form::Proportional(inner) | Form::Normalised(inner) => inner.height,
        Form::Choice(parts) => tallest(&mut parts.iter()),
        Form::Index(whole, indices) => {
            let heights = indices.iter().flatten().map(|index| match index {
                Index::At(at) => at.height,
                Index::Range(ends) => tallest(&mut ends.iter().flatten()),
            });
            heights.fold(whole.height, u16::max)
        }
    };
    match height {
        ..=TALLEST => Ok(Expression { site, form, is_real, height }),
        _ => Err(Fault::new(format!("the expression is over {TALLEST} operations deep")).at(site)),
    }
}

fn choice(site: Site, parts: [Expression; 3]) -> Outcome<Expression> {
    let is_real = parts[1].is_real || parts[2].is_real;
    made(site, Form::Choice(Box::new(parts)), is_real)
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Outcome<Expression> {
        let (condition, site) = (self.above(0)?, self.site());
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        choice(site, [condition, then, self.nested(Self::expression)?])
    }

    /// One without comparisons, since `>` ends it.
    pub(super) fn bound(&mut self) -> Outcome<Expression> {
        self.above(SUM)
    }

    /// With operators of at least this precedence.
    fn above(&mut self, least: u8) -> Outcome<Expression> {
        self.nested(|parser| {
            let mut left = parser.operand()?;
            while let Some(own) = precedence(parser.peek()).filter(|&own| own >= least) {
                let (site, operator) = (parser.site(), parser.take());
                let right = parser.above(if own > PREFIX { PREFIX } else { own + 1 })?;
                let int = |value| made(site, Form::Constant(Value::int(value)), false);
                left = match operator {
                    "&&" => choice(site, [left, parser.operation("!=", site, vec![right, int(0)?])?, int(0)?]),
                    "||" => choice(site, [left, int(1)?, parser.operation("!=", site, vec![right, int(0)?])?]),
                    _ => parser.operation(operator, site, vec![left, right]),
                }?;
            }
            Ok(left)
        })
    }

    pub(super) fn operation(&self, name: &str, site: Site, arguments: Vec<Expression>) -> Outcome<Expression> {
        let Some(builtin) = Builtin::named(name) else {
            return Err(Fault::new(format!("the function `{name}` is unknown, or not supported")).at(site));
        };
        let is_real = functions::gives_real(name, builtin, arguments.iter().map(|it| it.is_real));
        made(site, Form::Builtin(name.into(), builtin, arguments), is_real)
    }

    /// A user's function takes the place of any built-in one for the arguments that it fits.
    pub(super) fn call(&self, name: &str, site: Site, arguments: Vec<Expression>) -> Outcome<Expression> {
        let defined = normalised(name);
        match self.functions.get(&*defined) {
            Some(&(place, is_real)) => as_written(name, made(site, Form::Call(place, arguments), is_real)?),
            None if defined == name => self.operation(name, site, arguments),
            None => made(site, Form::Proportional(Box::new(self.operation(&defined, site, arguments)?)), true),
        }
    }

    fn operand(&mut self) -> Outcome<Expression> {
        let site = self.site();
        if matches!(self.peek(), "-" | "+" | "!") {
            let name = match self.take() {
                "-" => "minus",
                "+" => "plus",
                _ => "!",
            };
            let operand = self.above(PREFIX)?;
            return self.operation(name, site, vec![operand]);
        }
        let mut operand = self.primary()?;
        loop {
            operand = if self.eat("'") {
                self.operation("transpose", site, vec![operand])?
            } else if self.eat("[") {
                let (own, is_real) = (self.list("]", Self::index)?, operand.is_real);
                let (whole, mut indices) = match operand.form {
                    Form::Index(whole, indices) if indices.len() < usize::from(TALLEST) => (whole, indices),
                    _ => (Box::new(operand), Vec::new()),
                };
                indices.push(own);
                made(site, Form::Index(whole, indices), is_real)?
            } else {
                return Ok(operand);
            };
        }
    }

    fn index(&mut self) -> Outcome<Index> {
        let end =
            |parser: &mut Self| (!matches!(parser.peek(), ":" | "," | "]")).then(|| parser.expression()).transpose();
        Ok(match (end(self)?, self.eat(":")) {
            (Some(at), false) => Index::At(at),
            (first, _) => Index::Range(Box::new([first, end(self)?])),
        })
    }

    fn primary(&mut self) -> Outcome<Expression> {
        let site = self.site();
        match (self.ahead(0), self.ahead(1).1) {
            ((Class::Number, text), _) => {
                let (text, is_real) = (text.replace('_', ""), text.contains(['.', 'e', 'E']));
                let value =
                    if is_real { text.parse().ok().map(Value::real) } else { text.parse::<i32>().ok().map(Value::int) };
                let Some(value) = value else {
                    return self.refuse("an integer is at most 2147483647; write it with `.0`");
                };
                self.take();
                made(site, Form::Constant(value), is_real)
            }
            ((Class::Name, _), "(") => self.application(),
            ((Class::Name, name), _) => match self.slots.get(name).copied() {
                Some(slot) => {
                    made(site, Form::Variable(slot), self.variables[slot].is_real).inspect(|_| _ = self.take())
                }
                None => self.refuse(format!("`{name}` is not declared here")),
            },
            ((_, "("), _) => {
                self.take();
                let inside = self.expression()?;
                if self.peek() == "," {
                    return self.refuse("tuples are not supported");
                }
                self.expect(")").map(|()| inside)
            }
            ((_, open @ ("{" | "[")), _) => {
                self.take();
                let parts = self.list(if open == "{" { "}" } else { "]" }, Self::expression)?;
                self.operation(if open == "{" { "{}" } else { "[]" }, site, parts)
            }
            _ => self.expected("an expression"),
        }
    }

    fn application(&mut self) -> Outcome<Expression> {
        let (site, name) = (self.site(), self.take());
        self.take();
        if functions::is_higher_order(name) {
            let Some(&(place, _)) = self.functions.get(&*normalised(self.peek())) else {
                return self.expected("the name of one of the program's functions");
            };
            let function = self.take();
            self.expect(",")?;
            return as_written(
                function,
                made(site, Form::Higher(name.into(), place, self.list(")", Self::expression)?), true)?,
            );
        }
        if !self.functions.contains_key(&*normalised(name)) {
            self.call(name, site, Vec::new())?;
        }
        let mut arguments = Vec::from_iter((self.peek() != ")").then(|| self.expression()).transpose()?);
        if self.eat("|") || self.eat(",") {
            arguments.extend(self.list(")", Self::expression)?);
        } else {
            self.expect(")")?;
        }
        self.call(name, site, arguments)
    }
}

/// A call of the user's function by this name.
fn as_written(name: &str, call: Expression) -> Outcome<Expression> {
    if name.ends_with("_lpdf") || name.ends_with("_lpmf") {
        made(call.site, Form::Normalised(Box::new(call)), true)
    } else {
        Ok(call)
    }
}

/// The name by which a density is defined.
fn normalised(name: &str) -> String {
    match name.rsplit_once('_') {
        Some((stem, "lupdf")) => format!("{stem}_lpdf"),
        Some((stem, "lupmf")) => format!("{stem}_lpmf"),
        _ => name.into(),
    }
}
