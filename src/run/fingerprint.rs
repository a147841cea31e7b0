//! Telling whether a call is the one that made a checkpoint.

use priorwise_samplers::error::{Result, catch_panic};
use priorwise_samplers::evaluator::evaluator_of;
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::random::streams;
use priorwise_samplers::start::dispersed_start;
use priorwise_samplers::{Point, Weights};
use serde::{Deserialize, Serialize};

use super::settings::Settings;

const FIXED_PROBES: usize = 3;
/// Builds and processors differ by less than this share of a value, or of 1.
const TOLERANCE: f64 = 1e-9;
/// The characters of a setting that a message quotes.
const MOST_QUOTED: usize = 120;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    /// The name and the text of each thing that must match exactly.
    aspects: Vec<(String, String)>,
    probes: Vec<Probe>,
}

/// The point is stored, so nothing depends on how it was chosen.
#[derive(Clone, Serialize, Deserialize)]
struct Probe {
    position: Vec<f64>,
    /// The log density, then the recorded quantities.
    values: Vec<f64>,
}

impl Fingerprint {
    pub fn new(sweep: &Sweep<'_>, settings: &Settings) -> Result<Self> {
        let (model, space) = (sweep.model(), sweep.space());
        let probes = catch_panic(|| {
            let mut evaluator = evaluator_of(model, space);
            // A model that needs the user's start has only the probe that `with_probe` adds.
            let points = streams(0).take(FIXED_PROBES).filter_map(|mut rng| {
                dispersed_start(model, space, &mut *evaluator, Weights::POSTERIOR, &mut rng).ok()
            });
            points.map(|point| Probe::at(sweep, point.unconstrained)).collect()
        })?;
        Ok(Self { aspects: aspects(sweep, settings), probes })
    }

    /// Adds where a chain stands. Far from the posterior, a change to one datum can be lost in rounding.
    pub fn with_probe(&self, sweep: &Sweep<'_>, position: Vec<f64>) -> Result<Self> {
        let mut longer = self.clone();
        longer.probes.push(Probe::at(sweep, position)?);
        Ok(longer)
    }

    /// How this call differs from the one that left the fingerprint, if it does.
    pub fn objection(&self, sweep: &Sweep<'_>, settings: &Settings) -> Result<Option<String>> {
        for ((name, then), (_, now)) in self.aspects.iter().zip(aspects(sweep, settings)) {
            if *then != now {
                let equal = then.lines().zip(now.lines()).take_while(|(then, now)| then == now).count();
                let [then, now] = [then, &now].map(|text| text.lines().nth(equal).unwrap_or("no more").trim());
                return Ok(Some(format!("{name}: it has `{then:.MOST_QUOTED$}`, and this call `{now:.MOST_QUOTED$}`")));
            }
        }
        for probe in self.probes.iter().rev() {
            let found = Probe::at(sweep, probe.position.clone())?;
            let mut pairs = probe.values.iter().zip(found.values).enumerate();
            if let Some((index, (then, now))) = pairs.find(|&(_, (&then, now))| !agree(then, now)) {
                let what = if index == 0 { "the log density" } else { "a recorded quantity" };
                return Ok(Some(format!(
                    "the model or its data: at one point {what} was {then:?}, and is now {now:?}"
                )));
            }
        }
        Ok(None)
    }
}

impl Probe {
    fn at(sweep: &Sweep<'_>, position: Vec<f64>) -> Result<Self> {
        catch_panic(|| {
            let space = sweep.space();
            let mut evaluator = evaluator_of(sweep.model(), space);
            let mut point = Point { unconstrained: position, ..Point::zeros(space) };
            let mut values = vec![f64::NAN; 1 + space.recorded_len()];
            values[0] = evaluator.log_density(&point.unconstrained, Weights::POSTERIOR);
            if values[0].is_finite() {
                evaluator.constrain(&point.unconstrained, &mut point.natural);
                evaluator.record(&point, &mut values[1..]);
            }
            Ok(Self { position: point.unconstrained, values })
        })
    }
}

fn agree(then: f64, now: f64) -> bool {
    let is_near = then.is_finite() && (then - now).abs() <= TOLERANCE * then.abs().max(1.0);
    is_near || then == now || (then.is_nan() && now.is_nan())
}

/// These texts are part of the checkpoint's format. New aspects go at the end.
fn aspects(sweep: &Sweep<'_>, settings: &Settings) -> Vec<(String, String)> {
    let space = sweep.space();
    let parameters = space
        .parameters()
        .iter()
        .map(|it| format!("{}: {:?}, {:?}, {:?}\n", it.name, it.shape, it.support, it.reporting));
    let recorded = space.recorded().iter().map(|it| format!("{}: {:?}, recorded\n", it.name, it.shape));
    let starts = settings.starts.iter().flatten().map(|value| format!("{value:?}\n"));
    // A later version may choose another default, and must still go on with the stored one.
    let warmup = if settings.may_lengthen_warmup { "the default".into() } else { settings.warmup.to_string() };
    let aspects = [
        ("the variables", parameters.chain(recorded).collect()),
        ("the sampler", sweep.to_string()),
        ("the seed", settings.seed.to_string()),
        ("the warm-up", warmup),
        ("the pooling of warm-up", settings.pools_warmup.to_string()),
        ("the thinning", settings.thin.to_string()),
        ("the starts", starts.collect()),
        ("the variables kept", settings.keep.as_ref().map_or("all".into(), |names| names.join("\n"))),
    ];
    aspects.into_iter().map(|(name, text)| (name.to_owned(), text)).collect()
}
