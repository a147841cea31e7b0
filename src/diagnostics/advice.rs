//! What a verdict can find, and the words for it.

use std::fmt;

use crate::text::listing;

/// The number of elements that a message names.
const NAMED: usize = 5;

/// A reason not to trust the draws. Lists of elements hold all of them, the worst first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Problem {
    /// The chains are too short to judge.
    TooFewDraws {
        /// Their length.
        found: usize,
        /// The least length that can be judged.
        needed: usize,
    },
    /// The chains, or their halves, disagree.
    HighRhat {
        /// The most that is allowed.
        limit: f64,
        /// The elements above it, with their R-hat.
        elements: Vec<(String, f64)>,
    },
    /// The draws are worth too few independent ones.
    LowEss {
        /// The least that is allowed.
        limit: f64,
        /// The elements below it, with the least of their effective sample sizes.
        elements: Vec<(String, f64)>,
    },
    /// These elements should move, but have one value in every draw.
    Stuck(Vec<String>),
    /// These elements have draws that are NaN or infinite.
    NotFinite(Vec<String>),
    /// Too many Hamiltonian trajectories diverged.
    Divergences {
        /// The number of draws marked as divergent.
        count: usize,
        /// Their share of all the draws.
        share: f64,
    },
    /// These chains, counted from 0, had not reached the posterior when their draws begin.
    StillApproaching(Vec<usize>),
    /// The second chain of each pair, counted from 0, is a copy of the first.
    DuplicateChains(Vec<(usize, usize)>),
    /// The chains disagree on these elements, but agree once they are sorted within each draw.
    LabelSwitching(Vec<String>),
    /// Each chain has explored its own range of these elements, and the ranges differ.
    SeparateModes(Vec<String>),
    /// Chains have seldom jumped between the modes that the words list.
    RareJumps(String),
    /// Something that the draws do not show, in words.
    Other(String),
}

/// Something to know that does not count against the draws.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// These elements have one value in every draw of every chain, as they may rightly do.
    Constant(Vec<String>),
    /// These recorded quantities have draws that are NaN or infinite, so they were not judged.
    NotFinite(Vec<String>),
    /// These variables are stored without being judged.
    NotJudged(Vec<String>),
    /// This many trajectories diverged, a share within the limit.
    Divergences(usize),
    /// These chains, counted from 0, have this E-BFMI, which is below 0.3.
    LowEbfmi(Vec<(usize, f64)>),
    /// This many trajectories reached the limit on tree depth.
    TreeDepth(usize),
    /// Trajectories often had to split their steps, so this effective sample size was required.
    SharpCurvature(f64),
    /// There is no second chain to compare with.
    OneChain,
    /// The run may be unfinished, and this many rows were left out to give its chains one length.
    Unfinished(usize),
    /// Something that the draws do not show, in words.
    Other(String),
}

