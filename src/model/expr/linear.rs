//! Matrix algebra, recursions and users' own operations on an [`Expr`].

use std::sync::Arc;

use priorwise_samplers::Shape;

use super::{Expr, with_graph};
use crate::model::graph::{Custom, Indices, Op, Operation};

fn order_of(shape: Shape, what: &str) -> Result<usize, String> {
    if shape.rows() == shape.columns() {
        Ok(shape.rows())
    } else {
        Err(format!("{what} needs a square matrix, not a {shape}"))
    }
}

impl Expr {
    /// The matrix product. A vector counts as one column.
    pub fn matmul(self, other: impl Into<Self>) -> Self {
        Self::derive([self, other.into()], |graph, args| {
            let [left, right] = args.map(|arg| graph.shape(arg));
            if left.columns() != right.rows() {
                return Err(format!("a {left} and a {right} have no matrix product"));
            }
            let shape = match right {
                Shape::Matrix(_, columns) => Shape::Matrix(left.rows(), columns),
                _ => Shape::Vector(left.rows()),
            };
            if left.columns() == 0 {
                let zero = graph.number(0.0);
                return Ok(graph.gather(zero, Indices::stride(0, 0, shape.len()), shape));
            }
            Ok(graph.add(Op::Product { rows: left.rows(), is_transposed: false }, &args, shape))
        })
    }

    /// The lower triangular `L` with `L L' = self`, of which only the lower triangle is read. It is
    /// NaN where the matrix is not positive definite.
    pub fn cholesky(self) -> Self {
        Self::derive([self], |graph, [matrix]| {
            let shape = graph.shape(matrix);
            let factor = graph.add(Op::Cholesky(order_of(shape, "a Cholesky factor")?), &[matrix], shape);
            match graph.values(factor).and_then(<[f64]>::last) {
                Some(last) if last.is_nan() => {
                    Err(format!("a {shape} has no Cholesky factor, as it is not positive definite"))
                }
                _ => Ok(factor),
            }
        })
    }

    /// The `x` with `L x = right`, where `L` is the lower triangle of this matrix.
    pub fn solve_lower(self, right: impl Into<Self>) -> Self {
        self.solve(right.into(), false)
    }

    /// The `x` with `L' x = right`, where `L` is the lower triangle of this matrix.
    pub fn solve_lower_transposed(self, right: impl Into<Self>) -> Self {
        self.solve(right.into(), true)
    }

    fn solve(self, right: Self, is_transposed: bool) -> Self {
        Self::derive([self, right], |graph, args| {
            let [left, right] = args.map(|arg| graph.shape(arg));
            let order = order_of(left, "a triangular solve")?;
            if right.rows() != order {
                return Err(format!("a {left} cannot be solved for a {right}"));
            }
            Ok(graph.add(Op::Solve { order, is_transposed }, &args, right))
        })
    }

    /// A recursion. `step` maps the scalar states and one element of each of `inputs` to the next
    /// states, and may use other scalars of the model. It is called once, to be traced.
    ///
    /// Returns the vector of each state's values after every step, without the initial one.
    pub fn scan<const S: usize, const I: usize>(
        initial: [Self; S],
        inputs: [Self; I],
        step: impl FnOnce([Self; S], [Self; I]) -> [Self; S],
    ) -> [Self; S] {
        let Some(scan) = with_graph(|graph| graph.open_scan(S, I)) else { return initial.map(|state| state + 0.0) };
        let states = std::array::from_fn(|state| Self::from_id(scan.states[state]));
        let next = step(states, std::array::from_fn(|input| Self::from_id(scan.inputs[input])));
        let len = inputs.iter().find(|input| input.shape() != Shape::Scalar).map(|input| input.len());
        let scalar = |state: Self| match len {
            Some(_) => state.broadcast(Shape::Scalar).id(),
            None => (state
                + inputs.into_iter().sum::<Self>()
                + Self::invalid("a scan needs a vector input, which gives its length"))
            .id(),
        };
        let len = len.unwrap_or_default();
        let (initial, next) = (initial.map(scalar), next.map(scalar));
        let inputs = inputs.map(|input| input.broadcast(len).id());
        let solved =
            with_graph(|graph| graph.close_scan(&scan, [&initial, &inputs, &next], len, false)).unwrap_or_default();
        std::array::from_fn(|state| Self::from_id(solved[state]))
    }

    /// Applies a function of your own, which supplies its derivative.
    pub fn custom(operation: impl Operation, arguments: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::apply(Custom(Arc::new(operation)), arguments.into_iter().map(Into::into).collect())
    }

    fn apply(custom: Custom, arguments: Vec<Self>) -> Self {
        let shapes: Vec<Shape> = arguments.iter().map(|argument| argument.shape()).collect();
        Self::derive([Self::concat(arguments)], |graph, input| {
            let shape = custom.0.shape(&shapes)?;
            Ok(graph.add(Op::Custom(custom), &input, shape))
        })
    }
}
