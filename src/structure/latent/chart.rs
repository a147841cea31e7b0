//! One block of latent values with its hyperparameters, as a model of its own.
//!
//! With the quadratic `-x'Mx / 2` for the log density of the block and `P = LL'`, its values are
//! `u = mean + L⁻ᵀz` (Osmundsen, Kleppe and Liesenfeld, 2021). Where the quadratic is exact, `z` is
//! standard normal and is integrated out. Elsewhere the true density is still evaluated, so a poor
//! quadratic costs only speed.

use std::sync::Arc;

use priorwise_samplers::density::chart::{Chart, ChartView};
use priorwise_samplers::{Block, Evaluator, LogDensity, Space, Support, Weights};

use super::analysis::Analysis;
use super::assembly::{Assembly, Column};
use super::form::{Entry, Form};
use super::matrix::Matrix;
use super::view::View;
use crate::compiler::routine::Routine;
use crate::math::sparse::{Elimination, Pattern};
use crate::text::listing;

/// What a chart does with a latent parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    /// Its whitened values are parameters of the chart.
    Whitened,
    Integrated,
    /// Its whitened values stay as they are, so it follows the others.
    Carried,
    /// It is outside the block.
    Held,
}

/// A block, before its factor is laid out.
pub(super) struct Design {
    /// For each latent parameter.
    pub treatments: Vec<Treatment>,
    pub hyperparameters: Vec<usize>,
    pub elimination: Elimination,
}

pub(super) struct LatentChart {
    pub analysis: Arc<Analysis>,
    pub space: Space,
    pub whole: Block,
    block: Block,
    treatments: Vec<Treatment>,
    pub pattern: Pattern,
    pub assembly: Assembly,
    /// Whether some latent values are integrated out. The density then reads only those of the dense block.
    pub is_marginal: bool,
    /// For each hyperparameter's coordinate: its index in the chart's position, and among the standard coordinates.
    pub hyperparameters: Vec<(usize, usize)>,
    /// For each whitened value: its index in the chart's position, and its position in the factor.
    pub whitened: Vec<(u32, u32)>,
    /// For each latent value of the block that is a coordinate of it: the standard coordinate, and the position.
    pub members: Vec<(u32, u32)>,
    /// How many of those come first because the density reads them.
    pub read: usize,
    /// For the others: the standard coordinate, and its form with positions for columns.
    pub replaced: (Vec<u32>, Form),
    /// The density, less what the factor gives.
    pub density: Routine,
    pub by_monomials: Routine,
    /// The curvatures and then the slopes of the predictors, for a marginal density to take out again.
    pub approximation: Vec<f64>,
    /// The inputs of the [`Gains`](super::gains::Gains).
    pub gains: Vec<f64>,
}

