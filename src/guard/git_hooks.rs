//! What the git hooks check.

use std::path::Path;

use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::Policy;
use super::{push, recording};
use crate::claim::reservation;
use crate::claim::step::{self, Committing, verify};
use crate::config::GuardMode;
use crate::git::{self, Branch, Head, Oid, RepoPath};
use crate::hooks;
use crate::operation::BranchMove;
use crate::os::{Process, files};
use crate::project::{Project, SIDECARS};
use crate::promote::landing::{self, stale_index};
use crate::promote::{self};
use crate::tab::{Caller, Observed, Tab};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// Runs the `commit-msg` hook: checks the step number in the subject, and adds the trailers that remote claims need.
pub fn commit_msg(project: &Project, file: &Path) -> Result<()> {
    super::answer_probe("commit-msg")?;
    let bytes = files::read(file)?.unwrap_or_default();
    let message = String::from_utf8_lossy(&bytes).into_owned();
    let subject = subject(project, &message);
    let git = Invocation::above().next();
    let replaced = replaced_commit(project, git.as_ref().is_some_and(|(_, git)| git.options().has("amend")))?;
    let tab = Caller::identify(project, None)?.as_holder(project)?;
    let trailers = trailers(project, tab.as_ref(), &subject, replaced)?;
    step::admit_commit(
        project,
        &Committing {
            tab: tab.as_ref(),
            subject: &subject,
            replaces: replaced.map(|id| project.repo.objects.commit(id)).transpose()?.map(|commit| commit.subject()),
            process: git.map(|(process, _)| process.id()),
        },
    )?;
    if trailers.is_empty() { Ok(()) } else { files::rewrite(file, project.repo.with_trailers(bytes, &trailers)?) }
}

/// Returns the commit that the next one in this tree amends or replays, if there is one.
pub(super) fn replaced_commit(project: &Project, amends: bool) -> Result<Option<Oid>> {
    let tree = &project.repo.here;
    match tree.unfinished() {
        _ if amends => project.repo.head_commit(tree),
        Some("rebase") => tree.resolve("REBASE_HEAD"),
        _ => Ok(None),
    }
}

/// Returns the trailers that remote claims need on the next commit in this tree.
pub(super) fn trailers(
    project: &Project,
    tab: Option<&Tab>,
    subject: &str,
    replaced: Option<Oid>,
) -> Result<Vec<String>> {
    if tab.is_none() || !project.has_remote_claims() {
        return Ok(Vec::new());
    }
    // Not the tab's branch: during a rebase that still has the commits which are being copied.
    let earlier: Vec<Oid> = project
        .repo
        .head_commit(&project.repo.here)?
        .into_iter()
        .chain(tab.map(|tab| tab.target_tip(project)).transpose()?)
        .collect();
    verify::trailers(project, subject, &earlier, replaced)
}

/// Returns the message's first paragraph as one line. The hook sees the message before git drops its comments.
fn subject(project: &Project, message: &str) -> String {
    let configured = project.repo.config("core.commentString").or_else(|| project.repo.config("core.commentChar"));
    let comment = configured.filter(|mark| mark != "auto").unwrap_or_else(|| "#".to_owned());
    let lines =
        message.trim_start_matches('\u{feff}').lines().take_while(|line| !line.contains("-------- >8 --------"));
    git::subject_of(lines.filter(|line| !line.starts_with(&comment)).collect::<Vec<&str>>().join("\n").as_bytes())
}

fn policy<'a>(project: &'a Project, git: Option<&(Process, Invocation)>) -> Policy<'a> {
    Policy::new(project, Caller::identify(project, None).map(|caller| caller.tab)).for_command(git.map(|(_, git)| git))
}

fn enforce(policy: &Policy, git: Option<&Process>, check: impl FnOnce() -> Result<()>) -> Result<()> {
    check().inspect_err(|error| super::log_refusal(policy, git, error))
}

