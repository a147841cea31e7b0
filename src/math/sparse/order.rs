//! The order of elimination: rounds of independent columns of low degree (Liu, 1985), then approximate
//! minimum degree, for as long as each is cheaper than a dense block. On a chain the rounds are cyclic reduction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use priorwise_samplers::simd::LANES;

/// The nanoseconds of one update of the factor: to start it for a batch, and for each column if its
/// target is shared by the batch or is the column's own.
const UPDATE: [f64; 3] = [2.5, 0.07, 0.7];
/// The same in the dense block: for each column, and for each update.
const DENSE: [f64; 2] = [25.0, 0.08];

/// Columns of which no two are neighbours.
pub(super) struct Round {
    /// Neighbours of so many columns that all get an entry for them.
    pub shared: Vec<u32>,
    /// Each column, with its other neighbours.
    pub columns: Vec<(u32, Vec<u32>)>,
}

/// An order for a symmetric pattern.
pub(crate) struct Elimination {
    pub(super) rounds: Vec<Round>,
    /// The columns of the dense block.
    pub(super) dense: Vec<u32>,
    /// Roughly the nanoseconds of one factor.
    pub cost: f64,
}

fn dense_cost(order: usize) -> f64 {
    DENSE[0] * order as f64 + DENSE[1] * (order as f64).powi(3) / 6.0
}

/// The updates that a column with so many entries makes, the last row included.
fn updates(entries: usize) -> f64 {
    ((entries + 1) * (entries + 2) / 2) as f64
}

impl Round {
    fn column_cost(&self, own: usize) -> f64 {
        let shared = updates(self.shared.len());
        UPDATE[1] * shared + UPDATE[2] * (updates(self.shared.len() + own) - shared) + 1.5
    }

    fn cost(&self) -> f64 {
        let batch = |alike: &[(u32, Vec<u32>)]| {
            let own = alike[0].1.len();
            UPDATE[0] * updates(self.shared.len() + own) + self.column_cost(own) * alike.len() as f64 + 15.0
        };
        self.columns.chunk_by(|a, b| a.1.len() == b.1.len()).map(batch).sum()
    }
}

/// The graph of the columns that are left.
struct Graph {
    neighbours: Vec<Vec<u32>>,
    is_gone: Vec<bool>,
    left: usize,
    /// Zeros between uses.
    counts: Vec<u32>,
}

impl Graph {
    fn degree(&self, column: u32) -> usize {
        self.neighbours[column as usize].len()
    }

    /// An independent set of `candidates` whose degrees are near the least.
    fn independent(&mut self, candidates: &mut Vec<u32>) -> Vec<u32> {
        candidates.retain(|&column| !self.is_gone[column as usize]);
        candidates.sort_by_key(|&column| (self.degree(column), column));
        let most = candidates.first().map_or(0, |&first| 3 * self.degree(first) / 2 + 8);
        let mut chosen = Vec::new();
        for &column in candidates.iter().take_while(|&&column| self.neighbours[column as usize].len() <= most) {
            if self.counts[column as usize] == 0 {
                self.neighbours[column as usize].iter().for_each(|&other| self.counts[other as usize] = 1);
                chosen.push(column);
            }
        }
        self.counts.fill(0);
        chosen
    }

    /// The round of those of `columns` that are cheaper than in the dense block, if it is too.
    fn round(&mut self, columns: &[u32]) -> Option<Round> {
        let all = || columns.iter().flat_map(|&column| &self.neighbours[column as usize]).map(|&other| other as usize);
        let (least, mut shared) = (columns.len().div_ceil(4) as u32, Vec::new());
        for other in all() {
            self.counts[other] += 1;
            shared.extend((self.counts[other] == least).then_some(other as u32));
        }
        let mut round = Round { shared, columns: Vec::new() };
        for &column in columns {
            let neighbours = self.neighbours[column as usize].iter().copied();
            let own: Vec<u32> = neighbours.filter(|&other| self.counts[other as usize] < least).collect();
            let left = self.left - round.columns.len();
            if round.column_cost(own.len()) < dense_cost(left) - dense_cost(left - 1) {
                round.columns.push((column, own));
            }
        }
        all().for_each(|other| self.counts[other] = 0);
        round.columns.sort_by_key(|(column, own)| (own.len(), *column));
        (round.cost() < dense_cost(self.left) - dense_cost(self.left - round.columns.len())).then_some(round)
    }

