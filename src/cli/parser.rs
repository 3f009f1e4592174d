//! Builds the argument parser and the help from the list of commands.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches, Subcommand};

use super::shell::{self, Shell};
use crate::agents::Agent;
use crate::commands::{self, Command, Runnable};
use crate::store::name::TabId;

const ABOUT: &str = "Many coding agents and terminal tabs in one git repository, with no work lost";

/// Holds the flags that every command takes.
#[derive(Args)]
pub struct Globals {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    pub folder: Option<PathBuf>,
    /// Act as this tab
    #[arg(long, global = true, value_name = "ID", add = commands::tab_ids(), help_heading = "Global options")]
    pub tab: Option<TabId>,
    /// Print one JSON object, on failure too
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Print only answers, warnings and errors
    #[arg(long, short, global = true, help_heading = "Global options")]
    pub quiet: bool,
    /// Trace git commands, locks and decisions to stderr, with times; TABS_LOG picks topics
    #[arg(long, short, global = true, help_heading = "Global options")]
    pub verbose: bool,
    #[command(flatten)]
    pub calling: shell::Calling,
}

/// Lists the commands that start another door, or are about the command line itself.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Builtin {
    /// Watch every tab live, see its work, and promote, sync, message or end it
    Top,
    /// Serve the commands over MCP, on stdin and stdout
    Mcp,
    /// Answer a coding agent's hook; `init --agent` sets this up
    Hook {
        /// Whose payload is on stdin
        #[arg(ignore_case = true)]
        agent: Agent,
        /// Act only in a worktree that has no hooks of its own, of a repository that has set this agent up
        #[arg(long)]
        fallback: bool,
    },
    /// Print a function that lets `enter`, `cd` and `leave` change the shell's folder
    ShellInit {
        /// The shell
        #[arg(value_name = "SHELL", ignore_case = true)]
        kind: Shell,
    },
    /// Print the script for completions
    Completions {
        /// The shell
        #[arg(value_name = "SHELL", ignore_case = true)]
        kind: Shell,
    },
    /// Write the man pages
    Man {
        /// Where to write them, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        target: PathBuf,
    },
    /// Watch three tabs work at once in a temporary repository
    Demo,
}

/// Says what a command line asks for.
pub enum Parsed {
    Command(Runnable),
    Builtin(Builtin),
}

/// Parses a whole command line. Help and the version come back as errors, as clap has it.
pub fn parse(arguments: &[OsString]) -> Result<(Globals, Parsed), clap::Error> {
    // A parser that knows only the command in question is built half a millisecond sooner.
    let named = commands::public().find(|command| arguments.get(1).is_some_and(|word| word == command.name));
    let parser = named.map_or_else(build, |command| without_commands().subcommand(subcommand(command)));
    let top = parser.try_get_matches_from(arguments)?;
    let (mut words, mut matches) = (Vec::new(), &top);
    while let Some((word, below)) = matches.subcommand() {
        words.push(word);
        matches = below;
    }
    let parsed = match commands::find(&words) {
        Ok(verb) => Parsed::Command(verb.parse_flags(matches)?),
        Err(_) => Parsed::Builtin(Builtin::from_arg_matches(&top)?),
    };
    Ok((Globals::from_arg_matches(&top)?, parsed))
}

/// Builds the parser. A command's flags are added only when it is used.
pub fn build() -> clap::Command {
    let parser = without_commands()
        .subcommands(commands::public().map(subcommand))
        .subcommands(commands::BACKGROUND.iter().map(|command| subcommand(command).hide(true)));
    let parser = Builtin::augment_subcommands(parser)
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .long_about(None)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .after_help("Start with `tabs enter`, or watch `tabs demo`. `tabs COMMAND --help` shows flags and examples.");
    let template = help_by_task(&parser);
    parser.help_template(template)
}

fn without_commands() -> clap::Command {
    Globals::augment_args(clap::Command::new("tabs")).bin_name("tabs")
}

fn subcommand(command: &Command) -> clap::Command {
    let mut parser = clap::Command::new(command.name).about(command.summary);
    // A parent shows the first example of each subcommand.
    let inherited = command.subcommands.iter().filter_map(|below| below.examples.first());
    let examples: Vec<&str> = command.examples.iter().chain(inherited).copied().collect();
    if !examples.is_empty() {
        parser = parser.after_help(format!("{}\n  {}", heading("Examples"), examples.join("\n  ")));
    }
    match &command.verb {
        Some(verb) => verb.add_flags(parser),
        None => parser
            .subcommands(command.subcommands.iter().map(subcommand))
            .subcommand_required(true)
            .arg_required_else_help(true),
    }
}

fn heading(title: &str) -> String {
    let style = *clap::builder::Styles::default().get_header();
    format!("{style}{title}:{style:#}")
}

/// Clap has headings for flags but not for subcommands, so the list of those is written into the template.
fn help_by_task(parser: &clap::Command) -> String {
    let style = *parser.get_styles().get_literal();
    let line = |command: &clap::Command| {
        format!("  {style}{:<13}{style:#}{}\n", command.get_name(), command.get_about().unwrap_or(&"".into()))
    };
    let section = |title: &str, holds: &dyn Fn(&str) -> bool| {
        let lines: String = parser.get_subcommands().filter(|command| holds(command.get_name())).map(line).collect();
        format!("{}\n{lines}\n", heading(title))
    };
    let tasks: String = commands::TASKS
        .iter()
        .map(|(title, commands)| section(title, &|name| commands.iter().any(|command| command.name == name)))
        .collect();
    let builtins = section("Use from a terminal, a shell or an agent", &Builtin::has_subcommand);
    format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{tasks}{builtins}{}\n{{options}}{{after-help}}",
        heading("Options")
    )
}
