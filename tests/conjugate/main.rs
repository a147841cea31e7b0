//! Conjugate models, and every back end against them.

mod closed_forms;
mod controls;
mod mean_field;
mod models;
mod samplers;
