//! A built model looks into itself: for faults of the compiler, and for the row behind a NaN.

use priorwise_samplers::InferenceError;
use priorwise_samplers::error::Result;

use rayon::prelude::*;

use super::law::position;
use super::statement::Statement;
use super::{Expr, Model};
use crate::compiler::expr::trace;
use crate::compiler::graph::Mismatch;
use crate::compiler::program::Program;

/// Far more than a chart's rounding where it was chosen, and far less than could move an estimate.
const CLAIM_TOLERANCE: f64 = 1e-2;

impl Model {
    /// The log posterior, from no compiled program.
    pub(crate) fn as_written(&self, unconstrained: &[f64]) -> f64 {
        self.source.graph.interpret(self.unconstrained.posterior().outputs(), unconstrained)[0]
    }

    pub(crate) fn has_digits(&self, unconstrained: &[f64]) -> bool {
        self.source.graph.has_digits(self.unconstrained.posterior().outputs()[0], unconstrained)
    }

    /// The graph of the log posterior in unconstrained space, as written and as compiled with its gradient.
    pub fn listing(&self) -> String {
        let posterior = self.unconstrained.posterior();
        let written = self.source.graph.listing(posterior.outputs());
        format!("As written:\n{written}\n\nAs compiled:\n{}", posterior.listing(&self.source))
    }

    /// See [`Compiled::verify`](priorwise_samplers::density::Compiled::verify).
    pub(crate) fn verify_programs(&self, unconstrained: &[f64], claimed: Option<f64>) -> Result<()> {
        let claim = claimed.map(|found| Mismatch { found, expected: self.as_written(unconstrained) });
        let wrong = claim.filter(|it| (it.found - it.expected).abs() > CLAIM_TOLERANCE + 1e-9 * it.expected.abs());
        let compared =
            self.unconstrained.routines().try_for_each(|routine| routine.compare(&self.source, unconstrained));
        wrong.map_or(compared, Err).map_err(|mismatch| {
            InferenceError::Internal(format!(
                "the compiled model gives {:?} where the model as written gives {:?}; `Model::listing` prints both",
                mismatch.found, mismatch.expected
            ))
        })
    }

    /// Says so if nothing but rounding is left of the log density at these natural values.
    pub(crate) fn rounding_doubt(&self, x: &[f64]) -> Option<String> {
        (!self.source.graph.has_digits(self.natural.joint.value.outputs()[0], x)).then(|| {
            "The chains are where huge terms of the log density cancel, and only their rounding is left. Bound the \
             parameters, or give starts."
                .into()
        })
    }

    /// Says so if the tolerance of a solver changes the posterior at these natural values.
    pub(crate) fn numerical_doubt(&self, points: impl FnOnce() -> Vec<Vec<f64>>) -> Option<String> {
        let (finer, terms) =
            (self.source.graph.refined()?, Vec::from_iter(self.statements.iter().map(|it| it.guarded)));
        let error = |x: &Vec<f64>| {
            let pairs = self.source.graph.interpret(&terms, x).into_iter().zip(finer.interpret(&terms, x));
            pairs.map(|(usual, finer)| usual - finer).sum::<f64>()
        };
        let errors: Vec<f64> = points().par_iter().map(error).filter(|error| error.is_finite()).collect();
        // An error that is the same everywhere changes nothing.
        let range = errors.iter().copied().reduce(f64::max)? - errors.iter().copied().reduce(f64::min)?;
        (range > CLAIM_TOLERANCE).then(|| {
            format!(
                "A solver's error changes the log density by {range:.2} between draws. Give it a smaller `tolerance`."
            )
        })
    }

    /// Why recorded quantities are NaN at the first of these natural values where a primitive says why.
    pub(crate) fn recording_failure(&self, points: &[Vec<f64>]) -> Option<String> {
        points.iter().find_map(|x| self.source.graph.failure(self.natural.recorded.outputs(), x))
    }

    /// See [`Compiled::locate_fault`](priorwise_samplers::density::Compiled::locate_fault).
    pub(crate) fn first_fault(&self, x: &[f64]) -> Option<String> {
        let place = |statement: &Statement, event: usize| {
            let place = match &statement.rows {
                Some(rows) => format!(" in row {}", rows[event] + 1),
                None => position(self.source.graph.shape(statement.log_density), event),
            };
            format!("`{}`{place}", statement.name)
        };
        let of_density = |statement: &Statement| {
            let values = self.source.graph.interpret(&[statement.guarded], x);
            let event = values.iter().position(|value| !value.is_finite())?;
            let reason =
                self.source.graph.failure(&[statement.guarded], x).map(|it| format!(" ({it})")).unwrap_or_default();
            Some(format!("the log density of {} is {}{reason}", place(statement, event), values[event]))
        };
        let of_gradient = |statement: &Statement| {
            Some(format!("the gradient of {} is not finite", place(statement, self.steep_event(statement, x)?)))
        };
        self.statements.iter().find_map(of_density).or_else(|| self.statements.iter().find_map(of_gradient))
    }

    /// The first event whose gradient is not finite, by bisection on a mask that follows the inputs.
    fn steep_event(&self, statement: &Statement, x: &[f64]) -> Option<usize> {
        let events = self.source.graph.size(statement.log_density);
        let (graph, (total, inputs)) = trace(self.source.graph.clone(), || {
            let (rows, mask) =
                (Expr::from_id(statement.log_density).reshape(events), Expr::input(x.len(), events.into()));
            let continuous =
                self.space.parameters().iter().filter(|it| !it.support.is_discrete() && !it.shape.is_empty());
            let inputs: Vec<_> = continuous.map(|it| Expr::input(it.natural.start, it.shape).id()).collect();
            (mask.select(rows, 0.0).sum().id(), inputs)
        });
        let program = Program::gradient(&graph, total, &inputs, self.source.options);
        let (mut workspace, mut gradient) = (program.workspace(), vec![0.0; x.len()]);
        let is_sound_up_to = |&last: &usize| {
            let input: Vec<f64> = x.iter().copied().chain((0..events).map(|event| f64::from(event <= last))).collect();
            program.value_and_gradient(&mut workspace, &input, &mut gradient);
            gradient.iter().all(|slope| slope.is_finite())
        };
        Some((0..events).collect::<Vec<_>>().partition_point(is_sound_up_to)).filter(|&event| event < events)
    }
}

#[cfg(test)]
mod tests {

    use crate::estimate::Smc;
    use crate::model::{Model, Normal};
    use crate::{Map, MeanField, Sampling};

    #[test]
    fn every_method_refuses_a_program_that_differs_from_its_graph() {
        let model = |y: f64| {
            Model::build(|m| m.observe("y", Normal::new(m.param("mu", Normal::new(0.0, 1.0)).sin(), 1.0), [y, 0.5]))
                .unwrap()
        };
        let errors = |model: &Model| {
            [
                Sampling::new(model).seed(1).run().err(),
                Map::default().seed(1).fit(model).err(),
                MeanField::default().seed(1).fit(model).err(),
                Smc::default().particles(256).seed(1).fit(model).err(),
            ]
        };
        let mut wrong = model(0.25);
        assert!(errors(&wrong).iter().all(Option::is_none));
        // Its programs are compiled by now, so they keep the old datum.
        wrong.source = model(0.26).source;

        for error in errors(&wrong) {
            assert!(error.unwrap().to_string().contains("the model as written gives"));
        }
    }
}
