//! Warm-up, as a list of stages that a group of chains goes through together.

mod climb;
mod findings;
mod region;
mod scout;
mod search;

use std::collections::VecDeque;

pub use findings::Findings;
use rayon::prelude::*;
use region::Region;
use serde::{Deserialize, Serialize};

use crate::adapt::{Window, pool_windows, window_ends};
use crate::chain::{Chain, for_each_chain, in_each_chain, total_evaluations};
use crate::error::Result;
use crate::kernel::Warmup;
use crate::mechanism::Mechanism;
use crate::modes::ModeJump;
use crate::propriety::{check_bounded, check_runaway};

/// About this many draws from the later half of warm-up describe a chain's region.
const REGION_DRAWS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// Each chain climbs towards the posterior.
    Climb,
    /// Transitions that tune the step size, until so many have been made.
    Sample(usize),
    /// The chains' windows give them one metric, or at the end one step size.
    Adapt,
    /// A search for other modes. If chains are moved, they are tuned anew.
    SearchModes,
    /// The kernels are fixed.
    Finish,
}

/// The stages of a warm-up. Starts that the user gave are never moved.
fn stages(Warmup { iterations, mechanisms, .. }: Warmup, goal: Goal) -> VecDeque<Stage> {
    let mut stages = VecDeque::new();
    let mut add = |stage, is_wanted: bool| stages.extend(is_wanted.then_some(stage));
    add(Stage::Climb, goal == Goal::Explore && mechanisms.has(Mechanism::Climb) && iterations > 0);
    for end in window_ends(iterations) {
        add(Stage::Sample(end), true);
        add(Stage::Adapt, true);
    }
    add(Stage::SearchModes, goal != Goal::Tune && mechanisms.has(Mechanism::ModeSearch));
    add(Stage::Finish, true);
    stages
}

/// What a warm-up is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// To find the posterior from generated starts.
    Explore,
    /// The same, for chains that have already run.
    Continue,
    /// To sample from the user's starts, and report any mode that they miss.
    Stay,
    /// Only to tune the kernels.
    Tune,
}

/// What the caller knows beyond the chains.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The sorted names of the variables that the convergence checks cover. `None` leaves that to the space.
    pub kept: Option<&'a [String]>,
    /// Whether to abandon a long stage, which is then begun again by the next call.
    pub is_interrupted: &'a (dyn Fn() -> bool + Sync),
}

/// The progress of one group of chains. The order of the chains, not their timing, decides the result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    warmup: Warmup,
    goal: Goal,
    stages: VecDeque<Stage>,
    transitions: usize,
    /// For each chain.
    regions: Vec<Region>,
    /// The first chain's position at the end of the last window.
    position: Vec<f64>,
    /// The evaluations of all chains when the last window began.
    evaluations: u64,
    /// The mean evaluations of one transition in that window.
    cost: f64,
    jump: Option<ModeJump>,
    findings: Findings,
}

impl Schedule {
    /// For chains that have just begun this warm-up.
    pub fn new(warmup: Warmup, goal: Goal) -> Self {
        Self {
            warmup,
            goal,
            stages: stages(warmup, goal),
            transitions: 0,
            regions: Vec::new(),
            position: Vec::new(),
            evaluations: 0,
            cost: 1.0,
            jump: None,
            findings: Findings::default(),
        }
    }

