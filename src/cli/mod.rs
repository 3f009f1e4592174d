//! The command line: parse, call the library, print.

mod check;
mod demo;
mod enter;
mod gc;
mod git_hook;
mod guard;
mod hook;
mod leave;
mod log;
mod make_spare;
mod promote;
mod reserve;
mod role;
mod run;
mod say;
mod service;
mod setup;
mod shell;
mod snapshot;
mod status;
mod step;
mod table;
mod terminal_tabs;
mod top;
mod ui;
mod verify;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};

use self::ui::{Exit, Ui};
use crate::clones;
use crate::project::Project;
use crate::store::name::{RoleName, TabId};
use crate::tab::{Caller, Tab};
use crate::util::error::{AtPath, Error, Result};
use crate::util::notice;

/// Many coding agents and terminal tabs in one git repository, with no work lost
#[derive(Parser)]
#[command(name = "tabs", bin_name = "tabs", version, after_help = "Start with `tabs enter`, or watch `tabs demo`.")]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    folder: Option<PathBuf>,
    /// Act as this tab
    #[arg(long, global = true, value_name = "ID", add = shell::tab_ids(), help_heading = "Global options")]
    tab: Option<TabId>,
    /// Print one JSON object, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Print only answers, warnings and errors
    #[arg(long, short, global = true, help_heading = "Global options")]
    quiet: bool,
    #[command(flatten)]
    calling: shell::Calling,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create or resume a tab, and print the folder to work in
    Enter(enter::Args),
    /// End this tab, unless work would be lost
    Leave(leave::Args),
    /// Show this tab
    Whoami,
    /// Show every tab, and the files that several have changed
    Status(status::Args),
    /// Watch the status live
    Top,
    /// Send a message to the other tabs
    Say(say::Args),
    /// Read this tab's new messages
    Inbox(say::InboxArgs),
    /// Draw, claim and release step numbers
    #[command(subcommand)]
    Step(step::Command),
    /// Find step numbers that two pieces of work both claim, for CI or a server's hook
    Verify(verify::Args),
    /// Hold a role that only one tab may have
    #[command(subcommand)]
    Role(role::Command),
    /// Land this tab's commits, or named files, on the shared branch
    Promote(promote::Args),
    /// Bring this tab's worktree and drafts up to the shared branch
    Sync,
    /// Bring the remote's commits into the shared branch
    Pull,
    /// Run the checks on what would land, without landing it
    Check(check::Args),
    /// Keep other tabs from committing or promoting these paths
    Reserve(reserve::Args),
    /// Give up a reservation
    Unreserve(reserve::Args),
    /// Copy shared files into this tab's drafts, remembering their version
    Draft(promote::DraftArgs),
    /// Run a command so that its whole process tree ends with it, or with the tab
    Run(run::Args),
    /// List this tab's processes, services and tracked things
    Ps(run::PsArgs),
    /// Print the end of a process's output
    Logs(run::Named),
    /// Wait for a process, and exit as `run` would have
    Wait(run::Named),
    /// End a process and everything that it started
    Stop(run::Named),
    /// Share one process among tabs
    #[command(subcommand)]
    Service(service::Command),
    /// Register something outside, such as a container, to end with the tab
    Track(service::TrackArgs),
    /// Forget a tracked thing without cleaning it up
    Untrack(service::UntrackArgs),
    /// Clean up after dead tabs
    Gc(gc::Args),
    #[command(hide = true)]
    Supervise(run::SuperviseArgs),
    #[command(hide = true, name = crate::claim::role::remote::KEEPER)]
    KeepLease { role: RoleName },
    #[command(hide = true, name = clones::ANNOUNCER)]
    Announce,
    #[command(hide = true)]
    MakeSpare(make_spare::Args),
    /// Save, list and restore copies of uncommitted work
    #[command(subcommand)]
    Snapshot(snapshot::Command),
    /// Set this tree's uncommitted work aside, in place of `git stash`
    Park,
    /// Bring back the work that was parked last
    Unpark,
    /// Ask the guard about a command, or override it once
    #[command(subcommand)]
    Guard(guard::Command),
    /// Declare dead a tab whose owner cannot be checked
    Evict(leave::EvictArgs),
    /// Show what has happened in this repository
    Log(log::Args),
    /// Install the hooks, adopt the current branch as the shared one, and trust .tabs.toml
    Init(setup::InitArgs),
    /// Let the commands now in .tabs.toml run
    Trust,
    /// Prove that each layer of the guard fires, and that the records are whole
    Doctor(setup::DoctorArgs),
    /// Put the hooks and git config back as they were
    Uninstall,
    /// Answer a coding agent's hook; `init --agent` sets this up
    Hook(hook::Args),
    /// Serve the main commands over MCP, on stdin and stdout
    Mcp,
    /// Print a function that lets `enter` and `leave` change the shell's folder
    ShellInit(shell::Args),
    /// Print the script for completions
    Completions(shell::Args),
    /// Write the man pages
    Man(shell::ManArgs),
    /// Watch three tabs work at once in a temporary repository
    Demo,
}

