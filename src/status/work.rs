//! Collects all that a tab has done since its base, as two trees for git to compare. It changes nothing.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::overlap::Changes;
use crate::git::{Entry, Mode, Oid, RepoPath, TemporaryObjects, TreeDiff};
use crate::linked::LinkedTab;
use crate::os::{self, files};
use crate::project::Project;
use crate::promote::folder;
use crate::tab::{Base, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;

/// One of a tab's own commits.
#[derive(Serialize)]
pub struct OwnCommit {
    pub id: Oid,
    pub subject: String,
    /// The `[[repo]]` that it is in, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
}

/// A tab's work in one repository.
pub struct TabWork {
    pub base: Oid,
    /// The newest comes first.
    pub commits: Vec<OwnCommit>,
    pub diff: TreeDiff,
    _objects: TemporaryObjects,
}

/// Collects a tab's work in each repository that `paths` reach, its own first. The paths count from the caller's folder,
/// or from its counterpart in the tab's worktree.
pub fn collect(project: &Project, tab: &Tab, paths: &[PathBuf]) -> Result<Vec<TabWork>> {
    let linked = LinkedTab::all(project, tab)?;
    let others = linked.iter().map(|it| (&it.project, &it.tab, Some(it.path.to_string())));
    let parts: Vec<(&Project, &Tab, Option<String>)> = [(project, tab, None)].into_iter().chain(others).collect();
    let mut tops: Vec<(usize, &Path)> = vec![(0, &project.repo.here.root)];
    for (index, (project, tab, _)) in parts.iter().enumerate() {
        tops.extend(tab.worktree.iter().chain([&project.shared.root]).map(|top| (index, top.as_path())));
    }
    let mut pathspecs: Vec<Vec<RepoPath>> = vec![Vec::new(); parts.len()];
    for path in paths {
        // Git's own magic, as in `:!tests`, counts from the top of each repository.
        if os::path_bytes(path).starts_with(b":") {
            pathspecs.iter_mut().for_each(|all| all.push(RepoPath::from_bytes(os::path_bytes(path))));
            continue;
        }
        let file = files::resolve_parent(&files::normalize(&project.folder.join(path)));
        let within = tops.iter().filter_map(|(index, top)| Some((*index, RepoPath::within(top, &file)?)));
        let (index, inside) = within.min_by_key(|(_, inside)| inside.as_ref().len()).ok_or_else(|| {
            Error::usage(format!("{} is outside the repository", path.display())).hint("give a path inside it")
        })?;
        pathspecs[index].push(if inside == RepoPath::default() { ".".into() } else { inside });
    }
    let wanted = parts.into_iter().zip(pathspecs).filter(|(_, pathspecs)| paths.is_empty() || !pathspecs.is_empty());
    wanted.map(|((project, tab, prefix), pathspecs)| in_one(project, tab, prefix, pathspecs)).collect()
}

fn in_one(project: &Project, tab: &Tab, prefix: Option<String>, pathspecs: Vec<RepoPath>) -> Result<TabWork> {
    let (project, temporary) = project.with_temporary_objects()?;
    let (repo, objects, tree) = (&project.repo, &project.repo.objects, tab.tree(&project));
    let changes = Changes::of(&project, tab, tab.head(&project)?, tab.target_tip(&project)?)?;
    let (base, mut after) = (objects.tree_of(changes.fork)?, objects.tree_of(changes.base.head)?);
    let mut own = changes.base.own.clone();
    match &tree {
        Some(tree) => {
            let dirty: Vec<RepoPath> = repo.fast_status(tree).dirty()?.into_iter().map(|dirty| dirty.path).collect();
            after = temporary.add(repo, tree, after, &dirty)?;
            if let Some(head) = tab.branch_tip(&project)?.filter(|_| tree.rebased_branch().is_some()) {
                notice::warn("this lacks the commits that the unfinished rebase has yet to make");
                own = Base::of(&project, Some(tab), head, changes.tip)?.own;
            }
        }
        None if tab.worktree.is_some() => {
            notice::warn("its worktree is missing, so this has only its commits and drafts")
        }
        None => {}
    }
    let mut drafts: Vec<(RepoPath, [Option<Entry>; 2])> = Vec::new();
    for (path, draft) in changes.edited_drafts(&project)? {
        let versions = [
            draft.base.filter(|it| objects.has(it.id)),
            repo.entry_for(&project.shared, &draft.file, &path, draft.base)?,
        ];
        // One path can show only one change.
        let is_taken = objects.entry(base, &path)? != objects.entry(after, &path)?;
        drafts.push((if is_taken { RepoPath::from("drafts").join(&path) } else { path }, versions));
    }
    for draft in folder::edited(&project, tab)? {
        let store = |(mode, content): (Mode, Vec<u8>)| objects.write_blob(&content).map(|id| Entry { mode, id });
        let [start, now] = draft.read()?.map(|version| version.map(store).transpose());
        let path = RepoPath::within(&tab.sidecar(&project).root, &draft.file()).unwrap_or_default();
        drafts.push((path, [start?, now?]));
    }
    let with_drafts =
        |tree: Oid, side: usize| objects.edit(tree, drafts.iter().map(|(path, sides)| (path, sides[side])));
    let describe = |id: Oid| Ok(OwnCommit { id, subject: objects.commit(id)?.subject(), repo: prefix.clone() });
    let commits = own.into_iter().map(describe).collect::<Result<_>>()?;
    let (sides, tree) = ([with_drafts(base, 0)?, with_drafts(after, 1)?], tree.unwrap_or(project.shared.clone()));
    let diff = TreeDiff { objects: objects.clone(), tree, sides, pathspecs, prefix };
    Ok(TabWork { base: changes.fork, commits, diff, _objects: temporary })
}
