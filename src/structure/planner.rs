//! The Gibbs planner: from the form of a model's graph to an update for each parameter.
//!
//! No rule names a pair of distributions, except that for covariance matrices. A conditional is
//! conjugate if its terms are quadratic in the parameter, or linear in the sufficient statistics of
//! a family with the parameter's own support. Its parameters are then derivatives of those terms,
//! so the families' log densities are the only formulas involved.

use std::collections::BTreeSet;

use priorwise_samplers::gibbs::MOST_SLICED;
use priorwise_samplers::hooks::CoordinateAscent;
use priorwise_samplers::kernel::Update;
use priorwise_samplers::{Block, Enumerate, Nuts, Slice};

use super::ascent::Ascent;
use super::colouring::Colouring;
use super::covariance::Covariance;
use super::family::Conjugate;
use super::gaussian::{Gaussian, Group};
use super::paths::Paths;
use super::slice::Slices;
use super::table::{Enumeration, MOST_STATES, states};
use super::update::{Planned, Rule};
use crate::model::Model;
use crate::model::terms::{Density, analyse};

impl Model {
    /// Updates for the parameters at these positions.
    pub(super) fn plan(&self, parameters: &[usize]) -> Vec<Update<'_>> {
        let is_standard = self.unconstrained.has_standard_transforms();
        // A block of the whole model moves in the model's own coordinates, which these updates do not know.
        if !is_standard && self.space.parameters().len() == 1 {
            return Vec::new();
        }
        analyse(self, |density| {
            let mut planner = Planner::new(density, parameters.iter().copied());
            // Labels start at random and go last, so that no component of a mixture starts out empty.
            planner.plan_gaussians();
            planner.plan_conjugates();
            planner.plan_continuous(is_standard);
            planner.plan_integers();
            planner.plan
        })
    }

    /// Whether every continuous parameter has an exact draw, given all else.
    pub(super) fn is_conjugate(&self) -> bool {
        analyse(self, |density| {
            let mut planner = Planner::new(density, 0..self.space.parameters().len());
            planner.plan_gaussians();
            planner.plan_conjugates();
            planner.remaining(false).is_empty()
        })
    }

    pub(super) fn ascent(&self) -> Option<Box<dyn CoordinateAscent>> {
        let mut ascent = analyse(self, Ascent::find)?;
        ascent.survives_trial().then(|| Box::new(ascent) as _)
    }
}

struct Planner<'a> {
    density: &'a Density<'a>,
    /// The parameters that have no update yet.
    left: BTreeSet<usize>,
    plan: Vec<Update<'static>>,
}

impl<'a> Planner<'a> {
    fn new(density: &'a Density<'a>, parameters: impl Iterator<Item = usize>) -> Self {
        let moves = |&index: &usize| !density.parameter(index).unconstrained.is_empty();
        Self { density, left: parameters.filter(moves).collect(), plan: Vec::new() }
    }

    fn add(&mut self, parameters: &[usize], sampler: impl priorwise_samplers::Sampler + 'static) {
        let sorted: BTreeSet<usize> = parameters.iter().copied().collect();
        sorted.iter().for_each(|index| _ = self.left.remove(index));
        self.plan.push(Update::new(Block::of(&self.density.model.space, sorted), sampler));
    }

    fn add_rule(&mut self, parameters: &[usize], rule: impl Rule + 'static) {
        self.add(parameters, Planned(Box::new(rule)));
    }

    fn add_slices(&mut self, index: usize) {
        let parameter = self.density.parameter(index).clone();
        match parameter.support.is_elementwise() {
            true => self.add_rule(&[index], Slices { parameter, passes: Colouring::of(self.density, index) }),
            false => self.add(&[index], Slice::default()),
        }
    }

    fn remaining(&self, is_discrete: bool) -> Vec<usize> {
        self.left
            .iter()
            .copied()
            .filter(|&it| self.density.parameter(it).support.is_discrete() == is_discrete)
            .collect()
    }

    /// The remaining parameters of one kind, in sets that share no term with one another.
    fn components(&self, is_discrete: bool) -> Vec<Vec<usize>> {
        let (mut unseen, mut components) = (BTreeSet::from_iter(self.remaining(is_discrete)), Vec::new());
        while let Some(first) = unseen.pop_first() {
            let (mut component, mut visited) = (vec![first], 0);
            while let Some(&index) = component.get(visited).filter(|_| !unseen.is_empty()) {
                component.extend(self.density.neighbours(index).into_iter().filter(|other| unseen.remove(other)));
                visited += 1;
            }
            components.push(component);
        }
        components
    }

    fn plan_gaussians(&mut self) {
        let density = self.density;
        for group in Group::find_all(density, &self.remaining(false)) {
            let near: BTreeSet<usize> = group.parameters.iter().flat_map(|&index| density.neighbours(index)).collect();
            let switched = |&index: &usize| Some((index, group.switched_by(density, index)?));
            let indicators: Vec<_> = near.iter().filter(|it| self.left.contains(it)).filter_map(switched).collect();
            let all: Vec<usize> = group.parameters.iter().copied().chain(indicators.iter().map(|it| it.0)).collect();
            self.add_rule(&all, Gaussian::new(density, &group, &indicators));
        }
    }

    fn plan_conjugates(&mut self) {
        for index in self.remaining(false) {
            if let Some(rule) = Conjugate::find(self.density, index) {
                self.add_rule(&[index], rule);
            } else if let Some(rule) = Covariance::find(self.density, index) {
                self.add_rule(&[index], rule);
            }
        }
    }

    fn plan_continuous(&mut self, is_standard: bool) {
        let (density, mut hamiltonian) = (self.density, Vec::new());
        for component in self.components(false) {
            let dimension: usize = component.iter().map(|&index| density.parameter(index).unconstrained.len()).sum();
            let is_independent = matches!(component[..], [only]
                if density.parameter(only).support.is_elementwise() && by_sites(density, only));
            // Where a bound depends on another parameter, trajectories would leave the support and diverge.
            match !is_standard || is_independent || dimension <= MOST_SLICED {
                true => component.into_iter().for_each(|index| self.add_slices(index)),
                false => hamiltonian.extend(component),
            }
        }
        if !hamiltonian.is_empty() {
            self.add(&hamiltonian, Nuts::default());
        }
    }

    fn plan_integers(&mut self) {
        let density = self.density;
        for index in self.remaining(true) {
            Paths::find(density, index).into_iter().for_each(|rule| self.add_rule(&[index], rule));
        }
        for component in self.components(true) {
            let of_one =
                |&index: &usize| states(density.parameter(index)).powf(density.parameter(index).shape.len() as f64);
            let is_coupled = component.len() > 1 || !by_sites(density, component[0]);
            // Single updates are trapped where zeros tie integers together, so join them if that is cheap.
            if is_coupled && component.iter().map(of_one).product::<f64>() <= MOST_STATES {
                self.add(&component, Enumerate);
                continue;
            }
            for index in component {
                match Enumeration::find(density, index) {
                    Some(rule) => self.add_rule(&[index], rule),
                    None => self.add_slices(index),
                }
            }
        }
    }
}

/// Whether all elements of a parameter can be updated in one pass.
fn by_sites(density: &Density<'_>, index: usize) -> bool {
    density.sites(&density.touching(&[index]), index).is_some()
}
