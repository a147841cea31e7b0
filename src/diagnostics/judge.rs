//! What the draws of one element say about convergence.

use priorwise_samplers::Support;

use super::chains::{Chains, TAILS, Workspace};
use super::undefined::Diagnostic;
use crate::draws::Role;

/// An integer with more states than this is judged by about this many ranges of adjacent states.
const MOST_STATES: usize = 10;
/// A computed quantity whose relative range is below this is a constant plus rounding, like the sum
/// of a simplex.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub(super) enum Finding {
    /// The worst R-hat and the least ESS among the element's checks.
    Moves {
        rhat: f64,
        ess: f64,
    },
    /// A continuous parameter that never moved.
    Stuck,
    /// An integer parameter, or something of unknown role, that never moved.
    Constant,
    /// A recorded quantity that never moved.
    Exempt,
    NotFinite,
}

/// Judges draws that are long enough for an ESS.
pub(super) fn judge(values: &[f64], chain_len: usize, role: Role, workspace: &mut Workspace) -> Finding {
    let support = match role {
        Role::Parameter { support, .. } => Some(support),
        _ => None,
    };
    let motionless = match role {
        Role::Parameter { support, .. } if !support.is_discrete() => Finding::Stuck,
        Role::Recorded => Finding::Exempt,
        _ => Finding::Constant,
    };
    let mut sample = Chains::new(values, chain_len, workspace);
    let Some(sample) = sample.as_mut().ok().and_then(|sample| sample.finite().ok()) else {
        // Stan writes NaN for every element of a quantity that was never assigned.
        let is_constant = support.is_none() && values.iter().all(|x| x.total_cmp(&values[0]).is_eq());
        return if is_constant { motionless } else { Finding::NotFinite };
    };
    let is_discrete = support.map_or_else(|| values.iter().all(|&x| x == x as i64 as f64), Support::is_discrete);
    let tolerance = if support.is_none() && !is_discrete { ROUNDING * sample.unit } else { 0.0 };
    if sample.greatest - sample.least <= tolerance {
        return motionless;
    }
    let mut worst = Worst::default();
    if is_discrete {
        worst.check_states(sample)
    } else {
        worst.check_continuous(sample)
    }
    match worst {
        Worst { rhat: Some(rhat), ess: Some(ess) } => Finding::Moves { rhat, ess },
        // Only the middle draws, which splitting leaves out, differ from the rest.
        _ => motionless,
    }
}

#[derive(Default)]
struct Worst {
    rhat: Option<f64>,
    ess: Option<f64>,
}

impl Worst {
    fn add(&mut self, (rhat, ess): (Diagnostic, Diagnostic)) {
        self.rhat = self.rhat.into_iter().chain(rhat).reduce(f64::max);
        self.add_ess(ess);
    }

    fn add_ess(&mut self, ess: Diagnostic) {
        self.ess = self.ess.into_iter().chain(ess).reduce(f64::min);
    }

    fn check_continuous(&mut self, sample: &mut Chains) {
        self.add(sample.rhat_and_bulk_ess());
        for probability in TAILS {
            // Where a whole tail is tied at the greatest draw, the tie is the event to judge.
            let quantile = sample.quantile(probability).min(sample.greatest.next_down());
            self.add_ess(sample.indicator(|x| x <= quantile).split().ess());
        }
    }

    /// Judges the indicator of each state. A rare state needs no rule of its own: its ESS is the
    /// number of draws over the length of a visit, however seldom it is visited.
    fn check_states(&mut self, sample: &mut Chains) {
        let (least, greatest) = (sample.least, sample.greatest);
        if sample.values.iter().all(|&x| (x == least) | (x == greatest)) {
            return self.check_range(sample, least, least);
        }
        let mut ranges = state_ranges(sample, 1);
        if ranges.len() > MOST_STATES {
            ranges = state_ranges(sample, sample.values.len().div_ceil(MOST_STATES));
            // A slow walk enters and leaves each range much faster than it crosses them all.
            self.add(sample.rhat_and_bulk_ess());
        }
        ranges.into_iter().for_each(|(first, last)| self.check_range(sample, first, last));
    }

    fn check_range(&mut self, sample: &mut Chains, first: f64, last: f64) {
        let mut visits = sample.indicator(|x| (first <= x) & (x <= last)).split();
        self.add((visits.rhat(), visits.ess()));
    }
}

/// Ranges of adjacent states that each hold `least_draws` draws, up to one more than [`MOST_STATES`].
fn state_ranges(sample: &mut Chains, least_draws: usize) -> Vec<(f64, f64)> {
    let count = sample.values.len();
    let (mut ranges, mut start) = (Vec::new(), 0);
    while start < count && ranges.len() <= MOST_STATES {
        let last = sample.order_statistic((start + least_draws).min(count) - 1);
        ranges.push((sample.order_statistic(start), last));
        start = sample.count_up_to(last);
    }
    ranges
}
