//! The posteriors from posteriordb, with its names for the variables.

use priorwise::model::*;
use priorwise::nalgebra::DMatrix;

use super::{Data, Result};

pub fn eight_schools(data: &Data) -> Result<Model> {
    let (y, sigma) = (data.vector("y")?, data.vector("sigma")?);
    Ok(Model::build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 5.0));
        let tau = m.param("tau", HalfCauchy::new(5.0));
        let z = m.params("z", y.len(), Normal::new(0.0, 1.0));
        let theta = m.record("theta", mu + tau * z);
        m.observe("y", Normal::new(theta, sigma), y);
    })?)
}

pub fn kidiq(data: &Data) -> Result<Model> {
    let (score, school, iq) = (data.vector("kid_score")?, data.vector("mom_hs")?, data.vector("mom_iq")?);
    Ok(Model::build(|m| {
        let beta = m.params("beta", 4, Flat::new());
        let sigma = m.param("sigma", HalfCauchy::new(2.5));
        let (school, iq) = (Expr::from(school), Expr::from(iq));
        let mean = beta.at(0) + beta.at(1) * school + beta.at(2) * iq + beta.at(3) * school * iq;
        m.observe("kid_score", Normal::new(mean, sigma), score);
    })?)
}

pub fn diamonds(data: &Data) -> Result<Model> {
    let (y, mut x) = (data.vector("Y")?, data.matrix("X")?.remove_column(0));
    x.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
    Ok(Model::build(|m| {
        let b = m.params("b", x.ncols(), Normal::new(0.0, 1.0));
        let intercept = m.param("Intercept", StudentT::new(3.0, 8.0, 10.0));
        let sigma = m.param("sigma", HalfStudentT::new(3.0, 10.0));
        m.observe("Y", Normal::new(intercept + Expr::from(&x).matmul(b), sigma), y);
    })?)
}

pub fn autoregression(data: &Data) -> Result<Model> {
    let (y, order) = (data.vector("y")?, data.count("K")?);
    let later = y.get(order..).ok_or("`y` is shorter than `K`")?;
    let lagged = DMatrix::from_fn(later.len(), order, |row, lag| y[row + order - 1 - lag]);
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Normal::new(0.0, 10.0));
        let beta = m.params("beta", order, Normal::new(0.0, 10.0));
        let sigma = m.param("sigma", HalfCauchy::new(2.5));
        m.observe("y", Normal::new(alpha + Expr::from(&lagged).matmul(beta), sigma), later);
    })?)
}

pub fn garch(data: &Data) -> Result<Model> {
    let (y, sigma1) = (data.vector("y")?, data.number("sigma1")?);
    let (_, earlier) = y.split_last().ok_or("`y` is empty")?;
    Ok(Model::build(|m| {
        let mu = m.param("mu", Flat::new());
        let alpha0 = m.param("alpha0", Flat::new().above(0.0));
        let alpha1 = m.param("alpha1", Flat::new().between(0.0, 1.0));
        let beta1 = m.param("beta1", Flat::new().between(0.0, 1.0 - alpha1));
        let first = Expr::from(sigma1 * sigma1);
        let shocks = alpha0 + alpha1 * (Expr::from(earlier) - mu).square();
        let [later] = Expr::scan([first], [shocks], |[variance], [shock]| [shock + beta1 * variance]);
        m.observe("y", Normal::new(mu, Expr::concat([first, later]).sqrt()), y);
    })?)
}

pub fn gaussian_mixture(data: &Data) -> Result<Model> {
    let y = data.vector("y")?;
    Ok(Model::build(|m| {
        let mu = m.params("mu", 2, Normal::new(0.0, 2.0).ordered());
        let sigma = m.params("sigma", 2, HalfNormal::new(2.0));
        let theta = m.param("theta", Beta::new(5.0, 5.0));
        let components = (0..2).map(|k| Normal::new(mu.at(k), sigma.at(k)));
        m.observe("y", Mixture::new([theta, 1.0 - theta], components), y);
    })?)
}

pub fn hidden_markov(data: &Data) -> Result<Model> {
    let y = data.vector("y")?;
    Ok(Model::build(|m| {
        let theta1 = m.param("theta1", Dirichlet::new([1.0, 1.0]));
        let theta2 = m.param("theta2", Dirichlet::new([1.0, 1.0]));
        let mu = m.params("mu", 2, Normal::new([3.0, 10.0], 1.0).above(0.0).ordered());
        let transition = Expr::from_columns([theta1, theta2]).transpose();
        let emissions = (0..2).map(|state| Normal::new(mu.at(state), 1.0));
        m.observe("y", HiddenMarkov::new([0.5, 0.5], transition, emissions), y);
    })?)
}

