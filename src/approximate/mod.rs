//! Approximations to a posterior, with draws and summaries.
