//! Matches a model of new rows to the draws of a fit: by name and by label, and never by position.

use std::borrow::Cow;
use std::cell::LazyCell;

use priorwise_samplers::space::Parameter;
use priorwise_samplers::{Dimensions, Labels, LogDensity, Stream};

use super::Model;
use super::builder::Draft;
use super::law::{Law, Rank};
use super::simulate::Ancestral;
use super::statement::{Origin, Role};
use crate::compiler::graph::{Coding, Function, Graph, Id, Op, Reliance, Target, is_same_column};
use crate::draws::origin::is_posterior;
use crate::draws::{Draws, Layout, Role as Column, unknown_level};
use crate::error::{Error, Result};
use crate::table::{quoted, respelt};

/// A model, and draws that hold each of its parameters in its own order.
pub(crate) struct Matched<'a> {
    pub model: Cow<'a, Model>,
    pub draws: Cow<'a, Draws>,
    /// The recorded quantities that mean what they did in the fit.
    pub recorded: Vec<usize>,
}

/// The labels of an axis of this variable in the model, and the other ones that it has in the fit.
type Change<'a> = (&'a str, Labels, Labels);

/// Refuses draws without the labels that `model` has, unless they are of its own posterior.
pub(crate) fn require_labels(model: &dyn LogDensity, draws: &Draws) -> Result<()> {
    let space = model.space();
    let parameters = space.parameters().iter().map(|it| (&it.name, &it.labels));
    let stacks = Model::downcast(model).into_iter().flat_map(|model| model.draft.stacks());
    let mut all = parameters.chain(stacks.map(|whole| &space.recorded()[whole]).map(|it| (&it.name, &it.labels)));
    let lacks = |(name, labels): &(&String, &Vec<Option<Labels>>)| {
        let mut labelled = (0..labels.len()).filter(|&axis| labels[axis].is_some());
        draws.layout().find(name).is_some_and(|variable| labelled.any(|axis| variable.along(axis).is_none()))
    };
    match all.find(lacks) {
        Some((name, _)) if !is_posterior(model, draws) => Err(Error::invalid(format!(
            "`{name}` has labels in the model, but not in the draws, so its levels cannot be matched; give the \
             draws those of the fit with `Draws::with_labels`"
        ))),
        _ => Ok(()),
    }
}

impl Draft {
    /// The recorded quantities that are made of a parameter for each event.
    fn stacks(&self) -> Vec<usize> {
        let wholes =
            self.origins.iter().filter_map(|it| if let Origin::Part { whole, .. } = it { Some(*whole) } else { None });
        let mut wholes: Vec<usize> = wholes.collect();
        wholes.dedup();
        wholes
    }

    /// The name under which the user declared the parameter at this position.
    pub(super) fn declared_name(&self, index: usize) -> &str {
        let name = match self.origins[index] {
            Origin::Part { whole, .. } => &self.space.recorded()[whole].name,
            _ => &self.space.parameters()[index].name,
        };
        name.strip_suffix("_cholesky").unwrap_or(name)
    }
}

impl Model {
    /// What the draws lack, which are new groups and the gaps of new rows, is drawn from its prior with `seed`.
    pub(crate) fn matched<'a>(&'a self, draws: &'a Draws, seed: u64) -> Result<Matched<'a>> {
        require_labels(self, draws)?;
        let is_own = LazyCell::new(|| is_posterior(self, draws));
        let (mut sources, mut is_drawn) = (Vec::with_capacity(self.space.len()), Vec::new());
        let (priors, mut unknown) = (Vec::from_iter(self.priors().map(|(_, law)| law)), Vec::new());
        for (index, parameter) in self.space.parameters().iter().enumerate() {
            let own = self.sources(index, draws, &|| *is_own)?;
            let level = own.iter().find_map(|source| source.err());
            unknown.extend(level.filter(|_| self.draft.origins[index] != Origin::Imputed).map(|level| (index, level)));
            is_drawn.push(level.is_some());
            sources.extend(own.into_iter().map(Result::ok));
            debug_assert_eq!(sources.len(), parameter.natural.end);
        }
        let changes = self.changes(draws, &priors)?;
        let drawn = priors.iter().zip(&is_drawn).filter(|(_, is_drawn)| **is_drawn).flat_map(|(law, _)| law.nodes());
        let recorded = self.unaffected_records(&changes, drawn)?;
        unknown.dedup_by_key(|(index, _)| self.draft.declared_name(*index));
        for (index, level) in unknown {
            let allowed = self.allows_new_levels(index, priors[index]);
            allowed.map_err(|reason| unknown_level(self.draft.declared_name(index), level, reason))?;
        }
        let model = self.recoded(draws.layout(), &|| *is_own)?;
        if !is_drawn.contains(&true) {
            return Ok(Matched { model, draws: Cow::Borrowed(draws), recorded });
        }
        let parameters = self.space.parameters().iter().map(|it| (it.name.clone(), it.dimensions(), Column::Unknown));
        // The complement keeps these streams apart from those of the outcomes.
        let completed = draws.map_rows(Layout::labelled(parameters)?, !seed, &|| {
            let (mut prior, sources) = (Ancestral::of(&model, |index| is_drawn[index]), &sources);
            Ok(move |[chain, draw]: [usize; 2], rng: &mut Stream, x: &mut [f64]| {
                let row = draws.row(chain, draw);
                x.iter_mut().zip(sources).for_each(|(value, source)| *value = source.map_or(0.0, |column| row[column]));
                Ok(prior.complete(rng, x, |element| sources[element].is_some())?)
            })
        })?;
        Ok(Matched { model, draws: Cow::Owned(completed), recorded })
    }

