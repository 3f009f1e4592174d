//! Lists the repositories in which this user has set `tabs` up, for `--all`.
//!
//! Each has a file of its own, so that no two commands ever write the same one.

use std::path::{Path, PathBuf};

use super::{Project, outside_nested};
use crate::git::Worktree;
use crate::os::{self, files};
use crate::store::StateDir;
use crate::util::error::Result;

/// Returns a folder that is the user's, and the list's folder in it.
fn folders() -> Option<(PathBuf, PathBuf)> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let (top, below) = named.map(|top| (top, "")).or_else(|| Some((std::env::home_dir()?, ".local/state")))?;
    Some((top.clone(), top.join(below).join("tabs/repositories")))
}

fn entry(project: &Project) -> Option<PathBuf> {
    Some(folders()?.1.join(project.repo.objects.hash(os::path_bytes(&project.shared.root)).ok()?.to_string()))
}

/// Adds a repository to the list. Where the home folder cannot be written, a later command tries again.
pub fn add(project: &Project) {
    if let Some(path) = entry(project).filter(|path| !path.exists()) {
        let _ = files::write_private(&path, os::path_bytes(&project.shared.root));
    }
}

/// Takes a repository off the list.
pub fn remove(project: &Project) -> Result<()> {
    entry(project).map_or(Ok(()), |path| files::remove(&path))?;
    folders().iter().for_each(|(top, list)| files::prune_empty(list, top));
    Ok(())
}

/// Lists the shared trees that are still there. With `prunes`, the others are taken off the list.
pub fn roots(prunes: bool) -> Result<Vec<PathBuf>> {
    // A repository inside a tab may be a sandboxed command's, with trusted commands of its own.
    let is_in_use = |root: &Path| {
        Worktree::at(root).is_some_and(|tree| StateDir::of(tree.common_dir()).root().exists())
            && outside_nested(root) == root
    };
    let mut roots = Vec::new();
    for path in folders().map_or(Ok(Vec::new()), |(_, folder)| files::list(&folder))? {
        let Some(bytes) = files::read(&path)? else { continue };
        match os::path_from_bytes(&bytes) {
            root if root.is_absolute() && is_in_use(root) => roots.push(root.to_path_buf()),
            _ if prunes => files::remove(&path)?,
            _ => {}
        }
    }
    roots.sort();
    roots.dedup();
    Ok(roots)
}
