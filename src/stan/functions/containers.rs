//! Functions that measure, make and rearrange containers.

use super::{Function, exactly, one};
use crate::stan::selection::Pick::{self, One, Range};
use crate::stan::selection::position;
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::value::Element::{self, Int, Matrix, Real, Row, Vector};
use crate::stan::value::{Number, Value, count};

const ALL: Pick = Range(1, None);

/// From a first index and a length.
fn span(first: &Value, len: &Value) -> Outcome<Pick> {
    Ok(Range(first.whole()?, Some(first.whole()? + len.size()? as i64 - 1)))
}

fn first_extent(value: &Value) -> Outcome<usize> {
    value.extents().first().copied().ok_or_else(Fault::signature)
}

fn filled(element: Element, sizes: &[Value], cell: impl Into<Number>) -> Outcome<Value> {
    let (cell, size) = (cell.into(), one(sizes)?.size()?);
    Value::from_fn(element, &[size], |_| cell)
}

fn one_hot(element: Element, arguments: &[Value]) -> Outcome<Value> {
    let [len, index] = exactly(arguments)?;
    let hot = position(index.whole()?, len.size()?)?;
    Value::from_fn(element, &[len.size()?], |at| f64::from(at == hot).into())
}

/// The element that holds all these values, which have one size.
fn common(parts: &[Value], skipped_axes: usize) -> Outcome<Element> {
    let first = parts.first().ok_or_else(Fault::signature)?;
    let form = |it: &Value| (it.element().promoted(), it.extents().get(skipped_axes..).map(<[usize]>::to_vec));
    match parts.iter().find(|it| form(it) != form(first)) {
        Some(other) => fail!("{} does not match {}", first.describe(), other.describe()),
        None if parts.iter().all(|it| it.element() == Int) => Ok(Int),
        None => Ok(first.element().promoted()),
    }
}

pub(in crate::stan) fn array_of(parts: &[Value]) -> Outcome<Value> {
    let (element, len) = (common(parts, 0)?, parts.len());
    Value::from_fn(element, &[&[len], parts[0].extents()].concat(), |at| parts[at % len].cells()[at / len])
}

/// Along the first axis.
fn joined(element: Element, extents: &[usize], [a, b]: [(&Value, usize); 2]) -> Outcome<Value> {
    let len = a.1 + b.1;
    let cell = |at: usize| match (at % len, at / len) {
        (row, rest) if row < a.1 => a.0.cells()[row + a.1 * rest],
        (row, rest) => b.0.cells()[row - a.1 + b.1 * rest],
    };
    Value::from_fn(element, &[&[len], extents].concat(), cell)
}

fn append_row(a: &Value, b: &Value) -> Outcome<Value> {
    let is_column = |it: &Value| it.is_scalar() || it.element() == Vector && it.extents().len() == 1;
    if is_column(a) && is_column(b) {
        return Ok(Value::list(Vector, [a.cells(), b.cells()].concat()));
    }
    match (a.grid()?, b.grid()?) {
        ([above, columns], [below, other]) if columns == other => joined(Matrix, &[columns], [(a, above), (b, below)]),
        _ => fail!("{} does not match {}", a.describe(), b.describe()),
    }
}

pub(super) fn transpose(x: &Value) -> Outcome<Value> {
    let [rows, columns] = x.grid()?;
    match x.element() {
        Matrix => Value::matrix(columns, rows, |row, column| x.cells()[column + rows * row]),
        element => Ok(x.clone().of_element(if element == Row { Vector } else { Row })),
    }
}

fn to_matrix(arguments: &[Value]) -> Outcome<Value> {
    let (x, [rows, columns], by_column) = match arguments {
        [x] if x.extents().len() == 2 => (x, [x.extents()[0], x.extents()[1]], 1),
        [x] => (x, x.grid()?, 1),
        [x, rows, columns] => (x, [rows.size()?, columns.size()?], 1),
        [x, rows, columns, by_column] => (x, [rows.size()?, columns.size()?], by_column.whole()?),
        _ => return Err(Fault::signature()),
    };
    if count(&[rows, columns])? != x.len() {
        fail!("{} cannot fill {rows} x {columns}", x.describe());
    }
    Value::matrix(rows, columns, |row, column| {
        x.cells()[if by_column != 0 { row + rows * column } else { row * columns + column }]
    })
}