    /// Refuses a model whose groups a bare point cannot be known to fit.
    pub(crate) fn require_no_matching(&self) -> Result<()> {
        let needs_levels = |coding: &&Coding| match coding.target {
            Target::Labels => true,
            Target::Numbers => false,
            Target::Positions(len, _) => len != coding.levels.len(),
        };
        match self.source.graph.labelling.codings.iter().find(needs_levels) {
            Some(_) => Err(Error::invalid(
                "a point does not say which groups its values are of; use `Estimate::plug_in_density`, which matches \
                 them by label",
            )),
            None => Ok(()),
        }
    }

    /// The column of each element of a parameter, or else the level of it that the fit lacks.
    fn sources(&self, index: usize, draws: &Draws, is_own: &dyn Fn() -> bool) -> Result<Vec<Result<usize, &str>>> {
        let (parameter @ Parameter { name, natural, .. }, layout) = (&self.space.parameters()[index], draws.layout());
        let level = match &self.draft.origins[index] {
            _ if natural.is_empty() => Some(""),
            Origin::Declared => None,
            Origin::Imputed => {
                let key = format!("{name}__");
                let [own, theirs] =
                    [self.space.groupings(), layout.groupings()].map(|all| all.iter().find(|it| it.name() == key));
                let could_be_own = layout.find(name).is_some_and(|variable| variable.columns.len() == natural.len());
                if could_be_own && theirs.is_none() && !is_own() {
                    return Err(Error::invalid(format!(
                        "the draws do not say which rows `{name}` belongs to; keep them in the Stan layout, or leave \
                         it out with `Draws::select` to have the gaps drawn afresh"
                    )));
                }
                (!could_be_own || theirs.is_some_and(|theirs| Some(theirs) != own)).then_some("")
            }
            Origin::Part { whole, indices } => {
                let whole = &self.space.recorded()[*whole];
                indices.iter().zip(&whole.labels).enumerate().find_map(|(axis, (&index, labels))| {
                    let (label, theirs) = (&labels.as_ref()?[index], layout.find(&whole.name)?.along(axis)?);
                    theirs.position(label).is_none().then_some(label.as_str())
                })
            }
        };
        level.map_or_else(|| draws.sources(parameter), |level| Ok(vec![Err(level); natural.len()]))
    }

