//! One answer to whether draws can be trusted.

use std::fmt;

use priorwise_samplers::Reporting;
use priorwise_samplers::chain::Tally;

use super::advice::{Note, Problem, remedy};
use super::approach::chains_still_approaching;
use super::columns::{map_columns, without_copies};
use super::judge::{Finding, judge};
use super::series::LEAST_FOR_ESS;
use super::{Diagnostic, causes, duplicate_chains, ebfmi};
use crate::draws::{Draws, LOG_DENSITY, Role, Variable};

/// The E-BFMI below which Stan warns.
const LOW_EBFMI: f64 = 0.3;
/// The ESS needed is multiplied by `floor(share / FUNNEL_SHARE)`, up to `FUNNEL_FACTOR`, where `share` is that of the
/// trajectories that spent most of their leapfrog steps on splits. A run that has so far missed the neck of a funnel
/// still has a few of those.
const FUNNEL_SHARE: f64 = 0.001;
const FUNNEL_FACTOR: f64 = 5.0;

/// What draws must reach to count as converged.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Criteria {
    /// The most for any R-hat; 1.01 by default.
    pub max_rhat: f64,
    /// The least for any bulk or tail ESS; 400 by default.
    pub min_ess: f64,
    /// The greatest share of draws from divergent trajectories; 0.005 by default.
    pub max_divergent_share: f64,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { max_rhat: 1.01, min_ess: 400.0, max_divergent_share: 0.005 }
    }
}

/// Checkpoints store this text.
impl fmt::Display for Criteria {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { max_rhat, min_ess, max_divergent_share } = self;
        write!(f, "R-hat at most {max_rhat}, ESS at least {min_ess}, divergent share at most {max_divergent_share}")
    }
}

impl Criteria {
    /// Refuses limits that no draws could meet, and NaN.
    pub fn validate(&self) -> crate::error::Result<()> {
        match self.max_rhat > 1.0 && (0.0..f64::INFINITY).contains(&self.min_ess) && self.max_divergent_share >= 0.0 {
            true => Ok(()),
            false => Err(crate::error::Error::invalid(format!(
                "no draws can meet {self:?}: max_rhat must be above 1, min_ess finite, and no limit negative"
            ))),
        }
    }
}

/// Whether draws can be trusted and, if not, why and what to try. It prints in plain words.
///
/// Every element of every parameter and recorded quantity is judged, unless it is constant by
/// construction or its parameter is [`Reporting::Stored`]. Integers are judged by the indicators of
/// their states, without a tail ESS.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    problems: Vec<Problem>,
    notes: Vec<Note>,
    worst_rhat: Option<f64>,
    least_ess: Option<f64>,
    divergent_share: Option<f64>,
    ebfmi: Vec<Diagnostic>,
    tree_depth_hits: Option<usize>,
    /// The centred effects, if the model is known.
    centred: Option<Vec<String>>,
}

impl Verdict {
    /// Judges the draws.
    pub fn of(draws: &Draws, criteria: &Criteria) -> Self {
        Self::of_run(draws, criteria, None, None)
    }

    /// Judges the draws with the run's own count of its trajectories, which misses none that were thinned away.
    pub(crate) fn of_run(
        draws: &Draws,
        criteria: &Criteria,
        tally: Option<Tally>,
        centred: Option<Vec<String>>,
    ) -> Self {
        let (mut verdict, tally) = (Self { centred, ..Self::default() }, tally.filter(|tally| tally.trajectories > 0));
        verdict.notes.extend(draws.metadata().rows_left_out.map(Note::Unfinished));
        let (found, needed) = (draws.chain_len(), 2 * LEAST_FOR_ESS);
        if let Err(error) = criteria.validate() {
            verdict.problems.push(Problem::Other(error.to_string()));
        } else if found < needed {
            verdict.problems.push(Problem::TooFewDraws { found, needed });
        } else {
            let min_ess = verdict.ess_needed(heavily_split_share(draws, tally), criteria.min_ess);
            verdict.judge_elements(draws, &Criteria { min_ess, ..*criteria });
            verdict.judge_chains(draws);
            verdict.judge_trajectories(draws, criteria, tally);
        }
        verdict
    }

