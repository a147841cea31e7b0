//! A rough count of what a program costs, which is the same on every machine and in every run.

use super::pattern::Pattern;
use super::tiles::Kernel;
use super::{Program, Task};
use crate::compiler::graph::{Function, Op, Step};

impl Program {
    /// Roughly the nanoseconds that one evaluation takes.
    pub(crate) fn cost(&self) -> f64 {
        10.0 + self.tasks.iter().map(Task::cost).sum::<f64>()
    }
}

impl Task {
    fn cost(&self) -> f64 {
        match self {
            Self::Scalars(steps) => cost_of_steps(steps),
            Self::Loop(tiled) => tiled.instructions.iter().map(|it| 3.0 + tiled.len as f64 * it.kernel.cost()).sum(),
            Self::Copy { source, .. } => 3.0 + 0.05 * source.len() as f64,
            Self::Whole { op, args, target, scratch } => {
                let (first, result) = (args[0].len as f64, target.len as f64);
                10.0 + match op {
                    &Op::Cholesky(order) | &Op::CholeskyPullBack(order) => result * (2.0 + 0.02 * order as f64),
                    &Op::Solve { order, .. } => result * (5.0 + 0.05 * order as f64),
                    &Op::Product { rows, is_transposed } | &Op::ChainProduct { rows, is_transposed } => {
                        0.1 * result * if is_transposed { rows as f64 } else { first / rows as f64 }
                    }
                    Op::Scan(body) => result / body.next.len() as f64 * (5.0 + cost_of_steps(&body.steps)),
                    Op::Custom(custom) if let Some(cost) = custom.primitive().cost() => cost,
                    Op::Custom(_) | Op::CustomPullBack(..) => {
                        2.0 * (args.iter().map(|arg| arg.len as f64).sum::<f64>() + result + scratch.len() as f64)
                    }
                    Op::Number(_)
                    | Op::Data(_)
                    | Op::Input(_)
                    | Op::Invalid(_)
                    | Op::Placeholder(_)
                    | Op::Map(_)
                    | Op::Gather(_)
                    | Op::Scatter(_)
                    | Op::Lookup
                    | Op::ScatterAdd
                    | Op::Concat
                    | Op::Sum
                    | Op::SumOf(_)
                    | Op::Greatest
                    | Op::Recurrence { .. } => first.max(result),
                }
            }
        }
    }
}

fn cost_of_steps(steps: &[Step]) -> f64 {
    steps.iter().map(|step| step.function.cost()).sum()
}

impl Function {
    fn cost(self) -> f64 {
        match self {
            Self::MULTIPLY_NO_NAN | Self::LESS | Self::SELECT => 1.0,
            Self::Divide
            | Self::LogisticFromExp
            | Self::ComplementFromExp
            | Self::SQRT
            | Self::ExpNegAbs
            | Self::EXP
            | Self::LN
            | Self::LN_1P => 5.0,
            Self::Unary(_) | Self::UnarySlope(_) => 15.0,
            Self::Binary(_) | Self::BinarySlope(..) | Self::Ternary(_) | Self::TernarySlope(..) => 50.0,
            Self::Add
            | Self::Subtract
            | Self::Multiply
            | Self::Negate
            | Self::Max
            | Self::Copy
            | Self::Chain
            | Self::FiniteOr
            | Self::MultiplyAdd
            | Self::MultiplySubtract
            | Self::SubtractProduct
            | Self::SubtractNoNan => 1.0,
        }
    }
}

impl Kernel {
    /// For each element.
    fn cost(&self) -> f64 {
        match self {
            Self::Scalar(function) => function.cost(),
            Self::LnGamma | Self::Digamma => 2.0,
            Self::LnBeta | Self::LnBetaSlope { .. } => 5.0,
            Self::Exp | Self::ExpNegAbs | Self::Ln | Self::Ln1p | Self::Sin | Self::Cos => 0.5,
            Self::Gather(pattern) | Self::Scatter(pattern) if matches!(**pattern, Pattern::List(_)) => 0.4,
            Self::Divide
            | Self::LogisticFromExp
            | Self::ComplementFromExp
            | Self::Sqrt
            | Self::Gather(_)
            | Self::Scatter(_) => 0.2,
            Self::Combine { count, .. } | Self::Project { count, .. } => 0.05 * *count as f64,
            Self::Copy
            | Self::Add
            | Self::Subtract
            | Self::Multiply
            | Self::MultiplyAdd
            | Self::MultiplySubtract
            | Self::SubtractProduct
            | Self::MultiplyNoNan
            | Self::Chain
            | Self::Less
            | Self::Select
            | Self::Max
            | Self::SubtractNoNan
            | Self::Abs
            | Self::Sign
            | Self::Sum
            | Self::Dot
            | Self::DotNoNan
            | Self::SumOfMax
            | Self::SumOfLn
            | Self::SumOfLn1p => 0.07,
        }
    }
}
