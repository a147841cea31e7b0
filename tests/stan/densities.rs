//! The meaning of statements and functions, beside closed forms.

use priorwise::LogDensity;
use priorwise::distributions::{Gamma, Normal, Poisson};
use priorwise::nalgebra::{Matrix2, Vector2};
use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;

use crate::{assert_density, model, of_x};

const POINTS: [&[f64]; 4] = [&[0.3, 1.2, 2.0], &[-0.7, 0.4, 0.1], &[1.9, -1.1, 0.6], &[-0.2, -0.5, -1.3]];

#[track_caller]
fn assert_target(functions: &str, statements: &str, known: impl Fn(&[f64]) -> f64) {
    assert_density(&of_x(3, functions, statements), &POINTS, known);
}

#[test]
fn operators_are_stans() {
    for (expression, known) in [
        ("7 / 2", 3.0),
        ("-7 %/% 2", -3.0),
        ("-7 % 3", -1.0),
        ("7 / 2.0", 3.5),
        ("-2 ^ 2", -4.0),
        ("2 ^ 3 ^ 2", 512.0),
        ("2 * 7 %/% 2", 6.0),
        ("(1 ? 7 : 0.5) / 2", 3.5),
        ("sum({3, 4}) / 2", 3.0),
        ("1 || 1 / 0", 1.0),
        ("!(negative_infinity() != negative_infinity())", 1.0),
        ("to_array_1d({{1, 2}, {3, 4}})[2]", 2.0),
        ("to_vector([[1, 2], [3, 4]])[2]", 3.0),
        ("([[1, 2], [3, 4]] * [5, 6]')[2]", 39.0),
        ("[[1, 2, 3], [4, 5, 6]][{2, 1}, 2:][1, 2]", 6.0),
        ("append_col([1, 2]', [[3, 4], [5, 6]])[2, 2]", 5.0),
        ("dims(rep_array([1, 2, 3]', 2))[2]", 3.0),
        ("atan2(1, -1) / pi() + choose(5, 2) + fmax(not_a_number(), 1)", 11.75),
        ("csr_extract_u([[0, 2], [3, 4]])[3] + csr_extract_v([[0, 2], [3, 4]])[1] + csr_extract_w([[0, 5]])[1]", 11.0),
        ("atan2(0, 0) + 1e20 * asinh(1e-20) + hypot(3e200, 4e200) / 1e200 + hypot(0, 0)", 6.0),
        ("asinh(-1e200) + acosh(1e200) + acosh(1) + 1", 1.0),
        ("tail({1, 2, 3}, 2)[1] + sd({1, 3, 5})", 4.0),
    ] {
        assert_target("", &format!("target += ({expression}) * x[1];"), |x| known * x[0]);
    }
}

#[test]
fn angles_and_lengths_have_gradients_on_the_axes() {
    let model = of_x(3, "", "target += atan2(x[1], x[2]) + hypot(x[1], x[2]) + asinh(x[3]);");
    let points: [&[f64]; 6] = [
        &[1.0, 0.0, 0.0],
        &[-2.0, 0.0, -3.0],
        &[0.0, 1.0, 0.5],
        &[1.0, 1.0, 1.0],
        &[0.5, -2.0, 9.0],
        &[-3.0, -1.0, 0.1],
    ];
    assert_density(&model, &points, |x| x[0].atan2(x[1]) + x[0].hypot(x[1]) + x[2].asinh());
}

#[test]
fn loops_read_their_ends_and_containers_at_each_round() {
    for (statements, known) in [
        ("int n = 1; for (i in 1:n) { if (n < 5) n += 1; s += 1; }", 5.0),
        ("vector[3] v = ones_vector(3); for (e in v) { v[3] = 100; s += e; }", 102.0),
        ("for (e in [[1, 2], [3, 4]]) s = 10 * s + e;", 1234.0),
    ] {
        assert_target("", &format!("real s = 0; {statements} target += s * x[1];"), |x| known * x[0]);
    }
    assert_target("", "{ {2, 3} ~ poisson_log(x[1]); }", |x| 5.0 * x[0] - 2.0 * x[0].exp());
}

