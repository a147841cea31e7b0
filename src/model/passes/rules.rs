//! The algebraic rules for elementwise functions.
//!
//! Negation and subtraction become products with -1, and every scalar factor floats outwards until
//! it meets a sum. Logarithms and reciprocals undo the transforms of bounded parameters, so that a
//! density stays right where the parameter itself has underflowed.

use super::simplify::Simplifier;
use crate::model::graph::{Function, Id, Op};

/// A node as a scalar times the rest. For a scalar node, the factor is a number.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub(super) by: Id,
    pub(super) rest: Id,
    /// Whether a factor of 0 gives 0 even where the rest is not finite.
    pub(super) is_guarded: bool,
}

/// Whether a few such numbers can be multiplied together without overflow or underflow.
pub(super) fn is_moderate(number: f64) -> bool {
    (1e-50..1e50).contains(&number.abs())
}

impl Simplifier {
    pub(super) fn plus(&mut self, a: Id, b: Id) -> Id {
        self.apply(Function::Add, &[a, b])
    }

    pub(super) fn plus_all(&mut self, terms: Vec<Id>) -> Id {
        terms.into_iter().reduce(|sum, term| self.plus(sum, term)).unwrap_or_else(|| self.number(0.0))
    }

    pub(super) fn times(&mut self, a: Id, b: Id) -> Id {
        self.apply(Function::Multiply, &[a, b])
    }

    /// `a * b`, but if guarded then 0 wherever `a` is.
    pub(super) fn weighted(&mut self, a: Id, b: Id, is_guarded: bool) -> Id {
        self.apply(if is_guarded { Function::WEIGH } else { Function::Multiply }, &[a, b])
    }

    pub(super) fn times_number(&mut self, number: f64, x: Id) -> Id {
        let number = self.number(number);
        self.times(number, x)
    }

    pub(super) fn reciprocal(&mut self, x: Id) -> Id {
        let one = self.number(1.0);
        self.apply(Function::Divide, &[one, x])
    }

    pub(super) fn scaled(&self, id: Id) -> Option<Scaled> {
        let guarded = self.applied(Function::WEIGH, id);
        let [by, rest] = guarded.or_else(|| self.applied(Function::Multiply, id))?;
        let is_factor = self.as_number(by).map_or(self.size(by) < self.size(rest), is_moderate);
        is_factor.then_some(Scaled { by, rest, is_guarded: guarded.is_some() })
    }

    pub(super) fn rescale(&mut self, scaled: Scaled, rest: Id) -> Id {
        self.weighted(scaled.by, rest, scaled.is_guarded)
    }

    /// A node as a number times the rest.
    pub(super) fn numbered(&self, id: Id) -> (f64, Id) {
        self.scaled(id).and_then(|scaled| Some((self.as_number(scaled.by)?, scaled.rest))).unwrap_or((1.0, id))
    }

    /// A simpler form of a function whose arguments are not all constant.
    pub(super) fn algebraic(&mut self, function: Function, args: &[Id]) -> Option<Id> {
        match (function, args) {
            (Function::Negate, &[x]) => Some(self.times_number(-1.0, x)),
            (Function::Subtract, &[a, b]) => {
                let negated = self.times_number(-1.0, b);
                Some(self.plus(a, negated))
            }
            (Function::Add | Function::Multiply, &[a, b]) if self.rank(a) > self.rank(b) => {
                Some(self.apply(function, &[b, a]))
            }
            (Function::Add, &[a, b]) => self.simpler_addition(a, b),
            (Function::Multiply, &[a, b]) => self.simpler_multiplication(a, b),
            (Function::WEIGH, &[a, b]) => self.simpler_weighing(a, b),
            (Function::Divide, &[a, b]) => self.simpler_division(a, b),
            (Function::POWER, &[base, exponent]) => self.simpler_power(base, exponent),
            (Function::LN, &[x]) => self.simpler_logarithm(x),
            (Function::LN_1P, &[x]) => self.log_of_complement(x),
            (Function::SQRT, &[x]) => self.applied(Function::EXP, x).map(|[log]| self.exp_of_multiple(0.5, log)),
            (Function::Tail | Function::ABS, &[x]) if self.numbered(x).0 == -1.0 => {
                Some(self.apply(function, &[self.numbered(x).1]))
            }
            (Function::Share, &[x, tail]) if self.numbered(x).0 == -1.0 => {
                Some(self.apply(Function::Rest, &[self.numbered(x).1, tail]))
            }
            (Function::SELECT, &[condition, then, otherwise]) => {
                let fixed = self.as_number(condition).filter(|fixed| !fixed.is_nan())?;
                Some(if fixed != 0.0 { then } else { otherwise })
            }
            _ => None,
        }
    }