    /// Chains visit the neck of a funnel seldom and for long, so a run that has had few such visits
    /// overrates its ESS. Trajectories that spent most of their steps on splits give that away.
    fn ess_needed(&mut self, heavily_split: f64, min_ess: f64) -> f64 {
        let factor = (heavily_split / FUNNEL_SHARE).floor().min(FUNNEL_FACTOR);
        let raised = factor * min_ess.min(Criteria::default().min_ess);
        if raised <= min_ess {
            return min_ess;
        }
        self.notes.push(Note::SharpCurvature(raised));
        raised
    }

    fn judge_elements(&mut self, draws: &Draws, criteria: &Criteria) {
        let layout = draws.layout();
        let is_stored =
            |it: &&Variable| matches!(it.role, Role::Parameter { reporting, .. } if reporting != Reporting::Judged);
        let judged = layout.variables().iter().filter(|each| each.role != Role::Statistic && !is_stored(each));
        let mut columns: Vec<usize> = judged
            .flat_map(|each| each.columns.clone().filter(|column| !each.fixes(column - each.columns.start)))
            .collect();
        if columns.is_empty() {
            // The log density does not change when labels swap, so it is what remains to judge.
            columns.extend(layout.column(LOG_DENSITY));
        }
        if columns.is_empty() {
            self.problems.push(Problem::Other("The draws hold no variable to judge.".into()));
        }
        let role = |column| layout.locate(column).0.role;
        let (distinct, places) = without_copies(draws, &columns);
        let findings = map_columns(draws, &distinct, |column, values, workspace| {
            judge(values, draws.chain_len(), role(column), workspace)
        });

        let ([mut high, mut low], mut apart) = ([(); 2].map(|()| Vec::new()), Vec::new());
        let [mut stuck, mut constant, mut broken, mut unjudged] = [(); 4].map(|()| Vec::new());
        for (&column, finding) in columns.iter().zip(places.into_iter().map(|place| findings[place])) {
            let label = || layout.label(column);
            match finding {
                Finding::Moves { rhat, ess } => {
                    self.worst_rhat = Some(self.worst_rhat.map_or(rhat, |worst| worst.max(rhat)));
                    self.least_ess = Some(self.least_ess.map_or(ess, |least| least.min(ess)));
                    high.extend((rhat > criteria.max_rhat).then(|| (label(), rhat)));
                    apart.extend((rhat > criteria.max_rhat.max(causes::APART)).then_some((column, rhat)));
                    low.extend((ess < criteria.min_ess).then(|| (label(), ess)));
                }
                Finding::Stuck => stuck.push(label()),
                Finding::Constant => constant.push(label()),
                Finding::Exempt => {}
                Finding::NotFinite if role(column) == Role::Recorded => unjudged.push(label()),
                Finding::NotFinite => broken.push(label()),
            }
        }
        // Among variables of unknown role, a constant is harmless only if something else moves.
        if self.worst_rhat.is_none() && columns.iter().any(|&column| role(column) == Role::Unknown) {
            stuck.append(&mut constant);
        }
        high.sort_by(|a, b| b.1.total_cmp(&a.1));
        low.sort_by(|a, b| a.1.total_cmp(&b.1));
        let stored = layout.variables().iter().filter(is_stored).map(|variable| variable.name.clone()).collect();

        self.problems.extend(unless_empty(broken).map(Problem::NotFinite));
        self.problems.extend(unless_empty(stuck).map(Problem::Stuck));
        self.problems
            .extend(unless_empty(high).map(|elements| Problem::HighRhat { limit: criteria.max_rhat, elements }));
        self.problems.extend(unless_empty(low).map(|elements| Problem::LowEss { limit: criteria.min_ess, elements }));
        apart.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.problems.extend(causes::of_disagreement(draws, &apart.into_iter().map(|it| it.0).collect::<Vec<_>>()));
        self.notes.extend(unless_empty(constant).map(Note::Constant));
        self.notes.extend(unless_empty(unjudged).map(Note::NotFinite));
        self.notes.extend(unless_empty(stored).map(Note::NotJudged));
    }

    fn judge_chains(&mut self, draws: &Draws) {
        self.notes.extend((draws.chain_count() == 1).then_some(Note::OneChain));
        // Chains that rightly stay in one state are equal without being copies.
        let moves = |chain: usize| {
            let mut rows = draws.chains()[chain].chunks_exact(draws.layout().width());
            rows.any(|row| row != draws.row(chain, 0))
        };
        let mut copies = duplicate_chains(draws);
        copies.retain(|&(_, copy)| moves(copy));
        self.problems.extend(unless_empty(copies).map(Problem::DuplicateChains));
        self.problems.extend(unless_empty(chains_still_approaching(draws)).map(Problem::StillApproaching));
    }

