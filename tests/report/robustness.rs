//! Plots of awkward numbers and names.

use priorwise::rand::rngs::StdRng;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::report::{Plot, Report};

use crate::picture::{CHAINS, Picture};
use crate::{draws_from, plots_of};

fn trace_of(values: &[f64]) -> Picture {
    Picture::of(&Plot::trace(&draws_from(&["x"], 1, values.len(), |cell| values[cell.draw]), "x").unwrap())
}

#[test]
fn ticks_are_short_and_exact_at_any_scale() {
    for (values, labels) in [
        ([0.1, 0.5], &["0.1", "0.2", "0.3", "0.4", "0.5"][..]),
        ([1e-300, 3.1e-300], &["1e-300", "1.5e-300", "3e-300"]),
        ([-1.5e308, 1.5e308], &["-1e308", "0", "1e308"]),
        ([1e8 - 2.1, 1e8 + 2.1], &["x − 1e8", "-2", "0", "2"]),
        ([-1e8 - 0.021, -1e8 + 0.021], &["x + 1e8", "-0.02", "0.01"]),
        ([7.0, 7.0], &["7"]),
        ([2.5, 2.5], &["2.5"]),
    ] {
        let texts = trace_of(&values).texts;
        assert!(labels.iter().all(|label| texts.iter().any(|text| text == label)), "{labels:?} in {texts:?}");
    }
    assert_eq!(trace_of(&[0.0, 1.0]).ticks[1].iter().map(|tick| tick.1).collect::<Vec<_>>(), [0.0, 1.0]);
}

#[test]
fn values_can_be_read_back_at_any_scale_and_offset() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..500 {
        let spread = 10f64.powf(rng.random_range(-300.0..290.0));
        let centre = spread * 10f64.powf(rng.random_range(-2.0..11.0)) * rng.random_range(-1.0..1.0);
        let values = [centre - spread, centre + 0.3 * spread, centre + spread];
        let trace = trace_of(&values);
        let offset = trace.texts.iter().find_map(|text| {
            let (sign, size) = text.strip_prefix("x ")?.split_once(' ')?;
            Some(size.parse::<f64>().unwrap() * if sign == "+" { -1.0 } else { 1.0 })
        });
        trace.assert_points(CHAINS[0], [1.0, 2.0, 3.0].into_iter().zip(values.map(|x| x - offset.unwrap_or(0.0))));
        let labels = trace.texts.iter().filter(|text| text.parse::<f64>().is_ok());
        assert!(trace.ticks[1].len() <= 8 && labels.map(String::len).max() <= Some(13), "{:?}", trace.texts);
    }
}

#[test]
fn any_mixture_of_awkward_values_gives_sound_plots() {
    let (most, one_up) = (f64::MAX, 1f64.next_up());
    let awkward =
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, most, -most, 5e-324, 1e-300, 0.0, -0.0, 1.0, one_up, 1e16];
    let mut rng = StdRng::seed_from_u64(1);
    for round in 0..awkward.len().pow(2) {
        let pair = [awkward[round % awkward.len()], awkward[round / awkward.len()]];
        let (chains, len) = ([1, 2, 9][rng.random_range(0..3)], [1, 2, 13, 50][rng.random_range(0..4)]);
        let draws = draws_from(&["x", "energy__"], chains, len, |cell| pair[usize::from(cell.noise > 0.0)]);
        let others = [Plot::energy(&draws).unwrap(), Plot::elbo(&pair).unwrap()];
        for plot in plots_of(&draws, "x").iter().chain(&others) {
            let picture = Picture::of(plot);
            assert!(!picture.ticks[0].is_empty(), "{pair:?}: {:?}", picture.texts);
            assert!(picture.ticks.concat().iter().all(|tick| tick.1.is_finite()), "{pair:?}");
        }
        Report::from(&draws).html().unwrap();
    }
}

#[test]
fn values_that_cannot_be_drawn_are_counted() {
    let draws = draws_from(&["x"], 2, 50, |cell| if cell.draw == 9 { f64::INFINITY } else { cell.noise });
    for plot in [Plot::trace, Plot::density, Plot::rank] {
        Picture::of(&plot(&draws, "x").unwrap()).assert_says("NaN or infinite: 2 of 100");
    }
    Picture::of(&Plot::autocorrelation(&draws, "x").unwrap()).assert_says("2 of 2 chains");
}

#[test]
fn names_stay_text() {
    for (name, shown) in [("<b>", "<b>"), ("a,b", "a,b"), ("&lt;\"'", "&lt;\"'"), ("μ", "μ"), ("a\0\nb", "a\u{fffd} b")]
    {
        for plot in plots_of(&draws_from(&[name], 2, 20, |cell| cell.noise), name) {
            Picture::of(&plot).assert_says(shown);
        }
    }
    let long = format!("{}[12]", "μ".repeat(100_000));
    for plot in plots_of(&draws_from(&[&long], 2, 20, |cell| cell.noise), &long) {
        Picture::of(&plot).assert_says("μ[12]");
        assert!(plot.svg().len() < 20_000);
    }
}

#[test]
fn size_does_not_grow_with_the_draws() {
    let sizes = |len| -> Vec<usize> {
        let draws = draws_from(&["x"], 4, len, |cell| cell.noise);
        plots_of(&draws, "x").iter().map(|plot| plot.svg().len()).collect()
    };
    for (short, long) in sizes(2_500).into_iter().zip(sizes(100_000)) {
        // The axes may have a few more ticks.
        assert!(long < short + short / 4 + 2_000 && long < 150_000, "{short} bytes grew to {long}");
    }
}

#[test]
fn mistakes_are_named() {
    let (draws, none) = (draws_from(&["x"], 2, 20, |cell| cell.noise), draws_from(&["x"], 2, 0, |_| 0.0));
    for (result, words) in [
        (Plot::trace(&draws, "y"), "`y`"),
        (Plot::energy(&draws), "`energy__`"),
        (Plot::density(&none, "x"), "no draws"),
        (Plot::pairs(&draws, &["x"]), "2 to 6"),
        (Plot::forest(&draws, &["x"; 1001]), "not 1001"),
        (Plot::elbo(&[]), "no steps"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
