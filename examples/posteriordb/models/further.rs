//! The posteriors of `benches/peers/MODELS.md`, with its names for the variables.

use priorwise::model::*;

use super::twelve::squared_exponential;
use super::{Data, Result};

pub fn ordinal(data: &Data) -> Result<Model> {
    let (x, y, categories) = (data.matrix("X")?, data.indices("y")?, data.count("K")?);
    Ok(Model::build(|m| {
        let beta = m.params("beta", x.ncols(), Normal::new(0.0, 2.0));
        let cut = m.params("cut", categories - 1, Normal::new(0.0, 5.0).ordered());
        m.observe("y", OrderedLogistic::new(Expr::from(&x).matmul(beta), cut), &y);
    })?)
}

pub fn negative_binomial(data: &Data) -> Result<Model> {
    let (x, y) = (data.matrix("X")?, data.vector("y")?);
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Normal::new(0.0, 5.0));
        let beta = m.params("beta", x.ncols(), Normal::new(0.0, 2.0));
        let phi = m.param("phi", Exponential::new(0.2));
        m.observe("y", NegativeBinomialLog::new(alpha + Expr::from(&x).matmul(beta), phi), y);
    })?)
}

pub fn correlated_effects(data: &Data) -> Result<Model> {
    let (groups, group) = (data.count("J")?, data.indices("group")?);
    let (x, y) = (data.vector("x")?, data.vector("y")?);
    Ok(Model::build(|m| {
        let mu = m.params("mu", 2, Normal::new(0.0, 5.0));
        let tau = m.params("tau", 2, HalfNormal::new(1.0));
        let sigma = m.param("sigma", HalfNormal::new(1.0));
        let factor = m.param("L", LkjCholesky::new(2, 2.0));
        let u = m.params("u", groups, Normal::new(0.0, 1.0));
        let v = m.params("v", groups, Normal::new(0.0, 1.0));
        let rho = m.record("rho", factor.entry(1, 0));
        let a = m.record("a", mu.at(0) + tau.at(0) * u);
        let b = m.record("b", mu.at(1) + tau.at(1) * (rho * u + factor.entry(1, 1) * v));
        m.observe("y", Normal::new(a.gather(&group) + b.gather(&group) * x, sigma), y);
    })?)
}

pub fn horseshoe(data: &Data) -> Result<Model> {
    let (x, y) = (data.matrix("X")?, data.vector("y")?);
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Normal::new(0.0, 5.0));
        let sigma = m.param("sigma", HalfNormal::new(2.0));
        let tau = m.param("tau", HalfCauchy::new(0.05));
        let lambda = m.params("lambda", x.ncols(), HalfCauchy::new(1.0));
        let z = m.params("z", x.ncols(), Normal::new(0.0, 1.0));
        let beta = m.record("beta", z / (1.0 / (tau * lambda).square() + 0.25).sqrt());
        m.observe("y", Normal::new(alpha + Expr::from(&x).matmul(beta), sigma), y);
    })?)
}

pub fn stochastic_volatility(data: &Data) -> Result<Model> {
    let y = data.vector("y")?;
    Ok(Model::build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 2.0));
        let phi = m.param("phi", Uniform::new(-1.0, 1.0));
        let sigma = m.param("sigma", HalfNormal::new(1.0));
        let shocks = sigma * m.params("z", y.len(), Normal::new(0.0, 1.0));
        let first = shocks.at(0) / (1.0 - phi.square()).sqrt();
        let [later] = Expr::scan([first], [shocks.slice(1..y.len())], |[last], [shock]| [phi * last + shock]);
        let h = m.record("h", mu + Expr::concat([first, later]));
        m.observe("y", Normal::new(0.0, (h / 2.0).exp()), y);
    })?)
}

pub fn censored_weibull(data: &Data) -> Result<Model> {
    let (x, time, censored) = (data.matrix("X")?, data.vector("time")?, data.vector("censored")?);
    let observation = |(&time, &censored): (&f64, &f64)| match censored == 0.0 {
        true => Observation::Exact(time),
        false => Observation::Above(time),
    };
    let lifetimes: Vec<Observation> = time.iter().zip(censored).map(observation).collect();
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Normal::new(0.0, 5.0));
        let beta = m.params("beta", x.ncols(), Normal::new(0.0, 2.0));
        let shape = m.param("shape", Gamma::new(2.0, 1.0));
        m.observe("lifetime", Weibull::new(shape, (alpha + Expr::from(&x).matmul(beta)).exp()), &lifetimes);
    })?)
}

pub fn gaussian_process(data: &Data) -> Result<Model> {
    let (x, y) = (data.vector("x")?, data.vector("y")?);
    Ok(Model::build(|m| {
        let rho = m.param("rho", InverseGamma::new(5.0, 5.0));
        let alpha = m.param("alpha", HalfNormal::new(2.0));
        let sigma = m.param("sigma", HalfNormal::new(1.0));
        let covariance = squared_exponential(x, alpha, rho).add_diagonal(sigma.square());
        m.observe("y", MultivariateNormal::new(0.0, covariance), y);
    })?)
}

pub fn topic_model(data: &Data) -> Result<Model> {
    let (count, topics) = (data.matrix("count")?, data.count("K")?);
    let (documents, words) = count.shape();
    Ok(Model::build(|m| {
        let theta = m.params("theta", (documents, topics), Dirichlet::new(1.0));
        let phi = m.params("phi", (topics, words), Dirichlet::new(1.0));
        // The topics can swap labels, so chains need not agree on these.
        m.reporting("theta", Reporting::Stored);
        m.reporting("phi", Reporting::Stored);
        let p = theta.matmul(phi);
        m.record("first_document", p.row(0));
        m.record("first_word", p.column(0));
        m.observe("count", Multinomial::new(Expr::from(&count).row_sums(), p), &count);
    })?)
}
