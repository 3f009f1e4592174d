//! `tabs run`, and the commands that look at or end what it started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Context, Exit, Ui, table};
use crate::os::{self, files};
use crate::project::Project;
use crate::run::manifest::{self, Item, Job, Key};
use crate::run::{self, Flags, Limits, Outcome, SupervisorMode, launch, stop, tracked};
use crate::status::ProcessRow;
use crate::store::name::JobName;
use crate::util::error::{AtPath, Error, Kind, Result};
use crate::util::time::Span;
use crate::util::{notice, text};

#[derive(clap::Args)]
pub struct Args {
    /// What `ps`, `logs`, `wait` and `stop` call it; by default the program's name
    #[arg(long, value_name = "N")]
    name: Option<JobName>,
    /// Stop it after this long
    #[arg(long, value_name = "DUR", value_parser = Span::positive)]
    timeout: Option<Span>,
    /// Stop it once its output and result file have been silent this long
    #[arg(long, value_name = "DUR", value_parser = Span::positive)]
    stall: Option<Span>,
    /// The time between SIGTERM and SIGKILL [default: 3s]
    #[arg(long, value_name = "DUR")]
    grace: Option<Span>,
    /// A file that the command must write for the run to count as ok
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
    /// Write how it ended to this file, as JSON
    #[arg(long, value_name = "FILE")]
    outcome: Option<PathBuf>,
    /// Return at once, and leave it running until it or the tab ends
    #[arg(long)]
    detach: bool,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let (ui, project) = (context.ui, &context.project);
    let limits =
        Limits::resolve(Flags { timeout: args.timeout, stall: args.stall, grace: args.grace }, &project.config()?.run)?;
    let [result_file, outcome_file] =
        [args.result, args.outcome].map(|path| path.map(|path| files::resolve(&project.folder.join(path))));
    if let Some(path) =
        outcome_file.as_ref().filter(|path| result_file.as_ref() == Some(path) || path.exists() && !path.is_file())
    {
        return Err(Error::usage(format!("the outcome cannot go to {}", path.display()))
            .hint("give --outcome an ordinary file of its own"));
    }
    let caller = context.caller()?;
    // With no tab, nothing would ever end a detached job.
    let tab = (args.detach || caller.means_a_tab()).then(|| caller.for_live_claim(project)).transpose()?;
    tab.iter().try_for_each(|tab| tracked::make_scratch(project, tab))?;
    let job = Job {
        result_file,
        outcome_file,
        detached: args.detach,
        ..Job::new(&args.command, project.folder.clone(), limits)
    };
    let item = launch::register(project, tab.as_ref().map(|tab| &tab.id), args.name, Path::new(&args.command[0]), job)?;
    if args.detach {
        launch::detach(project, &item, &args.command, |_| ())?;
        return started(context, &item);
    }
    let finished = run::supervise(
        &project.in_shared_tree()?,
        &item.key,
        &args.command,
        if ui.json { SupervisorMode::Json } else { SupervisorMode::Foreground },
    )?;
    let exit = report(ui, &finished.outcome)?;
    if finished.interrupted {
        os::die_of_interrupt();
    }
    finished.unwritten.map_or(Ok(exit), |cause| Err(cause).at("write", "the command's output".as_ref()))
}

fn started(context: &Context, item: &Item) -> Result<Exit> {
    let item = manifest::find(&context.project, &item.key)?.unwrap_or(item.clone());
    if let Some(outcome) = item.job().and_then(|job| job.outcome.as_ref()).filter(|outcome| outcome.never_started()) {
        return Err(Error::new(Kind::Io, &outcome.detail).hint("check the command's name and PATH"));
    }
    context.ui.say(format!("started {0}; `tabs logs {0}` shows its output, and `tabs stop {0}` ends it", item.name));
    context.ui.print(item.name.as_str());
    context.ui.finish(ProcessRow::of(&context.project, &item)?)
}

fn report(ui: &Ui, outcome: &Outcome) -> Result<Exit> {
    if outcome.needs_telling() {
        notice::warn(format!("{} ended as {}: {}", outcome.name, outcome.reason, outcome.detail));
    }
    ui.finish(outcome).map(|_| Exit(outcome.status()))
}

#[derive(clap::Args)]
pub struct SuperviseArgs {
    /// Only for other supervisors to see, so that they spare this one
    #[arg(long)]
    service: bool,
    key: String,
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub fn supervise(folder: &Path, args: SuperviseArgs) -> Result<Exit> {
    os::detach();
    run::supervise(&Project::discover(folder)?, &Key(args.key), &args.command, SupervisorMode::Background)
        .map(|_| Exit::DONE)
}

#[derive(clap::Args)]
pub struct PsArgs {
    /// Show every tab's
    #[arg(long)]
    all: bool,
}

pub fn ps(context: &Context, args: &PsArgs) -> Result<Exit> {
    let (project, caller) = (&context.project, context.caller()?);
    let items = manifest::read(project)?.into_iter().filter(|item| args.all || item.concerns(caller.id()));
    let rows: Vec<ProcessRow> =
        items.filter_map(|item| ProcessRow::of(project, &item).transpose()).collect::<Result<_>>()?;
    let cells = |row: &ProcessRow| {
        let tabs = text::some_of(row.tab.iter().filter(|_| args.all).chain(&row.users));
        let pid = row.pid.map(|pid| pid.to_string()).unwrap_or_default();
        [row.name.to_string(), tabs, row.standing(), pid, row.since.age().rough(), row.command.clone()]
    };
    table::print(context.ui, ["NAME", "TABS", "STATE", "PID", "AGE", "COMMAND"], rows.iter().map(cells));
    context.ui.finish(json!({ "processes": rows }))
}

#[derive(clap::Args)]
pub struct Named {
    /// The process, as `tabs ps` lists it
    name: JobName,
}

impl Named {
    fn find(&self, context: &Context) -> Result<Item> {
        manifest::named(&context.project, context.caller()?.id(), &self.name)
    }
}

pub fn logs(context: &Context, args: &Named) -> Result<Exit> {
    let log = run::read_log(&args.find(context)?.log(&context.project))?;
    if !context.ui.json {
        // The job's own bytes, as it would have printed them.
        context.ui.write(&log);
    }
    context.ui.finish(json!({ "name": args.name, "output": String::from_utf8_lossy(&log) }))
}

pub fn wait(context: &Context, args: &Named) -> Result<Exit> {
    report(context.ui, &stop::wait(&context.project, &args.find(context)?)?)
}

pub fn stop(context: &Context, args: &Named) -> Result<Exit> {
    let (project, item) = (&context.project, args.find(context)?);
    run::service::require_unshared(project, &item, context.caller()?.id())?;
    let outcome = stop::stop(project, &item)?;
    context.ui.say(format!("{} has ended ({})", outcome.name, outcome.reason));
    context.ui.finish(outcome)
}
