//! The comments and file names of the Stan layout.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use priorwise_samplers::{Reporting, Support};
use serde::Deserialize;
use serde::de::value::{Error as WordError, StrDeserializer};

use crate::draws::layout::role_by_name;
use crate::draws::{LOG_DENSITY, Layout, Metadata, Role};
use crate::error::{Error, Result};
use crate::table::file_error;

/// The first line of our files, by which stale ones are known to be ours.
const SIGNATURE: &str = "# model = priorwise\n";
/// cmdstanpy 1 looks for two comments where CmdStan gives its timings.
pub(super) const FOOTER: &str = "#\n#\n";
/// With this many statistics, cmdstanpy 1 expects the comments that follow Stan's adaptation.
const HAMILTONIAN_STATISTICS: usize = 7;

/// The CSV file and the configuration of a chain, counted from 1.
pub(super) fn chain_paths(folder: &Path, number: usize) -> [PathBuf; 2] {
    [folder.join(format!("chain_{number}.csv")), folder.join(format!("chain_{number}_config.json"))]
}

/// The numbers of the chains in a folder, in order.
pub(super) fn chain_numbers(folder: &Path) -> Result<Vec<usize>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let name = entry.map_err(Error::io(folder))?.file_name();
        let digits = name.to_str().and_then(|name| name.strip_prefix("chain_")?.strip_suffix(".csv"));
        numbers.extend(digits.and_then(|digits| digits.parse().ok().filter(|n: &usize| n.to_string() == digits)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The files of the chains that a run of `count` chains does not replace.
pub(super) fn stale_files(folder: &Path, count: usize) -> Result<Vec<PathBuf>> {
    let mut stale = Vec::new();
    for number in chain_numbers(folder)?.into_iter().filter(|number| !(1..=count).contains(number)) {
        let [path, config] = chain_paths(folder, number);
        let mut start = [0; SIGNATURE.len()];
        if File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_err() || start != SIGNATURE.as_bytes()
        {
            let cause = "this file is from another program, and would be read as one of the new chains; move it, \
                         or write to another folder";
            return Err(file_error(&path, None, cause));
        }
        stale.extend([path, config].into_iter().filter(|path| path.exists()));
    }
    Ok(stale)
}

/// What the files of a run say about it.
pub(crate) struct Heading {
    pub layout: Layout,
    pub metadata: Metadata,
    /// The draws of each chain.
    pub draws: usize,
}

impl Heading {
    pub(super) fn transitions(&self) -> usize {
        self.draws.saturating_mul(self.metadata.thin.max(1))
    }

    /// The settings that both the comments and the configuration give.
    fn settings(&self) -> (String, Vec<(&'static str, usize)>) {
        let Metadata { sampler, warmup, thin, max_tree_depth, .. } = &self.metadata;
        let algorithm = match self.layout.find("treedepth__") {
            Some(_) => "hmc".to_owned(),
            None => sampler.as_deref().unwrap_or("unknown").to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_"),
        };
        let (iterations, thin) = (self.transitions(), (*thin).max(1));
        let mut numbers =
            vec![("num_samples", iterations), ("num_warmup", *warmup), ("save_warmup", 0), ("thin", thin)];
        // cmdstanpy needs a depth for every sampler, so 0 stands for none.
        numbers.push(("max_depth", max_tree_depth.unwrap_or(0)));
        (algorithm, numbers)
    }

    /// The comments above and below a chain's column names.
    pub(super) fn comments(&self, chain: usize, first_row: Option<&[f64]>) -> [String; 2] {
        let Self { layout, metadata, .. } = self;
        let is_hamiltonian = layout.variables().iter().filter(|variable| variable.name.ends_with("__")).count()
            >= HAMILTONIAN_STATISTICS;
        let (algorithm, numbers) = self.settings();
        let mut lines = vec!["method = sample".to_owned(), format!("algorithm = {algorithm}")];
        lines.extend(numbers.iter().map(|(key, value)| format!("{key} = {value}")));
        lines.push(format!("metric = {}", if is_hamiltonian { "diag_e" } else { "none" }));
        lines.push(format!("id = {}", chain + 1));
        lines.extend(metadata.seed.map(|seed| format!("seed = {seed}")));
        let is_unfit = |character: char| character.is_control() || ",;=\"".contains(character);
        lines.extend(metadata.sampler.as_ref().map(|sampler| format!("sampler = {}", sampler.replace(is_unfit, " "))));
        lines.extend(layout.find(LOG_DENSITY).is_none().then(|| "has_log_density = 0".to_owned()));
        let special = layout.variables().iter().filter(|variable| variable.role != role_by_name(&variable.name));
        lines.extend(special.map(|variable| format!("role_of_{} = {}", variable.name, role_words(variable.role))));
        let above = lines.iter().fold(SIGNATURE.to_owned(), |text, line| text + "# " + line + "\n");

        // Draws do not keep the metric, so it is written as unknown.
        let step = first_row.zip(layout.column("stepsize__").ok()).map_or(0.0, |(row, column)| row[column]);
        let adaptation = format!(
            "# Adaptation terminated\n# Step size = {step}\n# Diagonal elements of inverse mass matrix:\n# nan\n"
        );
        [above, if is_hamiltonian { adaptation } else { String::new() }]
    }

    /// The JSON file that cmdstanpy 2 reads in place of the comments.
    pub(super) fn config(&self, chain: usize) -> String {
        let (algorithm, numbers) = self.settings();
        let numbers: String = numbers.iter().map(|(key, value)| format!(r#", "{key}": {value}"#)).collect();
        let versions = ["major", "minor", "patch"].map(|part| format!(r#""stan_{part}_version": """#)).join(", ");
        let id = chain + 1;
        let method = format!(r#"{{"value": "sample", "sample": {{"algorithm": "{algorithm}"{numbers}}}}}"#);
        let output = format!(r#"{{"file": "chain_{id}.csv"}}"#);
        format!(r#"{{"model_name": "priorwise", {versions}, "id": {id}, "output": {output}, "method": {method}}}"#)
            + "\n"
    }
}

/// A role in words with no punctuation, such as `Judged Interval 0.0 1.0`.
fn role_words(role: Role) -> String {
    match role {
        Role::Parameter { support, reporting } => {
            format!("{reporting:?} {support:?}").replace('(', " ").replace([',', ')'], "")
        }
        other => format!("{other:?}"),
    }
}

fn parse_role(words: &str) -> Option<Role> {
    fn variant<'a, T: Deserialize<'a>>(word: &str) -> Option<T> {
        T::deserialize(StrDeserializer::<WordError>::new(word)).ok()
    }
    let words: Vec<&str> = words.split_whitespace().collect();
    let support = match words[..] {
        [role] => return variant(role),
        [_, support] => variant(support)?,
        [_, "Above", lower] => Support::Above(lower.parse().ok()?),
        [_, "Below", upper] => Support::Below(upper.parse().ok()?),
        [_, "Interval", lower, upper] => Support::Interval(lower.parse().ok()?, upper.parse().ok()?),
        [_, "SimplexRows", columns] => Support::SimplexRows(columns.parse().ok()?),
        [_, "Integers", min, max] => Support::Integers(min.parse().ok()?, max.parse().ok()?),
        _ => return None,
    };
    Some(Role::Parameter { support, reporting: variant::<Reporting>(words[0])? })
}

/// The `key = value` comments at the top of a file from CmdStan, RStan or this library.
pub(super) struct Preamble<'a> {
    settings: HashMap<&'a str, &'a str>,
}

impl<'a> Preamble<'a> {
    pub fn new(comments: &'a [String]) -> Self {
        let pairs = comments.iter().rev().filter_map(|comment| comment.split_once('='));
        Self { settings: pairs.map(|(key, value)| (key.trim(), value.trim_end_matches("(Default)").trim())).collect() }
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.settings.get(key).copied()
    }

    fn number(&self, key: &str) -> Option<usize> {
        self.text(key)?.parse().ok()
    }

    /// Whether the file is in the Stan layout, where every column is a variable.
    pub fn is_stan(&self) -> bool {
        self.text("method").is_some() && self.text("model").is_some()
    }

    /// Whether `lp__` is only there because the layout needs it.
    pub fn lacks_log_density(&self) -> bool {
        self.number("has_log_density") == Some(0)
    }

    pub fn role(&self, name: &str) -> Role {
        self.text(&format!("role_of_{name}")).and_then(parse_role).unwrap_or_else(|| role_by_name(name))
    }

    pub fn metadata(&self) -> Metadata {
        let sampler = self.text("sampler").or(self.text("engine")).or(self.text("algorithm"));
        let is_unnamed = self.text("model") == Some("priorwise") && self.text("sampler").is_none();
        Metadata {
            seed: self.text("seed").and_then(|seed| seed.parse().ok()),
            sampler: sampler.filter(|_| !is_unnamed).map(str::to_owned),
            warmup: self.number("num_warmup").or(self.number("warmup")).unwrap_or(0),
            thin: self.number("thin").unwrap_or(1).max(1),
            max_tree_depth: self.number("max_depth").or(self.number("max_treedepth")).filter(|&depth| depth > 0),
            rows_left_out: None,
        }
    }

    /// The number of first rows that are not draws: saved warm-up, or the mean of an approximation.
    pub fn leading_rows(&self) -> usize {
        let Metadata { warmup, thin, .. } = self.metadata();
        match (self.text("method"), self.text("save_warmup")) {
            (Some("variational"), _) => 1,
            (_, Some("1" | "true")) if self.text("algorithm") != Some("fixed_param") => warmup.div_ceil(thin),
            _ => 0,
        }
    }

    /// The number of draws that a finished file has.
    pub fn promised_draws(&self) -> Option<usize> {
        Some(self.number("num_samples")?.div_ceil(self.metadata().thin))
    }
}
