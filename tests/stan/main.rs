//! Stan programs.

#[cfg(feature = "cli")]
mod command;
mod densities;
mod mistakes;
mod runs;

use priorwise::LogDensity;
use priorwise::model::Model;
use priorwise::stan::Program;
use priorwise::table::StanData;

fn model(program: &str, data: &str) -> priorwise::Result<Model> {
    Program::parse(program)?.model(&StanData::parse(data)?)
}

/// Of one vector of parameters, `x`.
fn of_x(len: usize, functions: &str, statements: &str) -> Model {
    let program = format!("functions {{ {functions} }} parameters {{ vector[{len}] x; }} model {{ {statements} }}");
    model(&program, "{}").unwrap_or_else(|error| panic!("{error}"))
}

/// The log density differs from `known` by a constant, and the gradient is that of `known`.
#[track_caller]
fn assert_density(model: &Model, points: &[&[f64]], known: impl Fn(&[f64]) -> f64) {
    let offset = model.log_density(points[0]) - known(points[0]);
    assert!(offset.is_finite() && points.len() > 1);
    for &x in points {
        let mut gradient = vec![0.0; x.len()];
        let (own, wanted) = (model.gradient(x, &mut gradient).unwrap() - offset, known(x));
        assert!(own == wanted || (own - wanted).abs() < 1e-6, "at {x:?}: {own}, and not {wanted}");
        for (at, slope) in gradient.into_iter().enumerate().filter(|_| wanted.is_finite()) {
            let moved =
                |step: f64| known(&Vec::from_iter(x.iter().zip(0..).map(|(x, k)| x + f64::from(k == at) * step)));
            let wanted = (moved(1e-6) - moved(-1e-6)) / 2e-6;
            assert!(
                (slope - wanted).abs() < 1e-5 * (1.0 + wanted.abs()),
                "at {x:?}: slope {at} is {slope}, not {wanted}"
            );
        }
    }
}
