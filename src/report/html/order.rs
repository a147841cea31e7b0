//! Which elements a report shows first.

use std::collections::{HashMap, HashSet};

use crate::diagnostics::{Note, Problem, Summary, SummaryRow, Verdict};
use crate::draws::{Draws, Role};

/// A row of the summary, with what the verdict says of it.
pub(super) struct Element<'a> {
    pub row: &'a SummaryRow,
    pub column: usize,
    /// Whether one of the verdict's problems names it.
    pub has_failed: bool,
    /// Whether it is `lp__`.
    pub is_statistic: bool,
}

/// The elements that the verdict blames, in its order. Then come the other judged ones, from the
/// least effective sample size, and last those that are constant or were not judged.
pub(super) fn worst_first<'a>(draws: &Draws, summary: &'a Summary, verdict: &Verdict) -> Vec<Element<'a>> {
    let mut blamed: HashMap<&str, usize> = HashMap::new();
    for problem in verdict.problems() {
        let names: Vec<&String> = match problem {
            Problem::NotFinite(names) | Problem::Stuck(names) => names.iter().collect(),
            Problem::HighRhat { elements, .. } | Problem::LowEss { elements, .. } => {
                elements.iter().map(|(name, _)| name).collect()
            }
            _ => continue,
        };
        for name in names {
            let place = blamed.len();
            blamed.entry(name).or_insert(place);
        }
    }
    let stored =
        verdict.notes().iter().filter_map(|note| if let Note::NotJudged(names) = note { Some(names) } else { None });
    let stored: HashSet<&String> = stored.flatten().collect();

    let columns: HashMap<String, usize> = draws.layout().labels().zip(0..).collect();
    let keyed = |row: &'a SummaryRow| {
        let column = *columns.get(&row.name)?;
        let variable = draws.layout().locate(column).0;
        let (place, is_statistic) = (blamed.get(row.name.as_str()), variable.role == Role::Statistic);
        let ess = row.ess_bulk.into_iter().chain(row.ess_tail).fold(f64::INFINITY, f64::min);
        // Positive numbers have the order of their bits.
        let key =
            (place.map_or(usize::MAX, |&place| place), is_statistic || stored.contains(&variable.name), ess.to_bits());
        Some((key, Element { row, column, has_failed: place.is_some(), is_statistic }))
    };
    let mut elements: Vec<_> = summary.rows().iter().filter_map(keyed).collect();
    elements.sort_by_key(|&(key, _)| key);
    elements.into_iter().map(|(_, element)| element).collect()
}

/// The elements that vary, first those whose divergent draws lie most to one side of their median.
pub(super) fn nearest_divergences<'a>(draws: &Draws, elements: &[Element<'a>]) -> Vec<&'a str> {
    let flag = draws.layout().column("divergent__").ok();
    let divergent: Vec<&[f64]> = draws.rows().filter(|row| flag.is_some_and(|flag| row[flag] > 0.0)).collect();
    let mut varying: Vec<_> = elements.iter().filter(|each| !each.is_statistic && each.row.sd > 0.0).collect();
    varying.sort_by_cached_key(|element| {
        let median = element.row.quantiles[1];
        let side = |row: &&[f64]| row[element.column].partial_cmp(&median).map_or(0, |side| side as i64);
        -divergent.iter().map(side).sum::<i64>().abs()
    });
    varying.into_iter().map(|element| element.row.name.as_str()).collect()
}

/// The elements of each array, in the order of their worst members. Scalars seldom share a scale,
/// and are left out.
pub(super) fn arrays<'a, 'b>(elements: &'b [Element<'a>]) -> Vec<Vec<&'b Element<'a>>> {
    let (mut places, mut arrays) = (HashMap::new(), Vec::<Vec<_>>::new());
    for element in elements {
        let Some((array, _)) = element.row.name.split_once('[') else { continue };
        let place = *places.entry(array).or_insert(arrays.len());
        arrays.resize_with(arrays.len().max(place + 1), Vec::new);
        arrays[place].push(element);
    }
    arrays
}
