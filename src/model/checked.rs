//! The observed variables that scores and checks are of, and the model without some of their rows.

use priorwise_samplers::{Reporting, Shape};

use super::joint::normal::NormalVector;
use super::law::{Checked, Checks, Kind, Law, Rank};
use super::statement::{Observed, Outcome, Role};
use super::{Expr, Model};
use crate::compiler::expr::trace;
use crate::compiler::routine::Routine;
use crate::error::{Error, Result};
use crate::text::listing;

/// The most masses that are added up in place of a CDF.
const MOST_SUMMED: f64 = 1000.0;

impl Model {
    /// The same model, with its scores and checks confined to one observed variable.
    ///
    /// They are otherwise of all observed variables end to end, but for imputed ones.
    ///
    /// ```
    /// use priorwise::estimate::{Loo, replicate};
    /// use priorwise::model::*;
    /// let model = Model::build(|m| {
    ///     let mu = m.param("mu", Normal::new(0.0, 1.0));
    ///     m.observe("height", Normal::new(mu, 1.0), [0.3, 1.1, 0.4]);
    ///     m.observe("count", PoissonLog::new(mu), [1, 2]);
    /// })?;
    /// let fit = priorwise::Sampling::new(&model).seed(1).run()?;
    /// assert_eq!(Loo::of(&model.outcome("height")?, &fit)?.pointwise().len(), 3);
    /// assert_eq!(replicate(&model.outcome("count")?, &fit, 1)?.observed(), [1.0, 2.0]);
    /// # Ok::<(), priorwise::Error>(())
    /// ```
    pub fn outcome(&self, name: &str) -> Result<Self> {
        let observed = &self.draft.observed;
        let index = observed.iter().position(|it| it.name == name).ok_or_else(|| {
            let known = listing(observed.iter().map(|it| &it.name), 20);
            Error::invalid(format!("no observed variable is named `{name}`; the model has {known}"))
        })?;
        Ok(self.clone().checking(vec![index]))
    }

    fn checking(mut self, checked: Vec<usize>) -> Self {
        self.natural.checked =
            Routine::new(checked.iter().map(|&index| self.natural.pointwise.outputs()[index]).collect());
        self.checked = checked;
        self
    }

    pub(crate) fn checked(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.checked.iter().map(|&index| &self.draft.observed[index])
    }

    /// For each observation of the likelihood, its number among those of the checked variables.
    pub(crate) fn checked_numbers(&self) -> Vec<Option<usize>> {
        let (mut numbers, observed) = (0.., self.draft.observed.iter().enumerate());
        let is_checked =
            observed.flat_map(|(index, it)| it.rows().map(move |_| self.checked.binary_search(&index).is_ok()));
        is_checked.map(|is_checked| is_checked.then(|| numbers.next()).flatten()).collect()
    }

    /// These observations as the user knows them, such as `y[11]`. `None` if each observation's number is its row.
    pub(crate) fn observation_names(&self, numbers: &[usize]) -> Option<Vec<String>> {
        let rows = Vec::from_iter(self.checked().flat_map(|it| it.rows().map(move |row| (&it.name, row))));
        let name = |&at: &usize| format!("{}[{}]", rows[at].0, rows[at].1 + 1);
        rows.iter().enumerate().any(|(at, &(_, row))| at != row).then(|| numbers.iter().map(name).collect())
    }

    /// The checked variables as outcomes, with their positions among those.
    pub(crate) fn checked_outcomes(&self) -> Result<Vec<(usize, &Outcome)>> {
        let outcome = |Observed { name, outcome, .. }: &Observed| {
            outcome.map(|place| (place, &self.draft.outcomes[place])).ok_or_else(|| {
                Error::invalid(format!(
                    "`{name}` is an added term, so it has no distribution to draw from; observe the data through one, \
                     or name another variable with `Model::outcome`"
                ))
            })
        };
        self.checked().map(outcome).collect()
    }

    /// The model of the data without the observations that are marked, among those of the checked variables.
    pub(crate) fn without(&self, is_left_out: &[bool]) -> Result<Self> {
        let mut marks = is_left_out.iter();
        let mut is_kept = vec![Vec::new(); self.statements.len()];
        for observed in self.checked() {
            let mut rows = vec![true; observed.events];
            observed.rows().zip(&mut marks).for_each(|(row, is_left_out)| rows[row] = !is_left_out);
            for index in observed.statements.clone() {
                let own = self.statements[index].rows.as_ref();
                is_kept[index] = own.map_or_else(|| rows.clone(), |own| own.iter().map(|&row| rows[row]).collect());
            }
        }
        self.revised(|draft| {
            // Rows that are left out are scored from every parameter.
            draft.reportings.iter_mut().filter(|it| it.1 == Reporting::Dropped).for_each(|it| it.1 = Reporting::Stored);
            let (statements, guards) =
                (std::mem::take(&mut draft.statements), std::mem::take(&mut draft.lasting_guards));
            for ((statement, guard), is_kept) in statements.into_iter().zip(guards).zip(&is_kept) {
                let kept: Vec<usize> = (0..is_kept.len()).filter(|&event| is_kept[event]).collect();
                let (name, value) = (&statement.name, Expr::from_id(statement.value));
                match statement.law.as_ref().filter(|law| law.rank() != Rank::Whole) {
                    _ if kept.len() == is_kept.len() => {
                        draft.statements.push(statement);
                        draft.lasting_guards.push(guard);
                        continue;
                    }
                    _ if kept.is_empty() => continue,
                    Some(law) if law.is_by_point(value.shape()) => {
                        let law = NormalVector::of_points(law.traced().factor(), &kept).0;
                        draft.observe_exact(name, &law, value.gather(&kept))?;
                        continue;
                    }
                    Some(law) => {
                        let value =
                            if law.rank() == Rank::Row { value.gather_rows(&kept) } else { value.gather(&kept) };
                        draft.observe_exact(name, &law.traced().of_elements(&kept), value)?
                    }
                    None => draft.push(
                        name,
                        Role::LikelihoodTerm,
                        None,
                        Expr::from_id(statement.guarded).gather(&kept),
                        &[],
                    ),
                };
                draft.set_rows(&Vec::from_iter(
                    kept.iter().map(|&event| statement.rows.as_ref().map_or(event, |it| it[event])),
                ));
            }
            Ok(())
        })
    }

