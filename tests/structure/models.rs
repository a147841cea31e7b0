//! Small models of each form that has Gaussian structure, and some that only seem to.

use priorwise::model::*;
use priorwise::nalgebra::DMatrix;

pub const ROWS: usize = 60;
pub const GROUPS: usize = 12;

/// Numbers of no special form, from -1 to 1.
pub fn numbers(len: usize, seed: usize) -> Vec<f64> {
    (1..=len).map(|k| ((k * k * 7 + seed * 13 * k) as f64).sin()).collect()
}

/// The last group is empty.
pub fn groups() -> Vec<usize> {
    (0..ROWS).map(|row| row * row / 7 % (GROUPS - 1)).collect()
}

fn counts() -> Vec<f64> {
    numbers(ROWS, 2).iter().map(|x| (3.0 * x + 3.0).round()).collect()
}

fn scale(m: &Builder, name: &str) -> Expr {
    m.param(name, HalfNormal::new(1.0))
}

fn unit(m: &Builder, name: &str, shape: impl Into<priorwise::Dimensions>) -> Expr {
    m.params(name, shape, Normal::new(0.0, 1.0))
}

fn gaussian(m: &Builder, mean: Expr) {
    // With the noise's sd near 0 there would be a funnel, in which plain NUTS is no reference.
    m.observe("y", Normal::new(mean, m.param("sigma", LogNormal::new(-0.5, 0.3))), numbers(mean.len(), 1));
}

fn centred(m: &Builder) -> Expr {
    m.params("u", GROUPS, Normal::new(m.param("mu", Normal::new(0.0, 2.0)), scale(m, "tau")))
}

fn factor(m: &Builder) -> Expr {
    m.params("tau", 2, HalfNormal::new(1.0)).repeat_columns(2) * m.param("L", LkjCholesky::new(2, 2.0))
}

pub fn with_slopes(effects: Expr) -> Expr {
    effects.column(0).gather(&groups()) + effects.column(1).gather(&groups()) * numbers(ROWS, 3)
}

/// Two factors of so many levels, crossed at random.
pub fn crossed(m: &Builder, levels: usize, is_centred: bool) -> Expr {
    let effects = |(name, seed): (&str, usize)| {
        let sd = m.param(format!("sd_{name}"), LogNormal::new(-0.5, 0.3));
        let all = if is_centred { m.params(name, levels, Normal::new(0.0, sd)) } else { sd * unit(m, name, levels) };
        all.gather(&numbers(12 * levels, seed).iter().map(|x| (x.abs() * 1e6) as usize % levels).collect::<Vec<_>>())
    };
    m.param("mu", StudentT::new(5.0, 0.0, 1.0)) + [("a", 4), ("b", 5)].map(effects).into_iter().sum::<Expr>()
}

/// A name, words that the plan must hold, and the model.
pub type Case = (&'static str, &'static str, fn(&Builder));

