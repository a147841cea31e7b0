//! Tree doubling with multinomial selection (Betancourt, arXiv 1701.02434). The dynamics are left to an `Orbit`.

use crate::kernel::Termination;

/// A trajectory that can grow at either end, and remembers subtrees of itself.
///
/// The *newest* subtree is the one being built. A finished one waits in the slot of its depth
/// until its sibling is complete.
pub(super) trait Orbit {
    /// Moves one end a step outwards and makes that point the newest subtree.
    fn extend(&mut self, forward: bool) -> Leaf;
    /// Makes the point at that end the proposal of the subtree being built.
    fn propose_end(&mut self, forward: bool);
    /// Makes the subtree's proposal the draw.
    fn accept_proposal(&mut self);
    /// Moves the newest subtree to a slot.
    fn store(&mut self, depth: u32);
    /// Joins the subtree in a slot to the front of the newest. Returns whether it has turned.
    fn join_stored(&mut self, depth: u32) -> bool;
    /// Joins the newest subtree to that end of the whole trajectory. Returns whether it has turned.
    fn join_whole(&mut self, forward: bool) -> bool;
}

/// The outcome of one step outwards.
pub(super) enum Leaf {
    /// A new point, with `log_weight = H(start) - H(point)`.
    Reached { log_weight: f64, is_whole_step: bool },
    /// A split step failed the reversibility check. The orbit ends, but has not diverged.
    Irreversible,
    /// The orbit ends here because the integrator failed.
    Diverged,
}

/// How the doubling ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tree {
    pub depth: u32,
    pub leaves: u32,
    pub termination: Termination,
    /// The sum of the Metropolis acceptance probabilities of the points reached by a whole step.
    pub acceptance_sum: f64,
}

/// Weights are kept as plain numbers, and rescaled before one could overflow.
const LARGEST_LOG_WEIGHT: f64 = 300.0;

/// Doubles the trajectory until it turns, diverges or reaches `depth_limit`. `chance` says yes with
/// the probability that it is given.
///
/// Within a subtree the proposal is chosen by reservoir sampling, which has the distribution of
/// the usual pairwise choice but copies fewer points.
#[inline(always)]
pub(super) fn build_tree(orbit: &mut impl Orbit, depth_limit: u32, mut chance: impl FnMut(f64) -> bool) -> Tree {
    let mut tree = Tree::default();
    let (mut log_unit, mut whole_weight) = (0.0, 1.0);
    while tree.depth < depth_limit {
        let forward = chance(0.5);
        let mut subtree_weight = 0.0;
        for leaf in 0..1_u32 << tree.depth {
            tree.leaves += 1;
            let (log_weight, is_whole_step) = match orbit.extend(forward) {
                Leaf::Reached { log_weight, is_whole_step } => (log_weight, is_whole_step),
                Leaf::Irreversible => return Tree { termination: Termination::Irreversible, ..tree },
                Leaf::Diverged => return Tree { termination: Termination::Divergence, ..tree },
            };
            if log_weight - log_unit > LARGEST_LOG_WEIGHT {
                let shrink = f64::exp(log_unit - log_weight);
                (log_unit, whole_weight, subtree_weight) = (log_weight, whole_weight * shrink, subtree_weight * shrink);
            }
            let weight = f64::exp(log_weight - log_unit);
            if is_whole_step {
                tree.acceptance_sum += if log_unit == 0.0 { weight } else { log_weight.exp() }.min(1.0);
            }
            subtree_weight += weight;
            if leaf == 0 || chance(weight / subtree_weight) {
                orbit.propose_end(forward);
            }
            let completed = leaf.trailing_ones();
            for depth in 0..completed {
                if orbit.join_stored(depth) {
                    return tree;
                }
            }
            if completed < tree.depth {
                orbit.store(completed);
            }
        }
        tree.depth += 1;
        // Biased progressive sampling: favouring the new half moves the draw further from its start.
        if subtree_weight >= whole_weight || chance(subtree_weight / whole_weight) {
            orbit.accept_proposal();
        }
        whole_weight += subtree_weight;
        if orbit.join_whole(forward) {
            return tree;
        }
    }
    Tree { termination: Termination::MaxDepth, ..tree }
}

