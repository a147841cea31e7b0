//! What more data does, for a coin and for a Gaussian: the likelihood sharpens, the MLE, the MAP and
//! the posterior mean meet, and the Bayesian predictive loses its lead on held-out data.

use priorwise::conjugate::{BetaBernoulli, NormalInverseGamma, NormalMeanVariance};
use priorwise::distributions::{Bernoulli, Beta, Normal};
use priorwise::estimate::{plug_in_density, predictive_density};
use priorwise::rand::SeedableRng;
use priorwise::{LogDensity, Map, Mle, Result, Sampling, Stream};

const SIZES: [usize; 4] = [2, 5, 10, 1000];
/// One small data set can be lucky, so each figure is a mean over this many.
const DATA_SETS: u64 = 40;
const HELD_OUT: usize = 50;

/// What data sets of one size give, on average.
#[derive(Default)]
pub struct Row {
    /// The number of observations.
    pub size: usize,
    /// The width of the 95% likelihood interval.
    pub width: f64,
    /// The distance from the least to the greatest of the MLE, the MAP and the posterior mean.
    pub disagreement: f64,
    /// The log density of a held-out point at the MLE, at the MAP, and averaged over the posterior.
    pub scores: [f64; 3],
}

fn row<M: LogDensity>(
    size: usize,
    parameter: &str,
    draw: impl Fn(&mut Stream) -> f64,
    model_of: impl Fn(&[f64]) -> Result<M>,
) -> Result<Row> {
    let (mut row, share) = (Row { size, ..Row::default() }, 1.0 / DATA_SETS as f64);
    let mut rng = Stream::seed_from_u64(size as u64);
    for seed in 0..DATA_SETS {
        let data: Vec<f64> = (0..size + HELD_OUT).map(|_| draw(&mut rng)).collect();
        let (model, held_out) = (model_of(&data[..size])?, model_of(&data[size..])?);
        let (mle, map) = (Mle::default().seed(seed).fit(&model)?, Map::default().seed(seed).fit(&model)?);
        let fit = Sampling::new(&model).draws(250).seed(seed).run()?;

        let (lower, upper) = mle.profile_interval(parameter, 0.95)?;
        row.width += share * (upper - lower);
        let mut estimates = [mle.value(parameter)?, map.value(parameter)?, fit.mean(parameter)?];
        estimates.sort_by(f64::total_cmp);
        row.disagreement += share * (estimates[2] - estimates[0]);
        let plug_in = |point| plug_in_density(&held_out, point);
        let scores = [plug_in(mle.point())?, plug_in(map.point())?, predictive_density(&held_out, &fit)?];
        row.scores.iter_mut().zip(scores).for_each(|(mean, score)| *mean += share * score.total() / HELD_OUT as f64);
    }
    Ok(row)
}

/// The table of each kind of data.
pub fn tables() -> Result<[(&'static str, Vec<Row>); 2]> {
    let (coin, gaussian) = (Bernoulli::new(0.7)?, Normal::new(1.0, 1.5)?);
    let of_flips = |data: &[f64]| BetaBernoulli::new(Beta::new(2.0, 2.0)?).observe(data);
    let of_values = |data: &[f64]| NormalMeanVariance::new(NormalInverseGamma::new(0.0, 1.0, 2.0, 2.0)?).observe(data);
    let flips = SIZES.map(|size| row(size, "p", |rng| coin.draw(rng), of_flips));
    let values = SIZES.map(|size| row(size, "mean", |rng| gaussian.draw(rng), of_values));
    Ok([
        ("Bernoulli data with p = 0.7", flips.into_iter().collect::<Result<_>>()?),
        ("Gaussian data with mean 1 and sd 1.5, both unknown", values.into_iter().collect::<Result<_>>()?),
    ])
}

fn main() -> Result<()> {
    for (title, rows) in tables()? {
        println!("{title}\n        likelihood    estimates    held-out log density per point");
        println!("points       width    differ by         MLE       MAP  predictive");
        for Row { size, width, disagreement, scores: [mle, map, bayes] } in rows {
            println!("{size:>6}  {width:>10.3}  {disagreement:>11.3}  {mle:>10.3}  {map:>8.3}  {bayes:>10.3}");
        }
        println!();
    }
    Ok(())
}
