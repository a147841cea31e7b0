//! Where one chain's kept draws go.

use std::ops::Range;

use priorwise_samplers::error::{Result, check_fits};
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::{Chain, Reporting, Transition};

use crate::draws::{LOG_DENSITY, Layout};

/// Stan's names, which other tools look for. Only a Hamiltonian sweep has more than the first two.
const STATISTICS: [&str; 7] =
    [LOG_DENSITY, "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];

/// How a chain's state becomes a row of draws.
pub(super) struct RowFormat {
    pub layout: Layout,
    has_trajectories: bool,
    stored: Vec<Range<usize>>,
    recorded: usize,
}

impl RowFormat {
    pub fn of(sweep: &Sweep<'_>) -> Self {
        let (space, has_trajectories) = (sweep.space(), sweep.depth_limit().is_some());
        let mut stored: Vec<Range<usize>> = Vec::new();
        for parameter in space.parameters().iter().filter(|parameter| parameter.reporting != Reporting::Dropped) {
            match stored.last_mut() {
                Some(last) if last.end == parameter.natural.start => last.end = parameter.natural.end,
                _ => stored.push(parameter.natural.clone()),
            }
        }
        let layout = Layout::of(space, if has_trajectories { &STATISTICS } else { &STATISTICS[..2] });
        Self { layout, has_trajectories, stored, recorded: space.recorded_len() }
    }

    /// Refuses to hold more draws than memory allows.
    pub fn check_fits(&self, chains: usize, draws: usize) -> Result<()> {
        let width = self.layout.width();
        check_fits(chains as f64 * draws as f64 * width as f64, || {
            format!("{chains} chains of {draws} draws of {width} values")
        })
    }
}

/// One chain's rows, end to end.
#[derive(Default)]
pub(super) struct Sink {
    pub rows: Vec<f64>,
}

impl Sink {
    /// Adds the point to which `transition` has led.
    #[inline]
    pub fn push(&mut self, format: &RowFormat, chain: &mut Chain<'_>, transition: &Transition) -> Result<()> {
        let rows = &mut self.rows;
        rows.extend_from_slice(&[chain.log_density()?, transition.acceptance]);
        if format.has_trajectories {
            // A random scan may pass the Hamiltonian block by.
            let path = transition.trajectory.unwrap_or_default();
            rows.extend_from_slice(&[
                path.step_size,
                path.depth.into(),
                path.leapfrogs.into(),
                path.diverged.into(),
                path.energy,
            ]);
        }
        let natural = &chain.point().natural;
        for range in &format.stored {
            rows.extend_from_slice(&natural[range.clone()]);
        }
        if format.recorded > 0 {
            let start = rows.len();
            rows.resize(start + format.recorded, f64::NAN);
            chain.record(&mut rows[start..]);
        }
        Ok(())
    }

    /// Keeps every second row, which leaves what twice the thinning would have kept.
    pub fn halve(&mut self, width: usize) {
        let kept = self.rows.len() / width / 2;
        for row in 0..kept {
            let source = (2 * row + 1) * width;
            self.rows.copy_within(source..source + width, row * width);
        }
        self.rows.truncate(kept * width);
    }
}
