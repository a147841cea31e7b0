//! A column of labels as indices that remember what they stand for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::ops::Deref;
use std::sync::{PoisonError, RwLock};

use priorwise_samplers::Labels;
use unicode_normalization::UnicodeNormalization;

/// A soft hyphen, a zero-width space, direction marks and a byte-order mark.
const ZERO_WIDTH: [char; 5] = ['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{feff}'];
/// Longer numbers can differ and still have one `f64`.
const MOST_DIGITS: usize = 15;

/// Labels as indices, for a model with one parameter for each group. A reference to it is a labelled dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups {
    /// For each row, the position of its label in `names`.
    pub indices: GroupIndices,
    /// The distinct labels: in numerical order if all are numbers, and otherwise in order of their characters.
    pub names: Vec<String>,
}

impl Groups {
    /// Numbers the distinct labels from 0.
    pub fn of(labels: &[&str]) -> Self {
        Self::named("", labels)
    }

    /// [`of`](Self::of), with a name for the dimension.
    pub fn named(name: &str, labels: &[&str]) -> Self {
        let mut names: Vec<&str> = labels.iter().copied().collect::<HashSet<_>>().into_iter().collect();
        names.sort_unstable();
        sort_if_numeric(&mut names, |name| name);
        Self::numbered(labels.iter().copied(), Labels::new(names).named(name))
    }

    /// The same rows, numbered by `known` levels, such as those of a fit. Levels that are not among them follow.
    ///
    /// ```
    /// use priorwise::table::Groups;
    /// let groups = Groups::of(&["c", "a0"]).among(["a", "b", "c"]);
    /// assert_eq!(groups.indices, [2, 3]);
    /// assert_eq!(groups.names, ["a", "b", "c", "a0"]);
    /// ```
    pub fn among(&self, known: impl Into<Labels>) -> Self {
        let (known, own) = (known.into(), &self.indices.levels);
        let all = known.iter().chain(own.iter().filter(|label| known.position(label).is_none()));
        Self::numbered(self.indices.iter().map(|&index| own[index].as_str()), Labels::new(all).named(own.name()))
    }

    fn numbered<'a>(labels: impl Iterator<Item = &'a str>, levels: Labels) -> Self {
        let indices = labels.filter_map(|label| levels.position(label)).collect();
        Self { names: levels.to_vec(), indices: GroupIndices::new(indices, levels) }
    }
}

impl From<&Groups> for Labels {
    fn from(groups: &Groups) -> Self {
        groups.indices.levels.clone()
    }
}

/// A label without its letter case, final point, invisible characters or choice of encoding.
pub(super) fn plain(label: &str) -> String {
    let visible = label.nfkc().filter(|&it| !it.is_control() && !ZERO_WIDTH.contains(&it)).collect::<String>();
    Vec::from_iter(visible.trim_end_matches('.').split_whitespace()).join(" ").to_lowercase()
}

/// The shortest spelling of a label that is a number, if `f64` keeps all its digits.
pub(crate) fn as_number(label: &str) -> Option<String> {
    let is_short = label.trim_matches('0').matches(char::is_numeric).count() <= MOST_DIGITS;
    let number = label.replace(',', ".").replace('\u{2212}', "-").parse::<f64>().ok();
    number.filter(|number| is_short && (number.is_normal() || *number == 0.0)).map(|number| (number + 0.0).to_string())
}

/// The first of `levels` that is `known` only under another spelling, with that spelling. Beside the differences
/// of [`plain`], pandas writes `309` as `309.0`, R writes `100000` as `1e+05`, and a spreadsheet `007` as `7`.
///
/// There is none if `known` itself tells such spellings apart.
pub(crate) fn respelt<'a>(levels: &'a Labels, known: &'a Labels) -> Option<[&'a str; 2]> {
    let meaning = |label: &str| {
        let text = plain(label);
        as_number(&text).unwrap_or(text)
    };
    let mut unknown = levels.iter().filter(|level| known.position(level).is_none()).peekable();
    unknown.peek()?;
    let spellings: HashMap<String, &str> = known.iter().map(|label| (meaning(label), label.as_str())).collect();
    let twins = unknown.find_map(|level| Some([level.as_str(), *spellings.get(&meaning(level))?]));
    twins.filter(|_| spellings.len() == known.len())
}

/// Puts items in the numerical order of their labels, if every label is a number.
pub(crate) fn sort_if_numeric<T>(items: &mut [T], label: impl Fn(&T) -> &str) {
    let number = |item: &T| label(item).replace(',', ".").parse::<f64>();
    if items.iter().all(|item| number(item).is_ok()) {
        items.sort_by(|a, b| number(a).unwrap_or_default().total_cmp(&number(b).unwrap_or_default()));
    }
}

/// The indices of [`Groups`]. It dereferences to a `Vec<usize>`.
///
/// Each table numbers its own levels, so an index alone does not say which group it is. A model that is given
/// these, or any slice of them, knows the labels too, and matches a second table to a fit by those. A copy made
/// with `to_vec` is bare numbers.
#[derive(PartialEq, Eq)]
pub struct GroupIndices {
    indices: Vec<usize>,
    levels: Labels,
}

/// The end and the levels of each live [`GroupIndices`], by the address of its first index. Programs pass
/// indices around as `&[usize]`, which can carry nothing but an address.
static LIVE: RwLock<BTreeMap<usize, (usize, Labels)>> = RwLock::new(BTreeMap::new());

/// The levels that these indices stand for, if they lie within a [`GroupIndices`].
pub(crate) fn levels_of(indices: &[usize]) -> Option<Labels> {
    let (address, live) =
        (indices.first().map(|_| indices.as_ptr().addr())?, LIVE.read().unwrap_or_else(PoisonError::into_inner));
    live.range(..=address).next_back().filter(|(_, (end, _))| address < *end).map(|(_, (_, levels))| levels.clone())
}

impl GroupIndices {
    fn new(indices: Vec<usize>, levels: Labels) -> Self {
        let span = indices.as_ptr_range();
        LIVE.write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(span.start.addr(), (span.end.addr(), levels.clone()));
        Self { indices, levels }
    }
}

impl Drop for GroupIndices {
    fn drop(&mut self) {
        LIVE.write().unwrap_or_else(PoisonError::into_inner).remove(&self.indices.as_ptr().addr());
    }
}

impl Clone for GroupIndices {
    fn clone(&self) -> Self {
        Self::new(self.indices.clone(), self.levels.clone())
    }
}

impl Deref for GroupIndices {
    type Target = Vec<usize>;

    fn deref(&self) -> &Vec<usize> {
        &self.indices
    }
}

impl AsRef<[usize]> for GroupIndices {
    fn as_ref(&self) -> &[usize] {
        self
    }
}

impl<const N: usize> PartialEq<[usize; N]> for GroupIndices {
    fn eq(&self, other: &[usize; N]) -> bool {
        self.indices == other
    }
}

impl PartialEq<Vec<usize>> for GroupIndices {
    fn eq(&self, other: &Vec<usize>) -> bool {
        self.indices == *other
    }
}

impl IntoIterator for GroupIndices {
    type Item = usize;
    type IntoIter = std::vec::IntoIter<usize>;

    fn into_iter(self) -> Self::IntoIter {
        self.indices.clone().into_iter()
    }
}

impl<'a> IntoIterator for &'a GroupIndices {
    type Item = &'a usize;
    type IntoIter = std::slice::Iter<'a, usize>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for GroupIndices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.indices.fmt(f)
    }
}
