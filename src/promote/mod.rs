//! Lands work on its target: whole or not at all, and never undoing another's commit.
//!
//! Work first becomes commits in the object store. Then, at the head of the queue, they are
//! replayed on the branch's tip and the branch is moved, along with the files where it is checked out.

mod author;
mod batch;
mod check_worktree;
mod checkout;
pub mod checks;
mod counter;
pub mod draft;
pub mod exchange;
pub mod folder;
mod follow;
mod generated;
mod landed_files;
pub mod landing;
mod named;
mod post_merge;
mod published;
pub mod queue;
mod rebase;
mod receipt;
mod remote;
mod replay;
mod reverts;
pub mod review;
mod sync;
mod together;
pub mod undo;

use serde::{Deserialize, Serialize};

pub use batch::require_own_paths;
pub use check_worktree::{is_check_worktree, locate_check_worktrees, remove_check_worktrees};
pub use remote::{Join, Pulled};
pub use sync::Synced;
pub use together::{check, propose, sync};

use self::follow::Behind;
use self::receipt::Receipt;
use self::remote::RemoteBranch;
use self::replay::Replayed;
use crate::claim::reservation;
use crate::forge::PullRequest;
use crate::git::{Branch, Oid, RepoPath, Upstream, Worktree};
use crate::linked::{InRepo, LinkedTab};
use crate::merge::{self, Conflicts, Resolution};
use crate::os::{self, interrupt};
use crate::project::{Project, Target};
use crate::run::trust;
use crate::tab::{Base, Caller, Tab, stack};
use crate::util::error::{Error, Kind, Result};
use crate::util::{notice, text};
use crate::{hooks, snapshot};

/// What a promote lands: the tab's commits, one commit made of them, or named files.
#[derive(Clone)]
pub enum Work {
    Commits,
    Squash { message: CommitMessage },
    Paths { message: CommitMessage, paths: Vec<named::Argument>, overwrite: bool },
}

impl Work {
    /// Returns the same kind of work for another repository, and gives that the named files which `is_its` picks.
    fn split_off(&mut self, is_its: impl Fn(&named::Argument) -> bool) -> Self {
        let mut other = self.clone();
        if let (Self::Paths { paths: own, .. }, Self::Paths { paths: its, .. }) = (self, &mut other) {
            *its = own.extract_if(.., |argument| is_its(argument)).collect();
        }
        other
    }
}

/// The message for a commit that a promote makes.
#[derive(Clone)]
pub struct CommitMessage {
    pub text: String,
    /// Run the repository's commit hooks.
    pub verify: bool,
}

/// Work that is ready to land, in a form that another process can land for its owner.
#[derive(Clone, Serialize, Deserialize)]
struct Offer {
    tip: Oid,
    receipt: Receipt,
    /// When this was made, the tab did not remember its named files as landed.
    new_files: bool,
    /// The files that strategies have merged while it was made.
    #[serde(default)]
    resolved: Vec<Resolution>,
}

impl Offer {
    fn new(tip: Oid, receipt: Receipt) -> Self {
        Self { tip, receipt, new_files: false, resolved: Vec::new() }
    }
}

/// What one offer added to the target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landed {
    /// The target's new tip.
    pub commit: Oid,
    pub commits: usize,
    pub paths: Vec<RepoPath>,
    #[serde(default)]
    pub resolved: Vec<Resolution>,
    /// The offer's own commits are those after the first of these, up to the second. In a batch others lie around them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    span: Option<[Oid; 2]>,
    /// The report of the checks, which is empty if none ran.
    #[serde(flatten)]
    pub report: checks::Rendered,
}

impl Landed {
    /// Describes a target at `tip` that has gained nothing.
    fn nothing(tip: Oid) -> Self {
        let (paths, resolved, report) = Default::default();
        Self { commit: tip, commits: 0, paths, resolved, span: None, report }
    }
}

/// Whether a promote pushes afterwards, and whether it runs the checks again instead of reusing results.
#[derive(Clone, Copy)]
pub struct PromoteOptions {
    pub push: bool,
    pub rerun: bool,
    /// The user has asked for local branches, even where `land` is "pr".
    pub is_local: bool,
}

/// The result of a promote.
#[derive(Serialize)]
pub struct Promoted {
    #[serde(flatten)]
    pub landed: Landed,
    /// Why the tab's worktree is not on the new tip.
    pub behind: Option<String>,
    pub pushed: bool,
    /// The branch that the work is for.
    pub target: Branch,
    /// The pull request that holds the work.
    pub pr: Option<PullRequest>,
    /// Where the tab's branch is on the remote, if the work goes through a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Upstream>,
    /// What the same promote did in each `[[repo]]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<InRepo<Promoted>>,
}

