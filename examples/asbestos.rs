//! Learns the risk of lung cancer given asbestos and smoking, by maximum likelihood and by Bayes.
//!
//! The seven cases are a teaching example, not a study: Barber, "Bayesian Reasoning and Machine
//! Learning" (2012), chapter 9.

use priorwise::graphical::{BayesianNetwork, Counts};

const STATES: [&str; 2] = ["no", "yes"];
/// Asbestos, smoking, cancer.
const CASES: [[usize; 3]; 7] = [[1, 1, 1], [1, 0, 0], [0, 1, 1], [0, 1, 0], [1, 1, 1], [0, 0, 0], [1, 0, 1]];

fn main() -> priorwise::Result<()> {
    let structure = BayesianNetwork::builder()
        .variable("asbestos", &STATES)
        .variable("smoking", &STATES)
        .variable("cancer", &STATES)
        .parents("asbestos", &[])
        .parents("smoking", &[])
        .parents("cancer", &["asbestos", "smoking"])
        .build()?;
    let mut counts = Counts::new(&structure);
    CASES.iter().try_for_each(|case| counts.add_numbered(case))?;
    let (likeliest, posterior) = (counts.maximum_likelihood(), counts.posterior(1.0)?);

    println!("The probability of cancer\nasbestos  smoking  by counts  predictive  90% interval");
    for asbestos in STATES {
        for smoking in STATES {
            let exposed = likeliest.given(&[("asbestos", asbestos), ("smoking", smoking)])?;
            let by_counts = exposed.marginals()?.probability("cancer", "yes")?;
            let risk = posterior.row("cancer", &[asbestos, smoking])?.marginals()[1];
            let (mean, (lower, upper)) = (risk.mean(), risk.interval(0.9));
            println!("{asbestos:8}  {smoking:7}  {by_counts:9.2}  {mean:10.2}  {lower:.2} to {upper:.2}");
        }
    }

    let patient = posterior.predictive().given(&[("cancer", "yes")])?;
    println!("\nThe exposure of a new patient with cancer\n{}", patient.joint(&["asbestos", "smoking"])?);
    Ok(())
}
