//! Statements.

use super::parser::Parser;
use super::tokens::Class;
use super::{Action, Expression, Form, Printed, Sink, Statement};
use crate::stan::functions::Builtin;
use crate::stan::source::{Fault, Outcome, Site};
use crate::stan::value::Element;

const NOTHING: Action = Action::Block(Vec::new());

impl Parser<'_> {
    /// Up to the closing brace.
    pub(super) fn statements(&mut self, is_top: bool) -> Outcome<Vec<Statement>> {
        let mut all = Vec::new();
        while !self.eat("}") {
            match self.is_at_type() {
                true => all.extend(self.declarations(is_top)?),
                false => all.push(self.statement()?),
            }
        }
        Ok(all)
    }

    fn statement(&mut self) -> Outcome<Statement> {
        let site = self.site();
        Ok(Statement { site, action: self.scoped(Self::action)? })
    }

    fn bracketed(&mut self) -> Outcome<Expression> {
        self.expect("(")?;
        let inside = self.expression()?;
        self.expect(")").map(|()| inside)
    }

    fn body(&mut self) -> Outcome<Box<Statement>> {
        let was_in_loop = std::mem::replace(&mut self.is_in_loop, true);
        let body = self.statement()?;
        self.is_in_loop = was_in_loop;
        Ok(Box::new(body))
    }

    fn action(&mut self) -> Outcome<Action> {
        if !self.is_at_array() && self.eat("{") {
            Ok(Action::Block(self.statements(false)?))
        } else if self.eat("if") {
            let (condition, then, site) = (self.bracketed()?, self.statement()?, self.site());
            let otherwise = if self.eat("else") { self.statement()? } else { Statement { site, action: NOTHING } };
            Ok(Action::If(condition, Box::new([then, otherwise])))
        } else if self.eat("while") {
            Ok(Action::While(self.bracketed()?, self.body()?))
        } else if self.eat("for") {
            self.each()
        } else if self.eat("profile") {
            self.printed()?;
            self.action()
        } else {
            let action = self.simple()?;
            self.expect(";").map(|()| action)
        }
    }

    /// Whether braces come next that hold an array, to the left of `~`.
    fn is_at_array(&self) -> bool {
        let ends = |&count: &usize| matches!(self.ahead(count), (Class::End, _) | (_, ";" | "~"));
        self.peek() == "{"
            && (1..).find(ends).is_some_and(|end| [end - 1, end].map(|it| self.ahead(it).1) == ["}", "~"])
            && (0..)
                .take_while(|it| !ends(it))
                .map(|it| i32::from(self.ahead(it).1 == "{") - i32::from(self.ahead(it).1 == "}"))
                .sum::<i32>()
                == 0
    }

    fn each(&mut self) -> Outcome<Action> {
        self.expect("(")?;
        let (site, name) = (self.site(), self.name()?);
        self.expect("in")?;
        let (first, last) = (self.expression()?, self.eat(":").then(|| self.expression()).transpose()?);
        self.expect(")")?;
        self.declare(name, site, if first.is_real { Element::Real } else { Element::Int }, true)?;
        Ok(Action::For(first, last.map(Box::new), self.body()?))
    }

    fn printed(&mut self) -> Outcome<Vec<Printed>> {
        self.expect("(")?;
        self.list(")", |parser| match parser.ahead(0).0 {
            Class::Text => Ok(Printed::Text(parser.take().trim_matches('"').into())),
            _ => parser.expression().map(Printed::Value),
        })
    }

    /// A statement that a semicolon ends.
    fn simple(&mut self) -> Outcome<Action> {
        let (word, second) = (self.peek(), self.ahead(1).1);
        if ["break", "continue"].contains(&word) && !self.is_in_loop || word == "return" && !self.is_in_function {
            return self
                .refuse(format!("`{word}` is outside any {}", if word == "return" { "function" } else { "loop" }));
        }
        Ok(if word == ";" {
            NOTHING
        } else if self.eat("break") {
            Action::Break
        } else if self.eat("continue") {
            Action::Continue
        } else if self.eat("return") {
            Action::Return((second != ";").then(|| self.expression()).transpose()?)
        } else if self.eat("print") {
            self.printed().map(|_| NOTHING)?
        } else if self.eat("reject") || self.eat("fatal_error") {
            Action::Reject { parts: self.printed()?, is_fatal: word == "fatal_error" }
        } else if second == "+=" && !self.slots.contains_key(word) && (self.eat("target") || self.eat("jacobian")) {
            self.take();
            Action::Add(Sink::Target, self.expression()?)
        } else {
            let (left, site) = (self.expression()?, self.site());
            match self.peek() {
                "~" => self.tilde(left)?,
                "=" | "+=" | "-=" | "*=" | "/=" | ".*=" | "./=" => self.assignment(left, site)?,
                ";" if let Form::Call(place, arguments) = &left.form => Action::Evaluate(*place, arguments.clone()),
                _ => return self.expected("`=`, `~` or another operator"),
            }
        })
    }

    fn assignment(&mut self, left: Expression, site: Site) -> Outcome<Action> {
        let (operator, mut value) = (self.take().trim_end_matches('='), self.expression()?);
        if !operator.is_empty() {
            value = self.operation(operator, site, vec![left.clone(), value])?;
        }
        let (variable, indices) = match left.form {
            Form::Index(variable, indices) => (variable.form, indices),
            form => (form, Vec::new()),
        };
        let cause = match variable {
            Form::Variable(slot) if !self.variables[slot].is_fixed => {
                return Ok(Action::Assign { slot, indices, value });
            }
            Form::Variable(slot) => format!("`{}` cannot be assigned to here", self.variables[slot].name),
            _ => "only a variable or a part of one can be assigned to".into(),
        };
        Err(Fault::new(cause).at(left.site))
    }

    fn tilde(&mut self, value: Expression) -> Outcome<Action> {
        self.take();
        let (site, name) = (self.site(), self.name()?);
        self.expect("(")?;
        let arguments = [vec![value], self.list(")", Self::expression)?].concat();
        let suffix = if self.functions.contains_key(&*format!("{name}_lpmf")) { "lupmf" } else { "lupdf" };
        let density = self.call(&format!("{name}_{suffix}"), site, arguments);
        let density = density
            .map_err(|_| Fault::new(format!("the distribution `{name}` is unknown, or not supported")).at(site))?;
        if !self.eat("T") {
            return Ok(Action::Add(Sink::Tilde, density));
        }
        let inner = if let Form::Proportional(inner) = &density.form { inner } else { &density };
        let Form::Builtin(_, Builtin::Family(family, _), arguments) = inner.form.clone() else {
            return Err(
                Fault::new(format!("`{name}` cannot be truncated here; subtract its log CDF from the target")).at(site)
            );
        };
        self.expect("[")?;
        let mut bounds = [None, None];
        for (bound, end) in bounds.iter_mut().zip([",", "]"]) {
            *bound = (self.peek() != end).then(|| self.expression()).transpose()?;
            self.expect(end)?;
        }
        let both =
            [Action::Add(Sink::Tilde, density), Action::Truncate { family, arguments, bounds: Box::new(bounds) }];
        Ok(Action::Block(both.map(|action| Statement { site, action }).into()))
    }
}
