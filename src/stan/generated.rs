//! The generated quantities. They are nodes of the tape where they can be. If the block cannot be traced, as where its
//! sizes or loops differ between draws, each draw runs it.

use std::mem::{replace, take};
use std::sync::{Arc, Mutex, PoisonError};

use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::{LogDensity, Point, Shape};

use super::machine::Machine;
use super::random::stream;
use super::source::{Fault, Outcome, Site};
use super::syntax::{Declaration, Statement};
use super::tape::Tape;
use super::value::{Element, Number, Value};
use super::{Parsed, Program};
use crate::model::{Arguments, Expr, Gradients, Model, Primitive};

/// Of one `while` loop at one draw.
const MOST_ROUNDS: usize = 1 << 20;

/// The generated quantities as nodes of the tape, if they can be. As in Stan, all are NaN where the block fails.
pub(super) fn traced(program: &Program, stack: &[Value], tape: &mut Tape, seed: Number) -> Option<Vec<Value>> {
    let tree = &program.0.tree;
    let (mut machine, failures) = (Machine::new(tree, stack.into()), take(&mut tape.failures));
    machine.tape = take(tape);
    machine.tape.seed = Some(seed);
    let ending = machine.block(&tree.generated);
    *tape = machine.tape;
    let own = replace(&mut tape.failures, failures);
    ending.ok()?;
    let failure = Conditions::of(program, tape, own).ok()?;
    let guarded = |(declaration, value): (&Declaration, &Value)| {
        tape.site = declaration.site;
        value.with_cells(value.cells().iter().map(|&cell| tape.select(failure, f64::NAN, cell)).collect())
    };
    Some(Statement::declarations(&tree.generated).zip(&machine.stack[stack.len()..]).map(guarded).collect())
}

/// The generated quantities as one operation that runs their block. `arguments` are the traced cells of `stack`, and
/// the seed. `record` is given each variable.
pub(super) fn at_each_draw(
    program: &Program,
    stack: &[Value],
    arguments: [Expr; 2],
    record: impl Fn(&Declaration, Expr) -> Outcome<()>,
) -> Outcome<Mistake> {
    let tree = &program.0.tree;
    let mut machine = Machine::new(tree, stack.into());
    for declaration in Statement::declarations(&tree.generated) {
        let unset = machine.unset(declaration)?;
        machine.stack.push(unset);
    }
    let (results, mistake) = (&machine.stack[stack.len()..], Mistake::default());
    let len = results.iter().map(Value::len).sum();
    let block = Generated { program: program.clone(), stack: stack.into(), len, mistake: mistake.clone() };
    let (all, mut start) = (Expr::apply(block, arguments), 0);
    for (declaration, value) in Statement::declarations(&tree.generated).zip(results) {
        record(declaration, all.slice(start..start + value.len()).reshape(Shape::of(value.extents())))?;
        start += value.len();
    }
    Ok(mistake)
}

/// From the cells of `stack` that depend on parameters, and the seed, to all the cells of the block's variables.
struct Generated {
    program: Program,
    stack: Vec<Value>,
    len: usize,
    mistake: Mistake,
}

/// The last fault that was not a rejection.
#[derive(Clone, Default)]
pub(super) struct Mistake(Arc<Mutex<Option<Fault>>>);

impl Mistake {
    /// Evaluates the block at one point, so that a mistake in it is found before any sampling.
    pub fn look_for(&self, model: &Model) -> Outcome<()> {
        let space = model.space();
        let (mut point, mut evaluator) = (Point::zeros(&space), evaluator_of(model, &space));
        point.unconstrained.iter_mut().zip(1..).for_each(|(x, at)| *x = 0.5 * f64::from(at).sin());
        evaluator.constrain(&point.unconstrained, &mut point.natural);
        evaluator.record(&point, &mut vec![0.0; space.recorded_len()]);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

impl Primitive for Generated {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Vector(self.len))
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let (Parsed { tree, sources }, mut inputs) = (&*self.program.0, arguments[0].iter());
        let mut machine = Machine::new(tree, self.stack.clone());
        for value in machine.stack[tree.data.len()..].iter_mut().filter(|value| !value.is_data()) {
            let traced = value.cells_mut().iter_mut().filter(|cell| cell.node().is_some());
            traced.zip(&mut inputs).for_each(|(cell, &input)| *cell = input.into());
        }
        machine.most_rounds = MOST_ROUNDS;
        machine.tape.rng = stream(arguments[1][0], 0);
        // As in Stan, a draw at which the block fails has NaN for all of its variables.
        match machine.block(&tree.generated) {
            Ok(()) => {
                let cells = machine.stack[self.stack.len()..].iter().flat_map(Value::cells);
                output.iter_mut().zip(cells).for_each(|(output, cell)| *output = cell.datum().unwrap_or(f64::NAN));
            }
            Err(fault) => {
                if !fault.is_rejection() {
                    *self.mistake.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(fault.clone());
                }
                return Err(format!("in {}", sources.error(fault)));
            }
        }
        Ok(())
    }

    fn pull_back(&self, _: Arguments<'_>, _: &[f64], _: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
        gradients.get(0).unwrap_or_default().fill(f64::NAN);
    }
}

/// From the number of conditions that fail at each site, 0 if there are none. Otherwise it fails, and says where.
struct Conditions(Program, Vec<Site>);

impl Conditions {
    fn of(program: &Program, tape: &mut Tape, mut failures: Vec<Number>) -> Outcome<Number> {
        failures.sort_by_key(|&failure| tape.site_of(failure));
        let by_site = Vec::from_iter(failures.chunk_by(|&a, &b| tape.site_of(a) == tape.site_of(b)));
        let (program, sites) = (program.clone(), Vec::from_iter(by_site.iter().map(|own| tape.site_of(own[0]))));
        let count = |(own, &site): (&&[Number], &Site)| {
            tape.site = site;
            tape.sum(own)
        };
        let counts = Value::list(Element::Vector, by_site.iter().zip(&sites).map(count).collect());
        let len = sites.len().min(1);
        let result = tape.whole(&[counts], len, move |x| Expr::apply(Self(program.clone(), sites.clone()), x));
        Ok(result?.pop().unwrap_or(0.0.into()))
    }
}

impl Primitive for Conditions {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn forward(&self, counts: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        output[0] = 0.0;
        let Some((_, &site)) = counts[0].iter().zip(&self.1).find(|it| *it.0 != 0.0) else { return Ok(()) };
        let fault = Fault::new("this rejects, or an index, an argument or a variable is outside its range");
        Err(format!("in {}", self.0.0.sources.error(fault.at(site))))
    }

    fn pull_back(&self, _: Arguments<'_>, _: &[f64], _: &[f64], _: Gradients<'_>, _: &mut [f64]) {}
}
