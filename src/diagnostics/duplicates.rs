//! Chains that are copies of one another.

use crate::draws::Draws;

/// Each chain that repeats an earlier one draw for draw, as `(earlier, copy)`, counted from 0.
///
/// Copies come from a seed that was used twice or a file that was named twice. They agree
/// perfectly, so R-hat and ESS look better than they are.
pub fn duplicate_chains(draws: &Draws) -> Vec<(usize, usize)> {
    let bits = |chain: usize| draws.chains()[chain].iter().map(|value| value.to_bits());
    let mut chains: Vec<usize> = (0..draws.chain_count()).collect();
    chains.sort_by(|&a, &b| bits(a).cmp(bits(b)));
    let groups = chains.chunk_by(|&a, &b| !draws.is_empty() && bits(a).eq(bits(b)));
    let mut pairs: Vec<_> = groups.flat_map(|group| group[1..].iter().map(|&copy| (group[0], copy))).collect();
    pairs.sort_unstable();
    pairs
}
