//! A plan resolved against a model: every parameter in a block, and every block with a sampler.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::enumerate::joint_states;
use super::{Enumerate, Gibbs, Scan, Selection, Slice};
use crate::density::LogDensity;
use crate::error::{InferenceError, Result};
use crate::evaluator::{Evaluator, evaluator_of};
use crate::kernel::Sampler;
use crate::space::{Block, Space};
use crate::standard::StandardEvaluator;

/// By default, integers with at most this many states are enumerated.
const FEW_STATES: f64 = 256.0;

pub(crate) struct Update<'a> {
    pub block: Block,
    pub sampler: Arc<dyn Sampler + 'a>,
}

/// The updates that make one transition of a chain. A lone sampler is a sweep of one.
pub struct Sweep<'a> {
    model: &'a dyn LogDensity,
    space: Space,
    updates: Vec<Update<'a>>,
    scan: Scan,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(plan: &Gibbs<'a>, model: &'a dyn LogDensity) -> Result<Self> {
        let space = model.space();
        space.validate()?;
        let mut sweep = Self { model, space, updates: Vec::new(), scan: plan.scan };
        sweep.add_plan(plan)?;
        let left_out = sweep.left_out();
        if let Some(models_plan) = (!left_out.is_empty()).then(|| model.gibbs_plan(&left_out)).flatten() {
            sweep.add_plan(&models_plan)?;
        }
        sweep.add_defaults();
        sweep.updates.retain(|update| update.block.dimension() > 0);
        Ok(sweep)
    }

    /// The model.
    pub fn model(&self) -> &'a dyn LogDensity {
        self.model
    }

    /// The model's validated space.
    #[inline]
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The warm-up that the neediest block asks for.
    pub fn warmup(&self) -> usize {
        self.updates.iter().map(|update| update.sampler.warmup(update.block.dimension())).max().unwrap_or(0)
    }

    /// The greatest tree depth, if any block is updated by a Hamiltonian kernel.
    pub fn depth_limit(&self) -> Option<u32> {
        self.updates.iter().filter_map(|update| update.sampler.depth_limit()).max()
    }

    /// The first [`Sampler::doubt`] of any block.
    pub fn doubt(&self) -> Option<String> {
        self.updates.iter().find_map(|update| update.sampler.doubt())
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.updates.len()
    }

    /// The method's name in a word or two.
    pub fn name(&self) -> String {
        match self.updates.as_slice() {
            [only] => only.sampler.describe(),
            _ => "Gibbs".into(),
        }
    }

    #[inline]
    pub(crate) fn updates(&self) -> &[Update<'a>] {
        &self.updates
    }

    pub(crate) fn scan(&self) -> Scan {
        self.scan
    }

    /// A view in which moving one block leaves the natural values of the others alone.
    pub(crate) fn evaluator(&self) -> Box<dyn Evaluator + 'a> {
        let own = evaluator_of(self.model, &self.space);
        match own.has_standard_transforms() || self.updates.iter().all(|update| update.block.is_whole()) {
            true => own,
            false => Box::new(StandardEvaluator::new(self.model, &self.space)),
        }
    }

    fn add_plan(&mut self, plan: &Gibbs<'a>) -> Result<()> {
        let space = &self.space;
        let positions: HashMap<&str, usize> =
            space.parameters().iter().enumerate().map(|(index, parameter)| (parameter.name.as_str(), index)).collect();
        let index_of =
            |name: &String| positions.get(name.as_str()).map_or_else(|| space.index_of(name), |&index| Ok(index));
        for (selection, sampler) in &plan.entries {
            let blocks = match selection {
                Selection::Everything => vec![Block::whole(space)],
                Selection::Each(name) => Block::each_of(space, index_of(name)?),
                Selection::Together(names) => {
                    vec![Block::of(space, names.iter().map(index_of).collect::<Result<Vec<_>>>()?)]
                }
                Selection::Exactly(block) => vec![block.clone()],
            };
            for block in blocks {
                check_belongs(&block, space)?;
                self.updates.push(Update { block, sampler: sampler.clone() });
            }
        }
        Ok(())
    }

    /// The parameters of which some element is in no block.
    fn left_out(&self) -> Vec<usize> {
        let mut is_covered = vec![false; self.space.len()];
        for part in self.updates.iter().flat_map(|update| update.block.parts()) {
            is_covered[part.natural.clone()].fill(true);
        }
        let parameters = self.space.parameters();
        (0..parameters.len()).filter(|&index| is_covered[parameters[index].natural.clone()].contains(&false)).collect()
    }

    fn add_defaults(&mut self) {
        let (enumerate, slice): (Arc<dyn Sampler>, Arc<dyn Sampler>) =
            (Arc::new(Enumerate), Arc::new(Slice::default()));
        let is_discrete = |&index: &usize| self.space.parameters()[index].support.is_discrete();
        // Single updates are trapped where zeros tie integers together, so join them if that is cheap.
        let integers = Block::of(&self.space, self.left_out().into_iter().filter(is_discrete));
        if joint_states(&integers) <= FEW_STATES {
            self.updates.push(Update { block: integers, sampler: enumerate.clone() });
        }
        for block in self.left_out().into_iter().flat_map(|index| Block::each_of(&self.space, index)) {
            let sampler = if joint_states(&block) <= FEW_STATES { &enumerate } else { &slice };
            self.updates.push(Update { block, sampler: sampler.clone() });
        }
    }
}

fn check_belongs(block: &Block, space: &Space) -> Result<()> {
    let mut parameters: Vec<usize> = block.parts().iter().map(|part| part.parameter).collect();
    parameters.sort_unstable();
    if parameters.is_empty() || parameters.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(InferenceError::InvalidInput(format!("the block [{block}] is empty, or names a parameter twice")));
    }
    let belongs = block.parts().iter().all(|part| {
        space.parameters().get(part.parameter).is_some_and(|parameter| {
            parameter.support == part.support
                && parameter.natural.start + part.elements.start == part.natural.start
                && part.natural.end <= parameter.natural.end
        })
    });
    match belongs && (!block.is_whole() || block.dimension() == space.dimension()) {
        true => Ok(()),
        false => Err(InferenceError::InvalidInput(format!("the block [{block}] was made from another model's space"))),
    }
}

/// One line for each block, or for each run of single elements that share a sampler.
impl fmt::Display for Sweep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.scan == Scan::Random { "in random order" } else { "in order" };
        write!(f, "Sweep, {order}:")?;
        let parameter = |update: &Update| update.block.parts().first().map(|part| part.parameter);
        let alike = |a: &Update, b: &Update| Arc::ptr_eq(&a.sampler, &b.sampler) && parameter(a) == parameter(b);
        for run in self.updates.chunk_by(alike) {
            match run {
                [first, .., last] => write!(f, "\n  {} to {}, one at a time", first.block, last.block)?,
                _ => write!(f, "\n  {}", run[0].block)?,
            }
            write!(f, ": {}", run[0].sampler.describe())?;
        }
        Ok(())
    }
}
