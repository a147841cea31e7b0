//! Expressions, and calls of the program's functions.

use std::mem::{replace, take};
use std::vec::Drain;

use super::{Flow, Machine};
use crate::stan::functions::Builtin;
use crate::stan::selection::{Pick, Selection, position};
use crate::stan::source::{Fault, Outcome, Site, fail};
use crate::stan::syntax::{Expression, Form, Function, Index};
use crate::stan::value::{Element, Number, Value};

/// For an index that depends on parameters.
const MOST_CHOICES: usize = 64;

fn no_signature(name: &str, arguments: &[Value]) -> String {
    let kinds = Vec::from_iter(arguments.iter().map(|it| format!("{:#}", it.kind())));
    format!("`{name}` does not take ({}), or that form is not supported", kinds.join(", "))
}

pub(super) enum Picked {
    Cell(usize),
    Cells(Selection),
}

impl Picked {
    /// `picks` are the values of the `indices` of all pairs of brackets.
    #[inline]
    pub fn of(whole: &Value, indices: &[Vec<Index>], mut picks: Drain<'_, Pick>) -> Outcome<Self> {
        if picks.len() == whole.extents().len() && picks.as_slice().iter().all(|pick| matches!(pick, Pick::One(_))) {
            let mut offset = 0;
            for (pick, &extent) in picks.as_slice().iter().zip(whole.extents()).rev() {
                if let &Pick::One(index) = pick {
                    offset = offset * extent + position(index, extent)?;
                }
            }
            return Ok(Self::Cell(offset));
        }
        let mut selection = Selection::of(whole);
        indices.iter().try_for_each(|own| selection.narrow(picks.by_ref().take(own.len()).collect()))?;
        Ok(Self::Cells(selection))
    }
}

