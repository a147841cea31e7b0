//! Pairing the cells of a table with those of a table over fewer variables.

/// The last axes of the large table form rows of about this many cells, so that the offsets of a
/// row stay in cache and those of the rows are few.
const ROW: usize = 64;

/// For each cell of a large table, the offset of the matching cell of a small one.
#[derive(Clone, Debug, Default)]
pub(in crate::graphical) struct Walk {
    rows: Vec<u32>,
    within: Vec<u32>,
    is_contiguous: bool,
}

impl Walk {
    /// The large table is over `scope`, and the small one has these (variable, stride) `axes`. Its
    /// axes that are outside `scope` stay at state 0.
    pub fn new(scope: &[usize], axes: &[(usize, usize)], sizes: &[usize]) -> Self {
        let (mut split, mut row) = (scope.len(), 1);
        while split > 0 && row < ROW {
            split -= 1;
            row *= sizes[scope[split]];
        }
        let offsets = |part: &[usize]| {
            let mut offsets = Vec::with_capacity(part.iter().map(|&variable| sizes[variable]).product());
            offsets.push(0);
            for &variable in part.iter().rev() {
                let stride = axes.iter().find(|axis| axis.0 == variable).map_or(0, |axis| axis.1 as u32);
                let len = offsets.len();
                for _ in 1..sizes[variable] {
                    let start = offsets.len();
                    offsets.extend_from_within(start - len..);
                    offsets[start..].iter_mut().for_each(|offset| *offset += stride);
                }
            }
            offsets
        };
        let within = offsets(&scope[split..]);
        Self { is_contiguous: within.iter().copied().eq(0..row as u32), rows: offsets(&scope[..split]), within }
    }

    /// The offsets, in the order of the large table.
    pub fn offsets(&self) -> impl Iterator<Item = usize> + '_ {
        self.rows.iter().flat_map(|row| self.within.iter().map(move |offset| (row + offset) as usize))
    }

    /// Replaces each cell of `large` by `combine` of it and its match.
    #[inline]
    pub fn spread(&self, large: &mut [f64], small: &[f64], combine: impl Fn(f64, f64) -> f64) {
        for (row, &start) in large.chunks_exact_mut(self.within.len()).zip(&self.rows) {
            let small = &small[start as usize..];
            if self.is_contiguous {
                row.iter_mut().zip(small).for_each(|(cell, &other)| *cell = combine(*cell, other));
            } else {
                row.iter_mut()
                    .zip(&self.within)
                    .for_each(|(cell, &offset)| *cell = combine(*cell, small[offset as usize]));
            }
        }
    }

    /// Adds each cell of `large` to its match.
    pub fn gather(&self, large: &[f64], small: &mut [f64]) {
        for (row, &start) in large.chunks_exact(self.within.len()).zip(&self.rows) {
            let small = &mut small[start as usize..];
            if self.is_contiguous {
                small.iter_mut().zip(row).for_each(|(sum, cell)| *sum += cell);
            } else {
                row.iter().zip(&self.within).for_each(|(cell, &offset)| small[offset as usize] += cell);
            }
        }
    }
}
