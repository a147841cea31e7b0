//! The report on a regression.

use std::path::Path;

use super::{Plot, Report};
use crate::error::{Error, Result};
use crate::formula::RegressionFit;

const MOST_EFFECTS: usize = 12;

impl RegressionFit {
    /// Writes the [`Report`] on a fit by sampling, with its priors, its conditional effects and, unless it was loaded,
    /// a predictive check.
    pub fn write_report(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut verdict =
            self.diagnosis().ok_or_else(|| Error::invalid("a report is of chains, so it needs a fit by sampling"))?;
        self.notes().iter().for_each(|note| verdict.add_note(note));
        verdict.add_note(format!("Family {}, with the priors {}.", self.family(), self.priors().join("; ")));
        let mut plots = Vec::new();
        let effects = self.predictors().into_iter().take(MOST_EFFECTS).map(|column| {
            (
                format!("the effect of {column}"),
                self.conditional_effect(column).and_then(|effect| Plot::effect(&effect)),
            )
        });
        let check = self
            .model()
            .is_ok()
            .then(|| ("a predictive check".into(), self.check().and_then(|it| Plot::replications(&it))));
        for (subject, plot) in effects.chain(check) {
            match plot {
                Ok(plot) => plots.push(plot),
                Err(cause) => verdict.add_note(format!("There is no plot of {subject}: {cause}.")),
            }
        }
        let draws = self.select(&self.names(true))?;
        plots.into_iter().fold(Report::from(&draws).title(self.formula()).verdict(&verdict), Report::plot).write(path)
    }
}
