//! A tab's folder in the shared tree, `data/tabs/<id>/`.

use std::path::{Path, PathBuf};

use crate::os::{self, files};
use crate::project::Project;
use crate::store::name::TabId;
use crate::util::error::{Error, Result};
use crate::util::time::{Span, Timestamp};

const README: &str = "\
# Sidecar of tab {id}

This folder belongs to one tab, and git ignores it. Other tabs leave it alone.

| Path | Holds |
|---|---|
| `drafts/` | Files to land. `tabs promote -m MSG drafts/a/b` lands one as `a/b`. |
| `scan-outputs/` | Generated results. `tabs promote -m MSG scan-outputs/x:DEST` lands one. |
| `ledger-preview/` | Previews of ledger entries. |
| `scratch/` | Throwaway files (`TABS_SCRATCH`), removed when the tab ends. |
| `step-claims.json` | The step numbers that this tab holds. `tabs` writes it. |
";

const NO_STEPS: &str = "{\"version\":1,\"steps\":{}}\n";

/// Lists what the folder held before a tab took it over, with a NUL after each name.
const ADOPTED: &str = ".tabs-adopted";

/// A tab's folder in the shared tree, which holds its drafts and scratch files.
pub struct Sidecar {
    pub root: PathBuf,
}

impl Sidecar {
    /// Returns the sidecar of the tab with this id, whether or not the folder exists.
    pub fn of(project: &Project, id: &TabId) -> Self {
        Self { root: files::resolve(&project.sidecars()).join(id.as_str()) }
    }

    /// Lists the folders under `data/tabs`. A link there may lead anywhere, so behind one only those that `tabs` set up
    /// count.
    pub fn all(project: &Project) -> Result<Vec<Self>> {
        let is_linked = is_behind_link(project);
        let all = files::list(&project.sidecars())?.into_iter().map(|root| Self { root });
        Ok(all.filter(|sidecar| !is_linked || sidecar.is_set_up()).collect())
    }

    fn readme(&self) -> String {
        README.replace("{id}", &files::name_of(&self.root))
    }

    fn is_set_up(&self) -> bool {
        let heading = self.readme().lines().next().unwrap_or_default().to_owned();
        self.root.join(ADOPTED).is_file()
            || files::read_text(&self.root.join("README.md"))
                .is_ok_and(|text| text.is_some_and(|text| text.starts_with(&heading)))
    }

    /// Finds a link on the way to the sidecars that leads nowhere, as when a disk is not mounted.
    pub fn broken_link(project: &Project) -> Option<PathBuf> {
        let sidecars = project.sidecars();
        sidecars.ancestors().take(2).find(|path| path.is_symlink() && !path.exists()).map(Path::to_owned)
    }

    /// Lists the paths in the sidecar that were there before the tab, and so are not the tab's to delete.
    pub fn adopted(&self, entered: Timestamp) -> Result<Vec<PathBuf>> {
        if let Some(list) = files::read(&self.root.join(ADOPTED))? {
            let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
            return Ok(names.map(|name| os::path_from_bytes(name).to_path_buf()).collect());
        }
        // Release 0.2.0 took folders over without a list. The file system's clock may lag a little.
        let readme = self.root.join("README.md");
        // A tab whose record was rebuilt is younger than the sidecar that `tabs` made for it.
        let set_up = [born(&readme), modified(&readme)].into_iter().flatten().filter(|_| self.is_set_up());
        let start = set_up.fold(entered, Timestamp::min);
        let is_early = |time: Option<Timestamp>| time.is_some_and(|time| time.after(Span::seconds(2)) < start);
        let older = if is_early(born(&self.root)) {
            files::list(&self.root)?
                .into_iter()
                .filter(|path| is_early(born(path)) || is_early(modified(path)))
                .collect()
        } else if born(&self.root).is_none_or(|born| modified(&readme).is_some_and(|written| written < born)) {
            // A copy, or a move to another disk, resets birth times and keeps modification times.
            let all = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter().flatten();
            all.map(walkdir::DirEntry::into_path).filter(|path| is_early(modified(path))).collect()
        } else {
            Vec::new()
        };
        Ok(older.iter().filter_map(|path| path.strip_prefix(&self.root).ok().map(Path::to_owned)).collect())
    }

