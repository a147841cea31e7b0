//! Plots that show how the chains mix.

use nalgebra::DMatrix;

use super::Plot;
use super::axis::{Scale, Span, are_whole};
use super::bins::{Bins, steps};
use super::chart::{BLUE, Chart, Mark, ORANGE, PALETTE, Point};
use crate::diagnostics::{autocorrelation, ebfmi, mean};
use crate::draws::Draws;
use crate::error::{Error, Result};

/// A long series is cut into this many stretches, about one for each pixel.
const STRETCHES: usize = 280;
const RANK_BINS: usize = 20;
const LAGS: usize = 40;

/// The draws of each chain, or of each run of adjacent chains if there are more chains than colours.
pub(super) fn groups(chains: &DMatrix<f64>) -> std::slice::Chunks<'_, f64> {
    chains.as_slice().chunks(chains.nrows() * group_size(chains))
}

fn group_size(chains: &DMatrix<f64>) -> usize {
    chains.ncols().div_ceil(PALETTE.len())
}

/// Draws one line for each of the [`groups`], and names them in the legend.
pub(super) fn draw_groups(chart: &mut Chart, chains: &DMatrix<f64>, mark: Mark, lines: Vec<Vec<Point>>) {
    let size = group_size(chains);
    for (group, (points, colour)) in lines.into_iter().zip(PALETTE).enumerate() {
        let (first, last) = (group * size + 1, chains.ncols().min((group + 1) * size));
        let numbers = if first == last { first.to_string() } else { format!("{first}–{last}") };
        chart.draw(mark, colour, points).named(if group == 0 { format!("chain {numbers}") } else { numbers });
    }
}

/// The draws of a scalar or an element, of which there is at least one.
pub(super) fn chains_of(draws: &Draws, label: &str) -> Result<DMatrix<f64>> {
    match draws.element(label)? {
        chains if chains.is_empty() => Err(Error::invalid(format!("there are no draws of `{label}` to plot"))),
        chains => Ok(chains),
    }
}

/// The least and the greatest finite value in each stretch of some series of length `len`, which lie
/// end to end. Positions count from 1, and a stretch with no finite value is a gap.
pub(super) fn envelope(series: &[f64], len: usize) -> Vec<Point> {
    let (count, mut points) = (len.min(STRETCHES), Vec::new());
    for stretch in 0..count {
        let positions = stretch * len / count..(stretch + 1) * len / count;
        let all = series.chunks(len).flat_map(|one| positions.clone().map(move |at| ((at + 1) as f64, one[at])));
        let finite = all.filter(|(_, value)| value.is_finite());
        let by_value = |a: &Point, b: &Point| a.1.total_cmp(&b.1);
        match finite.clone().min_by(by_value).zip(finite.max_by(by_value)) {
            Some((low, high)) => points.extend(if low.0 <= high.0 { [low, high] } else { [high, low] }),
            None => points.push((positions.end as f64, f64::NAN)),
        }
    }
    points.dedup();
    points
}

/// For each group, how often its draws fall in each bin of the pooled ranks, relative to an even
/// spread. Tied draws share their ranks equally, so integers that mix well give flat lines too.
fn rank_frequencies(chains: &DMatrix<f64>) -> Vec<[f64; RANK_BINS]> {
    let tagged = groups(chains).enumerate().flat_map(|(group, values)| values.iter().map(move |&x| (x, group)));
    let mut sorted: Vec<(f64, usize)> = tagged.filter(|(value, _)| value.is_finite()).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut counts = vec![[0.0; RANK_BINS]; groups(chains).len()];
    let (position, mut below) = (|rank: usize| (rank * RANK_BINS) as f64 / sorted.len() as f64, 0);
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let (start, end) = (position(below), position(below + tied.len()));
        for bin in (0..RANK_BINS).take(end.ceil() as usize).skip(start as usize) {
            let share = (end.min(bin as f64 + 1.0) - start.max(bin as f64)) / (end - start);
            tied.iter().for_each(|&(_, group)| counts[group][bin] += share);
        }
        below += tied.len();
    }
    let relative = |bins: [f64; RANK_BINS]| bins.map(|count| count * RANK_BINS as f64 / bins.iter().sum::<f64>());
    counts.into_iter().map(relative).collect()
}

