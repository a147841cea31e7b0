//! Comparisons in the rates of a differential equation, at which the rates jump or have a kink.

use std::array::from_fn;

use crate::compiler::graph::{Dual, System};

/// What a step meets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Crossing {
    None,
    /// A switch, of which a step of this length should stop just short.
    Ahead(f64),
    /// A switch, in a step that is too short to matter.
    Made,
}

#[derive(Default)]
pub(super) struct Switches {
    /// At the start of the step, and at the end of its last trial.
    before: Option<Side>,
    after: Option<Side>,
    has_overshot: bool,
}

impl Switches {
    /// `None` if the rates make no comparison.
    pub fn of(system: &System) -> Option<Self> {
        system.comparisons(0).next().map(|_| Self::default())
    }

    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn accept(&mut self) {
        *self = Self { before: self.after.take(), ..Self::default() };
    }

    /// Looks for a switch in a step, and corrects the sensitivities at its end if it is made.
    pub fn cross(
        &mut self,
        system: &System,
        slots: &[Dual],
        (states, start): (&[Dual], f64),
        (next, end): (&mut [Dual], f64),
        resolution: f64,
    ) -> Crossing {
        let before = self.before.get_or_insert_with(|| Side::new(system, slots, states, start));
        let after = self.after.insert(Side::new(system, slots, next, end));
        let Some((comparison, share)) = before.switch(after) else { return Crossing::None };
        if end - start <= 2.0 * resolution {
            before.carry(system, comparison, after, next);
            return Crossing::Made;
        }
        let most = if std::mem::replace(&mut self.has_overshot, true) { 0.5 } else { 0.999 };
        Crossing::Ahead((end - start) * (0.999 * share).min(most))
    }
}

/// The rates at one time, and each comparison's left side less its right.
struct Side {
    rates: Vec<Dual>,
    gaps: Vec<Dual>,
    slots: Vec<Dual>,
}

impl Side {
    fn new(system: &System, slots: &[Dual], states: &[Dual], time: f64) -> Self {
        let (mut slots, mut rates) = (slots.to_vec(), states.to_vec());
        slots[..states.len()].copy_from_slice(states);
        slots[states.len()][0] = time;
        system.evaluate(0, &mut slots, &mut rates);
        let gap = |(a, b): (usize, Option<usize>)| from_fn(|k| slots[a][k] - b.map_or(0.0, |b| slots[b][k]));
        let gaps = system.comparisons(0).map(gap).collect();
        Self { rates, gaps, slots }
    }

    /// The first comparison to switch on the way to `after`, and the share of the way at which a secant puts it.
    fn switch(&self, after: &Self) -> Option<(usize, f64)> {
        let gaps = self.gaps.iter().zip(&after.gaps).map(|(from, to)| (from[0], to[0])).enumerate();
        let switched = gaps.filter(|(_, (from, to))| (*from < 0.0) != (*to < 0.0));
        switched.map(|(at, (from, to))| (at, from / (from - to))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// A parameter that delays a switch leaves the old rates in force for longer. So the sensitivities gain the jump in
    /// the rates times that delay, which is minus the gap's sensitivity over its speed (Galán, Feehery and Barton
    /// 1999).
    fn carry(&self, system: &System, comparison: usize, after: &Self, states: &mut [Dual]) {
        let moving = |value: f64, speed: f64| from_fn(|k| [value, speed].get(k).copied().unwrap_or_default());
        let speeds = self.rates.iter().map(|rate| rate[0]).chain([1.0]).chain(std::iter::repeat(0.0));
        let slots = Vec::from_iter(self.slots.iter().zip(speeds).map(|(slot, speed)| moving(slot[0], speed)));
        let speed = Self::new(system, &slots, &slots[..states.len()], slots[states.len()][0]).gaps[comparison][1];
        for (k, gap) in self.gaps[comparison].iter().enumerate().skip(1).filter(|it| (it.1 / speed).is_finite()) {
            for (state, (old, new)) in states.iter_mut().zip(self.rates.iter().zip(&after.rates)) {
                state[k] += (new[0] - old[0]) * gap / speed;
            }
        }
    }
}
