//! Data as a model observes them: exact, censored or missing.

use super::Expr;

/// What is known of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    /// The value itself.
    Exact(f64),
    /// Nothing.
    Missing,
    /// It is above this, like the lifetime of someone who outlived a study. A count of "5 or
    /// more" is `Above(4.0)`.
    Above(f64),
    /// It is at most this, like a level under a detection limit.
    AtMost(f64),
    /// It is above the first, and at most the second.
    Between(f64, f64),
}

impl From<Option<f64>> for Observation {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::Missing, Self::Exact)
    }
}

impl Observation {
    pub(crate) fn exact(self) -> Option<f64> {
        if let Self::Exact(value) = self { Some(value) } else { None }
    }

    /// The ends of the interval that holds a censored value.
    pub(crate) fn censoring(self) -> Option<[Option<f64>; 2]> {
        match self {
            Self::Exact(_) | Self::Missing => None,
            Self::Above(start) => Some([Some(start), None]),
            Self::AtMost(end) => Some([None, Some(end)]),
            Self::Between(start, end) => Some([Some(start), Some(end)]),
        }
    }
}

/// The data of [`Builder::observe`](super::Builder::observe): numbers, integers or booleans in
/// any form that makes an [`Expr`], or a list of `Option<f64>` or of [`Observation`].
#[derive(Clone, Debug)]
pub struct Observations(pub(crate) Source);

impl Observations {
    /// Multiplies the log likelihood of each row by its weight, which is at least 0. A weight of 2 counts a row twice.
    pub fn weighted(self, weights: impl Into<Vec<f64>>) -> Self {
        Self(Source::Weighted(Box::new(self.0), weights.into()))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Complete(Expr),
    Rows(Vec<Observation>),
    Weighted(Box<Self>, Vec<f64>),
}

impl<T: Into<Expr>> From<T> for Observations {
    fn from(data: T) -> Self {
        Self(Source::Complete(data.into()))
    }
}

macro_rules! from_rows {
    ($($row:ty),*) => {$(
        from_rows!(@[] &[$row]);
        from_rows!(@[] &Vec<$row>);
        from_rows!(@[] Vec<$row>);
        from_rows!(@[const N: usize] &[$row; N]);
        from_rows!(@[const N: usize] [$row; N]);
    )*};
    (@[$($generics:tt)*] $list:ty) => {
        impl<$($generics)*> From<$list> for Observations {
            fn from(rows: $list) -> Self {
                Self(Source::Rows(rows.iter().copied().map(Observation::from).collect()))
            }
        }
    };
}

from_rows!(Observation, Option<f64>);
