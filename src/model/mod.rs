//! The model builder: write a model once, and get its gradients, conditionals and predictions.

mod expr;
mod graph;
mod program;

pub use expr::Expr;
pub use graph::Operation;