    /// The error ends a sentence that names the level.
    fn allows_new_levels(&self, index: usize, prior: &Law<Id>) -> Result<(), &'static str> {
        let (graph, range) = (&self.source.graph, &self.space.parameters()[index].natural);
        let is_own = |id: Id| graph.input_range(id).as_ref() == Some(range);
        let names = [self.draft.declared_name(index), &self.space.parameters()[index].name];
        let stated = self.draft.new_levels.iter().rfind(|(name, _)| names.contains(&name.as_str())).map(|it| it.1);
        let terms = Vec::from_iter(self.statements.iter().filter(|it| it.role == Role::PriorTerm).map(|it| it.guarded));
        let is_learnt = || !graph.inputs_of(&prior.nodes()).is_empty() || is_scaled(graph, self.uses(), is_own);
        match stated {
            Some(false) => Err(", and the model allows it no new ones"),
            _ if prior.contains(|kind| matches!(kind, super::law::Kind::Flat)) => Err(", whose prior is flat"),
            _ if graph.inputs_of(&terms).into_iter().any(is_own) => Err(", whose prior has an added term"),
            None if !is_learnt() => Err(
                ", whose prior is fixed; if a new level is to be drawn from that, say so with `Builder::new_levels`",
            ),
            _ => Ok(()),
        }
    }

    /// All that predictions and scores are made from.
    fn uses(&self) -> Vec<Id> {
        let arguments = self.natural.stages.iter().flat_map(|(_, routine)| routine.outputs());
        arguments.chain(self.natural.pointwise.outputs()).copied().collect()
    }

    /// The axes that have other labels in the fit. Those along which a prior ties the elements together cannot.
    fn changes(&self, draws: &Draws, priors: &[&Law<Id>]) -> Result<Vec<Change<'_>>> {
        let tied = |law: &Law<Id>| match law.rank() {
            Rank::Element => 0,
            Rank::Row => 1,
            Rank::Whole => usize::MAX,
        };
        let parameters =
            self.space.parameters().iter().zip(priors).map(|(it, law)| (&it.name, it.dimensions(), tied(law)));
        let stacks = self.draft.stacks().into_iter().map(|whole| &self.space.recorded()[whole]);
        let all: Vec<(&String, Dimensions, usize)> =
            parameters.chain(stacks.map(|it| (&it.name, it.dimensions(), 0))).collect();
        let mut changes = Vec::new();
        for (name, dimensions, tied) in all {
            let rank = dimensions.shape().rank();
            for axis in 0..rank {
                let pair = dimensions.along(axis).zip(draws.layout().find(name).and_then(|it| it.along(axis)));
                let Some((own, theirs)) = pair.filter(|(own, theirs)| own != theirs) else { continue };
                refuse_respelt(name, own, theirs)?;
                let change = (name.as_str(), own.clone(), theirs.clone());
                if rank - axis <= tied {
                    return Err(needs_same_levels(&change, "its prior ties them together"));
                }
                changes.push(change);
            }
        }
        Ok(changes)
    }

    /// Refuses changes that would reach a prediction or the `priors` that are drawn from.
    fn unaffected_records(&self, changes: &[Change], priors: impl Iterator<Item = Id>) -> Result<Vec<usize>> {
        let (graph, recorded) = (&self.source.graph, self.natural.recorded.outputs());
        let is_in_order =
            Vec::from_iter(changes.iter().map(|(_, own, theirs)| own.iter().zip(theirs.iter()).all(|(a, b)| a == b)));
        let mut causes = vec![None; graph.len()];
        for (node, labels, reliance) in &graph.labelling.reliances {
            let breaks =
                |&index: &usize| (*reliance == Reliance::Whole || !is_in_order[index]) && changes[index].1 == *labels;
            causes[node.index()] = causes[node.index()].or((0..changes.len()).find(breaks));
        }
        for node in 0..graph.len() {
            causes[node] = causes[node].or(graph.node(Id::new(node)).args().iter().find_map(|arg| causes[arg.index()]));
        }
        let terms =
            self.draft.observed.iter().zip(self.natural.pointwise.outputs()).filter(|it| it.0.outcome.is_none());
        let arguments = self.natural.stages.iter().flat_map(|(_, routine)| routine.outputs());
        match arguments.chain(terms.map(|it| it.1)).copied().chain(priors).find_map(|node| causes[node.index()]) {
            Some(index) => {
                Err(needs_same_levels(&changes[index], "the model combines them, or picks them by position"))
            }
            None => Ok((0..recorded.len()).filter(|&index| causes[recorded[index].index()].is_none()).collect()),
        }
    }

    /// The model with the indices of its tables' groups, where they index no labels, as the fit numbered them.
    fn recoded(&self, fit: &Layout, is_own: &dyn Fn() -> bool) -> Result<Cow<'_, Self>> {
        let mut model = Cow::Borrowed(self);
        for (levels, fitted) in
            paired(self.space.groupings(), fit.groupings()).filter(|&(own, fitted)| Some(own) != fitted)
        {
            let name = if levels.name().is_empty() { "groups" } else { levels.name() };
            let places = Vec::from_iter(levels.iter().map(|level| fitted?.position(level)));
            let unknown = places.iter().position(Option::is_none).map(|place| &levels[place]);
            let stays = places.iter().enumerate().all(|(own, &place)| place == Some(own));
            for coding in self.source.graph.labelling.codings.iter().filter(|it| is_same_column(&it.levels, levels)) {
                let (len, movable) = match (coding.target, fitted) {
                    (Target::Labels, _) | (Target::Numbers, None) => continue,
                    (Target::Positions(len, _), None) if len == levels.len() || is_own() => continue,
                    (Target::Positions(len, _), None) => {
                        return Err(Error::invalid(format!(
                            "the {} levels of `{name}` index {len} elements, and the draws do not say what those \
                             stand for; number the groups with `Groups::among` and the levels of the fit",
                            levels.len()
                        )));
                    }
                    // What is too short for the fit's levels is in the order of the new ones.
                    (Target::Positions(len, _), Some(fitted)) if len < fitted.len() => continue,
                    (Target::Positions(len, movable), _) => (len, movable),
                    (Target::Numbers, _) => (0, None),
                };
                match (unknown, movable) {
                    (Some(level), _) => {
                        fitted.map_or(Ok(()), |fitted| refuse_respelt(name, levels, fitted))?;
                        let advice = "; for new groups, declare the parameter with their labels, as in \
                                      `params(name, &groups, prior)`";
                        return Err(unknown_level(name, level, advice));
                    }
                    _ if stays => {}
                    (None, Some(gather)) => model.to_mut().source.graph.redirect(gather, len, &places),
                    (None, None) => {
                        let change = (name, levels.clone(), fitted.unwrap_or(levels).clone());
                        return Err(needs_same_levels(&change, "the model uses their numbers"));
                    }
                }
            }
        }
        Ok(model)
    }
}

