//! Tells whether a person's git command would lose anyone's work. One that would not may run in the shared tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::effect::Effect;
use super::invocation::Invocation;
use super::threatened;
use crate::config::GuardScope;
use crate::git::{Branch, Commit, Dirty, DirtyState, Oid, Preview, RepoPath, Worktree};
use crate::project::Project;
use crate::tab::{KEPT_BRANCHES, Tab, owner};
use crate::util::error::Result;

/// A caller that is neither a tab nor an agent, as a person or a cron job is.
pub struct Person {
    /// The command that it runs, where that can be seen.
    pub git: Option<Invocation>,
    /// It has chosen snapshots in place of refusals.
    pub is_never_refused: bool,
}

impl Person {
    /// Returns the person behind a command that comes from no tab, or `None` if an agent runs it.
    pub fn of(project: &Project, git: Option<&Invocation>) -> Option<Self> {
        let is_agent = project.conversation.is_some() || owner::find().as_ref().and_then(owner::as_agent).is_some();
        let is_never_refused = GuardScope::of(&project.repo).is_ok_and(|scope| scope == GuardScope::Agents);
        (!is_agent).then(|| Self { git: git.cloned(), is_never_refused })
    }

    /// Lists the uncommitted files that the command would discard or hide. In doubt, that is all of them.
    pub fn uncommitted_at_stake(&self, project: &Project, folder: &Path, effect: &Effect) -> Result<Vec<RepoPath>> {
        let tree = &project.shared;
        let mut dirty = tree.dirty()?;
        // What a stopped rebase or merge has put into the index is its own, and its user must be able to give it up.
        if let Some(head) = tree.unfinished().map_or(Ok(None), |_| project.repo.head_commit(tree))? {
            let (staged, touched) = (tree.staged(None, head)?, touched_by_unfinished(project, head)?);
            let is_its =
                |path: &RepoPath| staged.contains_key(path) && touched.as_ref().is_none_or(|it| it.contains(path));
            dirty.retain(|dirty| dirty.state != DirtyState::Unmerged && !is_its(&dirty.path));
        }
        if let Some(git) = self.git.as_ref().filter(|_| !dirty.is_empty()) {
            let reach = Reach::of(project, git, folder, effect)?;
            dirty.retain(|dirty| reach.takes(tree, dirty));
        }
        Ok(dirty.into_iter().map(|dirty| dirty.path).collect())
    }

    /// Returns the branch that the command will point elsewhere, and where to. The hook that sees the move comes only
    /// after the files have changed.
    pub fn planned_move(&self, project: &Project) -> Result<Option<(Branch, Oid)>> {
        let (tree, Some(git)) = (&project.shared, &self.git) else { return Ok(None) };
        let options = git.options();
        let branch = match git.verb.as_str() {
            "reset" if options.rest.is_empty() => project.repo.head(tree)?.branch().cloned(),
            "checkout" | "switch" => {
                options.value("B").or(options.value("force-create")).and_then(|it| it.parse().ok())
            }
            _ => None,
        };
        let Some(branch) = branch else { return Ok(None) };
        let revision = options.operands.first().copied().unwrap_or("HEAD");
        Ok(tree.resolve(&format!("{revision}^{{commit}}"))?.map(|commit| (branch, commit)))
    }

    /// Lists the commits that would be lost if a branch moved to `new`. One is not lost that is on another branch, or
    /// whose copy or changes `new` has.
    pub fn commits_at_stake(&self, project: &Project, tabs: &[Tab], branch: &Branch, new: Oid) -> Result<Vec<Commit>> {
        let (repo, objects) = (&project.repo, &project.repo.objects);
        let Some(old) = repo.read_ref(&branch.full())? else { return Ok(Vec::new()) };
        let mut others = repo.list_refs(&["refs/heads/", "refs/remotes/"])?;
        // A tab drops from its branch what has been taken off its target.
        for tab in tabs {
            let is_rewritten = tab.rewritten_refs(project)?;
            others.retain(|name, _| !is_rewritten(name));
        }
        // These hold landed commits only because kept work lies on top, and an undo has one just for a moment.
        others.retain(|name, _| !name.starts_with(&format!("refs/heads/{KEPT_BRANCHES}/")));
        others.remove(&branch.full());
        let kept: Vec<Oid> = others.into_values().filter(|id| objects.tree_of(*id).is_ok()).chain([new]).collect();
        let mut gone = objects.commits_in(old, &kept)?;
        let copies = if gone.is_empty() { Vec::new() } else { objects.commits_in(new, &[old])? };
        gone.retain(|commit| !copies.iter().any(|copy| copy.is_copy_of(commit)));
        if self.keeps_files() {
            let log = repo.branch_reflog(branch)?;
            let own: BTreeSet<Oid> =
                log.iter().filter(|it| it.message.starts_with("commit: ")).map(|it| it.to).collect();
            gone.retain(|commit| !own.contains(&commit.id));
        }
        // A rebase leaves merges out, and a squash keeps only the changes.
        if let Some(fork) = objects.merge_base(old, new)?.filter(|_| !gone.is_empty()) {
            let files = objects.tree_of(new)?;
            let merged = objects.merge_trees(&project.shared, objects.tree_of(fork)?, files, objects.tree_of(old)?)?;
            let is_clean = merged.conflicts.is_empty();
            gone.retain(|commit| !(is_clean && merged.tree == files) && (is_clean || commit.parents.len() < 2));
        }
        Ok(gone)
    }

