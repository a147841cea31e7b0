//! A fit as a folder: its draws in the Stan layout, and `fit.json` with all that prediction needs beside them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::RegressionFit;
use super::family::Family;
use super::fit::{Conclusion, Record, Source};
use super::terms::Formula;
use crate::draws::{Draws, Staged};
use crate::error::{Error, Result};
use crate::table::file_error;

const FILE: &str = "fit.json";
const FORMAT: &str = "priorwise regression";
const VERSION: u32 = 1;
const MOST_BYTES: u64 = 1 << 30;

/// The part that every version has.
#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    heading: Heading,
    #[serde(flatten)]
    record: Record,
    #[serde(flatten)]
    conclusion: Conclusion,
    /// The CRC-32 of each other file, by which a later save knows it for its own.
    files: BTreeMap<String, u32>,
    /// The [`fingerprint`] of the draws, which a change of line ends leaves as it is.
    draws: u32,
}

/// The CRC-32 of the last number of each chain, as little-endian bytes.
fn fingerprint(draws: &Draws) -> u32 {
    crc32fast::hash(&Vec::from_iter(
        draws.chains().iter().filter_map(|chain| chain.last()).flat_map(|value| value.to_le_bytes()),
    ))
}

fn checksum(path: &Path) -> io::Result<u32> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        let len = bytes.len();
        hasher.update(bytes);
        file.consume(len);
    }
    Ok(hasher.finalize())
}

impl Saved {
    fn read(folder: &Path) -> Result<Self> {
        let (path, mut text) = (&folder.join(FILE), String::new());
        File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_string(&mut text)).map_err(Error::io(path))?;
        let text = text.trim_start_matches('\u{feff}');
        let faulty = |cause: serde_json::Error| {
            file_error(path, None, format!("this is no saved fit, or a damaged one: {cause}"))
        };
        match serde_json::from_str(text).map_err(faulty)? {
            Heading { format, .. } if format != FORMAT => Err(file_error(path, None, "this is no saved fit")),
            Heading { version: VERSION, .. } => serde_json::from_str(text).map_err(faulty),
            Heading { version, .. } => {
                Err(file_error(path, None, format!("format {version} needs a later version of priorwise")))
            }
        }
    }
}

impl RegressionFit {
    /// Refuses a folder in which [`save`](Self::save) would replace, or be confused with, a file that it did not write.
    /// Call it before a long fit.
    pub fn check_folder(folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let entries = match fs::read_dir(folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(Error::io(folder))?,
        };
        let earlier = folder.join(FILE).is_file().then(|| Saved::read(folder).ok()).flatten();
        for path in entries.iter().map(fs::DirEntry::path) {
            // Some file systems ignore letter case.
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let number =
                name.strip_prefix("chain_").and_then(|it| it.strip_suffix(".csv").or(it.strip_suffix("_config.json")));
            let is_own = |saved: &Saved| {
                name == FILE
                    || path.is_file() && checksum(&path).ok().is_some_and(|it| saved.files.get(&name) == Some(&it))
            };
            if (name == FILE || number.is_some_and(|it| it.parse::<usize>().is_ok()))
                && !earlier.as_ref().is_some_and(is_own)
            {
                return Err(file_error(
                    &path,
                    None,
                    "this is not a file of a saved fit, or was changed since; move it, or save to another folder",
                ));
            }
        }
        Ok(())
    }

    /// Writes the fit to a folder, in place of any earlier fit there. It holds no rows of the table, but does hold the
    /// levels of its factors and the ranges of its numbers.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        Self::check_folder(folder)?;
        let draws = self.select(&self.record.names.kept)?;
        let (chains, stale) = draws.stage_stan_csv(folder)?;
        let entry = |[target, content]: [&Path; 2]| {
            Ok((
                target.file_name().unwrap_or_default().to_string_lossy().into(),
                checksum(content).map_err(Error::io(target))?,
            ))
        };
        let saved = Saved {
            heading: Heading { format: FORMAT.into(), version: VERSION },
            record: self.record.clone(),
            conclusion: self.conclusion().into_owned(),
            files: chains.iter().map(Staged::paths).map(entry).collect::<Result<_>>()?,
            draws: fingerprint(&draws),
        };
        let record = Staged::write(&folder.join(FILE), |file| file.write_all(&serde_json::to_vec_pretty(&saved)?))?;
        Staged::commit_all([record].into_iter().chain(chains).collect(), &stale)
    }

    /// Reads what [`save`](Self::save) wrote, in this version of the library or an earlier one.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let (Saved { record, conclusion, draws: known, .. }, draws) = (Saved::read(folder)?, Draws::read_csv(folder)?);
        let (names, layout) = (&record.names, draws.layout());
        let has_all =
            [&names.shown, &names.effects, &names.kept].into_iter().flatten().all(|name| layout.columns(name).is_ok());
        if !has_all || fingerprint(&draws) != known {
            return Err(file_error(
                &folder.join(FILE),
                None,
                "the chains beside this file are of another fit, or were changed",
            ));
        }
        let (formula, family) =
            (Formula::parse(&record.formula, |_| record.memory.other_columns.clone())?, Family::parse(&record.family)?);
        Ok(Self { record, formula, family, source: Source::Draws(draws, conclusion), training: None })
    }
}
