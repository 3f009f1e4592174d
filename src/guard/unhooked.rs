//! Does the work of git's hooks and of the tripwire ahead of a command for which git will not run them.

use std::path::{Path, PathBuf};

use super::effect::{self, Effect};
use super::invocation::{self, Invocation};
use super::policy::Policy;
use super::{git_hooks, recording};
use crate::claim::step::{self, Committing};
use crate::git::{self, Branch, DirtyState, RepoPath, Worktree};
use crate::operation::BranchMove;
use crate::os::files;
use crate::project::Project;
use crate::promote::landing::{self, stale_index};
use crate::promote::{self};
use crate::snapshot::change::Discarded;
use crate::tab::{Observed, Tab};
use crate::util::error::{Error, Result};
use crate::util::text;

/// Returns the effect of a pull, which the tripwire would learn from the merge or rebase that the pull starts.
pub fn effect_of_pull(project: &Project, tree: &Worktree, git: &Invocation) -> Result<Effect> {
    let options = git.options();
    let config = |key: &str| git.setting(key).map(str::to_owned).or_else(|| project.repo.config(key));
    let flag = |key: &str| config(key).map(|value| invocation::is_true(&value));
    let of_branch = project.repo.head(tree)?.branch().and_then(|branch| flag(&format!("branch.{branch}.rebase")));
    let is_forward = options.mode(&["ff", "ff-only"]) == Some("ff-only");
    let rebases = options.flag("rebase").is_none() && of_branch.or_else(|| flag("pull.rebase")) == Some(true);
    let stash_key = if rebases { "rebase.autoStash" } else { "merge.autoStash" };
    Ok(match rebases && !is_forward {
        true => Effect::PullRebase,
        false => Effect::Merge { autostash: Some(options.flag("autostash").or_else(|| flag(stash_key)) == Some(true)) },
    })
}