    /// Notes what a folder that `tabs` did not make holds, before anything is added to it.
    fn adopt(&self, project: &Project) -> Result<()> {
        let Some(found) = files::stat(&self.root)? else { return Ok(()) };
        let refuse =
            |why: &str| Err(Error::refused(format!("{} {why}", self.root.display())).hint("choose another id"));
        if !found.is_dir() {
            return refuse("is a link or a file, so it cannot be a sidecar");
        }
        if self.is_set_up() {
            return Ok(());
        }
        let mut names = files::list(&self.root)?;
        // An `enter` that was killed has written only `.gitignore`, or the temporary file for that.
        names.retain(|path| {
            let holds = |contents: &[&[u8]]| std::fs::read(path).is_ok_and(|bytes| contents.contains(&&bytes[..]));
            let is_temporary = files::name_of(path).starts_with(files::TEMPORARY);
            !(path.ends_with(".gitignore") && holds(&[b"*\n"]) || is_temporary && holds(&[b"", b"*\n"]))
        });
        if names.is_empty() {
            return Ok(());
        }
        if is_behind_link(project) {
            return refuse("is outside the shared tree, and holds files that tabs did not put there");
        }
        let names = names.iter().filter_map(|path| path.file_name());
        let list: Vec<u8> = names.flat_map(|name| [os::path_bytes(name.as_ref()), b"\0"].concat()).collect();
        files::write_flushed(&self.root.join(ADOPTED), list)
    }

    /// Returns the folder of the drafts, which are files to land.
    pub fn drafts(&self) -> PathBuf {
        self.root.join("drafts")
    }

    /// Returns the folder of the drafts of each `[[folder]]`.
    pub fn folder_drafts(&self) -> PathBuf {
        self.root.join("folders")
    }

    /// Returns the folder of the versions that those drafts started from.
    pub fn folder_bases(&self) -> PathBuf {
        self.root.join(".folder-bases")
    }

    /// Returns the folder for generated results.
    pub fn scan_outputs(&self) -> PathBuf {
        self.root.join("scan-outputs")
    }

    /// Returns the folder for throwaway files, which `TABS_SCRATCH` names.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// Returns the file that lists the step numbers which the tab holds.
    pub fn step_claims(&self) -> PathBuf {
        self.root.join("step-claims.json")
    }

    /// Puts an empty `step-claims.json` where that is missing. Claims write only to one that exists.
    pub fn restore_step_claims(&self) -> Result<()> {
        let is_missing = !self.root.is_symlink() && self.is_set_up() && files::stat(&self.step_claims())?.is_none();
        if is_missing { files::write(&self.step_claims(), NO_STEPS) } else { Ok(()) }
    }

    /// Creates the sidecar's files and folders. It adds what is missing and replaces nothing.
    pub fn create(&self, project: &Project) -> Result<()> {
        self.adopt(project)?;
        // Its own ignore file hides just this folder, so a repository may track others beside it.
        let ignore = self.root.join(".gitignore");
        let contents =
            [(&ignore, "*\n"), (&self.root.join("README.md"), &self.readme()), (&self.step_claims(), NO_STEPS)];
        for (path, content) in contents {
            if files::stat(path)?.is_none() {
                files::write(path, content)?;
            }
        }
        [self.drafts(), self.scan_outputs(), self.root.join("ledger-preview")]
            .iter()
            .try_for_each(|folder| files::make_folder(folder))
    }
}

fn is_behind_link(project: &Project) -> bool {
    project.sidecars().ancestors().take(2).any(Path::is_symlink)
}

/// Returns when a file was created, where the file system records that.
fn born(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().and_then(|found| found.created()).ok().map(Timestamp::from)
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().and_then(|found| found.modified()).ok().map(Timestamp::from)
}
