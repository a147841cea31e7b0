//! Nodes that repeat one step, as a scan.

use std::collections::BTreeSet;
use std::ops::Range;

use super::plan::Component;
use super::{Lowered, Op};
use crate::compiler::graph::MAX_STATES;
use crate::model::Expr;
use crate::stan::functions::Part;
use crate::stan::value::Number;

/// Fewer steps are as fast written out.
const FEWEST_STEPS: usize = 16;
const LONGEST_STEP: usize = MAX_STATES / 2;

#[derive(Default)]
pub(super) struct Recursion {
    /// The nodes before the first step, as far back as it reads, and then those of the steps.
    nodes: Vec<usize>,
    reach: usize,
    /// For each node of a step, how far back each argument is, unless it comes from outside.
    lags: Vec<Vec<Option<usize>>>,
}

impl Recursion {
    /// Adds those within this range, in order. It looks for one through the middle, and then on each side of that.
    pub fn find(component: &Component<'_>, range: Range<usize>, found: &mut Vec<Self>) {
        let Component { tape, nodes, .. } = *component;
        let (middle, longest) = (range.start.midpoint(range.end), (range.len() / FEWEST_STEPS).min(LONGEST_STEP));
        let of_period = |period: usize| {
            let repeats = |&at: &usize| {
                !matches!(tape.op(nodes[at]), Op::Whole(_) | Op::Law(_, Part::Draw))
                    && tape.group(nodes[at]) == tape.group(nodes[at + period])
                    && component.lags(at).eq(component.lags(at + period))
            };
            let start = middle - (range.start..middle).rev().take_while(repeats).count();
            let steps = (middle - start + (middle..range.end - period).take_while(repeats).count()) / period + 1;
            let lags = |at: usize| Vec::from_iter(component.lags(start + at));
            let lags: Vec<_> = (steps >= FEWEST_STEPS).then(|| (0..period).map(lags).collect())?;
            let behind = lags
                .iter()
                .enumerate()
                .flat_map(|(at, own)| own.iter().flatten().map(move |lag| lag.saturating_sub(at)));
            let (reach, end) =
                (behind.max().filter(|reach| (1..=LONGEST_STEP).contains(reach))?, start + steps * period);
            Some((start..end, Self { nodes: nodes[start - reach..end].into(), reach, lags }))
        };
        if let Some((own, recursion)) = (1..=longest).find_map(of_period) {
            Self::find(component, range.start..own.start, found);
            found.push(recursion);
            Self::find(component, own.end..range.end, found);
        }
    }

    pub fn reach(&self) -> usize {
        self.reach
    }

    pub fn first(&self) -> usize {
        self.nodes[self.reach]
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - self.reach
    }

    pub fn period(&self) -> usize {
        self.lags.len()
    }

    /// The node at this position of each step.
    pub fn column(&self, position: usize) -> impl Iterator<Item = usize> {
        self.nodes[self.reach + position..].iter().step_by(self.period()).copied()
    }

    /// Over all steps, the node at each position that `is_wanted`. A state is a distance back from the step's start.
    pub fn lower(&self, lowered: &Lowered<'_>, is_wanted: &[bool]) -> Vec<Option<Expr>> {
        let (tape, period) = (lowered.tape, self.period());
        let (mut distances, mut outside) = (BTreeSet::new(), Vec::new());
        for (position, lags) in self.lags.iter().enumerate() {
            for (argument, lag) in lags.iter().enumerate() {
                match lag {
                    Some(lag) => distances.extend((1..=lag.saturating_sub(position)).rev().step_by(period)),
                    None => {
                        let cells = self.column(position).map(|node| tape.arguments_of(node)[argument]);
                        outside.push(lowered.column(&Vec::from_iter(cells)));
                    }
                }
            }
        }
        let read = distances.clone();
        distances.extend((0..period).filter(|&position| is_wanted[position]).map(|position| period - position));
        let distances = Vec::from_iter(distances);
        let state = |distance: usize| distances.partition_point(|&it| it < distance);
        let start = |distance: &usize| match read.contains(distance) {
            true => lowered.column(&[Number::traced(self.nodes[self.reach - distance])]),
            false => 0.0.into(),
        };
        let mut inputs = Vec::from_iter(outside.iter().copied().filter(|it| it.len() > 1));
        inputs.push(vec![0.0; self.len() / period].into());
        let states = Expr::scan_list(&Vec::from_iter(distances.iter().map(start)), &inputs, |states, inputs| {
            let (mut inputs, mut values) = (inputs.iter(), Vec::<Expr>::new());
            let mut outside = outside.iter().map(|it| if it.len() > 1 { inputs.next() } else { Some(it) }.copied());
            for (position, lags) in self.lags.iter().enumerate() {
                let argument = |lag: &Option<usize>| match *lag {
                    Some(lag) if lag <= position => Some(values[position - lag]),
                    Some(lag) => Some(states[state(lag - position)]),
                    None => outside.next().flatten(),
                };
                let arguments = Vec::from_iter(lags.iter().filter_map(argument));
                values.push(tape.op(self.nodes[self.reach + position]).expression(&arguments));
            }
            let next = |&it: &usize| if it <= period { values[period - it] } else { states[state(it - period)] };
            distances.iter().map(next).collect()
        });
        (0..period).map(|position| is_wanted[position].then(|| states[state(period - position)])).collect()
    }
}