/// What most commands work with.
struct Context<'a> {
    ui: &'a Ui,
    project: Project,
    flag: Option<TabId>,
    shell: shell::Calling,
}

impl Context<'_> {
    fn caller(&self) -> Result<Caller> {
        Caller::identify(&self.project, self.flag.as_ref())
    }

    fn tab(&self) -> Result<Tab> {
        self.caller()?.require().cloned()
    }
}

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|word| word == "git-hook") {
        return git_hook::run(&arguments[2..]).into();
    }
    // This runs before each of an agent's commands, so its usual form skips the argument parser too.
    if let [_, verb, name] = &arguments[..]
        && verb == "hook"
        && let Some(agent) = name.to_str().and_then(|name| ValueEnum::from_str(name, true).ok())
    {
        return hook::run(current_folder(), &hook::Args { agent }).into();
    }
    shell::complete_if_asked();
    let (ui, result) = match usual_claim(&arguments).map_or_else(|| Cli::try_parse_from(&arguments), Ok) {
        Ok(cli) => {
            let ui = Ui::new(cli.json, cli.quiet);
            (ui, dispatch(&ui, cli))
        }
        Err(complaint) => {
            terminal_tabs::hand_over(&arguments);
            let json = arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json");
            if !complaint.use_stderr() {
                // Help and the version are answers too.
                let unwritten = complaint.print().err().filter(|cause| cause.kind() != ErrorKind::BrokenPipe);
                let printed = unwritten.map_or(Ok(()), Err).at("write to", "stdout".as_ref());
                return printed.map_or_else(|error| Ui::new(false, false).fail(&error), |()| Exit::DONE).into();
            }
            if !json {
                complaint.exit();
            }
            let text = complaint.to_string();
            let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            (Ui::new(true, false), Err(Error::usage(message).hint("see `tabs --help`")))
        }
    };
    let exit = result.and_then(|exit| ui.require_written().map(|()| exit)).unwrap_or_else(|error| ui.fail(&error));
    if exit != Exit::DONE {
        // A shell goes on with a loop unless the command died of the signal.
        crate::os::interrupt::obey();
    }
    exit.into()
}

/// Building the argument parser takes a tenth of a claim's time, so the two plainest forms do without.
fn usual_claim(arguments: &[OsString]) -> Option<Cli> {
    let words: Vec<&str> = arguments.iter().skip(1).map(|word| word.to_str()).collect::<Option<_>>()?;
    let command = match words[..] {
        ["step", "next"] => Command::Step(step::Command::Next { of: step::SequenceArgs::default(), count: 1 }),
        ["role", "claim", name] => Command::Role(role::Command::Claim {
            name: name.parse().ok()?,
            ttl: None,
            wait: None,
            force: false,
            reason: None,
        }),
        _ => return None,
    };
    Some(Cli { folder: None, tab: None, json: false, quiet: false, calling: shell::Calling::default(), command })
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir()
        .at("find", "the current folder".as_ref())
        .map_err(|error| error.hint("it may have been removed; change to another"))
}

