//! Knows when each version of a file was written, for the strategy `newest`.
//!
//! Git keeps no file times, so a version's time is noted when a tab offers it, under the id of its content. A version
//! that nobody has noted, as one that was pulled, goes by the commit that brought it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{File, Method};
use crate::git::{Commit, Oid, RepoPath, Worktree};
use crate::project::Project;
use crate::store::Versioned;
use crate::store::journal::Rolling;
use crate::store::name::TabId;
use crate::tab::{Base, Tab};
use crate::util::error::{AtPath, Error, Result};
use crate::util::text;
use crate::util::time::{Span, Timestamp};

/// When a version was written, and by whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub time: Timestamp,
    pub tab: Option<TabId>,
    /// The author and the commit, for a version that was not noted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<(String, Oid)>,
}

#[derive(Serialize, Deserialize)]
struct Note {
    path: RepoPath,
    id: Oid,
    #[serde(flatten)]
    written: Written,
}

impl Versioned for Note {}

impl Written {
    /// Describes a version that is written just now.
    pub fn now(tab: Option<&TabId>) -> Self {
        Self { time: Timestamp::now(), tab: tab.cloned(), commit: None }
    }

    /// Goes by a file's time. One in the future counts as now, or no later version could land.
    pub fn of_file(file: &Path, tab: Option<&TabId>) -> Self {
        let (now, modified) = (Self::now(tab), file.symlink_metadata().and_then(|found| found.modified()));
        Self { time: modified.map_or(now.time, Timestamp::from).min(now.time), ..now }
    }

    /// Makes the refusal for an earlier version of this file.
    pub fn refusal(&self, path: &RepoPath) -> Error {
        Error::refused(format!("a later version of {path} has landed: {self}"))
            .hint("write the file anew, or drop your version with `tabs sync`; to land it all the same, name it with --overwrite")
            .fact("paths", [path])
            .fact("tab", &self.tab)
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.tab, &self.commit) {
            (Some(tab), _) => write!(f, "tab {tab} wrote it at {}", self.time),
            (_, Some((author, id))) => {
                write!(f, "{} committed it as {} at {}", text::one_line(author), id.short(), self.time)
            }
            _ => write!(f, "it was written at {}", self.time),
        }
    }
}

impl File<'_> {
    fn journal(&self) -> Rolling<'_> {
        Rolling { state: &self.project.state, path: self.project.state.written() }
    }

    /// Tells whether the later version of this file wins.
    pub fn goes_by_time(&self) -> bool {
        self.method == Some(Method::Newest)
    }

    /// Notes when the version with this id was written, if that matters for this file.
    pub fn note(&self, id: Oid, written: Written) -> Result<()> {
        if self.goes_by_time() { self.journal().append(&Note { path: self.path.clone(), id, written }) } else { Ok(()) }
    }

    fn notes(&self, ids: &[Oid]) -> Result<Vec<Written>> {
        let notes = self.journal().read::<Note>()?.into_iter();
        Ok(notes.filter(|note| note.path == self.path && ids.contains(&note.id)).map(|note| note.written).collect())
    }

    /// Finds when a version with one of these ids was last written.
    pub fn written(&self, ids: &[Oid]) -> Result<Option<Written>> {
        let noted = self.notes(ids)?.into_iter().max_by_key(|written| written.time);
        if noted.is_some() || !self.is_in_tree {
            return Ok(noted);
        }
        let found = self.project.repo.introduction(&self.path, ids)?;
        Ok(found.map(|it| Written { time: it.time.into(), tab: None, commit: Some((it.author, it.commit)) }))
    }

    /// Returns how our version was written if that is the later one, and `None` within if theirs is.
    pub(super) fn later_than(&self, ours: &[u8], theirs: &[u8]) -> Result<Option<Option<Written>>> {
        let objects = &self.project.repo.objects;
        let of = |content: &[u8]| {
            // A checkout may have given it other line ends.
            let plain = String::from_utf8_lossy(content).replace("\r\n", "\n");
            self.written(&[objects.hash(content)?, objects.hash(plain.as_bytes())?])
        };
        Ok(of(ours)?.zip(of(theirs)?).map(|(ours, theirs)| (ours.time > theirs.time).then_some(ours)))
    }
}