    fn judge_trajectories(&mut self, draws: &Draws, criteria: &Criteria, tally: Option<Tally>) {
        let statistic = |name| {
            let scalar = draws.layout().find(name).filter(|variable| variable.columns.len() == 1)?;
            Some(draws.column(scalar.columns.start))
        };
        let marked =
            statistic("divergent__").map(|flags| (flags.iter().filter(|&&flag| flag > 0.0).count(), draws.len()));
        // A run that another version began may have no such column.
        if let Some((count, of)) = marked.or(tally.map(|tally| (tally.divergent as usize, tally.trajectories as usize)))
        {
            let share = count as f64 / of as f64;
            self.divergent_share = Some(share);
            if share > criteria.max_divergent_share {
                self.problems.push(Problem::Divergences { count, share });
            } else if count > 0 {
                self.notes.push(Note::Divergences(count));
            }
        }
        if let Some(energies) = statistic("energy__") {
            self.ebfmi = energies.as_slice().chunks_exact(draws.chain_len()).map(ebfmi).collect();
            let defined = self.ebfmi.iter().enumerate().filter_map(|(chain, value)| Some((chain, value.ok()?)));
            let low = defined.filter(|&(_, value)| value < LOW_EBFMI).collect();
            self.notes.extend(unless_empty(low).map(Note::LowEbfmi));
        }
        if let (Some(depths), Some(limit)) = (statistic("treedepth__"), draws.metadata().max_tree_depth) {
            let hits = depths.as_slice().iter().filter(|&&depth| depth >= limit as f64).count();
            self.tree_depth_hits = Some(hits);
            self.notes.extend((hits > 0).then_some(Note::TreeDepth(hits)));
        }
    }

    /// Whether there is no problem.
    pub fn is_converged(&self) -> bool {
        self.problems.is_empty()
    }

    /// The reasons not to trust the draws.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What else there is to know.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Adds, in whole sentences, a problem that the draws do not show.
    pub fn add_problem(&mut self, words: impl Into<String>) {
        self.problems.push(Problem::Other(words.into()));
    }

    pub(crate) fn push(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    /// Adds a note, in whole sentences.
    pub fn add_note(&mut self, words: impl Into<String>) {
        self.notes.push(Note::Other(words.into()));
    }

    /// The greatest R-hat among the judged elements, if any of them has one.
    pub fn worst_rhat(&self) -> Option<f64> {
        self.worst_rhat
    }

    /// The least effective sample size among the judged elements, if any of them has one.
    pub fn least_ess(&self) -> Option<f64> {
        self.least_ess
    }

    /// The share of the draws that came from divergent trajectories, if the sampler reports them.
    pub fn divergent_share(&self) -> Option<f64> {
        self.divergent_share
    }

    /// The [`ebfmi`] of each chain, or nothing if the sampler reports no energy.
    pub fn ebfmi(&self) -> &[Diagnostic] {
        &self.ebfmi
    }

    /// The number of draws whose trajectory reached the limit on tree depth, if that is known.
    pub fn tree_depth_hits(&self) -> Option<usize> {
        self.tree_depth_hits
    }
}

/// The share of heavily split trajectories, from the run's counts. Draws from a file have none, so there it is the
/// share with `n_leapfrog__ > 4 * 2^treedepth__`.
fn heavily_split_share(draws: &Draws, tally: Option<Tally>) -> f64 {
    if let Some(tally) = tally {
        return tally.heavily_split as f64 / tally.trajectories as f64;
    }
    let (Ok(depths), Ok(steps)) = (draws.values("treedepth__"), draws.values("n_leapfrog__")) else { return 0.0 };
    depths.iter().zip(&steps).filter(|&(&depth, &steps)| steps > 4.0 * depth.exp2()).count() as f64 / draws.len() as f64
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_converged(), self.worst_rhat.zip(self.least_ess)) {
            (true, Some((rhat, ess))) => {
                write!(f, "Converged: the worst R-hat is {rhat:.3}, and the least effective sample size is {ess:.0}.")?
            }
            (true, None) => f.write_str("Converged: all chains stay in the same state.")?,
            (false, _) => f.write_str("Not converged.")?,
        }
        self.problems.iter().try_for_each(|problem| write!(f, "\n- {problem}"))?;
        remedy(&self.problems, self.centred.as_deref()).iter().try_for_each(|remedy| write!(f, "\n{remedy}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\nNote: {note}"))
    }
}
