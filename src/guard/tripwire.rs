//! The layer that git runs as `core.fsmonitor`, on first reading the index and before changing a file.
//!
//! Git has no hook before checkout, reset, restore or clean, and ignores a monitor's exit status.
//! So this reads the command line of the git process above it, and refuses by ending that process.
//!
//! The installed script calls [`inspect`], and then [`stop`] if that refused or died.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::{Policy, Verdict};
use super::saving::{self, Threat};
use super::{git_hooks, rebase, threatened};
use crate::git::{Repo, Worktree};
use crate::hooks;
use crate::os::{self, Process, Signal, Stamp, files};
use crate::project::Project;
use crate::promote::landing::stale_index;
use crate::snapshot::{Cause, Reach, Subject};
use crate::store::StateDir;
use crate::tab::{self, Caller, Tab};
use crate::util::error::{Error, Kind, Result};
use crate::util::notice;

/// Judges the git command above, and fails with the refusal. `common_dir` is the repository that installed us, and
/// `top` the top of the tree git works in.
pub fn inspect(common_dir: &Path, top: &Path) -> Result<()> {
    let call = GitCall::above(top);
    require_fresh_index(common_dir, top, call.as_ref())?;
    let Some(call) = call else {
        // Where no process can be seen, as without `/proc`, any command may be the one that discards.
        if let Some((project, tree)) = (!super::is_lifted() && Process::ancestors().next().is_none())
            .then(|| enclosing_tree(common_dir, top))
            .flatten()
        {
            let saved = saving::save(
                &project,
                &tree,
                Cause::Guard,
                Reach::Usual,
                "before a git command that could not be seen",
            );
            notice::or_warn("no snapshot was taken", saved);
        }
        return Ok(());
    };
    match super::answer_probe("tripwire").and_then(|()| call.judge(common_dir, top)) {
        Err(error) if call.holds_autostash() => {
            notice::warn(error.message);
            Ok(())
        }
        outcome => outcome.map_err(|error| super::policy::undecidable(&call.line(), error)),
    }
}

/// Refuses a command that would write files from a stale index. Other failures stop nothing, since the hooks look again
/// before a commit.
fn require_fresh_index(common_dir: &Path, top: &Path, call: Option<&GitCall>) -> Result<()> {
    let watched = Worktree::at(top).filter(|tree| stale_index::is_possible(tree) && !super::is_lifted());
    let Some((project, tree)) = watched.and_then(|_| enclosing_tree(common_dir, top)) else { return Ok(()) };
    // A step of another command is not stopped, as that command may be holding an autostash.
    let writes_files = call.is_some_and(|call| {
        call.parents.is_empty() && ["clean", "checkout", "checkout-index", "restore"].contains(&&*call.invocation.verb)
    });
    stale_index::before_command(&project, &tree, writes_files)
        .or_else(|error| if error.kind == Kind::Refused { Err(error) } else { Ok(()) })
}

/// Ends the git command above. `died` says how [`inspect`] ended, if not with a refusal, and `tell` shows ours then.
pub fn stop(top: &Path, died: Option<&str>, tell: impl FnOnce(&Error)) {
    let Some((git, _)) = Invocation::above().next() else { return };
    if let Some(how) = died {
        let Some(call) = GitCall::above(top) else { return };
        // A commit destroys nothing, and must stay possible while `tabs` is broken.
        if call.effect == Effect::Commit || call.holds_autostash() {
            return notice::warn(format!("the tripwire ended with {how}; to repair it, run: tabs doctor --fix"));
        }
        tell(&saving::refusal(&call.line(), &format!("it ended with {how}")));
    }
    // A pager keeps git alive for as long as anyone holds its input open.
    os::close_stderr();
    // On Windows git may end without removing its lock. One that is empty and open until git ends is git's own.
    let empty = |lock: &Path| lock.metadata().ok().filter(|found| found.len() == 0).map(|found| Stamp::of(&found));
    let lock = Worktree::at(top).map(|tree| tree.git_dir.join("index.lock"));
    let held = lock.as_deref().filter(|lock| os::is_held_open(lock)).and_then(|lock| Some((lock, empty(lock)?)));
    end(&git);
    if let Some((lock, _)) = held.filter(|(lock, then)| !os::is_held_open(lock) && empty(lock) == Some(*then)) {
        let _ = files::remove(lock);
    }
}