    /// The order of the arguments of a sum or a product: scalars first, and then constants.
    fn rank(&self, id: Id) -> (bool, bool, Id) {
        (self.size(id) > 1, !self.is_constant(id), id)
    }

    fn simpler_addition(&mut self, a: Id, b: Id) -> Option<Id> {
        if self.as_number(a) == Some(0.0) {
            return Some(b);
        }
        if let Some([shift, vector]) = self.applied(Function::Add, b)
            && self.size(a).max(self.size(shift)) < self.size(vector)
        {
            let shift = self.plus(a, shift);
            return Some(self.plus(shift, vector));
        }
        let (left, right) = (self.scaled(a)?, self.scaled(b)?);
        let signed = |by: Id| {
            self.as_number(by).map_or_else(|| (self.numbered(by).0, Some(self.numbered(by).1)), |number| (number, None))
        };
        let ((left_number, left_core), (right_number, right_core)) = (signed(left.by), signed(right.by));
        if left_core != right_core || left_number.abs() != right_number.abs() || left.is_guarded != right.is_guarded {
            return None;
        }
        let second = self.times_number(right_number / left_number, right.rest);
        let sum = self.plus(left.rest, second);
        Some(self.rescale(left, sum))
    }

    fn simpler_multiplication(&mut self, a: Id, b: Id) -> Option<Id> {
        match self.as_number(a) {
            Some(1.0) => return Some(b),
            Some(number) if !is_moderate(number) => return None,
            _ => {}
        }
        if a == b {
            if let Some([square]) = self.applied(Function::SQRT, a) {
                return Some(square);
            }
            if let Some([top, root]) = self.applied(Function::Divide, a)
                && let Some([square]) = self.applied(Function::SQRT, root)
            {
                let top = self.times(top, top);
                return Some(self.apply(Function::Divide, &[top, square]));
            }
        }
        let is_factor = self.as_number(a).is_some() || self.size(a) < self.size(b);
        match (self.scaled(a).filter(|_| !is_factor), self.scaled(b)) {
            (_, Some(right)) if is_factor => {
                let by = self.weighted(right.by, a, right.is_guarded);
                Some(self.rescale(Scaled { by, ..right }, right.rest))
            }
            (Some(left), _) => {
                let rest = self.times(left.rest, b);
                Some(self.rescale(left, rest))
            }
            (_, Some(right)) => {
                let rest = self.times(a, right.rest);
                Some(self.rescale(right, rest))
            }
            _ => None,
        }
    }

    fn simpler_weighing(&mut self, weight: Id, x: Id) -> Option<Id> {
        if self.as_number(weight) == Some(0.0) {
            return Some(weight);
        }
        let always = |id, holds: fn(&f64) -> bool| self.values(id).is_some_and(|values| values.iter().all(holds));
        if always(weight, |&weight| weight != 0.0) || always(x, |x| x.is_finite()) {
            return Some(self.times(weight, x));
        }
        let is_factor = self.size(weight) < self.size(x);
        match (self.scaled(weight).filter(|_| !is_factor), self.scaled(x)) {
            (_, Some(right)) if is_factor => {
                let by = self.weighted(weight, right.by, true);
                Some(self.weighted(by, right.rest, true))
            }
            (Some(left), _) => {
                let rest = self.weighted(left.rest, x, true);
                Some(self.weighted(left.by, rest, true))
            }
            (_, Some(right)) if self.is_constant(right.by) => {
                let rest = self.weighted(weight, right.rest, true);
                Some(self.times(right.by, rest))
            }
            _ => None,
        }
    }

    fn simpler_division(&mut self, top: Id, bottom: Id) -> Option<Id> {
        let inverse = if let Some(values) = self.values(bottom) {
            values.iter().all(|x| x.recip().is_normal()).then(|| self.reciprocal(bottom))?
        } else if let Some([log]) = self.applied(Function::EXP, bottom) {
            self.exp_of_multiple(-1.0, log)
        } else if self.size(self.gathered(bottom).map_or(bottom, |(source, _)| source)) < self.size(top) {
            self.reciprocal(bottom)
        } else if let Some(scaled) = self.scaled(bottom).filter(|scaled| !scaled.is_guarded) {
            let rest = self.apply(Function::Divide, &[top, scaled.rest]);
            return Some(self.apply(Function::Divide, &[rest, scaled.by]));
        } else if let Some(scaled) = self.scaled(top) {
            let rest = self.apply(Function::Divide, &[scaled.rest, bottom]);
            return Some(self.rescale(scaled, rest));
        } else if self.size(top) < self.size(bottom) && self.as_number(top) != Some(1.0) {
            self.reciprocal(bottom)
        } else {
            return None;
        };
        Some(self.times(top, inverse))
    }

