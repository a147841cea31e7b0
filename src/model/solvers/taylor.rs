//! One explicit step by the Taylor series of the solution and of its sensitivities.
//!
//! The series is in the share of the step. Terms are added until the last two are within the tolerance, and if the
//! highest order does not suffice, the same series gives a shorter step.

use fearless_simd::prelude::*;
use priorwise_samplers::simd::{Aligned, Lanes, splat};

use super::control::{Control, Trial};
use super::recurrences::{Recurrences, Rule, Term};
use crate::compiler::graph::{Dual, SLOPES, constant};

const HIGHEST_ORDER: usize = 16;
/// The last two terms may be this many times the allowed error, since the first that is left out is far smaller.
const SLACK: f64 = 4.0;
/// A function such as the logistic one changes its form while its argument is within about this distance of 0.
const GRADUAL: f64 = 6.0;

type Row = [Dual; HIGHEST_ORDER + 1];

pub(super) struct Taylor<'a> {
    recurrences: &'a Recurrences,
    slots: Aligned,
    rows: Aligned,
    /// The end of the last step, unless `slots` no longer hold the rates there.
    pub evaluated_at: Option<f64>,
    /// The steps that the highest order was not enough for.
    pub shortened: usize,
    /// The start, the unit of time and the order of the last series.
    span: (f64, f64, usize),
}

/// A sum of products of duals `a b`, as the sums of `a b[0]` and of `b a[0]`. Only the first counts for the value.
#[derive(Clone, Copy)]
struct Products<S: Simd>(Lanes<S>, Lanes<S>);

#[inline(always)]
fn get<S: Simd>(simd: S, dual: &Dual) -> Lanes<S> {
    Lanes::load_array_ref(simd, dual)
}

impl<S: Simd> Products<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self(splat(simd, 0.0), splat(simd, 0.0))
    }

    #[inline(always)]
    fn plus(self, weight: f64, a: &Dual, b: &Dual) -> Self {
        let simd = self.0.simd;
        Self(get(simd, a).mul_add(weight * b[0], self.0), get(simd, b).mul_add(weight * a[0], self.1))
    }

    #[inline(always)]
    fn total(self) -> Lanes<S> {
        self.1.mul_add(get(self.0.simd, &SLOPES), self.0)
    }

    #[inline(always)]
    fn of_terms(simd: S, terms: &[Term], rows: &[Row], slots: &[Dual], order: usize) -> Self {
        let mut sum = Self::new(simd);
        for term in terms {
            match term.factor {
                Some(factor) => sum = sum.plus(1.0, &rows[term.row][order], &slots[factor]),
                None => sum.0 += get(simd, &rows[term.row][order]),
            }
        }
        sum
    }
}

impl Rule {
    /// The coefficient of this order in the row `own`.
    #[inline(always)]
    fn coefficient<S: Simd>(&self, simd: S, rows: &[Row], slots: &[Dual], own: usize, order: usize) -> Lanes<S> {
        let mut sum = Products::new(simd);
        match *self {
            Self::Sum(ref terms) => sum = Products::of_terms(simd, terms, rows, slots, order),
            Self::Product(a, b) => {
                for (a, b) in rows[a][..=order].iter().zip(rows[b][..=order].iter().rev()) {
                    sum = sum.plus(1.0, a, b);
                }
            }
            Self::Quotient { ref dividend, divisor, inverse } => {
                for (a, b) in rows[divisor][1..=order].iter().zip(rows[own][..order].iter().rev()) {
                    sum = sum.plus(1.0, a, b);
                }
                let rest = Products::of_terms(simd, dividend, rows, slots, order).total() - sum.total();
                sum = Products::new(simd).plus(1.0, &rest.to_array(), &slots[inverse]);
            }
            Self::Chain { argument, slope } => {
                let (unit, mut weight) = ((order as u32 as f64).recip(), 0.0);
                for (a, b) in rows[argument][1..=order].iter().zip(rows[slope][..order].iter().rev()) {
                    weight += unit;
                    sum = sum.plus(weight, a, b);
                }
            }
        }
        sum.total()
    }
}

