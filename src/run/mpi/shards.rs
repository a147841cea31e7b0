//! Each rank holds some of the rows.
//!
//! Rank 0 alone runs the algorithm. It broadcasts each point, every rank evaluates its own model
//! there, and an all-reduce adds the results. So the ranks cannot drift apart, whatever their speed.

use std::sync::{Arc, Mutex, PoisonError};

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use priorwise_samplers::density::Compiled;
use priorwise_samplers::density::chart::{Chart, Structure};
use priorwise_samplers::error::catch_panic;
use priorwise_samplers::hooks::{L1Term, Prior};
use priorwise_samplers::kernel::{Sampler, Update, encode};
use priorwise_samplers::mechanism::Mechanisms;
use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::{Evaluator, InferenceError, LogDensity, Point, Space, Weights};

use super::{Job, Meeting, or_abort};
use crate::error::{Error, Result};

/// A request is one of these, the three weights, and the point.
const STOP: f64 = 0.0;
const DENSITY: f64 = 1.0;
const GRADIENT: f64 = 2.0;
const NATURAL_LIKELIHOOD: f64 = 3.0;
const POINT_START: usize = 4;

impl Job {
    /// Runs `work` on rank 0 with the model of all the data, and returns `None` on the other ranks.
    ///
    /// Each rank passes a model of the same parameters over its own rows. The likelihoods and their
    /// gradients are added, and the prior of rank 0 counts once. Each rank uses one thread, so start
    /// one for each core.
    pub fn sharded<T: Send>(
        &self,
        shard: &dyn LogDensity,
        work: impl FnOnce(&dyn LogDensity) -> Result<T> + Send,
    ) -> Result<Option<T>> {
        let space = shard.space();
        space.validate()?;
        let spaces = self.meet(Meeting::Shards, &encode(&space.parameters())?)?;
        if let Some(rank) = spaces.iter().position(|theirs| *theirs != spaces[0]) {
            return Err(Error::invalid(format!(
                "rank {rank} has other parameters than rank 0; shards differ only in their rows"
            )));
        }
        let is_leader = self.rank == 0;
        // With a second thread, work stealing could start a chain inside one that holds the lock on the link, and
        // deadlock.
        let pool = or_abort(|| {
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(|cause| Error::invalid(cause.to_string()))
        });
        pool.install(|| {
            let mut link = or_abort(|| Ok(Link::new(shard, &space, is_leader)));
            if !is_leader {
                while link.exchange() {}
                return Ok(None);
            }
            let whole = Whole { shard, space, link: Mutex::new(link) };
            let result = catch_panic(|| work(&whole));
            whole.ask(STOP, Weights::POSTERIOR, &[], &mut []);
            result.map(Some)
        })
    }
}

/// One rank's end of the exchange. A reply is the value and then the gradient.
struct Link<'a> {
    shard: &'a dyn LogDensity,
    evaluator: Box<dyn Evaluator + 'a>,
    is_leader: bool,
    request: Vec<f64>,
    natural_len: usize,
    reply: Vec<f64>,
    of_prior: Vec<f64>,
    total: Vec<f64>,
}

impl<'a> Link<'a> {
    fn new(shard: &'a dyn LogDensity, space: &Space, is_leader: bool) -> Self {
        let (request, reply) =
            (vec![0.0; POINT_START + space.len().max(space.dimension())], vec![0.0; 1 + space.dimension()]);
        let (evaluator, natural_len) = (evaluator_of(shard, space), space.len());
        Self { shard, evaluator, is_leader, request, natural_len, of_prior: reply.clone(), total: reply.clone(), reply }
    }

    /// Serves one request, and says whether more will come.
    fn exchange(&mut self) -> bool {
        let world = SimpleCommunicator::world();
        world.process_at_rank(0).broadcast_into(&mut self.request[..]);
        if self.request[0] == STOP {
            return false;
        }
        // The other ranks are already waiting, so a panic here cannot be handed to the caller.
        let len = or_abort(|| Ok(self.answer()));
        world.all_reduce_into(&self.reply[..len], &mut self.total[..len], SystemOperation::sum());
        true
    }

    /// Writes the reply, and returns its length.
    fn answer(&mut self) -> usize {
        let Self { evaluator, request, reply, of_prior, .. } = self;
        let (kind, point) = (request[0], &request[POINT_START..]);
        if kind == NATURAL_LIKELIHOOD {
            reply[0] = self.shard.log_likelihood(&point[..self.natural_len]);
            return 1;
        }
        let position = &point[..reply.len() - 1];
        let mut evaluate = |weights: Weights, into: &mut [f64]| {
            into[0] = match kind == GRADIENT {
                true => evaluator.gradient(position, weights, &mut into[1..]),
                false => evaluator.log_density(position, weights),
            };
        };
        let weights = Weights { prior: request[1], likelihood: request[2], jacobian: request[3] };
        let len = if kind == GRADIENT { reply.len() } else { 1 };
        evaluate(weights, reply);
        // The prior must count on rank 0 only. A model's fast gradient is that of prior plus likelihood, so the other
        // ranks compute that and subtract the prior.
        if !self.is_leader && reply[0].is_finite() {
            evaluate(Weights { likelihood: 0.0, ..weights }, of_prior);
            reply[..len].iter_mut().zip(of_prior).for_each(|(own, of_prior)| *own -= *of_prior);
        }
        len
    }
}

