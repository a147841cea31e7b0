//! Convergence diagnostics, as pure functions of draws.