impl Machine<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Outcome<Value> {
        match &expression.form {
            Form::Constant(value) => Ok(value.clone()),
            Form::Variable(slot) => Ok(self.stack[self.base + slot].clone()),
            _ => self.nested(|machine| machine.compound(expression)).map_err(|fault| fault.at(expression.site)),
        }
    }

    pub(super) fn each(&mut self, expressions: &[Expression]) -> Outcome<Vec<Value>> {
        expressions.iter().map(|it| self.evaluate(it)).collect()
    }

    fn compound(&mut self, expression: &Expression) -> Outcome<Value> {
        match &expression.form {
            Form::Builtin(name, builtin, arguments) => match &arguments[..] {
                [a] => self.evaluate(a).and_then(|a| self.builtin(expression, name, *builtin, &[a])),
                [a, b] => {
                    let both = [self.evaluate(a)?, self.evaluate(b)?];
                    self.builtin(expression, name, *builtin, &both)
                }
                _ => self.each(arguments).and_then(|all| self.builtin(expression, name, *builtin, &all)),
            },
            Form::Call(place, arguments) => self.each(arguments).and_then(|all| self.result_of(*place, all)),
            Form::Higher(name, place, arguments) => {
                let arguments = self.each(arguments)?;
                self.tape.site = expression.site;
                self.higher(name, *place, &arguments)
                    .map_err(|fault| fault.or_worded(|| no_signature(name, &arguments)))
            }
            Form::Index(whole, indices) => self.indexed(expression.site, whole, indices),
            Form::Proportional(density) => {
                let value = self.evaluate(density)?;
                match value.spread(0).node() {
                    _ if !self.drops_constants => {}
                    Some(node) => self.tape.proportional.push((node, expression.site)),
                    None => return Ok(Value::real(0.0)),
                }
                Ok(value)
            }
            Form::Normalised(call) => {
                let drops_constants = take(&mut self.drops_constants);
                self.evaluate(call).inspect(|_| self.drops_constants = drops_constants)
            }
            Form::Choice(parts) => self.choice(expression, parts),
            Form::Constant(_) | Form::Variable(_) => self.evaluate(expression),
        }
    }

    fn builtin(&mut self, of: &Expression, name: &str, builtin: Builtin, arguments: &[Value]) -> Outcome<Value> {
        self.tape.site = of.site;
        builtin.call(&mut self.tape, arguments).map_err(|fault| fault.or_worded(|| no_signature(name, arguments)))
    }

    fn indexed(&mut self, site: Site, whole: &Expression, indices: &[Vec<Index>]) -> Outcome<Value> {
        let computed = if let Form::Variable(_) = whole.form { None } else { Some(self.evaluate(whole)?) };
        let first = self.push_picks(indices)?;
        let whole = match (&computed, &whole.form) {
            (None, Form::Variable(slot)) => &self.stack[self.base + slot],
            _ => computed.as_ref().ok_or_else(Fault::signature)?,
        };
        if self.picks[first..].iter().any(|pick| matches!(pick, Pick::Traced(_))) {
            let (whole, picks) = (whole.clone(), self.picks.split_off(first));
            return self.chosen(site, &whole, picks, MOST_CHOICES);
        }
        Ok(match Picked::of(whole, indices, self.picks.drain(first..))? {
            Picked::Cell(offset) => Value::scalar(whole.element(), whole.cells()[offset]),
            Picked::Cells(selection) => selection.read(whole),
        })
    }

    /// Reads every part that single indices could pick, and selects among them.
    fn chosen(&mut self, site: Site, whole: &Value, picks: Vec<Pick>, most: usize) -> Outcome<Value> {
        let found = picks.iter().zip(whole.extents()).enumerate().find(|it| !matches!(it.1.0, Pick::One(_)));
        let (axis, index, len) = match found {
            Some((axis, (&Pick::Traced(index), &len))) if (1..=most).contains(&len) => (axis, index, len),
            None => return whole.picked(picks),
            _ => fail!("an index that depends on parameters is supported only to pick one of {MOST_CHOICES} parts"),
        };
        self.tape.site = site;
        self.tape.require([1.0.into(), index], |_, _| String::new())?;
        self.tape.require([index, (len as f64).into()], |_, _| String::new())?;
        let part = |machine: &mut Self, at: usize| {
            let mut picks = picks.clone();
            picks[axis] = Pick::One(at as i64);
            machine.chosen(site, whole, picks, most / len)
        };
        (2..=len).try_fold(part(self, 1)?, |earlier, at| {
            let (own, is_earlier) = (part(self, at)?, self.tape.less(index, at as f64));
            self.merged(is_earlier, &earlier, &own)
        })
    }

    /// Evaluates the indices onto `self.picks`, and returns where they start there.
    pub(super) fn push_picks(&mut self, indices: &[Vec<Index>]) -> Outcome<usize> {
        let first = self.picks.len();
        for index in indices.iter().flatten() {
            let pick = self.pick(index)?;
            self.picks.push(pick);
        }
        Ok(first)
    }

    fn pick(&mut self, index: &Index) -> Outcome<Pick> {
        match index {
            Index::At(at) => match self.evaluate(at)? {
                each if each.element() == Element::Int && each.extents().len() == 1 => {
                    each.cells().iter().map(|&it| Value::Int(it).whole()).collect::<Outcome<_>>().map(Pick::Each)
                }
                Value::Int(index) if index.node().is_some() => Ok(Pick::Traced(index)),
                one => one.whole().map(Pick::One),
            }
            .map_err(|fault| fault.at(at.site)),
            Index::Range(ends) => {
                let [first, last] =
                    ends.each_ref().map(|end| end.as_ref().map(|end| self.evaluate(end)?.whole()).transpose());
                Ok(Pick::Range(first?.unwrap_or(1), last?))
            }
        }
    }

    pub(super) fn condition(&mut self, expression: &Expression) -> Outcome<Number> {
        let value = self.evaluate(expression)?;
        value
            .number()
            .map_err(|_| Fault::new(format!("a condition must be an int, not {}", value.kind())).at(expression.site))
    }

    /// The paths on which a condition holds, and on which it does not.
    pub(super) fn fork(&mut self, condition: Number) -> [Number; 2] {
        let path = self.tape.path.unwrap_or(1.0.into());
        [self.tape.select(condition, path, 0.0), self.tape.select(condition, 0.0, path)]
    }

    fn choice(&mut self, of: &Expression, [condition, branches @ ..]: &[Expression; 3]) -> Outcome<Value> {
        let condition = self.condition(condition)?;
        let value = match condition.datum() {
            Some(condition) => self.evaluate(&branches[usize::from(condition == 0.0)])?,
            None => {
                self.tape.site = of.site;
                let (before, paths) = (self.tape.path, self.fork(condition));
                let [then, otherwise] = [0, 1].map(|side| {
                    self.tape.path = Some(paths[side]);
                    self.evaluate(&branches[side])
                });
                (self.tape.path, self.tape.site) = (before, of.site);
                self.merged(condition, &then?, &otherwise?)?
            }
        };
        Ok(if of.is_real { value.promoted() } else { value })
    }

    fn merged(&mut self, condition: Number, then: &Value, otherwise: &Value) -> Outcome<Value> {
        if (then.element().promoted(), then.extents()) != (otherwise.element().promoted(), otherwise.extents()) {
            fail!("a choice by parameters between {} and {} is not supported", then.describe(), otherwise.describe());
        }
        let element = if then.element() == Element::Int { otherwise.element() } else { then.element() };
        Value::from_fn(element, then.extents(), |at| {
            self.tape.select(condition, then.cells()[at], otherwise.cells()[at])
        })
    }

    pub(super) fn result_of(&mut self, place: usize, arguments: Vec<Value>) -> Outcome<Value> {
        self.call(place, arguments)?
            .ok_or_else(|| Fault::new(format!("`{}` returns nothing", self.tree.functions[place].name)))
    }

    /// Of the functions with one name, it calls the one that promotes the fewest arguments.
    pub(super) fn call(&mut self, place: usize, arguments: Vec<Value>) -> Outcome<Option<Value>> {
        let (overloads, kinds) = (&self.tree.functions[place], || arguments.iter().map(Value::kind));
        let fits = |it: &&Function| {
            it.arguments.len() == arguments.len() && it.arguments.iter().zip(kinds()).all(|(a, b)| a.accepts(b))
        };
        let promotions = |it: &&Function| it.arguments.iter().zip(kinds()).filter(|(a, b)| *a != b).count();
        let Some(function) = overloads.each.iter().filter(fits).min_by_key(promotions) else {
            return Err(Fault::new(no_signature(&overloads.name, &arguments)));
        };
        let (base, path, returns) =
            (replace(&mut self.base, self.stack.len()), self.tape.path, take(&mut self.returns));
        self.stack
            .extend(arguments.into_iter().zip(&function.arguments).map(|(value, kind)| value.of_element(kind.element)));
        let flow = self.execute(&function.body);
        self.stack.truncate(replace(&mut self.base, base));
        (self.tape.path, self.tape.site) = (path, function.body.site);
        let mut result = if let Flow::Return(value) = flow? { value } else { None };
        for (path, value) in replace(&mut self.returns, returns).into_iter().rev() {
            // Where no branch returns, one has rejected.
            result = match (value, result) {
                (Some(value), Some(later)) => Some(self.merged(path, &value, &later)?),
                (value, later) => value.or(later),
            };
        }
        match (function.result, result) {
            (None, None) => Ok(None),
            (Some(kind), Some(value)) if kind.accepts(value.kind()) => Ok(Some(value.of_element(kind.element))),
            (_, value) => {
                let given = value.map_or("nothing".into(), |it| it.kind().to_string());
                fail!("`{}` returns {given}, which is not its declared type", overloads.name)
            }
        }
    }
}
