//! A function of each of many columns of draws, in parallel and in bounded memory.

use std::collections::HashMap;

use rayon::prelude::*;

use super::chains::Workspace;
use crate::draws::{Draws, Role};

/// The columns that one cache line of a row holds.
const WIDEST_BATCH: usize = 8;
/// The values of a batch that still fit in the second-level cache.
const BATCH_VALUES: usize = 1 << 16;
/// The buffers of all threads together may take this many bytes, or else 2/3 of the draws' size.
const FREE_BYTES: usize = 48 << 20;

/// Calls `function` with each of `columns` and its draws, chain after chain.
pub(super) fn map_columns<T: Send>(
    draws: &Draws,
    columns: &[usize],
    function: impl Fn(usize, &[f64], &mut Workspace) -> T + Sync,
) -> Vec<T> {
    let count = draws.len().max(1);
    let share = columns.len() / (4 * rayon::current_num_threads());
    let batch_len = share.min(BATCH_VALUES / count).clamp(1, WIDEST_BATCH);
    let allowed = FREE_BYTES.max(count * draws.layout().width() * size_of::<f64>() / 3 * 2);
    let most_tasks = allowed / (count * (Workspace::BYTES_PER_DRAW + batch_len * size_of::<f64>()));
    let batches = columns.par_chunks(batch_len);
    let least_batches = batches.len().div_ceil(most_tasks.max(1));

    let first = Workspace::default();
    let per_batch = |(values, workspace): &mut (Vec<f64>, Workspace), batch: &[usize]| -> Vec<T> {
        values.resize(batch.len() * count, 0.0);
        draws.rows().enumerate().for_each(|(draw, row)| {
            batch.iter().enumerate().for_each(|(slot, &column)| values[slot * count + draw] = row[column]);
        });
        let each = batch.iter().zip(values.chunks_exact(count));
        each.map(|(&column, values)| function(column, &values[..draws.len()], workspace)).collect()
    };
    let results: Vec<Vec<T>> =
        batches.with_min_len(least_batches).map_init(|| (Vec::new(), first.sibling()), per_batch).collect();
    results.into_iter().flatten().collect()
}

/// The rising `columns`, less the recorded ones that repeat an earlier one in every draw; and the place of each column
/// among those.
pub(super) fn without_copies(draws: &Draws, columns: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let (mut firsts, mut pairs) = (HashMap::new(), Vec::new());
    let samples = Vec::from_iter(draws.rows().step_by(draws.len() / 4 + 1));
    for &column in columns.iter().filter(|&&column| draws.layout().locate(column).0.role == Role::Recorded) {
        let first = *firsts.entry(Vec::from_iter(samples.iter().map(|row| row[column].to_bits()))).or_insert(column);
        pairs.extend((first != column).then_some((column, first)));
    }
    draws.rows().for_each(|row| pairs.retain(|&(copy, first)| row[copy].to_bits() == row[first].to_bits()));
    let originals: HashMap<usize, usize> = pairs.into_iter().collect();
    let distinct = Vec::from_iter(columns.iter().copied().filter(|column| !originals.contains_key(column)));
    let place = |column: &usize| distinct.partition_point(|it| it < originals.get(column).unwrap_or(column));
    let places = columns.iter().map(place).collect();
    (distinct, places)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draws::Layout;

    #[test]
    fn a_copy_must_agree_in_every_draw() {
        let layout = Layout::new([("x".into(), vec![4], Role::Recorded)]).unwrap();
        let rows = (0..100).map(f64::from).flat_map(|x| [x, -x, x + f64::from(x == 37.0), -x]);
        let draws = Draws::new(layout, vec![rows.collect()]).unwrap();
        assert_eq!(without_copies(&draws, &[0, 1, 2, 3]), (vec![0, 1, 2], vec![0, 1, 2, 1]));
    }
}
