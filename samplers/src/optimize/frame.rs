//! Local coordinates in which a function has unit curvature, found by repeated differencing.
//!
//! A Hessian taken along the axes loses as many digits as its condition number has. Taken again
//! along its own rescaled eigenvectors, it loses none.

use nalgebra::{DMatrix, DVector, DVectorView, SymmetricEigen};

use super::probe::{negligible, reach};
use super::{Objective, rounding};
use crate::adapt::eigen;

const MOST_PASSES: usize = 5;
/// A direction this many times longer than the axes is flat to working precision.
const LONGEST_DIRECTION: f64 = 1e7;
/// The range of the eigenvalues of minus the Hessian at a smooth peak, once [`reach`] has scaled each direction.
const WELL_SCALED: std::ops::Range<f64> = 0.02..20.0;

/// The map from `local` to `centre + axes * rotation * local`. Coordinates with no axis stay fixed.
#[derive(Clone)]
pub(super) struct Frame {
    pub centre: Vec<f64>,
    /// Each moving coordinate, and its scale.
    pub axes: Vec<(usize, f64)>,
    pub rotation: Option<DMatrix<f64>>,
    /// See [`Maximum::grain`](super::Maximum::grain).
    pub grain: f64,
}

/// What the curvature at a frame's centre turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Curvature {
    /// Minus the Hessian is positive definite, and is now the identity in the frame's coordinates.
    Whitened,
    /// The function is flat or convex along this direction of the frame.
    Lacking(usize),
    /// It could not be measured.
    Unknown,
}

impl Frame {
    pub fn position(&self, local: &[f64]) -> Vec<f64> {
        let mut position = self.centre.clone();
        self.place(local, &mut DVector::zeros(local.len()), &mut position);
        position
    }

    fn place(&self, local: &[f64], rotated: &mut DVector<f64>, position: &mut [f64]) {
        match &self.rotation {
            Some(rotation) => rotated.gemv(1.0, rotation, &DVectorView::from(local), 0.0),
            None => rotated.copy_from_slice(local),
        }
        for (&(index, scale), offset) in self.axes.iter().zip(rotated.iter()) {
            position[index] = self.centre[index] + scale * offset;
        }
    }

    /// The frame's directions, as columns.
    pub fn directions(&self) -> DMatrix<f64> {
        let mut directions = DMatrix::zeros(self.centre.len(), self.axes.len());
        for (row, &(index, scale)) in self.axes.iter().enumerate() {
            match &self.rotation {
                Some(rotation) => directions.set_row(index, &(rotation.row(row) * scale)),
                None => directions[(index, row)] = scale,
            }
        }
        directions
    }

    pub fn view<'a>(&'a self, objective: &'a mut dyn Objective) -> Framed<'a> {
        let (position, gradient) = (self.centre.clone(), vec![0.0; self.centre.len()]);
        let size = self.axes.len();
        Framed { objective, frame: self, position, gradient, rotated: DVector::zeros(size), moved: vec![0.0; size] }
    }

    fn rotate(&mut self, by: DMatrix<f64>) {
        self.rotation = Some(match &self.rotation {
            Some(rotation) => rotation * by,
            None => by,
        });
    }

    /// Gives `length` to each direction that is flat to working precision, and returns one of them.
    pub fn shorten_flat_directions(&mut self, length: f64) -> Option<usize> {
        let directions = self.rotation.as_mut()?.column_iter_mut().enumerate();
        directions.filter(|(_, direction)| direction.amax() > LONGEST_DIRECTION).fold(
            None,
            |_, (index, mut direction)| {
                direction *= length / direction.amax();
                Some(index)
            },
        )
    }

    /// Turns and stretches the frame until the curvature is the identity, if it can be.
    pub fn whiten(&mut self, objective: &mut dyn Objective, value: f64) -> Curvature {
        let size = self.axes.len();
        let mut verdict = Curvature::Unknown;
        for _ in 0..MOST_PASSES {
            let curvature = self.view(objective).curvature(value);
            let Some(SymmetricEigen { eigenvalues, mut eigenvectors }) = eigen(curvature.clone()) else { break };
            if eigenvalues.iter().all(|eigenvalue| WELL_SCALED.contains(eigenvalue)) {
                let Some(root) = inverse_root(curvature) else { break };
                self.rotate(root);
                // Second differences of values are coarse enough to be worth taking again.
                if !objective.has_exact_gradient() && eigenvalues.min() < 0.2 {
                    let Some(root) = inverse_root(self.view(objective).curvature(value)) else { break };
                    self.rotate(root);
                }
                return Curvature::Whitened;
            }
            let mut view = self.view(objective);
            let mut local = DVector::zeros(size);
            for (mut direction, eigenvalue) in eigenvectors.column_iter_mut().zip(eigenvalues.iter()) {
                let guess = eigenvalue.abs().max(1e-8).sqrt().recip();
                let mut rise = |distance| {
                    local.axpy(distance, &direction, 0.0);
                    view.value(local.as_slice()) - value
                };
                direction *= reach(&mut rise, guess, negligible(value)).reach.min(1e4);
            }
            self.rotate(eigenvectors);
            let (weakest, least) = eigenvalues.argmin();
            verdict = if least < WELL_SCALED.start { Curvature::Lacking(weakest) } else { Curvature::Unknown };
            if let Some(flat) = self.shorten_flat_directions(2.0 * LONGEST_DIRECTION) {
                return Curvature::Lacking(flat);
            }
        }
        verdict
    }
}