/// Notes the versions in a tab's own commits. All of a file's get the time of the last, so they land or go together.
pub fn note_commits(project: &Project, tab: &Tab, base: &Base) -> Result<()> {
    let objects = &project.repo.objects;
    let Some(fork) = super::has_strategies(project).then(|| base.fork_point(project)).transpose()?.flatten() else {
        return Ok(());
    };
    for change in objects.diff(objects.tree_of(fork)?, objects.tree_of(base.head)?)? {
        let file = File::in_tree(project, &change.path);
        let Some(last) = change.new.filter(|_| file.goes_by_time()) else { continue };
        let at = |commit: &Oid| Ok((*commit, objects.entry(objects.tree_of(*commit)?, &change.path)?));
        let versions: Vec<_> = base.own.iter().map(at).collect::<Result<_>>()?;
        // A rebase renews both the file's time and the commit's, so an earlier note stands.
        let noted = file.notes(&[last.id])?.into_iter().rfind(|written| written.tab.as_ref() == Some(&tab.id));
        let mut written =
            noted.unwrap_or_else(|| Written::of_file(&change.path.on_disk(&tab.folder(project)), Some(&tab.id)));
        if let Some((commit, _)) = versions.iter().take_while(|(_, entry)| *entry == Some(last)).last() {
            // The reflog has the commit from before a rebase that git has made alone.
            let (commit, reflog) =
                (objects.commit(*commit)?, tab.tree(project).map(|it| project.repo.head_reflog(&it)));
            let earlier = reflog.transpose()?.into_iter().flatten().filter_map(|it| objects.commit(it.to).ok());
            let has_it =
                |it: &Commit| it.is_copy_of(&commit) && objects.entry(it.tree, &change.path).ok() == Some(Some(last));
            for id in earlier.filter(has_it).map(|it| it.id).chain([commit.id]) {
                written.time = written.time.min(Timestamp::from(objects.commit_time(id)?).after(Span::seconds(1)));
            }
        }
        let ids =
            versions.iter().filter_map(|(_, entry)| entry.filter(|entry| Some(*entry) != change.old)).map(|it| it.id);
        ids.collect::<std::collections::BTreeSet<Oid>>()
            .into_iter()
            .try_for_each(|id| file.note(id, written.clone()))?;
    }
    Ok(())
}

/// Notes the uncommitted versions of these files of a tree, both as they are and as git would store them.
pub fn note_files<'a>(
    project: &Project,
    tree: &Worktree,
    tab: Option<&TabId>,
    paths: impl IntoIterator<Item = &'a RepoPath>,
) -> Result<()> {
    for (file, on_disk) in by_time(project, tree, paths) {
        let ids = [project.repo.objects.hash_file(&on_disk)?, tree.clean_blob(&on_disk, &file.path, false)?];
        ids.into_iter().try_for_each(|id| file.note(id, Written::of_file(&on_disk, tab)))?;
    }
    Ok(())
}

/// Gives files that `tabs` has just put back the time at which their content was written. They would pass for new
/// otherwise.
pub fn restore_times<'a>(
    project: &Project,
    tree: &Worktree,
    paths: impl IntoIterator<Item = &'a RepoPath>,
) -> Result<()> {
    for (file, on_disk) in by_time(project, tree, paths) {
        let ids = [project.repo.objects.hash_file(&on_disk)?, tree.clean_blob(&on_disk, &file.path, false)?];
        if let Some(time) = file.notes(&ids)?.into_iter().map(|written| written.time).max() {
            let opened = std::fs::File::options().write(true).open(&on_disk);
            opened.and_then(|opened| opened.set_modified(time.into())).at("write", &on_disk)?;
        }
    }
    Ok(())
}

/// Picks the files of a tree that exist and go by time.
fn by_time<'a, 'b>(
    project: &'a Project,
    tree: &Worktree,
    paths: impl IntoIterator<Item = &'b RepoPath>,
) -> Vec<(File<'a>, PathBuf)> {
    let paths = paths.into_iter().filter(|_| super::has_strategies(project));
    let files = paths.map(|path| (File::in_tree(project, path), path.on_disk(&tree.root)));
    files.filter(|(file, on_disk)| file.goes_by_time() && on_disk.is_file() && !on_disk.is_symlink()).collect()
}
