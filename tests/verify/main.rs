//! The tests of samplers: on every kernel of the library, and on kernels that are wrong.

mod controls;
mod inputs;
mod kernels;
mod rates;
