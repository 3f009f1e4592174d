//! Takes a tab down. Each step can be repeated, and the record goes last, so a crash loses nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::unlanded::Unlanded;
use crate::error::{AtPath, Error, Result};
use crate::git::{Branch, Expect, RepoPath};
use crate::name::TabId;
use crate::os::Lock;
use crate::project::{Project, SIDECARS};
use crate::snapshot::{self, Cause, Reach, Snapshot, Sort, Subject};
use crate::tab::Tab;
use crate::{claim, events, failpoint, files, text};

/// Holds the branches that keep ended tabs' unlanded commits.
const KEPT: &str = "tabs-kept";

#[derive(Serialize)]
pub struct Ended {
    pub id: TabId,
    pub snapshot: String,
    pub kept_branches: Vec<Branch>,
    /// Where the git folders of submodules with commits of their own went.
    pub kept_submodules: Option<PathBuf>,
    /// What happened to its processes and tracked things.
    pub deeds: Vec<super::Deed>,
}

/// The caller holds the tab's lock, has ended its processes, and only then looked for unlanded work.
pub fn remove(project: &Project, tab: &Tab, unlanded: &Unlanded, force: bool) -> Result<Ended> {
    if let Some(tree) = tab.tree() {
        let torn_down: Result<()> = crate::run::setup::tear_down(project, &tree, &tab.environment(project));
        if force {
            crate::notice::or_warn("the teardown did not finish", torn_down);
        } else {
            torn_down?;
        }
    }
    let snapshot: Snapshot = save(project, tab, force)?;
    failpoint::reach("leave.saved")?;

    let mut ended: Ended = Ended {
        id: tab.id.clone(),
        snapshot: snapshot.id,
        kept_branches: Vec::new(),
        kept_submodules: None,
        deeds: Vec::new(),
    };
    claim::release_all(project, tab)?;
    remove_worktree_and_branch(project, tab, unlanded, &mut ended)?;
    failpoint::reach("leave.removed")?;
    remove_sidecar(project, tab)?;
    crate::run::tracked::forget_scratch(project, &tab.id)?;
    Tab::forget(project, &tab.id)?;
    events::record(
        project,
        Some(&tab.id),
        "leave",
        format!("ended; its last files are in snapshot {}", ended.snapshot),
    );
    Ok(ended)
}

fn save(project: &Project, tab: &Tab, force: bool) -> Result<Snapshot> {
    let note: String = format!("when tab {} ended", tab.id);
    let snapshot: Snapshot =
        snapshot::save(project, &Subject::tab(project, tab), Cause::Teardown, Reach::Thorough, &note)?.snapshot;
    let unsaved: Vec<_> = snapshot.losses().filter(|skipped| !force || skipped.sort != Sort::Ignored).collect();
    if unsaved.is_empty() {
        return Ok(snapshot);
    }
    let or_force: &str = if unsaved.iter().all(|skipped| skipped.sort == Sort::Ignored) {
        "; --force deletes ignored files unsaved"
    } else {
        ""
    };
    Err(Error::refused(format!("tab {} has files that no snapshot could hold: {}", tab.id, text::some_of(&unsaved)))
        .hint(format!("move or delete them, or raise snapshot.max_file_mb in .tabs.toml{or_force}")))
}

fn remove_worktree_and_branch(project: &Project, tab: &Tab, unlanded: &Unlanded, ended: &mut Ended) -> Result<()> {
    let (Some(root), Some(branch)) = (&tab.worktree, &tab.branch) else { return Ok(()) };
    let (repo, mut lock): (_, Lock) = (&project.repo, project.lock("worktrees")?);
    for tip in &unlanded.tips {
        let kept: Branch = Branch::under(KEPT, format!("{}-{}", tab.id, tip.short()));
        repo.swap_branch(&lock, &project.shared, &kept, Expect::Absent, Some(*tip), "tabs: leave")?;
        ended.kept_branches.push(kept);
    }
    match repo.linked_worktree(root)? {
        Some(tree) => {
            if unlanded.in_submodules {
                let kept: PathBuf = project.state("kept-submodules").join(format!("{}-{}", tab.id, ended.snapshot));
                tree.move_submodule_git_dirs(&kept)?;
                ended.kept_submodules = Some(kept);
            }
            // A large tree takes seconds to delete, and other tabs wait for this lock to enter.
            drop(lock);
            tree.delete_files()?;
            lock = project.lock("worktrees")?;
            repo.delete_worktree(&tree)?;
        }
        None => files::remove(root)?,
    }
    let _ = root.parent().map(std::fs::remove_dir);
    // A commit made since the check keeps the branch, as does a checkout of it elsewhere.
    if let Some(tip) = unlanded.branch_tip
        && (repo.checkout_of(&project.shared, branch)?.is_some()
            || !repo.swap_branch(&lock, &project.shared, branch, Expect::At(tip), None, "tabs: leave")?)
    {
        ended.kept_branches.push(branch.clone());
    }
    Ok(())
}

fn remove_sidecar(project: &Project, tab: &Tab) -> Result<()> {
    let (root, path): (PathBuf, RepoPath) = (tab.sidecar(project).root, RepoPath::from(SIDECARS).join(tab.id.as_str()));
    let tracked: BTreeSet<PathBuf> =
        project.shared.tracked(&path)?.iter().map(|path| path.on_disk(&project.shared.root)).collect();
    if tracked.is_empty() {
        files::remove(&root)?;
    } else {
        for entry in walkdir::WalkDir::new(&root).contents_first(true) {
            let path: PathBuf = entry.at("list", &root)?.into_path();
            if !tracked.iter().any(|file| file.starts_with(&path)) {
                files::remove(&path)?;
            }
        }
    }
    files::prune_empty(&project.sidecars(), &project.shared.root);
    Ok(())
}
