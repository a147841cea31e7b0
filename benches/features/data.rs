//! Everything that takes plain data or draws.

use priorwise::conjugate::{LinearRegression, MultivariateNormalInverseGamma, NormalInverseGamma, NormalMeanVariance};
use priorwise::diagnostics::{geweke, heidelberger_welch, raftery_lewis};
use priorwise::distributions::{Gamma, Normal};
use priorwise::draws::{Draws, Layout, Role};
use priorwise::estimate::ScoreMatching;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::SeedableRng;
use priorwise::report::Report;
use priorwise::table::Table;
use priorwise::{Result, Space, Stream, Support};

use crate::Timer;

/// Each of `width` columns is an autoregression around 10, and rows are end to end.
fn series(len: usize, width: usize, seed: u64) -> Result<Vec<f64>> {
    let (noise, mut rng) = (Normal::new(0.0, 1.0)?, Stream::seed_from_u64(seed));
    let mut values = vec![10.0; width];
    for index in 0..(len - 1) * width {
        values.push(5.0 + 0.5 * values[index] + noise.draw(&mut rng));
    }
    Ok(values)
}

pub fn values() -> Result<()> {
    let input = |len: usize| {
        let (values, predictors) = (series(len, 1, 1)?, DMatrix::from_row_slice(len, 10, &series(len, 10, 2)?));
        let lines = values.iter().enumerate().map(|(row, value)| format!("group {},{value}\n", row % 50));
        let text = format!("group,value\n{}", lines.collect::<String>());
        Ok((format!("{len} rows"), (values, predictors, text)))
    };
    let timer = Timer::new("Data", [input(5000), input(1_000_000)])?;
    timer.row("CSV to a column of numbers and one of groups", |(_, _, text)| {
        let table = Table::parse(text)?;
        table.numbers("value").and(table.groups("group"))
    });
    timer.row("Conjugate normal", |(values, ..)| {
        NormalMeanVariance::new(NormalInverseGamma::new(0.0, 1.0, 2.0, 2.0)?).observe(values)
    });
    let prior = MultivariateNormalInverseGamma::new(&[0.0; 10], &DMatrix::identity(10, 10), 1.0, 1.0)?;
    timer.row("Conjugate regression on 10 columns", |(values, predictors, _)| {
        LinearRegression::new(prior.clone()).observe(predictors, values)
    });
    timer.row("Moment matching", |(values, ..)| Gamma::match_moments(values));
    let space = Space::new().scalar("mean", Support::Real).scalar("precision", Support::Positive);
    timer.row("Score matching", |(values, ..)| {
        let data = DMatrix::from_column_slice(values.len(), 1, values);
        ScoreMatching::default().seed(1).fit(&space, &data, |theta, x| -0.5 * theta[1] * (x[0] - theta[0]).powi(2))
    });
    timer.row("Geweke's diagnostic", |(values, ..)| geweke(values));
    timer.row("Heidelberger-Welch", |(values, ..)| heidelberger_welch(values, 0.05));
    timer.row("Raftery-Lewis", |(values, ..)| raftery_lewis(values, 0.025, 0.005, 0.95));
    Ok(())
}

pub fn draws() -> Result<()> {
    let input = |(len, width): (usize, usize)| {
        let chains = (0..4).map(|chain| series(len, width, chain)).collect::<Result<_>>()?;
        let draws = Draws::new(Layout::new([("x".into(), vec![width], Role::Unknown)])?, chains)?;
        let file = tempfile::NamedTempFile::new().expect("a temporary file").into_temp_path();
        draws.write_csv(&file)?;
        Ok((format!("4 x {len} x {width}"), (draws, file)))
    };
    let inputs = [(1000, 10), (1000, 1000), (250_000, 4)].map(input);
    let timer = Timer::new("Chains x draws x variables", inputs)?;
    timer.row("Verdict", |(draws, _)| Ok::<_, ()>(draws.verdict()));
    timer.row("Summary", |(draws, _)| Ok::<_, ()>(draws.summary()));
    timer.row("Replace a CSV file", |(draws, file)| draws.write_csv(file));
    timer.row("Read a CSV file", |(_, file)| Draws::read_csv(file));
    timer.row("HTML report", |(draws, _)| Report::from(draws).html());
    Ok(())
}
