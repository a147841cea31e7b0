//! The root of a system of equations by Newton's method, with its gradient by the implicit function theorem.

use nalgebra::DVector;
use priorwise_samplers::Shape;

use crate::compiler::Expr;
use crate::compiler::graph::{Arguments, Dual, Gradients, Primitive, System};

const MOST_UNKNOWNS: usize = 1000;
const MOST_STEPS: usize = 200;
const MOST_HALVINGS: i32 = 50;
/// The relative size of the last step. Newton's method squares the error, so after that step only rounding is left.
const TOLERANCE: f64 = 1e-9;

impl Expr {
    /// The `x` at which `residuals(x)` is 0, found from `guess`, whose shape it has. The function is called once, to be
    /// traced, and may use any value of the model. A point where no root is found is rejected.
    ///
    /// ```
    /// use priorwise::model::*;
    /// let model = Model::build(|m| {
    ///     // The share of a population that an epidemic reaches.
    ///     let r0 = m.param("r0", Uniform::new(1.1, 5.0));
    ///     m.observe("infected", Binomial::new(200, Expr::root(1.0, |z| 1.0 - (-r0 * z).exp() - z)), 159);
    /// })?;
    /// assert!((priorwise::Mle::default().seed(1).fit(&model)?.value("r0")? + 0.205_f64.ln() / 0.795).abs() < 1e-6);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn root<R: Into<Self>>(guess: impl Into<Self>, residuals: impl FnOnce(Self) -> R) -> Self {
        let guess = guess.into();
        let traced = match guess.fault() {
            Some(fault) => Err(fault),
            None if !(1..=MOST_UNKNOWNS).contains(&guess.len()) => {
                Err(format!("there must be 1 to {MOST_UNKNOWNS} unknowns"))
            }
            None => Self::system([guess.len(); 2], Self::from([0.0; 0]).reshape((1, 0)), |x, _| {
                vec![residuals(x.reshape(guess.shape()).labelled(guess.dimensions())).into()]
            }),
        };
        match traced {
            Ok((system, read)) => {
                Self::apply(Root(system, guess.shape()), [read, guess.bare()]).labelled(guess.dimensions())
            }
            Err(reason) => Self::invalid(format!("in a root, {reason}")),
        }
    }
}

/// Its arguments are what the system reads, and the guess.
struct Root(System, Shape);

impl Root {
    fn residuals(&self, x: &DVector<f64>, slots: &mut [Dual]) -> DVector<f64> {
        let mut results = vec![Dual::default(); x.len()];
        slots.iter_mut().zip(x).for_each(|(slot, x)| slot[0] = *x);
        self.0.evaluate(0, slots, &mut results);
        DVector::from_iterator(x.len(), results.iter().map(|result| result[0]))
    }
}

impl Primitive for Root {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(self.1)
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
        let (mut slots, mut x) =
            (self.0.slots(arguments[0].iter().copied()), DVector::from_column_slice(&arguments[1]));
        let (mut residuals, unknowns) = (self.residuals(&x, &mut slots), Vec::from_iter(0..x.len()));
        let (mut sizes, mut last, mut is_quadratic) = (x.abs(), 0.0, false);
        for _ in 0..MOST_STEPS {
            let factor = self.0.jacobian(0, &slots, &unknowns).lu();
            // An exact root needs no step, even if the Jacobian is singular there.
            let step =
                if residuals.iter().all(|&it| it == 0.0) { Some(residuals.clone()) } else { factor.solve(&residuals) };
            let Some(step) = step else { break };
            // A root at 0 has no size of its own.
            let scale =
                x.zip_zip_map(&step, &sizes, |x, step, size| x.abs() + step.abs() + 1e-6 * size + f64::MIN_POSITIVE);
            let norm = |step: &DVector<f64>| step.component_div(&scale).norm();
            // Steps that only halve may be on their way to a far smaller root, or to none.
            is_quadratic |= norm(&step) <= 1e-3 * std::mem::replace(&mut last, norm(&step));
            if is_quadratic && last <= TOLERANCE
                || x.iter().zip(&step).all(|(x, step)| step.abs() <= TOLERANCE * x.abs())
            {
                output.copy_from_slice((x - step).as_slice());
                return Ok(());
            }
            // Deuflhard's test, that the next step would be shorter, does not depend on the units of the equations.
            let shorter = (0..MOST_HALVINGS).map(|halvings| &x - &step * 0.5_f64.powi(halvings)).find_map(|trial| {
                let residuals = self.residuals(&trial, &mut slots);
                (norm(&factor.solve(&residuals)?) < norm(&step)).then_some((trial, residuals))
            });
            let Some(found) = shorter else { break };
            (x, residuals) = found;
            sizes = sizes.zip_map(&x, |size, x| if size == 0.0 { x.abs() } else { size });
        }
        Err("no root was found from the guess".into())
    }

    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        root: &[f64],
        by: &[f64],
        mut gradients: Gradients<'_>,
        _: &mut [f64],
    ) {
        let (Some(gradient), Self(system, _)) = (gradients.get(0), self) else { return };
        let (mut slots, mut weights) = (system.slots(arguments[0].iter().copied()), DVector::from_column_slice(by));
        self.residuals(&DVector::from_column_slice(root), &mut slots);
        if !system.jacobian(0, &slots, &Vec::from_iter(0..root.len())).transpose().lu().solve_mut(&mut weights) {
            weights.fill(f64::NAN);
        }
        let slopes = system.jacobian(0, &slots, &Vec::from_iter((0..system.active.len()).map(|it| system.slot_of(it))));
        system.active.iter().zip(&slopes.tr_mul(&weights)).for_each(|(&position, slope)| gradient[position] = -slope);
    }
}
