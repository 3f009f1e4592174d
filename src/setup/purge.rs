//! Takes `tabs` out of a clone together with all that it has stored.

use std::path::{Path, PathBuf};

use crate::agents::Agent;
use crate::cleanup::{Departure, WithWork};
use crate::git::{Branch, ConfigFile, DirtyState, Expect, RepoPath, Worktree};
use crate::os::{files, removal};
use crate::project::{Project, registry};
use crate::run::manifest::{self, JobState};
use crate::run::{launched, trust};
use crate::snapshot::{self, Cause};
use crate::store::LockName;
use crate::tab::{self, Tab};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};
use crate::{cleanup, clones, operation};

/// The files that `tabs` keeps in a tree's git folder start with this.
const PREFIX: &str = "tabs-";

/// Ends every tab, uninstalls, and deletes the records and snapshots. While any of them holds work, nothing changes.
/// With `force`, the files that only a snapshot would keep do not count as work.
pub fn purge(project: &Project, force: bool) -> Result<()> {
    project.state.require_unsandboxed("uninstalling").map_err(|error| error.hint(trust::ASK_A_PERSON))?;
    let (project, tabs) = (&project.in_shared_tree()?, Tab::all(project)?);
    require_no_work(project, &tabs)?;
    if !force {
        require_no_last_copies(project, &tabs)?;
    }
    tabs.iter().try_for_each(|tab| launched::to_end(project, tab, false).map(drop))?;
    for tab in &tabs {
        let ended = cleanup::leave(project, &tab.id, WithWork::Refuse)?;
        ended.kept_folders.iter().for_each(|folder| notice::warn(format!("left in place: {}", folder.display())));
    }
    clones::try_announce(project);
    super::uninstall(project)?;

    let (repo, lock) = (&project.repo, project.lock(LockName::Worktrees)?);
    if let Some(tab) = Tab::all(project)?.first() {
        return Err(Error::refused(format!("{} has started meanwhile", tab.describe())).hint("run this again"));
    }
    for (name, id) in repo.list_refs(&["refs/tabs/"])? {
        repo.swap_record(&lock, &name, Expect::At(id), None)?;
    }
    drop(lock);
    for folder in ["refs/tabs", "worktrees"].map(|name| repo.common_dir.join(name)) {
        if files::walk(&folder)?.is_empty() {
            files::remove(&folder)?;
        }
    }
    let git_dirs = repo.linked_worktrees()?.into_iter().map(|tree| tree.git_dir).chain([repo.common_dir.clone()]);
    for git_dir in git_dirs {
        let is_ours = |path: &PathBuf| files::name_of(path).starts_with(PREFIX);
        files::list(&git_dir)?.into_iter().filter(is_ours).try_for_each(|path| files::remove(&path))?;
    }
    ConfigFile::in_git_dir(&repo.common_dir).remove_section("tabs")?;
    notice::or_warn("it stays on the list for --all", registry::remove(project));
    removal::discard(project.state.root(), &repo.common_dir)?;

    let kept = repo.list_refs(&[&Branch::under(tab::KEPT_BRANCHES, "").full()])?;
    if !kept.is_empty() {
        let names = text::some_of(kept.keys().filter_map(|name| Branch::from_ref(name)));
        notice::warn(format!("these branches stay, as they hold commits that never landed: {names}"));
    }
    Ok(())
}

fn require_no_work(project: &Project, tabs: &[Tab]) -> Result<()> {
    let mut found: Vec<String> = Vec::new();
    for tab in tabs {
        let work = cleanup::work_at_stake(project, tab)?;
        found.extend((!work.is_empty()).then(|| format!("tab {} has {}", tab.id, work.join("; "))));
    }
    let mut note = |what: &str, list: String| found.extend((!list.is_empty()).then(|| format!("{what}: {list}")));
    let parked = snapshot::list(project, None)?.into_iter().filter(|snapshot| snapshot.cause == Cause::Parked);
    note("work is parked in", text::some_of(parked.map(|snapshot| snapshot.id)));
    let kept = files::list(&project.state.kept_submodules())?;
    note("commits of submodules are kept in", text::some_of(kept.iter().map(|path| path.display())));
    // A tab's jobs and the services that it uses end with it.
    let items = manifest::read(project)?;
    let running = items.iter().filter(|item| item.tab.is_none() && item.service().is_none());
    let running = running.filter(|item| item.job().is_some_and(|job| job.state() == JobState::Running));
    note("jobs are running", text::some_of(running.map(|item| &item.name)));
    if found.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("a purge would lose work:\n{}", found.join("\n")))
        .hint("land it or move it away, or run `tabs uninstall` without --purge, which keeps it")
        .fact("unlanded", found))
}

/// Fails if there are files that a `leave` gives up only because a snapshot keeps them.
fn require_no_last_copies(project: &Project, tabs: &[Tab]) -> Result<()> {
    let mut found: Vec<String> = Vec::new();
    for tab in tabs.iter().filter(|tab| !tab.keeps_worktree) {
        let ignored = text::some_of(tab.tree(project).map_or(Ok(Vec::new()), |tree| own_ignored(project, &tree))?);
        found.extend((!ignored.is_empty()).then(|| format!("tab {} has ignored files ({ignored})", tab.id)));
    }
    let (operations, snapshots) = (operation::all(project)?, snapshot::list(project, None)?);
    for operation in operations.iter().filter(|it| operations.iter().all(|later| later.id != it.id.of_undo())) {
        if let Some(Departure { tab, snapshot, was_forced: true, .. }) = operation.reversal()
            && snapshots.iter().any(|it| it.id == snapshot)
        {
            found.push(format!("snapshot {snapshot} has the files that tab {} was forced to leave", tab.id));
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("a purge would delete the only copy of some files:\n{}", found.join("\n")))
        .hint("to keep a snapshot's files: tabs snapshot restore ID --to DIR\nto delete them all: tabs uninstall --purge --force")
        .fact("unlanded", found))
}

/// Lists a worktree's ignored files, but for caches, agents' settings and copies of the shared tree's.
fn own_ignored(project: &Project, tree: &Worktree) -> Result<Vec<RepoPath>> {
    let settings: Vec<&str> = Agent::all().iter().flat_map(|it| it.hooks.settings).map(|file| file.path).collect();
    let hash = |root: &Path, path: &RepoPath| project.repo.objects.hash_file(&path.on_disk(root)).ok();
    let mut own = Vec::new();
    for listed in tree.dirty_and_ignored()?.into_iter().filter(|dirty| dirty.state == DirtyState::Ignored) {
        let walk = walkdir::WalkDir::new(listed.path.on_disk(&tree.root)).follow_root_links(false).into_iter();
        let all = walk.filter_entry(|it| !snapshot::is_rebuildable(it.path())).flatten();
        let paths = all.filter(|it| it.file_type().is_file()).filter_map(|it| RepoPath::within(&tree.root, it.path()));
        own.extend(paths.filter(|path| {
            !settings.iter().any(|file| path.as_path() == Path::new(file))
                && hash(&tree.root, path) != hash(&project.shared.root, path)
        }));
    }
    Ok(own)
}