impl Promoted {
    /// Describes work that has landed here, and that the tab has followed.
    pub fn new(landed: Landed, target: Branch) -> Self {
        Self { landed, behind: None, pushed: false, target, pr: None, upstream: None, repos: Vec::new() }
    }
}

/// Lands the caller's work on the target, and moves its tab up to the new tip. A signal cancels it until the
/// branch has moved, and lets it finish after that.
pub fn promote(project: &Project, caller: &Caller, work: &Work, options: PromoteOptions) -> Result<Promoted> {
    caller.require_unambiguous()?;
    let linked = caller.tab.as_ref().map_or(Ok(Vec::new()), |tab| LinkedTab::all(project, tab))?;
    interrupt::cancellable(|| match &linked[..] {
        [] => land_and_follow(&on_local_target(project, caller)?, caller, work, options),
        linked => together::promote(project, caller, linked, work, options),
    })
}

/// Returns the project with the local branch that the caller's work lands on.
fn on_local_target(project: &Project, caller: &Caller) -> Result<Project> {
    let Some(tab) = &caller.tab else { return Ok(project.clone()) };
    let tab = stack::follow_parent(project, tab.clone().with_present_names(project)?, true)?;
    let target = tab.target(project)?;
    stack::require_no_tabs_branch(project, &target.branch)?;
    if let Some(next) = &tab.next_target {
        return Err(Error::refused(format!("this work is stacked on {target}, which has not landed on {next}"))
            .hint("once that is merged, run `tabs sync`; or open a pull request: tabs promote --pr"));
    }
    let local = project.with_target(Target::local(target.branch.clone()));
    // The tab is built on the remote's commits, so the local branch gets those first.
    if let Some(theirs) = target.upstream.as_ref().map_or(Ok(None), |_| target.tip(project))? {
        RemoteBranch::open(&local)?.fast_forward(theirs)?;
    }
    Ok(local)
}

/// Does what comes before an offer is made.
fn begin(project: &Project, pushes: bool) -> Result<()> {
    trust::require(project)?;
    trust::warn_if_changed(project)?;
    if pushes {
        // Whatever stops this stops the push too, which then reports it with the work safely landed.
        let _ = RemoteBranch::open(project)?.catch_up();
    }
    notice::or_warn("this goes by the other clones' reservations as last seen", reservation::of_every_clone(project));
    Ok(())
}

fn land_and_follow(project: &Project, caller: &Caller, work: &Work, options: PromoteOptions) -> Result<Promoted> {
    let living = caller.tab.as_ref().filter(|tab| !tab.liveness().is_dead());
    begin(project, options.push)?;
    // With no worktree there are no commits to land, but there may be earlier ones to push.
    let offer = match work {
        Work::Commits if options.push && caller.tab.as_ref().is_none_or(|tab| tab.worktree.is_none()) => {
            Offer::new(project.target_tip()?, Receipt::default())
        }
        _ => prepare(project, caller, work)?,
    };
    let land = || batch::land(project, offer, options.rerun).inspect(|_| interrupt::finish());
    let finish = |landed: Result<Landed>| after_landing(project, caller, work, options, living, landed?);
    match caller.tab.as_ref().and_then(|tab| tab.tree(project)) {
        // The landing changes only the target's tree. The tab's own follows afterwards.
        Some(tree) if project.repo.head(&tree)?.branch() != Some(&project.target_branch()?) => {
            snapshot::routine_during(project, &tree, "before promote", land, finish)
        }
        tree => {
            snapshot::routine(project, tree.as_ref().unwrap_or(&project.shared), "before promote");
            finish(land())
        }
    }
}

