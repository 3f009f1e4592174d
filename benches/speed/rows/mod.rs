//! The rows of the table, and the labs that they share.

mod dependencies;
mod enter;
mod fleet;
mod instant;
mod promote;
mod scale;
mod status;
mod tenfold;
mod toll;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::lab::{Lab, Tool, isolated};
use crate::measure::{self, Run, Sample};
use crate::report::{self, Goal};
use crate::source::{self, Shape};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Row {
    /// `enter` with a spare ready, against `git worktree add`
    Spare,
    /// `enter` with none, against the same; and `leave`, against `wt remove` or else `git worktree remove`
    Enter,
    /// `step next`, against `git update-ref` and against itself on a short history
    Step,
    /// `role claim`, against `git update-ref`
    Role,
    /// An agent's hook on a harmless command, against `git rev-parse HEAD`
    Hook,
    /// `git status`, against the same without tabs
    GitStatus,
    /// `git commit`, against the same without tabs
    GitCommit,
    /// `promote` after the branch moved, against `git rebase` and `git merge --ff-only`
    Promote,
    /// `status` with 16 tabs, against `git status` in each; and again with untracked and ignored files
    Status,
    /// The processor time of `top` with 16 tabs, over a minute in which nothing changes. It needs tmux
    Top,
    /// 32 simultaneous promotes, against that pair under a file lock
    Crowd,
    /// `git rebase` of 30 commits, against the same without tabs
    GitRebase,
    /// `git restore` of one file, against the same without tabs
    GitRestore,
    /// `git pack-refs` of 300 refs, against the same with an empty hook
    GitPackRefs,
    /// `git status` of 50,000 files with git's built-in monitor, against the same without tabs or a monitor
    Monitor,
    /// `enter` and `leave` with dependencies, against `git worktree add` and `npm ci`. It needs npm and its registry
    Dependencies,
    /// `promote -m` of a new folder with 1,000 files, against `git add`, `git commit` and `promote`
    Folder,
    /// 200 tabs and 100,000 used steps, in a generated repository of 200 files
    Scale,
    /// Ten times the usual number of untracked files, snapshots, events, messages and ended tabs
    Tenfold,
    /// `step next` from 1, 8 and 32 clones that share a `git daemon`, with and without blocks
    Fleet,
}

impl Row {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Spare => enter::with_spare(bench),
            Self::Enter => enter::with_none(bench),
            Self::Step => instant::step_next(bench),
            Self::Role => instant::role_claim(bench),
            Self::Hook => instant::agent_hook(bench),
            Self::GitStatus => instant::git_status(bench),
            Self::GitCommit => instant::git_commit(bench),
            Self::Promote => promote::one(bench),
            Self::Status => status::of_sixteen(bench),
            Self::Top => status::top(bench),
            Self::Crowd => promote::crowd(bench),
            Self::Folder => promote::folder(bench),
            Self::GitRebase => toll::rebase(bench),
            Self::GitRestore => toll::restore(bench),
            Self::GitPackRefs => toll::pack_refs(bench),
            Self::Monitor => toll::status_with_monitor(bench),
            Self::Dependencies => dependencies::run(bench),
            Self::Scale => scale::run(bench),
            Self::Tenfold => tenfold::run(bench),
            Self::Fleet => fleet::run(bench),
        }
    }
}

pub struct Bench {
    pub tabs: Lab,
    pub plain: Lab,
    pub worktrunk: Option<Lab>,
    folder: PathBuf,
    runs: Option<usize>,
}

impl Bench {
    pub fn new(folder: &Path, origin: &Path, binary: &Path, runs: Option<usize>) -> Result<Self> {
        let lab = |tool: Tool, name: &str| Lab::new(tool, folder.join(name), origin);
        // Windows Terminal is a `wt` too.
        let has_worktrunk =
            isolated("wt", folder, folder).arg("--version").text().is_ok_and(|version| version.starts_with("wt "));
        Ok(Self {
            tabs: lab(Tool::Tabs(binary.to_owned()), "tabs")?,
            plain: lab(Tool::Git, "git")?,
            worktrunk: has_worktrunk.then(|| lab(Tool::Worktrunk, "worktrunk")).transpose()?,
            folder: folder.to_owned(),
            runs,
        })
    }

    fn pair(&self) -> Vec<&Lab> {
        vec![&self.tabs, &self.plain]
    }

    fn all(&self) -> Vec<&Lab> {
        self.pair().into_iter().chain(&self.worktrunk).collect()
    }

    /// Another lab for the same `tabs`.
    fn lab_of(&self, name: &str, shape: Shape) -> Result<Lab> {
        Lab::new(self.tabs.tool.clone(), self.folder.join(name), &source::generated(shape)?)
    }

    fn compare(&self, goal: Goal, labs: &[&Lab], runs: usize, round: impl Fn(&Lab) -> Result<Sample>) -> Result<()> {
        report::line(&goal, &measure::in_turn(labs, self.runs.unwrap_or(runs), round)?);
        Ok(())
    }
}
