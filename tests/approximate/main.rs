//! Optimisation, point estimates, importance sampling and the approximations.

mod closed_form;
mod lbfgs;
mod mean_field;
mod other_methods;
mod psis;
mod statuses;
mod targets;