    fn exp_of_multiple(&mut self, number: f64, log: Id) -> Id {
        let multiple = self.times_number(number, log);
        self.apply(Function::EXP, &[multiple])
    }

    fn simpler_power(&mut self, base: Id, exponent: Id) -> Option<Id> {
        if self.has_known_logarithm(base, 4)
            && (self.as_number(exponent).is_none() || self.applied::<1>(Function::EXP, base).is_some())
        {
            let log = self.apply(Function::LN, &[base]);
            let product = self.times(exponent, log);
            return Some(self.apply(Function::EXP, &[product]));
        }
        let exponent = self.as_number(exponent)?;
        let power = match exponent.abs() {
            0.5 => self.apply(Function::SQRT, &[base]),
            1.0 => base,
            2.0 | 3.0 | 4.0 => {
                let square = self.times(base, base);
                match exponent.abs() {
                    3.0 => self.times(square, base),
                    4.0 => self.times(square, square),
                    _ => square,
                }
            }
            _ => return None,
        };
        Some(if exponent < 0.0 { self.reciprocal(power) } else { power })
    }

    /// Whether a node is positive by its form, and its logarithm simpler than itself.
    fn has_known_logarithm(&self, id: Id, depth: usize) -> bool {
        let node = self.node(id);
        match node.op {
            Op::Map(Function::EXP | Function::LOGISTIC) => true,
            Op::Map(Function::Multiply | Function::Divide | Function::SQRT) | Op::Gather(_) => {
                depth > 0 && node.args().iter().all(|&arg| self.has_known_logarithm(arg, depth - 1))
            }
            _ => self.values(id).is_some_and(|values| values.iter().all(|&x| x > 0.0 && x.is_finite())),
        }
    }

    fn simpler_logarithm(&mut self, x: Id) -> Option<Id> {
        let node = self.node(x).clone();
        match (&node.op, node.args()) {
            (Op::Map(Function::EXP), &[log]) => Some(log),
            (Op::Map(Function::LOGISTIC), &[logit]) => {
                let negated = self.times_number(-1.0, logit);
                Some(self.negative_softplus(negated))
            }
            (Op::Map(Function::SQRT), &[square]) => {
                let log = self.apply(Function::LN, &[square]);
                Some(self.times_number(0.5, log))
            }
            (Op::Map(Function::Add), &[one, rest]) if self.as_number(one) == Some(1.0) => {
                Some(self.apply(Function::LN_1P, &[rest]))
            }
            (Op::Gather(indices), &[source]) => {
                let known = self.logarithms.get(&source).copied();
                let logs = known.unwrap_or_else(|| {
                    self.has_known_logarithm(source, 4).then(|| self.apply(Function::LN, &[source]))
                });
                self.logarithms.insert(source, logs);
                Some(self.pick(logs?, indices.clone()))
            }
            _ if !self.has_known_logarithm(x, 4) => None,
            (&Op::Map(function), &[a, b]) => {
                let logs = [a, b].map(|factor| self.apply(Function::LN, &[factor]));
                Some(self.apply(if function == Function::Divide { Function::Subtract } else { Function::Add }, &logs))
            }
            _ => None,
        }
    }

    /// `ln(1 + x)` where `x` is minus a logistic function, or some elements of one.
    fn log_of_complement(&mut self, x: Id) -> Option<Id> {
        let (-1.0, share) = self.numbered(x) else { return None };
        let (source, indices) =
            self.gathered(share).map_or((share, None), |(source, indices)| (source, Some(indices.clone())));
        let [logit] = self.applied(Function::LOGISTIC, source)?;
        let logs = self.negative_softplus(logit);
        Some(indices.map_or(logs, |indices| self.pick(logs, indices)))
    }

    fn negative_softplus(&mut self, x: Id) -> Id {
        let softplus = self.apply(Function::SOFTPLUS, &[x]);
        self.times_number(-1.0, softplus)
    }
}
