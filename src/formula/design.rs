//! All that one linear predictor takes from the rows: its matrix, offset, groups and smooths.

use std::ops::Range;

use nalgebra::DMatrix;

use super::aliases;
use super::evaluate::{Evaluator, Factor, Value};
use super::frame::labelled;
use super::matrix::{INTERCEPT, Matrix};
use super::memory::{Memory, mean_and_sd, recall};
use super::syntax::{Kind, Node};
use super::terms::{Bar, Terms};
use crate::error::{Error, Result};
use crate::model::{Expr, Spline};
use crate::table::Groups;
use crate::text::{listing, significant};

/// Up to this many levels, a product with indicators is faster than a gather.
const MOST_DENSE: usize = 8;
/// A column's sd may be so many times its residual's, or its mean so many sds from 0, before a prior on the column as
/// it is would decide the answer. A year and its square, or its product with a factor, go far beyond this.
const MOST_INFLATION: f64 = 10.0;
const MOST_SLOPES: usize = 100;
const MOST_CURVES: usize = 100;
const DEFAULT_KNOTS: usize = 10;

pub(super) struct Design {
    pub has_intercept: bool,
    /// Without its aliased columns.
    pub matrix: Matrix,
    /// For each column of the matrix, the factor by which its default prior is widened.
    pub widenings: Vec<f64>,
    pub offset: Option<Vec<f64>>,
    pub groupings: Vec<Grouping>,
    pub smooths: Vec<Smooth>,
    pub notes: Vec<String>,
}

/// The effects of one grouping factor, from all its terms.
pub(super) struct Grouping {
    /// As part of an identifier.
    pub name: String,
    pub groups: Groups,
    pub matrix: Matrix,
    /// The sets of columns whose effects are correlated.
    pub blocks: Vec<Range<usize>>,
}

pub(super) struct Smooth {
    /// As part of an identifier.
    pub name: String,
    pub basis: DMatrix<f64>,
}

/// The letters and digits of `text`, with a number added if that is `taken`.
pub(super) fn identifier<'a>(text: &str, taken: impl Iterator<Item = &'a String> + Clone) -> String {
    let words = Vec::from_iter(text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()));
    let name = if words.is_empty() { "x".into() } else { words.join("_") };
    let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}_{number}")));
    names.find(|name| taken.clone().all(|other| other != name)).unwrap_or_default()
}

impl Design {
    /// `key` names the predictor in the memory.
    pub fn of(terms: &Terms, key: &str, with_groups: bool, evaluator: &mut Evaluator<'_>) -> Result<Self> {
        let (matrix, notes) = (Matrix::of(terms, evaluator)?, terms.notes.clone());
        let mut design = Self {
            has_intercept: terms.has_intercept,
            matrix,
            widenings: Vec::new(),
            offset: None,
            groupings: Vec::new(),
            smooths: Vec::new(),
            notes,
        };
        for node in &terms.offsets {
            let values = evaluator.numbers(node.arguments([])?.0)?;
            design
                .offset
                .get_or_insert(vec![0.0; values.len()])
                .iter_mut()
                .zip(values)
                .for_each(|(sum, it)| *sum += it);
        }
        terms.smooths.iter().try_for_each(|node| design.add_smooth(node, evaluator))?;
        design.drop_aliases(key, evaluator)?;
        let factor_of = |bar: &Bar| {
            let mut names = Vec::from_iter(bar.factor.iter().map(Node::to_string));
            names.sort();
            names
        };
        for (position, bar) in terms.bars.iter().enumerate().filter(|_| with_groups) {
            let is_alike = |other: &&Bar| factor_of(other) == factor_of(bar);
            if !terms.bars[..position].iter().any(|other| is_alike(&other)) {
                design.add_grouping(&Vec::from_iter(terms.bars.iter().filter(is_alike)), evaluator)?;
            }
        }
        Ok(design)
    }

