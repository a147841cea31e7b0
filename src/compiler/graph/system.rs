//! Functions of a few unknowns that a solver calls many times, with derivatives in forward mode.

use std::array::from_fn;

use nalgebra::DMatrix;

use super::{Body, Function};
use crate::math::{Binary, chain};

/// The derivatives that one evaluation carries. With the value, they fill the widest SIMD register.
pub(crate) const DIRECTIONS: usize = 7;
/// A value, and then its derivative in each direction.
pub(crate) type Dual = [f64; 1 + DIRECTIONS];
/// Times a dual, its derivatives alone.
pub(crate) const SLOPES: Dual = [0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];

#[inline(always)]
pub(crate) fn constant(value: f64) -> Dual {
    from_fn(
        #[inline(always)]
        |k| if k == 0 { value } else { 0.0 },
    )
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub function: Function,
    pub args: [usize; 3],
    pub target: usize,
}

#[derive(Clone)]
pub(crate) struct Part {
    pub instructions: Vec<Instruction>,
    pub outputs: Vec<usize>,
}

impl Part {
    #[inline(always)]
    pub fn run(&self, slots: &mut [Dual]) {
        for &Instruction { function, args, target } in &self.instructions {
            let (a, b, mut result) = (slots[args[0]], slots[args[1]], Dual::default());
            // Every lane has the same formula, so that a dual stays in one register.
            #[expect(clippy::wildcard_enum_match_arm, reason = "`special` has the rest")]
            match function {
                Function::Add => (0..=DIRECTIONS).for_each(|k| result[k] = a[k] + b[k]),
                Function::Subtract => (0..=DIRECTIONS).for_each(|k| result[k] = a[k] - b[k]),
                Function::Negate => (0..=DIRECTIONS).for_each(|k| result[k] = -a[k]),
                Function::Multiply => (0..=DIRECTIONS).for_each(|k| result[k] = a[k] * b[0] + b[k] * SLOPES[k] * a[0]),
                Function::Divide => {
                    let value = a[0] / b[0];
                    (0..=DIRECTIONS).for_each(|k| result[k] = (a[k] - b[k] * SLOPES[k] * value) / b[0]);
                }
                _ => result = special(function, args.map(|slot| &slots[slot])),
            }
            slots[target] = result;
        }
    }
}

/// Some functions, the parts, on shared slots: the unknowns, the values that they read from the model, and their
/// results.
#[derive(Clone)]
pub(crate) struct System {
    unknowns: usize,
    slots: usize,
    parts: Vec<Part>,
    /// The positions of the values that are read and are not data.
    pub active: Vec<usize>,
}

impl System {
    /// Each part has `outputs` of the body's.
    pub fn new(body: &Body, unknowns: usize, outputs: usize, active: Vec<usize>) -> Self {
        let part = |outputs: &[usize]| {
            let (mut is_needed, mut instructions) = (vec![false; body.slots()], Vec::new());
            outputs.iter().for_each(|&slot| is_needed[slot] = true);
            for step in body.steps.iter().rev() {
                if is_needed[step.target as usize] {
                    step.slots().for_each(|slot| is_needed[slot] = true);
                    let args = from_fn(|position| step.slots().nth(position).unwrap_or_default());
                    instructions.push(Instruction { function: step.function, args, target: step.target as usize });
                }
            }
            instructions.reverse();
            Part { instructions, outputs: outputs.to_vec() }
        };
        Self { unknowns, slots: body.slots(), parts: body.next.chunks(outputs).map(part).collect(), active }
    }

    pub fn part(&self, part: usize) -> &Part {
        &self.parts[part]
    }

    pub fn slot_count(&self) -> usize {
        self.slots
    }

    /// Writes these values of the model to their slots, with no derivatives.
    pub fn read(&self, values: impl Iterator<Item = f64>, slots: &mut [Dual]) {
        slots[self.unknowns..].iter_mut().zip(values).for_each(|(slot, value)| *slot = constant(value));
    }

