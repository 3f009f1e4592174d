//! Decides what an agent may write and run without asking.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::{Agent, Needs};
use crate::git::Worktree;
use crate::linked::LinkedRepo;
use crate::os::{self, files};
use crate::project::Project;
use crate::store::StateDir;
use crate::util::error::Result;

/// The commands that run nothing of the caller's, take nothing from anyone, and write only records and the tab's files.
const SAFE: &[&str] = &[
    "status",
    "whoami",
    "inbox",
    "say",
    "log",
    "logs",
    "ps",
    "wait",
    "verify",
    "draft",
    "reserve",
    "unreserve",
    "step next",
    "step claim",
    "step release",
    "step list",
    "role list",
    "role log",
    "role check",
    "role renew",
    "role release",
    "snapshot save",
    "snapshot list",
    "guard check",
];

/// These are safe only while they run no code from a tree, which the agent may have written.
const LANDING: &[&str] = &["promote", "sync"];

/// What all settings files are given, whichever tree they are in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Grant {
    pub binary: PathBuf,
    /// `promote` and `sync` need no permission.
    pub approves_landing: bool,
    /// The way to each `[[repo]]`, and its git folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repos: Vec<(PathBuf, PathBuf)>,
}

impl Grant {
    /// Decides what the files are to be given now.
    pub fn new(project: &Project, binary: &Path) -> Result<Self> {
        let repos = LinkedRepo::all(project);
        let mut approves_landing = true;
        for project in repos.iter().map(|repo| &repo.project).chain([project]) {
            approves_landing &= !crate::promote::runs_code_of_trees(project)?;
        }
        let repos = repos.into_iter().map(|repo| (repo.way, repo.project.repo.common_dir)).collect();
        Ok(Self { binary: binary.to_owned(), approves_landing, repos })
    }

    /// Returns what an agent needs that starts in `tree` and also works in `folders`.
    pub fn needs(&self, project: &Project, tree: &Worktree, folders: &[PathBuf]) -> Needs {
        let (git, is_tab) = (&project.repo.common_dir, *tree != project.shared);
        let settings =
            Agent::all().iter().flat_map(|agent| agent.hooks.settings).filter(|it| it.is_above_tabs && !is_tab);
        let above_tabs = settings.flat_map(|file| folders.iter().map(|root| root.join(file.path)));
        let mut ours: Vec<PathBuf> = above_tabs.chain(protected_folder(git)).collect();
        let mut read_only = run_by_git(git, Some(tree).filter(|_| is_tab));
        read_only.extend(ours.iter().filter(|path| path.exists()).cloned());
        let (mut folders, mut own_git) = (folders.to_vec(), Vec::from_iter(is_tab.then(|| tree.git_dir.clone())));
        for (way, other) in &self.repos {
            let is_its = |linked: &Worktree| is_tab && linked.git_dir.parent() == Some(&other.join("worktrees"));
            let linked = Worktree::at(&files::normalize(&tree.root.join(way))).filter(is_its);
            let mut paths = run_by_git(other, linked.as_ref());
            paths.extend(protected_folder(other).filter(|path| path.exists()));
            // Only a sandbox that can make an exception below a path gets the folder of all worktrees' entries.
            ours.extend(paths.iter().filter(|path| !path.ends_with("worktrees") && path.exists()).cloned());
            read_only.extend(paths);
            folders.extend(linked.iter().map(|linked| linked.root.clone()));
            own_git.extend(linked.map(|linked| linked.git_dir));
        }
        let others = || self.repos.iter().map(|(_, git)| git);
        let landing = if self.approves_landing { LANDING } else { &[] };
        let lines = |commands: &[&str]| {
            let programs = ["tabs".to_owned(), os::quote_path(&self.binary)];
            programs.iter().flat_map(|program| commands.iter().map(move |it| format!("{program} {it}"))).collect()
        };
        Needs {
            is_tab,
            program: as_text([&self.binary]),
            folders: as_text(&folders),
            git_folder: git.to_string_lossy().into_owned(),
            other_git_folders: as_text(others()),
            record_folders: [git].into_iter().chain(others()).flat_map(|git| as_text(&record_folders(git))).collect(),
            own_git_folders: as_text(&own_git),
            read_only: as_text(&read_only),
            ours_read_only: as_text(&ours),
            safe_commands: lines(SAFE),
            safe_lines: lines(landing),
            safe_tools: SAFE.iter().chain(landing).map(|command| command.replace(' ', "_")).collect(),
            users: Vec::new(),
        }
    }
}

/// Returns the protected folder of a repository, unless that is in its hooks.
fn protected_folder(git: &Path) -> Option<PathBuf> {
    Some(StateDir::of(git).protected_root()).filter(|root| !root.starts_with(git.join("hooks")))
}

/// Lists the paths in a git folder that say what git runs, for an agent that works in this linked worktree, if any.
fn run_by_git(git: &Path, tree: Option<&Worktree>) -> Vec<PathBuf> {
    let mut paths = ["config", "config.worktree", "hooks"].map(|name| git.join(name)).to_vec();
    if let Some(tree) = tree {
        paths.push(git.join("worktrees"));
        paths.extend(["commondir", "gitdir", "config.worktree"].map(|name| tree.git_dir.join(name)));
    }
    // A sandbox puts an empty file in the place of a missing path, which is in git's way where a folder belongs.
    paths.extend(Some(git.join("modules")).filter(|path| path.exists()));
    paths
}

/// Lists the parts of a git folder that are enough to draw a step.
pub(super) fn record_folders(git: &Path) -> [PathBuf; 3] {
    [StateDir::of(git).root().to_owned(), git.join("objects"), git.join("refs")]
}

/// Returns paths as they are written in settings.
pub(super) fn as_text<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
