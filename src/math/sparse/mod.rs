//! Sparse Cholesky factors that are taken thousands of times with one pattern, and their derivatives.
//!
//! The matrix is `[[P, g], [g', s]]`, of the quadratic `-x'Mx / 2` at `x = (u, 1)`. With `P = LL'`, the
//! mean of `u` is `-P⁻¹g`, and the last pivot `s - g'P⁻¹g` is the least value of `x'Mx`.
//!
//! In a multilevel model most columns are short and independent of one another, so a supernodal factor
//! has nothing to gain. Here such columns form batches, which are eliminated side by side in SIMD lanes.
//! What is left is one dense block.

mod compressed;
mod factor;
mod order;
mod pattern;
mod precision;
#[cfg(test)]
mod tests;

pub(crate) use compressed::Compressed;
pub(crate) use factor::Factor;
pub(crate) use order::Elimination;
pub(crate) use pattern::{Pattern, Slots};
pub(crate) use precision::SparsePrecision;
