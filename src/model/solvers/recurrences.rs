//! The rates of a differential equation as recurrences for their Taylor coefficients (Jorba and Zou, 2005).
//!
//! A value is steady if it does not change within a step: a parameter, or the branch that a comparison chose. Every
//! other value has a row of coefficients, or is a short sum of rows times steady factors.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::compiler::graph::{FastMap, Function, Instruction, Part, System};
use crate::math::{Binary, Unary};

/// A longer sum gets a row of its own, so that no later sum repeats its terms.
const LONGEST_SUM: usize = 4;

/// A row times the value in a slot, or times 1.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub row: usize,
    pub factor: Option<usize>,
}

/// How a row's coefficient follows from earlier rows, and from lower coefficients of any row.
pub(super) enum Rule {
    Sum(Vec<Term>),
    Product(usize, usize),
    /// With the slot of one over the divisor.
    Quotient {
        dividend: Vec<Term>,
        divisor: usize,
        inverse: usize,
    },
    /// Its derivative is `slope` times that of `argument`.
    Chain {
        argument: usize,
        slope: usize,
    },
}

pub(super) struct Recurrences {
    /// The rates, and the other values that the rules start from. It has the system's slots, and then its own.
    pub start: Part,
    pub slots: usize,
    pub constants: Vec<(usize, f64)>,
    /// The slot of each row. The rows are the states, the time, and one for each rule.
    pub rows: Vec<usize>,
    pub rules: Vec<Rule>,
    pub rates: Vec<Vec<Term>>,
    /// Rows at whose zeros the rates change their form, which no state's series foretells. Those that are marked do so
    /// gradually, as the argument of a logistic function does.
    pub thresholds: Vec<(usize, bool)>,
}

struct Lowering {
    made: Recurrences,
    /// For each slot. That of a steady value is empty.
    sums: Vec<Vec<Term>>,
    known: FastMap<(Function, [usize; 2]), usize>,
}

impl Recurrences {
    /// `None` if the rates hold a function that has no recurrence here.
    pub fn of(system: &System, states: usize) -> Option<Self> {
        let (Part { instructions, outputs }, rows) = (system.part(0), Vec::from_iter(0..=states));
        let mut sums = Vec::from_iter(rows.iter().map(|&row| vec![Term { row, factor: None }]));
        sums.resize(system.slot_count(), Vec::new());
        let start = Part { instructions: Vec::new(), outputs: outputs.clone() };
        let (constants, rules, rates, thresholds) = Default::default();
        let made = Self { start, slots: 0, constants, rows, rules, rates, thresholds };
        let mut lowering = Lowering { made, sums, known: FastMap::default() };
        instructions.iter().try_for_each(|&instruction| lowering.lower(instruction))?;
        let Lowering { made, sums, .. } = lowering;
        Some(Self { slots: sums.len(), rates: outputs.iter().map(|&slot| sums[slot].clone()).collect(), ..made })
    }
}

impl Lowering {
    fn new_slot(&mut self) -> usize {
        self.sums.push(Vec::new());
        self.sums.len() - 1
    }

    fn constant(&mut self, value: f64) -> usize {
        let slot = self.new_slot();
        self.made.constants.push((slot, value));
        slot
    }

    /// A function's value at the start of the step.
    fn steady(&mut self, function: Function, args: &[usize]) -> usize {
        let (args, target) = (std::array::from_fn(|at| args[at % args.len()]), self.new_slot());
        self.made.start.instructions.push(Instruction { function, args, target });
        target
    }

    /// A function with its whole series. Each is made once, which ends the cycle of the sine and the cosine.
    fn varying(&mut self, function: Function, a: usize, b: usize) -> Option<usize> {
        if let Some(&known) = self.known.get(&(function, [a, b])) {
            return Some(known);
        }
        let target = self.new_slot();
        self.lower(Instruction { function, args: [a, b, a], target }).map(|()| target)
    }

    fn set_rule(&mut self, slot: usize, rule: Rule) -> usize {
        let row = self.made.rows.len();
        self.made.rows.push(slot);
        self.made.rules.push(rule);
        self.sums[slot] = vec![Term { row, factor: None }];
        row
    }

    fn row(&mut self, slot: usize) -> usize {
        match self.sums[slot][..] {
            [Term { row, factor: None }] if self.made.rows[row] == slot => row,
            _ => self.set_rule(slot, Rule::Sum(self.sums[slot].clone())),
        }
    }

    /// A row that is the slot's series but for its constant term.
    fn change(&mut self, slot: usize) -> usize {
        if let [Term { row, factor: None }] = self.sums[slot][..] { row } else { self.row(slot) }
    }

    /// Adds `source` times `factor` to the sum of `target`.
    fn add(&mut self, target: usize, source: usize, factor: Option<usize>) {
        if self.sums[source].len() > LONGEST_SUM {
            self.row(source);
        }
        for term in self.sums[source].clone() {
            let factor = term.factor.zip(factor).map(|(a, b)| self.steady(Function::Multiply, &[a, b])).or(factor);
            self.sums[target].push(Term { factor: factor.or(term.factor), ..term });
        }
    }

    /// Adds the first branch if `condition` holds, and otherwise the second.
    fn choose(&mut self, target: usize, condition: usize, branches: [usize; 2]) {
        let [zero, one] = [0.0, 1.0].map(|value| self.constant(value));
        for (branch, [a, b]) in branches.into_iter().zip([[one, zero], [zero, one]]) {
            let factor = self.steady(Function::SELECT, &[condition, a, b]);
            self.add(target, branch, Some(factor));
        }
    }

