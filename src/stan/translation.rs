//! From a program and its data to a model, block by block.

use std::collections::HashMap;
use std::mem::{replace, take};

use priorwise_samplers::Shape;
use priorwise_samplers::random::streams;

use super::generated::{Conditions, Generated, Mistake};
use super::machine::Machine;
use super::parameters::Parameters;
use super::random::seed;
use super::source::{Fault, Outcome, Site, fail};
use super::syntax::{Declaration, Statement};
use super::tape::Tape;
use super::value::{Element, Number, Type, Value, count, describe, traced_cells};
use super::{Parsed, Program};
use crate::error::Result;
use crate::model::{Builder, Expr, Model};
use crate::table::StanData;

pub(super) fn model(program: &Program, data: &StanData) -> Result<Model> {
    let (builder, sources) = (Builder::new(), &program.0.sources);
    let mistake = state(program, data, &builder).map_err(|fault| sources.error(fault))?;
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

/// Returns where a mistake in the generated quantities would show.
fn state(program: &Program, data: &StanData, builder: &Builder) -> Outcome<Option<Mistake>> {
    let Parsed { sources, tree } = &*program.0;
    let (mut machine, mut parameters) = (Machine::new(tree, Vec::new()), Parameters::new(builder));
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
    let mut given = parameters.given;
    given.push(seed(&given));
    let seed = machine.tape.given(given.len() - 1, 1)[0];
    let mut tape = machine.tape;
    let traced = traced(program, &stack, &mut tape, seed);
    let inputs = if traced.is_some() { Vec::new() } else { traced_cells(&stack).collect() };
    let transformed = || Statement::declarations(&tree.transformed_parameters).map(|it| (it, &stack[it.slot]));
    let recorded = transformed().map(|it| it.1).chain(traced.iter().flatten()).flat_map(Value::cells);
    let (mut lines, mut counts) = (HashMap::new(), HashMap::new());
    let lowered = tape.state(builder, &given, recorded.chain(&inputs).copied(), |site: Site| {
        let line = *lines.entry(site).or_insert_with(|| sources.line(site));
        format!("line_{line}_{}", counts.entry(line).and_modify(|count| *count += 1).or_insert(1))
    })?;
    let record = |declaration: &Declaration, value: Expr| match value.is_empty() {
        true => Ok(()),
        false => builder
            .record(&declaration.name, value)
            .fault()
            .map_or(Ok(()), |it| Err(Fault::new(it).at(declaration.site))),
    };
    transformed().try_for_each(|(it, value)| record(it, lowered.value(value)))?;
    let declarations = || Statement::declarations(&tree.generated);
    if let Some(values) = &traced {
        return declarations().zip(values).try_for_each(|(it, value)| record(it, lowered.value(value))).map(|()| None);
    }
    let mut machine = Machine::new(tree, stack.clone());
    for declaration in declarations() {
        let unset = machine.unset(declaration)?;
        machine.stack.push(unset);
    }
    let results = &machine.stack[stack.len()..];
    let generated = Generated::new(program, stack.clone(), results.iter().map(Value::len).sum());
    let (mistake, mut start) = (generated.mistake.clone(), 0);
    let all = Expr::apply(generated, [lowered.vector(&inputs), given[given.len() - 1]]);
    for (declaration, value) in declarations().zip(results) {
        record(declaration, all.slice(start..start + value.len()).reshape(Shape::of(value.extents())))?;
        start += value.len();
    }
    Ok(Some(mistake))
}

/// The generated quantities as nodes of the tape, if they can be. As in Stan, all are NaN where the block fails.
fn traced(program: &Program, stack: &[Value], tape: &mut Tape, seed: Number) -> Option<Vec<Value>> {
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
