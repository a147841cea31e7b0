//! A plan resolved against a model: every parameter in a block, and every block with a sampler.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::charted::Charted;
use super::enumerate::joint_states;
use super::{Enumerate, Gibbs, Scan, Selection, Slice};
use crate::density::LogDensity;
use crate::density::chart::{Chart, Structure};
use crate::error::{InferenceError, Result, catch_panic};
use crate::evaluator::{Evaluator, Point};
use crate::kernel::{Sampler, Update};
use crate::mechanism::{Mechanism, Mechanisms};
use crate::nuts::{NearGaussian, Nuts};
use crate::space::{Block, Space};
use crate::standard::{StandardEvaluator, evaluator_of};

/// By default, integers with at most this many states are enumerated.
pub(crate) const FEW_STATES: f64 = 256.0;
/// By default, continuous parameters with up to this many coordinates are slice sampled, and more get NUTS.
#[doc(hidden)]
pub const MOST_SLICED: usize = 2;

/// The updates that make one transition of a chain. A lone sampler is a sweep of one.
pub struct Sweep<'a> {
    model: &'a dyn LogDensity,
    space: Space,
    /// The reparameterisation in which the whole model is sampled, with its space. Blocks then refer to that space.
    home: Option<(Arc<dyn Chart>, Space)>,
    /// The reparameterisations that are used by one update each.
    charts: Vec<Arc<dyn Chart>>,
    whole: Block,
    /// The plan's updates, and then the moves that the model adds to them.
    updates: Vec<Update<'a>>,
    planned: usize,
    /// The position of the first jump between the components of a mixture prior.
    first_jump: usize,
    scan: Scan,
    mechanisms: Mechanisms,
}

impl<'a> Sweep<'a> {
    /// The sweep of `plan`. Without one it is the model's own choice, or else NUTS if every parameter
    /// is continuous and Gibbs if not.
    #[doc(hidden)]
    pub fn new(plan: Option<&Gibbs<'a>>, model: &'a dyn LogDensity, mechanisms: Mechanisms) -> Result<Self> {
        let space = model.space();
        space.validate()?;
        let (whole, scan) = (Block::whole(&space), plan.map_or_else(Scan::default, |plan| plan.scan));
        let mut sweep = Self {
            model,
            space,
            home: None,
            charts: Vec::new(),
            whole,
            updates: Vec::new(),
            planned: 0,
            first_jump: 0,
            scan,
            mechanisms,
        };
        match plan {
            Some(plan) => sweep.add_plan(plan)?,
            None => sweep.add(model.compiled().map(|it| it.default_plan(mechanisms)).unwrap_or_default())?,
        }
        let is_open = plan.is_none() && sweep.updates.is_empty() && sweep.whole.first_discrete().is_none();
        let left_out = sweep.left_out();
        let compiled = model.compiled().filter(|_| mechanisms.has(Mechanism::Structure) && !left_out.is_empty());
        let summed = compiled.filter(|_| plan.is_none() && !is_open && sweep.updates.is_empty());
        let structure = match summed.and_then(|it| it.summed_out()) {
            Some(chart) => Structure { charts: vec![chart], updates: Vec::new() },
            None => compiled.map(|it| it.structure((!is_open).then_some(&left_out))).unwrap_or_default(),
        };
        if let Some(chart) = structure.whole().filter(|_| sweep.updates.is_empty()) {
            let space = chart.space();
            let (whole, home) = (Block::whole(&space), Some((chart.clone(), space)));
            let updates = vec![Update::new(whole.clone(), NearGaussian)];
            return Ok(Self { home, whole, planned: 1, first_jump: 1, updates, ..sweep });
        }
        let Structure { charts, updates } = structure;
        sweep.updates.extend(charts.iter().cloned().map(Charted::update));
        sweep.add(updates)?;
        sweep.charts = charts;
        if is_open && sweep.updates.is_empty() {
            sweep.updates.push(Update::new(sweep.whole.clone(), Nuts::default()));
        }
        let left_out = sweep.left_out();
        if !left_out.is_empty() {
            sweep.add(model.gibbs_plan(&left_out))?;
        }
        sweep.add_hamiltonian()?;
        sweep.add_defaults();
        sweep.updates.retain(|update| update.block.dimension() > 0);
        sweep.add_moves();
        Ok(sweep)
    }

    /// Adds the exact moves that a built model offers.
    fn add_moves(&mut self) {
        self.planned = self.updates.len();
        let compiled = |mechanism| self.model.compiled().filter(|_| self.mechanisms.has(mechanism));
        let is_hamiltonian = self.planned == 1 && self.depth_limit().is_some() && self.charts.is_empty();
        let interweaving =
            compiled(Mechanism::Interweaving).filter(|_| is_hamiltonian).and_then(|it| it.interweaving());
        let jumps = compiled(Mechanism::MixtureJumps).map(|it| it.mixture_jumps()).unwrap_or_default();
        self.updates.extend(interweaving.map(|sampler| Update { block: self.whole.clone(), sampler: sampler.into() }));
        self.first_jump = self.updates.len();
        self.updates.extend(jumps);
    }

