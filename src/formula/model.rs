//! A regression as statements of the builder: with its priors for a fit, or with bare parameters for a fit's draws to
//! fill.

use priorwise_samplers::Dimensions;
use priorwise_samplers::space::element_name;

use super::design::{Design, Grouping, identifier};
use super::evaluate::Evaluator;
use super::family::{Auxiliary, Family, Kind, Parameters};
use super::matrix::INTERCEPT;
use super::memory::mean_and_sd;
use super::prior::{Bounds, Prior, Priors, WIDTH};
use super::response::{Additions, Scale};
use super::terms::Formula;
use crate::draws::Layout;
use crate::error::{Error, Result};
use crate::model::{Builder, Expr, Flat, Labels, LkjCholesky, MultivariateNormal, Normal};
use crate::text::suggestion;

const CENTRED: &str = ", at centred columns";

/// All that the model takes from the rows, but the outcome.
pub(super) struct Designs {
    pub mean: Design,
    /// Each other parameter of the family, with its design if it has a formula.
    pub others: Vec<(&'static str, Option<Design>)>,
    trials: Option<Vec<f64>>,
    errors: Option<Vec<f64>>,
    rows: usize,
}

impl Designs {
    /// Without trials or standard errors, which [`with`](Self::with) adds.
    pub fn of(formula: &Formula, family: Family, with_groups: bool, evaluator: &mut Evaluator<'_>) -> Result<Self> {
        let lacks_sigma = Additions::of(formula)?.errors.is_some_and(|(_, has_sigma)| !has_sigma);
        let names = family.others.iter().filter(|&&name| !(lacks_sigma && name == "sigma"));
        let mut others = Vec::from_iter(names.clone().map(|&name| (name, None)));
        let mean = Design::of(&formula.mean, "mean", with_groups, evaluator)?;
        for (node, terms) in &formula.others {
            let Some((name, design)) = others.iter_mut().find(|it| node.name() == Some(it.0)) else {
                let advice = suggestion(&node.to_string(), names);
                return Err(node.error(format!("this {} model has no parameter `{node}`{advice}", family.name)));
            };
            if design.replace(Design::of(terms, name, with_groups, evaluator)?).is_some() {
                return Err(node.error("this has two formulas"));
            }
        }
        if family.kind == Kind::Cumulative && !mean.has_intercept {
            return Err(Error::invalid(
                "the thresholds of `cumulative` are its intercept, so the formula cannot remove that",
            ));
        }
        Ok(Self { mean, others, trials: None, errors: None, rows: evaluator.frame.len() })
    }

    pub fn with(self, trials: Option<Vec<f64>>, errors: Option<Vec<f64>>) -> Self {
        Self { trials, errors, ..self }
    }

    pub fn all(&self) -> impl Iterator<Item = &Design> {
        [&self.mean].into_iter().chain(self.others.iter().filter_map(|it| it.1.as_ref()))
    }
}

/// The variables of a fit.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Names {
    /// Coefficients, scales and correlations: whole variables, or elements.
    pub shown: Vec<String>,
    /// The effects of groups, and the weights of smooths.
    pub effects: Vec<String>,
    /// The variables that hold those, and the others that a prediction reads.
    pub kept: Vec<String>,
}

impl Names {
    /// The label of each element that is shown.
    pub fn elements(&self, layout: &Layout) -> Result<Vec<String>> {
        let columns = self.shown.iter().map(|name| layout.columns(name)).collect::<Result<Vec<_>>>()?;
        Ok(columns.into_iter().flatten().map(|column| layout.label(column)).collect())
    }
}

pub(super) struct Writer<'a> {
    pub m: &'a Builder,
    /// Absent in a prediction.
    pub priors: Option<&'a mut Priors>,
    /// Whether effects are parameters themselves. If not, they are standard normal values times their scales, which
    /// stays exact as a maximum nears a scale of 0.
    pub is_centred: bool,
    pub names: Names,
}

/// The parameter behind effects that are not centred.
pub(super) fn standard(name: &str) -> String {
    format!("{name}_standard")
}

/// One linear predictor's place among the names, and the scale of its priors.
#[derive(Clone, Copy)]
struct Role<'a> {
    /// Empty for the mean, and otherwise like `_sigma`.
    suffix: &'a str,
    level: f64,
    spread: f64,
    /// Whether thresholds take the place of its intercept.
    is_ordinal: bool,
}

