//! Everything that takes a model, on a Poisson regression.

use priorwise::estimate::{Annealing, Bridge, Loo, Smc, Waic, predictive_density, replicate};
use priorwise::model::{Expr, Model, Normal, PoissonLog, Simulation};
use priorwise::nalgebra::DMatrix;
use priorwise::rand::{RngExt, SeedableRng};
use priorwise::{
    FullRank, Gibbs, LaplaceMethod, LogDensity, Map, MeanField, Metropolis, Mle, Pathfinder, Result, Sampling, Space,
    Stream, Support, distributions,
};

use crate::Timer;

const COLUMNS: usize = 6;
const SIZES: [usize; 2] = [100, 5000];

/// Each row's predictors and its count.
struct Regression(Vec<([f64; COLUMNS], f64)>);

impl Regression {
    fn simulated(rows: usize) -> Result<Self> {
        let mut rng = Stream::seed_from_u64(1);
        let row = |_| {
            let x: [f64; COLUMNS] = std::array::from_fn(|_| rng.random_range(-0.5..1.0));
            Ok((x, distributions::PoissonLog::new(0.4 * x.iter().sum::<f64>())?.draw(&mut rng)))
        };
        (0..rows).map(row).collect::<Result<_>>().map(Self)
    }

    fn built(&self) -> Result<Model> {
        let x = DMatrix::from_fn(self.0.len(), COLUMNS, |row, column| self.0[row].0[column]);
        let counts: Vec<f64> = self.0.iter().map(|row| row.1).collect();
        Model::build(|m| {
            let beta = m.params("beta", COLUMNS, Normal::new(0.0, 1.0));
            m.observe("count", PoissonLog::new(Expr::from(&x).matmul(beta)), &counts);
        })
    }

    /// The log likelihood. `visit` gets each row's predictors and residual.
    fn pass(&self, beta: &[f64], mut visit: impl FnMut(&[f64; COLUMNS], f64)) -> f64 {
        let term = |(x, count): &([f64; COLUMNS], f64)| {
            let log_rate: f64 = x.iter().zip(beta).map(|(x, beta)| x * beta).sum();
            let rate = log_rate.exp();
            visit(x, count - rate);
            count * log_rate - rate
        };
        self.0.iter().map(term).sum()
    }
}

impl LogDensity for Regression {
    fn space(&self) -> Space {
        Space::new().vector("beta", COLUMNS, Support::Real)
    }

    fn log_prior(&self, beta: &[f64]) -> f64 {
        beta.iter().map(|beta| -0.5 * beta * beta).sum()
    }

    fn log_likelihood(&self, beta: &[f64]) -> f64 {
        self.pass(beta, |_, _| ())
    }

    fn gradient(&self, beta: &[f64], gradient: &mut [f64]) -> Option<f64> {
        gradient.iter_mut().zip(beta).for_each(|(slope, beta)| *slope = -beta);
        let pull =
            |x: &[f64; COLUMNS], residual| gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope += residual * x);
        Some(self.pass(beta, pull) + self.log_prior(beta))
    }
}

pub fn fits() -> Result<()> {
    let mut models: Vec<(String, Box<dyn LogDensity>)> = Vec::new();
    for rows in SIZES {
        let by_hand = Regression::simulated(rows)?;
        models.push((format!("Built, {rows} rows"), Box::new(by_hand.built()?)));
        models.push((format!("By hand, {rows} rows"), Box::new(by_hand)));
    }
    let timer = Timer::new("Poisson regression", models.into_iter().map(Ok))?;
    timer.row("NUTS, until converged", |model| Sampling::new(&**model).seed(1).run());
    timer.row("Metropolis, until converged", |model| Sampling::new(&**model).with(Metropolis::default()).seed(1).run());
    timer.row("Gibbs, until converged", |model| Sampling::new(&**model).with(Gibbs::default()).seed(1).run());
    timer.row("Mean-field", |model| MeanField::default().seed(1).fit(&**model));
    timer.row("Full-rank", |model| FullRank::default().seed(1).fit(&**model));
    timer.row("Pathfinder", |model| Pathfinder::default().seed(1).fit(&**model));
    timer.row("Laplace", |model| LaplaceMethod::default().seed(1).fit(&**model));
    timer.row("MAP", |model| Map::default().seed(1).fit(&**model).map(drop));
    timer.row("MLE with a profile interval", |model| {
        Mle::default().seed(1).fit(&**model)?.profile_interval("beta[1]", 0.95)
    });
    Ok(())
}

pub fn after_a_fit() -> Result<()> {
    let fitted = |rows| {
        let model = Regression::simulated(rows)?.built()?;
        let fit = Sampling::new(&model).seed(1).run()?;
        Ok((format!("{rows} rows"), (model, fit)))
    };
    let timer = Timer::new("The built regression, with 4,000 draws", SIZES.map(fitted))?;
    timer.row("SMC", |(model, _)| Smc::default().seed(1).fit(model));
    timer.row("Annealed importance sampling", |(model, _)| Annealing::default().seed(1).fit(model));
    timer.row("Bridge sampling", |(model, fit)| Bridge::default().seed(1).fit(model, fit));
    timer.row("PSIS-LOO", |(model, fit)| Loo::of(model, fit));
    timer.row("WAIC", |(model, fit)| Waic::of(model, fit));
    timer.row("Predictive density", |(model, fit)| predictive_density(model, fit));
    timer.row("Predictive draws", |(model, fit)| Simulation::new(model).seed(1).predictive(fit));
    timer.row("Predictive check", |(model, fit)| replicate(model, fit, 1)?.check(|counts| counts[0]));
    Ok(())
}
