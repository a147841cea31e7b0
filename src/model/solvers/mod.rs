//! Values that are found numerically, with their gradients: differential equations, roots and the matrix exponential.

mod exponential;
mod ode;
mod root;
mod stepper;
mod switches;

pub use ode::Ode;
