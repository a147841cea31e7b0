//! What holds for every univariate family.

use priorwise::Result;
use priorwise::distributions::*;
use priorwise::math::{Dual, Real};
use priorwise::rand::{Rng, RngExt};

use crate::reference::{Check, Row, each};
use crate::{assert_close, assert_mean, assert_refused, assert_slope, rng};

const PROBABILITIES: [f64; 9] = [1e-300, 1e-12, 0.01, 0.2, 0.5, 0.7, 0.99, 1.0 - 1e-6, 1.0 - 1e-14];

/// Defines a test whose body runs on each distribution of the reference table.
macro_rules! for_each {
    ($name:ident, |$distribution:ident, $rows:pat_param| $body:block $(, $skips:ident)?) => {
        #[test]
        fn $name() {
            struct Test;
            impl Check for Test {
                fn typical<F: Family<N>, const N: usize>(&mut self, built: Result<Univariate<F, N>>, $rows: &[Row]) {
                    let $distribution = built.unwrap();
                    $body
                }
                $(fn $skips<F: Family<N>, const N: usize>(&mut self, _: Result<Univariate<F, N>>, _: &[Row]) {})?
            }
            each(&mut Test);
        }
    };
}

for_each!(densities_and_tails_match_mpmath, |d, rows| {
    for &[x, log_density, log_cdf, log_survival] in rows {
        // The density is a sum of terms as large as `n ln n`. The tails are not, but they feel the
        // rounding of `x`, which grows as `sqrt(n)`.
        let size = d.parameters().iter().fold(1.0_f64, |most, parameter| most.max(parameter.abs()));
        let allowed = 1e-12 * log_density.abs() + 4.0 * f64::EPSILON * size * (10.0 + size.ln());
        assert!((d.log_density(x) - log_density).abs() <= allowed, "{d} at {x:?}: {}", d.log_density(x));
        assert_close(d.log_cdf(x), log_cdf, 1e-9, format_args!("log CDF of {d} at {x:?}"));
        assert_close(d.log_survival(x), log_survival, 1e-9, format_args!("log survival of {d} at {x:?}"));
    }
});

for_each!(quantiles_invert_the_cdf, |d, _| {
    for p in PROBABILITIES {
        let x = d.quantile(p);
        let (before, after) = if F::IS_DISCRETE { (x - 1.0, x) } else { (x.next_down(), x.next_up()) };
        let (slack, rest) = (1e-10, 1.0 - p);
        let brackets = match p < 0.5 {
            true => d.cdf(before) <= p * (1.0 + slack) && d.cdf(after) >= p * (1.0 - slack),
            false => d.survival(before) >= rest * (1.0 - slack) && d.survival(after) <= rest * (1.0 + slack),
        };
        assert!(brackets, "{d}: the quantile at {p:e} is {x:e}, where the CDF is {:e}", d.cdf(x));
    }
    assert_eq!((d.quantile(0.0), d.quantile(1.0)), d.bounds());
});

for_each!(draws_follow_the_cdf, |d, _| {
    let draws: Vec<f64> = rng().sample_iter(d).take(20_000).collect();
    assert!(draws.iter().all(|&x| d.contains(x)), "{d}");
    for x in [0.02, 0.3, 0.6, 0.98].map(|p| d.quantile(p)).into_iter().filter(|&x| x > 0.0 || d.cdf(x) > 0.0) {
        assert_mean(draws.iter().map(|&draw| f64::from(draw <= x)), d.cdf(x), format_args!("{d} below {x}"));
    }
});

for_each!(
    moments_match_the_quantile_function,
    |d, _| {
        if !d.variance().is_finite() {
            assert!(F::NAME.contains("Cauchy"));
            return;
        }
        let points: Vec<(f64, f64)> = match F::IS_DISCRETE {
            true => (0..20_000).map(f64::from).map(|x| (x, d.density(x))).collect(),
            false => (-576..=560)
                .map(|step| f64::from(step) / 16.0)
                .map(|u| (d.quantile(u.logistic()), u.logistic() * (-u).logistic() / 16.0))
                .collect(),
        };
        assert_close(points.iter().map(|(x, weight)| x * weight).sum(), d.mean(), 1e-9, d);
        assert_close(points.iter().map(|(x, weight)| (x - d.mean()).square() * weight).sum(), d.variance(), 1e-6, d);
    },
    extreme
);