impl Writer<'_> {
    /// In a prediction, `scale` plays no part.
    pub fn parameters(
        &mut self,
        designs: &Designs,
        family: Family,
        categories: &[String],
        scale: &Scale,
    ) -> Result<Parameters> {
        let (mut parameters, mut suffixes) = (Parameters { rows: designs.rows, ..Parameters::default() }, Vec::new());
        match family.kind {
            Kind::Categorical => {
                categories.iter().skip(1).for_each(|it| suffixes.push(identifier(&format!("mu{it}"), suffixes.iter())))
            }
            _ => suffixes.push(String::new()),
        }
        for (place, suffix) in suffixes.iter().enumerate() {
            let (suffix, is_ordinal) = (
                &if suffix.is_empty() { String::new() } else { format!("_{suffix}") },
                family.kind == Kind::Cumulative,
            );
            let role = Role {
                suffix,
                level: scale.levels.get(place).copied().unwrap_or(0.0),
                spread: scale.spread,
                is_ordinal,
            };
            let (predictor, shift) = self.predictor(&designs.mean, role)?;
            parameters.predictors.push(predictor.broadcast(designs.rows));
            if is_ordinal {
                parameters.others.insert("thresholds", self.thresholds(categories, &scale.levels, shift)?);
            }
        }
        for (name, design) in &designs.others {
            let Auxiliary { bounds, prior, level, inverse_link } = Auxiliary::named(name, scale.spread);
            let role = Role { suffix: &format!("_{name}"), level, spread: 1.0, is_ordinal: false };
            let value = match (design, &mut self.priors) {
                (Some(design), _) => inverse_link(self.predictor(design, role)?.0),
                (None, Some(priors)) => {
                    self.m.param(name, Prior::distribution(&[&priors.choose(&[name], prior, bounds, "")?], bounds))
                }
                (None, None) => self.m.param(name, Flat::new()),
            };
            if design.is_none() {
                self.show(name);
            }
            parameters.others.insert(name, value);
        }
        if let Some(errors) = designs.errors.as_ref().map(Expr::from) {
            let sigma =
                parameters.others.get("sigma").map_or(errors, |sigma| (errors.square() + sigma.square()).sqrt());
            parameters.others.insert("sigma", sigma);
        }
        parameters.others.insert("trials", designs.trials.as_ref().map_or(1.0.into(), Expr::from));
        Ok(parameters)
    }

    fn show(&mut self, name: &str) {
        self.names.shown.push(name.into());
        self.names.kept.push(name.into());
    }

    /// The linear predictor, and `Σ slope × centre`, which centring the columns moves into the intercept.
    fn predictor(&mut self, design: &Design, role: Role<'_>) -> Result<(Expr, Expr)> {
        let Role { suffix, spread, .. } = role;
        let (population, shift) = self.population(design, role)?;
        let mut parts = Vec::from_iter([population].into_iter().chain(design.offset.as_ref().map(Expr::from)));
        for smooth in &design.smooths {
            let (name, of_sd) = (format!("s{suffix}_{}", smooth.name), format!("sds{suffix}_{}", smooth.name));
            let sd = match &mut self.priors {
                Some(priors) => {
                    let prior = priors.choose(&[&of_sd, "sds"], Prior::student(0.0, spread), Bounds::Above(0.0), "")?;
                    self.m.param(&of_sd, Prior::distribution(&[&prior], Bounds::Above(0.0)))
                }
                None => 1.0.into(),
            };
            parts.push(Expr::from(&smooth.basis).matmul(self.normal(name, smooth.basis.ncols().into(), sd)));
            self.show(&of_sd);
        }
        for grouping in &design.groupings {
            parts.push(grouping.apply(self.effects(grouping, role)?));
        }
        Ok((parts.into_iter().sum(), shift))
    }

    fn population(&mut self, design: &Design, role: Role<'_>) -> Result<(Expr, Expr)> {
        let (Role { suffix, level, spread, is_ordinal }, m) = (role, self.m);
        let (name, mut matrix, has_intercept) =
            (format!("b{suffix}"), design.matrix.clone(), design.has_intercept && !is_ordinal);
        let labels =
            Labels::new(has_intercept.then_some(INTERCEPT).into_iter().chain(matrix.names.iter().map(String::as_str)));
        if labels.is_empty() {
            return Ok((0.0.into(), 0.0.into()));
        }
        self.show(&name);
        let element = |column: &str| format!("{name}[{column}]");
        let Some(priors) = &mut self.priors else {
            let b = m.params(&name, &labels, Flat::new());
            let intercept = if has_intercept { b.at(0) } else { 0.0.into() };
            return Ok((intercept + matrix.apply(b.slice(usize::from(has_intercept)..)), 0.0.into()));
        };
        // A prior that is given to a reported intercept must be of that, so the columns are then left as they are.
        let cells = matrix.cells.clone();
        let is_centred = match design.has_intercept {
            true => !priors.has(&element(INTERCEPT)),
            false => {
                !cells.is_empty()
                    && !priors.has(&name)
                    && !cells.clone().any(|cell| priors.has(&element(&matrix.names[cell])))
            }
        };
        let mut intercept = None;
        if has_intercept {
            let (own, remark) =
                if is_centred { (format!("{INTERCEPT}{suffix}"), CENTRED) } else { (element(INTERCEPT), "") };
            let prior = priors.choose(&[&own], Prior::student(level, spread), Bounds::Real, remark)?;
            intercept = Some(m.param(format!("{INTERCEPT}{suffix}"), Prior::distribution(&[&prior], Bounds::Real)));
        }
        let (mut centres, mut units, mut chosen) = (Vec::new(), Vec::new(), Vec::new());
        for (column, label) in matrix.names.iter().enumerate() {
            let ([mean, sd], is_cell) = (mean_and_sd(&matrix.column(column)), cells.contains(&column));
            // Without centring, the coefficients must also reach the outcome's level from 0.
            let width =
                if is_centred || design.has_intercept { spread / sd } else { spread.hypot(level) / sd.hypot(mean) };
            let default = Prior::new(
                "normal",
                &[if is_cell && is_centred { level } else { 0.0 }, WIDTH * width * design.widenings[column]],
            );
            let remark = if is_cell && is_centred { CENTRED } else { "" };
            let (unit, prior) = priors.choose(&[&element(label), &name], default, Bounds::Real, remark)?.standardised();
            centres.push(if is_centred && !is_cell { mean } else { 0.0 });
            units.push(unit);
            chosen.push(prior);
        }
        if chosen.is_empty() {
            m.record(&name, Expr::concat(intercept).labelled(&labels));
            return Ok((intercept.into_iter().sum(), 0.0.into()));
        }
        let slopes = self.vector(&format!("{name}_scaled"), &matrix.names, &chosen, Bounds::Real) * units;
        let (shift, is_cell) =
            (slopes.dot(&centres), Vec::from_iter((0..centres.len()).map(|column| cells.contains(&column))));
        let reported = intercept.map(|intercept| intercept - shift).into_iter().chain([slopes - shift * is_cell]);
        m.record(&name, Expr::concat(reported).labelled(&labels));
        let left = matrix.centre(&centres);
        let rest = left.iter().any(|&centre| centre != 0.0).then(|| -slopes.dot(&left));
        Ok((intercept.into_iter().chain(rest).chain([matrix.apply(slopes)]).sum(), shift))
    }

    /// A parameter for the elements of each family of priors, and if there are several a record of them all.
    fn vector(&self, name: &str, labels: &[String], priors: &[Prior], bounds: Bounds) -> Expr {
        let mut order: Vec<usize> = (0..priors.len()).collect();
        order.sort_by_key(|&element| priors[element].name());
        let is_whole = priors.iter().all(|prior| prior.name() == priors[0].name());
        let part = |elements: &[usize]| {
            let name = if is_whole { name.to_owned() } else { format!("{name}_{}", priors[elements[0]].name()) };
            let prior = Prior::distribution(&Vec::from_iter(elements.iter().map(|&element| &priors[element])), bounds);
            self.m.params(name, Labels::new(elements.iter().map(|&element| &labels[element])), prior)
        };
        let parts = Vec::from_iter(order.chunk_by(|&a, &b| priors[a].name() == priors[b].name()).map(part));
        if is_whole {
            return parts[0];
        }
        let places =
            Vec::from_iter((0..order.len()).filter_map(|element| order.iter().position(|&other| other == element)));
        let whole = Expr::concat(parts).gather(&places).labelled(Labels::new(labels));
        self.m.record(name, whole)
    }

    /// Returns the thresholds for the centred predictor, and records those for the columns as given.
    fn thresholds(&mut self, categories: &[String], levels: &[f64], shift: Expr) -> Result<Expr> {
        let labels = Labels::new(categories.windows(2).map(|pair| pair.join("|")));
        self.show("thresholds");
        let Some(priors) = &mut self.priors else {
            return Ok(self.m.params("thresholds", &labels, Flat::new().ordered_unnormalised()));
        };
        let choose = |(label, &level): (&String, &f64)| {
            priors.choose(
                &[&format!("thresholds[{label}]"), "thresholds", INTERCEPT],
                Prior::student(level, 1.0),
                Bounds::Ordered,
                CENTRED,
            )
        };
        let chosen = labels.iter().zip(levels).map(choose).collect::<Result<Vec<_>>>()?;
        if chosen.iter().any(|prior| prior.name() != chosen[0].name()) {
            return Err(Error::invalid("the priors of the thresholds must all be of one family"));
        }
        let centred = self.vector(INTERCEPT, &labels, &chosen, Bounds::Ordered);
        self.m.record("thresholds", centred + shift);
        Ok(centred)
    }

    fn effects(&mut self, grouping: &Grouping, Role { suffix, spread, .. }: Role<'_>) -> Result<Expr> {
        let named = |prefix: &str| format!("{prefix}{suffix}_{}", grouping.name);
        let (columns, name) = (&grouping.matrix.names, named("sd"));
        let (labels, bounds) = (Labels::new(columns), Bounds::Above(0.0));
        let sds = match &mut self.priors {
            None => self.m.params(&name, &labels, Flat::new()),
            Some(priors) => {
                let choose = |(column, label): (usize, &String)| {
                    let unit =
                        if label.ends_with(INTERCEPT) { 1.0 } else { mean_and_sd(&grouping.matrix.column(column))[1] };
                    priors.choose(
                        &[&format!("{name}[{label}]"), &name, "sd"],
                        Prior::student(0.0, spread / unit),
                        bounds,
                        "",
                    )
                };
                let chosen = columns.iter().enumerate().map(choose).collect::<Result<Vec<_>>>()?;
                self.vector(&name, columns, &chosen, bounds)
            }
        };
        self.show(&name);
        let scale = match (columns.len(), grouping.blocks.is_empty()) {
            (1, _) => sds.at(0),
            (_, true) => sds,
            (size, false) => sds.repeat_columns(size) * self.correlations(grouping, &named("L"), &named("cor"))?,
        };
        Ok(self.normal(named("r"), (&grouping.groups, &labels).into(), scale))
    }

    /// Normal effects with mean 0, whose scale is their sds or the Cholesky factor of each row.
    fn normal(&mut self, name: String, dimensions: Dimensions, scale: Expr) -> Expr {
        let (m, is_factor) = (self.m, scale.shape().rank() == 2);
        self.names.kept.push(name.clone());
        self.names.effects.push(name.clone());
        if self.is_centred {
            return m.params(
                name,
                dimensions,
                if is_factor { MultivariateNormal::from_cholesky(0.0, scale) } else { Normal::new(0.0, scale) },
            );
        }
        let values = m.params(standard(&name), dimensions.clone(), Normal::new(0.0, 1.0));
        m.record(name, if is_factor { values.matmul(scale.transpose()) } else { values * scale }.labelled(dimensions))
    }

    /// Records the matrix `name`, and returns its Cholesky factor.
    fn correlations(
        &mut self,
        Grouping { matrix, blocks, .. }: &Grouping,
        of_factor: &str,
        name: &str,
    ) -> Result<Expr> {
        let (size, labels, m) = (matrix.names.len(), Labels::new(&matrix.names), self.m);
        let Some(priors) = &mut self.priors else { return Ok(m.param(of_factor, LkjCholesky::new(size, 1.0))) };
        let prior = priors.choose(&[name, "cor"], Prior::new("lkj", &[1.0]), Bounds::Correlation, "")?;
        let part = |name: String, size: usize| m.param(name, prior.lkj(size));
        let factor = if blocks[0].len() == size {
            part(of_factor.into(), size)
        } else {
            let parts = Vec::from_iter(
                blocks.iter().zip(1..).map(|(block, number)| part(format!("{of_factor}_{number}"), block.len())),
            );
            let entry = |at: usize| {
                let (row, column) = (at % size, at / size);
                match blocks.iter().zip(&parts).find(|(block, _)| block.contains(&row) && block.contains(&column)) {
                    Some((block, part)) => part.entry(row - block.start, column - block.start),
                    None => f64::from(row == column).into(),
                }
            };
            m.record(of_factor, Expr::concat((0..size * size).map(entry)).reshape((size, size)))
        };
        m.record(name, factor.matmul(factor.transpose()).labelled((&labels, &labels)));
        let axes = [Some(labels.clone()), Some(labels)];
        for block in blocks {
            let pairs = block.clone().flat_map(|second| (block.start..second).map(move |first| first + size * second));
            self.names.shown.extend(pairs.map(|element| element_name(name, &[size, size], &axes, element)));
        }
        self.names.kept.extend([name.into(), of_factor.into()]);
        Ok(factor)
    }
}
