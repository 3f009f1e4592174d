//! Finds what a clean filter keeps out of git, such as a notebook's outputs. It exists only in the working file.

use gix::bstr::ByteSlice;

use super::{Entry, Mode, Objects, Oid, Repo, RepoPath, Worktree};
use crate::os::files;
use crate::util::error::Result;

impl Repo {
    /// Lists those of the files that would come back shorter from a commit or a stash.
    pub fn stripped_by_filters(&self, tree: &Worktree, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        // Line ends and expanded keywords may come back differently, and are no work.
        let length = |content: Vec<u8>| content.lines().map(|line| line.len() + 1).sum::<usize>();
        let mut stripped: Vec<RepoPath> = Vec::new();
        for (path, _) in filtered(tree, paths, &self.own_filters())? {
            let file = path.on_disk(&tree.root);
            let returns = tree.smudged(tree.clean_blob(&file, path, true)?, path)?;
            if length(returns) < length(Objects::raw_content(&file, Mode::File)?) {
                stripped.push(path.clone());
            }
        }
        Ok(stripped)
    }

    /// Lists the tracked files that hold more than `commit` does, under a filter that gives nothing back. It runs no
    /// filter.
    pub fn longer_than_committed(&self, tree: &Worktree, commit: Oid) -> Result<Vec<RepoPath>> {
        let drivers = self.one_way_filters();
        if drivers.is_empty() {
            return Ok(Vec::new());
        }
        let (tracked, top) = (tree.tracked(&RepoPath::default())?, self.objects.tree_of(commit)?);
        let mut longer: Vec<RepoPath> = Vec::new();
        for (path, size) in filtered(tree, &tracked, &drivers)? {
            let holds_all = |entry: Entry| self.gix.find_header(entry.id.0).is_ok_and(|blob| blob.size() >= size);
            longer.extend((!self.objects.entry(top, path)?.is_some_and(holds_all)).then(|| path.clone()));
        }
        Ok(longer)
    }

    /// Lists the filters that clean and do not smudge.
    pub fn one_way_filters(&self) -> Vec<String> {
        let is_one_way = |name: &String| {
            let does_nothing = |key: &str| {
                self.config(&format!("filter.{name}.{key}")).is_none_or(|command| matches!(command.trim(), "" | "cat"))
            };
            does_nothing("smudge") && does_nothing("process") && !does_nothing("clean")
        };
        self.own_filters().into_iter().filter(is_one_way).collect()
    }
}

/// Lists the files among `paths` that go through one of the drivers, with their sizes.
fn filtered<'a>(tree: &Worktree, paths: &'a [RepoPath], drivers: &[String]) -> Result<Vec<(&'a RepoPath, u64)>> {
    if drivers.is_empty() {
        return Ok(Vec::new());
    }
    let mut found: Vec<(&RepoPath, u64)> = Vec::new();
    for (path, driver) in paths.iter().zip(tree.attributes(paths, "filter")?) {
        if drivers.contains(&driver) && path.non_dir_ancestor(&tree.root)?.is_none() {
            let file = files::stat(&path.on_disk(&tree.root))?.filter(|found| found.is_file());
            found.extend(file.map(|file| (path, file.len())));
        }
    }
    Ok(found)
}
