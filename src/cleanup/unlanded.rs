//! Finds the work that exists only in a tab.

use std::collections::BTreeSet;

use crate::checkout;
use crate::git::{Branch, Expect, KnownRefs, Oid, RepoPath, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::promote::draft;
use crate::snapshot::{self, Cause};
use crate::store::LockName;
use crate::tab::{self, Base, FolderState, Sidecar, Tab, TabWorktree};
use crate::util::error::{Error, Result};
use crate::util::text;

/// The work that would be lost if a tab were removed.
#[derive(Default)]
pub struct Unlanded {
    /// One line for each kind of work, for people.
    pub reasons: Vec<String>,
    /// The tips of unlanded commits.
    pub tips: BTreeSet<Oid>,
    /// Some submodule holds commits that no remote has.
    pub in_submodules: bool,
    /// Where the tab's branch was when it was judged.
    pub branch_tip: Option<Oid>,
    /// Edited copies of the shared tree's ignored files. They cannot land, so they stop only gc.
    pub edited_copies: Vec<RepoPath>,
    /// Its worktree or sidecar is not where it should be.
    is_out_of_sight: bool,
}

impl Unlanded {
    /// Looks for a tab's unlanded work in its files, commits, drafts, parked snapshots and submodules.
    pub fn of(project: &Project, tab: &Tab) -> Result<Self> {
        let mut found = Self::default();
        let repo = &project.repo;
        // The branch is read before the files, so that a commit made in between keeps the branch.
        found.branch_tip = tab.branch.as_ref().map(|branch| repo.read_ref(&branch.full())).transpose()?.flatten();
        let checkout = TabWorktree::of(project, tab)?;
        found.note_files(project, tab, &checkout)?;
        let entry = checkout.entry;

        let head = entry.as_ref().map(|tree| repo.head_commit(tree)).transpose()?.flatten();
        for tip in found.branch_tip.into_iter().chain(head).collect::<BTreeSet<Oid>>() {
            let commits = Base::of(project, Some(tab), tip, project.shared_tip()?)?.own;
            if !commits.is_empty() && !has_landed(project, tab, tip)? {
                found.tips.insert(tip);
                found.note("unlanded commits", commits.iter().map(Oid::short));
            }
        }

        let put_aside = entry.as_ref().map(Worktree::autostash).transpose()?.flatten();
        found.tips.extend(put_aside);
        found.note("edits in an autostash", put_aside.iter().map(Oid::short));

        let root = tab.sidecar(project).root;
        found.note(
            "unpromoted files",
            draft::unlanded(project, tab)?.iter().filter_map(|file| RepoPath::within(&root, file)),
        );
        let parked = snapshot::list(project, Some(&tab.folder(project)))?
            .into_iter()
            .filter(|snapshot| snapshot.cause == Cause::Parked);
        found.note(
            "parked work",
            parked.filter(|snapshot| snapshot.tab.as_ref() == Some(&tab.id)).map(|snapshot| snapshot.id),
        );
        let unreadable = snapshot::perhaps_parked(project, &tab.folder(project))?;
        found.note("a snapshot that may hold parked work and needs `tabs doctor --fix`", unreadable);
        if let Some(tree) = &entry {
            // A tag may have been fetched or made here. So what only tags reach stops nothing, but is kept.
            found.in_submodules = !tree.submodules_with_commits_beyond(KnownRefs::Remotes)?.is_empty();
            let own = tree.submodules_with_commits_beyond(KnownRefs::RemotesAndTags)?;
            found.note("commits that only a submodule here has", own);
        }
        Ok(found)
    }

    fn note_files(&mut self, project: &Project, tab: &Tab, checkout: &TabWorktree) -> Result<()> {
        let link = Sidecar::broken_link(project);
        self.is_out_of_sight = link.is_some() || matches!(checkout.folder, FolderState::Missing | FolderState::Foreign);
        self.note("a sidecar behind a link that leads nowhere", link.iter().map(|link| link.display()));
        let Some(root) = &tab.worktree else { return Ok(()) };
        let nested = super::nested::worktrees_with_work(project, root)?;
        self.note("work in a nested worktree", nested.iter().filter_map(|inner| RepoPath::within(root, inner)));
        match (checkout.tree(), checkout.folder) {
            (Some(tree), _) if tree.git_dir.join("index").exists() => {
                let dirty = project.repo.fast_status(tree).dirty()?;
                self.note("uncommitted changes", dirty.into_iter().map(|dirty| dirty.path));
                self.reasons.extend(tree.unfinished().map(|command| format!("an unfinished {command}")));
                self.edited_copies = checkout::edited_copies(project, tree)?;
            }
            (Some(tree), _) => self.note("uncommitted changes", tab::changes_without_index(project, tree)?),
            (_, FolderState::Unlinked) => self.note(
                "files in a folder that git no longer knows",
                files::list(root)?.iter().map(|path| files::name_of(path)),
            ),
            (_, FolderState::Missing) => self.note("a worktree that cannot be found", [root.display()]),
            (_, FolderState::Foreign) => self.note("something else in its worktree's place", [root.display()]),
            _ => {}
        }
        Ok(())
    }

    /// Names a branch for each unlanded tip, to keep it after the tab has ended.
    pub fn kept_branches(&self, tab: &Tab) -> Vec<(Branch, Oid)> {
        self.tips
            .iter()
            .map(|tip| (Branch::under(tab::KEPT_BRANCHES, format!("{}-{}", tab.id, tip.short())), *tip))
            .collect()
    }

    /// Creates the [`Self::kept_branches`], and waits until they and the shared branch are on the disk.
    pub fn keep_commits(&self, project: &Project, tab: &Tab) -> Result<()> {
        for (branch, tip) in self.kept_branches(tab) {
            let lock = project.lock(LockName::Worktrees)?;
            project.repo.swap_branch(&lock, &project.shared, &branch, Expect::Absent, Some(tip), "tabs: leave")?;
            project.repo.flush_branch(&branch)?;
        }
        project.repo.flush_branch(&project.shared_branch()?)
    }

    /// Refuses if there is unlanded work, unless `force` is set.
    pub fn require_none(self, tab: &Tab, force: bool) -> Result<Self> {
        if force || self.reasons.is_empty() {
            return Ok(self);
        }
        let choice = match self.is_out_of_sight {
            true => "mount its folder or move it back, or leave without it",
            false => "commit it and run `tabs promote`, or keep it in a snapshot and leave",
        };
        Err(Error::refused(format!("tab {} has work that would be lost: {}", tab.id, self.reasons.join("; ")))
            .hint(format!("{choice}: tabs --tab {} leave --force", tab.id))
            .fact("unlanded", &self.reasons))
    }

    /// Adds a reason of the form "what (items)", unless there are no items.
    pub fn note(&mut self, what: &str, items: impl IntoIterator<Item = impl std::fmt::Display>) {
        let list = text::some_of(items);
        self.reasons.extend((!list.is_empty()).then(|| format!("{what} ({list})")));
    }
}

/// Tells whether the changes up to `head` reached the shared branch by a squash or a rebase elsewhere.
fn has_landed(project: &Project, tab: &Tab, head: Oid) -> Result<bool> {
    const SEARCHED: usize = 2_000;
    let objects = &project.repo.objects;
    let tip = project.shared_tip()?;
    let Some(fork) = tab.fork_point(project, head, tip)? else { return Ok(false) };
    let (base, theirs) = (objects.tree_of(fork)?, objects.tree_of(head)?);
    let changes = objects.diff(base, theirs)?;
    let Some(first) = changes.first() else { return Ok(false) };
    let contains = |ours: Oid| -> Result<bool> {
        let merged = objects.merge_trees(&project.shared, base, ours, theirs)?;
        if !merged.conflicts.is_empty() || merged.tree != ours {
            return Ok(false);
        }
        // A custom driver, such as `merge=ours`, also changes nothing when it drops the tab's side.
        for change in &changes {
            if objects.entry(ours, &change.path)? != change.new
                && !["unspecified", "set", "text", "union"]
                    .contains(&&*project.shared.attribute(&change.path, "merge")?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    };
    if contains(objects.tree_of(tip)?)? {
        return Ok(true);
    }
    // Later commits may have changed those lines again, so also try each commit that touched them.
    for id in objects.range(tip, &[fork])?.into_iter().rev().take(SEARCHED) {
        let commit = objects.commit(id)?;
        let before = commit.parents.first().map_or(Ok(objects.empty_tree()), |parent| objects.tree_of(*parent))?;
        if objects.entry(before, &first.path)? != objects.entry(commit.tree, &first.path)? && contains(commit.tree)? {
            return Ok(true);
        }
    }
    Ok(false)
}