    fn watch(&mut self, slot: usize, is_gradual: bool) {
        let row = self.row(slot);
        self.made.thresholds.push((row, is_gradual));
    }

    fn lower(&mut self, instruction: Instruction) -> Option<()> {
        let Instruction { function, args: [a, b, c], target } = instruction;
        let b = if function.arity() == 1 { a } else { b };
        self.made.start.instructions.push(instruction);
        self.known.insert((function, [a, b]), target);
        let varies = [a, b].map(|arg| !self.sums[arg].is_empty());
        match (function, varies) {
            (Function::SELECT, _) => self.choose(target, a, [b, c]),
            (Function::Ternary(_), _) if !self.sums[c].is_empty() => return None,
            (_, [false, false]) => {}
            (Function::Add, _) => [a, b].into_iter().for_each(|arg| self.add(target, arg, None)),
            (Function::Subtract | Function::Negate, _) => {
                if function == Function::Subtract {
                    self.add(target, a, None);
                }
                let minus = self.constant(-1.0);
                self.add(target, b, Some(minus));
            }
            (Function::Multiply | Function::MULTIPLY_NO_NAN, _) => match varies {
                [false, _] => self.add(target, b, Some(a)),
                [_, false] => self.add(target, a, Some(b)),
                _ => {
                    let rule = Rule::Product(self.row(a), self.row(b));
                    self.set_rule(target, rule);
                }
            },
            (Function::Divide, [_, is_varying]) => {
                let one = self.constant(1.0);
                let inverse = self.steady(Function::Divide, &[one, b]);
                if is_varying {
                    let rule = Rule::Quotient { divisor: self.change(b), dividend: self.sums[a].clone(), inverse };
                    self.set_rule(target, rule);
                } else {
                    self.add(target, a, Some(inverse));
                }
            }
            (Function::LESS, _) => {
                let gap = self.varying(Function::Subtract, a, b)?;
                self.watch(gap, false);
            }
            (Function::Binary(Binary::Min | Binary::Max) | Function::ABS, _) => {
                let b = if function == Function::ABS { self.varying(Function::Negate, a, a)? } else { b };
                let is_less = self.varying(Function::LESS, a, b)?;
                self.choose(target, is_less, if function == Function::Binary(Binary::Min) { [a, b] } else { [b, a] });
            }
            (Function::POWER, [true, false]) => self.chain(target, a, |this| {
                let ratio = this.varying(Function::Divide, target, a)?;
                this.varying(Function::Multiply, b, ratio)
            })?,
            (Function::POWER, [false, true]) => self.chain(target, b, |this| {
                let log = this.steady(Function::LN, &[a]);
                this.varying(Function::Multiply, log, target)
            })?,
            (Function::Unary(function), _) => self.chain(target, a, |this| this.slope(function, a, target))?,
            _ => return None,
        }
        Some(())
    }

    /// The slope may be made from `target`, so its rules come later.
    fn chain(&mut self, target: usize, argument: usize, slope: impl FnOnce(&mut Self) -> Option<usize>) -> Option<()> {
        let argument = self.change(argument);
        let place = self.made.rules.len();
        self.set_rule(target, Rule::Sum(Vec::new()));
        let slope = slope(self)?;
        self.made.rules[place] = Rule::Chain { argument, slope: self.row(slope) };
        Some(())
    }

    /// The derivative at `x` of a function whose value is `y`.
    fn slope(&mut self, function: Unary, x: usize, y: usize) -> Option<usize> {
        use Function::{Add, Divide, Multiply, Negate, Subtract};
        use Unary::*;
        if matches!(function, Exp | ExpM1 | Logistic | Tanh | Erf | Erfc) {
            self.watch(x, true);
        }
        let (one, mut of) = (self.constant(1.0), |function, a, b| self.varying(function, a, b));
        match function {
            Exp => Some(y),
            ExpM1 => of(Add, y, one),
            Ln => of(Divide, one, x),
            Ln1p => of(Add, x, one).and_then(|sum| of(Divide, one, sum)),
            Sqrt => of(Add, y, y).and_then(|twice| of(Divide, one, twice)),
            Logistic => of(Subtract, one, y).and_then(|rest| of(Multiply, y, rest)),
            Softplus => of(Function::LOGISTIC, x, x),
            Sin => of(Function::Unary(Cos), x, x),
            Cos => of(Function::Unary(Sin), x, x).and_then(|sine| of(Negate, sine, sine)),
            Sinh => of(Function::Unary(Cosh), x, x),
            Cosh => of(Function::Unary(Sinh), x, x),
            Tan => of(Multiply, y, y).and_then(|square| of(Add, one, square)),
            Tanh => of(Multiply, y, y).and_then(|square| of(Subtract, one, square)),
            Atan => of(Multiply, x, x).and_then(|square| of(Add, one, square)).and_then(|sum| of(Divide, one, sum)),
            Erf | Erfc => {
                let exponent = of(Multiply, x, x).and_then(|square| of(Negate, square, square))?;
                let bell = of(Function::EXP, exponent, exponent)?;
                let height = self.constant(if function == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI });
                self.varying(Multiply, height, bell)
            }
            _ => None,
        }
    }
}