#[test]
fn a_loop_and_its_vectorised_form_agree() {
    let (y, groups) = ([0.5, -1.0, 2.0, 0.1], [0, 1, 1, 0]);
    let known =
        |x: &[f64]| (0..4).map(|row| Normal::new(x[groups[row]], x[2].exp()).unwrap().log_density(y[row])).sum();
    for statements in [
        "y ~ normal(x[g], exp(x[3]));",
        "for (n in 1:4) y[n] ~ normal(x[g[n]], exp(x[3]));",
        "real total = 0; for (n in 1:4) total += normal_lpdf(y[n] | x[g[n]], exp(x[3])); target += total;",
        "vector[4] mu; int n = 0; while (1) { n += 1; if (n > 4) break; mu[n] = x[g[n]]; } y ~ normal(mu, exp(x[3]));",
        "y ~ normal_id_glm([[1, 0], [0, 1], [0, 1], [1, 0]], 0, x[:2], exp(x[3]));",
        "y ~ multi_normal(x[g], diag_matrix(rep_vector(exp(2 * x[3]), 4)));",
        "target += reduce_sum(part, to_array_1d(y), 1, x, g);",
    ] {
        let part = "real part(array[] real y, int a, int b, vector x, array[] int g) {
            return normal_lupdf(y | x[g[a:b]], exp(x[3]));
        }";
        assert_target(part, &format!("vector[4] y = {y:?}'; array[4] int g = {{1, 2, 2, 1}}; {statements}"), known);
    }
}

#[test]
fn a_short_loop_within_a_long_one_may_be_ragged() {
    let of_row = |x: &[f64], n: usize| (0..=n % 3).map(|k| (x[k] * (n as f64).sin()).exp()).sum::<f64>().ln();
    let statements = "for (n in 1:500) {
        vector[n % 3 + 1] parts;
        for (k in 1:size(parts)) parts[k] = x[k] * sin(n);
        target += log_sum_exp(parts);
    }";
    assert_target("", statements, |x| (1..=500).map(|n| of_row(x, n)).sum());
}

#[test]
fn branches_may_depend_on_parameters() {
    let known = |x: &[f64]| if x[0] > 0.0 { if x[1] > 0.0 { x[0].ln() } else { x[1] * x[2] } } else { (-x[0]).sqrt() };
    let early = "real f(vector x) {
        if (x[1] > 0) { if (x[2] > 0) return log(x[1]); return x[2] * x[3]; }
        return sqrt(-x[1]);
    }";
    for statements in [
        "target += f(x);",
        "target += x[1] > 0 && x[2] > 0 ? log(x[1]) : x[1] > 0 ? x[2] * x[3] : sqrt(-x[1]);",
        "real t; if (x[1] <= 0) t = sqrt(-x[1]); else { t = x[2]; if (t > 0) t = log(x[1]); else t *= x[3]; }
         target += t;",
        "if (x[1] <= 0) target += sqrt(-x[1]); else if (x[2] > 0) target += log(x[1]); else target += x[2] * x[3];",
    ] {
        assert_target(early, statements, known);
    }
    let nested = "real f(vector x) {
        if (x[1] > 0) { if (x[2] > 0) return log(x[1]); else return x[2] * x[3]; } else return sqrt(-x[1]);
    }";
    assert_target(nested, "target += f(x);", known);
}

