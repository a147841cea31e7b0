//! The effects of coaching in eight schools (Rubin, 1981), as a non-centred hierarchical model.

use priorwise::Sampling;
use priorwise::model::*;

fn main() -> priorwise::Result<()> {
    let y = vec![28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = vec![15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

    let model = Model::build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 5.0));
        let tau = m.param("tau", HalfCauchy::new(5.0));
        let z = m.params("z", 8, Normal::new(0.0, 1.0));
        let theta = m.record("theta", mu + tau * z);
        m.observe("y", Normal::new(theta, &sigma), &y);
    })?;

    let fit = Sampling::new(&model).seed(1).run()?;
    println!("{}", fit.summary());
    Ok(())
}
