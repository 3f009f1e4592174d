//! Finds out ahead of a change whether this process may make it, as a sandbox or a file's permissions may forbid that.

use std::collections::BTreeSet;
use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::path::{Path, PathBuf};

use crate::os;
use crate::util::error::{Error, Result, WITHOUT_ACCESS};

/// Fails unless each of these absolute paths can be made, replaced or removed. It changes nothing.
pub fn require_replaceable(paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let mut folders = BTreeSet::new();
    for path in paths {
        // A file or link on the way would have to go first.
        let Some(there) = path.ancestors().find(|above| above.symlink_metadata().is_ok()) else { continue };
        if there != path && there.is_dir() {
            folders.insert(there.to_owned());
        } else if os::is_pinned(there) {
            return Err(refusal(there, "it is mounted or locked in place"));
        } else {
            folders.extend(there.parent().map(Path::to_owned));
        }
    }
    folders.iter().try_for_each(|folder| require_writable(folder))
}

/// Fails unless files can be made in this folder, or in the nearest one above it that exists. It changes nothing.
pub fn require_writable(folder: &Path) -> Result<()> {
    let Some(there) = folder.ancestors().find(|above| above.is_dir()) else { return Ok(()) };
    // Not every sandbox shows in `access`, so this makes a file. It has no name, and so cannot be left behind.
    match tempfile::tempfile_in(there) {
        Err(cause) if [PermissionDenied, ReadOnlyFilesystem].contains(&cause.kind()) => {
            Err(refusal(there, &cause.kind().to_string()))
        }
        _ => Ok(()),
    }
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::refused(format!("this command may not write {} ({why})", path.display()))
        .hint(WITHOUT_ACCESS)
        .fact("unwritable", path.to_string_lossy())
}