/// Ends git and waits until it is gone, because git carries on as soon as its monitor ends.
fn end(git: &Process) {
    // Git removes its locks on the first two. SIGPIPE works even where SIGTERM is ignored.
    for (signal, patience) in [(Signal::Terminate, 300), (Signal::Pipe, 1_000), (Signal::Kill, 60_000)] {
        git.signal(signal);
        let deadline = Instant::now() + Duration::from_millis(patience);
        while Instant::now() < deadline {
            if !git.still_runs() {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

struct GitCall {
    git: Process,
    invocation: Invocation,
    effect: Effect,
    folder: PathBuf,
    parents: Vec<(Process, Invocation)>,
}

impl GitCall {
    /// Finds the git command that called, unless it is of no concern.
    fn above(top: &Path) -> Option<Self> {
        let mut above = Invocation::above();
        let (git, invocation) = above.next()?;
        let folder = top.join(std::env::var_os("GIT_PREFIX").unwrap_or_default());
        let effect = effect::of(&invocation, &folder);
        // A pull may be a fast-forward. If it is not, its `rebase` child calls in turn.
        let idle = matches!(effect, Effect::Harmless | Effect::PullRebase | Effect::Rewrite(_) | Effect::ForcePush(_));
        tracing::debug!(target: "guard", "the tripwire sees `git {}` (effect {effect:?})", invocation.verb);
        (!idle && !super::is_lifted()).then(|| Self { git, invocation, effect, folder, parents: above.collect() })
    }

    /// Tells whether git has dropped an autostash that only this command can put back. To refuse it would lose that.
    fn holds_autostash(&self) -> bool {
        self.effect == Effect::AbortMerge
            || self.parent(|parent| parent.verb == "merge" && parent.options().has("abort"))
    }

    fn parent(&self, test: impl Fn(&Invocation) -> bool) -> bool {
        self.parents.iter().any(|(_, parent)| test(parent))
    }

    /// Returns the command as it was typed. A refusal offers to run it again, and one of its steps is no substitute:
    /// the `read-tree --reset` of a merge, run alone, discards what the merge would have put back.
    fn line(&self) -> String {
        self.typed().line()
    }

    /// Returns the outermost command that this one is a step of, or else this one.
    fn typed(&self) -> &Invocation {
        const STEPWISE: [&str; 9] =
            ["am", "bisect", "cherry-pick", "merge", "pull", "rebase", "revert", "stash", "submodule"];
        let lineage = Process::lineage(self.git.pid).skip(1).zip(&self.parents);
        let outer = lineage.take_while(|(direct, (process, parent))| {
            direct.pid == process.pid && STEPWISE.contains(&parent.verb.as_str())
        });
        outer.last().map_or(&self.invocation, |(_, (_, parent))| parent)
    }

    fn effect(&self, project: &Project) -> Effect {
        let git = &self.invocation;
        match &self.effect {
            _ if !self.parents.is_empty() && super::is_resuming(project) => Effect::Resume,
            Effect::Unknown => super::shell::resolve_alias(project, git.clone())
                .map_or(Effect::Harmless, |real| effect::of(&real, &self.folder)),
            // A pull turns `rebase.autoStash` into this option, whether or not there is anything to stash.
            Effect::Discard if git.verb == "merge" && self.parent(|parent| parent.verb == "pull") => {
                Effect::Merge { autostash: Some(true) }
            }
            Effect::Merge { autostash: None } => {
                Effect::Merge { autostash: self.parents.iter().find_map(|(_, parent)| parent.flag("merge.autoStash")) }
            }
            effect => effect.clone(),
        }
    }

    /// Tells whether this is one step of something that is safe as a whole.
    fn is_safe_step(&self, project: &Project, tree: &Worktree, top: &Path) -> bool {
        let git = &self.invocation;
        // A commit in one tree is no reason to discard work in another.
        let is_here = |process: &Process| process.folder().is_none_or(|folder| folder == tree.root || folder == top);
        let goes_forward = || {
            let new = git.options().operands.last().and_then(|word| word.parse().ok());
            let span = project.repo.head_commit(tree).ok().flatten().zip(new);
            span.is_some_and(|(old, new)| project.repo.objects.is_ancestor(old, new).unwrap_or(false))
        };
        self.parents.iter().any(|(process, parent)| match parent.verb.as_str() {
            "commit" | "gc" => is_here(process),
            // Putting back what the merge set aside.
            "merge" => parent.options().has("abort") || git.verb == "stash" && git.subcommand() == "apply",
            // `receive.denyCurrentBranch = updateInstead`, which git does only to a clean tree.
            "receive-pack" => git.verb == "read-tree" && !git.options().has("reset") && goes_forward(),
            "submodule" | "submodule--helper" => {
                tree.root != top && parent.subcommand() == "update" && !parent.options().has("force")
            }
            _ => false,
        })
    }

    fn judge(&self, common_dir: &Path, top: &Path) -> Result<()> {
        let Some((project, tree)) = enclosing_tree(common_dir, top) else { return Ok(()) };
        let effect = self.effect(&project);
        let line = self.line();
        if effect != Effect::Harmless {
            require_no_copy(&tree, &line)?;
        }
        if self.invocation.verb == "commit" {
            // A hook manager may have rewritten its scripts, and git has yet to run them.
            notice::or_warn("the commit hooks were not checked", hooks::repair(&project));
        }
        let fills_new_worktree =
            tree != project.shared && self.parent(|parent| parent.verb == "worktree" && parent.subcommand() == "add");
        let pulls = self.parent(|parent| parent.verb == "pull") && matches!(effect, Effect::Merge { .. });
        if fills_new_worktree
            || effect == Effect::Harmless
            || tree.root != top && matches!(effect, Effect::Commit | Effect::Merge { .. })
        {
            return Ok(());
        }
        let caller = Caller::in_folder(&project, None, &self.folder).map(|caller| caller.tab);
        let git = match self.effect {
            Effect::Unknown => super::shell::resolve_alias(&project, self.invocation.clone()),
            _ => None,
        }
        .unwrap_or_else(|| self.invocation.clone());
        let policy = match caller {
            // A tab may pull in the shared tree, though it may not merge there.
            Ok(Some(_)) if pulls && tree == project.shared => Policy::new(&project, Ok(None)),
            // Anyone may be behind a push, and git changes the files before it says where the branch is to go.
            caller if self.parent(|parent| parent.verb == "receive-pack") => Policy::new(&project, caller),
            // In a submodule, what is uncommitted in the tree around it says too little.
            caller => Policy::new(&project, caller).for_command(Some(&git).filter(|_| tree.root == top)),
        };
        let (written, effect) = policy.aim(&tree, top, effect);
        if effect == Effect::Harmless {
            return Ok(());
        }
        let safe_step = written == tree
            && self.is_safe_step(&project, &tree, top)
            && !matches!(effect, Effect::Clean { thorough: true, .. });
        match policy.judge(&written, &self.folder, if safe_step { &Effect::AbortMerge } else { &effect }, &line) {
            Verdict::Allow => {
                let is_clear = |tab: &Tab| git_hooks::has_nothing_to_check(&project, tab).unwrap_or(false);
                if self.invocation.verb == "commit" && tree.root == top && policy.own_tab().is_some_and(is_clear) {
                    // Without it the commit is only slower.
                    let _ = hooks::pass_commit(&project, &self.git);
                }
                Ok(())
            }
            Verdict::Snapshot(tree, reach) => {
                let saved = self.snapshot_once(&policy, &git, &tree, reach, &effect);
                saved.map_err(|cause| saving::refusal(&line, &cause))?;
                if tree.root == top && tree == project.repo.here {
                    // Without it a rebase is only slower.
                    let _ = rebase::spare_hooks(&policy, &self.git, &self.invocation);
                }
                Ok(())
            }
            Verdict::Refuse(error) => {
                super::log_refusal(&policy, Some(&self.git), &error);
                Err(error)
            }
        }
    }

    /// Takes one snapshot for a command, though it and its children call many times. Only the first call sees the work
    /// whole.
    fn snapshot_once(
        &self,
        policy: &Policy,
        git: &Invocation,
        tree: &Worktree,
        reach: Reach,
        effect: &Effect,
    ) -> Result<()> {
        let mark = |process: &Process| format!("{} {}", process.pid, process.start);
        let path = tree.git_dir.join("tabs-snapshot-taken-for");
        let taken_for = files::read_text(&path)?;
        // A command under `rebase --exec` or `bisect run` comes through a shell, and may follow new edits.
        let direct = Process::lineage(self.git.pid).take_while(|process| process.name.starts_with("git"));
        if direct.into_iter().any(|process| taken_for == Some(mark(&process))) {
            tracing::debug!(target: "snapshot", "none is taken, as this git command has had one");
            return Ok(());
        }
        let project = policy.project;
        let note = format!("before `{}`", self.line());
        let subject =
            Subject::tree(project, tree)?.threatened_only_in(threatened::named_files(git, tree, &self.folder));
        let mut files = None;
        let save = |reach: Reach| {
            let saved = saving::save_subject(project, &subject, Cause::Guard, reach, &note)?;
            let skipped = saved.snapshot.skipped.clone();
            files = Some(saved.into());
            Ok(skipped)
        };
        // A step of a stash or a rebase discards only what git has put aside. Those of a pull or a bisect bring files in.
        let is_judged =
            self.line() == self.invocation.line() || matches!(git.verb.as_str(), "merge" | "rebase" | "checkout");
        let effect = if is_judged { effect } else { &Effect::Harmless };
        saving::cover(policy, tree, &Threat::Git { git, effect, folder: &self.folder }, reach, save)?;
        // What a commit's hooks do, as when they stash, is part of that commit.
        if let Some(files) = files.filter(|_| !self.parent(|parent| matches!(parent.verb.as_str(), "commit" | "gc"))) {
            let typed = if self.line() == self.invocation.line() { git } else { self.typed() };
            super::recording::record_command(policy, (Some(&self.git), typed), tree, &self.folder, files);
        }
        files::write(&path, mark(&self.git))
    }
}

/// Refuses to work in a copy of a tab's worktree, where git would change the original's index and branch.
pub(super) fn require_no_copy(tree: &Worktree, line: &str) -> Result<()> {
    let is_stray = Worktree::link_in(&tree.root).as_ref() == Some(&tree.git_dir) && !tree.is_linked();
    let original = if is_stray { Worktree::of_entry(&tree.git_dir)? } else { None };
    original.filter(|original| original.is_linked() && tab::is_tabs_worktree(original)).map_or(Ok(()), |original| {
        let why = format!("this is a copy of {}, and git would act on that", original.root.display());
        Err(Error::refused(format!("tabs stopped `{line}`: {why}"))
            .hint("to link it to the copy of its repository, run: tabs status"))
    })
}

/// Finds the repository's working tree that holds `top`, which may be a submodule's.
fn enclosing_tree(common_dir: &Path, top: &Path) -> Option<(Project, Worktree)> {
    let common_dir = files::resolve(common_dir);
    let outer = top.ancestors().skip(1).filter_map(|folder| Repo::discover(folder).ok());
    // A copy of a repository that 0.2.0 set up still calls the original's script.
    let is_guarded = |repo: &Repo| repo.common_dir == common_dir || StateDir::of(&repo.common_dir).tripwire().exists();
    let repo = Repo::of_hook(top).into_iter().chain(outer).find(is_guarded)?;
    let tree = repo.here.clone();
    Some((Project::new(repo, top.to_owned()).ok()?, tree))
}