/// A series at `share`, and `share` times its derivative there.
#[inline(always)]
fn horner<S: Simd>(simd: S, terms: &[Dual], share: f64) -> [Lanes<S>; 2] {
    let (mut value, mut slope) = (splat(simd, 0.0), splat(simd, 0.0));
    for term in terms.iter().rev() {
        (value, slope) = (value.mul_add(share, get(simd, term)), slope.mul_add(share, value));
    }
    [value, slope * share]
}

/// Whether a threshold's series is so straight up to `share` that it is monotone or keeps its sign. A gradual one must
/// also not leap over 0.
fn is_plain(terms: &[Dual], is_gradual: bool, share: f64) -> bool {
    let (start, linear) = (terms[0][0], terms[1][0] * share);
    let curved = terms.iter().enumerate().skip(2).rfold(0.0, |sum, (k, term)| sum * share + k as f64 * term[0].abs());
    let distance = start.abs() + if is_gradual { GRADUAL } else { 0.0 };
    let is_leap = is_gradual && start * linear < 0.0 && 2.0 * linear.abs() > distance;
    !(is_leap || 2.0 * curved * share * share > distance.max(linear.abs()))
}

impl<'a> Taylor<'a> {
    pub fn new(recurrences: &'a Recurrences) -> Self {
        let zeros = |duals: usize| Aligned::zeros(duals * Dual::default().len());
        let (slots, rows) = (zeros(recurrences.slots), zeros(recurrences.rows.len() * (HIGHEST_ORDER + 1)));
        Self { recurrences, slots, rows, evaluated_at: None, shortened: 0, span: (0.0, 0.0, 0) }
    }

    /// Takes the values that the rates read.
    pub fn restart(&mut self, given: &[Dual]) {
        let slots = self.slots.get_mut().as_chunks_mut().0;
        slots[..given.len()].copy_from_slice(given);
        self.recurrences.constants.iter().for_each(|&(slot, value)| slots[slot] = constant(value));
        self.evaluated_at = None;
    }

    /// Roughly the cost of a step, in operations of one order.
    pub fn cost(&self) -> usize {
        self.recurrences.start.instructions.len() + self.recurrences.rows.len()
    }

    #[inline(always)]
    fn evaluate(&mut self, states: &[Dual], time: f64) {
        let slots = self.slots.get_mut().as_chunks_mut().0;
        slots.iter_mut().zip(states).for_each(|(slot, state)| *slot = *state);
        slots[states.len()] = constant(time);
        self.recurrences.start.run(slots);
        self.evaluated_at = Some(time);
    }

    /// Writes the states at a time within the last step.
    #[inline(always)]
    pub fn interpolate<S: Simd>(&self, simd: S, time: f64, states: &mut [Dual]) {
        let ((start, unit, order), rows): (_, &[Row]) = (self.span, self.rows.get().as_chunks().0.as_chunks().0);
        for (state, row) in states.iter_mut().zip(rows) {
            *state = horner(simd, &row[..=order], (time - start) / unit)[0].to_array();
        }
    }

