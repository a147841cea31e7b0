//! A design matrix, with the columns and the names of R's `model.matrix`. A factor's columns are not made dense.

use std::collections::BTreeMap;
use std::ops::Range;

use priorwise_samplers::error::check_fits;
use priorwise_samplers::simd::dot;

use super::evaluate::{Evaluator, Factor, Value};
use super::syntax::Node;
use super::terms::{Term, Terms};
use crate::error::{Error, Result};
use crate::model::Expr;

const MOST_COLUMNS: usize = 5000;
pub(super) const INTERCEPT: &str = "Intercept";

/// One entry of each row.
#[derive(Clone)]
pub(super) struct Strand {
    /// The column of each entry, or one column for all.
    pub columns: Vec<usize>,
    pub values: Vec<f64>,
}

impl Strand {
    fn column(&self, row: usize) -> usize {
        self.columns[row % self.columns.len()]
    }

    /// Its column, if it has just one.
    pub fn only(&self) -> Option<usize> {
        if let [column] = self.columns[..] { Some(column) } else { None }
    }
}

/// The sum of its strands. It has no column for the intercept.
#[derive(Clone, Default)]
pub(super) struct Matrix {
    pub names: Vec<String>,
    pub strands: Vec<Strand>,
    /// Indicators that add up to 1 in each row, and so take the place of an intercept.
    pub cells: Range<usize>,
    rows: usize,
}

/// Whether a factor in this term has contrasts, and not an indicator for each level. It has if the term without it is
/// empty or within an earlier term (Chambers and Hastie, Statistical Models in S, 2.4.1).
fn has_contrasts(variable: usize, term: &Term, earlier: &[Term]) -> bool {
    let rest = term - &Term::from([variable]);
    rest.is_empty() || earlier.iter().any(|other| rest.is_subset(other))
}

impl Matrix {
    pub fn of(terms: &Terms, evaluator: &mut Evaluator<'_>) -> Result<Self> {
        let (mut matrix, mut values) = (Self { rows: evaluator.frame.len(), ..Self::default() }, BTreeMap::new());
        for variable in terms.products.iter().flatten().copied().collect::<Term>() {
            values.insert(variable, Self::variable(&terms.variables[variable], evaluator)?);
        }
        // With no intercept, the first factor stands in for it.
        let mut lacks_level = !terms.has_intercept;
        for (position, term) in terms.products.iter().enumerate() {
            let (mut product, mut is_cells) = (matrix.ones(), !terms.has_intercept && matrix.cells.is_empty());
            for &variable in term {
                let (node, value) = (&terms.variables[variable], &values[&variable]);
                let is_factor = matches!(value, Value::Factor(_));
                let skips = is_factor
                    && !std::mem::take(&mut lacks_level)
                    && has_contrasts(variable, term, &terms.products[..position]);
                is_cells &= is_factor && !skips;
                product = product.times(node, value, usize::from(skips), &matrix)?;
            }
            if is_cells {
                matrix.cells = matrix.names.len()..matrix.names.len() + product.names.len();
            }
            matrix.append(product)?;
        }
        Ok(matrix)
    }

    fn variable(node: &Node, evaluator: &mut Evaluator<'_>) -> Result<Value> {
        if node.function() == "ordered" || node.to_string().contains(", ordered = T") {
            return Err(node.error("only an outcome can be ordered; for a predictor, write `factor()` or `poly()`"));
        }
        match evaluator.variable(node)? {
            Value::Factor(Factor { levels, .. }) if levels.len() < 2 => {
                Err(node.error(format!("a factor needs two levels, but every row has `{}`", levels[0])))
            }
            value => Ok(value),
        }
    }

    /// One column of ones, with no name.
    fn ones(&self) -> Self {
        Self::single(String::new(), vec![1.0; self.rows])
    }

    pub fn single(name: String, values: Vec<f64>) -> Self {
        Self { names: vec![name], rows: values.len(), strands: vec![Strand { columns: vec![0], values }], cells: 0..0 }
    }