    /// Removes the round's columns, and joins the neighbours of each.
    fn eliminate(&mut self, round: &Round) {
        self.left -= round.columns.len();
        let mut touched: Vec<(u32, u32)> = Vec::new();
        for (index, (column, own)) in round.columns.iter().enumerate() {
            (self.is_gone[*column as usize], self.neighbours[*column as usize]) = (true, Vec::new());
            touched.extend(own.iter().map(|&other| (other, index as u32)));
        }
        touched.sort_unstable();
        let Self { neighbours, is_gone, counts, .. } = self;
        let mut join = |column: u32, more: &mut dyn Iterator<Item = &u32>| {
            let list = &mut neighbours[column as usize];
            list.retain(|&other| !is_gone[other as usize]);
            list.iter().for_each(|&other| counts[other as usize] = 1);
            list.extend(
                more.filter(|&&other| other != column && std::mem::replace(&mut counts[other as usize], 1) == 0),
            );
            list.iter().for_each(|&other| counts[other as usize] = 0);
        };
        let mut reached = round.shared.clone();
        for group in touched.chunk_by(|a, b| a.0 == b.0) {
            join(group[0].0, &mut group.iter().flat_map(|it| &round.columns[it.1 as usize].1).chain(&round.shared));
            reached.push(group[0].0);
        }
        round.shared.iter().for_each(|&column| join(column, &mut reached.iter()));
    }

    /// `columns` in the order of approximate minimum degree (Amestoy, Davis and Duff, 1996).
    fn by_minimum_degree(&self, columns: &[u32]) -> Option<Vec<u32>> {
        let (len, mut index) = (columns.len(), vec![u32::MAX; self.counts.len()]);
        columns.iter().zip(0..).for_each(|(&column, own)| index[column as usize] = own);
        let (mut starts, mut rows) = (vec![0], Vec::new());
        for &column in columns {
            // The diagonal is ignored, but a debug build of `amd` panics with fewer entries than columns.
            rows.push(index[column as usize]);
            rows.extend(
                self.neighbours[column as usize].iter().map(|&it| index[it as usize]).filter(|&it| it != u32::MAX),
            );
            starts.push(rows.len() as u32);
        }
        let (order, ..) = amd::order(len as u32, &starts, &rows, &amd::Control::default()).ok()?;
        Some(order.into_iter().map(|own| columns[own as usize]).collect())
    }
}

impl Elimination {
    /// For the columns with these `neighbours`, of which those that are `kept` come last.
    /// `None` if a factor would cost more than `limit`.
    pub fn new(neighbours: Vec<Vec<u32>>, kept: impl Fn(usize) -> bool, limit: f64) -> Option<Self> {
        let len = neighbours.len();
        let mut graph = Graph { neighbours, is_gone: vec![false; len], left: len, counts: vec![0; len] };
        let mut order = Self { rounds: Vec::new(), dense: Vec::new(), cost: 0.0 };
        let mut free: Vec<u32> = (0..len as u32).filter(|&column| !kept(column as usize)).collect();
        let mut take = |graph: &mut Graph, columns: &[u32]| {
            let Some(round) = graph.round(columns) else { return Some(false) };
            order.cost += round.cost();
            (order.cost <= limit).then(|| graph.eliminate(&round))?;
            order.rounds.push(round);
            Some(true)
        };
        loop {
            let columns = graph.independent(&mut free);
            if columns.len() < LANES / 2 || !take(&mut graph, &columns)? {
                break;
            }
        }
        if free.len() > 4 * LANES {
            for column in graph.by_minimum_degree(&free)? {
                if !take(&mut graph, &[column])? {
                    break;
                }
            }
        }
        order.dense = (0..len as u32).filter(|&column| !graph.is_gone[column as usize]).collect();
        order.dense.sort_by_key(|&column| kept(column as usize));
        order.cost += dense_cost(order.dense.len());
        (order.cost <= limit).then(|| order.interleaved(len))
    }

    /// Sorts each round so that its updates go to consecutive slots, as in jagged-diagonal storage: first the eldest
    /// child of each parent, then the second, and so on, with the parents of most children first.
    fn interleaved(mut self, len: usize) -> Self {
        let (mut children, mut places, mut end) = (vec![0; len], vec![0; len], len);
        self.rounds
            .iter()
            .flat_map(|round| &round.columns)
            .flat_map(|column| &column.1)
            .for_each(|&parent| children[parent as usize] += 1);
        self.dense.iter().rev().for_each(|&column| (end, places[column as usize]) = (end - 1, end - 1));
        for round in self.rounds.iter_mut().rev() {
            let mut seen = BTreeMap::new();
            round.columns.sort_by_key(|(column, _)| Reverse(children[*column as usize]));
            let key = |(_, own): &(u32, Vec<u32>)| {
                let parent = own.iter().map(|&parent| places[parent as usize]).min();
                let rank = seen.entry((own.len(), parent)).and_modify(|rank| *rank += 1).or_insert(0);
                (own.len(), *rank, parent)
            };
            let mut keyed: Vec<_> =
                round.columns.iter().map(key).collect::<Vec<_>>().into_iter().zip(round.columns.drain(..)).collect();
            keyed.sort_unstable_by_key(|it| it.0);
            round.columns.extend(keyed.into_iter().map(|it| it.1));
            round.columns.iter().rev().for_each(|column| (end, places[column.0 as usize]) = (end - 1, end - 1));
        }
        self
    }
}
