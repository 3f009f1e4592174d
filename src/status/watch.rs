//! Tells cheaply whether the status may have changed, for a door that keeps it on the screen.

use std::path::{Path, PathBuf};

use crate::os::{Stamp, files};
use crate::project::Project;
use crate::store::StateDir;
use crate::util::error::Result;

/// Watches the files and folders that commands, hooks and git write to. It does not see edits in a worktree.
pub struct Watch {
    common_dir: PathBuf,
    seen: Vec<Option<Stamp>>,
}

impl Watch {
    /// Starts to watch the repository that holds a folder.
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self { common_dir: Project::discover(folder)?.repo.common_dir, seen: Vec::new() })
    }

    /// Tells whether anything has been written since the last call.
    pub fn has_changed(&mut self) -> bool {
        let state = StateDir::of(&self.common_dir);
        let journals = [state.operations(), state.messages(), state.manifest(), state.persons_inbox(), state.pins()];
        // A folder changes whenever a file in it is replaced, which is how git and `tabs` write.
        let folders = [state.activity(), state.failed_checks(), state.queue(), self.common_dir.clone()];
        let refs = ["refs/heads", "refs/tabs/tabs", "reftable"].map(|name| self.common_dir.join(name));
        let below = [self.common_dir.join("worktrees"), state.slots()].map(|it| files::list(&it).unwrap_or_default());
        let paths = journals.iter().chain(&folders).chain(&refs).chain(below.iter().flatten());
        let now: Vec<Option<Stamp>> = paths.map(|path| files::stamp(path).ok().flatten()).collect();
        std::mem::replace(&mut self.seen, now) != self.seen
    }
}
