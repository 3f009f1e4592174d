//! Holds each action of a line against the policy, and does what has to be done before the line runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::super::effect::{self, Effect};
use super::super::invocation::Invocation;
use super::super::policy::{self, Policy, Verdict};
use super::super::saving::{self, ChildSnapshot, Threat};
use super::super::unhooked::{self, Staging, UnhookedCommit};
use super::super::{edits, recording, tripwire};
use super::action::{Action, FileChange, GitCommand};
use super::limits::{Excess, MAX_DEPTH};
use super::{ShellSetup, ShellSyntax, word};
use crate::config::GuardMode;
use crate::git::{Spelling, Worktree};
use crate::os::files;
use crate::project::Project;
use crate::promote::landing::stale_index;
use crate::snapshot::change::SavedFiles;
use crate::snapshot::{Cause, Reach};
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::{notice, text};
use crate::{hooks, operation};

/// A git command that was let through, and whose hooks or tripwire will not run.
struct Unwatched {
    command: GitCommand,
    tree: Worktree,
    effect: Effect,
    /// The snapshot that was taken for it in the tripwire's place.
    saved: Option<SavedFiles>,
}

/// What is known about a line, as far as it has been judged.
pub struct Judgement<'a> {
    /// False if some part was left to the later layers unread.
    pub parsed: bool,
    pub(super) policy: Policy<'a>,
    line: &'a str,
    setup: ShellSetup,
    variables: BTreeMap<String, String>,
    spelling: Spelling,
    /// Each folder as it is spelt on disk, since a glob may name thousands of files in one.
    folders: BTreeMap<PathBuf, PathBuf>,
    /// The folders that the caller was found free to write in.
    writable: BTreeSet<PathBuf>,
    /// The trees in which it removes or overwrites files, or may do so in a part that is not known.
    at_risk: Vec<Worktree>,
    /// The files and folders whose content it is known to destroy.
    threatened: Vec<PathBuf>,
    /// The snapshots taken so far. One serves every command of the line, as none has run yet.
    snapshots: Vec<(Worktree, Reach, ChildSnapshot)>,
    unwatched: Vec<Unwatched>,
    staging: Staging,
    /// The commits whose step numbers are to be checked and claimed.
    commits: Vec<UnhookedCommit>,
    claims_steps: bool,
}

impl<'a> Judgement<'a> {
    /// Starts to judge a line, of which nothing is known yet.
    pub(super) fn new(mut policy: Policy<'a>, line: &'a str, setup: ShellSetup) -> Self {
        let project = policy.project;
        let mut variables = super::environment();
        let of_tab = policy.own_tab().into_iter().flat_map(|tab| tab.environment(project));
        variables.extend(of_tab.map(|(key, value)| (key.to_owned(), value)));
        // A cmdlet is no program that `guard allow` could start.
        policy.to_override = (setup.syntax != ShellSyntax::Posix).then(|| setup.syntax.command_for(line));
        Self {
            parsed: true,
            policy,
            line,
            setup,
            variables,
            spelling: project.repo.spelling(),
            folders: BTreeMap::new(),
            writable: BTreeSet::new(),
            at_risk: Vec::new(),
            threatened: Vec::new(),
            snapshots: Vec::new(),
            unwatched: Vec::new(),
            staging: Staging::default(),
            commits: Vec::new(),
            claims_steps: false,
        }
    }

    /// Judges the whole line, and fails with the refusal if there is one.
    pub(super) fn judge(&mut self) -> Result<()> {
        self.script(self.line, &self.policy.project.folder, self.setup, 0)
    }

    /// Does what must be done before the line runs, and fails if that refuses it. It saves the files that the line would
    /// destroy, and does the work of the git hooks that will not run.
    pub fn prepare(self) -> Result<()> {
        let (policy, line) = (&self.policy, self.line);
        // Git never hears of `rm`, and a snapshot in the background could come too late for it.
        for tree in self.at_risk.iter().filter(|_| policy.mode != GuardMode::Off) {
            saving::before_removal(policy, tree, &self.threatened, line, &self.setup.syntax.command_for(line))?;
        }
        for commit in &self.commits {
            let stopped =
                |error: Error| error.context(format!("tabs stopped `{}`", text::one_line(&commit.git.line())));
            commit.admit_steps(policy.own_tab()).map_err(stopped)?;
        }
        // Of several commands that change files, what each one did cannot be told from a snapshot before them all.
        let is_alone =
            self.unwatched.iter().filter(|it| it.saved.is_some() || it.effect == Effect::Commit).count() == 1;
        for Unwatched { command, tree, effect, saved } in self.unwatched {
            let git = &command.invocation;
            if let Some(saved) = saved.filter(|_| is_alone && command.monitor_off) {
                recording::record_command(policy, (None, git), &tree, &command.folder, saved);
            }
            if command.hooks_off {
                notice::or_warn("this cannot be undone", unhooked::record_deletion(policy, &tree, git, &effect));
                notice::or_warn("the new branch was not noted", unhooked::note_new_branch(policy.project, &tree, git));
            }
        }
        Ok(())
    }

