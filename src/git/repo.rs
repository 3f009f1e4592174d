//! Finds a repository and reads its layout and config.

use std::path::{Path, PathBuf};

use super::{Git, Objects, STANDBY_CONFIG, Worktree};
use crate::os::{self, files};
use crate::util::error::{Error, Kind, Result};

/// This is an open repository, as seen from one of its working trees.
#[derive(Clone)]
pub struct Repo {
    pub(super) gix: gix::Repository,
    pub objects: Objects,
    /// All worktrees share this git folder.
    pub common_dir: PathBuf,
    /// The repository was found from this working tree.
    pub here: Worktree,
    pub reftable: bool,
}

/// The repository in this git folder is bare, and the command was not run in one of its worktrees.
#[derive(Debug, thiserror::Error)]
#[error("{} is a bare repository", .0.display())]
pub struct Bare(pub PathBuf);

impl Repo {
    /// Opens the repository that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let (found, _) = gix::discover::upwards(folder).map_err(|_| {
            Error::new(Kind::Repository, format!("{} is not in a git repository", folder.display()))
                .hint("change to a repository, name one with -C DIR, or make one with `git init`")
        })?;
        let (git_dir, root) = found.into_repository_and_work_tree_directories();
        Self::open(&git_dir, root.as_deref())
    }

    /// Opens the repository of the git command that started this hook in `folder`.
    pub fn of_hook(folder: &Path) -> Result<Self> {
        match std::env::var_os("GIT_DIR").map(|git_dir| files::resolve(&folder.join(git_dir))) {
            // Hooks of a push run in the git folder; all others at the top of the working tree.
            Some(git_dir) => Self::open(&git_dir, Some(folder).filter(|folder| *folder != git_dir)),
            None => Self::discover(folder),
        }
    }

    /// Opens the repository with this git folder. `root` is the top of the working tree, where the caller knows it.
    pub fn open(git_dir: &Path, root: Option<&Path>) -> Result<Self> {
        super::worktree_links::require_own_common_dir(git_dir)?;
        let mut gix = gix::open_opts(git_dir, gix::open::Options::default().open_path_as_is(true))?;
        if gix.git_dir_trust() != gix::sec::Trust::Full {
            // The repository is another user's. Git itself decides on that by `safe.directory`, and says what to do.
            Git::at(root.unwrap_or(git_dir)).args(["rev-parse", "--git-dir"]).run()?;
        }
        gix.objects.ignore_replacements = true;
        // A command reads the same few trees again and again.
        gix.object_cache_size(2 << 20);
        let config = gix.config_snapshot();
        let is_bare = config.boolean("core.bare") == Some(true) && gix.git_dir() == gix.common_dir();
        let root = root.or(gix.workdir()).filter(|_| !is_bare).ok_or_else(|| {
            Error::from_source(Kind::Repository, Bare(files::resolve(gix.common_dir())))
                .hint("tabs needs a working tree: add one with `git worktree add FOLDER BRANCH`, and run it there")
        })?;
        Ok(Self {
            objects: Objects(gix.clone()),
            common_dir: files::resolve(gix.common_dir()),
            here: Worktree { root: files::resolve(root), git_dir: files::resolve(gix.git_dir()) },
            reftable: config.string("extensions.refStorage").is_some_and(|format| format.starts_with(b"reftable")),
            gix,
        })
    }

    /// Tells whether the repository has only linked worktrees.
    pub fn is_bare(&self) -> bool {
        // A sparse checkout moves the setting into a file that linked worktrees do not read.
        let moved = || self.here.config_file(self.common_dir.join("config.worktree")).get("core.bare").ok()?;
        let may_have_moved =
            || !self.common_dir.join("index").exists() && self.common_dir.join("config.worktree").exists();
        self.here.git_dir != self.common_dir
            && (self.config_flag("core.bare") == Some(true) || may_have_moved() && moved().as_deref() == Some("true"))
    }

    /// Returns the top of the main working tree, unless `--separate-git-dir` hides it from a linked one.
    pub fn main_root(&self) -> Option<PathBuf> {
        if self.here.git_dir == self.common_dir {
            return Some(self.here.root.clone());
        }
        if self.is_bare() {
            return None;
        }
        // Gix also files `GIT_WORK_TREE` under this key, and that speaks of the linked tree.
        let is_stored = |meta: &gix::config::file::Metadata| meta.source == gix::config::Source::Local;
        if let Some(root) = self.gix.config_snapshot().plumbing().string_filter("core.worktree", is_stored) {
            return Some(files::resolve(&self.common_dir.join(root.to_string())));
        }
        self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git")).map(Path::to_owned)
    }

    /// Returns the value that a config key had when the repository was opened.
    ///
    /// For the hooks and the monitor it passes over what the environment sets. A shell that turns them off for itself,
    /// as Gemini CLI's does, has changed nothing that is to be reported or repaired. Nor has [`STANDBY_CONFIG`].
    pub fn config(&self, key: &str) -> Option<String> {
        let only_stored = matches!(key, "core.hooksPath" | "core.fsmonitor");
        let counts = |meta: &gix::config::file::Metadata| {
            let is_standby = || meta.path.as_ref().is_some_and(|path| path.ends_with(STANDBY_CONFIG));
            !only_stored || meta.source != gix::config::Source::Env && !is_standby()
        };
        self.gix.config_snapshot().plumbing().string_filter(key, counts).map(|value| value.to_string())
    }

    /// Lists every value of a key that holds a path, with `~` expanded.
    pub fn config_paths(&self, key: &str) -> Vec<PathBuf> {
        let expand = |value: &[u8]| files::expand_home(os::path_from_bytes(value));
        self.gix.config_snapshot().strings(key).into_iter().flatten().map(|value| expand(&value)).collect()
    }

    /// Returns a config key as a boolean, or `None` if it is not set to one.
    pub fn config_flag(&self, key: &str) -> Option<bool> {
        self.gix.config_snapshot().boolean(key)
    }

    /// Tells whether the executable bit counts in `tree`, by `core.fileMode`.
    pub(super) fn trust_filemode(&self, tree: &Worktree) -> bool {
        self.flag_in(tree, "core.fileMode").unwrap_or(true)
    }

    /// Tells whether git makes real symbolic links in `tree`, by `core.symlinks`.
    pub(super) fn links_work(&self, tree: &Worktree) -> bool {
        self.flag_in(tree, "core.symlinks").unwrap_or(true)
    }

    /// Reads a boolean as git would in `tree`, where `git config --worktree` can give it another value.
    fn flag_in(&self, tree: &Worktree, key: &str) -> Option<bool> {
        let has_own = |tree: &Worktree| tree.git_dir.join("config.worktree").exists();
        if tree.git_dir == self.here.git_dir || !(has_own(tree) || has_own(&self.here)) {
            return self.config_flag(key);
        }
        Self::open(&tree.git_dir, Some(&tree.root)).ok()?.config_flag(key)
    }

    /// Prepares a git command in the working tree that the repository was found from.
    pub(super) fn git(&self) -> Git {
        self.here.git()
    }

    /// Returns a commit message with those of the trailers added that it lacks.
    pub fn with_trailers(&self, message: impl Into<Vec<u8>>, trailers: &[String]) -> Result<Vec<u8>> {
        if trailers.is_empty() {
            return Ok(message.into());
        }
        let git =
            self.git().args(["interpret-trailers", "--no-divider", "--if-exists=addIfDifferent", "--if-missing=add"]);
        git.args(trailers.iter().map(|trailer| format!("--trailer={trailer}"))).input(message).run()
    }

    /// Lists the names in the config's `[section "name"]` headers.
    pub fn subsections(&self, section: &str) -> Vec<String> {
        let config = self.gix.config_snapshot();
        let sections = config.plumbing().sections_by_name(section).into_iter().flatten();
        sections.filter_map(|section| section.header().subsection_name().map(ToString::to_string)).collect()
    }
}
