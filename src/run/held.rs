//! How many draws of each chain a run holds in memory before it thins them.

use super::settings::Settings;
use super::stopping::FIRST_TEST;

/// Fewer draws than this would fail a test of convergence by chance.
pub(super) const FEWEST_DRAWS: usize = FIRST_TEST / 2;
/// The values of all chains in a run of no fixed length: 2 GiB.
const MOST_VALUES: usize = 1 << 28;
/// Those in a streamed run of fixed length, whose files have every draw: 32 MiB.
const MOST_STREAMED_VALUES: usize = 1 << 22;

/// The limit for rows of this width. Wide rows get fewer draws, but enough for the criteria to be met. A run of fixed
/// length applies it only if it is streamed.
pub(super) fn most_draws(settings: &Settings, width: usize) -> usize {
    let fitting = |values: usize| values / settings.all_chains / width;
    if settings.draws.is_some() {
        return fitting(MOST_STREAMED_VALUES).max(FIRST_TEST);
    }
    let needed = (5.0 * settings.criteria.min_ess / settings.chains as f64) as usize;
    let affordable = if fitting(MOST_VALUES) < FIRST_TEST { FEWEST_DRAWS } else { fitting(MOST_VALUES) };
    (4 * FIRST_TEST).max(2 * needed).min(affordable.max(needed))
}