/// The model of all the rows, as rank 0 sees it.
struct Whole<'a> {
    shard: &'a dyn LogDensity,
    space: Space,
    link: Mutex<Link<'a>>,
}

impl Whole<'_> {
    fn ask(&self, kind: f64, weights: Weights, point: &[f64], gradient: &mut [f64]) -> f64 {
        let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
        link.request[..POINT_START].copy_from_slice(&[kind, weights.prior, weights.likelihood, weights.jacobian]);
        link.request[POINT_START..][..point.len()].copy_from_slice(point);
        link.exchange();
        gradient.copy_from_slice(&link.total[1..][..gradient.len()]);
        link.total[0]
    }
}

impl LogDensity for Whole<'_> {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn log_prior(&self, x: &[f64]) -> f64 {
        self.shard.log_prior(x)
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        self.ask(NATURAL_LIKELIHOOD, Weights::LIKELIHOOD, x, &mut [])
    }

    fn record(&self, x: &[f64], recorded: &mut [f64]) {
        self.shard.record(x, recorded);
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        Some(Box::new(WholeView { whole: self, own: evaluator_of(self.shard, &self.space) }))
    }

    fn prior(&self) -> Option<Box<dyn Prior + '_>> {
        self.shard.prior()
    }

    fn l1_terms(&self) -> Vec<L1Term> {
        self.shard.l1_terms()
    }

    fn compiled(&self) -> Option<&dyn Compiled> {
        self.shard.compiled().map(|_| self as _)
    }
}

/// The shard knows the prior, but only its own part of the likelihood.
impl Compiled for Whole<'_> {
    fn built(&self) -> Option<&dyn std::any::Any> {
        None
    }

    fn verify(&self, unconstrained: &[f64], _: Option<f64>) -> Result<(), InferenceError> {
        self.shard.compiled().map_or(Ok(()), |shard| shard.verify(unconstrained, None))
    }

    fn structure(&self, _: Option<&[usize]>) -> Structure {
        Structure::default()
    }

    fn summed_out(&self) -> Option<Arc<dyn Chart>> {
        None
    }

    fn locate_fault(&self, x: &[f64]) -> Option<String> {
        self.shard.compiled()?.locate_fault(x)
    }

    fn default_plan(&self, _: Mechanisms) -> Vec<Update<'_>> {
        Vec::new()
    }

    fn interweaving(&self) -> Option<Box<dyn Sampler + '_>> {
        self.shard.compiled()?.interweaving()
    }

    fn mixture_jumps(&self) -> Vec<Update<'_>> {
        Vec::new()
    }

    fn centred_effects(&self) -> Vec<String> {
        self.shard.compiled().map(Compiled::centred_effects).unwrap_or_default()
    }
}

/// Densities come from all ranks, and everything else from the shard of rank 0.
struct WholeView<'a, 'b> {
    whole: &'a Whole<'b>,
    own: Box<dyn Evaluator + 'a>,
}

impl Evaluator for WholeView<'_, '_> {
    fn log_density(&mut self, unconstrained: &[f64], weights: Weights) -> f64 {
        self.whole.ask(DENSITY, weights, unconstrained, &mut [])
    }

    fn gradient(&mut self, unconstrained: &[f64], weights: Weights, gradient: &mut [f64]) -> f64 {
        self.whole.ask(GRADIENT, weights, unconstrained, gradient)
    }

    fn constrain(&mut self, unconstrained: &[f64], natural: &mut [f64]) -> f64 {
        self.own.constrain(unconstrained, natural)
    }

    fn unconstrain(&mut self, natural: &[f64], unconstrained: &mut [f64]) {
        self.own.unconstrain(natural, unconstrained);
    }

    fn record(&mut self, point: &Point, recorded: &mut [f64]) {
        self.own.record(point, recorded);
    }

    fn gradient_cost(&self) -> Option<f64> {
        self.own.gradient_cost()
    }

    fn has_standard_transforms(&self) -> bool {
        self.own.has_standard_transforms()
    }

    fn stops_at_rounding(&self) -> bool {
        self.own.stops_at_rounding()
    }

    fn has_digits(&mut self, unconstrained: &[f64]) -> bool {
        self.own.has_digits(unconstrained)
    }
}
