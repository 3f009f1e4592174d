//! Decides what an agent may write and run without asking.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::{Agent, Needs};
use crate::git::Worktree;
use crate::os;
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
}

impl Grant {
    /// Decides what the files are to be given now.
    pub fn new(project: &Project, binary: &Path) -> Result<Self> {
        Ok(Self { binary: binary.to_owned(), approves_landing: !crate::promote::runs_code_of_trees(project)? })
    }

    /// Returns what an agent needs that starts in `tree` and also works in `folders`.
    pub fn needs(&self, project: &Project, tree: &Worktree, folders: &[PathBuf]) -> Needs {
        let (git, is_tab) = (&project.repo.common_dir, *tree != project.shared);
        let files = Agent::all().iter().flat_map(|agent| agent.hooks.settings).filter(|it| it.is_above_tabs && !is_tab);
        let above_tabs = files.flat_map(|file| folders.iter().map(|root| root.join(file.path)));
        let protected = Some(project.state.protected_root()).filter(|root| !root.starts_with(git.join("hooks")));
        let ours: Vec<PathBuf> = above_tabs.chain(protected).collect();
        let mut read_only = ["config", "config.worktree", "hooks"].map(|name| git.join(name)).to_vec();
        if is_tab {
            read_only.push(git.join("worktrees"));
            read_only.extend(["commondir", "gitdir", "config.worktree"].map(|name| tree.git_dir.join(name)));
        }
        // A sandbox puts an empty file in the place of a missing path, which is in git's way where a folder belongs.
        read_only.extend(ours.iter().cloned().chain([git.join("modules")]).filter(|path| path.exists()));
        let landing = if self.approves_landing { LANDING } else { &[] };
        let lines = |commands: &[&str]| {
            let programs = ["tabs".to_owned(), os::quote_path(&self.binary)];
            programs.iter().flat_map(|program| commands.iter().map(move |it| format!("{program} {it}"))).collect()
        };
        Needs {
            is_tab,
            program: as_text([&self.binary]),
            folders: as_text(folders),
            git_folder: git.to_string_lossy().into_owned(),
            record_folders: as_text(&record_folders(git)),
            own_git_folder: is_tab.then(|| tree.git_dir.to_string_lossy().into_owned()),
            read_only: as_text(&read_only),
            ours_read_only: as_text(&ours),
            safe_commands: lines(SAFE),
            safe_lines: lines(landing),
            safe_tools: SAFE.iter().chain(landing).map(|command| command.replace(' ', "_")).collect(),
            users: Vec::new(),
        }
    }
}

/// Lists the parts of a git folder that are enough to draw a step.
pub(super) fn record_folders(git: &Path) -> [PathBuf; 3] {
    [StateDir::of(git).root().to_owned(), git.join("objects"), git.join("refs")]
}

/// Returns paths as they are written in settings.
pub(super) fn as_text<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
