//! Decides whether to allow a command, snapshot first, or refuse, from who calls, in which tree and with what effect.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::effect::Effect;
use super::invocation::Invocation;
use super::person::Person;
use super::push;
use crate::config::GuardMode;
use crate::git::{Branch, DirtyState, Oid, Preview, Repo, Worktree};
use crate::os::{self, Liveness, files};
use crate::project::Project;
use crate::snapshot::Reach;
use crate::store::name::TabId;
use crate::tab::{self, Tab};
use crate::util::error::{Error, Result};
use crate::util::text;

/// What the guard does about a command: allow it, snapshot a tree first, or refuse.
pub enum Verdict {
    Allow,
    Snapshot(Worktree, Reach),
    Refuse(Error),
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Allow => write!(f, "is allowed"),
            Self::Snapshot(tree, _) => write!(f, "is allowed after a snapshot of {}", tree.root.display()),
            Self::Refuse(error) => write!(f, "is refused: {error}"),
        }
    }
}

/// The guard's rules, as they apply to one caller.
pub struct Policy<'a> {
    pub project: &'a Project,
    pub caller: Option<TabId>,
    pub mode: GuardMode,
    /// The command that a refusal offers to run under `tabs guard allow`, where the refused one cannot be run alone.
    pub to_override: Option<String>,
    /// Set where git's own layers judge a person, who is refused less than an agent is.
    pub person: Option<Person>,
    own: Result<Option<Tab>>,
    /// An unreadable record may be a live tab, so it is an error only once something is at stake.
    tabs: OnceCell<Result<Vec<Tab>>>,
}

impl<'a> Policy<'a> {
    /// Sets the policy up for a caller. `own` is its tab, `None` for a person, or the error from looking that up.
    pub fn new(project: &'a Project, own: Result<Option<Tab>>) -> Self {
        // A broken config file must not switch the guard off.
        let mode = project.config().map(|config| config.guard.mode).unwrap_or_default();
        let caller = own.as_ref().ok().and_then(|tab| Some(tab.as_ref()?.id.clone()));
        Self { project, caller, mode, to_override: None, person: None, own, tabs: OnceCell::new() }
    }

    /// Has the policy go easier on this git command, if it is a person's.
    pub fn for_command(self, git: Option<&Invocation>) -> Self {
        let person = self.is_a_person().then(|| Person::of(self.project, git)).flatten();
        Self { person: person.filter(|person| person.is_never_refused || self.mode != GuardMode::Always), ..self }
    }

    fn is_never_refused(&self) -> bool {
        self.person.as_ref().is_some_and(|person| person.is_never_refused)
    }

    /// Lists all tabs, reading them on first use. It fails if any record, or the caller's identity, cannot be read.
    pub fn tabs(&self) -> Result<&[Tab]> {
        self.tabs.get_or_init(|| self.own.clone().and_then(|_| Tab::all(self.project))).as_deref().map_err(Clone::clone)
    }

    /// Returns the caller's tab, if it has one that could be read.
    pub fn own_tab(&self) -> Option<&Tab> {
        self.own.as_ref().ok()?.as_ref()
    }

    /// Tells whether the caller is known to be no tab. It is false where the caller's record cannot be read.
    pub fn is_a_person(&self) -> bool {
        matches!(self.own, Ok(None))
    }

    /// Lists every tab but the caller's, dead ones too.
    pub fn others(&self) -> Result<impl Iterator<Item = &Tab>> {
        Ok(self.tabs()?.iter().filter(|tab| Some(&tab.id) != self.caller.as_ref()))
    }

    fn living(&self) -> Result<Vec<&Tab>> {
        Ok(self.tabs()?.iter().filter(|tab| !tab.liveness().is_dead()).collect())
    }

    /// Tells whether the shared tree is off limits now.
    pub fn is_active(&self) -> Result<bool> {
        Ok(self.mode == GuardMode::Always || self.mode == GuardMode::Live && !self.living()?.is_empty())
    }

    /// Finds the other, living tab that a tree belongs to.
    fn other_tab_in(&self, tree: &Worktree) -> Result<Option<&Tab>> {
        if self.own_tab().is_some_and(|tab| tab.worktree.as_ref() == Some(&tree.root)) {
            return Ok(None);
        }
        Ok(self.others()?.find(|tab| tab.worktree.as_ref() == Some(&tree.root) && !tab.liveness().is_dead()))
    }

