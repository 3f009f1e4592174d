//! `tabs enter`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arguments::{self, Text};
use super::{Command, Context, Door, Impact, Page, Render, Run, ShellChange};
use crate::checkout::Entered;
use crate::os::{self, Pid, Process, files};
use crate::project::Project;
use crate::store::name::TabId;
use crate::tab::{EnterOptions, Tab, owner};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;
use crate::{cleanup, clones, git, run, setup};

/// Describes the command to the doors.
pub const COMMAND: Command =
    Command::new("enter", "Create or resume a tab, and get the folder to work in", Impact::Additive, &Run(run))
        .leaves_folder()
        .examples(&["tabs enter --task \"fix the parser\"", "tabs enter amber -- claude"]);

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
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    environment: Vec<(&'static str, String)>,
}

fn run(context: &Context, request: Request) -> Result<Response> {
    let project = &context.project;
    let options = EnterOptions {
        owner: choose_owner(context, &request)?,
        owner_is_chosen: request.pid.is_some() || !request.command.is_empty(),
        id: request.id.or(context.call.tab.clone()),
        sidecar_only: request.sidecar_only,
        task: request.task.map(|task| task.0),
    };
    let Entered { tab, resumed } = setup::enter(project, &options)?;
    // This is said at once, since a command may take this process's place.
    notice::progress(format!("{} {}", if resumed { "resumed" } else { "started" }, tab.describe()));
    clones::try_announce(project);
    if tab.owner.is_none() && !request.no_pid {
        notice::warn(format!(
            "no owner process was found, so this tab's liveness is unknown; name it in later commands with TABS_ID={}",
            tab.id
        ));
    }
    if let Some((program, arguments)) = request.command.split_first() {
        let failure = replace_with(project, &tab, program.as_ref(), arguments);
        if !resumed {
            notice::or_warn("the new tab was not removed", cleanup::leave(project, &tab.id, false));
        }
        failure?;
    }
    Ok(Response {
        tab: tab.to_json(project),
        resumed,
        folder: tab.folder(project),
        environment: tab.environment(project),
    })
}

fn choose_owner(context: &Context, request: &Request) -> Result<Option<Process>> {
    Ok(match (request.pid, request.command.first(), context.call.door) {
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
        _ => owner::find(),
    })
}

/// Runs the program in this process's place. It returns only if the program cannot start.
fn replace_with(project: &Project, tab: &Tab, program: &Path, arguments: &[OsString]) -> Result<()> {
    // A relative path is meant from where the user typed it.
    let program = if program.components().count() > 1 { project.folder.join(program) } else { program.into() };
    let (mut command, folder) = (os::command(&program), tab.folder(project));
    git::isolate(&mut command).args(arguments).current_dir(&folder).env("PWD", &folder).envs(tab.environment(project));
    command.env(run::MARK, run::tab_mark(tab));
    Err(os::replace_with(&mut command)).at("run", &program)
}

impl Render for Response {
    fn render(&self, page: &mut Page) {
        page.line(self.folder.display());
        let variables = self.environment.iter().map(|(name, value)| (*name, Some(value.clone()))).collect();
        page.shell = Some(ShellChange { folder: Some(self.folder.clone()), variables });
    }
}