    /// Spells a path as the policy knows it, where the file system takes `.GIT` for `.git`. Another file's name may
    /// stay.
    fn respell(&mut self, path: PathBuf) -> PathBuf {
        let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), self.spelling.is_exact()) else {
            return path;
        };
        if name.eq_ignore_ascii_case(".git") || path.is_dir() {
            return self.spelling.on_disk(&path);
        }
        self.folders.entry(folder.to_owned()).or_insert_with(|| self.spelling.on_disk(folder)).join(name)
    }

    /// Notes as at risk the tree whose snapshot would hold `path`. With no path, it notes the caller's own tree and the
    /// current one.
    fn note_at_risk(&mut self, path: Option<&Path>) {
        let project = self.policy.project;
        let own = self.policy.own_tab();
        let trees = match path {
            Some(path) if own.is_some_and(|tab| tab.holds(project, path)) => {
                vec![own.and_then(|tab| tab.tree(project)).unwrap_or_else(|| project.shared.clone())]
            }
            Some(path) => {
                let holder =
                    [&project.repo.here, &project.shared].into_iter().find(|tree| path.starts_with(&tree.root));
                holder.cloned().into_iter().collect()
            }
            None => own.and_then(|tab| tab.tree(project)).into_iter().chain([project.repo.here.clone()]).collect(),
        };
        for tree in trees {
            if !self.at_risk.contains(&tree) {
                self.at_risk.push(tree);
            }
        }
    }

    fn script(&mut self, line: &str, folder: &Path, setup: ShellSetup, depth: usize) -> Result<()> {
        let is_off = self.policy.mode == GuardMode::Off;
        let actions = match super::actions(line, folder, &self.variables, setup) {
            Err(_) if is_off => Vec::new(),
            found => found.map_err(Excess::refusal)?,
        };
        for action in actions {
            match action {
                Action::Git(command) => self.git(*command, depth)?,
                Action::ClaimStep => self.claims_steps = true,
                Action::File { path, change, line } => self.file(path, change, &line)?,
                _ if is_off => {}
                Action::RemoveSome => self.note_at_risk(None),
                Action::RemoveSomeIn(folder) => self.note_at_risk(Some(&self.spelling.on_disk(&folder))),
                Action::KillByName { line } => self.policy.require_may_kill_by_name(&line)?,
                Action::Unparsed(why) => {
                    self.parsed = false;
                    self.note_at_risk(None);
                    let start: String = line.chars().take(200).collect();
                    operation::record(
                        self.policy.project,
                        self.policy.caller.as_ref(),
                        "unparsed",
                        format!("left `{start}` to the later layers: {why}"),
                    );
                }
            }
        }
        Ok(())
    }

    fn file(&mut self, path: PathBuf, change: FileChange, line: &str) -> Result<()> {
        let path = self.respell(path);
        self.staging.changed.push(path.clone());
        if self.policy.mode == GuardMode::Off {
            return Ok(());
        }
        if let Some(tab) = self.policy.own_tab() {
            let project = self.policy.project;
            let is_removal = !change.writes() || change.takes_all();
            let confined = if is_removal {
                tab.require_confined_removal(project, &path)
            } else {
                tab.require_confined_file(project, &path)
            };
            confined.map_err(|error| error.context(format!("tabs stopped `{}`", text::one_line(line))))?;
        }
        if change.writes() {
            self.require_may_write(&path, line)?;
        }
        if change == FileChange::Add {
            return Ok(());
        }
        if path.is_file() || change.takes_all() && path.is_dir() {
            self.note_at_risk(Some(&path));
            self.threatened.extend(change.destroys().then(|| path.clone()));
        }
        self.policy.require_may_remove(&path, change.takes_all(), line)
    }

    /// Refuses a tab's write where its edit would be refused.
    fn require_may_write(&mut self, path: &Path, line: &str) -> Result<()> {
        let (project, syntax) = (self.policy.project, self.setup.syntax);
        let Some(tab) = self.policy.own_tab() else { return Ok(()) };
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let is_in_own_git_dir = || tab.tree(project).is_some_and(|tree| path.starts_with(tree.git_dir));
        if self.writable.contains(folder) || is_in_own_git_dir() || edits::is_broken_config(project, path) {
            return Ok(());
        }
        let Some(trespass) = edits::trespass(project, tab, path)? else {
            self.writable.insert(folder.to_owned());
            return Ok(());
        };
        let mut hints = vec![trespass.instead];
        if let Some(start) = self.better_start(tab, &trespass.root, path) {
            let (place, cd) = (trespass.place, syntax.change_to(&start));
            hints.push(format!("the line starts in {place}; to run it in your worktree, begin it with: {cd}"));
        }
        if !path.exists() {
            hints.push(format!("throwaway files go in {}", tab.sidecar(project).scratch().display()));
        }
        hints.push(policy::override_hint(&syntax.command_for(self.line)));
        Err(Error::refused(format!("tabs stopped `{}`: {}", text::one_line(line), trespass.why)).hint(hints.join("\n")))
    }

    /// Finds the folder of the tab's worktree to start the line in, if it writes `path` only because it starts in the
    /// tree at `root`.
    fn better_start(&self, tab: &Tab, root: &Path, path: &Path) -> Option<PathBuf> {
        let (own, here) = (tab.worktree.as_ref()?, self.policy.project.folder.strip_prefix(root).ok()?);
        let start = Some(own.join(here).components().collect::<PathBuf>()).filter(|start| start.is_dir());
        let start = start.unwrap_or(own.clone());
        let is_same = |action: &Action| matches!(action, Action::File { path: other, .. } if other == path);
        let actions = super::actions(self.line, &start, &self.variables, self.setup).ok()?;
        (!actions.iter().any(is_same)).then_some(start)
    }

    fn git(&mut self, mut command: GitCommand, depth: usize) -> Result<()> {
        let project = self.policy.project;
        if effect::of(&command.invocation, &command.folder) == Effect::Unknown {
            let Some(real) = super::resolve_alias(project, command.invocation) else { return Ok(()) };
            command.invocation = real;
        }
        let start = command.folder.join(std::mem::take(&mut command.invocation.folder));
        command.folder = self.respell(files::resolve(&start));
        command.monitor_off |= !hooks::has_tripwire(&project.repo);
        let (folder, git) = (command.folder.clone(), command.invocation.clone());
        if command.is_harmless() && !(command.hooks_off && git.verb == "add") {
            return Ok(());
        }
        let (mut trees, mut last) = (trees(project, &folder, &git), None);
        trees.dedup();
        for tree in trees {
            if let Some(script) = git.verb.strip_prefix('!') {
                if depth >= MAX_DEPTH {
                    return Err(Excess::Shells.refusal());
                }
                let setup = ShellSetup {
                    syntax: ShellSyntax::Posix,
                    git_hooks_off: command.hooks_off,
                    monitor_off: command.monitor_off,
                };
                self.script(&format!("{script} {}", text::shell_line(&git.arguments)), &tree.root, setup, depth + 1)?;
            }
            let (effect, saved) = self.git_in(&tree, &command)?;
            // A submodule has commits and branches of its own.
            let is_submodule = folder.ancestors().find_map(Worktree::at).is_some_and(|at| at.root != tree.root);
            if command.hooks_off && !is_submodule {
                self.in_place_of_hooks(&tree, &command, &effect)?;
            }
            last = Some((tree, effect, saved)).filter(|_| !is_submodule);
        }
        if let Some((tree, effect, saved)) = last.filter(|_| self.policy.mode != GuardMode::Off) {
            self.unwatched.push(Unwatched { command, tree, effect, saved });
        }
        Ok(())
    }

    /// Judges a git command that works on `tree`, and takes its snapshot if no tripwire will. Returns its effect, and
    /// that snapshot.
    fn git_in(&mut self, tree: &Worktree, command: &GitCommand) -> Result<(Effect, Option<SavedFiles>)> {
        let (project, git, folder) = (self.policy.project, &command.invocation, &command.folder);
        let line = git.line();
        let mut effect = effect::of(git, folder);
        let mut as_person = None;
        if git.verb == "pull" && effect == Effect::Harmless && command.monitor_off {
            effect = unhooked::effect_of_pull(project, tree, git)?;
            // A tab may pull in the shared tree, though it may not merge there.
            let merges = *tree == project.shared && matches!(effect, Effect::Merge { .. });
            as_person = merges.then(|| Policy::new(project, Ok(None)));
        }
        if command.monitor_off && effect != Effect::Harmless {
            tripwire::require_no_copy(tree, &line)?;
            if matches!(git.verb.as_str(), "clean" | "checkout" | "checkout-index" | "restore") {
                stale_index::before_command(project, tree, false)?;
            }
        }
        let (tree, effect) = self.policy.aim(tree, &tree.root, effect);
        let inside = if folder.starts_with(&tree.root) { folder } else { &tree.root };
        let is_unseen = command.monitor_off || matches!(effect, Effect::RemoveWorktree(_)) || git.verb == "apply";
        let (tree, reach) = match as_person.as_ref().unwrap_or(&self.policy).judge(&tree, inside, &effect, &line) {
            Verdict::Refuse(error) => return Err(error),
            Verdict::Snapshot(tree, reach) if is_unseen && tree.root.exists() => (tree, reach),
            _ => return Ok((effect, None)),
        };
        let mut files = None;
        let mut save = |reach: Reach| {
            let earlier = self.snapshots.iter().find(|(saved, how, _)| *saved == tree && *how == reach);
            let snapshot = match earlier {
                Some((.., snapshot)) => snapshot.clone(),
                None => saving::save_in_child(&tree, Cause::Guard, reach, &format!("before `{line}`"))?,
            };
            self.snapshots.push((tree.clone(), reach, snapshot.clone()));
            files = Some(snapshot.files);
            Ok(snapshot.skipped)
        };
        // Turning the monitor off on the command line is how one goes without a whole snapshot.
        let saved = match git.setting("core.fsmonitor") {
            Some(_) => save(reach).map(drop),
            None => {
                saving::cover(&self.policy, &tree, &Threat::Git { git, effect: &effect, folder: inside }, reach, save)
            }
        };
        match saved.map_err(|cause| saving::refusal(&line, &cause)) {
            Err(error) if files.is_none() => Err(error.hint(saving::ASK_A_PERSON)),
            outcome => outcome.map(|()| (effect, files)),
        }
    }

    /// Makes the refusals that git's hooks would make of a command in `tree`, as far as the line shows them.
    fn in_place_of_hooks(&mut self, tree: &Worktree, command: &GitCommand, effect: &Effect) -> Result<()> {
        let (git, folder) = (&command.invocation, &command.folder);
        let line = git.line();
        if let Verdict::Refuse(error) =
            self.policy.judge(tree, folder, &unhooked::effect_on_refs(git, &command.input), &line)
        {
            return Err(error);
        }
        let makes_commit = *effect == Effect::Commit || git.verb == "merge" && matches!(effect, Effect::Merge { .. });
        if makes_commit && folder.starts_with(&tree.root) {
            let input = word::shown(&command.input);
            let commit = UnhookedCommit { project: Project::discover(folder)?, git: git.clone(), input };
            let stopped = |error: Error| error.context(format!("tabs stopped `{}`", text::one_line(&line)));
            commit.check_paths(self.policy.own_tab(), &self.staging).map_err(stopped)?;
            self.commits.extend((!self.claims_steps).then_some(commit));
        }
        self.staging.follow(tree, folder, git);
        Ok(())
    }
}

/// Lists the trees of this repository whose files, index or `HEAD` the command works on.
fn trees(project: &Project, folder: &Path, invocation: &Invocation) -> Vec<Worktree> {
    let place = |path: &PathBuf| project.repo.spelling().on_disk(&files::resolve(&folder.join(path)));
    let by_git_dir = invocation.git_dir.as_ref().map(place).and_then(|git_dir| {
        let linked = project.repo.linked_worktrees().unwrap_or_default();
        linked
            .into_iter()
            .chain([project.shared.clone()])
            .find(|tree| tree.git_dir == git_dir || tree.root.join(".git") == git_dir)
    });
    let starts = [
        invocation.work_tree.as_ref().map(place),
        (invocation.git_dir.is_none() || invocation.work_tree.is_none()).then(|| folder.to_owned()),
    ];
    by_git_dir
        .into_iter()
        .chain(starts.iter().flatten().filter_map(|start| policy::tree_holding(project, start)))
        .collect()
}