    fn drop_aliases(&mut self, key: &str, evaluator: &mut Evaluator<'_>) -> Result<()> {
        let (Self { matrix, notes, has_intercept, widenings, .. }, Memory { aliases, is_learning, has_priors, .. }) =
            (self, &mut *evaluator.memory);
        if *has_intercept && matrix.names.iter().any(|name| name == INTERCEPT) {
            return Err(Error::invalid(format!(
                "a predictor cannot be named `{INTERCEPT}` beside the intercept; rename it"
            )));
        }
        let (found, inflations) = if *is_learning { aliases::find(matrix, *has_intercept) } else { Default::default() };
        let aliases = recall((aliases, *is_learning), key, || Ok(found))?;
        aliases.iter().filter(|_| !*is_learning).try_for_each(|alias| alias.check(matrix, evaluator.frame))?;
        notes.extend(aliases.iter().map(aliases::Alias::note));
        if matrix.rows() < matrix.names.len() + usize::from(*has_intercept) {
            notes.push("There are more coefficients than rows, so only their priors tell them apart.".into());
        }
        let kept = (0..matrix.names.len()).filter(|&column| aliases.iter().all(|it| it.name != matrix.names[column]));
        *matrix = matrix.select(&Vec::from_iter(kept), MOST_DENSE);
        widenings.extend(
            matrix.names.iter().map(|name| inflations.get(name).map_or(1.0, |it| (it / MOST_INFLATION).max(1.0))),
        );
        let widened = matrix.names.iter().zip(&*widenings).filter(|it| *has_priors && *it.1 > 1.0);
        if let widened @ [_, ..] = &Vec::from_iter(widened.map(|it| format!("`{}`", it.0)))[..] {
            notes.push(format!("Nearly collinear, and so given wider default priors: {}.", listing(widened.iter(), 6)));
        }
        Ok(())
    }

    /// The straight part of each curve joins the matrix.
    fn add_smooth(&mut self, node: &Node, evaluator: &mut Evaluator<'_>) -> Result<()> {
        if let Kind::Call(_, arguments) = &node.kind
            && let Some((None, second)) = arguments.get(1)
        {
            return Err(second.error("a smooth takes one column; name its other arguments, as in `s(x, k = 20)`"));
        }
        let (variable, [knots, by, kind]) = node.arguments(["k", "by", "bs"])?;
        if let Some(kind) = kind.filter(|kind| !matches!(&kind.kind, Kind::Text(text) if text == "tp" || text == "cr"))
        {
            return Err(kind.error("a smooth is a natural cubic spline, so `bs` can be only \"tp\" or \"cr\""));
        }
        let (x, knots) =
            (evaluator.numbers(variable)?, knots.map_or(Ok(DEFAULT_KNOTS), |it| evaluator.count(it, 500))?);
        let Memory { splines, is_learning, .. } = evaluator.memory;
        let learn = || Spline::new(&x, knots).map_err(|cause| node.error(cause));
        let spline = recall((splines, *is_learning), &node.to_string(), learn)?;
        let (basis, middle) = (spline.basis(&x), spline.knots()[spline.knots().len() / 2]);
        let Factor { levels, codes } = match by.map(|by| (by, evaluator.variable(by))) {
            None => Factor { levels: vec![String::new()], codes: vec![0; x.len()] },
            Some((by, value)) => match value? {
                Value::Factor(factor) if factor.levels.len() <= MOST_CURVES => {
                    Factor { levels: factor.levels.iter().map(|level| format!(":{by}{level}")).collect(), ..factor }
                }
                _ => return Err(by.error(format!("`by` must be a factor of at most {MOST_CURVES} levels"))),
            },
        };
        for (level, suffix) in levels.iter().enumerate() {
            let within = |row: usize, value: f64| if codes[row] == level { value } else { 0.0 };
            // A curve for one level has no constant of its own, so its line must not depend on where 0 is.
            let line = x.iter().enumerate().map(|(row, x)| within(row, if by.is_some() { x - middle } else { *x }));
            self.matrix.append(Matrix::single(format!("s({variable}){suffix}"), line.collect()))?;
            let name = identifier(&format!("{variable}{suffix}"), self.smooths.iter().map(|it| &it.name));
            self.smooths.push(Smooth { name, basis: basis.map_with_location(|row, _, value| within(row, value)) });
        }
        Ok(())
    }

    /// Centres any column that is far from 0, which changes the meaning of a correlated intercept and nothing else.
    /// Returns whether there was one.
    fn centre_far_slopes(&mut self, bar: &Bar, slopes: &mut Matrix, memory: &mut Memory) -> bool {
        let (key, mut centres) = (bar.node.to_string(), vec![0.0; slopes.names.len()]);
        for column in
            slopes.strands.iter().filter_map(|strand| strand.only()).filter(|_| memory.is_learning && memory.has_priors)
        {
            let [mean, sd] = mean_and_sd(&slopes.column(column));
            if mean.abs() > MOST_INFLATION * sd {
                centres[column] = mean;
                memory.numbers.insert(key.clone(), centres.clone());
                let (name, mean) = (&slopes.names[column], significant(mean, 8));
                self.notes.push(format!(
                    "In {key}, `{name}` is far from 0, so the groups' intercepts are taken where it is {mean}."
                ));
            }
        }
        memory.numbers.get(&key).map(|centres| slopes.centre(centres)).is_some()
    }