    /// Tells whether the command is a reset that leaves the changes of the commits that it takes back in the files.
    fn keeps_files(&self) -> bool {
        self.git.as_ref().is_some_and(|git| git.verb == "reset" && !git.options().has_any(&["hard", "merge", "keep"]))
    }
}

/// Lists the files that the command which has stopped in the shared tree may have staged. Returns `None` if it is
/// applying a patch, which may touch any.
fn touched_by_unfinished(project: &Project, head: Oid) -> Result<Option<BTreeSet<RepoPath>>> {
    let (tree, objects) = (&project.shared, &project.repo.objects);
    let mut paths = BTreeSet::new();
    for name in ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"] {
        let Some(other) = tree.resolve(name)?.map(|id| objects.commit(id)).transpose()? else { continue };
        for side in other.parents.into_iter().chain([other.id]) {
            paths.extend(objects.diff(objects.tree_of(head)?, objects.tree_of(side)?)?.into_iter().map(|it| it.path));
        }
    }
    Ok((tree.unfinished() != Some("am")).then_some(paths))
}

/// The uncommitted files that a command takes away.
#[derive(Default)]
struct Reach {
    all_tracked: bool,
    all_untracked: bool,
    /// These go with all that they hold.
    paths: Vec<PathBuf>,
}

impl Reach {
    fn of(project: &Project, git: &Invocation, folder: &Path, effect: &Effect) -> Result<Self> {
        let options = git.options();
        let tracked = |all_tracked: bool| Self { all_tracked, ..Self::default() };
        let autostash = options.flag("autostash").or(git.flag("rebase.autoStash"));
        Ok(match (effect, git.verb.as_str()) {
            (Effect::Unstash { .. }, _) => Self::default(),
            (_, "stash") => Self { all_untracked: options.has_any(&["include-untracked", "all"]), ..tracked(true) },
            (Effect::Clean { arguments, .. }, _) => {
                Self { paths: Preview::clean(folder, arguments)?, ..Self::default() }
            }
            (Effect::Merge { .. }, _) => tracked(true),
            (_, "checkout" | "switch") if options.has_any(&["merge", "patch", "conflict"]) => tracked(true),
            (_, "reset") if options.has_any(&["merge", "patch"]) => tracked(true),
            // Without an autostash, git itself refuses to rebase over changes.
            (_, "rebase") if !options.has_any(&["abort", "skip"]) => {
                tracked(autostash.or_else(|| project.repo.config_flag("rebase.autoStash")) == Some(true))
            }
            (_, "bisect" | "symbolic-ref") => Self::default(),
            (
                Effect::Discard,
                "checkout" | "switch" | "restore" | "reset" | "rm" | "mv" | "rebase" | "cherry-pick" | "revert",
            ) => {
                let threatened = threatened::by(git, effect, &project.shared, folder)?;
                Self { paths: [threatened.paths, threatened.tracked].concat(), ..Self::default() }
            }
            (_, "merge" | "pull" | "am") => tracked(true),
            _ => Self { all_untracked: true, ..tracked(true) },
        })
    }

    fn takes(&self, tree: &Worktree, dirty: &Dirty) -> bool {
        let file = dirty.path.on_disk(&tree.root);
        (if dirty.state == DirtyState::Untracked { self.all_untracked } else { self.all_tracked })
            || self.paths.iter().any(|path| file.starts_with(path) || path.starts_with(&file))
    }
}
