//! Arithmetic on eight numbers at a time, with the instruction set chosen at run time.
//!
//! Generic functions here are `#[inline(always)]`: they take their instruction set from the
//! [`vectorised!`] call that they are inlined into.

pub(crate) mod algebra;
pub(crate) mod functions;
pub(crate) mod gamma;
pub(crate) mod recurrence;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

/// The numbers in one [`Lanes`], at every level.
pub(crate) const LANES: usize = 8;

pub(crate) type Lanes<S> = f64x8<S>;

/// Evaluates `$work` with `$simd` bound to the token of `$level`. SSE4.2 would add a quarter to the
/// build time and nothing to the speed, so it runs as SSE2.
macro_rules! vectorised {
    ($level:expr, $simd:ident => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            use fearless_simd::Simd;
            let level: fearless_simd::Level = $level;
            if let Some($simd) = level.as_avx512() {
                $simd.vectorize(#[inline(always)] || $work)
            } else if let Some($simd) = level.as_avx2() {
                $simd.vectorize(#[inline(always)] || $work)
            } else {
                let $simd = level.as_sse2().expect("every x86-64 processor has SSE2");
                $simd.vectorize(#[inline(always)] || $work)
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!($level, $simd => $work)
    }};
}

pub(crate) use vectorised;

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f64) -> Lanes<S> {
    Lanes::splat(simd, value)
}

/// The eight numbers from `start` on.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64], start: usize) -> Lanes<S> {
    Lanes::from_slice(simd, &values[start..start + LANES])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: Lanes<S>, values: &mut [f64], start: usize) {
    lanes.store_slice(&mut values[start..start + LANES]);
}

/// True in the first `count` lanes.
#[inline(always)]
pub(crate) fn first_lanes<S: Simd>(simd: S, count: usize) -> mask64x8<S> {
    Lanes::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).simd_lt(count as u32 as f64)
}
