//! One update of a sweep: map a block to a `Chart`'s coordinates, take a transition there, and map back.

use std::sync::Arc;

use crate::adapt::{Adaptation, Window};
use crate::density::chart::{Chart, ChartView};
use crate::error::Result;
use crate::evaluator::{Point, Weights};
use crate::kernel::{Kernel, Sampler, Stage, Transition, Tuner, Update, Warmup};

use crate::nuts::NearGaussian;
use crate::random::Stream;
use crate::space::{Block, Space};
use crate::target::{State, Target};

pub(super) struct Charted {
    chart: Arc<dyn Chart>,
    space: Space,
    whole: Block,
}

impl Charted {
    pub fn update<'a>(chart: Arc<dyn Chart>) -> Update<'a> {
        let (space, block) = (chart.space(), chart.block().clone());
        Update::new(block, Self { whole: Block::whole(&space), space, chart })
    }
}

impl Sampler for Charted {
    fn start(&self, target: &mut Target<'_>, warmup: Warmup) -> Result<Stage<'_>> {
        let state = State::new(Point::zeros(&self.space), Weights::POSTERIOR);
        let mut inside = Inside { sampler: self, view: self.chart.view(), state };
        let stage = match self.space.dimension() {
            0 => None,
            _ => Some(NearGaussian.start(&mut inside.enter(target), warmup)?),
        };
        let is_tuning = matches!(stage, Some(Stage::Tuning(_)));
        let kernel = Box::new(ChartedKernel { inside, stage });
        Ok(if is_tuning { Stage::Tuning(kernel) } else { Stage::Fixed(kernel) })
    }

    fn describe(&self) -> String {
        match self.space.dimension() {
            0 => "exact joint normal draw".into(),
            _ => format!("NUTS on {} {}", self.whole, self.chart.describe()),
        }
    }

    fn warmup(&self, _: usize) -> usize {
        NearGaussian.warmup(self.space.dimension())
    }

    fn depth_limit(&self) -> Option<u32> {
        NearGaussian.depth_limit().filter(|_| self.space.dimension() > 0)
    }
}

/// A chain's state in the chart's coordinates.
struct Inside<'a> {
    sampler: &'a Charted,
    view: Box<dyn ChartView + 'a>,
    state: State,
}

impl Inside<'_> {
    fn enter(&mut self, outer: &mut Target<'_>) -> Target<'_> {
        let Self { sampler: Charted { space, whole, .. }, view, state } = self;
        view.enter(&outer.point().unconstrained, &mut state.point.unconstrained);
        whole.constrain(&state.point.unconstrained, &mut state.point.natural);
        state.enter(whole);
        Target { space, block: whole, evaluator: &mut **view, state }
    }
}

struct ChartedKernel<'a> {
    inside: Inside<'a>,
    /// Absent if every parameter is drawn exactly.
    stage: Option<Stage<'a>>,
}

impl Kernel for ChartedKernel<'_> {
    fn step(&mut self, outer: &mut Target<'_>, rng: &mut Stream) -> Result<Transition> {
        let mut target = self.inside.enter(outer);
        let transition = self.stage.as_mut().map_or(Ok(Transition::EXACT), |it| it.kernel().step(&mut target, rng))?;
        let (log_density, block) = (target.log_density()?, outer.block());
        let Inside { view, state, .. } = &mut self.inside;
        let change = outer.edit(|point| {
            let change = view.leave(state.position(), Some(rng), &mut point.unconstrained);
            block.constrain(&point.unconstrained, &mut point.natural);
            block.nudge_inside(&mut point.natural);
            change
        });
        outer.state.counts = [outer.state.counts, std::mem::take(&mut state.counts)].into_iter().sum();
        if block.is_whole() {
            outer.state.log_density = Some(log_density + change);
        }
        Ok(transition)
    }

    fn save(&self) -> Result<Vec<u8>> {
        self.stage.as_ref().map_or(Ok(Vec::new()), Stage::save)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.stage.as_mut().map_or(Ok(()), |stage| stage.kernel().restore(saved))
    }
}

impl Tuner for ChartedKernel<'_> {
    fn window(&mut self) -> Option<&mut Window> {
        self.stage.as_mut()?.tuner()?.window()
    }

    fn adapt(&mut self, adaptation: &Adaptation) {
        self.stage.as_mut().and_then(Stage::tuner).into_iter().for_each(|tuner| tuner.adapt(adaptation));
    }

    fn finish<'a>(mut self: Box<Self>) -> Box<dyn Kernel + 'a>
    where
        Self: 'a,
    {
        self.stage = self.stage.map(Stage::finished);
        self
    }
}
