//! Approximations to a posterior by optimisation.
