//! Each parameter as an expression of its unconstrained coordinates.
//!
//! The coordinates are those of [`Support::constrain`]. As expressions, the passes can take the
//! logarithm of a positive value without ever forming the value, however small it is.

use std::f64::consts::LN_2;

use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Shape, Support};

use super::Expr;
use super::graph::Id;
use super::law::{Checked, Interval, Region, number};
use super::span::Spans;

/// The continuous support between two numbers, which may be infinite.
fn support_between(lower: f64, upper: f64) -> Support {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => Support::Real,
        (true, false) if lower == 0.0 => Support::Positive,
        (true, false) => Support::Above(lower),
        (false, true) => Support::Below(upper),
        (true, true) if (lower, upper) == (0.0, 1.0) => Support::Unit,
        (true, true) => Support::Interval(lower, upper),
    }
}

/// The support to declare for a parameter, and its true bounds if that support is wider.
pub(super) fn support_of(region: Region, shape: Shape, spans: &mut Spans) -> Checked<(Support, Option<Interval>)> {
    let interval = match region {
        Region::Continuous(interval) | Region::Discrete(interval) | Region::Ordered(interval) => interval,
        Region::Simplex if let Shape::Matrix(_, columns) = shape => return Ok((Support::SimplexRows(columns), None)),
        Region::Simplex => return Ok((Support::Simplex, None)),
        Region::CholeskyCorrelation => return Ok((Support::CholeskyCorrelation, None)),
        Region::CholeskyCovariance => return Ok((Support::CholeskyCovariance, None)),
    };
    let ends = interval.ends();
    let [lower, upper] = ends.map(|end| spans.of(end));
    let is_fixed = shape.is_empty() || (lower.low == lower.high && upper.low == upper.high);
    let (low, high) = (lower.low, upper.high);
    if let Region::Discrete(_) = region {
        let largest = Support::COUNT.bounds().1;
        let whole = |bound: f64| bound.clamp(-largest, largest) as i64;
        return Ok((Support::Integers(whole(low.ceil()), whole(high.floor())), (!is_fixed).then_some(interval)));
    }
    let mut given = interval.lower.into_iter().chain(interval.upper);
    if !is_fixed && given.any(|end| end.values().is_some_and(|values| values.iter().any(|x| x.is_infinite()))) {
        return Err("a bound that differs between elements must be finite for all of them".into());
    }
    if let Region::Continuous(_) = region {
        return Ok((support_between(low, high), (!is_fixed).then_some(interval)));
    }
    if ends.iter().any(|end| end.shape() != Shape::Scalar) {
        return Err("the elements of an ordered vector must share their bounds".into());
    }
    let support = if low >= 0.0 { Support::PositiveOrdered } else { Support::Ordered };
    Ok((support, (!is_fixed || (low, high) != support.bounds()).then_some(interval)))
}

/// A parameter's natural value and its log Jacobian determinant. `bounds` overrides those of its support.
pub(super) fn constrain(parameter: &Parameter, coordinates: Expr, bounds: Option<Interval>) -> (Expr, Expr) {
    let (lower, upper) = parameter.support.bounds();
    let interval = bounds.unwrap_or_else(|| Interval::of(lower.into(), upper.into()));
    match parameter.support {
        Support::Integers(..) => (coordinates, 0.0.into()),
        Support::Simplex => simplex_rows(coordinates, 1, parameter.shape),
        Support::SimplexRows(_) => simplex_rows(coordinates, parameter.shape.rows(), parameter.shape),
        Support::Ordered | Support::PositiveOrdered => ordered(coordinates, interval),
        Support::CholeskyCorrelation => correlation_factor(coordinates, parameter.shape.rows()),
        Support::CholeskyCovariance => covariance_factor(coordinates, parameter.shape.rows()),
        _ => bounded(coordinates, interval),
    }
}

/// The shape in which [`constrain`] takes a parameter's coordinates.
pub(super) fn coordinate_shape(parameter: &Parameter) -> Shape {
    if parameter.support.is_elementwise() { parameter.shape } else { Shape::Vector(parameter.unconstrained.len()) }
}

fn shifted(base: Expr, offset: Expr) -> Expr {
    if number(base) == Some(0.0) { offset } else { base + offset }
}

fn bounded(u: Expr, interval: Interval) -> (Expr, Expr) {
    match (interval.lower, interval.upper) {
        (None, None) => (u, 0.0.into()),
        (Some(lower), None) => (shifted(lower, u.exp()), u.sum()),
        (None, Some(upper)) => (upper - u.exp(), u.sum()),
        (Some(lower), Some(upper)) => {
            let width = if number(lower) == Some(0.0) { upper } else { upper - lower };
            let part = if number(width) == Some(1.0) { u.logistic() } else { width * u.logistic() };
            (shifted(lower, part), (width.ln() + u - 2.0 * u.softplus()).sum())
        }
    }
}

