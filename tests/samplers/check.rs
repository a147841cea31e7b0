//! `check_model` passes right fast paths and names wrong ones.

use priorwise::{Block, LogDensity, Space, Support, check_model};

use crate::targets::Gaussian;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Gradient,
    Block,
}

/// `sigma ~ Exponential(1)` and `z ~ N(0, sigma)`.
struct Hierarchy(Fault);

impl LogDensity for Hierarchy {
    fn space(&self) -> Space {
        Space::new().scalar("sigma", Support::Positive).vector("z", 2, Support::Real)
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        -x[0]
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        -2.0 * x[0].ln() - 0.5 * (x[1] * x[1] + x[2] * x[2]) / (x[0] * x[0])
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient[0] = -1.0 - 2.0 / x[0] + (x[1] * x[1] + x[2] * x[2]) / x[0].powi(3);
        gradient[1] = -x[1] / (x[0] * x[0]);
        gradient[2] = -x[2] / (x[0] * x[0]) * if self.0 == Fault::Gradient { 1.01 } else { 1.0 };
        Some(self.log_density(x))
    }

    fn block_log_density(&self, block: &Block, x: &[f64]) -> f64 {
        match block.only() {
            Some(("z", elements)) => elements.map(|element| -0.5 * (x[1 + element] / x[0]).powi(2)).sum(),
            Some(("sigma", _)) if self.0 == Fault::Block => self.log_likelihood(x),
            _ => self.log_density(x),
        }
    }
}

#[test]
fn right_models_pass() {
    check_model(&Hierarchy(Fault::None)).unwrap();
    check_model(&Gaussian::new(vec![1e-2, 1.0, 1e2], |_, _| 0.9)).unwrap();
}

#[test]
fn faults_are_named() {
    let message = |fault| check_model(&Hierarchy(fault)).unwrap_err().to_string();
    assert!(message(Fault::Gradient).contains("gradient for `z[2]`"), "{}", message(Fault::Gradient));
    assert!(message(Fault::Block).contains("block density of `sigma`"), "{}", message(Fault::Block));
}
