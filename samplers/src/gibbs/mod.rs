//! Gibbs sampling (Geman and Geman, 1984): a sweep over blocks, each with a kernel of its own.

mod charted;
mod conditional;
mod enumerate;
mod slice;
mod sweep;

use std::sync::Arc;

pub use conditional::Conditional;
pub use enumerate::Enumerate;
pub use slice::Slice;
#[doc(hidden)]
pub use slice::SliceSearch;
pub(crate) use sweep::FEW_STATES;
pub use sweep::{MOST_SLICED, Sweep};

use crate::density::LogDensity;
use crate::error::Result;
use crate::kernel::Sampler;
use crate::mechanism::Mechanisms;
use crate::space::Block;

/// The order in which a sweep visits its blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scan {
    /// Each block once, in the order of the plan.
    #[default]
    Systematic,
    /// As many updates as there are blocks, each of a block chosen at random.
    Random,
}

/// A plan of which kernel updates which parameters.
///
/// Parameters that the plan leaves out get the model's own plan, if it has one. After that, three or more continuous
/// coordinates get NUTS if the model has a gradient, integers with few states are enumerated, and everything else is
/// slice sampled. So `Gibbs::default()` runs on any model. Any other [`Sampler`] converts to a plan of one block.
#[derive(Clone, Default)]
pub struct Gibbs<'a> {
    entries: Vec<(Selection, Arc<dyn Sampler + 'a>)>,
    scan: Scan,
}

#[derive(Clone)]
enum Selection {
    Everything,
    Together(Vec<String>),
    Each(String),
    Exactly(Block),
}

impl<'a> Gibbs<'a> {
    /// Updates the named parameters together.
    pub fn block(self, names: impl IntoIterator<Item = impl Into<String>>, sampler: impl Sampler + 'a) -> Self {
        self.add(Selection::Together(names.into_iter().map(Into::into).collect()), sampler)
    }

    /// Updates the elements of the named parameter one at a time.
    pub fn each(self, name: impl Into<String>, sampler: impl Sampler + 'a) -> Self {
        self.add(Selection::Each(name.into()), sampler)
    }

    /// Updates a block that was made from the model's space.
    pub fn update(self, block: Block, sampler: impl Sampler + 'a) -> Self {
        self.add(Selection::Exactly(block), sampler)
    }

    /// The order of the updates. The default is systematic.
    pub fn scan(self, scan: Scan) -> Self {
        Self { scan, ..self }
    }

    /// The complete sweep for a model. Print it to see what will run.
    pub fn plan<'m>(&self, model: &'m dyn LogDensity) -> Result<Sweep<'m>>
    where
        'a: 'm,
    {
        self.plan_with(model, Mechanisms::default())
    }

    /// The same, with only these departures from the textbook.
    #[doc(hidden)]
    pub fn plan_with<'m>(&self, model: &'m dyn LogDensity, mechanisms: Mechanisms) -> Result<Sweep<'m>>
    where
        'a: 'm,
    {
        Sweep::new(Some(self), model, mechanisms)
    }

    fn add(mut self, selection: Selection, sampler: impl Sampler + 'a) -> Self {
        self.entries.push((selection, Arc::new(sampler)));
        self
    }
}

impl<'a, S: Sampler + 'a> From<S> for Gibbs<'a> {
    fn from(sampler: S) -> Self {
        Self::default().add(Selection::Everything, sampler)
    }
}
