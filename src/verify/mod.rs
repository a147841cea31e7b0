//! Tests of whether a sampler is right.
