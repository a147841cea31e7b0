//! Products, factors and solves of matrices, and the covariances of Gaussian processes.

use super::containers::transpose;
use super::multivariate::require_close;
use super::{Function, exactly, one};
use crate::model::joint::log_determinant;
use crate::model::{Covariance, Expr};
use crate::stan::selection::position;
use crate::stan::source::{Fault, Outcome, fail};
use crate::stan::tape::Tape;
use crate::stan::value::{Element, Number, Value, count};

/// Within a loop, a product of fewer multiplications is written out, so that all the rounds share its operations.
const LEAST_WHOLE: usize = 1024;

pub(super) fn product(tape: &mut Tape, a: &Value, b: &Value) -> Outcome<Value> {
    use Element::{Matrix, Real, Row, Vector};
    let ([rows, inner], [other, columns]) = (a.grid()?, b.grid()?);
    let (element, extents) = match (a.element(), b.element()) {
        (Row, Vector) => (Real, &[][..]),
        (Row, Matrix) => (Row, &[columns][..]),
        (Matrix, Vector) => (Vector, &[rows][..]),
        (Matrix, Matrix) | (Vector, Row) => (Matrix, &[rows, columns][..]),
        _ => return Err(Fault::signature()),
    };
    if inner != other {
        fail!("{} cannot multiply {}", a.describe(), b.describe());
    }
    let (len, is_written_out) = (count(extents)?, tape.is_repeated || a.is_data() && b.is_data());
    if inner > 0 && !(is_written_out && len * inner < LEAST_WHOLE) {
        let function = move |x: &[Expr]| x[0].reshape((rows, inner)).matmul(x[1].reshape((inner, columns)));
        return Ok(Value::new(element, extents, tape.whole(&[a.clone(), b.clone()], len, function)?));
    }
    Value::from_fn(element, extents, |at| {
        let term = |k: usize| tape.multiply(a.cells()[at % rows + rows * k], b.cells()[k + inner * (at / rows)]);
        let terms = Vec::from_iter((0..inner).map(term));
        tape.sum(&terms)
    })
}

/// A matrix of the same sizes as the last argument.
fn like_last(tape: &mut Tape, arguments: &[Value], function: impl Fn(&[Expr]) -> Expr + 'static) -> Outcome<Value> {
    let last = &arguments[arguments.len() - 1];
    Ok(last.with_cells(tape.whole(arguments, last.len(), function)?))
}

fn lower_triangle(x: &Value) -> Outcome<Value> {
    let [rows, columns] = x.grid()?;
    Value::matrix(rows, columns, |row, column| if row >= column { x.cells()[row + rows * column] } else { 0.0.into() })
}

fn require_symmetric(tape: &mut Tape, x: &Value) -> Outcome<usize> {
    let order = x.order()?;
    for (row, column) in (0..order).flat_map(|column| (column + 1..order).map(move |row| (row, column))) {
        require_close(
            tape,
            [row + order * column, column + order * row].map(|at| x.cells()[at]),
            "a matrix must be symmetric",
        )?;
    }
    Ok(order)
}

/// Rejects a matrix that is not symmetric and positive definite.
pub(in crate::stan) fn cholesky(tape: &mut Tape, x: &Value) -> Outcome<Value> {
    require_symmetric(tape, x)?;
    let factor = like_last(tape, std::slice::from_ref(x), |x| x[0].cholesky())?;
    if let Some(&last) = factor.cells().last() {
        let is_definite = tape.less(0.0, last);
        tape.require([1.0.into(), is_definite], |_, _| "a matrix must be positive definite".into())?;
    }
    Ok(factor)
}

fn solve(tape: &mut Tape, factor: &Value, right: &Value, function: fn(&[Expr]) -> Expr) -> Outcome<Value> {
    if factor.order()? != right.grid()?[0] {
        fail!("{} cannot divide {}", factor.describe(), right.describe());
    }
    like_last(tape, &[factor.clone(), right.clone()], function)
}

fn solve_definite(tape: &mut Tape, x: &Value, right: &Value) -> Outcome<Value> {
    let factor = cholesky(tape, x)?;
    solve_factored(tape, &factor, right)
}

/// `(L L')⁻¹ right`.
fn solve_factored(tape: &mut Tape, factor: &Value, right: &Value) -> Outcome<Value> {
    solve(tape, factor, right, |x| x[0].solve_lower_transposed(x[0].solve_lower(x[1])))
}

fn solve_general(tape: &mut Tape, x: &Value, right: &Value) -> Outcome<Value> {
    solve(tape, x, right, |x| x[0].solve_general(x[1]))
}

/// `left / x`.
pub(super) fn divide(tape: &mut Tape, left: &Value, x: &Value) -> Outcome<Value> {
    transpose(&solve_general(tape, &transpose(x)?, &transpose(left)?)?)
}