for_each!(
    derivatives_match_differences,
    |d, _| {
        for x in [0.03, 0.4, 0.9].map(|p| d.quantile(p)) {
            if !F::IS_DISCRETE {
                assert_slope(d.derivative(x), 1e-4, |step| d.log_density(x + step), format_args!("{d} at {x:?}"));
            }
            let variables = Dual::variables(d.parameters());
            let tails = [F::log_cdf(Dual::from(x), variables), F::log_survival(Dual::from(x), variables)];
            for index in (0..N).filter(|&index| F::PARAMETERS[index].1 != Domain::Count) {
                let moved = |step: f64| {
                    let mut parameters = d.parameters();
                    parameters[index] += step;
                    Univariate::<F, N>::from_parameters(parameters).unwrap()
                };
                let what = format!("{d} at {x:?}, by {}", F::PARAMETERS[index].0);
                assert_slope(d.parameter_derivatives(x)[index], 1e-4, |step| moved(step).log_density(x), &what);
                if let ([Some(lower), Some(upper)], true) = (tails, x < d.bounds().1) {
                    assert_slope(lower.partials[index], 1e-4, |step| moved(step).log_cdf(x), &what);
                    assert_slope(upper.partials[index], 1e-4, |step| moved(step).log_survival(x), &what);
                }
            }
        }
    },
    extreme
);

for_each!(arguments_outside_the_support_give_limits, |d, _| {
    let (lower, upper) = d.bounds();
    for (x, cdf) in [(lower - 1.0, 0.0), (f64::NEG_INFINITY, 0.0), (upper + 1.0, 1.0), (f64::INFINITY, 1.0)] {
        assert_eq!(
            (d.density(x), d.cdf(x), d.survival(x), d.derivative(x)),
            (0.0, cdf, 1.0 - cdf, 0.0),
            "{d} at {x:?}"
        );
    }
    assert!(!d.log_density(lower).is_nan() && !d.log_density(upper).is_nan(), "{d}");
    assert_eq!(d.log_density(0.5) == f64::NEG_INFINITY, F::IS_DISCRETE || lower > 0.5, "{d}");
    let undefined = [d.log_density(f64::NAN), d.cdf(f64::NAN), d.quantile(f64::NAN), d.quantile(1.5), d.quantile(-0.1)];
    assert!(undefined.iter().all(|x| x.is_nan()), "{d}");
});

for_each!(
    bad_parameters_are_refused_by_name,
    |d, _| {
        for (index, (name, domain)) in F::PARAMETERS.into_iter().enumerate() {
            for bad in [f64::NAN, f64::INFINITY, if domain == Domain::Real { f64::NEG_INFINITY } else { -1.0 }] {
                let mut parameters = d.parameters();
                parameters[index] = bad;
                assert_refused(Univariate::<F, N>::from_parameters(parameters), &format!("`{name}` of {}", F::NAME));
                // A built model can reach such values before it looks at them, and must not crash.
                F::draw(parameters, &mut rng());
            }
        }
    },
    extreme
);

for_each!(
    parameters_of_any_size_give_ordered_answers,
    |d, _| {
        let mut rng = rng();
        for _ in 0..60 {
            let parameters =
                F::PARAMETERS.map(|(_, domain)| match (domain, 10f64.powf(rng.random_range(-12.0..15.0))) {
                    (Domain::Count, size) => size.round(),
                    (Domain::Probability, size) => size / (1.0 + size),
                    (Domain::Real, size) => 10.0 * size.ln(),
                    (_, size) => size,
                });
            let Ok(d) = Univariate::<F, N>::from_parameters(parameters) else { continue };
            let quantiles = [1e-9, 0.3, 0.6, 1.0 - 1e-9].map(|p| d.quantile(p));
            assert!(quantiles.is_sorted(), "{d}: {quantiles:?}");
            for x in quantiles.into_iter().chain([d.draw(&mut rng), 1e-300, 1.0, 1e100]) {
                assert!((d.cdf(x) + d.survival(x) - 1.0).abs() < 1e-8 && !d.log_density(x).is_nan(), "{d} at {x:e}");
            }
        }
        assert!(d.contains(d.quantile(0.5)));
    },
    extreme
);

