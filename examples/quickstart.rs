//! Michelson's 100 measurements of the speed of light, fitted by every back end beside the exact
//! posterior. The data are in km/s, from Michelson (1882) as given by Stigler (1977) and R's `morley`.

use priorwise::conjugate::{NormalInverseGamma, NormalMeanVariance};
use priorwise::draws::Draws;
use priorwise::table::Table;
use priorwise::verify::against_exact;
use priorwise::{Gibbs, MeanField, Metropolis, Nuts, Result, Sampling};

fn main() -> Result<()> {
    let speeds = Table::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/michelson.csv"))?.numbers("speed")?;
    // Near 300,000 km/s with the weight of a hundredth of a measurement, and errors near 100 km/s.
    let prior = NormalInverseGamma::new(300_000.0, 0.01, 2.0, 10_000.0)?;
    let model = NormalMeanVariance::new(prior).observe(&speeds)?;
    let exact = model.marginals();

    println!("Posterior mean (sd) from {} measurements\n", speeds.len());
    println!("{:<12}{:>20}{:>20}", "", exact[0].name(), exact[1].name());
    print_row("exact", exact.iter().map(|marginal| (marginal.mean(), marginal.sd())), "");
    let moments = |draws: &Draws| -> Result<Vec<(f64, f64)>> {
        exact.iter().map(|marginal| Ok((draws.mean(marginal.name())?, draws.sd(marginal.name())?))).collect()
    };

    let samplers =
        [("metropolis", Metropolis::default().into()), ("gibbs", Gibbs::default()), ("nuts", Nuts::default().into())];
    for (name, sampler) in samplers {
        let fit = Sampling::new(&model).with(sampler).seed(1).run()?;
        let file = format!("quickstart-{name}.csv");
        fit.write_csv(&file)?;
        let error = against_exact(&fit, &exact)?.largest_error();
        print_row(name, moments(&fit)?, &format!("within {error:.1} standard errors; chains in {file}"));
    }

    let approximation = MeanField::default().seed(1).fit(&model)?;
    print_row("mean-field", moments(approximation.draws())?, &format!("Pareto k {:.2}", approximation.pareto_k()));
    Ok(())
}

fn print_row(name: &str, moments: impl IntoIterator<Item = (f64, f64)>, remark: &str) {
    let cells: String =
        moments.into_iter().map(|(mean, sd)| format!("{:>20}", format!("{mean:.1} ({sd:.1})"))).collect();
    println!("{name:<12}{cells}   {remark}");
}
