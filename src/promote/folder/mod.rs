//! Lets tabs draft and land files in a `[[folder]]`, which lies outside any repository.
//!
//! The drafts and the versions that they start from are in the tab's sidecar, and the history is in snapshots.

mod change;
mod draft;
mod land;

use std::path::{Path, PathBuf};

pub use self::change::{FolderChange, settle_abandoned};
pub use self::draft::{FolderDraft, edited, unlanded};
pub(super) use self::draft::{draft, refresh};
pub use self::land::{Sources, land};
use crate::config::{OtherPlace, OuterPath};
use crate::git::{Mode, RepoPath};
use crate::merge;
use crate::os::files;
use crate::project::Project;
use crate::run::trust;
use crate::util::error::{AtPath, Error, Kind, Result};

/// A file's mode and bytes, or `None` where there is no file.
type Version = Option<(Mode, Vec<u8>)>;

/// One `[[folder]]` of the config.
#[derive(Clone)]
pub struct Folder<'a> {
    project: &'a Project,
    entry: &'a OtherPlace,
    /// Where it really is.
    pub root: PathBuf,
    /// The name of its drafts' folder, its lock and its intent. It stays the same when the repository moves.
    key: String,
}

impl<'a> Folder<'a> {
    /// Lists the folders, trusted or not. While the config is broken there are none.
    pub fn all(project: &'a Project) -> Result<Vec<Self>> {
        let of = |entry: &'a OtherPlace| {
            let (text, place) = (entry.path.to_string(), entry.path.seen_from(&project.shared.root));
            let digest = project.repo.objects.hash(text.as_bytes())?.short();
            let key = format!("{}-{}", files::name_of(text.as_ref()).trim_start_matches(['.', '~']), &digest[..6]);
            Ok(Self { project, entry, root: files::resolve(&place), key })
        };
        project.config().into_iter().flat_map(|config| &config.folder).map(of).collect()
    }

    /// Finds the innermost folder that holds a resolved path, and the path in it. The repository and its worktrees are
    /// no part of any.
    pub fn holding(project: &'a Project, file: &Path) -> Result<Option<(Self, RepoPath)>> {
        let found =
            Self::all(project)?.into_iter().filter_map(|it| RepoPath::within(&it.root, file).map(|path| (it, path)));
        let found = found.min_by_key(|(_, path)| path.as_ref().len());
        Ok(if found.is_some() && is_of_repository(project, file)? { None } else { found })
    }

    /// Finds the folder that a name leads into, from the current folder or else from the shared tree.
    fn named(project: &'a Project, name: &Path) -> Result<Option<(Self, RepoPath)>> {
        let name = files::expand_home(name);
        for start in [&project.folder, &project.shared.root] {
            let (given, real) = (files::normalize(&start.join(&name)), files::resolve(&start.join(&name)));
            if let Some(found) = Self::holding(project, &real)? {
                return Ok(Some(found));
            }
            let starts_inside = |folder: &Self| {
                given.starts_with(&folder.root) || given.starts_with(folder.path().seen_from(&project.shared.root))
            };
            let all = Self::all(project)?;
            if all.is_empty() || given.starts_with(&project.repo.here.root) || given.starts_with(&project.shared.root) {
                break;
            }
            let is_outside = !is_of_repository(project, &given)?;
            if let Some(folder) = all.into_iter().find(starts_inside).filter(|_| is_outside) {
                return Err(folder.way_out(&given));
            }
        }
        Ok(None)
    }

    /// Returns its path as the config has it.
    pub fn path(&self) -> &'a OuterPath {
        &self.entry.path
    }

    /// Returns the name of one of its files for messages.
    pub fn name_of(&self, path: &RepoPath) -> RepoPath {
        RepoPath::from(self.path().to_string()).join(path)
    }

    /// Looks up how one of its files merges.
    pub fn merged_file(&self, path: &RepoPath) -> merge::File<'a> {
        merge::File::in_folder(self.project, self.path(), path)
    }

    /// Fails unless the user has trusted it.
    pub fn require_trusted(&self) -> Result<()> {
        trust::require_place(self.entry, &trust::trusted(self.project)?.folders)
    }

    /// Fails unless its files may be read and written.
    fn require_usable(&self) -> Result<()> {
        self.require_trusted()?;
        // A link there would be anyone's to change who can land a commit.
        if is_of_repository(self.project, &self.path().seen_from(&self.project.shared.root))? {
            return Err(Error::new(Kind::Config, format!("the folder {} lies in this repository", self.path()))
                .hint("take its [[folder]] entry out of .tabs.toml, and commit its files"));
        }
        if self.root.is_dir() {
            return Ok(());
        }
        Err(Error::new(Kind::NotFound, format!("{} is no folder", self.root.display()))
            .hint("make it or mount it, and try again"))
    }

    fn way_out(&self, file: &Path) -> Error {
        Error::refused(format!("{} is no plain file in {}", file.display(), self.path()))
            .hint("tabs follows no link out of a folder, and leaves `.git` alone")
    }

    /// Reads a file below `top`, which is the folder or holds copies of its files. It follows no link.
    fn read_below(&self, top: &Path, path: &RepoPath) -> Result<Version> {
        let file = path.on_disk(top);
        let found = files::stat(&file)?;
        let mode = found.as_ref().and_then(Mode::of).filter(|mode| mode.is_regular());
        let is_in_repository = top == self.root && is_of_repository(self.project, &file)?;
        if !path.is_trackable()
            || path.non_dir_ancestor(top)?.is_some()
            || mode.is_some() != found.is_some()
            || is_in_repository
        {
            return Err(self.way_out(&file));
        }
        let limit = self.project.snapshot_config().max_file_mb;
        if found.is_some_and(|found| found.len() > limit.saturating_mul(1 << 20)) {
            return Err(Error::refused(format!(
                "{} is larger than {limit} MB, so no snapshot could hold it",
                file.display()
            ))
            .hint("raise snapshot.max_file_mb in .tabs.toml"));
        }
        mode.map(|mode| Ok((mode, std::fs::read(&file).at("read", &file)?))).transpose()
    }

    /// Reads one of its files.
    pub fn read(&self, path: &RepoPath) -> Result<Version> {
        self.read_below(&self.root, path)
    }
}

fn is_of_repository(project: &Project, file: &Path) -> Result<bool> {
    Ok([&project.shared.root, &project.repo.common_dir, &project.worktrees()?]
        .iter()
        .any(|root| file.starts_with(root)))
}

fn bytes(version: &Version) -> Option<&[u8]> {
    version.as_ref().map(|(_, bytes)| bytes.as_slice())
}