/// Each element lies between the one before it and the upper bound.
fn ordered(u: Expr, interval: Interval) -> (Expr, Expr) {
    if interval.upper.is_none() {
        let ((first, log_jacobian), rest) = (bounded(u.at(0), interval), u.slice(1..));
        return (Expr::concat([first, rest.exp()]).cumulative_sum(), log_jacobian + rest.sum());
    }
    let elements = (0..u.len()).scan(interval, |interval, index| {
        let element = bounded(u.at(index), *interval);
        interval.lower = Some(element.0);
        Some(element)
    });
    let (values, log_jacobians): (Vec<_>, Vec<_>) = elements.unzip();
    (Expr::concat(values), log_jacobians.into_iter().sum())
}

/// For each row of a matrix, the sums of its first 0, 1, 2 and so on elements: one more column.
fn sums_before(matrix: Expr) -> Expr {
    let (rows, columns) = (matrix.shape().rows(), matrix.shape().columns());
    if rows < columns {
        let row = |row| Expr::concat([0.0.into(), matrix.row(row).cumulative_sum()]);
        return Expr::from_columns((0..rows).map(row)).transpose();
    }
    let mut sums = vec![Expr::from(0.0).broadcast(rows)];
    for column in 0..columns {
        sums.push(if column == 0 { matrix.column(0) } else { sums[column] + matrix.column(column) });
    }
    Expr::from_columns(sums)
}

/// Stick breaking along each row, in logarithms.
fn simplex_rows(u: Expr, rows: usize, shape: Shape) -> (Expr, Expr) {
    let breaks = u.len() / rows.max(1);
    let offsets: Vec<f64> = (0..breaks).map(|index| ((breaks - index) as f64).ln()).collect();
    let centred = u.reshape((breaks, rows)).transpose() - Expr::from(offsets).repeat_rows(rows);
    let log_rest = -centred.softplus();
    let log_part = Expr::concat([centred + log_rest, Expr::from(0.0).broadcast(rows)]).reshape((rows, breaks + 1));
    let logs = (sums_before(log_rest) + log_part).reshape(shape);
    (logs.exp(), logs.sum())
}

/// The square matrix whose lower triangle `pick` chooses from `source`, with zeros where it chooses nothing.
fn triangle(source: Expr, size: usize, pick: impl Fn(usize, usize) -> Option<usize>) -> Expr {
    let index = |element| (element % size >= element / size).then(|| pick(element % size, element / size)).flatten();
    let indices: Vec<usize> = (0..size * size).map(|element| index(element).unwrap_or(source.len())).collect();
    Expr::concat([source, 0.0.into()]).gather(&indices).reshape((size, size))
}

fn correlation_factor(u: Expr, size: usize) -> (Expr, Expr) {
    let coordinate = |row: usize, column| (column < row).then(|| row * (row - 1) / 2 + column);
    let log_sech = LN_2 - u - (-2.0 * u).softplus();
    let log_length_left = sums_before(triangle(log_sech, size, coordinate)).slice(..size * size).reshape((size, size));
    let shares = Expr::concat([u.tanh(), 1.0.into()]);
    let shares = triangle(shares, size, |row, column| coordinate(row, column).or(Some(u.len())));
    let powers: Vec<usize> = (0..size).flat_map(|row| (0..row).map(move |column| row - column + 1)).collect();
    (shares * log_length_left.exp(), log_sech.dot(powers))
}

fn covariance_factor(u: Expr, size: usize) -> (Expr, Expr) {
    let coordinate = |row: usize, column| row * (row + 1) / 2 + column;
    let log_diagonal = u.gather(&(0..size).map(|row| coordinate(row, row)).collect::<Vec<_>>());
    let pick = |row, column| Some(if row == column { u.len() + row } else { coordinate(row, column) });
    (triangle(Expr::concat([u, log_diagonal.exp()]), size, pick), log_diagonal.sum())
}

/// The bounds of a parameter whose transform is not that of its declared support, in natural inputs.
#[derive(Clone, Copy)]
pub(super) struct OwnBounds {
    /// The parameter's position in the space.
    pub parameter: usize,
    pub ends: [Id; 2],
}

/// The inverse of [`constrain`] for a continuous parameter, given the values of its own bounds.
pub(super) fn unconstrain(support: Support, [lower, upper]: [&[f64]; 2], natural: &[f64], coordinates: &mut [f64]) {
    for element in 0..natural.len() {
        let follows_another = element > 0 && !support.is_elementwise();
        let lower = if follows_another { natural[element - 1] } else { lower[element % lower.len()] };
        support_between(lower, upper[element % upper.len()])
            .unconstrain(&natural[element..=element], &mut coordinates[element..=element]);
    }
}
