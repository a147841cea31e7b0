//! Sums, and other functions of all the elements of a container.

use super::containers::transpose;
use super::elementwise::{typed, zip};
use super::{Function, exactly, one};
use crate::math::Binary;
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::tape::Tape;
use crate::stan::value::{Element, Number, Value};

/// Up to this length, a fold is a chain of operations, each of which serves all the rounds of a loop.
const LONGEST_CHAIN: usize = 32;

fn cells(arguments: &[Value]) -> Outcome<&[Number]> {
    exactly(arguments).map(|[x]| x.cells())
}

/// In halves, so that a long list makes few groups.
fn folded(tape: &mut Tape, cells: &[Number], empty: f64, join: impl Fn(&mut Tape, Number, Number) -> Number) -> Number {
    let mut level = cells.to_vec();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| if let &[a, b] = pair { join(tape, a, b) } else { pair[0] }).collect();
    }
    level.first().copied().unwrap_or(empty.into())
}

pub(super) fn log_sum_exp(tape: &mut Tape, cells: &[Number]) -> Number {
    folded(tape, cells, f64::NEG_INFINITY, |tape, a, b| tape.ln_add_exp(a, b))
}

fn dot(tape: &mut Tape, a: &[Number], b: &[Number]) -> Outcome<Number> {
    if a.len() != b.len() {
        fail!("the sizes {} and {} do not match", a.len(), b.len());
    }
    let products = Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| tape.multiply(a, b)));
    Ok(tape.sum(&products))
}

fn extreme(tape: &mut Tape, arguments: &[Value], function: Binary, empty: f64) -> Outcome<Value> {
    let cells = match arguments {
        [x] => x.cells(),
        [a, b] => &[a.number()?, b.number()?],
        _ => return Err(Fault::signature()),
    };
    typed(Value::Real(folded(tape, cells, empty, |tape, a, b| tape.binary(function, a, b))), arguments)
}

fn mean(tape: &mut Tape, cells: &[Number]) -> Outcome<Number> {
    if cells.is_empty() {
        fail!("an empty container has no mean");
    }
    let sum = tape.sum(cells);
    Ok(tape.divide(sum, cells.len() as f64))
}

fn variance(tape: &mut Tape, cells: &[Number]) -> Outcome<Number> {
    let mean = mean(tape, cells)?;
    let deviations = Vec::from_iter(cells.iter().map(|&cell| tape.subtract(cell, mean)));
    let squares = dot(tape, &deviations, &deviations)?;
    Ok(tape.divide(squares, (cells.len() - 1).max(1) as f64))
}

fn log_softmax(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let total = log_sum_exp(tape, one(arguments)?.sequence()?);
    zip(arguments, |cells| tape.subtract(cells[0], total))
}

fn column_dots(tape: &mut Tape, a: &Value, b: &Value) -> Outcome<Value> {
    let ([rows, columns], products) = (a.grid()?, tape.call(".*", [a, b])?);
    Value::from_fn(Element::Row, &[columns], |column| tape.sum(&products.cells()[column * rows..][..rows]))
}

fn row_dots(tape: &mut Tape, a: &Value, b: &Value) -> Outcome<Value> {
    transpose(&column_dots(tape, &transpose(a)?, &transpose(b)?)?)
}

fn squared_distance(tape: &mut Tape, arguments: &[Value]) -> Outcome<Number> {
    let [a, b] = exactly::<2>(arguments)?.each_ref().map(|it| Value::list(Element::Vector, it.cells().into()));
    let gaps = tape.call("-", [&a, &b])?;
    dot(tape, gaps.cells(), gaps.cells())
}

