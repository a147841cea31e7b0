//! Differential equations, time series, Gaussian processes, a map and latent classes, on public data.

use std::path::Path;

use priorwise::Result;
use priorwise::model::*;
use priorwise::table::{StanData, Table};

/// From the folder of data.
pub type Example = fn(&Path) -> Result<Model>;

pub const EXAMPLES: [(&str, Example); 11] = [
    ("hudson_lynx_hare", predators),
    ("one_comp_mm_elim_abs", saturated_elimination),
    ("theophylline", theophylline),
    ("nile", nile),
    ("air_passengers", air_passengers),
    ("volatility", volatility),
    ("motorcycle", motorcycle),
    ("motorcycle_with_varying_noise", motorcycle_with_varying_noise),
    ("traffic_accidents", traffic_accidents),
    ("bball_drive_event_0", basketball),
    ("capture_recapture", capture_recapture),
];

/// Lotka and Volterra's equations, for the pelts of hares and lynxes.
fn predators(folder: &Path) -> Result<Model> {
    let data = StanData::read(folder.join("hudson_lynx_hare.json"))?;
    let (times, first, pelts) = (data.numbers("ts")?, data.numbers("y_init")?, data.matrix("y")?);
    Model::build(|m| {
        let theta = m.params("theta", 4, Normal::new([1.0, 0.05, 1.0, 0.05], [0.5, 0.05, 0.5, 0.05]).above(0.0));
        let initial = m.params("z_init", 2, LogNormal::new(10_f64.ln(), 1.0));
        let sigma = m.params("sigma", 2, LogNormal::new(-1.0, 1.0));
        let rates = |_, z: Expr| {
            [(theta.at(0) - theta.at(1) * z.at(1)) * z.at(0), (theta.at(3) * z.at(0) - theta.at(2)) * z.at(1)]
        };
        m.observe("y_init", LogNormal::new(initial.ln(), sigma), first);
        m.observe("y", LogNormal::new(Ode::new(initial, rates).solve(times).ln(), sigma), &pelts);
    })
}

/// One compartment, with first-order absorption and Michaelis-Menten elimination.
fn saturated_elimination(folder: &Path) -> Result<Model> {
    let data = StanData::read(folder.join("one_comp_mm_elim_abs.json"))?;
    let (start, dose, volume) = (data.number("t0")?, data.number("D")?, data.number("V")?);
    let (times, measured) = (data.numbers("times")?, data.numbers("C_hat")?);
    Model::build(|m| {
        let [k_a, k_m, v_m, sigma] = ["k_a", "K_m", "V_m", "sigma"].map(|name| m.param(name, HalfCauchy::new(1.0)));
        let rate = |t: Expr, c: Expr| dose * k_a / volume * (-k_a * t).exp() - v_m / volume * c / (k_m + c);
        let concentration = Ode::new(0.0, rate).start(start).solve(times).column(0);
        m.observe("C_hat", LogNormal::new(concentration.ln(), sigma), measured);
    })
}

/// Twelve subjects, each with an absorption rate, a clearance and a volume.
fn theophylline(folder: &Path) -> Result<Model> {
    let table = Table::read(folder.join("Theoph.csv"))?;
    let (subjects, times, measured) = (table.groups("Subject")?, table.numbers("Time")?, table.numbers("conc")?);
    let doses = Vec::from_iter(
        table.numbers("Dose")?.into_iter().zip(&times).map(|(dose, &time)| dose * f64::from(time == 0.0)),
    );
    Model::build(|m| {
        let mu = m.params("mu", ["ka", "CL", "V"], Normal::new([0.5, -3.2, -0.8], 0.5));
        let omega = m.params("omega", ["ka", "CL", "V"], HalfNormal::new(0.5));
        let logs = m.params("logs", (&subjects, ["ka", "CL", "V"]), Normal::new(mu, omega));
        let rates = |_, y: Expr, p: Expr| [-p.at(0) * y.at(0), (p.at(0) * y.at(0) - p.at(1) * y.at(1)) / p.at(2)];
        let path = Ode::for_each(&subjects.indices, logs.exp(), [0.0, 0.0], rates).doses(0, &doses).solve(&times);
        m.observe("conc", Normal::new(path.column(1), m.param("sigma", HalfNormal::new(1.0))), &measured);
    })
}

/// The values of a series, and then so many missing ones to forecast.
fn with_future(values: impl IntoIterator<Item = f64>, steps: usize) -> Vec<Option<f64>> {
    values.into_iter().map(Some).chain(vec![None; steps]).collect()
}

/// A level that wanders, under noise.
fn nile(folder: &Path) -> Result<Model> {
    let flow = with_future(Table::read(folder.join("Nile.csv"))?.numbers("value")?, 10);
    Model::build(|m| {
        let level =
            m.params("level", flow.len(), RandomWalk::new(1000.0, 500.0, m.param("sd_level", HalfNormal::new(100.0))));
        m.observe("flow", Normal::new(level, m.param("sigma", HalfNormal::new(300.0))), &flow);
    })
}

/// A local linear trend and a season.
fn air_passengers(folder: &Path) -> Result<Model> {
    let logs =
        with_future(Table::read(folder.join("AirPassengers.csv"))?.numbers("value")?.iter().map(|it| it.ln()), 12);
    Model::build(|m| {
        let [of_level, of_season, sigma] =
            ["sd_level", "sd_season", "sigma"].map(|name| m.param(name, HalfNormal::new(0.05)));
        let slope =
            m.params("slope", logs.len(), RandomWalk::new(0.0, 0.05, m.param("sd_slope", HalfNormal::new(0.005))));
        let level = m.params("level", logs.len(), RandomWalk::with_drift(5.0, 1.0, of_level, slope));
        let season = m.params("season", logs.len(), Seasonal::new(12, 0.3, of_season));
        m.observe("log_passengers", Normal::new(level + season, sigma), &logs);
    })
}

