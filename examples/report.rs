//! Writes HTML reports on the eight schools (Rubin, 1981) into a folder, by default the current one:
//! `centred.html` and `non-centred.html`, to compare how the chains mix in the model's two forms.

use std::path::PathBuf;

use priorwise::Sampling;
use priorwise::estimate::replicate;
use priorwise::model::*;
use priorwise::report::{Plot, Report};

fn main() -> priorwise::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    let y = vec![28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = vec![15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

    for (form, is_centred) in [("centred", true), ("non-centred", false)] {
        let model = Model::build(|m| {
            let mu = m.param("mu", Normal::new(0.0, 5.0));
            let tau = m.param("tau", HalfCauchy::new(5.0));
            let theta = if is_centred {
                m.params("theta", 8, Normal::new(mu, tau))
            } else {
                let z = m.params("z", 8, Normal::new(0.0, 1.0));
                m.record("theta", mu + tau * z)
            };
            m.observe("y", Normal::new(theta, &sigma), &y);
        })?;
        let fit = Sampling::new(&model).draws(1000).seed(1).run()?;

        let replications = replicate(&model, &fit, 1)?;
        let greatest = replications.check(|data| data.iter().copied().fold(f64::MIN, f64::max))?;
        let path = folder.join(format!("{form}.html"));
        Report::from(&fit)
            .title(format!("Eight schools, {form}"))
            .plot(Plot::replications(&replications)?)
            .plot(Plot::predictive_check(&greatest, "the greatest effect")?)
            .write(&path)?;
        println!("{}\n{}\n", path.display(), fit.verdict());
    }
    Ok(())
}