fn identity(tape: &mut Tape, like: &Value) -> Outcome<Value> {
    tape.call("identity_matrix", [&Value::of_size(like.order()?)])
}

/// Each row, or else each column, times its own factor.
fn scaled(tape: &mut Tape, x: &Value, factors: &Value, axis: usize) -> Outcome<Value> {
    let (grid @ [rows, columns], factors) = (x.grid()?, factors.sequence()?);
    if factors.len() != grid[axis] {
        fail!("{} factors cannot scale {}", factors.len(), x.describe());
    }
    Value::matrix(rows, columns, |row, column| {
        tape.multiply(factors[[row, column][axis]], x.cells()[row + rows * column])
    })
}

fn outer_square(tape: &mut Tape, x: &Value) -> Outcome<Value> {
    product(tape, x, &transpose(x)?)
}

/// Of one or two arrays of points, the sd and the length.
fn kernel(tape: &mut Tape, arguments: &[Value], make: fn(Expr, Expr) -> Covariance) -> Outcome<Value> {
    let ([a @ b, sd, length] | [a, b, sd, length]) = arguments else { return Err(Fault::signature()) };
    let (Some(&rows), Some(&columns)) = (a.extents().first(), b.extents().first()) else {
        return Err(Fault::signature());
    };
    tape.require([0.0.into(), sd.number()?], |_, sd| format!("the sd of a covariance must be above 0, but is {sd}"))?;
    let function = move |x: &[Expr]| make(x[2], x[3]).between(x[0], x[1]);
    let cells = tape.whole(&[a, b, sd, length].map(Value::clone), count(&[rows, columns])?, function)?;
    // Shared cells show that it is symmetric.
    let is_symmetric = arguments.len() == 3;
    Value::matrix(rows, columns, |row, column| {
        cells[if is_symmetric && row < column { column + rows * row } else { row + rows * column }]
    })
}

/// A matrix in compressed sparse rows, times a vector.
fn sparse_product(tape: &mut Tape, arguments: &[Value]) -> Outcome<Value> {
    let [rows, columns, values, indices, starts, x] = exactly(arguments)?;
    let (values, indices, starts, x) = (values.sequence()?, indices.sequence()?, starts.sequence()?, x.sequence()?);
    if [starts.len(), x.len(), indices.len()] != [rows.size()? + 1, columns.size()?, values.len()] {
        fail!("the sizes of the parts of a sparse product do not match");
    }
    let place = |index: Number, len: usize| position(Value::Int(index).whole()?, len);
    let row = |ends: &[Number]| {
        let entries = place(ends[0], values.len() + 1)?..place(ends[1], values.len() + 1)?;
        let terms = entries.map(|at| Ok(tape.multiply(values[at], x[place(indices[at], x.len())?])));
        terms.collect::<Outcome<Vec<_>>>().map(|terms| tape.sum(&terms))
    };
    Ok(Value::list(Element::Vector, starts.windows(2).map(row).collect::<Outcome<_>>()?))
}

/// The column and the value of those in a row that are not 0.
type Entries = Vec<(usize, f64)>;

/// One part of a matrix in compressed sparse rows.
fn compressed(x: &[Value], element: Element, part: fn(Vec<Entries>) -> Vec<f64>) -> Outcome<Value> {
    let [rows, columns] = one(x)?.grid()?;
    let cells = x[0].cells().iter().map(|it| it.known("in this function")).collect::<Outcome<Vec<_>>>()?;
    let of_row =
        |row: usize| (0..columns).map(|at| (at + 1, cells[row + rows * at])).filter(|it| it.1 != 0.0).collect();
    Ok(Value::list(element, part((0..rows).map(of_row).collect()).into_iter().map(Number::from).collect()))
}

