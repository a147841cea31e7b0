//! Values that are found numerically, with their gradients: differential equations, roots and functions of matrices.

mod control;
mod decompositions;
mod exponential;
mod extrapolation;
mod ode;
mod recurrences;
mod root;
mod stepper;
mod switches;
mod taylor;

pub use ode::Ode;