    /// The model whose checked terms are the densities of the marked observations, each given the unmarked ones.
    /// `None` if the observations are independent.
    pub(crate) fn given_the_rest(&self, mut is_left_out: &[bool]) -> Option<Self> {
        let process = |observed: &Observed| {
            let statement = &self.statements[observed.statements.start];
            let law = statement.law.as_ref().filter(|law| law.is_by_point(self.source.graph.shape(statement.value)))?;
            Some([law.factor(), statement.value])
        };
        self.checked().find_map(process)?;
        let of_observed = |(observed, &usual): (&Observed, _)| {
            let own = is_left_out.split_off(..observed.rows().count()).unwrap_or_default();
            let Some([factor, values]) = process(observed).filter(|_| own.contains(&true)) else { return usual };
            let given = Vec::from_iter((0..own.len()).filter(|&at| !own[at]));
            NormalVector::given_some(Expr::from_id(factor), Expr::from_id(values), &given).id()
        };
        let (mut model, each) = (self.clone(), self.checked().zip(self.natural.checked.outputs()));
        let (graph, terms) = trace(model.source.graph, || each.map(of_observed).collect());
        (model.source.graph, model.natural.checked) = (graph, Routine::new(terms));
        Some(model)
    }

    /// A model whose checked terms are `ln P(Y <= y)` at each observation, or at the end of its interval, and
    /// whether the likelihood of each is a probability and not a density.
    pub(crate) fn cumulative(&self) -> Result<(Self, Vec<bool>)> {
        let (outcomes, mut is_mass) = (self.checked_outcomes()?, Vec::new());
        let of_outcome = |&(_, outcome): &(usize, &Outcome)| {
            let law = outcome.law.traced();
            if law.rank() != Rank::Element {
                return Err(Error::invalid(format!("`{}` is not of single numbers, so it has no CDF", outcome.name)));
            }
            let mut ends = Expr::from_id(outcome.observed).values().unwrap_or_default();
            let law = law.of_elements(&outcome.elements.clone().unwrap_or_else(|| (0..ends.len()).collect()));
            let (mut atoms, is_discrete, first) = (Vec::new(), law.is_discrete(), is_mass.len());
            law.atoms(&mut atoms);
            is_mass.extend(ends.iter().map(|value| is_discrete || atoms.contains(value)));
            outcome.censored.iter().for_each(|&(at, [_, end])| (ends[at], is_mass[first + at]) = (end, true));
            let terms =
                log_cdf(&law, &ends).map_err(|reason| Error::invalid(format!("`{}`: {reason}", outcome.name)))?;
            Ok(terms.broadcast(ends.len()).id())
        };
        let mut model = self.clone();
        let (graph, terms) = trace(model.source.graph, || outcomes.iter().map(of_outcome).collect::<Result<_>>());
        (model.source.graph, model.natural.checked) = (graph, Routine::new(terms?));
        Ok((model, is_mass))
    }
}

impl Observed {
    /// The row of the user's data that each observation is.
    pub fn rows(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.rows.as_ref().map_or(self.events, Vec::len)).map(|at| self.rows.as_ref().map_or(at, |rows| rows[at]))
    }
}

impl Law<Expr> {
    fn atoms(&self, found: &mut Vec<f64>) {
        if let Kind::PointMass = self.kind {
            found.extend(self.argument(0).values().unwrap_or_default());
        }
        self.parts.iter().for_each(|part| part.atoms(found));
    }
}

/// By the law's formula or, for counts and categories that have none, as a sum of masses.
fn log_cdf(law: &Law<Expr>, ends: &[f64]) -> Checked<Expr> {
    let (checks, end) = (&mut Checks::default(), Expr::from(ends));
    law.log_mass(None, Some(end), checks).or_else(|reason| {
        let least =
            law.interval().lower.and_then(Expr::values).map(|lower| lower.into_iter().fold(f64::INFINITY, f64::min));
        let greatest = ends.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let least = least.filter(|least| law.is_discrete() && greatest - least <= MOST_SUMMED).ok_or(reason)?;
        let mass = |value: i64| {
            let log_mass = law.log_density_anywhere(Expr::from(value).broadcast(Shape::Vector(ends.len())), checks)?;
            Ok(end.less(value).select(0.0, log_mass.exp()))
        };
        (least as i64..=greatest as i64).map(mass).sum::<Checked<Expr>>().map(Expr::ln)
    })
}