    /// Each column times each of a variable's but the first `skipped`. The result must fit `beside` that matrix.
    fn times(&self, node: &Node, value: &Value, skipped: usize, beside: &Self) -> Result<Self> {
        let (suffixes, dense): (Vec<String>, &[Vec<f64>]) = match value {
            Value::Factor(factor) => (factor.levels[skipped..].to_vec(), &[]),
            Value::Matrix(columns) => ((1..=columns.len()).map(|it| it.to_string()).collect(), columns),
            Value::Numbers(values) | Value::Logical(values) => (vec![String::new()], std::slice::from_ref(values)),
            Value::Text(_) => return Err(node.error("this must be a column")),
        };
        let width = self.names.len();
        if beside.names.len() + width * suffixes.len() > MOST_COLUMNS {
            let cause =
                format!("this takes the design past {MOST_COLUMNS} columns; for many levels, write `(1 | group)`");
            return Err(node.error(cause));
        }
        let strands = beside.strands.len() + self.strands.len() * dense.len().max(1);
        check_fits(8.0 * self.rows as f64 * strands as f64, || "the design matrix".into())?;
        let joined = |suffix| {
            self.names.iter().map(move |own| format!("{own}{}{node}{suffix}", if own.is_empty() { "" } else { ":" }))
        };
        let mut product =
            Self { names: suffixes.iter().flat_map(joined).collect(), rows: self.rows, ..Self::default() };
        for (place, values) in dense.iter().enumerate() {
            product.strands.extend(self.strands.iter().map(|strand| Strand {
                columns: strand.columns.iter().map(|column| column + width * place).collect(),
                values: strand.values.iter().zip(values).map(|(a, b)| a * b).collect(),
            }));
        }
        if let Value::Factor(Factor { codes, .. }) = value {
            product.strands.extend(self.strands.iter().map(|strand| {
                Strand {
                    columns: match suffixes.len() {
                        1 => strand.columns.clone(),
                        _ => (0..self.rows)
                            .map(|row| strand.column(row) + width * codes[row].saturating_sub(skipped))
                            .collect(),
                    },
                    values: strand
                        .values
                        .iter()
                        .zip(codes)
                        .map(|(&value, &code)| if code < skipped { 0.0 } else { value })
                        .collect(),
                }
            }));
        }
        match product.strands.iter().all(|strand| strand.values.iter().all(|value| value.abs() <= 1e150)) {
            true => Ok(product),
            false => Err(node.error("this makes values beyond 1e150")),
        }
    }

    pub fn append(&mut self, mut other: Self) -> Result<()> {
        if let Some(name) = other.names.iter().find(|name| self.names.contains(name)) {
            return Err(Error::invalid(format!("two terms of the formula both make a column `{name}`")));
        }
        other.strands.iter_mut().flat_map(|strand| &mut strand.columns).for_each(|column| *column += self.names.len());
        self.rows = other.rows;
        self.names.append(&mut other.names);
        self.strands.append(&mut other.strands);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, column: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.rows];
        for strand in &self.strands {
            match strand.only() {
                Some(only) if only == column => return strand.values.clone(),
                Some(_) => {}
                None => {
                    let own = values.iter_mut().zip(&strand.values).zip(&strand.columns).filter(|it| *it.1 == column);
                    own.for_each(|((total, value), _)| *total += value);
                }
            }
        }
        values
    }

    /// Only these columns, which are in order. A strand of at most `dense` columns becomes one for each.
    pub fn select(&self, kept: &[usize], dense: usize) -> Self {
        let place = |column: &usize| kept.binary_search(column).ok();
        let mut strands = Vec::new();
        for strand in &self.strands {
            let places: Vec<Option<usize>> = strand.columns.iter().map(place).collect();
            let values = |is_wanted: &dyn Fn(Option<usize>) -> bool| {
                strand
                    .values
                    .iter()
                    .zip(places.iter().cycle())
                    .map(|(&value, &place)| if is_wanted(place) { value } else { 0.0 })
                    .collect()
            };
            let own: Term = places.iter().flatten().copied().collect();
            match own.first() {
                Some(&first) if own.len() > dense => strands.push(Strand {
                    columns: places.iter().map(|place| place.unwrap_or(first)).collect(),
                    values: values(&|place| place.is_some()),
                }),
                _ => strands.extend(
                    own.iter().map(|&own| Strand { columns: vec![own], values: values(&|place| place == Some(own)) }),
                ),
            }
        }
        let [start, end] = [self.cells.start, self.cells.end].map(|end| kept.partition_point(|&column| column < end));
        Self {
            names: kept.iter().map(|&column| self.names[column].clone()).collect(),
            strands,
            cells: start..end,
            rows: self.rows,
        }
    }

    /// Takes each column's centre from it, where that keeps it sparse. Returns what is left to take.
    pub fn centre(&mut self, centres: &[f64]) -> Vec<f64> {
        let mut left = centres.to_vec();
        for strand in &mut self.strands {
            let centre = strand.only().map_or(0.0, |column| std::mem::take(&mut left[column]));
            strand.values.iter_mut().for_each(|value| *value -= centre);
        }
        left
    }

    /// The inner product of each column and `vector`.
    pub fn products(&self, vector: &[f64]) -> Vec<f64> {
        let mut products = vec![0.0; self.names.len()];
        for strand @ Strand { columns, values } in &self.strands {
            match strand.only() {
                Some(column) => products[column] += dot(values, vector),
                None => (0..self.rows).for_each(|row| products[columns[row]] += values[row] * vector[row]),
            }
        }
        products
    }

    /// The matrix times a vector.
    pub fn apply(&self, coefficients: Expr) -> Expr {
        let (dense, sparse): (Vec<&Strand>, Vec<&Strand>) =
            self.strands.iter().partition(|strand| strand.only().is_some());
        let own = coefficients.gather(&Vec::from_iter(dense.iter().filter_map(|strand| strand.only())));
        let product = (!dense.is_empty()).then(|| Expr::from_columns(dense.iter().map(|it| &it.values)).matmul(own));
        product
            .into_iter()
            .chain(sparse.iter().map(|strand| coefficients.gather(&strand.columns) * &strand.values))
            .sum()
    }
}