    /// Runs a whole warm-up of chains that have just begun it.
    pub fn run(chains: &mut [Chain<'_>], warmup: Warmup, goal: Goal) -> Result<Self> {
        let mut schedule = Self::new(warmup, goal);
        schedule.advance(chains, usize::MAX, Context { kept: None, is_interrupted: &|| false })?;
        Ok(schedule)
    }

    /// Whether the kernels are fixed.
    pub fn is_finished(&self) -> bool {
        self.stages.is_empty()
    }

    /// The transitions of each chain since its kernels were last begun.
    pub fn transitions(&self) -> usize {
        self.transitions
    }

    /// Where the first chain stood at the end of the last window, in unconstrained coordinates.
    pub fn late_position(&self) -> Option<&[f64]> {
        (!self.position.is_empty()).then_some(&self.position)
    }

    /// What warm-up has learnt of the posterior's modes.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// Goes through the stages, with at most `allowed` transitions of each chain. Returns how many it made.
    pub fn advance(&mut self, chains: &mut [Chain<'_>], allowed: usize, context: Context<'_>) -> Result<usize> {
        let mut made = 0;
        while let Some(&stage) = self.stages.front() {
            match stage {
                Stage::Climb => _ = for_each_chain(chains, |chain| climb::climb(chain, self.warmup))?,
                Stage::Sample(end) => {
                    let count = (end - self.transitions).min(allowed - made);
                    self.sample(chains, count)?;
                    made += count;
                    if self.transitions < end {
                        break;
                    }
                    self.measure_cost(chains);
                    let earlier = std::mem::replace(&mut self.position, chains[0].position());
                    if !earlier.is_empty() && self.goal != Goal::Tune {
                        for_each_chain(&mut chains[..1], |chain| check_runaway(chain, &earlier))?;
                    }
                }
                Stage::Adapt => pool(chains, self.transitions == self.warmup.iterations),
                Stage::SearchModes => {
                    let Some(outcome) = search::search(self, chains, context)? else { break };

                    (self.findings, self.jump) = (outcome.findings, outcome.jump);
                    if outcome.has_moved_chains {
                        for_each_chain(chains, |chain| chain.begin_warmup(self.warmup))?;
                        // Ascents stop on entering the chains' regions. If those were far too low, most stopped too
                        // soon, so the search is repeated.
                        let goal = if outcome.were_far_below { Goal::Continue } else { Goal::Tune };
                        self.regions.clear();
                        (self.stages, self.transitions) = (stages(self.warmup, goal), 0);
                        continue;
                    }
                }
                Stage::Finish => {
                    for chain in chains.iter_mut() {
                        chain.end_warmup();
                        chain.jump.clone_from(&self.jump);
                    }
                    self.jump = None;
                }
            }
            self.stages.pop_front();
        }
        Ok(made)
    }

    fn sample(&mut self, chains: &mut [Chain<'_>], count: usize) -> Result<()> {
        let (iterations, first) = (self.warmup.iterations, self.transitions + 1);
        let (describes, stride) = (self.stages.contains(&Stage::SearchModes), iterations.div_ceil(2 * REGION_DRAWS));
        self.regions.resize_with(chains.len(), Region::default);
        in_each_chain(chains, self.regions.par_iter_mut(), |chain, region| {
            for transition in first..first + count {
                chain.step()?;
                if describes && 2 * transition > iterations && transition % stride == 0 {
                    region.add(chain)?;
                }
            }
            check_bounded(chain)
        })?;
        self.transitions += count;
        Ok(())
    }

    fn measure_cost(&mut self, chains: &[Chain<'_>]) {
        let ends = window_ends(self.warmup.iterations);
        let start = ends.into_iter().rfind(|&end| end < self.transitions).unwrap_or(0);
        let before = std::mem::replace(&mut self.evaluations, total_evaluations(chains));
        self.cost = (self.evaluations - before) as f64 / (chains.len() * (self.transitions - start)) as f64;
    }
}

/// Gives the tuners of each update what their windows show together.
fn pool(chains: &mut [Chain<'_>], is_last: bool) {
    let mut by_chain: Vec<_> = chains.iter_mut().map(Chain::tuners).collect();
    while let Some(of_update) = by_chain.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        let mut tuners: Vec<_> = of_update.into_iter().flatten().collect();
        let mut windows: Vec<&mut Window> = tuners.iter_mut().filter_map(|tuner| tuner.window()).collect();
        let adaptations = pool_windows(&mut windows, is_last);
        tuners.into_iter().zip(&adaptations).for_each(|(tuner, adaptation)| tuner.adapt(adaptation));
    }
}