fn dispatch(ui: &Ui, cli: Cli) -> Result<Exit> {
    if let Some(folder) = &cli.folder {
        std::env::set_current_dir(folder).at("change to", folder)?;
    }
    let watch: fn(&Project) = match cli.command {
        Command::Init(_) | Command::Doctor(_) | Command::Uninstall => |_| (),
        Command::Step(_) | Command::Role(_) => crate::setup::watch_config,
        _ => crate::setup::watch,
    };
    let open = |needs_config: bool| -> Result<Context> {
        let project = crate::setup::moved::open(&current_folder()?)?;
        if needs_config {
            project.config()?;
        }
        notice::or_warn(
            "an interrupted promote is still unfinished",
            crate::promote::landing::settle_abandoned(&project),
        );
        watch(&project);
        Ok(Context { ui, project, flag: cli.tab.clone(), shell: cli.calling.clone() })
    };
    match cli.command {
        Command::Enter(args) => enter::run(&open(true)?, args),
        Command::Leave(args) => leave::run(&open(true)?, &args),
        Command::Whoami => enter::whoami(&open(true)?),
        Command::Status(args) => status::run(&open(true)?, &args),
        Command::Step(command) => step::run(&open(true)?, command),
        Command::Role(command) => role::run(&open(true)?, command),
        Command::Promote(args) => promote::run(&open(true)?, args),
        Command::Sync => promote::sync(&open(true)?),
        Command::Draft(args) => promote::draft(&open(true)?, &args),
        Command::Snapshot(command) => snapshot::run(&open(false)?, command),
        Command::Evict(args) => leave::evict(&open(true)?, &args),
        Command::Log(args) => log::run(&open(false)?, &args),
        Command::Init(args) => setup::init(&open(true)?, &args),
        Command::Uninstall => setup::uninstall(&open(false)?),
        Command::Demo => demo::run(ui),
        Command::Guard(command) => guard::run(&open(false)?, command),
        Command::Run(args) => run::run(&open(true)?, args),
        Command::Ps(args) => run::ps(&open(false)?, &args),
        Command::Logs(args) => run::logs(&open(false)?, &args),
        Command::Wait(args) => run::wait(&open(false)?, &args),
        Command::Stop(args) => run::stop(&open(false)?, &args),
        Command::Service(command) => service::run(&open(true)?, command),
        Command::Track(args) => service::track(&open(true)?, &args),
        Command::Untrack(args) => service::untrack(&open(true)?, &args),
        Command::Gc(args) => gc::run(&open(true)?, &args),
        Command::Supervise(args) => run::supervise(&current_folder()?, args),
        Command::KeepLease { role } => {
            clones::keeper::keep(&Project::discover(&current_folder()?)?, &role).map(|()| Exit::DONE)
        }
        Command::Announce => clones::announce(&Project::discover(&current_folder()?)?).map(|()| Exit::DONE),
        Command::Verify(args) => verify::run(ui, &current_folder()?, &args),
        Command::MakeSpare(args) => make_spare::run(&current_folder()?, args),
        Command::Pull => promote::pull(&open(true)?),
        Command::Check(args) => check::run(&open(true)?, &args),
        Command::Trust => check::trust(&open(true)?),
        Command::Reserve(args) => reserve::reserve(&open(true)?, &args),
        Command::Unreserve(args) => reserve::unreserve(&open(true)?, &args),
        Command::Top => top::run(&open(true)?),
        Command::Say(args) => say::say(&open(true)?, &args),
        Command::Inbox(args) => say::inbox(&open(true)?, &args),
        Command::Hook(args) => Ok(hook::run(current_folder(), &args)),
        Command::Mcp => crate::mcp::serve(current_folder()?, cli.tab.clone()).map(|()| Exit::DONE),
        Command::ShellInit(args) => shell::init(ui, &args),
        Command::Completions(args) => shell::completions(ui, &args),
        Command::Man(args) => shell::man(ui, &args),
        Command::Park => guard::park(&open(false)?),
        Command::Unpark => guard::unpark(&open(false)?),
        Command::Doctor(args) => setup::doctor(&open(false)?, &args),
    }
}

/// For a reason, a message or a name that must say something.
fn some_text(text: &str) -> Result<String, String> {
    const MAX_BYTES: usize = 64 << 10;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("it is empty".to_owned()),
        long if long.len() > MAX_BYTES => Err("it is longer than 64 KiB".to_owned()),
        text => Ok(text.to_owned()),
    }
}
