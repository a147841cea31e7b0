//! Exact posteriors, predictives and evidence of conjugate models.
