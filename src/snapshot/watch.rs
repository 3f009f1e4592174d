//! Notices a write to a file between its snapshot and its replacement.

use std::path::PathBuf;

use crate::os::{Stamp, files};
use crate::util::error::{Error, Result};
use crate::util::text;

/// Files with the stamps that they had when the watch began.
pub struct Watch(Vec<(PathBuf, Option<Stamp>)>);

impl Watch {
    /// Notes how the files stand now. Call it before they are read or saved.
    pub fn start(paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let stamped = paths.into_iter().map(|path| files::stamp(&path).map(|stamp| (path, stamp)));
        stamped.collect::<Result<_>>().map(Self)
    }

    /// Refuses if any of the files has changed since the watch began.
    pub fn require_unchanged(&self) -> Result<()> {
        let changed = self.0.iter().filter(|(path, before)| !files::stamp(path).is_ok_and(|now| now == *before));
        let changed = text::some_of(changed.map(|(path, _)| path.display()));
        if changed.is_empty() {
            return Ok(());
        }
        Err(Error::refused(format!("these changed while they were being saved: {changed}"))
            .hint("run this command again"))
    }
}