    /// Tells whether the tree is the calling tab's worktree, or for a person one in which no tab is at work.
    pub fn is_callers_own(&self, tree: &Worktree) -> Result<bool> {
        match self.own_tab() {
            Some(tab) => Ok(tab.worktree.as_ref() == Some(&tree.root)),
            None if *tree == self.project.shared => Ok(self.living()?.is_empty()),
            None => Ok(self.other_tab_in(tree)?.is_none()),
        }
    }

    /// Finds the tree whose files a command really writes, and what it does to that tree. `top` is what git takes for
    /// the top.
    ///
    /// `--work-tree` and `--prefix` aim one tree's index at another's folder. An index that is off limits stays so.
    pub fn aim(&self, tree: &Worktree, top: &Path, effect: Effect) -> (Worktree, Effect) {
        let target = match &effect {
            Effect::Overwrite(prefix) => top.join(prefix),
            Effect::Discard | Effect::Clean { .. } | Effect::Unstash { .. } | Effect::Merge { .. } | Effect::Resume
                if Worktree::at(&tree.root).as_ref() != Some(tree) && self.require_unshared(tree, "").is_ok() =>
            {
                tree.root.clone()
            }
            _ => return (tree.clone(), effect),
        };
        let target = self.project.repo.spelling().on_disk(&files::resolve(&target));
        let is_in_own_sidecar = self.own_tab().is_some_and(|tab| target.starts_with(tab.sidecar(self.project).root));
        let holds_files = std::fs::read_dir(&target).is_ok_and(|mut names| names.next().is_some());
        match (tree_holding(self.project, &target).filter(|_| holds_files && !is_in_own_sidecar), effect) {
            (Some(holder), effect @ Effect::Clean { .. }) => (holder, effect),
            (Some(holder), _) => (holder, Effect::Overwrite(target)),
            (None, Effect::Overwrite(_)) => (tree.clone(), Effect::Harmless),
            // The files are no tab's, but the index and `HEAD` still are.
            (None, effect) => {
                let owner = Worktree::of_entry(&tree.git_dir)
                    .ok()
                    .flatten()
                    .or_else(|| Worktree::at(tree.git_dir.parent()?))
                    .filter(|owner| owner.git_dir == tree.git_dir && owner != tree);
                owner.map_or((tree.clone(), effect), |owner| (owner, Effect::Overwrite(target)))
            }
        }
    }

    /// Decides what to do about a command. `folder` is where in the tree it runs, and `line` is how it was typed.
    pub fn judge(&self, tree: &Worktree, folder: &Path, effect: &Effect, line: &str) -> Verdict {
        let verdict = match self.mode {
            GuardMode::Off => Verdict::Allow,
            _ => self.decide(tree, folder, effect, line).unwrap_or_else(|error| match self.is_never_refused() {
                true => Verdict::Snapshot(tree.clone(), Reach::Thorough),
                false => Verdict::Refuse(undecidable(line, error)),
            }),
        };
        let (root, mode) = (tree.root.display(), self.mode);
        tracing::debug!(target: "guard", "`{line}` in {root} (effect {effect:?}, guard.mode {mode:?}) {verdict}");
        verdict
    }

    /// Fails if the effect is refused in this process's tree. It is for a caller that takes no snapshot, or takes its
    /// own.
    pub fn require_here(&self, effect: &Effect, line: &str) -> Result<()> {
        match self.judge(&self.project.repo.here, &self.project.folder, effect, line) {
            Verdict::Refuse(error) => Err(error),
            _ => Ok(()),
        }
    }