/// With the last index of an array running fastest.
fn flattened(x: &Value) -> Outcome<Vec<Number>> {
    if x.kind().rank == 0 || x.extents().len() == 1 {
        return Ok(x.cells().into());
    }
    let parts = (1..=x.extents()[0]).map(|at| flattened(&x.picked([One(at as i64)])?));
    Ok(parts.collect::<Outcome<Vec<_>>>()?.concat())
}

fn as_list(element: Element, x: &Value) -> Outcome<Value> {
    (x.kind().rank == 0 || x.extents().len() == 1)
        .then(|| Value::list(element, x.cells().into()))
        .ok_or_else(Fault::signature)
}

fn spaced(element: Element, arguments: &[Value]) -> Outcome<Value> {
    let [len, low, high] = exactly(arguments)?;
    let (len, low, high) =
        (len.size()?, low.number()?.known("in this function")?, high.number()?.known("in this function")?);
    let cell = |at: usize| if at + 1 == len { high } else { low + at as f64 * ((high - low) / (len - 1) as f64) };
    Value::from_fn(element, &[len], |at| cell(at).into())
}

/// The positions that sort it, counted from 1.
fn order(arguments: &[Value], sign: f64) -> Outcome<Vec<i64>> {
    let values = one(arguments)?.sequence()?.iter().map(|it| it.known("in a sort")).collect::<Outcome<Vec<_>>>()?;
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| (sign * values[a]).total_cmp(&(sign * values[b])));
    Ok(order.into_iter().map(|at| at as i64 + 1).collect())
}

fn integers(values: impl IntoIterator<Item = i64>) -> Value {
    Value::list(Int, values.into_iter().map(|it| (it as f64).into()).collect())
}

fn diagonal_matrix(len: usize, cell: impl Fn(usize) -> Number) -> Outcome<Value> {
    Value::matrix(len, len, |row, column| if row == column { cell(row) } else { 0.0.into() })
}

