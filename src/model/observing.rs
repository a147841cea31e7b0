//! The statements that observe data: whole, with gaps, or censored.

use priorwise_samplers::{Dimensions, Labels, Shape};

use super::builder::{Draft, possible, sound};
use super::joint::normal::NormalVector;
use super::law::{Checked, Law, Rank, Rule};
use super::observation::Source;
use super::statement::{Observed, Origin, Role};
use super::{Expr, Observation, Observations};

/// The positions of the rows that `pick` finds something in, and what it finds.
fn select_rows<R: Copy, T>(rows: &[R], pick: impl Fn(R) -> Option<T>) -> (Vec<usize>, Vec<T>) {
    rows.iter().enumerate().filter_map(|(row, &value)| Some((row, pick(value)?))).unzip()
}

impl Draft {
    pub(super) fn observe(&mut self, name: &str, law: &Law<Expr>, data: &Source) -> Checked<Expr> {
        let first = self.statements.len();
        let (pointwise, events, rows) = match *data {
            Source::Weighted(ref data, ref weights) => return self.observe_weighted(name, law, data, weights),
            Source::Rows(ref rows) if rows.iter().any(|row| row.exact().is_none()) => {
                let (law, dimensions) = law.conformed(rows.len().into())?;
                let known = select_rows(rows, |row| (row != Observation::Missing).then_some(())).0;
                (self.observe_rows(name, &law, dimensions, rows)?, rows.len(), Some(known))
            }
            Source::Rows(ref rows) => {
                return self.observe(name, law, &Source::Complete(select_rows(rows, Observation::exact).1.into()));
            }
            Source::Complete(data) if !sound(data)?.is_data() => {
                return Err("what is observed must be data, but this depends on parameters; give \
                            `distribution.log_density(value)` to `add_likelihood` or `add_prior`"
                    .into());
            }
            Source::Complete(data) => {
                let (law, dimensions) = law.conformed(data.dimensions())?;
                let data = data.bare().reshape(law.working_shape(data.shape()));
                let mut pointwise = self.observe_exact(name, &law, data)?;
                if law.is_by_point(data.shape()) {
                    pointwise = NormalVector::conditionals(law.factor(), data);
                }
                self.outcome(name, &law, dimensions, data, None);
                (pointwise, pointwise.len(), None)
            }
        };
        let (statements, outcome) = (first..self.statements.len(), Some(self.outcomes.len() - 1));
        self.observed.push(Observed {
            name: name.into(),
            statements,
            pointwise,
            events,
            rows,
            outcome,
            is_imputed: false,
        });
        Ok(pointwise)
    }

    /// Weighted rows no longer follow their distribution, so their statements become plain terms.
    fn observe_weighted(&mut self, name: &str, law: &Law<Expr>, data: &Source, weights: &[f64]) -> Checked<Expr> {
        let pointwise = self.observe(name, law, data)?;
        let Some(observed) = self.observed.last_mut() else { return Ok(pointwise) };
        if weights.len() != observed.events {
            return Err(format!("there are {} weights for {} rows", weights.len(), observed.events));
        }
        if law.is_by_point(observed.events.into()) {
            return Err("the points of a Gaussian process are not independent, so they cannot have weights".into());
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return Err(format!("a weight must be finite and at least 0, but is {} in row {}", weights[row], row + 1));
        }
        let has_zero = weights.contains(&0.0);
        let weigh = |term: Expr, rows: &Option<Vec<usize>>| {
            let own = rows.as_ref().map_or(weights.to_vec(), |rows| rows.iter().map(|&row| weights[row]).collect());
            let own = Expr::from(own).reshape(term.shape());
            if has_zero { own.select(term * own, 0.0) } else { term * own }
        };
        let statements = self.statements.iter_mut().zip(&mut self.lasting_guards).skip(observed.statements.start);
        for (statement, lasting_guard) in statements {
            // A row of no weight rules nothing out, so each row is then its own guard.
            if has_zero {
                (statement.log_density, statement.guard, *lasting_guard) = (statement.guarded, None, None);
            }
            let [plain, guarded] =
                [statement.log_density, statement.guarded].map(|term| weigh(Expr::from_id(term), &statement.rows).id());
            (statement.role, statement.law) = (Role::LikelihoodTerm, None);
            (statement.value, statement.log_density, statement.guarded) = (plain, plain, guarded);
        }
        observed.pointwise = weigh(pointwise, &observed.rows);
        Ok(observed.pointwise)
    }

    pub(super) fn observe_exact(&mut self, name: &str, law: &Law<Expr>, data: Expr) -> Checked<Expr> {
        self.push_density(name, Role::Observed, law, data)
    }

    /// Checks `value` against `law`, and lists its log density as a statement.
    pub(super) fn push_density(&mut self, name: &str, role: Role, law: &Law<Expr>, value: Expr) -> Checked<Expr> {
        let (log_density, failures) = self.checking(name, |checks| {
            law.check(value.shape(), checks)?;
            law.check_value(value, checks)?;
            possible(law.log_density(value, checks)?)
        })?;
        Ok(self.push(name, role, Some((law, value)), log_density, &failures))
    }

