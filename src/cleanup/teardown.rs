//! Takes a tab down. Each step can be repeated, and the record goes last, so a crash loses nothing.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::saving::{self, SavedTab};
use super::unlanded::Unlanded;
use super::{WithWork, trash};
use crate::claim::{self, Holdings};
use crate::forge::PullState;
use crate::git::{Branch, Expect, Oid, RepoPath};
use crate::linked::{InRepo, LinkedTab};
use crate::operation::{BranchMove, Initiator, Operation, Reversal};
use crate::os::{access, failpoint, files};
use crate::project::Project;
use crate::promote::review;
use crate::run::trust;
use crate::snapshot::Skipped;
use crate::snapshot::change::Position;
use crate::store::LockName;
use crate::store::name::TabId;
use crate::tab::stack::{self, Fate};
use crate::tab::{self, FolderState, Tab, TabWorktree};
use crate::util::error::Result;
use crate::util::{notice, text};

/// What became of a tab that has ended.
#[derive(Serialize)]
pub struct Ended {
    pub id: TabId,
    pub snapshot: String,
    pub kept_branches: Vec<Branch>,
    /// The worktree and the branch that were the user's, and stay.
    pub own_worktree: Option<PathBuf>,
    pub own_branch: Option<Branch>,
    /// Where commits that have not landed are to be found.
    pub pending: Vec<String>,
    /// Where the git folders of submodules with commits of their own went.
    pub kept_submodules: Option<PathBuf>,
    /// Folders that stay, since they hold something that is not the tab's, is unsaved, or could not be deleted.
    pub kept_folders: Vec<PathBuf>,
    /// Edited copies of the shared tree's ignored files, which are now in the snapshot alone.
    pub edited_copies: Vec<RepoPath>,
    /// Repositories in the worktree that held work, which is now in the snapshot alone.
    pub nested_repositories: Vec<RepoPath>,
    /// What was deleted though the snapshot does not hold it.
    pub unsaved: Vec<Skipped>,
    /// What happened to its processes and tracked resources.
    #[serde(rename = "deeds")]
    pub actions: Vec<super::CleanupAction>,
    /// What became of its linked tabs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<Ended>>,
}

/// What is needed to bring an ended tab back.
#[derive(Serialize, Deserialize)]
pub struct Departure {
    pub tab: Tab,
    /// Where its worktree's `HEAD` was, which need not be on the tab's branch.
    pub position: Option<Position>,
    pub branch_tip: Option<Oid>,
    pub kept_branches: Vec<(Branch, Oid)>,
    pub snapshot: String,
    pub claims: Holdings,
    pub was_forced: bool,
    /// The branch that its stack was for.
    #[serde(default)]
    pub last_target: Option<Branch>,
    /// Its unlanded commits that it wrote. The reflogs that tell this end with it.
    #[serde(default)]
    pub written: Vec<Oid>,
    /// Set if it was discarded. These commits are kept with the snapshot, instead of on these branches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discarded: Option<Vec<(Branch, Oid)>>,
    /// Set if a rebase of its branch had stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rebase: Option<StoppedRebase>,
}

/// What a tab had before a rebase that it never finished, besides its branch.
#[derive(Serialize, Deserialize)]
pub struct StoppedRebase {
    pub autostash: Option<Oid>,
}

impl Reversal for Departure {
    const KEY: &str = "departure";
}

impl Ended {
    /// Lists what the tab's user must be told, even with `--quiet`.
    pub fn warnings(&self) -> Vec<String> {
        let lists = [
            (
                format!("nested repositories with work of their own are in snapshot {}", self.snapshot),
                text::some_of(&self.nested_repositories),
            ),
            ("deleted without a snapshot".to_owned(), text::some_of(&self.unsaved)),
            ("left in place".to_owned(), text::some_of(self.kept_folders.iter().map(|path| path.display()))),
            (
                format!("edits to ignored files never reached the shared tree, and are in snapshot {}", self.snapshot),
                text::some_of(&self.edited_copies),
            ),
        ];
        let own = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(what, list)| format!("{what}: {list}"));
        let there = |repo: &InRepo<Self>| {
            Vec::from_iter(repo.result.warnings().iter().map(|it| format!("in {}, {it}", repo.path)))
        };
        own.chain(self.repos.iter().flat_map(there)).collect()
    }
}

/// Returns the tab as far as it is to be removed, which leaves out a worktree that the user has lent it.
pub fn to_remove(tab: &Tab) -> Tab {
    if tab.keeps_worktree {
        let (worktree, branch, base, landed, review) = Default::default();
        Tab { worktree, branch, base, landed, review, keeps_worktree: false, keeps_branch: false, ..tab.clone() }
    } else {
        tab.clone()
    }
}

