//! `tabs guard allow`: runs one command with the guard off, and works out how to undo it.

use std::ffi::OsString;
use std::process::Command;

use super::effect::{self, Effect};
use super::invocation::Invocation;
use super::policy::Policy;
use super::saving::{self, Threat};
use crate::git::{self, Branch, Head, Oid, Worktree};
use crate::operation;
use crate::project::Project;
use crate::snapshot::{Cause, Reach};
use crate::store::name::TabId;
use crate::tab::Tab;
use crate::util::error::{Error, Result};
use crate::util::{notice, text};

/// How things stood in the caller's tree before the command.
pub struct Before {
    snapshot: String,
    head: Head,
    /// The branches that the command may move. Other tabs move the rest at any time.
    branches: Vec<(Branch, Oid)>,
    /// This is false for a push, or in the middle of a rebase or the like. No local command brings those back.
    can_be_undone: bool,
}

/// Snapshots every tree, since the command could touch any, and returns the command with the guard off.
pub fn allow(project: &Project, caller: Option<&TabId>, reason: &str, words: &[OsString]) -> Result<(Command, Before)> {
    let (program, arguments) = words.split_first().ok_or_else(|| Error::usage("no command was given"))?;
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let line = text::shell_line(&words);
    let here = &project.repo.here;
    let note = format!("before `{line}`");
    let mut others: Vec<Worktree> = Tab::all(project).unwrap_or_default().iter().filter_map(Tab::tree).collect();
    others.push(project.shared.clone());
    for tree in others.iter().filter(|tree| *tree != here) {
        let reach = if *tree == project.shared { Reach::Thorough } else { Reach::Usual };
        saving::save(project, tree, Cause::Guard, reach, &note)?;
    }
    // For the guard's own cause an older snapshot that holds more may stand in, and it would bring back too much.
    let snapshot = saving::save(project, here, Cause::Manual, Reach::Thorough, &note)?;
    let git = Invocation::parse(&words);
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
    operation::record(
        project,
        caller,
        "allow",
        format!("ran `{line}` unguarded in {}: {reason}", project.folder.display()),
    );

    let head = project.repo.head(here)?;
    let mut names: Vec<Branch> = head.branch().cloned().into_iter().chain(project.shared_branch().ok()).collect();
    if let Some(Effect::Rewrite(more)) = git.as_ref().map(|git| effect::of(git, &project.folder)) {
        names.extend(more.into_iter().filter_map(|name| Branch::try_from(name).ok()));
    }
    let mut branches = Vec::new();
    for name in names {
        let tip = project.repo.read_ref(&name.full())?.filter(|_| branches.iter().all(|(known, _)| *known != name));
        branches.extend(tip.map(|tip| (name, tip)));
    }
    let can_be_undone =
        here.unfinished().is_none() && git.as_ref().is_none_or(|git| git.verb != "push" && is_here(git));

    let mut command = crate::os::command(program);
    // With any monitor set, `git am` can overwrite an edit made while it runs.
    let count = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    command.args(arguments).env(git::UNGUARDED, "1").env("GIT_CONFIG_COUNT", (count + 1).to_string());
    command.env(format!("GIT_CONFIG_KEY_{count}"), "core.fsmonitor").env(format!("GIT_CONFIG_VALUE_{count}"), "false");
    Ok((command, Before { snapshot, head, branches, can_be_undone }))
}

impl Before {
    /// Returns the shell line that puts back the branches, `HEAD` and the files, now that the command has run.
    pub fn undo_line(&self, project: &Project) -> Result<Option<String>> {
        let repo = &project.repo;
        let here = &project.repo.here;
        if !self.can_be_undone || !here.root.exists() || here.unfinished().is_some() {
            return Ok(None);
        }
        let mut steps = Vec::new();
        let mut head_moved = repo.head(here)? != self.head;
        for (branch, old) in &self.branches {
            let now = repo.read_ref(&branch.full())?;
            let is_here = self.head.branch() == Some(branch);
            // Elsewhere a step forward may be another tab's landing.
            if now == Some(*old) || !is_here && now.map_or(Ok(false), |now| repo.objects.is_ancestor(*old, now))? {
                continue;
            }
            // With the expected value, it fails rather than drop what has landed since.
            let expected = now.map(|now| now.to_string()).unwrap_or_default();
            steps.push(text::shell_line(&["git", "update-ref", &branch.full(), &old.to_string(), &expected]));
            head_moved |= is_here;
        }
        if head_moved {
            let target = match &self.head {
                Head::On(branch) => branch.to_string(),
                Head::Detached(id) => id.to_string(),
            };
            steps.push(text::shell_line(&["git", "checkout", "-qf", &target, "--"]));
        }
        let unguarded = steps.iter().map(|step| format!("tabs guard allow -q --reason undo -- {step}"));
        Ok(Some(
            unguarded.chain([format!("tabs snapshot restore {}", self.snapshot)]).collect::<Vec<String>>().join(" && "),
        ))
    }
}
