//! Plots as SVG.

mod axis;
mod band;
mod bins;
mod canvas;
mod chains;
mod chart;
#[cfg(feature = "formula")]
mod effect;
mod fits;
mod posterior;

use std::fmt;
use std::path::Path;

use super::markup;
use crate::error::Result;

/// A finished plot. Its size does not grow with the number of draws.
///
/// A `label` names a scalar such as `mu` or an element such as `b[333,Days]`. Values that are NaN or
/// infinite are left out, and the plot says how many.
///
/// ```
/// use priorwise::draws::{Draws, Layout};
/// use priorwise::report::Plot;
///
/// let draws = Draws::new(Layout::scalars(&["mu"])?, vec![vec![0.3, 0.1, 0.4], vec![0.1, 0.5, 0.9]])?;
/// assert!(Plot::trace(&draws, "mu")?.svg().starts_with("<svg"));
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Plot {
    svg: String,
}

impl Plot {
    /// One `<svg>` element, which can stand as a file or inside a web page.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// Writes the plot. An earlier file is replaced whole or not at all.
    pub fn write_svg(&self, path: impl AsRef<Path>) -> Result<()> {
        markup::write(path.as_ref(), &self.svg)
    }
}

impl fmt::Debug for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a plot of {} bytes", self.svg.len())
    }
}
