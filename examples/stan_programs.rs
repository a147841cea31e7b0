//! What `benches/peers/stan_programs` measures of a Stan program: its density at random points, or a default run.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use priorwise::model::Model;
use priorwise::rand::RngExt;
use priorwise::samplers::random::streams;
use priorwise::samplers::standard::evaluator_of;
use priorwise::samplers::{Point, Weights};
use priorwise::stan::Program;
use priorwise::{LogDensity, Sampling};
use serde_json::{Map, Value, json};

const USAGE: &str = "usage: stan_programs probe PROGRAM DATA BARE_PROGRAM RADIUS
       stan_programs sample PROGRAM DATA SEED SECONDS OUT VARIABLE...";
/// Of those with a density, and of those without.
const POINTS: usize = 4;
const MOST_TRIES: usize = 1000;
const STEP: f64 = 1e-3;

/// Each variable's elements.
fn variables(model: &Model, unconstrained: Vec<f64>) -> Map<String, Value> {
    let space = model.space();
    let (mut point, mut evaluator) = (Point { unconstrained, ..Point::zeros(&space) }, evaluator_of(model, &space));
    let mut recorded = vec![0.0; space.recorded_len()];
    evaluator.constrain(&point.unconstrained, &mut point.natural);
    evaluator.record(&point, &mut recorded);
    let mut values = point.natural.into_iter().chain(recorded);
    let parameters = space.parameters().iter().map(|it| (&it.name, it.shape));
    let all = parameters.chain(space.recorded().iter().map(|it| (&it.name, it.shape)));
    all.map(|(name, shape)| (name.clone(), values.by_ref().take(shape.len()).collect())).collect()
}

/// `bare` has only the parameters, so the difference of the two densities is free of Jacobians. Prints that
/// difference, its slope along a random line, and five points of the line.
fn probe(model: &Model, bare: &Model, radius: f64) {
    let (space, mut counts) = (model.space(), [0; 2]);
    for mut rng in streams(1).take(MOST_TRIES) {
        let mut random = || Vec::from_iter((0..space.dimension()).map(|_| rng.random_range(-1.0..1.0) * radius));
        let (centre, direction, mut gradient) = (random(), random(), vec![0.0; space.dimension()]);
        let [own, other] = [model, bare].map(|it| {
            let log_density = evaluator_of(it, &space).gradient(&centre, Weights::POSTERIOR, &mut gradient);
            [log_density, gradient.iter().zip(&direction).map(|(a, b)| a * b).sum()]
        });
        let count = &mut counts[usize::from(own[0].is_finite())];
        *count += 1;
        if *count > POINTS {
            continue;
        }
        let along = |steps: f64| centre.iter().zip(&direction).map(|(x, by)| x + steps * STEP * by).collect();
        let line = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|steps| variables(bare, along(steps)));
        println!("{}", json!({"value": own[0] - other[0], "slope": own[1] - other[1], "step": STEP, "line": line}));
        if counts[1] == POINTS {
            break;
        }
    }
}

/// `out` gets a line of labels between tabs, and then the draws as little-endian `f64`s, chain after chain.
fn sample(sampling: Sampling<'_>, start: Instant, out: &str, names: &[&str]) -> Result<(), Box<dyn Error>> {
    let fit = match sampling.run() {
        Err(priorwise::Error::NotConverged(fit)) => *fit,
        result => result?,
    };
    let (seconds, converged) = (start.elapsed().as_secs_f64(), u8::from(fit.verdict().is_converged()));
    println!("{}\nevaluations={} converged={converged} seconds={seconds}", fit.verdict(), fit.evaluations());
    let (draws, mut file) = (fit.select(names)?, BufWriter::new(File::create(out)?));
    writeln!(file, "{}", Vec::from_iter(draws.layout().labels()).join("\t"))?;
    draws.rows().flatten().try_for_each(|value| file.write_all(&value.to_le_bytes()))?;
    Ok(file.flush()?)
}

fn run(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let [task, program, data, rest @ ..] = arguments else { return Err(USAGE.into()) };
    let start = Instant::now();
    let model = Program::read(program)?.with_data(data)?;
    eprintln!("ready={}", start.elapsed().as_secs_f64());
    match (*task, rest) {
        ("probe", [bare, radius]) => probe(&model, &Program::read(bare)?.with_data(data)?, radius.parse()?),
        ("sample", [seed, seconds, out, names @ ..]) => {
            let left = Duration::from_secs_f64(seconds.parse()?).saturating_sub(start.elapsed());
            sample(Sampling::new(&model).seed(seed.parse()?).time_limit(left), start, out, names)?;
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let Err(error) = run(&Vec::from_iter(arguments.iter().map(String::as_str))) {
        eprintln!("{error}");
        std::process::exit(2);
    }
}
