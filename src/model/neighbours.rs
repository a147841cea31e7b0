//! Conditional autoregressions on a map of areas.
//!
//! The intrinsic one is scaled within each connected part, and a lone area is standard normal (Freni-Sterrantino,
//! Ventrucci and Rue, 2018).

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use priorwise_samplers::error::check_fits;
use priorwise_samplers::random::fill_normal;
use priorwise_samplers::{Shape, Stream, Support};

use super::joint::{Event, Extent, Joint, Rank, Rule};
use super::{Builder, Distribution, Expr, Normal, SparseNormal};
use crate::distributions::multivariate::normal;
use crate::error::{Error, Result};
use crate::math::sparse::SparsePrecision;

/// Which areas touch, for spatial priors.
///
/// ```
/// use priorwise::model::*;
/// let map = Neighbours::new(4, &[0, 1, 2], &[1, 2, 3])?;
/// let model = Model::build(|m| {
///     let (sd, share) = (m.param("sd", HalfNormal::new(1.0)), m.param("share", Beta::new(0.5, 0.5)));
///     m.observe("cases", PoissonLog::new(2.0 + map.bym2(m, "risk", sd, share)), [3, 5, 11, 14]);
/// })?;
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone)]
pub struct Neighbours(Arc<Map>);

struct Map {
    /// Each pair once.
    edges: Vec<[usize; 2]>,
    degrees: Vec<f64>,
    /// The connected part of each area, and the size and the scaling of each part.
    parts: Vec<usize>,
    sizes: Vec<f64>,
    scalings: Vec<f64>,
    /// The graph's Laplacian with 1 added for the first area of each part, and its values. Less the mean of each part,
    /// its draws are those of the intrinsic autoregression.
    pinned: (SparsePrecision, Vec<f64>),
    /// That of the precision of [`Intrinsic`].
    log_determinant: f64,
}

/// The diagonal, and then the edges.
fn entries(areas: usize, edges: &[[usize; 2]]) -> Vec<[usize; 2]> {
    (0..areas).map(|area| [area; 2]).chain(edges.iter().copied()).collect()
}

/// Each pair once, with the greater area first.
fn distinct_edges(areas: usize, first: &[usize], second: &[usize]) -> Result<Vec<[usize; 2]>> {
    let mut edges = Vec::from_iter(first.iter().zip(second).map(|(&a, &b)| [a.max(b), a.min(b)]));
    if let Some((row, [a, b])) = edges.iter().enumerate().find(|(_, [a, b])| *a >= areas || a == b) {
        return Err(Error::invalid(format!(
            "edge {} joins {b} and {a}, but must join two of the areas 0 to {}",
            row + 1,
            areas - 1
        )));
    }
    edges.sort_unstable();
    edges.dedup();
    // Each area's first edge, then each one's second, and so on. Successive additions to the gradient then go to
    // different areas, and need not wait for one another.
    let ranked = edges.chunk_by(|a, b| a[0] == b[0]).flat_map(|own| own.iter().copied().enumerate());
    Ok(Vec::from_iter(BTreeSet::from_iter(ranked).into_iter().map(|it| it.1)))
}

/// The part of each area, numbered in order of their first areas.
fn connected_parts(areas: usize, edges: &[[usize; 2]]) -> Vec<usize> {
    let mut adjacent = vec![Vec::new(); areas];
    for &[a, b] in edges {
        adjacent[a].push(b);
        adjacent[b].push(a);
    }
    let (mut parts, mut count) = (vec![usize::MAX; areas], 0);
    for first in 0..areas {
        let mut pending = Vec::from_iter((parts[first] == usize::MAX).then_some(first));
        count += pending.len();
        while let Some(area) = pending.pop() {
            parts[area] = count - 1;
            pending.append(&mut adjacent[area]);
        }
    }
    parts
}

impl Neighbours {
    /// For this many areas, counted from 0, of which each of `first` touches that of `second`. A pair may be listed
    /// both ways.
    pub fn new(areas: usize, first: &[usize], second: &[usize]) -> Result<Self> {
        check_fits(64.0 * areas as f64, || format!("a map of {areas} areas"))?;
        if areas == 0 || first.len() != second.len() {
            return Err(Error::invalid(format!(
                "a map has {areas} areas, and edges with {} starts and {} ends",
                first.len(),
                second.len()
            )));
        }
        let edges = distinct_edges(areas, first, second)?;
        let (parts, mut degrees, mut sizes) = (connected_parts(areas, &edges), vec![0.0; areas], Vec::new());
        edges.iter().flatten().for_each(|&area| degrees[area] += 1.0);
        let mut values = Vec::from_iter(degrees.iter().copied().chain(edges.iter().map(|_| -1.0)));
        for (&part, value) in parts.iter().zip(&mut values) {
            if part == sizes.len() {
                *value += 1.0;
                sizes.push(0.0);
            }
            sizes[part] += 1.0;
        }
        let too_large = || Error::invalid("the map has too many edges between distant areas to be factored");
        let precision = SparsePrecision::new(areas, &entries(areas, &edges)).ok_or_else(too_large)?;
        let mut factored = precision.factor(&values).ok_or_else(too_large)?;
        // With the covariance S, an area's variance about its part's mean is S[i, i] - 2 mean(S[i, ·]) + mean(S).
        let (variances, mut means) =
            (factored.slopes(), Vec::from_iter(parts.iter().map(|&part| f64::recip(sizes[part]))));
        factored.solve(&mut means);
        let (mut grand, mut logs) = (vec![0.0; sizes.len()], vec![0.0; sizes.len()]);
        parts.iter().zip(&means).for_each(|(&part, mean)| grand[part] += mean / sizes[part]);
        for (area, &part) in parts.iter().enumerate().filter(|it| sizes[*it.1] > 1.0) {
            logs[part] += (variances[area] - 2.0 * means[area] + grand[part]).ln() / sizes[part];
        }
        // By the matrix-tree theorem, the eigenvalues of a part that are not 0 multiply to its size times the pinned
        // determinant.
        let of_parts: f64 = sizes.iter().zip(&logs).map(|(size, log)| size.ln() + (size - 1.0) * log).sum();
        let (log_determinant, scalings) =
            (factored.log_determinant + of_parts, logs.iter().map(|log| log.exp()).collect());
        drop(factored);
        Ok(Self(Arc::new(Map { edges, degrees, parts, sizes, scalings, pinned: (precision, values), log_determinant })))
    }

