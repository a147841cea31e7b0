//! Pareto-smoothed importance sampling.