/// The log variance of each day's return is an autoregression.
fn volatility(folder: &Path) -> Result<Model> {
    let mut returns = Table::read(folder.join("SP500.csv"))?.numbers("return")?;
    returns.truncate(1000);
    Model::build(|m| {
        let (mu, phi) = (m.param("mu", Normal::new(0.0, 2.0)), m.param("phi", Uniform::new(-1.0, 1.0)));
        let h = m.params("h", returns.len(), Autoregressive::new(mu, phi, m.param("sigma", HalfNormal::new(1.0))));
        m.observe("returns", Normal::new(0.0, (h / 2.0).exp()), &returns);
    })
}

/// The time and the acceleration of a head in a crash, each standardised.
fn crash(folder: &Path) -> Result<[Vec<f64>; 2]> {
    let table = Table::read(folder.join("mcycle.csv"))?;
    Ok([table.numbers("times")?, table.numbers("accel")?].map(|values| {
        let (values, count) = (priorwise::nalgebra::DVector::from_vec(values), table.len() as f64);
        (values.add_scalar(-values.mean()) / (values.variance() * count / (count - 1.0)).sqrt()).data.into()
    }))
}

fn matern(m: &Builder, name: &str) -> Covariance {
    let length = m.param(format!("length_{name}"), InverseGamma::new(5.0, 5.0));
    Covariance::matern(1.5, m.param(format!("sd_{name}"), HalfNormal::new(1.0)), length)
}

fn motorcycle(folder: &Path) -> Result<Model> {
    let ([x, y], grid) = (crash(folder)?, Vec::from_iter((-18..=25).map(|step| 0.1 * f64::from(step))));
    Model::build(|m| {
        let (covariance, sigma) = (matern(m, "f"), m.param("sigma", HalfNormal::new(1.0)));
        m.observe("y", covariance.marginal(&x, sigma), &y);
        m.predict("f", covariance.conditional(&x, sigma, &y, &grid));
    })
}

fn motorcycle_with_varying_noise(folder: &Path) -> Result<Model> {
    let [x, y] = crash(folder)?;
    Model::build(|m| {
        let process = |name| {
            matern(m, name).approximate(&x, [-3.7, 3.7], m.params(format!("z_{name}"), 40, Normal::new(0.0, 1.0)))
        };
        m.observe("y", Normal::new(process("f"), process("g").exp()), &y);
    })
}

/// BYM2 on the census tracts of New York.
fn traffic_accidents(folder: &Path) -> Result<Model> {
    let data = StanData::read(folder.join("traffic_accident_nyc.json"))?;
    let map = Neighbours::new(data.integer("N")?, &data.indices("node1")?, &data.indices("node2")?)?;
    let (accidents, exposure) = (data.numbers("y")?, data.numbers("E")?);
    Model::build(|m| {
        let risk = map.bym2(m, "risk", m.param("sigma", HalfNormal::new(1.0)), m.param("rho", Beta::new(0.5, 0.5)));
        m.observe(
            "y",
            PoissonLog::new(Expr::from(exposure).ln() + m.param("beta0", Normal::new(0.0, 1.0)) + risk),
            accidents,
        );
    })
}

/// A player is driving to the basket or is not, which shows in his speed and his distance from it.
fn basketball(folder: &Path) -> Result<Model> {
    let data = StanData::read(folder.join("bball_drive_event_0.json"))?;
    let (slowness, distance, alpha) = (data.numbers("u")?, data.numbers("v")?, data.matrix("alpha")?);
    Model::build(|m| {
        let rows = [0, 1].map(|row| m.param(format!("theta{}", row + 1), Dirichlet::new(Expr::from(&alpha).row(row))));
        let state = m.params("state", slowness.len(), MarkovChain::new([0.5, 0.5], Expr::from_rows(rows)));
        let [phi, lambda] =
            ["phi", "lambda"].map(|name| m.param(name, Normal::new([0.0, 3.0], 1.0).above(0.0).ordered()));
        m.observe("u", Exponential::new(phi.lookup(state)), slowness);
        m.observe("v", Exponential::new(lambda.lookup(state)), distance);
        m.record("driving", state.mean());
        m.reporting("state", Reporting::Dropped);
    })
}

/// Animals differ in how easily they are caught. Of those that were never seen, some do not exist.
fn capture_recapture(folder: &Path) -> Result<Model> {
    let data = StanData::read(folder.join("Mh_data.json"))?;
    let (captures, occasions) = (data.numbers("y")?, data.number("T")?);
    Model::build(|m| {
        let [omega, mean_p] = ["omega", "mean_p"].map(|name| m.param(name, Uniform::new(0.0, 1.0)));
        let sigma = m.param("sigma", Uniform::new(0.0, 5.0));
        let logit_p = m.params("logit_p", captures.len(), Normal::new(mean_p.logit(), sigma));
        let z = m.params("z", captures.len(), Bernoulli::new(omega));
        m.observe("y", Binomial::new(occasions, z * logit_p.logistic()), captures);
        m.record("population", z.sum());
        ["logit_p", "z"].into_iter().for_each(|name| m.reporting(name, Reporting::Dropped));
    })
}
