//! Telling an improper posterior from one that is merely slow.

use super::Chain;
use crate::error::{InferenceError, Result};
use crate::space::Block;

/// No proper posterior of practical use has its mass this far out in unconstrained space.
const HORIZON: f64 = 1e100;
/// A fall in log density that shows the tail to be bounded.
const CLEAR_FALL: f64 = 30.0;
/// How many of the largest coordinates are followed outwards.
const PROBED: usize = 4;

impl Chain<'_> {
    /// Fails if the chain has run off towards infinity. This costs no evaluation.
    pub fn check_bounded(&mut self) -> Result<()> {
        let space = self.sweep.space();
        match self.point().unconstrained.iter().enumerate().find(|(_, u)| u.abs() > HORIZON) {
            Some((coordinate, u)) => {
                Err(InferenceError::Improper(format!("`{}` ran off to {u:.1e}", space.coordinate_label(coordinate))))
            }
            None => Ok(()),
        }
    }

    /// Follows the largest coordinates outwards, and fails if the density never falls along one.
    /// A proper posterior ends each walk within an evaluation or two.
    pub fn check_proper(&mut self) -> Result<()> {
        self.check_bounded()?;
        let (space, weights) = (self.sweep.space(), self.state.weights);
        let level = self.term(weights);
        let mut probe = self.state.point.unconstrained.clone();
        let continuous = Block::whole(space).supports().map(|support| !support.is_discrete()).collect::<Vec<_>>();
        let mut largest: Vec<usize> = (0..probe.len()).filter(|&coordinate| continuous[coordinate]).collect();
        largest.sort_by(|&a, &b| probe[b].abs().total_cmp(&probe[a].abs()));
        for &coordinate in largest.iter().take(PROBED) {
            let origin = probe[coordinate];
            let mut is_level = true;
            while is_level && probe[coordinate].abs() <= HORIZON {
                probe[coordinate] = (10.0 * probe[coordinate].abs().max(1.0)).copysign(origin);
                let log_density = self.evaluator.log_density(&probe, weights);
                is_level = log_density.is_finite() && log_density >= level - CLEAR_FALL;
            }
            if is_level {
                let (name, end) = (space.coordinate_label(coordinate), probe[coordinate]);
                return Err(InferenceError::Improper(format!(
                    "the density does not fall as `{name}` goes to {end:.0e}"
                )));
            }
            probe[coordinate] = origin;
        }
        Ok(())
    }
}