/// Runs the `pre-commit` hook. It refuses a commit in a tree that is off limits, one that would undo a landing, and one
/// of another tab's paths.
pub fn pre_commit(project: &Project) -> Result<()> {
    super::answer_probe("pre-commit")?;
    let repo = &project.repo;
    let tree = &project.repo.here;
    let index = std::env::var_os("GIT_INDEX_FILE").map(|index| project.folder.join(index));
    if repo.head(tree)?.branch().map_or(Ok(false), |branch| landing::is_half_done(project, branch))? {
        // Git reads the real index again after this hook, but not one that it made for `-a` or for paths.
        if index.as_ref().is_some_and(|index| !index.ends_with("index")) {
            return Err(Error::refused("a promote into this tree was interrupted, and this commit would undo it")
                .hint("run `tabs status`, which finishes it, and commit again"));
        }
        landing::settle_abandoned(project)?;
    }
    let git = Invocation::above().next();
    let policy = policy(project, git.as_ref());
    stale_index::before_commit(project, tree, index.as_deref(), git.as_ref().map(|(process, _)| process))?;
    enforce(&policy, git.as_ref().map(|(process, _)| process), || {
        let effect =
            if tree.unfinished().is_some() && super::is_resuming(project) { Effect::Resume } else { Effect::Commit };
        policy.require_here(&effect, &git.as_ref().map_or("git commit".to_owned(), |(_, git)| git.line()))?;
        let Some(tab) = policy.own_tab() else { return Ok(()) };
        let Some(head) = base_to_check(project, tab)? else { return Ok(()) };
        let paths: Vec<RepoPath> = tree.staged(index.as_deref(), head)?.into_keys().collect();
        if !tab.only.is_empty() {
            // A commit may take back an earlier one's change.
            let fork = tab.fork_point(project, head, tab.target_tip(project)?)?.unwrap_or(head);
            let changed = tree.staged(index.as_deref(), fork)?;
            tab.require_confined(
                project,
                &Vec::from_iter(paths.iter().filter(|it| changed.contains_key(it)).cloned()),
            )?;
        }
        promote::require_own_paths(project, Some(tab), &paths)
    })
}

/// Returns the commit against which the paths of this tab's next commit are checked, or `None` if they need no check.
pub(super) fn base_to_check(project: &Project, tab: &Tab) -> Result<Option<Oid>> {
    let tree = &project.repo.here;
    // A merge brings in what others have landed, and promote checks what is left.
    let Some(head) = project.repo.head_commit(tree)?.filter(|_| tree.unfinished() != Some("merge")) else {
        return Ok(None);
    };
    Ok(could_touch_others(project, tab, head)?.then_some(head))
}

/// Tells whether [`pre_commit`] would pass this tab's commit whatever is staged.
pub(super) fn has_nothing_to_check(project: &Project, tab: &Tab) -> Result<bool> {
    let Some(head) = project.repo.head_commit(&project.repo.here)? else { return Ok(false) };
    Ok(is_at_rest_on_own_branch(project, tab)? && !could_touch_others(project, tab, head)?)
}

/// Tells whether this is the tab's worktree, with its branch checked out and no landing there of late.
pub(super) fn is_at_rest_on_own_branch(project: &Project, tab: &Tab) -> Result<bool> {
    let tree = &project.repo.here;
    let Head::On(branch) = project.repo.head(tree)? else { return Ok(false) };
    Ok(tab.worktree.as_ref() == Some(&tree.root)
        && tab.branch.as_ref() == Some(&branch)
        && !landing::is_half_done(project, &branch)?
        && !stale_index::is_possible(tree))
}

/// Tells whether a commit could include a path that is not the tab's to change. Asking git what is staged costs a process, and most
/// often nothing could be in the way.
fn could_touch_others(project: &Project, tab: &Tab, head: Oid) -> Result<bool> {
    let objects = &project.repo.objects;
    let sidecars = RepoPath::from(SIDECARS);
    Ok(!tab.only.is_empty()
        || reservation::any_but(project, &tab.id)?
        || sidecars.on_disk(&project.repo.here.root).exists()
        || objects.entry(objects.tree_of(head)?, &sidecars)?.is_some())
}

/// A line of the `reference-transaction` hook's input that moves or deletes a branch.
struct BranchUpdate<'a> {
    name: &'a str,
    branch: Branch,
    /// `None` where it was a symbolic ref.
    old: Option<Oid>,
    new: Oid,
}

impl<'a> BranchUpdate<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [old, new, name] = line.splitn(3, ' ').collect::<Vec<&str>>()[..] else { return None };
        Some(Self { name, branch: Branch::from_ref(name)?, old: old.parse().ok(), new: new.parse().ok()? })
    }
}

