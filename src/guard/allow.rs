//! `tabs guard allow`: runs one command with the guard off, and works out how to undo it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;

use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::{self, Policy};
use super::saving::{self, Threat};
use crate::git::{self, Branch, Oid, ReflogEntry, Worktree};
use crate::operation::{BranchMove, Operation};
use crate::project::Project;
use crate::snapshot::change::{FileEffect, HeadChange, Position, ReflogMark, SavedFiles, TreeChange, TreeName};
use crate::snapshot::{self, Cause, Reach, Subject};
use crate::store::name::TabId;
use crate::tab::{self, Tab};
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// How things stood before the command, in the tree that it works on.
pub struct Before {
    operation: Operation,
    tree: Worktree,
    snapshot: String,
    position: Option<Position>,
    /// The branches that the command may move. Tabs move their own at any time.
    branches: BTreeMap<String, Oid>,
    /// Where the shared branch's reflog ended, which tells later whether work has landed during the command.
    landings: ReflogMark,
    stashes: Vec<Oid>,
    /// This is false for a push, or in the middle of a rebase or the like. No local command brings those back.
    can_be_undone: bool,
}

/// Snapshots every tree, since the command could touch any, and returns the command with the guard off.
pub fn allow(project: &Project, caller: Option<&TabId>, reason: &str, words: &[OsString]) -> Result<(Command, Before)> {
    let (program, arguments) = words.split_first().ok_or_else(|| Error::usage("no command was given"))?;
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let line = text::shell_line(&words);
    let git = Invocation::parse(&words);
    let aimed_at = git.as_ref().and_then(|git| policy::tree_holding(project, &project.folder.join(&git.folder)));
    let here = aimed_at.as_ref().unwrap_or(&project.repo.here);
    let note = format!("before `{line}`");
    let tabs = Tab::all(project).unwrap_or_default();
    let mut others: Vec<Worktree> = tabs.iter().filter_map(|tab| tab.tree(project)).collect();
    others.push(project.shared.clone());
    for tree in others.iter().filter(|tree| *tree != here) {
        let reach = if *tree == project.shared { Reach::Thorough } else { Reach::Usual };
        saving::save(project, tree, Cause::Guard, reach, &note)?;
    }
    // For the guard's own cause an older snapshot that holds more may stand in, and it would bring back too much.
    let snapshot = saving::save(project, here, Cause::Manual, Reach::Thorough, &note)?.snapshot;
    let is_here = |git: &Invocation| git.folder.as_os_str().is_empty() && git.work_tree.is_none();
    if let Some(git) = git.as_ref().filter(|git| is_here(git) && git.setting("core.fsmonitor").is_none()) {
        let policy = Policy::new(project, caller.map_or(Ok(None), |id| Tab::find(project, id)));
        let effect = effect::of(git, &project.folder);
        let folder = &project.folder;
        // These concern another folder than this tree's.
        let effect =
            if matches!(effect, Effect::Overwrite(_) | Effect::RemoveWorktree(_)) { Effect::Harmless } else { effect };
        let threat = Threat::Git { git, effect: &effect, folder };
        saving::cover(&policy, here, &threat, Reach::Thorough, |_| Ok(snapshot.skipped.clone())).map_err(|cause| {
            let rest = git.line().replacen("git", "git -c core.fsmonitor=false", 1);
            saving::refusal(&line, &cause)
                .hint(format!("or go without: tabs guard allow --reason {} -- {rest}", text::quote(reason)))
        })?;
    }
    let snapshot = snapshot.id;
    notice::progress(format!("this tree's files are in snapshot {snapshot}"));
    // It is logged now, in case this process is killed, and again once it is known how to undo it.
    let mut operation =
        Operation::new(caller, "allow", format!("ran `{line}` unguarded in {}: {reason}", project.folder.display()));
    operation.snapshot = Some(snapshot.clone());
    operation.clone().record(project);

    let effect = git.as_ref().map(|git| effect::of(git, &project.folder));
    let named = if let Some(Effect::Rewrite(names)) = &effect { &names[..] } else { &[] };
    let mut branches = project.repo.list_refs(&["refs/heads/"])?;
    branches.retain(|name, _| {
        let name = name.trim_start_matches("refs/heads/");
        let is_a_tabs =
            name.split_once('/').is_some_and(|(folder, _)| [tab::BRANCHES, tab::KEPT_BRANCHES].contains(&folder))
                || tabs.iter().any(|tab| tab.branch.as_ref().is_some_and(|branch| branch.as_str() == name));
        !is_a_tabs || named.iter().any(|named| named == name)
    });
    let is_local = |git: &Invocation| git.verb != "push" && git.work_tree.is_none() && aimed_at.is_some();
    let before = Before {
        operation,
        tree: here.clone(),
        snapshot,
        position: Position::of(project, here)?,
        branches,
        landings: ReflogMark::end_of(&shared_reflog(project)?),
        stashes: if git.as_ref().is_some_and(|git| git.verb == "stash") {
            project.repo.stash_entries()?
        } else {
            Vec::new()
        },
        can_be_undone: here.unfinished().is_none()
            && git.as_ref().is_none_or(is_local)
            && !matches!(effect, Some(Effect::RemoveWorktree(_))),
    };

    let mut command = crate::os::command(program);
    // With any monitor set, `git am` can overwrite an edit made while it runs.
    let count = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    command.args(arguments).env(git::UNGUARDED, "1").env("GIT_CONFIG_COUNT", (count + 1).to_string());
    command.env(format!("GIT_CONFIG_KEY_{count}"), "core.fsmonitor").env(format!("GIT_CONFIG_VALUE_{count}"), "false");
    Ok((command, before))
}