#[test]
fn indices_and_tests_of_nan_may_depend_on_parameters() {
    let known = |x: &[f64]| [[x[0], x[1]], [x[2], 5.0]][usize::from(x[0] > 0.0)][usize::from(x[1] > 0.0)];
    assert_target("", "target += [[x[1], x[2]], [x[3], 5]][1 + (x[1] > 0), 1 + (x[2] > 0)];", known);
    assert_target("", "target += x[2 + 2 * (x[2] < 0)];", |x| if x[1] < 0.0 { f64::NEG_INFINITY } else { x[1] });
    for term in ["log(x[1]) > -9 ? x[2] : x[3]", "log(x[1]) <= 9 ? x[2] : x[3]", "is_nan(log(x[1])) ? x[3] : x[2]"] {
        assert_target("", &format!("target += {term};"), |x| if x[0] > 0.0 { x[1] } else { x[2] });
    }
}

#[test]
fn a_rejection_gives_no_density_where_it_is_reached() -> priorwise::Result<()> {
    let known = |x: &[f64]| if x[1] < 0.0 { f64::NEG_INFINITY } else { x[0] };
    assert_target("", r#"if (x[2] < 0) reject("negative: ", x[2]); target += x[1];"#, known);
    assert_target(r#"real f(vector x) { if (x[2] >= 0) return x[1]; reject("no"); }"#, "target += f(x);", known);
    let bounded =
        "parameters { vector[3] x; } transformed parameters { real<lower=0> t = x[2]; } model { target += x[1]; }";
    assert_density(&model(bounded, "{}")?, &POINTS, known);
    let mixture = of_x(3, "", "target += log_sum_exp(0, normal_lpdf(0 | 0, x[2]));");
    assert!(mixture.log_density(POINTS[0]).is_finite() && mixture.log_density(POINTS[2]) == f64::NEG_INFINITY);
    Ok(())
}

#[test]
fn truncation_renormalises_and_a_bound_does_not() -> priorwise::Result<()> {
    let normal = |x: &[f64]| Normal::new(x[0], 1.0).unwrap();
    assert_target("", "[1, 2] ~ normal(x[1], 1) T[0, 3];", |x| {
        [1.0, 2.0].map(|y| normal(x).truncated(0.0, 3.0).unwrap().log_density(y)).iter().sum()
    });
    assert_target("", "2 ~ poisson(exp(x[1])) T[1, ];", |x| {
        Poisson::new(x[0].exp()).map(|it| it.log_density(2.0) - it.log_survival(0.0)).unwrap()
    });
    let bounded = model("parameters { real m; real<lower=0> y; } model { y ~ normal(m, 1); }", "{}")?;
    assert_density(&bounded, &[&[0.3, 1.2], &[-0.7, 0.4]], |x| normal(x).log_density(x[1]));
    assert_target("", "exp(x[1]) ~ chi_square(3);", |x| Gamma::new(1.5, 0.5).unwrap().log_density(x[0].exp()));
    Ok(())
}

#[test]
fn a_recursion_keeps_its_order() {
    let known =
        |x: &[f64]| (1..=50).fold((x[0], 0.0), |(h, sum), t| ((x[1] * h + x[2] * f64::from(t)).sin(), sum + h)).1;
    assert_target(
        "",
        "vector[50] h; h[1] = x[1]; for (t in 2:50) h[t] = sin(x[2] * h[t - 1] + x[3] * (t - 1)); target += h;",
        known,
    );
}

/// Two series that read each other at random lags, in several runs of any length.
#[test]
fn random_recursions_equal_their_loops() {
    for mut rng in streams(1).take(60) {
        let [own, cross, back] = [1..5, 1..4, 0..4].map(|lags| rng.random_range(lags));
        let (len, runs, gap) = (rng.random_range(5..90), rng.random_range(1..20), rng.random_range(5..200));
        let statements = format!(
            "for (run in 1:{runs}) {{
                vector[{len}] a = rep_vector(x[1], {len}), b = rep_vector(run, {len});
                real total = 0;
                for (t in 5:{len}) {{
                    a[t] = sin(sum({{x[2] * a[t - {own}], b[t - {cross}] / 4, t}})) / 2;
                    b[t] = t == {gap} ? x[1] : x[3] * a[t - {back}] + normal_lpdf(a[t - 1] | 0, 2);
                    total = total / 2 + a[t];
                }}
                b ~ normal(x[2], 3);
                target += total ^ 2;
            }}"
        );
        let normal = |x: f64, mean: f64, sd: f64| Normal::new(mean, sd).unwrap().log_density(x);
        let of_run = |x: &[f64], run: i32| {
            let (mut a, mut b, mut total) = (vec![x[0]; len], vec![f64::from(run); len], 0.0);
            for t in 4..len {
                a[t] = (x[1] * a[t - own] + b[t - cross] / 4.0 + (t + 1) as f64).sin() / 2.0;
                b[t] = if t + 1 == gap { x[0] } else { x[2] * a[t - back] + normal(a[t - 1], 0.0, 2.0) };
                total = total / 2.0 + a[t];
            }
            total * total + b.iter().map(|&b| normal(b, x[1], 3.0)).sum::<f64>()
        };
        assert_target("", &statements, |x| (1..=runs).map(|run| of_run(x, run)).sum());
    }
}