/// Static HMC: takes so many steps, and accepts the end by the Metropolis rule.
#[inline(always)]
pub(super) fn follow(orbit: &mut impl Orbit, steps: u32, mut chance: impl FnMut(f64) -> bool) -> Tree {
    // Its depth is that of the least tree with so many leaves.
    let (mut tree, mut acceptance) = (Tree { depth: steps.ilog2() + 1, ..Tree::default() }, 0.0);
    while tree.leaves < steps {
        tree.leaves += 1;
        match orbit.extend(true) {
            Leaf::Reached { log_weight, .. } => acceptance = log_weight.exp().min(1.0),
            Leaf::Irreversible => return Tree { termination: Termination::Irreversible, ..tree },
            Leaf::Diverged => return Tree { termination: Termination::Divergence, ..tree },
        }
    }
    if chance(acceptance) {
        orbit.propose_end(true);
        orbit.accept_proposal();
    }
    Tree { acceptance_sum: acceptance * f64::from(steps), ..tree }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Points on a line, with arbitrary weights and an arbitrary rule for turning.
    #[derive(Default)]
    struct Line {
        start: i64,
        ends: [i64; 2],
        newest: [i64; 2],
        stored: [[i64; 2]; 4],
        proposal: i64,
        draw: i64,
    }

    fn log_weight(point: i64) -> f64 {
        (point as f64 * 1.7).sin() * 2.0
    }

    fn has_turned([low, high]: [i64; 2]) -> bool {
        (3 * low + 5 * high).rem_euclid(7) == 0
    }

    impl Orbit for Line {
        fn extend(&mut self, forward: bool) -> Leaf {
            let end = &mut self.ends[usize::from(forward)];
            *end += if forward { 1 } else { -1 };
            self.newest = [*end; 2];
            match *end {
                9 => Leaf::Diverged,
                -9 => Leaf::Irreversible,
                point => Leaf::Reached { log_weight: log_weight(point) - log_weight(self.start), is_whole_step: true },
            }
        }
        fn propose_end(&mut self, forward: bool) {
            self.proposal = self.ends[usize::from(forward)];
        }
        fn accept_proposal(&mut self) {
            self.draw = self.proposal;
        }
        fn store(&mut self, depth: u32) {
            self.stored[depth as usize] = self.newest;
        }
        fn join_stored(&mut self, depth: u32) -> bool {
            let [low, high] = self.stored[depth as usize];
            self.newest = [low.min(self.newest[0]), high.max(self.newest[1])];
            has_turned(self.newest)
        }
        fn join_whole(&mut self, _: bool) -> bool {
            has_turned(self.ends)
        }
    }

    /// The exact distribution of the draw, from every sequence of random choices.
    fn transition_probabilities(start: i64) -> HashMap<i64, f64> {
        let mut probabilities = HashMap::new();
        let mut scripts = vec![Vec::new()];
        while let Some(mut script) = scripts.pop() {
            let mut line = Line { start, ends: [start; 2], draw: start, ..Line::default() };
            let (mut asked, mut probability) = (0, 1.0);
            build_tree(&mut line, 3, |yes| {
                if asked == script.len() {
                    scripts.push([&script[..], &[false]].concat());
                    script.push(true);
                }
                asked += 1;
                probability *= if script[asked - 1] { yes } else { 1.0 - yes };
                script[asked - 1]
            });
            *probabilities.entry(line.draw).or_default() += probability;
        }
        probabilities
    }

    #[test]
    fn doubling_satisfies_detailed_balance_exactly() {
        let rows: HashMap<i64, _> = (-8..=8).map(|start| (start, transition_probabilities(start))).collect();
        let flow = |from: i64, to: i64| log_weight(from).exp() * rows[&from].get(&to).unwrap_or(&0.0);
        for from in -8..=8 {
            assert!((rows[&from].values().sum::<f64>() - 1.0).abs() < 1e-12);
            for to in -8..=8 {
                assert!((flow(from, to) - flow(to, from)).abs() < 1e-12, "{from} and {to}");
            }
        }
        assert!(rows.iter().any(|(from, row)| row.keys().any(|to| (to - from).abs() > 3)), "no tree reached depth 3");
    }
}
