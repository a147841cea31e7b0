//! Files that replace an earlier one whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// A finished file under a temporary name beside its target. Dropping it removes it.
pub(crate) struct Staged {
    path: PathBuf,
    /// The temporary file and what it replaces; nothing for a pipe or a device.
    rename: Option<(TempPath, PathBuf)>,
}

impl Staged {
    /// Writes the file through `fill`, without touching `path` yet.
    ///
    /// A new file gets ordinary permissions, a replaced one keeps its own, and a link stays a link.
    /// A pipe or a device has nothing to keep whole, and is written at once.
    pub fn write(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let stage = || {
            let earlier = fs::metadata(path).ok();
            let target = match &earlier {
                Some(earlier) if !earlier.is_file() => return fill(&mut File::create(path)?).map(|()| None),
                Some(earlier) if earlier.permissions().readonly() => return Err(ErrorKind::PermissionDenied.into()),
                Some(_) => fs::canonicalize(path)?,
                None => std::path::absolute(path)?,
            };
            let folder = target.parent().ok_or(ErrorKind::InvalidFilename)?;
            let mut file =
                tempfile::Builder::new().prefix(".priorwise-").make_in(folder, |path| File::create_new(path))?;
            if let Some(earlier) = &earlier {
                file.as_file().set_permissions(earlier.permissions())?;
            }
            fill(file.as_file_mut())?;
            if earlier.is_some() {
                // A crash soon after the rename must not leave an empty file in place of a good one.
                file.as_file().sync_data()?;
            }
            Ok(Some((file.into_temp_path(), target)))
        };
        Ok(Self { path: path.into(), rename: stage().map_err(Error::io(path))? })
    }

    /// Puts the file in its place.
    pub fn commit(self) -> Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        temporary.persist(target).map_err(|failure| Error::io(self.path)(failure.error))
    }
}
