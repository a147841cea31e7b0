//! A start for latent integers that the data allow, such as presence wherever a species was seen.
//!
//! Each element whose own terms are not finite tries other values, as in the min-conflicts heuristic
//! (Minton and others, 1992). Independent elements do so side by side.

use priorwise_samplers::start::{integer_levels, random_coordinate};
use priorwise_samplers::{Evaluator, Stream, Support, Weights};

use super::colouring::Colouring;
use crate::model::Model;
use crate::model::terms::{Density, analyse};

const ROUNDS: usize = 20;
/// The values of a wide range that an element tries at random, beside the powers of 2.
const RANDOM_TRIES: usize = 32;
/// The most evaluations, since coupled elements take one each.
const BUDGET: usize = 200_000;

impl Model {
    /// Writes a random point of finite density, if the model has integers and one is found.
    pub(crate) fn feasible_start(&self, rng: &mut Stream, natural: &mut [f64]) -> bool {
        if self.whole.first_discrete().is_none() {
            return false;
        }
        let (mut view, mut budget, mut integers) = (self.view(), BUDGET, None);
        let mut x: Vec<f64> = self.whole.supports().map(|support| random_coordinate(support, 2.0, rng)).collect();
        for _ in 0..ROUNDS {
            if view.log_density(&x, Weights::POSTERIOR).is_finite() {
                view.constrain(&x, natural);
                return true;
            }
            let integers = integers.get_or_insert_with(|| analyse(self, coloured_integers));
            for (support, passes) in integers.iter() {
                if !resolve_conflicts(*support, passes, &mut x, &mut budget, rng) {
                    return false;
                }
            }
        }
        false
    }
}

fn coloured_integers(density: &Density<'_>) -> Vec<(Support, Colouring)> {
    let parameters = density.model.space.parameters().iter().enumerate();
    let integers = parameters.filter(|(_, it)| it.support.is_discrete() && !it.shape.is_empty());
    integers.map(|(index, parameter)| (parameter.support, Colouring::of(density, index))).collect()
}

/// Tries other values for the elements of one parameter whose terms are not finite. False once `budget` is spent.
fn resolve_conflicts(
    support: Support,
    passes: &Colouring,
    x: &mut [f64],
    budget: &mut usize,
    rng: &mut Stream,
) -> bool {
    let ((least, greatest), mut memories) = (support.bounds(), passes.memories());
    for class in 0..passes.stride {
        let (mut terms, mut values) = (vec![0.0; passes.offsets(class).len()], integer_levels());
        // The last value is a random one, which lets a neighbour's conflict be resolved in the next round.
        for _ in 0..(greatest - least + 1.0).min(RANDOM_TRIES as f64) as usize * 2 {
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            passes.evaluate(class, &mut memories, x, 1.0, &mut terms);
            if terms.iter().all(|term| term.is_finite()) {
                break;
            }
            let level =
                values.next().map(|level| least.max(0.0_f64.min(greatest)) + level).filter(|&level| level <= greatest);
            for (offset, _) in passes.offsets(class).zip(&terms).filter(|(_, term)| !term.is_finite()) {
                x[offset] = level.unwrap_or_else(|| random_coordinate(support, 10.0, rng));
            }
        }
    }
    true
}
