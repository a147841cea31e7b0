//! Elementary and special functions, and the number trait that formulas are written over.

mod dual;
mod function;
mod incomplete;
mod real;
mod special;

pub use dual::Dual;
pub use function::{Binary, Ternary, Unary};
pub use real::Real;

/// `ln(2 pi) / 2`, the constant of the normal density.
pub const LN_SQRT_2PI: f64 = 0.918_938_533_204_672_8;
/// `ln(pi)`.
pub const LN_PI: f64 = 1.144_729_885_849_400_2;
