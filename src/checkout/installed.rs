//! Runs `worktree.prepare` in a spare, and later moves what that has made into a tab.
//!
//! The files wait beside the spare's checkout, which so stays just as git wrote it. They are used only if the same commands
//! would make the same in the tab. Otherwise those run there.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{dependencies, included};
use crate::git::{self, Mode, Objects, Oid, PreparedCheckout, RepoPath, Worktree};
use crate::os::{self, files};
use crate::project::Project;
use crate::run::{setup, trust};
use crate::store::{self, Versioned};
use crate::util::error::{AtPath, Error, Result};

/// What `worktree.prepare` has made in one spare.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    commands: Vec<String>,
    /// The tree that they ran on.
    tree: Oid,
    /// A hash of the sizes and dates of the ignored files that were copied in first.
    included: Oid,
    /// The text files and links that name the folder in which they were made.
    naming_it: Vec<RepoPath>,
}

impl Versioned for Installed {}

fn document(spare: &PreparedCheckout) -> PathBuf {
    spare.untracked().with_file_name("installed.json")
}

/// Returns the end of the path in which the commands run. Unlike the whole path, no URL or JSON spells it otherwise.
fn place_name(spare: &PreparedCheckout) -> String {
    format!("{}/{}", files::name_of(&spare.folder), files::name_of(&spare.unfinished()))
}

impl Installed {
    /// Runs the trusted commands in a spare that has just been checked out at `commit`, and returns whether any ran.
    pub fn make(project: &Project, spare: &PreparedCheckout, commit: Oid) -> Result<bool> {
        let (commands, root) = (trust::trusted(project)?.prepare, spare.unfinished());
        // Only a tab gets its submodules, and the folders around a worktree that lies deeper.
        if commands.is_empty() || root.join(".gitmodules").exists() || project.worktree_subfolder()?.is_some() {
            return Ok(false);
        }
        let included = included::digest(project)?;
        included::copy_into(project, &root)?;
        let before = files::walk(&root)?.len();
        setup::prepare_ahead(&root, &commands)?;
        let has_added = files::walk(&root)?.len() > before;
        spare.set_untracked_aside(&project.repo)?;
        if !has_added {
            // What they have installed elsewhere may go by the folder's path, as Poetry's environments do.
            return Ok(true);
        }
        let (tree, naming_it) = (project.repo.objects.tree_of(commit)?, find_own_name(spare)?);
        store::write_cache(&document(spare), &Self { commands, tree, included, naming_it }).map(|()| true)
    }

    /// Reads what a spare has, if it has anything.
    pub fn of(spare: &PreparedCheckout) -> Option<Self> {
        store::read_cache(&document(spare))
    }

    /// Tells whether the trusted commands would make the same at `commit`.
    pub fn fits(&self, project: &Project, commit: Oid) -> Result<bool> {
        let objects = &project.repo.objects;
        Ok(self.commands == trust::trusted(project)?.prepare
            && objects.has(self.tree)
            && !objects
                .diff(self.tree, objects.tree_of(commit)?)?
                .iter()
                .any(|it| dependencies::depend_on(&self.commands, &it.path))
            && self.included == included::digest(project)?)
    }

    /// Moves the files into a tab's new worktree, which lies beside the spare. It is marked as prepared last, so after a
    /// kill the commands run there.
    pub fn move_into(&self, spare: &PreparedCheckout, tree: &Worktree) -> Result<()> {
        let root = spare.untracked();
        for path in &self.naming_it {
            let file = path.on_disk(&root);
            // A sandboxed command may have written the list, and must not have other files rewritten by it.
            let found =
                files::stat(&file)?.filter(|_| path.is_trackable() && matches!(path.non_dir_ancestor(&root), Ok(None)));
            let mode = found.as_ref().and_then(Mode::of).ok_or_else(|| Error::refused(format!("{path} is gone")))?;
            let content = Objects::raw_content(&file, mode)?.replace(place_name(spare), files::name_of(&tree.root));
            git::put_file(&file, mode, &content)?;
        }
        merge_folders(&root, &tree.root)?;
        included::note_copied(tree)?;
        setup::note_prepared(tree, &self.commands)
    }
}

/// Lists the files that must be rewritten when they move. It fails if there is one that would break.
fn find_own_name(spare: &PreparedCheckout) -> Result<Vec<RepoPath>> {
    let (root, own, place) = (spare.untracked(), files::name_of(&spare.folder), place_name(spare));
    let mut naming_it = Vec::new();
    // Python corrects the path in a compiled module as it loads it.
    for file in files::walk(&root)?.into_iter().filter(|file| file.extension().is_none_or(|it| it != "pyc")) {
        let (Some(path), Some(mode)) =
            (RepoPath::within(&root, &file), files::stat(&file)?.as_ref().and_then(Mode::of))
        else {
            continue;
        };
        let content = Objects::raw_content(&file, mode)?;
        let (all, whole) = (content.find_iter(&own).count(), content.find_iter(&place).count());
        let target = || os::path_from_bytes(&content);
        let leads_out = mode == Mode::Link
            && target().is_relative()
            && !files::normalize(&file.with_file_name(target())).starts_with(&root);
        if leads_out || all > 0 && (all != whole || content.contains(&0)) {
            return Err(Error::refused(format!("{path} would not work in another folder")));
        }
        naming_it.extend((all > 0).then_some(path));
    }
    Ok(naming_it)
}

/// Moves all that is in one folder into another, and replaces nothing.
fn merge_folders(from: &Path, to: &Path) -> Result<()> {
    for source in files::list(from)? {
        let place = to.join(source.file_name().unwrap_or_default());
        match files::stat(&place)? {
            None => files::rename(&source, &place).at("create", &place)?,
            Some(found) if found.is_dir() && !source.is_symlink() && source.is_dir() => merge_folders(&source, &place)?,
            Some(_) => return Err(Error::refused(format!("{} is tracked by now", place.display()))),
        }
    }
    Ok(())
}