fn names(elements: &[String]) -> String {
    listing(elements.iter(), NAMED)
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooFewDraws { found, needed } => {
                write!(f, "Chains of {found} draws are too short to judge. At least {needed} are needed.")
            }
            Self::HighRhat { limit, elements } => {
                // Rounded away from the limit, so that a failing value never prints as a passing one.
                let each = elements.iter().map(|(name, rhat)| format!("{name} ({:.3})", (rhat * 1e3).ceil() / 1e3));
                write!(f, "The chains disagree: R-hat is above {limit} for {}.", listing(each, NAMED))
            }
            Self::LowEss { limit, elements } => {
                let each = elements.iter().map(|(name, ess)| format!("{name} ({})", ess.floor()));
                write!(
                    f,
                    "The estimates are imprecise: the effective sample size is below {limit} for {}.",
                    listing(each, NAMED)
                )
            }
            Self::Stuck(elements) => write!(
                f,
                "Nothing moved: every draw is the same for {}. The sampler is rejecting every proposal; check the \
                 density near the start, and the size of the steps.",
                names(elements)
            ),
            Self::NotFinite(elements) => write!(
                f,
                "Some draws are NaN or infinite for {}. Look for an overflow, a division by zero or an improper \
                 posterior.",
                names(elements)
            ),
            Self::StillApproaching(chains) => write!(
                f,
                "Warm-up was too short: the first draws of chain {} lie far outside the posterior. Warm up for longer.",
                listing(chains.iter().map(|chain| chain + 1), NAMED)
            ),
            Self::Divergences { count, share } => write!(
                f,
                "{count} draws ({:.2}%) came from divergent trajectories, so part of the posterior may be missing. \
                 Declare every bound as a support, or raise the target acceptance rate.",
                100.0 * share
            ),
            Self::DuplicateChains(pairs) => {
                let each = pairs.iter().map(|(first, copy)| format!("chain {} repeats chain {}", copy + 1, first + 1));
                write!(f, "Copies add nothing: {}. Give each chain its own seed and file.", listing(each, NAMED))
            }
            Self::LabelSwitching(elements) => write!(
                f,
                "Labels switch: the chains agree on {} except for their order. Order them, or mark them \
                 `Reporting::Stored` and record quantities that do not depend on the labels.",
                names(elements)
            ),
            Self::SeparateModes(elements) => write!(
                f,
                "The chains have settled in separate modes of {}. Bound the parameters to the mode that you want, or \
                 weigh the modes with `Smc`.",
                names(elements)
            ),
            Self::RareJumps(words) | Self::Other(words) => f.write_str(words),
        }
    }
}

/// What to try for problems that have no known cause. `centred` lists the centred effects, if the model is known.
pub(super) fn remedy(problems: &[Problem], centred: Option<&[String]>) -> Option<String> {
    use Problem::{Divergences, HighRhat, LowEss};
    problems
        .iter()
        .all(|problem| matches!(problem, HighRhat { .. } | LowEss { .. } | Divergences { .. }))
        .then_some(())?;
    let first = match problems.first()? {
        HighRhat { elements, .. } if elements.first().is_some_and(|worst| worst.1.is_infinite()) => {
            let advice = "Each chain is stuck at one value. If these are integers that can only change together, \
                          sum them out, or put them in one Gibbs block.";
            return Some(advice.into());
        }
        HighRhat { elements, .. } if elements.first().is_some_and(|worst| worst.1 > 1.5) => {
            "The chains are in different places. Look for parameters that the data do not identify, and give \
             them firmer priors."
        }
        Divergences { .. } => "Firmer priors on scales may help too.",
        _ => "Run longer chains, or centre and scale the predictors.",
    };
    Some(match centred {
        None => format!("{first} If a hierarchy is in centred form, try the non-centred one."),
        Some([]) => first.into(),
        Some(effects) => format!("{first} Try a non-centred form of {}.", names(effects)),
    })
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(elements) => write!(f, "Constant in all chains, so not judged: {}.", names(elements)),
            Self::NotFinite(elements) => write!(f, "NaN or infinite in places, so not judged: {}.", names(elements)),
            Self::NotJudged(variables) => write!(f, "Stored but not judged: {}.", names(variables)),
            Self::Divergences(count) => write!(
                f,
                "{count} of the draws came from divergent trajectories, which is within the limit. If they gather \
                 in one region, reparameterise."
            ),
            Self::LowEbfmi(chains) => {
                let each = chains.iter().map(|(chain, ebfmi)| format!("chain {} ({ebfmi:.2})", chain + 1));
                write!(f, "E-BFMI is low in {}, so the tails may be explored slowly.", listing(each, NAMED))
            }
            Self::TreeDepth(count) => {
                write!(f, "{count} of the trajectories reached the limit on tree depth, which costs time only.")
            }
            Self::SharpCurvature(needed) => write!(
                f,
                "The posterior has sharp curvature, like the neck of a funnel, so an effective sample size of {needed} \
                 was required."
            ),
            Self::OneChain => f.write_str("One chain cannot show that it has missed a mode. Run four."),
            Self::Unfinished(rows) => write!(
                f,
                "The run may be unfinished. Rows left out, to give the chains whole rows and one length: {rows}."
            ),
            Self::Other(words) => f.write_str(words),
        }
    }
}