/// Fails unless this process may remove the tab's folders and git's entry for it, which in a sandbox it may not.
pub fn require_access(project: &Project, tab: &Tab) -> Result<()> {
    let tab = &to_remove(tab);
    let entry = tab.entry(project)?.map(|entry| entry.git_dir);
    let folders = tab.worktree.iter().cloned().chain(entry).chain([tab.sidecar(project).root]);
    folders
        .filter(|folder| folder.exists())
        .try_for_each(|folder| folder.parent().map_or(Ok(()), access::require_writable))
}

/// Saves a tab's files, then removes its claims, folders, branch and record. The caller holds the tab's lock, has
/// located the tab, and has ended its processes.
pub fn remove(project: &Project, whole: &Tab, with_work: WithWork, initiator: &Initiator) -> Result<Ended> {
    let (tab, force, discards) = (&to_remove(whole), with_work.is_forced(), with_work == WithWork::Discard);
    require_access(project, tab)?;
    let torn_down = tear_down(project, tab, force)?;
    let repos = remove_linked(project, whole, with_work, initiator)?;
    let SavedTab { snapshot, unlanded, checkout, nested, worktree, sidecar } =
        saving::save(project, tab, with_work, torn_down)?;
    if !force && !unlanded.reasons.is_empty() {
        notice::warn(format!("the teardown left {}; see snapshot {}", unlanded.reasons.join("; "), snapshot.id));
    }
    let mut ended = Ended {
        id: tab.id.clone(),
        snapshot: snapshot.id,
        kept_branches: Vec::new(),
        own_worktree: whole.worktree.clone().filter(|_| whole.keeps_worktree),
        own_branch: whole.branch.clone().filter(|_| whole.keeps_branch || whole.keeps_worktree),
        pending: unlanded.pending.clone(),
        kept_submodules: None,
        kept_folders: tab.worktree.iter().filter(|_| checkout.folder == FolderState::Foreign).cloned().collect(),
        edited_copies: unlanded.edited_copies.clone(),
        nested_repositories: nested,
        unsaved: snapshot.skipped,
        actions: Vec::new(),
        repos,
    };
    let rebasing = checkout.entry.as_ref().filter(|entry| tab.branch.is_some() && entry.rebased_branch() == tab.branch);
    let departure = Departure {
        rebase: rebasing.map(|entry| entry.autostash().map(|autostash| StoppedRebase { autostash })).transpose()?,
        tab: tab.clone(),
        position: checkout.entry.as_ref().map(|entry| Position::of(project, entry)).transpose()?.flatten(),
        branch_tip: unlanded.branch_tip,
        kept_branches: if discards { Vec::new() } else { unlanded.kept_branches(tab) },
        discarded: discards.then(|| unlanded.kept_branches(tab)),
        snapshot: ended.snapshot.clone(),
        claims: claim::note_held(project, &tab.id)?,
        was_forced: force,
        last_target: Some(tab.last_target(project)?),
        written: unlanded.written.clone(),
    };
    // After a kill the worktree may be gone, and only the first attempt has saved it.
    let noted = project.state.departures().join(tab.id.key());
    let is_emptied = tab.worktree.is_some() && checkout.folder == FolderState::Absent;
    let first = files::read_json::<Departure>(&noted).ok().flatten();
    let departure = first.filter(|first| is_emptied && first.tab.entered == tab.entered).unwrap_or(departure);
    ended.snapshot.clone_from(&departure.snapshot);
    ended.kept_branches = departure.kept_branches.iter().map(|(branch, _)| branch.clone()).collect();
    files::write_json(&noted, &departure)?;
    pass_on_children(project, whole, force)?;
    claim::release_all(project, tab)?;
    if whole.keeps_worktree {
        whole.entry(project)?.filter(tab::is_tabs_worktree).map_or(Ok(()), |entry| entry.unlock())?;
    }
    remove_entry_and_branch(project, tab, &checkout, &unlanded, &mut ended)?;
    ended.kept_folders.extend(trash::delete(project, tab, worktree, &ended.snapshot)?);
    if let Some(root) = &tab.worktree {
        let _lock = project.lock(LockName::Worktrees)?;
        tab.remove_empty_home(project);
        ended.kept_folders.extend(tab.home().filter(|home| home != root && home.exists()).map(PathBuf::from));
    }
    failpoint::reach("leave.removed")?;
    ended.kept_folders.extend(sidecar.delete()?);
    files::prune_empty(&project.sidecars(), &project.shared.root);
    crate::run::tracked::forget_scratch(project, &tab.id)?;
    Tab::forget(project, &tab.id)?;
    let summary = format!("ended; its last files are in snapshot {}", ended.snapshot);
    let mut operation =
        Operation::new(Some(&tab.id), "leave", [vec![summary], ended.warnings()].concat().join("; ")).by(initiator);
    let deleted = tab.branch.clone().filter(|branch| !tab.keeps_branch && !ended.kept_branches.contains(branch));
    operation.refs.extend(deleted.map(|branch| BranchMove { branch, before: departure.branch_tip, after: None }));
    let kept = departure.kept_branches.iter().cloned();
    operation.refs.extend(kept.map(|(branch, tip)| BranchMove { branch, before: None, after: Some(tip) }));
    operation.snapshot = Some(ended.snapshot.clone());
    operation.reversed_by(&departure).record(project);
    files::remove(&noted)?;
    notice::or_warn("its branch stays on the remote", review::delete_merged_branch(project, whole));
    Ok(ended)
}