/// Runs the `reference-transaction` hook, which refuses ref updates that would lose others' work. It waits for no lock
/// of a ref or a landing, as git is in the middle of a ref transaction.
pub fn reference_transaction(project: &Project, updates: &str) -> Result<()> {
    super::answer_probe("reference-transaction")?;
    let git = Invocation::above().next();
    let verb = git.as_ref().map_or("", |(_, git)| &git.verb);
    let line = git.as_ref().map_or("git".to_owned(), |(_, git)| git.line());
    let is_refs = |action: &str| verb == "refs" && git.as_ref().is_some_and(|(_, git)| git.subcommand() == action);
    if verb == "pack-refs" || is_refs("optimize") {
        // Its first transaction writes the pack, and each later one deletes a loose ref.
        let writes_pack = updates.lines().filter_map(BranchUpdate::parse).any(|update| !update.new.is_null());
        if let Some((process, _)) = git.as_ref().filter(|_| writes_pack) {
            // Without it packing is only slower.
            let _ = hooks::pass_packing(project, process);
        }
        return require_packed(project, updates, &line);
    }
    for update in updates.lines().filter_map(BranchUpdate::parse) {
        let caller = git.as_ref().map(|(process, _)| process);
        stale_index::before_update(project, &project.repo.here, &update.branch, update.new, caller)?;
        git.iter().try_for_each(|(_, git)| follow_update(project, &update, git))?;
    }
    // Packing looks like creating and then deleting every ref. A commit may amend, and loses no content.
    if matches!(verb, "gc" | "maintenance" | "commit" | "worktree") || is_refs("migrate") {
        return Ok(());
    }
    let policy = policy(project, git.as_ref());
    if policy.mode == GuardMode::Off {
        return Ok(());
    }
    enforce(&policy, git.as_ref().map(|(process, _)| process), || {
        // These change `HEAD` or the stash stack without reading the index, so no tripwire saw them.
        let unseen = |git: &Invocation| match effect::of(git, &project.folder) {
            Effect::Discard if super::is_resuming(project) => None,
            effect @ Effect::Unstash { entry: None } => Some(effect),
            // By now the files have changed, so what they held cannot be told. A person's move of `HEAD` loses nothing.
            Effect::Discard if matches!(verb, "checkout" | "switch" | "symbolic-ref") => {
                (policy.person.is_none() || project.repo.here != project.shared).then_some(Effect::Discard)
            }
            // A stash records its entry before it touches a file, so it can be stopped even without a tripwire.
            Effect::Discard | Effect::Clean { .. } if verb == "stash" => {
                Invocation::above().all(|(_, parent)| parent.verb != "commit").then_some(Effect::Discard)
            }
            Effect::Discard if matches!(verb, "update-ref" | "refs") && git.options().has("no-deref") => {
                Some(Effect::Discard)
            }
            _ => None,
        };
        git.as_ref().and_then(|(_, git)| unseen(git)).map_or(Ok(()), |effect| policy.require_here(&effect, &line))?;
        if let Some(git) =
            git.as_ref().filter(|(_, git)| verb == "stash" && matches!(git.subcommand(), "clear" | "drop"))
        {
            notice::or_warn("this cannot be undone", recording::record_stash_clear(&policy, git));
        }
        for BranchUpdate { name, branch, new, .. } in updates.lines().filter_map(BranchUpdate::parse) {
            // The old value is zero for `branch -f`, so it is read instead.
            let Some(now) = project.repo.read_ref(name)? else { continue };
            // Nobody has asked yet whether a person's rebase drops commits.
            if policy.person.is_none() && finishes_rebase(project, name, now)? {
                continue;
            }
            // Without a view of the caller, a deletion cannot be told from packing.
            if if new.is_null() { git.is_some() } else { !project.repo.objects.is_ancestor(now, new)? } {
                policy.require_may_rewrite(&branch, Some(new).filter(|new| !new.is_null()), &line)?;
                if let Some(git) =
                    git.as_ref().filter(|_| matches!(verb, "branch" | "checkout" | "switch" | "update-ref"))
                {
                    let moved = BranchMove { branch, before: Some(now), after: Some(new).filter(|new| !new.is_null()) };
                    notice::or_warn("this cannot be undone", recording::record_rewrite(&policy, git, moved));
                }
            }
        }
        Ok(())
    })
}