pub(super) fn named(name: &str) -> Option<Function> {
    Some(match name {
        "cholesky_decompose" => |tape, x| exactly(x).and_then(|[x]| cholesky(tape, x)),
        "matrix_exp" => |tape, x| one(x)?.order().and_then(|_| like_last(tape, x, |x| x[0].matrix_exp())),
        "mdivide_left_tri_low" => |tape, x| {
            let [factor, right] = exactly(x)?;
            solve(tape, &lower_triangle(factor)?, right, |x| x[0].solve_lower(x[1]))
        },
        "mdivide_right_tri_low" => |tape, x| {
            let [left, factor] = exactly(x)?;
            transpose(&solve(tape, &lower_triangle(factor)?, &transpose(left)?, |x| x[0].solve_lower_transposed(x[1]))?)
        },
        "mdivide_left_spd" => |tape, x| exactly(x).and_then(|[x, right]| solve_definite(tape, x, right)),
        "mdivide_right_spd" => {
            |tape, x| exactly(x).and_then(|[left, x]| transpose(&solve_definite(tape, x, &transpose(left)?)?))
        }
        "inverse_spd" => |tape, x| identity(tape, one(x)?).and_then(|it| solve_definite(tape, &x[0], &it)),
        "log_determinant_spd" => |tape, x| {
            let factor = cholesky(tape, one(x)?)?;
            Ok(Value::Real(tape.whole(&[factor], 1, |x| log_determinant(x[0]))?.pop().unwrap_or(0.0.into())))
        },
        "\\" | "mdivide_left" => |tape, x| exactly(x).and_then(|[x, right]| solve_general(tape, x, right)),
        "mdivide_right" => |tape, x| exactly(x).and_then(|[left, x]| divide(tape, left, x)),
        "inverse" => |tape, x| identity(tape, one(x)?).and_then(|it| solve_general(tape, &x[0], &it)),
        "log_determinant" => |tape, x| {
            let len = one(x)?.order()?.min(1);
            Ok(Value::Real(tape.whole(x, len, |x| x[0].log_abs_determinant())?.pop().unwrap_or(0.0.into())))
        },
        "eigenvalues_sym" => |tape, x| {
            let order = require_symmetric(tape, one(x)?)?;
            Ok(Value::list(Element::Vector, tape.whole(x, order, |x| x[0].symmetric_eigen().0)?))
        },
        "eigenvectors_sym" => |tape, x| {
            require_symmetric(tape, one(x)?)?;
            like_last(tape, x, |x| x[0].symmetric_eigen().1)
        },
        "symmetrize_from_lower_tri" => |_, x| {
            let order = one(x)?.order()?;
            Value::matrix(order, order, |row, column| x[0].cells()[row.max(column) + order * row.min(column)])
        },
        "trace_quad_form" => |tape, x| {
            let [x, outer] = exactly(x)?;
            let form = tape.call("quad_form", [x, outer])?;
            if form.is_scalar() { Ok(form) } else { tape.call("trace", [&form]) }
        },
        "diag_pre_multiply" => |tape, x| exactly(x).and_then(|[factors, x]| scaled(tape, x, factors, 0)),
        "diag_post_multiply" => |tape, x| exactly(x).and_then(|[x, factors]| scaled(tape, x, factors, 1)),
        "quad_form_diag" => |tape, x| {
            let [x, factors] = exactly(x)?;
            scaled(tape, x, factors, 0).and_then(|x| scaled(tape, &x, factors, 1))
        },
        "quad_form" | "quad_form_sym" => |tape, x| {
            let [x, outer] = exactly(x)?;
            product(tape, x, outer).and_then(|right| product(tape, &transpose(outer)?, &right))
        },
        "tcrossprod" => |tape, x| exactly(x).and_then(|[x]| outer_square(tape, x)),
        "crossprod" => |tape, x| exactly(x).and_then(|[x]| outer_square(tape, &transpose(x)?)),
        "multiply_lower_tri_self_transpose" => {
            |tape, x| exactly(x).and_then(|[x]| outer_square(tape, &lower_triangle(x)?))
        }
        "add_diag" => |tape, x| {
            let ([x, addend], [rows, columns]) = (exactly(x)?, exactly::<2>(x)?[0].grid()?);
            if !addend.is_scalar() && addend.sequence()?.len() != rows.min(columns) {
                fail!("{} is not the diagonal of {}", addend.describe(), x.describe());
            }
            Value::matrix(rows, columns, |row, column| match x.cells()[row + rows * column] {
                cell if row == column => tape.add(cell, addend.spread(row)),
                cell => cell,
            })
        },
        "csr_extract_w" => |_, x| compressed(x, Element::Vector, |rows| rows.concat().iter().map(|it| it.1).collect()),
        "csr_extract_v" => {
            |_, x| compressed(x, Element::Int, |rows| rows.concat().iter().map(|it| it.0 as f64).collect())
        }
        "csr_extract_u" => |_, x| {
            compressed(x, Element::Int, |rows| {
                rows.iter().fold(vec![1.0], |mut starts, row| {
                    starts.push(starts[starts.len() - 1] + row.len() as f64);
                    starts
                })
            })
        },
        "chol2inv" => |tape, x| {
            let (factor, right) = (lower_triangle(one(x)?)?, identity(tape, &x[0])?);
            solve_factored(tape, &factor, &right)
        },
        "csr_matrix_times_vector" => sparse_product,
        "gp_exp_quad_cov" => |tape, x| kernel(tape, x, Covariance::squared_exponential),
        "gp_exponential_cov" => |tape, x| kernel(tape, x, |sd, length| Covariance::matern(0.5, sd, length)),
        "gp_matern32_cov" => |tape, x| kernel(tape, x, |sd, length| Covariance::matern(1.5, sd, length)),
        "gp_matern52_cov" => |tape, x| kernel(tape, x, |sd, length| Covariance::matern(2.5, sd, length)),
        _ => return None,
    })
}