/// Pushes if asked to, and moves the tab up. `living` is the caller's tab if it was not dead when the promote began.
fn after_landing(
    project: &Project,
    caller: &Caller,
    work: &Work,
    options: PromoteOptions,
    living: Option<&Tab>,
    mut landed: Landed,
) -> Result<Promoted> {
    if landed.commits == 0 && !matches!(work, Work::Paths { .. }) {
        caller
            .tab
            .as_ref()
            .and_then(|tab| tab.tree(project))
            .iter()
            .for_each(|tree| warn_of_uncommitted(project, tree));
        let drafts = caller.tab.iter().flat_map(|tab| folder::edited(project, tab).unwrap_or_default());
        let drafts = text::some_of(drafts.map(|draft| draft.folder.name_of(&draft.path)));
        (!drafts.is_empty()).then(|| notice::warn(format!("these drafts land only if you name them: {drafts}")));
    }
    let pushed = options.push.then(|| RemoteBranch::open(project)?.push());
    let behind = caller.id().and_then(|id| {
        // Others may clean a dead tab's worktree, and `git clean` would delete the files that arrive while it runs.
        if living.is_some_and(|tab| tab.liveness().is_dead()) {
            return Some(Behind::until_sync("its owner has ended"));
        }
        // The work has landed, so from here on a failure only leaves the tab behind.
        follow::follow(project, id).unwrap_or_else(|error| Some(Behind::until_sync(error.message)))
    });
    if let Some(Behind { why, hint }) = &behind {
        notice::warn(format!("this tab stays behind {}: {why}\n{hint}", project.target_branch()?));
    }
    caller.id().into_iter().for_each(|id| draft::keep_bases(project, id));
    notice::or_warn("a counter file was not brought up to date", counter::update_untracked(project));
    post_merge::run_due(project);
    match pushed {
        Some(Ok(commit)) => landed.commit = commit,
        Some(Err(mut error)) => {
            error.message =
                format!("the work is safe on {} here, but is not pushed: {}", project.target_branch()?, error.message);
            return Err(error.fact("commit", project.target_tip()?).fact("pushed", false));
        }
        None => {}
    }
    let promoted = Promoted::new(Landed { span: None, ..landed }, project.target_branch()?);
    Ok(Promoted { behind: behind.map(|behind| behind.why), pushed: options.push, ..promoted })
}

/// Warns about uncommitted changes, so that "nothing to land" is not read as "everything has landed".
fn warn_of_uncommitted(project: &Project, tree: &Worktree) {
    let dirty = project.repo.fast_status(tree).dirty().unwrap_or_default();
    let paths = text::some_of(dirty.iter().map(|dirty| &dirty.path));
    if !paths.is_empty() {
        notice::warn(format!("only commits land, and these changes are uncommitted: {paths}"));
    }
}

/// Tells whether a promote or a sync may run code from a working tree, which a sandboxed command may have written.
///
/// Checks, generators, and the user's hooks, filters and merge drivers all do, or may.
pub fn runs_code_of_trees(project: &Project) -> Result<bool> {
    // A sandboxed command could take the trusted commands away while this is asked, and put them back afterwards.
    let trusted = project.state.protected_copy(&project.state.trusted()).map_or_else(|| trust::trusted(project), Ok)?;
    Ok(!trusted.checks.is_empty()
        || !trusted.generated.is_empty()
        || project.repo.has_own_drivers()
        || hooks::user_has_hooks(project)?)
}

/// Fetches the remote's commits and takes them into the target.
pub fn pull(project: &Project, join: Join) -> Result<Pulled> {
    interrupt::cancellable(|| {
        let pulled = RemoteBranch::open(project)?.pull(join);
        post_merge::run_due(project);
        pulled
    })
}

/// Runs the checks on what a promote of the caller's commits would land now in one repository.
fn check_one(project: &Project, caller: &Caller, rerun: bool) -> Result<checks::Rendered> {
    trust::require(project)?;
    trust::warn_if_changed(project)?;
    let project = &caller.tab.as_ref().map_or(Ok(project.clone()), |tab| tab.on_target(project))?;
    let tip = project.target_tip()?;
    let Some((tab, tree)) = caller.tab.as_ref().and_then(|tab| Some((tab, tab.tree(project)?))) else {
        return checks::run(project, None, tip, rerun);
    };
    if !tree.dirty()?.is_empty() {
        notice::warn("uncommitted changes are not checked, as they would not land");
    }
    let commit = candidate(project, caller, tab)?;
    checks::run(project, (commit != tip).then_some(tip), commit, rerun)
}

/// Returns the commit that a promote of the caller's commits would land now.
fn candidate(project: &Project, caller: &Caller, tab: &Tab) -> Result<Oid> {
    let (tip, offer) = (project.target_tip()?, prepare(project, caller, &Work::Commits)?);
    match batch::replay_offer(project, Some(tab), Base::of(project, Some(tab), offer.tip, tip)?, &offer.receipt, tip)?.1
    {
        Replayed::Clean(commit, _) => counter::update(project, tip, generated::regenerate(project, tip, commit)?),
        Replayed::Conflict(paths) => Err(conflict(project, &paths, offer.receipt.way_out_of_conflict())),
    }
}