    /// For each connected part, the geometric mean of its areas' variances before scaling.
    pub fn scaling_factors(&self) -> &[f64] {
        &self.0.scalings
    }

    /// A scaled intrinsic autoregression, which sums to exactly 0 in each connected part of two or more areas. It is
    /// recorded as `name`, and sampled as `name_free`, whose mean in each part is unrelated to all else.
    pub fn intrinsic(&self, m: &Builder, name: &str) -> Expr {
        m.record(name, self.centred(m, &format!("{name}_free")))
    }

    fn centred(&self, m: &Builder, name: &str) -> Expr {
        let Map { parts, sizes, .. } = &*self.0;
        let free = m.param(name, Distribution::joint(Intrinsic(self.0.clone()), []));
        let shares = Vec::from_iter(sizes.iter().map(|&size| if size > 1.0 { size.recip() } else { 0.0 }));
        free - (free.group_sums(parts, sizes.len()) * shares).gather(parts)
    }

    /// Effects with this typical `sd`, of whose variance `share` is an [`intrinsic`](Self::intrinsic) autoregression
    /// and the rest independent (Riebler and others, 2016). They are recorded as `name`, and sampled as `name_free` and
    /// `name_own`.
    pub fn bym2(&self, m: &Builder, name: &str, sd: impl Into<Expr>, share: impl Into<Expr>) -> Expr {
        let (share, own) = (share.into(), m.params(format!("{name}_own"), self.0.parts.len(), Normal::new(0.0, 1.0)));
        m.record(
            name,
            sd.into() * ((1.0 - share).sqrt() * own + share.sqrt() * self.centred(m, &format!("{name}_free"))),
        )
    }

    /// A proper autoregression. Given the others, an area is normal about `alpha` times the mean of its neighbours,
    /// with the variance `sd²` over their number. `alpha` lies between -1 and 1, and a lone area has the variance
    /// `sd²`.
    pub fn proper(&self, alpha: impl Into<Expr>, sd: impl Into<Expr>) -> Distribution {
        let Map { edges, degrees, .. } = &*self.0;
        let values = Expr::concat([Expr::from(degrees).max(1.0), -alpha.into().broadcast(edges.len())]);
        SparseNormal::new(0.0, &entries(degrees.len(), edges), values / sd.into().square())
    }
}

impl fmt::Debug for Neighbours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} areas in {} parts, with {} edges", self.0.parts.len(), self.0.sizes.len(), self.0.edges.len())
    }
}

/// The scaled autoregression plus, in each part, a constant whose sum has the variance of the part's size.
struct Intrinsic(Arc<Map>);

impl Joint for Intrinsic {
    fn name(&self) -> &'static str {
        "IntrinsicAutoregression"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        &[]
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Real
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        Some(self.0.parts.len().into())
    }

    fn log_density(&self, x: Expr, _: &[Expr]) -> Expr {
        let Map { edges, parts, sizes, scalings, log_determinant, .. } = &*self.0;
        let [a, b] = [0, 1].map(|side| x.gather(&Vec::from_iter(edges.iter().map(|edge| edge[side]))));
        let weights = Vec::from_iter(edges.iter().map(|edge| scalings[parts[edge[0]]]));
        let distance = ((a - b).square() * weights).sum() + (x.group_sums(parts, sizes.len()).square() / sizes).sum();
        normal::log_density(parts.len(), distance, (-log_determinant).into())
    }

    fn draw(&self, _: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        let Map { parts, sizes, scalings, pinned: (precision, entries), .. } = &*self.0;
        let (mut means, mut constants) = (vec![0.0; sizes.len()], vec![0.0; sizes.len()]);
        fill_normal(value, rng);
        fill_normal(&mut constants, rng);
        precision.factor(entries).expect("it was factored before").colour(value);
        parts.iter().zip(&*value).for_each(|(&part, value)| means[part] += value / sizes[part]);
        for (value, &part) in value.iter_mut().zip(parts) {
            *value = (*value - means[part]) / scalings[part].sqrt() + constants[part] / sizes[part].sqrt();
        }
        Ok(())
    }
}
