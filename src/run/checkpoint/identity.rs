//! Telling whether a call is the one that made a checkpoint.

use std::collections::BTreeMap;

use priorwise_samplers::error::{Result, catch_panic};
use priorwise_samplers::gibbs::Sweep;
use priorwise_samplers::random::streams;
use priorwise_samplers::standard::evaluator_of;
use priorwise_samplers::start::dispersed_start;
use priorwise_samplers::{Labels, Reporting, Shape, Space, Support, Weights};
use serde::{Deserialize, Serialize};

use crate::run::settings::Settings;

const FIXED_PROBES: usize = 3;
/// Values from different builds and processors differ by less than `TOLERANCE * max(1, |value|)`.
const TOLERANCE: f64 = 1e-9;
/// The characters of a setting that a message quotes.
const MOST_QUOTED: usize = 120;

/// What must be the same for a run to go on. The texts are part of the format, and have a line for each item.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::run) struct Identity {
    pub(super) variables: String,
    pub(super) warmup: String,
    pub(super) pooling: String,
    pub(super) thinning: String,
    pub(super) starts: String,
    pub(super) kept: String,
    pub(super) probes: Vec<Probe>,
    /// A checksum of the labels of each variable that has any.
    #[serde(default)]
    pub(super) labels: BTreeMap<String, u32>,
}

/// The model's values at one point, which show whether the model or its data has changed. The point is stored, so
/// nothing depends on how it was chosen. `None` stands for a value that is not finite.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    /// In natural coordinates, in which the density has no Jacobian.
    pub point: Vec<f64>,
    pub log_density: Option<f64>,
    pub recorded: Vec<Option<f64>>,
}

/// The first line in which a stored text differs from this call's.
pub(in crate::run) fn difference(name: &str, then: &str, now: &str) -> Option<String> {
    let equal = then.lines().zip(now.lines()).take_while(|(then, now)| then == now).count();
    let [old, new] = [then, now].map(|text| text.lines().nth(equal).unwrap_or("no more").trim());
    (then != now).then(|| format!("{name}: it has `{old:.MOST_QUOTED$}`, and this call `{new:.MOST_QUOTED$}`"))
}

impl Identity {
    pub fn new(sweep: &Sweep<'_>, settings: &Settings) -> Result<Self> {
        let (model, space) = (sweep.model(), sweep.space());
        let points: Vec<_> = catch_panic(|| {
            let mut evaluator = evaluator_of(model, space);
            // A model that needs the user's start has only the probe that `with_probe` adds.
            let start = |mut rng| dispersed_start(model, space, &mut *evaluator, Weights::POSTERIOR, &mut rng).ok();
            Result::<_>::Ok(streams(0).take(FIXED_PROBES).filter_map(start).collect())
        })?;
        points
            .iter()
            .try_fold(Self::of_settings(space, settings), |identity, point| identity.with_probe(sweep, &point.natural))
    }

    fn of_settings(space: &Space, settings: &Settings) -> Self {
        let named = settings
            .named_start
            .iter()
            .enumerate()
            .filter_map(|(index, value)| Some(format!("{index}: {:?}\n", (*value)?)));
        Self {
            variables: variables(space),
            // A later version may choose another default, and must still go on with the stored one.
            warmup: if settings.may_lengthen_warmup { "the default".into() } else { settings.warmup.to_string() },
            pooling: settings.pools_warmup.to_string(),
            thinning: settings.thin.to_string(),
            starts: settings.starts.iter().flatten().map(|value| format!("{value:?}\n")).chain(named).collect(),
            kept: settings.keep.as_ref().map_or("all".into(), |names| names.join("\n")),
            probes: Vec::new(),
            labels: label_checksums(space),
        }
    }

    /// Adds a point, such as where a chain stands. Far from the posterior, rounding can hide a changed datum.
    pub fn with_probe(&self, sweep: &Sweep<'_>, point: &[f64]) -> Result<Self> {
        let mut longer = self.clone();
        if is_inside(sweep.space(), point) {
            longer.probes.push(Probe::at(sweep, point)?);
        }
        Ok(longer)
    }