#[test]
fn a_loop_has_no_operations_for_each_round() {
    let size = |len: usize| {
        let recursion =
            format!("real h = x[1]; for (t in 1:{len}) {{ h = tanh(x[2] * h + sin(t)); t ~ normal(h, 1); }}");
        of_x(2, "", &recursion).listing().lines().count()
    };
    assert_eq!(size(500), size(50_000));
}

#[test]
fn matrices_without_a_factor_have_their_algebra() {
    let general = |x: &[f64]| Matrix2::new(x[0], 1.0, x[1], x[2]);
    let symmetric = |x: &[f64]| Matrix2::new(x[0], x[1], x[1], x[2]);
    let check = |term: &str, known: &dyn Fn(&[f64]) -> f64| {
        let matrices = "matrix[2, 2] A = [[x[1], 1], [x[2], x[3]]], S = [[x[1], x[2]], [x[2], x[3]]];";
        assert_target("", &format!("{matrices} target += {term};"), known);
    };
    let inverse = |x: &[f64]| general(x).try_inverse().unwrap();
    check("inverse(A)[1, 2]", &|x| inverse(x)[(0, 1)]);
    check("(A \\ x[2:])[1]", &|x| (inverse(x) * Vector2::new(x[1], x[2]))[0]);
    check("([1, 2] / A)[2]", &|x| (Vector2::new(1.0, 2.0).transpose() * inverse(x))[1]);
    check("log_determinant(A)", &|x| general(x).determinant().abs().ln());
    check("eigenvalues_sym(S)[1]", &|x| symmetric(x).symmetric_eigenvalues().min());
    let exponential = "tcrossprod(diag_post_multiply(eigenvectors_sym(S), exp(eigenvalues_sym(S) / 2)))[1, 2]";
    check(exponential, &|x| symmetric(x).exp()[(0, 1)]);
    let by_precision = "multi_normal_prec_lpdf(x[2:] | [1, 2]', inverse(A * A'))";
    check(&format!("{by_precision} - multi_normal_lpdf(x[2:] | [1, 2]', A * A') + x[1]"), &|x| x[0]);
}

#[test]
fn differential_equations_have_both_interfaces() {
    let functions = "vector decay(real t, vector y, real k, real c) { return c - k * y; }
        array[] real old(real t, array[] real y, array[] real p, array[] real r, array[] int i) {
            return {p[2] - p[1] * y[1]};
        }";
    let known = |x: &[f64]| x[2] / x[1] + (x[0] - x[2] / x[1]) * (-x[1]).exp();
    assert_target(functions, "target += ode_rk45(decay, x[1:1], 1, {1.5, 2}, x[2], x[3])[2, 1];", known);
    assert_target(
        functions,
        "target += integrate_ode_bdf(old, {x[1]}, 0, {1.0}, {x[2], x[3]}, {0.0}, {0})[1, 1];",
        known,
    );
}
