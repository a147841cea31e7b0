//! What a function does along one line, well beyond the range of a gradient.

use super::rounding;

/// No parameter has a scale beyond this.
const LONGEST_REACH: f64 = 1e40;
/// Past this distance, every transformed coordinate has overflowed or reached its bound.
const LONGEST_WALK: f64 = 1500.0;
/// A logarithm or logit beyond this is within 1e-7 of a bound, or beyond 1e7.
pub(super) const FAR_OUT: f64 = 16.0;

/// The largest change in a log density at `value` that is treated as zero.
pub(super) fn negligible(value: f64) -> f64 {
    (100.0 * rounding(value)).max(1e-7)
}

/// The shape of the function along a line through the present point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Profile {
    /// It falls on both sides.
    Peak,
    /// It never falls on the side with this sign.
    Open(f64),
    /// It stops being finite right beside the point.
    Wall,
    /// It is still rising where it overflows, or where the search ends.
    Unbounded,
    /// It falls on neither side.
    Level,
}

/// The result of looking along a line.
pub(super) struct Probe {
    pub profile: Profile,
    /// The `d` at which `|f(d) + f(-d) - 2 f(0)|` is about 1. For a Gaussian log density that is the sd.
    pub reach: f64,
    /// The best distance seen, and the rise there.
    pub best: (f64, f64),
}

/// Finds the reach, starting from `guess`. `rise` is the change from the present point.
pub(super) fn reach(rise: &mut dyn FnMut(f64) -> f64, guess: f64, negligible: f64) -> Probe {
    let mut best = (0.0, 0.0);
    let mut rise = |distance: f64| {
        let change = Some(rise(distance)).filter(|change| change.is_finite()).unwrap_or(f64::NEG_INFINITY);
        if change > best.1 {
            best = (distance, change);
        }
        change
    };
    let (mut short, mut long, mut reach) = (0.0, f64::INFINITY, guess);
    let (mut sides, mut is_walled) = ([0.0; 2], false);
    for _ in 0..100 {
        let both = [rise(-reach), rise(reach)];
        let bend = (both[0] + both[1]).abs();
        if bend <= 4.0 {
            (short, sides) = (reach, both);
        } else {
            (long, is_walled) = (reach, bend.is_infinite());
        }
        if (0.25..=4.0).contains(&bend) || long < 1.05 * short || short > LONGEST_REACH {
            break;
        }
        let scaled = reach * bend.sqrt().recip().clamp(1e-2, 1e2);
        reach = if short > 0.0 && long.is_finite() { short.sqrt() * long.sqrt() } else { scaled };
    }
    let reach = if short > 0.0 { short } else { reach };
    let is_level = sides.map(|change| change.abs() <= negligible);
    let profile = match is_level {
        [true, true] if is_walled && rise(-long).max(rise(long)).is_finite() => Profile::Wall,
        [true, true] if is_walled || long.is_infinite() => Profile::Level,
        [true, _] if rise(-8.0 * reach) >= -negligible => Profile::Open(-1.0),
        [_, true] if rise(8.0 * reach) >= -negligible => Profile::Open(1.0),
        _ => Profile::Peak,
    };
    Probe { profile, reach, best }
}

/// Walks both ways along a coordinate that is a logarithm or a logit. Near a bound the gradient
/// vanishes whether or not the optimum is there, and only steps of order 1 can tell.
pub(super) fn walk(rise: &mut dyn FnMut(f64) -> f64, origin: f64, negligible: f64) -> Probe {
    let mut best = (0.0, 0.0);
    let [down, up] = [-1.0, 1.0].map(|sign: f64| {
        let (mut distance, mut latest, mut may_leap) = (0.0_f64, 0.0, true);
        while distance < LONGEST_WALK {
            // Far out, long steps cross the stretch where the function stays at its limit.
            if may_leap && distance > FAR_OUT && sign * origin + distance > FAR_OUT {
                may_leap = (rise(sign * 1.5 * distance) - latest).abs() <= negligible;
                distance *= if may_leap { 1.5 } else { 1.0 };
                continue;
            }
            let further = distance + (distance / 64.0).max(1.0);
            let change = rise(sign * further);
            if !change.is_finite() {
                break;
            }
            if change < latest - negligible || change < -negligible {
                return Profile::Peak;
            }
            if change > best.1 + 1e-4 * negligible {
                best = (sign * further, change);
            }
            (distance, latest) = (further, change);
        }
        // Beside a bound the natural values are coarse, so the last slope is taken over some way.
        match latest - rise(sign * (distance - 4.0)) > 1e-2 {
            true if sign * origin + distance > FAR_OUT => Profile::Unbounded,
            true => Profile::Peak,
            false => Profile::Open(sign),
        }
    });
    let profile = match (down, up) {
        (Profile::Unbounded, _) | (_, Profile::Unbounded) => Profile::Unbounded,
        (Profile::Open(_), Profile::Open(_)) => Profile::Level,
        (Profile::Peak, other) | (other, _) => other,
    };
    Probe { profile, reach: 1.0, best }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_crosses_a_plateau_quickly_and_finds_a_peak_beyond_it() {
        let mut calls = 0;
        let mut to_a_bound = |distance: f64| {
            calls += 1;
            (-10.0_f64).exp() - (distance - 10.0).exp()
        };
        assert_eq!(walk(&mut to_a_bound, -10.0, 1e-7).profile, Profile::Open(-1.0));
        assert!(calls < 40, "{calls}");

        for peak in [30.0, 69.0, 200.0] {
            let best = walk(&mut |distance: f64| 1.0 - ((distance - peak).exp() - 1.0).powi(2), 0.0, 1e-7).best.0;
            assert!((best - peak).abs() < 3.0, "{best} for {peak}");
        }
    }
}