pub(super) fn named(name: &str) -> Option<Function> {
    Some(match name {
        "rows" => |_, x| Ok(Value::of_size(one(x)?.grid()?[0])),
        "cols" => |_, x| Ok(Value::of_size(one(x)?.grid()?[1])),
        "num_elements" => |_, x| Ok(Value::of_size(one(x)?.len())),
        "size" => |_, x| one(x).map(|x| Value::of_size(if x.kind().rank > 0 { x.extents()[0] } else { x.len() })),
        "dims" => |_, x| {
            let (x, mut extents) = (one(x)?, one(x)?.extents().to_vec());
            if x.element().rank() == 1 {
                extents.insert(x.kind().rank + usize::from(x.element() == Vector), 1);
            }
            Ok(integers(extents.into_iter().map(|it| it as i64)))
        },
        "{}" => |_, parts| array_of(parts),
        "[]" => |_, parts| match parts.iter().map(Value::number).collect() {
            Ok(cells) => Ok(Value::list(Row, cells)),
            Err(_) if parts[0].element() == Row && parts[0].kind().rank == 0 => Ok(array_of(parts)?.of_element(Matrix)),
            Err(fault) => Err(fault),
        },
        "transpose" => |_, x| transpose(one(x)?),
        "rep_vector" => |_, x| filled(Vector, &exactly::<2>(x)?[1..], x[0].number()?),
        "rep_row_vector" => |_, x| filled(Row, &exactly::<2>(x)?[1..], x[0].number()?),
        "zeros_vector" => |_, size| filled(Vector, size, 0.0),
        "zeros_row_vector" => |_, size| filled(Row, size, 0.0),
        "zeros_array" => |_, size| filled(Real, size, 0.0),
        "zeros_int_array" => |_, size| filled(Int, size, 0.0),
        "ones_vector" => |_, size| filled(Vector, size, 1.0),
        "ones_row_vector" => |_, size| filled(Row, size, 1.0),
        "ones_array" => |_, size| filled(Real, size, 1.0),
        "ones_int_array" => |_, size| filled(Int, size, 1.0),
        "linspaced_vector" => |_, x| spaced(Vector, x),
        "linspaced_row_vector" => |_, x| spaced(Row, x),
        "linspaced_array" => |_, x| spaced(Real, x),
        "linspaced_int_array" => |_, x| match spaced(Real, x)? {
            even if even.cells().iter().all(|it| it.datum().is_some_and(|it| it.fract() == 0.0)) => {
                Ok(even.of_element(Int))
            }
            _ => fail!("`linspaced_int_array` is supported only where its step is whole"),
        },
        "one_hot_vector" => |_, x| one_hot(Vector, x),
        "one_hot_row_vector" => |_, x| one_hot(Row, x),
        "one_hot_array" => |_, x| one_hot(Real, x),
        "one_hot_int_array" => |_, x| one_hot(Int, x),
        "uniform_simplex" => |_, size| filled(Vector, size, 1.0 / one(size)?.size()? as f64),
        "rep_matrix" => |_, arguments| match arguments {
            [x, rows, columns] if x.is_scalar() => Value::matrix(rows.size()?, columns.size()?, |_, _| x.spread(0)),
            [x, size] if x.element() == Vector => Value::matrix(x.grid()?[0], size.size()?, |row, _| x.cells()[row]),
            [x, size] if x.element() == Row => Value::matrix(size.size()?, x.grid()?[1], |_, column| x.cells()[column]),
            _ => Err(Fault::signature()),
        },
        "rep_array" => |_, arguments| {
            let [x, sizes @ ..] = arguments else { return Err(Fault::signature()) };
            let sizes = sizes.iter().map(Value::size).collect::<Outcome<Vec<_>>>()?;
            let copies = count(&sizes)?;
            Value::from_fn(x.element(), &[&sizes, x.extents()].concat(), |at| x.cells()[at / copies])
        },
        "identity_matrix" => |_, size| diagonal_matrix(one(size)?.size()?, |_| 1.0.into()),
        "diag_matrix" => |_, x| one(x)?.sequence().and_then(|cells| diagonal_matrix(cells.len(), |at| cells[at])),
        "diagonal" => |_, x| {
            let [rows, columns] = one(x)?.grid()?;
            Value::from_fn(Vector, &[rows.min(columns)], |at| x[0].cells()[at * (rows + 1)])
        },
        "to_vector" => |_, x| as_list(Vector, one(x)?),
        "to_row_vector" => |_, x| as_list(Row, one(x)?),
        "to_matrix" => |_, arguments| to_matrix(arguments),
        "to_array_1d" => |_, x| Ok(Value::list(if one(x)?.element() == Int { Int } else { Real }, flattened(&x[0])?)),
        "to_array_2d" => |_, x| Ok(Value::new(Real, &one(x)?.grid()?, x[0].cells().into())),
        "append_row" => |_, x| exactly(x).and_then(|[a, b]| append_row(a, b)),
        "append_col" => |_, x| {
            let [a, b] =
                exactly::<2>(x)?.each_ref().map(|it| if it.is_scalar() { Ok(it.clone()) } else { transpose(it) });
            transpose(&append_row(&a?, &b?)?)
        },
        "append_array" => |_, x| {
            let ([a, b], element) = (exactly(x)?, common(x, 1)?);
            let parts = [(a, first_extent(a)?), (b, first_extent(b)?)];
            joined(element, &a.extents()[1..], parts)
        },
        "head" => |_, x| exactly(x).and_then(|[x, len]| x.picked([span(&Value::int(1), len)?])),
        "tail" => |_, x| {
            exactly(x).and_then(|[x, len]| x.picked([Range(first_extent(x)? as i64 + 1 - len.size()? as i64, None)]))
        },
        "segment" => |_, x| exactly(x).and_then(|[x, first, len]| x.picked([span(first, len)?])),
        "row" => |_, x| exactly(x).and_then(|[x, row]| x.picked([One(row.whole()?), ALL])),
        "col" => |_, x| exactly(x).and_then(|[x, column]| x.picked([ALL, One(column.whole()?)])),
        "sub_row" => {
            |_, x| exactly(x).and_then(|[x, row, column, len]| x.picked([One(row.whole()?), span(column, len)?]))
        }
        "sub_col" => {
            |_, x| exactly(x).and_then(|[x, row, column, len]| x.picked([span(row, len)?, One(column.whole()?)]))
        }
        "block" => |_, x| {
            let [x, row, column, rows, columns] = exactly(x)?;
            x.picked([span(row, rows)?, span(column, columns)?])
        },
        "reverse" => |_, x| one(x)?.picked([Pick::Each((1..=first_extent(&x[0])? as i64).rev().collect())]),
        "sort_asc" => |_, x| one(x)?.picked([Pick::Each(order(x, 1.0)?)]),
        "sort_desc" => |_, x| one(x)?.picked([Pick::Each(order(x, -1.0)?)]),
        "sort_indices_asc" => |_, x| order(x, 1.0).map(integers),
        "sort_indices_desc" => |_, x| order(x, -1.0).map(integers),
        _ => return None,
    })
}
