//! The distributions of a state-space model: that of its data, and those of its states and gaps given the data.

use std::sync::Arc;

use fearless_simd::Level;
use nalgebra::{DMatrix, DVector};
use priorwise_samplers::error::check_fits;
use priorwise_samplers::random::fill_normal;
use priorwise_samplers::{Shape, Stream, Support};

use crate::compiler::graph::{Arguments, Gradients, Primitive};
use crate::distributions::Domain;
use crate::error::{Error, Result};
use crate::math::kalman::{Kalman, Parts};
use crate::model::Expr;
use crate::model::joint::{Event, Extent, Joint, Rank, Rule};

const CERTAIN: &str = "a value of the state space is certain given those before it, or rounding has lost its variance; \
    add noise, or make the first sds smaller";

#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// The values that are not missing.
    Known,
    States,
    Completed,
}

/// Its arguments are the [`Parts`], with a variance and a mean for every value, known or not, and then the sds that
/// those came from.
pub(super) struct Filtered {
    subject: Subject,
    y: Vec<Option<f64>>,
    shape: Shape,
    /// The steps that have a design of their own, or 1.
    designed: usize,
    /// For each observation of the filter, its place in `y`.
    cells: Vec<usize>,
    kalman: Arc<Kalman>,
}

/// The design's column for a value of `y`.
fn column(cell: usize, steps: usize, designed: usize) -> usize {
    cell % designed + designed * (cell / steps)
}

/// A matrix whose product with its transpose is this covariance, which may be singular.
fn root(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    // In units of each state's sd, so that a small one is not lost in the rounding of the others.
    let sds = covariance.diagonal().map(|it| it.sqrt().max(f64::MIN_POSITIVE.sqrt()));
    let eigen = covariance.map_with_location(|row, column, it| it / sds[row] / sds[column]).symmetric_eigen();
    eigen.eigenvectors.map_with_location(|row, column, it| sds[row] * it * eigen.eigenvalues[column].max(0.0).sqrt())
}

impl Filtered {
    pub fn new(subject: Subject, y: Vec<Option<f64>>, shape: Shape, designed: usize, states: usize) -> Self {
        let steps = shape.rows();
        let by_step = (0..steps).flat_map(|step| (step..y.len()).step_by(steps));
        let cells = Vec::from_iter(by_step.filter(|&cell| y[cell].is_some()));
        let observations = cells.iter().map(|&cell| (cell % steps, column(cell, steps, designed))).collect();
        let kalman = Arc::new(Kalman { states, steps, observations, level: Level::new() });
        Self { subject, y, shape, designed, cells, kalman }
    }

