//! No back end allocates in a step. This has a binary to itself because it replaces the allocator.
#![allow(unsafe_code)]

#[path = "../examples/gibbs/models.rs"]
mod planned;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use priorwise::rand::RngExt;
use priorwise::{Closures, Conditional, Gibbs, LogDensity, Metropolis, Nuts, Sampling, Space, Stream, Support};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on unchanged to the system allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each round allocates a little, so 5,000 more steps may add a few allocations but not thousands.
fn assert_no_allocation_per_step(model: &dyn LogDensity, plan: Gibbs<'_>) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let allocations = |draws| {
        pool.install(|| {
            let before = ALLOCATIONS.get();
            Sampling::new(model).with(plan.clone()).chains(1).draws(draws).seed(1).run().unwrap();
            ALLOCATIONS.get() - before
        })
    };
    let (short, long) = (allocations(1000), allocations(6000));
    assert!(short > 0 && long < short + 100, "{short} and {long}: {}", plan.plan(model).unwrap());
}

#[test]
fn hand_written_models_allocate_nothing_per_step() {
    let space =
        Space::new().vector("w", 3, Support::Simplex).scalar("u", Support::Unit).scalar("k", Support::Integers(0, 3));
    let model = Closures::new(space, |x| x[0].ln() - x[4], |_| 0.0);
    let uniform = Conditional::new(|_, u, rng| u[0] = rng.random());
    let nudge = |_: &[f64], u: &mut [f64], rng: &mut Stream| {
        u[0] += rng.random_range(-0.5..0.5);
        0.0
    };
    assert_no_allocation_per_step(&model, Metropolis::default().into());
    assert_no_allocation_per_step(&model, Gibbs::default());
    assert_no_allocation_per_step(&model, Gibbs::default().block(["w"], Nuts::default()).block(["u"], uniform));
    assert_no_allocation_per_step(&model, Gibbs::default().block(["u"], Metropolis::with_proposal(nudge)));
}

#[test]
fn planned_sweeps_allocate_nothing() {
    use priorwise::model::*;
    for (_, example) in planned::EXAMPLES {
        assert_no_allocation_per_step(&example().unwrap(), Gibbs::default());
    }
    let model = Model::build(|m| {
        let covariance = m.param("covariance", InverseWishart::new(6.0, Expr::from([1.0, 2.0]).diagonal_matrix()));
        m.observe("pair", MultivariateNormal::new(0.0, covariance), [1.0, 2.0]);
        let (chain, counts) = (m.params("chain", 9, Bernoulli::new(0.4)), m.params("counts", 8, Poisson::new(2.0)));
        m.observe("steps", Normal::new(chain.slice(1..) - chain.slice(..8) + counts, 1.0), [0.5; 8]);
        m.observe("outcome", BernoulliLogit::new(m.params("b", 3, Normal::new(0.0, 1.0)).sum()), 1.0);
    });
    assert_no_allocation_per_step(&model.unwrap(), Gibbs::default());
}
