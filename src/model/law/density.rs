//! The log density of each kind of law, as an expression.

use std::f64::consts::LN_2;
use std::mem;

use priorwise_samplers::{Shape, Support};

use super::hidden_markov::SumOverPaths;
use super::{Checked, Checks, Kind, Law};
use crate::distributions::multivariate::{lkj, wishart};
use crate::math::Real;
use crate::model::Expr;

/// A truncated density is 0 where its parameters keep less than this. Further out it is the difference of two huge
/// terms, whose rounding makes false peaks that trap a chain.
const LEAST_LOG_MASS: f64 = -1e13;

/// The log Jacobian determinant of the map from a Cholesky factor with this support to its matrix.
pub(super) fn log_jacobian(support: Support, factor: Expr) -> Expr {
    let (size, logs) = (factor.shape().rows(), factor.diagonal().ln());
    match support {
        Support::CholeskyCorrelation => logs.dot(lkj::jacobian_powers(size).collect::<Vec<_>>()),
        _ => logs.dot(wishart::jacobian_powers(size).collect::<Vec<_>>()) + size as f64 * LN_2,
    }
}

impl Law<Expr> {
    /// The log density of each event of `x`. The arguments and `x` have been checked.
    pub fn log_density(&self, x: Expr, checks: &mut Checks) -> Checked<Expr> {
        let density = match &self.kind {
            Kind::Family(family) => (family.log_density)(x, &self.parameters()),
            Kind::Flat | Kind::PointMass => 0.0.into(),
            Kind::Truncated if matches!(self.parts[0].kind, Kind::Flat) => 0.0.into(),
            Kind::Truncated => {
                let (whole, kept) = (self.parts[0].log_density(x, checks)?, self.log_kept_mass(checks)?);
                whole
                    - if kept.values().is_some() { kept } else { kept.less(LEAST_LOG_MASS).select(f64::INFINITY, kept) }
            }
            Kind::Ordered { .. } => {
                let orders = if self.is_normalised() { (x.len() as f64 + 1.0).lgamma() } else { 0.0 };
                self.parts[0].log_density(x, checks)?.sum() + orders
            }
            Kind::Mixture => self.mix(self.component_densities(x, checks)?),
            Kind::HiddenMarkov => {
                let emissions = Expr::from_columns(self.component_densities(x, checks)?);
                let (lengths, states) = (vec![emissions.shape().rows()], self.parts.len());
                let paths = SumOverPaths { lengths, states, varies: false };
                Expr::apply(paths, [self.argument(0), self.argument(1), emissions])
            }
            Kind::Joint(joint) => {
                let (density, events) = (joint.log_density(x, &self.parameters()), self.events(x.shape()));
                // One number would be repeated, and so counted once for each event.
                if density.len() != events.len() && density.fault().is_none() && x.fault().is_none() {
                    let (name, shape) = (joint.name(), density.shape());
                    return Err(format!(
                        "the log density of {name} is a {shape}, but must be a {events}: one number for each event"
                    ));
                }
                density
            }
            Kind::Stack { events, .. } => {
                let values = x.unstacked(events.rank());
                Expr::concat(self.each_of_stack(|part, event| part.log_density(values[event], checks))?)
                    .reshape(*events)
            }
            Kind::OuterSquare => {
                let (part, factor) = (&self.parts[0], x.cholesky());
                part.log_density(factor, checks)? - log_jacobian(part.support().unwrap_or(Support::Real), factor)
            }
        };
        Ok(density.broadcast(self.events(x.shape())))
    }

    /// [`log_density`](Self::log_density), or minus infinity where `x` is outside the support.
    pub fn log_density_anywhere(&self, x: Expr, checks: &mut Checks) -> Checked<Expr> {
        let outer = (mem::take(&mut checks.failures), mem::replace(&mut checks.is_lenient, true));
        self.check_value(x, checks)?;
        let outside = mem::replace(&mut checks.failures, outer.0);
        checks.is_lenient = outer.1;
        Ok(masked(self.log_density(x, checks)?, &outside))
    }

    fn component_densities(&self, x: Expr, checks: &mut Checks) -> Checked<Vec<Expr>> {
        // A density cannot compete with a mass: at an atom, the continuous components count for nothing.
        let is_atom = |part: &Self| matches!(part.kind, Kind::PointMass);
        let atoms = self.parts.iter().filter(|part| is_atom(part) && !self.is_discrete());
        let at_atoms: Vec<Expr> = atoms.map(|atom| (x - atom.argument(0)).select(0.0, 1.0)).collect();
        let density = |part: &Self| {
            let density = part.log_density_anywhere(x, checks)?;
            Ok(if is_atom(part) { density } else { masked(density, &at_atoms) })
        };
        self.parts.iter().map(density).collect()
    }

    /// The log of the weighted sum of a mixture's components, from their logs.
    pub(super) fn mix(&self, components: Vec<Expr>) -> Expr {
        let weights = self.argument(0);
        let shape = components.iter().map(|component| component.shape()).find(|&shape| shape != Shape::Scalar);
        let weight = |index: usize| match weights.shape() {
            Shape::Matrix(rows, _) => weights.column(index).reshape(shape.unwrap_or(Shape::Vector(rows))),
            _ => weights.at(index),
        };
        let terms: Vec<Expr> = components.iter().enumerate().map(|(index, &log)| log + weight(index).ln()).collect();
        match terms[..] {
            [only] => only,
            [first, second] => first.ln_add_exp(second),
            _ => {
                let shape = shape.unwrap_or(terms[0].shape());
                Expr::from_columns(terms.iter().map(|term| term.broadcast(shape))).row_log_sum_exp().reshape(shape)
            }
        }
    }
}

/// `log_density`, with minus infinity wherever one of `failures` is not 0.
pub(crate) fn masked(log_density: Expr, failures: &[Expr]) -> Expr {
    failures.iter().fold(log_density, |log_density, &failure| {
        let failure = if failure.shape() == log_density.shape() { failure } else { failure.sum() };
        failure.select(f64::NEG_INFINITY, log_density)
    })
}