    /// The departures from the textbook that are allowed.
    #[doc(hidden)]
    pub fn mechanisms(&self) -> Mechanisms {
        self.mechanisms
    }

    /// The block of this update, or of all parameters for the position after the last.
    #[inline]
    pub(crate) fn block(&self, update: usize) -> &Block {
        self.updates.get(update).map_or(&self.whole, |update| &update.block)
    }

    pub(crate) fn home(&self) -> Option<&dyn Chart> {
        self.home.as_ref().map(|home| &*home.0)
    }

    pub(crate) fn charts(&self) -> &[Arc<dyn Chart>] {
        &self.charts
    }

    /// The model as chains move in it: its chart, or itself.
    pub(crate) fn inner_model(&self) -> &dyn LogDensity {
        self.home.as_ref().map_or(self.model, |home| &*home.0)
    }

    #[inline]
    pub(crate) fn inner_space(&self) -> &Space {
        self.home.as_ref().map_or(&self.space, |home| &home.1)
    }

    /// Whether it uses the model's Gaussian structure.
    pub fn is_charted(&self) -> bool {
        self.home.is_some() || !self.charts.is_empty()
    }

    /// What the sweep makes of the model's Gaussian structure, as a sentence.
    pub fn structure(&self) -> Option<String> {
        let each: Vec<String> =
            self.home().into_iter().chain(self.charts.iter().map(|it| &**it)).map(Chart::describe).collect();
        let how = if each.len() > 1 { " in blocks:" } else { "" };
        (!each.is_empty()).then(|| format!("Sampled{how} {}.", each.join("; ")))
    }

    /// All parameters of the [inner space](Self::inner_space).
    pub(crate) fn whole(&self) -> &Block {
        &self.whole
    }

    /// The coordinates that jump between the components of their priors.
    pub(crate) fn jumping_coordinates(&self) -> Vec<usize> {
        self.updates[self.first_jump..].iter().flat_map(|update| update.block.unconstrained_indices()).collect()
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

    /// The longest warm-up that any block asks for.
    pub fn warmup(&self) -> usize {
        self.updates[..self.planned]
            .iter()
            .map(|update| update.sampler.warmup(update.block.dimension()))
            .max()
            .unwrap_or(0)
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
        self.planned
    }

    /// The method's name in a word or two.
    pub fn name(&self) -> String {
        match &self.updates[..self.planned] {
            [only] if self.charts.is_empty() => only.sampler.describe(),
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
    pub(crate) fn evaluator(&self) -> Box<dyn Evaluator + '_> {
        let own = evaluator_of(self.inner_model(), self.inner_space());
        match own.has_standard_transforms() || self.updates.iter().all(|update| update.block.is_whole()) {
            true => own,
            false => Box::new(StandardEvaluator::new(self.model, &self.space)),
        }
    }

    fn add(&mut self, updates: Vec<Update<'a>>) -> Result<()> {
        updates.iter().try_for_each(|update| check_belongs(&update.block, &self.space))?;
        self.updates.extend(updates);
        Ok(())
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

    /// NUTS for the continuous parameters that are left, if the model has a gradient of its own. A sweep of slices
    /// takes about six evaluations for each coordinate.
    fn add_hamiltonian(&mut self) -> Result<()> {
        let is_continuous = |&index: &usize| !self.space.parameters()[index].support.is_discrete();
        let block = Block::of(&self.space, self.left_out().into_iter().filter(is_continuous));
        if block.dimension() > MOST_SLICED && self.model.compiled().is_none() && self.has_gradient()? {
            self.updates.push(Update::new(block, Nuts::default()));
        }
        Ok(())
    }

    /// Asked at the middle of the supports. Where that is outside the prior, the model may not be asked at all.
    fn has_gradient(&self) -> Result<bool> {
        let mut point = Point::zeros(&self.space);
        for (coordinate, support) in point.unconstrained.iter_mut().zip(self.whole.supports()) {
            let (least, greatest) = support.bounds();
            *coordinate = if support.is_discrete() { 0.0_f64.clamp(least, greatest) } else { 0.0 };
        }
        self.whole.constrain(&point.unconstrained, &mut point.natural);
        let (x, gradient) = (&point.natural, &mut vec![0.0; self.space.len()]);
        catch_panic(|| Ok(self.model.log_prior(x).is_finite() && self.model.gradient(x, gradient).is_some()))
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
        self.home().map_or(Ok(()), |chart| write!(f, " {}", chart.describe()))
    }
}