fn prepare(project: &Project, caller: &Caller, work: &Work) -> Result<Offer> {
    let tip = project.target_tip()?;
    let message = match work {
        Work::Paths { message, paths, overwrite } => {
            let offer = named::offer(project, caller.tab.as_ref(), tip, paths, message, *overwrite)?;
            if let Some(tab) = caller.tab.as_ref().filter(|_| !overwrite && !offer.receipt.promoted.is_empty()) {
                let offered = Base::of(project, Some(tab), offer.tip, tip)?;
                reverts::require_none(project, tab, &offered, false)?;
            }
            return Ok(offer);
        }
        Work::Squash { message } => Some(message),
        Work::Commits => None,
    };
    // Its record has changed if it was retargeted just now, or its branch has been renamed.
    offer_commits(project, &Tab::get(project, &caller.require()?.id)?, message)
}

/// Makes an offer of the tab's own commits, or with a `message` of one commit made of them.
fn offer_commits(project: &Project, tab: &Tab, message: Option<&CommitMessage>) -> Result<Offer> {
    let tip = project.target_tip()?;
    let tree = worktree_at_rest(project, tab)?;
    let head = project.repo.head_commit(&tree)?.unwrap_or(tip);
    let mut base = Base::of(project, Some(tab), head, tip)?;
    follow::warn_of_withdrawn(project, tab, &base)?;
    let checked_out = leave_out_checkout(project, tab, &tree, &mut base)?;
    reverts::require_none(project, tab, &base, true)?;
    landed_files::require_single_landing(project, tab, &base, None)?;
    merge::newest::note_commits(project, tab, &base)?;
    let (tip, resolved) = message.map_or(Ok((head, Vec::new())), |it| author::squash(project, tab, &mut base, it))?;
    let squashed_from = message.map(|_| base.fork_point(project)).transpose()?.flatten();
    let receipt = Receipt { source: Some(head), checked_out, squashed_from, ..Receipt::new(Some(tab)) };
    Ok(Offer { resolved, ..Offer::new(tip, receipt) })
}

/// Takes out of `base` the commits of a branch that the tab has merely checked out, and returns the newest.
fn leave_out_checkout(project: &Project, tab: &Tab, tree: &Worktree, base: &mut Base) -> Result<Option<Oid>> {
    let Some(theirs) = tab.checked_out_commit(project, tree, base)? else { return Ok(None) };
    let all = base.own.len();
    base.settle(project, [theirs])?;
    let what = format!("{} up to {}", text::count(all - base.own.len(), "commit"), theirs.short());
    if base.own.is_empty() {
        let own = text::quote(tab.branch.as_ref().map_or("", |branch| branch.as_str()));
        return Err(Error::refused(format!("this tab has only checked out the {what}, and made none")).hint(format!(
            "to land that work, make it the tab's: git switch {own} && git merge --no-edit {}",
            theirs.short()
        )));
    }
    notice::warn(format!("left out, as this tab only checked that out: {what}"));
    Ok(Some(theirs))
}

/// Returns the tab's worktree, provided that no rebase or merge is under way there.
fn worktree_at_rest(project: &Project, tab: &Tab) -> Result<Worktree> {
    let tree = tab.tree(project).ok_or_else(|| match &tab.worktree {
        Some(root) => Error::new(Kind::NotFound, format!("{} is gone", root.display()))
            .hint(format!("to get it back, run: tabs enter {}", tab.id)),
        None => Error::usage(format!("tab {} has no worktree, and so no commits", tab.id))
            .hint("name the files to land: tabs promote -m MSG PATH..."),
    })?;
    require_at_rest(&tree).map(|()| tree)
}

/// Fails while a rebase, merge or the like is under way in the tree.
pub fn require_at_rest(tree: &Worktree) -> Result<()> {
    let Some(command) = tree.unfinished() else { return Ok(()) };
    let git = format!("git -C {} {command}", os::quote_path(&tree.root));
    let hint = match command {
        "bisect" => format!("finish it first: {git} reset"),
        _ => format!("finish it first: {git} --continue\nor give it up: {git} --abort"),
    };
    Err(Error::refused(format!("a {command} is under way in {}", tree.root.display())).hint(hint))
}

fn conflict(project: &Project, conflicts: &Conflicts, hint: &str) -> Error {
    let branch = project.target().map_or("its target".to_owned(), |target| target.to_string());
    let message = format!("this work conflicts with {branch} in {}", text::some_of(conflicts.names()));
    conflicts.attach_to(Error::new(Kind::Conflict, message), hint)
}

/// Refuses work from which the strategy `newest` has dropped a file, since its tab means that to land.
fn require_newest(resolved: &[Resolution]) -> Result<()> {
    resolved.iter().try_for_each(|it| it.superseded_by.as_ref().map_or(Ok(()), |later| Err(later.refusal(&it.path))))
}
