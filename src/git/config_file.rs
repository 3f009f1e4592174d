//! Reads and edits git's config files through `git config`, which keeps their comments and layout.

use std::path::{Path, PathBuf};

use super::{Git, Worktree};
use crate::util::error::Result;

/// The origin that git gives for a setting of `-c` or of the environment.
const FROM_CALLER: &str = "command line:";

/// The included file that points git at a stand-in for its hooks folder during a rebase. That is nobody's choice of hooks.
pub const STANDBY_CONFIG: &str = "tabs-standby.config";

/// This is one config file, without the files that it includes.
pub struct ConfigFile {
    /// Git runs in this folder.
    folder: PathBuf,
    /// This is `None` for the repository's own file, which git finds for itself.
    path: Option<PathBuf>,
}

impl ConfigFile {
    /// Returns the main config file of a git folder, which may be a submodule's.
    pub fn in_git_dir(git_dir: &Path) -> Self {
        Self { folder: git_dir.parent().unwrap_or(git_dir).to_owned(), path: Some(git_dir.join("config")) }
    }

    fn git(&self) -> Git {
        let git = Git::at(&self.folder).arg("config");
        match &self.path {
            Some(path) => git.arg("--file").arg(path),
            None => git.arg("--local"),
        }
    }

    /// Returns the last value of a key, or `None` if the file does not set it.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["--get", key]).text_if_yes()
    }

    /// Replaces all values of a key with `value`, or removes them if that is `None`.
    pub fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.git().args(["--replace-all", key, value]).run().map(drop),
            None if self.get(key)?.is_some() => self.git().args(["--unset-all", key]).run().map(drop),
            None => Ok(()),
        }
    }

    /// Removes a section with all its keys. Git fails where there is none, so its status is ignored.
    pub fn remove_section(&self, name: &str) -> Result<()> {
        self.git().args(["--remove-section", name]).output().map(drop)
    }

    /// Adds one more value to a key.
    pub fn add(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["--add", key, value]).run().map(drop)
    }

    /// Removes exactly this value from a key, if the key has it.
    pub fn remove(&self, key: &str, value: &str) -> Result<()> {
        if self.git().args(["--fixed-value", "--get", key, value]).text_if_yes()?.is_some() {
            self.git().args(["--fixed-value", "--unset-all", key, value]).run()?;
        }
        Ok(())
    }

    /// Removes the values of a key that match a regular expression. Git fails where none does, so its status is
    /// ignored.
    pub fn remove_matching(&self, key: &str, pattern: &str) -> Result<()> {
        self.git().args(["--unset-all", key, pattern]).output().map(drop)
    }
}

impl Worktree {
    /// Returns the repository's own config file.
    pub fn local_config(&self) -> ConfigFile {
        ConfigFile { folder: self.root.clone(), path: None }
    }

    /// Returns the config file at `path`, for git to read and edit from this tree.
    pub fn config_file(&self, path: PathBuf) -> ConfigFile {
        ConfigFile { folder: self.root.clone(), path: Some(path) }
    }

    /// Lists the values that config files give to a key that holds a path, each after the origin that sets it. The value
    /// that wins is last.
    pub fn config_paths_by_origin(&self, key: &str) -> Result<Vec<(String, PathBuf)>> {
        Ok(self.all_config_paths(key)?.into_iter().filter(|(origin, _)| origin != FROM_CALLER).collect())
    }

    /// Tells whether this process's environment sets a key that holds a path, in place of the config files.
    pub fn is_config_overridden(&self, key: &str) -> Result<bool> {
        Ok(self.all_config_paths(key)?.iter().any(|(origin, _)| origin == FROM_CALLER))
    }

    /// Tells whether a boolean is on for a git that is started from here, with this process's environment.
    pub fn effective_flag(&self, key: &str) -> Result<bool> {
        Ok(self.git().args(["config", "--type=bool", "--get", key]).text_if_yes()?.as_deref() == Some("true"))
    }

    fn all_config_paths(&self, key: &str) -> Result<Vec<(String, PathBuf)>> {
        let query = ["config", "-z", "--show-origin", "--type=path", "--get-all", key];
        // The usual command would itself override the monitor.
        let listing = Git::as_user(&self.root).checking(&self.git_dir).args(query).text_if_yes()?.unwrap_or_default();
        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        Ok(fields.as_chunks().0.iter().map(|[origin, path]| ((*origin).to_owned(), path.into())).collect())
    }
}
