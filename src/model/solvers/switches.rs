//! Comparisons in the rates of a differential equation, at which the rates jump.

use std::array::from_fn;

use crate::compiler::graph::{Dual, System};

/// The rates at one time, and each comparison's left side less its right.
pub(super) struct Side {
    rates: Vec<Dual>,
    gaps: Vec<Dual>,
    slots: Vec<Dual>,
}

impl Side {
    pub fn new(system: &System, slots: &[Dual], states: &[Dual], time: f64) -> Self {
        let (mut slots, mut rates) = (slots.to_vec(), states.to_vec());
        slots[..states.len()].copy_from_slice(states);
        slots[states.len()][0] = time;
        system.evaluate(0, &mut slots, &mut rates);
        let gaps = system.comparisons(0).map(|[a, b]| from_fn(|k| slots[a][k] - slots[b][k])).collect();
        Self { rates, gaps, slots }
    }

    /// The first comparison to switch on the way to `after`, and the share of the way at which a secant puts it.
    pub fn switch(&self, after: &Self) -> Option<(usize, f64)> {
        let gaps = self.gaps.iter().zip(&after.gaps).map(|(from, to)| (from[0], to[0])).enumerate();
        let switched = gaps.filter(|(_, (from, to))| (*from < 0.0) != (*to < 0.0));
        switched.map(|(at, (from, to))| (at, from / (from - to))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// A parameter that delays a switch leaves the old rates in force for longer. So the sensitivities gain the jump in
    /// the rates times that delay, which is minus the gap's sensitivity over its speed (Galán, Feehery and Barton
    /// 1999).
    pub fn carry(&self, system: &System, comparison: usize, after: &Self, states: &mut [Dual]) {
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
