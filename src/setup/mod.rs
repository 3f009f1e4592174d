//! Sets `tabs` up in a clone, keeps it set up, and takes it out.

pub mod agents;
mod binary;
pub mod doctor;
pub mod linked;
pub mod moved;
mod purge;
pub mod ready;
pub mod start;

pub use self::purge::purge;
use crate::agents::Agent;
use crate::checkout::{self, Entered, spare};
use crate::claim::step;
use crate::cleanup::{gc, trash};
use crate::linked::LinkedRepo;
use crate::os::Lock;
use crate::project::{Project, Settings, registry};
use crate::run::background::BackgroundJob;
use crate::run::manifest::Manifest;
use crate::run::{tracked, trust};
use crate::store::LockName;
use crate::tab::{EnterOptions, Tab};
use crate::util::error::Result;
use crate::util::notice;
use crate::{guard, hooks, operation, promote, snapshot};

/// Tells whether `tabs` was uninstalled here, as against never set up or set up again since.
pub fn was_uninstalled(project: &Project) -> bool {
    project.state.uninstalled().exists() && project.settings().is_ok_and(|settings| settings.is_none())
}

/// Adopts the branch that is checked out, and points the hooks at this binary.
pub fn init(project: &Project, agents: &[Agent]) -> Result<Settings> {
    let configured = project.config()?.shared_branch.clone();
    let earlier = project.settings().ok().flatten().map(|settings| settings.shared_branch);
    // Tabs at work keep the branch that they were started for.
    let kept =
        earlier.filter(|branch| project.tip_of(branch).is_ok() && Tab::all(project).is_ok_and(|tabs| !tabs.is_empty()));
    let shared_branch = configured.or(kept).map_or_else(|| project.checked_out_branch(), Ok)?;
    project.tip_of(&shared_branch)?;
    let settings = Settings {
        shared_root: project.shared.root.clone(),
        shared_branch,
        binary: binary::choose(None)?,
        hook_protocol: hooks::PROTOCOL,
    };
    project.state.require_unsandboxed("setting up").map_err(|error| error.hint(trust::ASK_A_PERSON))?;
    let _lock = project.lock(LockName::Setup)?;
    protect(project)?;
    project.find_room_for_worktrees()?;
    agents::install(project, &settings.binary, agents, None)?;
    project.set_settings(Some(&settings))?;
    hooks::install(project, &settings.binary)?;
    registry::add(project);
    let trusted = trust::grant(project)?;
    trusted.lines().for_each(|line| notice::progress(format!("trusted: {line}")));
    trusted.places().for_each(|path| notice::progress(format!("trusted: writing in {path}")));
    notice::or_warn("history was not scanned for steps", step::scan_history(project));
    operation::record(project, None, "init", format!("set up with {} as the shared branch", settings.shared_branch));
    Ok(settings)
}

/// Puts the protected folder in force, if it is not. What an earlier release has stored is taken as it is.
fn protect(project: &Project) -> Result<()> {
    if project.state.is_protected() {
        return Ok(());
    }
    // Its lock keeps anything from being tracked meanwhile.
    let manifest = Manifest::open(project)?;
    project.state.protect(&tracked::cleanup_digests(project, manifest.items())?)
}

/// Sets up on first use, and afterwards puts back what another tool has overwritten.
pub fn ensure(project: &Project, tab: Option<&Tab>) -> Result<()> {
    project.shared_tip()?;
    // Nothing can be put back from a sandbox. The next command outside it will.
    if project.state.is_protected() && project.state.is_sandboxed() {
        return Ok(());
    }
    put_back(project, &project.lock(LockName::Setup)?, tab, false)
}

/// Does what [`ensure`] does, and has the hooks call this binary, since the one that they call may be older or broken.
fn reinstall(project: &Project) -> Result<()> {
    project.shared_tip()?;
    put_back(project, &project.lock(LockName::Setup)?, None, true)
}

/// Calls [`watch`] only if git's config looks wrong. It is for a claim, which has no time to read files.
pub fn watch_config(project: &Project) {
    if !hooks::is_configured(project) {
        watch(project);
    }
}

/// Follows an upgrade or a move, and warns where another tool has turned the guard off. It runs before each command.
///
/// While all is well it reads a few small files and starts no process.
pub fn watch(project: &Project) {
    let Some(settings) = project.settings().ok().flatten().filter(|_| !guard::is_lifted()) else { return };
    registry::add(project);
    let renew = || {
        let lock = project.lock(LockName::Setup)?;
        // It may have been uninstalled while we waited.
        project.settings()?.map_or(Ok(()), |_| put_back(project, &lock, None, false))
    };
    if binary::is_superseded(&settings) || hooks::are_outdated(project) && !binary::is_newer(&settings) {
        notice::or_warn("the hooks are out of date, and `tabs doctor --fix` will try again", renew());
        return;
    }
    let mut problems = hooks::turned_off(project);
    if !problems.is_empty() {
        // The first `enter` writes the settings before the hooks, and may have done so since this process read
        // the config.
        let Ok(Some(_lock)) = project.try_lock(LockName::Setup) else { return };
        problems = Project::discover(&project.folder).map_or(problems, |project| hooks::turned_off(&project));
    }
    if !problems.is_empty() && !was_uninstalled(project) {
        notice::warn(format!("THE GUARD IS OFF: {}; to repair it, run: tabs doctor --fix", problems.join("; ")));
    }
}