    /// Writes the series for a step of this length, and its sum. Returns its order, and whether that sufficed.
    #[inline(always)]
    fn expand<S: Simd>(&mut self, simd: S, control: &mut Control, trial: &mut Trial, step: f64) -> (usize, bool) {
        let Recurrences { start, rows: sources, rules, rates, thresholds, .. } = self.recurrences;
        let slots: &[Dual] = self.slots.get().as_chunks().0;
        let rows: &mut [Row] = self.rows.get_mut().as_chunks_mut().0.as_chunks_mut().0;
        rows.iter_mut().zip(sources).for_each(|(row, &slot)| row[0] = slots[slot]);
        rows[rates.len()][1] = constant(step);
        for ((row, next), &slot) in rows.iter_mut().zip(&mut trial.states).zip(&start.outputs) {
            let term = get(simd, &slots[slot]) * step;
            (row[1], *next) = (term.to_array(), (term + get(simd, &row[0])).to_array());
        }
        control.prepare(slots, &trial.states);
        let (mut is_accurate, mut was_small) = (false, false);
        for order in 1..HIGHEST_ORDER {
            for (rule, own) in rules.iter().zip(rates.len() + 1..) {
                rows[own][order] = rule.coefficient(simd, rows, slots, own, order).to_array();
            }
            let (factor, mut is_small) = (step / (order as u32 + 1) as f64, true);
            for (state, (terms, next)) in rates.iter().zip(&mut trial.states).enumerate() {
                let term = Products::of_terms(simd, terms, rows, slots, order).total() * factor;
                (rows[state][order + 1], *next) = (term.to_array(), (term + get(simd, next)).to_array());
                is_small &= (term.abs() * SLACK.recip()).simd_le(control.allowed(simd, state, next)).all_true();
            }
            (is_accurate, was_small) = (is_small && was_small, is_small);
            // Two terms past the linear one show whether a threshold's series has ended.
            let has_ended = |&(row, _): &(usize, bool)| {
                let size = |order: usize| rows[row][order][0].abs();
                order >= 3 && size(order - 1) + size(order) <= 1e-3 * (size(0) + size(1))
            };
            if is_accurate && thresholds.iter().all(has_ended) {
                return (order + 1, true);
            }
        }
        (HIGHEST_ORDER, is_accurate)
    }

    /// A step of at most `longest`, and of at least `shortest` if that is shorter. Returns its length, or `None` if the
    /// series is not finite, as that of a root at 0 is not.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        (states, time): (&[Dual], f64),
        [shortest, longest]: [f64; 2],
        control: &mut Control,
        trial: &mut Trial,
    ) -> Option<f64> {
        if self.evaluated_at != Some(time) {
            self.evaluate(states, time);
        }
        let (order, mut is_accurate) = self.expand(simd, control, trial, longest);
        (self.shortened, self.span) = (self.shortened + usize::from(!is_accurate), (time, longest, order));
        let mut total = splat(simd, 0.0);
        for next in &trial.states {
            total += get(simd, next);
        }
        total.reduce_sum().is_finite().then_some(())?;
        let (rows, mut share): (&[Row], f64) = (self.rows.get().as_chunks().0.as_chunks().0, 1.0);
        let thresholds = &self.recurrences.thresholds;
        while share * longest > shortest {
            let mut excess = splat(simd, 0.0);
            for (state, (row, next)) in rows.iter().zip(&trial.states).enumerate().filter(|_| !is_accurate) {
                let last = get(simd, &row[order - 1]).abs().max(get(simd, &row[order]).abs() * share);
                excess = excess.max(last * share.powi(order as i32 - 1) / control.allowed(simd, state, next));
            }
            let excess = (excess.reduce_max() / SLACK).min(f64::MAX);
            is_accurate = excess <= 1.0;
            if is_accurate && thresholds.iter().all(|it| is_plain(&rows[it.0][..order], it.1, share)) {
                break;
            }
            share *= if is_accurate { 0.6 } else { 0.95 * excess.powf(-1.0 / (order - 1) as f64) };
            share = share.max(shortest / longest);
            for (row, next) in rows.iter().zip(&mut trial.states) {
                *next = horner(simd, &row[..=order], share)[0].to_array();
            }
            if share == shortest / longest {
                break;
            }
        }
        // The rates at the end, which the next step needs too, show what the series has missed.
        let step = if share < 1.0 && share == shortest / longest { shortest } else { share * longest };
        control.keep_signs(states, &mut trial.states);
        self.evaluate(&trial.states, time + step);
        let (slots, rows): (&[Dual], &[Row]) =
            (self.slots.get().as_chunks().0, self.rows.get().as_chunks().0.as_chunks().0);
        for ((error, row), &slot) in trial.errors.iter_mut().zip(rows).zip(&self.recurrences.start.outputs) {
            let defect = get(simd, &slots[slot]) * step - horner(simd, &row[..=order], share)[1];
            *error = (defect * ((order + 1) as f64).recip()).to_array();
        }
        Some(step)
    }
}