/// Returns what the `pre-push` or `reference-transaction` hook would judge, beyond the command's own effect. `input` is
/// what the command reads.
pub fn effect_on_refs(git: &Invocation, input: &str) -> Effect {
    let options = git.options();
    let short = |name: &str| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned();
    let names: Vec<String> = match git.verb.as_str() {
        _ if options.has("dry-run") => Vec::new(),
        // The config may force or mirror it.
        "push" => return Effect::ForcePush(git.clone().into()),
        "checkout" | "switch" => options.value("B").or(options.value("force-create")).map(short).into_iter().collect(),
        "fetch" | "pull" => {
            let forced = options.positional().into_iter().filter(|word| options.has("force") || word.starts_with('+'));
            forced.filter_map(|refspec| Some(short(refspec.split_once(':')?.1))).collect()
        }
        "update-ref" if options.has("stdin") => {
            let names = input.lines().filter_map(|line| line.strip_prefix("update ").or(line.strip_prefix("delete ")));
            names.filter_map(|rest| rest.split(' ').next()?.strip_prefix("refs/heads/")).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    };
    if names.is_empty() { Effect::Harmless } else { Effect::Rewrite(names) }
}

/// Notes the branch that a command is about to create from a tab's worktree, so that the tab can promote from it.
pub fn note_new_branch(project: &Project, tree: &Worktree, git: &Invocation) -> Result<()> {
    let options = git.options();
    let name = match git.verb.as_str() {
        "branch" if !options.has_any(&["delete", "D", "move", "M"]) => options.positional().first().copied(),
        "checkout" | "switch" => ["b", "B", "create", "force-create"].iter().find_map(|name| options.value(name)),
        _ => None,
    };
    match name.and_then(|name| Branch::try_from(name.to_owned()).ok()) {
        Some(name) if *tree != project.shared && project.repo.read_ref(&name.full())?.is_none() => {
            Observed::Branch { name }.note(tree)
        }
        _ => Ok(()),
    }
}

/// Logs what `tabs undo` needs to bring back the branches or stash entries that a command is about to delete.
pub fn record_deletion(policy: &Policy, tree: &Worktree, git: &Invocation, effect: &Effect) -> Result<()> {
    let repo = &policy.project.repo;
    let (mut branches, mut stashes) = (Vec::new(), Vec::new());
    match effect {
        Effect::Unstash { .. } if matches!(git.subcommand(), "clear" | "drop") => stashes = repo.stash_entries()?,
        Effect::Rewrite(names) if git.options().has_any(&["delete", "D"]) => {
            for branch in names.iter().filter_map(|name| Branch::try_from(name.clone()).ok()) {
                let before = repo.read_ref(&branch.full())?;
                branches.extend(before.map(|_| BranchMove { branch, before, after: None }));
            }
        }
        _ => {}
    }
    if !branches.is_empty() || !stashes.is_empty() {
        recording::record_deletion(policy, git, tree, branches, stashes);
    }
    Ok(())
}

/// What the commands of a line have done so far that bears on what a commit of that line will hold.
#[derive(Clone, Default)]
pub struct Staging {
    /// The files that the line writes or deletes.
    pub changed: Vec<PathBuf>,
    /// The pathspecs of each `git add`, as absolute paths, and whether it takes in untracked files.
    added: Vec<(PathBuf, bool)>,
    /// The index or the files have changed in a way that is not followed, so nothing is known.
    is_lost: bool,
}

impl Staging {
    /// Follows a git command other than a commit, which runs in `folder` of `tree`.
    pub fn follow(&mut self, tree: &Worktree, folder: &Path, git: &Invocation) {
        let options = git.options();
        match git.verb.as_str() {
            "add" if !options.has("dry-run") => {
                let mut paths = absolute(folder, &options.positional());
                paths.extend((paths.is_empty() && options.has_any(&["all", "update"])).then(|| tree.root.clone()));
                self.is_lost |= options.positional().iter().any(|word| word.starts_with(':'));
                self.added.extend(paths.into_iter().map(|path| (path, !options.has("update"))));
            }
            _ => self.is_lost |= !matches!(effect::of(git, folder), Effect::Harmless | Effect::Commit),
        }
    }
}

fn absolute(folder: &Path, pathspecs: &[&str]) -> Vec<PathBuf> {
    pathspecs.iter().map(|word| files::resolve_parent(&folder.join(word))).collect()
}

/// A commit, or a merge, that git is about to make without running its hooks.
pub struct UnhookedCommit {
    /// The project as seen from the folder that the command runs in.
    pub project: Project,
    pub git: Invocation,
    /// What the command reads from the file of `-F`.
    pub input: String,
}

impl UnhookedCommit {
    /// Does what the `pre-commit` hook would: repairs an index from before a landing, and refuses another tab's paths.
    pub fn check_paths(&self, tab: Option<&Tab>, staging: &Staging) -> Result<()> {
        let (project, tree) = (&self.project, &self.project.repo.here);
        if project.repo.head(tree)?.branch().map_or(Ok(false), |branch| landing::is_half_done(project, branch))? {
            landing::settle_abandoned(project)?;
        }
        stale_index::before_commit(project, tree, None, None)?;
        let Some(tab) = tab.filter(|_| self.git.verb == "commit" && !staging.is_lost) else { return Ok(()) };
        let Some(head) = git_hooks::base_to_check(project, tab)? else { return Ok(()) };
        let options = self.git.options();
        let named: Vec<(PathBuf, bool)> =
            absolute(&project.folder, &options.positional()).into_iter().map(|path| (path, false)).collect();
        let is_reached = |path: &RepoPath, is_new: bool, pathspecs: &[(PathBuf, bool)]| {
            let fitting = pathspecs.iter().filter(|(_, takes_new)| *takes_new || !is_new);
            let pathspecs: Vec<RepoPath> = fitting.filter_map(|(path, _)| RepoPath::within(&tree.root, path)).collect();
            !pathspecs.is_empty() && Discarded { pathspecs, ..Discarded::default() }.reaches(path)
        };
        let mut paths: Vec<RepoPath> = tree.staged(None, head)?.into_keys().collect();
        for (path, is_new) in self.unstaged(staging)? {
            let is_added = is_reached(&path, is_new, &staging.added) || is_reached(&path, is_new, &named);
            paths.extend((is_added || options.has("all") && !is_new).then_some(path));
        }
        paths.retain(|path| named.is_empty() || options.has("include") || is_reached(path, false, &named));
        paths.sort();
        paths.dedup();
        tab.require_confined(project, &paths)?;
        promote::require_own_paths(project, Some(tab), &paths)
    }

    /// Lists the files that will differ from `HEAD` when the commit starts, each with whether it is untracked.
    fn unstaged(&self, staging: &Staging) -> Result<Vec<(RepoPath, bool)>> {
        let (objects, tree) = (&self.project.repo.objects, &self.project.repo.here);
        let files = staging.changed.iter().filter(|path| !path.is_dir());
        let mut written: Vec<RepoPath> = files.filter_map(|path| RepoPath::within(&tree.root, path)).collect();
        let ignored = if written.is_empty() { Vec::new() } else { tree.ignored_among(&written)? };
        written.retain(|path| !ignored.contains(path));
        let head = self.project.repo.head_commit(tree)?.map_or(Ok(objects.empty_tree()), |id| objects.tree_of(id))?;
        let mut paths: Vec<(RepoPath, bool)> =
            tree.dirty()?.into_iter().map(|dirty| (dirty.path, dirty.state == DirtyState::Untracked)).collect();
        for path in written {
            let is_new = objects.entry(head, &path)?.is_none();
            paths.push((path, is_new));
        }
        Ok(paths)
    }

    /// Does what the `commit-msg` hook would: checks the step numbers in the subject, and grants them to the tab.
    pub fn admit_steps(&self, tab: Option<&Tab>) -> Result<()> {
        let Some(message) = self.message()? else { return Ok(()) };
        let (project, options) = (&self.project, self.git.options());
        // What is unknown may be more digits of a number that stands before it.
        let known = |part: &str| match part.strip_suffix("...") {
            Some(start) => format!("{}...", start.trim_end_matches(|c: char| c.is_ascii_digit())),
            None => part.to_owned(),
        };
        let subject = git::subject_of(message.trim_start_matches('\u{feff}').as_bytes());
        let subject: String = subject.split_inclusive("...").map(known).collect();
        let replaced = git_hooks::replaced_commit(project, options.has("amend"))?;
        let has = |trailer: &String| {
            let given = options.given.iter().filter(|given| given.name == "trailer").filter_map(|given| given.value);
            message.lines().chain(given).any(|line| line.trim() == trailer)
        };
        if let Some(missing) = git_hooks::trailers(project, tab, &subject, replaced)?.iter().find(|it| !has(it)) {
            let why = "this commit continues a step, and git runs no hook here that could add the trailer for that";
            return Err(Error::refused(why).hint(format!("add this option: --trailer {}", text::quote(missing))));
        }
        let replaces = replaced.map(|id| project.repo.objects.commit(id)).transpose()?.map(|commit| commit.subject());
        step::admit_commit(project, &Committing { tab, subject: &subject, replaces, process: None })
    }

    /// Returns the message, if the command line shows it.
    fn message(&self) -> Result<Option<String>> {
        let options = self.git.options();
        let given = options.given.iter().filter(|given| given.name == "message");
        let paragraphs: Vec<&str> = given.filter_map(|given| given.value).collect();
        let reused = options.value("reuse-message").or(options.value("reedit-message"));
        Ok(match reused.or(options.has("amend").then_some("HEAD")) {
            // Their subjects only quote another commit's.
            _ if options.has_any(&["fixup", "squash"]) => None,
            _ if !paragraphs.is_empty() => Some(paragraphs.join("\n\n")),
            _ if options.has("file") => Some(self.input.clone()),
            Some(revision) => {
                let id = self.project.repo.here.resolve(&format!("{revision}^{{commit}}"))?;
                let commit = id.map(|id| self.project.repo.objects.commit(id)).transpose()?;
                commit.map(|commit| String::from_utf8_lossy(&commit.message).into_owned())
            }
            None => None,
        })
    }
}
