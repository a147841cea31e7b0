//! Files that replace earlier ones whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::disk;
use crate::error::{Error, Result};

/// Linux follows no more than this.
const MOST_LINKS: usize = 40;

/// A finished file under a temporary name beside its target. Dropping it removes it.
pub(crate) struct Staged {
    path: PathBuf,
    /// The temporary file and what it replaces; nothing for a stream.
    rename: Option<(TempPath, PathBuf)>,
}

impl Staged {
    /// Writes the file through `fill`, without touching `path` yet.
    ///
    /// A new file gets ordinary permissions, a replaced one keeps its own, and a link stays a link.
    /// A pipe, a device or an open descriptor such as `/dev/stdout` is appended to at once.
    pub fn write(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let stage = || {
            let (target, earlier) = (follow_links(path)?, fs::metadata(path).ok());
            let folder = target.parent().ok_or(ErrorKind::InvalidFilename)?;
            if holds_descriptors(folder) || earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
                let mut stream = open_stream(&target)?;
                fill(&mut stream)?;
                return disk::close(stream).map(|()| None);
            }
            if earlier.as_ref().is_some_and(|earlier| earlier.permissions().readonly()) {
                return Err(ErrorKind::PermissionDenied.into());
            }
            let made = tempfile::Builder::new().prefix(".priorwise-").make_in(folder, |path| File::create_new(path))?;
            let (mut file, temporary) = made.into_parts();
            if let Some(earlier) = &earlier {
                file.set_permissions(earlier.permissions())?;
            }
            fill(&mut file)?;
            disk::sync(&file)?;
            disk::close(file)?;
            Ok(Some((temporary, target)))
        };
        Ok(Self { path: path.into(), rename: stage().map_err(Error::io(path))? })
    }

    /// Its target, and where its content is now.
    pub fn paths(&self) -> [&Path; 2] {
        [&self.path, self.rename.as_ref().map_or(&self.path, |(temporary, _)| temporary)]
    }

    /// Puts the file in its place.
    pub fn commit(self) -> Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        temporary.persist(target).map_err(|failure| Error::io(self.path)(failure.error))
    }

    /// Puts a set of files in place of an earlier set, which also has the files `stale`.
    ///
    /// All the old files are moved aside before any new one arrives, and the first file leaves first
    /// and arrives last. So a crash leaves part of one set, without its first file. An error undoes all.
    pub fn commit_all(files: Vec<Self>, stale: &[PathBuf]) -> Result<()> {
        let new = || files.iter().filter_map(|file| file.rename.as_ref());
        let old = new().map(|(_, target)| target).filter(|target| target.exists()).chain(stale);
        let leaving: Vec<_> = old.map(|path| (path.clone(), path.with_added_extension("priorwise-old"))).collect();
        let arriving = new().rev().map(|(temporary, target)| (temporary.to_path_buf(), target.clone()));
        let renames: Vec<_> = leaving.iter().cloned().chain(arriving).collect();
        for (done, (from, to)) in renames.iter().enumerate() {
            if let Err(cause) = fs::rename(from, to) {
                // The first error is the one to report.
                let _ = renames[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from));
                return Err(Error::io(to)(cause));
            }
        }
        leaving.iter().try_for_each(|(_, aside)| fs::remove_file(aside).map_err(Error::io(aside)))
    }
}

/// Where a path leads, whether or not a file is there. It stops at a descriptor.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidFilename)?;
        let folder = fs::canonicalize(folder)?;
        match fs::read_link(&path) {
            Ok(next) if !holds_descriptors(&folder) => path = folder.join(next),
            _ => return Ok(folder.join(name)),
        }
    }
    Err(io::Error::other("the links form a loop"))
}

fn holds_descriptors(folder: &Path) -> bool {
    folder == "/dev/fd" || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

fn open_stream(path: &Path) -> io::Result<File> {
    // Opened anew, a standard stream would have its own offset, and later output would overwrite ours.
    #[cfg(unix)]
    if let Some(number) = fs::canonicalize("/dev/fd").ok().and_then(|own| path.strip_prefix(own).ok()) {
        use std::io::Write;
        use std::os::fd::AsFd;

        match number.to_str() {
            Some("1") => return Ok(io::stdout().flush().and(io::stdout().as_fd().try_clone_to_owned())?.into()),
            Some("2") => return Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
            _ => {}
        }
    }
    File::options().append(true).open(path)
}