    /// From the bars of one factor.
    fn add_grouping(&mut self, bars: &[&Bar], evaluator: &mut Evaluator<'_>) -> Result<()> {
        let (mut matrix, mut blocks, rows) = (Matrix::default(), Vec::new(), evaluator.frame.len());
        for bar in bars {
            let start = matrix.names.len();
            let mut slopes = Matrix::of(&bar.terms, evaluator)?;
            let is_moved = bar.terms.has_intercept
                && bar.is_correlated
                && self.centre_far_slopes(bar, &mut slopes, evaluator.memory);
            let name = if is_moved { format!("centred {INTERCEPT}") } else { INTERCEPT.into() };
            let intercept = bar.terms.has_intercept.then(|| Matrix::single(name, vec![1.0; rows]));
            for part in intercept.into_iter().chain([slopes]) {
                if let Some(name) = part.names.iter().find(|name| matrix.names.contains(name)) {
                    return Err(bar.node.error(format!(
                        "these groups already have the effect `{name}`; write `0 +` for no intercept"
                    )));
                }
                if matrix.names.len() + part.names.len() > MOST_SLOPES {
                    return Err(bar.node.error(format!("a group can have at most {MOST_SLOPES} effects")));
                }
                let is_constant = |&column: &usize| {
                    !part.names[column].ends_with(INTERCEPT) && mean_and_sd(&part.column(column))[1] == 0.0
                };
                if let Some(column) = (0..part.names.len()).filter(|_| evaluator.memory.is_learning).find(is_constant) {
                    return Err(bar
                        .node
                        .error(format!("`{}` is the same in every row, so it has no slope", part.names[column])));
                }
                matrix.append(part)?;
            }
            blocks.extend(Some(start..matrix.names.len()).filter(|block| bar.is_correlated && block.len() > 1));
        }
        let (Bar { node, factor, .. }, taken) = (bars[0], self.groupings.iter().map(|it| &it.name));
        let name = identifier(&Vec::from_iter(factor.iter().map(Node::to_string)).join(":"), taken);
        let groups = groups_of(&name, factor, evaluator)?;
        if evaluator.memory.is_learning && groups.names.len() < 2 {
            return Err(node.error("a grouping factor needs two levels, but every row has the same"));
        }
        self.groupings.push(Grouping { name, groups, matrix, blocks });
        Ok(())
    }
}

/// The combinations of the columns that occur.
fn groups_of(name: &str, factor: &[Node], evaluator: &mut Evaluator<'_>) -> Result<Groups> {
    if let [only] = factor {
        return match only.name().and_then(|column| evaluator.frame.labels.get(column)) {
            Some(groups) => Ok(groups.clone()),
            None => evaluator.factor(only).map(|factor| labelled(name, &factor.levels, &factor.codes)),
        };
    }
    let factors = factor.iter().map(|node| evaluator.factor(node)).collect::<Result<Vec<_>>>()?;
    // Quotation marks keep `a:b` with `c` apart from `a` with `b:c`.
    let part = |label: &String| if label.contains([':', '"']) { format!("{label:?}") } else { label.clone() };
    let label = |row: usize| Vec::from_iter(factors.iter().map(|it| part(&it.levels[it.codes[row]]))).join(":");
    let labels = Vec::from_iter((0..evaluator.frame.len()).map(label));
    Ok(Groups::named(name, &Vec::from_iter(labels.iter().map(String::as_str))))
}

impl Grouping {
    /// Each row's share of `effects`, which have a row for each group.
    pub fn apply(&self, effects: Expr) -> Expr {
        let (indices, rows) = (&self.groups.indices, self.matrix.rows());
        let each = self.matrix.strands.iter().map(|strand| {
            let own = match strand.only() {
                Some(column) => effects.column(column).gather(indices),
                None => {
                    let entries =
                        Vec::from_iter(strand.columns.iter().enumerate().map(|(row, column)| row + rows * column));
                    effects.gather_rows(indices).reshape(rows * self.matrix.names.len()).gather(&entries)
                }
            };
            if strand.values.iter().all(|&value| value == 1.0) { own } else { own * &strand.values }
        });
        each.sum()
    }
}
