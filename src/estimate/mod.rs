//! Point estimates, evidence and model comparison.