    fn decide(&self, tree: &Worktree, folder: &Path, effect: &Effect, line: &str) -> Result<Verdict> {
        let snapshot = |reach: Reach| Ok(Verdict::Snapshot(tree.clone(), reach));
        let require_spared = || self.require_work_spared(tree, folder, effect, line);
        match effect {
            Effect::Harmless | Effect::Unknown => Ok(Verdict::Allow),
            Effect::AbortMerge => snapshot(Reach::Usual),
            Effect::ForcePush(git)
                if !self.is_a_person() && push::overwrites_shared(self.project, self.own_tab(), tree, git)? =>
            {
                Err(self.refusal_of_push(line))
            }
            Effect::ForcePush(_) => Ok(Verdict::Allow),
            Effect::Unstage | Effect::Resume if *tree == self.project.shared => snapshot(Reach::Usual),
            Effect::Discard | Effect::Overwrite(_) | Effect::Unstage | Effect::Resume | Effect::PullRebase => {
                require_spared().and_then(|()| snapshot(Reach::Usual))
            }
            Effect::Clean { arguments, thorough } => {
                require_spared()?;
                self.require_sidecars_spared(tree, folder, arguments, line)?;
                snapshot(if *thorough { Reach::Thorough } else { Reach::Usual })
            }
            Effect::Unstash { entry } => {
                require_spared()?;
                self.require_own_stash(tree, entry.as_deref(), line).and_then(|()| snapshot(Reach::Usual))
            }
            Effect::Commit => self.require_may_commit(tree, line).map(|()| Verdict::Allow),
            Effect::Merge { autostash } => {
                let stashes = autostash.or_else(|| self.project.repo.config_flag("merge.autoStash")) == Some(true);
                if stashes && tree.dirty()?.iter().any(|dirty| dirty.state != DirtyState::Untracked) {
                    require_spared().map_err(|error| {
                        let rest = error.hint.clone().unwrap_or_default();
                        error.hint(format!("add --no-autostash, which leaves uncommitted work in place\n{rest}"))
                    })?;
                }
                // Even a fast-forward overwrites an ignored file that the new commit tracks.
                self.require_may_commit(tree, line).and_then(|()| snapshot(Reach::Usual))
            }
            Effect::RemoveWorktree(name) => self.judge_removal_of_worktree(folder, name, line),
            Effect::Rewrite(names) => {
                let mut branches = names.iter().filter_map(|name| Branch::try_from(name.clone()).ok());
                branches.try_for_each(|branch| self.require_may_rewrite(&branch, None, line)).map(|()| Verdict::Allow)
            }
        }
    }

    /// Refuses what [`Self::require_unshared`] does, unless it is a person's command in the shared tree that loses nothing.
    fn require_work_spared(&self, tree: &Worktree, folder: &Path, effect: &Effect, line: &str) -> Result<()> {
        let Err(refusal) = self.require_unshared(tree, line) else { return Ok(()) };
        // The stash stack may hold anyone's work.
        let is_judged = *tree == self.project.shared && *effect != Effect::Unstash { entry: None };
        let Some(person) = self.person.as_ref().filter(|_| is_judged) else { return Err(refusal) };
        let files = person.uncommitted_at_stake(self.project, folder, effect)?;
        if !files.is_empty() {
            let rest = refusal.hint.clone().unwrap_or_default();
            return Err(
                refusal.hint(format!("it can run here once these are committed: {}\n{rest}", text::some_of(files)))
            );
        }
        person
            .planned_move(self.project)?
            .map_or(Ok(()), |(branch, new)| self.require_may_rewrite(&branch, Some(new), line))
    }

    fn require_unshared(&self, tree: &Worktree, line: &str) -> Result<()> {
        if let Some(other) = self.other_tab_in(tree)? {
            return Err(self.refusal(
                line,
                &format!("it would change the worktree of {}", other.describe()),
                &self.own_place(),
                &[other],
            ));
        }
        if *tree != self.project.shared || !self.is_active()? {
            return Ok(());
        }
        let living = self.living()?;
        let whose = if living.is_empty() {
            String::new()
        } else {
            format!(". At work here: {}", text::some_of(living.iter().map(|tab| tab.describe())))
        };
        let instead = if line.starts_with("git stash") {
            format!("{}; `tabs park` sets work aside there", self.own_place())
        } else {
            self.own_place()
        };
        Err(self.refusal(
            line,
            &format!("it could discard uncommitted work in the shared tree, or move its branch{whose}"),
            &instead,
            &living,
        ))
    }

    fn require_may_commit(&self, tree: &Worktree, line: &str) -> Result<()> {
        if self.other_tab_in(tree)?.is_some() {
            return self.require_unshared(tree, line);
        }
        match self.caller.as_ref().filter(|_| *tree == self.project.shared) {
            Some(id) if self.is_active()? => {
                let why = format!("tab {id} would commit in the shared tree, and could take other tabs' files along");
                Err(self.refusal(
                    line,
                    &why,
                    "land files with `tabs promote -m MSG PATH...`, or commit in your worktree and run `tabs promote`",
                    &[],
                ))
            }
            _ => Ok(()),
        }
    }

