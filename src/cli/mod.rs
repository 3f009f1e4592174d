//! The command line: it parses the arguments, runs one command and prints the reply.

mod demo;
mod git_hook;
mod parser;
mod shell;
mod terminal_tabs;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use clap::ValueEnum;

use self::parser::{Builtin, Globals, Parsed};
use crate::commands::{Call, Door};
use crate::console::{self, Console, Exit};
use crate::util::error::{AtPath, Error, Result};
use crate::util::trace;
use crate::{agent, mcp, os, tui};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|word| word == "git-hook") {
        trace::init(false);
        return git_hook::run(&arguments[2..]).into();
    }
    // This runs before each of an agent's commands, so its usual form skips the argument parser too.
    if let [_, verb, name] = &arguments[..]
        && verb == "hook"
        && let Some(agent) = name.to_str().and_then(|name| ValueEnum::from_str(name, true).ok())
    {
        trace::init(false);
        return agent::run(agent, false).into();
    }
    shell::complete_if_asked();
    let (globals, parsed) = match parser::parse(&arguments) {
        Ok(parsed) => parsed,
        Err(complaint) => return complain(&arguments, &complaint).into(),
    };
    trace::init(globals.verbose);
    let console = Console::new(globals.json, globals.quiet);
    let exit = dispatch(&console, &globals, parsed)
        .and_then(|exit| console.require_written().map(|()| exit))
        .unwrap_or_else(|error| console.fail(&error));
    if exit != Exit::DONE {
        // A shell goes on with a loop unless the command died of the signal.
        os::interrupt::obey();
    }
    exit.into()
}

fn complain(arguments: &[OsString], complaint: &clap::Error) -> Exit {
    terminal_tabs::hand_over(arguments);
    if !complaint.use_stderr() {
        // Help and the version are answers too.
        let unwritten = complaint.print().err().filter(|cause| cause.kind() != ErrorKind::BrokenPipe);
        let printed = unwritten.map_or(Ok(()), Err).at("write to", "stdout".as_ref());
        return printed.map_or_else(|error| Console::new(false, false).fail(&error), |()| Exit::DONE);
    }
    if !arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json") {
        complaint.exit();
    }
    let text = complaint.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Console::new(true, false).fail(&Error::usage(message).hint("see `tabs --help`"))
}

fn dispatch(console: &Console, globals: &Globals, parsed: Parsed) -> Result<Exit> {
    if let Some(folder) = &globals.folder {
        std::env::set_current_dir(folder).at("change to", folder)?;
    }
    let call = |door: Door| -> Result<Call> {
        Ok(Call {
            folder: console::current_folder()?,
            tab: globals.tab.clone(),
            conversation: None,
            door,
            move_to: console::move_to,
        })
    };
    let cli = Door::Cli { json: globals.json, from_shell_function: globals.calling.is_wrapped() };
    match parsed {
        Parsed::Command(command) => {
            let reply = command.run(&call(cli)?, console.listener());
            let page = reply.page();
            page.shell.iter().try_for_each(|change| globals.calling.tell(change))?;
            console.show(reply, page)
        }
        Parsed::Builtin(Builtin::Top) => tui::run(call(Door::Top)?, globals.json).map(|()| Exit::DONE),
        Parsed::Builtin(Builtin::Mcp) => mcp::serve(call(Door::Mcp)?, *console).map(|()| Exit::DONE),
        Parsed::Builtin(Builtin::Hook { agent, fallback }) => Ok(agent::run(agent, fallback)),
        Parsed::Builtin(Builtin::ShellInit { kind }) => shell::init(console, kind),
        Parsed::Builtin(Builtin::Completions { kind }) => shell::completions(console, kind),
        Parsed::Builtin(Builtin::Man { target }) => shell::man(console, &target),
        Parsed::Builtin(Builtin::Demo) => demo::run(console),
    }
}
