//! Splits a parameter's elements into classes that are conditionally independent within themselves.

use std::iter::StepBy;
use std::ops::Range;

use super::dependence::{NONE, Sites, fixed_sites, sum_by_site};
use super::formula::{Formula, Memory};
use crate::model::Expr;
use crate::model::terms::{Density, Term};

/// Elements this far apart, and nearer, are tried for independence. That finds chains and short lags.
const WIDEST_STRIDE: usize = 4;

/// The log prior and the log likelihood of each element in the class `first, first + stride, ...`,
/// if no row reads two of them.
pub(super) fn by_element(density: &Density<'_>, index: usize, first: usize, stride: usize) -> Option<[Expr; 2]> {
    of_terms(density, &density.touching(&[index]), index, [first, stride])
}

/// The same from these terms alone.
pub(super) fn of_terms(
    density: &Density<'_>,
    terms: &[&Term],
    index: usize,
    [first, stride]: [usize; 2],
) -> Option<[Expr; 2]> {
    let len = density.parameter(index).shape.len();
    if len == 1 {
        return Some(guarded_totals(terms));
    }
    let own = (0..len).map(|element| if element % stride == first { element / stride } else { NONE }).collect();
    let sites = fixed_sites(terms, density.variables[index].input, own)?;
    let count = (len - first).div_ceil(stride);
    Some(guarded(terms, |is_wanted| {
        // Rows with the same sites are added up first, so that they are scattered once.
        let mut sums: Vec<(&Sites, Expr)> = Vec::new();
        for (term, sites) in terms.iter().zip(&sites).filter(|(term, _)| is_wanted(term)) {
            let rows = Expr::from_id(term.node).reshape(sites.len()) * term.factor;
            match sums.last_mut().filter(|last| last.0 == sites) {
                Some((_, sum)) => *sum += rows,
                None => sums.push((sites, rows)),
            }
        }
        sums.into_iter().map(|(sites, rows)| sum_by_site(rows, sites, count)).sum()
    }))
}

/// The log prior and the log likelihood, from the `sum` of chosen terms. Where an argument has left its domain
/// (`is_domain_check`) the other terms may be NaN, so the result there is set to minus infinity.
fn guarded(terms: &[&Term], sum: impl Fn(&dyn Fn(&Term) -> bool) -> Expr) -> [Expr; 2] {
    [true, false].map(|is_prior| {
        let is_domain_check = |term: &Term| term.is_domain_check && (term.is_prior || !is_prior);
        let rest = sum(&|term| term.is_prior == is_prior && !term.is_domain_check);
        if terms.iter().any(|term| is_domain_check(term)) {
            sum(&is_domain_check).select(f64::NEG_INFINITY, rest)
        } else {
            rest
        }
    })
}

fn guarded_totals(terms: &[&Term]) -> [Expr; 2] {
    guarded(terms, |is_wanted| terms.iter().filter(|term| is_wanted(term)).map(|term| term.total()).sum())
}

/// The conditional log density of a parameter's elements, one class at a time.
pub(super) struct Colouring {
    /// The parameter's unconstrained coordinates.
    coordinates: Range<usize>,
    /// The distance between the elements of a class, which is also the number of classes.
    pub stride: usize,
    /// One for each class, or one that serves all classes of a single element.
    formulas: Vec<Formula>,
}

impl Colouring {
    pub fn of(density: &Density<'_>, index: usize) -> Self {
        let coordinates = density.parameter(index).unconstrained.clone();
        let len = coordinates.len();
        let classes = |stride: usize| {
            let parts: Option<Vec<_>> = (0..stride).map(|first| by_element(density, index, first, stride)).collect();
            let formula = |(first, parts)| Formula::values(density, parts, usize::div_ceil(len - first, stride));
            Some((stride, parts?.into_iter().enumerate().map(formula).collect()))
        };
        let singly = || (len, vec![Formula::values(density, guarded_totals(&density.touching(&[index])), 1)]);
        let (stride, formulas) = (1..=WIDEST_STRIDE.min(len - 1)).find_map(classes).unwrap_or_else(singly);
        Self { coordinates, stride, formulas }
    }

    /// Whether some class has more than one element, or there is only one.
    pub fn is_vectorised(&self) -> bool {
        self.stride == 1 || self.stride < self.coordinates.len()
    }

    /// The size of the largest class.
    pub fn widest(&self) -> usize {
        self.formulas[0].len()
    }

    /// The offsets of a class in the unconstrained vector.
    pub fn offsets(&self, class: usize) -> StepBy<Range<usize>> {
        (self.coordinates.start + class..self.coordinates.end).step_by(self.stride)
    }

    pub fn memories(&self) -> Vec<Memory> {
        vec![Memory::default(); self.formulas.len()]
    }

    /// Writes the log density of each element of a class, without its Jacobian.
    #[inline]
    pub fn evaluate(&self, class: usize, memories: &mut [Memory], x: &[f64], weight: f64, output: &mut [f64]) {
        let formula = class.min(self.formulas.len() - 1);
        self.formulas[formula].evaluate(&mut memories[formula], x, weight, output);
    }

    /// How the elements are visited, as the end of a description.
    pub fn describe(&self) -> String {
        match self.stride {
            _ if self.coordinates.len() == 1 => String::new(),
            1 => ", all elements in one pass".into(),
            passes if self.is_vectorised() => format!(", in {passes} interleaved passes"),
            _ => ", one element at a time".into(),
        }
    }
}
