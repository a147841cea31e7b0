//! Statements.
//!
//! If a condition depends on parameters, both of its branches run, each with a path that is 0 where it is not taken.
//! Assignments, terms, rejections and returns are then selected by that path.

use std::mem::replace;

use super::expressions::Picked;
use super::{Flow, Machine};
use crate::stan::selection::Pick;
use crate::stan::source::{Outcome, Site, fail};
use crate::stan::syntax::{Action, Declaration, Expression, Form, Index, Printed, Sink, Statement};
use crate::stan::tape::LONG;
use crate::stan::value::{Element, Number, Type, Value, describe};

fn check_fit(kind: Type, extents: &[usize], value: &Value) -> Outcome<()> {
    if !kind.accepts(value.kind()) || extents != value.extents() {
        fail!("{} cannot be assigned to {}", value.describe(), describe(kind, extents));
    }
    Ok(())
}

impl Machine<'_> {
    pub(super) fn execute(&mut self, statement: &Statement) -> Outcome<Flow> {
        self.count_step()
            .and_then(|()| self.nested(|machine| machine.act(statement)))
            .map_err(|fault| fault.at(statement.site))
    }

    fn act(&mut self, &Statement { site, ref action }: &Statement) -> Outcome<Flow> {
        match action {
            Action::Declare(declaration) => self.declare(declaration)?,
            Action::Assign { slot, indices, value } => self.assign(site, self.base + slot, indices, value)?,
            Action::Add(sink, term) => self.evaluate(term).and_then(|term| self.add(site, *sink, term.cells()))?,
            Action::Truncate { family, arguments, bounds } => {
                let (arguments, bounds) = (self.each(arguments)?, self.bounds(bounds)?);
                self.tape.site = site;
                let term = family.truncation(&mut self.tape, &arguments, bounds);
                self.add(
                    site,
                    Sink::Tilde,
                    &[term.map_err(|it| it.or_worded(|| "the bounds have the wrong type".into()))?],
                )?;
            }
            Action::Evaluate(place, arguments) => _ = self.each(arguments).and_then(|all| self.call(*place, all))?,
            Action::Block(statements) => return self.scope(statements),
            Action::If(condition, branches) => return self.branch(site, condition, branches),
            Action::For(first, last, body) => {
                return self.repeat(|machine| machine.each_of(first, last.as_deref(), body));
            }
            Action::While(condition, body) => return self.repeat(|machine| machine.as_long_as(condition, body)),
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
            Action::Return(value) => return value.as_ref().map(|it| self.evaluate(it)).transpose().map(Flow::Return),
            Action::Reject { is_fatal: true, .. } if self.tape.path.is_some() => {
                fail!("`fatal_error` is not supported where the condition depends on parameters")
            }
            Action::Reject { parts, .. } => self.reject(site, parts)?,
        }
        Ok(Flow::Next)
    }

    pub fn bounds(&mut self, bounds: &[Option<Expression>; 2]) -> Outcome<[Option<Value>; 2]> {
        let [lower, upper] = bounds.each_ref().map(|bound| bound.as_ref().map(|it| self.evaluate(it)).transpose());
        Ok([lower?, upper?])
    }

    pub fn extents(&mut self, declaration: &Declaration) -> Outcome<Vec<usize>> {
        declaration.extents.iter().map(|it| self.evaluate(it)?.size().map_err(|fault| fault.at(it.site))).collect()
    }

    /// A variable before anything is assigned to it.
    pub fn unset(&mut self, declaration: &Declaration) -> Outcome<Value> {
        let element = declaration.element;
        Value::from_fn(element, &self.extents(declaration)?, |_| element.unset()).map_err(|it| it.at(declaration.site))
    }

    fn declare(&mut self, declaration: &Declaration) -> Outcome<()> {
        let element = declaration.element;
        let value = match &declaration.value {
            None => self.unset(declaration)?,
            Some(value) => {
                let (extents, value) = (self.extents(declaration)?, self.evaluate(value)?);
                check_fit(Type::of(element, extents.len()), &extents, &value)?;
                value.of_element(element)
            }
        };
        self.stack.push(value);
        Ok(())
    }

    fn assign(&mut self, site: Site, place: usize, indices: &[Vec<Index>], value: &Expression) -> Outcome<()> {
        let (value, first) = (self.evaluate(value)?, self.push_picks(indices)?);
        let (variable, tape) = (&mut self.stack[place], &mut self.tape);
        let guard = tape.path.filter(|_| place < self.guarded_below);
        tape.site = site;
        let mut write =
            |cell: &mut Number, new: Number| *cell = guard.map_or(new, |guard| tape.select(guard, new, *cell));
        if indices.is_empty() && guard.is_none() {
            check_fit(variable.kind(), variable.extents(), &value)?;
            *variable = value.of_element(variable.element());
            return Ok(());
        }
        match Picked::of(variable, indices, self.picks.drain(first..))? {
            Picked::Cell(offset) => {
                let element = if variable.element() == Element::Int { Element::Int } else { Element::Real };
                check_fit(Type { element, rank: 0 }, &[], &value)?;
                write(&mut variable.cells_mut()[offset], value.spread(0));
            }
            Picked::Cells(selection) => {
                check_fit(selection.kind(), &selection.extents(), &value)?;
                let cells = variable.cells_mut();
                selection.offsets().into_iter().zip(value.cells()).for_each(|(at, &new)| write(&mut cells[at], new));
            }
        }
        Ok(())
    }

    fn add(&mut self, site: Site, sink: Sink, terms: &[Number]) -> Outcome<()> {
        if self.tape.may_draw() {
            fail!("this block cannot add to the target");
        }
        self.tape.site = site;
        for &term in terms {
            match term.datum() {
                Some(_) if sink == Sink::Tilde && self.tape.path.is_none() => {}
                Some(term) if self.tape.path.is_none() && !term.is_finite() => {
                    fail!("this adds {term} to the target, whatever the parameters are")
                }
                _ => self.tape.add_to_target(term),
            }
        }
        Ok(())
    }

    fn reject(&mut self, site: Site, parts: &[Printed]) -> Outcome<()> {
        let mut text = String::from("the program rejects: ");
        for part in parts {
            match part {
                Printed::Text(own) => text += own,
                Printed::Value(value) => text += &self.evaluate(value)?.to_string(),
            }
        }
        self.tape.site = site;
        self.tape.require([1.0.into(), 0.0.into()], |_, _| text)
    }

    fn scope(&mut self, statements: &[Statement]) -> Outcome<Flow> {
        let (len, mut flow) = (self.stack.len(), Flow::Next);
        for statement in statements {
            flow = self.execute(statement)?;
            if !matches!(flow, Flow::Next) {
                break;
            }
        }
        self.stack.truncate(len);
        Ok(flow)
    }

    fn branch(&mut self, site: Site, condition: &Expression, branches: &[Statement; 2]) -> Outcome<Flow> {
        let condition = self.condition(condition)?;
        if let Some(condition) = condition.datum() {
            return self.execute(&branches[usize::from(condition == 0.0)]);
        }
        self.tape.site = site;
        let (before, returned, mut left) = (self.tape.path, self.returns.len(), Vec::new());
        let guarded_below = replace(&mut self.guarded_below, self.stack.len());
        for (path, branch) in self.fork(condition).into_iter().zip(branches) {
            self.tape.path = Some(path);
            match (self.execute(branch)?, self.tape.path.unwrap_or(path)) {
                (Flow::Next, path) => left.push(path),
                (Flow::Return(value), path) => self.returns.push((path, value)),
                _ => fail!("`break` and `continue` are not supported where the condition depends on parameters"),
            }
        }
        (self.guarded_below, self.tape.site) = (guarded_below, site);
        if let Some((path, value)) = self.returns.pop_if(|_| left.is_empty()) {
            self.tape.path = Some(path);
            return Ok(Flow::Return(value));
        }
        self.tape.path = if self.returns.len() == returned { before } else { Some(self.tape.sum(&left)) };
        Ok(Flow::Next)
    }

    fn repeat(&mut self, rounds: impl FnOnce(&mut Self) -> Outcome<Option<Flow>>) -> Outcome<Flow> {
        let was_repeated = replace(&mut self.tape.is_repeated, true);
        let flow = rounds(self)?;
        self.tape.is_repeated = was_repeated;
        Ok(flow.unwrap_or(Flow::Next))
    }

    /// How the loop ends, if this round ends it.
    fn round(&mut self, body: &Statement) -> Outcome<Option<Flow>> {
        Ok(match self.execute(body)? {
            Flow::Next | Flow::Continue => None,
            Flow::Break => Some(Flow::Next),
            flow @ Flow::Return(_) => Some(flow),
        })
    }

    /// As in Stan, each round reads the end or the container anew, and a matrix goes by rows.
    fn each_of(&mut self, first: &Expression, last: Option<&Expression>, body: &Statement) -> Outcome<Option<Flow>> {
        let mut whole = self.evaluate(first)?;
        let start = if last.is_some() { whole.whole()? } else { 1 };
        for at in start.. {
            if let (None, Form::Variable(_)) = (last, &first.form) {
                whole = self.evaluate(first)?;
            }
            let end = match (last, whole.kind().rank) {
                (Some(last), _) => self.evaluate(last)?.whole()?,
                _ if whole.is_scalar() => fail!("a loop cannot go over {}", whole.kind()),
                (_, 0) => whole.len() as i64,
                _ => whole.extents()[0] as i64,
            };
            if at > end {
                break;
            }
            self.tape.round += usize::from(end - start + 1 >= LONG as i64);
            self.stack.push(match (whole.kind().rank, whole.extents()) {
                _ if last.is_some() => Value::int(at as i32),
                (0, &[_, columns]) => {
                    whole.picked([(at - 1) / columns as i64, (at - 1) % columns as i64].map(|it| Pick::One(it + 1)))?
                }
                _ => whole.picked([Pick::One(at)])?,
            });
            let end = self.round(body)?;
            self.stack.pop();
            if end.is_some() {
                return Ok(end);
            }
        }
        Ok(None)
    }

    fn as_long_as(&mut self, condition: &Expression, body: &Statement) -> Outcome<Option<Flow>> {
        for _ in 0..self.most_rounds {
            if self.condition(condition)?.known("as the condition of `while`").map_err(|it| it.at(condition.site))?
                == 0.0
            {
                return Ok(None);
            } else if let end @ Some(_) = self.round(body)? {
                return Ok(end);
            }
        }
        fail!("this loop makes over {} rounds, and may be endless", self.most_rounds)
    }
}