/// Reads the shared branch's reflog. A repository that is being fixed may have no shared branch.
fn shared_reflog(project: &Project) -> Result<Vec<ReflogEntry>> {
    project.shared_branch().map_or(Ok(Vec::new()), |branch| project.repo.branch_reflog(&branch))
}

impl Before {
    /// Logs what the command has changed, now that it has run, and returns the shell line that undoes that.
    pub fn undo_line(&self, project: &Project) -> Result<Option<String>> {
        let tree = &self.tree;
        if !self.can_be_undone || !tree.root.exists() || tree.unfinished().is_some() {
            return Ok(None);
        }
        let files = snapshot::save_result(project, &Subject::tree(project, tree)?, Reach::Thorough)?;
        let (mut before, after) = (self.position.clone(), Position::of(project, tree)?);
        let stays_on = before.as_ref().zip(after.as_ref()).filter(|(before, after)| before.branch == after.branch);
        let stays_on = stays_on.and_then(|(before, _)| before.branch.clone());
        let mut branches = Vec::new();
        for (name, old) in &self.branches {
            let (Some(branch), now) = (Branch::from_ref(name), project.repo.read_ref(name)?) else { continue };
            let is_forward = now.map_or(Ok(false), |now| project.repo.objects.is_ancestor(*old, now))?;
            // A step forward may be another tab's landing or commit, and what another tree has checked out is its own.
            let is_elsewhere = || {
                project
                    .repo
                    .checkout_of(&project.shared, &branch)
                    .is_ok_and(|at| at.is_some_and(|at| at != project.shared && at != *tree))
            };
            if stays_on.as_ref() != Some(&branch) && !is_forward && !is_elsewhere() {
                branches.push(BranchMove { branch, before: Some(*old), after: now });
            }
        }
        let reflog = shared_reflog(project)?;
        let mut moves = self.landings.entries_after(&reflog).unwrap_or_default().iter();
        if stays_on.is_some()
            && stays_on == project.shared_branch().ok()
            && moves.any(|entry| entry.message.starts_with("tabs: "))
        {
            // Work has landed meanwhile, and the command's own part in the move cannot be told from that.
            before.clone_from(&after);
        }
        let saved = SavedFiles { id: self.snapshot.clone(), except: Vec::new() };
        let change = TreeChange::new(
            TreeName::of(project, tree),
            HeadChange::between(before, after),
            FileEffect::Compared(files.id),
            Some(saved),
        );
        let change = TreeChange { branches, stashes: self.stashes.clone(), ..change };
        Ok(change.attach_to(self.operation.clone()).record(project).map(|id| format!("tabs undo --exact {id}")))
    }
}