impl Plot {
    /// Each chain's draws in order. A long chain is drawn as the least and the greatest draw of each
    /// short stretch, so no excursion is lost.
    pub fn trace(draws: &Draws, label: &str) -> Result<Self> {
        let chains = chains_of(draws, label)?;
        let scale = Scale::of(label, are_whole(chains.as_slice()));
        let mut chart = Chart::new(format!("Trace of {label}"), Scale::whole("draw"), scale);
        let lines = groups(&chains).map(|group| envelope(group, chains.nrows())).collect();
        draw_groups(&mut chart, &chains, Mark::FAINT, lines);
        chart.note_gaps(chains.as_slice());
        chart.finish()
    }

    /// A histogram of each chain's ranks among all the draws (Vehtari et al. 2021). Chains that agree
    /// are all near 1 throughout.
    pub fn rank(draws: &Draws, label: &str) -> Result<Self> {
        let chains = chains_of(draws, label)?;
        let (x, y) = (Scale::real("rank among all draws (%)"), Scale::real("relative frequency"));
        let mut chart = Chart::new(format!("Ranks of {label}"), x, y);
        let lines = rank_frequencies(&chains).iter().map(|bins| steps(Span { low: 0.0, high: 100.0 }, bins)).collect();
        draw_groups(&mut chart, &chains, Mark::LINE, lines);
        chart.level(1.0);
        chart.reach(&[], &[0.0, 2.0]);
        chart.note_gaps(chains.as_slice());
        chart.finish()
    }

    /// Each chain's [`autocorrelation`] up to lag 40.
    pub fn autocorrelation(draws: &Draws, label: &str) -> Result<Self> {
        let chains = chains_of(draws, label)?;
        let title = format!("Autocorrelation of {label}");
        let mut chart = Chart::new(title, Scale::whole("lag"), Scale::real("autocorrelation"));
        let mut defined = 0;
        let line = |group: &[f64]| {
            let each: Vec<_> = group.chunks(chains.nrows()).filter_map(|one| autocorrelation(one, LAGS).ok()).collect();
            defined += each.len();
            let average = |lag: usize| each.iter().map(|one| one[lag]).sum::<f64>() / each.len() as f64;
            (0..chains.nrows().min(LAGS + 1)).map(|lag| (lag as f64, average(lag))).collect()
        };
        let lines = groups(&chains).map(line).collect();
        draw_groups(&mut chart, &chains, Mark::LINE, lines);
        chart.level(0.0);
        if defined < chains.ncols() {
            chart.note(format!("Constant or not finite: {} of {} chains.", chains.ncols() - defined, chains.ncols()));
        }
        chart.finish()
    }

    /// The energies of a Hamiltonian sampler beside their changes from draw to draw (Betancourt 2016).
    /// Changes that are much narrower than the energies mean slow exploration of the tails.
    pub fn energy(draws: &Draws) -> Result<Self> {
        let chains = chains_of(draws, "energy__")?;
        let each = || chains.as_slice().chunks(chains.nrows());
        let finite: Vec<f64> = chains.iter().copied().filter(|energy| energy.is_finite()).collect();
        let centre = mean(&DMatrix::from_vec(finite.len(), 1, finite)).unwrap_or(0.0);
        let mut values: Vec<f64> = chains.iter().map(|energy| energy - centre).collect();
        values.extend(each().flat_map(|chain| chain.windows(2).map(|pair| pair[1] - pair[0])));
        let (energies, changes) = values.split_at(chains.len());

        let bins = Bins::of(&values, &[]);
        let mut chart = bins.chart("Energy".into(), "energy", energies);
        chart.draw(Mark::BOLD, BLUE, bins.curve(&bins.densities(energies))).named("about its mean");
        chart.draw(Mark::BOLD, ORANGE, bins.curve(&bins.densities(changes))).named("change between draws");
        if let Some(least) = each().filter_map(|chain| ebfmi(chain).ok()).reduce(f64::min) {
            chart.note(format!("The least E-BFMI of a chain is {least:.2}."));
        }
        chart.finish()
    }
}
