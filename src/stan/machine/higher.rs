//! The built-in functions that take one of the program's.

use std::mem::{replace, take};

use super::Machine;
use crate::model::{Expr, Ode};
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::value::{Element, Number, Value, traced_cells};

/// The default tolerance of [`Ode`], which a program can only tighten.
const TOLERANCE: f64 = 1e-7;

impl Machine<'_> {
    pub(super) fn higher(&mut self, name: &str, place: usize, arguments: &[Value]) -> Outcome<Value> {
        match arguments {
            [all, _grain, rest @ ..] if name.starts_with("reduce_sum") => match all.extents().first() {
                Some(0) => Ok(Value::real(0.0)),
                Some(&len) => {
                    self.result_of(place, [&[all.clone(), Value::int(1), Value::of_size(len)], rest].concat())
                }
                None => Err(Fault::signature()),
            },
            [initial, start, times, rest @ ..] => {
                let (controls, rest) = match rest.split_at_checked(3) {
                    Some((rest, controls)) if name.starts_with("integrate") => (controls, rest),
                    Some(parts) if name.ends_with("_tol") => parts,
                    _ => (&[][..], rest),
                };
                let asked = controls.first().map(|it| it.number()?.known("as a tolerance")).transpose()?;
                self.solution(place, [initial, start, times], rest, asked.unwrap_or(TOLERANCE).clamp(1e-12, TOLERANCE))
            }
            _ => Err(Fault::signature()),
        }
    }

    fn solution(
        &mut self,
        place: usize,
        [initial, start, times]: [&Value; 3],
        rest: &[Value],
        tolerance: f64,
    ) -> Outcome<Value> {
        let known = |time: &Number| time.known("as a time of a differential equation");
        let (start, states) = (known(&start.number()?)?, initial.sequence()?.len());
        let times = times.sequence()?.iter().map(known).collect::<Outcome<Vec<_>>>()?;
        if !times.is_sorted() || times.first().is_none_or(|&first| first <= start) {
            return Err(Fault::rejection("the times of a differential equation must rise from after its start"));
        }
        // The rates have a tape of their own. It is given the time, the states, and what they read of this one.
        let outer = take(&mut self.tape);
        let read = Vec::from_iter(traced_cells(rest));
        let mut arguments = vec![Value::Real(self.tape.given(0, 1)[0]), initial.with_cells(self.tape.given(1, states))];
        let mut inner = self.tape.given(2, read.len()).into_iter();
        for value in rest {
            let cells = value.cells().iter().map(|&cell| cell.node().and_then(|_| inner.next()).unwrap_or(cell));
            arguments.push(Value::new(value.element(), value.extents(), cells.collect()));
        }
        let rates = self.result_of(place, arguments);
        let (mut tape, rates) = (replace(&mut self.tape, outer), rates?);
        if rates.len() != states {
            fail!("there are {} rates for {states} states", rates.len());
        }
        let failure = tape.sum(&tape.failures.clone());
        let rates = Vec::from_iter(rates.cells().iter().map(|&rate| tape.select(failure, f64::NAN, rate)));
        let extents = [times.len(), states];
        let solve = move |x: &[Expr]| {
            let traced = |time, states| match tape.lower(&[time, states, x[1]], rates.iter().copied()) {
                Ok(lowered) => lowered.vector(&rates),
                Err(fault) => Expr::invalid(fault.into_text()),
            };
            Ode::new(x[0], traced).start(start).tolerance(tolerance).solve(&times)
        };
        let cells =
            self.tape.whole(&[initial.clone(), Value::list(Element::Vector, read)], extents[0] * states, solve)?;
        Ok(Value::new(initial.element().promoted(), &extents, cells))
    }
}