/// The step of a central difference, in sds. Its rounding error goes as `grain / step`, and its bias as `step^2`.
pub fn central_step(grain: f64) -> f64 {
    grain.cbrt().clamp(1e-3, 0.25)
}

/// `R` with `R R' = precision^-1`, if `precision` is positive definite.
pub(crate) fn inverse_root(precision: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let identity = DMatrix::identity(precision.nrows(), precision.nrows());
    let inverse = precision.cholesky()?.l_dirty().solve_lower_triangular(&identity)?;
    inverse.iter().all(|element| element.is_finite()).then(|| inverse.transpose())
}

/// An objective in the local coordinates of a [`Frame`].
pub(super) struct Framed<'a> {
    objective: &'a mut dyn Objective,
    frame: &'a Frame,
    position: Vec<f64>,
    gradient: Vec<f64>,
    rotated: DVector<f64>,
    moved: Vec<f64>,
}

impl Framed<'_> {
    /// Minus the Hessian at the centre, where the objective has `value`.
    fn curvature(&mut self, value: f64) -> DMatrix<f64> {
        let size = self.frame.axes.len();
        let mut curvature = DMatrix::zeros(size, size);
        let mut local = vec![0.0; size];
        if self.objective.has_exact_gradient() {
            let step = central_step(self.frame.grain);
            let mut gradient = DVector::zeros(size);
            for (index, mut column) in curvature.column_iter_mut().enumerate() {
                for step in [step, -step] {
                    local[index] = step;
                    let is_finite = self.gradient(&local, gradient.as_mut_slice()).is_finite();
                    column.axpy(if is_finite { -0.5 / step } else { f64::NAN }, &gradient, 1.0);
                }
                local[index] = 0.0;
            }
            return curvature.symmetric_part();
        }
        let step = (10.0 * rounding(value)).powf(0.25).max(5e-3).max(central_step(self.frame.grain));
        let mut bend = |row: usize, column: usize| {
            let falls = [step, -step].map(|step| {
                (local[row], local[column]) = (step, step);
                value - self.value(&local)
            });
            (local[row], local[column]) = (0.0, 0.0);
            (falls[0] + falls[1]) / (step * step)
        };
        for row in 0..size {
            curvature[(row, row)] = bend(row, row);
            for column in 0..row {
                let cross = 0.5 * (bend(row, column) - curvature[(row, row)] - curvature[(column, column)]);
                (curvature[(row, column)], curvature[(column, row)]) = (cross, cross);
            }
        }
        curvature
    }

    fn differences(&mut self, local: &[f64], gradient: &mut [f64]) -> f64 {
        let value = self.value(local);
        if !value.is_finite() {
            return value;
        }
        let step = (10.0 * rounding(value)).cbrt().max(3e-4).max(self.frame.grain.sqrt());
        let mut moved = std::mem::take(&mut self.moved);
        moved.copy_from_slice(local);
        for (index, slope) in gradient.iter_mut().enumerate() {
            let [ahead, behind] = [step, -step].map(|step| {
                moved[index] = local[index] + step;
                (self.value(&moved) - value) / step
            });
            moved[index] = local[index];
            *slope = match (ahead.is_finite(), behind.is_finite()) {
                (true, true) => 0.5 * (ahead + behind),
                (true, false) => ahead,
                (false, _) => behind,
            };
        }
        self.moved = moved;
        value
    }
}

impl Objective for Framed<'_> {
    fn gradient(&mut self, local: &[f64], gradient: &mut [f64]) -> f64 {
        if !self.objective.has_exact_gradient() {
            return self.differences(local, gradient);
        }
        self.frame.place(local, &mut self.rotated, &mut self.position);
        let value = self.objective.gradient(&self.position, &mut self.gradient);
        for (slope, &(index, scale)) in self.rotated.iter_mut().zip(&self.frame.axes) {
            *slope = scale * self.gradient[index];
        }
        match &self.frame.rotation {
            Some(rotation) => {
                let slopes = rotation.column_iter().map(|direction| direction.dot(&self.rotated));
                gradient.iter_mut().zip(slopes).for_each(|(element, slope)| *element = slope);
            }
            None => gradient.copy_from_slice(self.rotated.as_slice()),
        }
        value
    }

    fn value(&mut self, local: &[f64]) -> f64 {
        self.frame.place(local, &mut self.rotated, &mut self.position);
        self.objective.value(&self.position)
    }
}