    /// New slots, which have [`read`](Self::read) these values.
    pub fn slots(&self, values: impl Iterator<Item = f64>) -> Vec<Dual> {
        let mut slots = vec![Dual::default(); self.slots];
        self.read(values, &mut slots);
        slots
    }

    /// The slot of the active value at this position among them.
    pub fn slot_of(&self, position: usize) -> usize {
        self.unknowns + self.active[position]
    }

    /// For each function of a part that jumps or has a kink, the two slots that it compares, or one that it compares
    /// with 0.
    pub fn comparisons(&self, part: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let compares = [Function::LESS, Function::ABS, Function::Binary(Binary::Min), Function::Binary(Binary::Max)];
        let instructions = self.parts[part].instructions.iter().filter(move |it| compares.contains(&it.function));
        instructions.map(|it| (it.args[0], (it.function.arity() > 1).then_some(it.args[1])))
    }

    /// Writes a part's results for the unknowns in the first slots.
    #[inline(always)]
    pub fn evaluate(&self, part: usize, slots: &mut [Dual], results: &mut [Dual]) {
        let part = &self.parts[part];
        part.run(slots);
        // A result may be finite though a value on its way is not, as `1 / (1 + k / y)` is at 0.
        if !part.outputs.iter().flat_map(|&slot| &slots[slot]).sum::<f64>().is_finite() {
            for &Instruction { function, args, target } in &part.instructions {
                slots[target] = special(function, args.map(|slot| &slots[slot]));
            }
        }
        results.iter_mut().zip(&part.outputs).for_each(|(result, &slot)| *result = slots[slot]);
    }

    /// The derivatives of a part's results by the slots `by`, at the values in `slots`.
    pub fn jacobian(&self, part: usize, slots: &[Dual], by: &[usize]) -> DMatrix<f64> {
        let mut results = vec![Dual::default(); self.parts[part].outputs.len()];
        let mut jacobian = DMatrix::zeros(results.len(), by.len());
        for (pass, by) in by.chunks(DIRECTIONS).enumerate() {
            let mut slots = Vec::from_iter(slots.iter().map(|slot| constant(slot[0])));
            by.iter().zip(1..).for_each(|(&slot, direction)| slots[slot][direction] = 1.0);
            self.evaluate(part, &mut slots, &mut results);
            for (row, direction) in (0..results.len()).flat_map(|row| (0..by.len()).map(move |it| (row, it))) {
                jacobian[(row, pass * DIRECTIONS + direction)] = results[row][direction + 1];
            }
        }
        jacobian
    }
}

/// A slope that is infinite or undefined has no effect in a direction that does not move its argument.
fn special(function: Function, args: [&Dual; 3]) -> Dual {
    let [a, b, c] = args.map(|arg| arg[0]);
    let value = function.value(|position| args[position][0]);
    #[expect(clippy::wildcard_enum_match_arm, reason = "only the passes make the rest")]
    let slopes = match function {
        Function::Add => [1.0, 1.0, 0.0],
        Function::Subtract => [1.0, -1.0, 0.0],
        Function::Multiply => [b, a, 0.0],
        Function::Divide => [b.recip(), -value / b, 0.0],
        Function::Negate => [-1.0, 0.0, 0.0],
        Function::Unary(function) => [function.derivative(a, value), 0.0, 0.0],
        Function::Binary(function) => {
            let [by_a, by_b] = function.derivatives(a, b, value);
            [by_a, by_b, 0.0]
        }
        Function::Ternary(function) => function.derivatives(a, b, c, value),
        Function::Max => [0.0; 3],
        other => unreachable!("tracing makes no {other:?}"),
    };
    let mut result = Dual::default();
    for (slope, arg) in slopes.into_iter().zip(args).take(function.arity()) {
        result = from_fn(|k| result[k] + chain(slope, arg[k]));
    }
    result[0] = value;
    result
}