    /// Refuses to delete a live tab's branch or a branch that tabs land on, or to move either other than forward. `new`
    /// is where it is to go, if that is known. A person may move the latter wherever no commit is lost.
    pub fn require_may_rewrite(&self, branch: &Branch, new: Option<Oid>, line: &str) -> Result<()> {
        if self.is_never_refused() {
            return Ok(());
        }
        if let Some(tab) = self.others()?.find(|tab| tab.branch.as_ref() == Some(branch) && !tab.liveness().is_dead()) {
            let why = format!("it would drop commits from {branch}, the branch of {}", tab.describe());
            return Err(self.refusal(
                line,
                &why,
                &format!("`tabs --tab {} leave` ends that tab without losing work", tab.id),
                &[tab],
            ));
        }
        let is_shared = self.project.shared_branch().is_ok_and(|shared| shared == *branch);
        let mut living = self.living()?;
        living.retain(|tab| is_shared || tab.parent.is_none() && tab.target.as_ref() == Some(branch));
        if !if is_shared { self.is_active()? } else { !living.is_empty() } {
            return Ok(());
        }
        let mut instead = "to take a commit back, `git revert` it in a tab and run `tabs promote`".to_owned();
        if let Some((person, new)) = self.person.as_ref().zip(new) {
            let lost = person.commits_at_stake(self.project, self.tabs()?, branch, new)?;
            if lost.is_empty() {
                return Ok(());
            }
            let names = lost.iter().map(|it| format!("{} ({})", it.id.short(), text::one_line(&it.subject())));
            instead = format!("no other branch has {}\n{instead}", text::some_of(names));
        }
        if self.project.repo.here.rebased_branch().as_ref() == Some(branch) {
            instead.push_str("\nto give this rebase up, run: git rebase --abort");
        }
        let why = format!(
            "it would drop commits from {}{branch}, which tabs build on: {}",
            if is_shared { "the shared branch " } else { "" },
            text::some_of(living.iter().map(|tab| &tab.id))
        );
        Err(self.refusal(line, why.trim_end_matches(": "), &instead, &living))
    }

    fn require_sidecars_spared(&self, tree: &Worktree, folder: &Path, arguments: &[String], line: &str) -> Result<()> {
        let sidecars: Vec<PathBuf> = files::list(&self.project.sidecars())?
            .into_iter()
            .filter(|root| root.join(".gitignore").exists())
            .collect();
        let nested = |tab: &&Tab| tab.worktree.as_ref().is_some_and(|root| root.starts_with(&tree.root));
        if *tree != self.project.shared || sidecars.is_empty() {
            return Ok(());
        }
        let threatened = Preview::clean(folder, arguments)?;
        let is_hit = |root: &PathBuf| threatened.iter().any(|path| path.starts_with(root) || root.starts_with(path));
        if let Some(tab) = self.tabs()?.iter().filter(nested).find(|tab| tab.worktree.as_ref().is_some_and(is_hit)) {
            let why = format!("it would delete the worktree of {}", tab.describe());
            return Err(self.refusal(line, &why, "give -f only once, which spares nested worktrees", &[]));
        }
        let hit: Vec<String> = sidecars.iter().filter(|root| is_hit(root)).map(|root| files::name_of(root)).collect();
        if hit.is_empty() {
            return Ok(());
        }
        let why = format!("it would delete files in the sidecar of tab {}", text::some_of(hit));
        Err(self.refusal(
            line,
            &why,
            "spare the sidecars with `git clean -fdx -e /data/tabs`, or clear away dead tabs with `tabs gc`",
            &[],
        ))
    }

    /// Refuses to take someone else's stash entry. All worktrees share one stash stack, so its top may be anyone's.
    fn require_own_stash(&self, tree: &Worktree, entry: Option<&str>, line: &str) -> Result<()> {
        let place = |entry: &str| {
            entry
                .trim_start_matches("refs/")
                .trim_start_matches("stash@{")
                .trim_end_matches('}')
                .replace("stash", "0")
                .parse::<usize>()
                .ok()
        };
        let listing = tree.stash_subjects()?;
        let subjects =
            listing.iter().enumerate().filter(|(index, _)| entry.is_none_or(|entry| place(entry) == Some(*index)));
        let here = self.project.repo.head(tree)?.branch().cloned();
        for (_, subject) in subjects {
            let made_on =
                subject.trim_start_matches("WIP on ").trim_start_matches("On ").split(':').next().unwrap_or_default();
            let is_on = |branch: &Branch| branch.as_str() == made_on;
            let owner = self.tabs()?.iter().find(|tab| tab.branch.as_ref().is_some_and(is_on));
            let persons = self.caller.is_some() && self.project.shared_branch().is_ok_and(|shared| is_on(&shared));
            if !here.as_ref().is_some_and(is_on)
                && (owner.is_some_and(|tab| Some(&tab.id) != self.caller.as_ref()) || persons)
            {
                let whose = owner.map_or_else(|| "someone in the shared tree".to_owned(), Tab::describe);
                let why = format!("all worktrees share one stash stack, and this entry was made by {whose}");
                return Err(self.refusal(
                    line,
                    &why,
                    "use `tabs park` and `tabs unpark`, which keep each tree's work apart",
                    &[],
                ));
            }
        }
        Ok(())
    }

