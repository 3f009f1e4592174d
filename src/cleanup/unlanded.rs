//! Finds the work that exists only in a tab.

use std::collections::BTreeSet;

use super::keeper::Keeper;
use crate::checkout;
use crate::git::{Branch, Expect, KnownRefs, Oid, RepoPath, Worktree};
use crate::os::files;
use crate::os::removal::Inventory;
use crate::project::Project;
use crate::promote::draft;
use crate::snapshot::{self, Cause, Snapshot};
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
    /// Commits that the tab wrote and that have not landed, but that another ref keeps. They stop only gc.
    pub pending: Vec<String>,
    /// Those of the unlanded commits that the tab wrote.
    pub written: Vec<Oid>,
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
        found.branch_tip = tab.branch_tip(project)?;
        let checkout = TabWorktree::of(project, tab)?;
        found.note_files(project, tab, &checkout)?;
        let entry = checkout.entry;

        let head = entry.as_ref().map(|tree| repo.head_commit(tree)).transpose()?.flatten();
        for tip in found.branch_tip.into_iter().chain(head).collect::<BTreeSet<Oid>>() {
            let commits = Base::of(project, Some(tab), tip, tab.target_tip(project)?)?.own;
            if !commits.is_empty() && !tab.has_landed(project, tip)? {
                found.note_commits(project, tab, tip, &commits)?;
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

    /// Notes the unlanded `commits` up to `tip`, unless something that outlasts the tab has them.
    fn note_commits(&mut self, project: &Project, tab: &Tab, tip: Oid, commits: &[Oid]) -> Result<()> {
        let (objects, written) = (&project.repo.objects, tab.written_commits(project)?);
        let is_written = |id: &Oid| objects.commit(*id).is_ok_and(|it| written.iter().any(|own| own.is_copy_of(&it)));
        let written: Vec<Oid> = commits.iter().copied().filter(is_written).collect();
        self.written.extend(&written);
        let Some(keeper) = Keeper::of(project, tab, tip)? else {
            self.tips.insert(tip);
            self.note("unlanded commits", commits.iter().map(Oid::short));
            return Ok(());
        };
        if !written.is_empty() {
            self.pending.push(format!("commits that have not landed, on {keeper}"));
            self.tips.extend(matches!(keeper, Keeper::Remote(_)).then_some(tip));
        }
        Ok(())
    }

    /// Lists what keeps a tab that nobody is there to decide about: all that stops `leave`, and what only the snapshot
    /// would hold afterwards.
    pub fn at_stake(mut self, project: &Project, tab: &Tab) -> Result<Vec<String>> {
        let edited = std::mem::take(&mut self.edited_copies);
        self.note("edits to ignored files that the shared tree lacks", edited);
        // This reads every folder, so it waits until nothing else keeps the tab.
        if let Some(root) = tab.worktree.as_deref().filter(|_| self.reasons.is_empty()) {
            let found = super::nested::with_work(&Inventory::take(root)?, &TabWorktree::of(project, tab)?);
            self.note("work in a nested repository", found.iter().filter_map(|inner| RepoPath::within(root, inner)));
        }
        Ok(self.reasons)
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

    /// Creates the [`Self::kept_branches`], or keeps their commits with a snapshot. It waits until those and the target
    /// are on the disk.
    pub fn keep_commits(&self, project: &Project, tab: &Tab, with: Option<&Snapshot>) -> Result<()> {
        for (branch, tip) in self.kept_branches(tab) {
            if let Some(snapshot) = with {
                snapshot::commits::keep(project, snapshot, tip)?;
                continue;
            }
            let lock = project.lock(LockName::Worktrees)?;
            project.repo.swap_branch(&lock, &project.shared, &branch, Expect::Absent, Some(tip), "tabs: leave")?;
            project.repo.flush_branch(&branch)?;
        }
        tab.branch.iter().filter(|_| tab.keeps_branch).try_for_each(|own| project.repo.flush_branch(own))?;
        project.repo.flush_branch(&tab.target_branch(project)?)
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