pub const CASES: &[Case] = &[
    ("centred", "mu and u integrated out", |m| gaussian(m, centred(m).gather(&groups()))),
    ("non-centred, with a real log scale", "z integrated out", |m| {
        gaussian(m, (m.param("log_tau", Normal::new(0.0, 1.0)).exp() * unit(m, "z", GROUPS)).gather(&groups()));
    }),
    ("scaled after the gather", "z integrated out", |m| {
        gaussian(m, unit(m, "z", GROUPS).gather(&groups()) * scale(m, "tau"))
    }),
    ("by a matrix product", "u integrated out", |m| {
        let design = DMatrix::from_fn(ROWS, GROUPS, |row, group| f64::from(groups()[row] == group));
        gaussian(m, Expr::from(design).matmul(centred(m)));
    }),
    ("by a loop", "u and b integrated out", |m| {
        let (effects, sigma, b) = (centred(m), scale(m, "sigma"), unit(m, "b", 2));
        for (row, (group, y)) in groups().into_iter().zip(numbers(ROWS, 1)).enumerate() {
            m.observe(format!("y{row}"), Normal::new(effects.at(group) + b.at(row % 2) * y.cos(), sigma), y);
        }
    }),
    ("correlated slopes", "r integrated out", |m| {
        gaussian(m, with_slopes(m.params("r", (GROUPS, 2), MultivariateNormal::from_cholesky(0.0, factor(m)))));
    }),
    ("correlated slopes, non-centred", "z integrated out", |m| {
        gaussian(m, with_slopes(unit(m, "z", (GROUPS, 2)).matmul(factor(m).transpose())))
    }),
    ("nested", "inner integrated out", |m| {
        let parents: Vec<usize> = (0..30).map(|k| k % GROUPS).collect();
        let inner = m.params("inner", 30, Normal::new(centred(m).gather(&parents), scale(m, "spread")));
        gaussian(m, inner.gather(&(0..ROWS).map(|row| row / 2).collect::<Vec<_>>()));
    }),
    ("known weights", "u integrated out", |m| {
        let sds = (m.param("variance", InverseGamma::new(3.0, 2.0))
            / counts().iter().map(|n| n + 1.0).collect::<Vec<_>>())
        .sqrt();
        m.observe("y", Normal::new(centred(m).gather(&groups()), sds), numbers(ROWS, 1));
    }),
    ("missing rows", "u integrated out", |m| {
        let y: Vec<_> = numbers(ROWS, 1).into_iter().map(|y| (y < 0.8).then_some(y)).collect();
        m.observe("y", Normal::new(centred(m).gather(&groups()), scale(m, "sigma")), y);
    }),
    ("collinear columns", "b integrated out", |m| {
        let (effects, x) = (centred(m).gather(&groups()), Expr::from(numbers(ROWS, 3)));
        gaussian(m, effects + Expr::from_columns([x, 2.0 * x, 0.0 * x + 1.0]).matmul(unit(m, "b", 3)));
    }),
    ("a sum of squares", "level integrated out", |m| {
        // A scale near 0 would make a funnel, in which plain NUTS is no reference.
        let (level, tau) = (m.params("level", ROWS, Flat::new()), m.param("tau", LogNormal::new(-1.0, 0.3)));
        let steps = level.slice(1..) - level.slice(..ROWS - 1);
        m.add_prior("walk", -0.5 * steps.dot(steps) / tau.square() - tau.ln() * (ROWS - 1));
        gaussian(m, level);
    }),
    ("a precision matrix", "u integrated out", |m| {
        let precision = DMatrix::from_fn(GROUPS, GROUPS, |a, b| [2.5, -1.0, 0.0][a.abs_diff(b).min(2)]);
        let (effects, tau) = (m.params("u", GROUPS, Flat::new()), m.param("tau", Gamma::new(2.0, 1.0)));
        m.add_prior("field", 0.5 * (tau.ln() * GROUPS - tau * effects.dot(Expr::from(precision).matmul(effects))));
        gaussian(m, effects.gather(&groups()));
    }),
    ("a smooth walk by running totals", "z integrated out", |m| {
        gaussian(m, (0.05 * scale(m, "tau") * unit(m, "z", ROWS)).cumulative_sum().cumulative_sum());
    }),
    ("an autoregression by a scan", "z whitened", |m| {
        let (phi, shocks) = (m.param("phi", Uniform::new(-1.0, 1.0)), scale(m, "tau") * unit(m, "z", ROWS));
        m.observe(
            "y",
            PoissonLog::new(Expr::scan([1.0.into()], [shocks], |[last], [shock]| [phi * last + shock])[0]),
            counts(),
        );
    }),
    ("a second-order autoregression by a scan", "z integrated out", |m| {
        let (phi, shocks) = (m.params("phi", 2, Uniform::new(-0.5, 0.5)), scale(m, "tau") * unit(m, "z", ROWS));
        gaussian(
            m,
            Expr::scan([0.0.into(); 2], [shocks], |[last, before], [shock]| {
                [phi.at(0) * last + phi.at(1) * before + shock, last]
            })[0],
        );
    }),
    ("an autoregression by a loop", "z integrated out", |m| {
        let (phi, tau, z) = (m.param("phi", Normal::new(0.0, 0.3)), scale(m, "tau"), unit(m, "z", ROWS));
        let states = (0..ROWS).scan(Expr::from(0.0), |state, step| {
            *state = phi * *state + tau * z.at(step);
            Some(*state)
        });
        gaussian(m, Expr::concat(states));
    }),
    ("a heavy-tailed intercept", "z integrated out, and mu whitened", |m| {
        gaussian(
            m,
            m.param("mu", StudentT::new(3.0, 0.0, 1.0)) + (scale(m, "tau") * unit(m, "z", GROUPS)).gather(&groups()),
        );
    }),
    ("a horseshoe", "z integrated out", |m| {
        let b = unit(m, "z", 6) * m.params("local", 6, HalfCauchy::new(1.0)) * scale(m, "global");
        gaussian(m, Expr::from(numbers(6 * ROWS, 6)).reshape((ROWS, 6)).matmul(b));
    }),
    ("counts", "u whitened", |m| {
        m.observe("y", NegativeBinomialLog::new(centred(m).gather(&groups()), 1.0 + scale(m, "shape")), counts())
    }),
    ("log-normal rates", "rate whitened", |m| {
        let rate = m.params("rate", GROUPS, LogNormal::new(1.0, scale(m, "tau")));
        m.observe("y", Poisson::new(rate.gather(&groups())), counts());
    }),
    ("a product of two effects", "whitened", |m| {
        let weights = m
            .params("a", 5, Normal::new(1.0, 0.2 * scale(m, "spread")))
            .gather(&(0..ROWS).map(|row| row % 5).collect::<Vec<_>>());
        m.observe(
            "y",
            BernoulliLogit::new(weights * centred(m).gather(&groups())),
            counts().iter().map(|&n| n > 2.0).collect::<Vec<_>>(),
        );
    }),
    // Near misses, which must not be integrated out.
    ("heavy-tailed effects", "with u whitened", |m| {
        gaussian(m, m.params("u", GROUPS, StudentT::new(4.0, 0.0, scale(m, "tau"))).gather(&groups()))
    }),
    ("heavy-tailed noise", "and u whitened", |m| {
        m.observe("y", StudentT::new(4.0, centred(m).gather(&groups()), 0.5), numbers(ROWS, 1))
    }),
    ("a curved mean", "u and sigma whitened", |m| gaussian(m, (centred(m).gather(&groups()) * 0.5).tanh())),
    ("a cubic term", "u whitened", |m| {
        let effects = centred(m);
        m.add_likelihood("skew", -0.01 * effects.abs().pow(3.0));
        gaussian(m, effects.gather(&groups()));
    }),
    ("effects in the noise", "u whitened", |m| {
        let effects = centred(m).gather(&groups());
        m.observe("y", Normal::new(effects, (0.3 * effects).exp()), numbers(ROWS, 1));
    }),
    ("censoring", "u whitened", |m| {
        let y: Vec<_> = numbers(ROWS, 1)
            .into_iter()
            .map(|y| if y < 0.8 { Observation::Exact(y) } else { Observation::Above(0.8) })
            .collect();
        m.observe("y", Normal::new(centred(m).gather(&groups()), scale(m, "sigma")), y);
    }),
    ("truncated effects", "", |m| {
        gaussian(m, m.params("u", GROUPS, Normal::new(0.0, scale(m, "tau")).above(0.0)).gather(&groups()))
    }),
    ("no hierarchy", "", |m| gaussian(m, Expr::from(numbers(6 * ROWS, 6)).reshape((ROWS, 6)).matmul(unit(m, "b", 6)))),
];
