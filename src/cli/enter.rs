//! `tabs enter` and `tabs whoami`.

use std::ffi::OsString;
use std::path::Path;

use super::{Context, Exit};
use crate::checkout::Entered;
use crate::os::{self, Pid, Process};
use crate::store::name::TabId;
use crate::tab::{EnterOptions, owner};
use crate::util::error::{AtPath, Error, Result};
use crate::util::{notice, text};
use crate::{cleanup, clones, git, run, setup};

#[derive(clap::Args)]
pub struct Args {
    /// The tab's name; by default this owner's tab, or a new one
    #[arg(add = super::shell::tab_ids())]
    id: Option<TabId>,
    /// The process that owns the tab; by default the agent or interactive shell above this command
    #[arg(long, conflicts_with_all = ["no_pid", "command"])]
    pid: Option<Pid>,
    /// Record no owner, so the tab never reads as dead
    #[arg(long)]
    no_pid: bool,
    /// Make no worktree or branch
    #[arg(long)]
    sidecar_only: bool,
    /// What the tab is for
    #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
    task: Option<String>,
    /// Run this in the tab, as its owner
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Context { ui, project, flag, shell } = context;
    let owner = match args.pid {
        _ if args.no_pid => None,
        Some(pid) => Some(Process::find(pid).ok_or_else(|| {
            Error::usage(format!("no running process {pid} can be seen from here"))
                .hint("give the pid of your shell or agent, or use --no-pid")
        })?),
        // The command takes this process's place, and so its identity.
        None => match args.command.first() {
            Some(program) => Process::find(std::process::id())
                .map(|this| Process { name: crate::os::files::name_of(program.as_ref()), ..this }),
            None if shell.is_wrapped() => Process::ancestors().find(|process| !process.forked),
            None => owner::find(),
        },
    };
    let request =
        EnterOptions { id: args.id.or(flag.clone()), owner, sidecar_only: args.sidecar_only, task: args.task };
    let Entered { tab, resumed } = setup::enter(project, &request)?;
    ui.say(format!("{} {}", if resumed { "resumed" } else { "started" }, tab.describe()));
    clones::try_announce(project);
    if tab.owner.is_none() && !args.no_pid {
        notice::warn(format!(
            "no owner process was found, so this tab's liveness is unknown; name it in later commands with TABS_ID={}",
            tab.id
        ));
    }
    let folder = tab.folder(project);
    let mut answer = tab.to_json(project);
    answer["resumed"] = resumed.into();
    let Some((program, arguments)) = args.command.split_first() else {
        shell
            .tell(Some(&folder), tab.environment(project).iter().map(|(name, value)| (*name, Some(value.as_str()))))?;
        ui.print(folder.to_string_lossy());
        return ui.finish(answer);
    };
    // A relative path is meant from where the user typed it.
    let program =
        if Path::new(program).components().count() > 1 { project.folder.join(program) } else { program.into() };
    let mut command = os::command(&program);
    git::isolate(&mut command).args(arguments).current_dir(&folder).env("PWD", &folder).envs(tab.environment(project));
    command.env(run::MARK, run::tab_mark(&tab));
    let failure = os::replace_with(&mut command);
    if !resumed {
        notice::or_warn("the new tab was not removed", cleanup::leave(project, &tab.id, false));
    }
    Err(failure).at("run", &program)
}

pub fn whoami(context: &Context) -> Result<Exit> {
    let (ui, tab) = (context.ui, context.tab()?);
    ui.print(tab.id.as_str());
    let liveness = tab.liveness();
    ui.say(format!(
        "{} is {}{}",
        tab.describe(),
        liveness.word(),
        liveness.doubt().map(|why| format!(": {why}")).unwrap_or_default()
    ));
    tab.task.iter().for_each(|task| ui.say(format!("task:     {}", text::one_line(task))));
    tab.worktree.iter().for_each(|root| ui.say(format!("worktree: {}", root.display())));
    ui.say(format!("sidecar:  {}", tab.sidecar(&context.project).root.display()));
    notice::or_warn("dead tabs were not cleaned up", cleanup::gc::in_passing(&context.project, &tab.id));
    ui.finish(tab.to_json(&context.project))
}