pub fn poisson_process_regression(data: &Data) -> Result<Model> {
    let (x, k) = (data.vector("x")?, data.vector("k")?);
    Ok(Model::build(|m| {
        let rho = m.param("rho", Gamma::new(25.0, 4.0));
        let alpha = m.param("alpha", HalfNormal::new(2.0));
        let z = m.params("z", x.len(), Normal::new(0.0, 1.0));
        let f = m.record("f", squared_exponential(x, alpha, rho).add_diagonal(1e-10).cholesky().matmul(z));
        m.observe("k", PoissonLog::new(f), k);
    })?)
}

/// The covariance matrix of a Gaussian process at the points `x`.
pub(super) fn squared_exponential(x: &[f64], amplitude: Expr, length_scale: Expr) -> Expr {
    let distances = Expr::from(x).outer_difference(x);
    amplitude.square() * (distances.square() * (-0.5 / length_scale.square())).exp()
}

pub fn wells(data: &Data) -> Result<Model> {
    let (distance, arsenic, education) = (data.vector("dist")?, data.vector("arsenic")?, data.vector("educ")?);
    let switched = data.vector("switched")?;
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Flat::new());
        let beta = m.params("beta", 6, Flat::new());
        let scaled = [Expr::from(distance) / 100.0, Expr::from(arsenic), Expr::from(education) / 4.0];
        let [d, a, e] = scaled.map(|column| column - column.mean());
        let x = Expr::from_columns([d, a, e, d * a, d * e, a * e]);
        m.observe("switched", BernoulliLogit::new(alpha + x.matmul(beta)), switched);
    })?)
}

pub fn radon(data: &Data) -> Result<Model> {
    let (counties, county) = (data.count("J")?, data.indices("county_idx")?);
    let (floor, log_radon) = (data.vector("floor_measure")?, data.vector("log_radon")?);
    Ok(Model::build(|m| {
        let sigma_y = m.param("sigma_y", HalfNormal::new(1.0));
        let sigma_alpha = m.param("sigma_alpha", HalfNormal::new(1.0));
        let sigma_beta = m.param("sigma_beta", HalfNormal::new(1.0));
        let mu_alpha = m.param("mu_alpha", Normal::new(0.0, 10.0));
        let mu_beta = m.param("mu_beta", Normal::new(0.0, 10.0));
        let u = m.params("u", counties, Normal::new(0.0, 1.0));
        let v = m.params("v", counties, Normal::new(0.0, 1.0));
        let alpha = m.record("alpha", mu_alpha + sigma_alpha * u);
        let beta = m.record("beta", mu_beta + sigma_beta * v);
        let mean = alpha.gather(&county) + beta.gather(&county) * floor;
        m.observe("log_radon", Normal::new(mean, sigma_y), log_radon);
    })?)
}

pub fn item_response(data: &Data) -> Result<Model> {
    let y = data.matrix("y")?;
    let (items, people) = y.shape();
    Ok(Model::build(|m| {
        let sigma_theta = m.param("sigma_theta", HalfCauchy::new(2.0));
        let theta = m.params("theta", people, Normal::new(0.0, sigma_theta));
        let sigma_a = m.param("sigma_a", HalfCauchy::new(2.0));
        let a = m.params("a", items, LogNormal::new(0.0, sigma_a));
        let mu_b = m.param("mu_b", Normal::new(0.0, 5.0));
        let sigma_b = m.param("sigma_b", HalfCauchy::new(2.0));
        let b = m.params("b", items, Normal::new(mu_b, sigma_b));
        let logit = a.repeat_columns(people) * (theta.repeat_rows(items) - b.repeat_columns(people));
        m.observe("y", BernoulliLogit::new(logit), &y);
    })?)
}

pub fn poisson_mixed(data: &Data) -> Result<Model> {
    let (year, counts) = (data.vector("year")?, data.vector("C")?);
    Ok(Model::build(|m| {
        let alpha = m.param("alpha", Uniform::new(-20.0, 20.0));
        let [beta1, beta2, beta3] = ["beta1", "beta2", "beta3"].map(|name| m.param(name, Uniform::new(-10.0, 10.0)));
        let sigma = m.param("sigma", Uniform::new(0.0, 5.0));
        let eps = m.params("eps", year.len(), Normal::new(0.0, sigma));
        let year = Expr::from(year);
        let log_rate = alpha + beta1 * year + beta2 * year.square() + beta3 * year.pow(3.0) + eps;
        m.observe("C", PoissonLog::new(log_rate), counts);
    })?)
}