fn log_mix(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let (weights, densities) = match arguments {
        [weight, a, b] => {
            (&[weight.number()?, tape.subtract(1.0, weight.number()?)][..], &[a.number()?, b.number()?][..])
        }
        [weights, densities] if weights.len() == densities.len() => (weights.sequence()?, densities.sequence()?),
        _ => return Err(Fault::signature()),
    };
    for sides in arguments[0].cells().iter().flat_map(|&weight| [[0.0.into(), weight], [weight, 1.0.into()]]) {
        tape.require(sides, |_, _| "a weight of `log_mix` must be from 0 to 1".into())?;
    }
    let term = |(&weight, &density): (&Number, &Number)| {
        let ln = tape.ln(weight);
        tape.add(ln, density)
    };
    let terms = Vec::from_iter(weights.iter().zip(densities).map(term));
    Ok(Value::Real(log_sum_exp(tape, &terms)))
}

pub(super) fn named(name: &str) -> Option<Function> {
    Some(match name {
        "sum" => |tape, x| typed(Value::Real(tape.sum(cells(x)?)), x),
        "prod" => |tape, x| typed(Value::Real(folded(tape, cells(x)?, 1.0, |tape, a, b| tape.multiply(a, b))), x),
        "min" => |tape, x| extreme(tape, x, Binary::Min, f64::INFINITY),
        "max" => |tape, x| extreme(tape, x, Binary::Max, f64::NEG_INFINITY),
        "mean" => |tape, x| mean(tape, cells(x)?).map(Value::Real),
        "variance" => |tape, x| variance(tape, cells(x)?).map(Value::Real),
        "sd" => |tape, x| variance(tape, cells(x)?).map(|it| Value::Real(tape.sqrt(it))),
        "log_sum_exp" => |tape, arguments| match arguments {
            [_, _] => zip(arguments, |cells| tape.ln_add_exp(cells[0], cells[1])),
            _ => Ok(Value::Real(log_sum_exp(tape, cells(arguments)?))),
        },
        "log_mix" => log_mix,
        "log_softmax" => log_softmax,
        "softmax" => |tape, x| {
            let shares = zip(&[log_softmax(tape, x)?], |cells| tape.exp(cells[0]))?;
            tape.simplices.extend((!shares.is_data()).then(|| (shares.cells().into(), ())));
            Ok(shares)
        },
        "cumulative_sum" => |tape, arguments| {
            let ([x], mut total) = (exactly(arguments)?, None);
            let sums = match x.sequence()? {
                cells if cells.len() > LONGEST_CHAIN && !x.is_data() => {
                    tape.whole(arguments, x.len(), |x| x[0].cumulative_sum())?
                }
                cells => {
                    cells.iter().map(|&cell| *total.insert(total.map_or(cell, |sum| tape.add(sum, cell)))).collect()
                }
            };
            typed(x.with_cells(sums), arguments)
        },
        "dot_product" => {
            |tape, x| exactly(x).and_then(|[a, b]| dot(tape, a.sequence()?, b.sequence()?)).map(Value::Real)
        }
        "dot_self" => |tape, x| dot(tape, cells(x)?, cells(x)?).map(Value::Real),
        "norm1" => |tape, x| tape.call("fabs", [one(x)?]).map(|it| Value::Real(tape.sum(it.cells()))),
        "norm2" => |tape, x| dot(tape, cells(x)?, cells(x)?).map(|it| Value::Real(tape.sqrt(it))),
        "columns_dot_product" => |tape, x| exactly(x).and_then(|[a, b]| column_dots(tape, a, b)),
        "columns_dot_self" => |tape, x| exactly(x).and_then(|[a]| column_dots(tape, a, a)),
        "rows_dot_product" => |tape, x| exactly(x).and_then(|[a, b]| row_dots(tape, a, b)),
        "rows_dot_self" => |tape, x| exactly(x).and_then(|[a]| row_dots(tape, a, a)),
        "squared_distance" => |tape, x| squared_distance(tape, x).map(Value::Real),
        "distance" => |tape, x| squared_distance(tape, x).map(|it| Value::Real(tape.sqrt(it))),
        "trace" => |tape, x| tape.call("diagonal", [one(x)?]).map(|it| Value::Real(tape.sum(it.cells()))),
        _ => return None,
    })
}