    /// How this call differs from the one that was stored, if it does.
    pub(super) fn objection(&self, sweep: &Sweep<'_>, settings: &Settings) -> Result<Option<String>> {
        let now = Self::of_settings(sweep.space(), settings);
        let aspects = [
            ("the variables", &self.variables, &now.variables),
            ("the warm-up", &self.warmup, &now.warmup),
            ("the pooling of warm-up", &self.pooling, &now.pooling),
            ("the thinning", &self.thinning, &now.thinning),
            ("the starts", &self.starts, &now.starts),
            ("the variables kept", &self.kept, &now.kept),
        ];
        if let Some(how) = aspects.into_iter().find_map(|(name, then, now)| difference(name, then, now)) {
            return Ok(Some(how));
        }
        // A run may gain or lose labels, but other ones would rename the draws that it has.
        if let Some((name, _)) =
            now.labels.iter().find(|(name, now)| self.labels.get(*name).is_some_and(|it| it != *now))
        {
            return Ok(Some(format!("the labels of `{name}`")));
        }
        for then in self.probes.iter().rev() {
            let now = Probe::at(sweep, &then.point)?;
            let recorded =
                then.recorded.iter().zip(now.recorded).map(|(&then, now)| ("a recorded quantity", then, now));
            let mut pairs = [("the log density", then.log_density, now.log_density)].into_iter().chain(recorded);
            let agree = |then: f64, now: f64| (then - now).abs() <= TOLERANCE * then.abs().max(1.0);
            if let Some((what, then, now)) =
                pairs.find(|&(_, then, now)| then != now && !then.zip(now).is_some_and(|(then, now)| agree(then, now)))
            {
                let [then, now] =
                    [then, now].map(|value| value.map_or("not finite".into(), |value| format!("{value:?}")));
                return Ok(Some(format!("the model or its data: at one point {what} was {then}, and is now {now}")));
            }
        }
        Ok(None)
    }
}

fn label_checksums(space: &Space) -> BTreeMap<String, u32> {
    let checksum = |axes: &[Option<Labels>]| {
        let mut hasher = crc32fast::Hasher::new();
        for label in axes.iter().flatten().flat_map(|labels| labels.iter()) {
            // No text holds this byte.
            hasher.update(&[label.as_bytes(), &[0xff]].concat());
        }
        hasher.finalize()
    };
    let parameters = space.parameters().iter().map(|it| (&it.name, &it.labels));
    let all = parameters.chain(space.recorded().iter().map(|it| (&it.name, &it.labels)));
    all.filter(|(_, axes)| !axes.is_empty()).map(|(name, axes)| (name.clone(), checksum(axes))).collect()
}

pub(super) fn is_inside(space: &Space, point: &[f64]) -> bool {
    space.parameters().iter().all(|it| it.support.contains(&point[it.natural.clone()]))
}

pub(super) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

impl Probe {
    fn at(sweep: &Sweep<'_>, point: &[f64]) -> Result<Self> {
        catch_panic(|| {
            let log_density = finite(sweep.model().log_density(point));
            let mut recorded = vec![f64::NAN; sweep.space().recorded_len()];
            if log_density.is_some() {
                sweep.model().record(point, &mut recorded);
            }
            Ok(Self { point: point.to_vec(), log_density, recorded: recorded.into_iter().map(finite).collect() })
        })
    }
}

/// The variables as text. Every name is spelt out here, so that renaming a type cannot change the stored format.
pub(super) fn variables(space: &Space) -> String {
    let shape = |shape: Shape| match shape {
        Shape::Scalar => "Scalar".into(),
        Shape::Vector(len) => format!("Vector({len})"),
        Shape::Matrix(rows, columns) => format!("Matrix({rows}, {columns})"),
        Shape::Array(extents) => format!("Array({:?})", &*extents),
    };
    let support = |support: Support| match support {
        Support::Real => "Real".into(),
        Support::Positive => "Positive".into(),
        Support::Unit => "Unit".into(),
        Support::Above(lower) => format!("Above({lower:?})"),
        Support::Below(upper) => format!("Below({upper:?})"),
        Support::Interval(lower, upper) => format!("Interval({lower:?}, {upper:?})"),
        Support::Simplex => "Simplex".into(),
        Support::SimplexRows(columns) => format!("SimplexRows({columns})"),
        Support::Ordered => "Ordered".into(),
        Support::PositiveOrdered => "PositiveOrdered".into(),
        Support::CholeskyCorrelation => "CholeskyCorrelation".into(),
        Support::CholeskyCovariance => "CholeskyCovariance".into(),
        Support::Integers(least, greatest) => format!("Integers({least}, {greatest})"),
    };
    let role = |reporting: Reporting| match reporting {
        Reporting::Judged => "Judged",
        Reporting::Stored => "Stored",
        Reporting::Dropped => "Dropped",
    };
    let parameters = space
        .parameters()
        .iter()
        .map(|it| format!("{}: {}, {}, {}\n", it.name, shape(it.shape), support(it.support), role(it.reporting)));
    parameters
        .chain(space.recorded().iter().map(|it| format!("{}: {}, recorded\n", it.name, shape(it.shape))))
        .collect()
}