/// Tells whether a resumed rebase is moving its own branch, on which nothing has landed since it began.
fn finishes_rebase(project: &Project, name: &str, now: Oid) -> Result<bool> {
    for folder in ["rebase-merge", "rebase-apply"].map(|folder| project.repo.here.git_dir.join(folder)) {
        let says = |file: &str, value: &str| {
            Ok::<bool, Error>(files::read_text(&folder.join(file))?.is_some_and(|text| text.trim() == value))
        };
        if says("head-name", name)? && says("orig-head", &now.to_string())? {
            return Ok(super::is_resuming(project));
        }
    }
    Ok(false)
}

/// Refuses a tab's push that would drop commits from the shared branch on a remote.
pub fn pre_push(project: &Project, updates: &str) -> Result<()> {
    super::answer_probe("pre-push")?;
    let git = Invocation::above().next();
    let policy = policy(project, git.as_ref());
    if let Some((tab, (_, git))) = policy.own_tab().zip(git.as_ref()) {
        notice::or_warn("the push was not looked at", push::warn_if_own_work_stays(project, tab, git));
    }
    if policy.mode == GuardMode::Off || policy.is_a_person() {
        return Ok(());
    }
    let objects = &project.repo.objects;
    let shared = push::shared_refs(project, policy.own_tab())?;
    let mut drops = git.as_ref().is_some_and(|(_, git)| git.options().has("mirror"));
    // The local name comes first, and may hold spaces.
    for update in updates.lines() {
        let [old, name, new, _] = update.rsplitn(4, ' ').collect::<Vec<&str>>()[..] else { continue };
        let (old, new): (Oid, Oid) = (old.parse()?, new.parse()?);
        drops |= match &git {
            _ if old.is_null() || !shared.iter().any(|shared| shared == name) => false,
            _ if new.is_null() => true,
            _ if objects.has(old) => !objects.is_ancestor(old, new)?,
            // The remote has commits that were never fetched. Unless the push is forced, git says so itself.
            Some((_, git)) => push::overwrites_shared(project, policy.own_tab(), &project.repo.here, git)?,
            None => true,
        };
    }
    if !drops || git.as_ref().is_some_and(|(_, git)| git.options().has("dry-run")) {
        return Ok(());
    }
    let line = git.as_ref().map_or("git push".to_owned(), |(_, git)| git.line());
    enforce(&policy, git.as_ref().map(|(process, _)| process), || Err(policy.refusal_of_push(&line)))
}

/// Notes for a later promote what the reflog will not say, and stops a rebase from rewinding a landing.
fn follow_update(project: &Project, update: &BranchUpdate, git: &Invocation) -> Result<()> {
    let (tree, BranchUpdate { name, branch, new, .. }) = (&project.repo.here, update);
    if !["branch", "checkout", "switch", "reset", "rebase"].contains(&git.verb.as_str()) || new.is_null() {
        return Ok(());
    }
    let seen = match project.repo.read_ref(name)? {
        Some(now) if now == *new => return Ok(()),
        // The branch stays put during a rebase, unless work landed just as that began.
        Some(_) if git.verb == "rebase" && git.options().has("abort") && *branch == project.shared_branch()? => {
            return Err(Error::refused(format!(
                "work landed on {branch} as this rebase began, and an abort would drop it"
            ))
            .hint(format!(
                "end the rebase like this: git rebase --quit && git switch {}",
                text::quote(branch.as_str())
            )));
        }
        Some(from) if git.verb == "reset" && git.options().has_any(&["hard", "keep", "merge"]) => {
            Observed::Reset { from, to: *new }
        }
        Some(_) => return Ok(()),
        None => Observed::Branch { name: branch.clone() },
    };
    if *tree != project.shared {
        let _ = seen.note(tree);
    }
    Ok(())
}

/// Refuses to let packing delete a branch that the pack does not hold. Git drops a loose ref that still has the value
/// that it packed. If the branch was deleted and made again at that commit meanwhile, as by `leave` and `enter`, the
/// pack has lost it and the loose file is all there is.
fn require_packed(project: &Project, updates: &str, line: &str) -> Result<()> {
    for BranchUpdate { name, branch, old, new } in updates.lines().filter_map(BranchUpdate::parse) {
        if new.is_null() && old.is_some_and(|old| !old.is_null()) && project.repo.packed_ref(name)? != old {
            let why = format!("tabs stopped `{line}`: {branch} changed as it was packed, and would be lost");
            return Err(Error::refused(why).hint("no harm is done: run it again"));
        }
    }
    Ok(())
}
