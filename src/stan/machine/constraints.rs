//! The tests of a variable's declared constraints.

use priorwise_samplers::Shape;

use super::Machine;
use crate::stan::functions::{cholesky, require_close, require_simplex};
use crate::stan::source::{Outcome, fail};
use crate::stan::syntax::{Constraint, Declaration};
use crate::stan::tape::Tape;
use crate::stan::value::{Number, Value};

fn require_unit(tape: &mut Tape, cells: &[Number], rule: &str) -> Outcome<()> {
    let squares = Vec::from_iter(cells.iter().map(|&cell| tape.multiply(cell, cell)));
    let sum = tape.sum(&squares);
    require_close(tape, [sum, 1.0.into()], rule)
}

/// `x` is one vector or matrix.
fn follow(tape: &mut Tape, constraint: Constraint, x: &Value) -> Outcome<()> {
    use Constraint::*;
    let ([rows, columns], cells, zero) = (x.grid()?, x.cells(), Number::from(0.0));
    let each_row = || (0..rows).map(|row| Vec::from_iter(cells.iter().skip(row).step_by(rows).copied()));
    let each_column = || cells.chunks(rows.max(1)).map(<[Number]>::to_vec);
    match constraint {
        None => Ok(()),
        Ordered | PositiveOrdered => {
            let all = Vec::from_iter(
                (constraint == PositiveOrdered).then_some(zero).into_iter().chain(cells.iter().copied()),
            );
            all.windows(2).try_for_each(|it| tape.require([it[0], it[1]], |a, b| format!("{b} must be above {a}")))
        }
        Simplex | Stochastic { by_row: false } => each_column().try_for_each(|it| require_simplex(tape, &it)),
        Stochastic { by_row: true } => each_row().try_for_each(|it| require_simplex(tape, &it)),
        UnitVector => require_unit(tape, cells, "its length must be 1"),
        SumToZero => each_column().chain(each_row().filter(|_| x.extents().len() == 2)).try_for_each(|line| {
            let sum = tape.sum(&line);
            require_close(tape, [sum, zero], "its sum must be 0")
        }),
        CholeskyCorrelation | CholeskyCovariance => each_row().enumerate().try_for_each(|(row, own)| {
            if row < columns {
                tape.require([f64::MIN_POSITIVE.into(), own[row]], |_, it| {
                    format!("its diagonal must be above 0, but holds {it}")
                })?;
            }
            own.iter()
                .skip(row + 1)
                .try_for_each(|&it| require_close(tape, [it, zero], "it must be 0 above its diagonal"))?;
            if constraint == CholeskyCorrelation {
                require_unit(tape, &own, "each row must have the length 1")
            } else {
                Ok(())
            }
        }),
        Correlation | Covariance => {
            let mut diagonal = cells.iter().step_by(rows + 1).filter(|_| constraint == Correlation);
            diagonal.try_for_each(|&it| require_close(tape, [it, 1.0.into()], "its diagonal must be 1"))?;
            cholesky(tape, x).map(drop)
        }
    }
}

impl Machine<'_> {
    /// The lower and upper bounds, each of which must be a scalar or have these extents.
    pub fn bounds_for(&mut self, declaration: &Declaration, extents: &[usize]) -> Outcome<[Option<Value>; 2]> {
        let bounds = self.bounds(&declaration.bounds)?;
        match bounds.iter().flatten().find(|it| !it.is_scalar() && it.extents() != extents) {
            Some(bound) => fail!("{} cannot bound `{}`", bound.describe(), declaration.name),
            None => Ok(bounds),
        }
    }

    pub fn check(&mut self, declaration: &Declaration) -> Outcome<()> {
        self.check_value(declaration, &self.stack[declaration.slot].clone()).map_err(|fault| fault.at(declaration.site))
    }

    fn check_value(&mut self, declaration: &Declaration, value: &Value) -> Outcome<()> {
        let ([lower, upper], name) = (self.bounds_for(declaration, value.extents())?, &declaration.name);
        self.tape.site = declaration.site;
        let label = |at: usize| Shape::of(value.extents()).label(name, at);
        for (at, &cell) in value.cells().iter().enumerate() {
            if let Some(lower) = &lower {
                self.tape.require([lower.spread(at), cell], |bound, it| {
                    format!("`{}` is {it}, but must be at least {bound}", label(at))
                })?;
            }
            if let Some(upper) = &upper {
                self.tape.require([cell, upper.spread(at)], |it, bound| {
                    format!("`{}` is {it}, but must be at most {bound}", label(at))
                })?;
            }
        }
        for cells in value.elements().take_while(|_| declaration.constraint != Constraint::None) {
            let own = Value::new(value.element(), &value.extents()[value.kind().rank..], cells);
            follow(&mut self.tape, declaration.constraint, &own).map_err(|fault| fault.within(name))?;
        }
        Ok(())
    }
}