impl LatentChart {
    /// With `is_complete`, it claims the block of all parameters.
    pub fn new(analysis: Arc<Analysis>, matrix: &Matrix, design: Design, is_complete: bool) -> Self {
        let Design { treatments, hyperparameters: own, elimination } = design;
        let (parameters, (pattern, slots)) = (analysis.space.parameters(), Pattern::new(&elimination));
        let is_marginal = treatments.contains(&Treatment::Integrated);
        let (mut positions, last) = (pattern.positions.iter().copied(), pattern.dense.end as u32);
        let each = analysis
            .latent
            .iter()
            .zip(&treatments)
            .flat_map(|(latent, &treatment)| latent.columns.clone().map(move |_| treatment));
        let column = |(treatment, coordinate): (Treatment, usize)| match treatment {
            Treatment::Held => Column::Held(coordinate as u32),
            _ => Column::Inside(positions.next().unwrap_or(last)),
        };
        let columns: Vec<Column> = each.clone().zip(analysis.column_coordinates()).map(column).collect();
        let position =
            |column: usize| if let Some(&Column::Inside(position)) = columns.get(column) { position } else { last };

        let (mut space, mut hyperparameters, mut whitened) = (Space::new(), Vec::new(), Vec::new());
        let (mut moved, mut read_inputs) = (own.clone(), Vec::new());
        let mut latent = analysis.latent.iter().zip(&treatments).peekable();
        for (index, parameter) in parameters.iter().enumerate() {
            let (start, mut support) = (space.dimension(), parameter.support);
            match latent.next_if(|it| it.0.parameter == index) {
                Some((latent, &treatment)) => {
                    moved.extend((treatment != Treatment::Held).then_some(index));
                    read_inputs.extend(
                        matches!(treatment, Treatment::Whitened | Treatment::Carried)
                            .then_some(analysis.coordinates[index]),
                    );
                    if treatment != Treatment::Whitened {
                        continue;
                    }
                    whitened.extend((start as u32..).zip(latent.columns.clone().map(position)));
                    support = Support::Real;
                }
                None if own.binary_search(&index).is_ok() => {
                    hyperparameters.extend((start..).zip(parameter.unconstrained.clone()))
                }
                None => continue,
            }
            space = space.with(&parameter.name, parameter.dimensions(), support);
        }
        moved.sort_unstable();
        let moving = own.iter().filter(|&&index| !parameters[index].unconstrained.is_empty());
        let inputs: Vec<_> = moving.map(|&index| analysis.coordinates[index]).collect();

        let (replacements, coordinates): (_, Vec<usize>) =
            (&analysis.replacements, analysis.column_coordinates().collect());
        let is_member = |&(column, treatment): &(usize, Treatment)| {
            treatment != Treatment::Held && replacements.replaced.binary_search(&(column as u32)).is_err()
        };
        let mut members: Vec<_> = each.enumerate().filter(is_member).collect();
        members.sort_by_key(|member| member.1 == Treatment::Integrated);
        let mut originals = Form::default();
        for row in replacements.originals.rows() {
            originals.push(row.iter().map(|entry| Entry { column: position(entry.column as usize), ..*entry }));
        }
        Self {
            whole: Block::whole(&space),
            block: if is_complete { Block::whole(&analysis.space) } else { Block::of(&analysis.space, moved) },
            assembly: Assembly::new(&matrix.keys, &columns, &slots, last),
            read: members.iter().filter(|member| member.1 != Treatment::Integrated).count(),
            members: members.iter().map(|&(column, _)| (coordinates[column] as u32, position(column))).collect(),
            replaced: (
                replacements.replaced.iter().map(|&column| coordinates[column as usize] as u32).collect(),
                originals,
            ),
            density: Routine::gradient(
                if is_marginal { analysis.rest } else { analysis.total },
                [&inputs[..], &read_inputs].concat(),
            ),
            by_monomials: Routine::gradient(
                analysis.weighted_monomials,
                inputs.into_iter().chain(analysis.gains.biases).collect(),
            ),
            gains: vec![0.0; analysis.gains.inputs.len()],
            approximation: Vec::new(),
            analysis,
            space,
            treatments,
            pattern,
            is_marginal,
            hyperparameters,
            whitened,
        }
    }

    /// Takes the matrix's values under this approximation of the predictors.
    pub fn set(&mut self, values: &[f64], curvatures: &[f64], slopes: &[f64]) {
        self.assembly.set(values);
        if self.is_marginal {
            self.approximation = [curvatures, slopes].concat();
        }
    }
}

impl LogDensity for LatentChart {
    fn space(&self) -> Space {
        self.space.clone()
    }

    /// The chart does not tell the prior from the likelihood.
    fn log_prior(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn log_likelihood(&self, x: &[f64]) -> f64 {
        let mut position = vec![0.0; self.space.dimension()];
        self.whole.unconstrain(x, &mut position);
        View::new(self).log_density(&position, Weights::POSTERIOR) - self.whole.constrain(&position, &mut x.to_vec())
    }

    fn evaluator(&self) -> Option<Box<dyn Evaluator + '_>> {
        Some(Box::new(View::new(self)))
    }
}

impl Chart for LatentChart {
    fn view(&self) -> Box<dyn ChartView + '_> {
        Box::new(View::new(self))
    }

    fn block(&self) -> &Block {
        &self.block
    }

    fn describe(&self) -> String {
        let those = |(words, wanted): (&str, &[Treatment])| {
            let latent = self.analysis.latent.iter().zip(&self.treatments).filter(|it| wanted.contains(it.1));
            let names: Vec<_> = latent.map(|it| &self.analysis.space.parameters()[it.0.parameter].name).collect();
            (!names.is_empty()).then(|| format!("{} {words}", listing(names.into_iter(), 8)))
        };
        let kinds = [
            ("integrated out", &[Treatment::Integrated][..]),
            ("whitened", &[Treatment::Whitened, Treatment::Carried]),
        ];
        format!("with {}", kinds.into_iter().filter_map(those).collect::<Vec<_>>().join(", and "))
    }
}