fn put_back(project: &Project, _lock: &Lock, tab: Option<&Tab>, use_this_binary: bool) -> Result<()> {
    protect(project)?;
    let earlier = project.settings()?;
    let kept = earlier.as_ref().filter(|earlier| !use_this_binary && !binary::is_superseded(earlier));
    if let Some(newer) = kept.filter(|kept| binary::is_newer(kept)) {
        return agents::install(project, &newer.binary, &[], tab);
    }
    let settings = Settings {
        shared_root: project.shared.root.clone(),
        shared_branch: earlier
            .as_ref()
            .map_or_else(|| project.shared_branch(), |settings| Ok(settings.shared_branch.clone()))?,
        binary: binary::choose(kept.map(|kept| kept.binary.as_path()))?,
        hook_protocol: hooks::PROTOCOL,
    };
    if earlier.as_ref() != Some(&settings) {
        project.set_settings(Some(&settings))?;
    }
    hooks::install(project, &settings.binary)?;
    registry::add(project);
    // Every tab's settings name the binary.
    let is_same = earlier.is_some_and(|earlier| earlier.binary == settings.binary);
    agents::install(project, &settings.binary, &[], tab.filter(|_| is_same))
}

/// Creates or resumes a tab, makes its worktree ready, and sets `tabs` up if this is its first use.
pub fn enter(project: &Project, request: &EnterOptions) -> Result<Entered> {
    project.find_room_for_worktrees()?;
    let entered = checkout::enter_with(project, request, &mut spare::SpareSource::new(project))?;
    let (tab, tree) = (&entered.tab, entered.tab.tree(project));
    // The set-up commands may need the other repositories.
    linked::enter(project, tab)?;
    make_ready(project, tab)?;
    // A new tab with a worktree of its own has no business in the shared tree, and need not wait for a pass over it.
    let snapshot_later = tree.is_some() && !entered.resumed && project.shared.is_large();
    if !snapshot_later {
        snapshot::routine(project, tree.as_ref().filter(|_| entered.resumed).unwrap_or(&project.shared), "at enter");
    }
    notice::or_warn("dead tabs were not cleaned up", gc::in_passing(project, &entered.tab.id));
    if tree.is_some() {
        notice::or_warn("no spare worktree is being made", spare::replenish(project));
    }
    if snapshot_later {
        let job = BackgroundJob::Snapshot { tree: &project.shared, note: "at enter" };
        notice::or_warn("no snapshot was taken", job.start(project));
    }
    Ok(entered)
}

/// Gives a tab its scratch folder, runs the set-up commands in its worktree, and puts the hooks in place.
pub fn make_ready(project: &Project, tab: &Tab) -> Result<()> {
    tracked::make_scratch(project, tab)?;
    if let Some(tree) = &tab.tree(project) {
        notice::or_warn(
            "the worktree is not ready, and `tabs enter` will try again",
            ready::prepare(project, tab, tree),
        );
    }
    // A held config.lock should not cost anyone a worktree, and promote checks everything again.
    notice::or_warn(
        "the hooks are not all in place, and `tabs doctor --fix` will try again",
        ensure(project, Some(tab)),
    );
    Ok(())
}

/// Restores the hooks and config. Tabs' files, records and snapshots stay, since they may hold work.
pub fn uninstall(project: &Project) -> Result<Vec<Tab>> {
    project.state.require_unsandboxed("uninstalling").map_err(|error| error.hint(trust::ASK_A_PERSON))?;
    let _lock = project.lock(LockName::Setup)?;
    for repo in LinkedRepo::all(project).iter().filter(|repo| repo.project.settings().is_ok_and(|it| it.is_some())) {
        notice::warn(format!("{} keeps its hooks until you run `tabs uninstall` there", repo.path));
    }
    hooks::uninstall(project)?;
    agents::uninstall(project)?;
    notice::or_warn("the private worktree was not removed", promote::remove_check_worktrees(project));
    spare::trim_in_passing(project, Ok(0));
    trash::empty(project)?;
    project.remove_inside_worktrees()?;
    project.set_settings(None)?;
    crate::os::files::remove(&project.state.protected_root())?;
    crate::os::files::write(&project.state.uninstalled(), "")?;
    operation::record(project, None, "uninstall", "removed the hooks");
    Ok(notice::or_warn("the tabs cannot be listed", Tab::all(project)).unwrap_or_default())
}
