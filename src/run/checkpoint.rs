//! The file from which a run goes on: a signature, a format version, the state and a checksum.
//!
//! The state is in postcard's encoding, which has no field names. Any change to a type within it,
//! or to what a kernel saves, therefore needs a new [`VERSION`] and a reader for the old ones.

use std::path::Path;

use priorwise_samplers::kernel::{decode, encode};
use serde::{Deserialize, Serialize};

use super::course::Course;
use super::fingerprint::Fingerprint;
use crate::diagnostics::Criteria;
use crate::draws::Extent;
use crate::error::{Error, Result};
use crate::table::file_error;

const SIGNATURE: &[u8] = b"priorwise checkpoint\n";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub seed: u64,
    pub fingerprint: Fingerprint,
    /// What ends a run of no fixed length.
    pub criteria: Option<Criteria>,
    pub course: Course,
    /// What each chain saved.
    pub chains: Vec<Vec<u8>>,
    pub files: Vec<Extent>,
}

impl Checkpoint {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = [SIGNATURE, &VERSION.to_le_bytes(), &encode(self)?].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(Error::io(path))?;
        let damaged = |how: &str| {
            let cause = format!("the checkpoint is damaged: {how}; restore it, or start again in another folder");
            file_error(path, None, cause)
        };
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let (version, state) = (checked.strip_prefix(SIGNATURE).and_then(<[u8]>::split_first_chunk))
            .ok_or_else(|| damaged("it does not begin as a checkpoint does"))?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum is wrong"));
        }
        match u32::from_le_bytes(*version) {
            VERSION => decode(state).map_err(|cause| damaged(&cause.to_string())),
            other => Err(file_error(
                path,
                None,
                format!("the checkpoint has format {other}, but this priorwise reads up to {VERSION}; use a newer one"),
            )),
        }
    }
}
