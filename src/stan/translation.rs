//! From a program and its data to a model, block by block.

use std::collections::HashMap;

use priorwise_samplers::Shape;
use priorwise_samplers::random::streams;

use super::generated::{self, Mistake};
use super::machine::Machine;
use super::parameters::{Bounds, Parameters};
use super::random::seed;
use super::source::{Fault, Outcome, Site, Sources, fail};
use super::syntax::{Declaration, Statement, Tree};
use super::tape::Tape;
use super::value::{Element, Type, Value, count, describe, traced_cells};
use super::{Parsed, Program};
use crate::error::Result;
use crate::model::{Builder, Expr, Model};
use crate::table::StanData;

pub(super) fn model(program: &Program, data: &StanData) -> Result<Model> {
    let Parsed { sources, tree } = &*program.0;
    let (builder, trace) = trace(tree, data, Bounds::new()).map_err(|fault| sources.error(fault))?;
    let mistake = state(program, trace, &builder).map_err(|fault| sources.error(fault))?;
    let model = builder.build()?;
    mistake.iter().try_for_each(|it| it.look_for(&model)).map_err(|fault| sources.error(fault))?;
    Ok(model)
}

fn read(machine: &mut Machine, declaration: &Declaration, data: &StanData) -> Outcome<()> {
    let (Declaration { name, element, .. }, extents) = (declaration, machine.extents(declaration)?);
    let (shape, values) = match data.array(name) {
        Err(_) if count(&extents)? == 0 => (Shape::Vector(0), &[][..]),
        found => found.map_err(|error| Fault::new(error.to_string()))?,
    };
    if shape.extents() != extents && (!values.is_empty() || !extents.contains(&0)) {
        let kind = Type::of(*element, extents.len());
        fail!("`{name}` is declared as {}, but the data have a {shape}", describe(kind, &extents));
    }
    if let Some(at) = values.iter().position(|&it| *element == Element::Int && f64::from(it as i32) != it) {
        fail!("`{}` is {}, which is not an int", shape.label(name, at), values[at]);
    }
    machine.stack.push(Value::from_fn(*element, &extents, |at| values[at].into())?);
    machine.check(declaration)
}

/// A run of every block but the generated quantities.
struct Trace {
    tape: Tape,
    /// The variables that the generated quantities can read.
    stack: Vec<Value>,
    /// The expressions that the tape starts from.
    given: Vec<Expr>,
}

/// Declares the parameters, and leaves the rest on the tape. If that shows narrower bounds, it starts again.
fn trace(tree: &Tree, data: &StanData, narrower: Bounds) -> Outcome<(Builder, Trace)> {
    let (builder, is_first) = (Builder::new(), narrower.is_empty());
    let (mut machine, mut parameters) = (Machine::new(tree, Vec::new()), Parameters::new(&builder, narrower));
    tree.data.iter().try_for_each(|it| read(&mut machine, it, data).map_err(|fault| fault.at(it.site)))?;
    machine.tape.rng = streams(0).next();
    machine.block(&tree.transformed_data)?;
    machine.tape.rng = None;
    tree.parameters
        .iter()
        .try_for_each(|it| parameters.declare(&mut machine, it).map_err(|fault| fault.at(it.site)))?;
    if parameters.given.iter().all(|it| it.is_empty()) {
        fail!("a program without parameters is not supported");
    }
    machine.drops_constants = true;
    machine.block(&tree.transformed_parameters)?;
    let stack = machine.stack.clone();
    machine.block(&tree.model)?;
    let (narrower, given) = (parameters.narrower_bounds(&machine.tape), parameters.given);
    if is_first && !narrower.is_empty() {
        drop((machine, stack, builder));
        return trace(tree, data, narrower);
    }
    Ok((builder, Trace { tape: machine.tape, stack, given }))
}

/// Names each statement by its line and its number within that line.
fn statement_names(sources: &Sources) -> impl FnMut(Site) -> String {
    let (mut lines, mut counts) = (HashMap::<Site, usize>::new(), HashMap::<usize, usize>::new());
    move |site| {
        let line = *lines.entry(site).or_insert_with(|| sources.line(site));
        format!("line_{line}_{}", counts.entry(line).and_modify(|count| *count += 1).or_insert(1))
    }
}

/// States the whole program. If its generated quantities run at each draw, returns where a mistake in them would show.
fn state(program: &Program, trace: Trace, builder: &Builder) -> Outcome<Option<Mistake>> {
    let Parsed { sources, tree } = &*program.0;
    let Trace { mut tape, stack, mut given } = trace;
    let (seed, seed_cell) = (seed(&given), tape.given(given.len(), 1)[0]);
    given.push(seed);
    let traced = generated::traced(program, &stack, &mut tape, seed_cell);
    let inputs = if traced.is_some() { Vec::new() } else { traced_cells(&stack).collect() };

    let transformed = Statement::declarations(&tree.transformed_parameters).map(|it| (it, &stack[it.slot]));
    let recorded =
        Vec::from_iter(transformed.chain(Statement::declarations(&tree.generated).zip(traced.iter().flatten())));
    let roots = recorded.iter().flat_map(|it| it.1.cells()).chain(&inputs).copied();
    let lowered = tape.state(builder, &given, roots, statement_names(sources))?;
    let record = |declaration: &Declaration, value: Expr| match value.is_empty() {
        true => Ok(()),
        false => builder
            .record(&declaration.name, value)
            .fault()
            .map_or(Ok(()), |it| Err(Fault::new(it).at(declaration.site))),
    };
    recorded.iter().try_for_each(|&(it, value)| record(it, lowered.value(value)))?;
    match traced {
        Some(_) => Ok(None),
        None => generated::at_each_draw(program, &stack, [lowered.vector(&inputs), seed], record).map(Some),
    }
}