    /// Makes one statement of the exact rows, and one of each kind of censored row.
    fn observe_rows(
        &mut self,
        name: &str,
        law: &Law<Expr>,
        dimensions: Dimensions,
        rows: &[Observation],
    ) -> Checked<Expr> {
        self.checking(name, |checks| law.check(rows.len().into(), checks))?;
        if law.rank() != Rank::Element {
            return Err(format!("{} is not of single numbers, so its data cannot be missing or censored", law.name()));
        }
        // A fault is looked for again row by row, so that the error can give the user's own row.
        let locate = |draft: &mut Self, reason: String| {
            let alone = |(row, &observation): (usize, &Observation)| {
                let of_row = law.of_elements(&[row]).map(&mut |argument| argument.without_rows());
                let fault = match (observation.exact(), observation.censoring()) {
                    (Some(value), _) => sound(value.into()).and_then(|value| draft.observe_exact(name, &of_row, value)),
                    (_, Some(ends)) => draft.observe_censored(name, &of_row, ends.map(|end| end.map(Expr::from))),
                    _ => return None,
                };
                Some(format!("in row {}, {}", row + 1, fault.err()?))
            };
            rows.iter().enumerate().find_map(alone).unwrap_or(reason)
        };
        let pointwise = self.observe_groups(name, law, rows).map_err(|reason| locate(self, reason))?;
        let (known, values) =
            select_rows(rows, |row| row.exact().or_else(|| row.censoring()?.into_iter().flatten().next()));
        let interval = |(place, &row): (usize, &usize)| {
            let [start, end] = rows[row].censoring()?;
            Some((place, [start.unwrap_or(f64::NEG_INFINITY), end.unwrap_or(f64::INFINITY)]))
        };
        let censored = known.iter().enumerate().filter_map(interval).collect();
        self.outcome(name, law, dimensions, values.into(), Some(known)).censored = censored;
        Ok(pointwise)
    }

    fn observe_groups(&mut self, name: &str, law: &Law<Expr>, rows: &[Observation]) -> Checked<Expr> {
        let (mut order, exact) = select_rows(rows, Observation::exact);
        let mut groups = vec![self.observe_exact(name, &law.of_elements(&order), sound(exact.into())?)?];
        self.set_rows(&order);
        for form in [[true, false], [false, true], [true, true]] {
            let of_form = |row: Observation| row.censoring().filter(|ends| ends.map(|end| end.is_some()) == form);
            let (members, ends) = select_rows(rows, of_form);
            if !members.is_empty() {
                let side = |side: usize| ends.iter().map(|ends| ends[side]).collect::<Option<Vec<_>>>().map(Expr::from);
                groups.push(self.observe_censored(name, &law.of_elements(&members), [side(0), side(1)])?);
                self.set_rows(&members);
                order.extend(members);
            }
        }
        Ok(in_row_order(groups, &order))
    }

    fn observe_censored(&mut self, name: &str, law: &Law<Expr>, [start, end]: [Option<Expr>; 2]) -> Checked<Expr> {
        let shape = start.or(end).map_or(Shape::Scalar, Expr::shape);
        let (log_mass, failures) = self.checking(name, |checks| {
            law.check(shape, checks)?;
            for limit in start.into_iter().chain(end) {
                checks.follow(Rule::Extended, limit, "the limit of a censored value")?;
            }
            law.check_interval(start, end, checks)?;
            possible(law.log_mass(start, end, checks)?.broadcast(shape))
        })?;
        Ok(self.push(name, Role::LikelihoodTerm, None, log_mass, &failures))
    }

    pub(super) fn impute(&mut self, name: &str, law: &Law<Expr>, data: &[Option<f64>]) -> Checked<Expr> {
        self.observe(name, law, &Observations::from(data).0)?;
        self.observed.last_mut().into_iter().for_each(|observed| observed.is_imputed = true);
        let (law, dimensions) = law.conformed(data.len().into())?;
        let (present, values) = select_rows(data, |value| value);
        let (absent, _) = select_rows(data, |value| value.is_none().then_some(()));
        if absent.is_empty() {
            return Ok(Expr::from(values).labelled(dimensions));
        }
        let name = format!("{name}_missing");
        let filled = self.parameter(&name, absent.len().into(), &law.of_elements(&absent), Origin::Imputed)?;
        // The draws keep a checksum of the column, by which its gaps are told from those of other rows.
        let bytes: Vec<u8> = data.iter().flat_map(|value| value.unwrap_or(f64::NAN).to_le_bytes()).collect();
        let rows = Labels::new([format!("{}x{:08x}", data.len(), crc32fast::hash(&bytes))]).named(name + "__");
        self.space = std::mem::take(&mut self.space).grouping(rows);
        Ok(in_row_order(vec![values.into(), filled], &[present, absent].concat()).labelled(dimensions))
    }
}

/// The elements of `groups`, which belong to `rows`, sorted by row.
fn in_row_order(groups: Vec<Expr>, rows: &[usize]) -> Expr {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&index| rows[index]);
    Expr::concat(groups).gather(&order)
}
