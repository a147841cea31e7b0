//! Five classic models for Gibbs sampling. `examples/data/README.md` credits their data.

use priorwise::Result;
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::table::Table;

/// Reads a data set and builds its model.
pub type Example = fn() -> Result<Model>;

pub const EXAMPLES: [(&str, Example); 5] =
    [("pumps", pumps), ("coal", coal), ("chicks", chicks), ("faithful", faithful), ("cars", cars)];

/// Each pump has a failure rate of its own, from a gamma distribution that is itself unknown.
fn pumps() -> Result<Model> {
    let data = Table::parse(include_str!("../data/pumps.csv"))?;
    let (hours, failures) = (data.numbers("thousand_hours")?, data.numbers("failures")?);
    Model::build(|m| {
        let alpha = m.param("alpha", Exponential::new(1.0));
        let beta = m.param("beta", Gamma::new(0.1, 1.0));
        let theta = m.params("theta", hours.len(), Gamma::new(alpha, beta));
        m.observe("failures", Poisson::new(theta * &hours), &failures);
    })
}

/// The rate of coal-mining disasters changes once, after an unknown number of years.
fn coal() -> Result<Model> {
    let disasters = Table::parse(include_str!("../data/coal.csv"))?.numbers("disasters")?;
    let years = disasters.len();
    Model::build(|m| {
        let early = m.param("early", Exponential::new(1.0));
        let late = m.param("late", Exponential::new(1.0));
        let change = m.param("change", Categorical::new(vec![1.0 / years as f64; years]));
        let is_early = Expr::from((0..years).collect::<Vec<_>>()).less(change);
        m.observe("disasters", Poisson::new(is_early.select(early, late)), &disasters);
    })
}

/// A hierarchical normal model of the weight of chicks on six feeds.
fn chicks() -> Result<Model> {
    let data = Table::parse(include_str!("../data/chicks.csv"))?;
    let (weight, feed) = (data.numbers("weight")?, data.groups("feed")?);
    Model::build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 1000.0));
        let between = m.param("between", InverseGamma::new(1.0, 1000.0));
        let within = m.param("within", InverseGamma::new(1.0, 1000.0));
        let theta = m.params("theta", feed.names.len(), Normal::new(mu, between.sqrt()));
        m.observe("weight", Normal::new(theta.gather(&feed.indices), within.sqrt()), &weight);
    })
}

/// Old Faithful's waiting times come from two normal components.
fn faithful() -> Result<Model> {
    mixture(&Table::parse(include_str!("../data/faithful.csv"))?.numbers("waiting")?)
}

/// Two normal components, with a label for each value.
pub fn mixture(values: &[f64]) -> Result<Model> {
    Model::build(|m| {
        let weights = m.params("weights", 2, Dirichlet::new(1.0));
        let means = m.params("means", 2, Normal::new(70.0, 30.0));
        let precisions = m.params("precisions", 2, Gamma::new(2.0, 50.0));
        let labels = m.params("labels", values.len(), Categorical::new(weights));
        let sds = 1.0 / precisions.sqrt();
        m.observe("values", Normal::new(means.lookup(labels), sds.lookup(labels)), values);

        // Chains may name the components differently, so they are judged in the order of their means.
        let is_swapped = means.at(1).less(means.at(0));
        for (name, pair) in [("weight", weights), ("mean", means), ("sd", sds)] {
            m.record(name, is_swapped.select(pair.gather(&[1, 0]), pair));
        }
        for name in ["weights", "means", "precisions", "labels"] {
            m.reporting(name, Reporting::Dropped);
        }
    })
}

/// Spike-and-slab regression: which of ten traits of a car predict its fuel consumption?
fn cars() -> Result<Model> {
    let data = Table::parse(include_str!("../data/cars.csv"))?;
    let mut x: DMatrix<f64> = data.matrix(&["cyl", "disp", "hp", "drat", "wt", "qsec", "vs", "am", "gear", "carb"])?;
    for mut column in x.column_iter_mut() {
        let (mean, sd) = (column.mean(), column.variance().sqrt());
        column.apply(|value| *value = (*value - mean) / sd);
    }
    let mpg = data.numbers("mpg")?;
    Model::build(|m| {
        let intercept = m.param("intercept", Normal::new(0.0, 100.0));
        let slab = m.params("slab", x.ncols(), Normal::new(0.0, 5.0));
        let included = m.params("included", x.ncols(), Bernoulli::new(0.5));
        let variance = m.param("variance", InverseGamma::new(1.0, 1.0));
        let beta = m.record("beta", included * slab);
        m.observe("mpg", Normal::new(intercept + Expr::from(&x).matmul(beta), variance.sqrt()), &mpg);
        m.reporting("slab", Reporting::Dropped);
    })
}
