//! Getting chains from a random start to the posterior.
//!
//! A random start can be 1e20 below the posterior's log density, where a kernel's steps collapse.
//! So a chain first climbs while climbing pays, and one that is still lost later in warm-up joins
//! another. Neither happens to a start that the user gave.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Chain;
use crate::error::Result;
use crate::optimize::{Goal, Lbfgs};
use crate::space::Block;

/// The climb ends once this many steps together gain little.
const CLIMB_SPAN: usize = 8;
const MOST_CLIMB_STEPS: usize = 300;

/// The difference in log density between two points that cannot both be typical of one mode.
pub(crate) fn wide_gap(dimension: usize) -> f64 {
    30.0 + 2.0 * dimension as f64
}

/// Where a chain stood at the end of a window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Footprint {
    position: Vec<f64>,
    log_density: f64,
}

/// What two footprints say of the region that a chain is in.
#[derive(Clone, Copy)]
struct Region {
    lowest: f64,
    highest: f64,
    log_volume: f64,
}

impl Chain<'_> {
    /// Climbs by L-BFGS, but only while the gains are far larger than the posterior's own spread.
    /// Going on to the mode would gather the chains, and lead a hierarchical model into its funnel.
    pub(super) fn climb(&mut self) {
        let (weights, start) = (self.state.weights, self.state.point.unconstrained.clone());
        let worthwhile = 4.0 * wide_gap(start.len());
        let (evaluator, counts) = (&mut self.evaluator, &mut self.state.counts);
        let mut objective = |position: &[f64], gradient: &mut [f64]| {
            counts.evaluations += 1;
            evaluator.gradient(position, weights, gradient)
        };
        // A model without a usable gradient is left to its kernel.
        let Ok(mut ascent) = Lbfgs::new(&mut objective, start.clone()) else { return };
        let mut trail = VecDeque::from([Footprint { position: start, log_density: ascent.value() }]);
        for _ in 0..MOST_CLIMB_STEPS {
            ascent.maximise(&mut objective, Goal { iterations: 1, ..Goal::default() });
            trail.push_back(Footprint { position: ascent.position().to_vec(), log_density: ascent.value() });
            if trail.len() > CLIMB_SPAN {
                if ascent.value() - trail[0].log_density < worthwhile {
                    break;
                }
                trail.pop_front();
            }
        }
        self.relocate(&trail[0].position, weights);
    }

    /// Moves each chain whose region holds a negligible share of the mass to where a better one
    /// stands. Call it at the end of a window. A mode that is low but wide counts by its volume, so
    /// chains in modes that matter are left to disagree.
    pub(super) fn rescue(chains: &mut [Self]) -> Result<()> {
        let regions: Vec<Option<Region>> = chains.iter_mut().map(Self::mark).collect();
        let Some(regions) = regions.into_iter().collect::<Option<Vec<Region>>>() else { return Ok(()) };
        let Some(best) = (0..chains.len()).max_by(|&a, &b| regions[a].lowest.total_cmp(&regions[b].lowest)) else {
            return Ok(());
        };
        let floor = regions[best].lowest - wide_gap(chains[best].sweep.space().dimension());
        for (index, region) in regions.iter().enumerate() {
            let extra_volume = region.log_volume - regions[best].log_volume;
            if regions[best].log_volume.is_finite() && region.highest + extra_volume.max(0.0) < floor {
                let (saved, lost) = (chains[best].save()?, &mut chains[index]);
                let (rng, counts) = (lost.rng.clone(), lost.state.counts);
                lost.restore(&saved)?;
                (lost.rng, lost.state.counts) = (rng, counts);
                lost.state.counts.rescues += 1;
            }
        }
        Ok(())
    }

    /// Leaves a footprint, and compares it with the last.
    fn mark(&mut self) -> Option<Region> {
        let log_density = self.term(self.state.weights);
        let position = self.state.point.unconstrained.clone();
        let last = self.footprint.replace(Footprint { position, log_density })?;
        let moves = self.state.point.unconstrained.iter().zip(&last.position).map(|(now, then)| (now - then).abs());
        let whole = Block::whole(self.sweep.space());
        let widths = moves.zip(whole.supports()).map(|(distance, support)| distance + f64::from(support.is_discrete()));
        Some(Region {
            lowest: log_density.min(last.log_density),
            highest: log_density.max(last.log_density),
            log_volume: widths.map(f64::ln).sum(),
        })
    }
}