    fn judge_removal_of_worktree(&self, folder: &Path, name: &str, line: &str) -> Result<Verdict> {
        // Git also takes the last parts of a worktree's path.
        let path = self.project.repo.spelling().on_disk(&files::resolve(&folder.join(name)));
        let Some(tree) = self
            .project
            .repo
            .linked_worktrees()?
            .into_iter()
            .find(|tree| tree.root == path || tree.root.ends_with(name))
        else {
            return Ok(Verdict::Allow);
        };
        match self.others()?.find(|tab| tab.worktree.as_ref() == Some(&tree.root)) {
            Some(tab) => {
                let instead = format!("`tabs --tab {} leave` ends that tab without losing work", tab.id);
                Err(self.refusal(
                    line,
                    &format!("it would remove the worktree of {}", tab.describe()),
                    &instead,
                    &[tab],
                ))
            }
            None => Ok(Verdict::Snapshot(tree, Reach::Thorough)),
        }
    }

    /// Builds the refusal of a push that could overwrite the shared branch on a remote.
    pub fn refusal_of_push(&self, line: &str) -> Error {
        let why = "it could drop other people's commits from the shared branch on the remote";
        self.refusal(line, why, "to land this tab's commits on top of theirs, run: tabs promote --push", &[])
    }

    /// Returns the hint that sends the caller to a worktree of its own.
    pub fn own_place(&self) -> String {
        let Some(tab) = self.own_tab() else {
            return "do it in a worktree of your own: cd \"$(tabs enter)\"".to_owned();
        };
        if let Some(root) = &tab.worktree {
            return format!("do it in your own worktree: cd {}", os::quote_path(root));
        }
        // A live tab is entered again only by its owner, which `enter` may not find by itself.
        let owner = tab.owner.as_ref().filter(|owner| owner.liveness() == Liveness::Alive);
        let pid = owner.map(|owner| format!(" --pid {}", owner.pid)).unwrap_or_default();
        format!("do it in a worktree of your own: cd \"$(tabs enter {}{pid})\"", tab.id)
    }

    /// Builds a refusal that says what was stopped, whose work it would have hit, and what to do instead.
    pub fn refusal(&self, line: &str, why: &str, instead: &str, because_of: &[&Tab]) -> Error {
        let mut hints = vec![instead.to_owned()];
        let doubtful = because_of.iter().filter(|tab| matches!(tab.liveness(), Liveness::Unknown(_)));
        hints.extend(
            doubtful.take(3).map(|tab| format!("tab {} cannot be checked; {}", tab.id, tab::evict_hint(&tab.id))),
        );
        hints.push(override_hint(self.to_override.as_deref().unwrap_or(line)));
        Error::refused(format!("tabs stopped `{}`: {why}", text::one_line(line))).hint(hints.join("\n"))
    }
}

/// Returns the hint that tells how to run a refused command all the same.
pub fn override_hint(command: &str) -> String {
    format!("or snapshot everything and run it anyway: tabs guard allow --reason WHY -- {command}")
}

/// Finds this repository's working tree that holds a folder. A submodule counts as part of the tree around it; an
/// unrelated repository does not.
pub fn tree_holding(project: &Project, folder: &Path) -> Option<Worktree> {
    let repo = Repo::discover(folder).ok()?;
    if repo.common_dir == project.repo.common_dir {
        return Some(repo.here);
    }
    tree_holding(project, repo.here.root.parent().filter(|_| repo.common_dir.starts_with(&project.repo.common_dir))?)
}

/// Turns a failure to judge a command into a refusal, so that "cannot tell" is never read as "harmless".
pub fn undecidable(line: &str, error: Error) -> Error {
    if error.kind == crate::util::error::Kind::Refused {
        return error;
    }
    let message = format!("tabs stopped `{}`, as it cannot tell whose work is at stake: {error}", text::one_line(line));
    Error { hint: error.hint, ..Error::refused(message) }
}