/// Each grouping of a model with that of the fit: the one with its name, or else the next that is left over.
fn paired<'a>(own: &'a [Labels], theirs: &'a [Labels]) -> impl Iterator<Item = (&'a Labels, Option<&'a Labels>)> {
    let of_groups = |all: &'a [Labels]| all.iter().filter(|levels| !levels.name().ends_with("__"));
    let (mut free, mut pairs) =
        (Vec::from_iter(of_groups(theirs)), Vec::from_iter(of_groups(own).map(|own| (own, None))));
    let passes: [fn(&Labels, &Labels) -> bool; 3] = [is_same_column, |a, b| a.name() == b.name(), |_, _| true];
    for is_match in passes {
        for (own, found) in pairs.iter_mut().filter(|(_, found)| found.is_none()) {
            *found = free.iter().position(|theirs| is_match(own, theirs)).map(|place| free.remove(place));
        }
    }
    pairs.into_iter()
}

/// A known level that was saved another way must not pass for a new group.
fn refuse_respelt(name: &str, levels: &Labels, fitted: &Labels) -> Result<()> {
    let Some([level, twin]) = respelt(levels, fitted) else { return Ok(()) };
    let advice = format!(", but it has {}; spell them alike, or if this is a new group, rename it", quoted(twin));
    Err(unknown_level(name, level, &advice))
}

fn needs_same_levels((name, own, theirs): &Change, reason: &str) -> Error {
    let only = |a: &Labels, b: &Labels| a.iter().find(|level| b.position(level).is_none()).map(|level| quoted(level));
    let difference = match (only(own, theirs), only(theirs, own)) {
        (_, Some(level)) => format!("the new rows lack {level}; number them with `Groups::among` and the fit's levels"),
        (Some(level), _) => format!("the fit lacks {level}"),
        _ => "they are in another order".into(),
    };
    Error::invalid(format!("`{name}` needs the levels of the fit, since {reason}, but {difference}"))
}

/// Whether, on the way to `outputs`, a parameter is multiplied or divided by what depends on other parameters and on no
/// data: the scale of a non-centred form.
fn is_scaled(graph: &Graph, outputs: Vec<Id>, is_own: impl Fn(Id) -> bool) -> bool {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Part {
        Number,
        Scale,
        Effect,
        Other,
    }
    let mut parts = vec![Part::Number; graph.len()];
    graph.reachable(&outputs).into_iter().any(|id| {
        let (op, args) = (&graph.node(id).op, graph.node(id).args());
        let has = |part: Part| args.iter().any(|arg| parts[arg.index()] == part);
        let is_product = matches!(op, Op::Map(Function::Multiply | Function::Negate) | Op::Product { .. })
            || (matches!(op, Op::Map(Function::Divide)) && parts[args[1].index()] != Part::Effect);
        let is_found = is_product && has(Part::Effect) && has(Part::Scale);
        parts[id.index()] = match op {
            Op::Input(_) if is_own(id) => Part::Effect,
            Op::Input(_) => Part::Scale,
            Op::Data(_) => Part::Other,
            _ if has(Part::Effect) && (is_product || matches!(op, Op::Gather(_) | Op::Concat)) => Part::Effect,
            _ if has(Part::Effect) => Part::Other,
            _ => args.iter().map(|arg| parts[arg.index()]).max().unwrap_or(Part::Number),
        };
        is_found
    })
}
