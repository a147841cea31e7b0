//! Elementary and special functions, and the number trait that formulas are written over.

mod function;
mod real;

pub use function::{Binary, Ternary, Unary};
pub use real::Real;