/// Ends the tab's linked tabs. They go before its own worktree, which may hold theirs.
fn remove_linked(
    project: &Project,
    tab: &Tab,
    with_work: WithWork,
    initiator: &Initiator,
) -> Result<Vec<InRepo<Ended>>> {
    let force = with_work.is_forced();
    let all = match LinkedTab::all(project, tab) {
        all if force => notice::or_warn("its worktrees of other repositories stay", all).unwrap_or_default(),
        all => all?,
    };
    // A refusal must come before the first of them is gone.
    if !all.is_empty() {
        saving::require_savable(project, &to_remove(tab), force)?;
        all.iter().skip(1).try_for_each(|it| it.within(saving::require_savable(&it.project, &it.tab, force)))?;
    }
    all.iter().map(|linked| linked.result(super::leave_for(&linked.project, &tab.id, with_work, initiator))).collect()
}

/// Gives the tabs that are stacked on this one another target. They stay on its branch on the remote while that waits
/// to be merged.
fn pass_on_children(project: &Project, tab: &Tab, force: bool) -> Result<()> {
    if !tab.has_children {
        return Ok(());
    }
    let (head, tip) = (tab.branch_tip(project)?, tab.target_tip(project)?);
    let is_pushed = tab.review.as_ref().is_some_and(|review| review.seen == head && review.read_only_ref.is_none());
    let fate = match head.map_or(Ok(true), |head| tab.has_passed_on_all(project, head, true))? {
        true => Fate::Landed(tip),
        false if is_pushed && !force && tab.pull_request_if(PullState::Closed).is_none() => Fate::Pushed,
        false if tab.keeps_branch || tab.keeps_worktree => Fate::Kept,
        false => Fate::Abandoned,
    };
    stack::pass_on_children(project, tab, head, fate)
}

/// Runs `worktree.teardown`. Returns false if there is nothing to run.
fn tear_down(project: &Project, tab: &Tab, force: bool) -> Result<bool> {
    let run = || {
        let checkout = TabWorktree::of(project, tab)?;
        let Some(tree) = checkout.tree() else { return Ok(false) };
        if trust::trusted(project)?.teardown.is_empty() {
            return Ok(false);
        }
        if !force {
            // The tab's processes may have written as they ended, and the teardown may delete anything.
            Unlanded::of(project, tab)?.require_none(tab, false)?;
        }
        crate::run::setup::tear_down(project, tree, &tab.environment(project)).map(|()| true)
    };
    if force { Ok(notice::or_warn("the teardown did not finish", run()).unwrap_or(true)) } else { run() }
}

fn remove_entry_and_branch(
    project: &Project,
    tab: &Tab,
    checkout: &TabWorktree,
    unlanded: &Unlanded,
    ended: &mut Ended,
) -> Result<()> {
    let Some(branch) = &tab.branch else { return Ok(()) };
    let repo = &project.repo;
    let lock = project.lock(LockName::Worktrees)?;
    if let Some(entry) = &checkout.entry {
        if unlanded.in_submodules {
            let kept = project.state.kept_submodules().join(format!("{}-{}", tab.id, ended.snapshot));
            entry.move_submodule_git_dirs(&kept)?;
            ended.kept_submodules = Some(kept);
        }
        repo.delete_entry(entry)?;
    }
    // A commit made since the check keeps the branch, as does a checkout of it elsewhere.
    if let Some(tip) = unlanded.branch_tip.filter(|_| !tab.keeps_branch)
        && (repo.checkout_of(&project.shared, branch)?.is_some()
            || !repo.swap_branch(&lock, &project.shared, branch, Expect::At(tip), None, "tabs: leave")?)
    {
        ended.kept_branches.push(branch.clone());
    }
    Ok(())
}