for_each!(
    truncation_renormalises_in_either_tail,
    |d, _| {
        for (from, to) in [(0.0, 1e-9), (0.1, 0.8), (1.0 - 1e-9, 1.0)] {
            let (lower, upper) = (d.quantile(from), d.quantile(to));
            let part = d.truncated(lower, upper).unwrap();
            let draws: Vec<f64> = rng().sample_iter(part).take(1500).collect();
            assert!(draws.iter().all(|x| (lower..=upper).contains(x)), "{part:?}");
            let median = part.quantile(0.5);
            assert!(F::IS_DISCRETE || (part.cdf(median) - 0.5).abs() < 1e-5, "{part:?}");
            assert!((part.cdf(median) + part.log_survival(median).exp() - 1.0).abs() < 1e-9, "{part:?}");
            if part.cdf(median) < 0.99 {
                assert_mean(draws.iter().map(|&x| f64::from(x <= median)), part.cdf(median), format_args!("{part:?}"));
            }
            if F::IS_DISCRETE {
                let total = (lower as i64..=median as i64).map(|x| part.log_density(x as f64).exp()).sum();
                assert_close(total, part.cdf(median), 1e-9, format_args!("{part:?}"));
            } else {
                assert_close(part.log_mass().exp(), to - from, 1e-5, format_args!("{part:?}"));
            }
        }
    },
    extreme
);

#[test]
fn joint_conditions_and_empty_intervals_are_refused() {
    assert_refused(Uniform::new(2.0, 2.0), "`lower` must be below `upper`");
    assert_refused(Uniform::new(-1e308, 1e308), "finite amount");
    assert_refused(Geometric::new(0.0), "`p` must be above 0");
    assert_refused(Binomial::new(u64::MAX, 0.5), "`trials`");
    assert_refused(Exponential::new(1.0).unwrap().truncated(-2.0, -1.0), "probability 0");
    assert_refused(Poisson::new(1.0).unwrap().truncated(1.2, 1.8), "probability 0");
    assert_refused(Normal::new(0.0, 1.0).unwrap().truncated(1.0, f64::NAN), "rising order");
}

#[test]
fn saved_distributions_are_validated_when_read() {
    let gamma = Gamma::new(0.1, 3.0).unwrap();
    assert_eq!(serde_json::from_str::<Gamma>(&serde_json::to_string(&gamma).unwrap()).unwrap(), gamma);
    assert!(serde_json::from_str::<Gamma>("[0.1, -3.0]").is_err() && serde_json::from_str::<Gamma>("[0.1]").is_err());
    assert_eq!(format!("{gamma:.2}"), "Gamma(shape = 0.10, rate = 3.00)");
}

#[test]
fn a_family_of_ones_own_needs_only_a_density_and_a_draw() {
    struct Rayleigh;
    impl Family<1> for Rayleigh {
        const NAME: &'static str = "Rayleigh";
        const PARAMETERS: [(&'static str, Domain); 1] = [("scale", Domain::Positive)];

        fn log_density<T: Real>(x: T, [scale]: [T; 1]) -> T {
            x.ln() - scale.ln() * 2.0 - (x / scale).square() * 0.5
        }

        fn draw<R: Rng + ?Sized>([scale]: [f64; 1], rng: &mut R) -> f64 {
            scale * (-2.0 * rng.random::<f64>().ln()).sqrt()
        }
    }
    let rayleigh = Univariate::<Rayleigh, 1>::from_parameters([2.0]).unwrap();
    assert_eq!(rayleigh.derivative(2.0), 0.0);
    assert_refused(rayleigh.truncated(1.0, 2.0), "no `log_cdf`");
}

#[test]
fn the_tails_of_a_large_beta_binomial_are_its_summed_masses() {
    for (alpha, beta) in [(0.001, 0.001), (0.5, 40.0), (3.0, 2.0), (2e4, 6e4), (900.0, 0.2)] {
        let d = BetaBinomial::new(2000, alpha, beta).unwrap();
        let summed = |counts: std::ops::RangeInclusive<u32>| {
            counts.map(|count| d.log_density(count.into())).fold(f64::NEG_INFINITY, Real::ln_add_exp)
        };
        for x in [0, 1, 30, 500, 1200, 1998, 1999] {
            for (tail, sum) in [(d.log_cdf(x.into()), summed(0..=x)), (d.log_survival(x.into()), summed(x + 1..=2000))]
            {
                assert!((tail - sum).abs() < 1e-9 * (1.0 + sum.abs()), "{d} at {x}: {tail} and {sum}");
            }
        }
    }
    // With a uniform probability, every count is as likely as any other.
    let uniform = BetaBinomial::new(999_999_999_999, 1.0, 1.0).unwrap();
    assert!((uniform.cdf(249_999_999_999.0) - 0.25).abs() < 1e-9);
    assert!((uniform.quantile(0.9) / 9e11 - 1.0).abs() < 1e-9);
}
