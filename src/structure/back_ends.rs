//! A built model as the back ends see it: its density, and all that its structure offers them.

use std::sync::Arc;

use priorwise_samplers::density::Compiled;
use priorwise_samplers::density::chart::{Chart, Structure};
use priorwise_samplers::error::Result;
use priorwise_samplers::hooks::{CoordinateAscent, L1Term, Pointwise, Prior, Replicator};
use priorwise_samplers::kernel::{Sampler, Update};
use priorwise_samplers::mechanism::{Mechanism, Mechanisms};
use priorwise_samplers::start::dispersed_start;
use priorwise_samplers::{Closures, Evaluator, LogDensity, Space, Stream, Weights};

use super::hierarchy::Interweaving;
use crate::compiler::graph::Id;
use crate::distributions::families::LaplaceFamily;
use crate::model::Model;
use crate::model::law::{Kind, Law};
use crate::model::simulate::{Ancestral, LogLikelihoods, Replicas};
use crate::model::statement::Role;

impl LogDensity for Model {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.settled(self.natural.prior.runner(&self.source).value(x), x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.settled(self.natural.likelihood.runner(&self.source).value(x), x)
    }

    fn log_density(&self, x: &[f64]) -> f64 {
        self.settled(self.natural.joint.value.runner(&self.source).value(x), x)
    }

    fn gradient(&self, x: &[f64], gradient: &mut [f64]) -> Option<f64> {
        Some(self.settled(self.natural.joint.gradient.runner(&self.source).gradient(x, gradient), x))
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        self.natural.recorded.runner(&self.source).evaluate(x, recorded);
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        Some(Box::new(self.view()))
    }

    fn start(&self, rng: &mut Stream, x: &mut [f64]) -> Option<Result<()>> {
        if self.unconstrained.has_standard_transforms() {
            return self.feasible_start(rng, x).then_some(Ok(()));
        }
        // The declared supports can be far wider than the true bounds, so a sweep that moves within
        // them starts from a point that the model's own transforms found.
        let plain = Closures::new(self.space(), |x| self.log_prior(x), |x| self.log_likelihood(x));
        x.copy_from_slice(
            &dispersed_start(&plain, &self.space, &mut self.view(), Weights::POSTERIOR, rng).ok()?.natural,
        );
        Some(Ok(()))
    }

    fn gibbs_plan(&self, parameters: &[usize]) -> Vec<Update<'_>> {
        self.plan(parameters)
    }

    fn coordinate_ascent(&self) -> Option<Box<dyn CoordinateAscent + '_>> {
        self.ascent()
    }

    fn prior(&self) -> Option<Box<dyn Prior + '_>> {
        self.unnormalised.is_none().then(|| Box::new(Ancestral::new(self)) as _)
    }

    fn pointwise(&self) -> Option<Box<dyn Pointwise + '_>> {
        (!self.natural.pointwise.outputs().is_empty()).then(|| Box::new(LogLikelihoods::new(self)) as _)
    }

    fn replicator(&self) -> Option<Box<dyn Replicator + '_>> {
        let has = |role| self.statements.iter().any(|statement| statement.role == role);
        (has(Role::Observed) && !has(Role::LikelihoodTerm)).then(|| Box::new(Replicas::new(self)) as _)
    }

    fn compiled(&self) -> Option<&dyn Compiled> {
        Some(self)
    }

    fn l1_terms(&self) -> Vec<L1Term> {
        let of_prior = |(index, law): (usize, &Law<Id>)| {
            if !matches!(law.kind, Kind::Family(family) if family.is::<LaplaceFamily>()) {
                return None;
            }
            let (centres, scales) =
                (self.source.graph.values(law.argument(0))?, self.source.graph.values(law.argument(1))?);
            Some(self.space.parameters()[index].natural.clone().enumerate().map(move |(element, index)| L1Term {
                index,
                centre: centres[element % centres.len()],
                rate: 1.0 / scales[element % scales.len()],
            }))
        };
        self.priors().filter_map(of_prior).flatten().collect()
    }
}

impl Compiled for Model {
    fn built(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }

    fn verify(&self, unconstrained: &[f64], claimed: Option<f64>) -> Result<()> {
        self.verify_programs(unconstrained, claimed)
    }

    fn structure(&self, left_out: Option<&[usize]>) -> Structure {
        super::latent::plan(self, left_out).unwrap_or_default()
    }

    fn summed_out(&self) -> Option<Arc<dyn Chart>> {
        super::summed::chart(self)
    }

    fn locate_fault(&self, x: &[f64]) -> Option<String> {
        self.first_fault(x)
    }

    fn default_plan(&self, mechanisms: Mechanisms) -> Vec<Update<'_>> {
        if mechanisms.has(Mechanism::MixtureJumps) { self.plan_around_spikes() } else { Vec::new() }
    }

    fn interweaving(&self) -> Option<Box<dyn Sampler + '_>> {
        Interweaving::find(self).map(|moves| Box::new(moves) as _)
    }

    fn mixture_jumps(&self) -> Vec<Update<'_>> {
        self.plan_mixture_jumps()
    }

    fn centred_effects(&self) -> Vec<String> {
        Interweaving::find(self).map(|moves| moves.names()).unwrap_or_default()
    }
}
