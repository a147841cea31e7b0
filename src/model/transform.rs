//! Each parameter as an expression of its unconstrained coordinates.
//!
//! The coordinates are those of [`Support::constrain`]. Bounds are traced, since they can depend on other
//! parameters, and the passes then take the logarithm of a positive value without ever forming the value.

use priorwise_samplers::space::{Parameter, Simplices};
use priorwise_samplers::{Shape, Support};

use super::Expr;
use super::law::{Checked, Interval, Region, number};
use super::span::Spans;
use crate::compiler::graph::{Arguments, Gradients, Id, Primitive};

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
pub(crate) fn support_of(region: Region, shape: Shape, spans: &mut Spans) -> Checked<(Support, Option<Interval>)> {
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
pub(crate) fn constrain(parameter: &Parameter, coordinates: Expr, bounds: Option<Interval>) -> (Expr, Expr) {
    let ((lower, upper), shape) = (parameter.support.bounds(), parameter.shape);
    let interval = bounds.unwrap_or_else(|| Interval::of(lower.into(), upper.into()));
    match parameter.support {
        Support::Integers(..) => (coordinates, 0.0.into()),
        Support::Simplex | Support::SimplexRows(_) => {
            // The elementwise part is left to the compiler, which vectorises it.
            let simplices = parameter.support.rows_of(shape.len());
            let offsets = (0..coordinates.len()).map(|coordinate| simplices.offset(coordinate % simplices.breaks));
            let centred = coordinates - offsets.collect::<Vec<_>>();
            let breaks = -Expr::concat([(-centred).softplus(), centred.softplus()]);
            let logs = Expr::apply(LogSimplex(simplices, shape), [breaks]);
            (logs.exp(), logs.sum())
        }
        Support::Ordered | Support::PositiveOrdered => ordered(coordinates, interval),
        Support::CholeskyCorrelation | Support::CholeskyCovariance => {
            let both = Expr::apply(WithJacobian(parameter.support, shape.len()), [coordinates]);
            (both.slice(..shape.len()).reshape(shape), both.at(shape.len()))
        }
        _ => bounded(coordinates, interval),
    }
}

/// The shape in which [`constrain`] takes a parameter's coordinates.
pub(crate) fn coordinate_shape(parameter: &Parameter) -> Shape {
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
            let part = |u: Expr| if number(width) == Some(1.0) { u.logistic() } else { width * u.logistic() };
            // Measured from the bound that is nearer to 0, the value loses the fewest digits.
            let size = |end: Expr| end.values().map(|values| values.iter().fold(0.0, |most, x| x.abs().max(most)));
            let value = match (size(lower), size(upper)) {
                (Some(below), Some(above)) if above < below => upper - part(-u),
                _ => shifted(lower, part(u)),
            };
            (value, (width.ln() + u - 2.0 * u.softplus()).sum())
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

/// The logs of a simplex parameter of this shape, from those of the share that each break takes, and then leaves.
struct LogSimplex(Simplices, Shape);

impl Primitive for LogSimplex {
    fn shape(&self, _: &[Shape]) -> Checked<Shape> {
        Ok(self.1)
    }

    fn forward(&self, u: Arguments<'_>, logs: &mut [f64], _: &mut [f64]) -> Checked<()> {
        let (parts, rests) = u[0].split_at(u[0].len() / 2);
        self.0.join(|_| |coordinate: usize| (parts[coordinate], rests[coordinate]), logs);
        Ok(())
    }

    fn pull_back(&self, u: Arguments<'_>, _: &[f64], by_log: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
        let (parts, rests) = gradients.get(0).unwrap_or_default().split_at_mut(u[0].len() / 2);
        self.0.pull_back_to_breaks(
            |element| by_log[element],
            |at, by_part, by_rest| (parts[at], rests[at]) = (by_part, by_rest),
        );
    }
}

/// So many natural values, and then the log Jacobian.
struct WithJacobian(Support, usize);

impl Primitive for WithJacobian {
    fn shape(&self, _: &[Shape]) -> Checked<Shape> {
        Ok(Shape::Vector(self.1 + 1))
    }

    fn forward(&self, u: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Checked<()> {
        output[self.1] = self.0.constrain(&u[0], &mut output[..self.1]);
        Ok(())
    }

    fn pull_back(&self, u: Arguments<'_>, output: &[f64], by: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
        self.0.pull_back(&u[0], &output[..self.1], &by[..self.1], by[self.1], gradients.get(0).unwrap_or_default());
    }
}

/// The bounds of a parameter whose transform is not that of its declared support, in natural inputs.
#[derive(Clone, Copy)]
pub(crate) struct OwnBounds {
    /// The parameter's position in the space.
    pub parameter: usize,
    pub ends: [Id; 2],
}

/// The inverse of [`constrain`] for a continuous parameter, given the values of its own bounds.
pub(crate) fn unconstrain(support: Support, [lower, upper]: [&[f64]; 2], natural: &[f64], coordinates: &mut [f64]) {
    for element in 0..natural.len() {
        let follows_another = element > 0 && !support.is_elementwise();
        let lower = if follows_another { natural[element - 1] } else { lower[element % lower.len()] };
        support_between(lower, upper[element % upper.len()])
            .unconstrain(&natural[element..=element], &mut coordinates[element..=element]);
    }
}
