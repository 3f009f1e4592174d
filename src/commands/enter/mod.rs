//! `tabs enter`.

mod launch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::launch::Plan;
use super::arguments::{self, Text};
use super::{Command, Context, Door, Impact, Page, Render, Run, ShellChange};
use crate::checkout::Entered;
use crate::cleanup::WithWork;
use crate::config::Glob;
use crate::forge::PullNumber;
use crate::git::Branch;
use crate::linked::{InRepo, LinkedTab};
use crate::os::{self, Pid, Process, files};
use crate::project::Project;
use crate::run::tmux::{self, Pane};
use crate::run::window;
use crate::setup::start::{self, StartOptions};
use crate::status::notify;
use crate::store::name::TabId;
use crate::tab::{EnterOptions, Tab};
use crate::util::error::{Error, Result};
use crate::util::notice;
use crate::{cleanup, clones, setup};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("enter", "Create or resume a tab, and get the folder to work in", Impact::Additive, &Run(run))
        .leaves_folder()
        .examples(&[
            "tabs enter --task \"fix the parser\"",
            "tabs enter amber -- claude",
            "tabs enter amber --tmux -- claude",
            "tabs enter hotfix --onto release/1.x",
        ]);

#[derive(clap::Args, Deserialize, JsonSchema)]
struct Request {
    /// The tab's name; by default this owner's tab, or a new one
    #[arg(add = arguments::tab_ids())]
    id: Option<TabId>,
    /// The process that owns the tab; by default the agent or interactive shell above this command
    #[arg(long, conflicts_with_all = ["no_pid", "command"])]
    #[serde(skip)]
    pid: Option<Pid>,
    /// Record no owner, so the tab never reads as dead
    #[arg(long)]
    #[serde(skip)]
    no_pid: bool,
    /// Make no worktree or branch
    #[arg(long)]
    #[serde(default)]
    sidecar_only: bool,
    /// What the tab is for
    #[arg(long, value_name = "TEXT")]
    task: Option<Text>,
    /// The tab's branch. An existing local or remote one is checked out, and otherwise it is made
    #[arg(long, value_name = "NAME")]
    branch: Option<Branch>,
    /// Start at this commit, and not at the target's tip
    #[arg(long, value_name = "REV")]
    from: Option<Text>,
    /// The branch that the work lands on; by default the shared branch. Another tab's branch makes a stack
    #[arg(long, value_name = "BRANCH")]
    onto: Option<Branch>,
    /// Work on the branch of this pull request
    #[arg(long, value_name = "N")]
    pr: Option<PullNumber>,
    /// Make a tab of the linked worktree that you are in, with its branch and files
    #[arg(long)]
    #[serde(default)]
    adopt: bool,
    /// Go to the same subfolder in the worktree as you are in now
    #[arg(long)]
    #[serde(default)]
    here: bool,
    /// Let the tab edit, commit and promote only these paths, from the top of the repository
    #[arg(long, value_name = "GLOB")]
    #[serde(default)]
    only: Vec<PathBuf>,
    /// Start CMD, or else your shell, in a tmux window of its own, and return
    #[arg(long, conflicts_with_all = ["pid", "no_pid"])]
    #[serde(skip)]
    tmux: bool,
    /// Run this in the tab, as its owner
    #[arg(last = true, value_name = "CMD")]
    #[serde(skip)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Response {
    #[serde(flatten)]
    tab: Value,
    resumed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repos: Vec<InRepo<Value>>,
    /// Where its command runs, with `--tmux`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tmux: Option<Pane>,
    /// Where to work.
    #[serde(serialize_with = "lossy")]
    folder: PathBuf,
    #[serde(skip)]
    environment: Vec<(&'static str, String)>,
}

fn run(context: &Context, mut request: Request) -> Result<Response> {
    let project = &context.project;
    if request.tmux {
        tmux::require()?;
        if request.command.is_empty() {
            request.command.push(os::users_shell());
        }
    }
    let id = request.id.clone().or(context.call.tab.clone());
    let only: Vec<Glob> =
        request.only.iter().map(|glob| Glob::anywhere(glob).map_err(Error::usage)).collect::<Result<_>>()?;
    let start = start::resolve(project, &request.start_options()?)?;
    let has_options = request.task.is_some()
        || request.sidecar_only
        || request.here
        || request.tmux
        || !only.is_empty()
        || start.is_described();
    let (id, folder) = match launch::plan(project, &request.command, id, has_options)? {
        Plan::Enter { id, folder } => (id, folder),
        Plan::LeaveToHooks(folder) => {
            notice::progress("the agent's hook will choose its tab, once it has started");
            return Err(launch::replace_with(launch::command(project, None, &folder, &request.command)));
        }
    };
    let options = EnterOptions {
        id: id.clone(),
        sidecar_only: request.sidecar_only,
        keeps_folders: folder.is_some(),
        task: request.task.as_ref().map(|task| task.0.clone()),
        only,
        start,
        ..choose_owner(context, &request)?
    };
    let Entered { tab, resumed } = setup::enter(project, &options)?;
    // This is said at once, since a command may take this process's place.
    let described = if request.tmux { format!("tab {}", tab.id) } else { tab.describe() };
    notice::progress(format!("{} {described}", if resumed { "resumed" } else { "started" }));
    notice::or_warn("the branch has no upstream", start::finish(project, &options.start, &tab));
    clones::try_announce(project);
    let folder = folder.unwrap_or_else(|| if request.here { counterpart(project, &tab) } else { tab.folder(project) });
    if let Some(alias) = id.filter(|id| *id != tab.id) {
        notice::warn(format!("{alias} is another name for tab {}, which keeps its id, folder and branch", tab.id));
    }
    if tab.owner.is_none() && tab.host().is_none() && !request.no_pid {
        notice::warn(format!(
            "no owner process was found, so this tab's liveness is unknown; name it in later commands with TABS_ID={}",
            tab.id
        ));
    }
    let run_command = || {
        let command = launch::command(project, Some(&tab), &folder, &request.command);
        if request.tmux {
            return window::start(project, &tab, &command);
        }
        notify::after_end_of(project, std::process::id());
        Err(launch::replace_with(command))
    };
    let tmux = (!request.command.is_empty()).then(run_command).transpose().inspect_err(|_| {
        if !resumed {
            notice::or_warn("the new tab was not removed", cleanup::leave(project, &tab.id, WithWork::Refuse));
        }
    })?;
    let tab = if tmux.is_some() { Tab::find(project, &tab.id)?.unwrap_or(tab) } else { tab };
    tab.launched.iter().filter(|_| tmux.is_some()).for_each(|command| notify::after_end_of(project, command.pid));
    let describe = |linked: LinkedTab| InRepo { result: linked.tab.to_json(&linked.project), path: linked.path };
    let repos = LinkedTab::all(project, &tab).into_iter().flatten().map(describe).collect();
    Ok(Response { tab: tab.to_json(project), resumed, repos, tmux, folder, environment: tab.environment(project) })
}

impl Request {
    fn start_options(&self) -> Result<StartOptions> {
        let (has_start, has_branch) = (self.from.is_some() || self.pr.is_some(), self.branch.is_some());
        arguments::require(!(self.from.is_some() && self.pr.is_some()), "--from cannot be used with --pr")?;
        arguments::require(!(self.adopt && (has_start || has_branch)), "--adopt takes the worktree's branch as it is")?;
        let needs_worktree = has_start || has_branch || self.adopt || self.here;
        arguments::require(!(self.sidecar_only && needs_worktree), "--sidecar-only makes no worktree or branch")?;
        let from = self.from.as_ref().map(|from| from.0.clone());
        Ok(StartOptions { branch: self.branch.clone(), from, onto: self.onto.clone(), pr: self.pr, adopt: self.adopt })
    }
}

/// Returns the folder of the tab's worktree that matches the current one, or the nearest above it that exists.
fn counterpart(project: &Project, tab: &Tab) -> PathBuf {
    let root = tab.folder(project);
    let wanted = root.join(project.folder.strip_prefix(&project.repo.here.root).unwrap_or(Path::new("")));
    let found = wanted.ancestors().find(|folder| folder.is_dir()).unwrap_or(&root);
    if found != wanted {
        notice::warn(format!("the worktree has no {}, as git tracks nothing there", wanted.display()));
    }
    found.components().collect()
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

/// Returns the options that say whose tab it is.
fn choose_owner(context: &Context, request: &Request) -> Result<EnterOptions> {
    let owner = match (request.pid, request.command.first(), context.call.door) {
        _ if request.no_pid => None,
        (Some(pid), ..) => Some(Process::find(pid).ok_or_else(|| {
            Error::usage(format!("no running process {pid} can be seen from here"))
                .hint("give the pid of your shell or agent, or use --no-pid")
        })?),
        // The command takes this process's place, and so its identity.
        (_, Some(program), _) => {
            Process::find(std::process::id()).map(|this| Process { name: files::name_of(program.as_ref()), ..this })
        }
        (.., Door::Cli { from_shell_function: true, .. }) => Process::ancestors().find(|process| !process.forked),
        _ => return Ok(EnterOptions { is_for_caller: true, ..EnterOptions::for_caller(&context.project)? }),
    };
    let owner_is_chosen = request.pid.is_some() || !request.command.is_empty();
    Ok(EnterOptions { owner, owner_is_chosen, ..EnterOptions::default() })
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.line(self.folder.display());
        if self.tmux.is_some() {
            let id = self.tab["id"].as_str().unwrap_or_default();
            return page.remark(format!("it runs in a tmux window; to go there, run: tabs attach {id}"));
        }
        let variables = self.environment.iter().map(|(name, value)| (*name, Some(value.clone()))).collect();
        page.shell = Some(ShellChange { folder: Some(self.folder.clone()), variables });
    }
}