    /// A draw, or without `rng` the mean. A path from the model, plus the smoothed mean for the difference between its
    /// values and the data, is a draw given the data (Durbin and Koopman, 2002).
    fn write(&self, event: Event<'_>, mut rng: Option<&mut Stream>, value: &mut [f64]) -> Result<()> {
        let (given, Kalman { states, steps, .. }) = (Parts::of(|position| event.matrix(position)), &*self.kalman);
        check_fits(self.kalman.scratch_len() as f64, || format!("a filter of {states} states over {steps} steps"))?;
        let mut normal =
            |values: &mut DVector<f64>| rng.iter_mut().for_each(|rng| fill_normal(values.as_mut_slice(), rng));
        let (mut path, mut shock) = (DMatrix::zeros(*states, *steps), DVector::zeros(*states));
        normal(&mut shock);
        path.set_column(0, &(root(&given.covariance) * &shock + &given.mean));
        let of_shocks = root(&given.shocks);
        for step in 1..*steps {
            normal(&mut shock);
            let (before, mut next) = path.columns_range_pair_mut(step - 1, step);
            next.gemv(1.0, &given.transition, &before, 0.0);
            next.gemv(1.0, &of_shocks, &shock, 1.0);
        }
        let mut noise = DVector::zeros(self.y.len());
        normal(&mut noise);
        let seen = |path: &DMatrix<f64>, cell: usize| {
            let signal = given.design.column(column(cell, *steps, self.designed)).dot(&path.column(cell % steps));
            given.values[cell] + signal + given.noise[cell].sqrt() * noise[cell]
        };
        if !matches!(self.subject, Subject::Known) {
            let misses = self
                .cells
                .iter()
                .map(|&cell| (self.y[cell].unwrap_or_default() - seen(&path, cell), given.noise[cell]));
            let ((values, noise), mean): ((Vec<_>, Vec<_>), _) = (misses.unzip(), vec![0.0; *states]);
            let parts = Parts {
                transition: given.transition.as_slice(),
                shocks: given.shocks.as_slice(),
                design: given.design.as_slice(),
                mean: &mean,
                covariance: given.covariance.as_slice(),
                noise: &noise,
                values: &values,
            };
            let mut scratch = vec![0.0; self.kalman.scratch_len()];
            self.kalman.filter(parts, &mut scratch).map_err(|_| Error::invalid(CERTAIN))?;
            let mut shift =
                |step, mean: &[f64]| path.column_mut(step).iter_mut().zip(mean).for_each(|(x, by)| *x += by);
            self.kalman.smooth(parts, &mut scratch, Parts::of(|_| &mut [][..]), Some(&mut shift));
        }
        let values: &mut dyn Iterator<Item = f64> = match self.subject {
            Subject::Known => &mut (0..self.y.len()).filter_map(|cell| self.y[cell].map(|_| seen(&path, cell))),
            Subject::States => &mut (0..path.len()).map(|at| path[(at / steps, at % steps)]),
            Subject::Completed => &mut (0..self.y.len()).map(|cell| self.y[cell].unwrap_or_else(|| seen(&path, cell))),
        };
        value.iter_mut().zip(values).for_each(|(value, own)| *value = own);
        Ok(())
    }
}

impl Joint for Filtered {
    fn name(&self) -> &'static str {
        "StateSpace"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        const REAL: Rule = Rule::Within(Domain::Real);
        &[
            ("transition", Extent::Matrix, REAL),
            ("shocks", Extent::Matrix, REAL),
            ("design", Extent::Matrix, REAL),
            ("first mean", Extent::List, REAL),
            ("first covariance", Extent::Matrix, REAL),
            ("noise", Extent::List, REAL),
            ("mean", Extent::List, REAL),
            ("sds", Extent::List, Rule::Within(Domain::NonNegative)),
        ]
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Real
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        Some(match self.subject {
            Subject::Known => self.cells.len().into(),
            Subject::States => (self.kalman.steps, self.kalman.states).into(),
            Subject::Completed => self.shape,
        })
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        let Subject::Known = self.subject else {
            return Expr::invalid("the states and the gaps of a state space can only be predicted or simulated");
        };
        let known = Vec::from_iter((0..self.y.len()).filter(|&cell| self.y[cell].is_some()));
        let places = Vec::from_iter(self.cells.iter().map(|cell| known.partition_point(|other| other < cell)));
        let [noise, means] = [5, 6].map(|position| arguments[position].gather(&self.cells));
        let arguments = arguments[..5].iter().copied().chain([noise, x.gather(&places) - means]);
        Expr::apply(LogLikelihood(self.kalman.clone()), arguments)
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        self.write(event, Some(rng), value)
    }

    fn mean(&self, event: Event<'_>, mean: &mut [f64]) -> Result<()> {
        self.write(event, None, mean)
    }
}

/// The log likelihood as a node of the graph, whose arguments are the [`Parts`].
struct LogLikelihood(Arc<Kalman>);

impl Primitive for LogLikelihood {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn scratch_len(&self) -> usize {
        self.0.scratch_len()
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String> {
        output[0] = self.0.filter(Parts::of(|position| &arguments[position]), scratch).map_err(|_| CERTAIN)?;
        Ok(())
    }

    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        _: &[f64],
        by: &[f64],
        gradients: Gradients<'_>,
        scratch: &mut [f64],
    ) {
        let mut all: [&mut [f64]; 7] = gradients.split();
        let mut each = all.iter_mut();
        let slopes = Parts::of(|_| each.next().map_or(&mut [][..], |it| &mut **it));
        self.0.smooth(Parts::of(|position| &arguments[position]), scratch, slopes, None);
        all.into_iter().flatten().for_each(|slope| *slope *= by[0]);
    }
}
