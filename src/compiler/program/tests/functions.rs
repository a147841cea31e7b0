//! The vector functions at every level against the scalar ones, over all of `f64`.

use priorwise_samplers::Shape::Vector;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Options, Program, Traced, assert_close, levels, noise};
use crate::compiler::expr::{Expr, trace};
use crate::compiler::graph::Graph;
use crate::math::{Binary, Real, Unary};

const EDGES: [f64; 14] = [
    0.0,
    5e-324,
    1e-310,
    f64::MIN_POSITIVE,
    1e-17,
    1.0,
    2.0,
    708.5,
    709.78,
    709.79,
    745.1,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn arguments() -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(1);
    let any = (0..5000).map(|_| f64::from_bits(rng.random()));
    let moderate =
        [1e-6, 1.0, 30.0, 750.0].into_iter().flat_map(|scale| noise(2, 5000).into_iter().map(move |x| x * scale));
    EDGES.into_iter().flat_map(|x| [x, -x]).chain(any).chain(moderate).collect()
}

/// The formula of the two halves of `input`, at each level.
fn evaluated(input: &[f64], formula: impl Fn(Expr, Expr) -> Expr) -> Vec<Vec<f64>> {
    let len = input.len() / 2;
    let (graph, output) =
        trace(Graph::default(), || formula(Expr::input(0, Vector(len)), Expr::input(len, Vector(len))).id());
    let at_level = |level| {
        let (program, mut values) =
            (Program::values(&graph, &[output], Options { level, ..Options::default() }), vec![0.0; len]);
        program.evaluate(&mut program.workspace(), input, &mut values);
        values
    };
    levels().into_iter().map(at_level).collect()
}

fn agrees(found: f64, expected: f64, units: f64, floor: f64) -> bool {
    let unit = expected.abs().max(floor).next_up() - expected.abs().max(floor);
    found == expected || (found.is_nan() && expected.is_nan()) || (found - expected).abs() <= units * unit
}

#[test]
fn functions_of_one_number_match_the_scalar_ones() {
    let x = arguments();
    for (function, units, floor) in [
        (Unary::Exp, 2.0, 0.0),
        (Unary::Ln, 2.0, 0.0),
        (Unary::Ln1p, 2.0, 0.0),
        (Unary::Sqrt, 0.0, 0.0),
        (Unary::Logistic, 4.0, 0.0),
        (Unary::Softplus, 4.0, 0.0),
        (Unary::LnGamma, 8.0, 8.0),
        (Unary::Digamma, 8.0, 8.0),
    ] {
        for values in evaluated(&x.repeat(2), |a, _| a.unary(function)) {
            for (&x, found) in x.iter().zip(values) {
                assert!(
                    agrees(found, function.value(x), units, floor),
                    "{function:?} at {x:e}: {found:e}, not {:e}",
                    function.value(x)
                );
            }
        }
    }
}

#[test]
fn functions_of_two_numbers_match_at_the_edges() {
    let edges: Vec<f64> = EDGES.into_iter().flat_map(|x| [x, -x]).collect();
    let (a, b): (Vec<f64>, Vec<f64>) = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).unzip();
    for function in [Binary::LnAddExp, Binary::MultiplyNoNan, Binary::Less] {
        for values in evaluated(&[&a[..], &b].concat(), |a, b| a.binary(function, b)) {
            for ((&a, &b), found) in a.iter().zip(&b).zip(values) {
                assert!(agrees(found, function.value(a, b), 4.0, 0.0), "{function:?} at {a:e}, {b:e}: {found:e}");
            }
        }
    }
}

#[test]
fn sums_of_logs_hold_for_terms_of_any_size() {
    for function in [Unary::Ln, Unary::Ln1p] {
        let traced = Traced::new([Vector(700)], |[x]| x.unary(function).sum());
        for scale in [1e-320, 1e-200, 1e-20, 2e-9, 1.0, 4e8, 1e30, 1e300] {
            for odd in [scale, 0.0, -0.5, -1.0, f64::INFINITY, f64::NAN] {
                let mut point: Vec<f64> = noise(3, 700).iter().map(|x| (x * 0.5 + 1.5) * scale).collect();
                point[300] = odd;
                for level in levels() {
                    let (found, expected) = (
                        traced.compiled(&point, Options { level, ..Options::default() }).0,
                        traced.plain_value(&point),
                    );
                    match expected.is_finite() {
                        true => assert_close(&format!("{function:?} near {scale:e}"), found, expected, 1e-13, 0.0),
                        false => assert!(agrees(found, expected, 0.0, 0.0)),
                    }
                }
            }
        }
    }
}

#[test]
fn the_beta_function_and_its_slopes_match_at_any_size() {
    let sizes = [1e-200, 1e-20, 1e-3, 0.5, 1.0, 3.7, 9.99, 10.0, 55.5, 1e4, 1e9, 1e20, 1e200];
    let (a, b): (Vec<f64>, Vec<f64>) = sizes.iter().flat_map(|&a| sizes.iter().map(move |&b| (a, b))).unzip();
    let (point, traced) = ([&a[..], &b].concat(), Traced::new([Vector(a.len()); 2], |[a, b]| a.ln_beta(b).sum()));
    for (level, values) in levels().into_iter().zip(evaluated(&point, Expr::ln_beta)) {
        let (_, gradient) = traced.compiled(&point, Options { level, ..Options::default() });
        for (row, (&a, &b)) in a.iter().zip(&b).enumerate() {
            let (name, expected) = (format!("{a:e}, {b:e}"), Binary::LnBeta.value(a, b));
            assert_close(&name, values[row], expected, 1e-13, 1.0);
            // By the log of an argument, as a sampler sees it.
            let slopes = Binary::LnBeta.derivatives(a, b, expected);
            assert_close(&name, a * gradient[row], a * slopes[0], 1e-13, 1.0);
            assert_close(&name, b * gradient[values.len() + row], b * slopes[1], 1e-13, 1.0);
        }
    }
}
