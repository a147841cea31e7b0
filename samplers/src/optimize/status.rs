//! The kind of point that an optimiser reached, in the model's own names.

use std::fmt;

use super::probe::Profile;
use super::refinement::Outcome;
use crate::evaluator::{Evaluator, Point};
use crate::space::Space;

/// What kind of point an optimiser reached. The lists name the parameters concerned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptimumStatus {
    /// A maximum inside the support.
    Converged,
    /// A maximum on the edge of the support.
    OnBound(Vec<String>),
    /// There is no maximum: the density keeps rising, as with separated data in a logistic
    /// regression, or a mixture component that collapses onto one point.
    AtInfinity(Vec<String>),
    /// The maximum is a ridge, along which these parameters are not identified.
    FlatRidge(Vec<String>),
    /// The peak is hardly wider than the spacing of the values that these parameters can take.
    TooNarrow(Vec<String>),
    /// The iterations ran out.
    IterationLimit,
    /// No step rises although the gradient is not zero.
    Stalled,
}

impl fmt::Display for OptimumStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let list = |names: &[String]| match names.len().saturating_sub(SHOWN) {
            0 => names.join(", "),
            more => format!("{} and {more} more", names[..SHOWN].join(", ")),
        };
        match self {
            Self::Converged => write!(f, "converged"),
            Self::OnBound(names) => write!(f, "the maximum is on a bound of {}", list(names)),
            Self::AtInfinity(names) => {
                write!(f, "the maximum is at infinity: the density keeps rising along {}", list(names))
            }
            Self::FlatRidge(names) => write!(f, "the maximum is a flat ridge, which leaves {} open", list(names)),
            Self::TooNarrow(names) => write!(
                f,
                "not converged: rounding hides the peak of {}; centre the data, bring distant bounds closer, or look \
                 for an infinite density",
                list(names)
            ),
            Self::IterationLimit => write!(f, "not converged: the iterations ran out"),
            Self::Stalled => write!(f, "not converged: no step rises; look for a kink, a jump or a wrong gradient"),
        }
    }
}

/// `edges` are the coordinates along which the refinement found no peak.
pub(super) fn status(
    verdict: Outcome,
    edges: &[(usize, Profile)],
    point: &Point,
    space: &Space,
    evaluator: &mut dyn Evaluator,
) -> OptimumStatus {
    let names = |mut coordinates: Vec<usize>| {
        coordinates.sort_unstable();
        let mut names: Vec<String> = coordinates.into_iter().map(|index| space.coordinate_label(index)).collect();
        names.dedup();
        names
    };
    let (mut bounded, mut infinite, mut flat) = (Vec::new(), Vec::new(), Vec::new());
    match verdict {
        Outcome::IterationLimit => return OptimumStatus::IterationLimit,
        Outcome::Stalled => return OptimumStatus::Stalled,
        Outcome::AtInfinity(coordinates) => return OptimumStatus::AtInfinity(names(coordinates)),
        Outcome::TooNarrow(coordinates) => return OptimumStatus::TooNarrow(names(coordinates)),
        Outcome::Flat(coordinates) => flat = coordinates,
        Outcome::Peak => {}
    }
    // Towards a bound, equal steps in a coordinate move the natural values less and less.
    let mut is_slowing = |coordinate: usize, sign: f64| {
        let [here, next, last] = [0.0, 2.0, 4.0].map(|distance| {
            let mut moved = point.clone();
            moved.unconstrained[coordinate] += sign * distance;
            evaluator.constrain(&moved.unconstrained, &mut moved.natural);
            moved.natural
        });
        let gap = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>();
        gap(&next, &last) <= 0.75 * gap(&here, &next) && last.iter().all(|value| value.is_finite())
    };
    for &(coordinate, profile) in edges {
        match profile {
            Profile::Open(sign) if is_slowing(coordinate, sign) => bounded.push(coordinate),
            Profile::Open(_) | Profile::Unbounded => infinite.push(coordinate),
            Profile::Wall => bounded.push(coordinate),
            Profile::Level | Profile::Peak => flat.push(coordinate),
        }
    }
    if !infinite.is_empty() {
        OptimumStatus::AtInfinity(names(infinite))
    } else if !flat.is_empty() {
        OptimumStatus::FlatRidge(names(flat))
    } else if !bounded.is_empty() {
        OptimumStatus::OnBound(names(bounded))
    } else {
        OptimumStatus::Converged
    }
}
